"""Where to cut a loop in two, so that what waits for a reduction runs in a loop of its own.

    for t: x = load; s = f(reduce(x)); store s; store g(x, broadcast(s))

    for t: x = load; s = f(reduce(x)); store s
    barrier
    for t: x = load; s = load; store g(x, broadcast(s))

Each store goes to one loop, with all that it needs. The second loop computes its values again,
but for those that are *passed* through memory, which `slots.py` shows to come back unchanged.

Each loop keeps the order of its own accesses. An access of the first loop and one of the second, of
which one stores, touch the same byte only on the same trip and in the source's order, which the
barriers keep. So each load sees, and each byte ends with, what it did in the source.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from planner.ir import Op, Value
from planner.targets.ascend.read.vmi import Vmi
from planner.targets.ascend.reshape.loops import slots
from planner.targets.ascend.reshape.loops.body import LoopBody, is_reduction, is_scalar, is_store
from planner.targets.ascend.reshape.loops.memory import Access, Memory

# Doing these twice on a long vector costs more than a cut can save.
_NOT_REPEATED = ("exp", "expdif", "ln", "sqrt", "div", "gather", "gather_bytes", "dhist", "chist")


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
    passed: Mapping[Value, slots.Slot]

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
            pairs += [(slot.bytes, other) for other in accesses if slot.is_disturbed_by(other)]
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
            awaited = slots.awaited(body, store.op, self.passed)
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


def _is_late(body: LoopBody, store: Op, level: int) -> bool:
    """A long store goes to the second loop after any reduction, and a short one after the cut."""
    reductions = body.level_before(store)
    return reductions > level if body.stores_short(store) else reductions > 0


def _cut_after(body: LoopBody, memory: Memory, level: int, borrows: bool) -> Cut | None:
    """With `level` reductions in a row in the first loop. `borrows` lets values borrow bytes."""
    stores = [op for op in body.ops if body.stores(op)]
    late = [op for op in stores if _is_late(body, op, level)]
    early = [op for op in stores if op not in late]
    if not late:
        return None
    stored = dict(slots.stored(body, memory, early))
    reduced = [v for v, after in body.levels.items() if 0 < after <= level and body.is_short(v)]
    unstored = [value for value in reduced if value not in stored]
    borrowers = slots.borrowers(body, unstored) if borrows else {}
    second = body.slice(late, given={*stored, *borrowers})
    passed = {value: slot for value, slot in stored.items() if value in second}
    wanted = {value: broadcast for value, broadcast in borrowers.items() if value in second}
    borrowed = slots.borrow(body, memory, wanted, late, passed)
    if borrowed is None or not any(body.levels[value] for value in (*passed, *borrowed)):
        return None
    passed |= borrowed
    inputs = (v for slot in passed.values() for v in slots.address_inputs(body, slot.store))
    addressing = body.slice(inputs)
    if not all(is_scalar(op) for op in body.ops if op in addressing):
        return None
    written = [slot.broadcast.inputs[0] if slot.broadcast else v for v, slot in passed.items()]
    first = body.slice([*early, *written, *_read_after(body)]) | addressing
    twice = [vmi for op in body.ops if op in first and op in second for vmi in body.vmi_in(op)]
    if not all(_may_repeat(body, vmi) for vmi in twice):
        return None
    return Cut(body, memory, first, second | addressing, addressing, passed)


def _read_after(body: LoopBody) -> list[Value]:
    """The carried values whose results are used. The first loop gives them."""
    results = zip(body.loop.carried, body.loop.op.results, strict=True)
    return [value for value, result in results if body.function.users[result]]


def _may_repeat(body: LoopBody, vmi: Vmi) -> bool:
    if is_store(vmi) or is_reduction(vmi):
        return False
    return vmi.kind not in _NOT_REPEATED or body.is_short(vmi.op.result)
