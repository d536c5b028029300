"""The arguments that the user gives as arrays."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from planner.analysis.assumptions import Promise
from planner.check.arith import cast
from planner.check.base import Arrays, argument_keys, missing_input
from planner.check.linalg.arrays import Array
from planner.errors import InputError
from planner.ir import Function, Value
from planner.limits import Limits
from planner.targets.memref.check.launch import (
    GRID_ARGUMENTS,
    Launch,
    buffer_names,
    is_buffer,
    parameters,
    promise_for,
    with_unit_strides,
)
from planner.targets.memref.check.memory import PAGE, Filler, Memory, locate
from planner.targets.memref.check.memrefs import element_dtype

_ONE_PROGRAM = [[1, 1, 1, 0, 0, 0]]


class Inputs:
    """The user's `arg0`, `arg1`, ... and `grid`, checked once against a function's signature.

    With all the arguments they are a `launch`. With fewer, they are laid `over` a drawn one.
    """

    def __init__(
        self, function: Function, arrays: Arrays, promises: Mapping[Value, Promise], limits: Limits
    ) -> None:
        self._names = buffer_names(function)
        promises = with_unit_strides(function, promises)
        self._limits = limits
        self.contents: dict[int, Array] = {}
        self._numbers: dict[int, Any] = {}
        self._missing: list[tuple[str, Value]] = []
        values = parameters(function)
        keys = argument_keys(len(values) + GRID_ARGUMENTS)
        for position, (key, value) in enumerate(zip(keys, values, strict=False)):
            if key not in arrays:
                self._missing.append((key, value))
            elif is_buffer(value):
                self.contents[position] = _bytes(arrays[key], value, key)
            else:
                promise = promise_for(value, promises)
                self._numbers[position] = _number(arrays[key], value, key, promise)
        self._grids = _grids(arrays, keys[len(values) :], limits)
        self.are_complete = bool(arrays) and not self._missing

    def launch(self) -> Launch:
        if self._missing:
            raise missing_input(*self._missing[0])
        return Launch(
            self._memory(self._page, self._names), self._numbers, self._grids or _ONE_PROGRAM
        )

    def over(self, drawn: Launch) -> Launch:
        def fill(address: int, dtype: np.dtype[Any]) -> Array:
            position, _ = locate(address)
            filler = self._page if position in self.contents else drawn.memory.fill
            return filler(address, dtype)

        numbers = {**drawn.numbers, **self._numbers}
        overlaps = {
            position: (host, shift)
            for position, (host, shift) in drawn.overlaps.items()
            if position not in self.contents and host not in self.contents
        }
        memory = self._memory(fill, drawn.memory.names)
        return Launch(memory, numbers, self._grids or drawn.grids, overlaps)

    def _memory(self, fill: Filler, names: dict[int, str]) -> Memory:
        lengths = {position: data.size for position, data in self.contents.items()}
        return Memory(names, lengths, fill, self._limits)

    def _page(self, address: int, dtype: np.dtype[Any]) -> Array:
        position, offset = locate(address)
        page = self.contents[position][offset : offset + PAGE]
        return np.pad(page, (0, PAGE - page.size))


def _bytes(array: Array, value: Value, key: str) -> Array:
    """Types that NumPy's files lack, such as bf16, may come as unsigned integers or raw bytes."""
    dtype = element_dtype(value.type)
    is_raw = array.dtype.kind in "uV" and array.dtype.itemsize in (1, dtype.itemsize)
    if array.dtype != dtype and not is_raw:
        message = f"{key} holds {array.dtype}, and %{value.name} points to {dtype}"
        raise InputError(message, value.location, "convert it, or give its bytes as uint8")
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _number(array: Array, value: Value, key: str, promise: Promise) -> Any:
    if value.type.name == "tensor" and array.shape == value.type.shape:
        return cast(array, value.type)
    kinds = "iub" if value.type.is_integer else "iuf"
    if value.type.name == "tensor" or array.size != 1 or array.dtype.kind not in kinds:
        raise InputError(f"{key} must be one {value.type}, for %{value.name}", value.location)
    number = cast(array.item(), value.type)
    if value.type.is_integer and not promise.holds(number):
        message = f"{key} is {number}, which breaks what is promised of %{value.name}"
        raise InputError(message, value.location)
    return number


def _grids(arrays: Arrays, keys: Sequence[str], limits: Limits) -> list[list[int]]:
    """The one program that the six `keys` name, or all of `grid`; none if neither is given."""
    if any(key in arrays for key in keys):
        parts = [np.asarray(arrays.get(key, ())) for key in keys]
        if "grid" in arrays or any(p.size != 1 or p.dtype.kind not in "iu" for p in parts):
            raise InputError(f"give either grid, or six integers as {keys[0]} to {keys[-1]}")
        return [[part.item() for part in parts]]
    if "grid" not in arrays:
        return []
    grid = np.ravel(arrays["grid"])
    if grid.dtype.kind not in "iu" or not 1 <= grid.size <= 3 or grid.min() < 1:
        raise InputError("grid must be one to three numbers of programs, each at least 1")
    sizes = [*grid.tolist(), 1, 1][:3]
    limits.check("steps", math.prod(sizes))
    return [[*sizes, x, y, z] for z, y, x in itertools.product(*map(range, sizes[::-1]))]
