"""What an address in a loop's body may be on another trip.

An address is a polynomial in the trip's number and other unknowns, so another trip is a
substitution. A store of 256 bytes to `out + 256*t` ends at `out + 256*t + 256`. On a later trip it
starts at `out + 256*(t + 1 + d)` with `d >= 0`, which is never before that end.

Only the unknowns of the values that the loop reads from outside are the same on every trip. Any
other may be anything in its range.
"""

from __future__ import annotations

from collections.abc import Iterable

from planner.algebra.integers import Integer, Symbol, unknown_again
from planner.ir import Op
from planner.ir.dialects import scf
from planner.targets.ascend.facts.addresses import Addresses

Substitution = dict[Symbol, Integer]

_LONGEST_STEP = 1 << 24  # A few steps together then still fit a counter of 32 bits.


def constant_step(loop: scf.For, addresses: Addresses) -> int | None:
    """None unless the step is known, and a new loop could take several such steps at once."""
    step = addresses[loop.step].constant
    is_wide = (loop.counter.type.bits or 64) >= 32
    return step if is_wide and step is not None and 0 < step <= _LONGEST_STEP else None


class Trips:
    """Those of one run of an `scf.for`. `number` counts them; it is None if there is one at most.

    Both `on_any` and `on_a_later` are true of a later trip, and either may prove two accesses
    apart. The first keeps an access inside its range, and the second ahead of the current trip.
    """

    def __init__(self, addresses: Addresses, loop: Op) -> None:
        self._current = addresses.counters[loop]
        self.number = next(iter(self._current.symbols), None)
        self._fixed = addresses.fixed_in(loop)

    def on_this(self, symbols: Iterable[Symbol]) -> Substitution:
        """At any time in the current trip, which may hold loops of its own."""
        return unknown_again(symbols, but={*self._fixed, *self._current.symbols})

    def on_any(self, symbols: Iterable[Symbol]) -> Substitution:
        return unknown_again(symbols, but=self._fixed)

    def on_a_later(self, symbols: Iterable[Symbol]) -> Substitution:
        # With the 1 outside the unknown, a row's length cancels even if it is unknown too.
        later = self._current + 1 + Integer.unknown("between", low=0)
        return self.on_any(symbols) | dict.fromkeys(self._current.symbols, later)

    def growth(self, value: Integer) -> int | None:
        """How much is added from one trip to the next, if that is a constant."""
        if self.number is None:
            return None
        following = self.on_any(value.symbols) | {self.number: self._current + 1}
        return (value.substitute(following) - value).constant
