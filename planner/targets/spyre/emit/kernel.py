"""Writes a planned graph as a whole KTIR kernel on device shapes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from planner.ir import Function, Op, Value
from planner.ir.dialects import func
from planner.ir.types import INDEX, memref
from planner.solver import Candidate
from planner.targets.spyre.emit.arguments import OUTPUT, Argument, kernel_arguments
from planner.targets.spyre.emit.device import Device, Held
from planner.targets.spyre.emit.device_steps import write_repair, write_step
from planner.targets.spyre.emit.views import access_tile, memory_view
from planner.targets.spyre.layouts.names import EXX2
from planner.targets.spyre.layouts.wiring import Wiring
from planner.targets.spyre.propose.candidates import Detail, OrderedRepair, Placed
from planner.targets.spyre.rules.repairs import Repair
from planner.targets.spyre.shapes import extents
from planner.targets.spyre.terms import Terms


def whole_kernel(terms: Terms, wiring: Wiring, chosen: Sequence[Candidate[Detail]]) -> Op:
    """The function takes an address for each of `kernel_arguments`."""
    function, device = terms.function, Device(terms, wiring)
    arguments = [
        (argument, device.builder.argument(INDEX, f"{argument.array.value.name}_address"))
        for argument in kernel_arguments(function, chosen)
    ]
    for argument, address in arguments:
        if argument.role == OUTPUT:
            device.prefer(*argument.array)
        else:
            _load(device, argument, address)
    for candidate in _in_source_order(function, chosen):
        match candidate.detail:
            case Placed(step, lowering):
                write_step(device, step, lowering)
            case OrderedRepair(repair, outermost):
                write_repair(device, repair, outermost)
            case Repair() as repair:
                write_repair(device, repair)
    for argument, address in arguments:
        if argument.role == OUTPUT:
            _store(device, argument, address)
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


def _load(device: Device, argument: Argument, address: Value) -> None:
    value, order, geometry = argument.array
    tile = _tile(device, argument, address)
    loaded = device.builder.value(
        "ktdp.load", [tile], device.type(value, geometry), stem=value.name
    )
    device.hold(value, Held((loaded,), geometry, order.layout))


def _store(device: Device, argument: Argument, address: Value) -> None:
    value, order, geometry = argument.array
    if order.layout.arrangement == EXX2:
        stored = device.packed(value, geometry)
    else:
        stored = device.exactly(value, order.layout, geometry)
    device.builder.op("ktdp.store", [stored, _tile(device, argument, address)])


def _tile(device: Device, argument: Argument, address: Value) -> Value:
    """All of the memory at an argument's address."""
    value, order, geometry = argument.array
    description: dict[str, object] = {
        "element_arrangement": order.layout.arrangement,
        "planner.role": argument.role,
        "planner.shape": extents(value),
        "planner.dims": geometry.dims,
    }
    if argument.copy_of is not None:
        description["planner.copy_of"] = argument.copy_of
    type_ = memref(geometry.sizes, device.terms.scalar_type(value))
    origin = [device.builder.constant(0)] * len(geometry.sizes)
    view = memory_view(device.builder, address, type_, description, value.name)
    return access_tile(device.builder, view, origin, geometry.sizes, value.name)
