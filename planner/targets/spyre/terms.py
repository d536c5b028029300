"""Elementwise ops in one vocabulary, whether a graph, a tensor op or a body spelled them."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from planner.ir import Function, Op, Type, Value
from planner.ir.attributes import NO_ATTRIBUTES, Attributes
from planner.targets.spyre.layouts.names import BOOL, F16, F32, element, lane_bits


@dataclass(frozen=True, eq=False)
class Term:
    """An element-wise op as patterns see it, or a reduction that a pattern may hold.

    `kind` is a graph op's name, or `widen`, `narrow`, `from_mask`, `to_mask` for a cast. A graph's
    `div`, `arith.divf`, `linalg.div` and `spyreop.realdiv` are all `Term(op, "div", (a, b), ...)`.
    """

    op: Op
    kind: str
    operands: tuple[Value, ...]
    count: int
    """How many elements it computes."""
    attrs: Attributes = NO_ATTRIBUTES
    can_stay: bool = False
    """The op is itself an instruction, so it may be left as it is written."""
    is_vector: bool = True
    """It runs on tensors or in a body, and is no plain scalar code."""
    is_wrapper: bool = False
    """A generic around one op. Its body computes it, so only a fusion needs the term."""


@dataclass
class Terms:
    """A function's terms by result, and the values that are one known number throughout.

    `uniform` values have one element everywhere, known or not, so they fit every layout. A function
    that `is_on_device` is written anew on device shapes, as a graph is; MLIR keeps its own types.
    """

    function: Function
    is_on_device: bool
    of: dict[Value, Term] = field(default_factory=dict)
    constants: dict[Value, float] = field(default_factory=dict)
    uniform: set[Value] = field(default_factory=set)

    def scalar_type(self, value: Value) -> Type:
        """As it is emitted. On the device bf16 is DL16 and a mask is a float."""
        if self.is_on_device and element(value).name in ("bf16", "i1"):
            return F32 if lane_bits(value) == 32 else F16
        return element(value)


def cast_kind(source: Value, result: Value) -> str:
    old, new = element(source), element(result)
    if (old == BOOL) != (new == BOOL):
        if new == BOOL:
            return "to_mask"
        return "from_mask" if new.is_float else "cast"
    if old.is_float and old.bits == 16 and new == F32:
        return "widen"
    return "narrow" if old == F32 and new.is_float and new.bits == 16 else "cast"


def cast_constant(number: float, source: Value, result: Value) -> float | None:
    """None where the result is best left to the device."""
    if not math.isfinite(number):
        return number if element(result).is_float else None
    if element(source).bits == 16:  # Round to DL16's 10 significant bits, ties away from zero.
        fraction, exponent = math.frexp(abs(number))
        number = math.copysign(math.ldexp(math.floor(fraction * 1024 + 0.5), exponent - 10), number)
    if element(result) == BOOL:
        return float(number != 0)
    if element(result).bits == 8:
        return None
    return number if element(result).is_float else float(int(number))
