"""The solver's problem while candidates are being added to it."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Mapping, Sequence
from functools import cache
from itertools import chain

from planner.ir import Block, Op, Value
from planner.solver import Candidate, Conversion, Problem
from planner.targets.ascend.facts.addresses import NO_EFFECTS, MemoryEffects
from planner.targets.ascend.facts.places import Place
from planner.targets.ascend.hardware.pointers import Origin
from planner.targets.ascend.hardware.trees import OpNode, Recipe
from planner.targets.ascend.propose.details import Detail, Placement
from planner.targets.ascend.propose.forms import Forms
from planner.targets.ascend.rules.steps import inputs

Holds = tuple[tuple[int, int], ...]
"""Each limit that a candidate counts against, and by how much."""


class Draft:
    """`unbuilt` is a work list: the shared nodes that are needed, but have no candidate yet."""

    def __init__(self, weights: Mapping[Block, float]) -> None:
        self.weights = weights
        self.forms = Forms()
        self.candidates: list[Candidate[Detail]] = []
        self.required: list[Hashable] = []
        self.unbuilt: deque[tuple[OpNode, Place]] = deque()
        self._shared: dict[tuple[OpNode, Place], int] = {}
        self._shared_by: dict[tuple[Recipe, Place], Mapping[OpNode, int]] = {}
        self._limits: dict[Hashable, int] = {}
        self._estimates: set[Hashable] = set()

    def problem(self) -> Problem[Detail]:
        estimates = frozenset(self._estimates)
        return Problem(self.candidates, self.required, self.weights, self._limits, estimates)

    def estimate(self, key: Hashable, room: int) -> int:
        """A limit that only guards speed."""
        number = self.limit(key, room)
        self._estimates.add(number)
        return number

    def limit(self, key: Hashable, room: int) -> int:
        number = self.forms.number(key)
        self._limits[number] = room
        return number

    def need_shared(self, node: OpNode, place: Place) -> int:
        form = self._shared.get((node, place))
        if form is None:
            form = self._shared[node, place] = self.forms.shared(node, place)
            self.unbuilt.append((node, place))
        return form

    def add(
        self,
        name: str,
        recipe: Recipe,
        place: Place,
        stem: str,
        needs: Mapping[int, int],
        outputs: Sequence[Sequence[int]],
        *,
        at: Op | None = None,
        overwrites: tuple[Op, ...] = (),
        access: MemoryEffects = NO_EFFECTS,
        origin: Origin | None = None,
        choice: int | None = None,
        holds: Holds = (),
        shown_as: Op | None = None,
        layouts: tuple[tuple[Value, str], ...] = (),
        conversions: tuple[Conversion, ...] = (),
        notes: tuple[str, ...] = (),
    ) -> None:
        """A candidate that runs a recipe. `Placement` and `Candidate` explain the arguments."""
        shared = self._shared_by.get((recipe, place))
        if shared is None:
            shared = {node: self.need_shared(node, place) for node in recipe.shared}
            self._shared_by[recipe, place] = shared
        candidate: Candidate[Detail] = Candidate(
            name,
            place.block,
            (*needs.values(), *shared.values()),
            tuple(outputs[0] if len(outputs) == 1 else chain.from_iterable(outputs)),
            recipe.instructions,
            choice=choice,
            holds=holds,
            op=shown_as,
            layouts=layouts,
            conversions=conversions,
            notes=notes,
            detail=Placement(
                recipe, place, stem, needs, shared, outputs, at, overwrites, access, origin
            ),
        )
        self.candidates.append(candidate)

    def keep(self, outside: int, inside: int, registers: int, place: Place, holds: Holds) -> None:
        """A form of an outer place serves an inner one too, by staying in its registers."""
        self.add("kept", _unchanged(registers), place, "", {0: outside}, [[inside]], holds=holds)


@cache
def _unchanged(registers: int) -> Recipe:
    return Recipe([inputs(0, registers)])
