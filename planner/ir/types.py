"""Types of values, spelled as MLIR spells them."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

_INTEGER = re.compile(r"[su]?i([1-9][0-9]{0,3})")
_FLOAT = re.compile(r"(?:bf|f|tf)([1-9][0-9]{0,2})(?:E\w+)?")
_DIALECT_FLOAT_BITS = {
    "!pto.hif8": 8,
    "!pto.f4E2M1x2": 8,
    "!pto.f4E1M2x2": 8,
    "!pto.bf16x2": 32,
    "!spyreop.df16": 16,
}


@dataclass(frozen=True, slots=True)
class Type:
    """`memref<4x?xf32, 1>` has name `memref`, shape (4, None), element f32 and params ("1",)."""

    name: str
    shape: tuple[int | None, ...] = ()
    element: Type | None = None
    params: tuple[str, ...] = ()

    def __str__(self) -> str:
        inside = list(self.params)
        if self.element is not None:
            extents = "".join(f"{'?' if extent is None else extent}x" for extent in self.shape)
            inside.insert(0, f"{extents}{self.element}")
        return f"{self.name}<{', '.join(inside)}>" if inside else self.name

    @property
    def is_integer(self) -> bool:
        return self.name == "index" or _INTEGER.fullmatch(self.name) is not None

    @property
    def is_float(self) -> bool:
        return self.name in _DIALECT_FLOAT_BITS or _FLOAT.fullmatch(self.name) is not None

    @property
    def bits(self) -> int | None:
        """The width of a scalar type; None for any other."""
        if match := _INTEGER.fullmatch(self.name) or _FLOAT.fullmatch(self.name):
            return int(match[1])
        return 64 if self.name == "index" else _DIALECT_FLOAT_BITS.get(self.name)

    @property
    def size(self) -> int | None:
        """The number of elements, if every extent is static."""
        extents = [extent for extent in self.shape if extent is not None]
        return math.prod(extents) if len(extents) == len(self.shape) else None
