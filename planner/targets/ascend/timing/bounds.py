"""What bounds a loop."""

from __future__ import annotations

from collections.abc import Mapping

from planner.costs.timing import InstructionTiming, TimingFigures
from planner.targets.ascend.timing.core import HELD, OVERHEAD, Tally

# Even a resource that sets the pace is idle now and then, when nothing for it is ready.
_NEARLY_FULL = 0.75
_UNIT_NAMES = {"alu": "ALU", "sfu": "SFU"}
_RESOURCES = (
    *("both ports", "port 0", "both ALUs", "port 0's ALU", "both SFUs", "port 0's SFU"),
    *("memory", "memory's slot 0", "dispatch", "loop and scope overhead"),
)
"""Of two with the same load, the earlier is named."""


def loads_of(tally: Tally, trips: int, figures: TimingFigures) -> dict[str, float]:
    """The cycles that a trip needs of each resource, were its work shared out evenly."""
    loads = dict.fromkeys(_RESOURCES, 0.0)
    loads["loop and scope overhead"] = tally[OVERHEAD]
    for timing, count in tally.items():
        if isinstance(timing, InstructionTiming):
            loads["dispatch"] += count / figures.core["dispatch"].value
            for pair, first, cycles in _needs(timing):
                loads[pair] += count * cycles / 2
                if timing.ports == 1:
                    loads[first] += count * cycles
    return {resource: load / trips for resource, load in loads.items() if load}


def _needs(timing: InstructionTiming) -> list[tuple[str, str, int]]:
    """Each pair of resources that an instruction takes one of, the first of them, and how long."""
    if unit := _UNIT_NAMES.get(timing.unit):
        sub_unit = (f"both {unit}s", f"port 0's {unit}", timing.interval)
        return [("both ports", "port 0", 1), sub_unit]
    return [("memory", "memory's slot 0", timing.interval)]


def bound_by(loads: Mapping[str, float], tally: Tally, cycles_per_trip: float) -> str:
    """With no resource nearly full, instructions wait for one another, and too few overlap."""
    busiest = max(loads, key=loads.__getitem__)
    if loads[busiest] >= _NEARLY_FULL * cycles_per_trip:
        return busiest
    return "a dependence chain through barriers" if tally[HELD] else "a dependence chain"
