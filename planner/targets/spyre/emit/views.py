"""Builds the `ktdp` ops that name memory: a dense view at an address, and a tile of a view."""

from __future__ import annotations

import math
from collections.abc import Sequence

from planner.ir import Type, Value
from planner.ir.affine import AffineMap, AffineSet
from planner.ir.attributes import Attributes, Opaque
from planner.ir.builder import Builder
from planner.ir.types import INDEX
from planner.targets.spyre.read import ktdp


def memory_view(
    builder: Builder, address: Value, type_: Type, description: Attributes, name: str
) -> Value:
    """Row-major, in global memory. `description` are further attributes."""
    sizes = tuple(size or 1 for size in type_.shape)
    attributes = {
        "static_sizes": sizes,
        "static_strides": tuple(math.prod(sizes[dim + 1 :]) for dim in range(len(sizes))),
        "coordinate_set": AffineSet.of_shape(sizes),
        "memory_space": Opaque("#ktdp.memory_space<global>"),
        **description,
    }
    return builder.value(ktdp.MEMORY_VIEW, [address], type_, attributes, f"{name}_view")


def access_tile(
    builder: Builder, view: Value, starts: Sequence[Value], sizes: tuple[int, ...], name: str
) -> Value:
    attributes = {
        "access_tile_set": AffineSet.of_shape(sizes),
        "access_tile_order": AffineMap.identity(len(sizes)),
    }
    type_ = Type("!ktdp.access_tile", sizes, INDEX)
    return builder.value(ktdp.ACCESS_TILE, [view, *starts], type_, attributes, f"{name}_tile")
