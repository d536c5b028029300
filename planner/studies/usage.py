"""How often plans pay each entry of a table, as the matrices that a fit needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from planner.costs import CostTable
from planner.errors import Location
from planner.pipeline.plan import Plan
from planner.pipeline.records import charges
from planner.studies.fitting import Design, Vector

Usage = Mapping[Hashable, Mapping[str, float]]
"""For each block, how often each entry is paid."""


def usage_of(plan: Plan, table: CostTable, location: Location | None = None) -> Usage:
    """From what the plan itself records, so a saved one counts as saved, and spills count too."""
    usage: dict[Hashable, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for number, function in enumerate(plan.functions):
        for block, runs, instructions in charges(function):
            for instruction in instructions:
                key, amount = table.priced_by(instruction, location), runs * instruction.amount
                if amount and any(table.entries[key].units.values()):
                    usage[number, block][key] += amount
    return usage


def design_of(runs: Sequence[Usage], table: CostTable, overhead: bool) -> tuple[list[str], Design]:
    """With the entries that its columns stand for."""
    used = {key for usage in runs for counts in usage.values() for key in counts}
    keys = [key for key in table.entries if key in used]
    return keys, Design([_matrix(usage, keys, table, overhead) for usage in runs])


def _matrix(usage: Usage, keys: Sequence[str], table: CostTable, overhead: bool) -> Vector:
    """An overhead is one more price, paid once in a block of its own."""
    extra = 1 if overhead else 0
    matrix = np.zeros((len(usage) + extra, len(table.units), len(keys) + extra))
    column = {key: index for index, key in enumerate(keys)}
    for row, counts in enumerate(usage.values()):
        for key, count in counts.items():
            held = table.entries[key].units
            shares = [held.get(unit, 0) / size for unit, size in table.units.items()]
            matrix[row, :, column[key]] = np.multiply(count, shares)
    if overhead:
        matrix[-1, 0, -1] = 1
    return matrix


def priors(table: CostTable, keys: Sequence[str], design: Design, overhead: bool) -> Vector:
    """A free entry starts just above 0, so that it can grow; an overhead as a tenth of a run."""
    costs = np.array([table.entries[key].cost for key in keys], dtype=float)
    costs[costs == 0] = 0.01 * min(costs[costs > 0], default=100)
    if not overhead:
        return costs
    return np.append(costs, 0.1 * np.median(design.predict(np.append(costs, 0))) or 1)
