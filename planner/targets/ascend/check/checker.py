"""What the driver of `run` and `verify` asks of Ascend."""

from __future__ import annotations

from collections.abc import Sequence

from planner.check.base import Checker, Outcome, Pair, Trial
from planner.ir import Function, Kernel
from planner.ir.calls import reachable
from planner.ir.text import print_ops
from planner.targets.ascend.check import running
from planner.targets.ascend.check.comparison import AscendComparison
from planner.targets.ascend.check.foreign import has_vectors
from planner.targets.ascend.read.foreign import is_foreign_function
from planner.targets.ascend.read.vmi import is_planned


class AscendChecker(Checker):
    def run(self, kernel: Kernel, function: Function, trial: Trial) -> Outcome:
        return running.run(kernel, function, trial)

    def comparison(self, pair: Pair) -> AscendComparison:
        return AscendComparison(pair)

    def launched(self, entries: Sequence[Function]) -> Sequence[Function]:
        marked = [f for f in entries if {"pto.kernel", "pto.entry"} & f.attributes.keys()]
        return marked or entries

    def is_passed_on(self, pair: Pair) -> bool:
        """It is for other cores and holds no vector code, or it is written back as it came."""
        ours, theirs = (
            [function.op for function in reachable(kernel, [root]) if function.op]
            for kernel, root in ((pair.source, pair.function), (pair.emitted, pair.twin))
        )
        if is_foreign_function(pair.function) and not any(map(has_vectors, ours)):
            return True
        return print_ops(ours) == print_ops(theirs)

    def stands_alone(self, function: Function, twin: Function) -> bool:
        """Its layouts must be recorded, and none of its arguments be known from its callers."""
        recorded = {"planner.argument_layouts", "planner.result_layouts"} & twin.attributes.keys()
        is_free = all(is_planned(a.type) or a.type.is_float for a in function.arguments)
        return bool(recorded) and is_free
