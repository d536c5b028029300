"""The lowerings of one step in one frame, without those that the prices in use make useless."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import lru_cache

from planner.costs.dominance import Code, Dominance
from planner.targets.ascend.hardware.trees import OpNode, Recipe
from planner.targets.ascend.layouts.lanes import CACHED
from planner.targets.ascend.rules.steps import Held, Lowering


class Offers:
    """A lowering is left out if an earlier one needs no more, gives no less, and costs no more."""

    def __init__(self, dominance: Dominance) -> None:
        self._dominance = dominance
        self._kept: list[Lowering] = []

    def __iter__(self) -> Iterator[Lowering]:
        return iter(self._kept)

    def add(self, lowering: Lowering | None) -> None:
        if lowering is not None:
            recipe, zeros = lowering.recipe, _zeros(lowering)
            if not self.beat(recipe.instructions, lowering.needs, recipe.shared, zeros):
                self._kept.append(lowering)

    def beat(
        self,
        least: Code,
        needs: Collection[Held] = (),
        shared: Collection[OpNode] = (),
        zeros: int = 1,
    ) -> bool:
        """Whether a lowering that takes at least this much is not worth building."""
        return any(
            kept.stream is None  # A loop may have no buffer left for it.
            and _zeros(kept) >= zeros
            and all(held in needs for held in kept.needs)
            and self._dominance.beats(_at_most(kept.recipe, shared), least)
            for kept in self._kept
        )


def _at_most(recipe: Recipe, paid: Collection[OpNode]) -> Code:
    """Its instructions, and those of the masks and constants that nothing else may pay for."""
    code = recipe.instructions
    for node in recipe.shared:
        if node not in paid:
            code += _building(node)
    return code


@lru_cache(CACHED)
def _building(node: OpNode) -> Code:
    return _at_most(Recipe([[node]], own=node), ())


def _zeros(lowering: Lowering) -> int:
    return lowering.gives[0].zeros if lowering.gives else 1
