"""Where in UB a value can wait between the two loops of a cut. We own no memory of our own.

A value that the source stores is read back from there, if no other store touches those bytes.

Any other borrows the first bytes of a store that the second loop makes on the same trip. Nothing
else may touch them, and the lending store must be certain to write them, so they end as in the
source. That store also takes its data from the borrower, so it waits for the load of these bytes.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from planner.ir import Op, Type, Value
from planner.ir.dialects import scf
from planner.targets.ascend.hardware.machine import BLOCK_BYTES, BLOCKS
from planner.targets.ascend.read.vmi import Vmi, element_of, is_planned, lanes_of
from planner.targets.ascend.reshape.loops.body import LoopBody, around, is_scalar, is_store
from planner.targets.ascend.reshape.loops.memory import Access, Memory, Span, element_bytes, moved


class Slot(NamedTuple):
    """A value waits in what `store` writes, from byte `borrowed` on if that is only lent.

    If it is a `broadcast`, what waits is that op's operand, spread over eight lanes.
    """

    store: Vmi
    bytes: Access
    borrowed: int | None = None
    broadcast: Vmi | None = None

    def is_disturbed_by(self, other: Access) -> bool:
        """If the two should meet."""
        return other.is_store or self.borrowed is not None


def stored(body: LoopBody, memory: Memory, stores: Sequence[Op]) -> Iterator[tuple[Value, Slot]]:
    """The values that these stores leave in memory, bit for bit."""
    for vmi in (body.vmi[op] for op in stores if op in body.vmi):
        assert vmi.pointer is not None
        value, slot = moved(vmi), Slot(vmi, memory.access(vmi))
        is_whole = memory.is_one_run(vmi) and element_bytes(value) == element_bytes(vmi.pointer)
        if is_whole and value in body.levels and _is_private(body, memory, slot):
            yield value, slot


def borrowers(body: LoopBody, values: Collection[Value]) -> dict[Value, Vmi | None]:
    """Those short values that can borrow bytes, and for the others their broadcasts, with the op.

    One load broadcasts one element, or eight. With a load for each of two or four, a register of
    the lending store would wait for only one of them, and so need a barrier on every trip.
    """
    found: dict[Value, Vmi | None] = {v: None for v in values if lanes_of(v) in (1, BLOCKS)}
    for vmi in (body.vmi[op] for op in body.ops if op in body.vmi):
        if vmi.kind == "broadcast" and vmi.inputs[0] in values and vmi.groups in (2, 4):
            found |= {result: vmi for result in vmi.op.results if lanes_of(result) % BLOCKS == 0}
    return found


def eight_lanes(value: Value) -> Type:
    return replace(value.type, shape=(BLOCKS,), params=())


def borrow(
    body: LoopBody,
    memory: Memory,
    wanted: Mapping[Value, Vmi | None],
    stores: Sequence[Op],
    reloaded: Collection[Value],
) -> dict[Value, Slot] | None:
    """For each borrower a block of its own, which keeps the alignment of the lending store."""
    lenders = [vmi for op in stores for vmi in body.vmi_in(op) if is_store(vmi)]
    slots: dict[Value, Slot] = {}
    for value, broadcast in wanted.items():
        for store in lenders:
            at = BLOCK_BYTES * sum(slot.store is store for slot in slots.values())
            slot = _lent(body, memory, store, at, value)
            if slot and value in awaited(body, store.op, {*reloaded, *wanted}):
                slots[value] = slot._replace(broadcast=broadcast)
                break
        else:
            return None
    return slots


def _lent(body: LoopBody, memory: Memory, store: Vmi, at: int, value: Value) -> Slot | None:
    """A store in inner loops lends what it writes on their first trips."""
    assert store.pointer is not None
    if address_code(body, store) is None:
        return None
    inner = (body.addresses.counters[op] for op in _loops_between(body, store.op))
    firsts = {symbol: 0 for trip in inner for symbol in trip.symbols}
    start, width = memory.address(store).substitute(firsts) + at, element_bytes(value)
    size = min(lanes_of(value), BLOCKS) * width
    has_room = at + size <= memory.leading_lanes(store, firsts) * element_bytes(store.pointer)
    is_aligned = body.addresses[store.pointer].is_multiple_of(width) and start.is_multiple_of(width)
    is_pointer = store.pointer.type.name == "!pto.ptr"  # A memref cannot be cast.
    if has_room and is_aligned and (is_pointer or element_of(store.pointer) == element_of(value)):
        slot = Slot(store, replace(memory.access(store), spans=(Span(start, (start + size,)),)), at)
        return slot if _is_private(body, memory, slot) else None
    return None


def _is_private(body: LoopBody, memory: Memory, slot: Slot) -> bool:
    loop = body.loop.op
    return not any(
        memory.meet_across_trips(slot.bytes, other, loop)
        or (other.op is not slot.store.op and memory.meet_on_one_trip(slot.bytes, other, loop))
        for other in memory.accesses(body.vmi.values())
        if slot.is_disturbed_by(other)
    )


def awaited(body: LoopBody, store: Op, given: Collection[Value]) -> set[Op | Value]:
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
    """The ops inside inner loops that give a store's address, and those loops, in source order.

    None unless the loops run at least once, and the address needs no more of them than counters.
    """
    function, addresses = body.function, body.addresses
    loops: dict[object, scf.For] = {}
    for op in _loops_between(body, store.op):
        loop = scf.For.of(op)
        if loop is None or (addresses[loop.upper] - addresses[loop.lower]).bounds()[0] < 1:
            return None
        loops[loop.body] = loop
    code: set[Op] = set()
    pending = [value for value in (store.pointer, store.offset) if value]
    while pending:
        value = pending.pop()
        if (loop := loops.get(function.block_of[value])) is None:
            continue
        source = loop.op if value is loop.counter else function.producer.get(value)
        if source is None or not (source is loop.op or is_scalar(source)):
            return None
        if source not in code:
            code.add(source)
            pending += _inputs(source)
    return [op for op in body.loop.region.walk() if op in code]


def address_inputs(body: LoopBody, store: Vmi) -> Iterator[Value]:
    yield from filter(None, (store.pointer, store.offset))
    for op in address_code(body, store) or ():
        yield from _inputs(op)


def _inputs(op: Op) -> Sequence[Value]:
    return [loop.lower] if (loop := scf.For.of(op)) else op.operands
