"""The command line: argument handling, printing and exit statuses, and nothing else."""

from __future__ import annotations

import io
import os
import sys

from planner.errors import PlannerError

_INTERNAL_FAULT = 70  # EX_SOFTWARE, which no verdict on a kernel shares.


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
    except Exception as error:
        if os.environ.get("PLANNER_DEBUG"):
            raise
        hint = "please report it, with the traceback that PLANNER_DEBUG=1 shows"
        warn([PlannerError(f"a fault in the planner: {error!r}", hint=hint)])
        sys.exit(_INTERNAL_FAULT)
