"""Affine expressions, maps and sets: built with Python's operators, evaluated, and printed.

    row, lane = Dim(0), Dim(1)
    AffineMap(2, (row * 2 + lane // 32, lane % 32))((3, 40)) == (7, 8)

A point's coordinates may be NumPy arrays, which evaluates a whole grid at once.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "*": operator.mul,
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: -(-a // b),
    "mod": operator.mod,
}


class _Arithmetic:
    def __add__(self: Any, other: Expr) -> Expr:
        return total((self, other))

    def __radd__(self: Any, other: int) -> Expr:
        return total((other, self))

    def __sub__(self: Any, other: Expr) -> Expr:
        return total((self, other * -1))

    def __mul__(self: Any, other: Expr) -> Expr:
        return binary("*", self, other)

    def __rmul__(self: Any, other: int) -> Expr:
        return binary("*", self, other)

    def __floordiv__(self: Any, other: Expr) -> Expr:
        return binary("floordiv", self, other)

    def __mod__(self: Any, other: Expr) -> Expr:
        return binary("mod", self, other)


@dataclass(frozen=True)
class Dim(_Arithmetic):
    position: int

    def __str__(self) -> str:
        return f"d{self.position}"


@dataclass(frozen=True)
class Sym(_Arithmetic):
    position: int

    def __str__(self) -> str:
        return f"s{self.position}"


@dataclass(frozen=True)
class Sum(_Arithmetic):
    """Flat, so that a long sum is no deep tree."""

    terms: tuple[Expr, ...]

    def __str__(self) -> str:
        text = str(self.terms[0])
        for term in self.terms[1:]:
            positive = _negated(term)
            text += f" + {term}" if positive is None else f" - {positive}"
        return text


@dataclass(frozen=True)
class Binary(_Arithmetic):
    """`operator` is `*`, `floordiv`, `ceildiv` or `mod`."""

    operator: str
    left: Expr
    right: Expr

    def __str__(self) -> str:
        if self.operator == "*" and self.right == -1:
            return f"-{_operand(self.left)}"
        return f"{_operand(self.left)} {self.operator} {_operand(self.right)}"


Expr = int | Dim | Sym | Sum | Binary


def _negated(term: Expr) -> str | None:
    """What follows the minus sign, for a term with a negative factor."""
    if isinstance(term, int):
        return str(-term) if term < 0 else None
    if isinstance(term, Binary) and term.operator == "*" and isinstance(term.right, int):
        if term.right == -1:
            return _operand(term.left)
        return f"{_operand(term.left)} * {-term.right}" if term.right < 0 else None
    return None


def _operand(expression: Expr) -> str:
    return f"({expression})" if isinstance(expression, Sum | Binary) else str(expression)


def total(terms: Iterable[Expr]) -> Expr:
    """A sum, with its constants folded into one last term."""
    flat = [x for term in terms for x in (term.terms if isinstance(term, Sum) else (term,))]
    constant = sum(term for term in flat if isinstance(term, int))
    kept: list[Expr] = [term for term in flat if not isinstance(term, int)]
    if constant or not kept:
        kept.append(constant)
    return kept[0] if len(kept) == 1 else Sum(tuple(kept))


def binary(name: str, left: Expr, right: Expr) -> Expr:
    if isinstance(left, int) and isinstance(right, int):
        return int(_OPERATORS[name](left, right))
    if name == "*" and isinstance(left, int):
        left, right = right, left
    if name == "*" and right == 0:
        return 0
    return left if right == 1 and name != "mod" else Binary(name, left, right)


def evaluate(expression: Expr, point: Sequence[Any], symbols: Sequence[Any] = ()) -> Any:
    match expression:
        case Dim(position):
            return point[position]
        case Sym(position):
            return symbols[position]
        case Sum(terms):
            return sum(evaluate(term, point, symbols) for term in terms)
        case Binary(name, left, right):
            return _OPERATORS[name](evaluate(left, point, symbols), evaluate(right, point, symbols))
    return expression


def dims_of(expression: Expr) -> set[int]:
    """The dimensions that an expression depends on."""
    match expression:
        case Dim(position):
            return {position}
        case Sum(terms):
            return set().union(*map(dims_of, terms))
        case Binary(_, left, right):
            return dims_of(left) | dims_of(right)
    return set()


def _is_linear(expression: Expr) -> bool:
    if isinstance(expression, Sum):
        return all(map(_is_linear, expression.terms))
    if isinstance(expression, Binary):
        is_scaled = expression.operator == "*" and isinstance(expression.right, int | Sym)
        return is_scaled and _is_linear(expression.left)
    return True


def _signature(dims: int, symbols: int) -> str:
    text = f"({', '.join(str(Dim(n)) for n in range(dims))})"
    return f"{text}[{', '.join(str(Sym(n)) for n in range(symbols))}]" if symbols else text


@dataclass(frozen=True)
class AffineMap:
    dims: int
    results: tuple[Expr, ...]
    symbols: int = 0

    @staticmethod
    def picking(dims: int, picked: Iterable[int | None]) -> AffineMap:
        """Each result is the dimension given, or 0 for None."""
        return AffineMap(dims, tuple(0 if dim is None else Dim(dim) for dim in picked))

    @staticmethod
    def identity(dims: int, without: Sequence[int] = ()) -> AffineMap:
        return AffineMap.picking(dims, (dim for dim in range(dims) if dim not in without))

    @cached_property
    def picked(self) -> tuple[int | None, ...]:
        """For each result, the dimension that it is; None where it is anything else."""
        return tuple(r.position if isinstance(r, Dim) else None for r in self.results)

    @cached_property
    def projection(self) -> tuple[int, ...] | None:
        """The dimensions picked, if the map only drops and reorders them."""
        distinct = tuple(dict.fromkeys(dim for dim in self.picked if dim is not None))
        return distinct if len(distinct) == len(self.results) else None

    def __call__(self, point: Sequence[Any], symbols: Sequence[Any] = ()) -> tuple[Any, ...]:
        return tuple(evaluate(result, point, symbols) for result in self.results)

    def __str__(self) -> str:
        results = ", ".join(map(str, self.results))
        return f"affine_map<{_signature(self.dims, self.symbols)} -> ({results})>"


class Constraint(NamedTuple):
    """`slack >= 0`, or `slack == 0`."""

    slack: Expr
    is_equality: bool = False


@dataclass(frozen=True)
class AffineSet:
    dims: int
    constraints: tuple[Constraint, ...]
    symbols: int = 0

    @staticmethod
    def of_shape(extents: Sequence[int]) -> AffineSet:
        """The points of an array."""
        bounds = ((Dim(dim), Dim(dim) * -1 + (extent - 1)) for dim, extent in enumerate(extents))
        return AffineSet(len(extents), tuple(Constraint(x) for pair in bounds for x in pair))

    def box(self, symbols: Sequence[int] = ()) -> list[range] | None:
        """The values that each dimension takes; None unless the set is a bounded box."""
        symbols = [*symbols, *[0] * self.symbols]
        dims = range(self.dims)
        lows: list[list[int]] = [[] for _ in dims]
        highs: list[list[int]] = [[] for _ in dims]
        for slack, is_equality in self.constraints:
            if not _is_linear(slack):
                return None
            at_origin = evaluate(slack, [0] * self.dims, symbols)
            units = ([int(other == dim) for other in dims] for dim in dims)
            slopes = [evaluate(slack, unit, symbols) - at_origin for unit in units]
            if sum(map(abs, slopes)) != 1:
                return None
            dim, slope = next((dim, slope) for dim, slope in enumerate(slopes) if slope)
            if is_equality or slope > 0:
                lows[dim].append(-at_origin * slope)
            if is_equality or slope < 0:
                highs[dim].append(-at_origin * slope)
        if not all(lows + highs):
            return None
        return [range(max(low), min(high) + 1) for low, high in zip(lows, highs, strict=True)]

    def __str__(self) -> str:
        rows = (f"{slack} {'==' if is_equal else '>='} 0" for slack, is_equal in self.constraints)
        return f"affine_set<{_signature(self.dims, self.symbols)} : ({', '.join(rows)})>"
