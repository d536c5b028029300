"""A kernel's arguments: taken from arrays, or drawn at random."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from planner.analysis.assumptions import Promise
from planner.check.arith import cast, dtype_of
from planner.check.base import argument_keys, missing_input
from planner.check.linalg.arrays import Array
from planner.errors import InputError
from planner.ir import Function, Type, Value
from planner.ir.dialects import triton
from planner.limits import Limits
from planner.targets.memref.check.memory import PAGE, Memory, base_address, locate
from planner.targets.memref.check.memrefs import View, element_dtype

GRID_ARGUMENTS = 6
_LARGEST_CONSTANT = 1024
_INDEX_RANGE = 12


class Style(NamedTuple):
    """A kind of draw: the integer arguments, the program, and the least number in memory."""

    sizes: str
    program: int | None = None
    lowest: int = 0


STYLES = (
    Style("ample", program=0),  # Every mask is full.
    Style("ample", program=1, lowest=-3),  # A later program has the ragged end.
    Style("small", program=0, lowest=-3),
    Style("mixed"),
    Style("vast", program=2, lowest=-3),
    Style("small"),
    Style("mixed", lowest=-3),
    Style("signed", lowest=-3),
)


@dataclass(frozen=True)
class Launch:
    """`numbers` are the arguments other than buffers; `grids` has each program's grid."""

    memory: Memory
    numbers: Mapping[int, Any]
    grids: Sequence[Sequence[int]]

    def describe(self, function: Function) -> str:
        given = [f"%{function.arguments[at].name} = {n}" for at, n in self.numbers.items()]
        return ", ".join([*given, f"program {tuple(self.grids[-1][3:])}"])


def is_buffer(value: Value) -> bool:
    return value.type.name in ("!tt.ptr", "memref")


def takes_grid(function: Function) -> bool:
    """Whether it follows the calling convention, with the grid as its last arguments."""
    last = [value.type for value in function.arguments[-GRID_ARGUMENTS:]]
    is_triton = any(triton.is_pointer(value.type) for value in function.arguments)
    is_triton |= function.op is not None and function.op.name == "tt.func"
    return not is_triton and last == [Type("i32")] * GRID_ARGUMENTS


def parameters(function: Function) -> tuple[Value, ...]:
    return function.arguments[:-GRID_ARGUMENTS] if takes_grid(function) else function.arguments


def arguments(function: Function, launch: Launch, memory: Memory, grid: Sequence[int]) -> list[Any]:
    values: list[Any] = []
    for position, value in enumerate(parameters(function)):
        if value.type.name == "memref":
            values.append(View(memory, base_address(position), element_dtype(value.type)))
        else:
            values.append(base_address(position) if is_buffer(value) else launch.numbers[position])
    return [*values, *grid] if takes_grid(function) else values


def promise_for(value: Value, promises: Mapping[str, Promise]) -> Promise:
    divisor = value.attributes.get("tt.divisibility", value.attributes.get("planner.alignment"))
    declared = Promise(divisor if isinstance(divisor, int) and divisor > 0 else 1)
    promise = promises.get(value.name, Promise())
    return declared.meet(promise) or promise


def _names(function: Function) -> dict[int, str]:
    return {at: value.name for at, value in enumerate(parameters(function)) if is_buffer(value)}


def are_complete(function: Function, arrays: Mapping[str, Array]) -> bool:
    return bool(arrays) and set(arrays) >= set(argument_keys(len(parameters(function))))


def given_launch(
    function: Function, arrays: Mapping[str, Array], promises: Mapping[str, Promise], limits: Limits
) -> Launch:
    """Runs the whole `grid`, or the one program that the six last arguments name."""
    values = parameters(function)
    for key, value in zip(argument_keys(len(values)), values, strict=True):
        if key not in arrays:
            raise missing_input(key, value)
    empty = Memory(_names(function), {}, lambda _, dtype: np.zeros(PAGE, np.uint8), limits)
    one_program = [[1, 1, 1, 0, 0, 0]]
    return with_given(Launch(empty, {}, one_program), function, arrays, promises, limits)


def with_given(
    drawn: Launch,
    function: Function,
    arrays: Mapping[str, Array],
    promises: Mapping[str, Promise],
    limits: Limits,
) -> Launch:
    """A launch with the user's arguments, and the drawn ones wherever the user gives none."""
    values = parameters(function)
    keys = argument_keys(len(values) + GRID_ARGUMENTS)
    contents: dict[int, Array] = {}
    numbers = dict(drawn.numbers)
    for position, (key, value) in enumerate(zip(keys, values, strict=False)):
        if key in arrays and is_buffer(value):
            contents[position] = _bytes(arrays[key], value, key)
        elif key in arrays:
            numbers[position] = _number(arrays[key], value, key, promise_for(value, promises))

    def fill(address: int, dtype: np.dtype[Any]) -> Array:
        position, offset = locate(address)
        if position not in contents:
            return drawn.memory.fill(address, dtype)
        page = contents[position][offset : offset + PAGE]
        return np.pad(page, (0, PAGE - page.size))

    lengths = {position: data.size for position, data in contents.items()}
    grid_keys = keys[len(values) :]
    has_grid = any(key in arrays for key in ("grid", *grid_keys))
    grids = _grids(arrays, grid_keys, limits) if has_grid else drawn.grids
    return Launch(Memory(_names(function), lengths, fill, limits), numbers, grids)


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


def _grids(arrays: Mapping[str, Array], keys: Sequence[str], limits: Limits) -> list[list[int]]:
    if any(key in arrays for key in keys):
        parts = [np.asarray(arrays.get(key, ())) for key in keys]
        if "grid" in arrays or any(p.size != 1 or p.dtype.kind not in "iu" for p in parts):
            raise InputError(f"give either grid, or six integers as {keys[0]} to {keys[-1]}")
        return [[part.item() for part in parts]]
    grid = np.ravel(arrays.get("grid", 1))
    if grid.dtype.kind not in "iu" or not 1 <= grid.size <= 3 or grid.min() < 1:
        raise InputError("grid must be one to three numbers of programs, each at least 1")
    sizes = [*grid.tolist(), 1, 1][:3]
    limits.check("steps", math.prod(sizes))
    return [[*sizes, x, y, z] for z, y, x in itertools.product(*map(range, sizes[::-1]))]


def random_launch(
    function: Function,
    rng: np.random.Generator,
    style: Style,
    promises: Mapping[str, Promise],
    limits: Limits,
) -> Launch:
    """One program. Integers in memory are small, so that indices repeat and some masks are off."""
    extents = [n for value in function.values for n in triton.lanes_of(value.type)]
    constants = [
        n
        for op in function.walk()
        if isinstance(n := op.attributes.get("value"), int) and 0 < n <= _LARGEST_CONSTANT
    ]
    block = max(extents, default=4)
    counts = _trip_counts(function)

    def integer(value: Value) -> int:
        pools = {
            "ample": range(block + 1, 2 * block + 1),
            "vast": range(3 * block, 4 * block),
            "small": range(1, 8),
            "signed": range(-3, 6),
            "mixed": [n + int(rng.integers(-1, 2)) or 1 for n in (*extents, *constants, 2, block)],
        }
        is_short = value in counts and style.sizes in ("ample", "vast")
        return int(rng.choice(range(3, 6) if is_short else pools[style.sizes]))

    def elements(dtype: np.dtype[Any], count: int) -> Array:
        if dtype.kind not in "iub":
            return rng.uniform(-2, 4, count).astype(dtype)
        drawn = rng.integers(style.lowest, _INDEX_RANGE, count) * (rng.random(count) < 0.8)
        return np.asarray(drawn % 2 if dtype.kind == "b" else drawn, dtype)

    numbers: dict[int, Any] = {}
    for position, value in enumerate(parameters(function)):
        if value.type.is_integer and value.type.bits != 1:
            numbers[position] = cast(
                _nearest(integer(value), promise_for(value, promises)), value.type
            )
        elif not is_buffer(value):
            drawn = elements(dtype_of(value.type), value.type.size or 1)
            numbers[position] = cast(drawn.reshape(triton.lanes_of(value.type)), value.type)
    # The coordinates differ in some draws, so that a confusion of axes shows.
    program = rng.integers(0, 3, 3) * (rng.random(3) < 0.5)
    program = program if style.program is None else np.full(3, style.program)
    sizes = program + rng.integers(1, 3, 3)
    memory = Memory(_names(function), {}, lambda _, t: elements(t, PAGE // t.itemsize), limits)
    return Launch(memory, numbers, [[*sizes.tolist(), *program.tolist()]])


def _trip_counts(function: Function) -> list[Value]:
    """The values that set, undivided, the end of a loop in steps of 1."""
    reached = []
    for loop in (op for op in function.walk() if op.name == "scf.for"):
        step = function.producer.get(loop.operands[2])
        if step is not None and step.attributes.get("value") == 1:
            reached.append(loop.operands[1])
    for value in reached:
        op = function.producer.get(value)
        if op is not None and op.name.startswith("arith.") and "div" not in op.name:
            reached += [operand for operand in op.operands if operand not in reached]
    return reached


def _nearest(number: int, promise: Promise) -> int:
    if number < promise.low:
        number = int(promise.low) + abs(number) - 1
    number = int(min(max(number, promise.low), promise.high))
    number += (promise.residue - number) % promise.modulus
    return number if number <= promise.high else number - promise.modulus
