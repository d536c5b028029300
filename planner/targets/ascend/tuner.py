"""Ascend's part in the search for the fastest plan."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from planner.costs import CostTable, Instruction
from planner.ir import Block, Kernel, Value
from planner.solver import Candidate
from planner.targets.ascend.code import code_of, fitted_functions, spill_code
from planner.targets.ascend.propose.analysis import AscendProposal
from planner.targets.ascend.propose.details import Detail, Placement
from planner.targets.ascend.reshape.table import RESHAPINGS
from planner.targets.ascend.schedule.overlap import PIPELINING
from planner.targets.ascend.timing.figures import describes_one_machine, figures_of
from planner.targets.ascend.timing.latency import latency_of
from planner.targets.tuner import Tuner


class AscendTuner(Tuner[AscendProposal]):
    reshapings = tuple(RESHAPINGS)
    schedules = (PIPELINING,)
    # `vsldb` takes over twice as long as `vlds`, and interleaves come in chains.
    slow_moves = ("vsldb", "vintlv")

    def can_reshape(self, proposal: AscendProposal, name: str) -> bool:
        """A function that is left as VMI must stay as it was written."""
        analysis = proposal.context
        return not analysis.left and RESHAPINGS[name].of(analysis.shape) is not None

    def is_trusted(self, table: CostTable) -> bool:
        return describes_one_machine(table)

    def latencies(self, proposal: AscendProposal, table: CostTable) -> Mapping[Candidate, int]:
        figures = figures_of(table)
        return {
            candidate: latency_of(candidate.detail.recipe, figures)
            for candidate in proposal.problem.candidates
            if candidate.instructions and isinstance(candidate.detail, Placement)
        }

    def spills(
        self, proposal: AscendProposal, chosen: Sequence[Candidate[Detail]]
    ) -> Mapping[Block, tuple[Instruction, ...]]:
        return spill_code(fitted_functions(proposal, chosen), proposal.context.registers)

    def built(
        self, proposal: AscendProposal, chosen: Sequence[Candidate[Detail]]
    ) -> tuple[Kernel, Mapping[Value, float]]:
        code = code_of(proposal, chosen)
        return code.kernel, code.expected
