"""Loads kernels from files and from text."""

from __future__ import annotations

import io
import os
from typing import BinaryIO

from planner.arguments import expect
from planner.binaries import ZIP_MARK
from planner.errors import Source
from planner.ir import Kernel
from planner.limits import Limits
from planner.pipeline.reading import read
from planner.text import opened, read_bounded, to_source


def load(
    path: str | os.PathLike[str], *, target: str | None = None, limits: Limits | None = None
) -> Kernel:
    """Read a kernel. Its format, and its target unless given, are found from the content."""
    expect("load", path, str | os.PathLike, "a path")
    limits = _given(limits)
    return read(kernel_source(path, limits), target, limits)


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
    return read(_source(name, text, limits), target, limits)


def load_emitted(code: str, source: Kernel) -> Kernel:
    """Code that was emitted for `source`, and so has its target and limits."""
    return loads(code, name="<emitted>", target=source.target, limits=source.limits)


def kernel_source(path: str | os.PathLike[str], limits: Limits) -> Source:
    """A kernel's text. That of a `.pt2` file, whose weights may be of any size, is its graph."""
    with opened(path) as file:
        if file.seekable() and file.peek().startswith(ZIP_MARK):
            return _graph_of_pt2(str(path), file, limits)
        data = read_bounded(file, limits)
    return _source(str(path), data, limits)


def _source(name: str, content: str | bytes, limits: Limits) -> Source:
    if isinstance(content, bytes) and content.startswith(ZIP_MARK):
        limits.check("file_bytes", len(content))
        return _graph_of_pt2(name, io.BytesIO(content), limits)
    return to_source(name, content, limits)


def _graph_of_pt2(name: str, file: BinaryIO, limits: Limits) -> Source:
    from planner.targets.spyre.read.pytorch import read_pt2

    return read_pt2(name, file, limits)


def _given(limits: Limits | None) -> Limits:
    expect("limits", limits, Limits | None, "a planner.Limits")
    return limits or Limits()
