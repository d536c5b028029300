#!/usr/bin/env python3
"""Prints our code beside PTOAS's, kernel by kernel, as the neutral counter prices both.

Usage: bench_ptoas.py [--compile] [--worse] [WORD...]

Cycles are of the plan under `a5`, and instructions of the plan under `a5-count`. Only cases whose
name has one of the words are run. `--compile` takes the kernels without data whose signatures
have no vectors, and assumes alignment as PTOAS does. `--worse` keeps the cases that PTOAS wins.
"""

import argparse
import statistics
from collections.abc import Callable
from typing import Any, NamedTuple

from corpus import corpus, index, runtime_cases, tool

import planner


class Result(NamedTuple):
    name: str
    cycles: float
    their_cycles: float
    instructions: float
    their_instructions: float
    optimal: bool

    @property
    def worse(self) -> bool:
        return self.cycles > self.their_cycles or self.instructions > self.their_instructions


def measure(row: dict[str, str], count: Callable[[str], Any]) -> Result:
    name, options = row["case"], {"effort": "quick"}  # The counter sees ports, as the solver does.
    if row["kind"] == "runtime":
        (case,) = runtime_cases(name)
        kernel = planner.load(case.source)
        options["function"] = case.entry
    else:
        kernel = planner.load(corpus() / "ascend" / "compile" / f"{name}.pto")
        options["assume_aligned"] = True
    plans = [planner.plan(kernel, costs=costs, **options) for costs in ("a5", "a5-count")]
    timed, counted = (count(plan.emit())["total"]["dynamic"] for plan in plans)
    optimal = all(plan.status == "optimal" for plan in plans)
    theirs = float(row["cycles"]), float(row["total"])
    return Result(name, timed["cycles"], theirs[0], counted["total"], theirs[1], optimal)


def summary(title: str, results: list[Result]) -> str:
    cycles = statistics.geometric_mean(r.cycles / r.their_cycles for r in results)
    counts = statistics.geometric_mean(r.instructions / r.their_instructions for r in results)
    worse, proved = sum(r.worse for r in results), sum(r.optimal for r in results)
    return (
        f"{len(results)} {title}: {cycles:.3f} of PTOAS's cycles, {counts:.3f} of its instructions"
        f" (geometric means); {worse} worse, {proved} proved optimal"
    )


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--worse", action="store_true")
    arguments = parser.parse_args()
    kind = "compile" if arguments.compile else "runtime"
    rows = [r for r in index("ascend") if (r["kind"], r["vector_signature"]) == (kind, "no")]
    print(f"{'case':52}{'cycles':>8}{'PTOAS':>8}{'ratio':>7}{'instr.':>9}{'PTOAS':>8}{'ratio':>7}")
    results, count = [], tool("count_vpto").count
    for row in rows:
        if any(word in row["case"] for word in arguments.words):
            results.append(r := measure(row, count))
            if r.worse or not arguments.worse:
                print(
                    f"{r.name:52}{r.cycles:8g}{r.their_cycles:8g}{r.cycles / r.their_cycles:7.2f}"
                    f"{r.instructions:9g}{r.their_instructions:8g}"
                    f"{r.instructions / r.their_instructions:7.2f}"
                )
    production = [result for result in results if result.name.startswith("kernel-")]
    for title, group in (("cases", results), ("production kernels", production)):
        if group:
            print(summary(title, group))


if __name__ == "__main__":
    main()
