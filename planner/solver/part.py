"""Cuts a problem into independent parts. Nothing here depends on a price."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from planner.solver.census import Census
from planner.solver.network import Node, givers_of, independent_parts, network, supported, useful
from planner.solver.problem import Candidate, Problem, Restrictions
from planner.solver.program import Integers
from planner.solver.rivals import Rivals


@dataclass(frozen=True)
class Infeasible:
    """No plan exists. `choice` is a required one with no candidate left, where that is why."""

    choice: Hashable | None = None


@dataclass(frozen=True, eq=False)
class Part:
    """`nodes` are in supporting order. A plan takes at least one of each of `roots`."""

    nodes: Sequence[Node]
    roots: Sequence[Sequence[Node]]
    excluded: Sequence[Sequence[Node]]
    limits: Mapping[Hashable, int]
    is_redundant: bool

    @cached_property
    def number(self) -> dict[Node, int]:
        return {node: index for index, node in enumerate(self.nodes)}

    @cached_property
    def rooted(self) -> set[Node]:
        return {node for group in self.roots for node in group}

    @cached_property
    def givers(self) -> dict[int, list[Node]]:
        return givers_of(self.nodes)

    @cached_property
    def readers(self) -> dict[int, list[Node]]:
        readers = defaultdict(list)
        for node in self.nodes:
            for form in node.reads:
                readers[form].append(node)
        return dict(readers)

    @cached_property
    def choices(self) -> dict[int, list[Node]]:
        members = defaultdict(list)
        for node in self.nodes:
            if node.choice is not None:
                members[node.choice].append(node)
        return dict(members)

    @cached_property
    def census(self) -> Census:
        return Census(self.nodes)

    @cached_property
    def rivals(self) -> Rivals:
        return Rivals(self.nodes, self.roots, self.excluded)

    @cached_property
    def has_alternatives(self) -> bool:
        return any(len(group) > 1 for group in (*self.roots, *self.givers.values()))

    def is_only_for_its_form(self, node: Node) -> bool:
        """No plan needs two such nodes that give the same form."""
        return node.choice is None and len(node.gives) == 1 and node not in self.rooted

    def columns(self, nodes: Iterable[Node]) -> Integers:
        return np.fromiter(map(self.number.__getitem__, nodes), np.int64)

    def trimmed(self, taken: Iterable[Node]) -> list[Node]:
        """In order, and without the nodes that a search took although nothing needs them."""
        nodes = supported(sorted(taken, key=self.number.__getitem__))
        present = set(nodes)
        roots = (next(filter(present.__contains__, group)) for group in self.roots)
        return useful(nodes, roots, once=True)


def held(nodes: Iterable[Node]) -> Counter[Hashable]:
    amounts: Counter[Hashable] = Counter()
    for node in nodes:
        for limit, amount in node.candidate.holds:
            amounts[limit] += amount
    return amounts


@dataclass
class _Known:
    """Studies solve one problem under many tables, so its network and last split are kept."""

    nodes: list[Node]
    splits: dict[Hashable, list[Part] | Infeasible] = field(default_factory=dict)


_KNOWN: WeakKeyDictionary[Problem, _Known] = WeakKeyDictionary()


def split(problem: Problem, terms: Restrictions, *, by_block: bool) -> list[Part] | Infeasible:
    """With `by_block`, all that takes time in one block is in one part."""
    if (known := _KNOWN.get(problem)) is None:
        known = _KNOWN[problem] = _Known(supported(network(problem.candidates)))
    key = (terms.banned, terms.demanded, terms.excluded, by_block)
    if (parts := known.splits.get(key)) is None:
        whole = _restricted(problem, known.nodes, terms)
        parts = whole if isinstance(whole, Infeasible) else _parts(whole, by_block)
        known.splits = {key: parts}
    return parts


def _restricted(problem: Problem, nodes: list[Node], terms: Restrictions) -> Part | Infeasible:
    if terms.banned:
        nodes = supported([node for node in nodes if node.candidate not in terms.banned])
    members: dict[Hashable, list[Node]] = {choice: [] for choice in problem.required}
    for node in nodes:
        if node.choice is not None and node.candidate.choice in members:
            members[node.candidate.choice].append(node)
    for choice, group in members.items():
        if not group:
            return Infeasible(choice)
    demanded = _present(terms.demanded, nodes)
    if not all(demanded) or not all(terms.excluded):
        return Infeasible()
    roots = [*demanded, *members.values()]
    nodes = useful(nodes, (node for group in roots for node in group))
    pairs = zip(_present(terms.excluded, nodes), terms.excluded, strict=True)
    excluded = [present for present, group in pairs if len(present) == len(set(group))]
    return Part(nodes, roots, excluded, problem.limits, problem._is_redundant)


def _present(groups: Sequence[Sequence[Candidate]], nodes: Sequence[Node]) -> list[list[Node]]:
    node_of = {node.candidate: node for node in nodes} if groups else {}
    return [[node_of[c] for c in dict.fromkeys(group) if c in node_of] for group in groups]


def _parts(whole: Part, by_block: bool) -> list[Part]:
    shares = independent_parts(whole.nodes, [*whole.roots, *whole.excluded], by_block=by_block)
    if len(shares) == 1:
        return [whole]
    number = {node: index for index, share in enumerate(shares) for node in share}

    def dealt(groups: Sequence[Sequence[Node]]) -> dict[int, list[Sequence[Node]]]:
        hands = defaultdict(list)
        for group in groups:
            hands[number[group[0]]].append(group)
        return hands

    roots, excluded = dealt(whole.roots), dealt(whole.excluded)
    parts = [
        replace(whole, nodes=share, roots=roots[index], excluded=excluded[index])
        for index, share in enumerate(shares)
    ]
    lone = [part for part in parts if len(part.nodes) == 1 and not part.excluded]
    if len(lone) < 2:
        return parts
    # Nothing is decided in these, so they share the overhead of one part.
    nodes, groups = [part.nodes[0] for part in lone], [part.nodes for part in lone]
    rest = [part for part in parts if len(part.nodes) > 1 or part.excluded]
    return [replace(whole, nodes=nodes, roots=groups, excluded=()), *rest]
