"""How many registers the source's own values take after each step, before layouts are chosen."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from planner.ir import Op
from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.layouts.lanes import registers_for
from planner.targets.ascend.rules.steps import Step

# For what lives only inside one lowering: the two results of an interleave, and one mask.
_SCRATCH = {"vector": 2, "predicate": 1}

Scope = Op | None
"""A loop, or None for all the steps."""


def size(datum: Datum, width: int | None = None) -> int:
    """In registers, packed as tightly as can be."""
    return registers_for(datum.count, width or datum.width)


class Liveness:
    """Of the steps of one scope. A load that could reuse an earlier one counts as done again."""

    def __init__(self, scope: Scope, steps: Sequence[Step], registers: Mapping[str, int]) -> None:
        self.position = {step: index for index, step in enumerate(steps)}
        self._registers = registers
        self._made = {result: index for index, step in enumerate(steps) for result in step.results}
        self._last_use: dict[Datum, int] = {}
        for index, step in enumerate(steps):
            if not step.reuses_load:
                self._last_use |= {datum: index for datum in step.operands if not datum.generated}
        held: Counter[str] = Counter()
        for datum in self._last_use.keys() - self._made.keys():
            held[datum.file] += size(datum)
        self._taken = {file: [held[file]] for file in _SCRATCH}
        """By file: on entry, and then after each step."""
        for index, step in enumerate(steps):
            for datum in dict.fromkeys(step.operands):
                is_read_next_trip = datum not in self._made and datum.place.loop is not scope
                if self._last_use.get(datum) == index and not is_read_next_trip:
                    held[datum.file] -= size(datum)
            for datum in step.results:
                if self._last_use.get(datum, -1) > index:
                    held[datum.file] += size(datum)
            for file, taken in self._taken.items():
                taken.append(held[file])
        self._peak = {file: max(taken) for file, taken in self._taken.items()}

    def end(self, datum: Datum) -> int:
        """The position of the last step that cannot do without it."""
        return self._last_use.get(datum, self._made.get(datum, 0))

    def room(self, file: str, start: int = 0, end: int | None = None) -> int:
        """How many registers stay free from one step up to another; by default, throughout."""
        peak = self._peak[file] if end is None else max(self._taken[file][start + 1 : end + 1])
        return max(0, self._registers[file] - _SCRATCH[file] - peak)
