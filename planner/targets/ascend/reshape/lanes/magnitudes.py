"""The greatest of some magnitudes, found on their bits.

With the sign bit clear, floats are ordered as their bits are, and every NaN lies above infinity.
So their maximum is the maximum of their bits, and a NaN still wins. Clearing low bits keeps that
order, so it can be done first, by the same `and` that takes the magnitude:

    max(abs(x)) & 0x7F800000     is     max(x & 0x7F800000)
"""

from __future__ import annotations

from collections.abc import Iterator

from planner.targets.ascend.reshape.lanes.bits import all_ones, trailing_zeros
from planner.targets.ascend.reshape.lanes.operators import MANTISSA_BITS, MASK, Operator, integer
from planner.targets.ascend.reshape.lanes.terms import (
    Term,
    apply,
    binary,
    constant,
    has_no_empty_group,
    select,
)

_REACH = 6  # Enough for a floor on a reduction of the maxima of eight vectors.


def plain_magnitude(term: Term, demanded: int) -> Iterator[Term]:
    """`abs(-x)` and `max(x, -x)` are `abs(x)`, of floats: +0 is the greater zero."""
    if term.element not in MANTISSA_BITS or term.kind not in ("abs", "max"):
        return
    for negated in term.operands:
        if negated.operator == Operator("neg", term.element):
            (a,) = negated.operands
            if term.kind == "abs" or a in term.operands:
                yield apply(Operator("abs", term.element), a)


def exponent_first(term: Term, demanded: int) -> Iterator[Term]:
    if term.kind != "and" or term.element == MASK or not term.operands[1].constant:
        return
    magnitude = all_ones(term.width - 1)
    kept = term.operands[1].constant & magnitude
    keeps_order = kept and kept | all_ones(trailing_zeros(kept)) == magnitude
    if keeps_order and (found := high_bits(term.operands[0], trailing_zeros(kept))):
        yield found


def high_bits(term: Term, cleared: int, reach: int = _REACH) -> Term | None:
    """A term with `cleared` low bits zero, if it is surely a magnitude, with no float op left."""
    width, kept = term.width, all_ones(term.width - 1) & ~all_ones(cleared)
    is_magnitude = term.bits.signed[0] >= 0
    if term.constant is not None:
        return constant(term.constant & kept, width, term.lanes) if is_magnitude else None
    # Part of a mantissa would not tell every NaN from infinity.
    if not reach or not term.operands or 0 < cleared < MANTISSA_BITS.get(term.element, 0):
        return None
    first, last = term.operands[0], term.operands[-1]
    match term.kind:
        case "abs" if term.element in MANTISSA_BITS:
            return binary("and", first, kept)
        case "and" if is_magnitude and last.constant is not None:
            return binary("and", first, last.constant & kept)
        case "max" | "select":
            a, b = (high_bits(operand, cleared, reach - 1) for operand in term.operands[-2:])
            if a and b:
                return binary("max", a, b) if term.kind == "max" else select(first, a, b)
        case "reduce_max" if has_no_empty_group(term):
            if a := high_bits(first, cleared, reach - 1):
                return apply(Operator(term.kind, integer(width)), a, last, lanes=term.lanes)
        case "convert" if term.operator.widens_float and term.operator.source == "bf16":
            # A bf16 is the high half of an f32, and with no mantissa it is never a NaN.
            if cleared and (a := high_bits(first, cleared - 16, reach - 1)):
                return term.on([a])
    return None
