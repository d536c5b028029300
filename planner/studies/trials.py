"""Prices a plan's alternatives: the best whole plan that goes another way at one place."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from planner.pipeline.choosing import restricted
from planner.pipeline.conflicts import minimal
from planner.pipeline.terms import Term, banned_by
from planner.solver import Candidate, Infeasible, Problem, Solution, solve
from planner.solver.reduce import independent_parts, supported, useful
from planner.studies.answers import Answer
from planner.studies.marginals import Marginals, marginals_of
from planner.studies.topics import Topic, Treatment
from planner.targets.registry import target_named

_UNREACHABLE = "no conversions join it to its neighbours"


class Trial(NamedTuple):
    """`taken` are the candidates of the way that was tried. Without a cost, `status` says why."""

    cost: float | None
    status: str
    taken: Sequence[Candidate] = ()


class Trials:
    """`least` is the cheapest plan known. Each of `groups` has the candidates of one question."""

    def __init__(
        self, least: Answer, groups: Sequence[Sequence[Candidate]], deadline: float | None
    ) -> None:
        self._least, self._groups, self._deadline = least, groups, deadline
        self._basis, self._terms, _ = restricted(least.basis)
        self._prices = self._basis.prices()
        problem = self._basis.proposal.problem
        self._required = set(problem.required)
        alive = supported(problem.candidates)
        self._usable = set(useful(alive, (c for c in alive if c.choice in self._required)))

    def taking(self, topic: Topic, way: Treatment) -> Trial | str:
        """With the topic computed that way alone; or the reason why no plan does that."""
        candidates = topic.ways[way]
        if self._usable.isdisjoint(candidates):
            return _UNREACHABLE
        if self._basis.restrictions.banned.issuperset(candidates):
            return _ruled_out(term for term in self._terms if term.banned & set(candidates))
        if self._is_late():
            return Trial(None, "unsolved", candidates[:1])
        marginals = self._marginals if topic.is_one_decision else None
        if marginals and (found := marginals.taking(candidates)):
            return Trial(found[0], "optimal", found[1:])
        answer = self._solved(topic, way, self._terms)
        if isinstance(answer, Infeasible):
            blamed = minimal(
                self._terms, lambda rest: isinstance(self._solved(topic, way, rest), Infeasible)
            )
            return _ruled_out(blamed) if blamed else _UNREACHABLE
        trial = self._whole(self._parts[candidates[0]], answer)
        return trial._replace(taken=[c for c in answer.chosen if c in candidates])

    def without(self, conversions: Sequence[Candidate]) -> Trial:
        if self._is_late():
            return Trial(None, "unsolved")
        if self._marginals and (cost := self._marginals.without(set(conversions))) is not None:
            return Trial(None, "infeasible") if math.isinf(cost) else Trial(cost, "optimal")
        part, terms = self._parts[conversions[0]], self._basis.restrictions
        limited = replace(terms, banned=terms.banned.union(conversions))
        answer = solve(part, self._prices, limited, self._deadline)
        if isinstance(answer, Infeasible):
            return Trial(None, "infeasible")
        return self._whole(part, answer)

    def _is_late(self) -> bool:
        return self._deadline is not None and time.monotonic() > self._deadline

    @cached_property
    def _marginals(self) -> Marginals | None:
        """They give costs but no plans, so they cannot serve a target whose plans may spill."""
        may_spill = target_named(self._basis.kernel.target)._tuner() is not None
        return None if may_spill else marginals_of(self._basis)

    @cached_property
    def _parts(self) -> dict[Candidate, Problem]:
        """Only the part of the problem that holds a question is solved again."""
        problem, parts = self._basis.proposal.problem, {}
        for share in independent_parts(problem.candidates, self._groups, by_block=True):
            choices = dict.fromkeys(c.choice for c in share if c.choice in self._required)
            part = replace(problem, candidates=share, required=tuple(choices))
            parts.update(dict.fromkeys(share, part))
        return parts

    def _whole(self, part: Problem, answer: Solution) -> Trial:
        kept = [c for c in self._least.chosen if self._parts[c] is not part]
        is_best = answer.optimal and (self._least.solved_best or not kept)
        whole = Answer(self._basis, (*kept, *answer.chosen), 0, is_best)
        return Trial(whole.cost, whole.status)

    def _solved(self, topic: Topic, way: Treatment, terms: Sequence[Term]) -> Solution | Infeasible:
        candidates = topic.ways[way]
        part = self._parts[candidates[0]]
        limited = replace(self._basis.restrictions, banned=banned_by(terms) | topic.rivals(way))
        answer = solve(part, self._prices, limited, self._deadline)
        if isinstance(answer, Solution) and set(candidates).isdisjoint(answer.chosen):
            banned = limited.banned | _bypassing(part, candidates)
            limited = replace(limited, banned=banned, demanded=(tuple(candidates),))
            answer = solve(part, self._prices, limited, self._deadline)
        return answer


def _ruled_out(terms: Iterable[Term]) -> str:
    return f"ruled out by {' and '.join(term.text for term in terms)}"


def _bypassing(part: Problem, sources: Sequence[Candidate]) -> set[Candidate]:
    """Candidates that do without `sources`, of ops that could use what those give."""
    downstream = {form for candidate in sources for form in candidate.gives}
    fed = set(sources)
    for candidate in supported(part.candidates):
        if not downstream.isdisjoint(candidate.needs):
            downstream.update(candidate.gives)
            fed.add(candidate)
    tasks = {(c.op, c.choice) for c in fed if c.op is not None}
    return {c for c in part.candidates if (c.op, c.choice) in tasks and c not in fed}
