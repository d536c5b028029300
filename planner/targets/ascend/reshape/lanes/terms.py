"""Vector expressions as terms, each with what is known of its lanes.

    %bits = vinterpret_cast %x : f32 -> i32             and(x, 0x7F800000)
    %y = vand %bits, %exponent_mask, %m                 select(m, and(x, 0x7F800000), 0)

A term is only bits, and each operator says how it reads them, so a view as another type is no term.
An op under a mask is a select, so no rule has to think of masks. Equal terms are one object.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from weakref import WeakValueDictionary

from planner.ir import Value
from planner.targets.ascend.reshape.lanes import transfer
from planner.targets.ascend.reshape.lanes.bits import Bits, all_ones, limits
from planner.targets.ascend.reshape.lanes.operators import (
    EXTREMES,
    LANEWISE,
    MASK,
    REDUCTIONS,
    Operator,
    float_of,
    integer,
    is_integer,
    is_signed,
    width_of,
)
from planner.targets.ascend.reshape.lanes.transfer import Span

_COMMUTING = ("add", "mul", "and", "or", "xor", *EXTREMES)
# How far into a select's arm its condition is followed: `x < 0 ? (-x + 1) >> 1 : ...` takes three.
_CONDITION_REACH = 3

_TERMS: WeakValueDictionary[object, Term] = WeakValueDictionary()


class Term:
    """Made only by the functions below.

    `value` is the vector that a "given" term stands for, or the scalar of a "splat". `loops` is how
    many loops its lanes may vary in, and `depth` the longest chain of operators that leads to it.
    A term that `is_generated` comes from scalars alone; the rules fold those themselves.
    """

    def __init__(self, operator: Operator, operands: tuple[Term, ...], lanes: int) -> None:
        self.operator, self.operands, self.lanes = operator, operands, lanes
        self.kind, self.element = operator.kind, operator.element
        self.width = width_of(operator.element)
        self.value: Value | None = None
        self.loops: int = max((operand.loops for operand in operands), default=0)
        self.is_generated: bool = all(operand.is_generated for operand in operands)
        self.depth: int = 0 if self.is_generated else 1 + max(each.depth for each in operands)
        self.bits: Bits = _bits(self) if operands else Bits.unknown(self.width)
        self._span: Span = _span(self) if operands else Span()

    def __repr__(self) -> str:
        if self.operands:
            return f"{self.kind}.{self.element}({', '.join(map(repr, self.operands))})"
        return repr(self.value) if self.value else hex(self.operator.number)

    @property
    def constant(self) -> int | None:
        return self.bits.constant

    @property
    def count(self) -> int | None:
        """What a shift shifts by, if that is a constant below the width."""
        count = self.operands[1].constant if self.kind in ("shl", "shr") else None
        return count if count is not None and count < self.width else None

    def span(self, element: str) -> Span:
        """Its lanes as floats of this type."""
        if self.constant is not None:
            number = float_of(self.constant, element)
            return Span() if math.isnan(number) else Span(number, number, may_be_nan=False)
        return self._span if element == self.element else Span()

    def on(self, operands: Sequence[Term]) -> Term:
        """The same operator on other operands."""
        if tuple(operands) == self.operands:
            return self
        return apply(self.operator, *operands, lanes=self.lanes)


def apply(operator: Operator, *operands: Term, lanes: int | None = None) -> Term:
    """`lanes` is for a reduction or a broadcast. A constant goes last wherever it can."""
    if operator.kind in _COMMUTING and operands[0].constant is not None:
        operands = operands if operands[1].constant is not None else operands[::-1]
    key = (operator, operands, lanes or operands[0].lanes)
    return _TERMS.get(key) or _TERMS.setdefault(key, Term(*key))


def leaf(
    operator: Operator, lanes: int, value: Value | None, loops: int = 0, bits: Bits | None = None
) -> Term:
    """Known `bits` mark a vector that is generated from scalars."""
    key = (operator, lanes, value, loops, bits)
    if (term := _TERMS.get(key)) is None:
        term = Term(operator, (), lanes)
        term.value, term.loops, term.is_generated = value, loops, bits is not None
        term.bits = bits or term.bits
        term = _TERMS.setdefault(key, term)
    return term


def constant(number: int, width: int, lanes: int) -> Term:
    number &= all_ones(width)
    operator = Operator("constant", integer(width), number=number)
    return leaf(operator, lanes, None, bits=Bits.between(width, number, number))


def binary(kind: str, a: Term, b: Term | int, *, signed: bool = False) -> Term:
    """On integers."""
    b = constant(b, a.width, a.lanes) if isinstance(b, int) else b
    return apply(Operator(kind, integer(a.width, signed)), a, b)


def select(mask: Term, on: Term, off: Term) -> Term:
    return apply(Operator("select", integer(on.width)), mask, on, off)


def resized(a: Term, width: int, *, signed: bool = False) -> Term:
    """An integer extended or truncated."""
    if width == a.width:
        return a
    signed = signed and width > a.width
    return apply(Operator("convert", integer(width, signed), integer(a.width, signed)), a)


def converted(
    a: Term, source: str, element: str, rounding: str = "R", *, saturate: bool = False
) -> Term:
    return apply(Operator("convert", element, source, rounding=rounding, saturate=saturate), a)


def is_maskable(term: Term) -> bool:
    """Whether its op takes a mask, and gives 0 where that is off."""
    return term.element != MASK and term.kind in (*LANEWISE, "convert")


def has_no_empty_group(reduction: Term) -> bool:
    mask = reduction.operands[1]
    size = mask.lanes // reduction.lanes
    on = mask.operator.number if mask.kind == "given" else 0
    firsts = range(0, mask.lanes, size)
    return mask.constant == 1 or all(on >> first & all_ones(size) for first in firsts)


def in_order(roots: Iterable[Term]) -> list[Term]:
    """All that the roots are made of, each after its operands."""
    done: dict[Term, None] = {}
    pending = list(roots)[::-1]
    while pending:
        if missing := [operand for operand in pending[-1].operands if operand not in done]:
            pending += reversed(missing)
        else:
            done[pending.pop()] = None
    return list(done)


def _reads_integers(term: Term) -> bool:
    return is_integer(term.operator.source or term.element)


def _bits(term: Term) -> Bits:
    operator, first = term.operator, term.operands[0]
    if term.kind == "select":
        return _arm(first, 1, term.operands[1]).either(_arm(first, 0, term.operands[2]))
    if term.kind == "broadcast":
        return first.bits
    if not is_integer(term.element):
        return Bits.unknown(term.width)
    if term.kind in REDUCTIONS:
        least, greatest = limits(term.width, is_signed(term.element))
        empty = least if term.kind == "reduce_max" else greatest
        if has_no_empty_group(term):
            return first.bits
        return first.bits.either(Bits.between(term.width, empty, empty))
    if _reads_integers(term):
        return transfer.integer_result(operator, [operand.bits for operand in term.operands])
    if term.kind == "convert":
        return transfer.float_as_integer(operator, first.span(operator.source))
    return Bits.unknown(term.width)


def _arm(mask: Term, answer: int, arm: Term) -> Bits:
    """An arm of a select, in the lanes that take it."""
    if mask.kind != "cmp" or not _reads_integers(mask):
        return arm.bits
    subject, bound = mask.operands
    narrowed = transfer.given_answer(mask.operator, answer, subject.bits, bound.bits)

    def assuming(term: Term, reach: int) -> Bits:
        if term is subject:
            return narrowed
        if not reach or term.kind not in LANEWISE or not _reads_integers(term):
            return term.bits
        operands = [assuming(operand, reach - 1) for operand in term.operands]
        return transfer.integer_result(term.operator, operands)

    return assuming(arm, _CONDITION_REACH)


def _span(term: Term) -> Span:
    element, first = term.element, term.operands[0]
    if is_integer(element):
        return Span()
    if term.kind == "convert":
        if _reads_integers(term):
            return transfer.integer_as_float(term.operator, first.bits)
        return first.span(term.operator.source) if term.operator.widens_float else Span()
    if term.kind == "select":
        return term.operands[1].span(element).either(term.operands[2].span(element))
    if term.kind == "broadcast" or (term.kind in REDUCTIONS and has_no_empty_group(term)):
        return first.span(element)
    if term.kind in REDUCTIONS:
        return Span()
    return transfer.float_result(term.kind, [operand.span(element) for operand in term.operands])
