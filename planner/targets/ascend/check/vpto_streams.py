"""VPTO's unaligned streams, whose `!pto.align` values each hold part of a 32-byte block."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from planner.check.arith import Action
from planner.check.interpreter import results_of
from planner.ir import Op
from planner.targets.ascend.check import cells
from planner.targets.ascend.check.cells import BLOCK, REGISTER, Cells
from planner.targets.ascend.check.core import Core, fault
from planner.targets.ascend.check.memory import Pointer
from planner.targets.ascend.check.numbers import element_of
from planner.targets.ascend.check.syntax import defines
from planner.targets.ascend.read.words import mode

_MOST_ALIVE = 4  # The core has this many buffers for unaligned loads, and as many for stores.


@dataclass(eq=False)
class _Align:
    """A load stream holds the block at `at`; a store stream the bytes that end at `at`."""

    core: Core
    op: Op
    loads: bool
    at: Pointer | None = None
    held: Cells = field(default_factory=lambda: np.zeros(0, np.uint32))
    used: bool = False

    def __post_init__(self) -> None:
        self._made = len(self.core.alive[self.loads])
        self.core.alive[self.loads].append(0)

    def take(self, op: Op, loads: bool) -> None:
        if self.loads != loads:
            raise fault(op, f"needs a stream begun by pto.{'vldas' if loads else 'init_align'}")
        if self.used:
            raise fault(op, "reuses an align value, and each feeds only one instruction")
        self.used = True
        alive = self.core.alive[loads]
        # Only its use shows that it was alive while each later one was made.
        alive[self._made :] = counts = [count + 1 for count in alive[self._made :]]
        most = self.core.novelties.numbers.get("stream_buffers", _MOST_ALIVE)
        if max(counts) > most:
            kind = "load" if loads else "store"
            problem = f"needs one of {max(counts)} {kind} streams that are alive at once"
            machine = "A5" if most == _MOST_ALIVE else "machine"
            raise fault(op, f"{problem}, and the {machine} has {most}")

    def check_flushed(self) -> None:
        if len(self.held) and not self.used:
            raise fault(
                self.op,
                f"leaves an unflushed stream: the last {len(self.held)} bytes, "
                f"up to {self.at}, never reach memory",
                "end the stream with pto.vstas or pto.vstar",
            )


def _block_start(pointer: Pointer) -> Pointer:
    return pointer.plus_bytes(-(pointer.address % BLOCK))


@defines("vldas", "p -> a")
def _begin_loads(core: Core, op: Op) -> Action:
    def step(pointer: Pointer) -> _Align:
        block = _block_start(pointer)
        return _Align(core, op, True, block, core.read(op, block, BLOCK, ordered=False))

    return step


@defines("vldus", "(p a -> v a|p a n -> v a p)")
def _load(core: Core, op: Op) -> Action:
    def step(pointer: Pointer, stream: _Align, increment: int = 0) -> Any:
        stream.take(op, loads=True)
        core.require_aligned(op, pointer, pointer.element.width)
        block, skipped = _block_start(pointer), pointer.address % BLOCK
        if stream.at is None or block.address != stream.at.address:
            problem = f"reads at {pointer}, but its stream holds the block at {stream.at}"
            raise fault(op, problem, "only back-to-back reads of 256 bytes share a pto.vldas")
        rest = core.read(op, block.plus_bytes(BLOCK), REGISTER, ordered=False)
        register = np.concatenate([stream.held, rest])[skipped : skipped + REGISTER]
        after = _Align(core, op, True, block.plus_bytes(REGISTER), rest[-BLOCK:])
        return [register, after, pointer.plus(increment)][: len(op.results)]

    return step


@defines("init_align", "-> a")
def _begin_stores(core: Core, op: Op) -> Action:
    return lambda: _Align(core, op, loads=False)


def _continue(op: Op, stream: _Align, pointer: Pointer) -> Pointer:
    """Where the stream's held bytes belong."""
    stream.take(op, loads=False)
    if stream.at is not None and stream.at.address != pointer.address:
        raise fault(op, f"names {pointer}, but its stream ends at {stream.at}")
    return pointer.plus_bytes(-len(stream.held))


def _append(core: Core, op: Op, stream: _Align, pointer: Pointer, data: Cells) -> _Align:
    """Write up to the last block boundary, and hold the rest."""
    core.require_aligned(op, pointer, pointer.element.width)
    start, end = _continue(op, stream, pointer), pointer.plus_bytes(len(data))
    data = np.concatenate([stream.held, data])
    written = max(0, len(data) - end.address % BLOCK)
    core.write(op, start, written, data[:written], ordered=False)
    after = _Align(core, op, False, end, data[written:])
    core.streams.append(after)
    return after


@defines("vstus", "a n v p -> a p?")
def _store(core: Core, op: Op) -> Action:
    width = element_of(op.operands[2].type).width

    def step(stream: _Align, count: int, register: Cells, pointer: Pointer) -> Any:
        if not 0 <= count * width <= REGISTER:
            raise fault(op, f"stores {count} lanes of a register that has {REGISTER // width}")
        after = _append(core, op, stream, pointer, register.ravel()[: count * width])
        return results_of(op, [after, after.at])

    return step


@defines("vstur", "a v p -> a")
def _store_squeezed(core: Core, op: Op) -> Action:
    updates = mode(op, "mode", ("POST_UPDATE", "NO_POST_UPDATE")) == "POST_UPDATE"

    def step(stream: _Align, register: Cells, base: Pointer) -> _Align:
        data = register.ravel()[: core.squeezed_bytes]
        after = _append(core, op, stream, base.plus_bytes(core.stream_offset), data)
        core.stream_offset += len(data) * updates
        return after

    return step


@defines("vstas", "a p n -> p?")
@defines("vstar", "a p ->")
def _flush(core: Core, op: Op) -> Action:
    def step(stream: _Align, base: Pointer, offset: int | None = None) -> Pointer:
        moved = base.plus_bytes(core.stream_offset) if offset is None else base.plus(offset)
        start = _continue(op, stream, base if op.results else moved)
        core.write(op, start, len(stream.held), stream.held, ordered=False)
        return moved

    return step


@defines("sprclr", "->")
def _clear_offset(core: Core, op: Op) -> Action:
    mode(op, "spr", ("AR",))

    def step() -> None:
        core.stream_offset = 0

    return step


@defines("sprsti sprsts", "p n -> p?")
def _store_offset(core: Core, op: Op) -> Action:
    def step(base: Pointer, offset: int) -> Pointer:
        moved = base.plus_bytes(offset * (4 if op.name == "pto.sprsti" else 1))
        pointer = base if op.results else moved
        core.require_aligned(op, pointer, 4)
        core.write(op, pointer, 4, cells.of_scalar(core.stream_offset, base.element), ordered=False)
        return moved

    return step
