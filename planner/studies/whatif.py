"""How plans and costs would move under another table, without an instruction, or along a sweep."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

from planner.costs import CostTable
from planner.costs.machine import machine_of
from planner.errors import InputError, NoPlanError, Notice, PlannerError
from planner.ir import Kernel
from planner.limits import Limits
from planner.options import Costs, as_table, checked_keywords, same_machine, words
from planner.pipeline.basis import Basis, rebased
from planner.pipeline.choosing import choose, restricted
from planner.pipeline.plain import JSON_FORMAT, members
from planner.pipeline.plan import Plan, plan_of
from planner.pipeline.planning import cheapest, planned
from planner.pipeline.request import idle_in
from planner.studies.axes import check_range
from planner.studies.batch import Progress, Subject, name_of, run_each, with_folders_opened
from planner.studies.comparing import beats, differences, nearest, rank
from planner.studies.sweep import Sweep, sweeps


@dataclass(frozen=True)
class Scenario:
    """`keeping` is the cost of today's plan, None if it is no longer legal.

    With the status `infeasible` there is no cost, and `differences` holds the reason.
    """

    name: str
    status: str
    cost: float | None
    keeping: float | None
    differences: tuple[str, ...]


@dataclass(frozen=True)
class Finding:
    """`cost` and `status` are those of today's plan."""

    kernel: str
    cost: float
    status: str
    scenarios: tuple[Scenario, ...]
    sweeps: tuple[Sweep, ...]
    _warnings: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class Failure:
    kernel: str
    error: PlannerError

    def to_json(self) -> dict[str, Any]:
        return {"kernel": self.kernel, "error": str(self.error)}


@dataclass(frozen=True)
class Study:
    findings: tuple[Finding, ...]
    failures: tuple[Failure, ...]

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


def whatif(
    subjects: Subject | Iterable[Subject],
    *,
    compare: Costs | Iterable[Costs] = (),
    without: Iterable[str] = (),
    sweep: Mapping[str, tuple[float, float]] | None = None,
    steps: int = 9,
    executor: Executor | int | None = None,
    progress: Progress | None = None,
    target: str | None = None,
    limits: Limits | None = None,
    **keywords: Any,
) -> Study:
    """Study kernels, plans, files or folders. The keywords of `planner.plan` give today's plan.

    Each table to `compare`, and each instruction to do `without`, is a scenario of its own.
    `sweep` maps one or two keys to their lowest and highest values.
    """
    named = [compare] if isinstance(compare, str) or not isinstance(compare, Iterable) else compare
    questions = _Questions(
        checked_keywords(keywords),
        [*map(as_table, named)],
        words("without", without),
        [*(sweep or {}).items()],
        steps,
    )
    _check(questions)
    opened = with_folders_opened(subjects)
    results = run_each(partial(_study, questions), opened, executor, progress, target, limits)
    pairs = list(zip(opened, results, strict=True))
    return Study(
        tuple(result for result in results if isinstance(result, Finding)),
        tuple(Failure(name_of(s), error) for s, error in pairs if isinstance(error, PlannerError)),
    )


def _check(questions: _Questions) -> None:
    if not (questions.tables or questions.without or questions.ranges):
        hint = "pass --sweep KEY=LOW..HIGH, --compare TABLE or --without INSTRUCTION"
        raise InputError("there is nothing to study", hint=hint)
    if len(questions.ranges) > 2:
        raise InputError("at most two keys can be swept together")
    for key, ends in questions.ranges:
        if not isinstance(ends, Sequence) or len(ends) != 2:
            raise InputError(f"the sweep of {key} takes its lowest and highest values")
        check_range(key, *ends)
    if not isinstance(questions.steps, int) or not 2 <= questions.steps <= 100:
        raise InputError(f"steps is {questions.steps!r}; it must be from 2 to 100")


def _study(questions: _Questions, subject: Plan | Kernel) -> Finding:
    started = time.monotonic()
    today = cheapest(planned(subject, questions.keywords))
    forbid = today._basis.options.forbid
    changes: list[tuple[str, dict[str, Any]]] = [
        *((f"table {table.name}", {"costs": table, "set": {}}) for table in questions.tables),
        *((f"without {word}", {"forbid": (*forbid, word)}) for word in questions.without),
    ]
    scenarios = [_scenario(name, today, rebased(today._basis, c), started) for name, c in changes]
    swept = sweeps(today, questions.ranges, questions.steps, started) if questions.ranges else ()
    tables, target = (today.table, *questions.tables), today.kernel.target
    idle = tuple(notice for table in tables for notice in idle_in(table, target))
    return Finding(name_of(today), today.cost, today.status, tuple(scenarios), tuple(swept), idle)


def _scenario(name: str, today: Plan, basis: Basis, started: float) -> Scenario:
    try:
        best = nearest(today, plan_of(choose(basis, started)))
    except NoPlanError as error:
        return Scenario(name, "infeasible", None, None, (error.message,))
    basis, chosen = restricted(basis)[0], today._solution.chosen
    kept = rank(basis, chosen) if basis.restrictions.banned.isdisjoint(chosen) else None
    found = rank(basis, best._solution.chosen)
    is_elsewhere = not same_machine(basis.options.table, today.table)
    if kept is not None and is_elsewhere and (beats(kept, found) or not _may_keep(today, best)):
        kept = None  # It could only beat the best plan by using registers that are not there.
    if kept is not None and not beats(found, kept):
        return Scenario(name, best.status, kept[0], kept[0], ())
    return Scenario(name, best.status, best.cost, kept and kept[0], differences(today, best))


def _may_keep(today: Plan, best: Plan) -> bool:
    """Whether today's loads and stores are known to be legal on the machine of the best plan."""
    is_laxer = machine_of(best.table).allows_accesses_of(machine_of(today.table))
    return is_laxer or not differences(today, best)
