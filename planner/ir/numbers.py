"""The numbers inside constants, which keep their exact bits from reading to printing."""

from __future__ import annotations

import math
import re
from typing import Any, Self

import numpy as np

from planner.errors import InputError, Location
from planner.ir.attributes import Opaque
from planner.ir.dtypes import dtype_named, float_limits
from planner.ir.types import Type

_DENSE = re.compile(r"dense<(.*)>", re.DOTALL)


class Float(float):
    """A float of an MLIR type. As a Python float it is the number written; `bits` is its encoding.

    A Python float cannot hold a NaN's payload, so compare and copy `bits` wherever that matters:

        Float.from_bits(0x7FC01234, F32).bits == 0x7FC01234
        Float(0.1, F16).bits == 0x2E66
    """

    __slots__ = ("_bits", "type")
    type: Type
    _bits: int | None

    def __new__(cls, value: float, type_: Type, bits: int | None = None) -> Self:
        number = super().__new__(cls, value)
        number.type, number._bits = type_, bits
        return number

    def __reduce__(self) -> tuple[Any, ...]:
        return Float, (float(self), self.type, self._bits)

    @classmethod
    def from_bits(cls, bits: int, type_: Type) -> Float:
        held = _numpy_type(type_)
        bits %= 1 << (type_.bits or 0)
        with np.errstate(all="ignore"):
            value = float(np.array(bits, f"u{held.itemsize}").view(held))
        return cls(value, type_, bits)

    @property
    def bits(self) -> int:
        if self._bits is None:
            self._bits = _encoded(float(self), _numpy_type(self.type))
        return self._bits


Number = int | Float


def has_encoding(type_: Type) -> bool:
    """Whether it is a float type whose bits we can work out."""
    dtype = dtype_named(type_.name)
    return dtype is not None and dtype.is_float and dtype.held_as is not None


def _numpy_type(type_: Type) -> np.dtype[Any]:
    dtype = dtype_named(type_.name)
    if dtype is None or dtype.numpy is None:
        raise InputError(f"the encoding of {type_} is not known")
    return dtype.numpy


def _encoded(value: float, held: np.dtype[Any]) -> int:
    """To nearest even. The cast alone may pass through f32, and so round twice."""
    limits = float_limits(held)
    if value and math.isfinite(value) and held.itemsize < 8:
        last_place = max(math.frexp(value)[1] - 1, limits.minexp) - limits.nmant
        steps = round(math.ldexp(value, -last_place))
        value = math.copysign(steps * 2.0**last_place, value)
    with np.errstate(all="ignore"):
        return int(np.array(value).astype(held).view(f"u{held.itemsize}"))


def scalar_value(written: Any, type_: Type) -> Any:
    """A literal as a value of a type. MLIR reads an integer for a float type as its bits."""
    if isinstance(written, Float) and written.type == type_:
        return written
    if isinstance(written, int) and has_encoding(type_):
        return Float.from_bits(written, type_)
    if isinstance(written, float) and type_.is_float:
        return Float(written, type_)
    return written


def literal(number: float, type_: Type) -> str:
    """A number as MLIR reads it back. Infinities and NaNs have no spelling but their bits."""
    if type_.bits == 1:
        return "true" if number else "false"
    if not type_.is_float:
        return str(int(number))
    if not math.isfinite(number):
        return f"0x{scalar_value(number, type_).bits:0{(type_.bits or 0) // 4}X}"
    digits, _, exponent = repr(float(number)).partition("e")
    digits = digits if "." in digits else f"{digits}.0"
    return f"{digits}e{exponent}" if exponent else digits


def dense_values(written: Any, element: Type, location: Location | None) -> list[Number]:
    """The elements of `dense<...>` in row-major order; one element stands for a splat."""
    match = _DENSE.fullmatch(str(written))
    if match is None:
        raise InputError(f"expected dense<...>, not {str(written)[:60]}", location)
    body = match[1].strip()
    try:
        if body.startswith('"0x'):
            data = bytes.fromhex(body[3:-1])
            type_ = written.type if isinstance(written, Opaque) else None
            if type_ is not None and type_.scalar.bits == 1:
                return _from_flags(data, type_.size or 0)
            return _from_bytes(data, element)
        return [_element(item, element) for item in re.findall(r"[^\s,\[\]]+", body)]
    except ValueError:
        raise InputError(f"cannot read dense<{body[:60]}> as {element}", location) from None


def _element(text: str, element: Type) -> Number:
    if text in ("true", "false"):
        return int(text == "true")
    if "x" in text:
        value: Number = scalar_value(int(text, 16), element)
        return value
    return Float(float(text), element) if element.is_float else int(text)


def _from_flags(data: bytes, count: int) -> list[Number]:
    """MLIR packs eight to a byte, lowest bit first. Else a byte is one element, or a splat."""
    if len(data) != math.ceil(count / 8):
        return [int(byte != 0) for byte in data]
    return [data[at // 8] >> at % 8 & 1 for at in range(count)]


def _from_bytes(data: bytes, element: Type) -> list[Number]:
    size = max(1, (element.bits or 8) // 8)
    signed = element.is_integer and not element.name.startswith("u")
    words = (data[at : at + size] for at in range(0, len(data), size))
    return [scalar_value(int.from_bytes(w, "little", signed=signed), element) for w in words]
