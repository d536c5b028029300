"""Says why there is no plan: a minimal set of the user's terms, and the op that they strand."""

from __future__ import annotations

import time
from collections.abc import Sequence

from planner.errors import NoPlanError
from planner.graph import Op, Value
from planner.pipeline.terms import Term
from planner.solver import Candidate, Infeasible, Prices, Restrictions, solve
from planner.solver.reduce import supported
from planner.targets.base import Proposal


def banned_by(terms: Sequence[Term]) -> frozenset[Candidate]:
    return frozenset().union(*(term.banned for term in terms))


def is_feasible(proposal: Proposal, prices: Prices, terms: Sequence[Term]) -> bool:
    restrictions = Restrictions(banned_by(terms))
    answer = solve(proposal.problem, prices, restrictions, deadline=time.monotonic())
    return not isinstance(answer, Infeasible)


def no_plan(proposal: Proposal, prices: Prices, terms: Sequence[Term]) -> NoPlanError:
    needed = list(terms)
    for term in terms:
        others = [other for other in needed if other is not term]
        if not is_feasible(proposal, prices, others):
            needed = others
    message = "no legal plan"
    location = next((term.location for term in needed if term.location), None)
    stranded = _stranded(proposal, banned_by(needed))
    if stranded is not None:
        value = next(iter(stranded.results or stranded.operands), None)
        message += f" for {stranded.name}" + (f" of %{value.name}" if value else "")
        location = stranded.location or location
    if needed:
        message += f" with {' and '.join(term.text for term in needed)}"
    reasons = [r.reason for r in proposal.rejections if r.op is stranded]
    if reasons:
        message += f": {'; '.join(list(dict.fromkeys(reasons))[:3])}"
    elif not needed:
        message += ": no conversion gives its operands the layouts that it needs"
    hint = "drop one of these" if len(needed) > 1 else f"drop {needed[0].text}" if needed else None
    return NoPlanError(message, location or proposal.functions[0].location, hint)


def _stranded(proposal: Proposal, banned: frozenset[Candidate]) -> Op | None:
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
