"""A layout says which element each lane of each register holds.

Here are 128 f32 values `deinterleaved = 2`, and eight scales as one E2B packet:

    0 2 4 ... 126          0 0 0 0 0 0 0 0 1 1 ... 7
    1 3 5 ... 127

The map runs from lane to element because an element may be in many lanes, and a lane in none
(`UNDEFINED`). Elements that are provably equal have one number, so 256 lanes broadcast from those
eight scales and deinterleaved by 4 are the same one register as the packet. A mask's layout is
alike, with a predicate bit for a lane.
"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from planner.targets.ascend.hardware.machine import REGISTER_BYTES

UNDEFINED = -1
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
CACHED = 1 << 14
"""The size of each cache that is keyed by layouts, so that a long search does not grow for ever."""
_TABLES: WeakValueDictionary[tuple[object, ...], Any] = WeakValueDictionary()
_TABLES_LOCK = threading.RLock()


class Table:
    """An array of numbers that can key a cache. Equal ones are one object, and so are read-only."""

    numbers: Ints
    width: int

    def __new__(cls, numbers: NDArray[Any], width: int = 0) -> Self:
        data = numbers.astype(np.int64, copy=False).tobytes()
        key = (cls, width, numbers.shape, data)
        with _TABLES_LOCK:
            table: Self | None = _TABLES.get(key)
            if table is None:
                table = _TABLES[key] = super().__new__(cls)
                table.numbers, table.width = np.ndarray(numbers.shape, np.int64, data), width
        return table

    @cached_property
    def count(self) -> int:
        """One more than its largest number."""
        return int(self.numbers.max()) + 1

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.numbers, self.width)


@lru_cache(CACHED)
def counting(count: int) -> Table:
    return Table(np.arange(count))


class Layout(Table):
    """`rows` has a row for each register, and a column for each lane of `width` bytes."""

    def __new__(cls, rows: NDArray[Any], width: int) -> Self:
        return super().__new__(cls, rows.reshape(-1, REGISTER_BYTES // width), width)

    @cached_property
    def rows(self) -> Ints:
        return self.numbers

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<{len(self)} x b{8 * self.width}: {self.rows[:4, :6].tolist()}>"

    @cached_property
    def elements(self) -> Ints:
        return np.flatnonzero(np.bincount(self.rows[self.rows >= 0]))

    @cached_property
    def contents(self) -> tuple[dict[int, int], ...]:
        """For each register, the first lane of each of its elements."""
        lanes = range(REGISTER_BYTES // self.width)[::-1]
        contents = tuple(dict(zip(row, lanes, strict=True)) for row in self.rows[:, ::-1].tolist())
        for first_lanes in contents:
            first_lanes.pop(UNDEFINED, None)
        return contents

    @cached_property
    def repeats(self) -> bool:
        """Whether some element is in more than one lane."""
        return len(self.elements) < int((self.rows >= 0).sum())

    @cached_property
    def is_splats(self) -> bool:
        """Whether each register has one element in all its lanes."""
        return bool((self.rows == self.rows[:, :1]).all())

    @cached_property
    def occupied(self) -> tuple[bool, ...]:
        return tuple(top >= 0 for top in self.rows.max(axis=1, initial=UNDEFINED).tolist())

    @cached_property
    def canonical(self) -> tuple[Layout, tuple[int | None, ...]]:
        """Without empty or repeated registers, in a fixed order; and where each row went."""
        if len(self) == 1 and self.occupied[0]:
            return self, (0,)
        firsts = self.rows[np.arange(len(self)), (self.rows >= 0).argmax(axis=1)].tolist()
        keys = [(first, row.tobytes()) for first, row in zip(firsts, self.rows, strict=True)]
        row_of = {key: row for row, key in enumerate(keys) if key[0] >= 0}
        place = {key: index for index, key in enumerate(sorted(row_of))}
        places = tuple(map(place.get, keys))
        if places == tuple(range(len(self))):
            return self, places
        return Layout(self.rows[[row_of[key] for key in place]], self.width), places

    def bytes_held(self, is_mask: bool = False) -> Ints:
        """For each byte of each register, which byte of the value it is; for a mask, which bit."""
        if is_mask:
            spread = np.full((len(self), REGISTER_BYTES), UNDEFINED)
            spread[:, :: self.width] = self.rows
            return spread
        return self._bytes

    @cached_property
    def _bytes(self) -> Ints:
        rows = self.rows[:, :, None]
        held = np.where(rows < 0, UNDEFINED, rows * self.width + np.arange(self.width))
        held.flags.writeable = False
        return held.reshape(len(self), REGISTER_BYTES)


def tidy(rows: NDArray[Any], width: int) -> Layout:
    return Layout(rows, width).canonical[0]


@lru_cache(CACHED)
def renumbered(layout: Layout, numbers: Table) -> Layout:
    """Each element `e` replaced by `numbers[e]`, row for row. UNDEFINED there drops it."""
    if numbers is counting(len(numbers.numbers)):
        return layout
    return Layout(np.append(numbers.numbers, UNDEFINED)[layout.rows], layout.width)


def _filled(parts: Sequence[Ints], width: int, stride: int = 1) -> Layout:
    """Each part starts a new register, and has its elements `stride` lanes apart."""
    sizes = [registers_for(len(part) * stride, width) * (REGISTER_BYTES // width) for part in parts]
    lanes, start = np.full(sum(sizes), UNDEFINED), 0
    for part, size in zip(parts, sizes, strict=True):
        lanes[start : start + len(part) * stride : stride] = part
        start += size
    return Layout(lanes, width)


@lru_cache(CACHED)
def dense(count: int, width: int, parts: int = 1, block: int = 1, stride: int = 1) -> Layout:
    """Blocks of elements dealt out to parts, with the registers in VMI's part-major order."""
    elements = np.arange(count)
    part = elements // block % parts
    return _filled([elements[part == p] for p in range(parts)], width, stride)


@lru_cache(CACHED)
def slotted(count: int, width: int, slots: int, stride: int = 1) -> Layout:
    """Each run of `slots` elements starts a new register."""
    elements = np.arange(count)
    return _filled([elements[at : at + slots] for at in range(0, count, slots)], width, stride)


@lru_cache(CACHED)
def repeated(count: int, width: int, times: int) -> Layout:
    return _filled([np.repeat(np.arange(count), times)], width)


@lru_cache(CACHED)
def spread_out(layout: Layout, stride: int) -> Layout:
    """The same lanes `stride` apart, in that many times the registers, but for empty ones."""
    rows = np.full((*layout.rows.shape, stride), UNDEFINED)
    rows[:, :, 0] = layout.rows
    return tidy(rows, layout.width)


def registers_for(count: int, width: int) -> int:
    return -(-count * width // REGISTER_BYTES)


def deinterleavings(count: int, width: int, most_parts: int = 4) -> list[Layout]:
    """Contiguous, and deinterleaved by 2 and 4 where that takes no more registers."""
    least = registers_for(count, width)
    layouts = (
        dense(count, width, parts).canonical[0] for parts in (1, 2, 4) if parts <= most_parts
    )
    return list(dict.fromkeys(layout for layout in layouts if len(layout) == least))
