"""Prices instructions.

An entry's `cost` is a time, and `units` says how many of each unit it holds for that long. The time
of a block is that of its busiest unit: the sum of what holds the unit, over its capacity.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from planner.errors import InputError, Location, suggest

LARGEST_COST = 1e15


class Instruction(NamedTuple):
    """`vlds` with the tags ("E2B_B16",) takes the entry `vlds.E2B_B16`, or else `vlds`.

    The first tag with an entry wins. `amount` multiplies the price: bytes moved, say.
    """

    name: str
    tags: tuple[str, ...] = ()
    amount: float = 1

    def __str__(self) -> str:
        return " ".join((self.name, *self.tags[:1]))


@dataclass(frozen=True)
class Entry:
    cost: float
    units: Mapping[str, float]
    source: str = "estimate"


@dataclass(frozen=True)
class CostTable:
    """`units` maps each unit to its capacity. `forbidden` names what the machine lacks."""

    name: str
    units: Mapping[str, float]
    entries: Mapping[str, Entry]
    target: str | None = None
    forbidden: tuple[str, ...] = ()
    description: str = ""
    location: Location | None = field(default=None, compare=False)

    def key(self, instruction: Instruction) -> str | None:
        """The entry that prices an instruction."""
        keys = (*(f"{instruction.name}.{tag}" for tag in instruction.tags), instruction.name)
        return next((key for key in keys if key in self.entries), None)

    def times(self, instruction: Instruction, location: Location | None = None) -> list[float]:
        """The time that an instruction adds to each unit, in the order of `units`."""
        key = self.key(instruction)
        if key is None:
            raise InputError(
                f"the cost table {self.name} has no price for {instruction.name}",
                location,
                f"add an entry for it, or pass --forbid {instruction.name}",
            )
        entry = self.entries[key]
        held = entry.cost * instruction.amount
        return [held * entry.units.get(unit, 0) / size for unit, size in self.units.items()]

    def matching(self, word: str) -> list[str]:
        """The entries that a word names: an instruction with its variants, or a variant alone."""
        word = (
            word.removeprefix("pto.").removeprefix("spyreop.") if word not in self.entries else word
        )
        return [
            key
            for key in self.entries
            if key == word or key.startswith(f"{word}.") or key.endswith(f".{word}")
        ]

    def known_words(self) -> list[str]:
        return [word for key in self.entries for word in (key, *key.split(".", 1))]

    def with_settings(self, settings: Mapping[str, float]) -> CostTable:
        """A copy with entries' costs, or capacities as `units.NAME`, replaced."""
        units, entries = dict(self.units), dict(self.entries)
        for word, value in settings.items():
            check_cost(value, word)
            if word.removeprefix("units.") in units and not self.matching(word):
                if value == 0:
                    raise InputError(f"{word}: a unit's capacity must be above 0")
                units[word.removeprefix("units.")] = value
            elif keys := self.matching(word):
                entries |= {k: replace(entries[k], cost=value, source="set by hand") for k in keys}
            else:
                known = [*self.known_words(), *(f"units.{unit}" for unit in units)]
                message = f"the cost table {self.name} has no entry {word}"
                raise InputError(message, hint=suggest(word, known))
        return replace(self, units=units, entries=entries)


def check_cost(value: float, what: str, location: Location | None = None) -> None:
    if not isinstance(value, int | float) or math.isnan(value) or not 0 <= value <= LARGEST_COST:
        raise InputError(f"{what} is {value}; it must be from 0 to {LARGEST_COST:g}", location)


def spellings(instruction: Instruction) -> Iterable[str]:
    """Every word by which `--forbid` can name an instruction."""
    yield instruction.name
    for tag in instruction.tags:
        yield from (tag, f"{instruction.name}.{tag}")
