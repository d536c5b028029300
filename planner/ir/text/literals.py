"""The numbers inside constants."""

from __future__ import annotations

import re
import struct
from typing import Any

from planner.errors import InputError, Location
from planner.ir import Type

_DENSE = re.compile(r"dense<(.*)>", re.DOTALL)
_BIT_PATTERNS = {
    "f16": ("<e", 2, 0),
    "bf16": ("<f", 4, 16),
    "f32": ("<f", 4, 0),
    "f64": ("<d", 8, 0),
}


def scalar_value(literal: Any, type_: Type) -> Any:
    """MLIR writes infinities and NaNs as bit patterns; a float constant becomes a float."""
    if isinstance(literal, int) and type_.name in _BIT_PATTERNS:
        code, size, shift = _BIT_PATTERNS[type_.name]
        bits = (literal << shift) % (1 << 8 * size)
        return struct.unpack(code, bits.to_bytes(size, "little"))[0]
    return literal


def dense_values(literal: Any, element: Type, location: Location | None) -> list[int | float]:
    """The elements of `dense<...>` in row-major order; one element stands for a splat."""
    match = _DENSE.fullmatch(str(literal))
    if match is None:
        raise InputError(f"expected dense<...>, not {str(literal)[:60]}", location)
    body = match[1].strip()
    try:
        if body.startswith('"0x'):
            return _from_bytes(bytes.fromhex(body[3:-1]), element)
        return [_element(item, element) for item in re.findall(r"[^\s,\[\]]+", body)]
    except ValueError:
        raise InputError(f"cannot read dense<{body[:60]}> as {element}", location) from None


def _element(text: str, element: Type) -> int | float:
    if text in ("true", "false"):
        return int(text == "true")
    if "x" in text:
        value: int | float = scalar_value(int(text, 16), element)
        return value
    return float(text) if element.is_float else int(text)


def _from_bytes(data: bytes, element: Type) -> list[int | float]:
    size = max(1, (element.bits or 8) // 8)
    signed = element.is_integer and not element.name.startswith("u")
    words = (data[at : at + size] for at in range(0, len(data), size))
    return [scalar_value(int.from_bytes(w, "little", signed=signed), element) for w in words]
