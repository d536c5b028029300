"""Rules that drop or merge conversions, and the clamps that a saturating one makes needless."""

from __future__ import annotations

import math
from collections.abc import Iterator

from planner.targets.ascend.reshape.lanes.bits import all_ones, is_within, limits
from planner.targets.ascend.reshape.lanes.operators import (
    EXTREMES,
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
    resized,
)
from planner.targets.ascend.reshape.lanes.transfer import saturation_limits

_MOST_CLAMPS = 4  # Two on each side.


def plain_resize(term: Term, demanded: int) -> Iterator[Term]:
    """Of integers: saturation that cannot happen, a sign that is not seen, two casts in one."""
    if term.kind != "convert" or not (
        is_integer(term.element) and is_integer(term.operator.source)
    ):
        return
    (a,), signed = term.operands, is_signed(term.operator.source)
    if term.operator.saturate:
        if is_within(a.bits.range(signed), limits(term.width, is_signed(term.element))):
            yield resized(a, term.width, signed=signed)
        return
    if signed and (a.bits.signed[0] >= 0 or demanded <= all_ones(a.width)):
        yield resized(a, term.width)
    if not a.operator.resizes:
        return
    (origin,), was_signed = a.operands, is_signed(a.operator.source)
    if demanded <= all_ones(a.width) or (a.operator.extends and (signed or not was_signed)):
        yield resized(origin, term.width, signed=was_signed)
    elif a.operator.truncates:
        if is_within(origin.bits.range(signed), limits(a.width, signed)):
            yield resized(origin, term.width, signed=signed)
        elif not signed:
            yield binary("and", resized(origin, term.width), all_ones(a.width))


def needless_clamp(term: Term, demanded: int) -> Iterator[Term]:
    if term.kind == "convert" and term.operator.saturate:
        yield term.on([_unclamped(term.operands[0], term.operator.source, term.element)])


def _unclamped(term: Term, source: str, result: str, reach: int = _MOST_CLAMPS) -> Term:
    """Without the bounds at or beyond which a cast to `result` saturates anyway.

    Such a bound changes only lanes that saturate with it and without it, and it keeps a NaN.
    """
    if not reach or term.kind not in EXTREMES or term.element != source:
        return term
    inner, bound = _unclamped(term.operands[0], source, result, reach - 1), term.operands[1]
    if is_integer(source):
        low, high = map(float, bound.bits.range(is_signed(source)))
    elif bound.span(source).may_be_nan:
        return term.on([inner, bound])
    else:
        low, high, _ = bound.span(source)
    least, greatest = saturation_limits(result)
    is_needless = high <= least if term.kind == "max" else low >= greatest
    return inner if is_needless else term.on([inner, bound])


def clamp_after_narrowing(term: Term, demanded: int) -> Iterator[Term]:
    """A cast keeps the order, so a bound that it does not round can follow it."""
    operator, clamp = term.operator, term.operands[0]
    if term.kind != "convert" or clamp.kind not in EXTREMES or clamp.element != operator.source:
        return
    a, bound = clamp.operands
    keeps_order = operator.saturate or not is_integer(term.element)
    if is_integer(operator.source) or bound.constant is None or not keeps_order:
        return
    number = float_of(bound.constant, operator.source)
    # Saturation makes +0 of a NaN, which the bound then has to leave as it is.
    keeps_zero = bound.constant == 0 or (number < 0 if clamp.kind == "max" else number > 0)
    bits = exact_bits(number, term.element) if math.isfinite(number) else None
    if bits is not None and (keeps_zero or not operator.saturate):
        narrow_bound = constant(bits, term.width, term.lanes)
        yield apply(Operator(clamp.kind, term.element), term.on([a]), narrow_bound)


def float_to_narrow_integer(term: Term, demanded: int) -> Iterator[Term]:
    """A float that is rounded to an integer and then narrowed saturates to the narrow type at once.

    The narrowing either saturates too, or truncates numbers that fit.
    """
    if term.kind != "convert" or not is_integer(term.element):
        return
    (whole,), source = term.operands, term.operands[0].operator.source
    is_rounding = whole.kind == "convert" and is_signed(whole.element) and not is_integer(source)
    if not is_rounding or not is_integer(term.operator.source) or term.width >= whole.width:
        return
    # Without saturation, a range is known only where nothing wraps.
    fitting = [s for s in (True, False) if is_within(whole.bits.signed, limits(term.width, s))]
    results = [] if term.operator.saturate else [integer(term.width, s) for s in fitting]
    if term.operator.saturate and whole.operator.saturate and is_signed(term.operator.source):
        results = [term.element]
    for result in results:
        number = _unclamped(whole.operands[0], source, result)
        if found := saturated(number, source, result, whole.operator.rounding):
            yield found


def saturated(a: Term, source: str, result: str, rounding: str) -> Term | None:
    """A float as an integer of 8 or 16 bits, if A5 has a way.

    It has no cast from f32 to a byte. Rounding to odd keeps a number on its side of every value
    whose last bit is even, and in f16 those include each multiple of a half up to 256. So the
    second rounding gives what one alone would.
    """
    if rounding not in "RAFCZ":
        return None
    if source == "f32" and result in ("si8", "ui8"):
        a, source = converted(a, "f32", "f16", "O", saturate=True), "f16"
    if (source, result) in (("f32", "si16"), ("f16", "si16"), ("f16", "si8"), ("f16", "ui8")):
        return converted(a, source, result, rounding, saturate=True)
    return None
