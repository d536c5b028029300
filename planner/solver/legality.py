"""The rows that make a set of nodes a plan. Column n is x[n], which is 1 if node n is chosen.

    sum of x[n] over a choice            <= 1           its candidates exclude each other
    sum of x[n] over a root              >= 1           a required choice, or a demanded set
    sum of x[n] over a value's makers    >= 1           if a root cannot do without it
    what is read                         <= what is given       see `supply.py`
    a shared helper                      <= what all its ways pass      see `landmarks.py`
    sum of holds[n] * x[n]               <= the limit   such as the registers of a loop
    sum of x[n] over an excluded set     <= its size - 1        a plan that was found already

No price enters these, so they are built once for all the tables that a study tries.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from weakref import WeakKeyDictionary

from planner.solver.landmarks import pass_landmarks
from planner.solver.operands import Operands
from planner.solver.part import Part, held
from planner.solver.program import Program, Rows
from planner.solver.supply import give_what_is_read

_BUILT: WeakKeyDictionary[Part, Program] = WeakKeyDictionary()


def legal_plans(part: Part) -> Program:
    if part not in _BUILT:
        rows, operands = Rows(len(part.nodes)), Operands(part)
        _take_one_of_each_choice(part, operands, rows)
        give_what_is_read(part, operands, rows)
        pass_landmarks(part, rows)
        _stay_within_limits(part, rows)
        _leave_out_what_is_excluded(part, rows)
        _BUILT[part] = rows.finish()
    return _BUILT[part]


def _take_one_of_each_choice(part: Part, operands: Operands, rows: Rows) -> None:
    for members in part.choices.values():
        rows.at_most([part.number[node] for node in members], plus=1)
    # The other rows imply that an unavoidable value is made, but the simplex method takes half the
    # time when it need not work back to that from the roots.
    for group in (*part.roots, *operands.unavoidable()):
        rows.at_most((), [part.number[node] for node in group], plus=-1)


def _stay_within_limits(part: Part, rows: Rows) -> None:
    amounts: dict[Hashable, dict[int, int]] = defaultdict(dict)
    for node, column in part.number.items():
        if node.candidate.holds:
            for limit, amount in held([node]).items():
                amounts[limit][column] = amount
    for limit, terms in amounts.items():
        rows.weighted(terms, part.limits[limit])


def _leave_out_what_is_excluded(part: Part, rows: Rows) -> None:
    for group in part.excluded:
        rows.at_most([part.number[node] for node in group], plus=len(group) - 1)
