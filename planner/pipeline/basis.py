"""Everything that a plan is chosen from, so that it can be chosen again on other terms."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

from planner.costs.dominance import Claim, subject
from planner.ir import Kernel
from planner.options import Options
from planner.pipeline.collection import paused
from planner.pipeline.request import options_for
from planner.solver import Prices, Restrictions
from planner.targets.base import AnyProposal
from planner.targets.registry import target_named


@dataclass(frozen=True, eq=False)
class Basis:
    kernel: Kernel
    options: Options
    proposal: AnyProposal
    restrictions: Restrictions = field(default_factory=Restrictions)

    def prices(self) -> Prices:
        return Prices(self.options.table, self.proposal.problem.weights)


@paused()
def propose(kernel: Kernel, options: Options) -> Basis:
    proposal = target_named(kernel.target).propose(kernel, options)
    if proposal._claims:
        proposal = replace(proposal, _options=options)
    return Basis(kernel, options, proposal)


def basis_for(kernel: Kernel, options: Options, known: Basis | None) -> Basis:
    """The proposal of `known` is used again, unless the options that differ bear on it."""
    options = replace(options, refused=())
    if known and options.shapes_alike(known.options) and not known.options.refused:
        return Basis(kernel, options, known.proposal)
    return propose(kernel, options)


def rebased(basis: Basis, changes: Mapping[str, Any]) -> Basis:
    return basis_for(basis.kernel, options_for(basis.kernel, changes, basis.options), basis)


_WIDER: WeakKeyDictionary[AnyProposal, dict[frozenset[str], AnyProposal]] = WeakKeyDictionary()
"""The proposals that were made in one's place, by what they doubt."""
_MOST_WIDER = 16  # A cap on memory. Doubts come in about four groups, so a search meets few sets.


def sufficient(basis: Basis) -> Basis:
    """With all the candidates that may pay, though its proposal was made under other prices.

    A wider proposal is made under those first prices too. It then depends only on what it doubts,
    so a search over many prices can use it again, and no plan depends on an earlier one.
    """
    first = basis.proposal._options
    if first is None or first is basis.options:
        return basis
    wider, doubted = _WIDER.setdefault(basis.proposal, {}), first.doubted
    while refuted := _refuted(basis):
        doubted |= _with_their_likes(refuted, basis.proposal._claims)
        proposal = wider.get(doubted)
        if proposal is None:
            proposal = propose(basis.kernel, replace(first, doubted=doubted)).proposal
            if len(wider) < _MOST_WIDER:
                wider[doubted] = proposal
        basis = Basis(basis.kernel, replace(basis.options, doubted=doubted), proposal)
    return basis


def unpruned(basis: Basis) -> Basis:
    """With the candidates that its prices rule out too."""
    subjects = {subject(other) for _, other in basis.proposal._claims}
    if not subjects:
        return basis
    return propose(basis.kernel, replace(basis.options, doubted=basis.options.doubted | subjects))


def _with_their_likes(subjects: set[str], claims: Collection[Claim]) -> set[str]:
    """With all that lost to the same instructions, so that a search meets few sets of doubts."""
    pairs = {(subject(kept), subject(other)) for kept, other in claims if kept}
    winners = {winner for winner, loser in pairs if loser in subjects}
    return subjects | {loser for winner, loser in pairs if winner in winners}


def _refuted(basis: Basis) -> set[str]:
    beats = basis.options.dominance().beats
    return {subject(other) for kept, other in basis.proposal._claims if not beats(kept, other)}
