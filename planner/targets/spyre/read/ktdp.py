"""Views of the ops that touch memory: `ktdp`, and Triton's descriptors.

Each reads the custom and the generic form alike, and refuses an op that is malformed.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from planner.errors import InputError
from planner.ir import Op, Type, Value
from planner.ir.affine import AffineMap, AffineSet, Dim
from planner.ir.attributes import Attributes
from planner.ir.dialects import triton
from planner.ir.dialects.view import Entry
from planner.ir.text import parse_type
from planner.ir.text.affine import parse_expressions

MEMORY_VIEW, DESCRIPTOR = "ktdp.construct_memory_view", "tt.make_tensor_descriptor"
ACCESS_TILE, INDIRECT_TILE = "ktdp.construct_access_tile", "ktdp.construct_indirect_access_tile"
MARKERS = ("tt.spyre_tensor_layout", "tts.tensor_layout")
LAYOUT = "tts.tensor_layout"
"""As an attribute of a view, it holds what the marker of that name would."""
SCRATCH = "scratch"
"""The `planner.role` of a view that only carries results between a staged kernel's groups."""
LOADS = ("ktdp.load", "tt.descriptor_load", "tt.descriptor_gather")
STORES = ("ktdp.store", "tt.descriptor_store", "tt.descriptor_scatter")
_DYNAMIC = -(1 << 63)
_INDIRECT = re.compile(r"ind\s*\(\s*%([\w$.#]+)\s*\[(.*)\]\s*\)", re.DOTALL)
_CORE = re.compile(r"ct_id\s*=\s*(\d+)")


def require(holds: object, op: Op, what: str) -> None:
    if not holds:
        raise InputError(f"this {op.name} {what}", op.location)


def layout_attributes(op: Op) -> Attributes:
    """The attributes of a marker or a view, with those inside its `tts.tensor_layout`."""
    nested = op.attributes.get(LAYOUT, {})
    require(isinstance(nested, Mapping), op, f"needs a dictionary as its {LAYOUT}")
    return {**op.attributes, **nested}


def _is_custom(op: Op) -> bool:
    return op.spelling is not None and not op.spelling.is_generic


def _clause(op: Op, keyword: str) -> tuple[object, ...]:
    return (op.spelling.clause(keyword) if op.spelling else None) or ()


def _entries(op: Op, items: Sequence[object], name: str) -> tuple[Entry, ...]:
    entries = tuple(
        x for x in items if isinstance(x, int) or (isinstance(x, Value) and x.type.is_integer)
    )
    require(len(entries) == len(items), op, f"needs integers as its {name}")
    return entries


def block_type(type_: Type) -> Type:
    """A descriptor is written `!tt.tensordesc<4xf16>`, `<4xf16>` or `...<tensor<4xf16>>`."""
    if not type_.name:
        return block_type(parse_type(f"!tt.tensordesc{type_}"))
    return type_.element if type_.element and type_.element.name == "tensor" else type_


def block_shape(descriptor: Type) -> tuple[int, ...]:
    return tuple(extent or 1 for extent in block_type(descriptor).shape)


class Strided(NamedTuple):
    """What a memory view or a descriptor is made from."""

    base: Value
    sizes: tuple[Entry, ...]
    strides: tuple[Entry, ...]


def strided(op: Op) -> Strided:
    require(op.operands and len(op.results) == 1, op, "needs an address and one result")
    base, *rest = op.operands
    require(base.type.is_integer or base.type.name == "!tt.ptr", op, "needs an address")
    rank = len(block_type(op.result.type).shape)
    lists: list[Sequence[object]]
    if op.name == DESCRIPTOR:
        lists = [rest[:rank], rest[rank:]]
    elif _is_custom(op):
        lists = [_clause(op, "sizes"), _clause(op, "strides")]
    else:
        dynamic = iter(rest)
        static = (op.attributes.get(key) for key in ("static_sizes", "static_strides"))
        lists = [
            [next(dynamic, None) if item == _DYNAMIC else item for item in items]
            for items in static
            if isinstance(items, tuple)
        ]
    is_complete = [len(items) for items in lists] == [rank, rank]
    require(is_complete, op, f"needs {rank} sizes and {rank} strides")
    return Strided(base, _entries(op, lists[0], "sizes"), _entries(op, lists[1], "strides"))


class MemorySpace(NamedTuple):
    """A scratchpad with no `core` is that of whichever core runs."""

    is_scratchpad: bool
    core: int | None


def memory_space(attributes: Attributes) -> MemorySpace:
    written = str(attributes.get("memory_space"))
    core = _CORE.search(written)
    return MemorySpace("ct_local" in written or "LX" in written, int(core[1]) if core else None)


def point_set(op: Op, name: str) -> AffineSet:
    points = op.attributes.get(name)
    if not isinstance(points, AffineSet):
        raise InputError(f"expected an affine_set, not {str(points)[:60]}", op.location)
    return points


def _map(op: Op, name: str) -> AffineMap | None:
    written = op.attributes.get(name)
    if written is not None and not isinstance(written, AffineMap):
        raise InputError(f"expected an affine_map, not {str(written)[:60]}", op.location)
    return written


def _viewed(op: Op) -> Value:
    require(op.operands and len(op.results) == 1, op, "needs a view and one result")
    require(op.operands[0].type.name == "memref", op, "needs a memref")
    return op.operands[0]


def _points(op: Op, stem: str) -> tuple[AffineSet, AffineMap | None]:
    points, order = point_set(op, f"{stem}_set"), _map(op, f"{stem}_order")
    fits = order is None or order.dims == len(order.results) == points.dims
    require(fits, op, "has an order that does not fit its set")
    return points, order


def subscripts(op: Op) -> tuple[Entry | None, ...]:
    """The indices of an access tile or a descriptor's access; None for an expression."""
    if op.name in ("tt.descriptor_load", "tt.descriptor_store"):
        return tuple(triton.transfer(op).position)
    written = _clause(op, "") or op.operands[1:]
    return tuple(x if isinstance(x, Entry) else None for x in written)


class AccessTile(NamedTuple):
    """The `points` of a view, moved by `base_map(indices)`, in some `order`."""

    view: Value
    indices: tuple[Entry, ...]
    base_map: AffineMap
    symbols: tuple[Entry, ...]
    points: AffineSet
    order: AffineMap | None


def access_tile(op: Op) -> AccessTile:
    view = _viewed(op)
    rank = len(view.type.shape)
    base_map = _map(op, "base_map") or AffineMap.identity(rank)
    given = _clause(op, "") if _is_custom(op) else op.operands[1:]
    entries = _entries(op, (*given, *_clause(op, "symbols")), "indices")
    points, order = _points(op, "access_tile")
    require(len(entries) >= base_map.dims, op, f"needs {base_map.dims} indices")
    fits = len(base_map.results) == points.dims == rank and not base_map.symbols
    require(fits, op, f"does not fit the {rank} dimensions of its view")
    indices, symbols = entries[: base_map.dims], entries[base_map.dims :]
    return AccessTile(view, indices, base_map, symbols, points, order)


class Lookup(NamedTuple):
    """One subscript of an indirect tile: `place` itself, or what a `table` holds there."""

    place: AffineMap
    table: Value | None = None


class IndirectTile(NamedTuple):
    """The dimensions of each lookup's map are the op's operands, and then those of `points`."""

    view: Value
    lookups: tuple[Lookup, ...]
    points: AffineSet
    order: AffineMap | None


def indirect_tile(op: Op) -> IndirectTile | None:
    """None for the generic form, which is not understood."""
    if not (op.spelling and _is_custom(op)):
        return None
    view, (points, order) = _viewed(op), _points(op, "variables_space")
    variables = [str(name) for name in _clause(op, "intermediate_variables")]
    require(len(variables) == points.dims, op, "needs a variable for each dimension of its set")
    names = [*(f"%{value.name}" for value in op.operands), *variables]
    numbers = [value.type.is_integer for value in op.operands] + [True] * len(variables)
    dims = {name: Dim(position) for position, name in enumerate(names) if numbers[position]}
    tables = {value.name: value for value in op.operands if value.type.name == "memref"}

    def parsed(text: str) -> AffineMap:
        return AffineMap(len(names), tuple(parse_expressions(text, dims, op.location)))

    lookups = []
    for item in op.spelling.clauses[-1].items if op.spelling.clauses else ():
        text = f"%{item.name}" if isinstance(item, Value) else str(item)
        indirect = _INDIRECT.fullmatch(text)
        require(not indirect or indirect[1] in tables, op, "needs a memref to look indices up in")
        lookup = (
            Lookup(parsed(indirect[2]), tables[indirect[1]]) if indirect else Lookup(parsed(text))
        )
        rank = len(lookup.table.type.shape) if lookup.table else 1
        require(len(lookup.place.results) == rank, op, f"needs {rank} indices in {text[:60]}")
        lookups.append(lookup)
    require(len(lookups) == len(view.type.shape), op, "needs a subscript for each dimension")
    return IndirectTile(view, tuple(lookups), points, order)


class TileAccess(NamedTuple):
    """A load or a store (it has a `value`), through an access tile or a descriptor.

    A descriptor's block is at `position`; for a gather or a scatter, that is rows and a column.
    """

    handle: Value
    value: Value | None = None
    position: tuple[Value, ...] = ()
    is_indexed: bool = False


def tile_access(op: Op) -> TileAccess:
    """For an op of `LOADS` or `STORES`."""
    is_store, operands = op.name in STORES, op.operands
    require(len(op.results) == (0 if is_store else 1), op, "has the wrong number of results")
    if op.dialect == "ktdp":
        require(len(operands) == (2 if is_store else 1), op, "has the wrong number of operands")
        require(operands[-1].type.name == "!ktdp.access_tile", op, "needs an access tile")
        return TileAccess(operands[-1], operands[0] if is_store else None)
    require(operands and operands[0].type.name in ("", "!tt.tensordesc"), op, "needs a descriptor")
    rank = len(block_shape(operands[0].type))
    if op.name.endswith(("gather", "scatter")):
        require(len(operands) == (4 if is_store else 3), op, "has the wrong number of operands")
        rows, column = operands[1:3]
        is_list = len(rows.type.shape) == 1 and rows.type.scalar.is_integer
        require(is_list and column.type.is_integer and rank == 2, op, "needs rows and a column")
        return TileAccess(operands[0], operands[3] if is_store else None, (rows, column), True)
    transfer = triton.transfer(op)
    require(len(_entries(op, transfer.position, "indices")) == rank, op, f"needs {rank} indices")
    require(is_store == (transfer.value is not None), op, "has the wrong operands")
    return TileAccess(transfer.pointer, transfer.value, tuple(transfer.position))
