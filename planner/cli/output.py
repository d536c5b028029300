"""Results go to standard output, messages to standard error."""

from __future__ import annotations

import json
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TextIO

from planner.errors import InputError, Notice, PlannerError
from planner.report.wording import printable
from planner.text import write_whole

if TYPE_CHECKING:
    from rich.console import RenderableType

_PIPED_WIDTH = 200
_PATIENCE = 0.5  # Seconds.


def write(text: str, path: str | None = None) -> None:
    if path is not None and path != "-":
        with suppress(BrokenPipeError):
            write_whole(path, text)
        return
    if sys.stdout is None:
        raise InputError("cannot write to standard output: it is closed")
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except OSError as error:
        _discard(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"cannot write to standard output: {error.strerror}") from None


def _discard(stream: TextIO) -> None:
    """Or Python would try to flush it again at exit, and change the status."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def write_json(document: Any, path: str | None = None) -> None:
    write(json.dumps(document, indent=2) + "\n", path)


def show(parts: Iterable[RenderableType]) -> None:
    from rich.console import Console

    console = Console(
        width=None if sys.stdout and sys.stdout.isatty() else _PIPED_WIDTH, highlight=False
    )
    with console.capture() as captured:
        for part in parts:
            console.print(part)
    write("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))


def warn(messages: Iterable[Notice | PlannerError | str]) -> None:
    """That nobody reads the messages changes neither the work nor the exit status."""
    if sys.stderr is None:
        return
    try:
        sys.stderr.writelines(f"{printable(str(message))}\n" for message in messages)
    except OSError:
        _discard(sys.stderr)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None] | None]:
    """On a terminal only, and only once the work has taken a while. It is gone at the end."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = (label, BarColumn(), "{task.description}", TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("", total=None)

    def advance(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total, description=f"{done}/{total}")

    timer = threading.Timer(_PATIENCE, bar.start)
    timer.start()
    try:
        yield advance
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()
