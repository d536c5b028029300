"""Writes gathers and cache writes: loops that move one row for each index."""

from __future__ import annotations

import math
from collections.abc import Sequence

from planner.ir import Value
from planner.ir.dialects.view import split_lists
from planner.ir.types import I32, INDEX, tensor
from planner.targets.spyre import ops
from planner.targets.spyre.emit.device import Device, Held, Nest, index_value
from planner.targets.spyre.layouts.affine import ZERO, Subscript
from planner.targets.spyre.layouts.geometry import Geometry
from planner.targets.spyre.layouts.names import STANDARD, Layout
from planner.targets.spyre.rules.lowerings import Lowering
from planner.targets.spyre.shapes import extents

_MOST_LOOPED_ROWS = 256
"""ktir-cpu runs a gather only as a loop. But a simulator copies the whole result on each trip, so
a larger gather, such as T5's of one bias for each pair of tokens, is one generic."""


def gather(device: Device, op: ops.Gather, layout: Layout, operands: Sequence[Held]) -> None:
    (table, indices), axis, shape = operands, op.axis, extents(op.operands[1])
    nest, count = Nest(device, op.result, layout), math.prod(shape)
    before, after = nest.positions[:axis], nest.positions[axis + len(shape) :]
    picking = nest.positions[axis : axis + len(shape)]
    if axis not in table.geometry.dims:  # The table has one row.
        nest.copy(table, [*before, ZERO, *after])
    elif count > _MOST_LOOPED_ROWS:
        row = nest.body.value("arith.index_cast", [nest.take(indices, picking, STANDARD)], INDEX)
        place = zip(table.geometry.place([*before, ZERO, *after]), table.geometry.dims, strict=True)
        subscripts = [row if dim == axis else nest.index(at.expression) for at, dim in place]
        nest.finish([nest.scalar("tensor.extract", table.tensors[0], *subscripts)])
    else:
        geometry = _with_rows(table.geometry, axis, count)
        empty = device.blank(op.result, geometry)
        rows = _move_rows(device, op, indices, table.tensors[0], empty, geometry)
        number = ZERO
        for position, extent in zip(picking, shape, strict=True):
            number = number * extent + position
        nest.copy(Held((rows,), geometry, table.layout), [*before, number, *after])


def index_put(
    device: Device, op: ops.IndexPut, lowering: Lowering, operands: Sequence[Held]
) -> None:
    """The rows are written in order, so that the last of equal indices wins."""
    (cache, _, rows), layout = op.operands, lowering.gives[0]
    geometry, count = device.geometry(op.result, layout), extents(rows)[op.axis]
    if op.axis not in geometry.dims:  # A sparse cache with one position holds the last row.
        nest = Nest(device, op.result, layout)
        nest.copy(operands[2], [*nest.positions[:-1], ZERO + (count - 1)])
        return
    whole = device.exactly(cache, lowering.needs[0], geometry)
    nest = Nest(device, op.result, layout, geometry=_with_rows(geometry, op.axis, count))
    new_rows = nest.finish([nest.take(operands[2], nest.positions)]).tensors[0]
    written = _move_rows(device, op, operands[1], new_rows, whole, geometry)
    device.replace(op.result, Held((written,), geometry, layout))


def _with_rows(geometry: Geometry, axis: int, count: int) -> Geometry:
    sizes = (count if dim == axis else size for size, dim in zip(*geometry, strict=True))
    return geometry._replace(sizes=tuple(sizes))


def _move_rows(
    device: Device,
    op: ops.Gather | ops.IndexPut,
    indices: Held,
    source: Value,
    destination: Value,
    geometry: Geometry,
) -> Value:
    """Trip n of a gather moves row `indices[n]` to row n. A cache write moves it the other way."""
    builder, name, shape = device.builder, op.result.name, extents(op.operands[1])
    sizes, dims = _with_rows(geometry, op.axis, 1)
    bounds = [builder.constant(number) for number in (0, math.prod(shape), 1)]
    with builder.inside() as body:
        number = builder.argument(INDEX, f"{name}_number")
        before = builder.argument(destination.type, f"{name}_before")
        index = _nth_element(device, indices, shape, number)
        index = builder.value("arith.index_cast", [index], INDEX, stem=f"{name}_at")
        (read, read_window), (written, written_window) = (
            split_lists(
                offsets=[row if dim == op.axis else 0 for dim in dims],
                sizes=sizes,
                strides=[1] * len(dims),
            )
            for row in ((index, number) if isinstance(op, ops.Gather) else (number, index))
        )
        row_type = tensor(sizes, source.type.scalar)
        row = builder.value(
            "tensor.extract_slice", (source, *read), row_type, read_window, f"{name}_row"
        )
        operands = (row, before, *written)
        after = builder.value(
            "tensor.insert_slice", operands, before.type, written_window, f"{name}_after"
        )
        builder.op("scf.yield", [after])
    operands, regions = (*bounds, destination), [body.region()]
    return builder.op("scf.for", operands, [destination.type], regions=regions, stem=name).result


def _nth_element(device: Device, indices: Held, shape: Sequence[int], number: Value) -> Value:
    """`number` counts in row-major order. The indices are STANDARD, on any stick."""
    rest, positions = Subscript.loop(0, math.prod(shape)), [ZERO] * len(shape)
    for dim in reversed(range(len(shape))):
        rest, positions[dim] = rest // shape[dim], rest % shape[dim]
    place = [
        index_value(device.builder, at.expression, lambda _: number)
        for at in indices.geometry.place(positions)
    ]
    return device.builder.value("tensor.extract", (indices.tensors[0], *place), I32, stem="index")
