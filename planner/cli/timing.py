"""`time`."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from planner.cli.options import AsJson, File, Planning, SavedPlan, Words, pairs, with_planning
from planner.cli.output import show, warn, write_json
from planner.errors import InputError


@with_planning
def time(
    file: File,
    planning: Planning,
    arg: Annotated[Words, Option(metavar="NAME=N", help="An integer argument's value.")] = None,
    saved: SavedPlan = None,
    as_json: AsJson = False,
) -> None:
    """Simulate the cycles of VPTO, or of the plan for VMI."""
    from planner.pipeline.timing import time

    numbers = {name: _whole(name, text) for name, text in pairs("--arg", arg, last=True).items()}
    if saved is None:
        timing = time(planning.load(file), arg=numbers, **planning.keywords())
        warn(timing.warnings)
    else:
        timing = time(planning.plan(file, saved), arg=numbers)
    if as_json:
        warn(f"note: @{f.name}: {note}" for f in timing.functions for note in f.notes)
        write_json(timing.to_json())
    else:
        from planner.report.terminal import timing_tables

        show(timing_tables(timing.functions))


def _whole(name: str, text: str) -> int:
    try:
        return int(text, 16 if "x" in text.lower() else 10)
    except ValueError:
        raise InputError(f"--arg {name}: {text} is not a whole number") from None
