"""Reads CuTe's notation.

layout   tuple [":" tuple]                     (4,(2,n)):(1,(4,8))
point    tuple, whose entries may be _ or None   (_,(2,j))
integer  sums and products of 8, _8, ?, n, ?{div=16}, n{min=2,max=64}, n/4, ceil(n/3)
stride   integer, then "@" axis for a scaled basis

What CuTe prints around a layout, a swizzle included, is found by `printed`.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from planner.algebra import trees, unknowns
from planner.algebra.integers import Bound, Integer, Symbol
from planner.algebra.printed import AFTER, unwrap
from planner.algebra.swizzles import Swizzle
from planner.algebra.trees import Leaf, Tree
from planner.errors import InputError, Source, suggest
from planner.limits import Limits

Point: TypeAlias = "Integer | tuple[Point, ...] | None"
WHOLE = ("_", "None")

_TOKEN = re.compile(r"_?[0-9]+|[A-Za-z_]\w*|\S", re.ASCII)
_FACTS = ("div", "min", "max")
# No real layout comes near these. They keep a mistyped or hostile one quick to refuse.
_MOST_DIGITS = 40
_LONGEST_NAME = 100
_MOST_TERMS = 256


class _Entry(NamedTuple):
    """An integer of a shape or a stride, and the token that it starts at."""

    value: Integer
    axis: tuple[int, ...]
    at: int


class Written(NamedTuple):
    """A layout as read, with its unknowns in the order written."""

    tree: Tree
    swizzle: Swizzle | None
    unknowns: list[Symbol]
    notes: tuple[str, ...]


def read_layout(text: str) -> Written:
    source = Source("<layout>", text)
    plain, swizzle, notes = unwrap(source)
    reader = _Reader(source, plain)
    if swizzle and AFTER in plain:
        swizzle = swizzle._replace(offset=swizzle.offset + reader.index())
        reader.expect(AFTER)
    tree = reader.layout()
    reader.expect("")
    if swizzle and any(leaf.axis for leaf in trees.leaves(tree)):
        raise InputError("a swizzle acts on offsets, and not on scaled bases", source.at(0))
    return Written(tree, swizzle, reader.unknowns, notes)


def read_coordinate(text: str) -> Point:
    source = Source("<coordinate>", text)
    plain, swizzle, _ = unwrap(source)
    if swizzle:
        raise InputError("a coordinate has no swizzle", source.at(0))
    reader = _Reader(source, plain, example="(_,(2,j))")
    point = reader.point()
    reader.expect("")
    return point


class _Reader:
    def __init__(self, source: Source, text: str, example: str = "(4,?{div=8}):(1,4)") -> None:
        self._source = source
        self._example = example
        self._tokens = [(m[0], m.start()) for m in _TOKEN.finditer(text)] + [("", len(text))]
        self._at = 0
        self._depth = 0
        self._least = 0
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
        return self._error(f"expected {wanted}, not {found}", hint=f"write {self._example}")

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

    def index(self) -> Integer:
        at, value = self._at, self._sum()
        if value.bounds()[1] < 0:
            raise self._error("an index or an offset must not be negative", at)
        return value

    def point(self) -> Point:
        if self._peek() in WHOLE:
            self._take()
            return None
        if self._peek() == "(" and not self._is_operand():
            self._take()
            return tuple(self._nested(lambda: self._items(self.point)))
        return self.index()

    def layout(self) -> Tree:
        self._least = 1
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
        are_tuples = isinstance(shape, list) and isinstance(strides, list)
        if not are_tuples or len(shape) != len(strides):
            while isinstance(stride, list):
                stride = stride[0]
            raise self._error("the stride does not nest as the shape does", stride.at)
        return tuple(self._pair(*pair, running) for pair in zip(shape, strides, strict=True))

    def _tuple(self) -> Any:
        if self._peek() == "(" and not self._is_operand():
            self._take()
            return self._nested(lambda: self._items(self._tuple))
        at, value, axis = self._at, self._sum(), []
        while self._accept("@"):
            axis.append(self._number())
            if max(axis[-1], len(axis)) >= Limits().nesting:
                raise self._error("this axis is too large or too deep", self._at - 1)
        return _Entry(value, tuple(reversed(axis)), at)

    def _items(self, read: Callable[[], Any]) -> list[Any]:
        items = [read()]
        while self._accept(",") and self._peek() != ")":
            items.append(read())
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
        if name in WHOLE:
            hint = "it leaves a mode whole in a tiler or a coordinate; an unknown is `?`"
            raise self._error(f"`{name}` is not an integer", hint=hint)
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
            while at >= 0 and self._tokens[at][0] not in ("", ",", ":", AFTER):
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
