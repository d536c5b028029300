"""Attributes and types as Python values, with the file's aliases resolved.

Numbers, booleans and strings become their Python twins, a unit attribute True, `[...]` and
`array<...>` tuples, and `{...}` a dict. Anything else stays text, as an `Opaque`.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from planner.errors import InputError, Source
from planner.ir import Type
from planner.ir.text.tokens import Token, find, split
from planner.ir.text.types import is_balanced, parse_type
from planner.limits import Limits

_ALIAS = re.compile(r"[!#][A-Za-z_][\w$]*+(?![.<])")
_ARRAY = re.compile(r"array<\s*\w+\s*(?::(.*))?>", re.DOTALL)
_OPENING = re.compile(r"->|[<>]")


class Opaque(str):
    """An attribute kept as text: `affine_map<...>`, `dense<...>`, `#pto.pipe<PIPE_ALL>`."""


class Symbol(str):
    """A reference such as `@callee`, without the `@`."""


class Context:
    """What reading an attribute needs: the source, and the aliases defined so far."""

    def __init__(self, source: Source, limits: Limits) -> None:
        self.source = source
        self._limits = limits
        self._expanded = 0
        self._aliases: dict[str, str] = {}
        self._aliased_values: dict[str, Any] = {}

    def error(self, message: str, token: Token, hint: str | None = None) -> InputError:
        return InputError(message, self.source.at(token.start), hint)

    def text(self, tokens: Sequence[Token]) -> str:
        return self.source.text[tokens[0].start : tokens[-1].end]

    def define(self, name: Token, definition: Sequence[Token]) -> None:
        if definition[0].kind != "loc":
            self._aliases[name.text] = self._expand(self.text(definition), name)
            self._aliased_values[name.text] = self.attribute(definition)

    def _expand(self, text: str, token: Token) -> str:
        """Aliases of aliases can grow without bound, so what they add counts as input."""
        if not self._aliases:
            return text
        here = self.source.at(token.start)

        def definition(alias: re.Match[str]) -> str:
            found = self._aliases.get(alias[0], alias[0])
            self._expanded += len(found)
            self._limits.check("file_bytes", self._expanded, here)
            return found

        text = _ALIAS.sub(definition, text)
        if text.count("<") > self._limits.nesting:
            steps = ({"<": 1, ">": -1}.get(mark, 0) for mark in _OPENING.findall(text))
            self._limits.check("nesting", max(accumulate(steps)), here)
        return text

    def type(self, token: Token) -> Type:
        if token.kind not in ("word", "<") or token.text.startswith("#"):
            raise self.error(f"expected a type, not `{token.text}`", token)
        if not is_balanced(token.text):
            raise self.error("the brackets in this type do not match", token)
        return parse_type(self._expand(token.text, token))

    def types(self, tokens: Sequence[Token]) -> list[Type]:
        """`T, U` or `(T, U)`; attributes and separators such as `*` are passed over."""
        types = []
        for token in tokens:
            if token.kind == "(":
                types += self.types(token.inside)
            elif token.kind in ("word", "<"):
                types.append(self.type(token))
        return types

    def attribute(self, tokens: Sequence[Token]) -> Any:
        first = tokens[0]
        untyped = tokens[: find(tokens, ":")]
        if len(untyped) != 1:
            return Opaque(self._expand(self.text(tokens), first))
        match first.kind:
            case "number":
                return self._number(first.text, first)
            case "string":
                return first.text[1:-1]
            case "symbol":
                return Symbol(first.text[1:].strip('"'))
            case "[":
                return tuple(self.attribute(item) for item in split(first.inside))
            case "{":
                return self.dictionary(first)
        if first.text in ("true", "false", "unit"):
            return first.text != "false"
        if first.text in self._aliased_values:
            return self._aliased_values[first.text]
        if array := _ARRAY.fullmatch(first.text):
            items = (array[1] or "").replace("true", "1").replace("false", "0").split(",")
            return tuple(self._number(item, first) for item in items if item.strip())
        return Opaque(self._expand(first.text, first))

    def dictionary(self, group: Token) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for key, *rest in split(group.inside):
            if key.kind not in ("word", "string") or (
                rest and (rest[0].kind != "=" or not rest[1:])
            ):
                raise self.error("expected `name` or `name = value` here", key)
            name = key.text.strip('"')
            if name in entries:
                raise self.error(f"the attribute {name} is given twice", key)
            entries[name] = self.attribute(rest[1:]) if rest else True
        return entries

    def _number(self, text: str, token: Token) -> int | float:
        try:
            if "x" in text:
                return int(text, 16)
            return int(text) if text.strip().lstrip("-").isdigit() else float(text)
        except ValueError:
            raise self.error(f"`{text.strip()[:40]}` is not a number", token) from None
