"""Improves a plan for one part until it is proved best, or the budget is spent.

The relaxation is usually whole already, and then it is both the plan and its proof. Otherwise its
rounding is improved by CP-SAT on the columns that it used, and last on every column that its
penalties do not rule out. One objective holds both the cost and the work that breaks ties. Where
the prices are too fine for that, the same steps run once for each.
"""

from __future__ import annotations

import math
import time
from collections.abc import Sequence

import numpy as np

from planner.solver.engines import branch_and_bound
from planner.solver.legality import legal_plans
from planner.solver.model import Model, Objective
from planner.solver.network import Node
from planner.solver.part import Part
from planner.solver.program import Program
from planner.solver.quick import quick_plan
from planner.solver.relaxation import Relaxation, relax
from planner.solver.tariff import Tariff

# Deterministic work for one run of CP-SAT, in its own unit of very roughly a second.
_WORK = 2.0
_TIE_BREAK_WORK = 0.3
# Past this many columns CP-SAT proves nothing within that, so a plan this near its bound will do.
_LARGEST_TO_PROVE = 4_000
_CLOSE_ENOUGH = 0.005
_MOST_TRIED = 8_000
# Below this many columns CP-SAT is as quick as a rounding that it would have to follow.
_SMALLEST_TO_ROUND = 1_000
_LARGEST_TO_BREAK_TIES = 25_000
# A plan this much cheaper than a model's ceiling deserves a model with finer ticks.
_RESCALE = 64
# A plan this near its bound counts as optimal; floating point alone explains the smaller gap.
_PRECISION = 1e-6
_ROUNDING = 1e-9


def first_plan(part: Part, tariff: Tariff) -> list[Node] | None:
    """None only if there is none, so no time limit applies."""
    plan = quick_plan(part, tariff)
    if plan is None:
        program = legal_plans(part)
        values, _ = branch_and_bound(program, 0 * program.highs, 1, math.inf, math.inf)
        if values is not None:
            plan = part.trimmed(node for node, index in part.number.items() if values[index])
    return plan


class Search:
    """`best` is always legal, and `bound` always proved."""

    def __init__(self, part: Part, tariff: Tariff, plan: Sequence[Node], deadline: float) -> None:
        self._part = part
        self._tariff = tariff
        self._deadline = deadline
        self.best = tariff.ranked(plan)
        self.bound = 0.0

    def run(self) -> None:
        if not self._part.has_alternatives:
            self.bound = self.best.cost
            return
        ceiling, has_ties = math.inf, self._tariff.times.shape[1] > 1
        while self.best.cost < ceiling / _RESCALE:
            if not self._has_time():
                return
            ceiling = self.best.cost
            self._model = model = Model(self._part, self._tariff, ceiling)
            if has_ties and (both := model.cost_then_work()):
                ticks, _ = self._minimize(model.program, both.objective, _WORK)
                self._prove(both.least_cost(ticks))
                return
            ticks, program = self._minimize(model.program, model.cost, _WORK)
            self._prove(ticks)
        if has_ties:
            cost = model.value(model.cost, self.best.nodes)
            tied = program.with_row(model.cost.rates[program.labels], cost)
            self._minimize(tied, model.work(self.best.work), _TIE_BREAK_WORK)

    def _prove(self, ticks: int) -> None:
        self.bound = max(self.bound, ticks / self._model.cost.scale)
        if self.bound >= self.best.cost * (1 - _PRECISION):
            self.bound = self.best.cost

    def _has_time(self) -> bool:
        return time.monotonic() < self._deadline

    def _offer(self, plan: Sequence[Node] | None) -> None:
        if plan is not None and (ranked := self._tariff.ranked(plan)).beats(self.best):
            self.best = ranked

    def _minimize(self, program: Program, objective: Objective, work: float) -> tuple[int, Program]:
        """A bound in ticks, and the program on just the columns worth trying for an equal plan."""

        def best() -> int:
            return self._model.value(objective, self.best.nodes)

        if not best() or not self._has_time():
            return 0, program
        clocks = self._model.clocks[program.labels]
        rates = objective.rates[program.labels].astype(float)
        known = self._model.columns(self.best.nodes)[program.labels]
        relaxed = relax(program, rates, clocks, known, self._deadline)
        if relaxed is None:
            return self._branch(program, objective, work), program
        bound, least = max(0, math.ceil(relaxed.bound)), relaxed.bound + relaxed.penalties
        if bound < best():
            self._round(program, relaxed)
        if bound < best() * (1 - _CLOSE_ENOUGH) and (least < best()).sum() > _LARGEST_TO_PROVE:
            self._branch(program.only(relaxed.core), objective, work)
        hopeful = least <= best() - 1
        gap = _ROUNDING if hopeful.sum() <= _LARGEST_TO_PROVE else _CLOSE_ENOUGH
        if bound < best() * (1 - gap):
            tried = hopeful & relaxed.core
            tried[np.argsort(least, kind="stable")[: min(hopeful.sum(), _MOST_TRIED)]] = True
            inside = self._branch(program.only(tried), objective, work)
            bound = max(bound, math.ceil(least[~tried].min(initial=inside)))
        equal = least <= best()
        if equal.sum() > _LARGEST_TO_BREAK_TIES:
            equal &= relaxed.core
        return min(bound, best()), program.only(equal)

    def _round(self, program: Program, relaxed: Relaxation) -> None:
        nodes = self._model.nodes(program.labels[relaxed.core])
        shares = dict(zip(nodes, relaxed.values[relaxed.core].round(4).tolist(), strict=False))
        booleans = relaxed.values[~self._model.clocks[program.labels]]
        if abs(booleans - booleans.round()).max() < _PRECISION:
            self._offer(self._part.trimmed(node for node in nodes if shares[node]))
        elif len(program) > _SMALLEST_TO_ROUND:
            self._offer(quick_plan(self._part, self._tariff, shares))

    def _branch(self, program: Program, objective: Objective, work: float) -> int:
        """Look for a better plan on these columns, and give a bound for them."""
        if not self._has_time():
            return 0
        rates, best = objective.rates[program.labels], self._model.value(objective, self.best.nodes)
        values, bound = branch_and_bound(program, rates, best, work, self._deadline)
        if values is not None:
            self._offer(self._part.trimmed(self._model.nodes(program.labels[values > 0])))
        return best if bound >= best else max(0, math.ceil(bound - 1e-6))
