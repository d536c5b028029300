"""A kernel's arguments: their logical shapes and layouts, from the header or from their uses."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from planner.errors import InputError, Notice
from planner.ir import Type, Value
from planner.targets.spyre.layouts.names import EXX2, NO_DIM, QFP8WT, STANDARD, parse_layout
from planner.targets.spyre.read.opspec.accesses import Access, Frame
from planner.targets.spyre.read.opspec.buffers import Buffer, Views
from planner.targets.spyre.read.opspec.dump import Host


class Argument:
    """`uses` are all its accesses, each with the shift of one trip of the loops round it."""

    def __init__(
        self, uses: Sequence[tuple[Access, int]], host: Host | None, views: Views, is_pair: bool
    ) -> None:
        accesses = [access for access, _ in uses]
        self.first = next((access for access in accesses if access.stick_loop), accesses[0])
        self.name = f"arg{self.first.arg.buffer}"
        self.value: Value | None = None
        self._is_pair = is_pair
        self._views = views
        tags = [access.arg.arrangement for access in accesses]
        if host:
            tags.append(host.arrangement)
        self._tags = [tag for tag in dict.fromkeys(tags) if tag]
        self.arrangement = next((tag for tag in self._tags if tag != STANDARD), STANDARD)
        self.buffer = Buffer(self.first.frame(self._host_strides(host)), views, self._on_entry)
        for access, shift in uses:
            self.buffer.reach(access.box(self.buffer.frame, shift))
        self._shape, self._dims = self._logical(host)

    def warnings(self) -> list[Notice]:
        message = (
            f"{self.name} is recorded as {' and as '.join(self._tags)}; {self.arrangement} is taken"
        )
        return [Notice(message, self.first.arg.location)] if len(self._tags) > 1 else []

    def _host_strides(self, host: Host | None) -> list[int]:
        """For each device dimension. With no header, torch-spyre's default order is assumed."""
        sizes = self.first.arg.sizes
        if host is None or [n for n in host.sizes if n > 1] != [n for n in sizes if n > 1]:
            guessed, dims = [*range(len(sizes), 0, -1)], self.first.frame().dims
            if len(sizes) > 2 and dims[-3] in (NO_DIM, dims[-1]):
                guessed[-2] = len(sizes) + 1  # What lies between sticks and lanes is dimension 0.
            return guessed
        if len(host.strides) != len(host.sizes):
            raise InputError(
                f"the stride_map of {self.name} does not fit its device_size",
                self.first.arg.location,
            )
        strides = iter(s for s, n in zip(host.strides, host.sizes, strict=True) if n > 1)
        return [next(strides) if size > 1 else 0 for size in sizes]

    def _logical(self, host: Host | None) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The host's shape where it fits the device array, and else as much as the ops touch."""
        frame, buffer = self.buffer.frame, self.buffer
        room = [
            math.prod(n for n, d in zip(*frame, strict=True) if d == dim)
            for dim in range(frame.rank)
        ]
        buffer.shape = [buffer.shape[d] if d == frame.stick else n for d, n in enumerate(room)]
        if frame.stick is not None and room[frame.stick] - buffer.shape[frame.stick] >= 64:
            buffer.shape[frame.stick] = room[frame.stick]
        real = [dim for dim, extent in enumerate(host.shape) if extent > 1] if host else []
        if host and len(real) == frame.rank:
            shape = [host.shape[dim] for dim in real]
            pairs = enumerate(zip(shape, room, strict=True))
            if all(n == most or (d == frame.stick and n < most) for d, (n, most) in pairs):
                buffer.shape = shape
                return host.shape, tuple(NO_DIM if d == NO_DIM else real[d] for d in frame.dims)
        return tuple(buffer.shape), frame.dims

    def attributes(self, value: Value) -> dict[str, Any]:
        """torch-spyre also tags LayerNorm's plain scale as EXX2."""
        is_pair = bool(value.attributes.get("pair"))
        arrangement = EXX2 if is_pair else self.arrangement.replace(EXX2, STANDARD)
        stick = Frame((), self._dims).stick
        layout = parse_layout(arrangement, value, self.first.arg.location, stick)
        dims = self._dims if self._dims.count(self._dims[-1]) > 1 else (self._dims[-1], *self._dims)
        order = {} if arrangement == QFP8WT else {"device_dims": dims}
        return {"layout": str(layout), **order, **({"pair": True} if is_pair else {})}

    def _on_entry(self) -> Value:
        if self.value is None:
            type_ = Type("tensor", self._shape, self.first.arg.dtype)
            bare = Value(self.name, type_, attributes={"pair": self._is_pair})
            self.value = Value(self.name, type_, self.first.arg.location, self.attributes(bare))
        return self.value

    def on_exit(self) -> Value:
        return self._views.reshape(self.buffer.region(self.buffer.whole, self.first), self._shape)
