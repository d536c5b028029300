"""Plans a kernel: the target proposes, the table prices, the solver chooses."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from planner.costs import CostTable
from planner.costs.table import check_cost
from planner.errors import InputError, Notice, suggest
from planner.graph import Kernel
from planner.pipeline.conflicts import banned_by, is_feasible, no_plan
from planner.pipeline.plan import Basis, Plan
from planner.pipeline.summary import summarize
from planner.pipeline.terms import forbid_terms, pin_term
from planner.solver import Infeasible, Prices, Restrictions, solve
from planner.targets import target_named
from planner.targets.base import Options

Costs = str | os.PathLike[str] | CostTable
PRECISIONS = ("strict", "keep", "relaxed")


def plan(
    kernel: Kernel,
    *,
    function: str | None = None,
    costs: Costs | None = None,
    set: Mapping[str, float] | None = None,
    pin: Mapping[str, str] | None = None,
    prefer: Mapping[str, str] | None = None,
    forbid: Iterable[str] = (),
    assume: Iterable[str] = (),
    trips: Mapping[str, float] | None = None,
    assume_aligned: bool = False,
    precision: str = "keep",
    stagger: Sequence[int] | None = None,
    parallel_scatter: bool = False,
    time_limit: float | None = None,
) -> Plan:
    """The cheapest legal plan. The keywords mirror the command line's options."""
    started = time.monotonic()
    if not isinstance(kernel, Kernel):
        raise InputError("plan takes a kernel", hint="read one with planner.load(path)")
    if precision not in PRECISIONS:
        raise InputError(f"there is no precision {precision}", hint=suggest(precision, PRECISIONS))
    pins, preferences = _by_name(pin), _by_name(prefer)
    for name, count in (trips or {}).items():
        check_cost(count, f"the trip count of {name}")
    options = Options(
        function=function,
        assume=_words(assume),
        assume_aligned=assume_aligned,
        trips={name.removeprefix("%"): count for name, count in (trips or {}).items()},
        wanted=(*pins.items(), *preferences.items()),
        precision=precision,
        stagger=None if stagger is None else tuple(stagger),
        parallel_scatter=parallel_scatter,
    )
    table = table_for(kernel, costs).with_settings(set or {})
    proposal = target_named(kernel.target).propose(kernel, options)
    basis = Basis(kernel, options, proposal, table, pins, preferences, _words(forbid))
    return choose(basis, started, time_limit)


def table_for(kernel: Kernel, costs: Costs | None) -> CostTable:
    table = target_named(kernel.target).default_costs(kernel) if costs is None else costs
    if not isinstance(table, CostTable):
        from planner.costs.files import load_table

        table = load_table(table)
    if table.target not in (None, kernel.target):
        message = f"the cost table {table.name} is for {table.target}, not {kernel.target}"
        raise InputError(message)
    return table


def choose(basis: Basis, started: float, time_limit: float | None = None) -> Plan:
    """Solve a proposal under its table and terms. Nothing here repeats the analysis."""
    if time_limit is not None and (math.isnan(time_limit) or time_limit < 0):
        raise InputError(f"the time limit is {time_limit}; it must be 0 or more seconds")
    target, proposal = target_named(basis.kernel.target), basis.proposal
    prices = Prices(basis.table, proposal.problem.weights)
    terms = forbid_terms(proposal, basis.table, basis.forbid)
    terms += [pin_term(target, proposal, *pin, "--pin") for pin in basis.pins.items()]
    warnings = []
    for preference in basis.preferences.items():
        term = pin_term(target, proposal, *preference, "--prefer")
        if is_feasible(proposal, prices, [*terms, term]):
            terms.append(term)
        else:
            warnings.append(Notice(f"{term.text} is dropped: no legal plan has it", term.location))
    restrictions = Restrictions(banned_by(terms))
    deadline = None if time_limit is None else started + time_limit
    solution = solve(proposal.problem, prices, restrictions, deadline)
    if isinstance(solution, Infeasible):
        raise no_plan(proposal, prices, terms)
    basis = replace(basis, restrictions=restrictions)
    return summarize(basis, solution, time.monotonic() - started, warnings)


def _words(words: Iterable[str]) -> tuple[str, ...]:
    return (words,) if isinstance(words, str) else tuple(words)


def _by_name(layouts: Mapping[str, str] | None) -> dict[str, str]:
    return {name.removeprefix("%"): layout for name, layout in (layouts or {}).items()}
