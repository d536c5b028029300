"""A layout without its guards: a tree of `extent:stride` leaves, the leftmost fastest."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

from planner.algebra.integers import Integer
from planner.algebra.unknowns import Labels, spell

Axis = tuple[int, ...]


class Leaf(NamedTuple):
    """`axis` is empty for an offset. The stride `2@1@0` has the axis (0, 1): outermost first."""

    extent: Integer
    stride: Integer
    axis: Axis = ()


Tree: TypeAlias = "Leaf | tuple[Tree, ...]"
UNIT = Leaf(Integer(1), Integer(0))


def leaves(tree: Tree) -> list[Leaf]:
    return [tree] if isinstance(tree, Leaf) else [leaf for mode in tree for leaf in leaves(mode)]


def modes(tree: Tree) -> tuple[Tree, ...]:
    return (tree,) if isinstance(tree, Leaf) else tree


def transform(tree: Tree, change: Callable[[Leaf], Tree]) -> Tree:
    """`change` sees the leaves from left to right."""
    if isinstance(tree, Leaf):
        return change(tree)
    return tuple(transform(mode, change) for mode in tree)


def flat(found: Sequence[Leaf]) -> Tree:
    return tuple(found) if len(found) > 1 else found[0] if found else UNIT


def size_of(tree: Tree) -> Integer:
    return math.prod((leaf.extent for leaf in leaves(tree)), start=Integer(1))


def span_of(found: Iterable[Leaf]) -> Integer:
    """The largest offset, plus one."""
    return sum(((leaf.extent - 1) * leaf.stride for leaf in found), Integer(1))


def merge_runs(found: Sequence[Leaf]) -> list[tuple[Leaf, tuple[int, ...]]]:
    """The coalesced leaves, each with the positions of those that it was made of.

    The test `extent * stride == next stride` is an identity of polynomials, so it holds for every
    value of the unknowns, and the merged extent is the product itself.
    """
    runs: list[tuple[Leaf, tuple[int, ...]]] = []
    for position, leaf in enumerate(found):
        if leaf.extent == 1:
            continue
        last, sources = runs[-1] if runs else (UNIT, ())
        same_axis = last.axis == leaf.axis or leaf.stride == 0
        if runs and same_axis and last.extent * last.stride == leaf.stride:
            runs[-1] = last._replace(extent=last.extent * leaf.extent), (*sources, position)
        else:
            runs.append((leaf, (position,)))
    return runs


def coalesced(tree: Tree) -> list[Leaf]:
    return [leaf for leaf, _ in merge_runs(leaves(tree))]


def spell_tree(tree: Tree, labels: Labels | None = None) -> str:
    def side(node: Tree, part: Callable[[Leaf], str]) -> str:
        if isinstance(node, Leaf):
            return part(node)
        return f"({','.join(side(mode, part) for mode in node)})"

    shape = side(tree, lambda leaf: spell(leaf.extent, labels))
    return f"{shape}:{side(tree, lambda leaf: spell_stride(leaf, labels))}"


def spell_stride(leaf: Leaf, labels: Labels | None = None) -> str:
    return spell(leaf.stride, labels) + "".join(f"@{step}" for step in reversed(leaf.axis))
