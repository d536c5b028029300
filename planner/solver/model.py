"""A part and its prices as an integer program, with costs counted in whole ticks.

A block takes as long as its busiest unit. With time[n, u] what node n adds to unit u over all the
runs of its block, and one *clock* t[b] for each block, the program is

    minimise    sum of t[b]  +  sum of surcharge[n] * x[n]
    subject to  sum of time[n, u] * x[n], over the nodes of block b  <=  t[b]    for each b and u
                the rows of `legality.py`

With one unit there are no clocks, and the cost is just the sum of time[n] * x[n].
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.ir import Block
from planner.solver.legality import legal_plans
from planner.solver.network import Node
from planner.solver.part import Part
from planner.solver.program import Floats, Integers, Rows
from planner.solver.tariff import Tariff

# The ticks in the dearest plan of a model, where its prices have no exact common measure.
_MOST_TICKS = 1 << 36
_MARGIN = 1 + 1e-9
# All work together is worth an eighth of a tick of cost, so a bound of 94.5 ticks still proves 95.
_HEADROOM = 8


class Objective(NamedTuple):
    """`rates` are the real ones times `scale`, rounded down, which keeps every bound valid."""

    rates: Integers
    scale: float


class CostThenWork(NamedTuple):
    """`weight` * cost + work, where one tick of cost outweighs the `most_work` of any plan.

    One search then finds the cheapest plan and breaks its ties, in half the time of two.
    """

    objective: Objective
    weight: int
    most_work: int

    def least_cost(self, bound: int) -> int:
        """The bound on the cost alone that follows from one on the objective."""
        return math.ceil(Fraction(bound - self.most_work, self.weight))


@lru_cache(maxsize=4096)
def _fraction(value: float) -> Fraction | None:
    fraction = Fraction(value).limit_denominator(10_000)
    return fraction if math.isclose(fraction, value, rel_tol=1e-14) else None


def _objective(values: Floats, ceiling: float) -> Objective:
    """In the largest measure that divides all the values, unless that is too fine."""
    finest = _MOST_TICKS / ceiling if ceiling else 1.0
    multiple, divisor = 1, 0
    for value in set(values.ravel().tolist()):
        fraction = _fraction(value)
        if fraction is None or multiple > _MOST_TICKS:
            return Objective(_floor(values * finest), finest)
        multiple = math.lcm(multiple, fraction.denominator)
        divisor = math.gcd(divisor, fraction.numerator)
    scale = min(multiple / divisor, finest) if divisor else 1.0
    return Objective(_floor(values * scale), scale)


def _floor(values: Floats) -> Integers:
    return np.floor(values * (1 + 3e-14)).astype(np.int64)


class Model:
    """It holds every plan that costs at most `ceiling`, which sets the size of a tick."""

    def __init__(self, part: Part, tariff: Tariff, ceiling: float) -> None:
        self._part = part
        self._tariff, self._ceiling = tariff, ceiling
        self._loads: dict[int, tuple[list[int], Integers]] = {}
        costs = np.column_stack([tariff.surcharges, tariff.times])
        too_dear = tariff.surcharges + tariff.times.max(axis=1) > ceiling * _MARGIN
        costs[too_dear] = 0
        ticks, scale = _objective(costs, ceiling)
        legal = legal_plans(part)
        rows = Rows(len(legal))
        if tariff.times.shape[1] == 1:
            rates, clock_rates = ticks.sum(axis=1), []
        else:
            most = math.floor(ceiling * scale * _MARGIN)
            rates, clock_rates = ticks[:, 0], self._time_each_block(ticks[:, 1:], most, rows)
        program = legal.followed_by(rows.finish())
        self.clocks = program.labels >= len(legal)
        self.cost = Objective(self._widened(rates), scale)
        self.cost.rates[self.clocks] = clock_rates
        self.program = program.only(self._widened(too_dear) == 0)

    def _widened(self, per_node: NDArray[Any]) -> Integers:
        return np.concatenate([per_node, np.zeros(len(self.clocks) - len(per_node), np.int64)])

    def _time_each_block(self, ticks: Integers, most: int, rows: Rows) -> list[int]:
        """Each clock counts in its block's own largest measure, which becomes its rate."""
        blocks: dict[Block, list[int]] = defaultdict(list)
        for column in np.flatnonzero(ticks.any(axis=1)).tolist():
            blocks[self._part.nodes[column].candidate.block].append(column)
        measures = []
        for members in blocks.values():
            measures.append(int(np.gcd.reduce(ticks[members], axis=None)))
            loads = ticks[members] // measures[-1]
            clock = rows.variable(min(most // measures[-1], int(loads.sum(axis=0).max())))
            self._loads[clock] = (members, loads)
            for load in loads.T.tolist():
                terms = {column: time for column, time in zip(members, load, strict=True) if time}
                rows.weighted({**terms, clock: -1}, 0)
        return measures

    def work(self, ceiling: float) -> Objective:
        """The objective that breaks ties, among plans that do at most `ceiling` of work."""
        work = self._tariff.work
        rates, scale = _objective(np.where(work > ceiling, 0, work), ceiling)
        rates[work > ceiling] = math.ceil(ceiling * scale) + 1
        return Objective(self._widened(rates), scale)

    def cost_then_work(self) -> CostThenWork | None:
        """None if that takes too many ticks."""
        ceiling = self._tariff.most_work(self._ceiling) * _MARGIN
        work = self.work(ceiling)
        most_work = math.ceil(ceiling * work.scale)
        weight = _HEADROOM * most_work
        if not 0 < weight * self._ceiling * self.cost.scale < _MOST_TICKS:
            return None
        objective = Objective(weight * self.cost.rates + work.rates, weight * self.cost.scale)
        return CostThenWork(objective, weight, most_work)

    def value(self, objective: Objective, plan: Sequence[Node]) -> int:
        return int(objective.rates @ self.columns(plan))

    def columns(self, plan: Sequence[Node]) -> Integers:
        """The plan's nodes and clocks. Flows, which cost nothing, are left at 0."""
        taken = np.zeros(len(self.clocks), np.int64)
        taken[list(map(self._part.number.__getitem__, plan))] = 1
        for clock, (members, loads) in self._loads.items():
            taken[clock] = (taken[members] @ loads).max()
        return taken

    def nodes(self, labels: Integers) -> list[Node]:
        """The nodes among some columns."""
        nodes = self._part.nodes
        return [nodes[label] for label in labels[labels < len(nodes)].tolist()]
