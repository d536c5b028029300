"""What the driver of `run` and `verify` asks of Spyre."""

from __future__ import annotations

from planner.check.base import Checker, Outcome, Pair, Trial
from planner.ir import Function, Kernel
from planner.targets.spyre.check import running
from planner.targets.spyre.check.comparison import SpyreComparison


class SpyreChecker(Checker):
    def run(self, kernel: Kernel, function: Function, trial: Trial) -> Outcome:
        return running.run(kernel, function, trial)

    def comparison(self, pair: Pair) -> SpyreComparison:
        return SpyreComparison(pair)
