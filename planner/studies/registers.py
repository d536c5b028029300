"""The trade between time and registers: the best plan for machines with fewer and fewer."""

from __future__ import annotations

import time
from collections.abc import Sequence

from planner.errors import InputError, Interrupted, NoPlanError
from planner.pipeline.plan import Plan
from planner.studies.batch import Progress

_FEWEST = 2  # An instruction's two operands.


def peak_of(plan: Plan, file: str = "vector") -> int | None:
    """The most registers of one file that are alive at once; None where a target has none."""
    peaks = [function.facts.get(f"peak_{file}_registers") for function in plan.functions]
    return max((peak for peak in peaks if peak is not None), default=None)


def cycles_of(plan: Plan) -> int | None:
    return sum(function.facts.get("cycles", 0) for function in plan.functions) or None


def by_registers(best: Plan, k: int, started: float, progress: Progress | None) -> list[Plan]:
    """Budgets fall in even steps. After one in which the plan spills, the step is halved."""
    peak = peak_of(best)
    if peak is None:
        message = f"plans for the target {best.kernel.target} do not count registers"
        raise InputError(message, hint="rank them by choices or by mix")
    plans, deadline = [best], best._options.deadline(started)
    too_few = _FEWEST - 1
    is_tight = False
    try:
        while len(plans) < k and too_few + 1 < peak:
            left = None if deadline is None else deadline - time.monotonic()
            if left is not None and left <= 0:
                break
            steps = max(k - len(plans), 2 if is_tight else 1)
            budget = max(peak - max(1, (peak - too_few) // steps), too_few + 1)
            plan = _within(best, budget, left)
            if plan is None:
                too_few, is_tight = budget, True
            else:
                plans, peak = _unbeaten(plans, plan), peak_of(plan) or 0
            if progress:
                progress(len(plans), k)
    except KeyboardInterrupt:
        raise Interrupted(plans) from None
    return plans


def _within(best: Plan, budget: int, seconds: float | None) -> Plan | None:
    """Shapes and schedules are chosen again too, since overlapped trips take many registers."""
    settings = {**best._options.set, "machine.vector_registers": budget}
    try:
        plan = best.replan(set=settings, time_limit=seconds)
    except NoPlanError:
        return None
    return plan if (peak_of(plan) or 0) <= budget else None


def _unbeaten(plans: Sequence[Plan], smaller: Plan) -> list[Plan]:
    """A plan that is no faster than one with fewer registers is of no use."""

    def is_faster(plan: Plan) -> bool:
        own, other = cycles_of(plan), cycles_of(smaller)
        return own < other if own and other else plan.cost < smaller.cost

    return [*filter(is_faster, plans), smaller]
