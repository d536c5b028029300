"""`linalg`. A named op's extents follow from its maps, and are checked as it runs."""

from __future__ import annotations

from planner.ir.dialects import linalg
from planner.ir.ops import Op
from planner.ir.text.shapes.signature import Rule, Shape, agree, body_fits, require


def _outputs(op: Op) -> None:
    require(op, linalg.Structured.of(op) and linalg.Structured(op).outputs, "lacks its outs")
    outputs = [output.type for output in linalg.Structured(op).outputs]
    is_shaped = all(type_.name in ("tensor", "memref") and type_.element for type_ in outputs)
    require(op, is_shaped, "needs ranked tensors or memrefs as its outs")
    tensors = [type_ for type_ in outputs if type_.name == "tensor"]
    results = [result.type for result in op.results]
    require(op, results == tensors, "needs a result of the same type for each tensor in outs")


def _maps(op: Op) -> None:
    maps = linalg.Structured(op).maps
    if not maps and op.name not in ("linalg.generic", "linalg.contract"):
        return
    require(op, len(maps) == len(op.operands), "needs one map for each operand")
    extents: dict[int, int] = {}
    for index_map, operand in zip(maps, op.operands, strict=True):
        shape = operand.type.shape
        fits = (index_map.dims, len(index_map.results)) == (maps[0].dims, len(shape))
        require(op, fits and not index_map.symbols, "has a map that does not fit its operand")
        for dim, extent in zip(index_map.picked, shape, strict=True):
            if dim is not None and extent is not None and extents.setdefault(dim, extent) != extent:
                require(op, False, f"has extents {extents[dim]} and {extent} for d{dim}")


def _body(op: Op) -> None:
    view = linalg.Structured(op)
    arguments = [operand.type.scalar for operand in op.operands]
    if op.name == "linalg.map" and len(view.body.arguments) == len(view.inputs):
        arguments = arguments[: len(view.inputs)]  # It may leave out the one for the output.
    body_fits(op, arguments, [output.type.scalar for output in view.outputs], "linalg.yield")


def _iterators(op: Op) -> None:
    view = linalg.Structured(op)
    require(op, len(view.iterators) == view.maps[0].dims, "needs an iterator type for each loop")


def _one_output(op: Op) -> None:
    require(op, len(linalg.Structured(op).outputs) == 1, "takes one operand in outs")


def _dimensions_of(position: int) -> Rule:
    """The dimensions listed are those of the operand at `position` that the other side lacks."""

    def rule(op: Op) -> None:
        view, whole = linalg.Structured(op), op.operands[position].type.shape
        listed = view.dimensions
        is_sound = len(set(listed)) == len(listed) and set(listed) <= set(range(len(whole)))
        require(op, is_sound, f"needs distinct dimensions below {len(whole)}")
        kept = [extent for dim, extent in enumerate(whole) if dim not in listed]
        for other in view.outputs if position == 0 else view.inputs:
            require(op, agree(kept, other.type.shape), f"has dimensions that do not fit {other}")

    return rule


def _pairs(op: Op) -> None:
    view = linalg.Structured(op)
    require(op, len(view.inputs) == len(view.outputs), "needs an output for each input")


def _permutation(op: Op) -> None:
    order, (source, result) = linalg.Structured(op).dimensions, op.operands
    shape = source.type.shape
    require(op, sorted(order) == list(range(len(shape))), "needs a permutation of its dimensions")
    require(op, agree([shape[dim] for dim in order], result.type.shape), f"does not give {result}")


def _softmax(op: Op) -> None:
    listed, (source, result) = linalg.Structured(op).dimensions, op.operands
    rank = len(source.type.shape)
    require(op, len(listed) == 1 and 0 <= listed[0] < rank, f"needs one dimension below {rank}")
    require(op, agree(source.type.shape, result.type.shape), f"does not give {result}")


def _named(inputs: int, *rules: Rule) -> Shape:
    signature = " ".join(["any"] * inputs) + " shaped -> tensor?"
    return Shape(signature, _outputs, _one_output, _maps, *rules)


_UNARY = "abs ceil copy erf exp fill floor log negf reciprocal round rsqrt sqrt square tanh"
_BINARY = """add div max min mul powf sub contract dot matvec vecmat matmul matmul_transpose_a
    matmul_transpose_b batch_matvec batch_vecmat batch_matmul batch_matmul_transpose_a
    batch_matmul_transpose_b batch_reduce_matmul"""
_ROWS = {
    "generic": Shape("any+ -> tensor*", _outputs, _maps, _iterators, _body, regions=1),
    "map": Shape("shaped+ -> tensor?", _outputs, _one_output, _body, regions=1),
    "reduce": Shape("shaped+ -> any*", _outputs, _pairs, _dimensions_of(0), _body, regions=1),
    "broadcast": _named(1, _dimensions_of(1)),
    "transpose": _named(1, _permutation),
    "softmax": _named(1, _softmax),
    **dict.fromkeys((*_UNARY.split(), "elemwise_unary"), _named(1)),
    **dict.fromkeys((*_BINARY.split(), "elemwise_binary"), _named(2)),
    "select": _named(3),
    "elementwise": Shape("any any+ -> tensor?", _outputs, _one_output, _maps),
    "index": Shape("-> index"),
}
SHAPES = {f"linalg.{name}": shape for name, shape in _ROWS.items()}
