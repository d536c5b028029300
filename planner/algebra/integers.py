"""Integers known only in part, as polynomials over unknown whole numbers.

"A multiple of 16" is `16*k`, and a loop counter from 8 in steps of 32 is `8 + 32*k` with `k`
between 0 and the last trip. Sums and products are then exact, differences cancel, and
divisibility is a gcd of coefficients:

    row = Integer.unknown("row")
    (row * 512 + 16).congruence() == (512, 16)
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

Bound = int | float  # A float only for the two infinities.
_serials = itertools.count()


@dataclass(frozen=True, eq=False, slots=True)
class Symbol:
    """One unknown whole number. `serial` only gives symbols an order to be written in."""

    name: str
    low: Bound = -math.inf
    high: Bound = math.inf
    serial: int = field(default_factory=lambda: next(_serials))


Monomial = tuple[Symbol, ...]


def _ordered(symbols: Iterable[Symbol]) -> Monomial:
    return tuple(sorted(symbols, key=lambda symbol: symbol.serial))


def _times(a: Bound, b: Bound) -> Bound:
    if a == 0 or b == 0:
        return 0
    if isinstance(a, float) or isinstance(b, float):
        return math.inf if (a > 0) == (b > 0) else -math.inf
    return a * b


class Integer:
    """An immutable polynomial; `terms` maps each monomial to its non-zero coefficient."""

    __slots__ = ("terms",)

    def __init__(self, value: int | Mapping[Monomial, int] = 0) -> None:
        self.terms: Mapping[Monomial, int]
        if isinstance(value, int):
            self.terms = {(): value} if value else {}
        elif all(value.values()):
            self.terms = value
        else:
            self.terms = {monomial: c for monomial, c in value.items() if c}

    @staticmethod
    def of(value: Integer | int) -> Integer:
        return value if isinstance(value, Integer) else Integer(value)

    @staticmethod
    def unknown(
        name: str,
        modulus: int = 1,
        residue: int = 0,
        low: Bound = -math.inf,
        high: Bound = math.inf,
    ) -> Integer:
        """A new integer between `low` and `high` that leaves `residue` modulo `modulus`."""
        if modulus == 0:
            return Integer(residue)
        residue %= modulus
        first = low if isinstance(low, float) else -((residue - low) // modulus)
        last = high if isinstance(high, float) else (high - residue) // modulus
        if first == last:
            return Integer(int(first) * modulus + residue)
        return Integer({(Symbol(name, first, last),): modulus, (): residue})

    @property
    def constant(self) -> int | None:
        return None if any(self.terms) else self.terms.get((), 0)

    @property
    def symbols(self) -> list[Symbol]:
        return list(dict.fromkeys(itertools.chain.from_iterable(self.terms)))

    def congruence(self) -> tuple[int, int]:
        """(m, r) such that the value is always r modulo m; m is 0 for a constant."""
        modulus = math.gcd(*[c for monomial, c in self.terms.items() if monomial])
        offset = self.terms.get((), 0)
        return modulus, offset % modulus if modulus else offset

    def divisor(self) -> int:
        """The largest number known to divide the value; 0 for zero."""
        return math.gcd(*self.terms.values())

    def is_multiple_of(self, number: int) -> bool:
        return self.divisor() % number == 0

    def bounds(self) -> tuple[Bound, Bound]:
        low: Bound = 0
        high: Bound = 0
        for monomial, coefficient in self.terms.items():
            least: Bound = coefficient
            most: Bound = coefficient
            for symbol in monomial:
                ends = [_times(least, symbol.low), _times(least, symbol.high)]
                if most != least:
                    ends += _times(most, symbol.low), _times(most, symbol.high)
                least, most = min(ends), max(ends)
            low, high = low + least, high + most
        return low, high

    def exact_quotient(self, divisor: Integer | int) -> Integer | None:
        """The quotient, where a divisor of one term provably divides the value."""
        terms = Integer.of(divisor).terms
        if len(terms) != 1:
            return Integer(1) if terms and self == divisor else None
        ((factors, number),) = terms.items()
        quotient = {}
        for monomial, coefficient in self.terms.items():
            rest = list(monomial)
            for factor in factors:
                if factor not in rest:
                    return None
                rest.remove(factor)
            if coefficient % number:
                return None
            quotient[tuple(rest)] = coefficient // number
        return Integer(quotient)

    def substitute(self, values: Mapping[Symbol, Integer | int]) -> Integer:
        total = Integer()
        for monomial, coefficient in self.terms.items():
            term = Integer(coefficient)
            for symbol in monomial:
                term *= values.get(symbol, Integer({(symbol,): 1}))
            total += term
        return total

    def __add__(self, other: Integer | int) -> Integer:
        terms = {**self.terms}
        if isinstance(other, int):
            if not other:
                return self
            terms[()] = terms.get((), 0) + other
        else:
            for monomial, coefficient in other.terms.items():
                terms[monomial] = terms.get(monomial, 0) + coefficient
        return Integer(terms)

    def __mul__(self, other: Integer | int) -> Integer:
        if isinstance(other, int):
            return Integer({monomial: c * other for monomial, c in self.terms.items()})
        terms: dict[Monomial, int] = {}
        for (a, x), (b, y) in itertools.product(self.terms.items(), other.terms.items()):
            monomial = _ordered(a + b) if a and b else a or b
            terms[monomial] = terms.get(monomial, 0) + x * y
        return Integer(terms)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Integer:
        return self * -1

    def __sub__(self, other: Integer | int) -> Integer:
        return self + -other

    def __rsub__(self, other: int) -> Integer:
        return -self + other

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Integer):
            return self.terms == other.terms
        return isinstance(other, int) and self.constant == other

    def __hash__(self) -> int:
        constant = self.constant
        return hash(frozenset(self.terms.items()) if constant is None else constant)

    def __repr__(self) -> str:
        parts = []
        for monomial, coefficient in self.terms.items():
            factors = [symbol.name for symbol in monomial]
            if coefficient != 1 or not factors:
                factors.insert(0, str(coefficient))
            parts.append("*".join(factors))
        return " + ".join(parts) or "0"


def unknown_again(symbols: Iterable[Symbol], but: Collection[Symbol]) -> dict[Symbol, Integer]:
    """A new unknown for each, with the same range."""
    return {s: Integer.unknown(s.name, low=s.low, high=s.high) for s in symbols if s not in but}


def either(name: str, choices: Iterable[Integer]) -> Integer:
    """What is known of a value that may be any one of `choices`."""
    first, *others = choices
    if all(other == first for other in others):
        return first
    modulus, residue = first.congruence()
    modulus = math.gcd(modulus, *((other - residue).divisor() for other in others))
    lows, highs = zip(*(choice.bounds() for choice in (first, *others)), strict=True)
    return Integer.unknown(name, modulus, residue, min(lows), max(highs))
