"""What a sweep can move: an entry's price, `units.NAME` or `trips.LOOP`."""

from __future__ import annotations

import math
from dataclasses import replace

from planner.costs.table import check_cost, machine_key
from planner.errors import InputError
from planner.pipeline.basis import Basis, rebased
from planner.pipeline.choosing import restricted
from planner.studies.envelope import Line


class Axis:
    """Maps `t`, from 0 to 1, to a value of the key, such that every load is linear in `t`."""

    def __init__(self, basis: Basis, key: str, low: float, high: float) -> None:
        check_range(key, low, high)
        self.key, self.low, self.high = key, low, high
        table = basis.options.table
        self.counts_trips = key.startswith("trips.") and not table.matching(key)
        self._inverse = table.unit_named(key) is not None
        self.basis = basis
        if self.counts_trips:
            first, middle, last = (self.set(basis, x) for x in (low, (low + high) / 2, high))
            before, after = first.proposal.problem.weights, last.proposal.problem.weights
            self._weights = {block: Line(before[block], after[block]) for block in after}
            for block, weight in middle.proposal.problem.weights.items():
                if not math.isclose(self._weights[block].at(0.5), weight):
                    hint = "give their counters different names"
                    raise InputError(f"{key} names loops that lie inside each other", hint=hint)
        else:
            table.with_settings({key: low})

    def value(self, t: float) -> float:
        if self._inverse:
            return 1 / Line(1 / self.low, 1 / self.high).at(t)
        return Line(self.low, self.high).at(t)

    def position(self, value: float) -> float:
        if self._inverse:
            return (1 / value - 1 / self.low) / (1 / self.high - 1 / self.low)
        return (value - self.low) / (self.high - self.low)

    def grid(self, steps: int) -> list[float]:
        return [Line(self.low, self.high).at(step / (steps - 1)) for step in range(steps)]

    def set(self, basis: Basis, value: float) -> Basis:
        """As if the value had been given with `--set` or `--trips`."""
        if self.counts_trips:
            loop = self.key.removeprefix("trips.")
            return rebased(basis, {"trips": {**basis.options.trips, loop: value}})
        others = {key: cost for key, cost in basis.options.set.items() if key != self.key}
        return rebased(basis, {"set": {**others, self.key: value}})

    def moved(self, basis: Basis, value: float) -> Basis:
        """As `set`, but with the same candidates, so that a plan of `basis` can be priced."""
        if self.counts_trips:
            t = self.position(value)
            weights = {block: line.at(t) for block, line in self._weights.items()}
            problem = replace(basis.proposal.problem, weights=weights)
            basis = replace(basis, proposal=replace(basis.proposal, problem=problem))
        else:
            basis = self.set(basis, value)
        return restricted(basis)[0] if basis.options.surcharge else basis


def check_range(key: str, low: float, high: float) -> None:
    if machine_key(key):
        hint = "plan with --set for each count, or pass --compare with a table that has it"
        raise InputError(f"{key} is not a price, so it cannot be swept", hint=hint)
    check_cost(low, f"the low end of {key}")
    check_cost(high, f"the high end of {key}")
    if low >= high:
        raise InputError(f"the sweep of {key} must rise, but runs from {low:g} to {high:g}")
