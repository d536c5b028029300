"""One vector core: the state of a run, and every access to memory.

A kernel may mix VMI and VPTO, so one interpreter runs both. A VMI vector is (lanes, width) cells,
and a VMI mask (lanes, 1). A VPTO register or predicate is 256 cells, of any shape.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol, TypeAlias

import numpy as np

from planner.check.arith import Action
from planner.check.interpreter import Interpreter
from planner.errors import DeviceFaultError, NotCheckedError, Notice
from planner.ir import Block, Function, Kernel, Op, Value
from planner.targets.ascend.check import pipes
from planner.targets.ascend.check.cells import BLOCK, Cells
from planner.targets.ascend.check.memory import (
    UNTOUCHED,
    AlignmentFault,
    BoundsFault,
    Buffer,
    Index,
    Memory,
    Pointer,
    World,
    addresses_of,
)
from planner.targets.ascend.check.novelties import novelties
from planner.targets.ascend.check.numbers import Array
from planner.targets.ascend.check.ordering import (
    LOAD_STORE,
    STORE_LOAD,
    STORE_STORE,
    Load,
    Ordering,
    Race,
    extent_of,
    feeds,
    missing_barrier,
    races,
)
from planner.targets.ascend.check.provenance import Provenance
from planner.targets.ascend.read.vmi import is_vmi

Maker = Callable[["Core", Op], Action]
Where: TypeAlias = "int | Array"
"""A number of bytes from a pointer on, or the offset of each byte."""


class Stream(Protocol):
    def check_flushed(self) -> None: ...


def fault(op: Op, problem: str, hint: str | None = None) -> DeviceFaultError:
    return DeviceFaultError(f"{op.name} {problem}", op.location, hint)


class Core(Interpreter):
    """With `tolerant`, VMI results have ranges."""

    def __init__(self, kernel: Kernel, makers: Mapping[str, Maker], tolerant: bool = False) -> None:
        super().__init__(kernel)
        self.tolerant = tolerant
        self.opens_last_place = False
        """Whether those ranges let a transcendental function be off by an ulp."""
        self.warnings: dict[object, Notice] = {}
        self.novelties = novelties(kernel)
        if self.novelties.changes_accesses:
            self.warnings["machine"] = self.novelties.warning(kernel.source.at(0))
        self.stand_ins: Mapping[Op, Action] = {}
        """What runs in place of some ops."""
        self.ordering = Ordering()
        self.ops: list[Op] = []
        self._numbers: dict[Op, int] = {}
        self._makers = makers
        self._feeds: dict[tuple[Op, Op], bool] = {}
        self._reset(World(Memory(True, 0), []))

    def _reset(self, world: World) -> None:
        self.world = world
        self.buffers: dict[object, Buffer] = {}
        """Those that the kernel makes from addresses."""
        self.cast_pointers: dict[Value, Pointer] = {}
        """By integer, the pointer that was last cast to it."""
        self.reached: set[Block] = set()
        self.touched: set[Op] = set()
        """The accesses that reached at least a byte."""
        self.races: list[Race] = []
        self.loads = 0
        self.highest_read = 0
        """The end of what loads have read at addresses that the kernel itself gives."""
        self.misaligned = False
        """Whether a VMI access started off a block's boundary."""
        self.streams: list[Stream] = []
        self.alive: dict[bool, list[int]] = {True: [], False: []}
        """For load and for store streams: how many were alive when each align value was made."""
        self.stream_offset = self.squeezed_bytes = 0
        """The special registers AR and SQZN."""
        self.registers: dict[str, Any] = {}
        """Those that configure the core and its DMA, by name, once the kernel has set them."""

    @cached_property
    def provenance(self) -> Provenance:
        return Provenance(self.kernel)

    def start(self, function: Function, arguments: Sequence[Any], world: World) -> list[Any]:
        self._reset(world)
        self.end_scope()
        with np.errstate(all="ignore"):
            results = self.run(function, arguments)
        self.end_scope()
        return results

    def end_scope(self) -> None:
        streams, self.streams = self.streams, []
        for stream in streams:
            stream.check_flushed()
        self.ordering.barrier()

    def synchronise(self, op: Op) -> None:
        """Ops run in program order, so waiting for another pipe has nothing to wait for."""
        pipes.synchronise(self.world, op.name)
        self.ordering.barrier()

    def _block(self, block: Block, arguments: Sequence[Any]) -> Op | None:
        self.reached.add(block)
        return super()._block(block, arguments)

    def prepare(self, op: Op) -> Action:
        if op in self.stand_ins:
            return self.stand_ins[op]
        maker = self._makers.get("pto.vmi" if is_vmi(op) else op.name)
        try:
            return maker(self, op) if maker else super().prepare(op)
        except NotCheckedError as error:
            raise type(error)(error.message, error.location or op.location, error.hint) from None

    def warn(self, op: Op, message: str, hint: str | None = None) -> None:
        self.warnings.setdefault((op, message), Notice(f"{op.name} {message}", op.location, hint))

    def number(self, op: Op) -> int:
        """What stands for an op in `Memory.writers`; `writer` is the inverse."""
        if op not in self._numbers:
            self.ops.append(op)
            self._numbers[op] = len(self.ops)
        return self._numbers[op]

    def writer(self, number: int) -> Op | None:
        return self.ops[number - 1] if number > 0 else None

    def require_aligned(self, op: Op, pointer: Pointer, alignment: int = BLOCK) -> None:
        if excess := pointer.address % alignment:
            raise AlignmentFault(
                f"{op.name} traps with device error 507035: its address ({pointer}) is misaligned, "
                f"{excess} bytes past a multiple of {alignment}",
                op.location,
            )

    def locate(self, op: Op, pointer: Pointer, where: Where) -> Index:
        """Check an access against the bounds of its memory, and give its index there."""
        address, buffer = pointer.address, pointer.buffer
        if isinstance(where, int):
            low, high = address, address + where
        elif where.size:
            low, high = address + int(where.min()), address + int(where.max()) + 1
        else:
            return where
        if low == high:
            return slice(0, 0)
        self.touched.add(op)
        buffer.low = min(buffer.low, low - buffer.base)
        buffer.high = max(buffer.high, high - buffer.base)
        if low < 0 or high > buffer.memory.limit:
            space = "UB" if buffer.memory.is_ub else buffer.name
            raise BoundsFault(
                f"{op.name} reaches outside {space}: it touches bytes {low} to {high - 1}, "
                f"and there are {buffer.memory.limit}",
                op.location,
            )
        buffer.memory.reach(high)
        return slice(low, high) if isinstance(where, int) else where + address

    def fetch(self, pointer: Pointer, index: Index) -> Cells:
        memory = pointer.buffer.memory
        if self.world.supply and (fresh := memory.writers[index] == UNTOUCHED).any():
            pipes.invent_input(self.world, pointer, addresses_of(index)[fresh])
        return memory.cells[index].copy()

    def read(self, op: Op, pointer: Pointer, where: Where, ordered: bool = True) -> Cells:
        """`ordered` is false for a VPTO access, which needs barriers."""
        index = self.locate(op, pointer, where)
        if not pointer.buffer.is_placed:
            self.highest_read = max(self.highest_read, extent_of(index)[1])
        if not ordered:
            self._check_order(op, pointer, index, is_store=False)
        return self.fetch(pointer, index)

    def write(
        self, op: Op, pointer: Pointer, where: Where, data: Cells, ordered: bool = True
    ) -> None:
        index, memory = self.locate(op, pointer, where), pointer.buffer.memory
        if not ordered:
            self._check_order(op, pointer, index, is_store=True)
        memory.cells[index] = data.ravel() if isinstance(index, slice) else data
        memory.writers[index] = self.number(op)

    def _check_order(self, op: Op, pointer: Pointer, index: Index, is_store: bool) -> None:
        if not pointer.buffer.memory.is_ub:
            raise fault(op, "can only reach UB", "copy the data in with pto.mte_gm_ub")
        ordering, barrier = self.ordering, STORE_STORE if is_store else STORE_LOAD
        if (op, barrier) not in self.warnings and (earlier := ordering.last(barrier, index)):
            self.warnings[op, barrier] = missing_barrier(self.ops[earlier - 1], op, barrier)
        if is_store:
            unawaited = [load for load in ordering.loads_near(index) if not self._waits(load, op)]
            self.races += races(unawaited, op, index)
            ordering.add_store(self.number(op), index)
        else:
            self.loads += 1
            ordering.add_load(op, self.number(op), self.loads, index)

    def _waits(self, load: Load, store: Op) -> bool:
        if (load.op, store) not in self._feeds:
            self._feeds[load.op, store] = feeds(load.op, store, self._stack[-1])
        return self._feeds[load.op, store]

    def warn_of(self, race: Race) -> None:
        if (race.store, LOAD_STORE) not in self.warnings:
            notice = missing_barrier(race.load.op, race.store, LOAD_STORE)
            self.warnings[race.store, LOAD_STORE] = notice
