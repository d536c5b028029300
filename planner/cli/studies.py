"""`explain`, `alternatives`, `report` and `calibrate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from planner.cli.options import (
    AsJson,
    File,
    Limit,
    Output,
    Planning,
    SavedPlan,
    limits_from,
    not_a_dash,
    read_input,
    with_planning,
)
from planner.cli.output import progress_bar, show, warn, write, write_json
from planner.errors import Interrupted
from planner.pipeline.plain import JSON_FORMAT, plain
from planner.text import check_folder, make_folder

if TYPE_CHECKING:
    from planner.pipeline.plan import Plan


@with_planning
def explain(
    file: File,
    planning: Planning,
    value: Annotated[str | None, Argument(metavar="VALUE", help="All, if left out.")] = None,
    saved: SavedPlan = None,
    as_json: AsJson = False,
) -> None:
    """Say what bounds a kernel, and what would help. Price each alternative."""
    from planner.pipeline.conflicts import ConflictError
    from planner.studies.explain import explain

    try:
        subject = planning.plan(file, saved)
    except ConflictError as error:
        if as_json:
            write_json({"format": JSON_FORMAT, "status": "infeasible", "conflict": error.demands})
        raise
    with progress_bar("explaining") as progress:
        explanation = explain(subject, value, progress=progress)
    if as_json:
        write_json(explanation.to_json())
    else:
        from planner.report.explanations import explanation_tables

        show(explanation_tables(explanation))


@with_planning
def alternatives(
    file: File,
    planning: Planning,
    k: Annotated[int, Option("-k", min=1, metavar="N", help="How many plans.")] = 5,
    distinct: Annotated[
        str, Option(metavar="IN", help="What plans differ in: choices, mix or registers.")
    ] = "choices",
    save: Annotated[
        str | None,
        Option(metavar="FOLDER", callback=not_a_dash, help="Save them as plan-1.json and so on."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the best distinct plans, cheapest first."""
    from planner.studies.ranking import best_plans

    kernel, keywords = planning.load(file), planning.keywords()
    if save is not None:
        check_folder(Path(save))
    try:
        with progress_bar("ranking") as progress:
            plans = best_plans(kernel, k, distinct=distinct, progress=progress, **keywords)
    except Interrupted as stop:
        _give_plans(stop.finished, distinct, save, as_json)
        warn([f"interrupted after {len(stop.finished)} of {k} plans"])
        raise
    _give_plans(plans, distinct, save, as_json)


def _give_plans(plans: list[Plan], distinct: str, save: str | None, as_json: bool) -> None:
    warn(plans[0].warnings)
    if save is not None:
        make_folder(Path(save))
        for number, plan in enumerate(plans, 1):
            plan.save(Path(save, f"plan-{number}.json"))
    if as_json:
        write_json({"format": JSON_FORMAT, "plans": plain(plans)})
    else:
        from planner.report.studies import ranking_tables

        show(ranking_tables(plans, distinct))


@with_planning
def report(file: File, planning: Planning, output: Output = None, saved: SavedPlan = None) -> None:
    """Write the plan as one self-contained HTML page."""
    from planner.report.page import html_report

    write(html_report(planning.plan(file, saved)), output)


def calibrate(
    file: Annotated[
        list[str], Argument(metavar="MEASUREMENTS.csv", help="With the columns kernel and time.")
    ],
    output: Annotated[
        str | None,
        Option(
            "-o",
            "--output",
            metavar="TABLE.toml",
            callback=not_a_dash,
            help="Write the fitted table.",
        ),
    ] = None,
    costs: Annotated[
        str | None, Option(metavar="NAME|FILE", help="The table to start from.")
    ] = None,
    overhead: Annotated[
        bool, Option("--overhead", help="Also fit a fixed time for each run.")
    ] = False,
    probes: Annotated[
        str | None,
        Option(
            metavar="FOLDER",
            callback=not_a_dash,
            help="Write kernels whose times would determine the other entries.",
        ),
    ] = None,
    decimal: Annotated[
        str | None, Option(metavar="MARK", help="The decimal mark, where the file leaves it open.")
    ] = None,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """Fit a cost table to measured kernel times."""
    from planner.studies.calibrate import calibrate

    limits = limits_from(limit)
    with progress_bar("calibrating") as progress:
        calibration = calibrate(
            [read_input(each, limits) for each in file],
            costs=costs,
            overhead=overhead,
            probes=probes,
            decimal=decimal,
            progress=progress,
            limits=limits,
        )
    warn(calibration.warnings)
    if output is not None:
        calibration.save(output)
    if as_json:
        write_json(calibration.to_json())
    else:
        from planner.report.studies import calibration_tables

        show(calibration_tables(calibration))
