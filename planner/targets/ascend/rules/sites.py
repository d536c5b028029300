"""Whether an instruction's lanes fit a layout's elements in memory, and where it then starts.

`rows` and `columns` say where each element is, as `Access` explains.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from planner.targets.ascend.hardware.machine import BLOCK_BYTES
from planner.targets.ascend.hardware.modes import Mode
from planner.targets.ascend.layouts.lanes import CACHED, UNDEFINED, Flags, Ints, Layout, Table

_LARGEST_BLOCK_STRIDE = (1 << 15) - 1  # The stride of `vsldb` and `vsstb` is an i16.
_FAR = np.iinfo(np.int64).max


class Site(NamedTuple):
    """Where an instruction starts, in elements, and how many bytes from there are asked for.

    `half` says which of a pair's registers this is.
    """

    row: int
    column: int
    wanted: int
    half: int = 0

    @property
    def start(self) -> tuple[int, int]:
        return self.row, self.column


Sites = Sequence[Site | None]
"""For each register; None for one that holds nothing."""


class BlockRun(NamedTuple):
    """A register's blocks in memory: one in each row, or else `step` blocks apart in one row."""

    site: Site
    across_rows: bool
    step: int


class _Register(NamedTuple):
    """Where a register's data is: from the byte `low` on, in one `row` or else in several.

    `pattern` has, for each of its bytes, how far from `low` it lies. Few patterns are in use.
    """

    row: int | None
    low: int
    pattern: Table


@lru_cache(1)  # Every mode is tried on one layout before the next.
def _in_memory(layout: Layout, rows: Table, columns: Table) -> tuple[Ints, Ints, Flags]:
    """For each byte of each register: its row, its byte in that, and whether it holds anything."""
    held = layout.bytes_held()
    elements, within = np.divmod(held, layout.width)
    return rows.numbers[elements], columns.numbers[elements] * layout.width + within, held >= 0


@lru_cache(1)
def _registers(layout: Layout, rows: Table, columns: Table) -> Sequence[_Register | None]:
    """None for one that holds nothing."""
    row, memory, used = _in_memory(layout, rows, columns)
    first_rows = row.min(axis=1, where=used, initial=_FAR).tolist()
    last_rows = row.max(axis=1, where=used, initial=0).tolist()
    lows = memory.min(axis=1, where=used, initial=_FAR)
    patterns = map(Table, np.where(used, memory - lows[:, None], UNDEFINED))
    found = zip(first_rows, last_rows, lows.tolist(), patterns, strict=True)
    return [
        _Register(first if first == last else None, low, pattern) if pattern.count else None
        for first, last, low, pattern in found
    ]


@lru_cache(CACHED)
def _least(columns: Table) -> int:
    return int(columns.numbers.min())


@lru_cache(CACHED)
def mode_sites(
    layout: Layout, rows: Table, columns: Table, mode: Mode
) -> tuple[Site | None, ...] | None:
    """For each register; None if the mode cannot move one of them."""
    if 0 < mode.width < layout.width:  # It would split an element.
        return None
    sites: list[Site | None] = []
    lowest = _least(columns) * layout.width
    for register in _registers(layout, rows, columns):
        if register is None:
            sites.append(None)
            continue
        row, low, pattern = register
        fitting = [
            Site(row, (low - lead) // layout.width, lead + pattern.count, half)
            for half, lead in _leads(pattern, mode)
            # What lies before the data may be outside UB.
            if row is not None and low - lead >= lowest and (low - lead) % layout.width == 0
        ]
        if not fitting:
            return None
        # Odd lanes are also the even lanes from one element on, but that is never aligned.
        sites.append(max(fitting, key=lambda site: math.gcd(site.column, BLOCK_BYTES)))
    return tuple(sites)


@lru_cache(CACHED)
def _leads(pattern: Table, mode: Mode) -> Sequence[tuple[int, int]]:
    """Each register of a mode that fills a pattern, and how many bytes earlier it starts."""
    used, found = pattern.numbers >= 0, []
    for half, bytes_map in enumerate(mode.maps):
        moved = bytes_map[used]
        leads = moved - pattern.numbers[used]
        if not np.count_nonzero((leads != leads[0]) | (moved < 0)):
            found.append((half, int(leads[0])))
    return found


@lru_cache(CACHED)
def fitting_modes(
    layout: Layout, rows: Table, columns: Table, modes: tuple[Mode, ...]
) -> tuple[tuple[Mode, Sites], ...]:
    found = ((mode, mode_sites(layout, rows, columns, mode)) for mode in modes)
    return tuple((mode, sites) for mode, sites in found if sites is not None)


@lru_cache(CACHED)
def block_runs(layout: Layout, rows: Table, columns: Table) -> list[BlockRun | None] | None:
    """For each register; None if `vsldb` and `vsstb` cannot move one of them."""
    runs: list[BlockRun | None] = []
    lowest = _least(columns) * layout.width
    for row, memory, is_used in zip(*_in_memory(layout, rows, columns), strict=True):
        (used,) = is_used.nonzero()
        run = _block_run(used, row[used], memory[used], lowest, layout.width) if len(used) else None
        if len(used) and run is None:
            return None
        runs.append(run)
    return runs


def _block_run(used: Ints, row: Ints, memory: Ints, lowest: int, width: int) -> BlockRun | None:
    """The hardware moves block `b` of a register at `address + b * stride * 32`."""
    block, starts = used // BLOCK_BYTES, memory - used % BLOCK_BYTES
    apart = max(1, int(block[-1] - block[0]))
    step, row_step = int(starts[-1] - starts[0]) // apart, int(row[-1] - row[0]) // apart
    start, first_row = int(starts[0] - block[0] * step), int(row[0] - block[0] * row_step)
    # Each block keeps its bytes in order, and one stride leads from each to the next.
    is_even = (starts == start + block * step).all() and (row == first_row + block * row_step).all()
    # That stride is a constant within one row, or else the source's own, from row to row.
    is_within_row, is_across_rows = row_step == 0, row_step == 1 and step == 0
    # It counts whole blocks, forwards.
    is_encodable = step % BLOCK_BYTES == 0 and 0 <= step // BLOCK_BYTES <= _LARGEST_BLOCK_STRIDE
    # Block 0 has an address even if it holds nothing, and that must not lie before the data.
    is_inside = start >= lowest and first_row >= 0
    if not (is_even and (is_within_row or is_across_rows) and is_encodable and is_inside):
        return None
    site = Site(first_row, start // width, int(memory.max()) + 1 - start)
    return BlockRun(site, is_across_rows, step // BLOCK_BYTES)
