"""What the driver of `run` and `verify` asks of the memref target."""

from __future__ import annotations

from collections.abc import Sequence

from planner.check.base import Checker, Outcome, Pair, Trial, argument_keys
from planner.ir import Function, Kernel
from planner.targets.memref.check import running
from planner.targets.memref.check.comparison import MemrefComparison
from planner.targets.memref.check.launch import GRID_ARGUMENTS, parameters


class MemrefChecker(Checker):
    def run(self, kernel: Kernel, function: Function, trial: Trial) -> Outcome:
        return running.run(kernel, function, trial)

    def comparison(self, pair: Pair) -> MemrefComparison:
        return MemrefComparison(pair)

    def input_keys(self, function: Function) -> Sequence[str]:
        return (*argument_keys(len(parameters(function)) + GRID_ARGUMENTS), "grid")
