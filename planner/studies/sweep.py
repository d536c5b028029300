"""Finds the values of a key at which the best plan changes.

The plans found so far give an envelope. The solver is asked at each corner of it, and any better
plan that it finds joins them, until it finds none.

Where cost is linear in the key (a table of one unit, or a trip count), a plan that is best at both
ends of a stretch is best all along it. With several units another plan could dip below it between
two corners, so the solver is also asked on a grid, and a stretch counts as proved only where its
cost is level: no plan gets cheaper as a price rises.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_uppercase
from typing import NamedTuple

from planner.pipeline.basis import Basis
from planner.studies.answers import Answer, answer_to
from planner.studies.axes import Axis
from planner.studies.comparing import beats, below, differences, identity, nearest
from planner.studies.envelope import Curve, Line, Stretch, lower_envelope

TODAY = "today"
# Five times the finest grid. It ends a search in which plans that a time limit left unproved keep
# adding corners; what was not solved by then is not marked as proved.
_MOST_SOLVES = 500


@dataclass(frozen=True)
class Segment:
    """One plan is best from `low` to `high`: all along if `proved`, else wherever it was solved.

    `differences` are from today's plan.
    """

    low: float
    high: float
    plan: str
    proved: bool
    differences: tuple[str, ...]


@dataclass(frozen=True)
class Change:
    """It is `proved` if no plan is cheaper than the two that meet `at` this value."""

    at: float
    before: str
    after: str
    cost: float
    proved: bool


@dataclass(frozen=True)
class Sample:
    """A value that was solved. `keeping` is what today's plan costs there."""

    at: float
    plan: str
    cost: float
    keeping: float
    proved: bool


@dataclass(frozen=True)
class Sweep:
    """With a second key, there is one sweep for each `second_value` on its grid."""

    key: str
    second_key: str | None
    second_value: float | None
    segments: tuple[Segment, ...]
    changes: tuple[Change, ...]
    samples: tuple[Sample, ...]


def sweeps(
    today: Answer, ranges: Sequence[tuple[str, tuple[float, float]]], steps: int, started: float
) -> list[Sweep]:
    key, (low, high) = ranges[0]
    labels: dict[Hashable, str] = {identity(today): TODAY}
    if len(ranges) == 1:
        search = _Search(today, today.basis, Axis(today.basis, key, low, high), started)
        return [search.run(steps, labels, None, None)]
    second = Axis(today.basis, ranges[1][0], *ranges[1][1])
    found = []
    for value in second.grid(steps):
        axis = Axis(second.set(today.basis, value), key, low, high)
        kept = second.moved(today.basis, value)
        found.append(_Search(today, kept, axis, started).run(steps, labels, second.key, value))
    return found


class _Found(NamedTuple):
    plan: Answer
    curve: Curve


class _Search:
    """One sweep. `t` is a position along its axis, from 0 to 1."""

    def __init__(self, today: Answer, kept: Basis, axis: Axis, started: float) -> None:
        self._axis = axis
        self._started = started
        self._linear = axis.counts_trips or len(today.basis.options.table.units) == 1
        self._found = [_Found(today, self._curve(kept, today))]
        self._bounds: dict[float, float] = {}

    def run(
        self,
        steps: int,
        labels: dict[Hashable, str],
        second_key: str | None,
        second_value: float | None,
    ) -> Sweep:
        axis = self._axis
        grid = [*map(axis.position, axis.grid(steps)), *self._found[0].curve.kinks()]
        while True:
            stretches = lower_envelope([found.curve for found in self._found])
            pending = [t for t in (*self._corners(stretches), *grid) if self._bound(t) is None]
            if not pending or len(self._bounds) >= _MOST_SOLVES:
                break
            self._solve(pending[0])
        return self._sweep(stretches, labels, second_key, second_value)

    def _sweep(
        self,
        stretches: Sequence[Stretch],
        labels: dict[Hashable, str],
        second_key: str | None,
        second_value: float | None,
    ) -> Sweep:
        """`labels` are the names of plans, which all the sweeps of one kernel share."""
        plans = [self._found[stretch.curve].plan for stretch in stretches]
        names = [labels.setdefault(identity(p), _label(labels)) for p in plans]
        today = self._found[0]
        segments = [
            Segment(
                self._at(s.low),
                self._at(s.high),
                name,
                self._holds(s),
                differences(today.plan, plan),
            )
            for s, name, plan in zip(stretches, names, plans, strict=True)
        ]
        changes = [
            Change(self._at(s.high), before, after, self._cost(s.high), self._is_proved(s.high))
            for s, (before, after) in zip(stretches, pairwise(names), strict=False)
        ]
        samples = []
        for t in sorted(self._bounds):
            name = names[sum(not below(t, s.high) for s in stretches[:-1])]
            keeping = today.curve.rank(t)[0]
            samples.append(Sample(self._at(t), name, self._cost(t), keeping, self._is_proved(t)))
        return Sweep(
            self._axis.key,
            second_key,
            second_value,
            tuple(segments),
            tuple(changes),
            tuple(samples),
        )

    def _curve(self, basis: Basis, plan: Answer) -> Curve:
        def loads(value: float) -> tuple[list[list[float]], float]:
            moved = self._axis.moved(basis, value)
            prices, paid = plan.paid(moved)
            blocks = prices.loads(paid).items()
            weighed = [[prices.weights[b] * time for time in load] for b, load in blocks]
            return weighed, plan.surcharge(moved)

        (starts, first), (ends, last) = loads(self._axis.low), loads(self._axis.high)
        blocks = [list(map(Line, *pair)) for pair in zip(starts, ends, strict=True)]
        return Curve(blocks, Line(first, last))

    def _corners(self, stretches: Sequence[Stretch]) -> list[float]:
        corners = [0.0, 1.0, *(stretch.high for stretch in stretches)]
        if not self._linear:
            for low, high, curve in stretches:
                corners += [t for t in self._found[curve].curve.kinks() if low < t < high]
        return corners

    def _solve(self, t: float) -> None:
        axis = self._axis
        plan = answer_to(axis.set(axis.basis, axis.value(t)), self._started)
        plan = nearest(self._found[0].plan, plan)
        self._bounds[t] = plan.bound
        curve = self._curve(plan.basis, plan)
        if all(beats(curve.rank(t), found.curve.rank(t)) for found in self._found):
            self._found.append(_Found(plan, curve))

    def _bound(self, t: float) -> float | None:
        """The solver's lower bound there; None if it has not been asked."""
        near = (b for s, b in self._bounds.items() if not (below(s, t) or below(t, s)))
        return next(near, None)

    def _cost(self, t: float) -> float:
        return min(found.curve.rank(t)[0] for found in self._found)

    def _is_proved(self, t: float) -> bool:
        bound = self._bound(t)
        return bound is not None and bound >= self._cost(t) * (1 - 1e-6)

    def _holds(self, stretch: Stretch) -> bool:
        level = not below(*sorted((self._cost(stretch.low), self._cost(stretch.high))))
        ends = self._is_proved(stretch.low) and self._is_proved(stretch.high)
        return ends and (self._linear or level)

    def _at(self, t: float) -> float:
        return float(f"{self._axis.value(t):.10g}")


def _label(labels: dict[Hashable, str]) -> str:
    """A to Z, then A1 and so on."""
    turn, letter = divmod(len(labels) - 1, len(ascii_uppercase))
    return f"{ascii_uppercase[letter]}{turn or ''}"
