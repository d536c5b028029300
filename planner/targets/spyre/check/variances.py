"""Finds the variances that a function takes in one pass, as E[x²] - E[x]².

On a near-constant row the two terms cancel, and rounding can leave less than zero under the root.
"""

from __future__ import annotations

from planner.ir import Function, Op, Value
from planner.ir.dialects import linalg

_SUBTRACTIONS = ("sub", "arith.subf", "linalg.sub")
_PRODUCTS = ("mul", "arith.mulf", "linalg.mul")
_POWERS = ("square", "pow", "linalg.square", "math.powf", "math.fpowi")


def one_pass_variances(function: Function) -> int:
    return sum(_is_variance(function, op) for op in function.walk())


def _is_variance(function: Function, op: Op) -> bool:
    if op.name.rpartition(".")[2].startswith("layernormscale"):
        return True
    if op.name not in _SUBTRACTIONS or len(op.operands) < 2:
        return False
    square = function.producer.get(_origin(function, op.operands[1]))
    if square is None or square.name not in _PRODUCTS:
        return square is not None and square.name in _POWERS
    return len({_origin(function, factor) for factor in square.operands[:2]}) == 1


def _origin(function: Function, value: Value) -> Value:
    """The same number, followed out of one generic's body and into the one that yields it."""
    while True:
        op = function.producer.get(value) or function.owner[function.block_of[value]]
        if op is None or op.name != "linalg.generic":
            return value
        body = linalg.Structured(op).body
        if value in op.results:
            value = body.ops[-1].operands[op.results.index(value)]
        else:
            value = op.operands[body.arguments.index(value)]
