"""Everything that a plan is chosen from, so that it can be chosen again on other terms."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

from planner.costs.dominance import Pruning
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
    if options._pruning < Pruning.BY_PROOF:
        proposal = replace(proposal, problem=replace(proposal.problem, _is_redundant=True))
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


_WIDER: WeakKeyDictionary[AnyProposal, dict[Pruning, AnyProposal]] = WeakKeyDictionary()
"""The proposals that were made in one's place."""


def sufficient(basis: Basis) -> Basis:
    """With all the candidates that may pay, though its proposal was made under other prices.

    A wider proposal is made under those first prices too. It then depends only on how little it
    prunes, so a search over many prices makes it once, and no plan depends on an earlier one.
    """
    first = basis.proposal._options
    if first is None or first is basis.options:
        return basis
    refuted = basis.options.dominance().refuted(basis.proposal._claims, first.dominance())
    if refuted is None:
        return basis
    wider, pruning = _WIDER.setdefault(basis.proposal, {}), Pruning(refuted.pruning - 1)
    if pruning not in wider:
        wider[pruning] = propose(basis.kernel, replace(first, _pruning=pruning)).proposal
    return sufficient(Basis(basis.kernel, basis.options, wider[pruning]))


def unpruned(basis: Basis) -> Basis:
    """With the candidates that its prices rule out too."""
    if not basis.proposal._claims:
        return basis
    return propose(basis.kernel, replace(basis.options, _pruning=Pruning.NONE))
