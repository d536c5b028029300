"""Who calls whom, and the order in which facts flow from callers to callees."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple, Protocol

from planner.errors import InputError
from planner.ir.function import Function
from planner.ir.ops import Op


class Functions(Protocol):
    """What is asked of a `Kernel`, which itself asks `reachable`."""

    @property
    def functions(self) -> Sequence[Function]: ...

    def callee(self, caller: Function, call: Op) -> Function | None: ...


class CallSite(NamedTuple):
    caller: Function
    op: Op
    callee: Function


def call_sites(kernel: Functions, functions: Sequence[Function]) -> Iterator[CallSite]:
    """The calls that some functions make, but for those of functions with no body."""
    for caller in functions:
        for op in caller.walk():
            if callee := kernel.callee(caller, op):
                counts = (len(callee.arguments), len(callee.result_types))
                if (len(op.operands), len(op.results)) != counts:
                    message = f"@{callee.name} has {counts[0]} arguments and {counts[1]} results"
                    raise InputError(message, op.location)
                yield CallSite(caller, op, callee)


def reachable(kernel: Functions, roots: Sequence[Function]) -> list[Function]:
    """The roots, then all that they call."""
    reached, seen = list(roots), set(roots)
    for caller in reached:
        for site in call_sites(kernel, [caller]):
            if site.callee not in seen:
                seen.add(site.callee)
                reached.append(site.callee)
    return reached


def recursive(kernel: Functions) -> set[Function]:
    """The functions that can reach themselves."""
    callees: dict[Function, set[Function]] = {function: set() for function in kernel.functions}
    for site in call_sites(kernel, kernel.functions):
        callees[site.caller].add(site.callee)
    try:
        TopologicalSorter(callees).prepare()
    except CycleError:
        import networkx as nx  # It takes longer to import than most kernels do to plan.

        graph: nx.DiGraph[Function] = nx.DiGraph()
        graph.add_edges_from((f, callee) for f in callees for callee in callees[f])
        parts = nx.strongly_connected_components(graph)
        cycles = [part for part in parts if len(part) > 1]
        return {function for function in callees if function in callees[function]}.union(*cycles)
    return set()


def callers_first(
    kernel: Functions, functions: Sequence[Function]
) -> list[tuple[Function, list[Op] | None]]:
    """Each function with the calls to it from `functions`; None for a recursive one."""
    sites: dict[Function, list[CallSite]] = {function: [] for function in functions}
    for site in call_sites(kernel, functions):
        if site.callee in sites:
            sites[site.callee].append(site)
    cyclic = recursive(kernel) if any(sites.values()) else set()
    callers = {f: [] if f in cyclic else [site.caller for site in sites[f]] for f in functions}
    return [
        (function, None if function in cyclic else [site.op for site in sites[function]])
        for function in TopologicalSorter(callers).static_order()
    ]
