"""Which instructions each node of a part runs, and where. With it, new prices are a few sums."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from planner.costs import Instruction
from planner.ir import Block
from planner.solver.network import Node, numbering
from planner.solver.problem import Candidate
from planner.solver.program import Floats


class Census:
    """`users` has each instruction, and the first candidate that runs it.

    `block_of` has each node's index into `blocks`, and `lengths` its number of instructions.
    """

    def __init__(self, nodes: Sequence[Node]) -> None:
        candidates = [node.candidate for node in nodes]
        blocks: dict[Block, int] = numbering()
        self.block_of = np.array([blocks[candidate.block] for candidate in candidates])
        self.blocks = list(blocks)

        # Thousands of nodes share a few dozen sequences, so only those are summed.
        sequences: dict[tuple[Instruction, ...], int] = numbering()
        sequence_of = [sequences[candidate.instructions] for candidate in candidates]
        self._sequence_of = np.array(sequence_of)
        firsts = dict(zip(reversed(sequence_of), reversed(candidates), strict=True))
        self.users: dict[Instruction, Candidate] = {}
        for code, index in sequences.items():
            for instruction in code:
                self.users.setdefault(instruction, firsts[index])

        number = {instruction: index for index, instruction in enumerate(self.users)}
        self._instructions = np.array([number[one] for code in sequences for one in code], int)
        self._sequences = np.repeat(np.arange(len(sequences)), list(map(len, sequences)))
        self._count = len(sequences)
        self.lengths = self.totals(np.ones(len(self.users)))

    def totals(self, prices: Floats) -> Floats:
        """For each node, the sum of a price that each of `users` has."""
        sums = np.bincount(self._sequences, prices[self._instructions], self._count)
        return sums.astype(float).take(self._sequence_of)
