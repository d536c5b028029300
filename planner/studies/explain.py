"""Why this plan: what bounds it, what would help, and what each other way would cost."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from planner.analysis.names import Name
from planner.arguments import expect
from planner.errors import InputError, suggest
from planner.ir import Function, Kernel, Value
from planner.pipeline.plain import JSON_FORMAT, members
from planner.pipeline.plan import Plan
from planner.pipeline.planning import planned
from planner.pipeline.records import remarks, reshapings_of
from planner.pipeline.summary import Readers, step_name
from planner.solver import Candidate
from planner.studies.advice import Advice, advise
from planner.studies.answers import least_for
from planner.studies.batch import Progress
from planner.studies.bottlenecks import Bottleneck, bottlenecks
from planner.studies.comparing import rounded
from planner.studies.pruned import PrunedWays
from planner.studies.topics import Topic, name_of_layout, topics_of
from planner.studies.trials import Trials
from planner.targets.base import ELIDED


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
    """`chosen` has more than one member where the plan computes the value more than once.

    `same_as` has the layouts of its readers that, for this value, are the same as `layout`.
    """

    function: str
    value: str
    op: str
    line: int | None
    layout: str | None
    chosen: tuple[Alternative, ...]
    alternatives: tuple[Alternative, ...]
    illegal: tuple[Illegal, ...]
    same_as: tuple[str, ...] = ()


@dataclass(frozen=True)
class Converted:
    """A conversion of the plan, for the steps `readers`. `cost` is what it would take alone.

    `without` is the cost of the best whole plan that never converts the value. Where there is none,
    `status` is `infeasible` or `unsolved`.
    """

    function: str
    value: str
    source: str
    destination: str
    readers: tuple[str, ...]
    instructions: tuple[str, ...]
    cost: float
    without: float | None
    status: str

    def to_json(self) -> dict[str, Any]:
        keys = {"source": "from", "destination": "to"}
        return {keys.get(key, key): value for key, value in members(self).items()}


@dataclass(frozen=True)
class Explanation:
    """`notes` say how the plan's code differs from the source's shape, and what was guessed."""

    cost: float
    status: str
    decisions: tuple[Decision, ...]
    advice: tuple[Advice, ...]
    bound: float = 0
    bottlenecks: tuple[Bottleneck, ...] = ()
    conversions: tuple[Converted, ...] = ()
    notes: tuple[str, ...] = ()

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
    expect("explain", value, str | None, "the name of a value")
    plan = planned(subject, keywords)
    started = time.monotonic() - max((f.seconds for f in plan.functions), default=0)
    topics = all_topics = topics_of(plan._basis.proposal)
    converted = _converted_values(plan)
    if value is not None:
        name, known = Name.parse(value), [topic.name for topic in topics]
        topics = [topic for topic in topics if name.means(topic.function, topic.name)]
        converted = {v: home for v, home in converted.items() if name.means(home, v.name)}
        if not topics and not converted:
            if made := reshapings_of(plan.functions):
                # A reshaping may have done away with it, so it is explained in the source's shape.
                forbid = (*plan._options.forbid, *made)
                return explain(plan, value, progress=progress, forbid=forbid)
            raise InputError(
                f"the kernel has no planned value {value}", hint=suggest(name.value, known)
            )
    functions = {*(topic.function for topic in topics), *converted.values()}
    least = least_for(plan, started)
    ways = _conversions_of(plan)
    groups = [*(t.candidates for t in topics if t.ways), *(ways[v] for v in converted)]
    trials = Trials(least, groups, plan._options.deadline(started))
    explainer = _Explainer(plan, trials, PrunedWays(least.basis, all_topics, topics, started))
    report = progress or (lambda done, total: None)
    total = 1 + len(topics) + len(converted)
    report(0, total)
    advice = advise(least, functions, started)
    decisions: list[Decision] = []
    for done, topic in enumerate(topics, 1):
        report(done, total)
        decisions.append(explainer.decision(topic))
    conversions: list[Converted] = []
    for done, (each, function) in enumerate(converted.items(), 1 + len(topics)):
        report(done, total)
        conversions += explainer.conversions(function, each, ways[each])
    report(total, total)
    return Explanation(
        plan.cost,
        plan.status,
        tuple(decisions),
        advice,
        plan.bound,
        bottlenecks(plan.functions, plan.table),
        tuple(conversions),
        tuple(dict.fromkeys(note for function in plan.functions for note in remarks(function))),
    )


def _converted_values(plan: Plan) -> dict[Value, Function]:
    home = {block: f for f in plan._basis.proposal.functions for block in f.owner}
    return {x.value: home[c.block] for c in plan._solution.chosen for x in c.conversions}


def _conversions_of(plan: Plan) -> dict[Value, list[Candidate]]:
    """Every candidate that converts each value."""
    found = defaultdict(list)
    for candidate in plan._basis.proposal.problem.candidates:
        for value in dict.fromkeys(change.value for change in candidate.conversions):
            found[value].append(candidate)
    return found


class _Explainer:
    def __init__(self, plan: Plan, trials: Trials, pruned: PrunedWays) -> None:
        self._plan, self._trials, self._pruned = plan, trials, pruned
        chosen = plan._solution.chosen
        self._chosen, self._readers = set(chosen), Readers(chosen)
        self._prices = plan._basis.prices()
        self._converted = _converted_values(plan)
        self._layouts: dict[Value | None, str] = {
            value: label for c in reversed(chosen) for value, label in c.layouts
        }

    def decision(self, topic: Topic) -> Decision:
        plan = self._plan
        chosen, others = [], []
        for way, candidates in topic.ways.items():
            if taken := [c for c in candidates if c in self._chosen]:
                chosen.append(Alternative(*way, _instructions(taken), plan.cost, plan.status))
            else:
                others.append((way, self._trials.taking(topic, way)))
        alternatives = []
        illegal = [Illegal(r.lowering, None, r.reason, r.promises) for r in topic.rejections]
        for way, trial in (*others, *self._pruned.of(topic)):
            if isinstance(trial, str):
                illegal.append(Illegal(*way, trial))
            else:
                instructions = _instructions(trial.taken)
                alternatives.append(Alternative(*way, instructions, trial.cost, trial.status))
        alternatives.sort(key=lambda a: (a.cost is None, rounded(a.cost or 0), len(a.instructions)))
        value = topic.value or next(iter(topic.op.results if topic.op else ()), None)
        return Decision(
            topic.function.name,
            topic.name,
            topic.op.name if topic.op else "argument",
            topic.location.line if topic.location else None,
            self._layouts.get(value),
            tuple(chosen),
            tuple(alternatives),
            tuple(dict.fromkeys(illegal)),
            tuple(self._same_as(topic.function, value)) if value else (),
        )

    def _same_as(self, function: Function, value: Value) -> Iterator[str]:
        """Where lanes are equal, several names fit one layout, and a reader may go by another."""
        own, basis = self._layouts.get(value), self._plan._basis
        if own is None or value in self._converted:
            return
        results = (result for op in function.users.get(value, ()) for result in op.results)
        for label in dict.fromkeys(filter(None, map(self._layouts.get, results))):
            if label not in (own, ELIDED) and name_of_layout(basis, value, label) == own:
                yield label

    def conversions(
        self, function: Function, value: Value, candidates: Sequence[Candidate]
    ) -> Iterator[Converted]:
        """One that an op absorbs costs nothing of its own."""
        trial = self._trials.without(candidates)
        for candidate in filter(self._chosen.__contains__, candidates):
            readers = [candidate.op] if candidate.op else self._readers.of(candidate)
            for index, change in enumerate(candidate.conversions):
                if change.value is value:
                    is_paid = candidate.op is None and index == 0
                    yield Converted(
                        function.name,
                        value.name,
                        change.source,
                        change.destination,
                        tuple(dict.fromkeys(map(step_name, readers))),
                        _instructions([candidate] if is_paid else []),
                        self._prices.alone(candidate) if is_paid else 0.0,
                        trial.cost,
                        trial.status,
                    )


def _instructions(candidates: Sequence[Candidate]) -> tuple[str, ...]:
    return tuple(str(instruction) for c in candidates for instruction in c.instructions)
