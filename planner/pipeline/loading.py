"""Loads kernels from files and from text."""

from __future__ import annotations

import os

from planner.arguments import expect
from planner.ir import Kernel
from planner.limits import Limits
from planner.pipeline.reading import read
from planner.text import read_source, to_source


def load(
    path: str | os.PathLike[str], *, target: str | None = None, limits: Limits | None = None
) -> Kernel:
    """Read a kernel. Its format, and its target unless given, are found from the content."""
    expect("load", path, str | os.PathLike, "a path")
    limits = _given(limits)
    return read(read_source(path, limits), target, limits)


def loads(
    text: str | bytes,
    *,
    name: str = "<string>",
    target: str | None = None,
    limits: Limits | None = None,
) -> Kernel:
    """As `load`, from text; `name` is what messages call it."""
    expect("loads", text, str | bytes, "text")
    limits = _given(limits)
    return read(to_source(name, text, limits), target, limits)


def _given(limits: Limits | None) -> Limits:
    expect("limits", limits, Limits | None, "a planner.Limits")
    return limits or Limits()
