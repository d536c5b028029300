"""Places a directed graph in rows, after Sugiyama: layers, then an order, then positions."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import networkx as nx

Point = tuple[float, int]
"""A centre across the page, and a row."""
Edge = tuple[Hashable, Hashable]

_GAP = 16
_SWEEPS = 6
_LONGEST_ROUTE = 24  # In rows. A longer edge goes straight, so that big graphs stay linear.


@dataclass(frozen=True)
class Drawing:
    """`routes` lead down through the rows between an edge's ends: for a loop's, from its head."""

    places: Mapping[Hashable, Point]
    routes: Mapping[Edge, list[Point]]
    width: float
    rows: int


def draw(graph: nx.DiGraph[Hashable], widths: Mapping[Hashable, float]) -> Drawing:
    forward = graph.copy()
    back_edges = _back_edges(graph)
    forward.remove_edges_from(back_edges)
    forward.add_edges_from((end, start) for start, end in back_edges if start != end)
    row = _rows(forward)
    paths: dict[Edge, list[Hashable]] = {}
    for start, end in list(forward.edges):
        between = range(row[start] + 1, row[end])
        bends = {(start, "bend", r): r for r in between if len(between) <= _LONGEST_ROUTE}
        row.update(bends.items())
        paths[start, end] = [start, *bends, end]
        forward.remove_edge(start, end)
        forward.add_edges_from(pairwise(paths[start, end]))
    layers: list[list[Hashable]] = [[] for _ in range(max(row.values()) + 1)]
    for node in forward:
        layers[row[node]].append(node)
    half = {node: (widths.get(node, 0) + _GAP) / 2 for node in forward}
    x = _positions(forward, layers, half)
    left = min(x[node] - half[node] for node in x)
    places = {node: (x[node] - left, row[node]) for node in x}
    paths |= {(start, end): paths[end, start] for start, end in back_edges if start != end}
    routes = {
        edge: [places[n] for n in path] for edge, path in paths.items() if edge in graph.edges
    }
    width = max(x[node] + half[node] for node in x) - left
    return Drawing(places, routes, width, len(layers))


def _back_edges(graph: nx.DiGraph[Hashable]) -> list[Edge]:
    open_nodes, found = set(), []
    for start, end, kind in nx.dfs_labeled_edges(graph):
        if kind == "forward":
            open_nodes.add(end)
        elif kind == "reverse":
            open_nodes.discard(end)
        elif end in open_nodes:
            found.append((start, end))
    return found


def _rows(graph: nx.DiGraph[Hashable]) -> dict[Hashable, int]:
    """As early as it can be; but a node that reads nothing sits just above its first reader."""
    row = {n: r for r, nodes in enumerate(nx.topological_generations(graph)) for n in nodes}
    for node in graph:
        if not graph.pred[node]:
            row[node] = min((row[reader] - 1 for reader in graph.succ[node]), default=0)
    return row


def _positions(
    graph: nx.DiGraph[Hashable], layers: list[list[Hashable]], half: Mapping[Hashable, float]
) -> dict[Hashable, float]:
    """Each sweep pulls a row's nodes towards their neighbours above, or below, by turns."""
    x: dict[Hashable, float] = {}
    for layer in layers:
        x |= _spread(dict.fromkeys(layer, 0.0), half)
    for sweep in range(_SWEEPS):
        downwards = sweep % 2 == 0
        neighbours = graph.pred if downwards else graph.succ
        for layer in layers if downwards else layers[::-1]:
            layer.sort(key=x.__getitem__)
            x |= _spread({n: fmean([x[m] for m in neighbours[n]] or [x[n]]) for n in layer}, half)
    return x


def _spread(
    wanted: Mapping[Hashable, float], half: Mapping[Hashable, float]
) -> dict[Hashable, float]:
    """The nearest places that do not overlap: nodes that would are pooled, and move as one."""
    ordered = sorted(wanted, key=wanted.__getitem__)
    packed, edge = {}, 0.0
    pools: list[list[float]] = []
    for node in ordered:
        packed[node], edge = edge + half[node], edge + 2 * half[node]
        pools.append([wanted[node] - packed[node]])
        while len(pools) > 1 and fmean(pools[-2]) > fmean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    shifts = [shift for pool in pools for shift in [fmean(pool)] * len(pool)]
    return {node: packed[node] + shift for node, shift in zip(ordered, shifts, strict=True)}
