"""Reads CuTe's notation.

layout   tuple [":" tuple]                     (4,(2,n)):(1,(4,8))
tiler    "<" layouts ">", "[" layouts "]", or "(" layouts ")" with a colon inside
integer  sums and products of 8, _8, ?, n, ?{div=16}, n{min=2,max=64}, n/4, ceil(n/3)
stride   integer, then "@" axis for a scaled basis
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from planner.algebra import unknowns
from planner.algebra.integers import Bound, Integer, Symbol
from planner.algebra.trees import Leaf, Tree
from planner.errors import InputError, Source, suggest
from planner.limits import Limits

_TOKEN = re.compile(r"_?[0-9]+|[A-Za-z_]\w*|\S", re.ASCII)
_CLOSERS = {"<": ">", "[": "]", "(": ")"}
_FACTS = ("div", "min", "max")
_MOST_DIGITS = 40
_LONGEST_NAME = 100
_MOST_TERMS = 256


class _Entry(NamedTuple):
    """An integer of a shape or a stride, and the token that it starts at."""

    value: Integer
    axis: tuple[int, ...]
    at: int


def read_layout(text: str) -> tuple[Tree, list[Symbol]]:
    """The tree, and its unknowns in the order written."""
    reader = _Reader(text)
    tree = reader.layout()
    reader.expect("")
    return tree, reader.unknowns


def split_tiler(text: str) -> list[str] | None:
    """The texts of a tiler's layouts; None if the text is one layout."""
    text = text.strip()
    if not text or text[0] not in _CLOSERS or text[-1] != _CLOSERS[text[0]]:
        return None
    depth, cuts = 0, [0]
    for at, character in enumerate(text[:-1]):
        depth += (character in "<[({") - (character in ">])}")
        Limits().check("nesting", depth)
        if depth == 0:
            return None
        if depth == 1 and character == ",":
            cuts.append(at)
    if text[0] == "(" and ":" not in text:
        return None
    return [text[start + 1 : end] for start, end in zip(cuts, [*cuts[1:], -1], strict=True)]


class _Reader:
    def __init__(self, text: str) -> None:
        self._source = Source("<layout>", text)
        self._tokens = [(m[0], m.start()) for m in _TOKEN.finditer(text)] + [("", len(text))]
        self._at = 0
        self._depth = 0
        self._least = 1
        self.unknowns: list[Symbol] = []
        self._declared: dict[str, tuple[int, int, Bound]] = {}
        # A name has its declared facts at every use, so that `n/4` may come before `n{div=4}`.
        while self._peek():
            if (name := self._take()).isidentifier() and self._peek() == "{":
                self._declared[name] = self._facts(*self._declared.get(name, (1, 0, math.inf)))
        self._at = 0

    def _peek(self) -> str:
        return self._tokens[self._at][0]

    def _take(self) -> str:
        self._at += 1
        return self._tokens[self._at - 1][0]

    def _accept(self, token: str) -> bool:
        return self._peek() == token and (not token or bool(self._take()))

    def _error(self, message: str, at: int | None = None, hint: str | None = None) -> InputError:
        offset = self._tokens[self._at if at is None else at][1]
        return InputError(message, self._source.at(offset), hint)

    def _unexpected(self, wanted: str) -> InputError:
        found = f"`{self._peek()}`" if self._peek() else "the end"
        return self._error(f"expected {wanted}, not {found}", hint="write (4,?{div=8}):(1,4)")

    def expect(self, token: str) -> None:
        if not self._accept(token):
            raise self._unexpected(f"`{token}`" if token else "the end")

    def _nested(self, read: Callable[[], Any]) -> Any:
        self._depth += 1
        if self._depth > Limits().nesting:
            raise self._error("the brackets nest too deeply")
        inside = read()
        self.expect(")")
        self._depth -= 1
        return inside

    def layout(self) -> Tree:
        shape = self._tuple()
        self._least = 0
        running = [Integer(1)]
        return self._pair(shape, self._tuple() if self._accept(":") else None, running)

    def _pair(self, shape: Any, stride: Any, running: list[Integer]) -> Tree:
        if isinstance(shape, _Entry) and not isinstance(stride, list):
            if shape.axis or shape.value.bounds()[0] < 1:
                hint = None if shape.value.constant is not None else "declare it, as in n{min=2}"
                raise self._error("an extent must be an integer of at least 1", shape.at, hint)
            stride = stride or _Entry(running[0], (), 0)
            if stride.value.bounds()[0] < 0:
                raise self._error("a stride must not be negative", stride.at)
            running[0] *= shape.value
            return Leaf(shape.value, stride.value, stride.axis if stride.value != 0 else ())
        strides = [None] * len(shape) if stride is None else stride
        if (
            not isinstance(shape, list)
            or not isinstance(strides, list)
            or len(shape) != len(strides)
        ):
            while isinstance(stride, list):
                stride = stride[0]
            raise self._error("the stride does not nest as the shape does", stride.at)
        return tuple(self._pair(*pair, running) for pair in zip(shape, strides, strict=True))

    def _tuple(self) -> Any:
        if self._peek() == "(" and not self._is_operand():
            self._take()
            return self._nested(self._items)
        at, value, axis = self._at, self._sum(), []
        while self._accept("@"):
            axis.append(self._number())
            if max(axis[-1], len(axis)) >= Limits().nesting:
                raise self._error("this axis is too large or too deep", self._at - 1)
        return _Entry(value, tuple(reversed(axis)), at)

    def _items(self) -> list[Any]:
        items = [self._tuple()]
        while self._accept(",") and self._peek() != ")":
            items.append(self._tuple())
        return items

    def _is_operand(self) -> bool:
        """Whether this bracket opens `(n+1)*2` and not a tuple."""
        depth = 0
        for at in range(self._at, len(self._tokens) - 1):
            depth += (self._tokens[at][0] == "(") - (self._tokens[at][0] == ")")
            if depth == 0:
                return self._tokens[at + 1][0] in ("+", "-", "*", "/", "@")
        return False

    def _sum(self) -> Integer:
        total = -self._product() if self._accept("-") else self._product()
        while self._peek() in ("+", "-"):
            total += (1 if self._take() == "+" else -1) * self._product()
        return total

    def _product(self, rounded: bool = False) -> Integer:
        value = self._factor()
        while self._peek() in ("*", "/"):
            at, operator, operand = self._at, self._take(), self._factor()
            if operator == "*":
                value *= operand
            elif operand.bounds()[0] < 1:
                raise self._error("a divisor must be at least 1", at)
            elif value.exact_quotient(operand) is not None or (rounded and self._peek() == ")"):
                value = unknowns.ceiling_quotient(value, operand)
            else:
                hint = "declare a divisor, as in n{div=4}/4, or write ceil(n/4)"
                raise self._error("this division may be inexact", at, hint)
            if len(value.terms) > _MOST_TERMS:
                raise self._error("this product has too many terms", at)
        return value

    def _factor(self) -> Integer:
        if self._accept("("):
            return Integer.of(self._nested(self._sum))
        if self._accept("ceil"):
            self.expect("(")
            return Integer.of(self._nested(lambda: self._product(rounded=True)))
        name = self._peek()
        if name.removeprefix("_").isdigit() or not (name == "?" or name.isidentifier()):
            return Integer(self._number())
        if len(name) > _LONGEST_NAME:
            raise self._error("this name is too long")
        self._take()
        scale, low, high = self._facts(*self._declared.get(name, (1, 0, math.inf)))
        # Only a factor of the whole extent is known not to be 0.
        least = self._least if self._stands_alone() else 0
        try:
            self.unknowns.append(symbol := unknowns.variable(name, scale, max(low, least), high))
        except InputError as error:
            raise self._error(error.message, self._at - 1) from None
        return symbol.written

    def _stands_alone(self) -> bool:
        for step in (1, -1):
            at = self._at - (step < 0)
            while at >= 0 and self._tokens[at][0] not in ("", ",", ":"):
                if self._tokens[at][0] == "+":
                    return False
                at += step
        return True

    def _facts(self, scale: int, low: int, high: Bound) -> tuple[int, int, Bound]:
        if not self._accept("{"):
            return scale, low, high
        while not self._accept("}"):
            key = self._peek()
            if not key.isidentifier():
                raise self._unexpected("div=, min= or max=")
            if key not in (*_FACTS, "i32", "i64"):
                raise self._error(f"there is no fact {key}", hint=suggest(key, _FACTS))
            self._take()
            if key in _FACTS:
                self.expect("=")
                number = self._number()
                if key == "div" and number == 0:
                    raise self._error("a divisor must be at least 1", self._at - 1)
                scale = math.lcm(scale, number) if key == "div" else scale
                low = max(low, number) if key == "min" else low
                high = min(high, number) if key == "max" else high
            self._accept(",")
        return scale, low, high

    def _number(self) -> int:
        digits = self._peek().removeprefix("_")
        if not (digits.isascii() and digits.isdigit()):
            raise self._unexpected("an integer")
        if len(digits) > _MOST_DIGITS:
            raise self._error("this number is too long")
        self._take()
        return int(digits)
