"""The operations on one layout. Each takes a `Layout` or its text.

With `strict`, whatever would need a guard is refused instead.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

from planner.algebra import trees
from planner.algebra.composing import by_stride, complement_of, require_offsets
from planner.algebra.integers import Integer
from planner.algebra.layouts import Layout, LayoutLike, begin, begin_swizzled, by_axis, finish
from planner.algebra.proofs import at_least, divides
from planner.algebra.trees import Leaf, Tree
from planner.algebra.unknowns import Dynamic, ceiling_quotient, public
from planner.errors import InputError


def size(layout: LayoutLike) -> int | Dynamic:
    _, (tree,), _ = begin_swizzled([layout])
    return public(trees.size_of(tree))


def cosize(layout: LayoutLike) -> Any:
    """The largest offset plus one; for scaled bases, a tuple of that for each axis."""
    swizzle, (tree,), _ = begin_swizzled([layout])
    if swizzle:
        return public(swizzle.span_of(tree))
    found = trees.leaves(tree)
    axes = dict.fromkeys(leaf.axis for leaf in found)
    return by_axis({a: trees.span_of(x for x in found if x.axis == a) for a in axes}, absent=1)


def coalesce(layout: LayoutLike, *, by_mode: bool = False) -> Layout:
    """The same function in the fewest leaves. `by_mode` keeps the top-level modes apart."""
    swizzle, (tree,), prover = begin_swizzled([layout])
    parts: list[Tree] = []
    origins: list[tuple[int, ...]] = []
    first = 0
    for part in trees.modes(tree) if by_mode else (tree,):
        runs = trees.merge_runs(trees.leaves(part)) or [(trees.UNIT, ())]
        parts.append(trees.flat([leaf for leaf, _ in runs]))
        origins += [tuple(first + position for position in sources) for _, sources in runs]
        first += len(trees.leaves(part))
    keeps_modes = by_mode and not isinstance(tree, Leaf)
    return finish(tuple(parts) if keeps_modes else parts[0], prover, origins, swizzle)


def complement(
    layout: LayoutLike, cover: int | str | Dynamic | None = None, *, strict: bool = False
) -> Layout:
    """The offsets at which copies of the layout tile `[0, cover)`; by default, its own span."""
    (tree, interval), prover = begin([layout, 1 if cover is None else cover], strict)
    return finish(complement_of(tree, trees.size_of(interval), prover), prover)


def right_inverse(layout: LayoutLike) -> Layout:
    """R with `layout(R(i)) == i`, over the longest run of offsets from 0 that is proved."""
    (tree,), prover = begin([layout])
    require_offsets(tree, "an inverse")
    found = trees.coalesced(tree)
    weights = _weights(found)
    chains: dict[Integer, list[Leaf]] = {Integer(1): []}
    reached = [Integer(1)]
    for length in reached:
        for leaf, weight in zip(found, weights, strict=True):
            longer = length * leaf.extent
            if leaf.stride == length and longer not in chains:
                chains[longer] = [*chains[length], Leaf(leaf.extent, weight)]
                reached.append(longer)
    longest = max(reached, key=lambda length: (length.bounds()[0], len(chains[length])))
    return finish(trees.flat(trees.coalesced(tuple(chains[longest]))), prover)


def left_inverse(layout: LayoutLike, *, strict: bool = False) -> Layout:
    """R with `R(layout(i)) == i`. Each stride must divide the next larger one."""
    (tree,), prover = begin([layout], strict)
    require_offsets(tree, "an inverse")
    found = trees.coalesced(tree)
    weights = _weights(found)
    digits: list[Leaf] = []
    below, weight = Leaf(Integer(1), Integer(1)), Integer(0)
    for position in by_stride(found, prover):
        leaf = found[position]
        prover.require(at_least(leaf.stride, below.extent * below.stride), "modes do not overlap")
        prover.require(divides(below.stride, leaf.stride), "an offset splits into digits")
        digits.append(Leaf(ceiling_quotient(leaf.stride, below.stride), weight))
        below, weight = leaf, weights[position]
    return finish(trees.flat(trees.coalesced((*digits, Leaf(below.extent, weight)))), prover)


def vector_width(layout: LayoutLike, *, element_bytes: int, alignment: int = 16) -> int:
    """The most elements that provably form aligned vectors, from a base of that alignment."""
    if min(element_bytes, alignment) < 1:
        raise InputError("the element size and the alignment must be at least 1 byte")
    swizzle, (tree,), _ = begin_swizzled([layout])
    require_offsets(tree, "a vector width")
    found = trees.coalesced(tree)
    widths = [
        math.gcd(
            1 if alignment % element_bytes else alignment // element_bytes,
            leaf.extent.divisor(),
            *(other.stride.divisor() for other in found if other is not leaf),
        )
        for leaf in found
        if leaf.stride == 1
    ]
    widest = max(widths, default=1)
    if swizzle:
        widest = math.gcd(widest, swizzle.offset.divisor())
    if swizzle and swizzle.bits:
        widest = math.gcd(widest, 1 << swizzle.base)
    return widest


def _weights(found: Sequence[Leaf]) -> list[Integer]:
    """What one step of each leaf adds to the index."""
    extents = (leaf.extent for leaf in found)
    return list(itertools.accumulate(extents, operator.mul, initial=Integer(1)))[:-1]
