"""Counts the lowerings chosen for some Triton kernels, and times planning and verifying them.

python scripts/bench_memref.py ../shared/corpus/triton/*.mlir
"""

import argparse
import time
from collections import Counter

import planner


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    files = parser.parse_args().files
    planner.verify(planner.load(files[0], target="memref"))  # Leaves the imports out of the times.
    lowerings: Counter[str] = Counter()
    planning = verifying = cost = baseline = 0.0
    for file in files:
        started = time.process_time()
        plan = planner.plan(planner.load(file, target="memref"))
        plan.emit()
        planned = time.process_time()
        planner.verify(plan)
        planning += planned - started
        verifying += time.process_time() - planned
        lowerings.update(step.lowering for function in plan.functions for step in function.steps)
        cost += plan.cost
        baseline += planner.plan(plan.kernel, forbid=["copy"]).cost
    print(f"{len(files)} files, {lowerings.total()} accesses")
    for lowering, count in lowerings.most_common():
        print(f"  {lowering:16} {count}")
    print(f"modelled cost: {cost:.0f}, against {baseline:.0f} element by element")
    print(f"CPU seconds: {planning:.2f} to read, plan and emit; {verifying:.2f} to verify")


if __name__ == "__main__":
    main()
