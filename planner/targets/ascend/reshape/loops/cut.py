"""Where to cut a loop in two, so that what waits for a reduction runs in a loop of its own.

    for t: x = load; s = f(reduce(x)); store s; store g(x, broadcast(s))

    for t: x = load; s = f(reduce(x)); store s
    barrier
    for t: x = load; s = load; store g(x, broadcast(s))

Each store goes to one loop, with all that it needs. The second loop computes its values again,
but for those that are *passed* through memory. A value that the source stores is read back from
there. Any other borrows the first bytes of a store that the second loop makes on the same trip.

Why the results are the same:

1. Each loop keeps the order of its own accesses. An access of the first loop and one of the second,
   of which one stores, touch the same byte only on the same trip and in the source's order, which
   the barriers keep. So each load sees, and each byte ends with, what it did in the source.
2. No other store touches the bytes of a passed value, so it is read back as it was written.
3. Nothing reads borrowed bytes, and the store that lent them always runs and has no mask. It takes
   its data from the value that borrowed them, so it waits for that load.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from planner.ir import Op, Value
from planner.ir.dialects import scf
from planner.targets.ascend.hardware.machine import BLOCK_BYTES, BLOCKS
from planner.targets.ascend.read.vmi import Vmi, element_of, is_mask, is_planned, lanes_of
from planner.targets.ascend.reshape.loops.body import (
    LoopBody,
    around,
    is_reduction,
    is_scalar,
    is_store,
)
from planner.targets.ascend.reshape.loops.memory import Access, Memory, Span, element_bytes, moved

# One load broadcasts one element, or eight. With several loads, each register of the lending store
# would wait for only one of them, and so need a barrier on every trip.
_BORROWING_LANES = (1, BLOCKS)
# Doing these twice on a long vector costs more than a cut can save.
_NOT_REPEATED = ("exp", "expdif", "ln", "sqrt", "div", "gather", "gather_bytes", "dhist", "chist")


class Slot(NamedTuple):
    """Where a value is passed: in what `store` writes, from byte `borrowed` on if it is lent."""

    store: Vmi
    bytes: Access
    borrowed: int | None = None


@dataclass(frozen=True, eq=False)
class Cut:
    """`first` and `second` have the ops and values of each loop.

    `addressing` is the scalar code, in both, that says where the passed values are.
    """

    body: LoopBody
    memory: Memory
    first: set[Op | Value]
    second: set[Op | Value]
    addressing: set[Op | Value]
    passed: Mapping[Value, Slot]

    def accesses(self, part: set[Op | Value]) -> list[Access]:
        body = self.body
        return self.memory.accesses(v for op in body.ops if op in part for v in body.vmi_in(op))

    def conflicts(self) -> list[tuple[Access, Access]]:
        """An access of each loop, of which one at least is a store."""
        first, second = self.accesses(self.first), self.accesses(self.second)
        return [(a, b) for a in first for b in second if a.is_store or b.is_store]

    def holds_across(self, loop: Op) -> bool:
        """Whether different trips, of the loop or of one around it, keep apart."""
        accesses = self.memory.accesses(self.body.vmi.values())
        pairs = self.conflicts()
        for slot in self.passed.values():
            pairs += [(slot.bytes, other) for other in accesses if _disturbs(other, slot)]
        return not any(self.memory.meet_across_trips(a, b, loop) for a, b in pairs)

    def holds_on_one_trip(self) -> bool:
        body, loop = self.body, self.body.loop.op
        position = {op: at for at, op in enumerate(body.vmi)}
        for a, b in self.conflicts():
            if position[a.op] > position[b.op] and self.memory.meet_on_one_trip(a, b, loop):
                return False
        # A store that waited for a load through a passed value no longer does.
        second = self.accesses(self.second)
        for store in (access for access in second if access.is_store):
            awaited = _awaited(body, store.op, self.passed)
            loads = (a for a in second if not a.is_store and a.op not in awaited)
            if any(self.memory.meet_on_one_trip(load, store, loop) for load in loads):
                return False
        return True


def find_cut(body: LoopBody, memory: Memory) -> Cut | None:
    """After as many reductions as can be, since each is a long wait for the trip's other work."""
    if body.has_barrier:
        return None
    for level in range(max(body.levels.values(), default=0), 0, -1):
        for borrows in (True, False):
            cut = _cut_after(body, memory, level, borrows)
            if cut and cut.holds_on_one_trip() and cut.holds_across(body.loop.op):
                return cut
    return None


def is_short(value: Value) -> bool:
    return is_planned(value.type) and not is_mask(value.type) and lanes_of(value) <= BLOCKS


def _cut_after(body: LoopBody, memory: Memory, level: int, borrows: bool) -> Cut | None:
    stores = [op for op in body.ops if body.stores(op)]
    late = [op for op in stores if _is_late(body, op, level)]
    early = [op for op in stores if op not in late]
    if not late:
        return None
    slots = dict(_stored(body, memory, early))
    reduced = [value for value, its in body.levels.items() if 0 < its <= level and is_short(value)]
    borrowers = [value for value in reduced if borrows and lanes_of(value) in _BORROWING_LANES]
    second = body.slice(late, given={*slots, *borrowers})
    passed = {value: slot for value, slot in slots.items() if value in second}
    borrowers = [value for value in borrowers if value in second and value not in passed]
    if not any(body.levels[value] for value in (*passed, *borrowers)):
        return None
    for value in borrowers:
        if (slot := _borrowed(body, memory, value, late, passed, borrowers)) is None:
            return None
        passed[value] = slot
    addressing = body.slice(
        v for slot in passed.values() for v in _address_inputs(body, slot.store)
    )
    if not all(is_scalar(op) for op in body.ops if op in addressing):
        return None
    results = zip(body.loop.carried, body.loop.op.results, strict=True)
    used = [value for value, result in results if body.function.users[result]]
    first = body.slice([*early, *passed, *used]) | addressing
    twice = [vmi for op in body.ops if op in first and op in second for vmi in body.vmi_in(op)]
    if not all(map(_may_repeat, twice)):
        return None
    return Cut(body, memory, first, second | addressing, addressing, passed)


def _address_inputs(body: LoopBody, store: Vmi) -> Iterator[Value]:
    yield from filter(None, (store.pointer, store.offset))
    for op in address_code(body, store) or ():
        yield from [scf.For(op).lower] if scf.For.of(op) else op.operands


def _is_late(body: LoopBody, op: Op, level: int) -> bool:
    stores_short = op in body.vmi and is_short(moved(body.vmi[op]))
    return body.level_before(op) > (level if stores_short else 0)


def _may_repeat(vmi: Vmi) -> bool:
    if is_store(vmi) or is_reduction(vmi):
        return False
    return vmi.kind not in _NOT_REPEATED or is_short(vmi.op.result)


def _disturbs(other: Access, slot: Slot) -> bool:
    return other.is_store or slot.borrowed is not None


def _is_private(body: LoopBody, memory: Memory, slot: Slot) -> bool:
    loop = body.loop.op
    return not any(
        memory.meet_across_trips(slot.bytes, other, loop)
        or (other.op is not slot.store.op and memory.meet_on_one_trip(slot.bytes, other, loop))
        for other in memory.accesses(body.vmi.values())
        if _disturbs(other, slot)
    )


def _stored(body: LoopBody, memory: Memory, stores: list[Op]) -> Iterator[tuple[Value, Slot]]:
    """The values that the first loop leaves in memory, bit for bit."""
    for vmi in (body.vmi[op] for op in stores if op in body.vmi):
        assert vmi.pointer is not None
        value = moved(vmi)
        is_whole = memory.is_one_run(vmi) and element_bytes(value) == element_bytes(vmi.pointer)
        slot = Slot(vmi, memory.access(vmi))
        if is_whole and value in body.levels and _is_private(body, memory, slot):
            yield value, slot


def _borrowed(
    body: LoopBody,
    memory: Memory,
    value: Value,
    late: list[Op],
    passed: Mapping[Value, Slot],
    borrowers: list[Value],
) -> Slot | None:
    """Each borrower takes a block of its own, which keeps the alignment of the lending store."""
    size = lanes_of(value) * element_bytes(value)
    for vmi in (vmi for op in late for vmi in body.vmi_in(op) if is_store(vmi)):
        assert vmi.pointer is not None
        if not memory.is_one_run(vmi) or address_code(body, vmi) is None:
            continue
        at = BLOCK_BYTES * sum(slot.store is vmi for slot in passed.values())
        has_room = at + size <= lanes_of(moved(vmi)) * element_bytes(vmi.pointer)
        addresses = (body.addresses[vmi.pointer], memory.address(vmi))
        is_aligned = all(address.is_multiple_of(element_bytes(value)) for address in addresses)
        can_point = vmi.pointer.type.name == "!pto.ptr" or element_of(vmi.pointer) == element_of(
            value
        )
        is_awaited = value in _awaited(body, vmi.op, {*passed, *borrowers})
        if has_room and is_aligned and can_point and is_awaited:
            inner = _loops_between(body, vmi.op)
            firsts = {s: 0 for op in inner for s in body.addresses.counters[op].symbols}
            start = memory.address(vmi).substitute(firsts) + at
            slot = Slot(vmi, replace(memory.access(vmi), spans=(Span(start, (start + size,)),)), at)
            if _is_private(body, memory, slot):
                return slot
    return None


def _awaited(body: LoopBody, store: Op, given: Collection[Value]) -> set[Op | Value]:
    """What a store's registers certainly come from: through VMI ops, and no loop or branch."""
    found: set[Op | Value] = set()
    pending = list(store.operands)
    while pending:
        if (value := pending.pop()) not in found and is_planned(value.type):
            found.add(value)
            if value not in given and (op := body.function.producer.get(value)) in body.vmi:
                found.add(op)
                pending += op.operands
    return found


def _loops_between(body: LoopBody, op: Op) -> list[Op]:
    holders = list(around(body.function, op))
    return holders[: holders.index(body.loop.op)]


def address_code(body: LoopBody, store: Vmi) -> list[Op] | None:
    """The ops inside inner loops that give a store's address, with the loops, outermost first.

    None unless those loops run at least once, and the address needs no more of them than counters.
    """
    function, loops = body.function, _loops_between(body, store.op)
    if not all(scf.For.of(op) and body.addresses.trips(op) for op in loops):
        return None
    blocks = {scf.For(op).body: op for op in loops}
    code: set[Op] = set()
    pending = [value for value in (store.pointer, store.offset) if value]
    while pending:
        value = pending.pop()
        if (loop := blocks.get(function.block_of[value])) is None:
            continue
        op = loop if value is scf.For(loop).counter else function.producer.get(value)
        if op is None or not (op is loop or is_scalar(op)):
            return None
        if op not in code:
            code.add(op)
            pending += [scf.For(op).lower] if op is loop else op.operands
    return [op for op in body.loop.region.walk() if op in code]
