"""Lowers the ops that combine lanes: reductions, scans and histograms."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from planner.algebra.integers import Integer
from planner.ir import Op, Type, Value
from planner.ir.dialects import linalg, triton
from planner.ir.dialects.triton import lanes_of
from planner.ir.types import F64, INDEX
from planner.targets.memref.facts.indices import ZERO
from planner.targets.memref.facts.patterns import Item, Mask
from planner.targets.memref.rules import casts, copies
from planner.targets.memref.rules.formulas import Scalar
from planner.targets.memref.rules.tensor_builder import Lane, TensorBuilder
from planner.targets.memref.rules.tensors import Combine, origin_of, slab

# LLVM keeps the order of a float reduction, so each element waits for the one before it. A long
# row is therefore folded into this many running values, which fill two to four vector registers.
_PARTIALS = 16
_SHORTEST_SPLIT = 4 * _PARTIALS
# LLVM unrolls the sum of a shorter row whole, and then vectorises a loop of more rows with gathers:
# 128 rows of 64 took five times as long in 16 parts as in order.
_SHORTEST_ROLLED, _MOST_UNROLLED_ROWS = 256, 8
_EXTREMES = ("arith.maxnumf", "arith.minnumf", "arith.maximumf", "arith.minimumf")


def reduce(code: TensorBuilder, op: Op, operands: Sequence[Item], combine: Combine) -> list[Item]:
    values, axis = [item.value for item in operands], triton.AlongAxis(op).axis
    shape, element = lanes_of(values[0].type), values[0].type.scalar
    is_innermost = all(size == 1 for size in shape[axis + 1 :])
    is_long_row = is_innermost and shape[axis] >= _SHORTEST_SPLIT and shape[axis] % _PARTIALS == 0
    combiner = _only_op(op) if is_long_row else None
    rows = math.prod(shape[:axis])
    is_sum_faster = shape[axis] >= _SHORTEST_ROLLED or rows <= _MOST_UNROLLED_ROWS
    if combiner in _EXTREMES:
        totals = [_by_partials(code, values[0], axis, combine, element)]
    elif combiner == "arith.addf" and element != F64 and is_sum_faster:
        totals = [_sum(code, values[0], axis)]
    else:
        totals = _fold(code, values, axis, combine, [value.type.scalar for value in values])
    return [code.opaque(total, origin_of(op)) for total in totals]


def _only_op(op: Op) -> str | None:
    """The name of the op that is the whole combiner, if there is one."""
    block = op.regions[0].entry
    match block.ops:
        case (inner, end) if inner.results == end.operands:
            return inner.name if set(inner.operands) == set(block.arguments) else None
    return None


def _sum(code: TensorBuilder, value: Value, axis: int) -> Value:
    """In f64 and rounded once, so that the order of the terms hardly shows."""

    def add(pair: Sequence[Value]) -> list[Value]:
        return [code.value("arith.addf", pair, F64)]

    return casts.converted(code, _by_partials(code, value, axis, add, F64), value.type.scalar)


def _by_partials(
    code: TensorBuilder, value: Value, axis: int, combine: Combine, element: Type
) -> Value:
    shape = lanes_of(value.type)
    split = [*shape[:axis], shape[axis] // _PARTIALS, _PARTIALS, *shape[axis + 1 :]]
    partials = _fold(code, [code.reshape(value, split)], axis, combine, [element])
    return _fold(code, partials, axis, combine, [element])[0]


def _fold(
    code: TensorBuilder,
    values: Sequence[Value],
    axis: int,
    combine: Combine,
    elements: Sequence[Type],
) -> list[Value]:
    """Starts from the first slice, so that any combiner works without knowing its identity.

    `elements` are the types of the running values.
    """
    shape = list(lanes_of(values[0].type))
    kept = shape[:axis] + shape[axis + 1 :]
    first = (*range(axis), None, *range(axis, len(kept)))

    def widened(lanes: Iterable[Value]) -> list[Value]:
        return [casts.converted(code, *pair) for pair in zip(lanes, elements, strict=True)]

    empties = [code.empty(kept, element) for element in elements]
    heads = [slab(code, value, axis, 0) for value in values]
    totals = code.generic(kept, empties, lambda at, _: widened(at.read(h, first) for h in heads))
    shape[axis] -= 1
    if shape[axis]:
        rest = [slab(code, value, axis, 1, shape[axis]) for value in values]
        totals = code.generic(
            shape, totals, lambda at, held: combine([*held, *widened(map(at.element, rest))]), axis
        )
    return [total if kept else code.extract(total, ()) for total in totals]


def scan(code: TensorBuilder, op: Op, operands: Sequence[Item], combine: Combine) -> list[Item]:
    """A loop along the axis. It carries the running slice, and puts each one into a buffer."""
    values, view, stem = [item.value for item in operands], triton.AlongAxis(op), code.stem
    shape, axis = lanes_of(values[0].type), view.axis
    kept = shape[:axis] + shape[axis + 1 :]
    buffers = [copies.allocate(code, shape, value.type.scalar) for value in values]

    def place(lane: Lane, trip: Integer) -> list[Integer]:
        position = shape[axis] - 1 - trip if view.is_reversed else trip
        return [*lane.point[:axis], position, *lane.point[axis:]]

    def advance(running: Sequence[Value], trip: Integer) -> Sequence[Value]:
        def totals_at(lane: Lane, held: Sequence[Value]) -> Sequence[Value]:
            lanes = [code.extract(value, place(lane, trip)) for value in values]
            return lanes if trip == 0 else combine([*held, *lanes])

        if kept:
            totals = code.generic(kept, running, totals_at)
        else:
            totals = totals_at(code.lane(()), running)
        for total, buffer in zip(totals, buffers, strict=True):
            with code.each_lane(Mask.full(kept)) as lane:
                point = map(code.indices.value, place(lane, trip))
                code.op("memref.store", [lane.element(total), buffer, *point])
        return totals

    firsts = advance([code.empty(kept, v.type.scalar) for v in values] if kept else (), ZERO)
    with code.inside() as body:
        trip = code.indices.of(code.argument(INDEX, "i"))
        code.yields(advance([code.argument(first.type) for first in firsts], trip))
    code.stem = stem
    one = code.constant(1)
    code.counted(body, (one, code.constant(shape[axis]), one), firsts)
    return [code.opaque(copies.as_tensor(code, buffer), origin_of(op)) for buffer in buffers]


def histogram(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    values, *masks = (item.value for item in operands)
    (bins,), element = lanes_of(op.result.type), op.result.type.scalar
    counts = copies.allocate(code, [bins], element)
    linalg.named(code, "linalg.fill", [code.constant(0, element)], [counts])
    with code.each_lane(Mask.full(lanes_of(values.type))) as lane:
        number = code.indices.of(lane.element(values))
        tests = code.indices.at_least([(number, ZERO), (Integer(bins - 1), number)])
        with code.when(code.all_of([*tests, *map(lane.element, masks)])):
            place = [counts, code.indices.value(number)]
            count = Scalar(code, code.value("memref.load", place, element)) + 1
            code.op("memref.store", [count.value, *place])
    return [code.opaque(copies.as_tensor(code, counts), origin_of(op))]
