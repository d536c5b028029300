"""Cuts a problem down before any search: drops what cannot help, and splits what is unrelated."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from graphlib import CycleError, TopologicalSorter

from planner.solver.problem import Candidate, Form


def givers_of(candidates: Iterable[Candidate]) -> dict[Form, list[Candidate]]:
    givers = defaultdict(list)
    for candidate in candidates:
        for form in candidate.gives:
            givers[form].append(candidate)
    return givers


def supported(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Those whose needs can all be met, each after every giver of what it needs."""
    while True:
        ordered = _in_order(candidates)
        given: set[Form] = set()
        kept = []
        for candidate in ordered:
            if given.issuperset(candidate.needs):
                given.update(candidate.gives)
                kept.append(candidate)
        candidates = [candidate for candidate in kept if given.issuperset(candidate.carried)]
        if len(candidates) == len(kept):
            return kept


def _in_order(candidates: Sequence[Candidate]) -> list[Candidate]:
    sorter: TopologicalSorter[Hashable] = TopologicalSorter()
    for candidate in candidates:
        sorter.add(candidate, *candidate.needs)
        for form in candidate.gives:
            sorter.add(form, candidate)
    try:
        return [node for node in sorter.static_order() if isinstance(node, Candidate)]
    except CycleError as error:
        raise ValueError(f"candidates support each other in a circle: {error.args[1]}") from None


def useful(candidates: Sequence[Candidate], roots: Iterable[Candidate]) -> list[Candidate]:
    """The roots, and whatever gives a form that a useful candidate needs."""
    givers = givers_of(candidates)
    pending = list(roots)
    reached = set(pending)
    while pending:
        candidate = pending.pop()
        for form in (*candidate.needs, *candidate.carried):
            for giver in givers.pop(form, ()):
                if giver not in reached:
                    reached.add(giver)
                    pending.append(giver)
    return [candidate for candidate in candidates if candidate in reached]


def independent_parts(
    candidates: Sequence[Candidate], tied: Iterable[Sequence[Candidate]], *, by_block: bool
) -> list[list[Candidate]]:
    """Candidates interact through forms, choices, limits and, `by_block`, the busiest unit."""
    leader = {candidate: candidate for candidate in candidates}

    def find(candidate: Candidate) -> Candidate:
        while leader[candidate] is not candidate:
            leader[candidate] = leader[leader[candidate]]
            candidate = leader[candidate]
        return candidate

    first: dict[Hashable, Candidate] = {}
    for candidate in candidates:
        links: list[Hashable] = [*candidate.needs, *candidate.gives, *candidate.carried]
        links += [limit for limit, _ in candidate.holds]
        if candidate.choice is not None:
            links.append(candidate.choice)
        if by_block and candidate.instructions:
            links.append(candidate.block)
        for link in links:
            leader[find(first.setdefault(link, candidate))] = find(candidate)
    for group in tied:
        for candidate in group:
            leader[find(candidate)] = find(group[0])
    parts = defaultdict(list)
    for candidate in candidates:
        parts[find(candidate)].append(candidate)
    return list(parts.values())
