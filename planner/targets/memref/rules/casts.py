"""Changes of a number's width. LLVM has no casts for 8-bit floats, so those are integer code."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from planner.errors import InputError
from planner.ir import Type, Value
from planner.ir.dialects.triton import lanes_of
from planner.ir.dtypes import dtype_named, float_limits
from planner.ir.types import F32, F64, I8, I32, I64, tensor
from planner.targets.memref.rules.formulas import Scalar
from planner.targets.memref.rules.tensor_builder import Lane, TensorBuilder

_SIGN = 0x80


class _Format(NamedTuple):
    """`least` is the exponent of the smallest normal number."""

    mantissa: int
    least: int
    greatest: float
    dtype: np.dtype[np.generic]

    def code(self, number: float) -> int:
        return int(np.array(number).astype(self.dtype).view(f"u{self.dtype.itemsize}"))

    @property
    def largest(self) -> int:
        return self.code(self.greatest)

    @property
    def has_negative_zero(self) -> bool:
        """Where it has none, that code is the NaN."""
        return self.code(-0.0) != 0


def _format(type_: Type) -> _Format:
    known = dtype_named(type_.name)
    if known is None or known.numpy is None or known.bits < 8 or type_.name == "f8E8M0FNU":
        raise InputError(f"a cast of {type_} cannot be lowered")
    limits = float_limits(known.numpy)
    return _Format(int(limits.nmant), int(limits.minexp), float(limits.max), known.numpy)


def converted(
    code: TensorBuilder, value: Value, element: Type, *, saturates: bool = False
) -> Value:
    """A tensor or a scalar with another type of element. Floats round to the nearest even.

    `saturates` bears only on a cast to an 8-bit float.
    """
    old = value.type.scalar
    if old == element:
        return value
    if old.is_float != element.is_float:
        raise InputError(f"{old} cannot be lowered where {element} is expected", code.location)
    shape, old_bits, new_bits = lanes_of(value.type), old.bits or 0, element.bits or 0
    type_ = tensor(shape, element) if shape else element
    if old.is_integer:
        return code.value("arith.trunci" if new_bits < old_bits else "arith.extsi", [value], type_)
    if old_bits != new_bits and min(old_bits, new_bits) > 8:
        return code.value("arith.truncf" if new_bits < old_bits else "arith.extf", [value], type_)

    def convert(lane: Lane) -> Value:
        return _through_wide(Scalar(code, lane.element(value)), element, saturates).value

    try:
        return code.generate(shape, element, convert)
    except InputError as error:
        error.location = error.location or code.location
        raise


def _through_wide(x: Scalar, element: Type, saturates: bool) -> Scalar:
    """The wide type holds every narrower number exactly, so this rounds once."""
    wide = F64 if x.type == F64 else F32
    x = _from_byte(x) if (x.type.bits or 0) <= 8 else x.resized(wide)
    return _to_byte(x, element, saturates) if (element.bits or 0) <= 8 else x.resized(element)


def _from_byte(x: Scalar) -> Scalar:
    small, wide = _format(x.type), _format(F32)
    byte = x.cast("bitcast", I8).cast("extui", I32)
    size = byte & (_SIGN - 1)
    rebias = (small.least - wide.least) << wide.mantissa
    normal = ((size << (wide.mantissa - small.mantissa)) + rebias).cast("bitcast", F32)
    subnormal = size.cast("sitofp", F32) * 2.0 ** (small.least - small.mantissa)
    number = normal.unless(size < (1 << small.mantissa), subnormal)
    number = number.unless(size > small.largest, math.nan)
    if small.code(math.inf) != small.code(math.nan):
        number = number.unless(size.equals(small.code(math.inf)), math.inf)
    if not small.has_negative_zero:
        number = number.unless(byte.equals(_SIGN), math.nan)
    return number.unless(byte > (_SIGN - 1), -number)


def _to_byte(x: Scalar, element: Type, saturates: bool) -> Scalar:
    """Unless it saturates, too large a number gives infinity, or a NaN where there is none."""
    small, wide, integer = _format(element), _format(x.type), I64 if x.type == F64 else I32
    dropped, size = wide.mantissa - small.mantissa, abs(x)
    bits = size.cast("bitcast", integer)
    rounded = (bits + ((1 << dropped - 1) - 1) + ((bits >> dropped) & 1)) >> dropped
    normal = rounded - ((small.least - wide.least) << small.mantissa)
    # Adding this leaves a subnormal's code in the low bits, rounded by the addition itself.
    shifter = 2.0 ** (small.least + dropped)
    subnormal = (size + shifter).cast("bitcast", integer) - wide.code(shifter)
    byte = normal.unless(size < 2.0**small.least, subnormal)
    byte = byte.unless(byte > small.largest, small.largest if saturates else small.code(math.inf))
    byte = byte.unless(x.is_nan, small.code(math.nan))
    is_negative = x.cast("bitcast", integer) < 0
    if not small.has_negative_zero:
        is_negative &= byte > 0
    return byte.unless(is_negative, byte | _SIGN).resized(I8).cast("bitcast", element)
