"""Affine expressions that know their range, so that indexing maps come out short and in bounds.

With `k` in 0..5 and `e` in 0..31, `(k * 32 + e) % 64` is written `(k mod 2) * 32 + e`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class _Atom(NamedTuple):
    """A loop counter or a quotient or remainder, from 0 to `high`."""

    text: str
    high: int

    @property
    def operand(self) -> str:
        return self.text if self.text.isalnum() else f"({self.text})"


@dataclass(frozen=True)
class Index:
    terms: tuple[tuple[_Atom, int], ...] = ()
    offset: int = 0

    @staticmethod
    def loop(number: int, extent: int) -> Index:
        return _atom(f"d{number}", extent - 1)

    def __str__(self) -> str:
        parts = [a.text if n == 1 else f"{a.operand} * {n}" for a, n in self.terms]
        return " + ".join(parts + [str(self.offset)] * (self.offset != 0 or not parts))

    @property
    def high(self) -> int:
        return self.offset + sum(atom.high * n for atom, n in self.terms if n > 0)

    def __add__(self, other: Index | int) -> Index:
        if isinstance(other, int):
            return Index(self.terms, self.offset + other)
        merged = dict(self.terms)
        for atom, n in other.terms:
            merged[atom] = merged.get(atom, 0) + n
        return Index(tuple(term for term in merged.items() if term[1]), self.offset + other.offset)

    def __mul__(self, factor: int) -> Index:
        terms = tuple((atom, n * factor) for atom, n in self.terms if factor)
        return Index(terms, self.offset * factor)

    def __floordiv__(self, divisor: int) -> Index:
        whole, rest = self._split(divisor)
        if rest.high < divisor:
            return whole
        if parts := rest._split_below(divisor):
            return whole + parts[1] // (divisor // parts[0])
        return whole + _atom(f"{rest._operand} floordiv {divisor}", rest.high // divisor)

    def __mod__(self, divisor: int) -> Index:
        _, rest = self._split(divisor)
        if rest.high < divisor:
            return rest
        if parts := rest._split_below(divisor):
            factor, upper, lower = parts
            return upper % (divisor // factor) * factor + lower
        return _atom(f"{rest._operand} mod {divisor}", divisor - 1)

    def bounded(self, high: int) -> Index:
        """The same value, which the caller knows to lie from 0 to `high`."""
        return _atom(str(self), high)

    def within(self, extent: int) -> Index:
        """Padding wraps round to stay in bounds. linalg lets a bare counter span only its own."""
        if str(self).isidentifier() and self.high < extent - 1:
            return _atom(f"{self} mod {extent}", self.high)
        return self if self.high < extent else self % extent

    @property
    def _operand(self) -> str:
        return str(self) if str(self).isalnum() else f"({self})"

    def _split(self, divisor: int) -> tuple[Index, Index]:
        """`whole` and `rest`, where self is `whole * divisor + rest`."""
        whole = tuple((atom, n // divisor) for atom, n in self.terms if n % divisor == 0)
        rest = tuple((atom, n) for atom, n in self.terms if n % divisor and atom.high)
        return Index(whole, self.offset // divisor), Index(rest, self.offset % divisor)

    def _split_below(self, divisor: int) -> tuple[int, Index, Index] | None:
        """A factor of the divisor at which the low terms cannot carry into the high ones."""
        for factor in sorted(
            (n for _, n in self.terms if n > 1 and divisor % n == 0), reverse=True
        ):
            upper, lower = self._split(factor)
            if lower.high < factor:
                return factor, upper, lower
        return None


ZERO = Index()


def _atom(text: str, high: int) -> Index:
    return Index(((_Atom(text, high), 1),))


def loops(extents: Sequence[int], first: int = 0) -> list[Index]:
    return [Index.loop(first + number, extent) for number, extent in enumerate(extents)]


def affine_map(rank: int, results: Sequence[Index]) -> str:
    counters = ", ".join(f"d{number}" for number in range(rank))
    return f"affine_map<({counters}) -> ({', '.join(map(str, results))})>"
