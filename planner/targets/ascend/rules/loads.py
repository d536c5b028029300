"""Loads. Any layout is loaded by whichever modes put the right bytes in its lanes."""

from __future__ import annotations

import itertools
from collections.abc import Container, Iterator, Sequence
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
from planner.targets.ascend.rules.lanewise import blended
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
    """`access` is by class. Its reader, if any, is an earlier load of the same bytes.

    A `packet` is a few scales, for which no more is read than their own block.
    """

    copies = True
    reuses = True

    def __init__(
        self, program: VectorProgram, result: Datum, access: Access, *, packet: bool = False
    ) -> None:
        twins = (
            Reader(step.results[0], step.results[0].first)
            for step in reversed(program.unchanged)
            if isinstance(step, Load)
            and step.access.is_same(access)
            and step.results[0].place in program.place.outwards()
        )
        super().__init__(program.op, [result], list(itertools.islice(twins, 1)))
        self._streaming = streaming(program, access)
        self.access: Access = access
        self.reads, self.depth = access.extent, access.depth
        self._packet = packet
        self._memory, self._dominance = program.memory, program.dominance

    def seeds(self) -> Iterator[Seed]:
        result, access = self.results[0], self.access
        count, width = result.count, result.width
        few = count <= MOST_SINGLES
        if result.count == result.lanes:
            yield Seed(dense(count, width), plain=True)
        else:
            yield Seed(result.holding(dense(result.lanes, width)), spreads=False)
        if few and access.run == 1:
            yield Seed(
                repeated(count, width, isa.lane_count(width)), spreads=count <= 2, plain=True
            )
        yield Seed(access.by_rows(width), spreads=False, plain=True)
        if width == 1:  # Near the end of UB only a gather is left, and it spreads its bytes.
            for layout in (dense(count, width, stride=2), access.by_rows(width, stride=2)):
                yield Seed(layout, spreads=False, plain=True)
        if result.count < result.lanes or (few and access.run == 1):
            yield Seed(repeated(count, width, BLOCK_BYTES // width), spreads=False)
        yield from access.aligned_layouts(width)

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
            site and memory.load(mode, self.access.at(site)).result(site.half) for site in sites
        ]
        return self.lowering(mode.name, Needs(), frame, registers, zeros=zeros)

    def _blocks(self, frame: Layout, living: Layout, offers: Offers) -> Lowering | None:
        found = self.access.block_sites(living)
        if found is None:
            return None
        sites = [entry and entry[0] for entry in found]
        if offers.beat((VSLDB,) * _starts(sites)):
            return None
        slots = not spans_blocks(living)
        name = "group slots (vsldb)" if slots else "strided blocks (vsldb)"
        obstacle = self.access.obstacle(sites, "vsldb", self._memory.vsldb_alignment)
        if not self.is_legal(name, obstacle):
            return None
        registers = [
            entry
            and memory.load_blocks(self.access.at(entry[0]), entry[1], isa.ALL if slots else mask)
            for entry, mask in zip(found, _block_gates(living), strict=True)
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
        streams: dict[tuple[int, int], tuple[Ref, Ref]] = {}
        for site in sites:
            if site is None or site in plain:
                registers.append(site and memory.load(self._memory.loads[NORM], access.at(site)))
                continue
            pointer = access.at(site).pointer()
            state = streams.pop(site[:2], None) or (pointer, memory.open_load(pointer, element))
            node = memory.load_next(*state, element)
            end = site.row, site.column + isa.lane_count(frame.width)
            streams = {end: (node.result(2), node.result(1))}  # Only one is open at a time.
            registers.append(node)
        name, notes = access.stream_terms(sites, f"the load of %{self.results[0].value.name}")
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
            registers.append(node := memory.load_next(state[1], state[0], element))
            state = node.result(1), node.result(2)
        stream = Stream(Recipe([[memory.open_load(start, element), start]]), Recipe(()))
        name, notes = self.access.stream_terms(sites, f"the load of %{self.results[0].value.name}")
        gives = [Held(self.results[0], frame)]
        return Lowering(f"{name}, carried", (), gives, Recipe([registers, state]), notes, stream)

    def _gathered(self, frame: Layout, living: Layout, offers: Offers) -> Lowering | None:
        access, element = self.access, self.access.address.element
        spacing = memory.index_width(frame.width) // frame.width
        in_order = frame in (
            dense(self.results[0].count, frame.width, stride=spacing),
            access.by_rows(frame.width, spacing),
        )
        if not in_order or (spacing > 1 and (living.rows[:, 1::2] >= 0).any()):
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
            registers.append(found and memory.gather(*found, mask, element))
        notes = advice(f"the load of %{self.results[0].value.name}", self.obstacles.get(NORM))
        return self.lowering("gather", Needs(), frame, registers, zeros=spacing, notes=notes)


def _starts(sites: Sites) -> int:
    """How many instructions it takes at least."""
    return len({site[:2] for site in sites if site})


@lru_cache(CACHED)
def _block_gates(living: Layout) -> Sequence[Ref]:
    """By one manual any lane turns a block of `vsldb` on, and by another only its first."""
    blocks = living.rows.reshape(len(living), BLOCKS, -1).copy()
    blocks[:, :, 0] = blocks.max(axis=2)
    return occupancy(Layout(blocks.reshape(living.rows.shape), living.width))


def loaded(program: VectorProgram, vmi: Vmi, lanes: int, element: str) -> Datum:
    if vmi.kind == "broadcast_load":
        result = program.vector(element, Table(np.arange(lanes) // (lanes // vmi.groups)))
        step = Load(program, result, access_of(program, vmi, vmi.groups, 1), packet=True)
    else:
        result = program.vector(element, counting(lanes))
        step = Load(program, result, access_of(program, vmi, lanes, lanes // vmi.groups))
    program.unchanged.append(step)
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
    passthru = program[vmi.passthru] if vmi.passthru else None
    return [
        blended(program, program.mask(vmi.mask), loaded(program, vmi, lanes, element), passthru)
    ]


RULES = dict.fromkeys(
    ("load", "group_load", "broadcast_load", "block_load", "deinterleave_load", "unpack_load"),
    _load,
)
