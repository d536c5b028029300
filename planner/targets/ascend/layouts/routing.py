"""The ways to turn one layout into another that are worth offering, from what their lanes hold.

`shuffles` are tried first, and `selections` reach whatever those cannot.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, lru_cache

import numpy as np

from planner.costs.dominance import Code, Dominance
from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.machine import movable
from planner.targets.ascend.hardware.trees import In, Recipe, Ref
from planner.targets.ascend.layouts.lanes import CACHED, UNDEFINED, Layout, spread_out
from planner.targets.ascend.layouts.route import Route
from planner.targets.ascend.layouts.selections import mask_selections, selections
from planner.targets.ascend.layouts.shuffles import are_joined, shuffles

# Up to this many elements are slots of a group op, which sit in a few lanes and blend cheaply.
_FEW_ELEMENTS = 16


def routes(
    source: Layout,
    refs: tuple[Ref, ...],
    target: Layout,
    element: str | None,
    dominance: Dominance,
    *,
    certain: bool,
    through: tuple[Layout, ...] = (),
) -> tuple[Route, ...]:
    """The routes worth offering; with `certain`, never none.

    Where no shuffle joins the two layouts, a route may pass `through` one of some others.
    """
    found = shuffles(source, refs, target, element)
    if found and not found[0].recipe.instructions:
        return found
    if element is None:
        return found or (mask_selections(source, refs, target) if certain else ())
    selected = _selections_beside(found, source, refs, target, element, dominance, certain)
    if source.is_splats:
        return found + selected + _spread_blends(source, refs, target, element)
    if found:
        return found + selected
    return selected + _detours(source, refs, through, target, element)


def _selections_beside(
    found: tuple[Route, ...],
    source: Layout,
    refs: tuple[Ref, ...],
    target: Layout,
    element: str,
    dominance: Dominance,
    certain: bool,
) -> tuple[Route, ...]:
    """Those that are worth offering beside the shuffles that were `found`."""
    # Selecting is likely to pay where there is little to blend, and is a must if `certain`.
    is_likely = certain or len(source) == 1 or len(source.elements) <= _FEW_ELEMENTS
    vselr, vintlv = _prices(movable(element, target.width), target.width)
    if not found:
        # Nothing does the same, so this is no proof: such a pair of layouts is only joined where
        # selecting is the cheaper way to move lanes. Joining them all doubles the candidates.
        is_joined = is_likely or not dominance.is_likelier(vintlv, vselr)
        return selections(source, refs, target, element) if is_joined else ()

    def is_beaten(code: Code) -> bool:
        return any(dominance.beats(route.recipe.instructions, code) for route in found)

    moves = _moves(source, target)
    if dominance.minds_latency and (is_likely or moves <= sum(target.occupied)):
        # One `vselr` holds the port longer than shuffles, but may be done sooner.
        return selections(source, refs, target, element)
    # Building selections is slow, so their `vselr` alone are priced first.
    if not (is_likely and _may_spare_vselr(source, target)) and is_beaten(vselr * moves):
        return ()
    selected = selections(source, refs, target, element)
    return tuple(
        route
        for route in selected
        if dominance.minds_latency or not is_beaten(route.recipe.instructions)
    )


@lru_cache(CACHED)
def _spread_blends(
    source: Layout, refs: tuple[Ref, ...], target: Layout, element: str
) -> tuple[Route, ...]:
    """Blends splats with their lanes spread over more registers, and then packs those.

    Four splats make one register by three `vsel` under three masks. With `lane_stride = 2` they
    make two registers by two `vsel` under one mask, and a `vdintlv` joins those.
    """
    found: list[Route] = []
    for spread in (spread_out(target, 2), spread_out(target, 4)):
        if len(target) < len(spread) < len(source):  # Else no `vsel` is saved, or none is left.
            for blend in selections(source, refs, spread, element):
                found += _then_shuffled(blend, spread, target, element)
    return tuple(found)


@lru_cache(CACHED)
def _detours(
    source: Layout, refs: tuple[Ref, ...], through: tuple[Layout, ...], target: Layout, element: str
) -> tuple[Route, ...]:
    """Shuffles to a third layout and on from there, since one search finds only those of one kind.

    A register is cut into halves or quarters by way of the target's lanes, spread out.
    """
    if len(source) == 1 < len(target) and not target.repeats:
        spreads = spread_out(target, 2), spread_out(target, 4)
        through = (*(spread for spread in spreads if len(spread) == len(target)), *through)
    found: dict[Code, Route] = {}
    for stop in through:
        if are_joined(source, stop) and are_joined(stop, target):
            for first in shuffles(source, refs, stop, element):
                for route in _then_shuffled(first, stop, target, element):
                    found.setdefault(tuple(sorted(route.recipe.instructions)), route)
    return tuple(found.values())


def _then_shuffled(first: Route, stop: Layout, target: Layout, element: str) -> Iterator[Route]:
    registers = tuple(ref or isa.ZERO for ref in first.registers)
    for route in shuffles(stop, registers, target, element):
        yield route._replace(name=f"{first.name}, then {route.name}")


@lru_cache(CACHED)
def _may_spare_vselr(source: Layout, target: Layout) -> bool:
    """Whether one `vselr` may make two moves, or a `vdup` make that of a lone element."""
    if source.repeats or target.repeats:
        return True
    return any(len(a.keys() & b.keys()) == 1 for a in source.contents for b in target.contents)


@cache
def _prices(element: str, width: int) -> tuple[Code, Code]:
    """Of one `vselr`, and of one `vintlv`."""
    a, b = In(0, 0), In(0, 1)
    vselr, vintlv = isa.permute(a, b, element), isa.weave("intlv", element, width, a, b)
    return Recipe([[vselr]]).instructions, Recipe([[vintlv]]).instructions


@lru_cache(CACHED)
def _moves(source: Layout, target: Layout) -> int:
    """How many pairs of a source and a target register have an element that changes its lane."""
    holder = np.full(max(source.rows.max(), target.rows.max()) + 2, UNDEFINED)
    holder[source.rows] = np.arange(len(source))[:, None]
    is_in_place = (source.rows[:, None] == target.rows).any(axis=0)
    rows, lanes = np.nonzero((target.rows >= 0) & ~is_in_place)
    return len(set(zip(rows.tolist(), holder[target.rows[rows, lanes]].tolist(), strict=True)))
