"""`tensor`, `memref` and `bufferization`."""

from __future__ import annotations

import math
from collections.abc import Sequence

from planner.ir.dialects import shaped
from planner.ir.dialects.view import Entry
from planner.ir.ops import Op, Value
from planner.ir.text.shapes.signature import (
    Extents,
    Rule,
    Shape,
    agree,
    axis_of,
    body_fits,
    gives,
    of_elements,
    require,
    same_elements,
    same_size,
)
from planner.ir.types import INDEX


def _sized_from(first: int) -> Rule:
    """The operands from `first` on stand for each `?` of the result."""

    def rule(op: Op) -> None:
        count = op.result.type.shape.count(None)
        has_symbols = op.dialect == "memref" and len(op.operands) - first > count
        require(op, has_symbols or len(op.operands) - first == count, "needs a size for each `?`")

    return rule


def _indexes(position: int) -> Rule:
    """The operand here is indexed by those after it. Any before it is the element to write."""

    def rule(op: Op) -> None:
        container = op.operands[position].type
        rank = len(container.shape)
        require(op, len(op.operands) - position - 1 == rank, f"needs {rank} indices")
        of_elements(op, op.operands[:position], container)
        for result in op.results:
            if result.type != container:
                of_elements(op, [result], container)

    return rule


def _splat(op: Op) -> None:
    of_elements(op, op.operands[:1], op.result.type)


def _from_elements(op: Op) -> None:
    require(op, len(op.operands) == op.result.type.size, "needs one operand for each element")
    of_elements(op, op.operands, op.result.type)


def _cast(op: Op) -> None:
    source = op.operands[0].type
    if source.element is not None and op.result.type.element is not None:
        gives(op, source.shape)


def _copy(op: Op) -> None:
    source, target = (operand.type for operand in op.operands)
    is_unranked = source.element is None or target.element is None
    require(op, is_unranked or agree(source.shape, target.shape), f"puts {source} into {target}")


def _fixed(entries: Sequence[Entry]) -> list[int | None]:
    return [None if isinstance(entry, Value) else entry for entry in entries]


def _check_lists(op: Op, lists: Sequence[Sequence[Entry]], lengths: Sequence[int]) -> None:
    require(op, list(map(len, lists)) == list(lengths), "needs an entry for each dimension")
    values = [entry for entries in lists for entry in entries if isinstance(entry, Value)]
    indices = [operand for operand in op.operands if operand.type == INDEX]
    require(op, values == indices, "needs an index for each dynamic entry, and no other")


def _drops_units(sizes: Extents, part: Extents) -> bool:
    """Whether `part` is `sizes` without some extents of 1."""
    rest = list(part)
    for size in sizes:
        if rest and agree([size], rest[:1]) and (size != 1 or rest[0] == 1):
            del rest[0]
        elif size != 1:
            return False
    return not rest


def _window(op: Op) -> None:
    window = shaped.Window(op)
    _check_lists(op, window.lists, [len(window.whole.type.shape)] * 3)
    part = op.operands[0].type if op.name == "tensor.insert_slice" else op.result.type
    sizes = _fixed(window.sizes)
    fits = agree(sizes, part.shape) or _drops_units(sizes, part.shape)
    require(op, fits, f"has sizes that do not give {part}")


def _keeps_destination(op: Op) -> None:
    gives(op, op.operands[1].type.shape)


def _reinterpret(op: Op) -> None:
    rank = len(op.result.type.shape)
    _check_lists(op, shaped.Window(op).lists, [1, rank, rank])


def _groups(op: Op) -> None:
    few, many = op.operands[0].type.shape, op.result.type.shape
    if op.name.endswith("collapse_shape"):
        few, many = many, few
    groups = shaped.Reshape(op).groups
    listed = [dim for group in groups for dim in group]
    is_partition = len(groups) == len(few) and (not few or listed == list(range(len(many))))
    require(op, is_partition, "needs groups that list each dimension once, in order")
    for extent, group in zip(few, groups, strict=True):
        parts = [part for dim in group if (part := many[dim]) is not None]
        is_open = extent is None or len(parts) < len(group)
        require(op, is_open or math.prod(parts) == extent, f"cannot split {extent} into {parts}")


def _output_shape(op: Op) -> None:
    """Older versions of MLIR leave it out."""
    if len(op.operands) > 1:
        _sized_from(1)(op)


def _reshape(op: Op) -> None:
    shape, rank = op.operands[1].type, len(op.result.type.shape)
    require(op, shape.scalar.is_integer and shape.shape == (rank,), f"needs {rank} extents")


def _generates(op: Op) -> None:
    result = op.result.type
    body_fits(op, [INDEX] * len(result.shape), [result.scalar], "tensor.yield")


def _pad(op: Op) -> None:
    lists, shape = shaped.Pad(op).lists, op.operands[0].type.shape
    _check_lists(op, lists, [len(shape)] * 2)
    gives(op, [_total(parts) for parts in zip(shape, *map(_fixed, lists), strict=True)])


def _total(extents: Extents) -> int | None:
    return None if None in extents else sum(extent or 0 for extent in extents)


def _concat(op: Op) -> None:
    whole = op.result.type.shape
    dim = axis_of(op, "dim", len(whole))
    shapes = [operand.type.shape for operand in op.operands]
    for shape in shapes:
        require(op, len(shape) == len(whole), "needs tensors of one rank")
        gives(op, (*shape[:dim], None, *shape[dim + 1 :]))
    gives(op, (*whole[:dim], _total([shape[dim] for shape in shapes]), *whole[dim + 1 :]))


_REGROUPS = (same_elements, _groups, same_size)
SHAPES = {
    "tensor.empty": Shape("index* -> tensor", _sized_from(0)),
    "tensor.splat": Shape("scalar index* -> tensor", _sized_from(1), _splat),
    "tensor.from_elements": Shape("scalar* -> tensor", _from_elements),
    "tensor.generate": Shape("index* -> tensor", _sized_from(0), _generates, regions=1),
    "tensor.extract": Shape("tensor index* -> scalar", _indexes(0)),
    "tensor.insert": Shape("scalar tensor index* -> tensor", _indexes(1)),
    "tensor.extract_slice": Shape("tensor index* -> tensor", same_elements, _window),
    "tensor.insert_slice": Shape(
        "tensor tensor index* -> tensor", same_elements, _window, _keeps_destination
    ),
    "tensor.collapse_shape": Shape("tensor -> tensor", *_REGROUPS),
    "tensor.expand_shape": Shape("tensor index* -> tensor", *_REGROUPS, _output_shape),
    "tensor.reshape": Shape("tensor tensor -> tensor", same_size, _reshape),
    "tensor.pad": Shape("tensor index* -> tensor", same_elements, _pad, _generates, regions=1),
    "tensor.concat": Shape("tensor+ -> tensor", same_elements, _concat),
    **dict.fromkeys(("tensor.cast", "memref.cast"), Shape("shaped -> shaped", _cast)),
    **dict.fromkeys(("tensor.dim", "memref.dim"), Shape("shaped index -> index")),
    **dict.fromkeys(("memref.alloc", "memref.alloca"), Shape("index* -> memref", _sized_from(0))),
    "memref.dealloc": Shape("shaped ->"),
    "memref.load": Shape("memref index* -> scalar", _indexes(0)),
    "memref.store": Shape("scalar memref index* ->", _indexes(1)),
    "memref.atomic_rmw": Shape("scalar memref index* -> scalar?", _indexes(1)),
    "memref.generic_atomic_rmw": Shape("memref index* -> any?", regions=1),
    "memref.copy": Shape("shaped shaped ->", _copy),
    "memref.subview": Shape("memref index* -> memref", same_elements, _window),
    "memref.reinterpret_cast": Shape("shaped index* -> memref", _reinterpret),
    "memref.view": Shape("memref index index* -> memref", _sized_from(2)),
    "memref.collapse_shape": Shape("memref -> memref", *_REGROUPS),
    "memref.expand_shape": Shape("memref index* -> memref", *_REGROUPS, _output_shape),
    "bufferization.to_tensor": Shape("shaped -> any", _cast),
    "bufferization.to_memref": Shape("tensor -> any"),
    "bufferization.to_buffer": Shape("tensor -> any"),
    "bufferization.materialize_in_destination": Shape("tensor shaped -> tensor?", _copy),
}
