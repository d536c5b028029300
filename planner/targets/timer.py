"""What a target with a cycle-level model gives to `planner time`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from planner.ir import Kernel, Value
from planner.options import Options

Trips = Mapping[str, float] | Mapping[Value, float]
"""How often loops are expected to run, by their counters or the names of those."""


@dataclass(frozen=True)
class LoopTime:
    """The first run of a loop. `depth` counts the loops around it, and `start` is a cycle.

    `loads` has the cycles of a trip for which each resource is taken.
    """

    name: str
    line: int | None
    depth: int
    trips: int
    start: int
    cycles: int
    cycles_per_trip: float
    bound_by: str
    loads: Mapping[str, float]


@dataclass(frozen=True)
class FunctionTime:
    """`notes` say what was guessed or left out."""

    name: str
    cycles: int
    _loops: tuple[LoopTime, ...]
    notes: tuple[str, ...]


class Timer(ABC):
    @abstractmethod
    def needs_plan(self, kernel: Kernel, options: Options) -> bool:
        """Whether a kernel is logical code, which has no time until it is planned."""

    @abstractmethod
    def time(
        self, kernel: Kernel, options: Options, arguments: Mapping[Value, int], trips: Trips
    ) -> tuple[FunctionTime, ...]:
        """Of each entry point of emitted code."""
