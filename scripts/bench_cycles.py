#!/usr/bin/env python3
"""Prints our cycles beside PTOAS's, as an outside cycle-level simulator times both.

Usage: bench_cycles.py VFSIM_FOLDER [--set long|production|runtime] [--effort E] [WORD...]

VFSIM_FOLDER is what `../shared/tools/time_vpto.py` takes. Only cases whose name has one of the
words are run. Each plan is verified. `own` is the plan's own estimate, and `s` the CPU time of
planning and emitting.
"""

import argparse
import statistics
import time
from pathlib import Path
from typing import Any

from corpus import Case, index, long_case, runtime_cases, tool

import planner

TOLERATED_LOSS = 1.03


SETS = {
    "long": lambda: map(long_case, index("ascend-long")),
    "production": lambda: runtime_cases("kernel-*"),
    "runtime": lambda: runtime_cases("*"),
}


def measure(case: Case, judge: Any, effort: str) -> tuple[float, float]:
    """Prints a row. Gives the ratio of cycles, and the seconds of planning."""
    started = time.process_time()
    plan = planner.plan(planner.load(case.source), function=case.entry, effort=effort)
    text = plan.emit()
    seconds = time.process_time() - started
    planner.verify(plan)
    ours = judge.time(text, case.entry, case.arguments)
    theirs = judge.time(case.theirs.read_text("utf-8"), case.entry, case.arguments)
    facts = plan.functions[-1].facts
    made = dict.fromkeys(each["name"] for each in facts.get("reshapings", ()))
    ratio = ours.cycles / theirs.cycles
    print(
        f"{case.name:48}{ours.cycles:7}{theirs.cycles:7}{ratio:7.2f}{facts.get('cycles', ''):>7}"
        f"{ours.vectors:5}{ours.masks:3}{seconds:6.2f} {plan.status:9}{' '.join(made)}"
    )
    return ratio, seconds


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("simulator", type=Path)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--set", choices=SETS, default="long")
    parser.add_argument("--effort", default="full")
    arguments = parser.parse_intermixed_args()
    judge = tool("time_vpto").Judge(arguments.simulator)
    cases = [c for c in SETS[arguments.set]() if any(word in c.name for word in arguments.words)]
    planner.plan(planner.load(cases[0].source))  # So that no row pays for the imports.
    print(f"{'case':48}{'ours':>7}{'PTOAS':>7}{'ratio':>7}{'own':>7}{'regs':>8}{'s':>6}")
    ratios, seconds = zip(*(measure(case, judge, arguments.effort) for case in cases), strict=True)
    print(
        f"{len(cases)} kernels: {statistics.geometric_mean(ratios):.3f} of PTOAS's cycles,"
        f" worst {max(ratios):.2f}, {sum(r > TOLERATED_LOSS for r in ratios)} over 3% slower;"
        f" planned in a median of {statistics.median(seconds):.2f} s, at most {max(seconds):.2f} s"
    )


if __name__ == "__main__":
    main()
