"""Lowers Triton's ops on tensors that touch no memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from planner.algebra.integers import Integer
from planner.errors import InputError
from planner.ir import Op
from planner.targets.memref.emit.builder import Builder, Lane, own_axes
from planner.targets.memref.emit.code import INDEX, Ref, element_of, listed, shape_of
from planner.targets.memref.facts.forms import Axes, Item, Lanes, Mask, Pointer
from planner.targets.memref.facts.indices import ZERO

Combine = Callable[[Sequence[Ref]], Sequence[Ref]]
"""Builds an op's region on the running values, followed by the next elements."""


def _origin(op: Op) -> str:
    return f"%{op.result.name} comes from {op.name}"


def make_range(code: Builder, op: Op, operands: Sequence[Item]) -> list[Item]:
    start, end, (size,) = op.attributes["start"], op.attributes["end"], shape_of(op.result.type)
    if end - start != size:
        raise ValueError(f"{start} to {end} are not {size} numbers")
    element, lanes = element_of(op.result.type), Lanes(Integer(start), (Integer(int(size > 1)),))
    ref = code.generate([size], element, lambda at: code.cast_index(at.point[0] + start, element))
    return [Item(ref, lanes)]


def splat(code: Builder, op: Op, operands: Sequence[Item]) -> list[Item]:
    (item,), shape = operands, shape_of(op.result.type)
    if op.operands[0].type != op.result.type.element:
        raise ValueError("the scalar is not the tensor's element")
    form = item.form and item.form.moved((None,) * len(shape), shape)
    return [Item(item.ref and code.fill(item.ref, shape), form, item.ref)]


def unsplat(code: Builder, op: Op, operands: Sequence[Item]) -> list[Item]:
    (value,) = _numbers(op, operands)
    return [code.opaque(code.extract(value, [ZERO] * len(value.type.shape)), _origin(op))]


def _moved(item: Item, ref: Ref | None, sources: Axes, shape: Sequence[int]) -> list[Item]:
    return [Item(ref, item.form and item.form.moved(sources, shape), item.splat)]


def broadcast(code: Builder, op: Op, operands: Sequence[Item]) -> list[Item]:
    (item,), old, shape = operands, shape_of(op.operands[0].type), shape_of(op.result.type)
    if any(a not in (1, b) for a, b in zip(old, shape, strict=True)):
        raise ValueError("only an axis of extent 1 can grow")
    element, axes = element_of(op.result.type), own_axes(old)
    ref = item.ref and code.generate(shape, element, lambda at: at.read(item.value, axes))
    return _moved(item, ref, axes, shape)


def transpose(code: Builder, op: Op, operands: Sequence[Item]) -> list[Item]:
    (item,), old, shape = operands, shape_of(op.operands[0].type), shape_of(op.result.type)
    order = op.attributes.get("order", (1, 0))
    if sorted(order) != list(range(len(old))) or tuple(old[axis] for axis in order) != shape:
        raise ValueError("the order does not give the result's shape")
    element, axes = element_of(op.result.type), tuple(map(order.index, range(len(old))))
    ref = item.ref and code.generate(shape, element, lambda at: at.read(item.value, axes))
    return _moved(item, ref, order, shape)


def reshape(code: Builder, op: Op, operands: Sequence[Item]) -> list[Item]:
    (item,), old, shape = operands, shape_of(op.operands[0].type), shape_of(op.result.type)
    if math.prod(old) != math.prod(shape):
        raise ValueError("the sizes differ")
    ref = item.ref and code.reshape(item.ref, shape)
    long = [axis for axis, size in enumerate(old) if size > 1]
    if [old[axis] for axis in long] == [size for size in shape if size > 1]:
        return _moved(item, ref, tuple(long.pop(0) if n > 1 else None for n in shape), shape)

    def reshaped(lanes: Lanes) -> Lanes:
        step = lanes.strides[long[-1]]
        if not lanes.terms and lanes.strides == _compact(old, step):
            return Lanes(lanes.offset, _compact(shape, step))
        offsets = code.reshape(code.offsets(lanes, old), shape)
        return code.opaque(offsets, _origin(op)).lanes

    match item.form:
        case Lanes() as lanes:
            return [Item(ref, reshaped(lanes), item.splat)]
        case Pointer(bases, lanes, which):
            return [Item(None, Pointer(bases, reshaped(lanes), which and reshaped(which)))]
    assert ref is not None
    return [replace(code.opaque(ref, _origin(op)), splat=item.splat)]


def _compact(shape: Sequence[int], step: Integer) -> tuple[Integer, ...]:
    return tuple(step * (math.prod(shape[k + 1 :]) * (n > 1)) for k, n in enumerate(shape))


def _numbers(op: Op, operands: Sequence[Item]) -> list[Ref]:
    if any(item.ref is None for item in operands):
        hint = "apply it to the offsets, and add the base afterwards"
        raise InputError(f"{op.name} of pointers cannot be lowered", op.location, hint)
    return [item.value for item in operands]


def _at(rank: int, axis: int, position: Integer | int) -> list[Integer]:
    return [Integer.of(position) if k == axis else ZERO for k in range(rank)]


def _slab(code: Builder, value: Ref, axis: int, first: Integer | int, count: int = 1) -> Ref:
    shape = shape_of(value.type)
    sizes = [Integer(count if k == axis else size) for k, size in enumerate(shape)]
    return code.slice(value, _at(len(shape), axis, first), sizes)


def join(code: Builder, op: Op, operands: Sequence[Item]) -> list[Item]:
    """`tt.cat` lays its operands end to end, and `tt.join` along a new last axis."""
    shape = shape_of(op.result.type)
    axis = len(shape) - 1 if op.name == "tt.join" else 0
    half = [size // 2 if k == axis else size for k, size in enumerate(shape)]

    def joined(a: Ref, b: Ref) -> Ref:
        whole = code.empty(shape, element_of(a.type))
        for number, part in enumerate((a, b)):
            firsts = _at(len(shape), axis, number * half[axis])
            whole = code.insert(code.reshape(part, half), whole, firsts)
        return whole

    def of_forms(forms: Sequence[Lanes]) -> Lanes:
        parts = [code.offsets(lanes, shape_of(op.operands[0].type)) for lanes in forms]
        return code.opaque(joined(*parts), _origin(op)).lanes

    if operands[0].ref is not None:
        return [code.opaque(joined(*(item.value for item in operands)), _origin(op))]
    pointers = [item.pointer for item in operands]
    bases, which = shared_bases(pointers)
    lanes = of_forms([pointer.lanes for pointer in pointers])
    return [Item(None, Pointer(bases, lanes, of_forms(which) if len(bases) > 1 else None))]


def shared_bases(pointers: Sequence[Pointer]) -> tuple[tuple[Ref, ...], list[Lanes]]:
    """The bases of all, and for each pointer the positions among them that its lanes use."""
    bases: list[Ref] = []
    positions = []
    for pointer in pointers:
        if pointer.bases != tuple(bases):
            bases += pointer.bases
        first = Lanes(
            Integer(len(bases) - len(pointer.bases)), (ZERO,) * len(pointer.lanes.strides)
        )
        positions.append(first + pointer.which if pointer.which else first)
    return tuple(bases), positions


def split(code: Builder, op: Op, operands: Sequence[Item]) -> list[Item]:
    (value,), shape = _numbers(op, operands), shape_of(op.result.type)
    halves = [_slab(code, value, len(shape), half) for half in (0, 1)]
    parts = [code.reshape(h, shape) if shape else code.extract(h, [ZERO]) for h in halves]
    return [code.opaque(part, _origin(op)) for part in parts]


def gather(code: Builder, op: Op, operands: Sequence[Item]) -> list[Item]:
    (table, _), axis = _numbers(op, operands), op.attributes["axis"]

    def pick(lane: Lane) -> Ref:
        point = list(lane.point)
        point[axis] = code.indices.of(lane.element(operands[1].value))
        return code.extract(table, point)

    ref = code.generate(shape_of(op.result.type), element_of(table.type), pick)
    return [code.opaque(ref, _origin(op))]


def histogram(code: Builder, op: Op, operands: Sequence[Item]) -> list[Item]:
    values, *masks = _numbers(op, operands)
    (bins,), element = shape_of(op.result.type), element_of(op.result.type)

    def count(lane: Lane, held: Sequence[Ref]) -> list[Ref]:
        value, number = code.indices.of(lane.read(values, (1,))), lane.point[0]
        tests = code.indices.at_least([(value, number), (number, value)])
        hit = code.all_of([*tests, *(lane.read(mask, (1,)) for mask in masks)])
        one = code.op(f"arith.extui {hit} : i1 to {element}", element)
        return [code.op(f"arith.addi {held[0]}, {one} : {element}", element)]

    zeros = code.fill(code.constant(0, element), [bins])
    (counts,) = code.generic([bins, *shape_of(values.type)], [zeros], count, reduced=1)
    return [code.opaque(counts, _origin(op))]


def dot(code: Builder, op: Op, operands: Sequence[Item]) -> list[Item]:
    a, b, total = _numbers(op, operands)
    (*batch, m, k), shape = shape_of(a.type), shape_of(total.type)
    if len(batch) > 1 or shape[:-1] != (*batch, m) or b.type.shape != (*batch, k, shape[-1]):
        raise ValueError("the shapes do not multiply")
    text = f"linalg.{'batch_' * len(batch)}matmul ins({a}, {b} : {listed((a.type, b.type))})"
    ref = code.op(f"{text} outs({total} : {total.type}) -> {total.type}", total.type)
    return [code.opaque(ref, _origin(op))]


def reduce(code: Builder, op: Op, operands: Sequence[Item], combine: Combine) -> list[Item]:
    """Starts from the first slice, so that any region works without knowing its identity."""
    values, axis = _numbers(op, operands), op.attributes["axis"]
    shape = list(shape_of(values[0].type))
    kept = shape[:axis] + shape[axis + 1 :]
    totals = [code.reshape(_slab(code, value, axis, 0), kept) for value in values]
    shape[axis] -= 1
    if shape[axis]:
        rest = [_slab(code, value, axis, 1, shape[axis]) for value in values]
        totals = code.generic(
            shape, totals, lambda lane, held: combine([*held, *map(lane.element, rest)]), axis
        )
    return [
        code.opaque(total if kept else code.extract(total, ()), _origin(op)) for total in totals
    ]


def scan(code: Builder, op: Op, operands: Sequence[Item], combine: Combine) -> list[Item]:
    values, axis, name = _numbers(op, operands), op.attributes["axis"], code.name
    shape = shape_of(values[0].type)
    with code.inside() as body:
        trip = code.indices.of(code.argument(INDEX, "i"))
        running = [code.argument(value.type) for value in values]
        here = shape[axis] - 1 - trip if op.attributes.get("reverse") else trip
        before = here + 1 if op.attributes.get("reverse") else here - 1
        slabs = [_slab(code, value, axis, at) for at in (before, here) for value in running]
        sizes = shape_of(slabs[0].type)
        empties = [code.empty(sizes, element_of(value.type)) for value in values]
        totals = code.generic(sizes, empties, lambda at, _: combine([*map(at.element, slabs)]))
        firsts = _at(len(shape), axis, here)
        body.yields = [code.insert(*pair, firsts) for pair in zip(totals, running, strict=True)]
    code.name = name
    results = code.counted(body, code.constant(1), code.constant(shape[axis]), initial=values)
    return [code.opaque(ref, _origin(op)) for ref in results]


def assertion(code: Builder, op: Op, operands: Sequence[Item]) -> list[Item]:
    (condition,) = _numbers(op, operands)
    message = op.words[0] if op.words else op.attributes.get("message", op.attributes.get("msg"))
    with code.each_lane(Mask.full(shape_of(condition.type))) as lane:
        code.do(f'cf.assert {lane.element(condition)}, "{message}"')
    return []
