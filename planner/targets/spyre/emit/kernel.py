"""Writes a planned graph as a whole KTIR kernel on device shapes."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence

from planner.ir import Function, Op, Type, Value
from planner.ir.affine import AffineMap, AffineSet
from planner.ir.attributes import Attributes, Opaque
from planner.ir.dialects import func
from planner.ir.types import INDEX, memref
from planner.solver import Candidate
from planner.targets.spyre.emit.device import Device, Held
from planner.targets.spyre.emit.device_steps import write_repair, write_step
from planner.targets.spyre.layouts.geometry import Geometry, on_device
from planner.targets.spyre.layouts.names import EXX2, Layout
from planner.targets.spyre.layouts.wiring import Wiring
from planner.targets.spyre.propose.candidates import Detail, Placed
from planner.targets.spyre.rules.repairs import Repair
from planner.targets.spyre.shapes import extents
from planner.targets.spyre.terms import Terms


def whole_kernel(terms: Terms, wiring: Wiring, chosen: Sequence[Candidate[Detail]]) -> Op:
    """The function takes an address for each input, and then for each output."""
    function, device = terms.function, Device(terms, wiring)
    placed = {c.choice: c.detail.lowering for c in chosen if isinstance(c.detail, Placed)}
    end = function.body.entry.ops[-1]
    outputs = []
    for position, value in enumerate(end.operands):
        layout = placed[end, position].needs[0]
        geometry = _geometry(value, layout, function.result_attributes[position])
        device.prefer(value, layout, geometry)
        outputs.append((value, layout, geometry))
    for argument in function.arguments:
        _load(device, argument, placed[argument].gives[0])
    for candidate in _in_source_order(function, chosen):
        if isinstance(candidate.detail, Repair):
            write_repair(device, candidate.detail)
        else:
            write_step(device, *candidate.detail)
    for output in outputs:
        _store(device, *output)
    device.builder.op("func.return")
    return func.function(function.name, device.builder.body.region(), attributes={"grid": (1,)})


def _in_source_order(
    function: Function, chosen: Sequence[Candidate[Detail]]
) -> list[Candidate[Detail]]:
    """Each step where the source has it, just after whatever else it needs.

    `chosen` has every candidate after those that it needs, so one pass from its end finds the
    first step of the source that waits for each.
    """
    giver = {form: candidate for candidate in reversed(chosen) for form in candidate.gives}
    position: dict[Hashable, int] = {op: n for n, op in enumerate(function.body.entry.ops)}
    due = {candidate: position.get(candidate.choice, len(position)) for candidate in chosen}
    for candidate in reversed(chosen):
        for form in candidate.needs:
            due[giver[form]] = min(due[giver[form]], due[candidate])
    return sorted(chosen, key=due.__getitem__)


def _geometry(value: Value, layout: Layout, attributes: Attributes) -> Geometry:
    """An OpSpec dump says in which order an argument's dimensions are stored."""
    return on_device(value, layout, attributes.get("device_dims"))


def _load(device: Device, value: Value, layout: Layout) -> None:
    geometry = _geometry(value, layout, value.attributes)
    tile = _tile(device, value, layout, geometry, "input")
    loaded = device.builder.value(
        "ktdp.load", [tile], device.type(value, geometry), stem=value.name
    )
    device.hold(value, Held((loaded,), geometry, layout))


def _store(device: Device, value: Value, layout: Layout, geometry: Geometry) -> None:
    if layout.arrangement == EXX2:
        stored = device.packed(value, geometry)
    else:
        stored = device.exactly(value, layout, geometry)
    device.builder.op("ktdp.store", [stored, _tile(device, value, layout, geometry, "output")])


def _tile(device: Device, value: Value, layout: Layout, geometry: Geometry, role: str) -> Value:
    """All of the memory at a new argument's address."""
    builder, sizes, rank = device.builder, geometry.sizes, len(geometry.sizes)
    address = builder.argument(INDEX, f"{value.name}_address")
    origin, box = builder.constant(0), AffineSet.of_shape(sizes)
    description = {
        "static_sizes": sizes,
        "static_strides": tuple(math.prod(sizes[axis + 1 :]) for axis in range(rank)),
        "coordinate_set": box,
        "memory_space": Opaque("#ktdp.memory_space<global>"),
        "element_arrangement": layout.arrangement,
        "planner.role": role,
        "planner.shape": extents(value),
        "planner.dims": geometry.dims,
    }
    type_ = memref(sizes, device.terms.scalar_type(value))
    view = builder.value(
        "ktdp.construct_memory_view", [address], type_, description, f"{value.name}_view"
    )
    return builder.value(
        "ktdp.construct_access_tile",
        [view, *[origin] * rank],
        Type("!ktdp.access_tile", sizes, INDEX),
        {"access_tile_set": box, "access_tile_order": AffineMap.identity(rank)},
        f"{value.name}_tile",
    )
