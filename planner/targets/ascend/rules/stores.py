"""Stores. Nothing but the active elements is ever written."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import compress

import numpy as np

from planner.targets.ascend.facts.data import Datum, kept
from planner.targets.ascend.hardware import isa, memory
from planner.targets.ascend.hardware.machine import BLOCK_BYTES
from planner.targets.ascend.hardware.memory import VSCATTER, VSSTB
from planner.targets.ascend.hardware.modes import NORM, Mode
from planner.targets.ascend.hardware.trees import OpNode, Recipe, Ref
from planner.targets.ascend.layouts.lanes import (
    CACHED,
    Flags,
    Ints,
    Layout,
    dense,
    renumbered,
    slotted,
)
from planner.targets.ascend.layouts.prefixes import leading
from planner.targets.ascend.read.vmi import Vmi, element_of, lanes_of
from planner.targets.ascend.rules.access import MOST_SINGLES, Access, access_of
from planner.targets.ascend.rules.moves import viewed, woven
from planner.targets.ascend.rules.offers import Offers
from planner.targets.ascend.rules.program import VectorProgram
from planner.targets.ascend.rules.retyping import resized
from planner.targets.ascend.rules.sites import Site, Sites
from planner.targets.ascend.rules.steps import (
    CARRIED,
    Lowering,
    Needs,
    Reader,
    Seed,
    Step,
    Stream,
    effect,
    inputs,
    occupancy,
)
from planner.targets.ascend.rules.streams import streaming


class Store(Step):
    """A frame is a layout of the value's logical lanes. A constant mask just leaves lanes out."""

    may_hoist = False
    goes_by_table = True

    def __init__(
        self, program: VectorProgram, value: Datum, mask: Datum | None, access: Access
    ) -> None:
        self._value = Reader(value)
        self._mask = Reader(mask) if mask is not None and mask.pattern is None else None
        super().__init__(program.op, [], [self._value, *filter(None, [self._mask])])
        self.access, self.origin, self.writes = access, access.origin, access.extent
        self._streaming = streaming(program, access)
        self._active = np.ones(value.lanes, bool) if mask is None else Reader(mask).active
        places = access.rows.numbers * (1 << 32) + access.columns.numbers  # One number for both.
        has_clashes = not access.is_one_run and len(np.unique(places)) < len(places)
        if self._mask is None and has_clashes:
            self._active = _last_writers(places, self._active)
        self._overlaps = self._mask is not None and has_clashes
        self._written = kept(self._active)
        self._memory, self._dominance = program.memory, program.dominance

    def demand(self) -> None:
        for reader in self.readers:
            reader.demand(self._active)

    def seeds(self) -> Iterator[Seed]:
        lanes, width = self._value.datum.lanes, self._value.datum.width
        by_rows = self.access.by_rows(width)
        yield Seed(dense(lanes, width), plain=True)
        yield Seed(by_rows, spreads=False, plain=True)
        if 1 < lanes <= MOST_SINGLES:
            yield Seed(slotted(lanes, width, 1), spreads=False)
        may_scatter = self._mask or self._written or self._streaming.obstacle
        if width == 1 and (may_scatter or by_rows != dense(lanes, width)):
            for layout in self.access.indexed_layouts(width):
                yield Seed(layout, spreads=False, plain=True)
        yield from self.access.aligned_layouts(width)

    def frames(self, datum: Datum, layout: Layout) -> Iterator[Layout]:
        if layout.width == self._value.datum.width:
            yield from (frame for frame in super().frames(datum, layout) if not frame.repeats)

    def kind(self) -> Hashable:
        access = self.access.kind(self._memory)
        if access is None or self._streaming.start is not None:
            return None
        return access, self._written, self._streaming.obstacle

    def lowerings(self, frame: Layout) -> Iterator[Lowering]:
        written = frame if self._written is None else renumbered(frame, self._written)
        if not any(written.occupied):
            yield effect("nothing to store", Needs(), ())
            return
        if self._overlaps and frame not in (self.access.by_rows(frame.width, s) for s in (1, 2)):
            return  # Rows that overlap under a run-time mask must be stored one after another.
        offers = Offers(self._dominance)
        for mode, sites in self.access.fitting(written, self._memory.stores.values()):
            offers.add(self._aligned(frame, written, mode, sites))
        offers.add(self._blocks(frame, written, offers))
        offers.add(self._streamed(frame, written))
        offers.add(self._carried(frame, written))
        offers.add(self._scattered(frame, written, offers))
        yield from offers

    def _gates(self, frame: Layout, written: Layout, width: int, needs: Needs) -> Sequence[Ref]:
        """The predicates, of lanes `width` bytes wide, for just the written elements."""
        if self._mask is None:
            return occupancy(_widened(written, width))
        return self._mask.read(_widened(frame, width), needs, exact=True)

    def _aligned(self, frame: Layout, written: Layout, mode: Mode, sites: Sites) -> Lowering | None:
        unit = (mode.width or frame.width) // frame.width
        unmasked = not mode.masked
        # A predicate bit governs one element of the mode, which may be several of the frame's.
        if _splits(written, unit) or (self._mask and (unmasked or unit > 1)):
            return None
        needs = Needs()
        groups: dict[tuple[int, int], list[int]] = {}  # The registers of each instruction.
        for row, site in enumerate(sites):
            if site is not None:
                groups.setdefault(site.start if mode.is_pair else (row, 0), []).append(row)
        if unmasked and not all(_fills(mode, written, sites, rows) for rows in groups.values()):
            return None
        name = f"{mode.instruction.name} {mode.name}"
        if not self.is_legal(mode.name, self.access.obstacle(sites, name, mode.alignment)):
            return None
        registers = self._value.read(frame, needs)
        width = memory.predicate_width(mode, frame.width)
        gates = [isa.ALL] * len(frame) if unmasked else self._gates(frame, written, width, needs)
        nodes = []
        for rows in groups.values():
            halves = sorted((site.half, row, site) for row in rows if (site := sites[row]))
            _, _, first = halves[0]
            stored = [registers[row] for _, row, _ in halves]
            nodes.append(memory.store(mode, stored, self.access.at(first), gates[rows[0]]))
        return effect(mode.name, needs, nodes)

    def _blocks(self, frame: Layout, written: Layout, offers: Offers) -> Lowering | None:
        """Manuals disagree on a partly active block, so only whole ones are stored this way."""
        found = None if self._mask else self.access.block_sites(written)
        if found is None or _splits(written, BLOCK_BYTES // frame.width):
            return None
        name = "strided blocks (vsstb)"
        sites = [blocks.site if blocks else None for blocks in found]
        obstacle = self.access.obstacle(sites, "vsstb", self._memory.vsstb_alignment)
        if not self.is_legal(name, obstacle):
            return None
        needs = Needs()
        registers, gates = self._value.read(frame, needs), occupancy(written)
        used = list(compress(gates, found))
        if offers.beat((VSSTB,) * len(used), needs, Recipe([used]).shared):
            return None
        rows = zip(found, registers, gates, strict=True)
        nodes = [
            memory.store_blocks(register, self.access.at(blocks.site), blocks.stride, gate)
            for blocks, register, gate in rows
            if blocks
        ]
        return effect(name, needs, nodes)

    def _stream_terms(self, sites: Sites) -> tuple[str, tuple[str, ...]]:
        return self.access.stream_terms(sites, f"the store of %{self._value.datum.value.name}")

    def _plain_sites(self, written: Layout) -> Sites | None:
        return self.access.sites(written, self._memory.stores[NORM])

    def _streamed(self, frame: Layout, written: Layout) -> Lowering | None:
        """A stream appends the first lanes of each register, so a mask must be a prefix."""
        access, element = self.access, self.access.address.element
        sites, counts = self._plain_sites(written), _leading_lanes(written)
        if sites is None or counts is None:
            return None
        prefix = self._mask.datum.prefix if self._mask else None
        if self._mask and not (prefix and prefix.size == self._value.datum.lanes):
            return None
        obstacle = self._streaming.obstacle or access.obstacle(sites, "vstus", 1)
        if not self.is_legal("unaligned", obstacle):
            return None
        needs = Needs()
        nodes: list[OpNode] = []  # The flush of each stream.
        last, end = None, None  # The latest `vstus`, and where its stream now stands.
        rows = zip(sites, self._value.read(frame, needs), written.rows, counts, strict=True)
        for site, register, row, count in rows:
            if site is None:
                continue
            if prefix is None:
                amount: Ref = isa.number(count, 4)
            elif (np.diff(row[:count]) == 1).all():
                amount = leading(prefix.count, int(row[0]), 1, count).ref
            else:
                return None
            if last is not None and site.start == end:
                nodes.pop()  # The stream goes on, and is flushed later.
                align, pointer = last, last.result(1)
            else:
                align, pointer = memory.open_store(len(nodes)), access.at(site).pointer()
            last = memory.store_next(align, amount, register, pointer, element)
            end = site.row, site.column + count
            nodes.append(memory.flush(last, last.result(1), element))
        name, notes = self._stream_terms(sites)
        return effect(name, needs, nodes, notes)

    def _carried(self, frame: Layout, written: Layout) -> Lowering | None:
        """One stream for the whole loop, flushed after it."""
        start, element = self._streaming.start, self.access.address.element
        sites = self._plain_sites(written)
        if start is None or self._mask or written != dense(self._value.datum.lanes, frame.width):
            return None
        if sites is None or self.access.obstacle(sites, "vstus", 1):
            return None
        needs = Needs()
        state: Sequence[Ref] = inputs(CARRIED, 2)
        align, pointer = state
        closing = Recipe((), [memory.flush(align, pointer, element)])
        for register, row in zip(self._value.read(frame, needs), frame.rows, strict=True):
            count = isa.number(int((row >= 0).sum()), 4)
            align, pointer = state
            node = memory.store_next(align, count, register, pointer, element)
            state = node, node.result(1)
        stream = Stream(Recipe([[memory.open_store(0), start]]), closing)
        name, notes = self._stream_terms(sites)
        return Lowering(f"{name}, carried", needs, (), Recipe([state]), notes, stream)

    def _scattered(self, frame: Layout, written: Layout, offers: Offers) -> Lowering | None:
        width = memory.index_width(frame.width)
        spacing = width // frame.width
        if frame not in self.access.indexed_layouts(frame.width):
            return None
        needs, nodes = Needs(), []
        gates = self._gates(frame, written, width, needs)
        rows = zip(written.rows, self._value.read(frame, needs), gates, strict=True)
        used = list(compress(rows, written.occupied))
        gating = Recipe([[gate for *_, gate in used]])
        if offers.beat(gating.instructions + (VSCATTER,) * len(used), needs, gating.shared):
            return None
        last = Site(0, int(self.access.columns.numbers[self._active].max()), frame.width)
        overrun = None if self._mask else self.access.obstacle([last], "vscatter", 1)
        if not self.is_legal("scatter", overrun):
            return None
        for row, register, gate in used:
            if (found := self.access.indexed(row[::spacing])) is None:
                return None
            nodes.append(memory.scatter(register, *found, gate))
        _, notes = self._stream_terms(self._plain_sites(written) or ())
        return effect("scatter", needs, nodes, notes)


def _last_writers(places: Ints, active: Flags) -> Flags:
    """Of the active lanes that go to one place, the last wins."""
    backwards = np.flatnonzero(active)[::-1]
    _, firsts = np.unique(places[backwards], return_index=True)
    return np.isin(np.arange(len(places)), backwards[firsts])


@lru_cache(CACHED)
def _widened(layout: Layout, width: int) -> Layout:
    """The first of the lanes that make up each wider one."""
    return Layout(layout.rows[:, :: width // layout.width], width)


@lru_cache(CACHED)
def _splits(written: Layout, size: int) -> bool:
    """Whether some group of `size` lanes is written only in part."""
    lanes = (written.rows >= 0).reshape(-1, size)
    return bool((lanes.any(axis=1) != lanes.all(axis=1)).any())


@lru_cache(CACHED)
def _leading_lanes(written: Layout) -> tuple[int, ...] | None:
    """How many lanes of each register are written, if those are its first."""
    lanes = written.rows >= 0
    return None if (lanes[:, 1:] > lanes[:, :-1]).any() else tuple(lanes.sum(axis=1).tolist())


def _fills(mode: Mode, written: Layout, sites: Sites, rows: Sequence[int]) -> bool:
    """Whether these registers, one for each of the mode's, have data for all that it writes."""
    halves = sorted(site.half for row in rows if (site := sites[row]))
    return halves == list(range(len(mode.maps))) and _has_all_bytes(mode, written, tuple(rows))


@lru_cache(CACHED)
def _has_all_bytes(mode: Mode, written: Layout, rows: tuple[int, ...]) -> bool:
    data = np.count_nonzero(written.rows[list(rows)] >= 0) * written.width
    return bool(data == sum(np.count_nonzero(bytes_map >= 0) for bytes_map in mode.maps))


def store(program: VectorProgram, vmi: Vmi) -> Sequence[Datum]:
    assert vmi.pointer is not None
    value, mask, lanes = program[vmi.inputs[0]], program.mask(vmi.mask), lanes_of(vmi.inputs[0])
    if vmi.kind == "interleave_store":
        value = woven(program, [program[half] for half in vmi.inputs])
        if mask is not None:
            mask = viewed(program, mask, np.arange(2 * lanes) // 2)
    pointee = element_of(vmi.pointer)
    if (pointee.bits or 0) < 8 * value.width:
        value = resized(program, value, pointee.name)
    access = access_of(program, vmi, value.lanes, value.lanes // vmi.groups)
    return program.add(Store(program, value, mask, access))


RULES = dict.fromkeys(("group_store", "block_store", "interleave_store"), store)
