"""Where each element of a load or a store is, and which instructions' lanes fit that."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from planner.ir import Value
from planner.targets.ascend.facts.addresses import FAR_FETCHED, Addresses, Doubt, Extent, overrun
from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.machine import BLOCK_BYTES, BLOCKS, signless, unsigned
from planner.targets.ascend.hardware.memory import Mode, index_width
from planner.targets.ascend.hardware.pointers import Address
from planner.targets.ascend.hardware.scalars import Scalar
from planner.targets.ascend.hardware.trees import Ref
from planner.targets.ascend.layouts.constants import constant_vector
from planner.targets.ascend.layouts.lanes import (
    CACHED,
    UNDEFINED,
    Ints,
    Layout,
    Table,
    counting,
    dense,
    registers_for,
    slotted,
)
from planner.targets.ascend.read.vmi import Vmi, element_of
from planner.targets.ascend.rules.program import Program
from planner.targets.ascend.rules.steps import Seed

MOST_SINGLES = 16
"""Up to this many elements are worth moving one at a time."""
_LARGEST_BLOCK_STRIDE = (1 << 15) - 1
_LARGEST_NARROW_INDEX = (1 << 16) - BLOCK_BYTES


class Site(NamedTuple):
    """Where an instruction starts, in elements, and how many bytes from there are asked for.

    `half` says which of a pair's registers this is; `step` is the distance between its blocks.
    """

    row: int
    column: int
    wanted: int
    half: int = 0
    step: int = 0


@dataclass(frozen=True)
class Access:
    """Element `e` is `rows[e] * stride + columns[e]` elements past the address.

    With a constant stride there is one row. `run` is how many elements the source has in a row.
    """

    address: Address
    rows: Table
    columns: Table
    stride: Scalar
    run: int
    addresses: Addresses
    name: str
    block_stride: Ref | None = None
    padding: tuple[str, str] | None = None

    @property
    def depth(self) -> int:
        return max(self.address.depth, self.stride.ref.depth)

    @cached_property
    def extent(self) -> Extent:
        columns, size = self.columns.numbers, self.address.size
        span = None if self.rows.numbers.any() else int(np.ptp(columns) + 1) * size
        return Extent(self.address.fact + int(columns.min()) * size, span)

    @cached_property
    def is_one_run(self) -> bool:
        return not self.rows.numbers.any() and self.columns == counting(len(self.columns.numbers))

    def is_same(self, other: Access) -> bool:
        mine, theirs = (
            (a.address.fact, a.address.size, a.stride.fact, a.rows, a.columns)
            for a in (self, other)
        )
        return mine == theirs

    def of(self, lanes: Ints) -> Access:
        return replace(
            self, rows=Table(self.rows.numbers[lanes]), columns=Table(self.columns.numbers[lanes])
        )

    def at(self, site: Site) -> Address:
        return (self.address + self.stride * site.row if site.row else self.address) + site.column

    def by_rows(self, width: int, stride: int = 1) -> Layout:
        """Each row in registers of its own, which can always be moved."""
        count = len(self.columns.numbers)
        return (
            dense(count, width, stride=stride)
            if self.is_one_run
            else slotted(count, width, self.run, stride)
        )

    def aligned_layouts(self, width: int) -> Iterator[Seed]:
        """Those that a paired or a block-strided access moves, beside the contiguous one."""
        count, per_block = len(self.columns.numbers), BLOCK_BYTES // width
        registers = registers_for(count, width)
        if registers > 1:
            yield Seed(dense(count, width, 2).canonical[0], spreads=False)
        if self.run / per_block in (2, 4) and len(self.by_rows(width)) > registers:
            yield Seed(dense(count, width, self.run // per_block, per_block).canonical[0])

    def doubt(
        self, sites: Iterable[Site | None], what: str, alignment: int, footprint: int = 0
    ) -> Doubt | None:
        size = self.address.size
        for site in filter(None, sites):
            fact = self.address.fact + site.column * size
            if site.row:
                fact += self.stride.fact * (site.row * size)
            if alignment > size and not fact.is_multiple_of(alignment):
                if site.column * size % min(alignment, BLOCK_BYTES // 2):
                    return FAR_FETCHED
                beyond = f" + {site.column}" * bool(site.column) + f" in row {site.row}" * bool(
                    site.row
                )
                doubt = self.addresses.misalignment(fact, alignment, what, self.name + beyond)
                return doubt and doubt._replace(padding=None if doubt.promises else self.padding)
            if doubt := overrun(fact, footprint or site.wanted, site.wanted, what):
                return doubt
        return None

    def sites(self, layout: Layout, mode: Mode) -> tuple[Site | None, ...] | None:
        """For each register; None if the mode cannot move one of them."""
        if 0 < mode.width < layout.width:
            return None
        return _sites(layout, self.rows, self.columns, mode)

    def block_sites(self, layout: Layout) -> list[tuple[Site, Ref] | None] | None:
        """For each register, its first block and the stride of its blocks."""
        found: list[tuple[Site, Ref] | None] = []
        for site, across_rows in _block_sites(layout, self.rows, self.columns) or [(None, True)]:
            stride: Ref | None = site and isa.number(site.step, 2)
            if across_rows:
                stride = self._row_stride() if site else None
                if stride is None:
                    return None
            found.append((site, stride) if site and stride else None)
        return found

    def _row_stride(self) -> Ref | None:
        per_block = BLOCK_BYTES // self.address.size
        if self.block_stride or not self.stride.fact.is_multiple_of(per_block):
            return self.block_stride
        return (
            self.stride.divided(per_block).to("i16").ref
            if self.stride.fact.bounds()[0] >= 0
            else None
        )

    def indexed(self, elements: Ints) -> tuple[Address, Ref] | None:
        """An aligned base, and the indices from it of these elements, one for each index lane."""
        used = elements[elements >= 0]
        width, columns = index_width(self.address.size), self.columns.numbers
        row, first = int(self.rows.numbers[used[0]]), int(columns[used].min())
        if (self.rows.numbers[used] != row).any() or (
            width == 2 and np.ptp(columns[used]) > _LARGEST_NARROW_INDEX
        ):
            return None
        base, past = self.at(Site(row, first, 0)).aligned_down()
        start = past.fact.constant
        indices = constant_vector(
            np.where(elements < 0, UNDEFINED, columns[elements] - first + (start or 0)), width
        )
        if start is None:
            indices = isa.with_scalar(
                "vadds", unsigned(width), indices, past.to(signless(width)).ref
            )
        return base, indices


def _bytes_in_memory(
    layout: Layout, rows: Table, columns: Table
) -> Iterable[tuple[Ints, Ints, Ints]]:
    """For each register: its bytes that hold something, and the row and the byte that each is."""
    for held in layout.bytes_held():
        used = np.flatnonzero(held >= 0)
        elements, within = np.divmod(held[used], layout.width)
        yield used, rows.numbers[elements], columns.numbers[elements] * layout.width + within


@lru_cache(CACHED)
def _sites(
    layout: Layout, rows: Table, columns: Table, mode: Mode
) -> tuple[Site | None, ...] | None:
    sites: list[Site | None] = []
    lowest = int(columns.numbers.min()) * layout.width
    for used, row, memory in _bytes_in_memory(layout, rows, columns):
        if not len(used):
            sites.append(None)
            continue
        fitting = []
        for half, bytes_map in enumerate(mode.maps):
            start = int(memory[0] - bytes_map[used[0]])
            fits = (bytes_map[used] >= 0).all() and (memory - bytes_map[used] == start).all()
            if fits and start >= lowest and (row == row[0]).all():
                wanted = int(memory.max()) + 1 - start
                fitting.append(Site(int(row[0]), start // layout.width, wanted, half))
        if not fitting:
            return None
        # Odd lanes are also the even lanes from one element on, but that is never aligned.
        sites.append(max(fitting, key=lambda site: math.gcd(site.column, BLOCK_BYTES)))
    return tuple(sites)


@lru_cache(CACHED)
def _block_sites(
    layout: Layout, rows: Table, columns: Table
) -> list[tuple[Site | None, bool]] | None:
    """With each site, whether its blocks are in successive rows."""
    sites: list[tuple[Site | None, bool]] = []
    lowest = int(columns.numbers.min()) * layout.width
    for used, row, memory in _bytes_in_memory(layout, rows, columns):
        if not len(used):
            sites.append((None, False))
            continue
        block, starts = used // BLOCK_BYTES, memory - used % BLOCK_BYTES
        apart = max(1, int(block[-1] - block[0]))
        step, row_step = int(starts[-1] - starts[0]) // apart, int(row[-1] - row[0]) // apart
        start, first_row = int(starts[0] - block[0] * step), int(row[0] - block[0] * row_step)
        if (
            (starts != start + block * step).any()
            or (row != first_row + block * row_step).any()
            or (row_step, step) != (row_step > 0, step * (row_step == 0))
            or step % BLOCK_BYTES
            or not 0 <= step // BLOCK_BYTES <= _LARGEST_BLOCK_STRIDE
            or start < lowest
            or first_row < 0
        ):
            return None
        wanted = int(memory.max()) + 1 - start
        sites.append(
            (Site(first_row, start // layout.width, wanted, 0, step // BLOCK_BYTES), row_step > 0)
        )
    return sites


def address_of(program: Program, pointer: Value, offset: Value | None) -> Address:
    element = element_of(pointer).name
    base = Address(
        program.scalar(pointer),
        pointer.type.name == "memref",
        element,
        Scalar.of(0),
        program.addresses[pointer],
    )
    return base if offset is None else base + program.integer(offset).to("index")


def _unsigned(blocks: Scalar) -> Scalar:
    count = blocks.to("index")
    return count if count.fact.bounds()[0] >= 0 else count.low_bits(1 << 16)


def access_of(program: Program, vmi: Vmi, count: int, run: int) -> Access:
    """For `count` elements in rows of `run`."""
    assert vmi.pointer is not None
    address, stride, block_stride = (
        address_of(program, vmi.pointer, vmi.offset),
        Scalar.of(run),
        None,
    )
    if vmi.block_stride is not None:
        run = BLOCK_BYTES // address.size
        blocks = program.integer(vmi.block_stride)
        stride, block_stride = _unsigned(blocks) * run, blocks.to("i16").ref
        if vmi.repeat_stride is not None:
            address += _unsigned(program.integer(vmi.repeat_stride)) * run
    elif vmi.stride is not None:
        stride = program.integer(vmi.stride).to("index")
        stride = replace(
            stride,
            fact=program.addresses.promised(stride.fact * address.size).exact_quotient(address.size)
            or stride.fact,
        )
    address = replace(address, fact=program.addresses.promised(address.fact))
    rows, columns = np.divmod(np.arange(count), run)
    if (constant := stride.fact.constant) is not None:
        rows, columns = 0 * rows, rows * constant + columns
    known_base = program.addresses[vmi.pointer].is_multiple_of(BLOCK_BYTES)
    named = vmi.offset if vmi.offset and known_base and address.offset.fact != 0 else vmi.pointer
    name, padding, per_block = f"%{named.name}", None, BLOCK_BYTES // address.size
    modulus, residue = program.addresses[named].congruence()
    if named is vmi.offset and modulus and residue == 0 and modulus % per_block:
        text = f"pad %{vmi.pointer.name} so that {name} is a multiple of {per_block}"
        padding = text, f"{name} % {per_block} == 0"
    return Access(
        address,
        Table(rows),
        Table(columns),
        stride,
        run,
        program.addresses,
        name,
        block_stride,
        padding,
    )


def advice(what: str, doubt: Doubt | None) -> tuple[str, ...]:
    """The promises that would spare a fallback."""
    if doubt is None or not doubt.promises:
        return ()
    flags = " ".join(f'--assume "{promise}"' for promise in doubt.promises)
    return (f"{what} is not proved aligned; {flags} would allow an aligned access",)


def spans_blocks(layout: Layout) -> bool:
    return bool((layout.rows.reshape(len(layout), BLOCKS, -1)[:, 1:] >= 0).any())
