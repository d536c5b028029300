"""What each buffer holds as a kernel runs, in values. Dumps have no SSA names, only addresses."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from planner.errors import InputError
from planner.ir import Value
from planner.targets.spyre.read.graph_ops import GraphBuilder
from planner.targets.spyre.read.opspec.accesses import Access, Box, Frame, Strides
from planner.targets.spyre.shapes import extents

Loops = Sequence[str | None]


class Views:
    """Adds the ops that only line dimensions up. Each is made once, and none is a step."""

    def __init__(self, builder: GraphBuilder) -> None:
        self._builder = builder
        self._made: dict[object, Value] = {}

    def add(self, kind: str, operands: Sequence[Value], **attrs: Any) -> Value:
        key = (kind, tuple(operands), tuple(attrs.items()))
        if key not in self._made:
            name = self._builder.fresh(f"{operands[0].name.partition('.')[0]}.{kind}")
            with self._builder.noting(implicit=kind not in ("concat", "broadcast") or None):
                self._made[key] = self._builder.add(kind, name, operands, attrs=attrs)
        return self._made[key]

    def reshape(self, value: Value, shape: Sequence[int]) -> Value:
        return (
            value
            if extents(value) == tuple(shape)
            else self.add("reshape", [value], shape=(*shape,))
        )

    def transpose(self, value: Value, shape: Sequence[int], order: Sequence[int]) -> Value:
        """Takes the value at `shape`. The result may lack or have dimensions of extent 1."""
        moved = [dim for dim in order if shape[dim] > 1]
        if moved == sorted(moved):
            return value
        return self.add("transpose", [self.reshape(value, shape)], permutation=(*order,))

    def cut(self, value: Value, shape: Sequence[int], box: Box) -> Value:
        if [len(part) for part in box] != list(shape):
            value = self.reshape(value, shape)
        for axis, part in enumerate(box):
            if len(part) != shape[axis]:
                value = self.add("slice", [value], axis=axis, start=part.start, stop=part.stop)
        return value

    def arrange(self, value: Value, have: dict[str, int], wanted: Loops) -> Value:
        """From one dimension for each loop in `have`, to one for each that is `wanted`."""
        order = [list(have).index(name) for name in wanted if name in have]
        value = self.transpose(value, list(have.values()), order)
        return self.reshape(value, [have.get(name or "", 1) for name in wanted])


class Buffer:
    """The boxes written so far, the latest last. `initial` gives what it held on entry."""

    def __init__(
        self, frame: Frame, views: Views, initial: Callable[[], Value] | None = None
    ) -> None:
        self.frame = frame
        self.shape = [1] * frame.rank
        self.pieces: list[tuple[Box, Value]] = []
        self.arrangement = ""
        self._views = views
        self._initial = initial

    @property
    def whole(self) -> Box:
        return tuple(map(range, self.shape))

    def reach(self, box: Box) -> None:
        self.shape = [max(extent, part.stop) for extent, part in zip(self.shape, box, strict=True)]

    def read(self, access: Access, shift: int, wanted: Loops) -> Value:
        box = access.box(self.frame, shift)
        is_full = math.prod(map(len, box)) == math.prod(access.loops.values())
        box = box if is_full else self.whole
        order, offset, strides = self._strides(access, shift, box)
        value = self._views.transpose(self.region(box, access), [*map(len, box)], order)
        loops = {name: access.loops[name] for name in strides}
        if not is_full:
            levels = [math.prod(self.shape), *strides.values(), 1]
            nested = [outer // inner for outer, inner in pairwise(levels)]
            starts = [offset % outer // inner for outer, inner in pairwise(levels)]
            taken = tuple(
                range(s, s + n) for s, n in zip(starts, [*loops.values(), 1], strict=True)
            )
            fits = all(part.stop <= size for part, size in zip(taken, nested, strict=True))
            if math.prod(nested) != levels[0] or not fits:
                raise _unreadable(access)
            value = self._views.cut(value, nested, taken)
        return self._views.arrange(value, loops, wanted)

    def write(self, access: Access, shift: int, value: Value, held: Loops) -> None:
        box = access.box(self.frame, shift)
        if math.prod(map(len, box)) != math.prod(access.loops.values()):
            raise _unreadable(access)
        order, _, strides = self._strides(access, shift, box)
        names = [name for name in held if name in access.loops]
        shape = [access.loops[name or ""] for name in names]
        value = self._views.transpose(value, shape, [names.index(name) for name in strides])
        back = [order.index(dim) for dim in range(len(box))]
        value = self._views.transpose(value, [len(box[dim]) for dim in order], back)
        self.reach(box)
        self.pieces = [piece for piece in self.pieces if not _contains(box, piece[0])]
        self.pieces.append((box, value))

    def _strides(self, access: Access, shift: int, box: Box) -> Strides:
        strides = access.strides(self.frame, shift, box)
        if strides is None:
            raise _unreadable(access)
        return strides

    def region(self, box: Box, reader: Access) -> Value:
        """The elements of a box in row-major order, in whatever shape they came."""
        met = [piece for piece in self.pieces if _meets(piece[0], box)]
        if not met:
            if self._initial is None:
                message = f"this reads a part of {reader.arg.buffer} that no earlier op wrote"
                raise InputError(message, reader.arg.location)
            return self._views.cut(self._initial(), self.shape, box)
        latest, value = met[-1]
        if _contains(latest, box):
            inside = (
                range(b.start - p.start, b.stop - p.start) for b, p in zip(box, latest, strict=True)
            )
            return self._views.cut(value, [*map(len, latest)], tuple(inside))
        axis = next(a for a in range(len(box)) if not _contains(latest[a : a + 1], box[a : a + 1]))
        ends = {end for other, _ in met for end in (other[axis].start, other[axis].stop)}
        cuts = [
            box[axis].start,
            *sorted(end for end in ends if end in box[axis][1:]),
            box[axis].stop,
        ]
        parts = [(*box[:axis], range(*pair), *box[axis + 1 :]) for pair in pairwise(cuts)]
        values = [
            self._views.reshape(self.region(part, reader), [*map(len, part)]) for part in parts
        ]
        return self._views.add("concat", values, axis=axis)


def _contains(outer: Box, inner: Box) -> bool:
    return all(o.start <= i.start and i.stop <= o.stop for o, i in zip(outer, inner, strict=True))


def _meets(one: Box, other: Box) -> bool:
    return all(a.start < b.stop and b.start < a.stop for a, b in zip(one, other, strict=True))


def _unreadable(access: Access) -> InputError:
    message = "these coordinates are no transpose, reshape or slice of their buffer"
    return InputError(message, access.arg.location, "write the kernel as a JSON graph")
