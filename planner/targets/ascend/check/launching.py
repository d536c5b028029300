"""Starts a function: binds its arguments, and finds room in UB for its buffers.

A pointer argument says nothing of its buffer's size. So the buffers first share UB equally, and
if the run shows that they then overlap or overflow, it starts again with room for what it touched.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from planner.analysis.assumptions import Promise, declared_alignment
from planner.check import arith
from planner.check.base import argument_keys
from planner.errors import InputError
from planner.ir import Function, Value
from planner.targets.ascend.check import cells
from planner.targets.ascend.check.cells import BLOCK, REGISTER
from planner.targets.ascend.check.core import Core
from planner.targets.ascend.check.host import floating_tiles
from planner.targets.ascend.check.memory import (
    UB_BYTES,
    BoundsFault,
    Buffer,
    Memory,
    Pointer,
    Supply,
    World,
)
from planner.targets.ascend.check.numbers import Array, element_of, integer
from planner.targets.ascend.check.placement import Placement
from planner.targets.ascend.check.predicates import predicate_of
from planner.targets.ascend.check.syntax import kind_of
from planner.targets.ascend.read.vmi import is_mask, is_planned
from planner.targets.ascend.read.vpto import is_in_ub, written_offset

_TRIES = 5  # A run that leaves UB stops there, so it may show only one more buffer's size.


@dataclass
class Setup:
    """`values` has each argument but a pointer; for a pointer, its buffer's bytes if given."""

    values: dict[Value, Any]
    promises: Mapping[Value, Promise] = field(default_factory=dict)
    supply: Supply | None = None
    seed: Sequence[int] = (0,)
    block: int = 0
    blocks: int = 1
    overlaps: bool = False
    """Whether pointer arguments into UB share bytes."""
    is_flush: bool = False
    """Whether buffers touch the two ends of UB."""


@dataclass
class Launch:
    """A finished run."""

    world: World
    arguments: list[Any]
    results: list[Any]
    buffers: list[Buffer]

    @property
    def memories(self) -> list[Memory]:
        """Global memory first: that is where a user looks for results."""
        pointers = [a for a in self.arguments if isinstance(a, Pointer)]
        return [*(p.buffer.memory for p in pointers if not p.buffer.memory.is_ub), self.world.ub]

    @property
    def gave_nothing(self) -> bool:
        return not self.results and all(m.writers.max(initial=0) < 1 for m in self.memories)


def _bytes_of(array: Array) -> Array:
    return np.frombuffer(array.tobytes(), np.uint8)


def _given_value(argument: Value, key: str, array: Array) -> Any:
    type_, kind = argument.type, kind_of(argument.type)
    if array.dtype.kind not in "biufV":
        raise InputError(f"{key} holds {array.dtype}, which is not a number")
    if kind == "p":
        return _bytes_of(array)
    if kind in "nf" and array.size == 1:
        dtype = arith.dtype_of(type_)
        # NumPy saves bf16 and f8 as raw bytes, and many write them as unsigned integers.
        is_bits = array.dtype.kind == "V" or (dtype.kind == "V" and array.dtype.kind == "u")
        if is_bits and array.itemsize == dtype.itemsize:
            return arith.cast(_bytes_of(array).view(dtype)[0], type_)
        if array.dtype.kind in ("biu" if kind == "n" else "biuf"):
            return arith.cast(array.item(), type_)
    elif is_mask(type_) and array.size == type_.size:
        return cells.of_bytes(array.reshape(-1, 1) != 0)
    elif kind == "m" and array.size in (64, 128, 256):
        return predicate_of(array.ravel() != 0)
    elif kind == "v" or (is_planned(type_) and not is_mask(type_)):
        width = element_of(type_).width
        if array.nbytes == (type_.size or 0) * width:
            return cells.of_bytes(_bytes_of(array).reshape(-1, width))
    message = f"{key} is {array.dtype} of shape {array.shape}, but %{argument.name} is {type_}"
    raise InputError(message, argument.location)


def given_values(function: Function, inputs: Mapping[str, Array]) -> dict[Value, Any]:
    by_key = dict(zip(argument_keys(len(function.arguments)), function.arguments, strict=True))
    return {by_key[key]: _given_value(by_key[key], key, np.asarray(a)) for key, a in inputs.items()}


def promise_of(argument: Value, promises: Mapping[Value, Promise]) -> Promise:
    """A pointer is aligned to a block, unless its attribute or a promise says otherwise."""
    is_pointer = kind_of(argument.type) == "p"
    alignment = declared_alignment(argument) or (BLOCK if is_pointer else 1)
    if is_pointer:
        alignment = math.lcm(alignment, element_of(argument.type).width)
    promise = promises.get(argument, Promise())
    return Promise(alignment).meet(promise) or promise


def _base_promise(argument: Value, setup: Setup) -> Promise:
    """An alignment is that of a memref's buffer, and an `--assume` speaks of its first element."""
    skipped = (written_offset(argument.type) or 0) * element_of(argument.type).width
    said = setup.promises.get(argument, Promise())
    residue = (said.residue - skipped) % said.modulus
    of_base = Promise(said.modulus, residue, said.low - skipped, said.high - skipped)
    return promise_of(argument, {argument: of_base})


def _global_memory(core: Core, data: Array | None) -> Memory:
    if data is None:
        return Memory(False, core.kernel.limits.tensor_elements // 4)
    return Memory(False, len(data))


def launch(core: Core, function: Function, setup: Setup) -> Launch:
    unplaced = Memory(False, 0)
    buffers = {
        argument: Buffer(f"%{argument.name}", unplaced, 0, element_of(argument.type))
        for argument in function.arguments
        if kind_of(argument.type) == "p"
    }
    tiles = [
        Buffer(f"%{op.result.name}", unplaced, 0, integer(1)) for op in floating_tiles(core.kernel)
    ]
    floating = {b: _base_promise(a, setup) for a, b in buffers.items() if is_in_ub(a.type)}
    floating |= dict.fromkeys(tiles, Promise(REGISTER))
    for argument, buffer in buffers.items():
        buffer.high = len(setup.values.get(argument, ()))
    placement = Placement(floating, setup.seed)
    if setup.overlaps:
        placement.overlap(
            [b for a, b in buffers.items() if b in floating and a not in setup.values]
        )

    def run() -> Launch:
        world = World(Memory(True, UB_BYTES), tiles, setup.supply, setup.block, setup.blocks)
        for buffer in floating:
            buffer.memory = world.ub
        arguments = [_bind(core, a, buffers.get(a), floating, setup) for a in function.arguments]
        results = core.start(function, arguments, world)
        named = [*buffers.values(), *tiles, *core.buffers.values()]
        return Launch(world, arguments, results, named)

    fixed: list[Buffer] = []
    for attempt in range(1, _TRIES + 1):
        if not placement.place(fixed):
            break
        try:
            finished = run()
        except BoundsFault:
            fixed = list(core.buffers.values())
            if not placement.overflows or attempt == _TRIES or not placement.place(fixed):
                raise
            continue
        fixed = list(core.buffers.values())
        if placement.collides(fixed):
            continue
        if setup.is_flush and placement.push_to_the_ends(fixed):
            finished = run()
        if not placement.collides(fixed):
            return finished
    raise BoundsFault(f"the buffers of @{function.name} do not fit in UB", function.location)


def _bind(
    core: Core, argument: Value, buffer: Buffer | None, floating: Mapping[Buffer, Any], setup: Setup
) -> Any:
    data = setup.values.get(argument)
    if buffer is None:
        return data
    if buffer not in floating:
        buffer.memory = _global_memory(core, data)
    if data is not None:
        end = buffer.base + len(data)
        if buffer.base < 0 or end > buffer.memory.limit:
            raise BoundsFault(f"{buffer.name} does not fit in UB", argument.location)
        buffer.memory.reach(end)
        buffer.memory.give(slice(buffer.base, end), data)
    return Pointer(buffer, buffer.base, buffer.element).plus(_offset(argument, setup))


def _offset(argument: Value, setup: Setup) -> int:
    """Where a memref starts in its buffer. A dynamic offset is drawn, unless it is promised."""
    written = written_offset(argument.type)
    if written is not None:
        return written
    is_promised = argument in setup.promises or declared_alignment(argument)
    if is_promised or argument in setup.values or setup.supply is None:
        return 0
    return int(np.random.default_rng(setup.seed).choice((0, 1, 3, BLOCK)))


def replay(first: Launch) -> tuple[World, list[Any]]:
    """A world and arguments as a finished run found them. What it never read is poison."""
    memories = {memory: memory.restarted() for memory in first.memories}

    def twin(buffer: Buffer) -> Buffer:
        return Buffer(buffer.name, memories[buffer.memory], buffer.base, buffer.element)

    old = first.world
    tiles = [*map(twin, old.tiles)]
    world = World(memories[old.ub], tiles, None, old.block, old.blocks, old.phases)
    return world, [
        a._replace(buffer=twin(a.buffer)) if isinstance(a, Pointer) else a for a in first.arguments
    ]
