"""Fits a cost table to measured times, and says how far to trust it."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from planner.costs import CostTable
from planner.costs.files import load_table, shipped_tables
from planner.costs.table import check_cost, table_text
from planner.errors import InputError, Location, Notice, PlannerError, Source
from planner.ir import Block
from planner.limits import Limits
from planner.options import Costs, as_table
from planner.pipeline.loading import load
from planner.pipeline.plain import JSON_FORMAT, members
from planner.pipeline.plan import Plan
from planner.pipeline.planning import plan
from planner.pipeline.request import table_for
from planner.pipeline.saving import load_plan
from planner.studies.batch import Progress
from planner.studies.fitting import Design, Fit, Vector
from planner.studies.measurements import read_measurements
from planner.text import read_source, write_whole

_FOLDS = 10
_DIGITS = 5
_Run = tuple[Plan, float, Location | None]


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
    Both are None if only one plan was measured.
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
    measurements: str | os.PathLike[str] | Source | Iterable[tuple[Plan, float]],
    *,
    costs: Costs | None = None,
    overhead: bool = False,
    decimal: str | None = None,
    progress: Progress | None = None,
    limits: Limits | None = None,
) -> Calibration:
    """From a CSV file, or from plans with their times. The table comes out in their unit.

    `costs` is the table to start from. With `overhead`, a fixed time for each run is fitted too.
    """
    given = None if costs is None else as_table(costs)
    warnings: list[Notice] = []
    if isinstance(measurements, str | os.PathLike):
        measurements = read_source(measurements, limits or Limits())
    if isinstance(measurements, Source):
        runs, warnings = _measured(measurements, given, decimal, progress, limits)
    else:
        runs = [(measured, time, None) for measured, time in measurements]
    start = _starting_table(runs, given)
    usage = [_usage(run, start, overhead) for run in runs]
    keys = [key for key in start.entries if any(key in b for u in usage for b in u.values())]
    design = Design([_matrix(blocks, keys, start, overhead) for blocks in usage])
    times = np.array([time for _, time, _ in runs], dtype=float)
    prior = _prior(start, keys, design, overhead)
    fit = Fit(design, times, prior)
    entries = [
        FittedEntry(key, start.entries[key].cost, _rounded(price), error is not None, error)
        for key, price, error in zip(keys, fit.prices, fit.uncertainties(), strict=False)
    ]
    ratios = [entry.after / entry.before for entry in entries if entry.before]
    scale = _rounded(median(ratios) if ratios else fit.scale)
    return Calibration(
        len(runs),
        scale,
        _rounded(fit.prices[-1]) if overhead else 0.0,
        *_left_out(design, times, prior),
        tuple(entries),
        tuple(key for key in start.entries if key not in keys),
        _fitted_table(start, entries, scale, len(runs)),
        start,
        tuple(warnings),
    )


def _measured(
    source: Source,
    costs: CostTable | None,
    decimal: str | None,
    progress: Progress | None,
    limits: Limits | None,
) -> tuple[list[_Run], list[Notice]]:
    rows, warnings = read_measurements(
        source, Path(source.name).parent, decimal, limits or Limits()
    )
    plans: dict[Hashable, Plan] = {}
    runs: list[_Run] = []
    for row in rows:
        key = (row.kernel, row.plan, repr(row.keywords))
        try:
            if key not in plans:
                kernel = load(row.kernel, limits=limits)
                saved = row.plan and load_plan(row.plan, kernel)
                plans[key] = saved or plan(kernel, costs=costs, **row.keywords)
        except PlannerError as error:
            error.location = error.location or row.location
            raise
        runs.append((plans[key], row.time, row.location))
        if progress:
            progress(len(runs), len(rows))
    return runs, warnings


def _starting_table(runs: Sequence[_Run], given: CostTable | None) -> CostTable:
    """Custom graphs each bring a table; entries of one name are taken to be one price."""
    if not runs:
        raise InputError("there are no measurements")
    for measured, time, location in runs:
        if not isinstance(measured, Plan):
            raise InputError("a measurement is a plan and its time")
        check_cost(time, "a measured time")
        if time == 0:
            raise InputError("a measured time is 0")
        if measured.kernel.target != runs[0][0].kernel.target:
            message = f"{measured.kernel.source.name} is for another target than those before it"
            raise InputError(message, location, "calibrate each target apart")
    first = runs[0][0]
    if given is not None:
        return table_for(first.kernel, given)
    tables = [
        measured.table for measured, _, _ in runs if measured.table.units == first.table.units
    ]
    entries = dict(first.table.entries)
    for table in tables:
        entries |= {key: entry for key, entry in table.entries.items() if key not in entries}
    return replace(first.table, entries=entries)


def _usage(run: _Run, table: CostTable, overhead: bool) -> dict[Block, dict[str, float]]:
    """How often each entry is paid in each block."""
    measured, _, location = run
    weights = measured._basis.proposal.problem.weights
    usage: dict[Block, dict[str, float]] = {}
    for candidate in measured._solution.chosen:
        for instruction in candidate.instructions:
            key = table.priced_by(instruction, location)
            amount = weights[candidate.block] * instruction.amount
            if amount and any(table.entries[key].units.values()):
                counts = usage.setdefault(candidate.block, {})
                counts[key] = counts.get(key, 0) + amount
    if not usage and not overhead:
        message = f"the plan for {measured.kernel.source.name} runs nothing that has a price"
        raise InputError(message, location, "remove it, or fit a fixed time with --overhead")
    return usage


def _matrix(
    usage: Mapping[Block, Mapping[str, float]],
    keys: Sequence[str],
    table: CostTable,
    overhead: bool,
) -> Vector:
    """An overhead is one more price, paid once in a block of its own."""
    matrix = np.zeros((len(usage) + overhead, len(table.units), len(keys) + overhead))
    column = {key: index for index, key in enumerate(keys)}
    for row, counts in enumerate(usage.values()):
        for key, count in counts.items():
            held = table.entries[key].units
            shares = [held.get(unit, 0) / size for unit, size in table.units.items()]
            matrix[row, :, column[key]] = np.multiply(count, shares)
    if overhead:
        matrix[-1, 0, -1] = 1
    return matrix


def _prior(table: CostTable, keys: Sequence[str], design: Design, overhead: bool) -> Vector:
    """A free entry starts just above 0, so that it can grow; an overhead as a tenth of a run."""
    costs = np.array([table.entries[key].cost for key in keys], dtype=float)
    costs[costs == 0] = 0.01 * min(costs[costs > 0], default=100)
    if not overhead:
        return costs
    return np.append(costs, 0.1 * np.median(design.predict(np.append(costs, 0))) or 1)


def _left_out(
    design: Design, times: Vector, prior: Vector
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
        fit, unseen = Fit(design.subset(kept), times[kept], prior), design.subset(left)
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
