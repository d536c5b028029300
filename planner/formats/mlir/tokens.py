"""Cuts MLIR text into tokens, with each bracketed group folded into one."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from planner.errors import InputError, Source
from planner.limits import Limits

_TOKEN = re.compile(
    r"""(?:\s+|//[^\n]*|\{-\#.*?\#-\})*+
    (?: (?P<value>%[\w$.-]+(?:\#\d+)?)
      | (?P<word>[!\#]?[A-Za-z_][\w$.]*)
      | (?P<number>-?(?:0x[0-9a-fA-F]+|\d+(?:\.\d*)?(?:[eE][-+]?\d+)?))
      | (?P<string>"(?:\\.|[^"\\\n])*+")
      | (?P<symbol>@(?:[\w$.-]+|"(?:\\.|[^"\\\n])*+"))
      | (?P<label>\^[\w$.-]+)
      | (?P<mark>->|\S)
      | \Z )""",
    re.VERBOSE | re.DOTALL,
)
_ANGLE = re.compile(r'->|[<>]=|[<>]|"(?:\\.|[^"\\\n])*+"|//[^\n]*')
_CLOSER = {"(": ")", "[": "]", "{": "}"}


@dataclass(slots=True)
class Token:
    """`kind` is a group name of the pattern above, or the mark or opening bracket itself.

    A word keeps its `<...>`, so a type or an attribute is one token. `<...>` alone has kind `<`.
    """

    kind: str
    text: str
    start: int
    end: int
    inside: Sequence[Token] = ()


def tokenize(source: Source, limits: Limits, start: int = 0, end: int | None = None) -> list[Token]:
    text = source.text
    end = len(text) if end is None else end
    tokens: list[Token] = []
    open_groups: list[tuple[Token, list[Token]]] = []
    at = start
    while (match := _TOKEN.match(text, at, end)) and (kind := match.lastgroup):
        start, at = match.span(kind)
        spelled = match[kind]
        if kind == "mark":
            kind = spelled
        if kind == "word" and text.startswith("<", at) and not text.startswith("<{", at):
            at = _past_angle(source, at, limits)
            spelled = text[start:at]
        elif kind == "<" and not text.startswith("{", at):
            at = _past_angle(source, start, limits)
            spelled = text[start:at]
        elif kind in "<>":
            continue  # The angles round a generic op's properties.
        elif kind in _CLOSER:
            group = Token(kind, kind, start, at, [])
            open_groups.append((group, tokens))
            limits.check("nesting", len(open_groups), source.at(start))
            tokens = []
            continue
        elif kind in ")]}":
            if not open_groups or _CLOSER[open_groups[-1][0].kind] != kind:
                raise InputError(f"unexpected `{kind}`", source.at(start))
            group, outer = open_groups.pop()
            group.inside, group.end = tokens, at
            tokens = outer
            if group.kind == "(" and tokens and tokens[-1].text == "loc":
                tokens[-1] = Token("loc", "loc", tokens[-1].start, at)
            else:
                tokens.append(group)
            continue
        elif kind == '"':
            raise InputError("this string does not end on its line", source.at(start))
        tokens.append(Token(kind, spelled, start, at))
    if open_groups:
        group = open_groups[-1][0]
        message = f"this `{group.kind}` is never closed"
        raise InputError(message, source.at(group.start), "is the file truncated?")
    return tokens


def _past_angle(source: Source, at: int, limits: Limits) -> int:
    depth = 0
    for match in _ANGLE.finditer(source.text, at):
        if match[0] == "<":
            depth += 1
            limits.check("nesting", depth, source.at(at))
        elif match[0] == ">":
            depth -= 1
            if depth == 0:
                return match.end()
    raise InputError("this `<` is never closed", source.at(at), "is the file truncated?")


def split(tokens: Sequence[Token], separator: str = ",") -> list[list[Token]]:
    """The non-empty runs between separators, without source locations."""
    runs: list[list[Token]] = [[]]
    for token in tokens:
        if token.kind == separator:
            runs.append([])
        elif token.kind != "loc":
            runs[-1].append(token)
    return [run for run in runs if run]


def find(tokens: Sequence[Token], kind: str) -> int:
    """The index of the first token of a kind; the length if there is none."""
    for index, token in enumerate(tokens):
        if token.kind == kind:
            return index
    return len(tokens)
