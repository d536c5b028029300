"""Candidates for the shared nodes: splats, constant vectors and masks."""

from __future__ import annotations

from collections import Counter

from planner.ir import Op
from planner.targets.ascend.facts.places import Place
from planner.targets.ascend.hardware.machine import file_of
from planner.targets.ascend.hardware.trees import OpNode, Recipe
from planner.targets.ascend.propose.budget import RegisterBudget
from planner.targets.ascend.propose.draft import Draft


class Sharing:
    """Each node may be built at any place from that of its scalars to that of its user.

    A splat of an argument that a loop uses is usually built before the loop and *kept*. Building
    it on each trip pays if the loop is short of registers, rarely runs, or has a unit idle.
    """

    def __init__(self, draft: Draft, budget: RegisterBudget) -> None:
        self._draft, self._budget = draft, budget
        kept = {
            (node, place)
            for node, user in draft.unbuilt
            for place in user.outwards()
            if _outer(node, place)
        }
        self._keepable = Counter((place.loop, _file(node)) for node, place in kept)
        self._crowded: dict[tuple[Op, str], bool] = {}
        self._recipes: dict[OpNode, Recipe] = {}

    def offer(self) -> None:
        """A node's candidates may need more nodes, which join the work list."""
        while self._draft.unbuilt:
            self._offer(*self._draft.unbuilt.popleft())

    def _offer(self, node: OpNode, place: Place) -> None:
        draft, file = self._draft, _file(node)
        form, count = draft.forms.shared(node, place), len(node.signature.results)
        if outer := _outer(node, place):
            crowded = [place.loop] if place.loop and self._is_crowded(place.loop, file) else []
            holds = self._budget.holds(crowded, file, 1)
            draft.keep(draft.need_shared(node, outer), form, count, place, holds)
        if node not in self._recipes:
            results = [node.result(index) for index in range(count)]
            self._recipes[node] = Recipe([results], own=node)
        stem = "mask" if file == "predicate" else "lanes"
        draft.add(f"generated {stem}", self._recipes[node], place, stem, {}, [[form]])

    def _is_crowded(self, loop: Op, file: str) -> bool:
        """Whether all that could be kept across a loop might not fit."""
        if (loop, file) not in self._crowded:
            wanted = self._keepable.get((loop, file), 1)
            self._crowded[loop, file] = self._budget.is_crowded(loop, file, wanted)
        return self._crowded[loop, file]


def _outer(node: OpNode, place: Place) -> Place | None:
    """The next place out, if the node's scalars are defined there."""
    return place.outer if node.depth < place.depth else None


def _file(node: OpNode) -> str:
    return file_of(node.signature.results[0]) or "vector"
