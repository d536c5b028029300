"""Views of the `spyreop` dialect, alike for custom and generic form."""

from __future__ import annotations

from planner.errors import InputError
from planner.ir import Op
from planner.ir.attributes import Opaque
from planner.ir.numbers import scalar_value

COUNT, EPS = "planner.count", "planner.eps"
STATISTICS = ("spyreop.exx2", "spyreop.exx2_fused", "spyreop.exx2_zeromean_fused")
PREDICATES = {
    "eq": "equal",
    "ne": "notequal",
    "gt": "greaterthan",
    "ge": "greaterequal",
    "lt": "lesserthan",
    "le": "lesserequal",
}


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
