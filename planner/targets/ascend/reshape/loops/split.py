"""Builds the two loops of a cut, and the barriers that they need. `cut.py` has the proof."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from planner.errors import InputError
from planner.ir import Function, Op, Type, Value
from planner.ir.builder import Builder
from planner.ir.dialects import scf
from planner.ir.inline import Cloner
from planner.ir.types import INDEX
from planner.targets.ascend.facts.places import SCOPES, is_opaque
from planner.targets.ascend.hardware.machine import BLOCKS
from planner.targets.ascend.read.host import MemoryBarrier
from planner.targets.ascend.read.vmi import decode, element_of, is_vmi
from planner.targets.ascend.reshape.loops.body import LoopBody, around, is_scalar, outermost_first
from planner.targets.ascend.reshape.loops.building import barrier, current, new_loop, runs_often
from planner.targets.ascend.reshape.loops.cut import Cut, find_cut
from planner.targets.ascend.reshape.loops.memory import Access, Memory, element_bytes
from planner.targets.ascend.reshape.loops.slots import Slot, address_code, eight_lanes
from planner.targets.ascend.reshape.shape import Changes

# These order accesses, and make none. Any other opaque op may load or store anywhere.
_WITHOUT_ACCESS = (*SCOPES, *MemoryBarrier.NAMES)


def split_loops(function: Function, changes: Changes) -> None:
    memory = Memory(function, changes.shape.addresses)

    def split(body: LoopBody) -> bool:
        cut = find_cut(body, memory) if runs_often(body, changes) else None
        if cut is None:
            return False
        _Split(cut, changes).build()
        names = ", ".join(f"%{value.name}" for value in cut.passed)
        changes.made(function, body.loop.op, f"split the loop in two, passing {names} through UB")
        return True

    outermost_first(function, changes.shape.addresses, split)


class _Split:
    """A loop that holds little else than the cut one is split with it, so the barrier runs once."""

    def __init__(self, cut: Cut, changes: Changes) -> None:
        self._cut, self._changes, self._body = cut, changes, cut.body
        self._builder = Builder(location=cut.body.loop.op.location)
        self._nest = [cut.body.loop.op]
        for holder in around(cut.body.function, cut.body.loop.op):
            if not self._splits_too(holder):
                break
            self._nest.insert(0, holder)

    def _splits_too(self, holder: Op) -> bool:
        """Its other ops come first and only compute or load, so both copies can run them."""
        cut, inner = self._cut, self._nest[0]
        outer = LoopBody.of(self._body.function, holder, self._body.addresses)
        if outer is None or outer.loop.carried or outer.ops[-1] is not inner:
            return False
        others = outer.ops[:-1]
        if not all(is_scalar(op) or (op in outer.vmi and op.results) for op in others):
            return False
        loads = cut.memory.accesses(outer.vmi[op] for op in others if op in outer.vmi)
        stores = [a for a in cut.memory.accesses(self._body.vmi.values()) if a.is_store]
        is_read = any(cut.memory.meet_ever(load, store) for load in loads for store in stores)
        return not is_read and cut.holds_across(holder)

    def build(self) -> None:
        cut, builder, loop = self._cut, self._builder, self._body.loop
        before, after = self._barriers_outside()
        if before:
            barrier(builder, "VLD_VST")
        first = self._changes.cloner({})
        self._copy(self._nest, first, is_first=True)
        for kind in self._barriers_between():
            barrier(builder, kind)
        self._copy(self._nest, self._changes.cloner({}), is_first=False)
        if after:
            barrier(builder, "VLD_VST")
        self._changes.rewriter.replace(self._nest[0], builder.take())
        for carried, result in zip(loop.carried, loop.op.results, strict=True):
            if carried in cut.first:
                self._changes.rewriter.replace_uses(result, first.values[result])

    def _barriers_between(self) -> list[str]:
        cut, kinds = self._cut, {"VST_VLD"}
        if any(slot.borrowed is not None for slot in cut.passed.values()):
            kinds.add("VST_VST")
        for a, b in cut.conflicts():
            if b.is_store and cut.memory.meet_on_one_trip(a, b, self._body.loop.op):
                kinds.add("VST_VST" if a.is_store else "VLD_VST")
        return sorted(kinds)

    def _barriers_outside(self) -> tuple[bool, bool]:
        """Whether stores must wait for earlier loads before the loops, and after them.

        Before: a store may have waited for a load outside the loop through a passed value.
        After: the source had no loads of the passed values, so nothing keeps a store behind them.
        """
        cut, top = self._cut, self._nest[0]
        holders = list(around(self._body.function, top))
        scope = next((op for op in holders if op.name in SCOPES), None)
        others = self._others_in(scope)
        if others is None:
            return True, True
        meet = cut.memory.meet_ever
        stores = [access for access in cut.accesses(cut.second) if access.is_store]
        reloads = [slot.bytes for slot in cut.passed.values()]
        reloads += [a for a in cut.accesses(cut.first & cut.second) if not a.is_store]
        before = any(meet(a, b) for a in others if not a.is_store for b in stores)
        after = any(meet(a, b) for a in others if a.is_store for b in reloads)
        # In a loop, the next run of the two is among what follows them.
        loops = filter(scf.is_loop, holders[: holders.index(scope)] if scope else holders)
        runs_keep_apart = all(scf.For.of(op) and cut.holds_across(op) for op in loops)
        return before, after or not runs_keep_apart

    def _others_in(self, scope: Op | None) -> list[Access] | None:
        """The accesses around the loops that the hardware does not order; None if not all show."""
        function, inside = self._body.function, set(self._nest[0].walk())
        if scope is None and len(self._changes.shape.kernel.functions) > 1:
            return None
        ops = [op for op in (scope or function).walk() if op not in inside]
        if any(is_opaque(op) and op.name not in _WITHOUT_ACCESS for op in ops):
            return None
        try:
            return self._cut.memory.accesses(decode(op) for op in ops if is_vmi(op))
        except InputError:
            return None

    def _copy(self, nest: Sequence[Op], cloner: Cloner, is_first: bool) -> None:
        loop, part = scf.For(nest[0]), self._cut.first if is_first else self._cut.second
        kept = [value for value in loop.carried if value in part]

        def fill(_: Value, arguments: Sequence[Value]) -> list[Value]:
            cloner.values.update(zip(kept, arguments, strict=True))
            if len(nest) > 1:
                for op in loop.body.ops[: loop.body.ops.index(nest[1])]:
                    self._builder.add(cloner.op(op))
                self._copy(nest[1:], cloner, is_first)
            elif is_first:
                self._first_body(cloner)
            else:
                self._second_body(cloner)
            return current(cloner, [self._body.next_of[value] for value in kept])

        initial = dict(zip(loop.carried, current(cloner, loop.initial), strict=True))
        bounds, counter = current(cloner, loop.bounds), cloner.value(loop.counter)
        carried = [(value, initial[value]) for value in kept]
        made = new_loop(self._builder, loop, counter, bounds, carried, fill)
        result_of = dict(zip(loop.carried, loop.op.results, strict=True))
        cloner.values.update(zip(map(result_of.__getitem__, kept), made.results, strict=True))

    def _first_body(self, cloner: Cloner) -> None:
        for op in self._body.ops:
            if op in self._cut.first:
                self._builder.add(cloner.op(op))
        for value, slot in self._cut.passed.items():
            if slot.borrowed is None:
                continue
            if vmi := slot.broadcast:
                short = cloner.values[vmi.inputs[0]]
                written = self._broadcast(short, eight_lanes(value), vmi.groups, short.name)
            else:
                written = cloner.values[value]
            self._builder.op("pto.vmi.vstore", [written, *self._place(value, slot, cloner)])

    def _broadcast(self, short: Value, type_: Type, groups: int, stem: str) -> Value:
        return self._builder.value("pto.vmi.vbrc", [short], type_, {"group": groups}, stem)

    def _second_body(self, cloner: Cloner) -> None:
        """Addresses first, so that each passed value can be loaded before any use."""
        cut, builder = self._cut, self._builder
        for op in self._body.ops:
            if op in cut.addressing:
                builder.add(cloner.op(op))
        loaded = {}
        for value, slot in cut.passed.items():
            place = self._place(value, slot, cloner)
            type_ = eight_lanes(value) if slot.broadcast else value.type
            loaded[value] = builder.value("pto.vmi.vload", place, type_, stem=value.name)
            if slot.broadcast:
                loaded[value] = self._broadcast(loaded[value], value.type, BLOCKS, value.name)
        for op in self._body.ops:
            cloner.values.update(loaded)
            if op in cut.second and op not in cut.addressing:
                builder.add(cloner.op(op))

    def _place(self, value: Value, slot: Slot, outer: Cloner) -> list[Value]:
        """The pointer and the offset of a slot, in elements of the value."""
        builder, store = self._builder, slot.store
        assert store.pointer is not None and store.offset is not None
        cloner = self._changes.cloner(dict(outer.values))
        for op in address_code(self._body, store) or ():
            if inner := scf.For.of(op):
                cloner.values[inner.counter] = current(cloner, [inner.lower])[0]
            else:
                builder.add(cloner.op(op))
        pointer, offset = current(cloner, [store.pointer, store.offset])
        if slot.borrowed is None:
            return [pointer, offset]
        if element_of(pointer) != element_of(value):
            type_ = replace(pointer.type, element=element_of(value))
            pointer = builder.pure("pto.castptr", [pointer], type_, stem=pointer.name)
        if offset.type != INDEX:
            offset = builder.value("arith.index_cast", [offset], INDEX, stem="slot")
        lent, wanted = element_bytes(store.pointer), element_bytes(value)
        if lent > wanted:
            offset = self._computed("arith.muli", offset, lent // wanted)
        if lent < wanted:  # The quotient is exact, as the slot is aligned.
            offset = self._computed("arith.divsi", offset, wanted // lent)
        if slot.borrowed:
            offset = self._computed("arith.addi", offset, slot.borrowed // wanted)
        return [pointer, offset]

    def _computed(self, name: str, offset: Value, number: int) -> Value:
        operands = [offset, self._builder.constant(number)]
        return self._builder.value(name, operands, INDEX, stem="slot")
