"""One launch of a kernel, and the calling convention that source and output share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from planner.analysis.assumptions import Promise, declared_alignment
from planner.errors import InputError
from planner.ir import Function, Value
from planner.ir.dialects import triton
from planner.ir.types import I32
from planner.targets.memref.check.memory import Memory, base_address
from planner.targets.memref.check.memrefs import Memref, element_dtype
from planner.targets.memref.check.pointers import BlockPointer

GRID_ARGUMENTS = 6


@dataclass(frozen=True)
class Launch:
    """Two programs of `@scale(%x: !tt.ptr<f32>, %n: i32)`, with 100 for `%n`, are

        Launch(memory, numbers={1: 100}, grids=[[2, 1, 1, 0, 0, 0], [2, 1, 1, 1, 0, 0]])

    `numbers` has the arguments other than buffers, by position. `grids` has, for each program, the
    three numbers of programs and then its coordinates.
    """

    memory: Memory
    numbers: Mapping[int, Any]
    grids: Sequence[Sequence[int]]
    overlaps: Mapping[int, tuple[int, int]] = field(default_factory=dict)
    """For a buffer within another's memory, that one's position and the shift in bytes."""

    def describe(self, function: Function) -> str:
        given = [f"%{function.arguments[at].name} = {n}" for at, n in self.numbers.items()]
        for at, (host, shift) in self.overlaps.items():
            given.append(
                f"{function.arguments[at]!r} at byte {shift} of {function.arguments[host]!r}"
            )
        return ", ".join([*given, f"program {tuple(self.grids[-1][3:])}"])

    def arguments(self, function: Function, memory: Memory, grid: Sequence[int]) -> list[Any]:
        """For the source or its twin. `memory` is this launch's, or a replay of it."""
        values: list[Any] = []
        for position, value in enumerate(parameters(function)):
            host, shift = self.overlaps.get(position, (position, 0))
            address = base_address(host) + shift
            if value.type.name == "memref":
                values.append(Memref(memory, address, element_dtype(value.type)))
            elif value.type.name == "!tt.tensordesc":
                extents, strides = (
                    [self.numbers[at] for at in f] for f in _fields(function, position)
                )
                values.append(BlockPointer(address, extents, strides, [0] * len(extents), False))
            elif is_buffer(value):
                values.append(address)
            else:
                values.append(self.numbers[position])
        return [*values, *grid] if takes_grid(function) else values


def is_buffer(value: Value) -> bool:
    return value.type.name in ("!tt.ptr", "!tt.tensordesc", "memref")


def _fields(function: Function, position: int) -> tuple[range, range]:
    fields = triton.descriptor_fields(function.arguments, position)
    if fields is None:
        value = function.arguments[position]
        message = f"the descriptor %{value.name} is not followed by its extents and strides"
        raise InputError(message, value.location)
    return fields


def with_unit_strides(
    function: Function, promises: Mapping[Value, Promise]
) -> dict[Value, Promise]:
    """Adds that the last stride of each descriptor argument is 1, as Triton requires."""
    arguments = function.arguments
    descriptors = [at for at, value in enumerate(arguments) if value.type.name == "!tt.tensordesc"]
    last_strides = (arguments[_fields(function, at)[1][-1]] for at in descriptors)
    return {**promises, **dict.fromkeys(last_strides, Promise(low=1, high=1))}


def takes_grid(function: Function) -> bool:
    """Whether it follows the calling convention, with the grid as its last arguments."""
    if function.op is not None and function.op.name == "tt.func":
        return False
    if any(triton.is_pointer(value.type) for value in function.arguments):
        return False
    return [value.type for value in function.arguments[-GRID_ARGUMENTS:]] == [I32] * GRID_ARGUMENTS


def parameters(function: Function) -> tuple[Value, ...]:
    """The arguments without the grid."""
    return function.arguments[:-GRID_ARGUMENTS] if takes_grid(function) else function.arguments


def buffer_names(function: Function) -> dict[int, str]:
    return {at: value.name for at, value in enumerate(parameters(function)) if is_buffer(value)}


def promise_for(value: Value, promises: Mapping[Value, Promise]) -> Promise:
    """The user's promise overrides a declaration that it contradicts."""
    promise = promises.get(value, Promise())
    return Promise(declared_alignment(value) or 1).meet(promise) or promise
