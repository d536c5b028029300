"""The order of a layout's device dimensions.

By default the dimensions (d0 ... dk) lie as (d1 ... dk-1, sticks of dk, d0, lanes). A layout can
name others to be *outermost*, and the rest follow in that order. For f16 [1, 8, 4096, 128]:

    STANDARD        [8, 4096, 2, 1, 64]
    STANDARD/2      [4096, 8, 2, 1, 64]
    STANDARD/3,0    [2, 1, 8, 4096, 64]

Nearly every op reads any order at no charge, so a `Layout` leaves the order out.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from planner.errors import InputError, Location
from planner.ir import Value
from planner.targets.spyre.layouts.geometry import Geometry, on_device
from planner.targets.spyre.layouts.names import QFP8WT, Layout, label, parse_layout

Outermost = tuple[int, ...]
"""As few dimensions as give the order; none for the default."""


class Ordered(NamedTuple):
    """A layout in one order of its device dimensions."""

    layout: Layout
    outermost: Outermost = ()

    def __str__(self) -> str:
        return f"{self.layout}{_suffix(self.outermost)}"

    def label(self, value: Value) -> str:
        return label(value, self.layout) + _suffix(self.outermost)

    def geometry(self, value: Value) -> Geometry:
        default = on_device(value, self.layout)
        if not self.outermost:
            return default
        *outer, lanes = default.dims
        first = [dim for dim in self.outermost if dim in outer]
        rest = [dim for dim in outer if dim not in first]
        return on_device(value, self.layout, (*first, *rest, lanes))

    def leads_with(self, value: Value, dim: int) -> bool:
        """Whether the elements at each index along a dimension lie together in memory."""
        sizes, dims = self.geometry(value)
        return dim not in dims or math.prod(sizes[: dims.index(dim)]) == 1


def ordered(value: Value, layout: Layout, outermost: Sequence[int]) -> Ordered:
    """Equal orders come out equal, however they are written."""
    wanted = Ordered(layout, tuple(outermost)).geometry(value)
    named = tuple(dim for dim in outermost if dim in wanted.dims)
    shortest_first = (Ordered(layout, named[:count]) for count in range(len(named) + 1))
    return next(found for found in shortest_first if found.geometry(value) == wanted)


def parse_ordered(text: str, value: Value, location: Location | None) -> Ordered:
    """A layout, and after a `/` the dimensions that are outermost."""
    head, slash, tail = text.partition("/")
    layout, rank = parse_layout(head, value, location), len(value.type.shape)
    if not slash:
        return Ordered(layout)
    if layout.arrangement == QFP8WT:
        raise InputError(f"{QFP8WT} has only one order of its dimensions", location)
    numbers = {str(number): number % rank for number in range(-rank, rank)}
    dims = []
    for word in (word.strip() for word in tail.split(",")):
        if word not in numbers:
            message = f"{value.name} has {rank} dimensions, so '{word}' cannot be outermost"
            raise InputError(message, location, "list dimensions after the /, as in STANDARD/2,0")
        if numbers[word] in dims:
            raise InputError(f"the order of {value.name} has dimension {word} twice", location)
        dims.append(numbers[word])
    return ordered(value, layout, dims)


def _suffix(outermost: Outermost) -> str:
    return f"/{','.join(map(str, outermost))}" if outermost else ""
