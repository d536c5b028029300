"""The best plans of a kernel, in order, for an autotuner to measure."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any

from planner.errors import InputError
from planner.graph import Kernel
from planner.pipeline.plan import Plan
from planner.pipeline.planning import planned
from planner.pipeline.summary import summarize
from planner.solver import Infeasible, Solution, solve
from planner.solver.solve import Piece
from planner.studies.comparing import below, identity


def best_plans(subject: Plan | Kernel, k: int, **keywords: Any) -> list[Plan]:
    """The `k` cheapest distinct plans, or fewer if no more exist or the time limit passes.

    No plan is an earlier one with something added. A plan's `bound` and `status` compare it with
    all plans, so only those that tie with the best are `optimal`.
    """
    if not isinstance(k, int) or k < 1:
        raise InputError(f"k is {k!r}; it must be 1 or more")
    started = time.monotonic()
    best = planned(subject, keywords)
    basis, solution = best._basis, best._solution
    prices, deadline = basis.prices(), basis.request.deadline(started)
    plans = {identity(solution.chosen): best}
    restrictions = basis.restrictions
    while len(plans) < k and (deadline is None or time.monotonic() < deadline):
        seen = tuple(c for c in solution.chosen if c.instructions or c.layouts)
        restrictions = replace(restrictions, excluded=(*restrictions.excluded, seen))
        began = time.monotonic()
        answer = solve(basis.proposal.problem, prices, restrictions, deadline)
        if isinstance(answer, Infeasible):
            break
        solution = answer
        bound = best.bound if below(best.bound, answer.cost) else answer.cost
        among_all = Solution((Piece(tuple(answer.chosen), answer.cost, bound),))
        plan = summarize(basis, among_all, time.monotonic() - began)
        plans.setdefault(identity(answer.chosen), plan)
    return sorted(plans.values(), key=lambda plan: float(f"{plan.cost:.12g}"))
