"""Moves lanes by interleaves, packs and unpacks, where those can.

The search runs backwards on bytes. A wanted register is the low half of an interleave if its even
and odd lanes can each be had in the low half of some register, and so on, a few levels deep:

    wanted   0 1 2 3      is the low half of vintlv(a, b), if a is 0 2 . . and b is 1 3 . .
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.machine import REGISTER_BYTES, WIDTHS, movable
from planner.targets.ascend.hardware.trees import Ref
from planner.targets.ascend.layouts.lanes import CACHED, UNDEFINED, Ints, Layout
from planner.targets.ascend.layouts.route import Route

# Each level deals lanes out to twice as many parts. From `lane_stride = 4` to `deinterleaved = 4`
# takes four, and so does a broadcast to groups of 16 lanes.
_DEEPEST = 4


class _Weave(NamedTuple):
    """One result of an interleave or a deinterleave."""

    name: str
    width: int
    a: _Plan
    b: _Plan
    half: int


_Plan = _Weave | int | None
"""How to get a register: by a weave, as the source register of that number, or anyhow."""


def _height(plan: _Plan) -> int:
    return 1 + max(_height(plan.a), _height(plan.b)) if isinstance(plan, _Weave) else 0


def _may_pack(plan: _Plan) -> bool:
    if not isinstance(plan, _Weave):
        return False
    return (plan.b is None and plan.width < 4) or _may_pack(plan.a) or _may_pack(plan.b)


@lru_cache(CACHED)
def shuffles(
    source: Layout, refs: tuple[Ref, ...], target: Layout, element: str | None
) -> tuple[Route, ...]:
    """Routes of interleaves, packs and unpacks; no element means a mask. One may be free."""
    plans = _plans(source, target, element is None)
    if plans is None:
        return ()
    woven = Route.of("interleave", _Builder(plans, refs, element, packing=False).registers())
    if not any(map(_may_pack, plans)):
        return (woven,)
    packed = Route.of("pack", _Builder(plans, refs, element, packing=True).registers())
    return (woven,) if packed.recipe.instructions == woven.recipe.instructions else (woven, packed)


def are_joined(source: Layout, target: Layout) -> bool:
    """Whether shuffles turn one layout of a vector into the other."""
    return _plans(source, target, False) is not None


@lru_cache(CACHED)
def _plans(source: Layout, target: Layout, is_mask: bool) -> Sequence[_Plan] | None:
    """For each register. One search serves every type of element."""
    search = _WeaveSearch(source, is_mask)
    widths = WIDTHS if is_mask else WIDTHS[WIDTHS.index(target.width) :]
    plans: list[_Plan] = []
    for wanted in target.bytes_held(is_mask):
        found, plan = search.find(wanted, widths)
        if not found:
            return None
        plans.append(plan)
    return plans


class _WeaveSearch:
    """A register's bytes are followed by one UNDEFINED here, for `_operands` to pick."""

    def __init__(self, source: Layout, is_mask: bool) -> None:
        self._sources = source.bytes_held(is_mask)
        self._known_places = _places_in(source, is_mask)
        self._last: tuple[str, int] | None = None

    def find(self, wanted: Ints, widths: Sequence[int]) -> tuple[bool, _Plan]:
        kinds = [(name, width) for width in widths for name in ("intlv", "dintlv")]
        kinds.sort(key=lambda kind: kind != self._last)  # Siblings then share instructions.
        wanted = np.concatenate([wanted, [UNDEFINED]])
        is_held, holder = self._find(wanted, *kinds[0], depth=0)
        if is_held:
            return True, holder
        (first, first_places), (second, second_places) = self._samples(wanted)
        for depth in range(1, _DEEPEST + 1):
            for kind in kinds:
                if first_places.isdisjoint(_origins(*kind, depth, first)):
                    continue
                if second_places.isdisjoint(_origins(*kind, depth, second)):
                    continue
                found, plan = self._find(wanted, *kind, depth)
                if found:
                    self._last = kind
                    return True, plan
        return False, None

    def _samples(self, wanted: Ints) -> list[tuple[int, frozenset[int]]]:
        """Two bytes, which rule out nearly every try: where each is wanted, and where it is."""
        (used,) = (wanted >= 0).nonzero()
        positions = used.item(len(used) // 3), used.item(-1)
        return [(at, self._places(wanted.item(at))) for at in positions]

    def _places(self, byte: int) -> frozenset[int]:
        """The positions at which some source register has it."""
        if byte not in self._known_places:
            (found,) = (self._sources.ravel() == byte).nonzero()
            self._known_places[byte] = frozenset((found % REGISTER_BYTES).tolist())
        return self._known_places[byte]

    def _find(self, wanted: Ints, name: str, width: int, depth: int) -> tuple[bool, _Plan]:
        position = int(wanted.argmax())
        probe = wanted.item(position)
        if probe < 0:
            return True, None
        places = self._places(probe)
        if position in places and (holder := self._holder(wanted, position)) is not None:
            return True, holder
        if not depth or places.isdisjoint(_origins(name, width, depth, position)):
            return False, None
        for half in (0, 1):
            sides = []
            for side in _operands(name, width, half):
                found, plan = self._find(wanted[side], name, width, depth - 1)
                if not found:
                    break
                sides.append(plan)
            else:
                return True, _Weave(name, width, sides[0], sides[1], half)
        return False, None

    def _holder(self, wanted: Ints, position: int) -> int | None:
        """The source register that will do as it is. Its byte at `position` rules out most."""
        probe, (used,) = wanted.item(position), (wanted >= 0).nonzero()
        for number, byte in enumerate(self._sources[:, position].tolist()):
            if byte == probe and self._sources[number][used].tobytes() == wanted[used].tobytes():
                return number
        return None


@lru_cache(CACHED)
def _places_in(source: Layout, is_mask: bool) -> dict[int, frozenset[int]]:
    """By byte. The searches that start from this layout fill it in."""
    return {}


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
    if not depth:
        return frozenset((position,))
    (lane, byte), middle = divmod(position, width), isa.lane_count(width) // 2
    if name == "intlv":
        lanes = lane // 2, lane // 2 + middle
    else:
        lanes = lane % middle * 2, lane % middle * 2 + 1
    low, high = (_origins(name, width, depth - 1, before * width + byte) for before in lanes)
    return low | high | {position}


class _Builder:
    """With `packing`, a weave of one operand with one result used is a pack or an unpack."""

    def __init__(
        self,
        plans: Sequence[_Plan],
        refs: Sequence[Ref],
        element: str | None,
        packing: bool,
    ) -> None:
        self._plans, self._refs, self._element, self._packing = plans, refs, element, packing
        self._weaves: dict[_Weave, Ref | None] = {}  # With each result that is built.
        pending = list(plans)
        while pending:
            if isinstance(plan := pending.pop(), _Weave):
                self._weaves[plan] = None
                pending += [plan.a, plan.b]

    def registers(self) -> list[Ref | None]:
        return [None if plan is None else self._build(plan) for plan in self._plans]

    def _build(self, plan: _Plan) -> Ref:
        if not isinstance(plan, _Weave):
            return self._refs[plan or 0]
        built = self._weaves.get(plan)
        if built is None:
            built = self._weaves[plan] = self._instruction(plan)
        return built

    def _instruction(self, plan: _Weave) -> Ref:
        name, width, a, b, half = plan
        if a is None or b is None:
            a, b = self._shared_operands(plan)
        is_mask = self._element is None
        may_pack = self._packing and b is None and width < 4
        if may_pack and plan._replace(half=1 - half) not in self._weaves:
            if name == "intlv":
                return isa.unpack(self._build(a), width, half, is_mask)
            if half == 0:
                return isa.pack(self._build(a), width, is_mask)
        first, second = self._build(b if a is None else a), self._build(a if b is None else b)
        element = None if self._element is None else movable(self._element, width)
        return isa.weave(name, element, width, first, second).result(half)

    def _shared_operands(self, plan: _Weave) -> tuple[_Plan, _Plan]:
        """A weave that lacks an operand borrows another's, so that one instruction gives both."""
        for other in self._weaves:
            if other.a is None or other.b is None:
                continue
            is_alike = (other.name, other.width) == (plan.name, plan.width)
            agrees = plan.a in (None, other.a) and plan.b in (None, other.b)
            if is_alike and agrees and _height(other) == _height(plan):
                return other.a, other.b
        return plan.a, plan.b
