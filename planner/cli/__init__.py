"""The command line: argument handling, printing and exit statuses, and nothing else."""

from __future__ import annotations

import io
import sys

from planner.errors import PlannerError


def main(arguments: list[str] | None = None) -> None:
    from planner.cli.app import app
    from planner.cli.output import warn

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(arguments, prog_name="planner")
    except PlannerError as error:
        warn([error])
        sys.exit(error.exit_status)
