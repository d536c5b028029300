"""Why this plan: for each value, the choice, what each other way would cost, and what is illegal.

An alternative is priced by solving again with the value computed that way alone, so its cost is
that of the best whole plan, with every neighbour free to adapt.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from planner.analysis.names import Name
from planner.errors import InputError, suggest
from planner.ir import Kernel, Value
from planner.pipeline.choosing import restricted
from planner.pipeline.conflicts import minimal
from planner.pipeline.plain import JSON_FORMAT, members
from planner.pipeline.plan import Plan
from planner.pipeline.planning import cheapest, planned
from planner.pipeline.records import reshapings_of
from planner.pipeline.terms import Term, banned_by
from planner.solver import Candidate, Infeasible, Problem, Solution, solve
from planner.solver.reduce import independent_parts, supported, useful
from planner.studies.advice import Advice, advise
from planner.studies.batch import Progress
from planner.studies.comparing import rank
from planner.studies.topics import Topic, Treatment, topics_of

_UNREACHABLE = "no conversions join it to its neighbours"


@dataclass(frozen=True)
class Alternative:
    """`cost` is that of the best whole plan that takes it, and `status` says how sure that is.

    Where the time limit passed first, the status is `unsolved` and there is no cost.
    """

    lowering: str
    layout: str | None
    instructions: tuple[str, ...]
    cost: float | None
    status: str


@dataclass(frozen=True)
class Illegal:
    """`promises` are those under which it would be legal."""

    lowering: str
    layout: str | None
    reason: str
    promises: tuple[str, ...] = ()


@dataclass(frozen=True)
class Decision:
    """`chosen` has more than one member where the plan computes the value more than once."""

    function: str
    value: str
    op: str
    line: int | None
    layout: str | None
    chosen: tuple[Alternative, ...]
    alternatives: tuple[Alternative, ...]
    illegal: tuple[Illegal, ...]


@dataclass(frozen=True)
class Explanation:
    cost: float
    status: str
    decisions: tuple[Decision, ...]
    advice: tuple[Advice, ...]

    def to_json(self) -> dict[str, Any]:
        return {"format": JSON_FORMAT, **members(self)}


def explain(
    subject: Plan | Kernel,
    value: str | None = None,
    *,
    progress: Progress | None = None,
    **keywords: Any,
) -> Explanation:
    """For the values of one name, or for all. The keywords are those of `planner.plan`."""
    plan = planned(subject, keywords)
    started = time.monotonic() - max((f.seconds for f in plan.functions), default=0)
    topics = topics_of(plan._basis.proposal)
    if value is not None:
        name, known = Name.parse(value), [topic.name for topic in topics]
        topics = [topic for topic in topics if name.means(topic.function, topic.name)]
        if not topics and (made := reshapings_of(plan.functions)):
            # A reshaping may have done away with it, so it is explained in the source's shape.
            return explain(plan, value, progress=progress, forbid=(*plan._options.forbid, *made))
        if not topics:
            raise InputError(
                f"the kernel has no planned value {value}", hint=suggest(name.value, known)
            )
    advice = advise(cheapest(plan), {topic.function for topic in topics}, started)
    explainer = _Explainer(plan, topics, plan._basis.options.deadline(started))
    decisions = []
    for topic in topics:
        decisions.append(explainer.decision(topic))
        if progress:
            progress(len(decisions), len(topics))
    return Explanation(plan.cost, plan.status, tuple(decisions), advice)


class _Explainer:
    def __init__(self, plan: Plan, topics: Sequence[Topic], deadline: float | None) -> None:
        self._plan = plan
        self._basis, self._terms, _ = restricted(plan._basis)
        self._prices = self._basis.prices()
        self._deadline = deadline
        self._chosen = set(plan._solution.chosen)
        self._layouts: dict[Value | None, str] = {
            value: label for c in reversed(plan._solution.chosen) for value, label in c.layouts
        }
        problem = self._basis.proposal.problem
        required = set(problem.required)
        alive = supported(problem.candidates)
        self._usable = set(useful(alive, (c for c in alive if c.choice in required)))
        # Only the part of the problem that holds a topic is solved again.
        ties = [topic.candidates for topic in topics if topic.ways]
        self._part: dict[Candidate, Problem] = {}
        for share in independent_parts(problem.candidates, ties, by_block=True):
            choices = dict.fromkeys(c.choice for c in share if c.choice in required)
            part = replace(problem, candidates=share, required=tuple(choices))
            self._part |= dict.fromkeys(share, part)

    def decision(self, topic: Topic) -> Decision:
        plan = self._plan
        chosen, alternatives = [], []
        illegal = [Illegal(r.lowering, None, r.reason, r.promises) for r in topic.rejections]
        for way, candidates in topic.ways.items():
            if taken := [c for c in candidates if c in self._chosen]:
                chosen.append(Alternative(*way, _instructions(taken), plan.cost, plan.status))
            elif not self._usable.isdisjoint(candidates):
                verdict = self._try(topic, way)
                if isinstance(verdict, Illegal):
                    illegal.append(verdict)
                else:
                    alternatives.append(verdict)
            else:
                illegal.append(Illegal(*way, _UNREACHABLE))
        alternatives.sort(key=lambda a: (a.cost is None, a.cost, len(a.instructions)))
        return Decision(
            topic.function.name,
            topic.name,
            topic.op.name if topic.op else "argument",
            topic.location.line if topic.location else None,
            self._layouts.get(
                topic.value or next(iter(topic.op.results if topic.op else ()), None)
            ),
            tuple(chosen),
            tuple(alternatives),
            tuple(dict.fromkeys(illegal)),
        )

    def _try(self, topic: Topic, way: Treatment) -> Alternative | Illegal:
        candidates = topic.ways[way]
        if self._basis.restrictions.banned.issuperset(candidates):
            return Illegal(*way, _ruled_out(t for t in self._terms if t.banned & set(candidates)))
        if self._deadline is not None and time.monotonic() > self._deadline:
            return Alternative(*way, _instructions(candidates[:1]), None, "unsolved")
        answer = self._taking(topic, way, self._terms)
        if isinstance(answer, Infeasible):
            blamed = minimal(
                self._terms, lambda rest: isinstance(self._taking(topic, way, rest), Infeasible)
            )
            return Illegal(*way, _ruled_out(blamed) if blamed else _UNREACHABLE)
        part = self._part[candidates[0]]
        replaced = [c for c in part.candidates if c in self._chosen]
        cost = self._plan.cost - rank(self._basis, replaced)[0] + answer.cost
        proved = answer.optimal and self._plan.status == "optimal"
        taken = [c for c in answer.chosen if c in candidates]
        return Alternative(*way, _instructions(taken), cost, "optimal" if proved else "feasible")

    def _taking(self, topic: Topic, way: Treatment, terms: Sequence[Term]) -> Solution | Infeasible:
        candidates = topic.ways[way]
        part = self._part[candidates[0]]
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


def _instructions(candidates: Sequence[Candidate]) -> tuple[str, ...]:
    return tuple(str(instruction) for c in candidates for instruction in c.instructions)
