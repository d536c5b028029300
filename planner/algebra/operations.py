"""The operations on layouts. Each takes `Layout`s or their text.

A tiler is a tuple of layouts, or the text `<4:1,8>`; it applies an operation mode by mode.
With `strict`, whatever would need a guard or a mask is refused instead.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from planner.algebra import trees
from planner.algebra.composing import by_stride, complement_of, compose, require_offsets
from planner.algebra.integers import Integer
from planner.algebra.layouts import Layout, begin, by_axis, finish
from planner.algebra.notation import split_tiler
from planner.algebra.proofs import Prover, RefusedError, at_least, divides
from planner.algebra.trees import Leaf, Tree
from planner.algebra.unknowns import Dynamic, ceiling_quotient, public
from planner.errors import InputError

LayoutLike: TypeAlias = Layout | str | int | Dynamic
Tiler: TypeAlias = "LayoutLike | Sequence[Tiler]"
_Binary = Callable[[Tree, Tree, Prover], Tree]


def size(layout: LayoutLike) -> int | Dynamic:
    (tree,), _ = begin([layout])
    return public(trees.size_of(tree))


def cosize(layout: LayoutLike) -> Any:
    """The largest offset plus one; for scaled bases, a tuple of that for each axis."""
    (tree,), _ = begin([layout])
    found = trees.leaves(tree)
    axes = dict.fromkeys(leaf.axis for leaf in found)
    return by_axis({a: trees.span_of(x for x in found if x.axis == a) for a in axes}, absent=1)


def coalesce(layout: LayoutLike, *, by_mode: bool = False) -> Layout:
    """The same function in the fewest leaves. `by_mode` keeps the top-level modes apart."""
    (tree,), prover = begin([layout])
    parts: list[Tree] = []
    origins: list[tuple[int, ...]] = []
    first = 0
    for part in trees.modes(tree) if by_mode else (tree,):
        runs = trees.merge_runs(trees.leaves(part)) or [(trees.UNIT, ())]
        parts.append(trees.flat([leaf for leaf, _ in runs]))
        origins += [tuple(first + position for position in sources) for _, sources in runs]
        first += len(trees.leaves(part))
    keeps_modes = by_mode and not isinstance(tree, Leaf)
    return finish(tuple(parts) if keeps_modes else parts[0], prover, origins)


def composition(layout: LayoutLike, tiler: Tiler, *, strict: bool = False) -> Layout:
    """R with `R(i) == layout(tiler(i))`."""
    return finish(*_by_tiler(compose, layout, tiler, strict))


def complement(
    layout: LayoutLike, cover: int | str | Dynamic | None = None, *, strict: bool = False
) -> Layout:
    """The offsets at which copies of the layout tile `[0, cover)`; by default, its own span."""
    (tree, interval), prover = begin([layout, 1 if cover is None else cover], strict)
    return finish(complement_of(tree, trees.size_of(interval), prover), prover)


def logical_divide(layout: LayoutLike, tiler: Tiler, *, strict: bool = False) -> Layout:
    """Mode 0 is one tile, and mode 1 counts the tiles. An overhang is reported in `notes`."""
    return finish(*_by_tiler(_divide, layout, tiler, strict))


def zipped_divide(layout: LayoutLike, tiler: Tiler, *, strict: bool = False) -> Layout:
    """`logical_divide`, regrouped as ((tiles...), (rests...))."""

    def unzip(divided: Tree, form: Any) -> Tree:
        if not isinstance(form, list):
            return divided
        parts = trees.modes(divided)
        pairs = [trees.modes(unzip(*pair)) for pair in zip(parts, form, strict=False)]
        return tuple(p[0] for p in pairs), (*(p[1] for p in pairs), *parts[len(form) :])

    divided, prover = _by_tiler(_divide, layout, tiler, strict)
    return finish(unzip(divided, _nest(tiler)), prover)


def logical_product(layout: LayoutLike, tiler: Tiler, *, strict: bool = False) -> Layout:
    """Mode 0 is the layout, and mode 1 arranges copies of it as the tiler says."""
    return finish(*_by_tiler(_product, layout, tiler, strict))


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
    (tree,), _ = begin([layout])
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
    return max(widths, default=1)


def _weights(found: Sequence[Leaf]) -> list[Integer]:
    """What one step of each leaf adds to the index."""
    extents = (leaf.extent for leaf in found)
    return list(itertools.accumulate(extents, operator.mul, initial=Integer(1)))[:-1]


def _divide(tree: Tree, tile: Tree, prover: Prover) -> Tree:
    for leaf in trees.coalesced(tile):
        prover.require(at_least(leaf.stride, 1), "the tile does not repeat an element")
    whole = trees.size_of(tree)
    tiles = (tile, complement_of(tile, whole, prover))
    divided = compose(tree, tiles, prover, inside=False)
    spans = [leaf.extent * leaf.stride for leaf in trees.coalesced(tile)]
    exact = prover.ask(*(divides(span, whole) for span in spans))
    if not exact:
        verb = "overhang" if exact is False else "may overhang"
        text = f"the tiles {verb} {trees.spell_tree(tree)}"
        if prover.strict:
            raise RefusedError(text)
        prover.notes.append(f"{text}: mask its indices from {prover.spell(whole)} on")
    return divided


def _product(tree: Tree, arrangement: Tree, prover: Prover) -> Tree:
    require_offsets(arrangement, "a product")
    cover = trees.size_of(tree) * trees.span_of(trees.leaves(arrangement))
    # The complement is long enough by construction, which rounded quotients would hide.
    return tree, compose(complement_of(tree, cover, prover), arrangement, prover, inside=False)


def _nest(tiler: Tiler) -> Any:
    """A tiler as nested lists of layouts."""
    parts = split_tiler(tiler) if isinstance(tiler, str) else tiler
    return [_nest(part) for part in parts] if isinstance(parts, list | tuple) else tiler


def _by_tiler(
    operation: _Binary, layout: LayoutLike, tiler: Tiler, strict: bool
) -> tuple[Tree, Prover]:
    def flatten(form: Any) -> Iterator[Any]:
        if isinstance(form, list):
            for part in form:
                yield from flatten(part)
        else:
            yield form

    def apply(tree: Tree, form: Any) -> Tree:
        if not isinstance(form, list):
            return operation(tree, tiles.pop(0), prover)
        parts = trees.modes(tree)
        if not 0 < len(form) <= len(parts):
            message = f"a tiler of {len(form)} modes does not fit {trees.spell_tree(tree)}"
            raise InputError(message)
        return *(apply(*pair) for pair in zip(parts, form, strict=False)), *parts[len(form) :]

    nested = _nest(tiler)
    (whole, *tiles), prover = begin([layout, *flatten(nested)], strict)
    return apply(whole, nested), prover
