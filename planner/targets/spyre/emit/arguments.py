"""The arguments of a graph's kernel, and every tensor's layout in torch-spyre's own terms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from planner.ir import Function, Value
from planner.ir.attributes import NO_ATTRIBUTES, Attributes
from planner.solver import Candidate
from planner.targets.spyre.layouts.geometry import Geometry, on_device
from planner.targets.spyre.layouts.names import I32, NO_DIM, Layout, element, lane_bits
from planner.targets.spyre.layouts.orders import Ordered
from planner.targets.spyre.propose.candidates import Detail, Placed
from planner.targets.spyre.rules.steps import SECOND_COPY
from planner.targets.spyre.shapes import extents

INPUT, OUTPUT = "input", "output"
_FLOAT_FORMATS = {8: "SEN143_FP8", 16: "SEN169_FP16", 32: "IEEE_FP32"}


class DeviceArray(NamedTuple):
    """A value as it lies on the device."""

    value: Value
    order: Ordered
    geometry: Geometry

    @property
    def layout(self) -> Layout:
        return self.order.layout


class Argument(NamedTuple):
    """An address that the kernel takes. A second copy of an input has that one's position."""

    array: DeviceArray
    role: str
    copy_of: int | None = None


def _array(value: Value, order: Ordered, attributes: Attributes = NO_ATTRIBUTES) -> DeviceArray:
    """An OpSpec dump says in which order an argument's dimensions are stored."""
    dims = None if order.outermost else attributes.get("device_dims")
    geometry = on_device(value, order.layout, dims) if dims else order.geometry(value)
    return DeviceArray(value, order, geometry)


def made_arrays(
    function: Function, chosen: Sequence[Candidate[Detail]]
) -> dict[Value, DeviceArray]:
    """Each value as it is sent or computed, in the order of the source."""
    made = {}
    for step, lowering in (c.detail for c in chosen if isinstance(c.detail, Placed)):
        if step.name != SECOND_COPY:
            for value, layout in zip(step.results, lowering.gives, strict=True):
                made[value] = _array(value, Ordered(layout, lowering.outermost), value.attributes)
    return {value: made[value] for value in function.values if value in made}


def kernel_arguments(function: Function, chosen: Sequence[Candidate[Detail]]) -> list[Argument]:
    """The inputs, the outputs, and last any second copies, so that they move no other argument."""
    placed = {c.choice: c.detail.lowering for c in chosen if isinstance(c.detail, Placed)}
    inputs, outputs, copies = [], [], []
    for position, value in enumerate(function.arguments):
        order = Ordered(placed[value].gives[0], placed[value].outermost)
        inputs.append(Argument(_array(value, order, value.attributes), INPUT))
        if second := placed.get((value, SECOND_COPY)):
            order = Ordered(second.gives[0], second.outermost)
            copies.append(Argument(_array(value, order), INPUT, position))
    end = function.body.entry.ops[-1]
    for position, value in enumerate(end.operands):
        order = Ordered(placed[end, position].needs[0], placed[end, position].outermost)
        array = _array(value, order, function.result_attributes[position])
        outputs.append(Argument(array, OUTPUT))
    return [*inputs, *outputs, *copies]


def layout_facts(function: Function, chosen: Sequence[Candidate[Detail]]) -> dict[str, object]:
    """A tensor that crosses the boundary in a further layout is also listed as NAME#2, NAME#3."""
    made = made_arrays(function, chosen)
    layouts: dict[str, dict[str, object]] = {}
    listed, names = [], {value.name for value in function.values}
    for array, role, _ in kernel_arguments(function, chosen):
        name, fields = array.value.name, _tensor_layout(array)
        further = (key for number in count(2) if (key := f"{name}#{number}") not in names)
        key = name
        while layouts.setdefault(key, fields) != fields:
            key = next(further)
        listed.append({"tensor": name, "role": role, "layout": key})
    for value, array in made.items():
        layouts.setdefault(value.name, _tensor_layout(array))
    return {
        "device_shapes": {v.name: list(array.geometry.sizes) for v, array in made.items()},
        "device_layouts": layouts,
        "device_arguments": listed,
    }


def _tensor_layout(array: DeviceArray) -> dict[str, object]:
    """The arguments of `SpyreTensorLayout`, for a host tensor that is contiguous."""
    value = array.value
    is_integer = element(value) == I32
    return {
        "device_size": list(array.geometry.sizes),
        "stride_map": _stride_map(extents(value), array.geometry),
        "device_dtype": "IEEE_INT32" if is_integer else _FLOAT_FORMATS[lane_bits(value)],
        "element_arrangement": array.layout.arrangement,
    }


def _stride_map(shape: Sequence[int], geometry: Geometry) -> list[int]:
    """The step in host elements along each device dimension; -1 where it walks nothing."""
    strides = []
    for axis, (size, dim) in enumerate(zip(*geometry, strict=True)):
        if dim == NO_DIM or shape[dim] == 1:
            strides.append(-1)
            continue
        inner = zip(geometry.sizes[axis + 1 :], geometry.dims[axis + 1 :], strict=True)
        step = math.prod(extent for extent, walked in inner if walked == dim)
        if size == 1:  # torch-spyre steps over a row that does not fill its only stick.
            step = min(step, shape[dim])
        strides.append(step * math.prod(shape[dim + 1 :]))
    return strides
