"""Triton's ops on tensors that touch no memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from planner.check.interpreter import results_of
from planner.check.linalg import tensors
from planner.check.linalg.arrays import Array, Empty, shape_of
from planner.check.linalg.elements import ArrayInterpreter
from planner.check.linalg.named import contraction
from planner.check.linalg.structured import Structured
from planner.errors import DeviceFaultError
from planner.ir import Block, Op
from planner.ir.affine import AffineMap


def _running(
    machine: ArrayInterpreter, op: Op, inputs: Sequence[Array], reverse: bool = False
) -> list[list[Any]]:
    """The region's running results along the op's axis, first element first."""
    moved = [np.moveaxis(array, op.attributes["axis"], 0) for array in inputs]
    rows = list(zip(*moved, strict=True))
    if reverse:
        rows.reverse()
    totals = [list(rows[0])]
    for row in rows[1:]:
        totals.append(machine.region(op.regions[0], [*totals[-1], *row]))
    return totals[::-1] if reverse else totals


def _reduce(machine: ArrayInterpreter, op: Op, *inputs: Array) -> Any:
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


def _scan(machine: ArrayInterpreter, op: Op, *inputs: Array) -> Any:
    totals = _running(machine, op, inputs, bool(op.attributes.get("reverse")))
    stacks = [np.stack(column, op.attributes["axis"]) for column in zip(*totals, strict=True)]
    typed = zip(stacks, op.results, strict=True)
    return results_of(op, [machine.convert(stack, result.type) for stack, result in typed])


def _dot(machine: ArrayInterpreter, op: Op, *operands: Array) -> Array:
    notation = "bmk,bkn,bmn" if operands[0].ndim == 3 else "mk,kn,mn"
    return contraction(op, notation).run(machine, operands)[0]


def _trans(machine: ArrayInterpreter, op: Op, tensor: Array) -> Array:
    return tensor.transpose(op.attributes.get("order"))


def _result_shape(machine: ArrayInterpreter, op: Op) -> tuple[int, ...]:
    return machine.checked_shape(op, shape_of(op.result.type))


def _make_range(machine: ArrayInterpreter, op: Op) -> Array:
    (count,), start = _result_shape(machine, op), op.attributes["start"]
    return np.arange(start, start + count).astype(machine.dtype(op.result.type))


def _gather(machine: ArrayInterpreter, op: Op, tensor: Array, indices: Array) -> Array:
    axis = op.attributes["axis"]
    if indices.itemsize < 4:  # Triton extends these with zeros.
        indices = indices.astype(f"u{indices.itemsize}")
    if indices.min() < 0 or indices.max() >= tensor.shape[axis]:
        raise DeviceFaultError(f"tt.gather leaves its tensor of shape {tensor.shape}", op.location)
    return np.take_along_axis(tensor, indices.astype(np.int64), axis)


def _reshape(machine: ArrayInterpreter, op: Op, tensor: Array) -> Array:
    return tensor.reshape(shape_of(op.result.type))


RULES: dict[str, tensors.Rule] = {
    "tt.splat": tensors.splat,
    "tt.reshape": _reshape,
    "tt.expand_dims": _reshape,
    "tt.reduce": _reduce,
    "tt.scan": _scan,
    "tt.dot": _dot,
    "tt.trans": _trans,
    "tt.broadcast": lambda m, op, tensor: np.broadcast_to(tensor, _result_shape(m, op)),
    "tt.make_range": _make_range,
    "tt.join": lambda m, op, a, b: np.stack((a, b), -1),
    "tt.split": lambda m, op, tensor: (tensor[..., 0], tensor[..., 1]),
    "tt.cat": lambda m, op, a, b: np.concatenate((a, b)),
    "tt.gather": _gather,
}
SCALAR_NAMES = {
    "tt.precise_sqrt": "math.sqrt",
    "tt.precise_divf": "arith.divf",
    "tt.clampf": "math.clampf",
    "tt.bitcast": "arith.bitcast",
    "tt.fp_to_fp": "arith.truncf",
}
"""Ops that mean the same as one of `arith` or `math`."""
