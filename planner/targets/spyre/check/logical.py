"""What a JSON graph or an OpSpec means: NumPy on host shapes, each result rounded to its dtype."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from planner.check import arith
from planner.check.interpreter import cannot_execute
from planner.check.linalg.arrays import Array, shape_of
from planner.errors import DeviceFaultError
from planner.ir import Function, Op
from planner.limits import Limits
from planner.targets.spyre.check import intrinsics
from planner.targets.spyre.check.numbers import Numbers
from planner.targets.spyre.check.whole import meaning

_POINTWISE: dict[str, Callable[..., Any]] = {
    **intrinsics.SIMPLE,
    **{name: getattr(np, name) for name in ("abs", "square", "log", "log1p", "tanh", "sin", "cos")},
    **{name: getattr(np, name) for name in ("floor", "add", "maximum", "minimum", "where")},
    **{name: getattr(np, f"logical_{name}") for name in ("and", "or", "not")},
    **dict.fromkeys(("cast", "identity"), lambda x: x),
    "neg": np.negative,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "relu": lambda x: np.maximum(x, 0),
    "erf": intrinsics.erf,
    "matmul": np.matmul,
}


def evaluate(
    function: Function, arguments: Sequence[Array], numbers: Numbers, limits: Limits
) -> list[Array]:
    values = dict(zip(function.arguments, arguments, strict=True))
    *ops, end = function.body.entry.ops
    readers = Counter(operand for op in (*ops, end) for operand in op.operands)
    for op in ops:
        type_ = op.result.type
        limits.check("tensor_elements", type_.size or 0, op.location)
        with np.errstate(all="ignore"):
            result = _apply(op, *(_widened(values[operand]) for operand in op.operands))
            values[op.result] = np.broadcast_to(numbers.convert(result, type_), shape_of(type_))
        for operand in op.operands:
            readers[operand] -= 1
            if not readers[operand]:
                del values[operand]
    return [values[result] for result in end.operands]


def _widened(array: Array) -> Array:
    return array.astype(np.float64) if array.dtype.kind == "f" else array


def _apply(op: Op, *operands: Array) -> Any:
    attrs, shape = op.attributes, shape_of(op.result.type)
    x, axis = next(iter(operands), np.zeros(())), attrs.get("axis", 0)
    match op.name:
        case "constant":
            return attrs["value"] != 0 if op.result.type.scalar.bits == 1 else attrs["value"]
        case "iota":
            return np.indices(shape, sparse=True)[axis]
        case "sum" | "mean" | "max" | "min" | "prod":
            return getattr(np, op.name)(x, axis, keepdims=True)
        case "exx2":
            mean = 0 if attrs["zero_mean"] else x.mean(axis, keepdims=True)
            return mean + 1j * np.square(x).mean(axis, keepdims=True)
        case "layernormscale":
            return intrinsics.layernorm_scale(_widened(x.real), _widened(x.imag), attrs["eps"])
        case "layernormnorm":
            return intrinsics.layernorm(x, operands[1].real, *operands[2:])
        case "gelu" if attrs["approximate"] == "tanh":
            return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2
        case "softplus":
            scaled = attrs["beta"] * x
            return np.where(scaled > attrs["threshold"], x, np.logaddexp(0, scaled) / attrs["beta"])
        case "pow":
            return x ** attrs["exponent"]
        case "clamp":
            return x if attrs["min"] is attrs["max"] is None else x.clip(attrs["min"], attrs["max"])
        case "reshape":
            return x.reshape(shape)
        case "broadcast":
            return x
        case "transpose":
            return x.transpose(attrs["permutation"])
        case "slice":
            return x.take(range(attrs["start"], attrs["stop"], attrs["step"]), axis)
        case "concat":
            return np.concatenate(operands, axis)
        case "gather":
            return x.take(_in_range(op, operands[1], x.shape[axis]), axis)
        case "index_put":
            cache, dim = x.copy(), attrs["dim"]
            indices = _in_range(op, operands[1], x.shape[dim])
            for index, row in zip(indices, np.moveaxis(operands[2], dim, 0), strict=True):
                np.moveaxis(cache, dim, 0)[index] = row
            return cache
        case "host" | "barrier":
            found = meaning(op, operands, shape)
            return found != 0 if op.result.type.scalar.bits == 1 else found
        case "cast" if op.result.type.element and op.result.type.element.name == "i1":
            return x != 0
        case "cast" if x.dtype.kind == "f" and op.result.type.scalar.is_integer:
            return np.nan_to_num(x).clip(-(2.0**31), 2.0**31 - 1).astype(np.int32)
        case name if name in arith.RELATIONS:
            return intrinsics.compare(name, *operands)
        case name if name in _POINTWISE:
            return _POINTWISE[name](*operands)
    raise cannot_execute(op)


def _in_range(op: Op, indices: Array, extent: int) -> Array:
    if indices.min() < 0 or indices.max() >= extent:
        message = f"an index of {op.result.name} is outside 0 to {extent - 1}"
        raise DeviceFaultError(message, op.location)
    return indices
