"""How many registers emitted code keeps alive at once."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from planner.ir import Op, Region, Value
from planner.ir.dialects import scf
from planner.targets.ascend.emit.assembler import CASTS
from planner.targets.ascend.hardware.machine import REGISTER_FILES, file_of


@dataclass(eq=False, slots=True)
class LiveRange:
    """A register is taken from the op that defines it up to the last that reads it."""

    file: str
    start: int
    end: int


class Liveness:
    """Numbers a function's ops in the order of its text, and has the live range of each register.

    A free cast shares its operand's range. What a loop reads from outside lives until it ends.
    """

    def __init__(self, function: Op) -> None:
        self.ranges: dict[Value, LiveRange] = {}
        self._clock = 0
        self._region(function.regions[0])

    def _define(self, values: tuple[Value, ...]) -> None:
        for value in values:
            if file := file_of(value.type):
                self.ranges[value] = LiveRange(file, self._clock, self._clock + 1)

    def _region(self, region: Region) -> set[LiveRange]:
        """Gives the ranges that it reads."""
        read: set[LiveRange] = set()
        for block in region.blocks:
            self._clock += 1
            self._define(block.arguments)
            for op in block.ops:
                if op.name in CASTS.values() and op.operands[0] in self.ranges:
                    self.ranges[op.result] = self.ranges[op.operands[0]]
                    continue
                self._clock += 1
                for operand in op.operands:
                    if live := self.ranges.get(operand):
                        live.end = self._clock
                        read.add(live)
                if op.regions:
                    read |= self._inside(op)
                self._define(op.results)
        return read

    def _inside(self, op: Op) -> set[LiveRange]:
        entered = self._clock
        read = set().union(*map(self._region, op.regions))
        self._clock += 1
        if scf.is_loop(op):
            for live in read:
                if live.start < entered:
                    live.end = self._clock
        return read


def peak_registers(function: Op) -> dict[str, int]:
    """By register file. A result may take the register of an operand that ends there."""
    changes = []
    for live in set(Liveness(function).ranges.values()):
        changes += [(live.start, 1, live.file), (live.end, -1, live.file)]
    peaks, alive = dict.fromkeys(REGISTER_FILES, 0), Counter[str]()
    for _, change, file in sorted(changes):
        alive[file] += change
        peaks[file] = max(peaks[file], alive[file])
    return peaks
