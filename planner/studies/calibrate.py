"""Fits a cost table to measured times, and says how far to trust it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from planner.costs import CostTable
from planner.costs.files import load_table, shipped_tables
from planner.costs.table import check_cost, table_text
from planner.errors import InputError, Notice
from planner.limits import Limits
from planner.options import Costs, as_table
from planner.pipeline.plain import JSON_FORMAT, members
from planner.pipeline.plan import Plan
from planner.pipeline.request import table_for
from planner.studies.batch import Progress
from planner.studies.fitting import TOLERANCE, Design, Fit, Vector
from planner.studies.probing import Probes, is_probe, write_probes
from planner.studies.runs import Run, Sheet, runs_of
from planner.studies.usage import Usage, design_of, priors, usage_of
from planner.text import write_whole

_FOLDS = 10
_DIGITS = 5
_SAME_UNIT = 0.02  # In the logarithm: a scale this near 1 is taken to be 1.
_ENOUGH = 3  # Ratios, for their spread to mean anything.
_SPREAD_PER_DEVIATION = 1.48  # A normal's standard deviation over its median absolute one.
_SPREAD_OF_MEDIAN = 1.25  # Times that of the mean.


@dataclass(frozen=True)
class FittedEntry:
    """`uncertainty` is a relative standard error; None unless the entry is `determined`."""

    key: str
    before: float
    after: float
    determined: bool
    uncertainty: float | None


@dataclass(frozen=True)
class Accuracy:
    """Relative errors on measurements that were left out of the fit that predicted them."""

    mean: float
    worst: float


@dataclass(frozen=True)
class Calibration:
    """`entries` are those that some measured plan uses. The others are only multiplied by `scale`.

    `before` is the accuracy of the starting table at its best scale, and `after` that of the fit.
    Both are None if only one plan was measured. `scatter` is each sheet's relative noise.
    """

    measurements: int
    scale: float
    overhead: float
    before: Accuracy | None
    after: Accuracy | None
    entries: tuple[FittedEntry, ...]
    unused: tuple[str, ...]
    _table: CostTable = field(repr=False)
    _start: CostTable = field(repr=False)
    _warnings: tuple[Notice, ...] = field(repr=False)
    scatter: tuple[float, ...] = ()
    probes: Probes | None = None

    @property
    def table(self) -> CostTable:
        return self._table

    @property
    def warnings(self) -> tuple[Notice, ...]:
        return self._warnings

    def save(self, path: str | os.PathLike[str]) -> None:
        """As TOML, named after the file. It extends the starting table, if that is shipped."""
        start = self._start
        shipped = start.name in shipped_tables() and start == load_table(start.name)
        named = replace(self._table, name=Path(path).stem)
        write_whole(path, table_text(named, start if shipped else None, self.scale))

    def to_json(self) -> dict[str, Any]:
        return {"format": JSON_FORMAT, "costs": self._start.name, **members(self)}


def calibrate(
    measurements: Sheet | Iterable[Sheet] | Iterable[tuple[Plan, float]],
    *,
    costs: Costs | None = None,
    overhead: bool = False,
    probes: str | os.PathLike[str] | None = None,
    decimal: str | None = None,
    progress: Progress | None = None,
    limits: Limits | None = None,
) -> Calibration:
    """From CSV files, or from plans with their times. The table comes out in their unit.

    `costs` is the table to start from. With `overhead`, a fixed time for each run is fitted too.
    `probes` is a folder for the kernels that would determine more.
    """
    given = None if costs is None else as_table(costs)
    runs, warnings = runs_of(measurements, given, decimal, progress, limits or Limits())
    start = _starting_table(runs, given)
    # Or the time that a probe takes to start would be put down to the few masks that it sets up.
    overhead = overhead or any(is_probe(run.plan) for run in runs)
    keys, design = design_of([_usage(run, start, overhead) for run in runs], start, overhead)
    times = np.array([run.time for run in runs], dtype=float)
    prior = priors(start, keys, design, overhead)
    fit = Fit(design, times, prior, sheets=np.array([run.sheet for run in runs]))
    errors = fit.uncertainties(progress)
    known = [index for index in range(len(keys)) if errors[index] is not None]
    prices, scale = fit.prices, _scale(fit.prices[known] / prior[known], design, times, prior)
    if scale is None and len(keys) < len(start.entries):
        prices, scale = prices / fit.scale, 1
        warnings.append(_no_scale(times / design.predict(prior), fit.scale))
    scale = _rounded(scale or fit.scale)
    entries = [
        FittedEntry(key, start.entries[key].cost, _rounded(price), error is not None, error)
        for key, price, error in zip(keys, prices, errors, strict=False)
    ]
    table, written = _fitted_table(start, entries, scale, len(runs)), None
    if probes is not None:
        target, determined = runs[0].plan.kernel.target, [keys[index] for index in known]
        written = write_probes(Path(probes), target, start, determined, progress)
    return Calibration(
        len(runs),
        scale,
        _rounded(prices[-1]) if overhead else 0.0,
        *_left_out(design, times, prior, fit.weights),
        tuple(entries),
        tuple(key for key in start.entries if key not in keys),
        table,
        start,
        tuple(warnings),
        tuple(map(_rounded, fit.scatter)),
        written,
    )


def _scale(determined: Vector, design: Design, times: Vector, prior: Vector) -> float | None:
    """What takes unmeasured prices into the unit of the times; None if the data do not say.

    The evidence is each determined entry's ratio to its start, or with too few, each plan's.
    """
    ratios = determined
    if len(ratios) < _ENOUGH:
        plans = {run.tobytes(): index for index, run in enumerate(design.runs)}
        ratios = times / design.predict(prior)
        ratios = ratios[list(plans.values())] if len(plans) >= _ENOUGH else ratios
    logs = np.log(ratios)
    centre = np.median(logs)
    spread = _SPREAD_PER_DEVIATION * np.median(abs(logs - centre))
    if abs(centre) <= max(2 * _SPREAD_OF_MEDIAN * spread / np.sqrt(len(logs)), _SAME_UNIT):
        return 1  # Nothing tells the two units apart.
    is_noise = not len(determined) and len(logs) >= _ENOUGH and spread > np.log1p(TOLERANCE)
    return None if is_noise else float(np.exp(centre))


def _no_scale(ratios: Vector, scale: float) -> Notice:
    message = (
        f"the times are {min(ratios):.3g} to {max(ratios):.3g} times their costs and determine no "
        f"entry, so the table keeps its own unit, one of which is roughly {scale:.2g} of theirs"
    )
    return Notice(message, hint="--probes FOLDER writes kernels that would determine its entries")


def _starting_table(runs: Sequence[Run], given: CostTable | None) -> CostTable:
    """Custom graphs each bring a table; entries of one name are taken to be one price."""
    if not runs:
        raise InputError("there are no measurements")
    for measured, time, location, _ in runs:
        if not isinstance(measured, Plan):
            raise InputError("a measurement is a plan and its time")
        check_cost(time, "a measured time")
        if time == 0:
            raise InputError("a measured time is 0")
        if measured.kernel.target != runs[0].plan.kernel.target:
            message = f"{measured.kernel.source.name} is for another target than those before it"
            raise InputError(message, location, "calibrate each target apart")
    first = runs[0].plan
    if given is not None:
        return table_for(first.kernel, given)
    tables = [run.plan.table for run in runs if run.plan.table.units == first.table.units]
    entries = dict(first.table.entries)
    for table in tables:
        entries |= {key: entry for key, entry in table.entries.items() if key not in entries}
    return replace(first.table, entries=entries)


def _usage(run: Run, table: CostTable, overhead: bool) -> Usage:
    usage = usage_of(run.plan, table, run.location)
    if not usage and not overhead:
        message = f"the plan for {run.plan.kernel.source.name} runs nothing that has a price"
        raise InputError(message, run.location, "remove it, or fit a fixed time with --overhead")
    return usage


def _left_out(
    design: Design, times: Vector, prior: Vector, weights: Vector
) -> tuple[Accuracy | None, Accuracy | None]:
    """Repeated measurements of one plan are left out together, or they would vouch for it."""
    kinds: dict[bytes, int] = {}
    folds = [kinds.setdefault(run.tobytes(), len(kinds)) % _FOLDS for run in design.runs]
    if len(kinds) == 1:
        return None, None
    before, after = [], []
    for fold in sorted(set(folds)):
        kept = [index for index, own in enumerate(folds) if own != fold]
        left = [index for index, own in enumerate(folds) if own == fold]
        fit = Fit(design.subset(kept), times[kept], prior, weights=weights[kept])
        unseen = design.subset(left)
        before += list(abs(unseen.predict(prior * fit.scale) / times[left] - 1))
        after += list(abs(unseen.predict(fit.prices) / times[left] - 1))
    return _accuracy(before), _accuracy(after)


def _accuracy(errors: Sequence[float]) -> Accuracy:
    return Accuracy(float(np.mean(errors)), float(max(errors)))


def _fitted_table(
    start: CostTable, fitted: Sequence[FittedEntry], scale: float, count: int
) -> CostTable:
    entries = {key: replace(old, cost=old.cost * scale) for key, old in start.entries.items()}
    for entry in fitted:
        source = "estimate: the measurements do not determine it"
        if entry.uncertainty is not None:
            source = f"fitted to {count} measurements, standard error {entry.uncertainty:.1%}"
        entries[entry.key] = replace(entries[entry.key], cost=entry.after, source=source)
    for key, result in entries.items():
        check_cost(result.cost, f"the fitted cost of {key}")
    description = f"{start.name}, calibrated against {count} measurements"
    return replace(start, name=f"{start.name}-fitted", description=description, entries=entries)


def _rounded(value: float) -> float:
    return float(f"{value:.{_DIGITS}g}")
