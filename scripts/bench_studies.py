"""Times what autotuners do most: solving again under new costs, and planning batches.

Usage: python scripts/bench_studies.py [FILE or FOLDER ...]   (by default, models/)
"""

import argparse
import itertools
import random
import statistics
import time

import planner
from planner.studies.batch import kernels_among, local_processes

REPEATS = 5
EARLIER = 20
BATCH = 200


def cpu_seconds(work, *arguments, **keywords):
    started = time.process_time()
    work(*arguments, **keywords)
    return time.process_time() - started


def from_text(path, table=None):
    return planner.plan(planner.load(path), costs=table, effort="quick")


def moved(table, rng):
    """With every price moved by up to a half."""
    entries = table.entries.items()
    return table.with_settings({key: e.cost * rng.randint(5, 15) / 10 for key, e in entries})


def one_moved(plan, rng):
    """With the price of one instruction that the plan uses moved by up to a half."""
    used = {one for c in plan._solution.chosen for one in c.instructions}
    key = rng.choice(sorted(set(map(plan.table.key, used))) or list(plan.table.entries))
    return plan.table.with_settings({key: plan.table.entries[key].cost * rng.randint(5, 15) / 10})


def timed_search(path, draw):
    """Mean CPU times: from text, for a search's first solves, and for those after `EARLIER` more.

    Prices that bring in a way which the first had ruled out need a wider proposal, made once.
    """
    first = from_text(path)
    tables = [draw(first) for _ in range(2 * REPEATS + EARLIER)]
    again = [cpu_seconds(first.replan, costs=table) for table in tables]
    afresh = [cpu_seconds(from_text, path, t) for t in tables[:REPEATS] + tables[-REPEATS:]]
    return list(map(statistics.mean, (afresh, again[:REPEATS], again[-REPEATS:])))


def solving_again(paths):
    rng = random.Random(0)
    draws = {
        "every price": lambda plan: moved(plan.table, rng),
        "one price": lambda plan: one_moved(plan, rng),
    }
    from_text(paths[0])  # For the imports.
    for name, draw in draws.items():
        print(f"With {name} moved:\n{'from text':>11} {'first':>11} {'later':>11}")
        rows = [timed_search(path, draw) for path in paths]
        for path, row in zip(paths, rows, strict=True):
            print(*(f"{seconds * 1e3:8.1f} ms" for seconds in row), path)
        afresh, *columns = zip(*rows, strict=True)
        for when, again in zip(("first", "later"), columns, strict=True):
            ratios = [one / other for one, other in zip(afresh, again, strict=True)]
            print(
                f"{when} solves take a median of {statistics.median(again) * 1e3:.1f} ms,"
                f" and are {sum(afresh) / sum(again):.1f} times faster than from text in all;"
                f" median {statistics.median(ratios):.1f}, least {min(ratios):.1f}"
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
    files, _ = kernels_among(options.paths, None)
    if options.only != "batch":
        solving_again(files)
    if options.only != "again":
        batches(files)
