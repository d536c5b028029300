"""Rewrites MLIR text in place, so that whatever is not edited stays as it came."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Sequence

from planner.errors import Source
from planner.ir import Block, Op, Region, Span

_NAME = re.compile(r"%([\w$.-]+)")
_UNSAFE = re.compile(r"[^\w$.]", re.ASCII)
_MARGIN = re.compile(r"[ \t]*")
_REMOVED = "\0"
_EMPTIED_LINE = re.compile(rf"^[ \t]*{_REMOVED}[ \t{_REMOVED}]*\n", re.MULTILINE)


class Edits:
    """Collects changes to one source. Insertions at one place keep their order."""

    def __init__(self, source: Source) -> None:
        self._text = source.text
        self._line_starts = source.line_starts
        self._changes: list[tuple[int, int, str]] = []
        self._taken = set(_NAME.findall(source.text))
        self._suffixes: dict[str, int] = {}

    def fresh(self, stem: str) -> str:
        """A value name, with its `%`, that the text does not use yet."""
        stem = _UNSAFE.sub("_", stem.removeprefix("%")) or "v"
        stem = f"v{stem}" if stem[0].isdigit() else stem
        name = stem
        while name in self._taken:
            self._suffixes[stem] = suffix = self._suffixes.get(stem, 0) + 1
            name = f"{stem}_{suffix}"
        self._taken.add(name)
        return f"%{name}"

    def indent(self, offset: int) -> str:
        """The white space that opens the line holding `offset`."""
        start = self._line_starts[bisect_right(self._line_starts, offset) - 1]
        margin = _MARGIN.match(self._text, start, offset)
        return margin[0] if margin else ""

    def replace(self, span: Span, text: str) -> None:
        self._changes.append((span.start, span.end, text))

    def replace_op(self, op: Op, lines: Sequence[str]) -> None:
        """With no lines the op goes, and its line too if it had one to itself."""
        separator = f"\n{self.indent(op.span.start)}"
        self.replace(op.span, separator.join(lines) if lines else _REMOVED)

    def insert_before(self, op: Op, lines: Sequence[str]) -> None:
        start = op.span.start
        self.replace(Span(start, start), "".join(f"{x}\n{self.indent(start)}" for x in lines))

    def insert_after(self, op: Op, lines: Sequence[str]) -> None:
        indent = self.indent(op.span.start)
        self.replace(Span(op.span.end, op.span.end), "".join(f"\n{indent}{x}" for x in lines))

    def insert_at_start(self, region: Region, block: Block, lines: Sequence[str]) -> None:
        at = block.header.end if block.header else region.span.start + 1
        indent = self.indent(block.ops[0].span.start) if block.ops else f"{self.indent(at)}  "
        self.replace(Span(at, at), "".join(f"\n{indent}{line}" for line in lines))

    def apply(self) -> str:
        pieces, at = [], 0
        for start, end, text in sorted(self._changes, key=lambda change: change[:2]):
            if end < at or (start < at and start != end):
                raise ValueError(f"overlapping edits at offset {start}")
            pieces += [self._text[at:start], text]
            at = end
        text = "".join([*pieces, self._text[at:]])
        return _EMPTIED_LINE.sub("", text).replace(_REMOVED, "")
