"""The private folder of one wrapped build.

settings.json      `Settings`
options.pickle     the planning keywords and limits, for the worker
calls.jsonl        a line for each call
path/ptoas         the stand-in that PATH finds
variable/ptoas     the one that PTOAS_BIN names, if it named another `ptoas` before
"""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

SETTINGS, OPTIONS, CALLS = "settings.json", "options.pickle", "calls.jsonl"
ON_PATH, IN_VARIABLE = "path", "variable"
PREFIX = "planner-wrap-"

PLANNED, NOT_CHECKED = "planned", "not checked"
PASSED_THROUGH, FELL_BACK = "passed through", "fell back"


class Settings(NamedTuple):
    """`ptoas_bin` is what PTOAS_BIN was. `stamp` goes into the first line of `--version`."""

    ptoas_bin: str | None
    stamp: str
    timeout: float
    log: str | None
    worker: list[str]


def read_settings(folder: Path) -> Settings:
    return Settings(**json.loads((folder / SETTINGS).read_bytes()))


def folder_of(program: str) -> Path | None:
    """The folder that a stand-in belongs to, by any link; None for any other program."""
    folder = Path(program).resolve().parent.parent
    return folder if folder.name.startswith(PREFIX) and (folder / SETTINGS).exists() else None


def is_log(path: Path) -> bool:
    """Whether it is empty, or starts as a line of ours does."""
    start = b'{"outcome": '
    with path.open("rb") as file:
        return file.read(len(start)) in (b"", start)


def record(folder: Path, log: str | None, call: dict[str, Any]) -> None:
    """One write in append mode, so parallel calls never mix their lines. A log never stops one."""
    line = f"{json.dumps(call)}\n".encode()
    for path in (folder / CALLS, Path(log)) if log else (folder / CALLS,):
        with suppress(OSError):
            file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
            try:
                os.write(file, line)
            finally:
                os.close(file)
