"""Fits a tensor's layout and a box into one DMA descriptor.

The box tiles the tensor: it is only ever placed at multiples of its own extents. Neighbouring
modes merge wherever the box stays a box, and whatever is then too long is split again. That
loses nothing, because each original boundary is still one of the possible splits.

Three more steps each give something up, so they are taken only where the rank limit needs them:
merging under a guard, reordering the box's modes, and letting modes of box extent 1 share a
dimension. Among descriptors that give up equally little, the one of lowest rank wins.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any

from planner.algebra import trees
from planner.algebra.composing import by_stride, require_offsets
from planner.algebra.integers import Integer
from planner.algebra.layouts import Layout, LayoutLike, begin, finish
from planner.algebra.proofs import Guard, Prover, RefusedError, at_least, divides
from planner.algebra.trees import Leaf, Tree
from planner.algebra.unknowns import ceiling_quotient
from planner.errors import InputError

_LARGEST_BOX = 1 << 24


@dataclass(frozen=True)
class DmaLimits:
    """What a descriptor can hold; by default, TMA's. Strides and `inner_bytes` are in bytes.

    Every stride but the first is a multiple of `stride_bytes`, and the innermost box extent a
    multiple of `inner_bytes`. The size of an element divides `largest_element`.
    """

    rank: int = 5
    box: int = 256
    stride_bytes: int = 16
    inner_bytes: int = 16
    largest_extent: int = (1 << 31) - 1  # TMA's coordinates are signed 32-bit numbers.
    largest_stride: int = (1 << 40) - 1
    largest_element: int = 8

    def __post_init__(self) -> None:
        for limit in fields(self):
            value = getattr(self, limit.name)
            if not isinstance(value, int) or value < 1:
                raise InputError(f"the limit {limit.name} must be an integer of at least 1")


@dataclass(frozen=True)
class Descriptor:
    """`layout` has a mode for each dimension, innermost first, with strides in elements.

    `origins` are the tensor's leaves behind each dimension. `landing` maps a coordinate of the box,
    by those leaves, to its offset in the destination.
    """

    layout: Layout
    box: tuple[int, ...]
    origins: tuple[tuple[int, ...], ...]
    landing: Layout

    @property
    def guards(self) -> tuple[Guard, ...]:
        return self.layout.guards


@dataclass(frozen=True)
class _Dimension:
    extent: Integer
    stride: Integer
    box: int
    origins: tuple[int, ...]


def fit(
    layout: LayoutLike,
    box: str | int | Sequence[Any],
    *,
    element_bytes: int,
    limits: DmaLimits | None = None,
    strict: bool = False,
) -> Descriptor:
    """`box` has a static extent for each mode, or for each leaf. A refusal names the limit."""
    if not isinstance(element_bytes, int) or element_bytes < 1:
        raise InputError("an element is at least 1 byte")
    limits = limits or DmaLimits()
    if limits.largest_element % element_bytes:
        raise RefusedError(
            f"a descriptor has no elements of {element_bytes} bytes: their size must divide the "
            f"limit largest_element, which is {limits.largest_element}",
            hint="describe each element as several smaller ones, in a mode of stride 1",
        )
    (tree, box_tree), start = begin([layout, box], strict)
    require_offsets(tree, "a descriptor")
    extents = _box_extents(tree, box_tree, start)
    dimensions = [
        _Dimension(leaf.extent, leaf.stride, extent, (position,))
        for position, (leaf, extent) in enumerate(zip(trees.leaves(tree), extents, strict=True))
        if leaf.extent != 1 or extent != 1
    ]
    refusals: list[RefusedError] = []
    for shared, reordered, guarded in itertools.product((False, True), repeat=3):
        prover = Prover(start.unknowns, start.guards, strict)
        prover.notes += start.notes
        fitter = _Fitter(prover, element_bytes, limits)
        try:
            fitted = fitter.fit(dimensions, guarded, reordered, shared)
        except RefusedError as refusal:
            refusals.append(refusal)
        else:
            return _describe(fitted, extents, prover)
    raise refusals[-1] if not strict else refusals[0]


def _box_extents(tree: Tree, box: Tree, prover: Prover) -> list[int]:
    """One extent for each leaf. An extent for a whole mode fills its leaves from the left."""
    found = trees.leaves(tree)
    if not isinstance(box, Leaf):
        parts = trees.modes(tree) if len(box) == len(trees.modes(tree)) else found
        if len(parts) != len(box):
            raise InputError(f"the box needs one extent for each mode of {trees.spell_tree(tree)}")
        return [n for pair in zip(parts, box, strict=True) for n in _box_extents(*pair, prover)]
    rest, extents = box.extent.constant, []
    if rest is None or rest > _LARGEST_BOX:
        raise InputError(f"a box's extents are static, and at most {_LARGEST_BOX}")
    for leaf in found[:-1]:
        extent = leaf.extent.constant
        taken = extent if extent and rest % extent == 0 else rest
        prover.require(divides(taken, leaf.extent), "the box tiles a nested mode")
        extents.append(taken)
        rest //= taken
    return [*extents, rest]


def _describe(fitted: Sequence[_Dimension], extents: Sequence[int], prover: Prover) -> Descriptor:
    strides, filled = [0] * len(extents), 1
    order = [p for p in dict.fromkeys(p for d in fitted for p in d.origins) if extents[p] > 1]
    for position in order:
        strides[position] = filled
        filled *= extents[position]
    if order != sorted(order):
        prover.notes.append("the box lands with its modes in another order")
    return Descriptor(
        finish(tuple(Leaf(d.extent, d.stride) for d in fitted), prover),
        tuple(d.box for d in fitted),
        tuple(d.origins for d in fitted),
        Layout(tuple(extents), tuple(strides)),
    )


class _Fitter:
    def __init__(self, prover: Prover, element_bytes: int, limits: DmaLimits) -> None:
        self._prover = prover
        self._bytes = element_bytes
        self._limits = limits

    def fit(
        self, given: Sequence[_Dimension], guarded: bool, reordered: bool, shared: bool
    ) -> list[_Dimension]:
        limits, prover = self._limits, self._prover
        found = list(given)
        adjacent = [d for d in found if d.stride == 1]
        # A row-major layout is read from its other end, and keeps its order too.
        if reordered:
            order = by_stride([Leaf(d.extent, d.stride) for d in found], prover)
            found = [found[position] for position in order]
        elif adjacent and adjacent[0] is found[-1]:
            found.reverse()
        first = max(
            adjacent, key=lambda d: d.box, default=_Dimension(Integer(1), Integer(1), 1, ())
        )
        found = self._merge([first, *(d for d in found if d is not first)], guarded=False)
        if guarded:
            found = self._merge(found, guarded=True)
        if found[0].box * self._bytes % limits.inner_bytes:
            why = f"is {found[0].box * self._bytes}" if adjacent else "no mode has stride 1"
            raise RefusedError(
                f"the innermost box extent must be a multiple of {limits.inner_bytes} bytes, "
                f"and {why}"
            )
        found = [part for d in found for part in self._split(d, innermost=d is found[0])]
        if shared:
            found = self._share(found)
        if len(found) > limits.rank:
            raise RefusedError(
                f"the rank limit is {limits.rank}, and this layout and box need "
                f"{len(found)} dimensions",
                hint="loop over a mode, with a box extent of 1 and one descriptor for each step",
            )
        self._check(found)
        return found

    def _check(self, found: Sequence[_Dimension]) -> None:
        limits, require = self._limits, self._prover.require
        for number, dimension in enumerate(found):
            reason = f"the extent of dimension {number} is within the limit"
            require(at_least(limits.largest_extent, dimension.extent), reason)
            if number:
                stride, whose = dimension.stride * self._bytes, f"the stride of dimension {number}"
                reason = f"{whose} is a multiple of {limits.stride_bytes} bytes"
                require(divides(limits.stride_bytes, stride), reason)
                require(at_least(limits.largest_stride, stride), f"{whose} is within the limit")

    def _merge(self, found: list[_Dimension], guarded: bool) -> list[_Dimension]:
        for inner, outer in itertools.permutations(range(len(found)), 2):
            a, b, between = found[inner], found[outer], found[inner + 1 : outer]
            extent = a.extent * b.extent
            if outer == 0 or a.extent * a.stride != b.stride:
                continue
            if self._prover.ask(at_least(self._limits.largest_extent, extent)) is False:
                continue
            if b.box == 1:
                # An overhang would now read the next row, not the fill value.
                tiles = divides(a.box, a.extent)
                answer = self._prover.ask(tiles)
                if answer is False or (answer is None and not guarded):
                    continue
                self._prover.require(tiles, "the box never overhangs a merged mode")
            elif a.extent != a.box or outer < inner or any(d.box > 1 for d in between):
                continue
            found[inner] = _Dimension(extent, a.stride, a.box * b.box, a.origins + b.origins)
            return self._merge(found[:outer] + found[outer + 1 :], guarded)
        return found

    def _split(self, dimension: _Dimension, innermost: bool) -> list[_Dimension]:
        limits, prover = self._limits, self._prover
        factors = self._factors(dimension, innermost)
        if factors is None:
            raise RefusedError(
                f"the box limit is {limits.box}, and the box extent {dimension.box} has no "
                f"split that divides the extent {prover.spell(dimension.extent)} and keeps "
                f"strides multiples of {limits.stride_bytes} bytes"
            )
        inner = math.prod(factors)
        prover.require(divides(inner, dimension.extent), "a long box can be split")
        parts, stride = [], dimension.stride
        for factor in factors:
            parts.append(_Dimension(Integer(factor), stride, factor, dimension.origins))
            stride *= factor
        extent = ceiling_quotient(dimension.extent, Integer(inner))
        last = _Dimension(extent, stride, dimension.box // inner, dimension.origins)
        whole = extent.constant or 0
        if whole > limits.largest_extent and whole % last.box == 0:
            room = max(1, limits.largest_extent // last.box)
            kept = last.box * math.gcd(whole // last.box, 1 << room.bit_length() - 1)
            outer = _Dimension(Integer(whole // kept), stride * kept, 1, last.origins)
            return [*parts, replace(last, extent=Integer(kept)), outer]
        return [*parts, last]

    def _factors(self, dimension: _Dimension, innermost: bool) -> tuple[int, ...] | None:
        """The box extents to split off: those that need no guard, then the fewest and longest."""
        limits, ask = self._limits, self._prover.ask

        @cache
        def search(done: int) -> tuple[bool, int, tuple[int, ...]] | None:
            answer, rest = ask(divides(done, dimension.extent)), dimension.box // done
            if answer is False or rest <= limits.box:
                return None if answer is False else (answer is None, 0, ())
            options = []
            for factor in range(min(limits.box, rest), 1, -1):
                if rest % factor or (
                    innermost and done == 1 and factor * self._bytes % limits.inner_bytes
                ):
                    continue
                stride = dimension.stride * (done * factor * self._bytes)
                aligned = ask(divides(limits.stride_bytes, stride)) is not False
                if aligned and (tail := search(done * factor)):
                    options.append((tail[0], tail[1] + 1, (factor, *tail[2])))
            return min(options, key=lambda option: option[:2], default=None)

        best = search(1)
        return best and best[2]

    def _share(self, found: list[_Dimension]) -> list[_Dimension]:
        surplus = len(found) - self._limits.rank
        points = [d for d in found[1:] if d.box == 1][-surplus - 1 :]
        if surplus <= 0 or len(points) < 2:
            return found
        stride = math.gcd(*(d.stride.divisor() for d in points)) or 1
        steps = [Leaf(d.extent, ceiling_quotient(d.stride, Integer(stride))) for d in points]
        origins = tuple(position for d in points for position in d.origins)
        self._prover.notes.append(
            f"leaves {', '.join(map(str, origins))} share the last dimension, whose coordinate is "
            f"their offset over {stride}; their own bounds are not checked"
        )
        kept = [d for d in found if not any(d is point for point in points)]
        return [*kept, _Dimension(trees.span_of(steps), Integer(stride), 1, origins)]
