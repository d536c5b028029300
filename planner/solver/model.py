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
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.solver.legality import legal_plans
from planner.solver.network import Node
from planner.solver.part import Part
from planner.solver.program import Flags, Floats, Integers, Program
from planner.solver.tariff import Tariff

# The ticks in the dearest plan of a model, where its prices have no exact common measure.
_MOST_TICKS = 1 << 36
_LARGEST_WHOLE = 2.0**63
_LARGEST_DENOMINATOR = 10_000
_SAME_NUMBER = 1e-14  # A sum of a few prices is this near its exact value.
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


def _objective(values: Floats, ceiling: float) -> Objective:
    """In the largest measure that divides all the values, unless that is too fine."""
    finest = _MOST_TICKS / ceiling if ceiling else 1.0
    scale = min(_scale_to_whole(values[values > 0]), finest)
    return Objective(_floor(values * scale), scale)


def _scale_to_whole(values: Floats) -> float:
    """The least factor that makes whole numbers of them all. It is infinite if there is none."""
    multiple, largest = 1, values.max(initial=0)
    while multiple * largest < _LARGEST_WHOLE:
        scaled = values * multiple
        whole = np.rint(scaled)
        rest = values[np.abs(scaled - whole) > _SAME_NUMBER * scaled]
        if not len(rest):
            return multiple / max(1, int(np.gcd.reduce(whole.astype(np.int64))))
        denominator = Fraction(float(rest[0])).limit_denominator(_LARGEST_DENOMINATOR).denominator
        if multiple % denominator == 0 or multiple > _MOST_TICKS:
            break
        multiple = math.lcm(multiple, denominator)
    return math.inf


def _floor(values: Floats) -> Integers:
    return np.floor(values * (1 + 3e-14)).astype(np.int64)


class Model:
    """It holds a best plan, if that costs at most `ceiling`, which sets the size of a tick.

    Its columns are the nodes, then the flows of `supply.py`, then the clocks.
    """

    def __init__(self, part: Part, tariff: Tariff, ceiling: float) -> None:
        self.part, self.tariff, self._ceiling = part, tariff, ceiling
        costs = np.column_stack([tariff.surcharges, tariff.times])
        too_dear = tariff.surcharges + tariff.times.max(axis=1) > ceiling * _MARGIN
        costs[too_dear] = 0
        ticks, scale = _objective(costs, ceiling)

        legal = legal_plans(part)
        kept = np.ones(len(legal), bool)
        kept[: len(ticks)] = ~too_dear
        if part.is_redundant:
            kept[: len(ticks)] &= ~tariff.beaten()
            kept = legal.worthwhile(kept)

        if tariff.units == 1:
            rates, self._times = ticks.sum(axis=1), ticks[:, :0]
        else:
            rates, self._times = ticks[:, 0], ticks[:, 1:]
        self._measure_the_clocks()
        timed = self._time_each_block(len(legal), kept, math.floor(ceiling * scale * _MARGIN))
        self.clocks = timed.labels >= len(legal)
        self.cost = Objective(self._widened(rates), scale)
        self.cost.rates[self.clocks] = self._measures
        is_timed = self._measures > 0
        self.program = legal.followed_by(timed).only(np.append(kept, is_timed))

    def _widened(self, per_node: NDArray[Any]) -> Integers:
        return np.concatenate([per_node, np.zeros(len(self.clocks) - len(per_node), np.int64)])

    def _measure_the_clocks(self) -> None:
        """Each clock counts in its block's own largest measure, which becomes its rate."""
        census = self.part.census
        self._measures = np.zeros(len(census.blocks), np.int64)
        np.gcd.at(self._measures, census.block_of, np.gcd.reduce(self._times, axis=1))
        self._times = self._times // np.maximum(self._measures, 1)[census.block_of, None]

    def _loads(self, nodes: Integers) -> Integers:
        """The busiest unit's time in each block, in its clock's measure."""
        census = self.part.census
        loads = np.zeros((len(census.blocks), self._times.shape[1]), np.int64)
        np.add.at(loads, census.block_of[nodes], self._times[nodes])
        busiest: Integers = loads.max(axis=1, initial=0)
        return busiest

    def _time_each_block(self, first_clock: int, kept: Flags, most: int) -> Program:
        """A row for each block and unit."""
        blocks, units = len(self._measures), self._times.shape[1]
        (nodes,) = np.nonzero(kept[: len(self._times)])
        longest = np.minimum(most // np.maximum(self._measures, 1), self._loads(nodes))
        positions, unit = np.nonzero(self._times[nodes])
        node, rows = nodes[positions], np.arange(blocks * units)
        return Program.of(
            highs=np.append(np.ones(first_clock, np.int64), longest),
            limits=0 * rows,
            rows=np.append(self.part.census.block_of[node] * units + unit, rows),
            columns=np.append(node, first_clock + np.repeat(np.arange(blocks), units)),
            factors=np.append(self._times[node, unit], np.full(len(rows), -1)),
        )

    def work(self, ceiling: float) -> Objective:
        """The objective that breaks ties, among plans that do at most `ceiling` of work."""
        work = self.tariff.work
        rates, scale = _objective(np.where(work > ceiling, 0, work), ceiling)
        rates[work > ceiling] = math.ceil(ceiling * scale) + 1
        return Objective(self._widened(rates), scale)

    def cost_then_work(self) -> CostThenWork | None:
        """None if that takes too many ticks."""
        ceiling = self.tariff.most_work(self._ceiling) * _MARGIN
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
        nodes, taken = self.part.columns(plan), np.zeros(len(self.clocks), np.int64)
        taken[nodes] = 1
        taken[self.clocks] = self._loads(nodes)
        return taken

    def nodes(self, labels: Integers) -> list[Node]:
        """The nodes among some columns."""
        nodes = self.part.nodes
        return [nodes[label] for label in labels[labels < len(nodes)].tolist()]

    def plan(self, labels: Integers) -> list[Node]:
        """From the columns that a solution takes."""
        return self.part.trimmed(self.nodes(labels))
