"""Triton's ops on tensors that touch no memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from planner.check.interpreter import results_of
from planner.check.linalg import tensors
from planner.check.linalg.arrays import Array, Empty, listed, shape_of
from planner.check.linalg.named import contraction
from planner.check.linalg.structured import Structured
from planner.ir import Block, Op
from planner.ir.affine import AffineMap

if TYPE_CHECKING:
    from planner.check.linalg.machine import TensorInterpreter


def _running(
    machine: TensorInterpreter, op: Op, inputs: Sequence[Array], reverse: bool = False
) -> list[list[Any]]:
    """The region's running results along the op's axis, first element first."""
    moved = [np.moveaxis(array, op.attributes["axis"], 0) for array in inputs]
    rows = list(zip(*(array[:: -1 if reverse else 1] for array in moved), strict=True))
    totals = [list(rows[0])]
    for row in rows[1:]:
        totals.append(machine.region(op.regions[0], [*totals[-1], *row]))
    return totals[:: -1 if reverse else 1]


def _reduce(machine: TensorInterpreter, op: Op, *inputs: Array) -> Any:
    count, axis, rank = len(inputs), op.attributes["axis"], inputs[0].ndim
    written = op.regions[0].entry
    body = Block(written.arguments[count:] + written.arguments[:count], written.ops)
    maps = [AffineMap.identity(rank)] * count + [AffineMap.identity(rank, (axis,))] * count
    form = Structured(op, count, maps, (axis,), body)
    if form.folds:
        starts = [np.asarray(array.take(0, axis)).view(Empty) for array in inputs]
        results: list[Any] = form.run(machine, [*inputs, *starts])
    else:
        results = _running(machine, op, inputs)[-1]
    scalars = [r if np.ndim(r) else np.asarray(r)[()] for r in results]
    return results_of(op, [int(r) if isinstance(r, np.integer) else r for r in scalars])


def _scan(machine: TensorInterpreter, op: Op, *inputs: Array) -> Any:
    totals = _running(machine, op, inputs, bool(op.attributes.get("reverse")))
    stacks = [np.stack(column, op.attributes["axis"]) for column in zip(*totals, strict=True)]
    typed = zip(stacks, op.results, strict=True)
    return results_of(op, [machine.convert(stack, result.type) for stack, result in typed])


def _dot(machine: TensorInterpreter, op: Op, *operands: Array) -> Array:
    notation = "bmk,bkn,bmn" if operands[0].ndim == 3 else "mk,kn,mn"
    return contraction(op, notation).run(machine, operands)[0]


def _trans(machine: TensorInterpreter, op: Op, tensor: Array) -> Array:
    return tensor.transpose(listed(op, "order") if "order" in op.attributes else None)


RULES: dict[str, tensors.Rule] = {
    "tt.splat": tensors.splat,
    "tt.reshape": tensors.reshape,
    "tt.expand_dims": tensors.reshape,
    "tt.reduce": _reduce,
    "tt.scan": _scan,
    "tt.dot": _dot,
    "tt.trans": _trans,
    "tt.broadcast": lambda m, op, tensor: np.broadcast_to(tensor, shape_of(op.result.type)),
    "tt.make_range": lambda m, op: np.arange(
        op.attributes["start"], op.attributes["end"], dtype=m.dtype(op.result.type)
    ),
    "tt.join": lambda m, op, a, b: np.stack((a, b), -1),
    "tt.split": lambda m, op, tensor: (tensor[..., 0], tensor[..., 1]),
    "tt.cat": lambda m, op, a, b: np.concatenate((a, b)),
    "tt.gather": lambda m, op, tensor, at: np.take_along_axis(tensor, at, op.attributes["axis"]),
}
SCALAR_NAMES = {
    "tt.precise_sqrt": "math.sqrt",
    "tt.precise_divf": "arith.divf",
    "tt.clampf": "math.clampf",
    "tt.bitcast": "arith.bitcast",
    "tt.fp_to_fp": "arith.truncf",
}
"""Ops that mean the same as one of `arith` or `math`."""
