"""Turns sites into the solver's candidates, and adds the repairs.

A value is *made* in one layout. From there it may be put in order, then moved to another stick,
then staggered again. Each stage has forms of its own, so no repair supports itself in a circle.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from planner.costs import Instruction
from planner.ir import Block, Value
from planner.solver import Candidate, Conversion, Form
from planner.targets.base import ELIDED, Rejection
from planner.targets.spyre.fusion.recipes import UNSUPPORTED
from planner.targets.spyre.layouts.geometry import STAGGER, is_pair, standard_layouts, stored_bytes
from planner.targets.spyre.layouts.names import (
    SPARSE,
    STANDARD,
    Layout,
    along,
    element,
    label,
    lane_bits,
)
from planner.targets.spyre.rules.sites import Outline, Site, elements, origin
from planner.targets.spyre.rules.spaces import ANY_STICK, Way
from planner.targets.spyre.shapes import extents

SCALAR = "scalar"
REARRANGE, RESTICKIFY, COMPACT, EXPAND = "rearrange", "restickify", "compact", "expand"
LEFT_TO_THE_BACKEND = "stick left as written"
ACCEPT = "accept"
ABSORBS = "absorbs a rearrangement"


class Placed(NamedTuple):
    """The detail of a site's candidate."""

    site: Site
    way: Way


class Repair(NamedTuple):
    """The detail of a candidate that gives a value in a further layout."""

    kind: str
    value: Value
    source: Layout
    destination: Layout


def _usable(value: Value, layout: Layout) -> Form:
    return "usable", value, layout


def _made(value: Value, layout: Layout) -> Form:
    return "made", value, layout


def _scalar(value: Value) -> Form:
    return SCALAR, value


def can_restickify(value: Value, source: Layout, destination: Layout) -> bool:
    """Only at 16 bits; a stick can go to a dimension of extent 1, but cannot vanish."""
    is_dense = destination.stick is not None or 1 in extents(value)
    return lane_bits(value) == 16 and source.stick is not None and is_dense


def repair_instructions(repair: Repair) -> tuple[Instruction, ...]:
    kind, value, source, destination = repair
    if kind == LEFT_TO_THE_BACKEND:
        return (Instruction(UNSUPPORTED, ("stick",), elements(value)),)
    return (Instruction(kind, (), stored_bytes(value, source) + stored_bytes(value, destination)),)


class Candidates:
    """`home` is where each value's repairs run. If `lenient`, any stick can be had, at a price."""

    def __init__(
        self, outline: Outline, home: Callable[[Value], Block], lenient: bool = False
    ) -> None:
        self.candidates: list[Candidate] = []
        self.rejections = list(outline.rejections)
        self._outline = outline
        self._home = home
        self._lenient = lenient
        self._uniform = outline.terms.uniform
        self._made: dict[Value, dict[Layout, None]] = {}
        self._wanted: dict[Value, dict[Layout, None]] = {}
        self._reach: dict[Value, dict[Layout, list[Repair]]] = {}
        choices: dict[Hashable, None] = {}
        for site in outline.sites:
            choices[site.choice] = None
            self._site(site)
        for value, wanted in self._wanted.items():
            self._repairs(value, wanted)
        self.required = [choice for choice in choices if choice not in outline.optional]

    def _reachable(self, value: Value) -> dict[Layout, list[Repair]]:
        """Each layout that the value can be had in, with the repairs that end there."""
        if value not in self._reach:
            reach = self._reach[value] = {layout: [] for layout in self._made.get(value, ())}
            for repair in self._possible(value):
                reach.setdefault(repair.destination, []).append(repair)
        return self._reach[value]

    def _possible(self, value: Value) -> Iterator[Repair]:
        made = self._made.get(value, {})
        ordered = {layout: None for layout in made if layout.arrangement == STANDARD}
        for layout in made:
            if layout.staggered:
                ordered[Layout(STANDARD, layout.stick)] = None
                yield Repair(REARRANGE, value, layout, Layout(STANDARD, layout.stick))
        plain = dict(ordered)
        for source in ordered:
            for destination in standard_layouts(value):
                if destination != source and (kind := self._move(value, source, destination)):
                    plain[destination] = None
                    yield Repair(kind, value, source, destination)
        for layout in plain:
            if layout.stick is not None and lane_bits(value) in STAGGER:
                staggered = Layout(STAGGER[lane_bits(value)], layout.stick)
                yield Repair(REARRANGE, value, layout, staggered)
            yield Repair(ACCEPT, value, layout, ANY_STICK)

    def _move(self, value: Value, source: Layout, destination: Layout) -> str | None:
        if source == SPARSE:
            return COMPACT
        if can_restickify(value, source, destination):
            return EXPAND if destination == SPARSE else RESTICKIFY
        return LEFT_TO_THE_BACKEND if self._lenient else None

    def _repairs(self, value: Value, wanted: dict[Layout, None]) -> None:
        """Only those that lead to a layout that some reader can use."""
        reach, block = self._reachable(value), self._home(origin(value))
        pending = list(wanted)
        found: dict[Repair, None] = {}
        for layout in pending:
            for repair in reach.get(layout, ()):
                found[repair] = None
                if repair.source not in pending:
                    pending.append(repair.source)
        for repair in found:
            kind, _, source, destination = repair
            gives = [_usable(value, destination)]
            if source.staggered:
                gives.append(_made(value, destination))
            is_last_stage = kind == ACCEPT or destination.staggered
            is_listed = kind not in (ACCEPT, LEFT_TO_THE_BACKEND)
            conversion = Conversion(origin(value), label(value, source), label(value, destination))
            candidate = Candidate(
                kind,
                block,
                needs=((_usable if is_last_stage else _made)(value, source),),
                gives=tuple(gives),
                instructions=() if kind == ACCEPT else repair_instructions(repair),
                conversions=(conversion,) if is_listed else (),
                detail=repair,
            )
            self.candidates.append(candidate)

    def _site(self, site: Site) -> None:
        missing = []
        for way in site.ways:
            needs = [
                pair
                for pair in zip(site.operands, way.needs, strict=True)
                if pair[0] not in self._uniform
            ]
            lacking = (
                [] if site.is_join else [n for n in needs if n[1] not in self._reachable(n[0])]
            )
            missing += lacking[:1]
            if not lacking:
                self.candidates.append(self._candidate(site, way, needs))
        if site.results and site.results[0].type.name != "tensor":
            self.candidates.append(self._candidate(site, Way(()), []))
        op = site.op or next((op for op, _ in site.slots), None)
        if op is not None and len(missing) == len(site.ways):
            reasons = dict.fromkeys(self._why_not(*need) for need in missing)
            self.rejections += [Rejection(op, site.lowering, reason) for reason in reasons]

    def _why_not(self, value: Value, layout: Layout) -> str:
        made = self._made.get(value, {})
        text = f"it needs {value.name} as {label(value, layout)}"
        if not made:
            return f"{text}, but {value.name} cannot be computed"
        text += f", but that is {' or '.join(label(value, x) for x in made)}"
        if is_pair(value) or lane_bits(value) == 8:
            return f"{text}, and nothing converts one to the other"
        if layout.stick is None:
            way_out = " (give it a dimension of extent 1)" * (lane_bits(value) == 16)
            return f"{text}, and no restickify turns a dense value into a sparse one{way_out}"
        return f"{text}, and there is no restickify of {element(value)}"

    def _candidate(self, site: Site, way: Way, needs: list[tuple[Value, Layout]]) -> Candidate:
        for value, layout in needs:
            self._wanted.setdefault(value, {})[layout] = None
        forms = tuple(dict.fromkeys(_usable(*need) for need in needs))
        gives: list[Form] = []
        layouts = []
        for value, layout in zip(site.results, way.gives, strict=False):
            self._made.setdefault(value, {})[layout] = None
            gives += [_made(value, layout), _usable(value, layout)]
            layouts += [] if site.is_implicit else [(origin(value), label(value, layout))]
        if not site.ways:
            gives, layouts = [*map(_scalar, site.results)], [(v, SCALAR) for v in site.results]
        notes: tuple[str, ...] = ()
        if selection := site.selection:
            if not selection.shares:
                gone = (op for op in selection.absorbed if op not in selection.reused)
                layouts += [(op.result, ELIDED) for op in gone]
            if selection.inexact:
                replaced = ", ".join(selection.replaced)
                name = site.results[0].name
                notes = (
                    f"{name}: {selection.name} also stands for {replaced}; results can change",
                )
        conversions, absorbed = _absorbed(site, way)
        return Candidate(
            site.lowering,
            site.block,
            needs=(*(() if site.is_join else forms), *map(_scalar, site.scalars)),
            gives=tuple(gives),
            instructions=(*_traffic(site, way, needs), *site.work, *absorbed),
            choice=site.choice,
            carried=forms if site.is_join else (),
            op=site.op,
            layouts=tuple(layouts),
            conversions=conversions,
            notes=notes,
            detail=Placed(site, way),
        )


def _absorbed(site: Site, way: Way) -> tuple[tuple[Conversion, ...], tuple[Instruction, ...]]:
    """A generic that casts, yet keeps every operand in order, has a rearrangement in its maps."""
    if site.lowering != ABSORBS or site.space is None:
        return (), ()
    access = site.space.varying(way.loop)[0]
    value, ordered = access.value, access.layout(way.loop, STANDARD)
    staggered = Layout(STAGGER[lane_bits(value)], ordered.stick)
    source, destination = (staggered, ordered) if value in site.results else (ordered, staggered)
    conversion = Conversion(origin(value), label(value, source), label(value, destination))
    return (conversion,), repair_instructions(Repair(REARRANGE, value, source, destination))


def _traffic(site: Site, way: Way, needs: list[tuple[Value, Layout]]) -> tuple[Instruction, ...]:
    if site.traffic is None:
        return ()
    read = sum(
        stored_bytes(value, along(extents(value), -1) if layout == ANY_STICK else layout)
        for value, layout in dict.fromkeys(needs)
    )
    written = sum(map(stored_bytes, site.results, way.gives))
    if site.traffic == "gather":
        read = written  # Only the chosen rows of the table are read.
    moved = Instruction(site.traffic, (), read + written)
    if site.traffic != "pointwise":
        return (moved,)
    return moved, Instruction("turnaround", (), min(read, written))
