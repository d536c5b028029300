"""Finds the instructions that turn one layout into another, from what their lanes hold.

The search runs backwards on bytes. A wanted register is the low half of an interleave if its even
and odd lanes can each be had in the low half of some register, and so on, a few levels deep.
`vselr` and `vsel` reach whatever that cannot.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from planner.costs.dominance import Code, Dominance
from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.machine import REGISTER_BYTES, WIDTHS, movable, unsigned
from planner.targets.ascend.hardware.trees import In, Recipe, Ref
from planner.targets.ascend.layouts.constants import constant_mask, constant_vector
from planner.targets.ascend.layouts.lanes import CACHED, UNDEFINED, Ints, Layout

# Each level deals lanes out to twice as many parts, and `deinterleaved = 8` is the last named.
_DEEPEST = 3
# Up to this many elements are slots of a group op, which sit in a few lanes and blend cheaply.
_FEW_ELEMENTS = 16


class Route(NamedTuple):
    name: str
    registers: tuple[Ref | None, ...]
    recipe: Recipe


class _Weave(NamedTuple):
    """One result of an interleave or a deinterleave. An int is a source register, None is any."""

    name: str
    width: int
    a: _Weave | int | None
    b: _Weave | int | None
    half: int


def _height(plan: _Weave | int | None) -> int:
    return 1 + max(_height(plan.a), _height(plan.b)) if isinstance(plan, _Weave) else 0


def _may_pack(plan: _Weave | int | None) -> bool:
    if not isinstance(plan, _Weave):
        return False
    return (plan.b is None and plan.width < 4) or _may_pack(plan.a) or _may_pack(plan.b)


def _route(name: str, registers: Sequence[Ref | None]) -> Route:
    return Route(name, tuple(registers), Recipe([registers]))


@lru_cache(CACHED)
def shuffles(
    source: Layout, refs: tuple[Ref, ...], target: Layout, element: str | None
) -> tuple[Route, ...]:
    """Routes of interleaves, packs and unpacks; no element means a mask. One may be free."""
    search = _WeaveSearch(source, element is None)
    widths = WIDTHS if element is None else WIDTHS[WIDTHS.index(target.width) :]
    plans: list[_Weave | int | None] = []
    for wanted in target.bytes_held(element is None):
        found, plan = search.find(wanted, widths)
        if not found:
            return ()
        plans.append(plan)
    routes: dict[object, Route] = {}
    for packing in (False, True) if any(map(_may_pack, plans)) else (False,):
        registers = _Builder(plans, refs, element, packing).registers()
        route = _route("pack" if packing else "interleave", registers)
        routes.setdefault(route.recipe.instructions, route)
    return tuple(routes.values())


class _WeaveSearch:
    """A register's bytes are followed by one UNDEFINED here, for `_operands` to pick."""

    def __init__(self, source: Layout, is_mask: bool) -> None:
        self._sources = source.bytes_held(is_mask)
        self._last: tuple[str, int] | None = None

    def find(self, wanted: Ints, widths: Sequence[int]) -> tuple[bool, _Weave | int | None]:
        kinds = [(name, width) for width in widths for name in ("intlv", "dintlv")]
        kinds.sort(key=lambda kind: kind != self._last)  # Siblings then share instructions.
        wanted = np.concatenate([wanted, [UNDEFINED]])
        if (held := self._holder(wanted))[0]:
            return held
        samples = self._samples(wanted)
        for depth in range(1, _DEEPEST + 1):
            for kind in kinds:
                if any(places.isdisjoint(_origins(*kind, depth, at)) for at, places in samples):
                    continue
                found, plan = self._find(wanted, *kind, depth)
                if found:
                    self._last = kind
                    return True, plan
        return False, None

    def _samples(self, wanted: Ints) -> list[tuple[int, set[int]]]:
        """A few bytes, which rule out nearly every try: where each is wanted, and where it is."""
        (used,) = (wanted >= 0).nonzero()
        positions = int(used[len(used) // 3]), int(used[-1])
        return [(at, set((self._sources == wanted[at]).nonzero()[1].tolist())) for at in positions]

    def _find(
        self, wanted: Ints, name: str, width: int, depth: int
    ) -> tuple[bool, _Weave | int | None]:
        held = self._holder(wanted)
        if held[0]:
            return held
        for half in (0, 1) if depth else ():
            sides = []
            for side in _operands(name, width, half):
                found, plan = self._find(wanted[side], name, width, depth - 1)
                if not found:
                    break
                sides.append(plan)
            else:
                return True, _Weave(name, width, sides[0], sides[1], half)
        return False, None

    def _holder(self, wanted: Ints) -> tuple[bool, int | None]:
        """Whether a source register will do as it is, and which."""
        position = int(wanted.argmax())
        probe = int(wanted[position])
        if probe < 0:
            return True, None
        if probe not in self._sources[:, position].tolist():
            return False, None
        covers = ((self._sources == wanted[:-1]) | (wanted[:-1] < 0)).all(axis=1)
        first = int(covers.argmax())
        return bool(covers[first]), first


@cache
def _operands(name: str, width: int, half: int) -> tuple[Ints, ...]:
    """For both operands: the byte of one result that each byte goes to, or else UNDEFINED."""
    result, operands = np.arange(REGISTER_BYTES), []
    for side in (0, 1):
        operand = np.full(REGISTER_BYTES, UNDEFINED)
        if name == "intlv":
            operand.reshape(2, -1, width)[half] = result.reshape(-1, 2, width)[:, side]
        else:
            operand.reshape(-1, 2, width)[:, half] = result.reshape(2, -1, width)[side]
        operands.append(np.append(operand, UNDEFINED))
    return tuple(operands)


@cache
def _origins(name: str, width: int, depth: int, position: int) -> frozenset[int]:
    """The positions in a register from which so many weaves, or fewer, take a byte to this one."""
    origins = {position}
    for half in (0, 1) if depth else ():
        for operand in _operands(name, width, half):
            for before in (operand == position).nonzero()[0].tolist():
                origins |= _origins(name, width, depth - 1, before)
    return frozenset(origins)


class _Builder:
    """With `packing`, a weave of one operand with one result used is a pack or an unpack."""

    def __init__(
        self,
        plans: Sequence[_Weave | int | None],
        refs: Sequence[Ref],
        element: str | None,
        packing: bool,
    ) -> None:
        self._plans, self._refs, self._element, self._packing = plans, refs, element, packing
        self._weaves: dict[_Weave, None] = {}
        pending = list(plans)
        while pending:
            if isinstance(plan := pending.pop(), _Weave):
                self._weaves[plan] = None
                pending += [plan.a, plan.b]

    def registers(self) -> list[Ref | None]:
        return [None if plan is None else self._build(plan) for plan in self._plans]

    def _build(self, plan: _Weave | int | None) -> Ref:
        if not isinstance(plan, _Weave):
            return self._refs[plan or 0]
        name, width, a, b, half = plan
        if a is None or b is None:  # Borrow the missing operand from a twin, to share with it.
            twins = (
                w
                for w in self._weaves
                if w[:2] == plan[:2] and None not in (w.a, w.b) and _height(w) == _height(plan)
            )
            a, b = next(
                ((w.a, w.b) for w in twins if a in (None, w.a) and b in (None, w.b)), (a, b)
            )
        is_mask = self._element is None
        alone = plan._replace(half=1 - half) not in self._weaves
        if self._packing and b is None and width < 4 and alone:
            if name == "intlv":
                return isa.unpack(self._build(a), width, half, is_mask)
            if half == 0:
                return isa.pack(self._build(a), width, is_mask)
        first, second = self._build(b if a is None else a), self._build(a if b is None else b)
        element = None if self._element is None else movable(self._element, width)
        return isa.weave(name, element, width, first, second).result(half)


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
    masks = [ref and isa.compare("ne", "ui8", ref, isa.number(0, 1)) for ref in moved]
    return (_route("through a vector", masks),)


def routes(
    source: Layout,
    refs: tuple[Ref, ...],
    target: Layout,
    element: str | None,
    dominance: Dominance,
    *,
    certain: bool,
) -> tuple[Route, ...]:
    """The routes worth offering; with `certain`, never none."""
    found = shuffles(source, refs, target, element)
    if found and not found[0].recipe.instructions:
        return found
    if element is None:
        return found or (mask_selections(source, refs, target) if certain else ())
    is_likely = certain or len(source) == 1 or len(source.elements) <= _FEW_ELEMENTS
    vselr, vintlv = _prices(movable(element, target.width), target.width)
    if not found:
        # Nothing does the same, so this is no proof: such a pair of layouts is only joined where
        # selecting is the cheaper way to move lanes. Joining them all doubles the candidates.
        is_joined = is_likely or not dominance.beats(vintlv, vselr)
        return selections(source, refs, target, element) if is_joined else ()

    def is_beaten(code: Code) -> bool:
        return any(dominance.beats(route.recipe.instructions, code) for route in found)

    moves = _moves(source, target)
    if dominance.minds_latency and (is_likely or moves <= sum(target.occupied)):
        # One `vselr` holds the port longer than shuffles, but may be done sooner.
        return found + selections(source, refs, target, element)
    # Building selections is slow, so their `vselr` alone are priced first.
    if not (is_likely and _may_spare_vselr(source, target)) and is_beaten(vselr * moves):
        return found
    selected = selections(source, refs, target, element)
    return found + tuple(
        route
        for route in selected
        if dominance.minds_latency or not is_beaten(route.recipe.instructions)
    )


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
