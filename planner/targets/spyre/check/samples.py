"""Seeded data for `verify`, and guesses at the sizes and offsets that a kernel takes as scalars."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from planner.analysis.assumptions import Promise
from planner.check.linalg.arrays import Array
from planner.ir import Function, Op, Type, Value
from planner.ir.dialects import arith, scf
from planner.ir.dialects.view import Entry
from planner.targets.spyre.check.numbers import float_bits, is_pair, rounding_error
from planner.targets.spyre.read import ktdp

_VIEWS = (ktdp.MEMORY_VIEW, ktdp.DESCRIPTOR)
_TILES = (ktdp.ACCESS_TILE, "tt.descriptor_load", "tt.descriptor_store")
_KEEP_SCALE = ("cast", "transpose", "reshape", "slice", "broadcast", "identity")
FREE_EXTENT = 256
_RUN = 8192
_NEAR_CONSTANT_ATTEMPTS = 6


@dataclass(frozen=True)
class Sample:
    """One kind of random data. Integers, which are often indices, lie below `bound`.

    Along `flat_axis`, counted from the end, floats are constant but for about one rounding.
    """

    seed: int
    scale: float = 1.0
    positive: bool = False
    garbage: float = math.nan
    bound: int = 64
    flat_axis: int | None = None

    def array(self, type_: Type, shape: tuple[int, ...], name: str = "") -> Array:
        random = np.random.default_rng([self.seed, zlib.crc32(f"{name} {self.scale}".encode())])
        if float_bits(type_) is None:
            return random.integers(0, 2 if type_.scalar.bits == 1 else self.bound, shape)
        values: Array = np.asarray(random.standard_normal(shape, np.float32))
        if self.flat_axis is not None:
            values = _levels(random, shape, self.flat_axis) * (1 + values * rounding_error(type_))
            # Wider floats cancel as badly once their squares' rounding outgrows an epsilon.
            values *= 1 if rounding_error(type_) >= 2.0**-10 else 64
        if self.positive:
            values = np.abs(values) + 0.125
        values = np.asarray(values * self.scale)
        return statistics(values) if is_pair(type_) else values


def _levels(random: np.random.Generator, shape: tuple[int, ...], axis: int) -> Array:
    """A number from 1 to 9 for each row. Flat memory has no rows, so it gets long runs."""
    if len(shape) == 1:
        return random.uniform(1, 9, shape[0] // _RUN + 1).repeat(_RUN)[: shape[0]]
    rows = [1 if dim == len(shape) + axis else extent for dim, extent in enumerate(shape)]
    return random.uniform(1, 9, rows)


def statistics(means: Array) -> Array:
    """Pairs of a mean and a mean of squares whose variance is positive."""
    return np.asarray(means / 2 + 1j * (means * means + np.abs(means).max()))


def samples(seed: int) -> list[Sample]:
    """Positive data keeps a root or logarithm defined, and small data lets an epsilon show."""
    return [
        Sample(seed),
        Sample(seed, scale=0.5, positive=True, garbage=448.0),
        Sample(seed, scale=2.0**-8, garbage=-448.0),
    ]


def near_constant_samples(seed: int, rank: int) -> list[Sample]:
    """Rows along each axis in turn. About one row in three shows a fault, so there are several."""
    return [
        Sample(seed + attempt, flat_axis=-1 - axis)
        for attempt in range(_NEAR_CONSTANT_ATTEMPTS)
        for axis in range(rank)
    ]


def graph_argument(function: Function, position: int, sample: Sample) -> Array:
    """Indices fit their tables, and weights are scaled so that a product keeps its size."""
    argument = function.arguments[position]
    bound, scale, reached = sample.bound, 1.0, [argument]
    for value in reached:
        for op in function.users[value]:
            if op.name == "gather" and op.operands[1] is value:
                bound = min(bound, op.operands[0].type.shape[op.attributes["axis"]] or 1)
            elif op.name == "matmul" and op.operands[1] is value:
                depth = value.type.shape[-2] or 1
                scale = 1 / (depth if sample.positive else math.sqrt(depth))
            elif op.name in _KEEP_SCALE and op.result not in reached:
                reached.append(op.result)
    shape = tuple(extent or 1 for extent in argument.type.shape)
    array = sample.array(argument.type, shape, f"arg{position}")
    if array.dtype.kind == "i":
        return np.asarray(array % bound)
    if argument.attributes.get("pair"):
        return statistics(array)
    is_lone = array.size == 1  # Such as an epsilon whose value a dump does not record.
    return np.asarray((np.abs(array) * sample.scale / 64 if is_lone else array) * scale)


class ArgumentGuesses:
    """What each integer argument is used for, found by walking back from the memory accesses."""

    def __init__(self, function: Function, trips: int) -> None:
        self._function = function
        self._trips = trips
        self.addresses: set[Value] = set()
        self.guesses: dict[Value, int] = {}
        for op in function.walk():
            if op.name in _VIEWS:
                self._view(op)
        for op in function.walk():
            if op.name in _TILES:
                self._access(op)

    def value(self, argument: Value, promises: Mapping[Value, Promise]) -> int:
        """The guess, moved to the next number that keeps the user's promise."""
        promise = promises.get(argument, Promise())
        number = int(min(max(self.guesses.get(argument, self._trips), promise.low), promise.high))
        number += (promise.residue - number) % promise.modulus
        return number if promise.holds(number) else number - promise.modulus

    def _sources(self, value: Entry, scaled: bool = False) -> Iterator[tuple[Value, bool]]:
        """The block arguments that a value is made of, and whether each is multiplied."""
        pending, seen = [(value, scaled)], set()
        while pending:
            value, scaled = pending.pop()
            if not isinstance(value, Value) or value in seen:
                continue
            seen.add(value)
            op = self._function.producer.get(value)
            if op is None:
                yield value, scaled
            elif op.name.startswith(("arith.", "affine.", "builtin.")):
                scaled |= "mul" in op.name or "div" in op.name or ".rem" in op.name
                pending += [(operand, scaled) for operand in reversed(op.operands)]

    def _guess(self, value: Entry, number: int) -> None:
        for source, _ in self._sources(value):
            self.guesses.setdefault(source, number)

    def _constant(self, entry: Entry) -> int | None:
        if not isinstance(entry, Value):
            return entry
        constant = arith.Constant.of(self._function.producer.get(entry))
        return constant.scalar if constant and isinstance(constant.scalar, int) else None

    def _loop(self, value: Value) -> scf.For | None:
        return scf.For.of(self._function.owner[self._function.block_of[value]])

    def _view(self, op: Op) -> None:
        base, sizes, strides = ktdp.strided(op)
        while added := [source for source, scaled in self._sources(base) if not scaled]:
            if (loop := self._loop(added[0])) is None:
                self.addresses.add(added[0])
                break
            base = dict(zip(loop.carried, loop.initial, strict=True)).get(added[0], loop.lower)
        extents = [self._constant(size) or FREE_EXTENT for size in sizes]
        for size in sizes:
            self._guess(size, FREE_EXTENT)
        for dim, stride in enumerate(strides):
            self._guess(stride, math.prod(extents[dim + 1 :]))

    def _access(self, op: Op) -> None:
        indices: Sequence[Entry]
        tile: Sequence[int | None]
        if op.name == ktdp.ACCESS_TILE:
            view, indices, *_ = ktdp.access_tile(op)
            tile, extents = op.result.type.shape, view.type.shape
        else:
            access = ktdp.tile_access(op)
            indices, tile = access.position, ktdp.block_shape(access.handle.type)
            extents = (None,) * len(tile)
        for index, width, extent in zip(indices, tile, extents, strict=False):
            self._index(index, width or 1, extent or FREE_EXTENT * (width or 1))

    def _index(self, index: Entry, width: int, extent: int) -> None:
        for source, scaled in self._sources(index):
            loop = self._loop(source)
            if loop is None:
                self.guesses.setdefault(source, width if scaled else 0)
            elif source is loop.counter:
                stride = self._constant(loop.step) or (1 if scaled else width)
                self._guess(loop.step, stride)
                self._guess(loop.upper, min(extent, stride * self._trips))
                self._index(loop.lower, width, extent)
