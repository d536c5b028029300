"""Questions about partly known integers: proved (True), refuted (False) or open (None).

An operation states each of its preconditions to a `Prover`. A refuted one refuses the operation,
and an open one becomes a guard of the result, so that nothing is ever assumed.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from planner.algebra.integers import Integer, Symbol
from planner.algebra.unknowns import Variable, labels_for, replace, spell, variables
from planner.errors import PlannerError

_WITNESSES_TRIED = 4096  # Values of one unknown, each tried against every guard on it.


class RefusedError(PlannerError):
    """The arguments are well formed, but the operation has no result that can be proved."""

    exit_status = 1


@dataclass(frozen=True)
class Guard:
    """A condition to test at run time: `left >= right`, or `left % right == 0`."""

    relation: Literal[">=", "%"]
    left: Integer
    right: Integer
    reason: str = field(default="", compare=False)
    text: str = field(default="", compare=False)

    def __str__(self) -> str:
        return self.text


def at_least(left: Integer | int, right: Integer | int) -> Guard:
    return Guard(">=", Integer.of(left), Integer.of(right))


def divides(divisor: Integer | int, value: Integer | int) -> Guard:
    return Guard("%", Integer.of(value), Integer.of(divisor))


def substituted(guard: Guard, values: Mapping[Symbol, Integer]) -> Guard:
    left, right = replace(guard.left, values), replace(guard.right, values)
    return Guard(guard.relation, left, right, guard.reason, guard.text)


def is_natural(value: Integer) -> bool:
    """Whether the value is provably 0 or more."""
    if value.bounds()[0] >= 0:
        return True
    # Counting each symbol from its least value lets terms cancel: n*m - n is (1+a)*b.
    shifted = {
        symbol: Integer.unknown("excess", low=0, high=symbol.high - symbol.low) + symbol.low
        for symbol in value.symbols
        if isinstance(symbol.low, int)
    }
    return value.substitute(shifted).bounds()[0] >= 0


def decide(claim: Guard, known: Iterable[Guard] = ()) -> bool | None:
    """`known` are guards that may be taken to hold."""
    left, right = claim.left, claim.right
    if claim.relation == ">=":
        slacks = [Integer(0), *(g.left - g.right for g in known if g.relation == ">=")]
        if any(is_natural(left - right - slack) for slack in slacks):
            return True
        return False if any(is_natural(right - left - 1 - slack) for slack in slacks) else None
    if right == 0:
        return False
    if left.exact_quotient(right) is not None or claim in known:
        return True
    modulus, residue = left.congruence()
    if residue % math.gcd(modulus, right.divisor()):
        return False
    return False if is_natural(left - 1) and is_natural(right - left - 1) else None


def _simplest(claim: Guard) -> Guard:
    """`192*n >= 49152` is `n >= 256`."""
    left, right = claim.left, claim.right
    if claim.relation == "%":
        shared = math.gcd(left.divisor(), right.divisor())
        terms = ({m: c // shared for m, c in side.terms.items()} for side in (left, right))
        left, right = map(Integer, terms)
    else:
        difference = left - right
        constant = difference.terms.get((), 0)
        shared = (difference - constant).divisor()
        left = Integer({m: c // shared for m, c in difference.terms.items() if m and c > 0})
        right = Integer({m: -c // shared for m, c in difference.terms.items() if m and c < 0})
        if left == 0:
            left += constant // shared
        else:
            right -= constant // shared
    # Users know `n{div=16}` by its written value, not by its sixteenth.
    scale = math.lcm(
        *(
            math.prod(symbol.scale for symbol in monomial if isinstance(symbol, Variable))
            for side in (left, right)
            for monomial in side.terms
        )
    )
    return Guard(claim.relation, left * scale, right * scale)


class Prover:
    """Collects the guards of one operation. With `strict`, an open question is a refusal."""

    def __init__(
        self, unknowns: Sequence[Symbol], known: Iterable[Guard] = (), strict: bool = False
    ) -> None:
        self.unknowns = tuple(unknowns)
        self.strict = strict
        self.notes: list[str] = []
        self._labels = labels_for(unknowns)
        self.guards = [self._worded(guard, guard.reason) for guard in dict.fromkeys(known)]

    def spell(self, value: Integer) -> str:
        return spell(value, self._labels)

    def ask(self, *claims: Guard) -> bool | None:
        """Whether all of the claims hold."""
        answers = [self._ask(claim) for claim in claims]
        return False if False in answers else None if None in answers else True

    def require(self, claim: Guard, reason: str) -> None:
        """`reason` completes "X is needed so that ..."."""
        answer = self._ask(claim)
        if answer is False:
            condition = self._worded(claim, reason)
            raise RefusedError(f"{condition} is false, but is needed so that {reason}")
        if answer is None:
            guard = self._worded(_simplest(claim), reason)
            if self.strict:
                message = f"{guard} is not proved, and is needed so that {reason}"
                raise RefusedError(message, hint="declare it, as in n{div=16,min=256}")
            self.guards = [old for old in self.guards if not decide(old, [guard])] + [guard]
            self._check_consistent(guard)

    def _ask(self, claim: Guard) -> bool | None:
        answer = decide(claim, self.guards)
        return decide(_simplest(claim), self.guards) if answer is None else answer

    def _check_consistent(self, guard: Guard) -> None:
        """Refuses guards on one bounded unknown that no value of it passes."""
        symbol, *others = variables((guard.left, guard.right))
        related = [g for g in self.guards if variables((g.left, g.right)) == [symbol]]
        caps = [g.left.constant for g in related if g.left.constant and g.right.symbols == [symbol]]
        last = min([symbol.high, *caps])
        if others or last - symbol.low > _WITNESSES_TRIED:
            return
        for value in range(int(symbol.low), int(last) + 1):
            if all(decide(substituted(g, {symbol: Integer(value)})) for g in related):
                return
        conditions = " and ".join(map(str, related))
        raise RefusedError(f"no value has {conditions}, which is needed so that {guard.reason}")

    def _worded(self, claim: Guard, reason: str) -> Guard:
        left, right = self.spell(claim.left), self.spell(claim.right)
        if claim.relation == "%":
            left, right = (f"({t})" if any(m in t for m in "+-*/") else t for t in (left, right))
            text = f"{left} % {right} == 0"
        elif claim.left.constant is not None and claim.right.constant is None:
            text = f"{right} <= {left}"
        else:
            text = f"{left} >= {right}"
        return Guard(claim.relation, claim.left, claim.right, reason, text)
