"""Times the memref target's plans natively, and says how well the cost table ranks them.

    python scripts/bench_memref.py ../shared/corpus/triton-real/timed/*

A folder NAME holds a launch of `../../NAME.ttir`: `launch.json`, `integers.npz`, and the
`baseline.mlir` to compare with. Each kernel is also timed under each kind of plan of the fit.
"""

import argparse
import itertools
import json
import statistics
from pathlib import Path
from typing import Any

import numpy as np
from fit_memref import LADDER, native_seconds, plans

import planner

_CLEARLY = 1.2
_ROUNDS = 3  # The baseline and our plan take turns, so that a slow spell does not favour one.


def launch_of(folder: Path) -> dict[str, Any]:
    launch, integers = (
        json.loads((folder / "launch.json").read_text()),
        np.load(folder / "integers.npz"),
    )
    random = np.random.default_rng(0)
    buffers = {
        name: integers[name] if name in integers else random.uniform(0.1, 1, count).astype(dtype)
        for name, (dtype, count) in launch["buffers"].items()
    }
    given: dict[str, Any] = {"grid": launch["grid"]}
    for at, argument in enumerate(launch["arguments"]):
        if isinstance(argument, dict):
            buffer = buffers[argument["buffer"]]
            argument = buffer[argument["offset"] // buffer.itemsize :]
        given[f"arg{at}"] = argument
    return given


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--costs", default="memref", help="the table to plan and rank with")
    arguments = parser.parse_args()
    speeds, verdicts = [], []
    print("| Kernel | Baseline, µs | Ours, µs | Speed | Ranked right |\n|---|---|---|---|---|")
    for folder in arguments.folders:
        kernel = planner.load(folder.parents[1] / f"{folder.name}.ttir", target="memref")
        given, ours = launch_of(folder), planner.plan(kernel, costs=arguments.costs)
        costs = {
            p.emit(): p.reprice(costs=arguments.costs).cost for p in (*plans(kernel, LADDER), ours)
        }
        times = {text: native_seconds(text, given) for text in costs}
        pairs = [
            (a, b) for a, b in itertools.permutations(times, 2) if times[a] * _CLEARLY <= times[b]
        ]
        right = [costs[faster] < costs[slower] for faster, slower in pairs]
        rivals = (folder / "baseline.mlir").read_text(), ours.emit()
        rounds = [[native_seconds(text, given) for text in rivals] for _ in range(_ROUNDS)]
        baseline, time = np.min(rounds, axis=0)
        speeds.append(baseline / time)
        verdicts += right
        print(
            f"| {folder.name} | {baseline * 1e6:.1f} | {time * 1e6:.1f} | {speeds[-1]:.2f} "
            f"| {sum(right)} of {len(right)} |",
            flush=True,
        )
    print(
        f"\nspeed: geometric mean {statistics.geometric_mean(speeds):.2f}, least {min(speeds):.2f}"
    )
    print(f"ranked right: {sum(verdicts)} of {len(verdicts)} pairs that differ by a fifth or more")


if __name__ == "__main__":
    main()
