"""What a plan tells its reader, in the source's own names. Each record is plain data."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from planner.costs import Instruction
from planner.pipeline.plain import members


class Charge(NamedTuple):
    """All that a price depends on: the number of a block, how often it runs, and the code."""

    block: int
    runs: float
    instructions: tuple[Instruction, ...]


FREE = Charge(0, 0, ())


@dataclass(frozen=True)
class PlannedValue:
    name: str
    dtype: str | None
    shape: tuple[int | None, ...]
    layout: str


@dataclass(frozen=True)
class PlannedStep:
    """One op's lowering. `cost` is what it would take alone, times how often it runs.

    `origin` names what the op came from, where the kernel was itself translated.
    """

    value: str
    op: str
    lowering: str
    instructions: tuple[str, ...]
    cost: float
    line: int | None = None
    origin: str | None = None
    layout: str | None = None
    _charge: Charge = field(default=FREE, compare=False, repr=False)


@dataclass(frozen=True)
class PlannedConversion:
    value: str
    source: str
    destination: str
    before: str | None
    cost: float
    instructions: tuple[str, ...] = ()
    origin: str | None = None
    _charge: Charge = field(default=FREE, compare=False, repr=False)

    def to_json(self) -> dict[str, Any]:
        keys = {"source": "from", "destination": "to"}
        return {keys.get(key, key): value for key, value in members(self).items()}


@dataclass(frozen=True)
class FunctionPlan:
    """`loads` is each unit's total time. `notes` has the guesses made, and advice.

    `surcharge` is the part of `cost` that the call's extra prices add.
    """

    name: str
    status: str
    cost: float
    bound: float
    seconds: float
    values: tuple[PlannedValue, ...]
    steps: tuple[PlannedStep, ...]
    conversions: tuple[PlannedConversion, ...]
    loads: Mapping[str, float]
    notes: tuple[str, ...]
    facts: Mapping[str, Any]
    surcharge: float

    @property
    def busiest_unit(self) -> str:
        return max(self.loads, key=lambda unit: self.loads[unit])

    def to_json(self) -> dict[str, Any]:
        document = members(self)
        facts = document.pop("facts")
        return {**document, "busiest_unit": self.busiest_unit, **facts}


def charges(function: FunctionPlan) -> list[Charge]:
    """Those of its steps, then those of its conversions."""
    return [*(s._charge for s in function.steps), *(c._charge for c in function.conversions)]


def remarks(function: FunctionPlan) -> list[str]:
    """Its reshapings and notes, in words."""
    made = [
        f"{each['name']}{f' on line {line}' if (line := each['line']) else ''}: {each['text']}"
        for each in function.facts.get("reshapings", ())
    ]
    return [*made, *(f"note: {note}" for note in function.notes)]


def reshapings_of(functions: Iterable[FunctionPlan]) -> tuple[str, ...]:
    """The names of those that a plan made."""
    made = (each for function in functions for each in function.facts.get("reshapings", ()))
    return tuple(dict.fromkeys(each["name"] for each in made))
