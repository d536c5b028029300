"""The order in which facts flow from callers to callees."""

from __future__ import annotations

from collections.abc import Sequence

from planner.errors import InputError
from planner.ir import Function, Kernel, Op


def callers_first(
    kernel: Kernel, functions: Sequence[Function]
) -> list[tuple[Function, list[Op] | None]]:
    """Each function with the calls to it; None for one that recursion reaches."""
    calls: dict[Function, list[Op]] = {function: [] for function in functions}
    callees: dict[Function, list[Function]] = {function: [] for function in functions}
    for caller in functions:
        for op in caller.walk():
            if (callee := kernel.callee(caller, op)) and callee in calls:
                counts = (len(callee.arguments), len(callee.result_types))
                if (len(op.operands), len(op.results)) != counts:
                    message = f"@{callee.name} has {counts[0]} arguments and {counts[1]} results"
                    raise InputError(message, op.location)
                calls[callee].append(op)
                callees[caller].append(callee)
    waiting = {function: len(calls[function]) for function in functions}
    ready = [function for function in functions if not waiting[function]]
    for caller in ready:
        for callee in callees[caller]:
            waiting[callee] -= 1
            if not waiting[callee]:
                ready.append(callee)
    recursive = [function for function in functions if waiting[function]]
    return [*((f, calls[f]) for f in ready), *((f, None) for f in recursive)]
