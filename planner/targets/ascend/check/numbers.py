"""The A5's number formats: bytes to numbers and back, in every rounding and saturation mode.

Bytes have the shape (..., lanes, width), and numbers (..., lanes, 1), or (..., lanes, 2) for a
type that packs a pair. Floats are held as float64 and integers as int64, both exactly.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from planner.errors import NotCheckedError
from planner.ir import Type

Array: TypeAlias = Any  # A NumPy array; its stubs lose the type at the first arithmetic.

_NATIVE: dict[str, Any] = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
_FLOAT8 = {"f8E4M3FN": ml_dtypes.float8_e4m3fn, "f8E5M2": ml_dtypes.float8_e5m2}
_FLOAT4 = {"f4E2M1": (0, 0.5, 1, 1.5, 2, 3, 4, 6), "f4E1M2": tuple(n / 4 for n in range(8))}
_PRECISION = {"f32": 24, "f16": 11, "bf16": 8}
_NAN_CODES = {"f16": 0x7E00, "bf16": 0x7FC0, "f8E4M3FN": 0x7F, "f8E5M2": 0x7E, "hif8": 0x80}
# After hif8's sign, a prefix gives the number of exponent bits.
_HIF8_PREFIXES = {"11": 4, "10": 3, "01": 2, "001": 1, "0001": 0}
_HIF8_INFINITY = 0x6F


def _hif8(code: int) -> float:
    """The magnitude of a seven-bit code."""
    bits = f"{code:07b}"
    for prefix, count in _HIF8_PREFIXES.items():
        if bits.startswith(prefix):
            field, mantissa = bits[len(prefix) :][:count], bits[len(prefix) + count :]
            exponent = (-1) ** int(field[0]) * int("1" + field[1:], 2) if field else 0
            return float(2.0**exponent * int("1" + mantissa, 2) / 2 ** len(mantissa))
    return 2.0 ** (code - 23) if code else 0.0


@cache
def _decoding(name: str) -> Array:
    """The value of every code of a float format of 16 bits or fewer."""
    if name in _FLOAT4:
        return np.outer([1.0, -1.0], _FLOAT4[name]).ravel()
    if name == "hif8":
        magnitudes = [np.inf if code == _HIF8_INFINITY else _hif8(code) for code in range(128)]
        values = np.outer([1.0, -1.0], magnitudes).ravel()
        values[_NAN_CODES[name]] = np.nan
        return values
    dtype = np.dtype(_NATIVE.get(name) or _FLOAT8[name])
    codes = np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}")
    with np.errstate(all="ignore"):
        return codes.view(dtype).astype(np.float64)


@cache
def _ladder(name: str) -> tuple[Array, Array]:
    """The finite magnitudes in order, and their codes. One more rung stands for an overflow."""
    positive = _decoding(name)[: len(_decoding(name)) // 2]
    codes = np.flatnonzero(np.isfinite(positive))
    codes = codes[np.argsort(positive[codes])]
    values = positive[codes]
    beyond = _hif8(_HIF8_INFINITY) if name == "hif8" else 2 * values[-1] - values[-2]
    return np.append(values, beyond), np.append(codes, codes[-1] + 1)


def _rounds_up(
    size: Array, below: Array, above: Array, odd: Array, negative: Array, mode: str
) -> Any:
    """Whether a magnitude between two neighbours goes to the larger. `H` is simulated as `R`."""
    if mode in "RAH":
        middle = (below + above) / 2
        return (size > middle) | ((size == middle) & (odd | (mode == "A")))
    return (size > below) & {"F": negative, "C": ~negative, "O": ~odd, "Z": False}[mode]


def to_whole(numbers: Array, mode: str) -> Array:
    size = np.abs(numbers)
    below = np.floor(size)
    up = _rounds_up(size, below, below + 1, below % 2 == 1, numbers < 0, mode)
    return np.copysign(below + up, numbers)


def _small_float_codes(name: str, numbers: Array, mode: str, saturate: bool) -> Array:
    values, codes = _ladder(name)
    size, negative, last = np.abs(numbers), np.signbit(numbers), len(values) - 2
    rung = np.minimum(values.searchsorted(size, "right") - 1, last)
    rung += _rounds_up(size, values[rung], values[rung + 1], codes[rung] % 2 == 1, negative, mode)
    saturate = saturate or name in _FLOAT4
    rung = np.minimum(rung, last) if saturate else np.where(np.isinf(size), last + 1, rung)
    if name == "hif8":  # It has one zero; the other's code means NaN.
        negative &= rung > 0
    result = codes[rung] + negative * (len(_decoding(name)) // 2)
    return np.where(np.isnan(size), 0 if saturate else _NAN_CODES[name], result)


def _to_f32(numbers: Array, mode: str) -> Array:
    size = np.abs(numbers)
    nearest = size.astype(np.float32)
    below = np.where(nearest > size, np.nextafter(nearest, np.float32(0)), nearest)
    above = np.nextafter(below, np.float32(np.inf))
    odd = below.view(np.uint32) % 2 == 1
    up = _rounds_up(size, below.astype(np.float64), above, odd, numbers < 0, mode)
    return np.copysign(np.where(up, above, below), numbers)


@dataclass(frozen=True, eq=False)
class Element:
    """A lane's type. `name` is `si16`, `ui8`, `bf16x2` and so on, and `width` is in bytes."""

    name: str
    width: int

    def __str__(self) -> str:
        return self.name

    @cached_property
    def is_float(self) -> bool:
        return self.name[:2] not in ("si", "ui")

    @cached_property
    def signed(self) -> bool:
        return not self.name.startswith("ui")

    @cached_property
    def format(self) -> str:
        """The format of one number, where a lane holds two."""
        return self.name.removesuffix("x2")

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """NumPy's own type for a lane, or else an unsigned integer of the width."""
        kind = "i" if self.name.startswith("si") else "u"
        dtype: np.dtype[Any] = np.dtype(_NATIVE.get(self.name, f"{kind}{self.width}"))
        return dtype

    @property
    def computes(self) -> bool:
        """Whether arithmetic is defined on it; the other types are only moved and converted."""
        return not self.is_float or self.name in _NATIVE

    @property
    def precision(self) -> int:
        """The bits of significand of a float that computes."""
        return _PRECISION[self.name]

    @cached_property
    def extremes(self) -> tuple[Any, Any]:
        if self.is_float:
            return -np.inf, np.inf
        return int(np.iinfo(self.dtype).min), int(np.iinfo(self.dtype).max)

    def decode(self, data: Array) -> Array:
        if not self.is_float:
            return data.view(self.dtype).astype(np.int64)
        if self.name == "f32":
            return data.view(np.float32).astype(np.float64)
        if self.format in _FLOAT4:
            data = np.concatenate([data & 15, data >> 4], axis=-1)
        values: Array = _decoding(self.format).take(
            data.view(np.uint16) if self.width > 1 else data
        )
        return values

    def encode(self, numbers: Array, rounding: str = "R", saturate: bool = False) -> Array:
        """Every NaN becomes one NaN, so that results do not depend on the order of operands."""
        numbers = np.ascontiguousarray(numbers)
        if not self.is_float:
            return self._integers(numbers, rounding, saturate).astype(self.dtype).view(np.uint8)
        numbers = numbers.astype(np.float64, copy=False)
        if self.name == "f32" and saturate:
            largest = float(np.finfo(np.float32).max)
            numbers = np.clip(np.nan_to_num(numbers), -largest, largest)
        if self.name == "f32" or (self.name in _NATIVE and rounding == "R" and not saturate):
            numbers = numbers if rounding in "RH" else _to_f32(numbers, rounding)
            if np.count_nonzero(nans := np.isnan(numbers)):
                numbers = np.where(nans, np.nan, numbers)
            return numbers.astype(self.dtype).view(np.uint8)
        codes = _small_float_codes(self.format, numbers, rounding, saturate)
        if self.format in _FLOAT4:
            codes = codes[..., :1] | codes[..., -1:] << 4
        return codes.astype(np.uint16 if self.width > 1 else np.uint8).view(np.uint8)

    def rounded(self, numbers: Array) -> Array:
        return self.decode(self.encode(numbers))

    def _integers(self, numbers: Array, rounding: str, saturate: bool) -> Array:
        low, high = self.extremes
        if numbers.dtype.kind != "f":
            return np.clip(numbers, low, high) if saturate else numbers
        whole = to_whole(np.nan_to_num(numbers, posinf=high, neginf=low), rounding)
        kept: Array = np.clip(whole, low, high) if saturate else np.fmod(whole, 2.0**32)
        return kept.astype(np.int64)


_FLOAT_WIDTHS = {"f32": 4, "bf16x2": 4, "f16": 2, "bf16": 2, "hif8": 1}
_FLOAT_WIDTHS |= dict.fromkeys((*_FLOAT8, *(f"{name}x2" for name in _FLOAT4)), 1)
ELEMENTS = {name: Element(name, width) for name, width in _FLOAT_WIDTHS.items()} | {
    f"{sign}i{8 * width}": Element(f"{sign}i{8 * width}", width)
    for sign in "su"
    for width in (1, 2, 4, 8)
}


def integer(width: int, signed: bool = False) -> Element:
    return ELEMENTS[f"{'s' if signed else 'u'}i{8 * width}"]


def element_of(type_: Type, signed: bool | None = None) -> Element:
    """A scalar's, vector's or pointer's element. `signed` overrides an integer's own sign.

    Left alone, a signless integer is signed, as VPTO reads it.
    """
    scalar = type_.scalar
    name = scalar.name.removeprefix("!pto.")
    if scalar.is_integer:
        is_signed = not name.startswith("u") if signed is None else signed
        name = f"{'s' if is_signed else 'u'}i{max(scalar.bits or 0, 8)}"
    if name not in ELEMENTS:
        raise NotCheckedError(f"not checked: the simulator has no numbers of type {scalar}")
    return ELEMENTS[name]
