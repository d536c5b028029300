"""Sorts a proposal's candidates by what they decide: a value, or an op that gives none."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from planner.errors import Location
from planner.graph import Function, Op, Value
from planner.pipeline.summary import is_access, step_name
from planner.solver import Candidate
from planner.targets.base import ELIDED, Proposal, Rejection


class Way(NamedTuple):
    lowering: str
    layout: str | None


@dataclass(eq=False)
class Site:
    function: Function
    op: Op | None
    value: Value | None
    ways: dict[Way, list[Candidate]] = field(default_factory=dict)
    rejections: list[Rejection] = field(default_factory=list)

    @property
    def candidates(self) -> list[Candidate]:
        return [candidate for way in self.ways.values() for candidate in way]

    def rivals(self, way: Way) -> set[Candidate]:
        """All other ways, except in those copies of the op that cannot go this way."""
        own = self.ways[way]
        ops, choices = {c.op for c in own}, {None, *(c.choice for c in own)}
        return {c for c in self.candidates if c.op not in ops or c.choice in choices} - set(own)

    @property
    def only_names(self) -> bool:
        """It gives a pinned or written layout to what another step of the op has computed."""
        return len(self.ways) == 1 and not any(c.op or c.instructions for c in self.candidates)

    @property
    def name(self) -> str:
        return self.value.name if self.value else step_name(self.op) if self.op else ""

    @property
    def location(self) -> Location | None:
        return self.op.location if self.op else self.value.location if self.value else None


def sites_of(proposal: Proposal) -> list[Site]:
    """In source order."""
    home = {item: function for function in proposal.functions for item in function.block_of}
    sites: dict[Hashable, Site] = {}

    def site(op: Op | None, value: Value | None, choice: Hashable = None) -> Site:
        subject = value or op
        assert subject is not None
        function = home[subject]
        op = function.producer.get(value) if value else op
        return sites.setdefault((subject, choice), Site(function, op, value))

    for candidate in proposal.problem.candidates:
        for value, label in candidate.layouts:
            lowering = candidate.lowering
            if is_access(candidate, value, label):
                site(candidate.op, None).ways.setdefault(Way(lowering, label), []).append(candidate)
                continue
            if label == ELIDED and candidate.op and value not in candidate.op.results:
                lowering = f"{lowering} of {step_name(candidate.op)}"
            site(None, value).ways.setdefault(Way(lowering, label), []).append(candidate)
        if candidate.op and not candidate.layouts:
            ways = site(candidate.op, None, candidate.choice).ways
            ways.setdefault(Way(candidate.lowering, None), []).append(candidate)
    lowered = {found.op for found in sites.values() if found.value is None}
    sites = {key: s for key, s in sites.items() if not (s.op in lowered and s.only_names)}
    of_op = {found.op: found for found in reversed(sites.values())}
    for rejection in proposal.rejections:
        op = rejection.op
        (of_op.get(op) or site(op, next(iter(op.results), None))).rejections.append(rejection)
    order = {item: n for n, item in enumerate(_in_source_order(proposal.functions))}
    return sorted(sites.values(), key=lambda s: order.get(s.value or s.op, len(order)))


def _in_source_order(functions: Iterable[Function]) -> Iterator[Op | Value | None]:
    for function in functions:
        yield from function.arguments
        for op in function.walk():
            yield op
            yield from op.results
            yield from (a for region in op.regions for b in region.blocks for a in b.arguments)
