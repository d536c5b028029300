"""What a proposal keeps of the analysis of its kernel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from planner.ir import Function, Value
from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.layouts.lanes import Layout
from planner.targets.ascend.propose.details import Detail, Wiring
from planner.targets.ascend.reshape.shape import Shape
from planner.targets.base import Proposal


@dataclass(frozen=True)
class Analysis:
    """What is kept of the analysis. `paddings` has each in words, and as a promise."""

    shape: Shape
    wiring: Wiring
    data: Mapping[Value, Datum]
    layouts: Mapping[Datum, Sequence[Layout]]
    paddings: Sequence[tuple[str, str]]
    left: Sequence[Function]
    """The functions that stay as VMI."""
    offset_types: bool
    registers: Mapping[str, int]
    """By file, how many the machine has."""

    def labelled(self, value: Value) -> dict[str, Layout]:
        datum = self.data[value]
        return {datum.label(layout): layout for layout in self.layouts.get(datum, ())}


AscendProposal = Proposal[Analysis, Detail]
