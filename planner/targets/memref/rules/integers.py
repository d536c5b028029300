"""The integer ops that LLVM lacks, or on which a CPU traps, written out for one lane."""

from __future__ import annotations

from planner.analysis import wrapping
from planner.ir import Op, Value
from planner.ir.types import F64, I1, I32, INDEX
from planner.targets.memref.facts.patterns import Item, Lanes
from planner.targets.memref.facts.scalars import fits
from planner.targets.memref.rules.formulas import Scalar
from planner.targets.memref.rules.tensor_builder import TensorBuilder

ROUNDED_DIVISIONS = ("arith.ceildivsi", "arith.ceildivui", "arith.floordivsi")
_DIVISIONS = ("arith.divsi", "arith.divui", "arith.remsi", "arith.remui", *ROUNDED_DIVISIONS)


def may_trap(op: Op, last: Item) -> bool:
    """Whether it divides by what may be 0 or -1. `last` is its last operand."""
    if op.name not in _DIVISIONS:
        return False
    lanes = last.pattern
    if not isinstance(lanes, Lanes) or lanes.axes or lanes.terms or lanes.doubts:
        return True
    low, high = lanes.offset.bounds()
    return not (fits(lanes.offset, op.result.type.scalar) and (low > 0 or high < -1))


def without_trap(code: TensorBuilder, op: Op, operands: list[Value], last: Item) -> list[Value]:
    """One lane of an op's operands, with 1 for a divisor on which a CPU would trap.

    A GPU does not trap, so kernels divide in lanes that a mask or a select then drops.
    """
    if not may_trap(op, last):
        return operands
    a, b = (Scalar(code, operand) for operand in operands)
    traps = b.equals(0)
    if op.name.endswith("si") and a.type != I1:
        least, _ = wrapping.limits(a.type)
        traps |= b.equals(-1) & a.equals(least)
    return [a.value, b.unless(traps, 1).value]


def divided_as_floats(op: Op, a: Scalar, b: Scalar) -> Scalar:
    """A quotient of i32 is never so near a whole number that f64 would round it there."""
    quotient = (a.cast("sitofp", F64) / b.cast("sitofp", F64)).cast("fptosi", I32)
    return quotient if op.name == "arith.divsi" else a - quotient * b


def rounded_quotient(op: Op, a: Scalar, b: Scalar) -> Scalar:
    """LLVM has only the division that truncates. An inexact quotient may be one step from that."""
    quotient = a.op("arith.divui" if op.name == "arith.ceildivui" else "arith.divsi", b)
    is_inexact = (quotient * b).compare("ne", a)
    if op.name == "arith.ceildivui":
        return quotient.unless(is_inexact, quotient + 1)
    signs = a.op("arith.xori", b)
    if op.name == "arith.floordivsi":
        return quotient.unless(is_inexact & (signs < 0), quotient - 1)
    return quotient.unless(is_inexact & signs.compare("sge", 0), quotient + 1)


def power(code: TensorBuilder, base: Scalar, exponent: Scalar) -> Scalar:
    """`math.ipowi`, by squaring once for each bit of the exponent."""
    with code.inside() as body:
        code.argument(INDEX, "bit")
        stems = ("product", "square", "rest")
        product, square, rest = (Scalar(code, code.argument(base.type, stem)) for stem in stems)
        product = product.unless((rest & 1).equals(1), product * square)
        code.yields([product.value, (square * square).value, (rest >> 1).value])
    bounds = [code.constant(number) for number in (0, base.type.bits or 64, 1)]
    result, _, _ = code.counted(body, bounds, [base.like(1).value, base.value, exponent.value])
    is_fraction = (exponent < 0) & abs(base).compare("ne", 1)
    return Scalar(code, result).unless(is_fraction, 0)
