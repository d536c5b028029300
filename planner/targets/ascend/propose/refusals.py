"""Which functions stay as VMI under `--keep-refused`, and why."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from planner.errors import Notice, PlannerError
from planner.ir import Function, Kernel
from planner.ir.calls import CallSite, call_sites
from planner.targets.ascend.facts.places import SCOPES
from planner.targets.ascend.read.vmi import is_planned


class Refusals:
    """`left` has the warning for each function that is not to be planned."""

    def __init__(self, kernel: Kernel, functions: Sequence[Function]) -> None:
        self._kernel, self._functions = kernel, functions
        self.left: dict[Function, Notice] = {}

    @property
    def rest(self) -> tuple[Function, ...]:
        return tuple(function for function in self._functions if function not in self.left)

    def add(self, function: Function, error: PlannerError) -> None:
        """With the function go all that calls tie to it."""
        message = f"@{function.name} is left as VMI: {error.message}"
        self.left[function] = Notice(message, error.location or function.location, error.hint)
        tied: dict[Function, list[Function]] = defaultdict(list)
        for site in filter(_ties, call_sites(self._kernel, self._functions)):
            tied[site.caller].append(site.callee)
            tied[site.callee].append(site.caller)
        reached = [function]
        for one in reached:
            for other in tied[one]:
                if other not in self.left:
                    message = f"@{other.name} is left as VMI: a call ties it to @{one.name}"
                    self.left[other] = Notice(message, other.location)
                    reached.append(other)


def _ties(site: CallSite) -> bool:
    """Both ends of a call must agree on its vectors, and one in a vecscope becomes one function."""
    if any(is_planned(value.type) for value in (*site.op.operands, *site.op.results)):
        return True
    scopes = (op for op in site.caller.walk() if op.name in SCOPES)
    return not site.callee.public and any(site.op in scope.walk() for scope in scopes)
