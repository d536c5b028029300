"""Triton's ops that touch no memory. `triton_types.py` checks those that do."""

from __future__ import annotations

from planner.ir.ops import Op, Value
from planner.ir.text.shapes.signature import (
    Shape,
    axis_of,
    body_fits,
    gives,
    of_elements,
    require,
    same_elements,
    same_shapes,
    same_size,
    same_types,
)


def _shape(value: Value) -> tuple[int, ...]:
    return tuple(extent or 0 for extent in value.type.shape)


def _make_range(op: Op) -> None:
    start, end = op.attributes.get("start"), op.attributes.get("end")
    is_sound = all(isinstance(bound, int) and abs(bound) <= 1 << 31 for bound in (start, end))
    require(op, is_sound, "needs its start and end, as 32-bit integers")
    require(op, op.result.type.scalar.name in ("i32", "i64", "index"), "gives i32")
    count, size = op.attributes["end"] - op.attributes["start"], op.result.type.size
    require(op, count == size, f"runs from {start} to {end}, which is not {size} numbers")
    gives(op, [count])


def _splat(op: Op) -> None:
    of_elements(op, op.operands, op.result.type)


def _unsplat(op: Op) -> None:
    require(op, op.operands[0].type.size == 1, "needs a tensor of one element")
    of_elements(op, op.results, op.operands[0].type)


def _broadcast(op: Op) -> None:
    """Only an extent of 1 can grow."""
    gives(op, [None if extent == 1 else extent for extent in _shape(op.operands[0])])


def _expand_dims(op: Op) -> None:
    shape = _shape(op.operands[0])
    axis = axis_of(op, "axis", len(shape) + 1)
    gives(op, (*shape[:axis], 1, *shape[axis:]))


def _trans(op: Op) -> None:
    shape, order = _shape(op.operands[0]), op.attributes.get("order", (1, 0))
    is_list = isinstance(order, tuple) and all(isinstance(axis, int) for axis in order)
    require(op, is_list and sorted(order) == list(range(len(shape))), "needs an order of its axes")
    gives(op, [shape[axis] for axis in order])


def _operands_alike(op: Op) -> None:
    shapes = {operand.type.shape for operand in op.operands}
    require(op, len(shapes) == 1, "needs operands of one shape")


def _combines(op: Op) -> None:
    require(op, len(op.results) == len(op.operands), "needs a result for each operand")
    elements = [operand.type.scalar for operand in op.operands]
    body_fits(op, elements * 2, elements, f"{op.name}.return")
    results = [r.type.scalar if r.type.name == "tensor" else r.type for r in op.results]
    require(op, results == elements, "cannot change the type of its elements")
    shape = _shape(op.operands[0])
    axis = axis_of(op, "axis", len(shape))
    gives(op, shape if op.name == "tt.scan" else shape[:axis] + shape[axis + 1 :])


def _dot(op: Op) -> None:
    a, b, total = map(_shape, op.operands)
    is_sound = len(a) in (2, 3) and len(b) == len(a) and b[:-1] == (*a[:-2], a[-1])
    require(op, is_sound and total == (*a[:-1], b[-1]), "has shapes that do not multiply")
    require(op, op.result.type == op.operands[2].type, "must give the type of its third operand")


def _join(op: Op) -> None:
    gives(op, (*_shape(op.operands[0]), 2))


def _split(op: Op) -> None:
    shape = _shape(op.operands[0])
    require(op, shape[-1:] == (2,), "needs a last axis of extent 2")
    gives(op, shape[:-1])


def _cat(op: Op) -> None:
    shape = _shape(op.operands[0])
    require(op, shape, "needs an axis to lay its operands along")
    gives(op, (2 * shape[0], *shape[1:]))


def _gather(op: Op) -> None:
    table, indices = op.operands
    require(op, indices.type.scalar.is_integer, f"needs integers for {indices}")
    require(op, table.type.element == op.result.type.element, f"must give the elements of {table}")
    shape = _shape(table)
    axis = axis_of(op, "axis", len(shape))
    gives(op, _shape(indices))
    gives(op, (*shape[:axis], None, *shape[axis + 1 :]))


def _maps(op: Op) -> None:
    pack = op.attributes.get("pack")
    require(op, isinstance(pack, int) and pack > 0, "needs its pack, as a positive integer")
    gives(op, _shape(op.operands[0]))
    if pack == 1:
        taken, given = ([value.type.scalar for value in side] for side in (op.operands, op.results))
        body_fits(op, taken, given, f"{op.name}.return")


def _histogram(op: Op) -> None:
    for value in (*op.operands, op.result):
        is_list = len(value.type.shape) == 1 and value.type.scalar.is_integer
        require(op, is_list, f"needs one axis of integers for {value}")


SHAPES = {
    "tt.make_range": Shape("-> tile", _make_range),
    "tt.splat": Shape("scalar -> tile", _splat),
    "tt.unsplat": Shape("tile -> scalar", _unsplat),
    "tt.broadcast": Shape("tile -> tile", same_elements, _broadcast),
    "tt.reshape": Shape("tile -> tile", same_elements, same_size),
    "tt.expand_dims": Shape("tile -> tile", same_elements, _expand_dims),
    "tt.trans": Shape("tile -> tile", same_elements, _trans),
    "tt.reduce": Shape("tile+ -> any+", _operands_alike, _combines, regions=1),
    "tt.scan": Shape("tile+ -> tile+", _operands_alike, _combines, regions=1),
    "tt.map_elementwise": Shape("tile+ -> tile+", _operands_alike, _maps, regions=1),
    "tt.dot": Shape("tile tile tile -> tile", _dot),
    "tt.join": Shape("any any -> tile", _operands_alike, same_elements, _join),
    "tt.split": Shape("tile -> any any", _split),
    "tt.cat": Shape("tile tile -> tile", _operands_alike, same_elements, _cat),
    "tt.gather": Shape("tile tile -> tile", _gather),
    "tt.histogram": Shape("tile bool? -> tile", _operands_alike, _histogram),
    "tt.precise_sqrt": Shape("float -> float", same_types),
    "tt.precise_divf": Shape("float float -> float", same_types),
    "tt.clampf": Shape("float float float -> float", same_types),
    "tt.mulhiui": Shape("int int -> int", same_types),
    "tt.fp_to_fp": Shape("float -> float", same_shapes),
    "tt.bitcast": Shape("any -> any", same_shapes),
    "tt.extern_elementwise": Shape("any* -> any", same_shapes),
    "tt.addptr": Shape("any int -> any", same_shapes),
    **dict.fromkeys(("tt.get_program_id", "tt.get_num_programs"), Shape("-> int")),
    **dict.fromkeys(("tt.assert", "cf.assert"), Shape("int ->")),
}
