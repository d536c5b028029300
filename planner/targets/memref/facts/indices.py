"""Scalars as polynomials over the emitted code's values, and the `index` code for them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from planner.algebra.integers import Bound, Integer, Symbol
from planner.algebra.proofs import is_natural
from planner.analysis import arithmetic, wrapping
from planner.ir import Type, Value
from planner.ir.builder import Builder
from planner.ir.dialects.view import Entry
from planner.ir.types import I1, INDEX
from planner.targets.memref.facts.scalars import fits, symbol_for

ZERO, ONE = Integer(0), Integer(1)
_STEMS = {
    **{"addi": "offset", "subi": "offset", "muli": "scaled"},
    **{"minsi": "bound", "maxsi": "bound", "divsi": "part", "remsi": "part"},
}


class Indices:
    """Turns values into polynomials, where sums and products cancel, and those back into values.

        start = indices.of(program) * 64            # no code yet
        count = indices.clamp(n - start, 64)        # a new symbol, known to lie in 0..64
        indices.value(start + count)                # arith.muli, arith.addi

    Each symbol stands for one value, and has the bounds and congruence known of it.
    """

    def __init__(self, code: Builder) -> None:
        self._code = code
        self._values: dict[Symbol, Value] = {}
        self._congruences: dict[Symbol, Integer] = {}
        self._symbols: dict[Value, Integer] = {}
        self._origins: dict[Symbol, frozenset[Symbol]] = {}

    def of(self, value: Value, fact: Integer | None = None) -> Integer:
        """The polynomial of an integer scalar."""
        if fact is not None and fact.constant is not None:
            return fact
        if value not in self._symbols:
            if fact is None and value.type != INDEX:
                fact = wrapping.any_of(value.name, value.type)
            symbol = symbol_for(f"%{value.name}", fact)
            self._values[symbol] = value
            if fact is not None:
                self._congruences[symbol] = Integer.unknown(value.name, *fact.congruence())
            self._symbols[value] = Integer({(symbol,): 1})
        return self._symbols[value]

    def refine(self, value: Value, polynomial: Integer, fact: Integer) -> Integer:
        """If the value's polynomial is just a symbol for it, that learns the fact."""
        if fact.constant is None and self._symbols.get(value) != polynomial:
            return polynomial
        self._symbols.pop(value, None)
        return self.of(value, fact)

    def between(self, value: Value, low: Bound, high: Bound) -> Integer:
        return self.of(value, Integer.unknown(value.name, low=low, high=high))

    def wrapped(self, polynomial: Integer, type_: Type) -> Integer:
        """The value that an integer of the type has, if its low bits are the polynomial's."""
        if fits(polynomial, type_):
            return polynomial
        modulus, residue = polynomial.substitute(self._congruences).congruence()
        if modulus == 0:
            return wrapping.wrapped("", Integer(residue), type_)
        value = self.value(polynomial)
        if (type_.bits or 64) < 64:
            value = self._code.pure("arith.index_cast", [value], type_, stem="wrapped")
        period = 1 << (type_.bits or 64)
        found = self.of(value, wrapping.any_of("", type_, math.gcd(modulus, period), residue))
        self._origins |= dict.fromkeys(found.symbols, self.origins([polynomial]))
        return found

    def origins(self, polynomials: Iterable[Integer]) -> frozenset[Symbol]:
        """Their symbols, and for one that is `wrapped` those that it was made of."""
        symbols = {symbol for polynomial in polynomials for symbol in polynomial.symbols}
        return frozenset().union(*(self._origins.get(s, {s}) for s in symbols))

    def divisor(self, polynomial: Integer) -> int:
        """The largest number known to divide it; 0 for zero."""
        return polynomial.substitute(self._congruences).divisor()

    def is_multiple(self, polynomial: Integer, number: int) -> bool:
        return self.divisor(polynomial) % number == 0

    def sees(self, polynomials: Iterable[Integer]) -> bool:
        """Whether they can be computed here."""
        symbols = (symbol for polynomial in polynomials for symbol in polynomial.symbols)
        return all(self._code.sees(self._values[symbol]) for symbol in symbols)

    def value(self, polynomial: Integer | int) -> Value:
        """Terms are added oldest first, so that what is loop-invariant is computed outside."""
        terms = Integer.of(polynomial).terms
        total = None
        for monomial in sorted(terms, key=self._age):
            factor = terms[monomial]
            if total is None:
                total = self._product(factor, monomial)
            else:
                kind = "addi" if factor > 0 else "subi"
                total = self._pure(kind, total, self._product(abs(factor), monomial))
        return total or self._code.constant(0)

    def entry(self, polynomial: Integer, least: int = 0) -> Entry:
        """For a list such as `sizes: [4, %n]`, where a literal must be at least `least`."""
        constant = polynomial.constant
        return constant if constant is not None and constant >= least else self.value(polynomial)

    def minimum(self, a: Integer, b: Integer) -> Integer:
        if is_natural(b - a):
            return a
        return b if is_natural(a - b) else self._binary("minsi", a, b)

    def maximum(self, a: Integer, b: Integer) -> Integer:
        if is_natural(b - a):
            return b
        return a if is_natural(a - b) else self._binary("maxsi", a, b)

    def clamp(self, polynomial: Integer, size: int) -> Integer:
        return self.minimum(self.maximum(polynomial, ZERO), Integer(size))

    def quotient(self, a: Integer, b: Integer) -> Integer:
        """The caller knows that `a >= 0` and `b > 0`, though their bounds may not show it."""
        if (exact := a.exact_quotient(b)) is not None:
            return exact
        fact = arithmetic.binary("divsi", "part", _at_least(a, 0), _at_least(b, 1))
        return self._binary("divsi", a, b, fact)

    def truncated_quotient(self, a: Integer, b: Integer) -> Integer:
        """Like `arith.divsi`."""
        return self._binary("divsi", a, self._nonzero(b))

    def remainder(self, a: Integer, b: Integer) -> Integer:
        """With the sign of `a`, like `arith.remsi`."""
        return self._binary("remsi", a, self._nonzero(b))

    def _nonzero(self, divisor: Integer) -> Integer:
        """1 in place of 0, on which a CPU would trap even if no lane is active."""
        low, high = divisor.bounds()
        if low > 0 or high < 0:
            return divisor
        operands = (self.compare("eq", divisor, ZERO), self.value(1), self.value(divisor))
        safe = self._code.pure("arith.select", operands, INDEX, stem="divisor")
        return self.between(safe, 1 if low == 0 else low, max(high, 1))

    def at_least(self, pairs: Sequence[tuple[Integer, Integer]]) -> list[Value]:
        """The tests `a >= b` that are not proved."""
        return [self.compare("sge", a, b, "inside") for a, b in pairs if not is_natural(a - b)]

    def compare(self, predicate: str, a: Integer, b: Integer, stem: str | None = None) -> Value:
        operands = (self.value(a), self.value(b))
        return self._code.pure("arith.cmpi", operands, I1, {"predicate": predicate}, stem)

    def _binary(self, kind: str, a: Integer, b: Integer, fact: Integer | None = None) -> Integer:
        """An op whose result is no polynomial of its operands, unless the analysis finds one."""
        if fact is None:
            fact = arithmetic.binary(kind, _STEMS[kind], a, b)
        if all(symbol in self._values for symbol in fact.symbols):
            return fact
        operands = (self.value(a), self.value(b))
        may_trap = kind in ("divsi", "remsi") and not 0 < b.bounds()[0] < math.inf
        build = self._code.value if may_trap else self._code.pure
        result = build(f"arith.{kind}", operands, INDEX, stem=_STEMS[kind])
        return self.between(result, *fact.bounds())

    def _age(self, monomial: Sequence[Symbol]) -> list[tuple[int, int]]:
        return [(self._code.depth(self._values[s]), s.serial) for s in reversed(monomial)]

    def _product(self, factor: int, monomial: Sequence[Symbol]) -> Value:
        factors = [self._code.constant(factor)] if factor != 1 or not monomial else []
        factors += [self._as_index(self._values[symbol]) for symbol in monomial]
        product, *others = factors
        for other in others:
            product = self._pure("muli", product, other)
        return product

    def _as_index(self, value: Value) -> Value:
        if value.type == INDEX:
            return value
        return self._code.pure("arith.index_cast", [value], INDEX, stem=f"{value.name}_index")

    def _pure(self, kind: str, a: Value, b: Value) -> Value:
        return self._code.pure(f"arith.{kind}", (a, b), INDEX, stem=_STEMS[kind])


def _at_least(polynomial: Integer, least: int) -> Integer:
    low, high = polynomial.bounds()
    return (
        polynomial if low >= least else Integer.unknown("known", low=least, high=max(least, high))
    )
