"""Plans a kernel: the target proposes, the table prices, the solver chooses."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from planner.errors import NoPlanError, Notice
from planner.ir import Kernel
from planner.options import Costs, Options
from planner.pipeline.conflicts import is_feasible, no_plan
from planner.pipeline.plan import Basis, Plan
from planner.pipeline.request import options_for
from planner.pipeline.summary import summarize
from planner.pipeline.terms import Term, banned_by, hard_terms, pin_term, surcharges
from planner.solver import Candidate, Infeasible, Restrictions, Solution, solve
from planner.solver.solve import Piece
from planner.targets.registry import target_named


def plan(
    kernel: Kernel,
    *,
    function: str | None = None,
    costs: Costs | None = None,
    set: Mapping[str, float] | None = None,
    pin: Mapping[str, str] | None = None,
    prefer: Mapping[str, str] | None = None,
    surcharge: Mapping[str, float] | None = None,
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
    keywords = {name: value for name, value in locals().items() if name != "kernel"}
    started = time.monotonic()
    return choose(propose(kernel, options_for(kernel, keywords)), started)


def replan(earlier: Plan, changes: Mapping[str, Any]) -> Plan:
    started = time.monotonic()
    return choose(rebased(earlier._basis, changes), started)


def planned(subject: Plan | Kernel, keywords: Mapping[str, Any]) -> Plan:
    """What a study starts from: it takes a plan, or a kernel and the keywords to plan it with."""
    if isinstance(subject, Plan):
        return replan(subject, keywords) if keywords else subject
    started = time.monotonic()
    return choose(propose(subject, options_for(subject, keywords)), started)


def propose(kernel: Kernel, options: Options) -> Basis:
    return Basis(kernel, options, target_named(kernel.target).propose(kernel, options))


def rebased(basis: Basis, changes: Mapping[str, Any]) -> Basis:
    """The analysis is repeated only if the changes bear on it."""
    options = options_for(basis.kernel, changes, basis.options)
    if options.shapes_alike(basis.options):
        return Basis(basis.kernel, options, basis.proposal)
    return propose(basis.kernel, options)


def choose(basis: Basis, started: float) -> Plan:
    """Solve a proposal under its table and terms. Nothing here repeats the analysis."""
    basis, terms, warnings = restricted(basis)
    deadline = basis.options.deadline(started)
    solution = solve(basis.proposal.problem, basis.prices(), basis.restrictions, deadline)
    if isinstance(solution, Infeasible):
        raise no_plan(basis, terms)
    return summarize(basis, solution, time.monotonic() - started, warnings)


def restricted(basis: Basis) -> tuple[Basis, list[Term], list[Notice]]:
    """With the request's terms as restrictions. Preferences are kept in order, while they can."""
    terms, warnings = hard_terms(basis), []
    for preference in basis.options.prefer.items():
        term = pin_term(basis, *preference, "--prefer")
        if is_feasible(basis, [*terms, term]):
            terms.append(term)
        else:
            warnings.append(Notice(f"{term.text} is dropped: no legal plan has it", term.location))
    restrictions = Restrictions(banned_by(terms), surcharges=surcharges(basis))
    return replace(basis, restrictions=restrictions), terms, warnings


def reprice(earlier: Plan, costs: Costs | None, settings: Mapping[str, float] | None) -> Plan:
    started = time.monotonic()
    changes = {"costs": earlier.table if costs is None else costs, "set": settings}
    basis = rebased(earlier._basis, changes)
    if basis.options.table == earlier.table:
        return earlier
    return imposed(basis, [(piece.chosen, 0) for piece in earlier._solution.pieces], started)


def imposed(
    basis: Basis, pieces: Iterable[tuple[Sequence[Candidate], float]], started: float
) -> Plan:
    """A plan of given choices. Each piece comes with its proved bound, as a share of its cost."""
    basis, _, warnings = restricted(basis)
    terms, prices, extra = hard_terms(basis), basis.prices(), basis.restrictions.surcharges
    priced = []
    for chosen, proved in pieces:
        for term in terms:
            if not term.banned.isdisjoint(chosen):
                raise NoPlanError(f"this plan is not legal, given {term.text}", term.location)
        cost = prices.cost(chosen) + sum(extra.get(candidate, 0) for candidate in chosen)
        priced.append(Piece(tuple(chosen), cost, cost * proved))
    return summarize(basis, Solution(tuple(priced)), time.monotonic() - started, warnings)
