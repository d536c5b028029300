"""Minimises one objective over one program, from a known plan.

The relaxation is usually whole already, and then it is both the plan and its proof. Otherwise a
small program is branched on. In a large one, or if that does not end soon, the relaxation's
rounding is improved by CP-SAT on the columns that it used, and last on every column that its
penalties do not rule out.
"""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from planner.solver.branching import explore
from planner.solver.engines import branch_and_bound
from planner.solver.model import Model, Objective
from planner.solver.network import Node
from planner.solver.program import Flags, Program
from planner.solver.quick import quick_plan
from planner.solver.relaxation import Relaxation, relax
from planner.solver.tariff import Ranked

PRECISION = 1e-6
"""A plan this near its bound counts as optimal."""

# Each branch costs Glop a pass over the whole program, which CP-SAT's own simplex method avoids.
_LARGEST_TO_EXPLORE = 2_500
# Past this many columns CP-SAT proves nothing in its time, so a plan this near its bound will do.
_LARGEST_TO_PROVE = 4_000
_CLOSE_ENOUGH = 0.005
_MOST_TRIED = 8_000
_LARGEST_TO_BREAK_TIES = 25_000


class Effort(NamedTuple):
    """`work` is for one run of CP-SAT, in its own deterministic unit of very roughly a second.

    A plan within `gap` of its bound is not worth improving. `nudge` is a part of one tick that is
    spread over all instructions, so that of two equal ways the relaxation takes the shorter.
    """

    work: float
    gap: float
    nudge: float


class Descent:
    """`bound` is in the objective's ticks."""

    def __init__(
        self,
        model: Model,
        program: Program,
        objective: Objective,
        start: Ranked,
        effort: Effort,
        deadline: float,
    ) -> None:
        self._model, self._program, self._objective = model, program, objective
        self._effort, self._deadline = effort, deadline
        self.best, self._ticks = start, model.value(objective, start.nodes)
        self.bound = 0
        self._relaxed: Relaxation | None = None

    def run(self) -> None:
        if not self._ticks or not self._has_time():
            return
        self._relaxed = relaxed = self._relax()
        if relaxed is None:
            self.bound = self._branch(self._program)
            return
        self.bound = math.ceil(min(max(0, relaxed.bound), self._ticks))
        if not self._is_within(self._effort.gap):
            self._round(relaxed)
            self._close_in(relaxed)
        self.bound = min(self.bound, self._ticks)

    def among_equals(self) -> Program:
        """The program of the plans that are as good as the best, on the columns worth trying."""
        program, relaxed = self._program, self._relaxed
        if relaxed is not None:
            equal = relaxed.bound + relaxed.penalties <= self._ticks
            if equal.sum() > _LARGEST_TO_BREAK_TIES:
                equal &= relaxed.core
            program = program.only(program.worthwhile(equal))
        return program.with_row(self._objective.rates[program.labels], self._ticks)

    def _has_time(self) -> bool:
        return time.monotonic() < self._deadline

    def _is_within(self, gap: float) -> bool:
        return self.bound >= self._ticks * (1 - gap)

    def _offer(self, plan: Sequence[Node] | None) -> None:
        if plan is not None and (ranked := self._model.tariff.ranked(plan)).beats(self.best):
            self.best, self._ticks = ranked, self._model.value(self._objective, plan)

    def _relax(self) -> Relaxation | None:
        model, program, labels = self._model, self._program, self._program.labels
        rates = self._objective.rates[labels].astype(float)
        if len(program) > _LARGEST_TO_EXPLORE:
            known = model.columns(self.best.nodes)[labels]
            return relax(program, rates, model.clocks[labels], known, self._deadline)

        gap, nudge = self._effort.gap, self._effort.nudge
        is_node = labels < len(model.part.nodes)
        lengths = model.part.census.lengths[labels[is_node]]
        rates[is_node] += nudge * lengths / max(1, lengths.sum())

        def offer(taken: Flags) -> None:
            self._offer(model.plan(labels[taken]))

        def enough() -> float:
            """Ticks are whole, so a bound within one of the best leaves no room for a better."""
            return min(self._ticks - 1 + PRECISION, self._ticks * (1 - gap)) + nudge

        found = explore(program, rates, is_node, offer, enough, self._deadline)
        return found and found._replace(bound=found.bound - nudge)

    def _round(self, relaxed: Relaxation) -> None:
        model, labels = self._model, self._program.labels
        booleans = relaxed.values[~model.clocks[labels]]
        if abs(booleans - booleans.round()).max() < PRECISION:
            self._offer(model.plan(labels[relaxed.values > 0.5]))
            return
        nodes, values = model.nodes(labels[relaxed.core]), relaxed.values[relaxed.core]
        shares = dict(zip(nodes, values.round(4).tolist(), strict=False))
        self._offer(quick_plan(model.part, model.tariff.rough, shares))

    def _close_in(self, relaxed: Relaxation) -> None:
        """Narrows the gap from both sides with CP-SAT."""
        least = relaxed.bound + relaxed.penalties
        if not self._is_within(_CLOSE_ENOUGH) and (least < self._ticks).sum() > _LARGEST_TO_PROVE:
            self._branch(self._program.only(relaxed.core))
        hopeful = least <= self._ticks - 1
        can_prove = hopeful.sum() <= _LARGEST_TO_PROVE
        if self._is_within(self._effort.gap if can_prove else _CLOSE_ENOUGH):
            return
        tried = hopeful & relaxed.core
        tried[np.argsort(least, kind="stable")[: min(hopeful.sum(), _MOST_TRIED)]] = True
        inside = self._branch(self._program.only(tried))
        self.bound = max(self.bound, math.ceil(least[~tried].min(initial=inside)))

    def _branch(self, program: Program) -> int:
        """Look for a better plan on these columns, and give a bound for them."""
        if not self._has_time():
            return 0
        rates, ticks = self._objective.rates[program.labels], self._ticks
        values, bound = branch_and_bound(program, rates, ticks, self._effort.work, self._deadline)
        if values is not None:
            self._offer(self._model.plan(program.labels[values > 0]))
        return ticks if bound >= ticks else max(0, math.ceil(bound - 1e-6))
