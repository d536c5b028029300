"""Orders a block's instructions so that live ranges are short.

The emitter builds each step for all of a vector before the next. Here each result is computed just
before its first use, so a long vector goes through its steps part by part, and a compare stands
beside its select. An instruction that frees a register does not wait.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import groupby

from planner.ir import Block, Op, Value
from planner.targets.ascend.hardware.machine import ALIGN, CASTS, file_of
from planner.targets.ascend.schedule.effects import Effects

_CASTS = frozenset(CASTS.values())


def with_short_live_ranges(block: Block, read: Counter[Value], effects: Effects) -> list[Op]:
    """`read` counts each value's uses in the whole function. No op passes one that cannot move."""
    ops: list[Op] = []
    for is_movable, group in groupby(block.ops, effects.is_movable):
        stretch = list(group)
        ops += _Stretch(stretch, read, effects).ordered() if is_movable else stretch
    return ops


class _Stretch:
    """Movable ops. `_needs` has those that must stand before each, the longest chain first."""

    def __init__(self, ops: Sequence[Op], read: Counter[Value], effects: Effects) -> None:
        self._ops = ops
        self._register: dict[Value, Value] = {}
        """For a cast, the value whose register it shares."""
        self._unread: dict[Value, int] = {}
        self._reads: dict[Op, list[Value]] = {}
        """For each op but a cast, the registers that it reads, once for each operand."""
        self._takes: dict[Op, list[str]] = {}
        """For each op but a cast, the file of each register that it defines."""
        self._readers: dict[Value, list[Op]] = defaultdict(list)
        self._needs: dict[Op, list[Op]] = {}
        self._placed: dict[Op, None] = {}
        producer: dict[Value, Op] = {}
        depth: dict[Op, int] = {}
        for op, earlier in zip(ops, _ordered_by_memory(ops, effects), strict=True):
            needs = earlier + [producer[value] for value in op.operands if value in producer]
            needs.sort(key=depth.__getitem__, reverse=True)
            self._needs[op] = needs
            depth[op] = 1 + depth[needs[0]] if needs else 1
            for result in op.results:
                producer[result] = op
            self._count_uses(op, read)

    def _count_uses(self, op: Op, read: Counter[Value]) -> None:
        unread = self._unread
        if op.name in _CASTS:
            register = self._register.get(op.operands[0], op.operands[0])
            self._register[op.result] = register
            unread[register] = unread.get(register, 0) + read[op.result] - 1
            return
        self._reads[op], self._takes[op] = [], []
        for value in op.operands:
            if file_of(value.type):
                register = self._register.get(value, value)
                unread.setdefault(register, read[value])
                self._reads[op].append(register)
                self._readers[register].append(op)
        for result in op.results:
            unread[result] = read[result]
            if file := file_of(result.type):
                self._takes[op].append(file)

    def ordered(self) -> list[Op]:
        needed = {other for needs in self._needs.values() for other in needs}
        for op in self._ops:
            if op not in needed:
                self._place_after_its_needs(op)
        return list(self._placed)

    def _place_after_its_needs(self, last: Op) -> None:
        pending = [last]  # A chain can be longer than Python's stack.
        while pending:
            op = pending[-1]
            for other in self._needs[op]:
                if other not in self._placed:
                    pending.append(other)
                    break
            else:
                if pending.pop() not in self._placed:
                    pending += self._place(op)

    def _place(self, op: Op) -> list[Op]:
        """Gives the ops that are now ready, and would free as many registers as they take."""
        self._placed[op] = None
        if op.name in _CASTS:
            return []
        for register in self._reads[op]:
            self._unread[register] -= 1
        # Only a register with few readers left can be about to die.
        readers = {
            reader: None
            for value in (*self._reads[op], *op.results)
            if self._unread[value] <= 2
            for reader in self._readers.get(value, ())
            if reader not in self._placed
        }
        return [other for other in readers if self._is_no_burden(other) and self._is_ready(other)]

    def _is_ready(self, op: Op) -> bool:
        """Casts and scalar arithmetic take no register, so they are made as they are needed."""
        pending, seen = [op], set()
        while pending:
            for other in self._needs[pending.pop()]:
                if other not in self._placed and other not in seen:
                    if self._takes.get(other):
                        return False
                    seen.add(other)
                    pending.append(other)
        return True

    def _is_no_burden(self, op: Op) -> bool:
        reads, taken = self._reads[op], list(self._takes[op])
        for register in set(reads):
            is_freed = self._unread[register] == reads.count(register)
            if is_freed and (file := file_of(register.type)) in taken:
                taken.remove(file)
        return not taken


def _ordered_by_memory(ops: Sequence[Op], effects: Effects) -> Iterator[list[Op]]:
    """For each op, the earlier ones that it must follow though it reads nothing of theirs.

    Stores keep their order, and so do streams, of which no more are then alive than before.
    Accesses are kept by buffer, so that each need not be compared with all the others.
    """
    position = {op: index for index, op in enumerate(ops)}.__getitem__
    loads: dict[Hashable, list[Op]] = defaultdict(list)
    stores: dict[Hashable, list[Op]] = defaultdict(list)
    last_store: list[Op] = []
    streams: list[Op] = []
    for op in ops:
        earlier = []
        if ALIGN in [value.type for value in op.operands + op.results]:
            earlier += streams[-1:]
            streams.append(op)
        touches_memory = effects.touches_memory(op)
        if touches_memory and effects.accesses[op].writes:
            overwritten: set[Op] = set()
            for group in _not_apart(loads.values(), op, effects):
                overwritten.update(load for load in group if effects.conflict(load, op))
                group[:] = [load for load in group if load not in overwritten]
            earlier += (*last_store, *sorted(overwritten, key=position))
            stores[effects.buffers(op)].append(op)
            last_store = [op]
        elif touches_memory:
            latest = (
                next((store for store in reversed(group) if effects.conflict(store, op)), None)
                for group in _not_apart(stores.values(), op, effects)
            )
            earlier += sorted(filter(None, latest), key=position)[-1:]
            loads[effects.buffers(op)].append(op)
        yield earlier


def _not_apart(groups: Iterable[list[Op]], op: Op, effects: Effects) -> list[list[Op]]:
    return [group for group in groups if group and not effects.are_apart(group[0], op)]
