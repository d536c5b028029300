"""Writes the small kernels whose times would determine the entries that a calibration did not."""

from __future__ import annotations

import csv
import io
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from planner.costs import CostTable
from planner.errors import InputError, NoPlanError
from planner.pipeline.building import kernel_from
from planner.pipeline.plan import Plan
from planner.pipeline.planning import plan
from planner.studies.batch import EMITTED_SUFFIXES, Progress
from planner.studies.usage import design_of, priors, usage_of
from planner.targets.base import Probe
from planner.targets.registry import target_named
from planner.text import make_folder, write_whole

SHEET = "measurements.csv"
_PREFIX = "probe_"
_SIZES = (1, 2)  # Two of each show the noise, and any fixed time of a run.
_FAVOUR = 1e-3  # The share of its price at which an entry beats any rival.
# An entry counts as determined by the probes if this much noise leaves it this standard error.
_NOISE, _ERROR = 0.01, 0.06


@dataclass(frozen=True)
class Probes:
    """`sheet` lists `kernels` files, whose times would determine `entries`, but not `beyond`."""

    sheet: str | None
    kernels: int
    entries: tuple[str, ...]
    beyond: tuple[str, ...]


def is_probe(measured: Plan) -> bool:
    return all(function.name.startswith(_PREFIX) for function in measured.functions)


def write_probes(
    folder: Path, target: str, table: CostTable, known: Collection[str], progress: Progress | None
) -> Probes:
    """For each: its graph, its plan, and the code to time. `known` are the determined entries."""
    if (folder / SHEET).exists():
        hint = "name a new folder, so that no measured time is lost"
        raise InputError(f"{folder / SHEET} exists", hint=hint)
    wanted = [key for key in table.entries if key not in known]
    probes = [probe for probe in target_named(target)._probes() if probe.entry in wanted]
    plans: dict[str, Plan] = {}
    for done, probe in enumerate(probes, 1):
        plans.update(_planned(probe, target, table))
        if progress:
            progress(done, len(probes))
    if not plans:
        return Probes(None, 0, (), tuple(wanted))
    make_folder(folder)
    sheet = io.StringIO()
    rows = csv.writer(sheet, lineterminator="\n")
    rows.writerow(("kernel", "plan", "time"))
    for name, planned in plans.items():
        write_whole(folder / f"{name}.json", planned.kernel.source.original.text)
        write_whole(folder / f"{name}{EMITTED_SUFFIXES[target]}", planned.emit())
        planned.save(folder / f"{name}.plan.json")
        rows.writerow((f"{name}.json", f"{name}.plan.json", ""))
    write_whole(folder / SHEET, sheet.getvalue())
    entries = _determined(list(plans.values()), table, known)
    beyond = tuple(key for key in wanted if key not in entries)
    return Probes(str(folder / SHEET), len(plans), entries, beyond)


def _planned(probe: Probe, target: str, table: CostTable) -> Iterator[tuple[str, Plan]]:
    """If a rival instruction takes its entry's place, it is planned with that entry made cheap."""
    entry = table.entries[probe.entry]
    cheap = {**table.entries, probe.entry: replace(entry, cost=entry.cost * _FAVOUR)}
    for size in _SIZES:
        name = f"{probe.entry.replace('.', '_')}_{size}"
        header = {"format": 1, "target": target, "name": f"{_PREFIX}{name}"}
        kernel = kernel_from({**header, **probe.graph(size)}, None)
        for costs in (table, replace(table, entries=cheap)):
            try:
                planned = plan(kernel, costs=costs, effort="quick")
            except (InputError, NoPlanError):
                return  # The table's machine lacks something that it needs.
            if any(probe.entry in counts for counts in usage_of(planned, table).values()):
                yield name, planned.reprice(table)
                break


def _determined(plans: Sequence[Plan], table: CostTable, known: Collection[str]) -> tuple[str, ...]:
    """Going by the table's present prices, which say what is on each busiest unit."""
    keys, design = design_of([usage_of(each, table) for each in plans], table, overhead=True)
    times, slopes = design.with_slopes(priors(table, keys, design, overhead=True), np.inf)
    unknown = [index for index, key in enumerate(keys) if key not in known]
    jacobian = (slopes / times[:, None])[:, [*unknown, -1]]
    covariance = np.linalg.inv(jacobian.T @ jacobian + 1e-9 * np.eye(len(unknown) + 1))
    errors = _NOISE * np.sqrt(np.abs(np.diag(covariance)))
    return tuple(keys[i] for i, error in zip(unknown, errors, strict=False) if error < _ERROR)
