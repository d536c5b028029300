"""Cuts MLIR text into tokens, with each bracketed group folded into one."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from planner.errors import InputError, Source
from planner.limits import Limits

# Most angles are like `<f32, ub>`, with nothing to count, and are matched with their `word`.
_TOKEN = re.compile(
    r"""[\s\xa0]*+(?:(?://[^\n]*|\*\*\*\ IR\ Dump[^\n]*|\{-\#.*?\#-\})[\s\xa0]*+)*+
    (?: (?P<value>%[\w$.-]+(?:\#\d+)?)
      | (?P<separator>[,:=]|->)
      | (?P<word>[!\#]?[A-Za-z_][\w$.]*+(?:(?!<)|(?=<\{)|<[\w!., ]*+>(?!=)))
      | (?P<word_before_angle>[!\#]?[A-Za-z_][\w$.]*)
      | (?P<number>-?(?:0x[0-9a-fA-F]+|\d+(?:\.\d*)?(?:[eE][-+]?\d+)?))
      | (?P<string>"(?:\\.|[^"\\\n])*+")
      | (?P<symbol>@(?:[\w$.-]+|"(?:\\.|[^"\\\n])*+"))
      | (?P<label>\^[\w$.-]+)
      | (?P<mark>\S)
      | \Z )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ANGLE = re.compile(r'->|[<>]=|[<>]|"(?:\\.|[^"\\\n])*+"?|//[^\n]*')
# How an op usually starts: a dotted name after `=`, or first on its line.
_OP_START = re.compile(r'[\n=][ \t]*+"?[a-z]\w*+\.[\w.]++(?! *[=,}])')
_TRUNCATED = "is the file truncated?"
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


def tokenize(source: Source, limits: Limits) -> list[Token]:
    text = source.text
    _refuse_too_many_ops(source, limits)
    tokens: list[Token] = []
    open_groups: list[tuple[Token, list[Token]]] = []
    at, count, most = 0, 0, limits.words
    while (match := _TOKEN.match(text, at)) and (kind := match.lastgroup):
        if (count := count + 1) > most:
            limits.check_words(count, source.at(at))
        start, at = match.span(kind)
        spelled = text[start:at]
        if kind == "separator":
            kind = spelled
        elif kind == "word_before_angle":
            at = _past_angle(source, at, limits)
            kind, spelled = "word", text[start:at]
        elif kind != "mark":
            pass
        elif (kind := spelled) == "<" and not text.startswith("{", at):
            at = _past_angle(source, start, limits)
            spelled = text[start:at]
        elif kind in "<>":
            continue  # The angles round a generic op's properties.
        elif kind in _CLOSER:
            if text.startswith("{-#", start):
                raise InputError("this `{-#` is never closed", source.at(start), _TRUNCATED)
            group = Token(kind, kind, start, at, [])
            open_groups.append((group, tokens))
            if len(open_groups) > limits.nesting:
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
        elif not " " < kind < "\x7f":
            message = f"unexpected character U+{ord(kind):04X}"
            raise InputError(message, source.at(start), "write plain ASCII, without colour codes")
        elif kind == '"':
            raise InputError("this string does not end on its line", source.at(start))
        tokens.append(Token(kind, spelled, start, at))
    if open_groups:
        group = open_groups[-1][0]
        message = f"this `{group.kind}` is never closed"
        raise InputError(message, source.at(group.start), _TRUNCATED)
    return tokens


def _refuse_too_many_ops(source: Source, limits: Limits) -> None:
    """Far quicker than reading them. The reader makes the exact count."""
    if len(source.text) > limits.words:
        code = re.sub(r"//[^\n]*", lambda comment: " " * len(comment[0]), source.text)
        if extra := next(islice(_OP_START.finditer(code), limits.ops, None), None):
            limits.check("ops", limits.ops + 1, source.at(extra.end()))


def _past_angle(source: Source, at: int, limits: Limits) -> int:
    depth = 0
    for match in _ANGLE.finditer(source.text, at):
        if match[0] == "<":
            depth += 1
            if depth > limits.nesting:
                limits.check("nesting", depth, source.at(at))
        elif match[0] == ">":
            depth -= 1
            if depth == 0:
                return match.end()
    raise InputError("this `<` is never closed", source.at(at), _TRUNCATED)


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
