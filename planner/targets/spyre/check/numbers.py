"""Spyre's number formats.

Every 16-bit float is DL16, whatever the text calls it: 1 sign, 6 exponent and 9 fraction bits, no
subnormals, and ties rounded away from zero. DL16 and fp8 are held in float32, which is exact.
DL16 has one pattern for both NaN and infinity; here it keeps acting as the one that made it, since
real kernels start a maximum from minus infinity. A pair of statistics is a complex number.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from planner.check import arith
from planner.check.linalg.arrays import Array, poison
from planner.ir import Type

_DROPPED_BITS = 14
_LARGEST = np.float32(2.0**32 * (2 - 2 / 512))
_SMALLEST = np.float32(2.0**-31 * (1 + 1 / 512))
_DL16 = ("f16", "bf16", "!spyreop.df16")
_PAIRS = {
    "!spyreop.fp16_fused": Type("f16"),
    "!spyreop.df16_fused": Type("f16"),
    "!spyreop.fp32_fused": Type("f32"),
}
_ROUNDING_ERRORS = {8: 2.0**-4, 16: 2.0**-10, 32: 2.0**-24, 64: 2.0**-53}


def dl16(values: Any) -> Array:
    """The nearest DL16 numbers."""
    with np.errstate(all="ignore"):
        bits = np.array(values, np.float32).view(np.uint32)
    bits += np.uint32(1 << (_DROPPED_BITS - 1))
    bits &= np.uint32((1 << 32) - (1 << _DROPPED_BITS))
    rounded = bits.view(np.float32)
    size = np.abs(rounded)
    np.multiply(rounded, np.inf, out=rounded, where=size > _LARGEST)
    np.multiply(rounded, 0, out=rounded, where=size < _SMALLEST)
    return rounded


def parsed(literals: Any, type_: Type) -> Array:
    """MLIR reads an `f16` literal as IEEE half. That counts if DL16 can tell them apart."""
    written = np.asarray(literals, np.float64)
    if type_.scalar.name != "f16":
        return written
    with np.errstate(all="ignore"):
        half = written.astype(np.float16)
        return np.where(np.abs(half - written) > np.abs(written) / 512, half, written)


def is_dl16(type_: Type) -> bool:
    return type_.scalar.name in _DL16


def is_pair(type_: Type) -> bool:
    return type_.scalar.name in _PAIRS


def float_bits(type_: Type) -> int | None:
    """The width of a float, or of each float of a pair; None for any other element."""
    element = type_.scalar
    element = _PAIRS.get(element.name, element)
    return element.bits if element.is_float else None


def rounding_error(type_: Type) -> float:
    """The largest relative error of one rounding; 0 for an integer."""
    return _ROUNDING_ERRORS.get(float_bits(type_) or 0, 0.0)


def host_dtype(type_: Type) -> np.dtype[Any]:
    """What the host holds such elements in."""
    if is_pair(type_):
        return np.dtype(np.complex64)
    is_own_type = type_.scalar.name == "!spyreop.df16"
    return np.dtype(np.float16) if is_own_type else arith.dtype_of(type_)


@dataclass(frozen=True)
class Numbers:
    """`exact` computes all floats in f64, to tell how much a kernel's own rounding matters.

    `garbage` is what undefined float lanes hold. A NaN spreads through arithmetic, but a comparison
    or `maxnumf` swallows it, so runs also use a large number.
    """

    exact: bool = False
    garbage: float = np.nan

    def dtype(self, type_: Type) -> np.dtype[Any]:
        bits = float_bits(type_)
        if bits is None:
            return arith.dtype_of(type_)
        if is_pair(type_):
            return np.dtype(np.complex128 if self.exact else np.complex64)
        return np.dtype(np.float64 if self.exact or bits == 64 else np.float32)

    def convert(self, values: Any, type_: Type) -> Array:
        array, element = np.asarray(values), type_.scalar
        if array.dtype.kind == "c" or is_pair(type_):
            part = _PAIRS.get(element.name, element)
            pair = np.array(self.convert(array.real, part), np.result_type(self.dtype(part), 1j))
            pair.imag = self.convert(array.imag, part)
            return pair
        if self.exact and element.is_float and element.bits != 8:
            return array.astype(np.float64)
        if is_dl16(type_):
            return dl16(array)
        return np.asarray(arith.cast(array, type_), self.dtype(type_))

    def undefined(self, type_: Type) -> Any:
        dtype = self.dtype(type_)
        return dtype.type(self.garbage) if dtype.kind in "fc" else poison(dtype)
