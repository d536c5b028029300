"""One answer over many kernels, from the findings for each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from planner.studies.findings import Finding
from planner.studies.sensitivity import Saving
from planner.studies.sweep import TODAY


@dataclass(frozen=True)
class Extreme:
    kernel: str
    ratio: float


@dataclass(frozen=True)
class Summary:
    """One scenario, or one swept value. Ratios are to today's cost, over the kernels with a plan.

    `ratio` is their weighted geometric mean, and `keeping` that of today's plans, if all stay
    legal. `total` is the ratio of weighted sums, which has no meaning across targets.
    """

    name: str
    kernels: int
    infeasible: int
    changed: int
    ratio: float | None
    keeping: float | None
    total: float | None
    best: Extreme | None
    worst: Extreme | None


@dataclass(frozen=True)
class Lever:
    """What making `key` twice as fast saves over one target's kernels, weights included.

    `share` is of their whole cost, and `keeping` the share that needs no new plan. `kernels` gain,
    and the one that gains the most of its own cost is `best`.
    """

    target: str
    key: str
    saving: float
    share: float
    keeping: float
    kernels: int
    best: Extreme
    proved: bool


class _Outcome(NamedTuple):
    finding: Finding
    cost: float | None
    keeping: float | None
    is_changed: bool


def summaries(findings: Sequence[Finding]) -> tuple[Summary, ...]:
    """A sweep has one for each value at which every kernel was solved."""
    counted = [finding for finding in findings if finding.weight]
    outcomes: dict[tuple[int, str], list[_Outcome]] = defaultdict(list)
    for finding in counted:
        for question, outcome in dict(_outcomes(finding)).items():
            outcomes[question].append(outcome)
    shared = ((name, own) for (_, name), own in outcomes.items() if len(own) == len(counted))
    return tuple(_summary(name, own) for name, own in shared)


def _outcomes(finding: Finding) -> Iterator[tuple[tuple[int, str], _Outcome]]:
    """Two tables may have one name, so each question has a number too."""
    for number, s in enumerate(finding.scenarios):
        yield (number, s.name), _Outcome(finding, s.cost, s.keeping, bool(s.differences))
    for sweep in finding.sweeps:
        second = f", {sweep.second_key} = {sweep.second_value:g}" if sweep.second_key else ""
        for p in sweep.samples:
            name = f"{sweep.key} = {p.at:g}{second}"
            yield (-1, name), _Outcome(finding, p.cost, p.keeping, p.plan != TODAY)


def _summary(name: str, outcomes: Sequence[_Outcome]) -> Summary:
    planned = [(o.finding, o.cost) for o in outcomes if o.cost is not None]
    kept = [(o.finding, o.keeping) for o in outcomes if o.keeping is not None]
    ratios = [Extreme(f.kernel, cost / f.cost) for f, cost in planned if f.cost]
    today, total = sum(f.weight * f.cost for f, _ in planned), None
    if today and len({finding.target for finding, _ in planned}) == 1:
        total = sum(finding.weight * cost for finding, cost in planned) / today
    return Summary(
        name,
        len(planned),
        len(outcomes) - len(planned),
        sum(outcome.is_changed for outcome in outcomes if outcome.cost is not None),
        _mean_ratio(planned),
        _mean_ratio(kept) if len(kept) == len(planned) else None,
        total,
        min(ratios, key=lambda each: each.ratio, default=None),
        max(ratios, key=lambda each: each.ratio, default=None),
    )


def _mean_ratio(costs: Sequence[tuple[Finding, float]]) -> float | None:
    """A kernel that costs nothing today has no ratio."""
    pairs = [(cost / finding.cost, finding.weight) for finding, cost in costs if finding.cost]
    if not pairs:
        return None
    ratios, weights = zip(*pairs, strict=True)
    return float(np.exp(fmean(np.log(ratios), weights))) if all(ratios) else 0.0


def levers(findings: Sequence[Finding]) -> tuple[Lever, ...]:
    """By target, and then the largest saving first."""
    totals: dict[str, float] = defaultdict(float)
    gains: dict[tuple[str, str], list[tuple[Finding, Saving]]] = defaultdict(list)
    for finding in (finding for finding in findings if finding.weight):
        totals[finding.target] += finding.weight * finding.cost
        for each in finding.savings:
            gains[finding.target, each.key].append((finding, each))
    found = []
    for (target, key), own in gains.items():
        saving = sum(finding.weight * each.saving for finding, each in own)
        keeping = sum(finding.weight * each.keeping for finding, each in own)
        ratios = (Extreme(f.kernel, 1 - each.saving / f.cost) for f, each in own)
        best = min(ratios, key=lambda extreme: extreme.ratio)
        shares = saving / totals[target], keeping / totals[target]
        proved = all(each.proved for _, each in own)
        found.append(Lever(target, key, saving, *shares, len(own), best, proved))
    return tuple(sorted(found, key=lambda lever: (lever.target, -lever.saving, lever.key)))
