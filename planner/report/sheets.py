"""A study as CSV."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator

from planner.arguments import expect
from planner.report.wording import printable
from planner.studies.whatif import Study

_COLUMNS = (
    *("kernel", "kind", "key", "value", "second_key", "second_value"),
    *("plan", "cost", "keeping", "proved", "note"),
    *("ratio", "weight", "saving"),
)


def study_csv(study: Study) -> str:
    """A row for each kernel's plan today, scenario, solved value, change of plan and saving;
    then for what holds of them all, and for each file that failed or was skipped.
    """
    expect("study_csv", study, Study, "what planner.whatif returns")
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: _inert(cell) for key, cell in row.items()} for row in _rows(study))
    return text.getvalue()


def _rows(study: Study) -> Iterator[dict[str, object]]:
    for finding in study.findings:
        kernel: dict[str, object] = {"kernel": finding.kernel}
        proved = finding.status == "optimal"
        yield kernel | {
            "kind": "today",
            "cost": finding.cost,
            "proved": proved,
            "weight": finding.weight,
        }
        for s in finding.scenarios:
            costs = {"cost": s.cost, "keeping": s.keeping, "proved": s.status != "feasible"}
            note = "; ".join(s.differences)
            yield kernel | {
                "kind": "scenario",
                "key": s.name,
                **costs,
                "note": note,
                "ratio": s.ratio,
            }
        for sweep in finding.sweeps:
            second = {"second_key": sweep.second_key, "second_value": sweep.second_value}
            notes = {segment.plan: "; ".join(segment.differences) for segment in sweep.segments}
            changes = {change.at for change in sweep.changes}
            for p in sweep.samples:
                kind = "change" if p.at in changes else "sample"
                point = {"kind": kind, "key": sweep.key, "value": p.at, **second, "plan": p.plan}
                costs = {"cost": p.cost, "keeping": p.keeping, "proved": p.proved}
                yield kernel | point | costs | {"note": notes[p.plan]}
        for each in finding.savings:
            saved = {"key": each.key, "saving": each.saving, "proved": each.proved}
            yield kernel | {"kind": "saving", **saved, "ratio": 1 - each.saving / finding.cost}
    for summary in study.summary if len(study.findings) > 1 else ():
        note = (
            f"{summary.changed} of {summary.kernels} plans change; {summary.infeasible} have none"
        )
        yield {"kind": "mean", "key": summary.name, "ratio": summary.ratio, "note": note}
        yield {"kind": "total", "key": summary.name, "ratio": summary.total}
    for lever in study.sensitivity or ():
        saved = {"key": lever.key, "saving": lever.saving, "proved": lever.proved}
        yield {"kind": "sensitivity", **saved, "ratio": 1 - lever.share, "note": lever.target}
    for name in study.skipped:
        yield {"kernel": name, "kind": "skipped"}
    for failure in study.failures:
        yield {"kernel": failure.kernel, "kind": "failure", "note": failure.error.message}


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(cell, float):
        return f"{cell:.10g}"
    if not isinstance(cell, str):
        return cell
    return ("'" if cell.lstrip().startswith(("=", "+", "-", "@")) else "") + printable(cell)
