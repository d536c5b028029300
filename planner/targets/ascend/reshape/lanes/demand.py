"""Which bits of a term anything depends on. A set of bits is a number, the same for every lane."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from planner.targets.ascend.reshape.lanes.bits import all_ones
from planner.targets.ascend.reshape.lanes.operators import BITWISE, WRAPPING, is_integer, is_signed
from planner.targets.ascend.reshape.lanes.terms import Term


def demanded_bits(terms: Sequence[Term], roots: Iterable[Term]) -> dict[Term, int]:
    """`terms` stand after their operands. All of a root is demanded."""
    demanded: dict[Term, int] = defaultdict(int, {root: all_ones(root.width) for root in roots})
    for term in reversed(terms):
        for operand, bits in zip(term.operands, of_operands(term, demanded[term]), strict=True):
            demanded[operand] |= bits
    return demanded


def of_operands(term: Term, demanded: int) -> list[int]:
    """The operands may all change at once in their other bits, and leave these as they are."""
    whole = [all_ones(operand.width) for operand in term.operands]
    if term.kind == "select":
        return [1, demanded, demanded]
    if term.kind == "broadcast":
        return [demanded]
    if not term.operands or not is_integer(term.element):
        return whole
    last, sign = term.operands[-1].constant, 1 << term.operands[0].width - 1
    if term.kind in ("and", "or") and last is not None:
        return [demanded & (last if term.kind == "and" else ~last), whole[1]]
    if term.kind in BITWISE:
        return [demanded] * len(whole)
    if term.kind in WRAPPING:
        return [all_ones(demanded.bit_length())] * len(whole)
    if term.kind == "shl" and term.count is not None:
        return [demanded >> term.count, whole[1]]
    if term.count is not None or term.operator.resizes:
        bits = demanded << (term.count or 0)
        copies_sign = is_signed(term.element) and bits > whole[0]
        return [bits & whole[0] | (sign if copies_sign else 0), *whole[1:]]
    return whole
