"""Loads. Any layout is loaded by whichever modes put the right bytes in its lanes."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from planner.costs.dominance import Code
from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.hardware import isa, memory
from planner.targets.ascend.hardware.machine import BLOCK_BYTES, BLOCKS, width_of
from planner.targets.ascend.hardware.memory import STREAM_FOOTPRINT, VGATHER2, VLDAS, VLDUS, VSLDB
from planner.targets.ascend.hardware.modes import NORM, Mode
from planner.targets.ascend.hardware.trees import Recipe, Ref
from planner.targets.ascend.layouts.lanes import CACHED, Layout, Table, counting, dense, repeated
from planner.targets.ascend.read.vmi import Vmi, element_of, lanes_of
from planner.targets.ascend.rules.access import (
    MOST_SINGLES,
    Access,
    access_of,
    advice,
    spans_blocks,
)
from planner.targets.ascend.rules.casts import converted
from planner.targets.ascend.rules.moves import dealt
from planner.targets.ascend.rules.offers import Offers
from planner.targets.ascend.rules.program import VectorProgram
from planner.targets.ascend.rules.sites import Site, Sites
from planner.targets.ascend.rules.steps import (
    CARRIED,
    Held,
    Lowering,
    Needs,
    Reader,
    Seed,
    Step,
    Stream,
    inputs,
    occupancy,
)
from planner.targets.ascend.rules.streams import streaming


class Load(Step):
    """`access` has one element for each class of the result's lanes.

    Its reader, if any, is an earlier load of the same bytes.

    A `packet` is a few scales, for which no more is read than their own block.
    """

    may_repeat = True
    reuses_load = True
    goes_by_table = True

    def __init__(
        self,
        program: VectorProgram,
        result: Datum,
        access: Access,
        earlier: Datum | None = None,
        *,
        packet: bool = False,
    ) -> None:
        super().__init__(program.op, [result], [Reader(earlier, earlier.first)] if earlier else [])
        self._streaming = streaming(program, access)
        self.access: Access = access
        self.origin, self.reads, self.depth = access.origin, access.extent, access.depth
        self._packet = packet
        self._memory, self._dominance = program.memory, program.dominance

    @property
    def _subject(self) -> str:
        """What advice calls it."""
        return f"the load of %{self.results[0].value.name}"

    def seeds(self) -> Iterator[Seed]:
        result, access = self.results[0], self.access
        count, width = result.count, result.width
        are_few_scalars = count <= MOST_SINGLES and access.run == 1
        if result.count == result.lanes:
            yield Seed(dense(count, width), plain=True)
        else:
            yield Seed(result.holding(dense(result.lanes, width)), spreads=False)
            yield Seed(dense(count, width), spreads=False)  # One gather may beat a load for each.
        if are_few_scalars:  # A BRC load fills a register with each.
            splats = repeated(count, width, isa.lane_count(width))
            yield Seed(splats, spreads=count <= 2, plain=True)
        has_rows = access.run > 1 and not access.is_one_run  # A store may take those as they come.
        yield Seed(access.by_rows(width), spreads=has_rows, plain=True)
        if width == 1:  # Near the end of UB only a gather is left, and it spreads its bytes.
            for layout in access.indexed_layouts(width):
                yield Seed(layout, spreads=False, plain=True)
        if result.count < result.lanes or are_few_scalars:  # E2B fills a block with each.
            yield Seed(repeated(count, width, BLOCK_BYTES // width), spreads=False)
        yield from access.aligned_layouts(width)

    def kind(self) -> Hashable:
        access = self.access.kind(self._memory)
        if access is None or self._streaming.start is not None:
            return None
        return access, self._packet, self._streaming.obstacle

    def lowerings(self, frame: Layout) -> Iterator[Lowering]:
        living = self.results[0].living(frame)
        for earlier in self.readers:
            needs = Needs()
            yield self.lowering("loaded before", needs, frame, earlier.read(frame, needs))
        offers = Offers(self._dominance)
        for mode, sites in self.access.fitting(living, self._memory.loads.values()):
            offers.add(self._aligned(frame, mode, sites, offers))
        for fallback in (self._blocks, self._mixed, self._streamed, self._carried, self._gathered):
            offers.add(fallback(frame, living, offers))
        yield from offers

    # Each way gives None if it is not legal, or if the offers so far beat the least that it takes.

    def _aligned(self, frame: Layout, mode: Mode, sites: Sites, offers: Offers) -> Lowering | None:
        is_one_block = self._packet and not spans_blocks(dense(self.results[0].count, frame.width))
        if is_one_block and mode.family in (NORM, "BRC_BLK"):
            return None
        zeros = mode.spread if mode.width == frame.width else 1
        if offers.beat((mode.instruction,) * _starts(sites), zeros=zeros):
            return None
        name = f"{mode.instruction.name} {mode.name}"
        obstacle = self.access.obstacle(sites, name, mode.alignment, mode.footprint)
        if not self.is_legal(mode.name, obstacle):
            return None
        registers = [
            memory.load(mode, self.access.at(site)).result(site.half) if site else None
            for site in sites
        ]
        return self.lowering(mode.name, Needs(), frame, registers, zeros=zeros)

    def _blocks(self, frame: Layout, living: Layout, offers: Offers) -> Lowering | None:
        found = self.access.block_sites(living)
        if found is None:
            return None
        sites = [blocks.site if blocks else None for blocks in found]
        if offers.beat((VSLDB,) * _starts(sites)):
            return None
        slots = not spans_blocks(living)
        name = "group slots (vsldb)" if slots else "strided blocks (vsldb)"
        obstacle = self.access.obstacle(sites, "vsldb", self._memory.vsldb_alignment)
        if not self.is_legal(name, obstacle):
            return None
        gates = [isa.ALL] * len(living) if slots else _block_gates(living)
        registers = [
            memory.load_blocks(self.access.at(blocks.site), blocks.stride, gate) if blocks else None
            for blocks, gate in zip(found, gates, strict=True)
        ]
        return self.lowering(name, Needs(), frame, registers)

    def _stream_sites(self, living: Layout, least: Code, offers: Offers) -> Sites | None:
        """Where each register starts. `least` is what a stream takes besides a `vldus` for each."""
        sites = self.access.sites(living, self._memory.loads[NORM])
        if sites is None or offers.beat(least + (VLDUS,) * _starts(sites)):
            return None
        overrun = self.access.obstacle(sites, "vldus", 1, STREAM_FOOTPRINT)
        return sites if self.is_legal("unaligned", self._streaming.obstacle or overrun) else None

    def _mixed(self, frame: Layout, living: Layout, offers: Offers) -> Lowering | None:
        """Plain loads for the registers that are aligned, if only some are."""
        norm = self._memory.loads[NORM]
        sites = self.access.sites(living, norm) or ()
        if len(sites) < 2 or any(kept.name == NORM for kept in offers):
            return None
        plain = {
            site
            for site in filter(None, sites)
            if not self.access.obstacle([site], "vlds", norm.alignment, norm.footprint)
        }
        overrun = self.access.obstacle(sites, "vldus", 1, STREAM_FOOTPRINT)
        if not 0 < len(plain) < _starts(sites) or self._streaming.obstacle or overrun:
            return None
        return self._by_streams(frame, sites, plain)

    def _streamed(self, frame: Layout, living: Layout, offers: Offers) -> Lowering | None:
        sites = self._stream_sites(living, (VLDAS,), offers)
        return None if sites is None else self._by_streams(frame, sites, ())

    def _by_streams(self, frame: Layout, sites: Sites, plain: Container[Site]) -> Lowering:
        """Registers that follow one another share a stream."""
        access, element = self.access, self.access.address.element
        registers: list[Ref | None] = []
        last, end = None, None  # The latest `vldus`, and where its stream now stands.
        for site in sites:
            if site is None:
                registers.append(None)
            elif site in plain:
                registers.append(memory.load(self._memory.loads[NORM], access.at(site)))
            else:
                if last is not None and site.start == end:
                    align, pointer = last.result(1), last.result(2)
                else:
                    pointer = access.at(site).pointer()
                    align = memory.open_load(pointer, element)
                last = memory.load_next(pointer, align, element)
                end = site.row, site.column + isa.lane_count(frame.width)
                registers.append(last)
        name, notes = access.stream_terms(sites, self._subject)
        return self.lowering(name, Needs(), frame, registers, notes=notes)

    def _carried(self, frame: Layout, living: Layout, offers: Offers) -> Lowering | None:
        """One stream for the whole loop, opened before it."""
        start, element = self._streaming.start, self.access.address.element
        if start is None or living != dense(self.results[0].count, frame.width):
            return None
        sites = self._stream_sites(living, (), offers) if (living.rows >= 0).all() else None
        if sites is None:
            return None
        state: Sequence[Ref] = inputs(CARRIED, 2)
        registers = []
        for _ in range(len(frame)):
            align, pointer = state
            node = memory.load_next(pointer, align, element)
            registers.append(node)
            state = node.result(1), node.result(2)
        stream = Stream(Recipe([[memory.open_load(start, element), start]]), Recipe(()))
        name, notes = self.access.stream_terms(sites, self._subject)
        gives = [Held(self.results[0], frame)]
        return Lowering(f"{name}, carried", (), gives, Recipe([registers, state]), notes, stream)

    def _gathered(self, frame: Layout, living: Layout, offers: Offers) -> Lowering | None:
        access, element = self.access, self.access.address.element
        spacing = memory.index_width(frame.width) // frame.width
        if frame not in access.indexed_layouts(frame.width):
            return None
        masks = occupancy(living)
        used = [mask for mask, is_used in zip(masks, living.occupied, strict=True) if is_used]
        if offers.beat((VGATHER2,) * len(used), (), Recipe([used]).shared, spacing):
            return None
        last = Site(0, int(access.columns.numbers.max()), frame.width)
        if not self.is_legal("gather", access.obstacle([last], "vgather2", 1)):
            return None
        registers: list[Ref | None] = []
        for row, is_used, mask in zip(living.rows, living.occupied, masks, strict=True):
            found = access.indexed(row[::spacing]) if is_used else None
            if is_used and found is None:
                return None
            registers.append(memory.gather(*found, mask, element) if found else None)
        against_norm = next((obstacle for name, obstacle in self.obstacles if name == NORM), None)
        notes = advice(self._subject, against_norm)
        return self.lowering("gather", Needs(), frame, registers, zeros=spacing, notes=notes)


def _loaded_before(program: VectorProgram, access: Access) -> Datum | None:
    """The latest load of the same bytes whose registers can be had here."""
    for step in reversed(program.recent_loads):
        is_same = isinstance(step, Load) and step.access.is_same(access)
        if is_same and step.results[0].place in program.place.outwards():
            return step.results[0]
    return None


def _starts(sites: Sites) -> int:
    """How many instructions it takes at least."""
    return len({site.start for site in sites if site})


@lru_cache(CACHED)
def _block_gates(living: Layout) -> Sequence[Ref]:
    """By one manual any lane turns a block of `vsldb` on, and by another only its first."""
    blocks = living.rows.reshape(len(living), BLOCKS, -1).copy()
    blocks[:, :, 0] = blocks.max(axis=2)
    return occupancy(Layout(blocks.reshape(living.rows.shape), living.width))


def loaded(program: VectorProgram, vmi: Vmi, lanes: int, element: str) -> Datum:
    is_packet = vmi.kind == "broadcast_load"
    if is_packet:
        result = program.vector(element, Table(np.arange(lanes) // (lanes // vmi.groups)))
        access = access_of(program, vmi, vmi.groups, 1)
    else:
        result = program.vector(element, counting(lanes))
        access = access_of(program, vmi, lanes, lanes // vmi.groups)
    step = Load(program, result, access, _loaded_before(program, access), packet=is_packet)
    program.recent_loads.append(step)
    return program.add(step)[0]


def _load(program: VectorProgram, vmi: Vmi) -> Sequence[Datum]:
    element, lanes = element_of(vmi.op.result).name, lanes_of(vmi.op.result)
    if vmi.kind == "deinterleave_load":
        return dealt(program, loaded(program, vmi, 2 * lanes, element), 2)
    if vmi.kind == "unpack_load" and vmi.pointer is not None:
        narrow = element_of(vmi.pointer).name
        if width_of(narrow) >= width_of(element):
            raise program.impossible(f"{element} is no wider than {narrow}")
        datum = loaded(program, vmi, lanes, narrow)
        return [converted(program, datum, element, signed=narrow.startswith("s"))]
    return [loaded(program, vmi, lanes, element)]


RULES = dict.fromkeys(("group_load", "broadcast_load", "deinterleave_load", "unpack_load"), _load)
