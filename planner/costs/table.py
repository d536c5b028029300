"""Prices instructions.

An entry's `cost` is a time, and `units` says how many of each unit it holds for that long. The time
of a block is that of its busiest unit: the sum of what holds the unit, over its capacity.
"""

from __future__ import annotations

import math
import os
import re
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any, NamedTuple

from immutabledict import immutabledict

from planner.costs.modes import REGISTER_BYTES, Mode
from planner.costs.timing import TimingFigures
from planner.errors import InputError, Location, Source, suggest
from planner.text import write_whole

LARGEST_COST = 1e15
SMALLEST_CAPACITY = 1e-9
MACHINE_KEYS = (
    *("vector_registers", "predicate_registers", "stream_buffers"),
    *("vsldb_alignment", "vsstb_alignment"),
)
MOST_REGISTERS = 1 << 16


class Instruction(NamedTuple):
    """`vlds` with the tags ("E2B_B16",) takes the entry `vlds.E2B_B16`, or else `vlds`.

    The first tag with an entry wins. `amount` multiplies the price: bytes moved, say.
    """

    name: str
    tags: tuple[str, ...] = ()
    amount: float = 1

    def __str__(self) -> str:
        return " ".join((self.name, *self.tags[:1]))

    def key_among(self, keys: Container[str]) -> str | None:
        for tag in self.tags:
            if (key := f"{self.name}.{tag}") in keys:
                return key
        return self.name if self.name in keys else None


@dataclass(frozen=True)
class Entry:
    cost: float
    units: Mapping[str, float]
    source: str = "estimate"

    def __post_init__(self) -> None:
        object.__setattr__(self, "units", immutabledict(self.units))


@dataclass(frozen=True)
class CostTable:
    """`units` maps each unit to its capacity. `forbidden` names what the machine lacks.

    `machine` has those of the `MACHINE_KEYS` that the table gives; `machine.py` fills in the rest.
    """

    name: str
    units: Mapping[str, float]
    entries: Mapping[str, Entry]
    target: str | None = None
    forbidden: tuple[str, ...] = ()
    description: str = ""
    location: Location | None = field(default=None, compare=False)
    _timing: TimingFigures = field(default_factory=TimingFigures)
    machine: Mapping[str, int] = field(default_factory=dict)
    _modes: Mapping[str, Mode] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "units", immutabledict(self.units))
        object.__setattr__(self, "entries", immutabledict(self.entries))
        object.__setattr__(self, "machine", immutabledict(self.machine))
        object.__setattr__(self, "_modes", immutabledict(self._modes))

    def __repr__(self) -> str:
        return f"<cost table {self.name} of {len(self.entries)} entries>"

    def _at(self, *path: str) -> Location | None:
        return self.location and locate(self.location.source, *path)

    def key(self, instruction: Instruction) -> str | None:
        """The entry that prices an instruction."""
        return instruction.key_among(self._keys)

    @cached_property
    def _keys(self) -> frozenset[str]:
        return frozenset(self.entries)

    @cached_property
    def _holdings(self) -> dict[str, tuple[float, list[tuple[float, float]]]]:
        """For each entry that was asked for: its cost, and what it holds of each unit's size."""
        return {}

    def priced_by(self, instruction: Instruction, location: Location | None = None) -> str:
        """As `key`, but an instruction with no price is an error."""
        key = self.key(instruction)
        if key is None:
            raise InputError(
                f"the cost table {self.name} has no price for {instruction}",
                location,
                f"add an entry for it, or pass --forbid {instruction.name}",
            )
        return key

    def times(self, instruction: Instruction, location: Location | None = None) -> list[float]:
        """The time that an instruction adds to each unit, in the order of `units`."""
        key = self.priced_by(instruction, location)
        if key not in self._holdings:
            entry = self.entries[key]
            shares = [(entry.units.get(unit, 0), size) for unit, size in self.units.items()]
            self._holdings[key] = entry.cost, shares
        cost, shares = self._holdings[key]
        time = cost * instruction.amount
        return [time * held / size for held, size in shares]

    def _repriced_since(self, other: CostTable) -> set[str]:
        """The names of the instructions with an entry that the two tables do not share."""
        moved = {key for key, entry in self.entries.items() if entry is not other.entries.get(key)}
        return {_name_and_tags(key)[0] for key in moved | (other._keys - self._keys)}

    def matching(self, word: str) -> list[str]:
        """The entries that a word names: an instruction with its variants, or a variant alone."""
        exact = [key for key in self.entries if key == word or key.startswith(f"{word}.")]
        return exact or [key for key in self.entries if names(word, *_name_and_tags(key))]

    def unit_named(self, word: str) -> str | None:
        """The unit that `units.NAME` means, or a bare NAME that no entry has."""
        unit = word.removeprefix("units.")
        return unit if unit in self.units and not self.matching(word) else None

    def known_words(self) -> list[str]:
        return [word for key in self.entries for word in (key, *key.split(".", 1))]

    def with_settings(self, settings: Mapping[str, float]) -> CostTable:
        """A copy with entries' costs, capacities as `units.NAME`, or `machine.KEY` replaced."""
        if not settings:
            return self
        units, entries, machine = dict(self.units), dict(self.entries), dict(self.machine)
        for word, value in settings.items():
            check_cost(value, word)
            if unit := self.unit_named(word):
                if value < SMALLEST_CAPACITY:
                    message = f"{word}: a unit's capacity must be at least {SMALLEST_CAPACITY:g}"
                    raise InputError(message)
                units[unit] = value
            elif keys := self.matching(word):
                entries |= {k: replace(entries[k], cost=value, source="set by hand") for k in keys}
            elif key := machine_key(word):
                machine[key] = _machine_number(word, value)
            else:
                known = [*self.known_words(), *(f"units.{unit}" for unit in units)]
                known += [f"machine.{key}" for key in MACHINE_KEYS]
                message = f"the cost table {self.name} has no entry {word}"
                raise InputError(message, hint=suggest(word, known))
        return replace(self, units=units, entries=entries, machine=machine)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table as TOML, complete in itself."""
        write_whole(path, table_text(self))


def locate(source: Source, *path: str | int) -> Location:
    """Where a key is in the text of a table, or else the last of its parents that is there."""
    at = 0
    for step in path:
        key = re.compile(rf"(?<![\w.]){re.escape(str(step))}[\"']?\s*[=\].]")
        if match := key.search(source.text, at):
            at = match.start()
    return source.at(at)


def _machine_number(word: str, value: float) -> int:
    number = int(value)
    if word.endswith("_alignment"):
        is_legal = number.bit_count() == 1 and number <= REGISTER_BYTES
        limits = f"a power of two from 1 to {REGISTER_BYTES}"
    else:
        is_legal = 1 <= number <= MOST_REGISTERS
        limits = f"a whole number from 1 to {MOST_REGISTERS}"
    if number != value or not is_legal:
        raise InputError(f"{word} is {value:g}; it must be {limits}")
    return number


def machine_key(word: str) -> str | None:
    """The entry of the `[machine]` section that `machine.KEY` means."""
    return next((key for key in MACHINE_KEYS if word == f"machine.{key}"), None)


def table_text(table: CostTable, parent: CostTable | None = None, scale: float = 1) -> str:
    """As TOML. With a shipped `parent`, only what differs from it once its costs are scaled."""
    import tomlkit

    head: dict[str, object] = {"format": 1, "name": table.name, "description": table.description}
    head |= {"target": table.target, "forbidden": list(table.forbidden)}
    if parent is not None:
        head |= {"extends": parent.name, "scale": None if scale == 1 else scale}
    rows = tomlkit.table()
    for key, entry in table.entries.items():
        if parent is None or not _is_scaled(entry, parent.entries.get(key), scale):
            row = tomlkit.inline_table()
            row.update(cost=entry.cost, units=dict(entry.units), source=entry.source)
            rows[key] = row
    written = {key: value for key, value in head.items() if value}
    if machine := _machine_section(table, parent):
        written["machine"] = machine
    written |= {"units": dict(table.units), "instructions": rows}
    if timing := table._timing.without(parent._timing) if parent else table._timing:
        written["timing"] = {**_inline(timing.core), "instructions": _inline(timing.instructions)}
    return tomlkit.dumps(written)


def _machine_section(table: CostTable, parent: CostTable | None) -> dict[str, Any]:
    import tomlkit

    is_inherited = parent is not None and table.machine == parent.machine
    section: dict[str, Any] = {} if is_inherited else dict(table.machine)
    for key, mode in table._modes.items():
        if parent is None or parent._modes.get(key) != mode:
            kind, _, name = key.partition(".")
            section.setdefault(kind, {})[name] = row = tomlkit.inline_table()
            row.update(mode.written())
    return section


def _inline(records: Mapping[str, NamedTuple]) -> dict[str, object]:
    """Each record on one line."""
    import tomlkit

    rows: dict[str, object] = {}
    for key, record in records.items():
        rows[key] = row = tomlkit.inline_table()
        row.update(record._asdict())
    return rows


def _is_scaled(entry: Entry, inherited: Entry | None, scale: float) -> bool:
    return (
        inherited is not None
        and (entry.units, entry.source) == (inherited.units, inherited.source)
        and math.isclose(entry.cost, inherited.cost * scale)
    )


def check_cost(value: float, what: str, location: Location | None = None) -> None:
    if not isinstance(value, Real) or not 0 <= value <= LARGEST_COST:
        raise InputError(f"{what} is {value!r}; it must be from 0 to {LARGEST_COST:g}", location)


@lru_cache(maxsize=1 << 14)
def names(word: str, name: str, tags: tuple[str, ...]) -> bool:
    """Whether a word, in any letter case, means an instruction.

    `vlds`, `pto.vlds`, `vlds.E2B_B16`, `E2B_B16` and the family `E2B` all mean `vlds E2B_B16`.
    """
    variants = [variant for tag in tags for variant in (tag, tag.partition("_")[0])]
    spellings = {s.lower() for s in (name, *variants, *(f"{name}.{v}" for v in variants))}
    word = word.lower()
    return word in spellings or word.removeprefix("pto.").removeprefix("spyreop.") in spellings


def _name_and_tags(key: str) -> tuple[str, tuple[str, ...]]:
    name, _, tag = key.partition(".")
    return name, (tag, tag.rpartition(".")[2]) if tag else ()
