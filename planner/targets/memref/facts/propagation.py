"""Follows the patterns of integers and masks through `arith` ops."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from planner.algebra.integers import Integer
from planner.algebra.proofs import is_natural
from planner.ir import Op, Value
from planner.ir.dialects import arith
from planner.ir.dialects.triton import lanes_of
from planner.ir.types import I1
from planner.targets.memref.facts.indices import ONE, ZERO, Indices
from planner.targets.memref.facts.patterns import Digit, Lanes, Mask, Pattern, Term, Wrap
from planner.targets.memref.facts.scalars import fits, is_exact, signed_range

_LONGEST_SHIFT = 30


def pattern_of(op: Op, operands: Sequence[Pattern | None], indices: Indices) -> Pattern | None:
    """Of an elementwise op's result; None if nothing is known of it."""
    name, shape, element = (
        op.name.removeprefix("arith."),
        lanes_of(op.result.type),
        op.result.type.scalar,
    )
    match operands:
        case [Mask() as a, Mask() as b] if name == "andi":
            return a.both(b, indices)
        case [Lanes() as a, Lanes() as b] if name == "cmpi":
            return _compare(indices, arith.Compare(op).predicate, a, b, shape)
        case [Lanes() as a, Lanes() as b]:
            found = _combine(indices, op, a, b, shape)
        case [Lanes() as a] if name in ("extsi", "index_cast"):
            found = a
        case [Lanes() as a] if name in ("extui", "index_castui"):
            found = a if _is_natural(a, shape) else None
        case [Lanes() as a] if name == "trunci":
            found = a if fits(_any_lane(a, shape), element) else None
        case _:
            return None
    if found is None or element == I1:
        return None
    return found if is_exact(_any_lane(found, shape), element) else None


def _any_lane(lanes: Lanes, shape: Sequence[int]) -> Integer:
    """A polynomial that covers the value of every lane."""
    total = lanes.offset
    for stride, size in zip(lanes.strides, shape, strict=True):
        total += stride * Integer.unknown("lane", low=0, high=size - 1)
    for term in lanes.terms:
        value = Integer.unknown("term")
        if isinstance(term.source, Digit):
            value = Integer.unknown("digit", low=0, high=term.source.extent - 1)
        elif isinstance(term.source, Value):
            low, high = signed_range(term.source.type.scalar)
            value = Integer.unknown("term", low=low, high=high)
        total += term.factor * value
    return total


def _is_natural(lanes: Lanes, shape: Sequence[int]) -> bool:
    return is_natural(_any_lane(lanes, shape))


def _combine(indices: Indices, op: Op, a: Lanes, b: Lanes, shape: Sequence[int]) -> Lanes | None:
    name = op.name.removeprefix("arith.")
    if name == "addi":
        return a + b
    if name == "subi":
        return a + b * -1
    # The rest need one number for all lanes on the right, and at best a constant.
    if name in ("muli", "andi") and not a.axes and (b.axes or b.offset.constant is None):
        a, b = b, a
    if b.axes:
        return None
    name, right = _without_bit_tricks(name, b.offset)
    if name == "muli":
        return a * right
    if name not in ("divsi", "divui", "remsi", "remui") or a.terms or len(a.axes) != 1:
        return None
    if name.endswith("ui") and not (_is_natural(a, shape) and is_natural(right)):
        return None
    origin = f"%{op.result.name} comes from {op.name}"
    return _divide(indices, a, right, shape, origin, remainder=name.startswith("rem"))


def _without_bit_tricks(name: str, right: Integer) -> tuple[str, Integer]:
    """A shift as a product or a quotient, and `x & 7` as a remainder."""
    number = right.constant
    if number is None or number < 0:
        return name, right
    if name in ("shli", "shrsi", "shrui") and number <= _LONGEST_SHIFT:
        return "muli" if name == "shli" else "divui", Integer(1 << number)
    if name == "andi" and (number + 1).bit_count() == 1:
        return "remui", Integer(number + 1)
    return name, right


def _divide(
    indices: Indices, a: Lanes, divisor: Integer, shape: Sequence[int], origin: str, remainder: bool
) -> Lanes | None:
    """`a` is a range along one axis."""
    (axis,), rank = a.axes, len(shape)
    size, step, number = shape[axis], a.strides[axis], divisor.constant
    if step.constant is None or step.constant < 1 or number == 0:
        return None
    if is_natural(a.offset):
        if is_natural(divisor - a.offset - step * (size - 1) - 1):
            # The range ends below the divisor.
            return a if remainder else Lanes.uniform(ZERO, rank)
        if step == 1 and all(indices.is_multiple(x, size) for x in (a.offset, divisor)):
            # The range is one of the blocks that the divisor is made of.
            if remainder:
                return replace(a, offset=indices.remainder(a.offset, divisor))
            if is_natural(divisor):
                return Lanes.uniform(indices.quotient(a.offset, divisor), rank)
        nests = step == 1 and number and number > 0 and size % number == 0
        if number and nests and indices.is_multiple(a.offset, number):
            # The range is made of whole blocks of the divisor.
            digit = Digit(1, number) if remainder else Digit(number, size // number)
            start = ZERO if remainder else indices.quotient(a.offset, divisor)
            terms = (Term(digit, (axis,), origin=origin),) if digit.extent > 1 else ()
            return replace(Lanes.uniform(start, rank), terms=terms)
    if not remainder:
        return None
    return Lanes.of(Term(Wrap(a.offset, step, divisor), (axis,), origin=origin), rank)


def _compare(
    indices: Indices, predicate: str, a: Lanes, b: Lanes, shape: Sequence[int]
) -> Mask | None:
    """A box, where the difference of the sides changes by a constant step along one axis."""
    if predicate in ("eq", "ne"):
        return None
    if predicate.startswith("u") and not (_is_natural(a, shape) and _is_natural(b, shape)):
        return None
    # Every relation becomes `slack >= 0`.
    slack = a + b * -1 if predicate.endswith(("gt", "ge")) else b + a * -1
    if predicate.endswith(("gt", "lt")):
        slack = replace(slack, offset=slack.offset - 1)
    if _is_natural(slack, shape):
        return Mask.full(shape)
    if slack.terms or len(slack.axes) != 1:
        return None
    (axis,) = slack.axes
    step = slack.strides[axis].constant
    if step is None:
        return None
    # The first lane at which the slack has changed its sign.
    distance = indices.maximum(-slack.offset if step > 0 else slack.offset + ONE, ZERO)
    edge = indices.quotient(distance + abs(step) - 1, Integer(abs(step)))
    edge = indices.clamp(edge, shape[axis])
    if step > 0:
        return Mask.full(shape).with_bounds(axis, low=edge)
    return Mask.full(shape).with_bounds(axis, high=edge)
