"""The rows that make a set of nodes a plan. Column `n` is the part's node `n`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from weakref import WeakKeyDictionary

from planner.solver.part import Part, held
from planner.solver.program import Builder, Program
from planner.solver.supply import give_what_is_read

_BUILT: WeakKeyDictionary[Part, Program] = WeakKeyDictionary()


def legal_plans(part: Part) -> Program:
    if part not in _BUILT:
        rows = Builder(len(part.nodes))
        _take_one_of_each_choice(part, rows)
        give_what_is_read(part, rows)
        _stay_within_limits(part, rows)
        _BUILT[part] = rows.finish()
    return _BUILT[part]


def _take_one_of_each_choice(part: Part, rows: Builder) -> None:
    for members in part.choices.values():
        rows.at_most([part.number[node] for node in members], plus=1)
    for group in part.roots:
        rows.at_most((), [part.number[node] for node in group], plus=-1)


def _stay_within_limits(part: Part, rows: Builder) -> None:
    amounts: dict[Hashable, dict[int, int]] = defaultdict(dict)
    for node, column in part.number.items():
        if node.candidate.holds:
            for limit, amount in held([node]).items():
                amounts[limit][column] = amount
    for limit, terms in amounts.items():
        rows.weighted(terms, part.limits[limit])
    for group in part.excluded:
        rows.at_most([part.number[node] for node in group], plus=len(group) - 1)
