"""Rows that keep the relaxation from paying for a shared helper by halves.

An index vector is a shifted ramp, and the shift may stand before the loop or in it:

    ramp     gives ramp:outside
    shift    needs ramp:outside       gives indices:outside
    keep     needs indices:outside    gives indices:inside
    keep     needs ramp:outside       gives ramp:inside
    shift    needs ramp:inside        gives indices:inside

By the rows of `supply.py`, half of each way gives all of `indices:inside` for half a ramp. But
every way to it passes a ramp, which makes that a *landmark*. So for a helper's form and each of
its landmarks,

    sum of x[n], over the form's givers  <=  sum of x[m], over the nodes of the landmark

This loses no plan, since none needs two givers of one form.
"""

from __future__ import annotations

from collections.abc import Sequence

from planner.costs import Instruction
from planner.solver.part import Part
from planner.solver.program import Rows

_Landmarks = dict[tuple[Instruction, ...], frozenset[int]]
"""For some code, the columns of nodes that run it, of which every way passes at least one."""


def pass_landmarks(part: Part, rows: Rows) -> None:
    of_form: dict[int, _Landmarks] = {}
    of_givers: dict[int, dict[int, _Landmarks]] = {}
    for node, column in part.number.items():
        if not (part.is_only_for_its_form(node) and all(need in of_form for need in node.needs)):
            continue
        (form,) = node.gives
        ways = of_givers.setdefault(form, {})
        ways[column] = {code: nodes for need in node.needs for code, nodes in of_form[need].items()}
        if node.candidate.instructions:
            ways[column][node.candidate.instructions] = frozenset([column])
        if len(ways) == len(part.givers[form]):
            of_form[form] = _common(list(ways.values()))
            for code, nodes in of_form[form].items():
                # Where no two ways meet in a node, the other rows say as much.
                if len(nodes) < sum(len(way[code]) for way in ways.values()):
                    rows.at_most(ways, nodes)


def _common(ways: Sequence[_Landmarks]) -> _Landmarks:
    shared = (code for code in ways[0] if all(code in way for way in ways))
    return {code: frozenset[int]().union(*(way[code] for way in ways)) for code in shared}
