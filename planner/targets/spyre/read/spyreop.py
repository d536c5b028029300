"""Views of the `spyreop` dialect, alike for custom and generic form."""

from __future__ import annotations

from collections.abc import Mapping

from planner.errors import InputError
from planner.ir import Op
from planner.ir.attributes import Opaque
from planner.ir.numbers import scalar_value

COUNT, EPS = "planner.count", "planner.eps"
STATISTICS = ("spyreop.exx2", "spyreop.exx2_fused", "spyreop.exx2_zeromean_fused")
ONLY_16_BITS = ("spyreop.gelu", "spyreop.softplus")
PREDICATES = {
    "eq": "equal",
    "ne": "notequal",
    "gt": "greaterthan",
    "ge": "greaterequal",
    "lt": "lesserthan",
    "le": "lesserequal",
}
REQUEST = "tts.spyre_op"
"""Triton's way to ask for an intrinsic by name, on whole tensors."""
# The intrinsics that can be asked for, but for `exx2`, and how many tensors each takes.
POINTWISE = {
    **dict.fromkeys(("exp", "sqrt", "rsqrt", "reciprocal", "sigmoid", "silu", "gelu"), 1),
    **dict.fromkeys(("realdiv", "layernormscale", "addi32toi32", "addi64toi64", "muli32toi32"), 2),
    "softplus": 1,
    "idx32toaddr": 3,
    "layernormnorm": 5,
}


def requested(op: Op) -> Op | None:
    """The `spyreop` op that a request stands for; None for any other op, or an unknown name.

    A region holds only a fallback for other back ends, so it is left out.
    """
    if op.name != REQUEST:
        return None
    name = op.attributes.get("name", next(iter(_words(op)), None))
    extra = op.attributes.get("extra_attrs", {})
    if not (isinstance(name, str) and isinstance(extra, Mapping)):
        raise InputError(f"{REQUEST} needs the name of an intrinsic", op.location)
    if name not in (*POINTWISE, "exx2"):
        return None
    counts = (1, 2) if name == "exx2" else (POINTWISE[name], 1)
    if (len(op.operands), len(op.results)) != counts:
        message = f"{name} takes {counts[0]} and gives {counts[1]} tensors"
        raise InputError(message, op.location)
    return Op(f"spyreop.{name}", op.operands, op.results, extra, location=op.location)


def reduced_axis(op: Op) -> int:
    """Of a request for `exx2`."""
    axis, rank = op.attributes.get("axis"), len(op.operands[0].type.shape)
    if not (isinstance(axis, int) and 0 <= axis < rank):
        raise InputError(f"exx2 needs an axis from 0 to {rank - 1}", op.location)
    return int(axis)


def _words(op: Op) -> tuple[object, ...]:
    return op.spelling.words if op.spelling else ()


def literal(op: Op, name: str, default: float | None = None) -> float:
    """The number after a keyword, as in `beta 1.0`, or the attribute of that name."""
    words = _words(op)
    found = words[words.index(name) + 1] if name in words[:-1] else op.attributes.get(name, default)
    if not isinstance(found, int | float):
        raise InputError(f"{op.name} needs a number for its {name}", op.location)
    return found


def constant(op: Op) -> float | None:
    """Of `spyreop.constant`; None where it is no number, or bits of an unknown encoding."""
    written = next(iter(_words(op)), op.attributes.get("value"))
    number = scalar_value(written, op.result.type)
    is_bits = isinstance(number, int) and op.result.type.is_float
    return number if isinstance(number, int | float) and not is_bits else None


def relation(op: Op) -> str:
    """Of `spyreop.compare`: `eq`, `lt` and so on."""
    written = str(next(iter(_words(op)), op.attributes.get("predicate")))
    for short, word in PREDICATES.items():
        if word == Opaque(written).case:
            return short
    raise InputError(f"{op.name} has no predicate {written}", op.location)
