"""Improves a plan for one part until it is proved best, or the budget is spent.

The relaxation is usually whole already, and then it is both the plan and its proof. Otherwise a
small program is branched on. In a large one, or if that does not end soon, the relaxation's
rounding is improved by CP-SAT on the columns that it used, and last on every column that its
penalties do not rule out. One objective holds both the cost and the work that breaks ties. Where
the prices are too fine for that, the same steps run once for each.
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
from planner.solver.part import Part
from planner.solver.program import Flags, Program
from planner.solver.quick import quick_plan
from planner.solver.relaxation import Relaxation, relax
from planner.solver.tariff import Tariff

# Past this many columns CP-SAT proves nothing within that, so a plan this near its bound will do.
_LARGEST_TO_PROVE = 4_000
_CLOSE_ENOUGH = 0.005
_MOST_TRIED = 8_000
# Each branch costs Glop a pass over the whole program, which CP-SAT's own simplex method avoids.
_LARGEST_TO_EXPLORE = 2_500
_LARGEST_TO_BREAK_TIES = 25_000
# A plan this much cheaper than a model's ceiling deserves a model with finer ticks.
_RESCALE = 64
# A plan this near its bound counts as optimal.
_PRECISION = 1e-6


class _Effort(NamedTuple):
    """`work` is for one run of CP-SAT, in its own deterministic unit of very roughly a second.

    A plan within `gap` of its bound is not worth improving. `nudge` is a part of one tick that is
    spread over all instructions, so that of two equal ways the relaxation takes the shorter.
    """

    work: float
    gap: float
    nudge: float


_FOR_COST = _Effort(work=2.0, gap=1e-9, nudge=0)
_FOR_BOTH = _Effort(work=2.0, gap=1e-9, nudge=0.5)
_FOR_TIES = _Effort(work=0.3, gap=_PRECISION, nudge=0.5)


class Search:
    """`best` is always legal, and `bound` always proved."""

    def __init__(self, part: Part, tariff: Tariff, plan: Sequence[Node], deadline: float) -> None:
        self._part = part
        self._tariff = tariff
        self._deadline = deadline
        self.best = tariff.ranked(plan)
        self._proved = 0.0 if part.has_alternatives else self.best.cost

    @property
    def bound(self) -> float:
        return self.best.cost if self._proved >= self.best.cost * (1 - _PRECISION) else self._proved

    def run(self) -> None:
        if not self._part.has_alternatives:
            return
        ceiling, has_ties = math.inf, self._tariff.times.shape[1] > 1
        while self.best.cost < ceiling / _RESCALE:
            if not self._has_time():
                return
            ceiling = self.best.cost
            self._model = model = Model(self._part, self._tariff, ceiling)
            if has_ties and (both := model.cost_then_work()):
                ticks, _ = self._minimize(model.program, both.objective, _FOR_BOTH)
                self._prove(both.least_cost(ticks))
                return
            ticks, equal = self._minimize(model.program, model.cost, _FOR_COST)
            self._prove(ticks)
        if has_ties:
            program, cost = model.program.only(equal), model.value(model.cost, self.best.nodes)
            tied = program.with_row(model.cost.rates[program.labels], cost)
            self._minimize(tied, model.work(self.best.work), _FOR_TIES)

    def _prove(self, ticks: int) -> None:
        self._proved = max(self._proved, ticks / self._model.cost.scale)

    def _has_time(self) -> bool:
        return time.monotonic() < self._deadline

    def _offer(self, plan: Sequence[Node] | None) -> None:
        if plan is not None and (ranked := self._tariff.ranked(plan)).beats(self.best):
            self.best = ranked

    def _minimize(
        self, program: Program, objective: Objective, effort: _Effort
    ) -> tuple[int, Flags]:
        """A bound in ticks, and the columns that are worth trying for an equal plan."""

        def best() -> int:
            return self._model.value(objective, self.best.nodes)

        every = np.ones(len(program), bool)
        if not self._has_time() or not best():
            return 0, every
        if (relaxed := self._relax(program, objective, effort)) is None:
            return self._branch(program, objective, effort), every
        bound = math.ceil(min(max(0, relaxed.bound), best()))
        least = relaxed.bound + relaxed.penalties
        if bound < best() * (1 - effort.gap):
            self._round(program, relaxed)
            bound = self._close_in(program, objective, effort, relaxed, bound)
        equal = least <= best()
        if equal.sum() > _LARGEST_TO_BREAK_TIES:
            equal &= relaxed.core
        return min(bound, best()), equal

    def _relax(self, program: Program, objective: Objective, effort: _Effort) -> Relaxation | None:
        model, labels = self._model, program.labels
        rates = objective.rates[labels].astype(float)
        if len(program) > _LARGEST_TO_EXPLORE:
            known = model.columns(self.best.nodes)[labels]
            return relax(program, rates, model.clocks[labels], known, self._deadline)

        def offer(taken: Flags) -> None:
            self._offer(self._part.trimmed(model.nodes(labels[taken])))

        def enough() -> float:
            """Ticks are whole, so a bound within one of the best leaves no room for a better."""
            best = model.value(objective, self.best.nodes)
            return min(best - 1 + _PRECISION, best * (1 - effort.gap)) + effort.nudge

        is_node = labels < len(self._part.nodes)
        lengths = self._part.census.lengths[labels[is_node]]
        rates[is_node] += effort.nudge * lengths / max(1, lengths.sum())
        found = explore(program, rates, is_node, offer, enough, self._deadline)
        return found and found._replace(bound=found.bound - effort.nudge)

    def _close_in(
        self,
        program: Program,
        objective: Objective,
        effort: _Effort,
        relaxed: Relaxation,
        bound: int,
    ) -> int:
        """Narrows the gap from both sides with CP-SAT, and gives the new bound."""
        best = self._model.value(objective, self.best.nodes)
        least = relaxed.bound + relaxed.penalties
        if bound < best * (1 - _CLOSE_ENOUGH) and (least < best).sum() > _LARGEST_TO_PROVE:
            self._branch(program.only(relaxed.core), objective, effort)
            best = self._model.value(objective, self.best.nodes)
        hopeful = least <= best - 1
        gap = effort.gap if hopeful.sum() <= _LARGEST_TO_PROVE else _CLOSE_ENOUGH
        if bound >= best * (1 - gap):
            return bound
        tried = hopeful & relaxed.core
        tried[np.argsort(least, kind="stable")[: min(hopeful.sum(), _MOST_TRIED)]] = True
        inside = self._branch(program.only(tried), objective, effort)
        return max(bound, math.ceil(least[~tried].min(initial=inside)))

    def _round(self, program: Program, relaxed: Relaxation) -> None:
        nodes = self._model.nodes(program.labels[relaxed.core])
        shares = dict(zip(nodes, relaxed.values[relaxed.core].round(4).tolist(), strict=False))
        booleans = relaxed.values[~self._model.clocks[program.labels]]
        if abs(booleans - booleans.round()).max() < _PRECISION:
            self._offer(self._part.trimmed(node for node in nodes if shares[node]))
        else:
            self._offer(quick_plan(self._part, self._tariff.rough, shares))

    def _branch(self, program: Program, objective: Objective, effort: _Effort) -> int:
        """Look for a better plan on these columns, and give a bound for them."""
        if not self._has_time():
            return 0
        rates, best = objective.rates[program.labels], self._model.value(objective, self.best.nodes)
        values, bound = branch_and_bound(program, rates, best, effort.work, self._deadline)
        if values is not None:
            self._offer(self._part.trimmed(self._model.nodes(program.labels[values > 0])))
        return best if bound >= best else max(0, math.ceil(bound - 1e-6))
