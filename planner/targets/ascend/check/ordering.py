"""Finds vector accesses that overlap with no `mem_bar` between them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from planner.errors import Notice
from planner.ir import Function, Op, Value
from planner.targets.ascend.check.memory import UB_BYTES, Index, addresses_of
from planner.targets.ascend.check.numbers import Array

STORE_LOAD, LOAD_STORE, STORE_STORE = BARRIERS = ("VST_VLD", "VLD_VST", "VST_VST")
_IN_REGISTERS = ("!pto.vreg", "!pto.mask", "!pto.align", "!pto.vmi.vreg", "!pto.vmi.mask")


class Load(NamedTuple):
    """One execution of a load; `serial` counts them. Its bytes lie from `low` up to `high`."""

    op: Op
    serial: int
    where: Index
    low: int
    high: int


class Race(NamedTuple):
    """A store that does not wait for an earlier load, which may thus see either data."""

    load: Load
    store: Op
    addresses: Array


def extent_of(index: Index) -> tuple[int, int]:
    if isinstance(index, slice):
        return index.start, index.stop
    return (int(index.min()), int(index.max()) + 1) if index.size else (0, 0)


class Ordering:
    """For each kind of barrier, the number of the op that last left each byte waiting for one."""

    def __init__(self) -> None:
        self._waiting = {kind: np.zeros(UB_BYTES, np.int32) for kind in BARRIERS}
        self._marked: dict[str, list[Index]] = {kind: [] for kind in BARRIERS}
        self._loads: list[Load] = []
        self.latest: dict[Op, int] = {}
        """The serial number of each load's last execution."""

    def barrier(self, kind: str | None = None) -> None:
        """A kind other than the three, or none, orders everything."""
        for each in (kind,) if kind in BARRIERS else BARRIERS:
            for index in self._marked[each]:
                self._waiting[each][index] = 0
            self._marked[each].clear()
            if each == LOAD_STORE:
                self._loads.clear()

    def last(self, kind: str, index: Index) -> int:
        """The number of an op that these bytes still need such a barrier after, or 0."""
        return int(self._waiting[kind][index].max(initial=0)) if self._marked[kind] else 0

    def add_load(self, op: Op, number: int, serial: int, index: Index) -> None:
        self._mark(LOAD_STORE, number, index)
        self.latest[op] = serial
        self._loads.append(Load(op, serial, index, *extent_of(index)))

    def add_store(self, number: int, index: Index) -> None:
        self._mark(STORE_LOAD, number, index)
        self._mark(STORE_STORE, number, index)

    def loads_near(self, index: Index) -> list[Load]:
        """The loads since the last barrier whose extent meets that of some bytes."""
        if not self.last(LOAD_STORE, index):
            return []
        low, high = extent_of(index)
        return [load for load in self._loads if load.low < high and low < load.high]

    def _mark(self, kind: str, number: int, index: Index) -> None:
        self._waiting[kind][index] = number
        self._marked[kind].append(index)


def races(loads: list[Load], store: Op, index: Index) -> Iterator[Race]:
    for load in loads:
        shared = np.intersect1d(addresses_of(load.where), addresses_of(index))
        if len(shared):
            yield Race(load, store, shared)


def with_line(op: Op) -> str:
    """How a message about another op names this one."""
    return f"{op.name} of line {op.location.line}" if op.location else op.name


def missing_barrier(earlier: Op, later: Op, barrier: str) -> Notice:
    return Notice(
        f"{later.name} overlaps the {with_line(earlier)}, with no barrier between them",
        later.location,
        f'put pto.mem_bar "{barrier}" between them, unless the overlap is never used',
    )


def feeds(load: Op, store: Op, function: Function) -> bool:
    """Whether the store uses what the load gave, and so waits for it anyway."""
    seen: set[Value] = set()
    pending = list(store.operands)
    while pending:
        value = pending.pop()
        if value in seen or value.type.name not in _IN_REGISTERS:
            continue
        seen.add(value)
        source = function.producer.get(value) or function.owner[function.block_of[value]]
        for op in source.walk() if source else ():
            if op is load:
                return True
            pending += op.operands
    return False
