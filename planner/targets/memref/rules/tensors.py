"""Lowers Triton's ops on tensors that touch no memory.

A result is never a slice, nor made by `tensor.insert_slice`: bufferization would copy those with a
slow library call.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from planner.algebra.integers import Integer
from planner.errors import InputError
from planner.ir import Op, Value
from planner.ir.dialects import triton
from planner.ir.dialects.triton import lanes_of
from planner.ir.types import I32
from planner.targets.memref.facts.indices import ONE, ZERO
from planner.targets.memref.facts.patterns import Axes, Item, Lanes, Mask, Pointer, own_axes
from planner.targets.memref.rules import casts
from planner.targets.memref.rules.tensor_builder import Lane, TensorBuilder

Combine = Callable[[Sequence[Value]], Sequence[Value]]
"""Builds an op's region on scalars: for a combiner the running values, and then the next ones."""


def origin_of(op: Op) -> str:
    return f"%{op.result.name} comes from {op.name}"


def make_range(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    start, element = triton.Range(op).start, op.result.type.scalar
    (size,) = lanes_of(op.result.type)
    lanes = Lanes(Integer(start), (ONE if size > 1 else ZERO,))
    built = code.generate([size], element, lambda at: code.cast_index(at.point[0] + start, element))
    return [Item(built, lanes)]


def splat(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    (item,), shape = operands, lanes_of(op.result.type)
    pattern = item.pattern and item.pattern.moved((None,) * len(shape), shape)
    return [Item(item.built and code.fill(item.built, shape), pattern, item.built)]


def unsplat(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    (value,) = _values(operands)
    return [code.opaque(code.extract(value, [ZERO] * len(value.type.shape)), origin_of(op))]


def _moved(item: Item, built: Value | None, sources: Axes, shape: Sequence[int]) -> list[Item]:
    return [Item(built, item.pattern and item.pattern.moved(sources, shape), item.splat)]


def broadcast(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    (item,), old, shape = operands, lanes_of(op.operands[0].type), lanes_of(op.result.type)
    element, axes = op.result.type.scalar, own_axes(old)
    built = item.built and code.generate(shape, element, lambda at: at.read(item.value, axes))
    return _moved(item, built, axes, shape)


def transpose(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    (item,), order, shape = operands, triton.Transpose(op).order, lanes_of(op.result.type)
    element, axes = op.result.type.scalar, tuple(map(order.index, range(len(order))))
    built = item.built and code.generate(shape, element, lambda at: at.read(item.value, axes))
    return _moved(item, built, order, shape)


def reshape(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    (item,), old, shape = operands, lanes_of(op.operands[0].type), lanes_of(op.result.type)
    built = item.built and code.reshape(item.built, shape)
    long = [axis for axis, size in enumerate(old) if size > 1]
    if [old[axis] for axis in long] == [size for size in shape if size > 1]:
        # Only axes of extent 1 come and go, so every pattern carries over.
        sources = iter(long)
        return _moved(item, built, tuple(next(sources) if n > 1 else None for n in shape), shape)

    def reshaped(lanes: Lanes) -> Lanes:
        step = lanes.strides[long[-1]]
        if not lanes.terms and lanes.strides == _compact(old, step):
            return replace(lanes, strides=_compact(shape, step))
        offsets = built or code.reshape(code.offsets(lanes, old), shape)
        return code.opaque(offsets, origin_of(op)).lanes

    match item.pattern:
        case Lanes() as lanes:
            return [Item(built, reshaped(lanes), item.splat)]
        case Pointer(bases, lanes, which):
            return [Item(None, Pointer(bases, reshaped(lanes), which and reshaped(which)))]
    assert built is not None
    return [replace(code.opaque(built, origin_of(op)), splat=item.splat)]


def _compact(shape: Sequence[int], step: Integer) -> tuple[Integer, ...]:
    """The strides of lanes that lie `step` apart in row-major order."""
    return tuple(step * math.prod(shape[k + 1 :]) if n > 1 else ZERO for k, n in enumerate(shape))


def _values(operands: Sequence[Item]) -> list[Value]:
    return [item.value for item in operands]


def slab(code: TensorBuilder, value: Value, axis: int, first: int, count: int = 1) -> Value:
    shape = lanes_of(value.type)
    sizes = [Integer(count if k == axis else size) for k, size in enumerate(shape)]
    firsts = [Integer(first if k == axis else 0) for k in range(len(shape))]
    return code.slice(value, firsts, sizes)


def join(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    """`tt.cat` lays its operands end to end, and `tt.join` along a new last axis."""
    shape, half = lanes_of(op.result.type), lanes_of(op.operands[0].type)
    axis = len(half) if op.name == "tt.join" else 0
    stacked = (*half[:axis], 2, *half[axis:])
    others = tuple(k for k in range(len(stacked)) if k != axis)

    def joined(a: Value, b: Value) -> Value:
        def pick(lane: Lane) -> Value:
            is_first = code.indices.compare("eq", lane.point[axis], ZERO)
            return code.select(is_first, lane.read(a, others), lane.read(b, others))

        return code.reshape(code.generate(stacked, a.type.scalar, pick), shape)

    def of_patterns(patterns: Sequence[Lanes]) -> Lanes:
        parts = [code.offsets(lanes, lanes_of(op.operands[0].type)) for lanes in patterns]
        return code.opaque(joined(*parts), origin_of(op)).lanes

    if operands[0].built is not None:
        return [code.opaque(joined(*(item.value for item in operands)), origin_of(op))]
    pointers = [item.pointer for item in operands]
    bases, which = shared_bases(pointers)
    lanes = of_patterns([pointer.lanes for pointer in pointers])
    return [Item(None, Pointer(bases, lanes, of_patterns(which) if len(bases) > 1 else None))]


def shared_bases(pointers: Sequence[Pointer]) -> tuple[tuple[Value, ...], list[Lanes]]:
    """The bases of all, and for each pointer the positions among them that its lanes use."""
    bases: list[Value] = []
    positions = []
    for pointer in pointers:
        if pointer.bases != tuple(bases):
            bases += pointer.bases
        first = Lanes.uniform(Integer(len(bases) - len(pointer.bases)), len(pointer.lanes.strides))
        positions.append(first + pointer.which if pointer.which else first)
    return tuple(bases), positions


def split(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    (value,), shape = _values(operands), lanes_of(op.result.type)

    def part(number: int) -> Value:
        half, axes = slab(code, value, len(shape), number), (*range(len(shape)), None)
        return code.generate(shape, value.type.scalar, lambda at: at.read(half, axes))

    return [code.opaque(part(number), origin_of(op)) for number in (0, 1)]


def gather(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    """Triton reads a narrow index as unsigned, so that a byte can pick among 256 entries."""
    (table, positions), axis = _values(operands), triton.AlongAxis(op).axis

    def pick(lane: Lane) -> Value:
        point, position = list(lane.point), lane.element(positions)
        if (position.type.bits or 64) < 32:
            position = code.value("arith.extui", [position], I32)
        point[axis] = code.indices.of(position)
        return code.extract(table, point)

    built = code.generate(lanes_of(op.result.type), table.type.scalar, pick)
    return [code.opaque(built, origin_of(op))]


def dot(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    """The loops go by row, term and column, so that the innermost is contiguous and no sum.

    Each element's terms are still added in order. `linalg.matmul` has the sum innermost.
    """
    *factors, total = _values(operands)
    element = total.type.scalar
    a, b = (casts.converted(code, factor, element) for factor in factors)
    *batch, rows, columns = lanes_of(total.type)
    shape, outer = [*batch, rows, lanes_of(a.type)[-1], columns], tuple(range(len(batch)))
    row, term, column = range(len(batch), len(shape))
    kind = "f" if element.is_float else "i"

    def accumulate(lane: Lane, held: Sequence[Value]) -> list[Value]:
        pair = [lane.read(a, (*outer, row, term)), lane.read(b, (*outer, term, column))]
        product = code.value(f"arith.mul{kind}", pair, element, stem="product")
        return [code.value(f"arith.add{kind}", [held[0], product], element, stem="sum")]

    (result,) = code.generic(shape, [total], accumulate, reduced=term)
    return [code.opaque(result, origin_of(op))]


def mapped(code: TensorBuilder, op: Op, operands: Sequence[Item], apply: Combine) -> list[Item]:
    """`tt.map_elementwise`, whose region takes one lane of each operand."""
    if triton.Map(op).pack != 1:
        raise InputError("only a tt.map_elementwise with pack = 1 can be lowered", op.location)
    values, shape = _values(operands), lanes_of(op.operands[0].type)
    empties = [code.empty(shape, result.type.scalar) for result in op.results]
    results = code.generic(shape, empties, lambda at, _: apply([*map(at.element, values)]))
    return [code.opaque(result, origin_of(op)) for result in results]


def assertion(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    (condition,), message = _values(operands), {"msg": triton.Assert(op).message}
    with code.each_lane(Mask.full(lanes_of(condition.type))) as lane:
        code.op("cf.assert", [lane.element(condition)], (), message)
    return []
