"""The solver's reductions, on plain candidates, for those who explain a plan or its absence."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from planner.solver import network
from planner.solver.problem import Candidate


def supported(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Those whose needs can all be met, each after every giver of what it needs."""
    return [node.candidate for node in network.supported(network.network(candidates))]


def useful(candidates: Sequence[Candidate], roots: Iterable[Candidate]) -> list[Candidate]:
    """The roots, and whatever gives a form that a useful candidate needs."""
    nodes = _nodes(candidates)
    reached = network.useful(list(nodes.values()), (nodes[root] for root in roots))
    return [node.candidate for node in reached]


def independent_parts(
    candidates: Sequence[Candidate], tied: Iterable[Sequence[Candidate]], *, by_block: bool
) -> list[list[Candidate]]:
    """Candidates interact through forms, choices, limits and, `by_block`, the busiest unit."""
    nodes = _nodes(candidates)
    groups = ([nodes[candidate] for candidate in group] for group in tied)
    parts = network.independent_parts(list(nodes.values()), groups, by_block=by_block)
    return [[node.candidate for node in part] for part in parts]


def _nodes(candidates: Sequence[Candidate]) -> dict[Candidate, network.Node]:
    return {node.candidate: node for node in network.network(candidates)}
