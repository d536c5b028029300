"""Follows the patterns of integers and masks through `arith` ops.

A sum or a product has the low bits of its pattern, whatever wraps. An op that reads the high bits
first makes its operands exact with `held`: the first lane is wrapped as the source wraps it, and
if later lanes may then wrap still, the pattern has a doubt. A doubted mask is a box only for an
access whose address has the same sum, because that leaves its buffer where the sum wraps.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from planner.algebra.integers import Integer
from planner.algebra.proofs import is_natural
from planner.analysis import wrapping
from planner.ir import Op, Type
from planner.ir.dialects import arith
from planner.ir.dialects.triton import lanes_of
from planner.ir.types import I1
from planner.targets.memref.facts.indices import ONE, ZERO, Indices
from planner.targets.memref.facts.patterns import Digit, Lanes, Mask, Part, Pattern, Term, Wrap
from planner.targets.memref.facts.scalars import fits, may_be_offset

_DIVISIONS = ("divsi", "divui", "remsi", "remui")
_LONGEST_SHIFT = 30  # 2^30 is the largest power of two that an i32 holds.
_SHORTEST_RUN = 4  # Shorter runs are no faster than a gather.


def pattern_of(op: Op, operands: Sequence[Pattern | None], indices: Indices) -> Pattern | None:
    """Of an elementwise op's result; None if nothing is known of it."""
    name, shape = op.name.removeprefix("arith."), lanes_of(op.result.type)
    element = op.result.type.scalar

    def exact(lanes: Lanes) -> Lanes:
        return held(indices, lanes, op.operands[0].type)

    match operands:
        case [Mask() as a, Mask() as b] if name == "andi":
            return a.both(b, indices)
        case [Lanes() as a, Lanes() as b] if name == "cmpi":
            return _compare(indices, arith.Compare(op).predicate, exact(a), exact(b), shape)
        case [Lanes() as a, Lanes() as b]:
            found = _combine(indices, op, a, b, shape)
        case [Lanes() as a] if name in ("extsi", "index_cast", "trunci"):
            is_narrowed = (element.bits or 64) < (op.operands[0].type.scalar.bits or 64)
            if is_narrowed and not fits(_any_lane(a, shape), element):
                return None
            found = a if is_narrowed else exact(a)
        case [Lanes() as a] if name in ("extui", "index_castui"):
            found = exact(a) if _is_natural(exact(a), shape) else None
        case _:
            return None
    if found is None or element == I1:
        return None
    return found if may_be_offset(_any_lane(found, shape), element) else None


def held(indices: Indices, lanes: Lanes, type_: Type) -> Lanes:
    """What a tensor or a scalar of the type holds, if its low bits are those of `lanes`."""
    shape, element = lanes_of(type_), type_.scalar
    if fits(_any_lane(lanes, shape), element):
        return lanes
    wrapped = replace(lanes, offset=indices.wrapped(lanes.offset, element))
    if not lanes.axes or fits(_any_lane(wrapped, shape), element):
        return wrapped
    # Beside terms, the offset is no lane's value, and may pass the type's range though none does.
    nearest = lanes if lanes.terms else wrapped
    return replace(nearest, doubts=lanes.doubts | {indices.origins(lanes.scalars)})


def _any_lane(lanes: Lanes, shape: Sequence[int]) -> Integer:
    """A polynomial that covers the value of every lane."""
    total = lanes.offset
    for stride, size in zip(lanes.strides, shape, strict=True):
        total += stride * Integer.unknown("lane", low=0, high=size - 1)
    for term in lanes.terms:
        total += term.factor * _any_value(term)
    return total


def _any_value(term: Term) -> Integer:
    match term.source:
        case Digit(_, extent):
            return Integer.unknown("digit", low=0, high=extent - 1)
        case Wrap(start, _, modulus, overflows):
            largest = max(1, *map(abs, modulus.bounds())) - 1
            is_positive = overflows is None and is_natural(start) and is_natural(term.source.step)
            return Integer.unknown("rest", low=0 if is_positive else -largest, high=largest)
        case Part(divisor=divisor, is_remainder=is_remainder, largest=high):
            least, most = divisor.bounds()
            if is_remainder:
                return Integer.unknown("rest", low=0, high=min(high, max(1, -least, most) - 1))
            if least > 0:
                high //= int(least)
            return Integer.unknown("part", low=0 if least >= 0 else -high, high=high)
        case source:
            return wrapping.any_of("term", source.type.scalar)


def _is_natural(lanes: Lanes, shape: Sequence[int]) -> bool:
    return not lanes.doubts and is_natural(_any_lane(lanes, shape))


def _combine(indices: Indices, op: Op, a: Lanes, b: Lanes, shape: Sequence[int]) -> Lanes | None:
    name = op.name.removeprefix("arith.")
    if name == "addi":
        return a + b
    if name == "subi":
        return a + b * -1
    # The rest need one number for all lanes on the right, and at best a constant.
    if name in ("muli", "andi") and not a.axes and (b.axes or b.offset.constant is None):
        a, b = b, a
    if b.axes or (b.doubts and name != "muli"):
        return None
    name, right = _without_bit_tricks(name, b.offset)
    if name == "muli":
        return replace(a * right, doubts=a.doubts | b.doubts)
    # What is known of a scalar's quotient comes from `scalars.py`.
    if name not in _DIVISIONS or not shape or len(a.axes) > 1 or a.doubts or right == 0:
        return None
    element = op.result.type.scalar
    a, right = held(indices, a, op.result.type), indices.wrapped(right, element)
    if name.endswith("ui") and not (_is_natural(a, shape) and is_natural(right)):
        return None
    origin = f"%{op.result.name} comes from {op.name}"
    remainder = name.startswith("rem")
    if not a.axes:
        divide = indices.remainder if remainder else indices.truncated_quotient
        return None if a.terms else Lanes.uniform(divide(a.offset, right), len(shape))
    (axis,) = a.axes
    step = a.strides[axis].constant
    if step is None:
        return None
    is_range = not a.terms and step > 0
    is_natural_range = is_range and _is_natural(a, shape)
    if is_natural_range and (regular := _divide(indices, a, right, shape, origin, remainder)):
        return regular
    run, slope = _runs(indices, a, right, shape)
    if is_range and remainder:
        wrap = Wrap(a.offset, Integer(step), right, element if a.doubts else None, run)
        return Lanes.of(Term(wrap, (axis,), origin=origin), len(shape))
    if run == 1:
        return None
    largest = int(min(_any_lane(a, shape).bounds()[1], wrapping.limits(element)[1]))
    part = Part(a.moved((axis,), shape), right, remainder, run, slope if remainder else 0, largest)
    return Lanes.of(Term(part, (axis,), origin=origin), len(shape))


def _runs(indices: Indices, a: Lanes, divisor: Integer, shape: Sequence[int]) -> tuple[int, int]:
    """The length of the groups of lanes that have one quotient, and the slope of `a` in them."""
    (axis,) = a.axes
    run = math.gcd(shape[axis], *(term.runs[0] for term in a.terms))
    slope = a.slope(axis)
    if slope == 1 and len(a.terms) + (a.strides[axis] != 0) == 1:
        # Each group starts at a multiple of its length, as each multiple of the divisor does.
        run = math.gcd(run, indices.divisor(a.offset), indices.divisor(divisor))
    elif slope != 0:
        return 1, 0
    is_worthwhile = run >= _SHORTEST_RUN and _is_natural(a, shape)
    return (run, slope.constant or 0) if is_worthwhile else (1, 0)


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
    """`a` is a rising range along one axis, and not negative. None unless the result is regular."""
    (axis,), rank = a.axes, len(shape)
    size, step, number = shape[axis], a.strides[axis], divisor.constant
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
    return None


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
    full = Mask.full(shape)
    if slack.doubts:
        full = replace(full, doubts=slack.doubts, doubted=frozenset((*a.axes, *b.axes)))
    return full.with_bounds(axis, low=edge) if step > 0 else full.with_bounds(axis, high=edge)
