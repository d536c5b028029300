"""Brings every offset of a planned function to the one form that the output has."""

from __future__ import annotations

from dataclasses import replace

from planner.ir import Op
from planner.ir.builder import Builder
from planner.ir.rewriter import Rewriter
from planner.ir.types import INDEX
from planner.targets.ascend.read.offsets import OFFSET_AT, writes_offset_type


def with_offsets_alike(function: Op, typed: bool) -> Op:
    """An op of the other form is printed anew. Where no type is written, an offset is an index."""
    rewriter, builder = Rewriter(), Builder()
    for op in function.walk():
        at = OFFSET_AT.get(op.name)
        if at is None or at >= len(op.operands):
            continue
        operands = list(op.operands)
        if not typed and operands[at].type != INDEX and operands[at].type.is_integer:
            operands[at] = builder.value("arith.index_cast", [operands[at]], INDEX, stem="offset")
            rewriter.insert_before(op, builder.take())
            rewriter.update(op, operands=tuple(operands))
        elif writes_offset_type(op) not in (None, typed):
            rewriter.update(op)
    return replace(function, regions=(rewriter.apply(function.regions[0]),))
