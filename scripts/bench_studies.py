"""Times what autotuners do most: solving again under new costs, and planning batches.

Usage: python scripts/bench_studies.py [FILE or FOLDER ...]   (by default, models/)
"""

import argparse
import itertools
import random
import statistics
import time

import planner
from planner.studies.batch import local_processes, with_folders_opened

REPEATS = 5
BATCH = 200


def cpu_seconds(work, *arguments, **keywords):
    started = time.process_time()
    work(*arguments, **keywords)
    return time.process_time() - started


def from_text(path, table=None):
    return planner.plan(planner.load(path), costs=table)


def solving_again(paths):
    """CPU times. Each repeat moves every price by up to a half."""
    rng, rows = random.Random(0), []
    for path in paths:
        first = from_text(path)
        afresh, again = [], []
        for _ in range(REPEATS):
            entries = first.table.entries
            settings = {key: e.cost * rng.randint(5, 15) / 10 for key, e in entries.items()}
            table = first.table.with_settings(settings)
            afresh.append(cpu_seconds(from_text, path, table))
            again.append(cpu_seconds(first.replan, costs=table))
        rows.append((statistics.median(afresh), statistics.median(again)))
        print(f"{rows[-1][0] * 1e3:8.1f} ms {rows[-1][1] * 1e3:8.1f} ms  {path}")
    ratios = [afresh / again for afresh, again in rows]
    total = sum(afresh for afresh, _ in rows) / sum(again for _, again in rows)
    print(
        f"solving again is {total:.1f} times faster than from text in all; "
        f"median {statistics.median(ratios):.1f}, least {min(ratios):.1f}"
    )


def wall_seconds(kernels, executor):
    started = time.perf_counter()
    plans = planner.plan_many(kernels, executor=executor)
    seconds = time.perf_counter() - started
    for plan in plans:
        if isinstance(plan, planner.PlannerError):
            raise plan
    return seconds


def batches(paths):
    """The first batch on a pool also starts its processes, and the second finds them running."""
    kernels = list(itertools.islice(itertools.cycle(paths), BATCH))
    seconds = []
    for processes in (1, 2):
        with local_processes(processes) as pool:
            seconds.append([wall_seconds(kernels, pool) for _ in range(2)])
    for batch, one, two in zip(("first", "second"), *seconds, strict=True):
        times = f"{one:.1f} s on one process, {two:.1f} s on two"
        print(f"{batch} batch of {BATCH} kernels: {times}, {one / two:.2f} times faster")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", default=["models"])
    parser.add_argument("--only", choices=["again", "batch"])
    options = parser.parse_args()
    files = with_folders_opened(options.paths)
    if options.only != "batch":
        solving_again(files)
    if options.only != "again":
        batches(files)
