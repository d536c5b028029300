"""Parses affine maps, sets and expressions."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TypeVar

from planner.errors import InputError, Location
from planner.ir.affine import AffineMap, AffineSet, Constraint, Dim, Expr, Sym, binary, total

_Item = TypeVar("_Item")
_TOKEN = re.compile(r"//[^\n]*|(->|[<>=]=|[%\w$.#]+|\S)")
_PRODUCTS = ("*", "floordiv", "ceildiv", "mod")
_LONGEST_PRODUCT = 64  # Each factor deepens a tree that is evaluated and printed by recursion.
_DIGITS = 19  # Of a 64-bit integer.


class _MalformedError(Exception):
    pass


def parse_affine(text: str, location: Location | None) -> AffineMap | AffineSet:
    """`affine_map<...>` or `affine_set<...>`."""
    try:
        return _parse(text)
    except _MalformedError as error:
        raise InputError(f"cannot read `{text[:80]}`: {error}", location) from None


def parse_expressions(
    text: str, names: Mapping[str, Expr], location: Location | None
) -> tuple[Expr, ...]:
    """A list such as `%row + 1, %lane mod 32`, in which `names` say what each word is."""
    parser = _Parser(f"({text})", names)
    try:
        expressions = parser.listed("(", parser.expression, ")")
        parser.expect("")
    except _MalformedError as error:
        raise InputError(f"cannot read `{text[:80]}`: {error}", location) from None
    return expressions


@lru_cache(maxsize=4096)
def _parse(text: str) -> AffineMap | AffineSet:
    parser = _Parser(text, {})
    kind = parser.take()
    parser.expect("<")
    dims = parser.declare("(", Dim, ")")
    symbols = parser.declare("[", Sym, "]") if parser.next == "[" else 0
    parsed: AffineMap | AffineSet
    if kind == "affine_map":
        parser.expect("->")
        parsed = AffineMap(dims, parser.listed("(", parser.expression, ")"), symbols)
    else:
        parser.expect(":")
        parsed = AffineSet(dims, parser.listed("(", parser.constraint, ")"), symbols)
    parser.expect(">")
    return parsed


class _Parser:
    def __init__(self, text: str, names: Mapping[str, Expr]) -> None:
        self._tokens = filter(None, _TOKEN.findall(text))
        self._names = dict(names)
        self.next = next(self._tokens, "")

    def take(self) -> str:
        token, self.next = self.next, next(self._tokens, "")
        return token

    def expect(self, token: str) -> None:
        if self.next != token:
            raise _MalformedError(f"expected `{token}` before `{self.next}`")
        self.take()

    def listed(self, opening: str, item: Callable[[], _Item], closing: str) -> tuple[_Item, ...]:
        self.expect(opening)
        items: list[_Item] = []
        while self.next != closing:
            if items:
                self.expect(",")
            items.append(item())
        self.take()
        return tuple(items)

    def declare(self, opening: str, kind: Callable[[int], Expr], closing: str) -> int:
        names = self.listed(opening, self.take, closing)
        for position, name in enumerate(names):
            if name in self._names or not name.isidentifier():
                raise _MalformedError(f"`{name}` cannot name a new dimension or symbol")
            self._names[name] = kind(position)
        return len(names)

    def constraint(self) -> Constraint:
        left, relation, right = self.expression(), self.take(), self.expression()
        if relation not in (">=", "<=", "=="):
            raise _MalformedError(f"expected >=, <= or ==, not `{relation}`")
        larger, smaller = (right, left) if relation == "<=" else (left, right)
        return Constraint(total((larger, binary("*", smaller, -1))), relation == "==")

    def expression(self) -> Expr:
        terms = [self._product()]
        while self.next in ("+", "-"):
            sign = 1 if self.take() == "+" else -1
            terms.append(binary("*", self._product(), sign))
        return total(terms)

    def _product(self) -> Expr:
        result = self._factor()
        for _ in range(_LONGEST_PRODUCT):
            if self.next not in _PRODUCTS:
                return result
            name, right = self.take(), self._factor()
            if name != "*" and right == 0:
                raise _MalformedError("it divides by zero")
            result = binary(name, result, right)
        raise _MalformedError(f"a product has more than {_LONGEST_PRODUCT} factors")

    def _factor(self) -> Expr:
        token = self.take()
        if token == "-":
            return binary("*", self._factor(), -1)
        if token == "(":
            inside = self.expression()
            self.expect(")")
            return inside
        if token.isascii() and token.isdigit() and len(token) <= _DIGITS:
            return int(token)
        if token not in self._names:
            raise _MalformedError(f"`{token[:40]}` is not a dimension, a symbol or a number")
        return self._names[token]
