"""Views of memory, and the tiles of them that loads and stores name."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from planner.check.linalg.affine import grid
from planner.check.linalg.arrays import Array
from planner.errors import DeviceFaultError, NotCheckedError
from planner.ir import Op
from planner.targets.spyre.check.lanes import Hint
from planner.targets.spyre.check.memory import Buffer, Memory, Offsets

Coordinates = tuple[Any, ...]
"""An integer or an array for each dimension; together they broadcast to a tile's shape."""


@dataclass(frozen=True)
class Mapped:
    """`origin` is the index of the first element, as a part of a distributed view.

    `hint` is how memory is permuted, where loads and stores are to undo that.
    """

    buffer: Buffer
    offset: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    origin: tuple[int, ...]
    hint: Hint

    def holds(self, index: Coordinates) -> Any:
        inside: Any = True
        for at, first, size in zip(index, self.origin, self.sizes, strict=True):
            fits = (at >= first) & (at < first + size)
            inside = inside if np.all(fits) else inside & fits
        return inside

    def offsets(self, index: Coordinates, wiring: Array, op: Op) -> Array:
        local = [at - first for at, first in zip(index, self.origin, strict=True)]
        moved = self.hint.positions(local, wiring)
        if any(
            a is not b and np.any(a >= n) for a, b, n in zip(moved, local, self.sizes, strict=True)
        ):
            message = f"not checked: this {self.hint.arrangement} view ends inside a stick group"
            raise NotCheckedError(message, op.location)
        return np.asarray(sum(map(np.multiply, moved, self.strides), self.offset))

    def span(self, box: Sequence[range], wiring: Array) -> slice | None:
        """The offsets of a box, if it lies inside the view and they follow one another."""
        start, count = self.offset, 1
        dims = list(zip(box, self.origin, self.sizes, self.strides, strict=True))
        for part, first, size, stride in reversed(dims):
            is_inside = first <= part.start and part.stop <= first + size
            if not is_inside or (len(part) > 1 and stride != count):
                return None
            start, count = start + (part.start - first) * stride, count * len(part)
        return slice(start, start + count) if self.hint.order(wiring) is None else None


class Elements(NamedTuple):
    """Elements of a view, or of the parts of a distributed one: a box, or any index.

    A `padded` tile reads zeros beyond its view and writes nothing there, as Triton's do.
    """

    parts: tuple[Mapped, ...]
    where: list[range] | Coordinates
    shape: tuple[int, ...]
    padded: bool = False

    def load(self, memory: Memory, wiring: Array, op: Op) -> Array:
        values = np.zeros(math.prod(self.shape), self.parts[0].buffer.contents.dtype)
        for view, offsets, chosen in self._pieces(wiring, op):
            values[chosen] = memory.read(view.buffer, offsets, op)
        return values.reshape(self.shape)

    def store(self, values: Array, wiring: Array, op: Op) -> None:
        flat = np.reshape(values, math.prod(self.shape))
        for view, offsets, chosen in self._pieces(wiring, op):
            view.buffer.write(offsets, flat[chosen], op)

    def _pieces(self, wiring: Array, op: Op) -> Iterator[tuple[Mapped, Offsets, Any]]:
        """Each view that is touched, the offsets there, and which of its elements they are."""
        if isinstance(self.where, list):
            if span := self.parts[0].span(self.where, wiring):
                yield self.parts[0], span, slice(None)
                return
            index = box_index(self.where)
        else:
            index = self.where
        shape = np.broadcast_shapes(*map(np.shape, index))
        missing: Any = np.True_
        for view in self.parts:
            inside = view.holds(index) & missing
            missing = missing & ~inside
            if np.all(inside):
                yield view, view.offsets(index, wiring, op).ravel(), slice(None)
            elif np.any(inside):
                chosen = np.broadcast_to(inside, shape)
                part = tuple(np.broadcast_to(at, shape)[chosen] for at in index)
                yield view, view.offsets(part, wiring, op), chosen.ravel()
        if np.any(missing) and not self.padded:
            message = f"{op.name} reaches beyond its view of sizes {list(self.parts[0].sizes)}"
            raise DeviceFaultError(message, op.location)


def box_index(box: Sequence[range]) -> Coordinates:
    return tuple(at + part.start for at, part in zip(grid([*map(len, box)]), box, strict=True))
