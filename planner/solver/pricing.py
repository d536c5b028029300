"""The cost of a set of candidates, worked out without the solver."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from planner.costs import CostTable, Instruction
from planner.ir import Block
from planner.solver.problem import Candidate

Times = tuple[float, ...]


class Prices:
    """One table's prices for candidates, as a time on each of its units."""

    def __init__(self, table: CostTable, weights: Mapping[Block, float]) -> None:
        self.table = table
        self.weights = weights
        self._idle = (0.0,) * len(table.units)
        self._of_instruction: dict[Instruction, list[float]] = {}
        self._of_sequence: dict[tuple[Instruction, ...], Times] = {(): self._idle}

    def of(self, instruction: Instruction, user: Candidate) -> list[float]:
        """If the table has no price for it, the error points at its `user`."""
        times = self._of_instruction.get(instruction)
        if times is None:
            location = user.op.location if user.op else self.table.location
            times = self._of_instruction[instruction] = self.table.times(instruction, location)
        return times

    def times(self, candidate: Candidate) -> Times:
        """For one run of the candidate's block."""
        times = self._of_sequence.get(candidate.instructions)
        if times is None:
            rows = [self.of(instruction, candidate) for instruction in candidate.instructions]
            times = tuple(map(sum, zip(*rows, strict=True)))
            self._of_sequence[candidate.instructions] = times
        return times

    def alone(self, candidate: Candidate) -> float:
        """What the candidate would cost if its block held nothing else."""
        return self.weights[candidate.block] * max(self.times(candidate))

    def work(self, candidate: Candidate) -> float:
        """The time that it takes on all units together, which breaks ties."""
        return self.weights[candidate.block] * sum(self.times(candidate))

    def loads(self, chosen: Iterable[Candidate]) -> dict[Block, list[float]]:
        """The time of each unit in one run of each block."""
        loads: dict[Block, list[float]] = {}
        for candidate in chosen:
            load = loads.setdefault(candidate.block, list(self._idle))
            for unit, time in enumerate(self.times(candidate)):
                load[unit] += time
        return loads

    def totals(self, chosen: Iterable[Candidate]) -> dict[str, float]:
        """The time of each unit over all runs of all blocks."""
        totals = dict.fromkeys(self.table.units, 0.0)
        for block, times in self.loads(chosen).items():
            for unit, time in zip(totals, times, strict=True):
                totals[unit] += self.weights[block] * time
        return totals

    def cost(self, chosen: Iterable[Candidate]) -> float:
        return sum(self.weights[block] * max(load) for block, load in self.loads(chosen).items())
