"""The ops of `arith` that carry more than operands."""

from __future__ import annotations

from planner.ir.attributes import Opaque
from planner.ir.dialects.view import View
from planner.ir.numbers import Number, dense_values
from planner.ir.ops import Op

PREDICATES = {
    "arith.cmpi": ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"),
    "arith.cmpf": (
        *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
        *("ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"),
    ),
}
ROUNDINGS = ("to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away")
"""The `roundingmode` of `arith.truncf`. Like predicates, the generic form numbers them."""
CASTS = frozenset(
    f"arith.{name}"
    for name in (
        *("bitcast", "extf", "extsi", "extui", "fptosi", "fptoui", "index_cast", "index_castui"),
        *("sitofp", "truncf", "trunci", "uitofp"),
    )
)
FLAGS = {"fastmath": "fastmath", "overflowFlags": "overflow"}
"""Attributes that hold a set of flags, with the keyword of each in the custom form."""


class Constant(View):
    NAMES = ("arith.constant",)

    @property
    def scalar(self) -> Number | None:
        """None for a constant that is not one number."""
        value = self.op.attributes["value"]
        return value if isinstance(value, Number) else None

    @property
    def elements(self) -> list[Number]:
        """In row-major order. One element stands for a splat, or is the scalar."""
        if self.scalar is not None:
            return [self.scalar]
        element = self.op.result.type.scalar
        return dense_values(self.op.attributes["value"], element, self.op.location)


class Compare(View):
    NAMES = tuple(PREDICATES)

    @property
    def predicate(self) -> str:
        return str(self.op.attributes["predicate"])


def flags(op: Op, attribute: str) -> frozenset[str]:
    """For an attribute of `FLAGS`: `overflowFlags` may hold `nsw` and `nuw`."""
    written = op.attributes.get(attribute)
    words = written.case.split(",") if isinstance(written, Opaque) else ()
    return frozenset(word.strip() for word in words)


def rounding(op: Op) -> str:
    return str(op.attributes.get("roundingmode", ROUNDINGS[0]))
