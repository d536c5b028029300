"""The machine's load and store modes, byte by byte, and what else limits its accesses."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from planner.costs import CostTable, Instruction, modes
from planner.costs.machine import machine_of
from planner.targets.ascend.hardware.machine import BLOCK_BYTES, REGISTER_BYTES
from planner.targets.ascend.layouts.lanes import CACHED, UNDEFINED, Ints

NORM = "NORM"
"""The name of the mode that moves a register as it is, as a stream does too."""


@dataclass(frozen=True, eq=False)
class Mode:
    """`maps` has, for each register, the memory byte that each of its bytes is.

    `width` is that of the elements moved, or 0 for any. `spread` is how many times wider than
    that a lane is: a load zero-extends it, and a store's predicate governs it.
    """

    name: str
    family: str
    instruction: Instruction
    width: int
    maps: tuple[Ints, ...]
    alignment: int
    footprint: int
    spread: int
    masked: bool

    @property
    def is_pair(self) -> bool:
        """Whether one instruction moves two registers."""
        return len(self.maps) == 2


@dataclass(frozen=True)
class MemoryUnit:
    """The modes are by name, the plainest first."""

    loads: dict[str, Mode]
    stores: dict[str, Mode]
    stream_buffers: int
    vsldb_alignment: int
    vsstb_alignment: int

    @cached_property
    def alignment(self) -> int:
        """Addresses that are a multiple of this apart suit the same instructions."""
        needed = [mode.alignment for mode in (*self.loads.values(), *self.stores.values())]
        return math.lcm(BLOCK_BYTES, self.vsldb_alignment, self.vsstb_alignment, *needed)

    @staticmethod
    def of(table: CostTable) -> MemoryUnit:
        machine = machine_of(table)
        return MemoryUnit(
            {name: _mode("vlds", name, row) for name, row in machine.of_kind("loads").items()},
            {name: _mode("vsts", name, row) for name, row in machine.of_kind("stores").items()},
            machine.numbers["stream_buffers"],
            machine.numbers["vsldb_alignment"],
            machine.numbers["vsstb_alignment"],
        )


@lru_cache(CACHED)
def _mode(op: str, name: str, row: modes.Mode) -> Mode:
    """Equal rows give one object, so that what was found for one table serves the next."""
    width = row.width or 1
    maps = []
    for elements in row.elements:
        lanes = np.full((REGISTER_BYTES // (width * row.spread), width * row.spread), UNDEFINED)
        lanes[: len(elements), :width] = np.array(elements)[:, None] * width + np.arange(width)
        maps.append(lanes.ravel())
    family = name.removesuffix(f"_B{8 * width}")
    return Mode(
        name,
        family,
        Instruction(f"{op}x2" if len(maps) == 2 else op, (name, family)),
        row.width or 0,
        tuple(maps),
        row.alignment,
        row.footprint or row.reach,
        row.spread,
        row.masked,
    )
