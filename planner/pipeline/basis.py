"""Everything that a plan is chosen from, so that it can be chosen again on other terms."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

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
