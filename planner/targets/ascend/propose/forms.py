"""Numbers the forms of each value, and keeps track of which are made and which are read."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import partial

from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.facts.places import Place
from planner.targets.ascend.hardware.trees import OpNode
from planner.targets.ascend.layouts.lanes import Layout

_EXTENSIONS = (2, 4)  # What `Held.zeros` can be, besides 1.


@dataclass
class Uses:
    """Of one value at one place. `needed` has each layout with the `zeros` that it must have."""

    made: dict[Layout, int] = field(default_factory=dict)
    needed: dict[tuple[Layout, int], None] = field(default_factory=dict)


class Forms:
    """Forms, choices and limits are numbers, which the solver hashes fastest.

    A value has two forms in each layout. A step gives both, but a conversion starts from the
    *made* one and gives only the *readable* one, so conversions cannot support each other in a
    circle:

        load      needs ()               gives x:dense made, x:dense readable
        convert   needs x:dense made     gives x:d2 readable
    """

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = defaultdict(itertools.count().__next__)
        self.uses: dict[Datum, dict[Place, Uses]] = defaultdict(partial(defaultdict, Uses))

    def number(self, key: Hashable) -> int:
        return self._numbers[key]

    def shared(self, node: OpNode, place: Place) -> int:
        return self._numbers[node, place]

    def readable(self, datum: Datum, layout: Layout, zeros: int, place: Place) -> int:
        return self._numbers[datum, layout, zeros, place]

    def need(self, datum: Datum, layout: Layout, zeros: int, place: Place) -> int:
        """The form that a reader needs of a value that is made at `place`."""
        self.uses[datum][place].needed[layout, zeros] = None
        return self._numbers[datum, layout, zeros, place]

    def give(self, datum: Datum, layout: Layout, zeros: int, place: Place) -> list[int]:
        """The made form, then the readable ones: wider zero extension serves a need of less."""
        made = self.uses[datum][place].made[layout] = self._numbers[datum, layout, place]
        forms = [made, self._numbers[datum, layout, 1, place]]
        if zeros > 1:
            forms += [self._numbers[datum, layout, z, place] for z in _EXTENSIONS if z <= zeros]
        return forms

    def layouts(self) -> dict[Datum, list[Layout]]:
        """Every layout in which each value is made or read."""
        layouts: dict[Datum, list[Layout]] = {}
        for datum, places in self.uses.items():
            layouts[datum] = []
            for uses in places.values():
                layouts[datum] += [*uses.made, *(layout for layout, _ in uses.needed)]
        return layouts
