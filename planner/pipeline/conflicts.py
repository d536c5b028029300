"""Says why there is no plan: a minimal set of demands, and the op that they strand.

A demand is a pin, a forbidden instruction or a layout that the source writes. The first two ban
candidates. The target itself keeps a written layout, so to lift one it must propose again.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from planner.costs import CostTable, Entry
from planner.errors import NoPlanError, PlannerError
from planner.ir import Op, Value
from planner.pipeline.basis import Basis
from planner.pipeline.terms import Term, banned_by, hard_terms
from planner.solver import Candidate, Infeasible, Prices, Restrictions, solve
from planner.solver.reduce import supported
from planner.targets.base import AnyProposal
from planner.targets.registry import target_named

Item = TypeVar("Item")
_MOST_REASONS = 3  # So that the message stays one sentence.


class ConflictError(NoPlanError):
    """No plan meets all of `demands`, and one would meet the rest if any were dropped."""

    demands: tuple[str, ...] = ()


def is_feasible(basis: Basis, terms: Sequence[Term]) -> bool:
    """No price bears on this, so each is 1, and an instruction that the table lacks has one too."""
    problem = basis.proposal.problem
    ones = {instruction.name: Entry(1, {"time": 1}) for instruction in problem.instructions}
    prices = Prices(CostTable("ones", {"time": 1}, ones), problem.weights)
    answer = solve(problem, prices, Restrictions(banned_by(terms)), deadline=time.monotonic())
    return not isinstance(answer, Infeasible)


def freeing(basis: Basis, values: frozenset[Value]) -> Basis:
    """As if the source left the layouts of these values open."""
    options = replace(basis.options, freed=values)
    proposal = target_named(basis.kernel.target).propose(basis.kernel, options)
    return Basis(basis.kernel, basis.options, proposal)


def minimal(items: Sequence[Item], suffices: Callable[[list[Item]], bool]) -> list[Item]:
    """A part of `items` that suffices with nothing to spare. Halves go first, then quarters."""
    kept, size = list(items), len(items)
    while size:
        start = 0
        while start < len(kept):
            rest = kept[:start] + kept[start + size :]
            if suffices(rest):
                kept = rest
            else:
                start += size
        size //= 2
    return kept


def no_plan(basis: Basis, terms: Sequence[Term]) -> NoPlanError:
    proposal = basis.proposal
    needed, written = _conflict(basis, terms)
    for term in needed:
        if term.unpriced:  # The table is at fault, and says so.
            basis.options.table.priced_by(term.unpriced, term.location)
    demands = [term.text for term in needed]
    for value in written:
        line = f" (line {value.location.line})" if value.location else ""
        demands.append(f"the layout {proposal.written[value]} of %{value.name}{line}")
    message = "no legal plan"
    location = next(filter(None, (term.location for term in needed)), None)
    stranded = _stranded(proposal, banned_by(needed))
    if stranded is not None:
        subject = next(iter(stranded.results or stranded.operands), None)
        message += f" for {stranded.name}" + (f" of %{subject.name}" if subject else "")
        location = stranded.location or location
    if demands:
        message += f" with {' and '.join(demands)}"
    reasons = [r.reason for r in proposal.rejections if r.op is stranded]
    if reasons:
        message += f": {'; '.join(list(dict.fromkeys(reasons))[:_MOST_REASONS])}"
    elif not demands:
        message += ": no conversion gives its operands the layouts that it needs"
    location = location or proposal.functions[0].location
    if not demands:
        return NoPlanError(message, location)
    hint = "drop one of these" if len(demands) > 1 else f"drop {demands[0]}"
    error = ConflictError(message, location, hint)
    error.demands = tuple(demands)
    return error


def _conflict(basis: Basis, terms: Sequence[Term]) -> tuple[list[Term], list[Value]]:
    """Terms are cut down first, since that needs no new proposal.

    One that is needed beside all written layouts is needed beside fewer, so the whole is minimal.
    """
    needed = minimal(terms, lambda rest: not is_feasible(basis, rest))
    texts = {term.text for term in needed}

    def still_conflicts(kept: list[Value]) -> bool:
        try:
            freer = freeing(basis, frozenset(basis.proposal.written).difference(kept))
            return not is_feasible(freer, [t for t in hard_terms(freer) if t.text in texts])
        except PlannerError:
            return False

    return needed, minimal(list(basis.proposal.written), still_conflicts)


def _stranded(proposal: AnyProposal, banned: frozenset[Candidate]) -> Op | None:
    """The first op that has no usable lowering and whose result is wanted."""
    candidates = proposal.problem.candidates
    alive = supported([candidate for candidate in candidates if candidate not in banned])
    served: set[object] = {c.op for c in alive} | {c.choice for c in alive}
    offered: set[object] = {c.op for c in candidates} | set(proposal.problem.required)
    offered |= {rejection.op for rejection in proposal.rejections}
    made: set[Value] = {value for candidate in alive for value, _ in candidate.layouts}
    for function in proposal.functions:
        for op in function.walk():
            if op in offered and op not in served and made.isdisjoint(op.results):
                return op
    return None
