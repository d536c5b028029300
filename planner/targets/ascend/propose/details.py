"""What the emitter is told of each candidate. A form is a number, as it is to the solver."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from planner.ir import Function, Op, Value
from planner.targets.ascend.facts.addresses import NO_EFFECTS, MemoryEffects
from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.facts.places import Place
from planner.targets.ascend.hardware.pointers import Origin
from planner.targets.ascend.hardware.trees import OpNode, Recipe, Ref
from planner.targets.ascend.propose.joins import Passage
from planner.targets.ascend.rules.steps import Stream


class Placement(NamedTuple):
    """A recipe at a place.

    `inputs` has the form behind each slot of the recipe, and `outputs` the forms that each of its
    outputs is. `stem` names the new values. With `at`, the code stands where that op stood;
    without, just before its first use. `overwrites`, `access` and `origin` are its `Step`'s.
    """

    recipe: Recipe
    place: Place
    stem: str
    inputs: Mapping[int, int]
    shared: Mapping[OpNode, int]
    outputs: Sequence[Sequence[int]]
    at: Op | None = None
    overwrites: tuple[Op, ...] = ()
    access: MemoryEffects = NO_EFFECTS
    origin: Origin | None = None

    def bound(self) -> Placement:
        """With the code of its addresses."""
        return self._replace(recipe=self.origin.bind(self.recipe)) if self.origin else self


class Joining(NamedTuple):
    """A join in one layout: the form that each edge passes, and the forms that each value gets."""

    key: int
    passage: Passage
    edges: Mapping[Datum, int]
    results: Mapping[Value, Sequence[int]]


class Carrying(NamedTuple):
    """A stream that a loop carries. `form` is its state at the start of a trip."""

    loop: Op
    form: int
    stream: Stream


Detail = Placement | Joining | Carrying | None
"""None for a value that takes no code."""

Slot = tuple[Function, str, int]
"""A function's n-th "argument" or "result"."""


@dataclass(frozen=True)
class Wiring:
    """Which join each argument, result and edge belongs to; and the scalars that VMI ops define."""

    joins: Mapping[Value | Slot, int]
    edges: Mapping[tuple[Op, int], tuple[int, Datum]]
    renames: Mapping[Value, Ref]
    novelties: tuple[str, ...]
    """How the machine differs from A5, which every function is to say."""
