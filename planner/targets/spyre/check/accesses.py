"""The ops that touch memory: the `ktdp` dialect, and Triton's descriptors and pointers."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from planner.check.arith import scalar_type
from planner.check.interpreter import cannot_execute, results_of
from planner.check.linalg.arrays import Array, listed, mixed_lists, numbers, shape_of
from planner.errors import InputError
from planner.ir import Function, Op, Type, Value
from planner.ir.affine import AffineMap, AffineSet, Dim
from planner.ir.affine import evaluate as at_point
from planner.ir.text import parse_type
from planner.ir.text.affine import parse_expressions
from planner.targets.spyre.check.lanes import Hint
from planner.targets.spyre.check.views import Index, Tile, View, box_index

if TYPE_CHECKING:
    from planner.targets.spyre.check.machine import Machine

Parts = tuple[View, ...]
MARKERS = ("tt.spyre_tensor_layout", "tts.tensor_layout")
_NAME = re.compile(r"%([\w$.#]+)")
_INDIRECT = re.compile(r"ind\s*\(\s*%([\w$.#]+)\s*\[(.*)\]\s*\)", re.DOTALL)
_CORE = re.compile(r"ct_id\s*=\s*(\d+)")


@lru_cache(maxsize=1024)
def _box(points: object, symbols: tuple[int, ...], location: Any) -> list[range] | None:
    if not isinstance(points, AffineSet):
        raise InputError(f"expected an affine_set, not {str(points)[:60]}", location)
    return points.box(symbols)


def _map(written: object, location: Any) -> AffineMap:
    if not isinstance(written, AffineMap):
        raise InputError(f"expected an affine_map, not {str(written)[:60]}", location)
    return written


def view_of(
    machine: Machine,
    function: Function,
    value: Value,
    address: int,
    sizes: Sequence[int],
    strides: Sequence[int],
) -> View:
    """The view that `value` stands for."""
    op = function.producer.get(value)
    attributes = op.attributes if op else value.attributes
    space, scratchpad = str(attributes.get("memory_space")), None
    if "ct_local" in space or "LX" in space:
        scratchpad = int(core[1]) if (core := _CORE.search(space)) else machine.core_number
    buffer, offset = machine.memory.locate(address, element_of(value.type), scratchpad)
    hint = Hint() if machine.is_literal else _marked(function, value) or Hint.written(attributes)
    return View(buffer, offset, tuple(sizes), tuple(strides), (0,) * len(sizes), hint)


def _block_type(type_: Type) -> Type:
    """A descriptor is written `!tt.tensordesc<4xf16>`, `<4xf16>` or `...<tensor<4xf16>>`."""
    if not type_.name:
        return _block_type(parse_type(f"!tt.tensordesc{type_}"))
    return type_.element if type_.element and type_.element.name == "tensor" else type_


def element_of(type_: Type) -> Type:
    return scalar_type(scalar_type(_block_type(type_)))


def _marked(function: Function, value: Value) -> Hint | None:
    for user in function.users[value]:
        if user.name in MARKERS:
            return Hint.written(user.attributes)
        if user.name.endswith("conversion_cast") and (hint := _marked(function, user.result)):
            return hint
    return None


def _memory_view(machine: Machine, op: Op, *operands: Any) -> Parts:
    if op.generic:
        sizes, strides = mixed_lists(op, operands, ("sizes", "strides"))
    else:
        sizes, strides = (numbers(op, listed(op, key), operands) for key in ("sizes", "strides"))
    return (view_of(machine, machine.running, op.result, operands[0], sizes, strides),)


def _distributed_view(machine: Machine, op: Op, *views: Parts) -> Parts:
    parts = []
    for value, (view,) in zip(op.operands, views, strict=True):
        maker = machine.running.producer.get(value)
        ranges = maker and _box(maker.attributes.get("coordinate_set"), (), op.location)
        if not ranges:
            raise cannot_execute(op, "of a view whose coordinates are not a box")
        parts.append(replace(view, origin=tuple(part.start for part in ranges)))
    return tuple(parts)


def _points(op: Op, stem: str, symbols: Sequence[int]) -> tuple[list[range], AffineMap | None]:
    """The box of a tile's set, and the order of its points unless that is the plain one."""
    ranges = _box(op.attributes.get(f"{stem}_set"), tuple(symbols), op.location)
    if ranges is None:
        raise cannot_execute(op, "over a set that is not a box")
    written = op.attributes.get(f"{stem}_order")
    order = _map(written, op.location) if written else None
    if order and order.projection is None:
        raise cannot_execute(op, "in an order that is not a permutation of its dimensions")
    return ranges, None if order == AffineMap.identity(len(ranges)) else order


def _ordered(ranges: Sequence[range], order: AffineMap | None) -> Index:
    return tuple(at.transpose(order.projection) if order else at for at in box_index(ranges))


def _tile_shape(machine: Machine, op: Op, ranges: Sequence[range]) -> tuple[int, ...]:
    shape = op.result.type.shape
    extents = tuple(extent or len(ranges[dim]) for dim, extent in enumerate(shape))
    if math.prod(extents) != math.prod(map(len, ranges)):
        raise ValueError(f"its set does not have the {math.prod(extents)} points of its type")
    return machine.checked_shape(op, extents)


def _access_tile(machine: Machine, op: Op, *operands: Any) -> Tile:
    parts, rank = operands[0], len(operands[0][0].sizes)
    given = operands[1:] if op.generic else numbers(op, op.clauses[0].items, operands)
    symbols = numbers(op, op.clause("symbols") or (), operands)
    if "base_map" in op.attributes:
        given = _map(op.attributes["base_map"], op.location)(given)
    ranges, order = _points(op, "access_tile", symbols or given[rank:])
    moved = [range(r.start + at, r.stop + at) for r, at in zip(ranges, given[:rank], strict=True)]
    return Tile(parts, _ordered(moved, order) if order else moved, _tile_shape(machine, op, ranges))


def _indirect_tile(machine: Machine, op: Op, *operands: Any) -> Tile:
    if op.generic:
        raise cannot_execute(op, "in generic form")
    ranges, order = _points(op, "variables_space", ())
    shape = _tile_shape(machine, op, ranges)
    variables = [name[1:] for name in listed(op, "intermediate_variables")]
    scope = dict(zip((value.name for value in op.operands), operands, strict=True))
    scope.update(zip(variables, points := _ordered(ranges, order), strict=True))

    def evaluate(expressions: str) -> Index:
        names = list(dict.fromkeys(_NAME.findall(expressions)))
        dims = {f"%{name}": Dim(position) for position, name in enumerate(names)}
        point = [scope[name] for name in names]
        return tuple(at_point(x, point) for x in parse_expressions(expressions, dims, op.location))

    def subscript(item: Value | int | str) -> Any:
        text = f"%{item.name}" if isinstance(item, Value) else str(item)
        if not (indirect := _INDIRECT.fullmatch(text)):
            return evaluate(text)[0]
        index = evaluate(indirect[2])
        table = Tile(scope[indirect[1]], index, np.broadcast_shapes(*map(np.shape, index)))
        return table.load(machine.memory, machine.wiring, op).astype(np.int64)

    first, *others = map(subscript, op.clauses[-1].items)
    whole = np.broadcast_shapes(*map(np.shape, points))
    is_whole = np.broadcast_shapes(*map(np.shape, (first, *others))) == whole
    return Tile(operands[0], (first if is_whole else np.broadcast_to(first, whole), *others), shape)


def _load(machine: Machine, op: Op, tile: Tile) -> Array:
    machine.work += math.prod(tile.shape)
    loaded = tile.load(machine.memory, machine.wiring, op)
    return loaded.reshape(shape_of(op.result.type)) if op.result.type.size else loaded


def _store(machine: Machine, op: Op, values: Array, tile: Tile) -> None:
    machine.work += math.prod(tile.shape)
    tile.store(values, machine.wiring, op)


def _descriptor(machine: Machine, op: Op, address: int, *extents: int) -> Parts:
    rank = len(extents) // 2
    return (view_of(machine, machine.running, op.result, address, extents[:rank], extents[rank:]),)


def block_shape(descriptor: Type) -> tuple[int, ...]:
    return tuple(extent or 1 for extent in _block_type(descriptor).shape)


def _block(op: Op, parts: Parts, index: Sequence[Any]) -> Tile:
    shape = block_shape(op.operands[0].type)
    if op.name.endswith(("gather", "scatter")):
        rows, column = index
        where = (rows.astype(np.int64)[:, None], column + np.arange(shape[-1]))
        return Tile(parts, where, (len(rows), shape[-1]), padded=True)
    ranges = [range(at, at + extent) for at, extent in zip(index, shape, strict=True)]
    return Tile(parts, ranges, shape, padded=True)


def _descriptor_store(machine: Machine, op: Op, parts: Parts, *rest: Any) -> None:
    values_first = op.generic and op.name == "tt.descriptor_store"
    values, index = (rest[0], rest[1:]) if values_first else (rest[-1], rest[:-1])
    _store(machine, op, values, _block(op, parts, index))


def _pointed(machine: Machine, op: Op, pointers: Any, mask: Any) -> tuple[Any, Array, Array]:
    """The buffer behind some pointers, the offsets of the active ones, and which those are."""
    addresses = np.asarray(pointers, np.int64)
    active = np.broadcast_to(np.asarray(mask, bool), addresses.shape)
    first = int(addresses.flat[0])
    buffer, offset = machine.memory.locate(first, element_of(op.operands[0].type))
    machine.work += addresses.size
    return buffer, addresses[active] - first + offset, active


def _pointer_load(machine: Machine, op: Op, pointers: Any, mask: Any = 1, other: Any = 0) -> Any:
    buffer, offsets, active = _pointed(machine, op, pointers, mask)
    values = np.array(np.broadcast_to(other, active.shape), buffer.contents.dtype)
    values[active] = machine.memory.read(buffer, offsets, op)
    return int(values) if op.result.type.is_integer else values[()]


def _pointer_store(machine: Machine, op: Op, pointers: Any, values: Any, mask: Any = 1) -> None:
    buffer, offsets, active = _pointed(machine, op, pointers, mask)
    buffer.write(offsets, np.asarray(values)[active], op)


def _axis(op: Op, extents: Sequence[int], beyond: int) -> int:
    written = op.words[0] if op.words else op.attributes["axis"]
    return [*extents, beyond, beyond]["xyz".index(written) if isinstance(written, str) else written]


def _core(machine: Machine, op: Op) -> Any:
    if len(op.results) == 1:
        return machine.core_number
    return results_of(op, [*machine.core, *[0] * len(op.results)][: len(op.results)])


RULES: dict[str, Callable[..., Any]] = {
    "ktdp.construct_memory_view": _memory_view,
    "ktdp.construct_distributed_memory_view": _distributed_view,
    "ktdp.construct_access_tile": _access_tile,
    "ktdp.construct_indirect_access_tile": _indirect_tile,
    "ktdp.load": _load,
    "ktdp.store": _store,
    "ktdp.get_compute_tile_id": _core,
    "tt.make_tensor_descriptor": _descriptor,
    **dict.fromkeys(
        ("tt.descriptor_load", "tt.descriptor_gather"),
        lambda m, op, parts, *index: _load(m, op, _block(op, parts, index)),
    ),
    **dict.fromkeys(("tt.descriptor_store", "tt.descriptor_scatter"), _descriptor_store),
    "tt.load": _pointer_load,
    "tt.store": _pointer_store,
    "tt.addptr": lambda m, op, pointers, offsets: np.add(pointers, offsets, dtype=np.int64),
    "tt.get_program_id": lambda m, op: _axis(op, m.core, 0),
    "tt.get_num_programs": lambda m, op: _axis(op, m.grid, 1),
    "builtin.unrealized_conversion_cast": lambda m, op, value: value,
    **dict.fromkeys(MARKERS, lambda m, op, descriptor: None),
}
