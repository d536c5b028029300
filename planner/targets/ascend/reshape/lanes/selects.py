"""Rules for selects, and for the maximum or minimum of selects."""

from __future__ import annotations

from collections.abc import Iterator

from planner.targets.ascend.reshape.lanes.bits import all_ones
from planner.targets.ascend.reshape.lanes.integers import surely_picked
from planner.targets.ascend.reshape.lanes.operators import EXTREMES, Operator, is_integer, is_signed
from planner.targets.ascend.reshape.lanes.terms import Term, apply, binary, is_maskable, select
from planner.targets.ascend.reshape.lanes.transfer import TRUE_WHEN

_LONGEST_CHAIN = 16  # Of selects: one for each vector of candidates in a search for an index.


def plain_select(term: Term, demanded: int) -> Iterator[Term]:
    if term.kind != "select":
        return
    mask, on, off = term.operands
    if mask.constant is not None or on is off:
        yield on if mask.constant else off
    if mask.kind == "not":
        yield select(mask.operands[0], off, on)
    if on.kind == "select" and on.operands[0] is mask:
        yield term.on([mask, on.operands[1], off])
    if off.kind == "select" and off.operands[0] is mask:
        yield select(mask, on, off.operands[2])
    if off.constant == 0 and is_maskable(on) and not on.operator.resizes:
        yield apply(term.operator._replace(is_mask_operand=True), mask, on, off)


def select_by_order(term: Term, demanded: int) -> Iterator[Term]:
    """`a < b ? a : b` is a minimum and `a < 0 ? -a : a` a magnitude, of integers.

    Neither is so of floats, because of NaNs and the two zeros.
    """
    if term.kind != "select" or term.operands[0].kind != "cmp":
        return
    mask, on, off = term.operands
    (a, b), element = mask.operands, mask.operator.source
    if not is_integer(element):
        return
    arms = (on if answer else off for answer in TRUE_WHEN[mask.operator.predicate])
    if_less, _, if_greater = arms  # Where they are equal, so are the arms of each case below.
    if a is not b and {if_less, if_greater} == {a, b}:
        yield apply(Operator("min" if if_less is a else "max", element), a, b)
    if b.constant == 0 and is_signed(element) and if_greater is a and _negates(if_less, a):
        yield apply(Operator("abs", element), a)


def _negates(term: Term, a: Term) -> bool:
    from_zero = term.kind == "sub" and term.operands[0].constant == 0
    return (term.kind == "neg" or from_zero) and is_integer(term.element) and term.operands[-1] is a


def rounded_up(term: Term, demanded: int) -> Iterator[Term]:
    """A field plus one if any bit below it is set, as an exponent is rounded up.

    With `low` for those bits, `x & low ? (x >> k) + 1 : x >> k` is `(x + low) >> k`.
    """
    if term.kind != "select" or term.operands[0].kind != "cmp":
        return
    mask, on, off = term.operands
    rest, zero = mask.operands
    if rest.kind != "and" or zero.constant != 0 or not is_integer(mask.operator.source):
        return
    _, field, raised = (on if answer else off for answer in TRUE_WHEN[mask.operator.predicate])
    is_raised = raised.kind == "add" and raised.operands[1].constant == 1
    shift, kept = _without_mask(field)
    if not is_raised or raised.operands[0] is not field or shift.kind != "shr" or not shift.count:
        return
    (x, kept_first), low = _without_mask(shift.operands[0]), all_ones(shift.count)
    if rest.operands[0] is x and rest.operands[1].constant == low:
        whole = binary("and", x, kept << shift.count & kept_first | low)
        # With the top bit clear, the sum cannot wrap, and the field holds no copy of a sign.
        if whole.bits.signed[0] >= 0 and field.bits.unsigned[1] <= all_ones(x.width) >> shift.count:
            yield binary("shr", binary("add", whole, low), shift.count)


def _without_mask(term: Term) -> tuple[Term, int]:
    """A term as another, and the bits that it keeps of that."""
    kept = term.operands[1].constant if term.kind == "and" else None
    return (term, all_ones(term.width)) if kept is None else (term.operands[0], kept)


def extreme_of_selects(term: Term, demanded: int) -> Iterator[Term]:
    """`min(m ? a : b, c)` is `m ? min(a, c) : min(b, c)`, where the ranges may decide both.

    So the least index among several vectors of matches is a chain of selects and no minimum.
    """
    if term.kind in EXTREMES:
        for chain, other in (term.operands, term.operands[::-1]):
            if chain.kind == "select" and (found := _decided(term, chain, other, _LONGEST_CHAIN)):
                yield found


def _decided(extreme: Term, chain: Term, other: Term, reach: int) -> Term | None:
    picked = surely_picked(extreme.kind, extreme.element, chain, other)
    if picked or chain.kind != "select" or not reach:
        return picked
    mask, *arms = chain.operands
    on, off = (surely_picked(extreme.kind, extreme.element, arm, other) for arm in arms)
    if on and not off:
        off = _decided(extreme, arms[1], other, reach - 1)
    elif off and not on:
        on = _decided(extreme, arms[0], other, reach - 1)
    return select(mask, on, off) if on and off else None
