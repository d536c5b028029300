"""Rankings, studies and calibrations as rich tables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.console import RenderableType

from planner.pipeline.plan import Plan
from planner.report.suites import suite_tables
from planner.report.terminal import Parts, line, table
from planner.report.wording import UNPROVED, figure
from planner.studies.answers import answer_of
from planner.studies.comparing import differences
from planner.studies.mixes import mix_of
from planner.studies.registers import cycles_of, peak_of

if TYPE_CHECKING:
    from planner.studies.calibrate import Calibration
    from planner.studies.findings import Finding
    from planner.studies.probing import Probes
    from planner.studies.sweep import Sweep
    from planner.studies.whatif import Study

_MOST_DIFFERENCES = 4
_MOST_COUNTS = 6


def ranking_tables(plans: Sequence[Plan], distinct: str) -> Parts:
    best = plans[0]
    yield table(
        ("plan", "cost", "extra", "cycles", "registers", "predicates", "differs from the first in"),
        (
            (
                *(number, plan.cost, plan.cost - best.cost, cycles_of(plan)),
                *(peak_of(plan), peak_of(plan, "predicate"), _unlike(best, plan, distinct)),
            )
            for number, plan in enumerate(plans, 1)
        ),
    )


def _unlike(best: Plan, plan: Plan, distinct: str) -> str:
    if distinct == "choices":
        return _listed(differences(answer_of(best), answer_of(plan)))
    old, new = (mix_of(each._solution.chosen) for each in (best, plan))
    counts = [f"{new[name] - old[name]:+} {name}" for name in old | new if old[name] != new[name]]
    before, after = (_reshapings(each) for each in (best, plan))
    shapes = [*(f"without {x}" for x in before - after), *(f"with {x}" for x in after - before)]
    return "\n".join(filter(None, (*shapes, _listed(counts, ", ", _MOST_COUNTS))))


def _reshapings(plan: Plan) -> Counter[str]:
    made = (each for function in plan.functions for each in function.facts.get("reshapings", ()))
    return Counter(f"{each['name']}: {each['text']}" for each in made)


def study_tables(study: Study) -> Parts:
    """Each kernel, and last what holds for them all."""
    for finding in study.findings:
        today = f"today's plan costs {figure(finding.cost)} ({finding.status})"
        yield line(f"{finding.kernel}: {today}", "bold")
        if finding.scenarios:
            yield _scenarios(finding)
            yield ""
        described: set[str] = set()
        for sweep in finding.sweeps:
            yield from _sweep(sweep, described)
    if study.sensitivity is not None and not study.summary:
        yield ""
    yield from suite_tables(study)


def _scenarios(finding: Finding) -> RenderableType:
    return table(
        ("scenario", "status", "best plan", "ratio", "keeping today's", "what changes"),
        (
            (
                scenario.name,
                scenario.status,
                scenario.cost,
                None if scenario.ratio is None else f"{scenario.ratio:.3f}",
                "illegal" if scenario.keeping is None else scenario.keeping,
                _listed(scenario.differences) or "nothing",
            )
            for scenario in finding.scenarios
        ),
    )


def _sweep(sweep: Sweep, described: set[str]) -> Parts:
    """Each plan is described where it first appears."""
    if sweep.second_key:
        yield line(f"with {sweep.second_key} = {sweep.second_value:g}")
    rows = []
    for segment in sweep.segments:
        first, last = (
            min(sweep.samples, key=lambda sample: abs(sample.at - end))
            for end in (segment.low, segment.high)
        )
        solved = sum(segment.low <= sample.at <= segment.high for sample in sweep.samples)
        rows.append(
            (
                f"{segment.low:g} to {segment.high:g}",
                segment.plan,
                _span(first.cost, last.cost),
                _span(first.keeping, last.keeping),
                "proved" if segment.proved else f"solved at {solved} values",
                "" if segment.plan in described else _listed(segment.differences),
            )
        )
        described.add(segment.plan)
    headings = (sweep.key, "plan", "best plan", "keeping today's", "evidence", "what changes")
    yield table(headings, rows)
    for change in sweep.changes:
        where = f"{sweep.key} = {change.at:g}" + ("" if change.proved else f" ({UNPROVED})")
        yield line(f"the plan changes from {change.before} to {change.after} at {where}")
    if not sweep.changes:
        yield line(f"the best plan is {sweep.segments[0].plan} throughout")
    yield ""


def calibration_tables(calibration: Calibration) -> Parts:
    rows = []
    for entry in calibration.entries:
        error = "not determined" if entry.uncertainty is None else f"{entry.uncertainty:.1%}"
        rows.append((entry.key, entry.before, entry.after, error))
    yield table(("entry", "before", "after", "standard error"), rows)
    yield ""
    if unused := calibration.unused:
        scale = calibration.scale
        fate = "keep their prices" if scale == 1 else f"are multiplied by {scale:g}"
        yield line(
            f"{len(unused)} entries are in no measured plan, and {fate}: {_listed(unused, ', ')}"
        )
    if len(calibration.scatter) > 1:
        yield line(f"scatter of each sheet: {', '.join(f'{x:.1%}' for x in calibration.scatter)}")
    if calibration.overhead:
        yield line(f"each run also takes a fixed {figure(calibration.overhead)}")
    before, after = calibration.before, calibration.after
    if before is None or after is None:
        yield line("one plan was measured, so none could be left out to test the fit")
    else:
        yield line(
            f"error on left-out measurements, of {calibration.measurements}: "
            f"mean {after.mean:.1%}, worst {after.worst:.1%} "
            f"(the starting table, scaled: {before.mean:.1%} and {before.worst:.1%})"
        )
    if calibration.probes:
        yield from _probes(calibration.probes)


def _probes(probes: Probes) -> Parts:
    if probes.sheet:
        yield line(
            f"{probes.kernels} kernels would determine {len(probes.entries)} more entries: "
            f"put their times into {probes.sheet}, and give it to calibrate too"
        )
    if probes.beyond:
        yield line(f"no probe determines {len(probes.beyond)}: {_listed(probes.beyond, ', ')}")


def _span(first: float, last: float) -> str:
    return " to ".join(dict.fromkeys((figure(first), figure(last))))


def _listed(phrases: Sequence[str], separator: str = "\n", most: int = _MOST_DIFFERENCES) -> str:
    hidden = len(phrases) - most
    if hidden > 1:
        phrases = [*phrases[:most], f"and {hidden} more"]
    return separator.join(phrases)
