"""A cost table's `[timing]` section: the figures of the cycle-level model. See docs/timing.md."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from immutabledict import immutabledict

Unit = Literal["alu", "sfu", "load", "store"]


class Figure(NamedTuple):
    value: int
    source: str


class InstructionTiming(NamedTuple):
    """It holds `unit` for `interval` cycles, on either port, or on the first if `ports` is 1."""

    unit: Unit
    ports: int
    interval: int
    latency: int
    source: str


@dataclass(frozen=True)
class TimingFigures:
    """`core` has the figures of the core as a whole. Either part may have gaps."""

    core: Mapping[str, Figure] = field(default_factory=dict)
    instructions: Mapping[str, InstructionTiming] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "core", immutabledict(self.core))
        object.__setattr__(self, "instructions", immutabledict(self.instructions))

    def __bool__(self) -> bool:
        return bool(self.core or self.instructions)

    def over(self, base: TimingFigures) -> TimingFigures:
        """These figures, and those of `base` in the gaps."""
        core = {**base.core, **self.core}
        return TimingFigures(core, {**base.instructions, **self.instructions})

    def without(self, base: TimingFigures) -> TimingFigures:
        """Only those that differ from `base`."""
        return TimingFigures(
            {key: x for key, x in self.core.items() if x != base.core.get(key)},
            {key: x for key, x in self.instructions.items() if x != base.instructions.get(key)},
        )
