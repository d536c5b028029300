"""The `tensor` dialect. A tensor is an array that nobody writes to."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from planner.check.linalg.affine import grid
from planner.check.linalg.arrays import Array, Empty, numbers, poison, shape_of
from planner.errors import DeviceFaultError
from planner.ir import Op
from planner.ir.dialects import shaped

if TYPE_CHECKING:
    from planner.check.linalg.machine import TensorInterpreter

Rule = Callable[..., Any]
"""Takes the machine, the op and its operands."""


def _empty(machine: TensorInterpreter, op: Op, *sizes: int) -> Array:
    shape = machine.checked_shape(op, shape_of(op.result.type, sizes))
    return np.broadcast_to(machine.undefined(op.result.type), shape).view(Empty)


def splat(machine: TensorInterpreter, op: Op, value: Any, *sizes: int) -> Array:
    element = op.operands[0].type
    value = machine.convert(value, element) if element.bits else value
    return np.broadcast_to(value, machine.checked_shape(op, shape_of(op.result.type, sizes)))


def _from_elements(machine: TensorInterpreter, op: Op, *values: Any) -> Array:
    return machine.convert(values, op.result.type).reshape(shape_of(op.result.type))


def _outside(op: Op, tensor: Array) -> DeviceFaultError:
    return DeviceFaultError(f"{op.name} leaves its tensor of shape {tensor.shape}", op.location)


def _position(op: Op, tensor: Array, indices: tuple[int, ...]) -> tuple[int, ...]:
    if not all(0 <= index < extent for index, extent in zip(indices, tensor.shape, strict=True)):
        raise _outside(op, tensor)
    return indices


def _extract(machine: TensorInterpreter, op: Op, tensor: Array, *indices: Any) -> Any:
    """In a body that runs on whole arrays, lanes that are out of range give poison."""
    tensor = np.asarray(tensor)
    if not any(map(np.ndim, indices)):
        element = tensor[_position(op, tensor, indices)]
        return int(element) if tensor.dtype.kind in "iub" else element
    clipped = [np.clip(index, 0, n - 1) for index, n in zip(indices, tensor.shape, strict=True)]
    strays = sum(index != kept for index, kept in zip(indices, clipped, strict=True))
    return np.where(strays, poison(tensor.dtype), tensor[tuple(clipped)])


def _insert(machine: TensorInterpreter, op: Op, value: Any, tensor: Array, *indices: int) -> Array:
    result = np.array(tensor)
    result[_position(op, tensor, indices)] = value
    return result


def _window(op: Op, tensor: Array, operands: tuple[Any, ...]) -> tuple[slice, ...]:
    window = []
    lists = [numbers(op, items, operands) for items in shaped.Window(op).lists]
    for offset, size, stride, extent in zip(*lists, tensor.shape, strict=True):
        if size and (min(offset, size, stride - 1) < 0 or offset + (size - 1) * stride >= extent):
            raise _outside(op, tensor)
        window.append(slice(offset, offset + size * stride, stride))
    return tuple(window)


def _extract_slice(machine: TensorInterpreter, op: Op, *operands: Any) -> Array:
    part: Array = operands[0][_window(op, operands[0], operands)]
    shape, wanted = list(part.shape), op.result.type.shape
    for dim in range(part.ndim):  # Unit dimensions that the result's type lacks are dropped.
        while len(shape) > len(wanted) and shape[dim] == 1 and wanted[dim : dim + 1] != (1,):
            del shape[dim]
    return part.reshape(shape)


def _insert_slice(machine: TensorInterpreter, op: Op, *operands: Any) -> Array:
    result = np.array(operands[1])
    window = _window(op, result, operands)
    result[window] = np.reshape(operands[0], result[window].shape)
    return result


def _collapse_shape(machine: TensorInterpreter, op: Op, tensor: Array) -> Array:
    groups = shaped.Reshape(op).groups
    return tensor.reshape([math.prod(tensor.shape[dim] for dim in group) for group in groups])


def reshape(machine: TensorInterpreter, op: Op, tensor: Array, *sizes: int) -> Array:
    if not sizes:
        return tensor.reshape([-1 if extent is None else extent for extent in op.result.type.shape])
    return tensor.reshape(shape_of(op.result.type, sizes))


def _generated(machine: TensorInterpreter, op: Op, shape: tuple[int, ...]) -> Array:
    (values,) = machine.region(op.regions[0], grid(machine.checked_shape(op, shape)))
    return np.broadcast_to(machine.convert(values, op.result.type), shape)


def _pad(machine: TensorInterpreter, op: Op, *operands: Any) -> Array:
    tensor = operands[0]
    low, high = (numbers(op, items, operands) for items in shaped.Pad(op).lists)
    result = _generated(machine, op, tuple(map(sum, zip(low, tensor.shape, high, strict=True))))
    result = result.copy()
    result[tuple(slice(at, at + n) for at, n in zip(low, tensor.shape, strict=True))] = tensor
    return result


RULES: dict[str, Rule] = {
    "tensor.empty": _empty,
    "tensor.splat": splat,
    "tensor.from_elements": _from_elements,
    "tensor.extract": _extract,
    "tensor.insert": _insert,
    "tensor.extract_slice": _extract_slice,
    "tensor.insert_slice": _insert_slice,
    "tensor.collapse_shape": _collapse_shape,
    "tensor.expand_shape": reshape,
    "tensor.pad": _pad,
    "tensor.generate": lambda m, op, *sizes: _generated(m, op, shape_of(op.result.type, sizes)),
    "tensor.reshape": lambda m, op, tensor, shape: tensor.reshape(shape.tolist()),
    "tensor.cast": lambda m, op, tensor: tensor,
    "tensor.dim": lambda m, op, tensor, dim: tensor.shape[dim],
    "tensor.concat": lambda m, op, *parts: np.concatenate(
        [np.asarray(part) for part in parts], shaped.Concat(op).dim
    ),
}
