"""What is known of an operator's result, given what is known of its operands."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from planner.targets.ascend.reshape.lanes.bits import (
    Bits,
    Range,
    all_ones,
    is_within,
    limits,
    trailing_zeros,
)
from planner.targets.ascend.reshape.lanes.operators import (
    Operator,
    is_integer,
    is_signed,
    largest_finite,
    width_of,
)


class Span(NamedTuple):
    """The range of the lanes of a float that are not NaN. It does not tell -0 from +0."""

    low: float = -math.inf
    high: float = math.inf
    may_be_nan: bool = True

    @property
    def is_finite(self) -> bool:
        return not self.may_be_nan and math.isfinite(self.low) and math.isfinite(self.high)

    def either(self, other: Span) -> Span:
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Span(low, high, self.may_be_nan or other.may_be_nan)


def float_result(kind: str, spans: Sequence[Span]) -> Span:
    a, b = spans[0], spans[-1]
    match kind:
        case "neg":
            return Span(-a.high, -a.low, a.may_be_nan)
        case "abs":
            return Span(max(a.low, -a.high, 0), max(-a.low, a.high), a.may_be_nan)
        case "max" | "min":
            pick = max if kind == "max" else min
            return Span(pick(a.low, b.low), pick(a.high, b.high), a.may_be_nan or b.may_be_nan)
    return Span()


def integer_as_float(operator: Operator, a: Bits) -> Span:
    """Known only where no lane is rounded."""
    low, high = a.range(is_signed(operator.source))
    exact = {"f32": 1 << 24, "f16": 1 << 11}.get(operator.element, 0)
    return Span(low, high, may_be_nan=False) if max(-low, high) <= exact else Span()


def float_as_integer(operator: Operator, a: Span) -> Bits:
    """Any rounding gives a neighbouring whole number, and a NaN gives 0."""
    width = width_of(operator.element)
    least, greatest = limits(width, is_signed(operator.element))
    if not operator.saturate and not least <= a.low <= a.high <= greatest:
        return Bits.unknown(width)
    low, high = (min(max(end, least), greatest) for end in (a.low, a.high))
    bits = Bits.between(width, math.floor(low), math.ceil(high))
    return bits.either(Bits.between(width, 0, 0)) if a.may_be_nan else bits


def saturation_limits(element: str) -> tuple[float, float]:
    if is_integer(element):
        return limits(width_of(element), is_signed(element))
    return -largest_finite(element), largest_finite(element)


def integer_result(operator: Operator, operands: Sequence[Bits]) -> Bits:
    """For an operator from integers or masks to integers or masks."""
    a, b = operands[0], operands[-1]
    width, signed = width_of(operator.element), is_signed(operator.element)
    match operator.kind:
        case "and":
            bits = Bits.with_known(width, a.zeros | b.zeros, a.ones & b.ones)
            return bits.both(Bits.between(width, 0, min(a.unsigned[1], b.unsigned[1])))
        case "or":
            return Bits.with_known(width, a.zeros & b.zeros, a.ones | b.ones)
        case "xor":
            same, differ = a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros
            return Bits.with_known(width, same, differ)
        case "not":
            return _inverted(a)
        case "add":
            return _sum(a, b, 0)
        case "sub":
            return _sum(a, _inverted(b), 1)
        case "neg":
            return _sum(Bits.between(width, 0, 0), _inverted(a), 1)
        case "mul":
            return _product(a, b)
        case "abs":
            low, high = a.range(signed)
            return Bits.between(width, max(low, -high, 0), max(-low, high))
        case "max" | "min":
            ends = map(max if operator.kind == "max" else min, a.range(signed), b.range(signed))
            return a.either(b).both(Bits.between(width, *ends))
        case "shl" | "shr":
            return _shifted(operator, a, b.constant)
        case "convert":
            return _converted(operator, a)
        case "cmp":
            signed = is_signed(operator.source)
            return _compared(operator.predicate, a.range(signed), b.range(signed))
    return Bits.unknown(width)


def _inverted(a: Bits) -> Bits:
    every = all_ones(a.width)
    unsigned = every - a.unsigned[1], every - a.unsigned[0]
    return Bits(a.width, a.ones, a.zeros, unsigned, (~a.signed[1], ~a.signed[0]))


def _sum(a: Bits, b: Bits, carry: int) -> Bits:
    # A carry only grows with the operands' bits, so one that is the same in the least sum and in
    # the greatest is the same in all.
    least, greatest = a.ones + b.ones + carry, a.maybe_ones + b.maybe_ones + carry
    known = (a.zeros | a.ones) & (b.zeros | b.ones) & ~(least ^ greatest)
    bits = Bits.with_known(a.width, known & ~least, known & least)
    for x, y in ((a.unsigned, b.unsigned), (a.signed, b.signed)):
        bits = bits.both(Bits.between(a.width, x[0] + y[0] + carry, x[1] + y[1] + carry))
    return bits


def _product(a: Bits, b: Bits) -> Bits:
    low_zeros = trailing_zeros(~a.zeros) + trailing_zeros(~b.zeros)
    bits = Bits.with_known(a.width, all_ones(low_zeros), 0)
    for signed in (False, True):
        corners = [x * y for x in a.range(signed) for y in b.range(signed)]
        bits = bits.both(Bits.between(a.width, min(corners), max(corners)))
    return bits


def _shifted(operator: Operator, a: Bits, count: int | None) -> Bits:
    width = a.width
    if count is None or count >= width:
        return Bits.unknown(width)
    if operator.kind == "shl":
        bits = Bits.with_known(width, a.zeros << count, a.ones << count)
        return bits.both(_product(a, Bits.between(width, 1 << count, 1 << count)))
    low, high = a.range(is_signed(operator.element))
    bits = Bits.with_known(width, a.zeros >> count, a.ones >> count)
    return bits.both(Bits.between(width, low >> count, high >> count))


def _converted(operator: Operator, a: Bits) -> Bits:
    width, numbers = width_of(operator.element), a.range(is_signed(operator.source))
    least, greatest = limits(width, is_signed(operator.element))
    if operator.saturate and not is_within(numbers, (least, greatest)):
        return Bits.between(width, *(min(max(end, least), greatest) for end in numbers))
    bits = Bits.with_known(width, a.zeros, a.ones).both(Bits.between(width, *numbers))
    return bits.both(Bits.between(width, *a.signed)) if width < a.width else bits


def _compared(predicate: str, a: Range, b: Range) -> Bits:
    may_be_less, may_be_greater = a[0] < b[1], a[1] > b[0]
    may_be_equal = a[0] <= b[1] and b[0] <= a[1]
    possible = zip((may_be_less, may_be_equal, may_be_greater), TRUE_WHEN[predicate], strict=True)
    answers = [answer for may_be, answer in possible if may_be]
    return Bits.between(1, min(answers), max(answers))


TRUE_WHEN = {
    "lt": (1, 0, 0),
    "le": (1, 1, 0),
    "eq": (0, 1, 0),
    "ne": (1, 0, 1),
    "ge": (0, 1, 1),
    "gt": (0, 0, 1),
}
"""A comparison's answer if its first operand is the less, if they are equal, and otherwise."""


def given_answer(operator: Operator, answer: int, a: Bits, b: Bits) -> Bits:
    """The first operand of a comparison, in the lanes where it gave this answer."""
    signed = is_signed(operator.source)
    less, equal, greater = (each == answer for each in TRUE_WHEN[operator.predicate])
    (low, high), (other_low, other_high) = a.range(signed), b.range(signed)
    if not less:
        low = max(low, other_low if equal else other_low + 1)
    if not greater:
        high = min(high, other_high if equal else other_high - 1)
    return a.both(Bits.between(a.width, low, high)) if low <= high else a
