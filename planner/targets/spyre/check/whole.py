"""What a kernel that was written for a graph has beyond plain KTIR: host steps and cache writes."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from planner.check.arith import Action
from planner.check.interpreter import cannot_execute
from planner.check.linalg.arrays import Array, shape_of
from planner.errors import DeviceFaultError, InputError, NotCheckedError
from planner.ir import Function, Op, Value
from planner.ir.dialects import shaped
from planner.targets.spyre.check import host
from planner.targets.spyre.check.lanes import Sticks
from planner.targets.spyre.check.machine import Machine

_NAMED_STEPS = ("planner.host", "planner.barrier")


def meaning(op: Op, arrays: Sequence[Array], shape: tuple[int, ...]) -> Array:
    """What a host step or a barrier computes, in a graph or in its kernel."""
    name = str(op.attributes.get("name", ""))
    try:
        arguments = dict(json.loads(op.attributes.get("attributes", "{}")))
    except (TypeError, ValueError, RecursionError):
        raise InputError(f"the attributes of {name} are no JSON object", op.location) from None
    try:
        result = host.evaluate(name, arguments, arrays)
    except NotCheckedError as error:
        message = f"{cannot_execute(op, name).message}: {error.message}"
        raise NotCheckedError(message, op.location, error.hint) from None
    except DeviceFaultError as error:
        raise DeviceFaultError(error.message, op.location, error.hint) from None
    if np.squeeze(result).shape != tuple(extent for extent in shape if extent != 1):
        message = f"{name} gives the shape {list(result.shape)}, not {list(shape)}"
        raise InputError(message, op.location)
    return result.reshape(shape)


class MachineWithHost(Machine):
    """The host unpacks a step's operands from their sticks, and packs its result."""

    def prepare(self, op: Op) -> Action:
        if op.name in _NAMED_STEPS and "planner.shapes" in op.attributes:
            return partial(self._on_host, op, _described(op))
        return super().prepare(op)

    def _on_host(self, op: Op, described: Sequence[Sticks], *tensors: Array) -> Array:
        *operands, result = described
        masks = op.attributes.get("planner.masks", ())
        arrays = [
            sticks.unpack(np.ravel(tensor), self.wiring)
            for sticks, tensor in zip(operands, tensors, strict=True)
        ]
        arrays = [array != 0 if at in masks else array for at, array in enumerate(arrays)]
        found, type_ = meaning(op, arrays, result.shape), op.result.type
        if len(arrays) in masks:
            found = found != 0
        packed = result.pack(self.convert(found, type_), self.undefined(type_), self.wiring)
        return packed.reshape(result.sizes)


def _described(op: Op) -> list[Sticks]:
    """How each operand, and then the result, lies in sticks."""
    values = (*op.operands, *op.results)
    try:
        parts = zip(
            values, op.attributes["planner.shapes"], op.attributes["planner.dims"], strict=True
        )
        described = [Sticks(shape, shape_of(v.type), dims, "STANDARD") for v, shape, dims in parts]
        is_sound = len(op.results) == 1 and all(sticks.is_sound for sticks in described)
    except (KeyError, TypeError, ValueError):
        is_sound = False
    if not is_sound:
        raise InputError(f"{op.name} does not say how its tensors lie in sticks", op.location)
    return described


def check_indexed_writes(function: Function) -> None:
    """The device finds a row at its index times the row's size, whatever the text says."""
    loops = (op for op in function.walk() if op.name == "scf.for")
    counters = {
        loop.regions[0].entry.arguments[0] for loop in loops if _has_fixed_trips(loop, function)
    }
    for op in function.walk():
        if op.name != "tensor.insert_slice":
            continue
        sizes = shape_of(op.result.type)
        for axis, offset in enumerate(shaped.Window(op).offsets):
            is_from_data = isinstance(offset, Value) and offset not in counters
            if is_from_data and math.prod(sizes[:axis]) > 1:
                message = f"this writes by index along dimension {axis} of {list(sizes)}"
                hint = "the device writes the right rows only if that dimension is outermost"
                raise DeviceFaultError(message, op.location, hint)


def _has_fixed_trips(loop: Op, function: Function) -> bool:
    makers = (function.producer.get(bound) for bound in loop.operands[:3])
    return all(maker and maker.name == "arith.constant" for maker in makers)
