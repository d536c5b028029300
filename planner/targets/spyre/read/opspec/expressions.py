"""The integer expressions inside `sympify('...')`, evaluated without Python's `eval`."""

from __future__ import annotations

import ast
import math
import operator
import warnings
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from fractions import Fraction
from typing import Any

from planner.errors import InputError, Location

Number = int | Fraction
ROW = "the gathered row"
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: Fraction,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "floor": math.floor,
    "ceiling": math.ceil,
    "Mod": operator.mod,
    "FloorDiv": operator.floordiv,
    "ModularIndexing": lambda x, divisor, modulus: x // divisor % modulus,
    "Min": min,
    "Max": max,
}


class Expression:
    """`IndirectAccess('name')` stands for the symbol ROW, and `index` is that name."""

    def __init__(self, node: ast.expr, location: Location) -> None:
        self.location = location
        self.symbols: list[str] = []
        self.index: str | None = None
        self._evaluate = self._compile(node)

    def __call__(self, values: Mapping[str, int]) -> int:
        try:
            return math.floor(self._evaluate(values))
        except KeyError as error:
            message = f"{error.args[0]} has no value here: symbolic sizes cannot be planned"
            raise InputError(message, self.location, "compile with dynamic=False") from None
        except (ZeroDivisionError, TypeError):
            raise InputError("this expression cannot be evaluated", self.location) from None

    def _symbol(self, name: str) -> Callable[[Mapping[str, int]], Number]:
        if name not in self.symbols:
            self.symbols.append(name)
        return operator.itemgetter(name)

    def _compile(self, node: ast.expr) -> Callable[[Mapping[str, int]], Number]:
        match node:
            case ast.Constant(value=int(number)):
                return lambda values: number
            case ast.Name(id=name):
                return self._symbol(name)
            case ast.Constant(value=str(text)):
                try:
                    with quietly():
                        tree = ast.parse(text.strip(), mode="eval")
                    return self._compile(tree.body)
                except SyntaxError:
                    raise InputError(f"cannot read `{text[:60]}`", self.location) from None
            case ast.Call(func=function, args=[inner]) if called(function) == "IndirectAccess":
                self.index = next(iter(Expression(inner, self.location).symbols), "")
                return self._symbol(ROW)
            case ast.Call(func=function, args=[inner]) if called(function) in _WRAPPERS:
                return self._compile(inner)
            case ast.Call(func=function, args=operands) if called(function) in _FUNCTIONS:
                apply = _FUNCTIONS[called(function)]
            case ast.BinOp(op=kind) if type(kind) in _OPERATORS:
                apply, operands = _OPERATORS[type(kind)], [node.left, node.right]
            case ast.UnaryOp(op=kind) if type(kind) in _OPERATORS:
                apply, operands = _OPERATORS[type(kind)], [node.operand]
            case _:
                hint = "use integers, symbols, + - * /, floor() and Mod()"
                raise InputError(f"cannot read `{ast.unparse(node)[:60]}`", self.location, hint)
        parts = [self._compile(operand) for operand in operands]
        return lambda values: apply(*(part(values) for part in parts))


_WRAPPERS = ("sympify", "Symbol", "Integer")


def quietly() -> AbstractContextManager[object]:
    """Python's parser prints warnings about odd text, and the library never prints."""
    return warnings.catch_warnings(action="ignore")


def called(node: ast.expr) -> str:
    """The last name of `a.b.c`."""
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")
