"""Where each element of a load or a store is, and what is proved of its address."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from planner.algebra.integers import Integer
from planner.errors import InputError
from planner.ir import Value
from planner.targets.ascend.facts.addresses import (
    FAR_FETCHED,
    THE_ADDRESS,
    Addresses,
    Extent,
    Obstacle,
)
from planner.targets.ascend.facts.memrefs import is_dense
from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.machine import BLOCK_BYTES, BLOCKS, signless, unsigned
from planner.targets.ascend.hardware.memory import index_width
from planner.targets.ascend.hardware.modes import MemoryUnit, Mode
from planner.targets.ascend.hardware.pointers import Address, Origin, Start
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
from planner.targets.ascend.rules.program import VectorProgram
from planner.targets.ascend.rules.sites import Site, Sites, block_runs, fitting_modes, mode_sites
from planner.targets.ascend.rules.steps import Seed

MOST_SINGLES = 16
"""Up to this many elements are worth a register each, which is half of the register file."""
# A 16-bit index also has to span the way from the aligned base to the first element.
LARGEST_NARROW_INDEX = (1 << 16) - BLOCK_BYTES


class Blocks(NamedTuple):
    """What `vsldb` or `vsstb` is given for one register: its first block, and a stride in those."""

    site: Site
    stride: Ref


@dataclass(eq=False)
class Access:
    """Element `e` is `rows[e] * stride + columns[e]` elements past the address.

    Two groups of three elements, a run-time stride apart, have:

        rows  0 0 0 1 1 1      columns  0 1 2 0 1 2      run  3

    With a constant stride there is one row: 16 gives the columns `0 1 2 16 17 18`. `padding` is
    the change to the source that would align the address.
    """

    origin: Origin
    rows: Table
    columns: Table
    run: int
    addresses: Addresses
    block_stride: Ref | None = None
    padding: tuple[str, str] | None = None

    def __post_init__(self) -> None:
        self.address, self.stride, _ = self.origin
        self.depth = max(self.address.depth, self.stride.ref.depth)
        first, span, self.is_one_run = _reach(self.rows, self.columns)
        size = self.address.size
        self.extent = Extent(self.address.fact + first * size, span and span * size)
        self._is_clear_of_the_end = span is not None and self.addresses.is_clear_of_the_end(
            self.extent.address, span * size
        )

    def kind(self, memory: MemoryUnit) -> Hashable:
        """All that decides how it can be done. None unless a remainder stands for its address."""
        modulus, residue = self.address.fact.congruence()
        if modulus % memory.alignment or not self._is_clear_of_the_end:
            return None
        remainder = residue % memory.alignment
        return self.columns, self.run, self.address.element, remainder, self.padding

    def is_same(self, other: Access) -> bool:
        """Whether each element is provably at the same bytes."""
        return (
            self.columns is other.columns
            and self.rows is other.rows
            and self.address.fact == other.address.fact
            and self.address.size == other.address.size
            and self.stride.fact == other.stride.fact
        )

    def of(self, lanes: Ints) -> Access:
        return replace(
            self, rows=Table(self.rows.numbers[lanes]), columns=Table(self.columns.numbers[lanes])
        )

    def at(self, site: Site) -> Start:
        return Start(site.row, site.column, self.address.element)

    def by_rows(self, width: int, stride: int = 1) -> Layout:
        """Each row in registers of its own, which can always be moved."""
        count = len(self.columns.numbers)
        if self.is_one_run:
            return dense(count, width, stride=stride)
        return slotted(count, width, self.run, stride)

    def indexed_layouts(self, width: int) -> tuple[Layout, Layout]:
        """The two in which it is gathered or scattered. Bytes lie in every second lane."""
        count, spacing = len(self.columns.numbers), index_width(width) // width
        return dense(count, width, stride=spacing), self.by_rows(width, spacing)

    def aligned_layouts(self, width: int) -> Iterator[Seed]:
        """Those that a paired or a block-strided access moves, beside the contiguous one."""
        count, per_block = len(self.columns.numbers), BLOCK_BYTES // width
        registers = registers_for(count, width)
        if registers > 1:
            yield Seed(dense(count, width, 2).canonical[0], spreads=False)
        # If a row is two or four blocks, a register can take the same block of eight rows.
        if self.run in (2 * per_block, 4 * per_block) and len(self.by_rows(width)) > registers:
            yield Seed(dense(count, width, self.run // per_block, per_block).canonical[0])

    def obstacle(
        self, sites: Iterable[Site | None], what: str, alignment: int, footprint: int = 0
    ) -> Obstacle | None:
        """What keeps an instruction, named by `what`, from starting at one of the sites."""
        size = self.address.size
        for site in filter(None, sites):
            fact = self.address.fact + site.column * size
            if site.row:
                fact += self.stride.fact * (site.row * size)
            if alignment > size and not fact.is_multiple_of(alignment):
                return self._misalignment(site, fact, alignment, what)
            if self._is_clear_of_the_end:
                continue
            if obstacle := self.addresses.overrun(
                fact, footprint or site.wanted, site.wanted, what
            ):
                return obstacle
        return None

    def _misalignment(
        self, site: Site, fact: Integer, alignment: int, what: str
    ) -> Obstacle | None:
        if site.column * self.address.size % min(alignment, BLOCK_BYTES // 2):
            return FAR_FETCHED
        where = THE_ADDRESS
        if site.column:
            where += f" + {site.column}"
        if site.row:
            where += f" in row {site.row}"
        obstacle = self.addresses.misalignment(fact, alignment, what, where)
        if obstacle is None or obstacle.promises:
            return obstacle
        return obstacle._replace(padding=self.padding)

    def stream_terms(self, sites: Sites, what: str) -> tuple[str, tuple[str, ...]]:
        """What to call a stream from these sites, and the advice that would spare it."""
        obstacle = self.obstacle(sites, "", BLOCK_BYTES)
        return "unaligned" if obstacle else "stream", advice(what, obstacle)

    def sites(self, layout: Layout, mode: Mode) -> tuple[Site | None, ...] | None:
        """For each register; None if the mode cannot move one of them."""
        return mode_sites(layout, self.rows, self.columns, mode)

    def fitting(self, layout: Layout, modes: Iterable[Mode]) -> Iterable[tuple[Mode, Sites]]:
        """The modes that can move every register, with their sites."""
        return fitting_modes(layout, self.rows, self.columns, tuple(modes))

    def block_sites(self, layout: Layout) -> list[Blocks | None] | None:
        """For each register; None if `vsldb` and `vsstb` cannot move one of them."""
        runs = block_runs(layout, self.rows, self.columns)
        if not runs:
            return None
        found: list[Blocks | None] = []
        for run in runs:
            if run is None:
                found.append(None)
                continue
            stride = self._row_stride() if run.across_rows else isa.number(run.step, 2)
            if stride is None:
                return None
            found.append(Blocks(run.site, stride))
        return found

    def _row_stride(self) -> Ref | None:
        """In blocks. The hardware's stride is a whole number of them, and is not negative."""
        if self.block_stride is not None:
            return self.block_stride
        per_block, fact = BLOCK_BYTES // self.address.size, self.stride.fact
        if not fact.is_multiple_of(per_block) or fact.bounds()[0] < 0:
            return None
        return self.stride.divided(per_block).to("i16").ref

    def indexed(self, elements: Ints) -> tuple[Address | Start, Ref] | None:
        """An aligned base, and the indices from it of these elements, one for each index lane."""
        used = elements[elements >= 0]
        width, columns = index_width(self.address.size), self.columns.numbers
        row, first = int(self.rows.numbers[used[0]]), int(columns[used].min())
        is_one_row = (self.rows.numbers[used] == row).all()  # Indices are constants.
        is_in_reach = width > 2 or np.ptp(columns[used]) <= LARGEST_NARROW_INDEX
        if not (is_one_row and is_in_reach):
            return None
        base, past = self.origin.at(row, first).aligned_down()
        start = past.fact.constant
        distances = columns[elements] - first + (start or 0)
        indices = constant_vector(np.where(elements < 0, UNDEFINED, distances), width)
        if start is not None:
            return Start(row, first - start, base.element), indices
        # How far the first element is from the base shows only at run time.
        shift = past.to(signless(width)).ref
        return base, isa.with_scalar("vadds", unsigned(width), indices, shift)


@lru_cache(CACHED)
def _reach(rows: Table, columns: Table) -> tuple[int, int | None, bool]:
    """The least column; how many from there on, if there is one row; and whether they count up."""
    first, last = int(columns.numbers.min()), int(columns.numbers.max())
    if rows.numbers.any():
        return first, None, False
    return first, last - first + 1, columns is counting(len(columns.numbers))


@lru_cache(CACHED)
def _grid(count: int, run: int, stride: int | None) -> tuple[Table, Table]:
    """The rows and columns of an `Access`. The stride is None unless it is constant."""
    rows, columns = np.divmod(np.arange(count), run)
    if stride is None:
        return Table(rows), Table(columns)
    return Table(0 * rows), Table(rows * stride + columns)


def address_of(program: VectorProgram, pointer: Value, offset: Value | None) -> Address:
    if not is_dense(pointer.type):
        raise InputError(
            f"{program.op.name} needs consecutive elements, but %{pointer.name} is {pointer.type}",
            program.op.location,
            "use a dense memref or a pointer, and give the stride to the op",
        )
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
    """A stride in blocks is an i16 that the hardware reads as unsigned."""
    count = blocks.to("index")
    return count if count.fact.bounds()[0] >= 0 else count.low_bits(1 << 16)


def access_of(program: VectorProgram, vmi: Vmi, count: int, run: int) -> Access:
    """For `count` elements in rows of `run`."""
    assert vmi.pointer is not None
    address = address_of(program, vmi.pointer, vmi.offset)
    stride, block_stride = Scalar.of(run), None
    if vmi.block_stride is not None:
        run = BLOCK_BYTES // address.size
        blocks = program.integer(vmi.block_stride)
        stride, block_stride = _unsigned(blocks) * run, blocks.to("i16").ref
        if vmi.repeat_stride is not None:
            address += _unsigned(program.integer(vmi.repeat_stride)) * run
    elif vmi.stride is not None:
        stride = program.integer(vmi.stride).to("index")
        in_bytes = program.addresses.promised(stride.fact * address.size)
        stride = replace(stride, fact=in_bytes.exact_quotient(address.size) or stride.fact)
    if (fact := program.addresses.promised(address.fact)) is not address.fact:
        address = replace(address, fact=fact)
    rows, columns = _grid(count, run, stride.fact.constant)
    name, padding = _blamed(program, vmi.pointer, vmi.offset, address)
    origin = Origin(address, stride, name)
    return Access(origin, rows, columns, run, program.addresses, block_stride, padding)


def _blamed(
    program: VectorProgram, pointer: Value, offset: Value | None, address: Address
) -> tuple[str, tuple[str, str] | None]:
    """The value that a misalignment is put down to, and the padding that would end it."""
    is_base_aligned = program.addresses[pointer].is_multiple_of(BLOCK_BYTES)
    if offset is None or not is_base_aligned or address.offset.fact == 0:
        return f"%{pointer.name}", None
    name, per_block = f"%{offset.name}", BLOCK_BYTES // address.size
    pitch, residue = program.addresses[offset].congruence()
    if residue or pitch % per_block == 0:  # Padding only lengthens rows that are too short.
        return name, None
    text = f"pad %{pointer.name} so that {name} is a multiple of {per_block}"
    return name, (text, f"{program.addresses.name(offset)} % {per_block} == 0")


def advice(what: str, obstacle: Obstacle | None) -> tuple[str, ...]:
    """The promises that would spare a fallback."""
    if obstacle is None or not obstacle.promises:
        return ()
    flags = " ".join(f'--assume "{promise}"' for promise in obstacle.promises)
    return (f"{what} is not proved aligned; {flags} would allow an aligned access",)


@lru_cache(CACHED)
def spans_blocks(layout: Layout) -> bool:
    """Whether some register holds anything beyond its first block."""
    return bool((layout.rows.reshape(len(layout), BLOCKS, -1)[:, 1:] >= 0).any())
