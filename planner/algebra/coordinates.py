"""Coordinates, on trees. One has an index for a whole mode, or a coordinate for each part of it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from planner.algebra import trees
from planner.algebra.integers import Integer
from planner.algebra.notation import Point, read_coordinate
from planner.algebra.proofs import is_natural
from planner.algebra.trees import Axis, Tree
from planner.algebra.unknowns import ceiling_quotient, spell
from planner.errors import InputError


def read_point(coordinate: Any) -> Point:
    """From text, integers, `None` and tuples of those."""
    if coordinate is None or isinstance(coordinate, Integer):
        return coordinate
    if isinstance(coordinate, str):
        return read_coordinate(coordinate)
    if isinstance(coordinate, tuple | list):
        return tuple(map(read_point, coordinate))
    if not hasattr(coordinate, "__index__") or coordinate < 0:
        raise InputError(f"an index is an integer from 0 on, not {coordinate!r}")
    return Integer(int(coordinate))


def indices_of(point: Point) -> Iterator[Integer]:
    if isinstance(point, tuple):
        for part in point:
            yield from indices_of(part)
    elif point is not None:
        yield point


def locate(tree: Tree, point: Point) -> list[tuple[Tree, Integer | None]]:
    """Each of the coordinate's entries, with the mode that it indexes."""
    if not isinstance(point, tuple):
        return [(tree, point)]
    if len(point) != len(trees.modes(tree)):
        raise InputError(f"the coordinate {_spell(point)} does not fit {trees.spell_tree(tree)}")
    return [found for pair in zip(trees.modes(tree), point, strict=True) for found in locate(*pair)]


def offsets_of(located: Iterable[tuple[Tree, Integer | None]]) -> dict[Axis, Integer]:
    """What the indices add up to along each axis. A mode's last digit is not reduced."""
    totals: dict[Axis, Integer] = {}
    for mode, index in located:
        rest = Integer(0) if index is None else index
        every = trees.leaves(mode)
        for leaf in every:
            totals.setdefault(leaf.axis, Integer(0))
        # Merged leaves need no division. A last leaf of extent 1 still says how the mode goes on.
        found = trees.coalesced(mode)
        if every[-1].extent == 1:
            found.append(every[-1])
        for leaf in found[:-1]:
            carried = _floor_quotient(rest, leaf.extent)
            totals[leaf.axis] += leaf.stride * (rest - carried * leaf.extent)
            rest = carried
        totals[found[-1].axis] += found[-1].stride * rest
    return totals


def _floor_quotient(index: Integer, extent: Integer) -> Integer:
    if is_natural(extent - 1 - index):
        return Integer(0)
    exact = index.exact_quotient(extent)
    return ceiling_quotient(index + 1, extent) - 1 if exact is None else exact


def _spell(point: Point) -> str:
    if isinstance(point, tuple):
        return f"({','.join(map(_spell, point))})"
    return "_" if point is None else spell(point)
