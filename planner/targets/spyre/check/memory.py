"""Device memory. Addresses count elements, and each pointer argument has a region to itself."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from planner.check.linalg.arrays import Array
from planner.errors import DeviceFaultError, InputError, NotCheckedError
from planner.ir import Op, Type
from planner.targets.spyre.check.numbers import Numbers, host_dtype

_REGION_BITS = 40
_PAGE_BITS = 12
_PAGE = 1 << _PAGE_BITS
_POOL = 1 << 16  # The random numbers from which the pages of an `EndlessBuffer` are cut.
_FARTHEST = 1 << 34  # Its table of pages then takes at most 64 MiB.

Offsets = Array | slice
Random = Callable[[Type, tuple[int, ...]], Array]


def address_of(argument: int) -> int:
    return (argument + 1) << _REGION_BITS


def typed(array: Array, type_: Type, name: str) -> Array:
    """A user's array, whose bytes are read as elements if it is `uint8`."""
    dtype = host_dtype(type_)
    if array.dtype.kind in "SUOMm":
        raise InputError(f"{name} does not hold numbers")
    if array.dtype != np.uint8 and array.dtype.kind != "V":
        return array
    if array.nbytes % dtype.itemsize:
        raise InputError(f"{name} has {array.nbytes} bytes, which is no whole number of {dtype}")
    return np.ascontiguousarray(array).view(dtype)


class Buffer:
    """Elements from offset 0 to `len(contents)`."""

    def __init__(self, name: str, type_: Type, contents: Array) -> None:
        self.name = name
        self.type = type_
        self.contents = contents
        self.written = np.zeros(len(contents), bool)

    def read(self, offsets: Offsets, op: Op | None = None) -> Array:
        cells = self._cells(offsets, op)
        return np.array(self.contents[cells])

    def write(self, offsets: Offsets, values: Array, op: Op) -> None:
        cells = self._cells(offsets, op)
        self.contents[cells] = values
        self.written[cells] = True

    def is_written(self, offsets: Offsets) -> bool:
        cells = self._cells(offsets, None)
        return bool(self.written[cells].all())

    def written_offsets(self) -> Array:
        return np.flatnonzero(self.written)

    def _cells(self, offsets: Offsets, op: Op | None) -> Offsets:
        self._check(offsets, len(self.contents), op)
        return offsets

    def _check(self, offsets: Offsets, size: int, op: Op | None) -> int:
        """Gives the last offset."""
        if isinstance(offsets, slice):
            first, last = offsets.start, offsets.stop - 1
        else:
            first, last = offsets.min(initial=0), offsets.max(initial=-1)
        if first < 0 or last >= size:
            raise DeviceFaultError(
                f"this access reaches element {first if first < 0 else last} of {self.name}, "
                f"which has {size}",
                op.location if op else None,
            )
        return int(last)


class EndlessBuffer(Buffer):
    """A buffer of no stated size. A page is filled from `pool` when it is first touched."""

    def __init__(self, name: str, type_: Type, pool: Array) -> None:
        super().__init__(name, type_, pool[:0])
        self._starts = np.lib.stride_tricks.sliding_window_view(pool, _PAGE)
        self._frame_of = np.zeros(0, np.int64)
        self._pages: list[int] = []

    def written_offsets(self) -> Array:
        frames, within = np.divmod(super().written_offsets(), _PAGE)
        return np.array(self._pages, np.int64)[frames] * _PAGE + within

    def _cells(self, offsets: Offsets, op: Op | None) -> Offsets:
        pages_needed = (self._check(offsets, _FARTHEST, op) >> _PAGE_BITS) + 1
        if isinstance(offsets, slice):
            offsets = np.arange(offsets.start, offsets.stop)
        self._frame_of = _grown(self._frame_of, pages_needed, -1)
        pages = offsets >> _PAGE_BITS
        frames = self._frame_of[pages]
        if frames.min(initial=0) < 0:
            self._fill(np.flatnonzero(np.bincount(pages[frames < 0])))
            frames = self._frame_of[pages]
        cells: Array = (frames << _PAGE_BITS) | (offsets & (_PAGE - 1))
        return cells

    def _fill(self, pages: Array) -> None:
        first, end = len(self._pages), len(self._pages) + len(pages)
        self._pages += pages.tolist()
        self._frame_of[pages] = np.arange(first, end)
        self.contents = _grown(self.contents, end * _PAGE, 0)
        self.written = _grown(self.written, end * _PAGE, False)
        salt = zlib.crc32(self.name.encode())
        starts = (pages * 40_503 + salt) % len(self._starts)
        self.contents[first * _PAGE : end * _PAGE] = self._starts[starts].ravel()


def _grown(array: Array, size: int, filler: Any) -> Array:
    if len(array) >= size:
        return array
    return np.concatenate((array, np.full(max(size - len(array), len(array)), filler, array.dtype)))


@dataclass
class Memory:
    """`given` are the contents of pointer arguments, by position.

    All other memory holds what `random` makes. Without that, it may only be read once written.
    """

    numbers: Numbers
    given: dict[int, Array] = field(default_factory=dict)
    random: Random | None = None
    buffers: dict[tuple[str, Type], Buffer] = field(default_factory=dict)

    def locate(
        self, address: int, type_: Type, scratchpad: int | None = None
    ) -> tuple[Buffer, int]:
        """The buffer that holds an address, and the offset in it."""
        half_a_region = 1 << (_REGION_BITS - 1)  # A pointer may have been moved backwards.
        region = (address + half_a_region) >> _REGION_BITS
        if region > 0:
            name = f"arg{region - 1}"
            if any(known == name and other != type_ for known, other in self.buffers):
                raise NotCheckedError(f"not checked: {name} is viewed as two element types")
        else:
            name = "memory" if scratchpad is None else f"the scratchpad of core {scratchpad}"
        return self.buffer(name, type_), address - (region << _REGION_BITS)

    def buffer(self, name: str, type_: Type) -> Buffer:
        if (name, type_) not in self.buffers:
            given = {f"arg{position}": array for position, array in self.given.items()}
            self.buffers[name, type_] = self._new(name, type_, given.get(name))
        return self.buffers[name, type_]

    def read(self, buffer: Buffer, offsets: Offsets, op: Op) -> Array:
        values = buffer.read(offsets, op)
        is_unknown = self.random is None and isinstance(buffer, EndlessBuffer)
        if is_unknown and not buffer.is_written(offsets):
            if buffer.name.startswith("arg"):
                raise InputError(f"the inputs lack {buffer.name}, which is read here", op.location)
            message = "not checked: this reads a fixed address, whose contents no input gives"
            raise NotCheckedError(message, op.location, "`verify` fills such memory at random")
        return values

    def _new(self, name: str, type_: Type, given: Array | None) -> Buffer:
        if given is not None:
            return Buffer(name, type_, self.held(typed(given, type_, name), type_).flatten())
        if self.random is None:
            return EndlessBuffer(name, type_, np.full(_PAGE, self.numbers.undefined(type_)))
        return EndlessBuffer(name, type_, self.held(self.random(type_, (_POOL,)), type_))

    def held(self, host: Array, type_: Type) -> Array:
        """Host numbers as the device holds them."""
        rounded = Numbers().convert(host, type_)
        return self.numbers.convert(rounded, type_) if self.numbers.exact else rounded
