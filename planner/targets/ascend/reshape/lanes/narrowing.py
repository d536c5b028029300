"""Does exact ops on the narrow values that their operands were widened from.

    max(abs(widen(x)), widen(y))     is     widen(max(abs(x), y))

Widening a float changes no number and keeps the order, the sign of a zero and what is a NaN. The
low bits of a wrapping or bitwise op depend only on the low bits of its operands. Any other integer
op is exact in a narrow type that holds its operands.
"""

from __future__ import annotations

from collections.abc import Iterator

from planner.targets.ascend.reshape.lanes.bits import all_ones, is_within, limits
from planner.targets.ascend.reshape.lanes.casts import saturated
from planner.targets.ascend.reshape.lanes.magnitudes import high_bits
from planner.targets.ascend.reshape.lanes.operators import (
    BITWISE,
    EXTREMES,
    MANTISSA_BITS,
    REDUCTIONS,
    WRAPPING,
    Operator,
    exact_bits,
    float_of,
    integer,
    is_integer,
    is_signed,
)
from planner.targets.ascend.reshape.lanes.terms import (
    Term,
    apply,
    binary,
    constant,
    converted,
    has_no_empty_group,
    resized,
)

HALVES = ("f16", "bf16")
# How many ops are followed back to a widening. A longer chain is narrowed piece by piece.
_REACH = 6
_BF16_MINUS_INFINITY = 0xFF80


def narrow_floats(term: Term, demanded: int) -> Iterator[Term]:
    operator = term.operator
    for half in HALVES:
        if term.kind == "cmp":
            yield _narrow_mask(term, half, _REACH)
        elif term.kind != "convert":
            if term.width == 32 and (narrow := as_half(term, half)):
                yield converted(narrow, half, "f32")
        elif operator.source == "f32" and (narrow := as_half(term.operands[0], half)):
            # Saturation would change an infinity and a NaN.
            if term.element == half and (not operator.saturate or narrow.span(half).is_finite):
                yield narrow
            elif is_integer(term.element) and operator.saturate:
                yield saturated(narrow, half, term.element, operator.rounding) or term


def as_half(term: Term, half: str, reach: int = _REACH) -> Term | None:
    """The f16 or bf16 that widens to this f32, if no op but exact ones leads to it."""
    if term.constant is not None:
        bits = exact_bits(float_of(term.constant, "f32"), half)
        return None if bits is None else constant(bits, 16, term.lanes)
    if term.kind == "convert":
        is_widened = term.operator.widens_float and term.operator.source == half
        return term.operands[0] if is_widened else None
    only_moves = term.kind in ("select", "broadcast")
    if not reach or not term.operands or not (only_moves or term.element == "f32"):
        return None
    operands = []
    for operand in term.operands:
        narrow = (_narrow_mask if operand.width == 1 else as_half)(operand, half, reach - 1)
        if narrow is None:
            return None
        operands.append(narrow)
    if term.kind in REDUCTIONS and half == "bf16":
        return _greatest_bf16(term, *operands)
    return apply(term.operator._replace(element=half), *operands, lanes=term.lanes)


def _narrow_mask(mask: Term, half: str, reach: int) -> Term:
    if mask.kind == "cmp" and mask.operator.source == "f32":
        a, b = (as_half(operand, half, reach) for operand in mask.operands)
        if a and b:
            return apply(mask.operator._replace(source=half), a, b)
    return mask


def _greatest_bf16(reduction: Term, a: Term, mask: Term) -> Term | None:
    """A5 reduces no bf16, but magnitudes can be reduced as integers."""
    bits = high_bits(a, 0) if reduction.kind == "reduce_max" else None
    if bits is None:
        return None
    if has_no_empty_group(reduction):
        return apply(Operator("reduce_max", "ui16"), bits, mask, lanes=reduction.lanes)
    # An empty group gives the least si16, and -inf lies between that and every magnitude.
    greatest = apply(Operator("reduce_max", "si16"), bits, mask, lanes=reduction.lanes)
    return binary("max", greatest, _BF16_MINUS_INFINITY, signed=True)


def narrow_integers(term: Term, demanded: int) -> Iterator[Term]:
    if term.kind == "convert" and is_integer(term.operator.source):
        yield from _narrow_source(term)
    elif is_integer(term.element):
        for width in (width for width in (8, 16) if width < term.width):
            signs = [False] if demanded <= all_ones(width) else _signs_that_fit(term, width)
            if signs and (narrow := low_bits(term, width)):
                yield resized(narrow, term.width, signed=signs[0])


def _narrow_source(term: Term) -> Iterator[Term]:
    (a,), signed = term.operands, is_signed(term.operator.source)
    for width in (width for width in (8, 16) if width < a.width):
        if (narrow := low_bits(a, width)) is None:
            continue
        if term.operator.truncates and width >= term.width:
            yield resized(narrow, term.width)
        for sign in (False, True):
            if term.element in MANTISSA_BITS and is_within(
                a.bits.range(signed), limits(width, sign)
            ):
                yield _as_float(narrow, integer(width, sign), term.element) or term


def _as_float(a: Term, source: str, element: str) -> Term | None:
    """By casts that A5 has and that do not round."""
    if (source, element) == ("si16", "f32"):
        return converted(a, source, element)
    if a.width == 8 and element in ("f16", "f32"):
        half = converted(a, source, "f16")
        return half if element == "f16" else converted(half, "f16", "f32")
    return None


def _signs_that_fit(term: Term, width: int) -> list[bool]:
    """The extensions, by zeros or by the sign, that give a term back from its low bits."""
    return [sign for sign in (False, True) if is_within(term.bits.signed, limits(width, sign))]


def low_bits(term: Term, width: int, reach: int = _REACH) -> Term | None:
    """A term truncated, if that takes no truncation: all it comes from was that narrow."""
    if term.constant is not None:
        return constant(term.constant, width, term.lanes)
    if not reach or not term.operands or not is_integer(term.element):
        return None
    first, signed = term.operands[0], is_signed(term.element)
    if term.operator.extends:
        return resized(first, width, signed=signed) if first.width <= width else None
    if term.kind == "shr" and width == 16 and (found := _from_high_half(term)):
        return found
    if width == 8 and term.kind in ("mul", *REDUCTIONS):  # A5 has neither on bytes.
        return None
    if term.kind in ("shl", "shr") and (term.count is None or term.count >= width):
        return None
    data = [operand for operand in term.operands if operand.width > 1]
    if term.kind in (*WRAPPING, *BITWISE, "shl", "select", "broadcast"):
        signs = [False]
    elif term.kind in (*EXTREMES, "abs", "shr") or (
        term.kind in REDUCTIONS and has_no_empty_group(term)
    ):
        ranges = [operand.bits.range(signed) for operand in data]
        signs = [s for s in (False, True) if all(is_within(r, limits(width, s)) for r in ranges)]
    else:
        return None
    operands = []
    for operand in term.operands:
        narrow = low_bits(operand, width, reach - 1) if operand in data else operand
        if narrow is None or not signs:
            return None
        operands.append(narrow)
    operator = term.operator._replace(element=integer(width, signs[0]))
    return apply(operator, *operands, lanes=term.lanes)


def _from_high_half(shift: Term) -> Term | None:
    """A bf16 that is no NaN is the high half of the f32 that it widens to."""
    wide, count = shift.operands[0], shift.count
    if not wide.operator.widens_float or wide.operator.source != "bf16" or (count or 0) < 16:
        return None
    (half,) = wide.operands
    if count is None or half.bits.maybe_ones & all_ones(MANTISSA_BITS["bf16"]):
        return None
    return binary("shr", half, count - 16, signed=is_signed(shift.element))


def narrow_truncation(term: Term, demanded: int) -> Iterator[Term]:
    """What is widened only to be truncated is not widened at all."""
    if term.operator.truncates:
        yield from _narrow_source(term)
