"""The `tensor` dialect. A tensor is an array that nobody writes to."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from planner.check.linalg.affine import grid
from planner.check.linalg.arrays import Array, Empty, numbers, poison, shape_of
from planner.check.linalg.elements import ArrayInterpreter
from planner.check.linalg.structured import runs_on_arrays
from planner.errors import DeviceFaultError
from planner.ir import Op
from planner.ir.dialects import shaped

Rule = Callable[..., Any]
"""Takes the machine, the op and its operands."""


def _empty(machine: ArrayInterpreter, op: Op, *sizes: int) -> Array:
    shape = machine.checked_shape(op, shape_of(op.result.type, sizes))
    return np.broadcast_to(machine.undefined(op.result.type), shape).view(Empty)


def splat(machine: ArrayInterpreter, op: Op, value: Any, *sizes: int) -> Array:
    element = op.operands[0].type
    value = machine.convert(value, element) if element.bits else value
    return np.broadcast_to(value, machine.checked_shape(op, shape_of(op.result.type, sizes)))


def _from_elements(machine: ArrayInterpreter, op: Op, *values: Any) -> Array:
    return machine.convert(values, op.result.type).reshape(shape_of(op.result.type))


def _outside(op: Op, tensor: Array) -> DeviceFaultError:
    return DeviceFaultError(f"{op.name} leaves its tensor of shape {tensor.shape}", op.location)


def _fitted(op: Op, tensor: Array) -> Array:
    """A result whose extents were only known at run time must be what its type says."""
    type_ = op.result.type
    fits = len(type_.shape) == tensor.ndim and all(
        extent in (None, actual) for extent, actual in zip(type_.shape, tensor.shape, strict=True)
    )
    if type_.element is not None and not fits:
        raise _cannot_give(op, tensor, type_)
    return tensor


def _cannot_give(op: Op, tensor: Array, wanted: object) -> DeviceFaultError:
    message = f"{op.name} cannot make {wanted} of the shape {tensor.shape}"
    return DeviceFaultError(message, op.location)


def _reshaped(op: Op, tensor: Array, shape: Sequence[int]) -> Array:
    if min(shape, default=0) < 0 or math.prod(shape) != tensor.size:
        raise _cannot_give(op, tensor, tuple(shape))
    return tensor.reshape(shape)


def _position(op: Op, tensor: Array, indices: tuple[int, ...]) -> tuple[int, ...]:
    if not all(0 <= index < extent for index, extent in zip(indices, tensor.shape, strict=True)):
        raise _outside(op, tensor)
    return indices


def _extract(machine: ArrayInterpreter, op: Op, tensor: Array, *indices: Any) -> Any:
    """In a body that runs on whole arrays, lanes that are out of range give poison."""
    tensor = np.asarray(tensor)
    if not any(map(np.ndim, indices)):
        element = tensor[_position(op, tensor, indices)]
        return int(element) if tensor.dtype.kind in "iub" else element
    if not tensor.size:
        raise _outside(op, tensor)
    clipped = [np.clip(index, 0, n - 1) for index, n in zip(indices, tensor.shape, strict=True)]
    strays = sum(index != kept for index, kept in zip(indices, clipped, strict=True))
    return np.where(strays, poison(tensor.dtype), tensor[tuple(clipped)])


def _insert(machine: ArrayInterpreter, op: Op, value: Any, tensor: Array, *indices: int) -> Array:
    result = np.array(tensor)
    result[_position(op, tensor, indices)] = value
    return result


def _window(op: Op, tensor: Array, operands: tuple[Any, ...]) -> tuple[slice, ...]:
    window = []
    lists = [numbers(op, items, operands) for items in shaped.Window(op).lists]
    for offset, size, stride, extent in zip(*lists, tensor.shape, strict=True):
        is_outside = min(offset, size) < 0 or offset + (size - 1) * stride >= extent
        if stride < 1 or (size and is_outside):
            raise _outside(op, tensor)
        window.append(slice(offset, offset + size * stride, stride))
    return tuple(window)


def _extract_slice(machine: ArrayInterpreter, op: Op, *operands: Any) -> Array:
    part: Array = operands[0][_window(op, operands[0], operands)]
    sizes, wanted = shaped.Window(op).sizes, list(op.result.type.shape)
    shape: list[int] = []
    for dim, size in enumerate(sizes):  # Unit dimensions that the result's type lacks are dropped.
        has_spare = len(shape) + len(sizes) - dim > len(wanted)
        if not (has_spare and size == 1 and wanted[len(shape) : len(shape) + 1] != [1]):
            shape.append(part.shape[dim])
    return _fitted(op, part.reshape(shape))


def _insert_slice(machine: ArrayInterpreter, op: Op, *operands: Any) -> Array:
    result = np.array(operands[1])
    window = _window(op, result, operands)
    result[window] = _reshaped(op, operands[0], result[window].shape)
    return result


def _parallel_insert_slice(machine: ArrayInterpreter, op: Op, *operands: Any) -> None:
    """Its `scf.forall` hands the shared tensor on."""
    machine.values[op.operands[1]] = _insert_slice(machine, op, *operands)


def _collapse_shape(machine: ArrayInterpreter, op: Op, tensor: Array) -> Array:
    groups = shaped.Reshape(op).groups
    shape = [math.prod(tensor.shape[dim] for dim in group) for group in groups]
    return _fitted(op, _reshaped(op, tensor, shape))


def _expand_shape(machine: ArrayInterpreter, op: Op, tensor: Array, *sizes: int) -> Array:
    """Without `output_shape`, the `?` of a group takes what its other extents leave."""
    if sizes:
        return _reshaped(op, tensor, shape_of(op.result.type, sizes))
    wanted = op.result.type.shape
    shape = [1 if extent is None else extent for extent in wanted]
    for whole, group in zip(tensor.shape, shaped.Reshape(op).groups, strict=True):
        for dim in group:
            if wanted[dim] is None:
                shape[dim] = whole // max(1, math.prod(shape[other] for other in group))
    return _reshaped(op, tensor, shape)


def _generated(machine: ArrayInterpreter, op: Op, shape: tuple[int, ...]) -> Array:
    body, shape = op.regions[0], machine.checked_shape(op, shape)
    if runs_on_arrays(body.entry):
        (values,) = machine.region(body, grid(shape))
    else:
        values = np.reshape([machine.region(body, point) for point in np.ndindex(shape)], shape)
    return np.broadcast_to(machine.convert(values, op.result.type), shape)


def _dim(machine: ArrayInterpreter, op: Op, tensor: Array, dim: Any) -> Any:
    if np.min(dim) < 0 or np.max(dim) >= tensor.ndim:
        raise _outside(op, tensor)
    return np.take(tensor.shape, dim) if np.ndim(dim) else tensor.shape[dim]


def _concat(machine: ArrayInterpreter, op: Op, *parts: Array) -> Array:
    dim = shaped.Concat(op).dim
    if len({part.shape[:dim] + part.shape[dim + 1 :] for part in parts}) > 1:
        raise _cannot_give(op, parts[0], op.result.type)
    return _fitted(op, np.concatenate([np.asarray(part) for part in parts], dim))


def _pad(machine: ArrayInterpreter, op: Op, *operands: Any) -> Array:
    tensor = operands[0]
    low, high = (numbers(op, items, operands) for items in shaped.Pad(op).lists)
    if min(low + high, default=0) < 0:
        raise DeviceFaultError(f"tensor.pad adds {low} and {high} elements", op.location)
    shape = tuple(map(sum, zip(low, tensor.shape, high, strict=True)))
    result = _fitted(op, _generated(machine, op, shape)).copy()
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
    "tensor.parallel_insert_slice": _parallel_insert_slice,
    "tensor.collapse_shape": _collapse_shape,
    "tensor.expand_shape": _expand_shape,
    "tensor.pad": _pad,
    "tensor.generate": lambda m, op, *sizes: _generated(m, op, shape_of(op.result.type, sizes)),
    "tensor.reshape": lambda m, op, tensor, to: _fitted(op, _reshaped(op, tensor, to.tolist())),
    "tensor.cast": lambda m, op, tensor: _fitted(op, tensor),
    "tensor.dim": _dim,
    "tensor.concat": _concat,
}
