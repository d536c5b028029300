"""What each node of a part costs, as arrays in the order of its nodes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from planner.solver.network import Node
from planner.solver.part import Part
from planner.solver.pricing import Prices
from planner.solver.problem import Candidate

_SAME_COST = 1e-12


class Ranked(NamedTuple):
    """A plan, its cost, and the time that it takes on all units together, which breaks ties."""

    nodes: Sequence[Node]
    cost: float
    work: float

    def beats(self, other: Ranked) -> bool:
        if abs(self.cost - other.cost) <= _SAME_COST * other.cost:
            return self.work < other.work
        return self.cost < other.cost


class Tariff:
    """`times` has a column for each unit, and counts every run of a node's block.

    In `work` a block that never runs counts once, so that it still gets tidy code.
    """

    def __init__(self, part: Part, prices: Prices, surcharges: Mapping[Candidate, float]) -> None:
        self._part = part
        self._prices = prices
        candidates = [node.candidate for node in part.nodes]
        once = np.array(list(map(prices.times, candidates)), float)
        weights = np.array([prices.weights[candidate.block] for candidate in candidates], float)
        self.times = weights[:, None] * once
        self.work = np.where(weights, weights, 1) * once.sum(axis=1)
        self.surcharges = np.zeros(len(candidates))
        if surcharges:
            self.surcharges[:] = [surcharges.get(candidate, 0) for candidate in candidates]

    def most_work(self, cost: float) -> float:
        """Of any plan that costs no more: no unit is busy for longer than its block takes."""
        never_runs = ~self.times.any(axis=1)
        return float(self.times.shape[1] * cost + self.work[never_runs].sum())

    def ranked(self, plan: Sequence[Node]) -> Ranked:
        """The cost is worked out from the table, not from the solver's rounded numbers."""
        taken = [self._part.number[node] for node in plan]
        cost = self._prices.cost(node.candidate for node in plan) + self.surcharges[taken].sum()
        return Ranked(plan, float(cost), float(self.work[taken].sum()))
