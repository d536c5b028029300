"""Lowers the ops that make pointers, and reads a load or store as an `Access`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from planner.algebra.integers import Integer
from planner.algebra.proofs import is_natural
from planner.errors import InputError
from planner.ir import Op, Type, Value
from planner.ir.dialects import triton
from planner.ir.dialects.triton import lanes_of, pointee
from planner.targets.memref.emit.builder import Builder
from planner.targets.memref.emit.code import I1, I8, INDEX, Ref, element_of, memref
from planner.targets.memref.facts.forms import Item, Lanes, Mask, Pointer, Term, Wrap
from planner.targets.memref.facts.indices import ZERO
from planner.targets.memref.rules.arithmetic import both, bounded, elementwise

_NEVER_WRAPS = 1 << 62


@dataclass(frozen=True)
class Access:
    """`value` is what a store or an atomic writes, and `other` what an inactive lane reads."""

    op: Op
    pointer: Pointer
    mask: Mask
    other: Item
    value: Ref | None = None
    atomic: str | None = None
    expected: Ref | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.mask.shape

    @property
    def element(self) -> Type:
        return element_of(self.pointer.bases[0].type)


def bytes_of(element: Type) -> int:
    return max(1, (element.bits or 0) // 8)


def _advanced(pointer: Pointer, offsets: Lanes) -> Pointer:
    """A scalar pointer goes into every lane of the offsets."""
    rank = len(offsets.strides)
    if not pointer.lanes.strides:
        pointer = pointer.moved((None,) * rank, ())
    return replace(pointer, lanes=pointer.lanes + offsets)


def add(code: Builder, op: Op, operands: Sequence[Item]) -> list[Item]:
    pointer, offsets = operands
    shapes = [value.type.shape for value in (*op.operands, op.result)]
    if shapes[1] != shapes[2] or shapes[0] != (shapes[1] if op.name == "tt.addptr" else ()):
        raise ValueError("the shapes differ")
    return [Item(None, _advanced(pointer.pointer, offsets.lanes))]


def bitcast(code: Builder, op: Op, operands: Sequence[Item]) -> list[Item]:
    if not triton.is_pointer(op.result.type):
        return elementwise(code, op, operands)
    pointer, target = operands[0].pointer, pointee(op.result.type)
    old, new = bytes_of(pointee(op.operands[0].type)), bytes_of(target)
    if pointer.firsts or not target.bits:
        raise InputError("only pointers to numbers can be cast", op.location)
    lanes = pointer.lanes * old
    shift = ZERO if lanes.offset.exact_quotient(new) is not None else lanes.offset
    lanes = replace(lanes, offset=lanes.offset - shift)

    def in_elements(distance: Integer) -> Integer:
        if not code.indices.is_multiple(distance, new):
            message = f"these lanes are not proved to lie whole elements of {target} apart"
            raise InputError(message, op.location, "cast the base, and add the offsets afterwards")
        exact = distance.exact_quotient(new)
        if exact is not None:
            return exact
        text = f"arith.divsi {code.indices.ref(distance)}, {code.constant(new)} : index"
        return code.indices.of(code.pure(text, INDEX))

    terms = tuple(replace(term, factor=in_elements(term.factor)) for term in lanes.terms)
    lanes = replace(lanes.with_scalars([in_elements(x) for x in lanes.scalars]), terms=terms)
    bases = tuple(_retyped(code, base, target, shift) for base in pointer.bases)
    return [Item(None, replace(pointer, bases=bases, lanes=lanes))]


def _retyped(code: Builder, base: Ref, element: Type, shift: Integer) -> Ref:
    """`memref.view` takes only bytes; any other buffer is cast, which costs nothing in LLVM."""
    type_, result = memref([None], element), base
    if base.type.element != I8 and base.type != type_:
        cast = memref([None], I8) if shift != 0 else type_
        text = f"builtin.unrealized_conversion_cast {base} : {base.type} to {cast}"
        result = code.pure(text, cast)
    if result.type != type_ or shift != 0:
        length = code.pure(f"memref.dim {result}, {code.constant(0)} : {result.type}", INDEX)
        count = code.indices.quotient(code.indices.of(length) - shift, Integer(bytes_of(element)))
        lists = f"[{code.indices.ref(shift)}][{code.indices.ref(count)}]"
        result = code.op(f"memref.view {result}{lists} : {result.type} to {type_}", type_)
    if result != base:
        code.flows(result, base)
    return result


def _reader(op: Op, operands: Sequence[Item]) -> Callable[[triton.Entry], Integer]:
    def read(entry: triton.Entry) -> Integer:
        if isinstance(entry, int):
            return Integer(entry)
        if entry.type.shape:
            raise TypeError(f"%{entry.name} must be a scalar")
        return operands[op.operands.index(entry)].lanes.offset

    return read


def make_tile(code: Builder, op: Op, operands: Sequence[Item]) -> list[Item]:
    tile, shape, read = triton.tile(op), lanes_of(op.result.type), _reader(op, operands)
    strides, offsets, extents = (
        tuple(map(read, x)) for x in (tile.strides, tile.offsets, tile.shape)
    )
    rank, base = len(shape), operands[0].pointer
    if op.name.startswith("tt."):
        block = _advanced(base, Lanes(ZERO, strides))
        return [Item(None, replace(block, firsts=offsets, extents=extents))]
    lanes, switches = Lanes(ZERO, (ZERO,) * rank), Mask.full(shape)
    for axis, (stride, offset, modulus) in enumerate(zip(strides, offsets, extents, strict=True)):
        sources = tuple(0 if k == axis else None for k in range(rank))
        if tile.indices and axis == tile.axis:
            indices = operands[op.operands.index(tile.indices)].lanes
            if {v.type.shape for v in (tile.indices, tile.switches or tile.indices)} != {
                (shape[axis],)
            }:
                raise ValueError("the offsets do not have the extent of their axis")
            lanes += indices.moved(sources, shape) * stride
            if tile.switches:
                ref = operands[op.operands.index(tile.switches)].value
                origin = f"%{tile.switches.name} switches the slices"
                switches = Mask.full(shape, Term(ref, (axis,), origin=origin))
        elif modulus == 0 or tile.is_block:
            lanes += Lanes(offset, (stride * (shape[axis] > 1),)).moved(sources, shape)
        elif shape[axis] == 1:
            lanes += Lanes(code.indices.remainder(offset, _nonzero(code, modulus)), (ZERO,) * rank)
        else:
            wrap = Wrap(offset, stride, _nonzero(code, modulus))
            lanes += Lanes.of(Term(wrap, (axis,), origin=f"%{op.result.name} wraps"), rank)
    pointer = _advanced(base, lanes)
    return [Item(None, replace(pointer, switches=switches.terms, indirect_axis=tile.axis))]


def _nonzero(code: Builder, modulus: Integer) -> Integer:
    if is_natural(modulus - 1):
        return modulus
    ref = code.indices.ref(modulus)
    is_zero = code.pure(f"arith.cmpi eq, {ref}, {code.constant(0)} : index", I1)
    return code.indices.of(code.select(is_zero, code.constant(_NEVER_WRAPS), ref))


def advance(code: Builder, op: Op, operands: Sequence[Item]) -> list[Item]:
    pointer, steps = operands[0].pointer, map(_reader(op, operands), op.operands[1:])
    if not pointer.firsts:
        raise InputError("tt.advance needs a pointer from tt.make_tensor_ptr", op.location)
    firsts = tuple(first + step for first, step in zip(pointer.firsts, steps, strict=True))
    return [Item(None, replace(pointer, firsts=firsts))]


def access(code: Builder, op: Op, operands: Sequence[Item]) -> Access:
    transfer, read, indices = triton.transfer(op), _reader(op, operands), code.indices
    items: dict[Value | None, Item] = dict(zip(op.operands, operands, strict=True))
    pointer = items[transfer.pointer].pointer
    element = element_of(pointer.bases[0].type)
    shape = lanes_of((transfer.offsets or transfer.pointer).type)
    for data in (*op.results, transfer.value, transfer.expected):
        if data and (lanes_of(data.type), element_of(data.type)) != (shape, element):
            raise ValueError(f"%{data.name} is {data.type}, unlike what the pointer points to")
    if transfer.offsets:
        pointer = _advanced(pointer, items[transfer.offsets].lanes)
    mask = Mask.full(shape, *pointer.switches)
    if transfer.mask:
        mask = both(code, mask, items[transfer.mask].mask)

    def clip(axis: int, edge: Integer, upper: bool) -> Mask:
        return both(
            code, mask, bounded(Mask.full(shape), axis, indices.clamp(edge, shape[axis]), upper)
        )

    if len(transfer.box) not in (0, len(shape)):
        raise ValueError("the mask needs one extent for each axis")
    for axis, extent in enumerate(transfer.box):
        if extent != 0 or axis != pointer.indirect_axis:
            mask = clip(axis, read(extent), upper=True)
    firsts = tuple(map(read, transfer.position)) or pointer.firsts
    for axis in transfer.checked if firsts else ():
        mask = clip(axis, -firsts[axis], upper=False)
        mask = clip(axis, pointer.extents[axis] - firsts[axis], upper=True)
    lanes = pointer.lanes
    if firsts:
        start = sum(first * step for first, step in zip(firsts, lanes.strides, strict=True))
        strides = tuple(step * (size > 1) for step, size in zip(lanes.strides, shape, strict=True))
        lanes = Lanes(lanes.offset + start, strides)
    fill = math.nan if transfer.pads_with_nan and element.is_float else 0
    other = items[transfer.other] if transfer.other else Item(code.constant(fill, element))
    if element_of(other.value.type) != element or lanes_of(other.value.type) not in ((), shape):
        raise ValueError(f"the value for inactive lanes is {other.value.type}")
    value, expected = (items[v].value if v else None for v in (transfer.value, transfer.expected))
    pointer = Pointer(pointer.bases, lanes, pointer.which)
    other = other if other.value.type.shape else replace(other, splat=other.value)
    return Access(op, pointer, mask, other, value, transfer.atomic, expected)
