"""Copies of ops, and the one inliner."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar, cast

from planner.errors import InputError
from planner.ir.calls import recursive
from planner.ir.function import Function
from planner.ir.kernel import Kernel
from planner.ir.ops import Block, Op, Region, Value
from planner.ir.rewriter import Rewriter, with_operands

_Copied = TypeVar("_Copied", Op, Value)


class Cloner:
    """Copies ops onto new values. `values` maps old to new; any other operand stays as it is.

    `origins` leads from each copy of an op or a value back to the one that the source has.
    """

    def __init__(self, values: dict[Value, Value], origins: dict[Op | Value, Op | Value]) -> None:
        self.values = values
        self.origins = origins

    def value(self, old: Value) -> Value:
        new = self.values[old] = replace(old, is_new=True)
        self.origins[new] = self.origins.get(old, old)
        return new

    def op(self, old: Op) -> Op:
        operands = tuple(self.values.get(operand, operand) for operand in old.operands)
        regions = tuple(map(self.region, old.regions))
        results = tuple(map(self.value, old.results))
        new = replace(with_operands(old, operands), regions=regions, results=results, leading=None)
        self.origins[new] = self.origins.get(old, old)
        return new

    def region(self, old: Region) -> Region:
        return Region(tuple(map(self.block, old.blocks)))

    def block(self, old: Block) -> Block:
        arguments = tuple(map(self.value, old.arguments))
        return Block(arguments, tuple(map(self.op, old.ops)), old.label)


class Inliner:
    """Puts a callee's body where it is called, as an `scf.execute_region`.

    The region keeps the callee's blocks as they are, so any control flow can be inlined, and a
    block's cost stays that of the block that was priced. A recursive callee is never inlined.

    `wanted` is asked of each call, with the ops that enclose it, outermost first.
    """

    def __init__(
        self, kernel: Kernel, wanted: Callable[[Function, tuple[Op, ...]], bool] | None = None
    ) -> None:
        self._kernel = kernel
        self._wanted = wanted
        self._recursive = recursive(kernel)
        self._copied = 0
        self.origins: dict[Op | Value, Op | Value] = {}
        self.inlined: set[Function] = set()

    def inline_into(self, function: Function, rewriter: Rewriter) -> None:
        """Records the changes, in the function and in all that is inlined into it."""
        self._visit(function, function.body, (), rewriter)

    def origin(self, copy: _Copied) -> _Copied:
        """The source's op or value, for one that may have been copied."""
        return cast("_Copied", self.origins.get(copy, copy))

    def _visit(
        self, caller: Function, region: Region, around: tuple[Op, ...], rewriter: Rewriter
    ) -> None:
        for op, enclosing in _with_enclosing(region, around):
            callee = self._kernel.callee(caller, op)
            if callee is None or callee in self._recursive:
                continue
            if self._wanted is None or self._wanted(callee, enclosing):
                self._kernel.limits.check("nesting", len(enclosing), op.location)
                _check_signature(op, callee)
                body = self._body(op, callee)
                stand_in = Op("scf.execute_region", (), op.results, {}, (body,), op.location)
                rewriter.replace(op, [stand_in])
                self.inlined.add(callee)
                self._visit(callee, body, (*enclosing, stand_in), rewriter)

    def _body(self, call: Op, callee: Function) -> Region:
        self._copied += len(callee.block_of)
        self._kernel.limits.check("ops", self._copied // 2, call.location)  # Ops and their values.
        cloner = Cloner(dict(zip(callee.arguments, call.operands, strict=True)), self.origins)
        entry, *others = callee.body.blocks
        blocks = [cloner.block(block) for block in (replace(entry, arguments=()), *others)]
        return Region(tuple(map(_yielding, blocks)))


def _check_signature(call: Op, callee: Function) -> None:
    declared = (*(argument.type for argument in callee.arguments), *callee.result_types)
    for value, type_ in zip((*call.operands, *call.results), declared, strict=True):
        if not value.type.is_like(type_):
            message = f"%{value.name} is {value.type}, where @{callee.name} has {type_}"
            raise InputError(message, call.location)


def _yielding(block: Block) -> Block:
    *ops, end = block.ops
    if end.successors:
        return block
    return replace(block, ops=(*ops, Op("scf.yield", end.operands, location=end.location)))


def _with_enclosing(region: Region, around: tuple[Op, ...]) -> Iterator[tuple[Op, tuple[Op, ...]]]:
    for block in region.blocks:
        for op in block.ops:
            yield op, around
            for inner in op.regions:
                yield from _with_enclosing(inner, (*around, op))
