"""The symbols that layouts are written in, and their spelling.

`n{div=16}` is the polynomial `16*k`, whose symbol remembers that users call `16*k` by the name
`n`. A division that may be inexact becomes a symbol that remembers its operands. So every
result stays a function of the arguments' unknowns, and can be evaluated.
"""

from __future__ import annotations

import math
import re
import uuid
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from planner.algebra.integers import Bound, Integer, Monomial, Symbol
from planner.errors import InputError

ANONYMOUS = "?"
Labels = Mapping[Symbol, str]


@dataclass(frozen=True, slots=True)
class Variable(Symbol):
    """The written value is `scale` times this symbol. Named ones are equal if declared alike."""

    scale: int = 1

    @property
    def written(self) -> Integer:
        return Integer({(self,): self.scale})


@dataclass(frozen=True, slots=True)
class Quotient(Symbol):
    """`numerator / denominator`, rounded up."""

    numerator: Integer = Integer(0)  # noqa: RUF009 - Integers are immutable.
    denominator: Integer = Integer(1)  # noqa: RUF009


class Dynamic(Integer):
    """An integer of a layout that is not static. It prints as CuTe would, or by its symbols."""

    __slots__ = ()

    def __repr__(self) -> str:
        return spell(self)


def public(value: Integer) -> int | Dynamic:
    constant = value.constant
    return Dynamic(value.terms) if constant is None else constant


def variable(name: str, scale: int, low: int, high: Bound) -> Variable:
    """An unknown multiple of `scale`, from `low` to `high`."""
    first, last = -(-low // scale), high if isinstance(high, float) else high // scale
    if first > last:
        raise InputError(f"no value fits all that is declared of {name}")
    # Monomials are ordered by serial, so a name's must be the same in every process.
    serial = uuid.uuid4().int if name == ANONYMOUS else int.from_bytes(name.encode())
    return Variable(name, first, last, serial, scale)


def ceiling_quotient(numerator: Integer, denominator: Integer) -> Integer:
    if (exact := numerator.exact_quotient(denominator)) is not None:
        return exact
    if denominator == 0:
        return Integer(0)  # Only a value that fails its guard gets here.
    shared = math.gcd(numerator.divisor(), denominator.divisor())
    numerator, denominator = (
        Integer({m: c // shared for m, c in value.terms.items()})
        for value in (numerator, denominator)
    )
    (least, most), (smallest, largest) = numerator.bounds(), denominator.bounds()
    low = int(least > 0)
    if isinstance(least, int) and isinstance(largest, int) and largest > 0:
        low = -(-least // largest)
    high = -(-most // int(max(smallest, 1))) if isinstance(most, int) else most
    if low == high:
        return Integer(low)
    key = [
        sorted(([symbol.serial for symbol in m], c) for m, c in value.terms.items())
        for value in (numerator, denominator)
    ]
    serial = -zlib.crc32(repr(key).encode())
    return Integer({(Quotient("ceil", low, high, serial, numerator, denominator),): 1})


def variables(values: Iterable[Integer]) -> list[Symbol]:
    """The unknowns that some values depend on, in order of appearance."""
    found: list[Symbol] = []
    for symbol in (symbol for value in values for symbol in value.symbols):
        if isinstance(symbol, Quotient):
            found += variables((symbol.numerator, symbol.denominator))
        else:
            found.append(symbol)
    return list(dict.fromkeys(found))


def replace(value: Integer, values: Mapping[Symbol, Integer]) -> Integer:
    """`Integer.substitute`, also inside quotients."""
    if not values or value.constant is not None:
        return value
    quotients: dict[Symbol, Integer] = {
        symbol: ceiling_quotient(
            replace(symbol.numerator, values), replace(symbol.denominator, values)
        )
        for symbol in value.symbols
        if isinstance(symbol, Quotient)
    }
    return value.substitute({**values, **quotients})


def unify(unknowns: Iterable[Symbol]) -> dict[Symbol, Integer]:
    """The substitution that gives every use of a name all that is declared of it anywhere."""
    named: dict[str, list[Variable]] = {}
    for symbol in dict.fromkeys(unknowns):
        if isinstance(symbol, Variable) and symbol.name != ANONYMOUS:
            named.setdefault(symbol.name, []).append(symbol)
    changes: dict[Symbol, Integer] = {}
    for name, uses in named.items():
        if len(uses) > 1:
            lows, highs = zip(*(use.written.bounds() for use in uses), strict=True)
            scale = math.lcm(*(use.scale for use in uses))
            one = variable(name, scale, int(max(lows)), min(highs))
            changes |= {use: Integer({(one,): scale // use.scale}) for use in uses}
    return changes


def labels_for(unknowns: Sequence[Symbol]) -> Labels:
    """Tells the anonymous unknowns apart as `?1`, `?2`, ..., if there are several."""
    anonymous = [symbol for symbol in unknowns if symbol.name == ANONYMOUS]
    if len(anonymous) == 1:
        return {anonymous[0]: ANONYMOUS}
    return {symbol: f"?{number}" for number, symbol in enumerate(anonymous, 1)}


def spell(value: Integer, labels: Labels | None = None) -> str:
    """Without labels, whatever depends on a `?` is itself a `?`, with its divisor."""
    if value.constant is not None:
        return str(value.constant)
    if labels is None and any(symbol.name == ANONYMOUS for symbol in variables([value])):
        return ANONYMOUS if value.divisor() == 1 else f"?{{div={value.divisor()}}}"
    terms = sorted(
        (coefficient < 0, -len(monomial), _spell_term(monomial, abs(coefficient), labels))
        for monomial, coefficient in value.terms.items()
    )
    return "".join(f"{'-' if minus else '+'}{text}" for minus, _, text in terms).removeprefix("+")


def declared(text: str, symbols: Iterable[Symbol]) -> str:
    """Adds what is declared of each name at its first use, so that the text reads back."""
    for symbol in symbols:
        if isinstance(symbol, Variable) and symbol.name != ANONYMOUS:
            low, high = symbol.written.bounds()
            facts = []
            if symbol.scale > 1:
                facts.append(f"div={symbol.scale}")
            if symbol.low > 1:
                facts.append(f"min={low}")
            if high != math.inf:
                facts.append(f"max={high}")
            if facts:
                use = rf"\b{symbol.name}\b(?!=)"
                text = re.sub(use, f"{symbol.name}{{{','.join(facts)}}}", text, count=1)
    return text


def _spell_term(monomial: Monomial, coefficient: int, labels: Labels | None) -> str:
    scale = math.prod(symbol.scale for symbol in monomial if isinstance(symbol, Variable))
    shared = math.gcd(scale, coefficient)
    factors = sorted(_spell_symbol(symbol, labels) for symbol in monomial)
    if coefficient != shared or not factors:
        factors.insert(0, str(coefficient // shared))
    return "*".join(factors) + ("" if scale == shared else f"/{scale // shared}")


def _spell_symbol(symbol: Symbol, labels: Labels | None) -> str:
    if not isinstance(symbol, Quotient):
        return (labels or {}).get(symbol, symbol.name)
    above, below = spell(symbol.numerator, labels), spell(symbol.denominator, labels)
    above = f"({above})" if len(symbol.numerator.terms) > 1 else above
    below = f"({below})" if any(mark in below for mark in "+-*/") else below
    return f"ceil({above}/{below})"
