"""Rounding down, up and towards zero, made of arithmetic that rounds to the nearest.

The nearest number is the right one or its neighbour, and neighbours have consecutive bits.
"""

from __future__ import annotations

from planner.ir import Type
from planner.ir.types import F64
from planner.targets.memref.rules.formulas import Scalar


def directed(mode: str, element: Type, wide: Scalar, error: Scalar | float = 0) -> Scalar:
    """Rounds `wide + error`, where `wide` is the f64 nearest to it. `mode` is rd, ru or rz."""
    nearest = wide.resized(element)
    missing = wide - nearest.resized(F64) + error
    is_negative = wide < 0
    outwards = missing.unless(is_negative, -missing)
    bits = nearest.cast("bitcast", Type(f"i{element.bits}"))
    shrunk = bits.unless(outwards < 0, bits - 1)
    if mode == "rz":
        return shrunk.cast("bitcast", element)
    grown = bits.unless(outwards > 0, bits + 1)
    if_positive, if_negative = (grown, shrunk) if mode == "ru" else (shrunk, grown)
    return if_positive.unless(is_negative, if_negative).cast("bitcast", element)


def directed_sum(mode: str, element: Type, a: Scalar, b: Scalar) -> Scalar:
    """Of two f64. Knuth's TwoSum finds what their own sum has lost."""
    if mode == "rd":  # Then x - x is -0, as IEEE 754 has it.
        return -directed_sum("ru", element, -a, -b)
    total = a + b
    of_b = total - a
    return directed(mode, element, total, (a - (total - of_b)) + (b - of_b))
