"""Moves lanes by `vselr` and `vsel`, which reach any layout, at the price of indices and masks."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.machine import movable, unsigned
from planner.targets.ascend.hardware.trees import Recipe, Ref
from planner.targets.ascend.layouts.constants import constant_mask, constant_vector
from planner.targets.ascend.layouts.lanes import CACHED, UNDEFINED, Ints, Layout
from planner.targets.ascend.layouts.route import Route


@lru_cache(CACHED)
def selections(
    source: Layout, refs: tuple[Ref, ...], target: Layout, element: str
) -> tuple[Route, ...]:
    """The route that always exists: each source register moved into place, then all blended."""
    if not set(target.elements.tolist()) <= set(source.elements.tolist()):
        return ()
    element = movable(element, target.width)
    routes = {}
    for duplicating in (True, False):
        registers = [
            _blend(_pieces(source, refs, row, element, duplicating), target.width, element)
            if used
            else None
            for row, used in zip(target.rows, target.occupied, strict=True)
        ]
        recipe = Recipe([registers])
        names = {instruction.name for instruction in recipe.instructions}
        name = next((name for name in ("vselr", "vdup") if name in names), "vsel")
        routes[name] = Route(name, tuple(registers), recipe)
        if "vdup" not in names:  # The second round would find the same.
            break
    return tuple(routes.values())


def _pieces(
    source: Layout, refs: Sequence[Ref], wanted: Ints, element: str, duplicating: bool
) -> list[tuple[Ints, Ref]]:
    """Registers that each hold some of the wanted lanes in place, in the order of those lanes."""
    pieces: list[tuple[Ints, Ref]] = []
    missing = [(lane, number) for lane, number in enumerate(wanted.tolist()) if number >= 0]
    while missing:
        holder = next(row for row, held in enumerate(source.contents) if missing[0][1] in held)
        held, places, ref = source.rows[holder].tolist(), source.contents[holder], refs[holder]
        taken = {lane: number for lane, number in missing if number in places}
        missing = [entry for entry in missing if entry[0] not in taken]
        lanes = np.array(list(taken))
        if any(held[lane] != number for lane, number in taken.items()):
            ends, numbers = {"LOWEST": held[0], "HIGHEST": held[-1]}, set(taken.values())
            position = next((p for p, end in ends.items() if numbers == {end}), None)
            if position and duplicating:
                ref = isa.duplicate(ref, element, position)
            else:
                indices = np.full(len(wanted), UNDEFINED)
                indices[lanes] = [places[number] for number in taken.values()]
                ref = isa.permute(ref, constant_vector(indices, source.width), element)
        pieces.append((lanes, ref))
    return pieces


def _blend(pieces: Sequence[tuple[Ints, Ref]], width: int, element: str) -> Ref:
    def merge(a: tuple[Ints, Ref], b: tuple[Ints, Ref]) -> tuple[Ints, Ref]:
        lanes = np.full(isa.lane_count(width), UNDEFINED)
        lanes[a[0]], lanes[b[0]] = 1, 0
        blended = isa.select(constant_mask(lanes, width), a[1], b[1], element)
        return np.concatenate([a[0], b[0]]), blended

    return isa.balanced(merge, pieces)[1]


@lru_cache(CACHED)
def mask_selections(source: Layout, refs: tuple[Ref, ...], target: Layout) -> tuple[Route, ...]:
    """Any mask can be moved as a vector of bytes, one for each of its bits."""
    held, wanted = (Layout(layout.bytes_held(is_mask=True), 1) for layout in (source, target))
    element = unsigned(source.width)
    ones = isa.splat_bits(1, source.width)
    vectors = tuple(isa.select(ref, ones, isa.ZERO, element) for ref in refs)
    moved = selections(held, vectors, wanted, "ui8")[0].registers
    masks = [isa.compare("ne", "ui8", ref, isa.number(0, 1)) if ref else None for ref in moved]
    return (Route.of("through a vector", masks),)
