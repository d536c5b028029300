"""What a study finds for one kernel."""

from __future__ import annotations

from dataclasses import dataclass

from planner.costs.machine import machine_of
from planner.errors import NoPlanError, Notice
from planner.options import same_machine
from planner.pipeline.basis import Basis
from planner.pipeline.choosing import restricted
from planner.studies.answers import Answer, Rank, answer_to
from planner.studies.comparing import beats, differences, nearest
from planner.studies.sensitivity import Saving
from planner.studies.sweep import Sweep


@dataclass(frozen=True)
class Scenario:
    """`keeping` is the cost of today's plan, None if it is no longer legal.

    With the status `infeasible` there is no cost, and `differences` holds the reason.
    `ratio` is of `cost` to today's.
    """

    name: str
    status: str
    cost: float | None
    keeping: float | None
    differences: tuple[str, ...]
    ratio: float | None = None


@dataclass(frozen=True)
class Finding:
    """`cost` and `status` are those of today's plan."""

    kernel: str
    cost: float
    status: str
    scenarios: tuple[Scenario, ...]
    sweeps: tuple[Sweep, ...]
    _warnings: tuple[Notice, ...] = ()
    target: str = ""
    weight: float = 1
    savings: tuple[Saving, ...] = ()


def scenario(name: str, today: Answer, basis: Basis, started: float) -> Scenario:
    try:
        best = nearest(today, answer_to(basis, started))
    except NoPlanError as error:
        return Scenario(name, "infeasible", None, None, (error.message,))
    found, changes = best.rank(best.basis), differences(today, best)
    kept = _keeping(today, best) if changes else found
    if kept is not None and not beats(found, kept):
        found, changes = kept, ()
    ratio = found[0] / today.cost if today.cost else None
    return Scenario(name, best.status, found[0], kept[0] if kept else None, changes, ratio)


def _keeping(today: Answer, best: Answer) -> Rank | None:
    """Today's choices on the terms of the best plan; None unless they are known to be legal."""
    options, before = best.basis.options, today.basis.options.table
    terms = restricted(Basis(today.basis.kernel, options, today.basis.proposal))[0]
    if not terms.restrictions.banned.isdisjoint(today.chosen):
        return None
    kept = today.rank(terms)
    if same_machine(options.table, before):
        return kept
    is_laxer = machine_of(options.table).allows_accesses_of(machine_of(before))
    # They could only beat the best plan by using registers that are not there.
    return kept if is_laxer and not beats(kept, best.rank(best.basis)) else None
