"""Which pointers an integer may be the address of.

A pointer that is cast to an integer and back still points into its buffer. Taken for a fixed
address, it would be a second buffer, lying on top of the first wherever that was placed.
"""

from __future__ import annotations

from collections import defaultdict

from planner.ir import Kernel, Value
from planner.ir.calls import call_sites
from planner.ir.joins import joins


def _passed_on(kernel: Kernel) -> dict[Value, list[Value]]:
    """For each block argument and each result of a loop, branch or call, what it may receive."""
    passed: dict[Value, list[Value]] = defaultdict(list)
    for function in kernel.functions:
        for join in joins(function):
            for value in join.values:
                passed[value] += [edge.value for edge in join.edges]
        for op in function.walk():
            # A loop counts from its lower bound, and a strict scope names its operands anew.
            if op.name in ("scf.for", "pto.strict_vecscope"):
                own = op.regions[0].entry.arguments[: 1 if op.name == "scf.for" else None]
                for argument, operand in zip(own, op.operands, strict=False):
                    passed[argument].append(operand)
    for _, call, callee in call_sites(kernel, kernel.functions):
        pairs = list(zip(callee.arguments, call.operands, strict=True))
        for end in callee.walk():
            if end.name == "func.return":
                pairs += zip(call.results, end.operands, strict=False)
        for receiver, sent in pairs:
            passed[receiver].append(sent)
    return passed


class Provenance:
    def __init__(self, kernel: Kernel) -> None:
        self._passed = _passed_on(kernel)
        self._producers = {v: op for f in kernel.functions for v, op in f.producer.items()}

    def sources(self, integer: Value) -> set[Value]:
        """`integer` and all the integers that it is computed from."""
        found, pending = set(), [integer]
        while pending:
            value = pending.pop()
            if value in found or not value.type.is_integer:
                continue
            found.add(value)
            if value in self._passed:
                pending += self._passed[value]
            elif value in self._producers:
                pending += self._producers[value].operands
        return found
