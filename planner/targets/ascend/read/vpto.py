"""VPTO's types, and the memory that a pointer leads into."""

from __future__ import annotations

import re

from planner.errors import InputError
from planner.ir import Op, Type, Value

MASK_WIDTHS = {"b8": 1, "b16": 2, "b32": 4}
"""The bytes of the lanes that a mask governs."""
_UB = re.compile(r"\b(ub|vec)\b")
_STRIDES = re.compile(r"strided<\[([^\]]*)\]")
_OFFSET = re.compile(r"offset\s*:\s*(\?|-?\d+)")


def mnemonic(op: Op) -> str:
    return op.name.removeprefix("pto.")


def written_mask_width(type_: Type) -> int | None:
    return MASK_WIDTHS.get("".join(type_.params))


def mask_width(mask: Value) -> int:
    width = written_mask_width(mask.type)
    if width is None:
        raise InputError(f"there is no type {mask.type}", mask.location, "use b8, b16 or b32")
    return width


def is_in_ub(type_: Type) -> bool:
    """Of a pointer or a memref. The address space of UB is also called `vec`."""
    return any(_UB.search(param) for param in type_.params)


def is_in_gm(type_: Type) -> bool:
    """Whether a pointer or a memref names global memory."""
    return any("gm" in param for param in type_.params)


def written_strides(memref: Type) -> list[int | None] | None:
    """None for a memref without a layout, which is row-major; an entry of None is dynamic."""
    written = _STRIDES.search(" ".join(memref.params))
    if written is None:
        return None
    return [None if text == "?" else int(text) for text in re.findall(r"-?\d+|\?", written[1])]


def written_offset(memref: Type) -> int | None:
    """How many elements past its buffer's start a strided memref begins; None if dynamic."""
    written = _OFFSET.search(" ".join(memref.params))
    if written is None:
        return 0
    return None if written[1] == "?" else int(written[1])
