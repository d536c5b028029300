"""Asks one step of each kind, and gives every step of that kind the same answers.

Two `vadd` of 256 f32 differ only in which values they read and give, and two aligned loads only in
their address. A block of 1,000 ops has a few dozen kinds, and kernels that are planned one after
another share most of theirs.

So that it suits every such step, and keeps no kernel alive, an answer names a datum only by its
position in the step's `data`, and an address only by its distance from the step's `origin`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from planner.targets.ascend.facts.addresses import Obstacle
from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.hardware.trees import Recipe
from planner.targets.ascend.layouts.lanes import Layout
from planner.targets.ascend.rules.steps import Held, Lowering, Seed, Step, Stream

_REMEMBERED_KINDS = 1 << 10

Role = tuple[int, Layout, int]
"""A `Held` whose datum is a position in a step's `data`."""


class Template(NamedTuple):
    """A `Lowering` for any step of one kind."""

    name: str
    needs: tuple[Role, ...]
    gives: tuple[Role, ...]
    recipe: Recipe
    notes: tuple[str, ...]
    stream: Stream | None


class Kind:
    """Each method is given a step of this kind, which it asks if it has no answer yet."""

    def __init__(self) -> None:
        self._seeds: list[Seed] | None = None
        self._frames: dict[tuple[int, Layout], list[Seed]] = {}
        self._lowerings: dict[Layout, tuple[list[Template], list[tuple[str, Obstacle]]]] = {}

    def seeds(self, step: Step) -> Sequence[Seed]:
        if self._seeds is None:
            self._seeds = [seed for seed in step.seeds() if len(seed.frame)]
        return self._seeds

    def frames(self, step: Step, position: int, layout: Layout) -> Sequence[Seed]:
        """Those in which the step would give or read one of its data in a layout."""
        seeds = self._frames.get((position, layout))
        if seeds is None:
            frames = step.frames(step.data[position], layout)
            seeds = self._frames[position, layout] = [Seed(frame) for frame in frames if len(frame)]
        return seeds

    def lowerings(self, step: Step, frame: Layout) -> Sequence[Template]:
        """Those that give every lane that is read. The step meets the obstacles to the others."""
        if frame in self._lowerings:
            templates, obstacles = self._lowerings[frame]
            step.obstacles += obstacles
            return templates
        earlier = len(step.obstacles)
        templates = [
            _template(lowering, step.data)
            for lowering in step.lowerings(frame)
            if step.gives_any_layout or all(d.is_all_in(layout) for d, layout, _ in lowering.gives)
        ]
        self._lowerings[frame] = templates, step.obstacles[earlier:]
        return templates


def kinds_of(steps: Iterable[Step]) -> dict[Step, Kind]:
    """For use after the analysis."""
    kinds: dict[Step, Kind] = {}
    under_this_table: dict[tuple[object, ...], Kind] = defaultdict(Kind)
    for step in steps:
        if (own := step.kind()) is None:
            kinds[step] = Kind()
        elif step.goes_by_table:
            kinds[step] = under_this_table[_key(step, own)]
        else:
            kinds[step] = _remembered(_key(step, own))
    return kinds


def _key(step: Step, own: Hashable) -> tuple[object, ...]:
    data = step.data
    return (
        type(step),
        own,
        *[(datum.element, datum.width, datum.classes) for datum in data],
        *[result.live_numbers for result in step.results],
        *[reader.kind() for reader in step.readers],
        *map(data.index, data),  # `x * x` needs only one form.
    )


@lru_cache(_REMEMBERED_KINDS)
def _remembered(key: tuple[object, ...]) -> Kind:
    return Kind()


def _template(lowering: Lowering, data: Sequence[Datum]) -> Template:
    name, needs, gives, recipe, notes, stream = lowering
    return Template(name, _roles(needs, data), _roles(gives, data), recipe, notes, stream)


def _roles(side: Sequence[Held], data: Sequence[Datum]) -> tuple[Role, ...]:
    return tuple([(data.index(datum), layout, zeros) for datum, layout, zeros in side])
