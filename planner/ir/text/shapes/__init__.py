"""Checks the operands, results and attributes of the ops that we compute with, as they are read.

Each op has a row: a signature, then any rules on its shapes.

    "tensor.extract": Shape("tensor index* -> scalar", _indexes(0))

Later stages rely on what the rows say, so an exception there is our bug and not the user's. An
extent of `?` fits any other here, and is for the interpreter to check.
"""

from __future__ import annotations

from collections.abc import Container

from planner.ir.dialects import linalg
from planner.ir.ops import Op, Value
from planner.ir.text.shapes import containers, elementwise, structured, triton

SHAPES = elementwise.SHAPES | containers.SHAPES | structured.SHAPES | triton.SHAPES


def check_shapes(op: Op, guessed: Container[Value]) -> None:
    """`guessed` are results of ops whose grammar is not known, so their types say nothing."""
    if shape := SHAPES.get(op.name):
        shape.check_counts(op)
        if not any(operand in guessed for operand in op.operands):
            shape.check_types(op)
    if op.name in linalg.WITH_BODY:
        for inner in op.regions[0].entry.ops:
            if inner.spelling is None:  # The op that a short form names, as in `{ arith.addf }`.
                check_shapes(inner, guessed)
