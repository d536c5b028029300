"""Parses the text of a type."""

from __future__ import annotations

import re
from collections import Counter
from functools import lru_cache

from planner.ir.types import Type

_CONTAINERS = frozenset(
    {
        *("tensor", "memref", "vector", "!tt.ptr", "!tt.tensordesc", "!ktdp.access_tile"),
        *("!pto.ptr", "!pto.vreg", "!pto.vmi.vreg", "!pto.vmi.mask"),
    }
)
_EXTENT = re.compile(r"\s*(\d{1,19}|\?)\s*x")
_STRUCTURE = re.compile(r'->|[<>]=|"[^"]*"|[<>()\[\]{},]')
_COMMENT = re.compile(r"//[^\n]*")


@lru_cache(maxsize=4096)
def parse_type(text: str) -> Type:
    """Any type reads: one that is no known container keeps its parameters as text."""
    name, angle, rest = text.strip().partition("<")
    if not angle:
        return Type(name)
    first, *params = split_parameters(_COMMENT.sub("", rest[:-1]))
    if name not in _CONTAINERS:
        return Type(name, params=(first, *params))
    shape: list[int | None] = []
    at = 0
    while match := _EXTENT.match(first, at):
        shape.append(None if match[1] == "?" else int(match[1]))
        at = match.end()
    if first.startswith("*x"):
        return Type(name, params=(first, *params))
    return Type(name, tuple(shape), parse_type(first[at:]), tuple(params))


@lru_cache(maxsize=4096)
def is_balanced(text: str) -> bool:
    marks = Counter(_STRUCTURE.findall(_COMMENT.sub("", text)))
    return all(marks[opening] == marks[closing] for opening, closing in ("()", "[]", "{}"))


def split_parameters(text: str) -> list[str]:
    """Split at the commas outside any bracket, with white space folded."""
    parts, depth, start = [], 0, 0
    for match in _STRUCTURE.finditer(text):
        if match[0] in ("<", "(", "[", "{"):
            depth += 1
        elif match[0] in (">", ")", "]", "}"):
            depth -= 1
        elif match[0] == "," and depth == 0:
            parts.append(text[start : match.start()])
            start = match.end()
    return [" ".join(part.split()) for part in (*parts, text[start:])]
