"""Random launches, of the kinds that tell a wrong lowering from a right one."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from planner.analysis.assumptions import Promise
from planner.check.arith import cast, dtype_of
from planner.check.linalg.arrays import Array
from planner.ir import Function, Value
from planner.ir.dialects import arith, scf, triton
from planner.limits import Limits
from planner.targets.memref.check.launch import (
    Launch,
    buffer_names,
    is_buffer,
    parameters,
    promise_for,
    with_unit_strides,
)
from planner.targets.memref.check.memory import PAGE, Memory, base_address, locate
from planner.targets.memref.check.memrefs import element_dtype
from planner.targets.memref.read.sharing import arguments_behind

_LARGEST_CONSTANT = 1024  # Sizes are drawn near the kernel's constants, and long runs are slow.
_INDEX_RANGE = 12  # Integers in memory lie below this.
_FEW_TRIPS = range(3, 6)
_FAR_BUFFERS = 4  # How many buffers a drawn table of addresses points to.
_OVERLAP_CHANCE = 0.85
_SHIFTS = (0, 0, 1, -1, 2)  # Of one buffer within another, in multiples of its alignment.


class Style(NamedTuple):
    """A kind of draw: the integer arguments, the program, and the least number in memory."""

    sizes: Literal["ample", "vast", "small", "signed", "mixed"]
    program: int | None = None
    lowest: int = 0
    overlaps: bool = False


STYLES: tuple[Style, ...] = (
    Style("ample", program=0),  # Every mask is full.
    Style("ample", program=1, lowest=-3),  # A later program has the ragged end.
    Style("small", program=0, lowest=-3),
    Style("mixed"),
    Style("vast", program=2, lowest=-3),
    Style("small"),
    Style("mixed", lowest=-3),
    Style("signed", lowest=-3),
)


class Drawer:
    """Draws launches of one program, with sizes near the kernel's own extents and constants.

    For blocks of 64, an "ample" `%n` lies in 65..128: program 0 is full, and program 1 cut short.
    """

    def __init__(
        self, function: Function, promises: Mapping[Value, Promise], limits: Limits, seed: int
    ) -> None:
        self._function = function
        self._promises = with_unit_strides(function, promises)
        self._limits = limits
        self._random = np.random.default_rng(seed)
        extents = [n for value in function.values for n in triton.lanes_of(value.type)]
        scalars = [view.scalar for view in map(arith.Constant.of, function.walk()) if view]
        constants = [n for n in scalars if isinstance(n, int) and 0 < n <= _LARGEST_CONSTANT]
        self._block = max(extents, default=4)
        self._landmarks = (*extents, *constants, 2, self._block)
        self._trip_counts = _trip_counts(function)
        self._addresses = _holding_addresses(function)

    def draw(self, style: Style) -> Launch:
        numbers = {
            position: self._number(value, style)
            for position, value in enumerate(parameters(self._function))
            if not is_buffer(value)
        }
        # The coordinates differ in some draws, so that a confusion of axes shows.
        program = self._random.integers(0, 3, 3) * (self._random.random(3) < 0.5)
        if style.program is not None:
            program = np.full(3, style.program)
        sizes = program + self._random.integers(1, 3, 3)

        def fill(address: int, dtype: np.dtype[Any]) -> Array:
            if locate(address)[0] in self._addresses and dtype == np.int64:
                return self._far_addresses(PAGE // dtype.itemsize)
            return self._elements(dtype, PAGE // dtype.itemsize, style)

        names = buffer_names(self._function)
        if self._addresses:
            first = len(self._function.arguments)
            names |= {first + n: f"(drawn address {n})" for n in range(_FAR_BUFFERS)}
        numbers |= {at: int(self._far_addresses(1)[0]) for at in self._addresses if at in numbers}
        grids = [[*sizes.tolist(), *program.tolist()]]
        overlaps = self._overlaps() if style.overlaps else {}
        return Launch(Memory(names, {}, fill, self._limits), numbers, grids, overlaps)

    def _far_addresses(self, count: int) -> Array:
        """Of buffers that are no argument's."""
        positions = len(self._function.arguments) + self._random.integers(0, _FAR_BUFFERS, count)
        return np.array([base_address(position) for position in positions.tolist()], np.int64)

    def _overlaps(self) -> dict[int, tuple[int, int]]:
        """Most buffers move into the first of their type: to its start, or a few elements on."""
        hosts: dict[np.dtype[Any], int] = {}
        overlaps = {}
        for position in buffer_names(self._function):
            value = self._function.arguments[position]
            dtype = element_dtype(value.type)
            host = hosts.setdefault(dtype, position)
            if host != position and self._random.random() < _OVERLAP_CHANCE:
                step = math.lcm(dtype.itemsize, promise_for(value, self._promises).modulus)
                overlaps[position] = host, step * int(self._random.choice(_SHIFTS))
        return overlaps

    def _number(self, value: Value, style: Style) -> Any:
        type_ = value.type
        if not type_.is_integer or type_.bits == 1:
            elements = self._elements(dtype_of(type_), type_.size or 1, style)
            return cast(elements.reshape(triton.lanes_of(type_)), type_)
        number = int(self._random.choice(self._sizes(value, style)))
        promise = promise_for(value, self._promises)
        if number < promise.low:  # Draws stay apart, and do not all become the least allowed.
            number = int(promise.low) + abs(number) - 1
        return cast(promise.nearest(number), type_)

    def _sizes(self, value: Value, style: Style) -> Sequence[int]:
        block = self._block
        match style.sizes:
            case "ample" | "vast" if value in self._trip_counts:
                return _FEW_TRIPS
            case "ample":
                return range(block + 1, 2 * block + 1)
            case "vast":
                return range(3 * block, 4 * block)
            case "small":
                return range(1, 8)
            case "signed":
                return range(-3, 6)
            case "mixed":
                return [n + int(self._random.integers(-1, 2)) or 1 for n in self._landmarks]

    def _elements(self, dtype: np.dtype[Any], count: int, style: Style) -> Array:
        """Integers are small and often 0, so that indices repeat and some masks are off."""
        random = self._random
        if dtype.kind not in "iub":
            return random.uniform(-2, 4, count).astype(dtype)
        drawn = random.integers(style.lowest, _INDEX_RANGE, count) * (random.random(count) < 0.8)
        return np.asarray(drawn % 2 if dtype.kind == "b" else drawn, dtype)


def _holding_addresses(function: Function) -> set[int]:
    """The positions of the arguments from which `tt.int_to_ptr` gets its addresses."""
    positions = set()
    for op in function.walk():
        if op.name == "tt.int_to_ptr":
            behind = sorted(
                map(function.arguments.index, arguments_behind(function, op.operands[0]))
            )
            wide = [at for at in behind if function.arguments[at].type.scalar.name == "i64"]
            tables = [at for at in behind if is_buffer(function.arguments[at])]
            # Beside a pointer or a table, an integer argument is only an offset.
            positions.update([at for at in wide if at in tables] if tables else wide[:1])
    return positions


def _trip_counts(function: Function) -> list[Value]:
    """The values that set, undivided, the end of a loop in steps of 1."""
    reached = []
    for loop in filter(None, map(scf.For.of, function.walk())):
        step = arith.Constant.of(function.producer.get(loop.step))
        if step and step.scalar == 1:
            reached.append(loop.upper)
    for value in reached:
        op = function.producer.get(value)
        if op is not None and op.dialect == "arith" and "div" not in op.name:
            reached += [operand for operand in op.operands if operand not in reached]
    return reached
