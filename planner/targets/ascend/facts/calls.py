"""Which calls give way to their callee's code.

PTOAS's emission check wants every vector instruction inside a scope, and no vector can enter one
of the callee's own. So a private function's code stands where a `vecscope` calls it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from planner.ir import Function, Kernel, Op
from planner.ir.calls import call_sites, callers_first
from planner.ir.dialects import scf
from planner.targets.ascend.facts.places import SCOPES


def is_inlined(callee: Function, enclosing: Iterable[Op]) -> bool:
    return not callee.public and any(op.name in SCOPES for op in enclosing)


def inlined_into_loops(kernel: Kernel, functions: Sequence[Function]) -> set[Function]:
    """Those whose code may come to stand in a region inside an `scf.for` of some caller."""
    caller_of = {site.op: site.caller for site in call_sites(kernel, functions)}
    around: dict[Function, dict[str, Op]] = defaultdict(dict)  # One op of each name will do.
    for function, calls in callers_first(kernel, functions):
        if function.public:
            continue
        for call in calls or ():
            caller = caller_of[call]
            own = {op.name: op for op in caller.enclosing(caller.block_of[call])}
            around[function] |= around[caller] | own
    return {
        function
        for function, ops in around.items()
        if is_inlined(function, ops.values()) and any(map(scf.For.of, ops.values()))
    }
