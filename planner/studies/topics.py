"""Sorts a proposal's candidates by what they decide: a value, or an op that gives none."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from planner.errors import InputError, Location
from planner.ir import Function, Op, Value
from planner.pipeline.basis import Basis
from planner.pipeline.summary import is_access, step_name
from planner.solver import Candidate
from planner.targets.base import ELIDED, AnyProposal, Rejection
from planner.targets.registry import target_named


class Treatment(NamedTuple):
    lowering: str
    layout: str | None


@dataclass(eq=False)
class Topic:
    function: Function
    op: Op | None
    value: Value | None
    ways: dict[Treatment, list[Candidate]] = field(default_factory=dict)
    rejections: list[Rejection] = field(default_factory=list)

    @property
    def candidates(self) -> list[Candidate]:
        return [candidate for way in self.ways.values() for candidate in way]

    def rivals(self, way: Treatment) -> set[Candidate]:
        """All other ways, except in those copies of the op that cannot go this way."""
        own = self.ways[way]
        ops, choices = {c.op for c in own}, {None, *(c.choice for c in own)}
        return {c for c in self.candidates if c.op not in ops or c.choice in choices} - set(own)

    @property
    def is_one_decision(self) -> bool:
        """No plan needs two of its ways: they share a choice, or its one reader fuses it or not."""
        if len({candidate.choice for candidate in self.candidates}) == 1:
            return True
        unfused = {c.choice for way, own in self.ways.items() if way.layout != ELIDED for c in own}
        readers = set(self.function.users.get(self.value, ())) if self.value else ()
        return len(unfused) == len(readers) == 1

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


def topics_of(proposal: AnyProposal) -> list[Topic]:
    """In source order. A value that only some lowering has stands with that lowering's op."""
    home = {block: function for function in proposal.functions for block in function.owner}
    topics: dict[Hashable, Topic] = {}
    for candidate in proposal.problem.candidates:
        function = home[candidate.block]
        for value, way in _decided(candidate):
            op = candidate.op
            if value is not None and value in function.block_of:
                op = function.producer.get(value)
            key = value or (op, None if way.layout else candidate.choice)
            topic = topics.setdefault(key, Topic(function, op, value))
            topic.ways.setdefault(way, []).append(candidate)
    lowered = {topic.op for topic in topics.values() if topic.value is None}
    kept = [topic for topic in topics.values() if not (topic.op in lowered and topic.only_names)]
    of_op = {topic.op: topic for topic in reversed(kept)}
    for rejection in proposal.rejections:
        if (op := rejection.op) not in of_op:
            function = next(f for f in proposal.functions if op in f.block_of)
            of_op[op] = Topic(function, op, next(iter(op.results), None))
            kept.append(of_op[op])
        of_op[op].rejections.append(rejection)
    order = {item: n for n, item in enumerate(_in_source_order(proposal.functions))}
    return sorted(kept, key=lambda topic: order.get(topic.value, order.get(topic.op, len(order))))


def name_of_layout(basis: Basis, value: Value, text: str) -> str:
    """What a plan calls a layout of this value, however it was written."""
    try:
        return target_named(basis.kernel.target).layout_label(basis.proposal, value, text)
    except (InputError, KeyError):  # The value has no such layout, or none at all.
        return text


def _decided(candidate: Candidate) -> Iterator[tuple[Value | None, Treatment]]:
    """None stands for the candidate's op."""
    op = candidate.op
    for value, label in candidate.layouts:
        lowering = candidate.lowering
        if label == ELIDED and op and value not in op.results:
            lowering = f"{lowering} of {step_name(op)}"
        yield None if is_access(candidate, value, label) else value, Treatment(lowering, label)
    if op and not candidate.layouts:
        yield None, Treatment(candidate.lowering, None)


def _in_source_order(functions: Iterable[Function]) -> Iterator[Op | Value | None]:
    for function in functions:
        yield from function.arguments
        for op in function.walk():
            yield op
            yield from op.results
            yield from (a for region in op.regions for b in region.blocks for a in b.arguments)
