"""What a target with a cycle-level model offers to the search for the fastest plan. Not public."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

from planner.costs import CostTable, Instruction
from planner.ir import Block, Kernel, Value
from planner.solver import Candidate

Proposed = TypeVar("Proposed")
"""The target's kind of `Proposal`."""


class Tuner(ABC, Generic[Proposed]):
    """Its target makes the reshapings that `Options.reshapings` names, and reports `cycles`."""

    reshapings: Sequence[str]
    """Changes to the source, in the order in which they are tried."""
    schedules: Sequence[str]
    """Changes to the chosen code. The target times these itself, and makes them where they pay."""
    slow_moves: Sequence[str]
    """Instructions that only move lanes, and take longer than their price suggests."""

    @abstractmethod
    def can_reshape(self, proposal: Proposed, name: str) -> bool:
        """Whether a reshaping finds something to do in the shape that was proposed."""

    @abstractmethod
    def is_trusted(self, table: CostTable) -> bool:
        """Whether the cycles are those of the machine that the table prices."""

    @abstractmethod
    def latencies(self, proposal: Proposed, table: CostTable) -> Mapping[Candidate, int]:
        """How many cycles each candidate adds to a chain of dependent instructions."""

    @abstractmethod
    def spills(
        self, proposal: Proposed, chosen: Sequence[Candidate[Any]]
    ) -> Mapping[Block, tuple[Instruction, ...]]:
        """As its review has them, but without the work of timing."""

    @abstractmethod
    def built(
        self, proposal: Proposed, chosen: Sequence[Candidate[Any]]
    ) -> tuple[Kernel, Mapping[Value, float]]:
        """The emitted code, and the expected trips of its loops by their counters."""
