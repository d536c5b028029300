"""How many registers emitted code keeps alive at once."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from itertools import accumulate

from planner.ir import Block, Op, Region, Value
from planner.ir.dialects import scf
from planner.targets.ascend.hardware.machine import CASTS, REGISTER_FILES, file_of

_CASTS = frozenset(CASTS.values())
_LOOPS = (*scf.For.NAMES, *scf.While.NAMES, *scf.Parallel.NAMES, *scf.Forall.NAMES)


@dataclass(eq=False, slots=True)
class LiveRange:
    """A register is taken from the op that defines it up to the last that reads it."""

    file: str
    start: int
    end: int


class Pressure:
    """Numbers a function's ops in the order of its text, and counts the live ranges at each.

    A free cast shares its operand's range. What a loop reads from outside lives until it ends.
    A result may take the register of an operand that ends there. Counts are by register file.
    """

    def __init__(self, function: Op) -> None:
        self._ranges: dict[Value, LiveRange] = {}
        self._clock = 0
        self._moments: dict[Block, list[int]] = {}
        self._spans: dict[Op, tuple[int, int]] = {}
        self._region(function.regions[0])
        changes = {file: [0] * (self._clock + 2) for file in REGISTER_FILES}
        for live in set(self._ranges.values()):
            changes[live.file][live.start] += 1
            changes[live.file][live.end] -= 1
        self._alive = {file: list(accumulate(each)) for file, each in changes.items()}
        self.peak = {file: max(alive) for file, alive in self._alive.items()}

    def within(self, block: Block) -> dict[str, int]:
        """The peak at a block's own ops, apart from what their regions add."""
        moments = self._moments[block]
        return {file: max(alive[at] for at in moments) for file, alive in self._alive.items()}

    def across(self, loop: Op) -> Counter[str]:
        """The registers that are taken before a loop, and stay so while it runs."""
        entered, left = self._spans[loop]
        ranges = set(self._ranges.values())
        return Counter(live.file for live in ranges if live.start < entered and live.end >= left)

    def _define(self, values: tuple[Value, ...], block: Block) -> None:
        self._moments[block].append(self._clock)
        for value in values:
            if file := file_of(value.type):
                self._ranges[value] = LiveRange(file, self._clock, self._clock + 1)

    def _region(self, region: Region) -> set[LiveRange]:
        """Gives the ranges that it reads."""
        read: set[LiveRange] = set()
        for block in region.blocks:
            self._clock += 1
            self._moments[block] = []
            self._define(block.arguments, block)
            for op in block.ops:
                if op.name in _CASTS and op.operands[0] in self._ranges:
                    self._ranges[op.result] = self._ranges[op.operands[0]]
                    continue
                self._clock += 1
                for operand in op.operands:
                    if live := self._ranges.get(operand):
                        live.end = self._clock
                        read.add(live)
                if op.regions:
                    read |= self._inside(op)
                self._define(op.results, block)
        return read

    def _inside(self, op: Op) -> set[LiveRange]:
        entered = self._clock
        read = set().union(*map(self._region, op.regions))
        self._clock += 1
        self._spans[op] = entered, self._clock
        if op.name in _LOOPS:
            for live in read:
                if live.start < entered:
                    live.end = self._clock
        return read
