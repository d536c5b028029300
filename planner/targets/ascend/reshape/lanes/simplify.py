"""Applies rules to terms until none makes them shorter.

A rule offers terms that equal a given one in its demanded bits. An offer is taken if it leaves
less work in all, where what is shared counts once, or the same work in a shorter chain. That gives
the rewriting a direction and an end. Whether the result is faster is found by timing its plan.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from planner.targets.ascend.hardware.machine import REGISTER_BYTES
from planner.targets.ascend.reshape.lanes.demand import demanded_bits
from planner.targets.ascend.reshape.lanes.operators import is_signed
from planner.targets.ascend.reshape.lanes.terms import Term, in_order, is_maskable

Rule = Callable[[Term, int], Iterable[Term]]

# A sweep carries facts forwards, and only the next sees what is then no longer demanded. The
# quantisation kernels of the corpus settle in four.
_MOST_SWEEPS = 8
_REGISTER_BITS = 8 * REGISTER_BYTES
_TRIPS = 8  # Any factor will do that keeps work from moving into a loop.


def work(term: Term) -> int:
    """Four for each register that it is done on, and less for what a layout often gives free."""
    if term.is_generated or not term.operands:
        return 0
    if term.operator.is_mask_operand and is_maskable(term.operands[1]):
        return 0
    each = 4
    if term.operator.truncates:
        each = 1
    elif term.operator.extends and not is_signed(term.element):
        each = 3
    touched = term.operands if term.kind == "broadcast" else (term, *term.operands)
    registers = math.ceil(max(t.lanes * t.width for t in touched) / _REGISTER_BITS)
    return int(each * registers * _TRIPS**term.loops)


class _Live:
    """Counts the uses of terms, and the `work` of those that have any."""

    def __init__(self) -> None:
        self.work = 0
        self._uses: Counter[Term] = Counter()

    def use(self, term: Term, times: int) -> None:
        """Negative `times` give uses up."""
        pending = [(term, times)]
        while pending:
            term, times = pending.pop()
            was_live = self._uses[term] > 0
            self._uses[term] += times
            if change := (self._uses[term] > 0) - was_live:
                self.work += change * work(term)
                pending += [(operand, change) for operand in term.operands]

    def move(self, old: Term, new: Term, times: int) -> None:
        self.use(new, times)
        self.use(old, -times)


def simplified(roots: Sequence[Term], rules: Sequence[Rule]) -> dict[Term, Term]:
    """What stands for each term that is still needed. A root keeps all its bits."""
    current = {term: term for term in in_order(roots)}
    for _ in range(_MOST_SWEEPS):
        swept = _sweep([current[root] for root in roots], rules)
        if all(old is new for old, new in swept.items()):
            break
        current = {first: swept[term] for first, term in current.items() if term in swept}
    return current


def _sweep(roots: Sequence[Term], rules: Sequence[Rule]) -> dict[Term, Term]:
    """Each new term equals the old one in the bits that the old terms demand of it."""
    terms = in_order(roots)
    demanded = demanded_bits(terms, roots)
    uses = Counter([*roots, *(operand for term in terms for operand in term.operands)])
    live = _Live()
    swept: dict[Term, Term] = {}
    for old in terms:
        operands = [swept[operand] for operand in old.operands]
        term = old.on(operands)
        live.use(term, uses[old])
        for operand in operands:  # The use that was kept for `old` is now the new term's.
            live.use(operand, -1)
        if term.operands and not term.is_generated:
            offers = (offer for rule in rules for offer in rule(term, demanded[old]))
            term = _shortest(term, offers, live, uses[old])
        swept[old] = term
    return swept


def _shortest(term: Term, offers: Iterable[Term], live: _Live, uses: int) -> Term:
    for offer in offers:
        before = (live.work, term.depth)
        live.move(term, offer, uses)
        if (live.work, offer.depth) < before:
            term = offer
        else:
            live.move(offer, term, uses)
    return term
