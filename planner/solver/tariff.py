"""What each node of a part costs, as arrays in the order of its nodes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from planner.solver.network import Node
from planner.solver.part import Part
from planner.solver.pricing import Prices
from planner.solver.problem import Candidate
from planner.solver.program import Flags, Floats

_SAME_COST = 1e-12


class Ranked(NamedTuple):
    """A plan and its cost. Ties go by `work`, its time on all units together, then by `length`."""

    nodes: Sequence[Node]
    cost: float
    work: float
    length: float

    def beats(self, other: Ranked) -> bool:
        for ours, theirs in ((self.cost, other.cost), (self.work, other.work)):
            if abs(ours - theirs) > _SAME_COST * theirs:
                return ours < theirs
        return self.length < other.length


class Tariff:
    """`times` has a column for each unit, and counts every run of a node's block.

    In `work` a block that never runs counts once, so that it still gets tidy code.
    """

    def __init__(self, part: Part, prices: Prices, surcharges: Mapping[Candidate, float]) -> None:
        self._part, census = part, part.census
        rows = [prices.of(instruction, user) for instruction, user in census.users.items()]
        self.units = len(prices.table.units)
        by_unit = np.array(rows, float).reshape(len(rows), self.units).T
        self._once = np.column_stack([census.totals(unit) for unit in by_unit])
        weights = np.array([prices.weights[block] for block in census.blocks], float)
        weights = weights[census.block_of]
        self.times = weights[:, None] * self._once
        self.runs = np.where(weights, weights, 1)
        self.work = self.runs * self._once.sum(axis=1)
        self.surcharges = np.zeros(len(part.nodes))
        if surcharges:
            self.surcharges[:] = [surcharges.get(node.candidate, 0) for node in part.nodes]

    @property
    def rough(self) -> Floats:
        """One figure for each node, as if no unit were ever idle."""
        rough: Floats = self.work + self.surcharges
        return rough

    def beaten(self) -> Flags:
        """The nodes that a best plan can do without, since a rival costs no more."""
        costs = np.column_stack([self.surcharges, self._once])
        return self._part.rivals.beaten(costs)

    def most_work(self, cost: float) -> float:
        """Of any plan that costs no more: no unit is busy for longer than its block takes."""
        never_runs = ~self.times.any(axis=1)
        return float(self.units * cost + self.work[never_runs].sum())

    def ranked(self, plan: Sequence[Node]) -> Ranked:
        """The cost is worked out from the table's prices, not from the solver's rounded ones."""
        taken, census = self._part.columns(plan), self._part.census
        loads = np.zeros((len(census.blocks), self.units))
        np.add.at(loads, census.block_of[taken], self.times[taken])
        cost = loads.max(axis=1).sum() + self.surcharges[taken].sum()
        work, length = self.work[taken].sum(), census.lengths[taken].sum()
        return Ranked(plan, float(cost), float(work), float(length))
