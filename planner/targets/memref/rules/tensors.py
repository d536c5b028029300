"""Lowers Triton's ops on tensors that touch no memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from planner.algebra.integers import Integer
from planner.ir import Op, Value
from planner.ir.dialects import triton
from planner.ir.dialects.triton import lanes_of
from planner.ir.types import INDEX
from planner.targets.memref.facts.indices import ONE, ZERO
from planner.targets.memref.facts.patterns import Axes, Item, Lanes, Mask, Pointer, own_axes
from planner.targets.memref.rules import casts
from planner.targets.memref.rules.tensor_builder import Lane, TensorBuilder

Combine = Callable[[Sequence[Value]], Sequence[Value]]
"""Builds an op's region on the running values, followed by the next elements."""


def _origin(op: Op) -> str:
    return f"%{op.result.name} comes from {op.name}"


def make_range(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    start, (size,), element = (
        triton.Range(op).start,
        lanes_of(op.result.type),
        op.result.type.scalar,
    )
    lanes = Lanes(Integer(start), (ONE if size > 1 else ZERO,))
    built = code.generate([size], element, lambda at: code.cast_index(at.point[0] + start, element))
    return [Item(built, lanes)]


def splat(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    (item,), shape = operands, lanes_of(op.result.type)
    pattern = item.pattern and item.pattern.moved((None,) * len(shape), shape)
    return [Item(item.built and code.fill(item.built, shape), pattern, item.built)]


def unsplat(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    (value,) = _values(operands)
    return [code.opaque(code.extract(value, [ZERO] * len(value.type.shape)), _origin(op))]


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
        return code.opaque(offsets, _origin(op)).lanes

    match item.pattern:
        case Lanes() as lanes:
            return [Item(built, reshaped(lanes), item.splat)]
        case Pointer(bases, lanes, which):
            return [Item(None, Pointer(bases, reshaped(lanes), which and reshaped(which)))]
    assert built is not None
    return [replace(code.opaque(built, _origin(op)), splat=item.splat)]


def _compact(shape: Sequence[int], step: Integer) -> tuple[Integer, ...]:
    """The strides of lanes that lie `step` apart in row-major order."""
    return tuple(step * math.prod(shape[k + 1 :]) if n > 1 else ZERO for k, n in enumerate(shape))


def _values(operands: Sequence[Item]) -> list[Value]:
    return [item.value for item in operands]


def _at(rank: int, axis: int, position: Integer | int) -> list[Integer]:
    return [Integer.of(position) if k == axis else ZERO for k in range(rank)]


def _slab(
    code: TensorBuilder, value: Value, axis: int, first: Integer | int, count: int = 1
) -> Value:
    shape = lanes_of(value.type)
    sizes = [Integer(count if k == axis else size) for k, size in enumerate(shape)]
    return code.slice(value, _at(len(shape), axis, first), sizes)


def join(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    """`tt.cat` lays its operands end to end, and `tt.join` along a new last axis."""
    shape = lanes_of(op.result.type)
    axis = len(shape) - 1 if op.name == "tt.join" else 0
    half = [size // 2 if k == axis else size for k, size in enumerate(shape)]

    def joined(a: Value, b: Value) -> Value:
        whole = code.empty(shape, a.type.scalar)
        for number, part in enumerate((a, b)):
            firsts = _at(len(shape), axis, number * half[axis])
            whole = code.insert(code.reshape(part, half), whole, firsts)
        return whole

    def of_patterns(patterns: Sequence[Lanes]) -> Lanes:
        parts = [code.offsets(lanes, lanes_of(op.operands[0].type)) for lanes in patterns]
        return code.opaque(joined(*parts), _origin(op)).lanes

    if operands[0].built is not None:
        return [code.opaque(joined(*(item.value for item in operands)), _origin(op))]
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
    halves = [_slab(code, value, len(shape), half) for half in (0, 1)]
    parts = [code.reshape(h, shape) if shape else code.extract(h, [ZERO]) for h in halves]
    return [code.opaque(part, _origin(op)) for part in parts]


def gather(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    (table, _), axis = _values(operands), triton.AlongAxis(op).axis

    def pick(lane: Lane) -> Value:
        point = list(lane.point)
        point[axis] = code.indices.of(lane.element(operands[1].value))
        return code.extract(table, point)

    built = code.generate(lanes_of(op.result.type), table.type.scalar, pick)
    return [code.opaque(built, _origin(op))]


def histogram(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    values, *masks = _values(operands)
    (bins,), element = lanes_of(op.result.type), op.result.type.scalar

    def count(lane: Lane, held: Sequence[Value]) -> list[Value]:
        value, number = code.indices.of(lane.read(values, (1,))), lane.point[0]
        tests = code.indices.at_least([(value, number), (number, value)])
        hit = code.all_of([*tests, *(lane.read(mask, (1,)) for mask in masks)])
        assert hit is not None  # Nothing is known of a lane's value, so it is always tested.
        one = code.value("arith.extui", [hit], element)
        return [code.value("arith.addi", [held[0], one], element)]

    zeros = code.fill(code.constant(0, element), [bins])
    (counts,) = code.generic([bins, *lanes_of(values.type)], [zeros], count, reduced=1)
    return [code.opaque(counts, _origin(op))]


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
    return [code.opaque(result, _origin(op))]


def reduce(code: TensorBuilder, op: Op, operands: Sequence[Item], combine: Combine) -> list[Item]:
    """Starts from the first slice, so that any region works without knowing its identity."""
    values, axis = _values(operands), triton.AlongAxis(op).axis
    shape = list(lanes_of(values[0].type))
    kept = shape[:axis] + shape[axis + 1 :]
    first = (*range(axis), None, *range(axis, len(kept)))

    def start(value: Value) -> Value:
        """A slice in its place would be copied by a slow library call."""
        empty = code.empty(kept, value.type.scalar)
        return code.generic(kept, [empty], lambda at, _: [at.read(value, first)])[0]

    totals: Sequence[Value] = [start(_slab(code, value, axis, 0)) for value in values]
    shape[axis] -= 1
    if shape[axis]:
        rest = [_slab(code, value, axis, 1, shape[axis]) for value in values]
        totals = code.generic(
            shape, totals, lambda lane, held: combine([*held, *map(lane.element, rest)]), axis
        )
    return [
        code.opaque(total if kept else code.extract(total, ()), _origin(op)) for total in totals
    ]


def scan(code: TensorBuilder, op: Op, operands: Sequence[Item], combine: Combine) -> list[Item]:
    """A loop that combines each slice, in place, with the finished one before it."""
    values, view, stem = _values(operands), triton.AlongAxis(op), code.stem
    shape, axis = lanes_of(values[0].type), view.axis
    with code.inside() as body:
        trip = code.indices.of(code.argument(INDEX, "i"))
        running = [code.argument(value.type) for value in values]
        here = shape[axis] - 1 - trip if view.is_reversed else trip
        before = here + 1 if view.is_reversed else here - 1
        slabs = [_slab(code, value, axis, at) for at in (before, here) for value in running]
        sizes = lanes_of(slabs[0].type)
        empties = [code.empty(sizes, value.type.scalar) for value in values]
        totals = code.generic(sizes, empties, lambda at, _: combine([*map(at.element, slabs)]))
        firsts = _at(len(shape), axis, here)
        code.yields([code.insert(*pair, firsts) for pair in zip(totals, running, strict=True)])
    code.stem = stem
    one = code.constant(1)
    results = code.counted(body, (one, code.constant(shape[axis]), one), values)
    return [code.opaque(result, _origin(op)) for result in results]


def assertion(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    (condition,), message = _values(operands), {"msg": triton.Assert(op).message}
    with code.each_lane(Mask.full(lanes_of(condition.type))) as lane:
        code.op("cf.assert", [lane.element(condition)], (), message)
    return []
