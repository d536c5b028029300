"""Reads attributes and types, with the file's aliases resolved."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import Any

from planner.errors import InputError, Source
from planner.ir.attributes import NO_ATTRIBUTES, UNIT, Attributes, DenseArray, Int, Opaque, Symbol
from planner.ir.numbers import has_encoding, scalar_value
from planner.ir.ops import Span, Value
from planner.ir.text.affine import parse_affine
from planner.ir.text.strings import unquoted
from planner.ir.text.tokens import Token, find, split
from planner.ir.text.types import is_balanced, parse_type
from planner.ir.types import F64, I64, Type
from planner.limits import Limits

_ALIAS = re.compile(r"[!#][A-Za-z_][\w$]*+(?![.<])")
_ARRAY = re.compile(r"array<\s*(\w+)\s*(?::(.*))?>", re.DOTALL)
_KEYWORDS = {"true": True, "false": False, "unit": UNIT}
_OPENING = re.compile(r"->|[<>]")


class Context:
    """What reading an attribute needs: the source, and the aliases defined so far."""

    def __init__(self, source: Source, limits: Limits) -> None:
        self.source = source
        self._limits = limits
        self._expanded = 0
        self._aliases: dict[str, str] = {}
        self._aliased_values: dict[str, Any] = {}
        self._types: dict[str, Type] = {}
        self.declared_at: dict[Value, Span] = {}

    def error(self, message: str, token: Token, hint: str | None = None) -> InputError:
        return InputError(message, self.source.at(token.start), hint)

    def text(self, tokens: Sequence[Token]) -> str:
        return self.source.text[tokens[0].start : tokens[-1].end]

    def argument(self, name: Token, type_: Type, attributes: Attributes = NO_ATTRIBUTES) -> Value:
        """A block argument that `name` declares."""
        value = Value(name.text[1:], type_, self.source.at(name.start), attributes)
        self.declared_at[value] = Span(name.start, name.end)
        return value

    def define(self, name: Token, definition: Sequence[Token]) -> str:
        """Gives what the alias stands for."""
        if definition[0].kind == "loc":
            return self.text(definition)
        self._types.clear()
        self._aliases[name.text] = self._expand(self.text(definition), name)
        self._aliased_values[name.text] = self.attribute(definition)
        return self._aliases[name.text]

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
        if known := self._types.get(token.text):
            return known
        if token.kind not in ("word", "<") or token.text.startswith("#"):
            raise self.error(f"expected a type, not `{token.text}`", token)
        if not is_balanced(token.text):
            raise self.error("the brackets in this type do not match", token)
        expanded = self._expanded
        type_ = parse_type(self._expand(token.text, token))
        if self._expanded == expanded:  # Each use of an alias counts against the limit.
            self._types[token.text] = type_
        return type_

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
        first, colon = tokens[0], find(tokens, ":")
        if colon != 1 or len(tokens) > 3:  # More than `value : type`, such as `@module::@name`.
            return Opaque(self._expand(self.text(tokens), first))
        type_ = next(iter(self.types(tokens[2:])), None) if len(tokens) == 3 else None
        match first.kind:
            case "number":
                return self.typed_number(first.text, first, type_)
            case "string":
                return unquoted(first.text)
            case "symbol":
                return Symbol(unquoted(first.text[1:]))
            case "[":
                return tuple(self.attribute(item) for item in split(first.inside))
            case "{":
                return self.dictionary(first)
        return self._word(first, type_)

    def _word(self, token: Token, type_: Type | None) -> Any:
        text = token.text
        if text in _KEYWORDS:
            return _KEYWORDS[text]
        if text in self._aliased_values:
            return self._aliased_values[text]
        if text.startswith(("affine_map<", "affine_set<")):
            return parse_affine(text, self.source.at(token.start))
        if array := _ARRAY.fullmatch(text):
            return self._array(array[2] or "", Type(array[1]), token)
        return Opaque(self._expand(text, token), type_)

    def _array(self, text: str, element: Type, token: Token) -> DenseArray:
        items = text.replace("true", "1").replace("false", "0").split(",")
        read = partial(self.typed_number, type_=element) if element.is_float else self._number
        return DenseArray((read(item, token) for item in items if item.strip()), element)

    def typed_number(self, text: str, token: Token, type_: Type | None) -> Any:
        """For a float type, a hexadecimal integer is the bits. MLIR refuses a decimal one."""
        number = self._number(text, token)
        if isinstance(number, float):
            return scalar_value(number, type_ or F64)
        if type_ is None or type_ == I64:
            return number
        if not has_encoding(type_):
            return Int(number, type_)
        if number and "x" not in text:
            raise self.error(f"{number} is an integer, not {type_}", token, f"write {number}.0")
        if not 0 <= number < 1 << (type_.bits or 0):
            raise self.error(f"{text.strip()[:40]} does not fit the bits of {type_}", token)
        return scalar_value(number, type_)

    def dictionary(self, group: Token) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for key, *rest in split(group.inside):
            if key.kind not in ("word", "string") or (
                rest and (rest[0].kind != "=" or not rest[1:])
            ):
                raise self.error("expected `name` or `name = value` here", key)
            name = unquoted(key.text)
            if name in entries:
                raise self.error(f"the attribute {name} is given twice", key)
            entries[name] = self.attribute(rest[1:]) if rest else UNIT
        return entries

    def _number(self, text: str, token: Token) -> int | float:
        try:
            if "x" in text:
                return int(text, 16)
            return int(text) if text.strip().lstrip("-").isdigit() else float(text)
        except ValueError:
            raise self.error(f"`{text.strip()[:40]}` is not a number", token) from None
