"""What the driver of `run` and `verify` asks of Spyre."""

from __future__ import annotations

from dataclasses import replace

from planner.check.base import Checker, Outcome, Pair, Trial
from planner.ir import Function, Kernel
from planner.targets.spyre.check import running
from planner.targets.spyre.check.comparison import SpyreComparison
from planner.targets.spyre.check.scratch import with_scratch


class SpyreChecker(Checker):
    def run(self, kernel: Kernel, function: Function, trial: Trial) -> Outcome:
        return running.run(*with_scratch(kernel, function), trial)

    def comparison(self, pair: Pair) -> SpyreComparison:
        emitted, twin = with_scratch(pair.emitted, pair.twin)
        return SpyreComparison(replace(pair, emitted=emitted, twin=twin))
