"""Follows integer lanes that are constant, or constant but for one scalar added to all."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from planner.targets.ascend.facts.data import Datum, Known
from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.machine import is_integer, signless, unsigned
from planner.targets.ascend.hardware.scalars import Scalar
from planner.targets.ascend.hardware.trees import Ref
from planner.targets.ascend.layouts.constants import constant_vector
from planner.targets.ascend.layouts.lanes import UNDEFINED, Flags, Ints, Layout
from planner.targets.ascend.rules.arithmetic import Operation

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "neg": operator.neg,
    "max": np.maximum,
    "min": np.minimum,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "select": np.where,
}


def as_numbers(lanes: Ints, width: int, signed: bool) -> Ints:
    half = 1 << (8 * width - 1) if signed else 0
    numbers: Ints = (lanes + half) % (1 << 8 * width) - half
    return numbers


def fold(operation: Operation, data: Sequence[Datum], mask: Datum | None) -> Known | Flags | None:
    """The result's lanes, or its pattern if it is a mask; None unless they are known."""
    if any(d.known is None and d.pattern is None for d in data) or (mask and mask.pattern is None):
        return None
    kind, width = operation.kind, data[-1].width
    if operation.element is not None and not is_integer(operation.element):
        return None
    if any(datum.known and datum.known.offset for datum in data):
        return None if mask or len(data) != 2 else _with_offset(kind, data[0], data[1])
    values = [
        as_numbers(d.known.lanes, width, operation.signed) if d.known else d.pattern for d in data
    ]
    counts = np.asarray(values[-1])
    if kind in ("shl", "shr") and not ((counts >= 0) & (counts < 8 * width)).all():
        return None
    function = getattr(operator, operation.predicate) if kind == "cmp" else _FUNCTIONS.get(kind)
    if function is None:
        return None
    result = function(*values)
    if mask is not None:
        result = result * mask.pattern
    return result if result.dtype == bool else Known(result % (1 << 8 * width))


def _with_offset(kind: str, first: Datum, second: Datum) -> Known | None:
    a, b, modulus = first.known, second.known, 1 << 8 * first.width
    if a is None or b is None:
        return None
    zero = Scalar.of(0, signless(first.width))
    if kind in ("add", "sub"):
        function = _FUNCTIONS[kind]
        offset = function(a.offset or zero, b.offset or zero)
        return Known(function(a.lanes, b.lanes) % modulus, offset)
    if kind == "mul" and a.offset is None:
        a, b, second = b, a, first
    if kind in ("mul", "shl") and a.offset and b.offset is None and second.count == 1:
        factor = int(b.lanes[0]) if kind == "mul" else 1 << min(int(b.lanes[0]), 32)
        return Known(a.lanes * (factor % modulus) % modulus, a.offset * factor)
    return None


def known_registers(datum: Datum, known: Known, layout: Layout) -> list[Ref | None]:
    """A known value's registers, built without its operands."""
    width, living = datum.width, datum.living(layout)
    rows = np.append(known.lanes[datum.first], UNDEFINED)[living.rows]
    registers: list[Ref | None] = []
    for row, used in zip(rows, living.occupied, strict=True):
        register = constant_vector(row, width) if used else None
        if register is not None and known.offset is not None:
            lanes = np.flatnonzero(row >= 0)
            starts = (row[lanes] - lanes) % (1 << 8 * width)
            if (starts == starts[0]).all():
                register = isa.ramp((known.offset + int(starts[0])).ref, unsigned(width))
            else:
                register = isa.with_scalar("vadds", unsigned(width), register, known.offset.ref)
        registers.append(register)
    return registers
