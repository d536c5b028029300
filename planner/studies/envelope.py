"""The cost of a fixed plan as one number `t` moves, and which of several plans is best where.

Every unit's load is linear in an entry's price, in a trip count, and in one over a capacity. A
plan's cost sums the largest load of each block, so it is convex and piecewise linear, and the
points where two plans cross can be worked out exactly, with no solver.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

from planner.studies.answers import Rank
from planner.studies.comparing import beats, below


class Line(NamedTuple):
    """Its values at `t` = 0 and `t` = 1."""

    start: float
    end: float

    def at(self, t: float) -> float:
        return self.start * (1 - t) + self.end * t


class Curve(NamedTuple):
    """For each block, a line for each unit; and the surcharges, which are on no unit."""

    blocks: Sequence[Sequence[Line]]
    surcharge: Line

    def rank(self, t: float) -> Rank:
        loads = [[line.at(t) for line in block] for block in self.blocks]
        return sum(map(max, loads)) + self.surcharge.at(t), sum(map(sum, loads))

    def kinks(self) -> list[float]:
        """Where a block's busiest unit changes."""
        return sorted(
            t
            for block in self.blocks
            for one, other in combinations(block, 2)
            for t in _crossing(one, other)
            if not below(one.at(t), max(line.at(t) for line in block))
        )


class Stretch(NamedTuple):
    low: float
    high: float
    curve: int


def lower_envelope(curves: Sequence[Curve]) -> list[Stretch]:
    """Covers 0 to 1. A tie goes to the first curve, and else to the one that was best before."""
    corners = sorted({0.0, 1.0, *(t for curve in curves for t in curve.kinks())})
    cuts = set(corners)
    for low, high in pairwise(corners):
        ends = [(curve.rank(low), curve.rank(high)) for curve in curves]
        for measure in (0, 1):
            lines = [Line(start[measure], end[measure]) for start, end in ends]
            crossings = (t for pair in combinations(lines, 2) for t in _crossing(*pair))
            cuts.update(Line(low, high).at(t) for t in crossings)
    stretches: list[Stretch] = []
    for low, high in pairwise(sorted(cuts)):
        best = stretches[-1].curve if stretches else 0
        if below(low, high):
            ranks = [curve.rank((low + high) / 2) for curve in curves]
            if not beats(ranks[best], ranks[0]):
                best = 0
            for index, rank in enumerate(ranks):
                if beats(rank, ranks[best]):
                    best = index
        if stretches and stretches[-1].curve == best:
            low = stretches.pop().low
        stretches.append(Stretch(low, high, best))
    return stretches


def _crossing(one: Line, other: Line) -> Iterator[float]:
    rises_past = below(one.start, other.start) and below(other.end, one.end)
    falls_past = below(other.start, one.start) and below(one.end, other.end)
    if rises_past or falls_past:
        gap = one.start - other.start
        yield gap / (gap - (one.end - other.end))
