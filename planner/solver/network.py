"""A problem's candidates with their forms numbered, and the walks that need no prices."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from planner.solver.problem import Candidate


@dataclass(eq=False, slots=True)
class Node:
    """A candidate whose forms and choice are numbers. `reads` are its needs, carried ones too."""

    candidate: Candidate
    needs: tuple[int, ...]
    reads: tuple[int, ...]
    gives: tuple[int, ...]
    choice: int | None

    @property
    def carries(self) -> bool:
        """Whether it reads anything over a loop's back edge."""
        return self.reads is not self.needs


def numbering() -> dict[Any, int]:
    """It gives each new key the next number."""
    return defaultdict(count().__next__)


def network(candidates: Iterable[Candidate]) -> list[Node]:
    """In supporting order: each node comes after every giver of what it needs."""
    numbers = count()
    form = defaultdict[Hashable, int](numbers.__next__).__getitem__
    choices = defaultdict[Hashable, int](numbers.__next__)

    def numbered(forms: tuple[Hashable, ...]) -> tuple[int, ...]:
        if len(forms) == 1:  # Most are.
            return (form(forms[0]),)
        return tuple(dict.fromkeys(map(form, forms)))

    nodes = []
    for candidate in candidates:
        needs = numbered(candidate.needs)
        reads = numbered(candidate.needs + candidate.carried) if candidate.carried else needs
        choice = None if candidate.choice is None else choices[candidate.choice]
        nodes.append(Node(candidate, needs, reads, numbered(candidate.gives), choice))
    return _in_order(nodes)


def _in_order(nodes: Sequence[Node]) -> list[Node]:
    """A node keeps its place unless it has to wait for a giver."""
    awaited = Counter(form for node in nodes for form in node.gives)
    waiting: dict[int, list[Node]] = defaultdict(list)
    ordered = []
    for first in nodes:
        ready = [first]
        for node in ready:
            for form in node.needs:
                if awaited.get(form):
                    waiting[form].append(node)
                    break
            else:
                ordered.append(node)
                for form in node.gives:
                    awaited[form] -= 1
                    if form in waiting and not awaited[form]:
                        ready += waiting.pop(form)
    if waiting:
        stuck = [node.candidate.lowering for nodes in waiting.values() for node in nodes]
        raise ValueError(f"candidates support each other in a circle, among {stuck[:8]}")
    return ordered


def givers_of(nodes: Iterable[Node]) -> dict[int, list[Node]]:
    givers = defaultdict(list)
    for node in nodes:
        for form in node.gives:
            givers[form].append(node)
    return givers


def supported(nodes: Sequence[Node]) -> list[Node]:
    """Those whose needs can all be met."""
    while True:
        given: set[int] = set()
        kept = []
        for node in nodes:
            if given.issuperset(node.needs):
                given.update(node.gives)
                kept.append(node)
        nodes = [n for n in kept if not n.carries or given.issuperset(n.reads)]
        if len(nodes) == len(kept):
            return kept


def useful(nodes: Sequence[Node], roots: Iterable[Node], *, once: bool = False) -> list[Node]:
    """The roots, and the givers of what a useful node reads: with `once`, one for each form."""
    givers = givers_of(nodes)
    pending = list(roots)
    reached = set(pending)
    given = {form for node in pending for form in node.gives} if once else set()
    for node in pending:
        for form in node.reads:
            if form in givers and form not in given:
                for giver in givers.pop(form)[: 1 if once else None]:
                    if giver not in reached:
                        reached.add(giver)
                        pending.append(giver)
                        if once:
                            given.update(giver.gives)
    return [node for node in nodes if node in reached]


class Unions:
    """Sets that only ever merge, each known by one of its members.

    networkx has these too, but its import alone takes longer than planning a production kernel.
    """

    def __init__(self) -> None:
        self._parent: dict[Hashable, Hashable] = {}

    def find(self, member: Hashable) -> Hashable:
        parent, root = self._parent, member
        while root in parent:
            root = parent[root]
        while member in parent:
            parent[member], member = root, parent[member]
        return root

    def merge(self, members: Iterable[Hashable]) -> None:
        first = None
        for member in members:
            root = self.find(member) if member in self._parent else member
            if first is None:
                first = root
            elif root != first:
                self._parent[root] = first


def _anchor(node: Node, by_block: bool) -> Hashable:
    """Something that a node shares with many others of its part, so that they are linked as one."""
    if by_block and node.candidate.instructions:
        return node.candidate.block
    if node.choice is not None:
        return node.choice
    return node.gives[0] if node.gives else node


def independent_parts(
    nodes: Sequence[Node], tied: Iterable[Sequence[Node]], *, by_block: bool
) -> list[list[Node]]:
    """Nodes interact through forms, choices, limits and, `by_block`, the busiest unit."""
    anchors = {node: _anchor(node, by_block) for node in nodes}
    links: dict[Hashable, set[Hashable]] = defaultdict(set)
    for node, anchor in anchors.items():
        linked = links[anchor]
        linked.update(node.reads, node.gives)
        if node.choice is not None:
            linked.add(node.choice)
        if node.candidate.holds:
            linked.update(("limit", limit) for limit, _ in node.candidate.holds)
    unions, first_with = Unions(), dict[Hashable, Hashable]()
    for anchor, linked in links.items():
        unions.merge({anchor, *(first_with.setdefault(link, anchor) for link in linked)})
    for group in tied:
        unions.merge({anchors[node] for node in group})
    leaders = {anchor: unions.find(anchor) for anchor in links}
    parts = defaultdict(list)
    for node, anchor in anchors.items():
        parts[leaders[anchor]].append(node)
    return list(parts.values())
