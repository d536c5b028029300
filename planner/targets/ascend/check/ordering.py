"""Finds vector accesses that overlap with no `mem_bar` between them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from planner.ir import Function, Op, Value
from planner.targets.ascend.check.memory import UB_BYTES, Index

STORE_LOAD, LOAD_STORE, STORE_STORE = BARRIERS = ("VST_VLD", "VLD_VST", "VST_VST")


class Ordering:
    """For each kind of barrier, the number of the op that last left each byte waiting for one."""

    def __init__(self) -> None:
        self._waiting = {kind: np.zeros(UB_BYTES, np.int32) for kind in BARRIERS}
        self._marked: dict[str, list[Index]] = {kind: [] for kind in BARRIERS}

    def barrier(self, kind: str | None = None) -> None:
        """A kind other than the three, or none, orders everything."""
        for each in (kind,) if kind in BARRIERS else BARRIERS:
            for index in self._marked[each]:
                self._waiting[each][index] = 0
            self._marked[each].clear()

    def access(self, number: int, index: Index, is_store: bool) -> Iterator[tuple[str, int]]:
        """Gives each missing barrier, with the earlier op."""
        for kind in (LOAD_STORE, STORE_STORE) if is_store else (STORE_LOAD,):
            if self._marked[kind] and (earlier := self._waiting[kind][index].max(initial=0)):
                yield kind, int(earlier)
        for kind in (STORE_LOAD, STORE_STORE) if is_store else (LOAD_STORE,):
            self._waiting[kind][index] = number
            self._marked[kind].append(index)


def feeds(load: Op, store: Op, function: Function) -> bool:
    """Whether the store uses what the load gave, and so waits for it anyway."""
    seen: set[Value] = set()
    pending = list(store.operands)
    while pending:
        value = pending.pop()
        if value not in seen:
            seen.add(value)
            source = function.producer.get(value) or function.owner[function.block_of[value]]
            if source is load:
                return True
            if source is not None and "ptr" not in value.type.name and value.type.element:
                pending += [operand for op in source.walk() for operand in op.operands]
    return False
