"""Opens a saved plan, of any format, for the kernel that it was made for."""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from planner.costs.files import parse_table
from planner.errors import (
    DeviceFaultError,
    InputError,
    MismatchError,
    NoPlanError,
    NotCheckedError,
    Notice,
    Source,
)
from planner.ir import Kernel
from planner.ir.document import Document
from planner.ir.outline import outline
from planner.options import Options
from planner.pipeline.basis import propose
from planner.pipeline.checking import verify
from planner.pipeline.plan import Plan, plan_of
from planner.pipeline.plan_file import FirstFormat, SavedWarning, SecondFormat, digest
from planner.pipeline.reading import read
from planner.pipeline.records import reshapings_of
from planner.pipeline.recovery import corrected, recover
from planner.pipeline.request import options_for
from planner.pipeline.stored import Stored
from planner.pipeline.tuning import fastest
from planner.targets.registry import target_named
from planner.text import read_source
from planner.version import VERSION

_PLAN_AGAIN = "plan the kernel again, with --save"
_LARGER_THAN_ITS_KERNEL = 16


def load_plan(path: str | os.PathLike[str], kernel: Kernel) -> Plan:
    """A plan that `Plan.save` wrote for this same kernel, in this version or an earlier one."""
    if not isinstance(kernel, Kernel):
        raise InputError("load_plan takes a path, then a kernel")
    limits = replace(
        kernel.limits,
        file_bytes=min(kernel.limits.file_bytes * _LARGER_THAN_ITS_KERNEL, 1 << 61),
        ops=min(kernel.limits.ops * _LARGER_THAN_ITS_KERNEL, 1 << 61),
    )
    document = Document(read_source(path, limits), limits)
    if "saved" not in document.data:
        raise InputError("this is not a saved plan", document.at(), "write one with --save")
    written = document.data.get("format")
    if isinstance(written, int) and written > 2:
        message = f"this plan has format {written}, from a later version than {VERSION}"
        raise InputError(message, document.at("format"), f"upgrade, or {_PLAN_AGAIN}")
    return _migrated(document, kernel) if written == 1 else _opened(document, kernel)


def _another_kernel(document: Document, kernel: Kernel) -> InputError:
    message = f"this plan belongs to another kernel than {kernel.source.name}"
    return InputError(message, document.at("saved", "kernel"), _PLAN_AGAIN)


def _options(
    document: Document, kernel: Kernel, keywords: Mapping[str, Any], lines: Sequence[str]
) -> Options:
    name = document.source.name
    table = parse_table(Source(f"the table in {name}", "\n".join(lines)), Path(name))
    try:
        return options_for(kernel, {**keywords, "costs": table})
    except InputError as error:
        raise InputError(error.message, document.at("saved", "keywords"), error.hint) from None


def _migrated(document: Document, kernel: Kernel) -> Plan:
    """Format 1 knows its kernel by a hash of the words of its text, comments and all."""
    file = document.validate(FirstFormat)
    words = " ".join((kernel.target, *kernel.source.original.text.split()))
    if file.saved.kernel != f"sha256:{hashlib.sha256(words.encode(errors='replace')).hexdigest()}":
        raise _another_kernel(document, kernel)
    basis = propose(kernel, _options(document, kernel, file.saved.keywords, file.saved.table))
    if len(file.functions) != len(basis.proposal.functions):
        raise InputError("this plan lacks a function", document.at("functions"), _PLAN_AGAIN)
    problem, target = basis.proposal.problem, target_named(kernel.target)
    problem = replace(problem, candidates=list(map(target._in_first_format, problem.candidates)))
    basis = replace(basis, proposal=replace(basis.proposal, problem=problem))
    return plan_of(recover(basis, [function.record() for function in file.functions]))


def _opened(document: Document, kernel: Kernel) -> Plan:
    file = document.validate(SecondFormat)
    saved = file.saved
    counts = [len(function.steps) + len(function.conversions) for function in file.functions]
    is_whole = saved.digest == digest(saved.code, document.data["saved"]["charges"])
    if not is_whole or counts != list(map(len, saved.charges)):
        message = "the code or the steps of this plan have been edited"
        raise InputError(message, document.at("saved", "digest"), _PLAN_AGAIN)
    lines = _moved_lines("\n".join(saved.kernel), kernel) if file.target == kernel.target else None
    if lines is None:
        raise _another_kernel(document, kernel)
    if lines:
        _renumber(document.data, lines)
        file = document.validate(SecondFormat)
    functions = tuple(f.record(paid) for f, paid in zip(file.functions, saved.charges, strict=True))
    options = _options(document, kernel, saved.keywords, saved.table)
    stored = Stored(
        kernel,
        replace(options, reshapings=reshapings_of(functions)),
        functions,
        tuple(_notice(warning, kernel) for warning in file.saved.warnings),
        "\n".join(saved.code),
    )
    try:
        stored.check_allowed()
    except NoPlanError as error:
        raise InputError(error.message, document.at("saved", "keywords"), _PLAN_AGAIN) from None
    return plan_of(stored) if saved.version == VERSION else _checked(stored)


def _moved_lines(text: str, kernel: Kernel) -> dict[int, int] | None:
    """Where each op of the saved kernel's text now is. None if this is another kernel."""
    if text == kernel.source.original.text:
        return {}
    try:
        then = read(Source("<the saved kernel>", text), kernel.target, kernel.limits)
    except InputError:
        return None
    if outline(then) != outline(kernel):
        return None
    old, new = ([op.location for f in k.functions for op in f.walk()] for k in (then, kernel))
    return {a.line: b.line for a, b in zip(old[::-1], new[::-1], strict=True) if a and b}


def _renumber(data: Any, lines: Mapping[int, int]) -> None:
    if isinstance(data, dict) and isinstance(data.get("line"), int):
        data["line"] = lines.get(data["line"])
    if isinstance(data, dict | list):
        for member in data.values() if isinstance(data, dict) else data:
            _renumber(member, lines)


def _notice(warning: SavedWarning, kernel: Kernel) -> Notice:
    source = kernel.source.original
    location = source.at_line(warning.line, warning.column or 1) if warning.line else None
    return Notice(warning.message, location, warning.hint)


def _checked(stored: Stored) -> Plan:
    """Another version wrote this code, and today's checker may know of a fault in it."""
    started, plan = time.monotonic(), plan_of(stored)
    try:
        verify(plan)
    except NotCheckedError:
        pass  # Nothing is known against it.
    except (MismatchError, DeviceFaultError) as error:
        best = fastest(stored.kernel, stored.options, started)
        return plan_of(corrected(best, Notice(f"the saved code is wrong: {error.message}")))
    return plan
