"""The command line: argument handling, printing and exit statuses, and nothing else."""

from __future__ import annotations

import atexit
import gc
import io
import os
import sys

from planner.errors import PlannerError
from planner.overwrites import one_command
from planner.signals import Stop, shell_status, stoppable

_INTERNAL_FAULT = 70  # EX_SOFTWARE, which no verdict on a kernel shares.

# Python would look for cycles among all that a plan left, only to free them as the process ends.
atexit.register(gc.freeze)


def main(arguments: list[str] | None = None) -> None:
    with stoppable() as stop:
        try:
            _run(arguments, stop)
        finally:
            # Typer, and a library that was being imported, turn the interrupt into other exits.
            if stop.number is not None:
                sys.exit(shell_status(-stop.number))


def _run(arguments: list[str] | None, stop: Stop) -> None:
    from planner.cli.app import app
    from planner.cli.output import warn

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with one_command(lambda notice: warn([notice])):
            app(arguments, prog_name="planner")
    except PlannerError as error:
        warn([error])
        sys.exit(error.exit_status)
    except Exception as error:
        if stop.number is not None or os.environ.get("PLANNER_DEBUG"):
            raise
        hint = "please report it, with the traceback that PLANNER_DEBUG=1 shows"
        warn([PlannerError(f"a fault in the planner: {error!r}", hint=hint)])
        sys.exit(_INTERNAL_FAULT)
