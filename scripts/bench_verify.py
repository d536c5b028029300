"""Times `verify` on every Ascend corpus kernel, apart from planning it. Needs ../shared/corpus.

python scripts/bench_verify.py [NAME ...]
"""

import argparse
import statistics
import time
from pathlib import Path

from corpus import corpus

import planner

PATTERNS = ("ascend/runtime/*/kernel.pto", "ascend/compile/*.pto", "ascend-reports/*.pto")
SHOWN = 8


def measure(path: Path, repeats: int) -> tuple[float, float, int]:
    """The least wall and CPU seconds of a verification, and its number of runs."""
    kernel = planner.load(path)
    emitted = planner.plan(kernel, time_limit=5).emit()
    walls, cpus = [], []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        result = planner.verify(kernel, emitted=emitted)
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    return min(walls), min(cpus), sum(result.runs.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="only kernels whose path has one of these")
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    paths = [path for pattern in PATTERNS for path in sorted(corpus().glob(pattern))]
    paths = [p for p in paths if any(name in str(p) for name in options.names or [""])]
    if not paths:
        parser.error(f"no such kernel under {corpus()}")
    times = {path: measure(path, options.repeats) for path in paths}
    largest = max(paths, key=lambda path: path.stat().st_size)
    slowest = sorted(paths, key=lambda path: times[path][1], reverse=True)[:SHOWN]
    print(f"{'wall s':>8}{'CPU s':>8}{'runs':>6}  kernel")
    for path in dict.fromkeys((*slowest, largest)):
        wall, cpu, runs = times[path]
        note = " (largest)" if path == largest else ""
        print(f"{wall:8.2f}{cpu:8.2f}{runs:6}  {path.relative_to(corpus())}{note}")
    median = statistics.median(cpu for _, cpu, _ in times.values())
    print(f"{len(paths)} kernels verified; median {median:.2f} s of CPU")


if __name__ == "__main__":
    main()
