"""Readers: each kind of file becomes a Kernel."""

from __future__ import annotations

import re

from planner.errors import InputError, Source
from planner.ir import Kernel
from planner.limits import Limits

_OPSPEC = re.compile(r"^[^/\n]*\b(OpSpec|LoopSpec)\(", re.MULTILINE)
# A comment above a graph is the JSON reader's to refuse. `{-#` opens MLIR's resources.
_JSON = re.compile(r"(?://[^\n]*+\s*+)*+(?:\[|\{(?!-#))")


def read(source: Source, target: str | None, limits: Limits) -> Kernel:
    """Read a kernel, telling its format and, unless given, its target from the content."""
    try:
        return _read(source, target, limits)
    except RecursionError:
        raise InputError("this is nested too deeply to read", source.at(0)) from None


def _read(source: Source, target: str | None, limits: Limits) -> Kernel:
    text = source.text.lstrip()
    if not text:
        raise InputError("the file is empty", source.at(0))
    if _JSON.match(text):
        from planner.pipeline.graphs import read_graph

        return read_graph(source, target, limits)
    if "Spec(" in text and _OPSPEC.search(text):
        if target not in (None, "spyre"):
            message = f"an OpSpec listing is not for the target {target}"
            raise InputError(message, source.at(0), "leave --target out")
        from planner.targets.spyre.read.opspec import read_opspec

        return read_opspec(source, limits)
    from planner.ir.text import read_mlir

    return read_mlir(source, target, limits)
