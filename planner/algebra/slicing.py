"""A layout at a coordinate: `(1,(2,j))` has an offset, and `(_,(2,_))` a layout as well."""

from __future__ import annotations

from typing import Any

from planner.algebra import trees
from planner.algebra.coordinates import indices_of, locate, offsets_of, read_point
from planner.algebra.integers import Integer
from planner.algebra.layouts import Layout, LayoutLike, begin_swizzled, finish, value_at
from planner.algebra.proofs import Prover, at_least
from planner.algebra.swizzles import Swizzle
from planner.algebra.trees import Tree


def evaluate(layout: LayoutLike, coordinate: Any, *, strict: bool = False) -> Any:
    """The offset at a coordinate, in which `_` counts as 0; a tuple for scaled bases.

    A coordinate that is provably outside the shape is refused. With `strict`, so is one that
    is not provably inside.
    """
    swizzle, _, located, _ = _begin(layout, coordinate, strict)
    return value_at(located, swizzle)


def slice_(layout: LayoutLike, coordinate: Any, *, strict: bool = False) -> Layout:
    """The modes at which the coordinate has `_` or `None`.

    As in CuTe, the result starts at 0, and `evaluate` says where it stood. An offset cannot be
    taken out of a swizzle, so a swizzled slice keeps its own.
    """
    swizzle, kept, located, prover = _begin(layout, coordinate, strict)
    if swizzle:
        swizzle = swizzle._replace(offset=swizzle.offset + offsets_of(located).get((), 0))
    return finish(kept, prover, swizzle=swizzle)


def _begin(
    layout: LayoutLike, coordinate: Any, strict: bool
) -> tuple[Swizzle | None, Tree, list[tuple[Tree, Integer | None]], Prover]:
    """The swizzle, the modes that stay, and every mode with its index."""
    point = read_point(coordinate)
    swizzle, (tree, *unified), prover = begin_swizzled([layout, *indices_of(point)], strict)
    located = locate(tree, point)
    indices = map(trees.size_of, unified)
    located = [(mode, None if index is None else next(indices)) for mode, index in located]
    for mode, index in located:
        if index is None:
            continue
        extent = trees.size_of(mode)
        reason = f"the index {prover.spell(index)} is inside its mode of {prover.spell(extent)}"
        prover.require(at_least(index, 0), reason)
        prover.require(at_least(extent - 1, index), reason)
    kept = tuple(mode for mode, index in located if index is None)
    return swizzle, tree if point is None else kept or trees.UNIT, located, prover
