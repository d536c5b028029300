"""The ops that touch memory: the `ktdp` dialect, and Triton's descriptors and pointers.

Each rule reads its op once, and gives the action that runs it. At run time a memref or a
descriptor is its `Parts`, and an access tile is `Elements`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from planner.check.arith import Action
from planner.check.interpreter import cannot_execute, results_of
from planner.check.linalg.arrays import Array, shape_of
from planner.ir import Function, Op, Value
from planner.ir.affine import AffineMap, AffineSet
from planner.ir.dialects import triton
from planner.ir.dialects.view import Entry
from planner.targets.spyre.check.core import Core
from planner.targets.spyre.check.lanes import Hint
from planner.targets.spyre.check.memory import Buffer
from planner.targets.spyre.check.views import Coordinates, Elements, Mapped, box_index
from planner.targets.spyre.read import ktdp
from planner.targets.spyre.read.ktdp import require

Parts = tuple[Mapped, ...]
_box = lru_cache(maxsize=1024)(AffineSet.box)


def view_of(
    core: Core,
    function: Function,
    value: Value,
    address: int,
    sizes: Sequence[int],
    strides: Sequence[int],
) -> Mapped:
    """The view that `value` stands for."""
    op = function.producer.get(value)
    attributes = ktdp.layout_attributes(op) if op else value.attributes
    space, scratchpad = ktdp.memory_space(attributes), None
    if space.is_scratchpad:
        scratchpad = core.core_number if space.core is None else space.core
    buffer, offset = core.memory.locate(address, ktdp.block_type(value.type).scalar, scratchpad)
    hint = Hint() if core.is_literal else _marked(function, value) or Hint.written(attributes)
    hint.check_rank(len(sizes), value)
    return Mapped(buffer, offset, tuple(sizes), tuple(strides), (0,) * len(sizes), hint)


def _marked(function: Function, value: Value) -> Hint | None:
    for user in function.users[value]:
        if user.name in ktdp.MARKERS:
            return Hint.written(user.attributes)
        is_alias = user.name.endswith("conversion_cast") and user.results
        if is_alias and (hint := _marked(function, user.result)):
            return hint
    return None


def _integers(core: Core, entries: Sequence[Entry]) -> tuple[int, ...]:
    return tuple(int(core.values[x] if isinstance(x, Value) else x) for x in entries)


def _parts(core: Core, op: Op, memory: Value) -> Parts:
    """A cast may have passed anything off as memory."""
    parts: Parts = core.values[memory]
    rank = len(ktdp.block_type(memory.type).shape)
    is_view = type(parts) is tuple and len(parts[0].sizes) == rank
    require(is_view, op, f"needs %{memory.name} to be a view of {rank} dimensions")
    return parts


def _strided(core: Core, op: Op) -> Action:
    (base, sizes, strides), function = ktdp.strided(op), core.running

    def action(*_: Any) -> Parts:
        address, lists = int(core.values[base]), (_integers(core, sizes), _integers(core, strides))
        return (view_of(core, function, op.result, address, *lists),)

    return action


def _distributed_view(core: Core, op: Op) -> Action:
    require(op.operands and len(op.results) == 1, op, "needs views and one result")
    origins = {}
    for value in op.operands:
        maker = core.running.producer.get(value)
        ranges = maker and _box(ktdp.point_set(maker, "coordinate_set"))
        if not ranges:
            raise cannot_execute(op, "of a view whose coordinates are not a box")
        is_alike = len(ranges) == len(value.type.shape) == len(op.result.type.shape)
        require(is_alike, op, "joins views of different ranks")
        origins[value] = tuple(part.start for part in ranges)
    return lambda *_: tuple(
        replace(_parts(core, op, value)[0], origin=origin) for value, origin in origins.items()
    )


def _ranges(op: Op, points: AffineSet, symbols: tuple[int, ...] = ()) -> list[range]:
    ranges = _box(points, symbols)
    if ranges is None:
        raise cannot_execute(op, "over a set that is not a box")
    return ranges


def _permutation(op: Op, order: AffineMap | None) -> tuple[int, ...] | None:
    """None for the plain order."""
    if order is None or order == AffineMap.identity(order.dims):
        return None
    if order.projection is None:
        raise cannot_execute(op, "in an order that is not a permutation of its dimensions")
    return order.projection


def _ordered(ranges: Sequence[range], order: tuple[int, ...] | None) -> Coordinates:
    return tuple(at.transpose(order) if order else at for at in box_index(ranges))


def _tile_shape(core: Core, op: Op, ranges: Sequence[range]) -> tuple[int, ...]:
    shape = op.result.type.shape
    require(None not in shape[len(ranges) :], op, "has an extent that its set does not give")
    extents = tuple(len(ranges[dim]) if n is None else n for dim, n in enumerate(shape))
    count = math.prod(extents)
    require(count == math.prod(map(len, ranges)), op, f"has a set that lacks its {count} points")
    return core.checked_shape(op, extents)


def _access_tile(core: Core, op: Op) -> Action:
    tile = ktdp.access_tile(op)
    order = _permutation(op, tile.order)

    def action(*_: Any) -> Elements:
        ranges = _ranges(op, tile.points, _integers(core, tile.symbols))
        base = tile.base_map(_integers(core, tile.indices))
        moved = [range(r.start + at, r.stop + at) for r, at in zip(ranges, base, strict=True)]
        where = _ordered(moved, order) if order else moved
        return Elements(_parts(core, op, tile.view), where, _tile_shape(core, op, ranges))

    return action


def _indirect_tile(core: Core, op: Op) -> Action:
    tile = ktdp.indirect_tile(op)
    if tile is None:
        raise cannot_execute(op, "in generic form")
    ranges = _ranges(op, tile.points)
    shape = _tile_shape(core, op, ranges)
    points = _ordered(ranges, _permutation(op, tile.order))
    whole = np.broadcast_shapes(*map(np.shape, points))

    def looked_up(lookup: ktdp.Lookup, operands: Sequence[Any]) -> Any:
        index = lookup.place((*operands, *points))
        if lookup.table is None:
            return index[0]
        extents = np.broadcast_shapes(*map(np.shape, index))
        table = Elements(_parts(core, op, lookup.table), index, extents)
        return table.load(core.memory, core.wiring, op).astype(np.int64)

    def action(*operands: Any) -> Elements:
        index = [looked_up(lookup, operands) for lookup in tile.lookups]
        if np.broadcast_shapes(*map(np.shape, index)) != whole:
            index[0] = np.broadcast_to(index[0], whole)
        return Elements(_parts(core, op, tile.view), tuple(index), shape)

    return action


def _accessed(core: Core, op: Op, access: ktdp.TileAccess) -> Elements:
    if op.dialect == "ktdp":
        tile: Elements = core.values[access.handle]
        require(isinstance(tile, Elements), op, "needs an access tile")
        return tile
    parts, shape = _parts(core, op, access.handle), ktdp.block_shape(access.handle.type)
    position = [core.values[value] for value in access.position]
    if access.is_indexed:
        rows, column = position
        where = (rows.astype(np.int64)[:, None], column + np.arange(shape[-1]))
        return Elements(parts, where, (len(rows), shape[-1]), padded=True)
    ranges = [range(at, at + extent) for at, extent in zip(position, shape, strict=True)]
    return Elements(parts, ranges, shape, padded=True)


def _tile_access(core: Core, op: Op) -> Action:
    access = ktdp.tile_access(op)

    def action(*_: Any) -> Array | None:
        tile = _accessed(core, op, access)
        count = math.prod(tile.shape)
        core.work += count
        if access.value is not None:
            values = core.values[access.value]
            require(np.size(values) == count, op, f"needs the {count} elements of its tile")
            tile.store(values, core.wiring, op)
            return None
        size = op.result.type.size
        require(size in (None, count), op, f"must give the {count} elements of its tile")
        loaded = tile.load(core.memory, core.wiring, op)
        return loaded if size is None else loaded.reshape(shape_of(op.result.type))

    return action


def _pointed(core: Core, transfer: triton.Transfer) -> tuple[Buffer, Array, Array]:
    """The buffer behind some pointers, the offsets of the active ones, and which those are."""
    addresses = np.asarray(core.values[transfer.pointer], np.int64)
    mask = core.values[transfer.mask] if transfer.mask else True
    active = np.broadcast_to(np.asarray(mask, bool), addresses.shape)
    first = int(next(iter(addresses.flat), 0))
    buffer, offset = core.memory.locate(first, triton.pointee(transfer.pointer.type))
    core.work += addresses.size
    return buffer, addresses[active] - first + offset, active


def _pointer_access(core: Core, op: Op) -> Action:
    transfer = triton.transfer(op)

    def action(*_: Any) -> Any:
        buffer, offsets, active = _pointed(core, transfer)
        if transfer.value is not None:
            buffer.write(offsets, np.asarray(core.values[transfer.value])[active], op)
            return None
        other = core.values[transfer.other] if transfer.other else 0
        values = np.array(np.broadcast_to(other, active.shape), buffer.contents.dtype)
        values[active] = core.memory.read(buffer, offsets, op)
        return int(values) if op.result.type.is_integer else values[()]

    return action


def _program_id(core: Core, op: Op) -> Action:
    axis = triton.grid_axis(op)
    return lambda: [*core.place, 0, 0][axis]


def _program_count(core: Core, op: Op) -> Action:
    axis = triton.grid_axis(op)
    return lambda: [*core.grid, 1, 1][axis]


def _tile_id(core: Core, op: Op) -> Action:
    """One result numbers the cores; several are the place in the grid."""
    count = len(op.results)
    require(not op.operands, op, "takes no operands")
    if count == 1:
        return lambda: core.core_number
    return lambda: results_of(op, [*core.place, *[0] * count][:count])


def _alias(core: Core, op: Op) -> Action:
    if len(op.operands) != 1 or len(op.results) != 1:
        raise cannot_execute(op, "of several values")
    return lambda value: value


RULES: dict[str, Callable[[Core, Op], Action]] = {
    **dict.fromkeys((ktdp.MEMORY_VIEW, ktdp.DESCRIPTOR), _strided),
    "ktdp.construct_distributed_memory_view": _distributed_view,
    ktdp.ACCESS_TILE: _access_tile,
    ktdp.INDIRECT_TILE: _indirect_tile,
    **dict.fromkeys((*ktdp.LOADS, *ktdp.STORES), _tile_access),
    "ktdp.get_compute_tile_id": _tile_id,
    **dict.fromkeys(("tt.load", "tt.store"), _pointer_access),
    "tt.addptr": lambda core, op: lambda base, offsets: np.add(base, offsets, dtype=np.int64),
    "tt.get_program_id": _program_id,
    "tt.get_num_programs": _program_count,
    "builtin.unrealized_conversion_cast": _alias,
    **dict.fromkeys(ktdp.MARKERS, lambda core, op: lambda *operands: ()),
}
