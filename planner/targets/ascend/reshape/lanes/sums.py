"""Chains of integer sums, products by constants and left shifts, written anew as one sum.

    (254 - ((x >> 23) - 8)) << 23     is     (262 << 23) - (x & 0xFF800000)

Wrapping arithmetic is a ring, so this is exact, and it holds modulo any smaller power of two: what
lies above the highest demanded bit is dropped.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from planner.targets.ascend.reshape.lanes.bits import all_ones, trailing_zeros
from planner.targets.ascend.reshape.lanes.operators import MASK, Operator, is_integer
from planner.targets.ascend.reshape.lanes.terms import Term, apply, binary, constant

# How many ops deep a sum is opened. Opening all may undo what other sums share, so two are tried.
_REACHES = (2, 5)
_MOST_PARTS = 3  # A longer sum is tidied piece by piece, which keeps the time for each op short.


def one_sum(term: Term, demanded: int) -> Iterator[Term]:
    if _parts(term) is None:
        return
    for reach in _REACHES:
        factors: dict[Term, int] = defaultdict(int)
        offset = _gather(term, 1, reach, factors)
        is_short = sum(factor != 0 for factor in factors.values()) <= _MOST_PARTS
        if is_short and (built := _built(term, factors, offset, demanded.bit_length())):
            yield built


def _parts(term: Term) -> tuple[list[tuple[Term, int]], int] | None:
    """A term as a sum of multiples of its operands, plus a constant."""
    if not term.operands or not is_integer(term.element) or term.element == MASK:
        return None
    a, b = term.operands[0], term.operands[-1]
    match term.kind:
        case "add":
            return [(a, 1), (b, 1)], 0
        case "or" | "xor" if not a.bits.maybe_ones & b.bits.maybe_ones:
            return [(a, 1), (b, 1)], 0
        case "sub":
            return [(a, 1), (b, -1)], 0
        case "neg" | "not":
            return [(a, -1)], 0 if term.kind == "neg" else -1
        case "mul" if b.constant is not None:
            return [(a, b.constant)], 0
        case "shl" if term.count is not None:
            return [(a, 1 << term.count)], 0
    return None


def _gather(term: Term, factor: int, reach: int, factors: dict[Term, int]) -> int:
    """Adds `factor` times the term to `factors`, and gives the constant that is left over."""
    if term.constant is not None:
        return factor * term.constant
    if reach and not term.is_generated and (parts := _parts(term)):
        inner = (_gather(part, factor * times, reach - 1, factors) for part, times in parts[0])
        return factor * parts[1] + sum(inner)
    if term.kind == "shr" and term.count and not factor & all_ones(term.count):
        # Shifting back only clears the low bits: those that came in at the top fall off again.
        factor, low, term = factor >> term.count, all_ones(term.count), term.operands[0]
        if term.bits.maybe_ones & low:
            term = binary("and", term, ~low)
    factors[term] += factor
    return 0


def _built(like: Term, factors: dict[Term, int], offset: int, width: int) -> Term | None:
    """A sum that is right in its low `width` bits. None if it would multiply bytes."""
    added: list[Term] = []
    subtracted: list[Term] = []
    for term, factor in sorted(factors.items(), key=lambda item: (item[0].loops, item[0].depth)):
        plus, minus = factor & all_ones(width), -factor & all_ones(width)
        if plus.bit_count() == 1:
            added.append(_doubled(term, plus))
        elif minus.bit_count() == 1:
            subtracted.append(_doubled(term, minus))
        elif plus and like.width == 8:
            return None
        elif plus:
            added.append(binary("mul", term, factor))
    if offset & all_ones(width) or not (added or subtracted):
        added.insert(0, constant(offset, like.width, like.lanes))
    total = added.pop(0) if added else apply(Operator("neg", like.element), subtracted.pop(0))
    for term in added:
        total = binary("add", total, term)
    for term in subtracted:
        total = binary("sub", total, term)
    return total


def _doubled(term: Term, power_of_two: int) -> Term:
    return term if power_of_two == 1 else binary("shl", term, trailing_zeros(power_of_two))
