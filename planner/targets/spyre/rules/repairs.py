"""The conversions between a value's layouts.

A value is *made* in one layout. From there it may be put in order, then moved to another stick,
then staggered again.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import product
from typing import NamedTuple

from planner.costs import Instruction
from planner.ir import Value
from planner.targets.spyre.layouts.geometry import (
    STAGGER,
    all_layouts,
    standard_layouts,
    stored_bytes,
)
from planner.targets.spyre.layouts.names import (
    ANY_STICK,
    FP8,
    SPARSE,
    STANDARD,
    Layout,
    element,
    lane_bits,
)
from planner.targets.spyre.rules.extras import RESTICKIFY32
from planner.targets.spyre.rules.host import HOST, host_price
from planner.targets.spyre.shapes import extents

REARRANGE, RESTICKIFY, COMPACT, EXPAND = "rearrange", "restickify", "compact", "expand"
REORDER, ACCEPT = "reorder", "accept"
LEFT_TO_THE_BACKEND = HOST
"""MLIR that keeps its logical shapes cannot show a move through the host."""


class Repair(NamedTuple):
    """Gives a value in a further layout. `ACCEPT` only lets an ordered one serve as `ANY_STICK`.

    `REORDER` keeps the layout, and changes the order of its device dimensions.
    """

    kind: str
    value: Value
    source: Layout
    destination: Layout

    @property
    def instructions(self) -> tuple[Instruction, ...]:
        kind, value, source, destination = self
        if kind == ACCEPT:
            return ()
        moved = stored_bytes(value, source) + stored_bytes(value, destination)
        if kind == HOST:
            return host_price(moved)
        if kind == REORDER:
            return (Instruction("copy", (REORDER,), moved),)
        if kind not in (RESTICKIFY, EXPAND) or lane_bits(value) == 16:
            return (Instruction(kind, (), moved),)
        wide = Instruction(RESTICKIFY32, (str(element(value)), RESTICKIFY), moved)
        return (wide,) if kind == RESTICKIFY else (wide, Instruction(EXPAND, (), moved))


def can_restickify(value: Value, source: Layout, destination: Layout) -> bool:
    """Only at 16 bits; a stick can go to a dimension of extent 1, but cannot vanish."""
    is_dense = destination.stick is not None or 1 in extents(value)
    return lane_bits(value) == 16 and source.stick is not None and is_dense


def is_plain_move(value: Value, source: Layout, destination: Layout) -> bool:
    """Whether every device can go from one stick to another, with the value's shape as it is."""
    return source.stick is None or can_restickify(value, source, destination)


def stick_move(source: Layout, destination: Layout) -> str:
    """The name of the move between two different sticks."""
    if source.stick is None:
        return COMPACT
    return EXPAND if destination == SPARSE else RESTICKIFY


def _stick_moves(value: Value, source: Layout, destination: Layout, lenient: bool) -> list[str]:
    kind, bits = stick_move(source, destination), lane_bits(value)
    if is_plain_move(value, source, destination):
        return [kind]
    if not lenient:
        return [kind] if bits == 32 and kind == RESTICKIFY else []
    # A free view gives any value a dimension of extent 1 to expand onto.
    return {8: [HOST], 16: [kind], 32: [kind, HOST]}[bits]


def possible_repairs(value: Value, made: Collection[Layout], lenient: bool) -> Iterator[Repair]:
    """If `lenient`, these include the last resorts, with which every stick can be had."""
    ordered = {layout: None for layout in made if layout.arrangement == STANDARD}
    for layout in made:
        if layout.staggered:
            ordered[Layout(STANDARD, layout.stick)] = None
            yield Repair(REARRANGE, value, layout, Layout(STANDARD, layout.stick))
    plain, sticks = dict(ordered), standard_layouts(value)
    for source, destination in product(ordered, sticks):
        if destination != source:
            for kind in _stick_moves(value, source, destination, lenient):
                plain[destination] = None
                yield Repair(kind, value, source, destination)
    stagger = STAGGER.get(lane_bits(value))
    for layout in plain:
        if layout.stick is not None and stagger:
            yield Repair(REARRANGE, value, layout, Layout(stagger, layout.stick))
        yield Repair(ACCEPT, value, layout, ANY_STICK)


def repackings(value: Value, made: Collection[Layout]) -> Iterator[Repair]:
    """Only the host changes the packing of fp8, and only device shapes can show it."""
    if element(value) == FP8:
        layouts = all_layouts(value)
        for source, destination in product(made, layouts):
            if destination != source:
                yield Repair(HOST, value, source, destination)
        yield from (Repair(ACCEPT, value, x, ANY_STICK) for x in standard_layouts(value))
