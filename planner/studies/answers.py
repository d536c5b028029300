"""A solution as a study needs it: priced as `plan.cost` is, but neither described nor timed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

from planner.costs import Instruction
from planner.ir import Block
from planner.pipeline.basis import Basis
from planner.pipeline.choosing import solved
from planner.pipeline.plan import Plan
from planner.pipeline.summary import with_spills
from planner.solver import Candidate, Prices
from planner.targets.base import AnyProposal
from planner.targets.registry import target_named

Rank = tuple[float, float]
"""Cost, then total work: the order in which the solver prefers plans."""
_Spills = Mapping[Block, tuple[Instruction, ...]]

_SPILLS: WeakKeyDictionary[AnyProposal, dict[tuple[Candidate, ...], _Spills]] = WeakKeyDictionary()
_MOST_KEPT = 64  # For each proposal, so that a long study does not hold every plan that it met.


@dataclass(frozen=True, eq=False)
class Answer:
    """`bound` holds for every plan of `basis`. `solved_best` is before spills are counted."""

    basis: Basis
    chosen: tuple[Candidate, ...]
    bound: float
    solved_best: bool

    @cached_property
    def spills(self) -> _Spills:
        """Finding them takes most of emitting, and other prices often lead to the same choices."""
        tuner = target_named(self.basis.kernel.target)._tuner()
        if tuner is None:
            return {}
        known = _SPILLS.setdefault(self.basis.proposal, {})
        found = known.get(self.chosen)
        if found is None:
            found = tuner.spills(self.basis.proposal, self.chosen)
            if len(known) < _MOST_KEPT:
                known[self.chosen] = found
        return found

    @cached_property
    def cost(self) -> float:
        return self.rank(self.basis)[0]

    @property
    def status(self) -> str:
        return "optimal" if self.solved_best and not self.spills else "feasible"

    def paid(self, basis: Basis) -> tuple[Prices, Sequence[Candidate]]:
        """All that it pays for, spills too, and the prices of `basis` for that."""
        prices, spills = with_spills(basis.prices(), self.spills)
        return prices, (*self.chosen, *spills.values())

    def surcharge(self, basis: Basis) -> float:
        return sum(basis.restrictions.surcharges.get(candidate, 0) for candidate in self.chosen)

    def rank(self, basis: Basis) -> Rank:
        """Of these same choices, on the terms of `basis`."""
        prices, paid = self.paid(basis)
        return prices.cost(paid) + self.surcharge(basis), sum(map(prices.work, paid))


def answer_to(basis: Basis, started: float) -> Answer:
    basis, solution, _ = solved(basis, started)
    return Answer(basis, tuple(solution.chosen), solution.bound, solution.optimal)


def answer_of(plan: Plan) -> Answer:
    return Answer(plan._basis, tuple(plan._solution.chosen), plan.bound, plan.status == "optimal")


def least_for(plan: Plan, started: float) -> Answer:
    """What solving again would save anyway is no merit of a change, so changes start from this."""
    own = answer_of(plan)
    if plan.status == "optimal":
        return own
    again = answer_to(plan._basis, started)
    is_comparable = again.basis.proposal is own.basis.proposal
    return again if is_comparable and again.cost <= own.cost else own
