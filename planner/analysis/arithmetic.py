"""What each `arith` op does to partly known integers. None means that nothing is known."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence

from planner.algebra.integers import Integer, either
from planner.ir import Op, Type
from planner.ir.dialects import arith

_RELATIONS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}
_SIGNED_CASTS = ("index_cast", "extsi", "trunci", "bitcast")
_UNSIGNED_CASTS = ("index_castui", "extui")
_UNSIGNED = ("divui", "ceildivui", "remui", "shrui")


def evaluate(op: Op, operands: Sequence[Integer]) -> Integer | None:
    """The result before `wrapping.py` fits it to its type. Integers are read as signed."""
    name, result = op.name.removeprefix("arith."), op.result
    if constant := arith.Constant.of(op):
        return Integer(int(constant.scalar)) if isinstance(constant.scalar, int) else None
    if name in (*_UNSIGNED_CASTS, *_UNSIGNED):
        pairs = zip(operands, op.operands, strict=True)
        operands = [unsigned(result.name, fact, value.type) for fact, value in pairs]
    if len(operands) == 1 and name in _UNSIGNED_CASTS:
        return operands[0]
    if len(operands) == 1 and name in _SIGNED_CASTS:
        return -operands[0] if op.operands[0].type.bits == 1 else operands[0]
    if len(operands) == 3 and name == "select":
        condition, if_true, if_false = operands
        if condition.constant is None:
            return either(result.name, (if_true, if_false))
        return if_true if condition.constant else if_false
    if op.operands and op.operands[0].type.bits == 1 and name not in ("andi", "ori", "xori"):
        return None  # A true `i1` is held as 1, and signed ops read it as -1.
    if len(operands) == 2 and name == "cmpi":
        return _compare(arith.Compare(op).predicate, *operands)
    if len(operands) == 2 and name in _BINARY:
        return _BINARY[name](result.name, *operands)
    return None


def keeps_low_bits(op: Op) -> bool:
    """Whether the result's bits depend on no higher ones, so that its operands need not wrap."""
    if op.name in ("arith.trunci", "arith.index_cast"):
        return (op.result.type.bits or 64) < (op.operands[0].type.bits or 64)
    return op.name in ("arith.addi", "arith.subi", "arith.muli")


def binary(kind: str, name: str, a: Integer, b: Integer) -> Integer:
    """What is known of `arith.KIND a, b` where it cannot overflow. `name` names any new unknown."""
    found = _BINARY[kind](name, a, b)
    return Integer.unknown(name) if found is None else found


def unsigned(name: str, value: Integer, type_: Type) -> Integer:
    """The same bits, read as an unsigned number."""
    bits = type_.bits or 64
    if value.constant is not None:
        return Integer(value.constant % (1 << bits))
    low, high = value.bounds()
    is_taken_for_a_size = bits == 64 and low == -math.inf and high > 0
    if low >= 0 or is_taken_for_a_size:
        return value
    modulus, residue = value.congruence()
    return Integer.unknown(name, math.gcd(modulus, 1 << bits), residue, 0, (1 << bits) - 1)


def _compare(predicate: str, a: Integer, b: Integer) -> Integer | None:
    low, high = (a - b).bounds()
    if predicate in ("eq", "ne"):
        if low == high == 0 or low > 0 or high < 0:
            return Integer(int((low == 0) == (predicate == "eq")))
        return None
    if predicate.startswith("u") and min(a.bounds()[0], b.bounds()[0]) < 0:
        return None
    relation = _RELATIONS[predicate[1:]]
    return Integer(int(relation(low, 0))) if relation(low, 0) == relation(high, 0) else None


def _floor_divide(name: str, a: Integer, b: Integer) -> Integer | None:
    if (exact := a.exact_quotient(b)) is not None:
        return exact
    divisor = b.constant
    if divisor is None or divisor <= 0:
        low, high = a.bounds()
        return Integer.unknown(name, low=0, high=high) if min(low, b.bounds()[0]) >= 0 else None
    whole = Integer({m: c // divisor for m, c in a.terms.items() if c % divisor == 0})
    low, high = (
        x if isinstance(x, float) else x // divisor for x in (a - whole * divisor).bounds()
    )
    if (a - a.terms.get((), 0)).is_multiple_of(divisor):
        return whole + a.terms.get((), 0) // divisor - whole.terms.get((), 0)
    return whole + Integer.unknown(name, low=low, high=high)


def _divide(name: str, a: Integer, b: Integer) -> Integer | None:
    """Truncating division, which floors only what is not negative."""
    if a.bounds()[0] >= 0:
        return _floor_divide(name, a, b)
    if a.constant is not None and b.constant and b.constant > 0:
        return Integer(-(-a.constant // b.constant))
    return a.exact_quotient(b)


def _divide_unsigned(name: str, a: Integer, b: Integer) -> Integer | None:
    if a.bounds()[0] >= 0:
        return _floor_divide(name, a, b)
    # A negative dividend counts from 2^64, so only the quotient's low bits are those expected.
    divisor = b.constant
    if divisor is None or divisor.bit_count() != 1 or not 0 < divisor <= 1 << 32:
        return None
    signed = a.exact_quotient(divisor)
    if signed is None or divisor == 1:
        return signed
    modulus, residue = signed.congruence()
    return Integer.unknown(name, math.gcd(modulus, 1 << 32), residue, low=0)


def _remainder(name: str, a: Integer, b: Integer, *, signed: bool) -> Integer | None:
    divisor = b.constant
    natural = a.bounds()[0] >= 0
    if divisor is None or divisor <= 0:
        shared = math.gcd(a.divisor(), b.divisor(), 1 << 16)
        is_bounded = signed or b.bounds()[0] >= 0
        largest = max(1, *map(abs, b.bounds())) - 1 if is_bounded else math.inf
        is_natural = natural or (is_bounded and not signed)
        return Integer.unknown(name, shared, 0, 0 if is_natural else -largest, largest)
    if a.constant is not None and signed:
        return Integer(abs(a.constant) % divisor * (1 if natural else -1))
    if natural and a.bounds()[1] < divisor:
        return a
    modulus, residue = a.congruence()
    modulus = math.gcd(modulus, divisor, 0 if natural or signed else 1 << 16)
    low = 1 - divisor if signed and not natural else 0
    return Integer.unknown(name, modulus, residue, low, divisor - 1)


def _shift(scale: Callable[[str, Integer, Integer], Integer | None]) -> _Binary:
    def shifted(name: str, a: Integer, b: Integer) -> Integer | None:
        count = b.constant
        if count is None or not 0 <= count < 64:
            return None
        return scale(name, a, Integer(1 << count))

    return shifted


def _extreme(*, larger: bool, signed: bool) -> _Binary:
    def extreme(name: str, a: Integer, b: Integer) -> Integer:
        (a_low, a_high), (b_low, b_high) = a.bounds(), b.bounds()
        if not signed and min(a_low, b_low) < 0:
            caps = [high for low, high in (a.bounds(), b.bounds()) if low >= 0]
            if larger or not caps:
                return either(name, (a, b))
            return Integer.unknown(name, *either(name, (a, b)).congruence(), 0, caps[0])
        low, high = (a - b).bounds()
        if low >= 0 or high <= 0:
            return a if (low >= 0) == larger else b
        pick = max if larger else min
        congruence = either(name, (a, b)).congruence()
        return Integer.unknown(name, *congruence, pick(a_low, b_low), pick(a_high, b_high))

    return extreme


def _bitwise(function: Callable[[int, int], int]) -> _Binary:
    def combined(name: str, a: Integer, b: Integer) -> Integer | None:
        if a.constant is not None and b.constant is not None:
            return Integer(function(a.constant, b.constant))
        if function is operator.and_:
            zeros = max(math.gcd(side.divisor(), 1 << 32) for side in (a, b))
            caps = [high for low, high in (a.bounds(), b.bounds()) if low >= 0]
            return Integer.unknown(name, zeros, 0, *((0, min(caps)) if caps else ()))
        (m, r), (n, s) = a.congruence(), b.congruence()
        return Integer.unknown(name, math.gcd(m, n, 1 << 32), function(r, s))

    return combined


def _ceil_divide(name: str, a: Integer, b: Integer) -> Integer | None:
    if (exact := a.exact_quotient(b)) is not None:
        return exact
    may_be_negative = b.bounds()[0] < 0
    return None if may_be_negative else _floor_divide(name, a + b - 1, b)


_Binary = Callable[[str, Integer, Integer], Integer | None]
_BINARY: dict[str, _Binary] = {
    "addi": lambda _, a, b: a + b,
    "subi": lambda _, a, b: a - b,
    "muli": lambda _, a, b: a * b,
    "divsi": _divide,
    "divui": _divide_unsigned,
    "floordivsi": _floor_divide,
    "ceildivsi": _ceil_divide,
    "ceildivui": lambda name, a, b: _ceil_divide(name, a, b) if a.bounds()[0] >= 0 else None,
    "remsi": lambda name, a, b: _remainder(name, a, b, signed=True),
    "remui": lambda name, a, b: _remainder(name, a, b, signed=False),
    "shli": _shift(lambda _, a, b: a * b),
    "shrsi": _shift(_floor_divide),
    "shrui": _shift(_divide_unsigned),
    "minsi": _extreme(larger=False, signed=True),
    "maxsi": _extreme(larger=True, signed=True),
    "minui": _extreme(larger=False, signed=False),
    "maxui": _extreme(larger=True, signed=False),
    "andi": _bitwise(operator.and_),
    "ori": _bitwise(operator.or_),
    "xori": _bitwise(operator.xor),
}
