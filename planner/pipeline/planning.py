"""Plans a kernel: the target proposes, the table prices, the solver chooses."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from planner.ir import Kernel
from planner.options import Costs
from planner.pipeline.collection import paused
from planner.pipeline.plan import Plan, plan_of
from planner.pipeline.request import options_for
from planner.pipeline.tuning import fastest


@paused()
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
    may_alias: bool = False,
    precision: str = "keep",
    stagger: Sequence[int] | None = None,
    parallel_scatter: bool = False,
    keep_refused: bool = False,
    offset_types: bool | None = None,
    form: str = "default",
    effort: str = "full",
    time_limit: float | None = None,
) -> Plan:
    """The best legal plan. The keywords mirror the command line's options."""
    keywords = {name: value for name, value in locals().items() if name != "kernel"}
    started = time.monotonic()
    return plan_of(fastest(kernel, options_for(kernel, keywords), started))


def planned(subject: Plan | Kernel, keywords: Mapping[str, Any]) -> Plan:
    """What a study starts from: it takes a plan, or a kernel and the keywords to plan it with."""
    if isinstance(subject, Plan):
        return subject.replan(**keywords) if keywords else subject
    started = time.monotonic()
    return plan_of(fastest(subject, options_for(subject, keywords), started))


def cheapest(plan: Plan) -> Plan:
    """Studies ask about prices, so they start from the plan that a faster one may have replaced."""
    least = plan._solved.cheapest
    return plan if least is None else plan_of(least)
