"""Lowers each kind of step once, and gives every step of that kind the same recipes.

Two `vadd` of 256 f32 differ only in which values they read and give. A block of 1,000 ops has a few
dozen kinds, and kernels that are planned one after another share most of theirs.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

from planner.targets.ascend.layouts.lanes import Layout
from planner.targets.ascend.rules.steps import Held, Lowering, Step

_REMEMBERED_KINDS = 1 << 10

_Role = tuple[int, Layout, int]
"""A `Held` whose datum is a position among a step's results and operands."""


class _Template(NamedTuple):
    """`lowering` has no needs and gives, which would keep a whole kernel alive."""

    lowering: Lowering
    needs: Sequence[_Role]
    gives: Sequence[_Role]


@lru_cache(_REMEMBERED_KINDS)
def _templates_of(kind: Hashable) -> dict[Layout, list[_Template]]:
    """By frame. It is filled in as steps are lowered."""
    return {}


class Lowerer:
    """Gives what `step.lowerings` gives. For use after the analysis."""

    def __init__(self, step: Step) -> None:
        self._step, self._data = step, (*step.results, *step.operands)
        self._templates = None
        if (own := step.kind()) is not None:
            results = tuple((r.element, r.width, r.classes, r.live_numbers) for r in step.results)
            readers = tuple(reader.kind() for reader in step.readers)
            positions = tuple(map(self._data.index, self._data))  # `x * x` needs only one form.
            kind = (type(step).__name__, own, results, readers, positions)
            self._templates = _templates_of(kind)

    def lowerings(self, frame: Layout) -> list[Lowering]:
        if self._templates is None:
            return list(self._step.lowerings(frame))
        if frame not in self._templates:
            self._templates[frame] = list(map(self._template, self._step.lowerings(frame)))
        return [
            Lowering(each.name, self._held(needs), self._held(gives), each.recipe, each.notes)
            for each, needs, gives in self._templates[frame]
        ]

    def _template(self, lowering: Lowering) -> _Template:
        needs, gives = (
            [(self._data.index(datum), layout, zeros) for datum, layout, zeros in side]
            for side in (lowering.needs, lowering.gives)
        )
        return _Template(lowering._replace(needs=(), gives=()), needs, gives)

    def _held(self, roles: Sequence[_Role]) -> list[Held]:
        return [Held(self._data[position], layout, zeros) for position, layout, zeros in roles]
