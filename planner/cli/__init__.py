"""The command line: argument handling, printing and exit statuses, and nothing else."""

from __future__ import annotations

import os
import sys

from planner.errors import PlannerError


def main(arguments: list[str] | None = None) -> None:
    from planner.cli.app import app
    from planner.cli.output import warn

    try:
        app(arguments, prog_name="planner")
    except PlannerError as error:
        warn([error])
        sys.exit(error.exit_status)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
