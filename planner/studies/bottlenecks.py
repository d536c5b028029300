"""What bounds a plan: in each block, the busiest unit and the instructions that hold it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from immutabledict import immutabledict

from planner.costs import CostTable
from planner.pipeline.records import Charge, FunctionPlan, charges
from planner.studies.comparing import below


@dataclass(frozen=True)
class Bottleneck:
    """One block, whose steps stand on `lines`. All times are over all of its `runs`.

    `loads` has each unit's time, and `instructions` what each adds to `unit`, the largest first.
    """

    function: str
    lines: tuple[int, int] | None
    runs: float
    cost: float
    unit: str
    loads: Mapping[str, float]
    instructions: Mapping[str, float]


def bottlenecks(functions: Iterable[FunctionPlan], table: CostTable) -> tuple[Bottleneck, ...]:
    """The blocks that take any time, the dearest first."""
    found = []
    for function in functions:
        for block, paid in _by_block(function).items():
            loads = _loads(paid, table)
            unit = max(loads, key=loads.__getitem__)
            column, runs = list(loads).index(unit), paid[0].runs
            shares: dict[str, float] = defaultdict(float)
            for one in (instruction for charge in paid for instruction in charge.instructions):
                shares[table.priced_by(one)] += runs * table.times(one)[column]
            lines = [s.line for s in function.steps if s._charge.block == block and s.line]
            bottleneck = Bottleneck(
                function.name,
                (min(lines), max(lines)) if lines else None,
                runs,
                loads[unit],
                unit,
                immutabledict(loads),
                immutabledict((key, time) for key, time in Counter(shares).most_common() if time),
            )
            found.append(bottleneck)
    return tuple(sorted((each for each in found if each.cost), key=lambda each: -each.cost))


def busiest_units(function: FunctionPlan, table: CostTable) -> list[str]:
    """For each step and then each conversion, the busiest units of its block that it holds.

    With one unit that says nothing, so all are empty.
    """
    busiest = {}
    for block, paid in _by_block(function).items() if len(table.units) > 1 else ():
        loads = _loads(paid, table)
        busiest[block] = [unit for unit in loads if not below(loads[unit], max(loads.values()))]

    def held(charge: Charge) -> str:
        own = _loads([charge], table) if charge.block in busiest else {}
        return ", ".join(unit for unit in busiest.get(charge.block, ()) if own[unit])

    return list(map(held, charges(function)))


def _by_block(function: FunctionPlan) -> dict[int, list[Charge]]:
    blocks = defaultdict(list)
    for charge in charges(function):
        if charge.instructions:
            blocks[charge.block].append(charge)
    return blocks


def _loads(paid: Sequence[Charge], table: CostTable) -> dict[str, float]:
    loads = dict.fromkeys(table.units, 0.0)
    for charge in paid:
        for instruction in charge.instructions:
            for unit, time in zip(table.units, table.times(instruction), strict=True):
                loads[unit] += charge.runs * time
    return loads
