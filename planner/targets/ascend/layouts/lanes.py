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
        return tuple(
            {row[lane]: lane for lane in reversed(range(len(row))) if row[lane] >= 0}
            for row in self.rows.tolist()
        )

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
        firsts = self.rows[np.arange(len(self)), (self.rows >= 0).argmax(axis=1)].tolist()
        keys = [
            (first, row.tobytes()) if first >= 0 else None
            for first, row in zip(firsts, self.rows, strict=True)
        ]
        kept = sorted({key for key in keys if key})
        place = {key: index for index, key in enumerate(kept)}
        rows = self.rows[[keys.index(key) for key in kept]]
        return Layout(rows, self.width), tuple(place[key] if key else None for key in keys)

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
    return Layout(np.append(numbers.numbers, UNDEFINED)[layout.rows], layout.width)


def _chunked(lanes: Ints, width: int) -> Ints:
    per_register = REGISTER_BYTES // width
    padding = np.full(-len(lanes) % per_register, UNDEFINED)
    return np.concatenate([lanes, padding]).reshape(-1, per_register)


def _strided(elements: Ints, stride: int) -> Ints:
    lanes = np.full(max(0, (len(elements) - 1) * stride + 1), UNDEFINED)
    lanes[::stride] = elements
    return lanes


@lru_cache(CACHED)
def dense(count: int, width: int, parts: int = 1, block: int = 1, stride: int = 1) -> Layout:
    """Blocks of elements dealt out to parts, with the registers in VMI's part-major order."""
    elements = np.arange(count)
    part = elements // block % parts
    rows = [_chunked(_strided(elements[part == p], stride), width) for p in range(parts)]
    return Layout(np.concatenate(rows), width)


@lru_cache(CACHED)
def slotted(count: int, width: int, slots: int, stride: int = 1) -> Layout:
    """Each run of `slots` elements starts a new register."""
    runs = (np.arange(at, min(at + slots, count)) for at in range(0, count, slots))
    return Layout(np.concatenate([_chunked(_strided(r, stride), width) for r in runs]), width)


@lru_cache(CACHED)
def repeated(count: int, width: int, times: int) -> Layout:
    return Layout(_chunked(np.repeat(np.arange(count), times), width), width)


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
