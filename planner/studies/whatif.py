"""How plans and costs would move under another table, without an instruction, or along a sweep."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from planner.arguments import expect
from planner.costs import CostTable
from planner.errors import InputError, Interrupted, Notice, PlannerError
from planner.ir import Kernel
from planner.limits import Limits
from planner.options import Costs, as_table, checked_keywords, words
from planner.pipeline.basis import rebased
from planner.pipeline.plain import JSON_FORMAT, members
from planner.pipeline.plan import Plan
from planner.pipeline.planning import cheapest, planned
from planner.pipeline.request import idle_in
from planner.studies.answers import answer_of, least_for
from planner.studies.axes import check_range
from planner.studies.batch import Progress, Subject, kernels_among, name_of, run_each
from planner.studies.findings import Finding, scenario
from planner.studies.sensitivity import savings
from planner.studies.suite import Lever, Summary, levers, summaries
from planner.studies.sweep import sweeps
from planner.studies.weights import Weights, weights_of
from planner.targets.registry import target_named


@dataclass(frozen=True)
class Failure:
    kernel: str
    error: PlannerError

    def to_json(self) -> dict[str, Any]:
        return {"kernel": self.kernel, "error": str(self.error)}


@dataclass(frozen=True)
class Study:
    """`skipped` names the files with nothing to plan. `sensitivity` is None unless asked for."""

    findings: tuple[Finding, ...]
    failures: tuple[Failure, ...]
    skipped: tuple[str, ...] = ()
    summary: tuple[Summary, ...] = ()
    sensitivity: tuple[Lever, ...] | None = None

    @property
    def warnings(self) -> tuple[Notice, ...]:
        """Of each part of a table that could change no answer."""
        found = (notice for finding in self.findings for notice in finding._warnings)
        return tuple({str(notice): notice for notice in found}.values())

    def to_json(self) -> dict[str, Any]:
        return {"format": JSON_FORMAT, **members(self)}


@dataclass(frozen=True)
class _Questions:
    keywords: Mapping[str, Any]
    tables: Sequence[CostTable]
    without: Sequence[str]
    ranges: Sequence[tuple[str, tuple[float, float]]]
    steps: int
    sensitivity: bool


def whatif(
    subjects: Subject | Iterable[Subject],
    *,
    compare: Costs | Iterable[Costs] = (),
    without: Iterable[str] = (),
    sweep: Mapping[str, tuple[float, float]] | None = None,
    steps: int = 9,
    sensitivity: bool = False,
    weights: Weights | None = None,
    executor: Executor | int | None = None,
    progress: Progress | None = None,
    target: str | None = None,
    limits: Limits | None = None,
    **keywords: Any,
) -> Study:
    """Study kernels, plans, files or folders. The keywords of `planner.plan` give today's plan.

    Each table to `compare`, and each instruction to do `without`, is a scenario of its own.
    `sweep` maps one or two keys to their lowest and highest values. `weights` maps
    patterns of names to how much those kernels count in the summary, or is a CSV file of them.
    After Ctrl-C, the `KeyboardInterrupt` has the study so far as its `finished`.
    """
    expect("sweep", sweep, Mapping | None, "a mapping from keys to their lowest and highest values")
    named = [compare] if isinstance(compare, str) or not isinstance(compare, Iterable) else compare
    questions = _Questions(
        checked_keywords(keywords),
        [*map(as_table, named)],
        words("without", without),
        [*(sweep or {}).items()],
        steps,
        bool(sensitivity),
    )
    _check(questions)
    opened, skipped = kernels_among(subjects, limits)
    names = [name_of(subject) for subject in opened]
    counts = weights_of(names, weights, limits or Limits())
    # A lone kernel is studied in this process, so it can tell of its own steps.
    is_here = len(opened) == 1 and (executor is None or isinstance(executor, int))
    task = partial(_study, questions, progress if is_here and sensitivity else None)
    gathered = partial(_gathered, names, counts, skipped, sensitivity)
    try:
        return gathered(run_each(task, opened, executor, progress, target, limits))
    except Interrupted as stop:
        raise Interrupted(gathered(stop.finished)) from None


def _gathered(
    names: Sequence[str],
    counts: Sequence[float],
    passed_over: Sequence[str],
    sensitivity: bool,
    results: Sequence[Finding | PlannerError | None],
) -> Study:
    findings, failures, skipped = [], [], list(passed_over)
    for name, weight, result in zip(names, counts, results, strict=True):
        if isinstance(result, PlannerError):
            failures.append(Failure(name, result))
        elif result is None:
            skipped.append(name)
        else:
            findings.append(replace(result, weight=weight))
    ranked = levers(findings) if sensitivity else None
    return Study(tuple(findings), tuple(failures), tuple(skipped), summaries(findings), ranked)


def _check(questions: _Questions) -> None:
    if not (questions.tables or questions.without or questions.ranges or questions.sensitivity):
        hint = "pass --sweep KEY=LOW..HIGH, --compare TABLE, --without INSTRUCTION or --sensitivity"
        raise InputError("there is nothing to study", hint=hint)
    if len(questions.ranges) > 2:
        raise InputError("at most two keys can be swept together")
    for key, ends in questions.ranges:
        expect("sweep", key, str, "keys that are text")
        if not isinstance(ends, Sequence) or len(ends) != 2:
            raise InputError(f"the sweep of {key} takes its lowest and highest values")
        check_range(key, *ends)
    if not isinstance(questions.steps, int) or not 2 <= questions.steps <= 100:
        raise InputError(f"steps is {questions.steps!r}; it must be from 2 to 100")


def _study(
    questions: _Questions, progress: Progress | None, subject: Plan | Kernel
) -> Finding | None:
    """None where there is nothing to plan, as in code that is already lowered."""
    started = time.monotonic()
    plan = _todays_plan(questions, subject)
    if not any(candidate.op or candidate.conversions for candidate in plan._solution.chosen):
        return None
    today, forbid, target = answer_of(plan), plan._options.forbid, plan.kernel.target
    changes: list[tuple[str, dict[str, Any]]] = [
        *((f"table {table.name}", {"costs": table, "set": {}}) for table in questions.tables),
        *((f"without {word}", {"forbid": (*forbid, word)}) for word in questions.without),
    ]
    scenarios = [scenario(name, today, rebased(today.basis, c), started) for name, c in changes]
    swept = sweeps(today, questions.ranges, questions.steps, started) if questions.ranges else ()
    saved = savings(least_for(plan, started), started, progress) if questions.sensitivity else ()
    idle = (
        notice for table in (plan.table, *questions.tables) for notice in idle_in(table, target)
    )
    return Finding(
        name_of(plan),
        plan.cost,
        plan.status,
        tuple(scenarios),
        tuple(swept),
        tuple(idle),
        target,
        savings=saved,
    )


def _todays_plan(questions: _Questions, subject: Plan | Kernel) -> Plan:
    """A reshaping splits and merges loops by their trips, so trips are swept without any."""
    plan = planned(subject, questions.keywords)
    tuner = target_named(plan.kernel.target)._tuner()
    sweeps_trips = any(key.startswith("trips.") for key, _ in questions.ranges)
    if tuner and sweeps_trips and {*plan._options.reshapings} & {*tuner.reshapings}:
        plan = plan.replan(forbid=(*plan._options.forbid, *tuner.reshapings))
    return cheapest(plan)
