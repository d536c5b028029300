"""Results go to standard output, messages to standard error."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from planner.errors import Notice
from planner.text import write_whole

if TYPE_CHECKING:
    from rich.console import RenderableType

_PIPED_WIDTH = 200


def write(text: str, path: str | None = None) -> None:
    if path is None or path == "-":
        sys.stdout.write(text)
        sys.stdout.flush()
    else:
        write_whole(path, text)


def write_json(document: Any, path: str | None = None) -> None:
    write(json.dumps(document, indent=2) + "\n", path)


def show(parts: Iterable[RenderableType]) -> None:
    from rich.console import Console

    console = Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH, highlight=False)
    with console.capture() as captured:
        for part in parts:
            console.print(part)
    write("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))


def warn(notices: Iterable[Notice]) -> None:
    for notice in notices:
        sys.stderr.write(f"{notice}\n")
