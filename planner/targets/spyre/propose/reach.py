"""The layouts that a value can be repaired to, worked out once for all values of its kind."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from typing import NamedTuple

from planner.costs import Instruction
from planner.ir import Value
from planner.targets.spyre.layouts.geometry import is_pair
from planner.targets.spyre.layouts.names import Layout, label, lane_bits
from planner.targets.spyre.rules.repairs import Repair, possible_repairs, repackings


class Move(NamedTuple):
    """A repair without its value. `labels` are those of its source and its destination."""

    kind: str
    source: Layout
    destination: Layout
    labels: tuple[str, str]
    instructions: tuple[Instruction, ...]


def kind_of(value: Value) -> Hashable:
    """All that a value's repairs depend on, beside the layouts that it is made in."""
    return value.type, lane_bits(value), is_pair(value)


class Reach:
    """`layouts` has each that the value can be had in, with the repairs that end there."""

    def __init__(
        self, value: Value, made: Collection[Layout], *, lenient: bool, is_on_device: bool
    ) -> None:
        self.layouts: dict[Layout, list[Repair]] = {layout: [] for layout in made}
        self._moves: dict[tuple[Layout, ...], list[Move]] = {}
        repairs = list(possible_repairs(value, made, lenient))
        if is_on_device:
            repairs += repackings(value, made)
        for repair in repairs:
            self.layouts.setdefault(repair.destination, []).append(repair)

    def moves_to(self, wanted: tuple[Layout, ...]) -> list[Move]:
        """Only those that lead to a layout that some reader can use."""
        if wanted not in self._moves:
            pending = list(wanted)
            found: dict[Repair, None] = {}
            for layout in pending:
                for repair in self.layouts.get(layout, ()):
                    found[repair] = None
                    if repair.source not in pending:
                        pending.append(repair.source)
            self._moves[wanted] = list(map(_move, found))
        return self._moves[wanted]


def _move(repair: Repair) -> Move:
    kind, value, source, destination = repair
    labels = label(value, source), label(value, destination)
    return Move(kind, source, destination, labels, repair.instructions)
