"""Writes the named `linalg` ops that have no rule of their own as generics, which have one.

    %y = linalg.matvec ins(%a, %x) outs(%start)

is planned, and emitted, as

    %y = linalg.generic {(m, k), (k), (m)} ins(%a, %x) outs(%start) { arith.mulf, arith.addf }

The checker has its own reading of these ops, so `verify` tests this one.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from planner.ir import Function, Kernel, Op, Region, Type, Value
from planner.ir.affine import AffineMap
from planner.ir.attributes import Opaque
from planner.ir.builder import Builder
from planner.ir.dialects import linalg
from planner.ir.numbers import Float
from planner.ir.rewriter import Rewriter
from planner.targets.spyre.read.hints import is_arranged
from planner.targets.spyre.read.linalg import is_planned
from planner.targets.spyre.read.mlir_terms import NAMED

# The loops that each factor and the result follow. Those that the result lacks are summed over.
_CONTRACTIONS = {
    "dot": ("k", "k", ""),
    "matvec": ("mk", "k", "m"),
    "vecmat": ("k", "kn", "n"),
    "batch_matvec": ("bmk", "bk", "bm"),
    "batch_vecmat": ("bk", "bkn", "bn"),
    "batch_reduce_matmul": ("bmk", "bkn", "mn"),
}
_MATH = ("exp", "log", "sqrt", "rsqrt", "tanh", "erf", "ceil", "floor", "round")
# How many operands each function takes, and its op on floats and on integers.
_FUNCTIONS: dict[str, tuple[int, str, str | None]] = {
    **{name: (1, f"math.{name}", None) for name in _MATH},
    **{name: (2, f"arith.{name}f", f"arith.{name}i") for name in ("add", "sub", "mul")},
    "abs": (1, "math.absf", None),
    "negf": (1, "arith.negf", None),
    "square": (1, "arith.mulf", "arith.muli"),
    "reciprocal": (1, "arith.divf", None),
    "div": (2, "arith.divf", "arith.divsi"),
    "max_signed": (2, "arith.maximumf", "arith.maxsi"),
    "min_signed": (2, "arith.minimumf", "arith.minsi"),
    "powf": (2, "math.powf", None),
    "select": (3, "arith.select", "arith.select"),
}
# The ops that take their function as an attribute, and the one that they have without it.
_DEFAULTS = {"elemwise_unary": "exp", "elemwise_binary": "add", "elementwise": ""}
# What a generic says by its maps and its body.
_SPELLED_OUT = ("fun", "kind", "cast", "dimension", "dimensions", "linalg.memoized_indexing_maps")

Body = Callable[..., Value]
"""Takes a builder and an element of each operand, and gives the element to yield."""


class _NoGenericError(Exception):
    """The op stays as it is written."""


def generalized(kernel: Kernel, functions: Sequence[Function]) -> Kernel:
    """The kernel with such ops of `functions` replaced. Each result is still the source's value."""
    if kernel.file is None:
        return kernel
    rewriter = Rewriter()
    for op in (op for f in functions if not is_arranged(f) for op in f.walk()):
        named = linalg.Structured.of(op)
        if named is None or not op.results:
            continue
        if all(is_planned(value) for value in op.operands if value.type.element):
            builder = Builder(op.result.name, op.location)
            try:
                generic = _generalize(builder, named)
            except _NoGenericError:
                continue
            kept = {key: x for key, x in op.attributes.items() if key not in _SPELLED_OUT}
            last = replace(generic, results=op.results, attributes={**kept, **generic.attributes})
            rewriter.replace(op, [*builder.take()[:-1], last])
    file = rewriter.apply(kernel.file)
    if file is kernel.file:
        return kernel

    def rewritten(function: Function) -> Function:
        head = rewriter.copies.get(function.op) if function.op else None
        return replace(function, op=head, body=head.regions[0]) if head else function

    return replace(kernel, file=file, functions=tuple(map(rewritten, kernel.functions)))


def _generalize(builder: Builder, named: linalg.Structured) -> Op:
    """Adds the ops that stand for a named one, and gives the last."""
    op, name = named.op, named.op.name.removeprefix("linalg.")
    # Only a generic has maps to hold the stagger of a cast.
    is_casting = {16, 32} <= {value.type.scalar.bits for value in op.operands}
    if name == "softmax":
        return _softmax(builder, named)
    if name in _CONTRACTIONS or name == "contract":
        return _generic(builder, op.operands, named.maps or _contraction_maps(name), _multiply_add)
    if name in ("reduce", "map") and is_casting:
        return _with_its_body(builder, named)
    if name == "copy" and is_casting:
        return _generic(builder, op.operands, _identities(op), lambda b, x, y: _cast(b, x, y.type))
    if op.name in NAMED and not (name == "div" and op.result.type.scalar.is_integer):
        raise _NoGenericError  # It is a term as it stands.
    if name in _DEFAULTS:
        written = op.attributes.get("fun") or op.attributes.get("kind") or _DEFAULTS[name]
        name = Opaque(str(written)).case
    if name not in _FUNCTIONS:
        raise _NoGenericError
    maps = named.maps or _identities(op)
    return _generic(builder, op.operands, maps, partial(_elementwise, name))


def _identities(op: Op) -> list[AffineMap]:
    """A scalar operand is read at every point."""
    rank = len(op.result.type.shape)
    return [AffineMap.picking(rank, range(rank if v.type.shape else 0)) for v in op.operands]


def _contraction_maps(name: str) -> list[AffineMap]:
    parts = _CONTRACTIONS[name]
    loops = list(dict.fromkeys(parts[-1] + parts[0]))
    return [AffineMap.picking(len(loops), map(loops.index, part)) for part in parts]


def _iterators(output: AffineMap) -> list[str]:
    kept = output.picked
    return [linalg.PARALLEL if loop in kept else linalg.REDUCTION for loop in range(output.dims)]


def _generic(
    builder: Builder, operands: Sequence[Value], maps: Sequence[AffineMap], body: Body
) -> Op:
    """The last operand is the output."""
    *inputs, output = zip(operands, maps, strict=True)
    extents: dict[int, int | None] = {}
    for value, index_map in (*inputs, output):
        if len(value.type.shape) != len(index_map.results):
            raise _NoGenericError
        for loop, extent in zip(index_map.picked, value.type.shape, strict=True):
            if loop is None or extents.setdefault(loop, extent) != extent:
                raise _NoGenericError
    with builder.inside() as block:
        elements = [builder.argument(v.type.scalar, f"{builder.stem}_in") for v in operands]
        builder.op("linalg.yield", [body(builder, *elements)])
    return linalg.generic(builder, inputs, [output], _iterators(maps[-1]), block.region())


def _with_its_body(builder: Builder, named: linalg.Structured) -> Op:
    """For a reduction or a map. The body of a map may leave out the argument for the output."""
    op, body = named.op, named.body
    rank = len(op.operands[0].type.shape)
    kept = AffineMap.identity(rank, without=named.dimensions if op.name in linalg.LISTS else ())
    if len(body.arguments) < len(op.operands):
        output = builder.new(op.result.type.scalar, f"{builder.stem}_out")
        body = replace(body, arguments=(*body.arguments, output))
    inputs = [(value, AffineMap.identity(rank)) for value in named.inputs]
    outputs = [(value, kept) for value in named.outputs]
    return linalg.generic(builder, inputs, outputs, _iterators(kept), Region((body,)))


def _softmax(builder: Builder, named: linalg.Structured) -> Op:
    """A maximum, exponentials, their sum and a division, as a graph's `softmax` is."""
    (x, output), stem = named.op.operands, builder.stem
    if x.type != output.type or not x.type.scalar.is_float:
        raise _NoGenericError
    rank, scalar = len(x.type.shape), x.type.scalar
    whole, rows = AffineMap.identity(rank), AffineMap.identity(rank, without=named.dimensions)
    short = replace(x.type, shape=tuple(x.type.shape[dim] for dim in rows.projection or ()))

    def reduced(name: str, source: Value, function: str, start: float) -> Value:
        builder.stem = f"{stem}_{name}_start"
        first = builder.value("tensor.splat", [_constant(builder, start, scalar)], short)
        builder.stem = f"{stem}_{name}"
        return _generic(builder, [source, first], [whole, rows], partial(_apply, function)).result

    def exponential(builder: Builder, element: Value, peak: Value, _: Value) -> Value:
        return _apply("exp", builder, _apply("sub", builder, element, peak))

    peak = reduced("max", x, "max_signed", -math.inf)
    builder.stem = f"{stem}_exp"
    powers = _generic(builder, [x, peak, output], [whole, rows, whole], exponential).result
    total = reduced("sum", powers, "add", 0)
    builder.stem = stem
    divide = partial(_elementwise, "div")
    return _generic(builder, [powers, total, output], [whole, rows, whole], divide)


def _multiply_add(builder: Builder, a: Value, b: Value, total: Value) -> Value:
    return _apply("add", builder, total, _elementwise("mul", builder, a, b, total))


def _elementwise(function: str, builder: Builder, *elements: Value) -> Value:
    """The inputs are first cast to the type of the output, which is the last element."""
    *inputs, output = elements
    if function != "select":
        inputs = [_cast(builder, value, output.type) for value in inputs]
    return _apply(function, builder, *inputs)


def _apply(function: str, builder: Builder, *operands: Value) -> Value:
    arity, on_floats, on_integers = _FUNCTIONS[function]
    type_ = operands[-1].type
    name = on_floats if type_.is_float else on_integers
    if name is None or len(operands) != arity or type_.bits == 1:
        raise _NoGenericError
    if function == "square":
        operands *= 2
    elif function == "reciprocal":
        operands = (_constant(builder, 1, type_), *operands)
    return builder.value(name, operands, type_, stem=f"{builder.stem}_{name.partition('.')[2]}")


def _cast(builder: Builder, value: Value, type_: Type) -> Value:
    if value.type == type_:
        return value
    old, new = value.type.bits or 0, type_.bits or 0
    if not (value.type.is_float and type_.is_float) or old == new:
        raise _NoGenericError
    verb = "extf" if old < new else "truncf"
    return builder.value(f"arith.{verb}", [value], type_, stem=f"{builder.stem}_{verb}")


def _constant(builder: Builder, number: float, type_: Type) -> Value:
    return builder.value("arith.constant", (), type_, {"value": Float(number, type_)}, "cst")
