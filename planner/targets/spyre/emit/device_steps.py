"""Writes each kind of step of a graph as one `linalg` op on device shapes."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence

from planner.ir import Op
from planner.targets.spyre.emit.device import Device, Held, Step
from planner.targets.spyre.layouts.affine import ZERO, Index
from planner.targets.spyre.layouts.geometry import lanes, on_device
from planner.targets.spyre.layouts.names import NO_DIM, QFP8WT, STANDARD, element
from planner.targets.spyre.ops import REDUCTIONS
from planner.targets.spyre.propose.candidates import ACCEPT, REARRANGE, Repair
from planner.targets.spyre.read.from_graph import SEPARATE_SUMS
from planner.targets.spyre.rules.sites import Site
from planner.targets.spyre.rules.spaces import Way
from planner.targets.spyre.shapes import extents

# Each reduction's identity, and its combiner for floats and for integers.
_COMBINERS = {
    "sum": (0.0, "addf", "addi"),
    "mean": (0.0, "addf", "addi"),
    "prod": (1.0, "mulf", "muli"),
    "max": (-math.inf, "maximumf", "maxsi"),
    "min": (math.inf, "minimumf", "minsi"),
}


def write_repair(device: Device, repair: Repair) -> None:
    kind, value, source, destination = repair
    held = device.held(value, source)
    if kind == ACCEPT:
        device.hold(value, held, destination)
        return
    step = Step(device, value, destination)
    lane = step.take(held, step.positions)
    if kind == REARRANGE:
        lane = step.line(f"spyreop.identity {lane} : {step.element}")
    step.finish([lane], kind)


def write_step(device: Device, site: Site, way: Way) -> None:
    op: Op = site.detail
    operands = [device.held(*need) for need in zip(site.operands, way.needs, strict=True)]
    if site.selection is not None:
        step = Step(device, op.result, way.gives[0])
        held = dict(zip(site.operands, operands, strict=True))
        recipe = site.selection.recipe
        names = [step.take(held[v], step.broadcast(v), part=part) for v, part in recipe.leaves]
        lines, result = recipe.write(names, device.namer, op.result.name)
        step.body += lines
        step.finish([result])
    elif op.name in REDUCTIONS:
        _reduce(device, op, way, operands[0], site.lowering)
    else:
        _STRUCTURAL[op.name](device, op, way, operands)


def _reduce(device: Device, op: Op, way: Way, source: Held, lowering: str) -> None:
    axis, geometry = op.attributes["axis"], source.geometry
    extent = extents(op.operands[0])[axis]
    sizes = [size for size, dim in zip(*geometry, strict=True) if dim == axis]
    step = Step(device, op.result, way.gives[0], sizes, device.total(op.result, way.gives[0]))
    position = ZERO
    for counter, size in zip(step.reducing, sizes, strict=True):
        position = position * size + counter
    positions = [*step.positions[:axis], position, *step.positions[axis + 1 :]]
    lane = step.take(source, positions, source.layout.arrangement)
    identity, *combiners = _COMBINERS.get(op.name, _COMBINERS["sum"])
    lane, type_ = step.masked(lane, position, extent, identity), step.element
    if lowering == "exx2":
        names = [device.namer.fresh(f"{op.result.name}_s") for _ in range(2)]
        count = f"{{planner.count = {extent} : i64}}"
        step.body.append(f"{', '.join(names)} = spyreop.exx2 {lane} {count} : {type_}")
    else:
        parts = [lane]
        if op.name in ("mean", "exx2"):
            parts = [step.line(f"arith.mulf {lane}, {step.constant(1 / extent)} : {type_}")]
        if lowering == SEPARATE_SUMS:
            parts.append(step.line(f"arith.mulf {parts[0]}, {lane} : {type_}"))
        combiner = combiners[not type_.startswith("f")]
        names = [
            step.line(f"arith.{combiner} {part}, {step.accumulator(identity)} : {type_}")
            for part in parts
        ]
    held = step.finish(names)
    if op.attributes.get("zero_mean"):
        zeros = device.blank(op.result, held.geometry, 0.0)
        device.replace(op.result, held._replace(tensors=(zeros, held.tensors[1])))


def _matmul(device: Device, op: Op, way: Way, operands: Sequence[Held]) -> None:
    (left, right), depth = op.operands, extents(op.operands[0])[-1]
    in_pairs = way.needs[1].arrangement == QFP8WT
    step = Step(device, op.result, way.gives[0], (-(-depth // 2), 2) if in_pairs else (depth,))
    k = step.reducing[0] * 2 + step.reducing[1] if in_pairs else step.reducing[0]
    *batch, row, column = step.positions
    factors = []
    for value, held, place in ((left, operands[0], (row, k)), (right, operands[1], (k, column))):
        positions = [*step.broadcast(value, [*batch, ZERO, ZERO])[:-2], *place]
        lane = step.take(held, positions, STANDARD)
        if in_pairs:
            lane = step.line(f"arith.extf {lane} : {element(value)} to {step.element}")
        factors.append(lane)
    product = step.line(f"arith.mulf {', '.join(factors)} : {step.element}")
    product = step.masked(product, k, depth, 0.0)
    step.finish([step.line(f"arith.addf {product}, {step.accumulator(0.0)} : {step.element}")])


def _alias(device: Device, op: Op, way: Way, held: Held, moved: dict[int, int]) -> None:
    """The same array under new names for its dimensions."""
    geometry = held.geometry._replace(dims=tuple(moved.get(d, NO_DIM) for d in held.geometry.dims))
    device.hold(op.result, Held(held.tensors, geometry, way.gives[0]))


def _transpose(device: Device, op: Op, way: Way, operands: Sequence[Held]) -> None:
    moved = {old: new for new, old in enumerate(op.attributes["permutation"])}
    _alias(device, op, way, operands[0], moved)


def _reshape(device: Device, op: Op, way: Way, operands: Sequence[Held]) -> None:
    old, new = extents(op.operands[0]), extents(op.result)
    before, after = way.needs[0].stick, way.gives[0].stick
    old_dims = [d for d, extent in enumerate(old) if extent > 1 or d == before]
    new_dims = [d for d, extent in enumerate(new) if extent > 1 or d == after]
    is_same = [old[d] for d in old_dims] == [new[d] for d in new_dims]
    if is_same and way.needs[0].arrangement != QFP8WT:
        _alias(device, op, way, operands[0], dict(zip(old_dims, new_dims, strict=True)))
        return
    step = Step(device, op.result, way.gives[0])
    positions = [ZERO] * len(old)
    # A dimension that keeps its extent may be padded, so it stays out of the flat index.
    if before is not None and after is not None and old[before] == new[after]:
        for back in range(1 + (way.needs[0].arrangement == QFP8WT)):
            positions[before - back] = step.positions[after - back]
            old_dims = [d for d in old_dims if d != before - back]
            new_dims = [d for d in new_dims if d != after - back]
    flat = ZERO
    for dim in new_dims:
        flat = flat * new[dim] + step.positions[dim]
    for dim in reversed(old_dims):
        flat, positions[dim] = flat // old[dim], flat % old[dim]
    step.copy(operands[0], positions)


def _slice(device: Device, op: Op, way: Way, operands: Sequence[Held]) -> None:
    step, axis = Step(device, op.result, way.gives[0]), op.attributes["axis"]
    positions = list(step.positions)
    positions[axis] = positions[axis] * op.attributes["step"] + op.attributes["start"]
    step.copy(operands[0], positions)


def _broadcast(device: Device, op: Op, way: Way, operands: Sequence[Held]) -> None:
    step = Step(device, op.result, way.gives[0])
    step.copy(operands[0], step.broadcast(op.operands[0]))


def _concat(device: Device, op: Op, way: Way, operands: Sequence[Held]) -> None:
    axis, layout = op.attributes["axis"], way.gives[0]
    geometry = device.geometry(op.result, layout)
    whole, start = device.blank(op.result, geometry), 0
    for piece, needed in zip(op.operands, way.needs, strict=True):
        dims = [NO_DIM if d == layout.stick != needed.stick else d for d in geometry.dims]
        part = device.exactly(piece, needed, on_device(piece, needed, dims))
        offsets = [0] * len(dims)
        if start:
            offsets[geometry.dims.index(axis)] = start // (
                lanes(piece) if layout.stick == axis else 1
            )
        joined = device.tensor(op.result, geometry)
        device.lines.append(
            f"{joined.name} = tensor.insert_slice {part.name} into {whole.name}{offsets} "
            f"{list(part.sizes)} {[1] * len(dims)} : {part.type} into {whole.type}"
        )
        whole, start = joined, start + extents(piece)[axis]
    device.hold(op.result, Held((whole,), geometry, layout))


def _gather(device: Device, op: Op, way: Way, operands: Sequence[Held]) -> None:
    (table, indices), axis = operands, op.attributes["axis"]
    step, rank = Step(device, op.result, way.gives[0]), len(extents(op.operands[1]))
    row = step.take(indices, step.positions[axis : axis + rank], STANDARD)
    row = step.line(f"arith.index_cast {row} : i32 to index")
    positions: list[Index] = [*step.positions[:axis], ZERO, *step.positions[axis + rank :]]
    place = zip(table.geometry.place(positions), table.geometry.dims, strict=True)
    names = [row if dim == axis else step.index(index) for index, dim in place]
    tensor = table.tensors[0]
    step.finish([step.line(f"tensor.extract {tensor.name}[{', '.join(names)}] : {tensor.type}")])


def _iota(device: Device, op: Op, way: Way, operands: Sequence[Held]) -> None:
    step = Step(device, op.result, way.gives[0])
    index = step.index(step.positions[op.attributes["axis"]])
    number = step.line(f"arith.index_castui {index} : index to i32")
    if step.element != "i32":
        number = step.line(f"arith.sitofp {number} : i32 to {step.element}")
    step.finish([number])


def _barrier(device: Device, op: Op, way: Way, operands: Sequence[Held]) -> None:
    geometry = device.geometry(op.result, way.gives[0])
    result, tensors = device.tensor(op.result, geometry), [held.tensors[0] for held in operands]
    device.lines.append(
        f'{result.name} = "planner.barrier"({", ".join(t.name for t in tensors)}) '
        f"{{name = {json.dumps(op.attributes['name'], ensure_ascii=False)}}} : "
        f"({', '.join(t.type for t in tensors)}) -> {result.type}"
    )
    device.hold(op.result, Held((result,), geometry, way.gives[0]))


_STRUCTURAL = {
    "matmul": _matmul,
    "transpose": _transpose,
    "reshape": _reshape,
    "identity": _reshape,
    "slice": _slice,
    "broadcast": _broadcast,
    "concat": _concat,
    "gather": _gather,
    "iota": _iota,
    "barrier": _barrier,
}
