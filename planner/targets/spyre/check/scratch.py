"""Stands in for the caller of a staged kernel, who supplies its scratch buffers."""

from __future__ import annotations

from dataclasses import replace

from planner.ir import Function, Kernel, Op, Region
from planner.targets.spyre.check.memory import address_of
from planner.targets.spyre.read import ktdp


def with_scratch(kernel: Kernel, function: Function) -> tuple[Kernel, Function]:
    """The function with a fixed address in place of each scratch argument. Those come last."""
    entry = function.body.entry
    views = (op for op in entry.ops if op.attributes.get("planner.role") == ktdp.SCRATCH)
    addresses = {value for view in views for value in view.operands[:1]}
    arguments, constants = list(entry.arguments), []
    while arguments and arguments[-1] in addresses:
        address = arguments.pop()
        value = {"value": address_of(len(arguments))}
        constants.append(Op("arith.constant", (), (address,), value, location=address.location))
    if not constants:
        return kernel, function
    entry = replace(entry, arguments=tuple(arguments), ops=(*constants, *entry.ops))
    supplied = replace(function, body=Region((entry, *function.body.blocks[1:])))
    functions = tuple(supplied if other is function else other for other in kernel.functions)
    return replace(kernel, functions=functions), supplied
