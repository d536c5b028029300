"""The legal plan that a search starts from."""

from __future__ import annotations

import math
from weakref import WeakKeyDictionary

from planner.solver.engines import branch_and_bound
from planner.solver.legality import legal_plans
from planner.solver.network import Node
from planner.solver.part import Part
from planner.solver.program import Floats
from planner.solver.quick import quick_plan
from planner.solver.tariff import Tariff

# A search of this many nodes ends in a proof, so it gains little from a good start.
_LARGEST_UNPRICED = 2_000

_SHORTEST: WeakKeyDictionary[Part, list[Node] | None] = WeakKeyDictionary()


def first_plan(part: Part, tariff: Tariff, *, is_hurried: bool) -> list[Node] | None:
    """None only if there is none, so no time limit applies.

    A small part starts from few instructions, whatever they cost, so one plan serves every table.
    The start follows the prices where it may also be the end: in a hurry, and with one unit, where
    no work breaks a tie, so that of two equal ways the one that was offered first stays.
    """
    if is_hurried or tariff.units == 1 or len(part.nodes) > _LARGEST_UNPRICED:
        return _legal_plan(part, tariff.rough)
    if part not in _SHORTEST:
        _SHORTEST[part] = _legal_plan(part, tariff.runs * part.census.lengths)
    return _SHORTEST[part]


def _legal_plan(part: Part, costs: Floats) -> list[Node] | None:
    plan = quick_plan(part, costs)
    if plan is None:
        program = legal_plans(part)
        values, _ = branch_and_bound(program, 0 * program.highs, 1, math.inf, math.inf)
        if values is not None:
            plan = part.trimmed(node for node, index in part.number.items() if values[index])
    return plan
