"""Solves a proposal under a table and the user's terms."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

from planner.errors import NoPlanError, Notice
from planner.pipeline.basis import Basis, propose, sufficient
from planner.pipeline.collection import paused
from planner.pipeline.conflicts import is_feasible, no_plan
from planner.pipeline.summary import Solved, summarize
from planner.pipeline.terms import Term, banned_by, hard_terms, pin_term, surcharges
from planner.solver import Candidate, Infeasible, Restrictions, Solution, solve
from planner.solver.solve import Piece
from planner.targets.registry import target_named


@paused()
def choose(basis: Basis, started: float) -> Solved:
    basis, solution, warnings = solved(basis, started)
    return summarize(basis, solution, time.monotonic() - started, warnings)


@paused()
def solved(basis: Basis, started: float) -> tuple[Basis, Solution, list[Notice]]:
    """Solve a proposal under its table and terms."""
    while True:
        basis, terms, warnings = restricted(sufficient(basis))
        deadline = basis.options.deadline(started)
        solution = solve(basis.proposal.problem, basis.prices(), basis.restrictions, deadline)
        if not isinstance(solution, Infeasible):
            return basis, solution, warnings
        basis = _without_refused(basis, no_plan(basis, terms))


def _without_refused(basis: Basis, error: NoPlanError) -> Basis:
    """Under `keep_refused`, a proposal without the function that has no plan. Else it raises."""
    kernel, options = basis.kernel, basis.options
    is_heeded = options.keep_refused and "keep_refused" in target_named(kernel.target).options
    function = kernel.function_at(error.location)
    if not is_heeded or function is None or function not in basis.proposal.functions:
        raise error
    return propose(kernel, replace(options, refused=(*options.refused, (function, error))))


def restricted(basis: Basis) -> tuple[Basis, list[Term], list[Notice]]:
    """With the request's terms as restrictions. Preferences are kept in order, while they can."""
    terms = hard_terms(basis)
    warnings = _unpriced(basis, terms)
    for preference in basis.options.prefer.items():
        term = pin_term(basis, *preference, "--prefer")
        if is_feasible(basis, [*terms, term]):
            terms.append(term)
        else:
            warnings.append(Notice(f"{term.text} is dropped: no legal plan has it", term.location))
    restrictions = Restrictions(banned_by(terms), surcharges=surcharges(basis))
    return replace(basis, restrictions=restrictions), terms, warnings


def _unpriced(basis: Basis, terms: Sequence[Term]) -> list[Notice]:
    """A table may be older than an instruction, which is then not offered."""
    missing = sorted({str(term.unpriced) for term in terms if term.unpriced})
    if not missing:
        return []
    table = basis.options.table
    message = f"the cost table {table.name} has no price for {', '.join(missing)}, so none is used"
    return [Notice(message, hint="add entries, or extend a shipped table")]


def imposed(basis: Basis, pieces: Iterable[Sequence[Candidate]], started: float) -> Solved:
    """A plan of given choices, of which nothing is proved."""
    basis, _, warnings = restricted(basis)
    terms, prices, extra = hard_terms(basis), basis.prices(), basis.restrictions.surcharges
    priced = []
    for chosen in pieces:
        for term in terms:
            if not (term.unpriced or term.banned.isdisjoint(chosen)):
                raise NoPlanError(f"this plan is not legal, given {term.text}", term.location)
        cost = prices.cost(chosen) + sum(extra.get(candidate, 0) for candidate in chosen)
        priced.append(Piece(tuple(chosen), cost, 0))
    return summarize(basis, Solution(tuple(priced)), time.monotonic() - started, warnings)
