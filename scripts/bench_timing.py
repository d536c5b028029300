#!/usr/bin/env python3
"""Prints the error of `planner time`, kernel by kernel, and the CPU time that it takes.

Usage: bench_timing.py

The first table is against Huawei's cycle-accurate simulator. The second is PTOAS's code for the
production kernels, against the cycles that the corpus records from another model, VfSimulator.
"""

import statistics
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from corpus import corpus, index, long_case

import planner

Case = tuple[Path, dict[str, int], int]


def measured() -> Iterator[Case]:
    for path in sorted((corpus() / "ascend-timed").glob("*.mlir")):
        yield path, {}, int(path.read_text("utf-8").split()[1])


def modelled() -> Iterator[Case]:
    for row in index("ascend-long"):
        case = long_case(row)
        arguments = {f"arg{position}": number for position, number in case.arguments.items()}
        yield case.theirs, arguments, int(row["ptoas_cycles"])


def compare(reference: str, cases: Iterable[Case]) -> None:
    print(f"{'kernel':40} {reference:>12} {'ours':>6} {'error':>7} {'ms':>5}")
    errors = []
    for path, arguments, expected in cases:
        kernel = planner.load(path)
        started = time.process_time()
        (function,) = planner.time(kernel, arg=arguments).functions
        spent = 1000 * (time.process_time() - started)
        error = function.cycles / expected - 1
        errors.append(abs(error))
        name = path.name.partition(".")[0]
        print(f"{name:40} {expected:12} {function.cycles:6} {error:+7.1%} {spent:5.0f}")
    print(f"mean error {statistics.mean(errors):.1%}, worst {max(errors):.1%}\n")


if __name__ == "__main__":
    planner.time(planner.load(next(measured())[0]))  # So that no row pays for the imports.
    compare("simulator", measured())
    compare("VfSimulator", modelled())
