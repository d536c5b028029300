"""Which loads and stores may touch the same byte: on one trip, on different trips, or ever.

`facts/trips.py` says what an address may be on another trip.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from planner.algebra.integers import Integer, Symbol, unknown_again
from planner.ir import Function, Op, Value
from planner.ir.dialects import scf
from planner.targets.ascend.facts.addresses import Addresses
from planner.targets.ascend.facts.memrefs import is_dense
from planner.targets.ascend.facts.trips import Trips
from planner.targets.ascend.read.vmi import Vmi, element_of, lanes_of
from planner.targets.ascend.reshape.loops.body import LoopBody, around, is_store, prefix_mask_of

# Rows are compared pair by pair. More than these are taken as one span, gaps included.
_MOST_ROWS = 8
_CONSECUTIVE = ("load", "store", "group_load", "group_store")
_IN_ROWS = (*_CONSECUTIVE, "broadcast_load", "unpack_load")
_PAIRED = ("deinterleave_load", "interleave_store")


class Span(NamedTuple):
    """Bytes from `start` up to the least of `ends`. With no end, any bytes of the buffer."""

    start: Integer
    ends: tuple[Integer, ...] = ()

    def substitute(self, values: Mapping[Symbol, Integer]) -> Span:
        start, *ends = (bound.substitute(values) for bound in (self.start, *self.ends))
        return Span(start, tuple(ends))


@dataclass(frozen=True, eq=False)
class Access:
    """`known` narrows symbols to what holds whenever the access runs."""

    op: Op
    is_store: bool
    spans: tuple[Span, ...]
    known: Mapping[Symbol, Integer]

    @property
    def symbols(self) -> set[Symbol]:
        bounds = (bound for span in self.spans for bound in (span.start, *span.ends))
        return {symbol for bound in bounds for symbol in bound.symbols}.union(self.known)


class Memory:
    """Answers for the accesses of one function. What is not proved apart may meet."""

    def __init__(self, function: Function, addresses: Addresses) -> None:
        self._function, self._addresses = function, addresses
        self._trips = cache(partial(Trips, addresses))

    def accesses(self, vmis: Iterable[Vmi]) -> list[Access]:
        return [self.access(vmi) for vmi in vmis if vmi.pointer is not None]

    def access(self, vmi: Vmi) -> Access:
        loops = [scf.For(op) for op in around(self._function, vmi.op) if scf.For.of(op)]
        spans = [
            Span(start, (*ends, *self._on_last_trips(ends, loops)))
            for start, ends in self._spans(vmi)
        ]
        return Access(vmi.op, is_store(vmi), tuple(spans), dict(self._entered(loops)))

    def address(self, vmi: Vmi) -> Integer:
        assert vmi.pointer is not None
        offset = Integer() if vmi.offset is None else self._addresses[vmi.offset]
        return self._addresses[vmi.pointer] + offset * element_bytes(vmi.pointer)

    def is_one_run(self, vmi: Vmi) -> bool:
        """Whether a load or a store moves every lane, to or from consecutive elements."""
        return self.leading_lanes(vmi, {}) == lanes_of(moved(vmi))

    def leading_lanes(self, vmi: Vmi, when: Mapping[Symbol, int]) -> int:
        """How many of its first lanes an access surely moves, to or from consecutive elements."""
        assert vmi.pointer is not None
        if vmi.kind not in _CONSECUTIVE or not is_dense(vmi.pointer.type):
            return 0
        lanes = lanes_of(moved(vmi))
        if vmi.groups > 1 and self._stride(vmi) != lanes // vmi.groups:
            return lanes // vmi.groups
        if vmi.mask is None:
            return lanes
        count = self._prefix(vmi.mask)
        return 0 if count is None else int(max(0, min(lanes, count.substitute(when).bounds()[0])))

    def step(self, vmi: Vmi, loop: Op) -> int | None:
        """How many bytes further the access starts on each trip, if that is a constant."""
        return self._trips(loop).growth(self.address(vmi))

    def meet_ever(self, a: Access, b: Access) -> bool:
        """At any two times in one call of the function."""
        arguments = (a for a in self._function.arguments if self._addresses.tracks(a.type))
        fixed = {symbol for argument in arguments for symbol in self._addresses[argument].symbols}
        return self._meet(a, b, unknown_again(b.symbols, but=fixed))

    def meet_on_one_trip(self, a: Access, b: Access, loop: Op) -> bool:
        return self._meet(a, b, self._trips(loop).on_this(b.symbols))

    def meet_across_trips(self, a: Access, b: Access, loop: Op) -> bool:
        """On two different trips of one run of the loop, in either order."""
        trips = self._trips(loop)
        if trips.number is None or not self._meet(a, b, trips.on_any(b.symbols)):
            return False
        return any(self._meet(x, y, trips.on_a_later(y.symbols)) for x, y in ((a, b), (b, a)))

    def has_independent_trips(self, body: LoopBody) -> bool:
        """Whether no byte that one trip stores is touched by another."""
        accesses = self.accesses(body.vmi.values())
        pairs = ((a, b) for a in accesses if a.is_store for b in accesses)
        return not any(self.meet_across_trips(a, b, body.loop.op) for a, b in pairs)

    def _meet(self, a: Access, b: Access, then: Mapping[Symbol, Integer]) -> bool:
        """`then` has the symbols that stand for something else when `b` runs."""
        if self._addresses.are_apart(a.spans[0].start, b.spans[0].start):
            return False
        known = {**{s: value for s, value in b.known.items() if s not in then}, **a.known}
        first = [span.substitute(known) for span in a.spans]
        second = [span.substitute(then).substitute(known) for span in b.spans]
        return not all(_is_before(x, y) or _is_before(y, x) for x in first for y in second)

    def _stride(self, vmi: Vmi) -> int | None:
        return None if vmi.stride is None else self._addresses[vmi.stride].constant

    def _spans(self, vmi: Vmi) -> list[Span]:
        assert vmi.pointer is not None
        start, size = self.address(vmi), element_bytes(vmi.pointer)
        if vmi.kind in _PAIRED:
            return [Span(start, (start + 2 * lanes_of(moved(vmi)) * size,))]
        if vmi.kind not in _IN_ROWS:
            return [Span(start)]
        run = size * (1 if vmi.kind == "broadcast_load" else lanes_of(moved(vmi)) // vmi.groups)
        if vmi.groups == 1:
            count = self._prefix(vmi.mask) if vmi.mask and is_store(vmi) else None
            return [Span(start, (start + run, *([] if count is None else [start + count * size])))]
        if (stride := self._stride(vmi)) is None:
            return [Span(start)]
        rows = [row * stride * size for row in range(vmi.groups)]
        if abs(stride) * size <= run or len(rows) > _MOST_ROWS:
            return [Span(start + min(rows), (start + max(rows) + run,))]
        return [Span(start + row, (start + row + run,)) for row in rows]

    def _prefix(self, mask: Value) -> Integer | None:
        """The count of a mask whose first lanes are on."""
        vmi = prefix_mask_of(self._function, mask)
        if vmi is None or vmi.groups > 1:
            return None
        return self._addresses[vmi.inputs[0]] if vmi.inputs else Integer(int(vmi.numbers[0]))

    def _length(self, loop: scf.For) -> Integer:
        lower, upper, _ = self._addresses.bounds(loop)
        return upper - lower

    def _on_last_trips(self, ends: Iterable[Integer], loops: list[scf.For]) -> Iterator[Integer]:
        """An end that grows with a loop's trips is at most what it is on the last."""
        for loop in loops:
            trip, step = self._trips(loop.op).number, self._addresses[loop.step].constant
            trips = self._length(loop).exact_quotient(step) if step and step > 0 else None
            if trip is None or trips is None or trips.constant is not None:
                continue
            for end in ends:
                growth = (end.substitute({trip: _value(trip) + 1}) - end).constant
                if growth is not None and growth > 0:
                    yield end.substitute({trip: trips - 1})

    def _entered(self, loops: list[scf.For]) -> Iterator[tuple[Symbol, Integer]]:
        """Inside a loop from 0 to `n`, `n` is at least 1."""
        for loop in loops:
            length = self._length(loop)
            if len(length.symbols) != 1 or loop.is_unsigned:
                continue
            (symbol,) = length.symbols
            factor = length.terms.get((symbol,), 0)
            if factor > 0 and (rest := (length - _value(symbol) * factor).constant) is not None:
                least = -((rest - 1) // factor)
                if symbol.low < least <= symbol.high:
                    yield symbol, Integer.unknown(symbol.name, low=least, high=symbol.high)


def moved(vmi: Vmi) -> Value:
    """The vector that a load gives or a store takes."""
    return vmi.inputs[0] if is_store(vmi) else vmi.op.results[0]


def element_bytes(value: Value) -> int:
    return max(1, (element_of(value).bits or 8) // 8)


def _value(symbol: Symbol) -> Integer:
    return Integer({(symbol,): 1})


def _is_before(a: Span, b: Span) -> bool:
    return bool(b.ends) and any((b.start - end).bounds()[0] >= 0 for end in a.ends)
