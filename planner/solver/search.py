"""Improves a plan for one part until it is proved best, or the budget is spent.

One objective holds both the cost and the work that breaks ties. Where the prices are too fine for
that, the cost is minimised first, and then the work of the plans that cost no more.
"""

from __future__ import annotations

import math
import time
from collections.abc import Sequence

from planner.solver.descent import PRECISION, Descent, Effort
from planner.solver.model import Model, Objective
from planner.solver.network import Node
from planner.solver.part import Part
from planner.solver.program import Program
from planner.solver.tariff import Tariff

_FOR_COST = Effort(work=2.0, gap=1e-9, nudge=0)
_FOR_BOTH = Effort(work=2.0, gap=1e-9, nudge=0.5)
_FOR_TIES = Effort(work=0.3, gap=PRECISION, nudge=0.5)
# A plan this much cheaper than a model's ceiling deserves a model with finer ticks.
_RESCALE = 64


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
        is_optimal = self._proved >= self.best.cost * (1 - PRECISION)
        return self.best.cost if is_optimal else self._proved

    def run(self) -> None:
        if not self._part.has_alternatives:
            return
        ceiling, has_ties = math.inf, self._tariff.units > 1
        while self.best.cost < ceiling / _RESCALE:
            if time.monotonic() >= self._deadline:
                return
            ceiling = self.best.cost
            model = Model(self._part, self._tariff, ceiling)
            if has_ties and (both := model.cost_then_work()):
                descent = self._descend(model, model.program, both.objective, _FOR_BOTH)
                self._proved = max(self._proved, both.least_cost(descent.bound) / model.cost.scale)
                return
            descent = self._descend(model, model.program, model.cost, _FOR_COST)
            self._proved = max(self._proved, descent.bound / model.cost.scale)
        if has_ties:
            program = descent.among_equals()
            self._descend(model, program, model.work(self.best.work), _FOR_TIES)

    def _descend(
        self, model: Model, program: Program, objective: Objective, effort: Effort
    ) -> Descent:
        descent = Descent(model, program, objective, self.best, effort, self._deadline)
        descent.run()
        self.best = descent.best
        return descent
