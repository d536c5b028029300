"""Composition, and the divisions and products that are made of it.

The kinds of division differ only in how they group the same leaves, and so do the products.
For `(M,N,L)` and the tiler `<m,n>`, where `M` splits into `m` and `M'`:

    logical  ((m,M'),(n,N'),L)
    zipped   ((m,n),(M',N',L))
    tiled    ((m,n),M',N',L)
    flat     (m,n,M',N',L)

With `strict`, whatever would need a guard or a mask is refused instead.
"""

from __future__ import annotations

from planner.algebra import trees
from planner.algebra.composing import complement_of, compose, require_offsets
from planner.algebra.implications import implies
from planner.algebra.layouts import Layout, LayoutLike, begin, begin_swizzled, finish
from planner.algebra.printed import lone_swizzle
from planner.algebra.proofs import Prover, RefusedError, at_least, divides
from planner.algebra.tilers import Form, Tiled, Tiler, by_tiler, is_by_mode
from planner.algebra.trees import Tree
from planner.errors import InputError


def composition(layout: LayoutLike, tiler: Tiler, *, strict: bool = False) -> Layout:
    """R with `R(i) == layout(tiler(i))`. The layout may also be the text of a swizzle."""
    if isinstance(layout, str) and (swizzle := lone_swizzle(layout)):
        _require_one_layout(tiler, "a swizzle")
        (tree,), prover = begin([tiler], strict)
        require_offsets(tree, "a swizzle")
        return finish(tree, prover, swizzle=swizzle)
    composed = by_tiler(compose, layout, tiler, strict)
    if _is_short(composed.form, composed.tree):
        note = "the modes past the tiler's end are kept; CuTe's C++ and DSL drop them"
        composed.prover.notes.append(note)
    return composed.layout()


def logical_divide(layout: LayoutLike, tiler: Tiler, *, strict: bool = False) -> Layout:
    """Mode 0 is one tile, and mode 1 counts the tiles. An overhang is reported in `notes`."""
    return by_tiler(_divide, layout, tiler, strict).layout()


def zipped_divide(layout: LayoutLike, tiler: Tiler, *, strict: bool = False) -> Layout:
    """`logical_divide`, regrouped as ((tiles...), (rests...))."""
    return _zipped(by_tiler(_divide, layout, tiler, strict))


def tiled_divide(layout: LayoutLike, tiler: Tiler, *, strict: bool = False) -> Layout:
    """`logical_divide`, regrouped as ((tiles...), rests...)."""
    return _tiled(by_tiler(_divide, layout, tiler, strict))


def flat_divide(layout: LayoutLike, tiler: Tiler, *, strict: bool = False) -> Layout:
    """`logical_divide`, regrouped as (tiles..., rests...)."""
    return _flat(by_tiler(_divide, layout, tiler, strict))


def logical_product(layout: LayoutLike, tiler: Tiler, *, strict: bool = False) -> Layout:
    """Mode 0 is the layout, and mode 1 arranges copies of it as the tiler says."""
    return by_tiler(_product, layout, tiler, strict).layout()


def zipped_product(layout: LayoutLike, tiler: Tiler, *, strict: bool = False) -> Layout:
    """`logical_product`, regrouped as ((modes...), (copies...))."""
    return _zipped(by_tiler(_product, layout, tiler, strict))


def tiled_product(layout: LayoutLike, tiler: Tiler, *, strict: bool = False) -> Layout:
    """`logical_product`, regrouped as ((modes...), copies...)."""
    return _tiled(by_tiler(_product, layout, tiler, strict))


def flat_product(layout: LayoutLike, tiler: Tiler, *, strict: bool = False) -> Layout:
    """`logical_product`, regrouped as (modes..., copies...)."""
    return _flat(by_tiler(_product, layout, tiler, strict))


def blocked_product(layout: LayoutLike, tiler: LayoutLike, *, strict: bool = False) -> Layout:
    """Copies of the layout side by side: each mode is (the layout's, the copies')."""
    product = _padded_product(layout, tiler, strict)
    block, copies = map(trees.modes, product.halves())
    return product.layout(tuple(zip(block, copies, strict=True)))


def raked_product(layout: LayoutLike, tiler: LayoutLike, *, strict: bool = False) -> Layout:
    """Copies of the layout interleaved: each mode is (the copies', the layout's), coalesced."""
    product = _padded_product(layout, tiler, strict)
    block, copies = map(trees.modes, product.halves())
    pairs = zip(copies, block, strict=True)
    return product.layout(tuple(trees.flat(trees.coalesced(pair)) for pair in pairs))


def _zipped(result: Tiled) -> Layout:
    return result.layout(result.halves())


def _tiled(result: Tiled) -> Layout:
    first, second = result.halves()
    return result.layout((first, *trees.modes(second)))


def _flat(result: Tiled) -> Layout:
    first, second = result.halves()
    return result.layout((*trees.modes(first), *trees.modes(second)))


def _is_short(form: Form, tree: Tree) -> bool:
    if not isinstance(form, list):
        return False
    parts = trees.modes(tree)
    return len(form) < len(parts) or any(map(_is_short, form, parts))


def _require_one_layout(tiler: Tiler, operation: str) -> None:
    if is_by_mode(tiler):
        hint = "write shape:stride, as in (3,4):(1,3)"
        raise InputError(f"{operation} takes one layout, and not a tiler for each mode", hint=hint)


def _divide(tree: Tree, tile: Tree, prover: Prover) -> Tree:
    for leaf in trees.coalesced(tile):
        prover.require(at_least(leaf.stride, 1), "the tile does not repeat an element")
    whole = trees.size_of(tree)
    tiles = (tile, complement_of(tile, whole, prover))
    divided = compose(tree, tiles, prover, inside=False)
    claims = [divides(leaf.extent * leaf.stride, whole) for leaf in trees.coalesced(tile)]
    exact = prover.ask(*claims)
    if exact is None and all(implies(prover.guards, claim) for claim in claims):
        exact = True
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


def _padded_product(layout: LayoutLike, tiler: LayoutLike, strict: bool) -> Tiled:
    """The logical product of two layouts, after modes of extent 1 have made their ranks equal."""
    _require_one_layout(tiler, "a blocked or raked product")
    swizzle, operands, prover = begin_swizzled([layout, tiler], strict)
    rank = max(len(trees.modes(tree)) for tree in operands)
    block, arrangement = ((*trees.modes(tree), *[trees.UNIT] * rank)[:rank] for tree in operands)
    return Tiled(_product(block, arrangement, prover), tiler, prover, swizzle)
