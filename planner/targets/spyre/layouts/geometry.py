"""The array that holds a value in a layout: its sticks, its padding and its bytes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from planner.ir import Value
from planner.targets.spyre.layouts.affine import ZERO, Subscript
from planner.targets.spyre.layouts.names import (
    DL16_TO_FP32,
    EXX2,
    FP32_TO_DL16,
    NO_DIM,
    QFP8CH,
    QFP8WT,
    SPARSE,
    STANDARD,
    Layout,
    element,
    lane_bits,
)
from planner.targets.spyre.layouts.wiring import GROUP
from planner.targets.spyre.shapes import extents

STICK_BYTES = 128
STAGGER = {16: FP32_TO_DL16, 32: DL16_TO_FP32}


def lanes(value: Value) -> int:
    return STICK_BYTES * 8 // lane_bits(value)


def group(value: Value, layout: Layout) -> int:
    """The elements along the stick dimension that cannot be parted."""
    return GROUP if layout.staggered or layout.arrangement == QFP8WT else lanes(value)


def is_pair(value: Value) -> bool:
    return bool(value.attributes.get("pair"))


def sparse(value: Value) -> Layout:
    return Layout(EXX2, None) if is_pair(value) else SPARSE


def standard_layouts(value: Value) -> list[Layout]:
    """The default first."""
    shape = () if is_pair(value) else extents(value)
    dims = [dim for dim in reversed(range(len(shape))) if shape[dim] > 1]
    return [*(Layout(STANDARD, dim) for dim in dims), sparse(value)]


def all_layouts(value: Value) -> list[Layout]:
    layouts, rank = standard_layouts(value), len(value.type.shape)
    if lane_bits(value) in STAGGER:
        return layouts + [Layout(STAGGER[lane_bits(value)], x.stick) for x in layouts[:-1]]
    if element(value).is_float:
        layouts += [Layout(QFP8CH, dim) for dim in reversed(range(rank))]
        if rank > 1:
            layouts.append(Layout(QFP8WT, rank - 1))
    return layouts


def padded_extent(value: Value, layout: Layout) -> int:
    """The positions along the stick dimension, padding included."""
    if layout.stick is None:
        return lanes(value)
    size = group(value, layout)
    return -(-extents(value)[layout.stick] // size) * size


def is_whole(value: Value, layout: Layout) -> bool:
    """Whether the layout fits in the value's logical shape: nothing is moved into padding."""
    if layout.arrangement in (STANDARD, EXX2) or layout.stick is None:
        return True
    return padded_extent(value, layout) == extents(value)[layout.stick]


@lru_cache(maxsize=1024)  # Every candidate asks this of each of its values.
def stored_bytes(value: Value, layout: Layout) -> int:
    shape = list(extents(value))
    if layout.stick is not None:
        del shape[layout.stick]
    if layout.arrangement == QFP8WT:
        shape[-1] += shape[-1] % 2
    return math.prod(shape) * padded_extent(value, layout) * lane_bits(value) // 8


class Geometry(NamedTuple):
    """A dense array. `dims` has the logical dimension that each of its own walks, or NO_DIM.

    The stick dimension appears twice, as sticks and as lanes: f16 [4, 128] has the sizes
    (2, 4, 64) and the dims (1, 0, 1).
    """

    sizes: tuple[int, ...]
    dims: tuple[int, ...]

    def positions(self, counters: Sequence[Subscript], rank: int) -> list[Subscript]:
        """The position along each logical dimension, at one place in the array."""
        positions = [ZERO] * rank
        for counter, size, dim in zip(counters, self.sizes, self.dims, strict=True):
            if dim != NO_DIM:
                positions[dim] = positions[dim] * size + counter
        return positions

    def place(self, positions: Sequence[Subscript]) -> list[Subscript]:
        """The inverse of `positions`. A sparse value is found in lane 0."""
        return list(_place(self, tuple(positions)))


@lru_cache(maxsize=1024)  # The layers of a network repeat their shapes.
def _place(geometry: Geometry, positions: tuple[Subscript, ...]) -> tuple[Subscript, ...]:
    (sizes, dims), left, place = geometry, list(positions), []
    for axis in reversed(range(len(dims))):
        dim, size = dims[axis], sizes[axis]
        index = ZERO if dim == NO_DIM else left[dim]
        if dim != NO_DIM and dim in dims[:axis]:
            left[dim], index = index // size, index % size
        place.append(index.within(size))
    return tuple(reversed(place))


def on_device(value: Value, layout: Layout, dims: Sequence[int] | None = None) -> Geometry:
    """By default in torch-spyre's order: (d1 ... dk-1, sticks of dk, d0, lanes)."""
    shape, stick = extents(value), NO_DIM if layout.stick is None else layout.stick
    others = [dim for dim in range(len(shape)) if dim != stick]
    if stick == NO_DIM and shape[-1:] == (1,):
        others.pop()
    if layout.arrangement == QFP8WT:
        *outer, row = others
        counts = (padded_extent(value, layout) // GROUP, -(-shape[row] // 2), GROUP, 2)
        return Geometry((*(shape[d] for d in outer), *counts), (*outer, stick, row, stick, row))
    dims = tuple(dims or (*others[1:], stick, *others[:1], stick))
    sticks = padded_extent(value, layout) // lanes(value)
    size_of = {**dict(enumerate(shape)), stick: sticks, NO_DIM: 1}
    return Geometry((*(size_of[dim] for dim in dims[:-1]), lanes(value)), dims)


def on_logical_shape(value: Value, layout: Layout) -> Geometry:
    """MLIR keeps its shapes; only a stagger that spills into padding widens one."""
    sizes = list(extents(value))
    if layout.stick is not None and not is_whole(value, layout):
        sizes[layout.stick] = padded_extent(value, layout)
    return Geometry(tuple(sizes), tuple(range(len(sizes))))
