"""`wrap`."""

from __future__ import annotations

from typing import Annotated

from typer import Argument, Exit, Option

from planner.cli.options import Planning, not_a_dash, with_planning
from planner.cli.output import warn
from planner.errors import InputError


@with_planning
def wrap(
    command: Annotated[list[str], Argument(metavar="COMMAND", help="The build, after --.")],
    planning: Planning,
    log: Annotated[
        str | None, Option(metavar="FILE", callback=not_a_dash, help="Log each call of ptoas.")
    ] = None,
    timeout: Annotated[
        float, Option(metavar="SECONDS", help="Then give up on a file, and compile the original.")
    ] = 120,
) -> None:
    """Give a PTODSL or TileLang build the planner's code.

    For example: planner wrap -- python build_kernels.py
    """
    from planner.wrap.session import run_build, summary

    if planning.target not in (None, "ascend"):
        raise InputError(f"ptoas compiles for ascend, not for {planning.target}")
    build = run_build(command, planning.keywords(), planning.limits(), timeout, log)
    warn([f"planner wrap: error: {build.problem}"] if build.problem else summary(build.calls))
    raise Exit(build.status)
