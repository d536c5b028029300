"""What a term does to its operands, and the element types that it may do it in."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from planner.ir import Type
from planner.ir.dtypes import dtype_named, float_limits
from planner.ir.numbers import Float
from planner.targets.ascend.reshape.lanes.bits import limits

MASK = "pred"
WRAPPING = ("add", "sub", "mul", "neg")
"""No bit of the result depends on a higher bit of an operand."""
BITWISE = ("and", "or", "xor", "not")
EXTREMES = ("max", "min")
REDUCTIONS = ("reduce_max", "reduce_min")
LANEWISE = (*WRAPPING, *BITWISE, *EXTREMES, "abs", "shl", "shr")
MANTISSA_BITS = {"f32": 23, "f16": 10, "bf16": 7}


class Operator(NamedTuple):
    """`kind` is that of a VMI op, or "given", "splat" or "constant" for a term with no operands.

    `element` is the result's, and unsigned wherever only its bits matter. A conversion and a
    comparison read their operands as `source`. `number` has a constant's bits, or for a given mask
    a bit for each lane that is surely on. A select that `is_mask_operand` is an op under a mask.
    """

    kind: str
    element: str
    source: str = ""
    predicate: str = ""
    rounding: str = "R"
    saturate: bool = False
    number: int = 0
    is_mask_operand: bool = False

    @property
    def resizes(self) -> bool:
        """Whether it extends or truncates an integer."""
        are_integers = is_integer(self.source) and is_integer(self.element)
        return self.kind == "convert" and are_integers and not self.saturate

    @property
    def truncates(self) -> bool:
        return self.resizes and width_of(self.element) < width_of(self.source)

    @property
    def extends(self) -> bool:
        return self.resizes and not self.truncates

    @property
    def widens_float(self) -> bool:
        return self.element == "f32" and self.source in ("f16", "bf16") and not self.saturate


@cache
def width_of(element: str) -> int:
    """In bits."""
    return Type(element).bits or 1


def integer(width: int, signed: bool = False) -> str:
    return MASK if width == 1 else f"{'s' if signed else 'u'}i{width}"


def is_integer(element: str) -> bool:
    return element.startswith(("si", "ui")) or element == MASK


def is_signed(element: str) -> bool:
    return element.startswith("si")


def float_of(bits: int, element: str) -> float:
    return float(Float.from_bits(bits, Type(element)))


def exact_bits(number: float, element: str) -> int | None:
    """None unless the number is one of this type's, and the type is one that A5 computes in."""
    if is_integer(element):
        least, greatest = limits(width_of(element), is_signed(element))
        return int(number) if number.is_integer() and least <= number <= greatest else None
    if element not in MANTISSA_BITS:
        return None
    bits = Float(number, Type(element)).bits
    return bits if float_of(bits, element) == number else None


def largest_finite(element: str) -> float:
    dtype = dtype_named(element)
    assert dtype is not None and dtype.numpy is not None
    return float(float_limits(dtype.numpy).max)
