"""Writes each kind of step of a graph as one `linalg` op on device shapes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import assert_never

from planner.ir.attributes import Opaque
from planner.ir.dialects.view import split_lists
from planner.ir.types import I1, I32, tensor
from planner.targets.spyre import ops
from planner.targets.spyre.emit import indexed
from planner.targets.spyre.emit.device import ON_HOST, Device, Held, Nest, parts_of
from planner.targets.spyre.emit.generic import compute
from planner.targets.spyre.layouts.affine import ZERO
from planner.targets.spyre.layouts.geometry import lanes, on_device
from planner.targets.spyre.layouts.names import NO_DIM, QFP8WT, STANDARD, Layout, element
from planner.targets.spyre.layouts.orders import Outermost
from planner.targets.spyre.read.spyreop import COUNT
from planner.targets.spyre.rules import repairs
from planner.targets.spyre.rules.host import HOST
from planner.targets.spyre.rules.lowerings import Lowering
from planner.targets.spyre.rules.steps import SEPARATE_SUMS, Step
from planner.targets.spyre.shapes import extents

# Each reduction's identity, and its combiner for floats and for integers.
_COMBINERS = {
    **dict.fromkeys(("sum", "mean", "exx2"), (0.0, "arith.addf", "arith.addi")),
    "prod": (1.0, "arith.mulf", "arith.muli"),
    "max": (-math.inf, "arith.maximumf", "arith.maxsi"),
    "min": (math.inf, "arith.minimumf", "arith.minsi"),
}


def write_repair(device: Device, repair: repairs.Repair, outermost: Outermost = ()) -> None:
    kind, value, source, destination = repair
    held = device.held(value, source)
    if kind == repairs.ACCEPT:
        device.hold(value, held, destination)
        return
    with device.writing(value, outermost, kind == HOST):
        if kind == HOST and source.stick != destination.stick:
            kind = repairs.stick_move(source, destination)
        nest = Nest(device, value, destination)
        lanes = [nest.take(held, nest.positions, part=part) for part in parts_of(value)]
        if kind == repairs.REARRANGE:
            lanes = [nest.scalar("spyreop.identity", *lanes)]
        nest.finish(lanes, kind)


def write_step(device: Device, step: Step, lowering: Lowering) -> None:
    """An input or an output has nothing to compute."""
    if step.selection is None and step.computation is None:
        return
    operands = [device.held(*need) for need in zip(step.operands, lowering.needs, strict=True)]
    with device.writing(step.results[0], lowering.outermost, step.name == HOST):
        if step.selection is not None:
            nest, recipe = Nest(device, step.results[0], lowering.gives[0]), step.selection.recipe
            held = dict(zip(step.operands, operands, strict=True))
            inputs = {
                leaf: nest.take(held[leaf.value], nest.broadcast(leaf.value), part=leaf.part)
                for leaf in recipe.leaves
            }
            nest.finish([compute(nest.body, recipe, inputs)])
        elif step.computation is not None:
            _write(device, step.name, step.computation, lowering, operands)


def _write(
    device: Device, name: str, op: ops.Computation, lowering: Lowering, operands: Sequence[Held]
) -> None:
    layout = lowering.gives[0]
    match op:
        case ops.Reduction():
            _reduce(device, op, layout, operands[0], name)
        case ops.Matmul():
            _matmul(device, op, layout, operands)
        case ops.Transposing():
            moved = {old: new for new, old in enumerate(op.permutation)}
            _alias(device, op, layout, operands[0], moved)
        case ops.Reshaping():
            _reshape(device, op, layout, operands[0])
        case ops.Slice():
            _slice(device, op, layout, operands[0])
        case ops.Loops():  # A graph's only bare loops are broadcasts.
            nest = Nest(device, op.result, layout)
            nest.copy(operands[0], nest.broadcast(op.operands[0]))
        case ops.Concatenation():
            _concat(device, op, lowering)
        case ops.Gather():
            indexed.gather(device, op, layout, operands)
        case ops.IndexPut():
            indexed.index_put(device, op, lowering, operands)
        case ops.Iota():
            _iota(device, op, layout)
        case ops.Barrier():
            _barrier(device, op, layout, operands)
        case _:
            assert_never(op)


def _reduce(device: Device, op: ops.Reduction, layout: Layout, source: Held, name: str) -> None:
    axis, extent = op.axis, extents(op.operands[0])[op.axis]
    sizes = [size for size, dim in zip(*source.geometry, strict=True) if dim == axis]
    nest = Nest(device, op.result, layout, sizes, device.total(op.result, layout))
    position = ZERO
    for counter, size in zip(nest.reducing, sizes, strict=True):
        position = position * size + counter
    positions = [*nest.positions[:axis], position, *nest.positions[axis + 1 :]]
    identity, of_floats, of_integers = _COMBINERS[op.kind]
    lane = nest.take(source, positions, source.layout.arrangement)
    lane = nest.masked(lane, position, extent, identity)
    if name == "exx2":
        pair = (nest.element, nest.element)
        totals = list(nest.body.op("spyreop.exx2", [lane], pair, {COUNT: extent}).results)
    else:
        parts = [lane]
        if op.kind in ("mean", "exx2"):
            parts = [nest.scalar("arith.mulf", lane, nest.constant(1 / extent))]
        if name == SEPARATE_SUMS:
            parts.append(nest.scalar("arith.mulf", parts[0], lane))
        combiner = of_floats if nest.element.is_float else of_integers
        totals = [nest.scalar(combiner, part, nest.accumulator(identity)) for part in parts]
    held = nest.finish(totals)
    if op.op.attributes.get("zero_mean"):
        zeros = device.blank(op.result, held.geometry, 0.0)
        device.replace(op.result, held._replace(tensors=(zeros, held.tensors[1])))


def _matmul(device: Device, op: ops.Matmul, layout: Layout, operands: Sequence[Held]) -> None:
    depth, in_pairs = op.depth, operands[1].layout.arrangement == QFP8WT
    nest = Nest(device, op.result, layout, (-(-depth // 2), 2) if in_pairs else (depth,))
    k = nest.reducing[0] * 2 + nest.reducing[1] if in_pairs else nest.reducing[0]
    *batch, row, column = nest.positions
    factors = []
    for value, held, place in zip(op.operands, operands, ((row, k), (k, column)), strict=True):
        positions = [*nest.broadcast(value, [*batch, ZERO, ZERO])[:-2], *place]
        lane = nest.take(held, positions, STANDARD)
        factors.append(nest.scalar("arith.extf", lane) if in_pairs else lane)
    is_float = nest.element.is_float
    multiply, add = ("arith.mulf", "arith.addf") if is_float else ("arith.muli", "arith.addi")
    product = nest.masked(nest.scalar(multiply, *factors), k, depth, 0.0)
    nest.finish([nest.scalar(add, product, nest.accumulator(0.0))])


def _alias(
    device: Device, op: ops.TensorOp, layout: Layout, held: Held, moved: dict[int, int]
) -> None:
    """The same array under new names for its dimensions."""
    geometry = held.geometry._replace(dims=tuple(moved.get(d, NO_DIM) for d in held.geometry.dims))
    device.hold(op.result, Held(held.tensors, geometry, layout))


def _reshape(device: Device, op: ops.Reshaping, layout: Layout, source: Held) -> None:
    old, new = extents(op.operands[0]), extents(op.result)
    before, after = source.layout.stick, layout.stick
    in_pairs = source.layout.arrangement == QFP8WT
    old_dims = [d for d, extent in enumerate(old) if extent > 1 or d == before]
    new_dims = [d for d, extent in enumerate(new) if extent > 1 or d == after]
    if [old[d] for d in old_dims] == [new[d] for d in new_dims] and not in_pairs:
        _alias(device, op, layout, source, dict(zip(old_dims, new_dims, strict=True)))
        return
    nest = Nest(device, op.result, layout)
    positions = [ZERO] * len(old)
    # A dimension that keeps its extent may be padded, so it stays out of the flat index.
    if before is not None and after is not None and old[before] == new[after]:
        for back in range(2 if in_pairs else 1):
            positions[before - back] = nest.positions[after - back]
            old_dims = [d for d in old_dims if d != before - back]
            new_dims = [d for d in new_dims if d != after - back]
    flat = ZERO
    for dim in new_dims:
        flat = flat * new[dim] + nest.positions[dim]
    for dim in reversed(old_dims):
        flat, positions[dim] = flat // old[dim], flat % old[dim]
    nest.copy(source, positions)


def _slice(device: Device, op: ops.Slice, layout: Layout, source: Held) -> None:
    nest = Nest(device, op.result, layout)
    positions = list(nest.positions)
    for axis, cut in op.cuts.items():
        assert cut.step is not None
        positions[axis] = positions[axis] * cut.step + cut.start
    nest.copy(source, positions)


def _concat(device: Device, op: ops.Concatenation, lowering: Lowering) -> None:
    layout = lowering.gives[0]
    geometry = device.geometry(op.result, layout)
    whole, start = device.blank(op.result, geometry), 0
    for piece, needed in zip(op.operands, lowering.needs, strict=True):
        # A piece that is one element long along the stick is sparse.
        dims = [NO_DIM if d == layout.stick != needed.stick else d for d in geometry.dims]
        part_geometry = on_device(piece, needed, dims)
        part = device.exactly(piece, needed, part_geometry)
        offsets = [0] * len(dims)
        if start:
            unit = lanes(piece) if layout.stick == op.axis else 1
            offsets[geometry.dims.index(op.axis)] = start // unit
        _, window = split_lists(offsets=offsets, sizes=part_geometry.sizes, strides=[1] * len(dims))
        whole = device.builder.value(
            "tensor.insert_slice", (part, whole), whole.type, window, op.result.name
        )
        start += extents(piece)[op.axis]
    device.hold(op.result, Held((whole,), geometry, layout))


def _iota(device: Device, op: ops.Iota, layout: Layout) -> None:
    """The count is a constant: neither the scheduler nor ktir-cpu casts an index in a body."""
    nest = Nest(device, op.result, layout)
    position = nest.positions[op.axis]
    numbers = list(range(position.high + 1))
    type_ = tensor([len(numbers)], I32)
    listed = {"value": Opaque(f"dense<{numbers}>", type_)}
    count = device.builder.value("arith.constant", (), type_, listed, f"{op.result.name}_count")
    number = nest.read(count, [position])
    nest.finish([number if nest.element == I32 else nest.scalar("arith.sitofp", number)])


def _barrier(device: Device, op: ops.Barrier, layout: Layout, operands: Sequence[Held]) -> None:
    """The op says how each tensor lies in sticks, so that the host can unpack it."""
    geometry, values = device.geometry(op.result, layout), (*op.operands, op.result)
    tensors, type_ = [held.tensors[0] for held in operands], device.type(op.result, geometry)
    attributes = {
        "name": op.name,
        "attributes": op.arguments,
        "planner.shapes": tuple(map(extents, values)),
        "planner.dims": (*(held.geometry.dims for held in operands), geometry.dims),
        "planner.masks": tuple(at for at, value in enumerate(values) if element(value) == I1),
    }
    name = ON_HOST if isinstance(op, ops.HostOp) else "planner.barrier"
    result = device.builder.value(name, tensors, type_, attributes, op.result.name)
    device.hold(op.result, Held((result,), geometry, layout))
