"""The conversions between a value's layouts.

A value is *made* in one layout. From there it may be put in order, then moved to another stick,
then staggered again.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from planner.costs import Instruction
from planner.ir import Value
from planner.targets.spyre.fusion.recipes import UNSUPPORTED
from planner.targets.spyre.layouts.geometry import STAGGER, standard_layouts, stored_bytes
from planner.targets.spyre.layouts.names import ANY_STICK, SPARSE, STANDARD, Layout, lane_bits
from planner.targets.spyre.shapes import elements, extents

REARRANGE, RESTICKIFY, COMPACT, EXPAND = "rearrange", "restickify", "compact", "expand"
LEFT_TO_THE_BACKEND = "stick left as written"
ACCEPT = "accept"


class Repair(NamedTuple):
    """Gives a value in a further layout. `ACCEPT` only lets an ordered one serve as `ANY_STICK`."""

    kind: str
    value: Value
    source: Layout
    destination: Layout

    @property
    def instructions(self) -> tuple[Instruction, ...]:
        kind, value, source, destination = self
        if kind == ACCEPT:
            return ()
        if kind == LEFT_TO_THE_BACKEND:
            return (Instruction(UNSUPPORTED, ("stick",), elements(value)),)
        moved = stored_bytes(value, source) + stored_bytes(value, destination)
        return (Instruction(kind, (), moved),)


def can_restickify(value: Value, source: Layout, destination: Layout) -> bool:
    """Only at 16 bits; a stick can go to a dimension of extent 1, but cannot vanish."""
    is_dense = destination.stick is not None or 1 in extents(value)
    return lane_bits(value) == 16 and source.stick is not None and is_dense


def stick_move(value: Value, source: Layout, destination: Layout) -> str:
    """The kind of repair between two different sticks."""
    if source.stick is None:
        return COMPACT
    if not can_restickify(value, source, destination):
        return LEFT_TO_THE_BACKEND
    return EXPAND if destination == SPARSE else RESTICKIFY


def possible_repairs(value: Value, made: Collection[Layout], lenient: bool) -> Iterator[Repair]:
    """If `lenient`, these include the moves that the device has no instruction for."""
    ordered = {layout: None for layout in made if layout.arrangement == STANDARD}
    for layout in made:
        if layout.staggered:
            ordered[Layout(STANDARD, layout.stick)] = None
            yield Repair(REARRANGE, value, layout, Layout(STANDARD, layout.stick))
    plain, sticks = dict(ordered), standard_layouts(value)
    for source in ordered:
        for destination in sticks:
            if destination == source:
                continue
            kind = stick_move(value, source, destination)
            if lenient or kind != LEFT_TO_THE_BACKEND:
                plain[destination] = None
                yield Repair(kind, value, source, destination)
    stagger = STAGGER.get(lane_bits(value))
    for layout in plain:
        if layout.stick is not None and stagger:
            yield Repair(REARRANGE, value, layout, Layout(stagger, layout.stick))
        yield Repair(ACCEPT, value, layout, ANY_STICK)
