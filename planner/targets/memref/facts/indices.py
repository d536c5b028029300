"""Scalars as polynomials over the emitted code's values, and the `index` code for them.

Offsets are summed in 64 bits. That equals the source's 32-bit arithmetic unless it overflows,
which MLIR's own analyses also rule out. Code that means to overflow, such as a hash, gives itself
away by its large factors, and is then kept as written.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from planner.algebra.integers import Integer, Symbol
from planner.algebra.proofs import is_natural
from planner.analysis.assumptions import Promise
from planner.analysis.scalars import Scalars
from planner.ir import Op, Type, Value
from planner.targets.memref.emit.code import I1, INDEX, Code, Ref

_HASH_FACTOR = 1 << 24
_MOST_TERMS = 32
_MOST_FACTORS = 6
ZERO, ONE = Integer(0), Integer(1)


def is_exact(value: Integer, type_: Type) -> bool:
    """Whether a polynomial may stand for a value of the type, and is small enough to."""
    bits = type_.bits or 64
    half, (low, high) = 1 << bits - 1, value.bounds()
    if len(value.terms) > _MOST_TERMS or any(len(m) > _MOST_FACTORS for m in value.terms):
        return False
    if -half <= low and high < half:
        return True
    largest = _HASH_FACTOR << bits - 32 if bits >= 32 else 0
    return all(abs(c) < (largest if m else largest << 6) for m, c in value.terms.items())


class TritonScalars(Scalars):
    """Adds the grid and `tt.divisibility`, and forgets whatever may have overflowed."""

    def on_entry(self, argument: Value) -> Promise:
        divisor = argument.attributes.get("tt.divisibility", 1)
        return Promise(divisor if isinstance(divisor, int) and divisor > 0 else 1)

    def of_op(self, op: Op) -> Integer | None:
        if op.name in ("tt.get_program_id", "tt.get_num_programs"):
            return Integer.unknown(op.result.name, low=int(op.name.endswith("programs")))
        found, bits = super().of_op(op), op.result.type.bits or 64
        if found is None or found.constant is not None or bits == 1:
            return found
        if op.name == "arith.trunci" and max(map(abs, found.bounds())) >= 1 << bits - 1:
            return None
        return found if is_exact(found, op.result.type) else None


class Indices:
    """Each symbol stands for one value, and has the bounds and congruence known of it."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._refs: dict[Symbol, Ref] = {}
        self._facts: dict[Symbol, Integer] = {}
        self._symbols: dict[Ref, Integer] = {}

    def of(self, ref: Ref, fact: Integer | None = None) -> Integer:
        """The polynomial of an integer scalar."""
        if fact is not None and fact.constant is not None:
            return fact
        if ref not in self._symbols:
            symbol = Symbol(f"%{ref.name}", *(() if fact is None else fact.bounds()))
            self._refs[symbol] = ref
            if fact is not None:
                self._facts[symbol] = Integer.unknown(ref.name, *fact.congruence())
            self._symbols[ref] = Integer({(symbol,): 1})
        return self._symbols[ref]

    def refine(self, ref: Ref, value: Integer, fact: Integer) -> Integer:
        """`value` is the polynomial of `ref`. If it is just a symbol for it, it learns the fact."""
        if fact.constant is None and self._symbols.get(ref) != value:
            return value
        self._symbols.pop(ref, None)
        return self.of(ref, fact)

    def between(self, ref: Ref, low: float, high: float) -> Integer:
        return self.of(ref, Integer.unknown(ref.name, low=low, high=high))

    def is_multiple(self, value: Integer, number: int) -> bool:
        return value.substitute(self._facts).is_multiple_of(number)

    def sees(self, values: Iterable[Integer]) -> bool:
        return all(self._code.sees(self._refs[s]) for value in values for s in value.symbols)

    def ref(self, value: Integer | int) -> Ref:
        """Terms are added oldest first, so that what is loop-invariant is computed outside."""
        terms = Integer.of(value).terms
        total = None
        for monomial in sorted(terms, key=lambda m: [self._age(symbol) for symbol in m[::-1]]):
            number = terms[monomial]
            subtracts = total is not None and number < 0
            number = -number if subtracts else number
            factors = [self._code.constant(number)] if number != 1 or not monomial else []
            factors += [self._index(self._refs[symbol]) for symbol in monomial]
            product = factors[0]
            for factor in factors[1:]:
                product = self._binary("muli", product, factor)
            total = (
                self._binary("subi" if subtracts else "addi", total, product) if total else product
            )
        return total or self._code.constant(0)

    def entry(self, value: Integer, least: int = 0) -> int | Ref:
        """For a list such as `sizes: [4, %n]`, where a literal must be at least `least`."""
        constant = value.constant
        return constant if constant is not None and constant >= least else self.ref(value)

    def minimum(self, a: Integer, b: Integer) -> Integer:
        if (ordered := is_natural(b - a)) or is_natural(a - b):
            return a if ordered else b
        bounds = map(min, a.bounds(), b.bounds())
        return self.between(self._binary("minsi", self.ref(a), self.ref(b)), *bounds)

    def maximum(self, a: Integer, b: Integer) -> Integer:
        if (ordered := is_natural(b - a)) or is_natural(a - b):
            return b if ordered else a
        bounds = map(max, a.bounds(), b.bounds())
        return self.between(self._binary("maxsi", self.ref(a), self.ref(b)), *bounds)

    def clamp(self, value: Integer, size: int) -> Integer:
        return self.minimum(self.maximum(value, ZERO), Integer(size))

    def quotient(self, a: Integer, b: Integer) -> Integer:
        """For `a >= 0` and `b > 0`."""
        if (exact := a.exact_quotient(b)) is not None:
            return exact
        if a.constant is not None and b.constant and b.constant > 0:
            return Integer(a.constant // b.constant)
        return self.between(self._division("divsi", a, b), 0, max(0, a.bounds()[1]))

    def remainder(self, a: Integer, b: Integer) -> Integer:
        """With the sign of `a`, like `arith.remsi`."""
        if a.constant is not None and b.constant:
            return Integer(abs(a.constant) % abs(b.constant) * (-1 if a.constant < 0 else 1))
        largest = max(map(abs, b.bounds())) - 1
        low = 0 if is_natural(a) else -largest
        return self.between(self._division("remsi", a, b), low, largest)

    def at_least(self, pairs: Sequence[tuple[Integer, Integer]]) -> list[Ref]:
        """The tests `a >= b` that are not proved."""
        return [
            self._code.pure(f"arith.cmpi sge, {self.ref(a)}, {self.ref(b)} : index", I1, "inside")
            for a, b in pairs
            if not is_natural(a - b)
        ]

    def _age(self, symbol: Symbol) -> tuple[int, int]:
        return self._refs[symbol].home, self._refs[symbol].number

    def _index(self, ref: Ref) -> Ref:
        if ref.type == INDEX:
            return ref
        text = f"arith.index_cast {ref} : {ref.type} to index"
        return self._code.pure(text, INDEX, f"{ref.name}_index")

    def _binary(self, name: str, a: Ref, b: Ref) -> Ref:
        hint = {"minsi": "bound", "maxsi": "bound", "muli": "scaled"}.get(name, "offset")
        return self._code.pure(f"arith.{name} {a}, {b} : index", INDEX, hint)

    def _division(self, name: str, a: Integer, b: Integer) -> Ref:
        build = self._code.pure if 0 < b.bounds()[0] < math.inf else self._code.op
        return build(f"arith.{name} {self.ref(a)}, {self.ref(b)} : index", INDEX, "part")
