"""Which emitted ops may move, and which must keep their order because they touch the same bytes.

The hardware does not order accesses without a barrier, but the source's order is kept all the same.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import cache, partial
from itertools import product

from planner.ir import Op
from planner.ir.dialects import scf
from planner.targets.ascend.facts.addresses import Addresses, Extent, MemoryEffects
from planner.targets.ascend.facts.places import is_opaque
from planner.targets.ascend.facts.trips import Trips
from planner.targets.ascend.hardware.machine import CASTS

# These pass a count to one another through a register that no operand names.
_SQUEEZING = ("pto.sprclr", "pto.vsqz", "pto.vstur", "pto.vstar")


class Effects:
    """`accesses` has each op that a recipe built, with the bytes of the step that it is part of."""

    def __init__(self, accesses: Mapping[Op, MemoryEffects], addresses: Addresses) -> None:
        self.accesses = accesses
        self._addresses = addresses
        self._trips = cache(partial(Trips, addresses))
        self._buffers: dict[Op, Hashable] = {}
        self._apart: dict[tuple[Hashable, Hashable], bool] = {}

    def is_movable(self, op: Op) -> bool:
        """Whether its operands and its access are all that an op depends on."""
        if op.regions or op.is_terminator or op.name in _SQUEEZING:
            return False
        return op in self.accesses or op.name in CASTS.values() or not is_opaque(op)

    def touches_memory(self, op: Op) -> bool:
        return any(self.accesses.get(op, ()))

    def buffers(self, op: Op) -> Hashable:
        """Ops for which this is equal are apart from the same others."""
        if op not in self._buffers:
            buffer_of, extents = self._addresses.buffer_of, self.accesses[op]
            self._buffers[op] = tuple(each and (buffer_of(each.address),) for each in extents)
        return self._buffers[op]

    def are_apart(self, first: Op, second: Op) -> bool:
        """Whether their buffers alone rule a conflict out."""
        key = self.buffers(first), self.buffers(second)
        if key not in self._apart:
            are_apart, pairs = self._addresses.are_apart, self._pairs(first, second)
            self._apart[key] = all(are_apart(a.address, b.address) for a, b in pairs)
        return self._apart[key]

    def conflict(self, first: Op, second: Op) -> bool:
        """In one run of their block."""
        return any(self._addresses.may_overlap(a, b) for a, b in self._pairs(first, second))

    def conflict_later(self, first: Op, second: Op, loop: scf.For) -> bool:
        """With `second` on any later trip than `first`. `loop` is the one that the source has."""
        trips = self._trips(loop.op)
        return any(self._overlap_later(a, b, trips) for a, b in self._pairs(first, second))

    def _overlap_later(self, first: Extent, second: Extent, trips: Trips) -> bool:
        address = second.address
        return all(
            self._addresses.may_overlap(first, Extent(address.substitute(then), second.size))
            for then in (trips.on_any(address.symbols), trips.on_a_later(address.symbols))
        )

    def _pairs(self, first: Op, second: Op) -> list[tuple[Extent, Extent]]:
        """The extents that the two touch, where at least one is written."""
        one, other = self.accesses[first], self.accesses[second]
        pairs = (*product([one.writes], other), (one.reads, other.writes))
        return [(a, b) for a, b in pairs if a is not None and b is not None]
