"""Which guards follow from others, and so need not be tested.

Most guards say what their unknown could have been declared as. `n % 6 == 0` is used by writing
`6*k` for `n` everywhere, after which `8*n % 6 == 0` and `n >= 6` are proved like any other claim.
The answer errs only towards keeping a guard.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

from planner.algebra.integers import Integer, Symbol
from planner.algebra.proofs import Guard, decide, is_natural, substituted
from planner.algebra.unknowns import Quotient, variables

# Trying a value takes a fraction of a millisecond.
_MOST_CASES = 256
_LARGEST_FACTORED = 1 << 32  # Trial division then takes at most 65,536 steps.


def without_implied(guards: Sequence[Guard]) -> list[Guard]:
    """Of two guards that say the same, the earlier stays."""
    kept = list(guards)
    for guard in reversed(guards):
        others = [other for other in kept if other is not guard]
        if implies(others, guard):
            kept = others
    return kept


def implies(known: Sequence[Guard], claim: Guard, *, by_cases: bool = True) -> bool:
    known = _bearing_on(claim, known)
    if decide(claim) or _follows_directly(known, claim):
        return True
    for guard in known:
        if change := _narrowing(guard):
            others = [substituted(other, change) for other in known if other is not guard]
            return implies(others, substituted(claim, change), by_cases=by_cases)
    cases = _cases(known, claim) if by_cases else []
    for case in cases:
        others = [substituted(other, case) for other in known]
        possible = all(decide(other) is not False for other in others)
        if possible and not implies(others, substituted(claim, case), by_cases=False):
            return False
    return bool(cases)


def _unknowns(guard: Guard) -> list[Symbol]:
    return variables((guard.left, guard.right))


def _bearing_on(claim: Guard, known: Sequence[Guard]) -> list[Guard]:
    """The guards that share an unknown with the claim, or with one that does."""
    near = set(_unknowns(claim))
    near.update(*(found for found in map(_unknowns, known) if not near.isdisjoint(found)))
    return [guard for guard in known if not near.isdisjoint(_unknowns(guard))]


def _follows_directly(known: Sequence[Guard], claim: Guard) -> bool:
    if claim.relation == "%":
        return any(_divides_too(guard, claim) for guard in known if guard.relation == "%")
    # A positive multiple of a number is at least that number.
    slacks = [g.left - g.right for g in known if g.relation == ">=" or is_natural(g.left - 1)]
    sums = [a + b for a, b in itertools.combinations(slacks, 2)]
    return any(is_natural(claim.left - claim.right - slack) for slack in (*slacks, *sums))


def _divides_too(guard: Guard, claim: Guard) -> bool:
    """If b divides a, then whatever divides b*t divides a*t."""
    times = claim.left.exact_quotient(guard.left)
    return times is not None and (guard.right * times).exact_quotient(claim.right) is not None


def _linear(value: Integer) -> tuple[int, Symbol, int] | None:
    """(a, k, c), if the value is a*k + c for an unknown k."""
    monomials = [monomial for monomial in value.terms if monomial]
    if len(monomials) != 1 or len(monomials[0]) != 1 or isinstance(monomials[0][0], Quotient):
        return None
    return value.terms[monomials[0]], monomials[0][0], value.terms.get((), 0)


def _narrowing(guard: Guard) -> Mapping[Symbol, Integer] | None:
    """A rewriting of one unknown that reaches every value which passes the guard."""
    linear = _linear(guard.left - guard.right if guard.relation == ">=" else guard.left)
    if linear is None:
        return None
    factor, symbol, constant = linear
    low, high = symbol.low, symbol.high
    if guard.relation == ">=":
        if factor > 0:
            low = max(low, -(constant // factor))
        else:
            high = min(high, constant // -factor)
        return {symbol: Integer.unknown(symbol.name, low=low, high=high)}
    if constant or symbol in variables([guard.right]):
        return None
    if divisor := guard.right.constant:
        step = divisor // math.gcd(divisor, factor)
        return {symbol: Integer.unknown(symbol.name, step, low=low, high=high)}
    part = guard.right.exact_quotient(factor)
    if part is None or low < 0 or not is_natural(part):
        return None
    return {symbol: part * Integer.unknown(symbol.name, low=min(low, 1))}


def _cases(known: Sequence[Guard], claim: Guard) -> list[Mapping[Symbol, Integer]]:
    """Every value that one of the claim's unknowns can take, if they are few."""
    for symbol in _unknowns(claim):
        for values in _ranges(symbol, known):
            if len(values) <= _MOST_CASES:
                inside = (value for value in values if symbol.low <= value <= symbol.high)
                return [{symbol: Integer(value)} for value in inside]
    return []


def _ranges(symbol: Symbol, known: Sequence[Guard]) -> Iterator[Sequence[int]]:
    if symbol.high - symbol.low < _MOST_CASES:
        yield range(int(symbol.low), int(symbol.high) + 1)
    for guard in known:
        whole = guard.left.constant or 0
        is_factor = all(symbol in monomial for monomial in guard.right.terms) and symbol.low >= 0
        if guard.relation == "%" and is_factor and 0 < whole <= _LARGEST_FACTORED:
            small = [n for n in range(1, math.isqrt(whole) + 1) if whole % n == 0]
            yield sorted({*small, *(whole // n for n in small)})
