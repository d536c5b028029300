"""The plans that were measured, each with its time."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from planner.arguments import expect
from planner.costs import CostTable
from planner.errors import InputError, Location, Notice, PlannerError, Source
from planner.limits import Limits
from planner.pipeline.loading import load
from planner.pipeline.plan import Plan
from planner.pipeline.planning import plan
from planner.pipeline.saving import load_plan
from planner.studies.batch import Progress
from planner.studies.measurements import read_measurements
from planner.text import read_source

Sheet = str | os.PathLike[str] | Source


class Run(NamedTuple):
    """`sheet` numbers the file that it comes from, and is -1 if it comes from none."""

    plan: Plan
    time: float
    location: Location | None = None
    sheet: int = 0


def runs_of(
    measurements: Sheet | Iterable[Sheet] | Iterable[tuple[Plan, float]],
    costs: CostTable | None,
    decimal: str | None,
    progress: Progress | None,
    limits: Limits,
) -> tuple[list[Run], list[Notice]]:
    if isinstance(measurements, str | os.PathLike | Source):
        measurements = [measurements]
    expect("calibrate", measurements, Iterable, "CSV files, or plans with their times")
    items: list[Any] = list(measurements)
    runs, warnings, sheets = [], [], 0
    for item in items:
        if isinstance(item, str | os.PathLike | Source):
            source = item if isinstance(item, Source) else read_source(item, limits)
            own, notices = _measured(source, costs, decimal, progress, limits)
            runs += [run._replace(sheet=sheets) for run in own]
            warnings += notices
            sheets += 1
        elif isinstance(item, Sequence) and len(item) == 2:
            runs.append(Run(item[0], item[1], sheet=-1))
        else:
            raise InputError("a measurement is a plan and its time")
    return runs, warnings


def _measured(
    source: Source,
    costs: CostTable | None,
    decimal: str | None,
    progress: Progress | None,
    limits: Limits,
) -> tuple[list[Run], list[Notice]]:
    rows, warnings = read_measurements(source, Path(source.name).parent, decimal, limits)
    plans: dict[Hashable, Plan] = {}
    runs: list[Run] = []
    for row in rows:
        key = (row.kernel, row.plan, repr(row.keywords))
        try:
            if key not in plans:
                kernel = load(row.kernel, limits=limits)
                if row.plan:
                    plans[key] = load_plan(row.plan, kernel)
                else:
                    plans[key] = plan(kernel, costs=costs, **row.keywords)
        except PlannerError as error:
            error.location = error.location or row.location
            raise
        runs.append(Run(plans[key], row.time, row.location))
        if progress:
            progress(len(runs), len(rows))
    return runs, warnings
