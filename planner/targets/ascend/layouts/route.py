"""One way to turn a layout into another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from planner.targets.ascend.hardware.trees import Recipe, Ref


class Route(NamedTuple):
    """`registers` are those of the new layout, and `recipe` builds them."""

    name: str
    registers: tuple[Ref | None, ...]
    recipe: Recipe

    @staticmethod
    def of(name: str, registers: Sequence[Ref | None]) -> Route:
        return Route(name, tuple(registers), Recipe([registers]))
