"""Everything that a plan is chosen from, so that it can be chosen again on other terms."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

from planner.costs.dominance import subject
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
    return Basis(kernel, options, target_named(kernel.target).propose(kernel, options))


def rebased(basis: Basis, changes: Mapping[str, Any]) -> Basis:
    """The analysis is repeated only if the changes bear on it."""
    options = options_for(basis.kernel, changes, replace(basis.options, refused=()))
    if options.shapes_alike(basis.options) and not basis.options.refused:
        return Basis(basis.kernel, options, basis.proposal)
    return propose(basis.kernel, options)


_WIDEST: WeakKeyDictionary[AnyProposal, tuple[frozenset[str], AnyProposal]] = WeakKeyDictionary()
"""The latest proposal that was made in one's place, with what it doubted."""


def sufficient(basis: Basis) -> Basis:
    """With all the candidates that may pay, though its proposal was made under other prices.

    Doubts add up, so a search over many prices proposes again only a few times.
    """
    first = basis.proposal
    if not _refuted(basis):
        return basis
    if first in _WIDEST:
        doubted, proposal = _WIDEST[first]
        basis = Basis(basis.kernel, replace(basis.options, doubted=doubted), proposal)
    if refuted := _refuted(basis):
        basis = _doubting(basis, refuted)
        _WIDEST[first] = basis.options.doubted, basis.proposal
    return basis


def unpruned(basis: Basis) -> Basis:
    """With the candidates that its prices rule out too."""
    subjects = {subject(other) for _, other in basis.proposal._claims}
    return _doubting(basis, subjects) if subjects else basis


def _refuted(basis: Basis) -> set[str]:
    if not basis.proposal._claims:
        return set()
    beats = basis.options.dominance().beats
    return {subject(other) for kept, other in basis.proposal._claims if not beats(kept, other)}


def _doubting(basis: Basis, subjects: set[str]) -> Basis:
    return propose(basis.kernel, replace(basis.options, doubted=basis.options.doubted | subjects))
