"""Affine expressions that know their range, so that indexing maps come out short and in bounds.

With `k` in 0..5 and `e` in 0..31, `(k * 32 + e) % 64` is written `(k mod 2) * 32 + e`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from planner.ir.affine import AffineMap, Dim, Expr, total


class _Atom(NamedTuple):
    """A loop counter or a quotient or remainder, from 0 to `high`."""

    expression: Expr
    high: int


@dataclass(frozen=True)
class Subscript:
    """A sum of multiples of atoms, and an offset."""

    terms: tuple[tuple[_Atom, int], ...] = ()
    offset: int = 0

    @staticmethod
    @lru_cache(maxsize=1024)
    def loop(number: int, extent: int) -> Subscript:
        return _atom(Dim(number), extent - 1)

    @property
    def expression(self) -> Expr:
        if len(self.terms) == 1 and self.terms[0][1] == 1 and not self.offset:
            return self.terms[0][0].expression
        return total([*(atom.expression * n for atom, n in self.terms), self.offset])

    @property
    def high(self) -> int:
        return self.offset + sum(atom.high * n for atom, n in self.terms if n > 0)

    def __add__(self, other: Subscript | int) -> Subscript:
        if isinstance(other, int):
            return Subscript(self.terms, self.offset + other)
        merged = dict(self.terms)
        for atom, n in other.terms:
            merged[atom] = merged.get(atom, 0) + n
        return Subscript(
            tuple(term for term in merged.items() if term[1]), self.offset + other.offset
        )

    def __mul__(self, factor: int) -> Subscript:
        terms = tuple((atom, n * factor) for atom, n in self.terms if factor)
        return Subscript(terms, self.offset * factor)

    def __floordiv__(self, divisor: int) -> Subscript:
        whole, rest = self._split(divisor)
        if rest.high < divisor:
            return whole
        if parts := rest._split_below(divisor):
            return whole + parts[1] // (divisor // parts[0])
        return whole + _atom(rest.expression // divisor, rest.high // divisor)

    def __mod__(self, divisor: int) -> Subscript:
        _, rest = self._split(divisor)
        if rest.high < divisor:
            return rest
        if parts := rest._split_below(divisor):
            factor, upper, lower = parts
            return upper % (divisor // factor) * factor + lower
        return _atom(rest.expression % divisor, divisor - 1)

    def bounded(self, high: int) -> Subscript:
        """The same value, which the caller knows to lie from 0 to `high`."""
        return _atom(self.expression, high)

    def within(self, extent: int) -> Subscript:
        """Padding wraps round to stay in bounds. linalg lets a bare counter span only its own."""
        high = self.high
        if high < extent - 1 and isinstance(self.expression, Dim):
            return _atom(self.expression % extent, high)
        return self if high < extent else self % extent

    def _split(self, divisor: int) -> tuple[Subscript, Subscript]:
        """`whole` and `rest`, where self is `whole * divisor + rest`."""
        whole = tuple((atom, n // divisor) for atom, n in self.terms if n % divisor == 0)
        rest = tuple((atom, n) for atom, n in self.terms if n % divisor and atom.high)
        return Subscript(whole, self.offset // divisor), Subscript(rest, self.offset % divisor)

    def _split_below(self, divisor: int) -> tuple[int, Subscript, Subscript] | None:
        """A factor of the divisor at which the low terms cannot carry into the high ones."""
        for factor in sorted(
            (n for _, n in self.terms if n > 1 and divisor % n == 0), reverse=True
        ):
            upper, lower = self._split(factor)
            if lower.high < factor:
                return factor, upper, lower
        return None


ZERO = Subscript()


def _atom(expression: Expr, high: int) -> Subscript:
    return Subscript(((_Atom(expression, high), 1),))


def loops(extents: Sequence[int], first: int = 0) -> list[Subscript]:
    return [Subscript.loop(first + number, extent) for number, extent in enumerate(extents)]


def affine_map(rank: int, results: Sequence[Subscript]) -> AffineMap:
    return AffineMap(rank, tuple(result.expression for result in results))
