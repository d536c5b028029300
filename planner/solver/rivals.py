"""Finds the nodes that another can stand in for, in any plan, at no more cost.

    shuffle   needs x:rows            gives x:tiles    2 on port0
    select    needs x:rows, indices   gives x:tiles    4 on port0

`shuffle` needs no more than `select` and gives the same, whatever the prices. At these prices it
also takes no unit for longer, so `select` can go, and `indices` too if nothing else needs it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import permutations

import numpy as np

from planner.solver.network import Node
from planner.solver.program import Flags, Floats

_LARGEST_GROUP = 200  # Its pairs grow with the square, and nothing is lost by leaving it whole.

Groups = Sequence[Sequence[Node]]


class Rivals:
    """The pairs of which the first could stand in for the second. No price enters them."""

    def __init__(self, nodes: Sequence[Node], roots: Groups, excluded: Groups) -> None:
        reads = [frozenset(node.reads) for node in nodes]
        ranks = [(len(n.reads), len(n.candidate.instructions), i) for i, n in enumerate(nodes)]
        pairs = [
            (one, other, ranks[one] < ranks[other])
            for group in _with_one_effect(nodes, roots, excluded)
            for one, other in permutations(group, 2)
            if reads[one] <= reads[other]
        ]
        self._winners, self._losers, wins_ties = np.array(pairs, int).reshape(-1, 3).T
        self._wins_ties = wins_ties > 0

    def beaten(self, costs: Floats) -> Flags:
        """`costs` has a row of them for each node. Of two equal nodes, one stays."""
        ours, theirs = costs[self._winners], costs[self._losers]
        wins = (ours <= theirs).all(axis=1) & (self._wins_ties | (ours < theirs).any(axis=1))
        beaten = np.zeros(len(costs), bool)
        beaten[self._losers[wins]] = True
        return beaten


def _with_one_effect(nodes: Sequence[Node], roots: Groups, excluded: Groups) -> Iterable[list[int]]:
    """The indices of nodes that differ only in what they need and what they cost."""
    roots_of: dict[Node, tuple[int, ...]] = {}
    for number, root in enumerate(roots):
        for node in root:
            roots_of[node] = (*roots_of.get(node, ()), number)
    irreplaceable = {node for group in excluded for node in group}
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for index, node in enumerate(nodes):
        if not node.carries and node not in irreplaceable:
            place, holds = node.candidate.block, node.candidate.holds
            groups[node.gives, node.choice, place, holds, roots_of.get(node)].append(index)
    return (group for group in groups.values() if len(group) <= _LARGEST_GROUP)
