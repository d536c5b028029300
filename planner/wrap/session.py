"""Runs a build with the stand-in for `ptoas` on its path, and sums up what became of the calls."""

from __future__ import annotations

import hashlib
import json
import os
import pickle
import shlex
import sys
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from planner.costs.table import table_text
from planner.errors import InputError
from planner.limits import Limits
from planner.options import checked_keywords, flag
from planner.overwrites import keep_copy
from planner.text import writing
from planner.version import VERSION
from planner.wrap import folder as shared
from planner.wrap.processes import run_to_the_end

_MOST_REASONS = 5
_CANNOT_RUN, _NOT_FOUND = 126, 127


class Build(NamedTuple):
    """`status` is the command's, as a shell gives it. `calls` are the lines of the log."""

    status: int
    calls: list[dict[str, Any]]
    problem: str | None = None


def run_build(
    command: Sequence[str],
    keywords: Mapping[str, Any],
    limits: Limits,
    timeout: float,
    log: str | None,
) -> Build:
    keywords = checked_keywords(keywords)
    _check(keywords, timeout)
    if log is not None:
        _open_log(log)
    with tempfile.TemporaryDirectory(prefix=shared.PREFIX, ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        settings = shared.Settings(
            ptoas_bin=_real_ptoas_bin(),
            stamp=_stamp(keywords),
            timeout=timeout,
            log=log and str(Path(log).absolute()),
            worker=_python("planner.wrap.worker", "*sys.argv[1:]"),
        )
        (folder / shared.SETTINGS).write_text(json.dumps(settings._asdict()))
        (folder / shared.OPTIONS).write_bytes(pickle.dumps((keywords, limits)))
        (folder / shared.CALLS).touch()
        on_path = _stand_in(folder / shared.ON_PATH)
        named = _stand_in(folder / shared.IN_VARIABLE) if settings.ptoas_bin else on_path
        environment, problem = dict(os.environ), None
        if os.access(on_path, os.X_OK):
            environment["PATH"] = os.pathsep.join([str(on_path.parent), *os.get_exec_path()])
            environment["PTOAS_BIN"] = str(named)
        else:
            problem = f"nothing can be run from {folder.parent}, so the build was left as it is"
        try:
            status = run_to_the_end(command, environment)
        except OSError as error:
            status = _NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_RUN
            problem = f"cannot run {command[0]}: {error.strerror}"
        lines = (folder / shared.CALLS).read_text().splitlines(keepends=True)
    return Build(status, [json.loads(line) for line in lines if line.endswith("\n")], problem)


def _check(keywords: Mapping[str, Any], timeout: float) -> None:
    """A mistake in our own options is better refused now than fallen back from in every call."""
    if keywords.get("function"):
        raise InputError("--function would leave the other functions out of the build")
    if not 0 < timeout < 1e9:
        raise InputError(f"the timeout is {timeout}; it must be more than 0 seconds")
    if (table := keywords.get("costs")) and table.target not in (None, "ascend"):
        raise InputError(f"the cost table {table.name} is for {table.target}, not ascend")
    if keywords.get("set"):
        (table or checked_keywords({"costs": "a5"})["costs"]).with_settings(keywords["set"])


def _open_log(log: str) -> None:
    """We cannot know what the build will read, so any file but a log may be one of its inputs."""
    with writing(log):
        Path(log).open("a").close()
        if Path(log).is_file() and not shared.is_log(Path(log)):
            keep_copy(log, f"--log adds lines to {log}, which is not a log")


def _real_ptoas_bin() -> str | None:
    """Inside another `planner wrap`, the variable names its stand-in."""
    named = os.environ.get("PTOAS_BIN") or None
    outer = shared.folder_of(named) if named else None
    return shared.read_settings(outer).ptoas_bin if outer else named


def _stamp(keywords: Mapping[str, Any]) -> str:
    """The version, and each option that bears on the code. A table is known by its content."""
    words = [f"layout-planner {VERSION}"]
    for name, value in sorted(keywords.items()):
        if name == "costs":
            value = f"{value.name}#{hashlib.sha256(table_text(value).encode()).hexdigest()[:12]}"
        shown = dict(value) if isinstance(value, Mapping) else value
        words.append(flag(name) if value is True else f"{flag(name)}={json.dumps(shown)}")
    return " ".join(words)


def _python(module: str, arguments: str) -> list[str]:
    """This interpreter and these packages, whatever the build does to its environment."""
    root = Path(__file__).resolve().parents[2]
    paths = [str(Path(entry).resolve()) for entry in (*sys.path, str(root))]
    code = f"import sys; sys.path[:] = {paths!r}; from {module} import main; main({arguments})"
    return [sys.executable, "-I", "-S", "-c", code]


def _stand_in(folder: Path) -> Path:
    folder.mkdir()
    program = folder / "ptoas"
    command = [*_python("planner.wrap.stand_in", "sys.argv[1], sys.argv[2:]"), str(program)]
    program.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n', errors="surrogateescape")
    program.chmod(0o755)
    return program


def summary(calls: Sequence[Mapping[str, Any]]) -> list[str]:
    """Toolchains hide the compiler's output, so this is all that their users see of us."""
    counts = Counter(call["outcome"] for call in calls)
    unchecked = counts[shared.NOT_CHECKED]
    lines = [
        f"planner wrap: {counts[shared.PLANNED] + unchecked} planned ({unchecked} not checked), "
        f"{counts[shared.PASSED_THROUGH]} passed through, {counts[shared.FELL_BACK]} fell back"
    ]
    if not any(call["input"] for call in calls):
        lines.append("  ptoas compiled nothing; if the build keeps a cache, clear it")
    for outcome in (shared.FELL_BACK, shared.NOT_CHECKED):
        reasons = [f"{c['input']}: {c['reason']}" for c in calls if c["outcome"] == outcome]
        lines += _first_few(outcome, reasons)
    left = [f"{c['input']}: @{name}" for c in calls for name in c.get("left_as_vmi", ())]
    warnings = [f"{c['input']}: {warning}" for c in calls for warning in c.get("warnings", ())]
    return [*lines, *_first_few("left as VMI", left), *_first_few("warning", warnings)]


def _first_few(label: str, items: Sequence[str]) -> list[str]:
    lines = [f"  {label}: {item}" for item in items[:_MOST_REASONS]]
    if len(items) > _MOST_REASONS:
        lines.append(f"  {label}: {len(items) - _MOST_REASONS} more, which --log keeps")
    return lines
