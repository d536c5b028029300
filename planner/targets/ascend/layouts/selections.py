"""Moves lanes by `vselr` and `vsel`, which reach any layout, at the price of indices and masks."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.machine import movable, unsigned
from planner.targets.ascend.hardware.trees import Recipe, Ref
from planner.targets.ascend.layouts.constants import constant_mask, constant_vector
from planner.targets.ascend.layouts.lanes import CACHED, UNDEFINED, Layout
from planner.targets.ascend.layouts.route import Route

_Lanes = tuple[int, ...]


class _Piece(NamedTuple):
    """The `lanes` of a wanted register that come from one source register.

    `indices` are where that has them, or None if they are in place. `end` is set if all are the
    element at one end of it, which `vdup` can spread.
    """

    register: int
    lanes: _Lanes
    indices: _Lanes | None
    end: str | None


@lru_cache(CACHED)
def selections(
    source: Layout, refs: tuple[Ref, ...], target: Layout, element: str
) -> tuple[Route, ...]:
    """The route that always exists: each source register moved into place, then all blended."""
    if not set(target.elements.tolist()) <= set(source.elements.tolist()):
        return ()
    element, width = movable(element, target.width), target.width
    rows = _pieces(source, target)

    def moved(piece: _Piece, duplicating: bool) -> tuple[_Lanes, Ref]:
        ref = refs[piece.register]
        if piece.end and duplicating:
            ref = isa.duplicate(ref, element, piece.end)
        elif piece.indices:
            ref = isa.permute(ref, _indices(piece.lanes, piece.indices, width), element)
        return piece.lanes, ref

    def blended(a: tuple[_Lanes, Ref], b: tuple[_Lanes, Ref]) -> tuple[_Lanes, Ref]:
        return a[0] + b[0], isa.select(_choice(a[0], b[0], width), a[1], b[1], element)

    routes = {}
    for duplicating in (True, False):
        registers = [
            isa.balanced(blended, [moved(piece, duplicating) for piece in row])[1] if row else None
            for row in rows
        ]
        recipe = Recipe([registers])
        names = {instruction.name for instruction in recipe.instructions}
        name = next((name for name in ("vselr", "vdup") if name in names), "vsel")
        routes[name] = Route(name, tuple(registers), recipe)
        if "vdup" not in names:  # The second round would find the same.
            break
    return tuple(routes.values())


@lru_cache(CACHED)
def _pieces(source: Layout, target: Layout) -> list[list[_Piece]]:
    """For each register of the target, in the order of their first lanes."""
    holders = {n: row for row in reversed(range(len(source))) for n in source.contents[row]}
    held, rows = source.rows.tolist(), []
    for wanted in target.rows.tolist():
        pieces, missing = [], [lane for lane, number in enumerate(wanted) if number >= 0]
        while missing:
            register = holders[wanted[missing[0]]]
            places, row = source.contents[register], held[register]
            lanes = tuple([lane for lane in missing if wanted[lane] in places])
            missing = [lane for lane in missing if wanted[lane] not in places]
            numbers = [wanted[lane] for lane in lanes]
            if numbers == [row[lane] for lane in lanes]:
                pieces.append(_Piece(register, lanes, None, None))
                continue
            ends = {row[-1]: "HIGHEST", row[0]: "LOWEST"}
            end = ends.get(numbers[0]) if len(set(numbers)) == 1 else None
            pieces.append(_Piece(register, lanes, tuple([places[n] for n in numbers]), end))
        rows.append(pieces)
    return rows


@lru_cache(CACHED)
def _indices(lanes: _Lanes, indices: _Lanes, width: int) -> Ref:
    vector = np.full(isa.lane_count(width), UNDEFINED)
    vector[list(lanes)] = indices
    return constant_vector(vector, width)


@lru_cache(CACHED)
def _choice(on: _Lanes, off: _Lanes, width: int) -> Ref:
    mask = np.full(isa.lane_count(width), UNDEFINED)
    mask[list(on)], mask[list(off)] = 1, 0
    return constant_mask(mask, width)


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
