"""MLIR text in the making: its lines, where in the JSON each comes from, and the names in use."""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from planner.errors import InputError, Location, Source
from planner.ir import Type

# The bits of infinity; MLIR has no word for it.
_INFINITY = {"f16": 0x7C00, "bf16": 0x7F80, "f32": 0x7F800000, "f64": 0x7FF << 52}


@dataclass(frozen=True, eq=False, repr=False)
class Translation(Source):
    """Text made from another source. `origins` has a place there for each line."""

    origins: tuple[Location, ...]

    @property
    def original(self) -> Source:
        return self.origins[0].source

    def at(self, offset: int) -> Location:
        return self.origins[min(bisect_right(self.line_starts, offset), len(self.origins)) - 1]


class Line(NamedTuple):
    text: str
    origin: Location


class Use(NamedTuple):
    """A value as an operand."""

    name: str
    type: Type


def names(uses: Iterable[Use]) -> str:
    return ", ".join(f"%{use.name}" for use in uses)


def types(uses: Iterable[Use]) -> str:
    return ", ".join(str(use.type) for use in uses)


def indented(lines: Iterable[Line]) -> list[Line]:
    return [Line(f"  {text}", origin) for text, origin in lines]


def to_source(name: str, lines: Iterable[Line]) -> Translation:
    rows = [Line(row, origin) for text, origin in lines for row in text.split("\n")]
    text = "".join(f"{row.text}\n" for row in rows)
    return Translation(name, text, tuple(row.origin for row in rows))


def literal(number: float, type_: Type) -> str:
    """A number as MLIR writes it for a type."""
    bits = type_.bits or 1
    if type_.is_float:
        if abs(number) < 1e308:
            return re.sub(r"^(-?\d+)e", r"\1.0e", repr(float(number)))
        if number in (math.inf, -math.inf) and type_.name in _INFINITY:
            return f"0x{_INFINITY[type_.name] | (number < 0) << bits - 1:X}"
    elif -(1 << bits - 1) <= number < 1 << bits and number == int(number):
        return str(int(number))
    raise InputError(f"{str(number)[:40]} is not a value of {type_}")


class Names:
    """Makes names that the graph does not use."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self._counts: dict[str, int] = {}

    def fresh(self, stem: str) -> str:
        name = stem = re.sub(r"\W", "_", stem)
        while name in self._taken:
            self._counts[stem] = self._counts.get(stem, 0) + 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        return name
