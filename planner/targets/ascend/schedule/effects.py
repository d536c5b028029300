"""Which emitted ops may move, and which must keep their order because they touch the same bytes.

The hardware does not order accesses without a barrier, but the source's order is kept all the same.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from itertools import product

from planner.algebra.integers import Integer, Symbol
from planner.ir import Op
from planner.ir.dialects import scf
from planner.targets.ascend.facts.addresses import Addresses, Extent, MemoryEffects
from planner.targets.ascend.facts.places import is_opaque
from planner.targets.ascend.hardware.machine import CASTS

# These pass a count to one another through a register that no operand names.
_SQUEEZING = ("pto.sprclr", "pto.vsqz", "pto.vstur", "pto.vstar")


class Effects:
    """`accesses` has each op that a recipe built, with the bytes of the step that it is part of."""

    def __init__(self, accesses: Mapping[Op, MemoryEffects], addresses: Addresses) -> None:
        self.accesses = accesses
        self._addresses = addresses

    def is_movable(self, op: Op) -> bool:
        """Whether its operands and its access are all that an op depends on."""
        if op.regions or op.is_terminator or op.name in _SQUEEZING:
            return False
        return op in self.accesses or op.name in CASTS.values() or not is_opaque(op)

    def touches_memory(self, op: Op) -> bool:
        return any(self.accesses.get(op, ()))

    def buffers(self, op: Op) -> Hashable:
        """Ops for which this is equal are apart from the same others."""
        buffer_of = self._addresses.buffer_of
        return tuple(extent and (buffer_of(extent.address),) for extent in self.accesses[op])

    def are_apart(self, first: Op, second: Op) -> bool:
        """Whether their buffers alone rule a conflict out."""
        are_apart = self._addresses.are_apart
        return all(are_apart(a.address, b.address) for a, b in self._pairs(first, second))

    def conflict(self, first: Op, second: Op) -> bool:
        """In one run of their block."""
        return any(self._addresses.may_overlap(a, b) for a, b in self._pairs(first, second))

    def conflict_later(self, first: Op, second: Op, loop: scf.For) -> bool:
        """With `second` on any later trip than `first`. `loop` is the one that the source has."""
        may_overlap = self._addresses.may_overlap
        return any(
            all(may_overlap(a, later) for later in self._on_later_trips(b, loop))
            for a, b in self._pairs(first, second)
        )

    def _pairs(self, first: Op, second: Op) -> list[tuple[Extent, Extent]]:
        """The extents that the two touch, where at least one is written."""
        one, other = self.accesses[first], self.accesses[second]
        pairs = (*product([one.writes], other), (one.reads, other.writes))
        return [(a, b) for a, b in pairs if a is not None and b is not None]

    def _on_later_trips(self, extent: Extent, loop: scf.For) -> tuple[Extent, Extent]:
        """Two true accounts of it: on some trip of the loop, and some number of trips further on.

        The first keeps it inside its buffer, and the second ahead of the current trip.
        """
        addresses = self._addresses
        inside = {value for op in loop.body.ops for value in op.results} | {*loop.body.arguments}
        read = {value for op in loop.op.walk() for value in op.operands} - inside
        steady = {s for v in read if addresses.tracks(v.type) for s in addresses[v].symbols}
        changing = (symbol for symbol in extent.address.symbols if symbol not in steady)
        anywhere: dict[Symbol, Integer] = {
            symbol: Integer.unknown(symbol.name, low=symbol.low, high=symbol.high)
            for symbol in changing
        }
        trip = addresses.counters.get(loop.op, Integer())
        further = {symbol: trip + Integer.unknown("ahead", low=1) for symbol in trip.symbols}
        return (
            extent._replace(address=extent.address.substitute(anywhere)),
            extent._replace(address=extent.address.substitute(anywhere | further)),
        )
