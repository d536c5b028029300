"""Recovers logical tensors from device coordinates.

A buffer's *frame* is its device array with the sticks and the lanes joined into one dimension. An
access is probed at some points of its op's loops. Where those points land in the frame shows which
box it touches, and which transpose, reshape or slice of that box the op sees.
"""

from __future__ import annotations

import math
import random
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice, permutations
from typing import NamedTuple

from planner.errors import InputError
from planner.targets.spyre.layouts.names import NO_DIM, QFP8WT
from planner.targets.spyre.read.opspec.dump import TensorArg
from planner.targets.spyre.read.opspec.expressions import ROW

Box = tuple[range, ...]
# Coordinates wrap at the end of a stick of 32, 64 or 128 lanes, so each loop is probed there.
_EDGES = (1, 2, 3, 31, 32, 33, 63, 64, 65, 127, 128)
_RANDOM_PROBES = 12  # These move all loops at once.
_MOST_ORDERS = math.factorial(6)  # Every order of up to six dimensions.


class Frame(NamedTuple):
    """`dims` has the logical dimension that each device dimension walks, or NO_DIM."""

    sizes: tuple[int, ...]
    dims: tuple[int, ...]

    @property
    def rank(self) -> int:
        return max(self.dims) + 1

    @property
    def stick(self) -> int | None:
        return None if self.dims[-1] == NO_DIM else self.dims[-1]

    def locate(self, address: int) -> tuple[int, ...]:
        index, scale = [0] * self.rank, [1] * self.rank
        for size, dim in zip(self.sizes[::-1], self.dims[::-1], strict=True):
            address, digit = divmod(address, size)
            if dim != NO_DIM:
                index[dim] += digit * scale[dim]
                scale[dim] *= size
        return tuple(index)

    def is_like(self, other: Frame) -> bool:
        """The same array, whatever dimensions of extent 1 either has."""

        def essence(frame: Frame) -> list[tuple[int, bool]]:
            pairs = zip(*frame, strict=True)
            return [(size, dim == frame.stick) for size, dim in pairs if size > 1]

        return essence(self) == essence(other)


class Strides(NamedTuple):
    """With a box's dimensions in `order` and flattened, each loop has one constant stride."""

    order: tuple[int, ...]
    offset: int
    strides: dict[str, int]


class Access:
    """One TensorArg under its op's loops. `loops` are those that it moves with."""

    def __init__(self, arg: TensorArg, extents: Mapping[str, int]) -> None:
        self.arg = arg
        self._extents = dict(extents)
        for size, coordinate in zip(arg.sizes, arg.coordinates, strict=True):
            if ROW in coordinate.symbols:
                self._extents[ROW] = size
        self._origin = dict.fromkeys(self._extents, 0)
        self.start = self.address({})
        self.loops = {
            name: extent
            for name, extent in self._extents.items()
            if extent > 1 and self.start != self.address({name: 1})
        }

    def address(self, point: Mapping[str, int]) -> int:
        values, total = {**self._origin, **point}, 0
        for size, coordinate in zip(self.arg.sizes, self.arg.coordinates, strict=True):
            total = total * size + coordinate(values)
        return total

    @cached_property
    def probes(self) -> list[tuple[dict[str, int], int]]:
        """Points with their addresses: the origin, the far corner, and others."""
        points: list[dict[str, int]] = [{}, {name: n - 1 for name, n in self.loops.items()}]
        for name, extent in self.loops.items():
            points += [{name: step} for step in (*_EDGES, extent - 1) if step < extent]
        choose = random.Random(0).randrange
        points += [
            {name: choose(n) for name, n in self.loops.items()} for _ in range(_RANDOM_PROBES)
        ]
        return [(point, self.address(point)) for point in points]

    @property
    def stick_loop(self) -> str | None:
        return next(
            (name for name in self.arg.coordinates[-1].symbols[::-1] if name in self.loops), None
        )

    @property
    def row_loop(self) -> str | None:
        """A stick of QFP8WT is [2, 64]: this loop runs over its rows."""
        if self.arg.arrangement != QFP8WT or self.arg.sizes[-2:-1] != (2,):
            return None
        return next((name for name in self.arg.coordinates[-2].symbols if name in self.loops), None)

    def frame(self, host_strides: Sequence[int] | None = None) -> Frame:
        """Dimensions come in the host's order if that is known, and else in the loops'."""
        sizes, coordinates, stick = self.arg.sizes, self.arg.coordinates, self.stick_loop
        last, names = len(sizes) - 1, list(self._extents)
        counting = [axis for axis in range(last) if stick in coordinates[axis].symbols]
        sticks = next((a for a in counting if self._counts_sticks(a)), None)
        axes = [axis for axis in range(last) if sizes[axis] > 1 and axis != sticks]
        if stick is not None:
            axes.append(last)
        pairs = next((a for a in axes if self.row_loop in coordinates[a].symbols), last - 1)
        if pairs != last - 1:
            axes.remove(last - 1)

        def place(axis: int) -> float:
            if self.row_loop and axis in (pairs, last):
                return math.inf
            if host_strides is not None:
                return -host_strides[axis]
            moving = [
                name for name in coordinates[axis].symbols if name in self.loops and name != ROW
            ]
            return min(map(names.index, moving), default=-1)

        number = {axis: dim for dim, axis in enumerate(sorted(axes, key=place))}
        if sticks is not None:
            number[sticks] = number[last]
        if pairs != last - 1:
            number[last - 1] = number[pairs]
        return Frame(sizes, tuple(number.get(axis, NO_DIM) for axis in range(len(sizes))))

    def _counts_sticks(self, axis: int) -> bool:
        coordinate, stick = self.arg.coordinates[axis], self.stick_loop or ""
        return (
            coordinate({**self._origin, stick: self.arg.sizes[-1]}) == coordinate(self._origin) + 1
        )

    def box(self, frame: Frame, shift: int) -> Box:
        """The smallest box round all that the access touches, `shift` addresses further on."""
        addresses = [address + shift for _, address in self.probes]
        if min(addresses) < 0 or max(addresses) >= math.prod(frame.sizes):
            message = f"these coordinates leave the device array {list(frame.sizes)}"
            raise InputError(message, self.arg.location)
        indices = zip(*map(frame.locate, addresses), strict=True)
        return tuple(range(min(column), max(column) + 1) for column in indices)

    def strides(self, frame: Frame, shift: int, box: Box) -> Strides | None:
        located = [(point, frame.locate(address + shift)) for point, address in self.probes]
        for order in islice(permutations(range(len(box))), _MOST_ORDERS):

            def flat(index: Sequence[int], order: Sequence[int] = order) -> int:
                total = 0
                for dim in order:
                    total = total * len(box[dim]) + index[dim] - box[dim].start
                return total

            offset = flat(located[0][1])
            strides = {
                name: flat(frame.locate(self.address({name: 1}) + shift)) - offset
                for name in self.loops
            }
            if all(stride > 0 for stride in strides.values()) and all(
                flat(index) == offset + sum(strides[name] * n for name, n in point.items())
                for point, index in located
            ):
                return Strides(order, offset, dict(sorted(strides.items(), key=lambda x: -x[1])))
        return None
