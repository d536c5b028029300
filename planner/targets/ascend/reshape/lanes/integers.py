"""Rules that drop or merge integer ops, by the bits that are known and those that are demanded."""

from __future__ import annotations

from collections.abc import Iterator

from planner.targets.ascend.reshape.lanes.bits import all_ones
from planner.targets.ascend.reshape.lanes.demand import of_operands
from planner.targets.ascend.reshape.lanes.operators import EXTREMES, is_integer, is_signed
from planner.targets.ascend.reshape.lanes.terms import Term, binary, constant


def known_result(term: Term, demanded: int) -> Iterator[Term]:
    """Every demanded bit is known. That includes a comparison which the ranges decide."""
    if not demanded & ~(term.bits.zeros | term.bits.ones):
        yield constant(term.bits.ones, term.width, term.lanes)


def idle_op(term: Term, demanded: int) -> Iterator[Term]:
    if operand := _passed_on(term, demanded):
        yield operand


def idle_operand(term: Term, demanded: int) -> Iterator[Term]:
    """An op that does nothing for this use is passed over, though others may still need it."""
    wanted = zip(term.operands, of_operands(term, demanded), strict=True)
    yield term.on([_passed_on(operand, bits) or operand for operand, bits in wanted])


def _passed_on(term: Term, demanded: int) -> Term | None:
    """The operand that a term equals in the demanded bits, if there is one."""
    if not term.operands:
        return None
    a, b = term.operands[0], term.operands[-1]
    if term.kind in EXTREMES:
        return surely_picked(term.kind, term.element, a, b)
    if not is_integer(term.element):
        is_positive = term.kind == "abs" and (a.kind, a.element) == ("abs", term.element)
        return a if is_positive or (term.kind == "abs" and a.span(term.element).low > 0) else None
    if term.kind == "abs":
        return a if a.bits.range(is_signed(term.element))[0] >= 0 else None
    if term.count == 0 or (term.kind in ("and", "or") and a is b):
        return a
    for kept, other in ((a, b), (b, a)):
        match term.kind:
            case "and":
                changed = kept.bits.maybe_ones & ~other.bits.ones
            case "or":
                changed = other.bits.maybe_ones & ~kept.bits.ones
            case "xor":
                changed = other.bits.maybe_ones
            case "add" | "sub" if term.kind == "add" or kept is a:
                # A carry reaches every bit from the other's lowest upwards.
                changed = other.bits.maybe_ones | -other.bits.maybe_ones
            case _:
                return None
        if not changed & demanded:
            return kept
    return None


def surely_picked(kind: str, element: str, a: Term, b: Term) -> Term | None:
    """The operand that is the maximum, or the minimum, in every lane."""
    if a is b:
        return a
    for small, large in ((a, b), (b, a)):
        picked, dropped = (large, small) if kind == "max" else (small, large)
        if is_integer(element):
            signed = is_signed(element)
            is_ordered = small.bits.range(signed)[1] <= large.bits.range(signed)[0]
        else:
            # A NaN would win, and a range does not tell the two zeros apart.
            top, bottom = small.span(element).high, large.span(element).low
            is_ordered = top < bottom or top == bottom != 0
            is_ordered = is_ordered and not dropped.span(element).may_be_nan
        if is_ordered:
            return picked
    return None


def merged_constants(term: Term, demanded: int) -> Iterator[Term]:
    """Two ops in a row, each with a constant, as one."""
    if len(term.operands) != 2 or not is_integer(term.element):
        return
    inner, last = term.operands
    if last.constant is None or len(inner.operands) != 2 or inner.operands[1].constant is None:
        return
    a, first = inner.operands
    if inner.operator == term.operator and term.kind in ("and", "or", "xor", *EXTREMES):
        yield term.on([a, term.on([first, last])])  # These are associative.
    if term.kind == "shr" and term.count is not None and inner.count is not None:
        total = term.count + inner.count
        if inner.operator == term.operator and total < term.width:
            yield binary("shr", a, total, signed=is_signed(term.element))
        copies_sign = is_signed(term.element) and demanded >> term.width - term.count
        if inner.kind == "shl" and not copies_sign:
            yield _shifted(a, inner.count - term.count, term.width - term.count, demanded)


def _shifted(a: Term, left: int, kept: int, demanded: int) -> Term:
    """The low `kept` bits of `a`, shifted left or, by a negative count, right."""
    moved = binary("shl" if left > 0 else "shr", a, abs(left)) if left else a
    field = binary("and", moved, all_ones(kept))
    return _passed_on(field, demanded) or field
