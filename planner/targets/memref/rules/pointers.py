"""Lowers the ops that make pointers, and reads a load or store as an `Access`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from planner.algebra.integers import Integer
from planner.algebra.proofs import is_natural
from planner.errors import InputError
from planner.ir import Op, Type, Value
from planner.ir.dialects import triton
from planner.ir.dialects.triton import lanes_of, pointee
from planner.ir.dialects.view import Entry
from planner.ir.types import I1, I8, INDEX, memref
from planner.targets.memref.facts.accesses import Access, bytes_of
from planner.targets.memref.facts.indices import ZERO
from planner.targets.memref.facts.patterns import Item, Lanes, Mask, Pointer, Term, Wrap
from planner.targets.memref.rules.arithmetic import elementwise
from planner.targets.memref.rules.tensor_builder import Lane, TensorBuilder

_NEVER_WRAPS = 1 << 62  # A modulus beyond any offset, with room to add one without overflow.


def _advanced(pointer: Pointer, offsets: Lanes) -> Pointer:
    """A scalar pointer goes into every lane of the offsets."""
    rank = len(offsets.strides)
    if not pointer.lanes.strides:
        pointer = pointer.moved((None,) * rank, ())
    return replace(pointer, lanes=pointer.lanes + offsets)


def add(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    pointer, offsets = operands
    return [Item(None, _advanced(pointer.pointer, offsets.lanes))]


def bitcast(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    if not triton.is_pointer(op.result.type):
        return elementwise(code, op, operands)
    pointer, target = operands[0].pointer, pointee(op.result.type)
    old, new = bytes_of(pointee(op.operands[0].type)), bytes_of(target)
    lanes = pointer.lanes * old
    # An offset that is no whole number of the new elements moves into the base.
    shift = ZERO if lanes.offset.exact_quotient(new) is not None else lanes.offset
    lanes = replace(lanes, offset=lanes.offset - shift)

    def in_elements(distance: Integer) -> Integer:
        if not code.indices.is_multiple(distance, new):
            message = f"these lanes are not proved to lie whole elements of {target} apart"
            raise InputError(message, op.location, "cast the base, and add the offsets afterwards")
        exact = distance.exact_quotient(new)
        if exact is not None:
            return exact
        operands = (code.indices.value(distance), code.constant(new))
        return code.indices.of(code.pure("arith.divsi", operands, INDEX))

    terms = tuple(replace(term, factor=in_elements(term.factor)) for term in lanes.terms)
    lanes = replace(lanes.with_scalars([in_elements(x) for x in lanes.scalars]), terms=terms)
    bases = tuple(retyped(code, base, target, shift) for base in pointer.bases)
    return [Item(None, replace(pointer, bases=bases, lanes=lanes))]


def retyped(code: TensorBuilder, base: Value, element: Type, shift: Integer) -> Value:
    """A buffer of the given elements, which starts `shift` bytes into `base`.

    `memref.view` takes only bytes; any other buffer is cast, which costs nothing in LLVM.
    """
    type_, result = memref([None], element), base
    cast = memref([None], I8) if shift != 0 else type_
    if base.type.element != I8 and base.type != cast:
        result = code.pure("builtin.unrealized_conversion_cast", [base], cast)
    if result.type != type_ or shift != 0:
        indices = code.indices
        length = indices.of(code.pure("memref.dim", [result, code.constant(0)], INDEX))
        count = indices.quotient(length - shift, Integer(bytes_of(element)))
        result = code.value("memref.view", [result, *map(indices.value, (shift, count))], type_)
    if result != base:
        code.flows(result, base)
    return result


def _scalars(
    code: TensorBuilder, op: Op, operands: Sequence[Item], entries: Sequence[Entry]
) -> tuple[Integer, ...]:
    """They may bound a box, so each is the value that the source has, however it wrapped."""
    items = dict(zip(op.operands, operands, strict=True))
    return tuple(
        Integer(x) if isinstance(x, int) else code.indices.wrapped(items[x].lanes.offset, x.type)
        for x in entries
    )


def make_block(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    """A block pointer or a descriptor."""
    tile = triton.tile(op)
    block = _advanced(operands[0].pointer, Lanes(ZERO, _scalars(code, op, operands, tile.strides)))
    firsts = _scalars(code, op, operands, tile.offsets)
    extents = _scalars(code, op, operands, tile.shape)
    pointer = replace(block, firsts=firsts, extents=extents, pads_with_nan=tile.pads_with_nan)
    return [Item(None, pointer)]


def make_structured(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    """A pointer of `tts`, whose offsets are a sum of one part for each axis."""
    tile, shape = triton.tile(op), lanes_of(op.result.type)
    items, rank = dict(zip(op.operands, operands, strict=True)), len(shape)
    lists = [
        _scalars(code, op, operands, entries)
        for entries in (tile.strides, tile.offsets, tile.shape)
    ]
    lanes = Lanes.uniform(ZERO, rank)
    for axis, (stride, offset, modulus) in enumerate(zip(*lists, strict=True)):
        if tile.indices and axis == tile.axis:
            part = items[tile.indices].lanes * stride
        elif modulus == 0 or tile.is_block:
            part = Lanes(offset, (stride if shape[axis] > 1 else ZERO,))
        elif shape[axis] == 1:
            part = Lanes.uniform(code.indices.remainder(offset, _nonzero(code, modulus)), 1)
        else:
            wrap = Wrap(offset, stride, _nonzero(code, modulus))
            part = Lanes.of(Term(wrap, (0,), origin=f"%{op.result.name} wraps"), 1)
        lanes += part.moved(tuple(0 if k == axis else None for k in range(rank)), shape)
    switches: tuple[Term, ...] = ()
    if tile.switches:
        origin = f"%{tile.switches.name} switches the slices"
        switches = (Term(items[tile.switches].value, (tile.axis,), origin=origin),)
    pointer = _advanced(operands[0].pointer, lanes)
    return [Item(None, replace(pointer, switches=switches, indirect_axis=tile.axis))]


def _nonzero(code: TensorBuilder, modulus: Integer) -> Integer:
    """A modulus of 0 means that the axis does not wrap."""
    if is_natural(modulus - 1):
        return modulus
    is_zero = code.indices.compare("eq", modulus, ZERO)
    never = code.constant(_NEVER_WRAPS)
    return code.indices.of(code.select(is_zero, never, code.indices.value(modulus)))


def advance(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    pointer, steps = operands[0].pointer, _scalars(code, op, operands, op.operands[1:])
    if not pointer.firsts:
        raise InputError("tt.advance needs a pointer from tt.make_tensor_ptr", op.location)
    firsts = tuple(first + step for first, step in zip(pointer.firsts, steps, strict=True))
    return [Item(None, replace(pointer, firsts=firsts))]


def access(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> Access:
    """For an op of `triton.TRANSFERS`."""
    transfer, items = triton.transfer(op), dict(zip(op.operands, operands, strict=True))
    pointer = items[transfer.pointer].pointer
    element = pointer.bases[0].type.scalar
    shape = lanes_of((transfer.offsets or transfer.pointer).type)
    data = (transfer.value or op.result).type
    if transfer.rows and len(shape) == 2 and shape[0] == 1:
        shape = (*lanes_of(transfer.rows.type), shape[1])
    # Triton folds a reshape that drops leading axes of extent 1 into a descriptor's access.
    dropped = max(len(shape) - len(lanes_of(data)), 0) if transfer.position else 0
    is_whole_block = (1,) * dropped + lanes_of(data) == shape and data.scalar == element
    if not is_whole_block or (transfer.rows and len(shape) != 2):
        message = f"a {op.name} of {data} through {transfer.pointer.type} cannot be lowered"
        raise InputError(message, op.location, "move the whole block, and reshape or cast it")
    if transfer.offsets:
        pointer = _advanced(pointer, items[transfer.offsets].lanes)
    if transfer.position:
        firsts = _scalars(code, op, operands, transfer.position)
        pointer = replace(pointer, firsts=(ZERO, *firsts) if transfer.rows else firsts)
    mask = _active_lanes(code, op, operands, pointer, shape)
    pads_with_nan = (transfer.pads_with_nan or pointer.pads_with_nan) and element.is_float
    padding = math.nan if pads_with_nan else 0
    other = items[transfer.other] if transfer.other else Item(code.constant(padding, element))
    if other.value.type.name != "tensor":
        other = replace(other, splat=other.value)
    value, expected = (items[v].value if v else None for v in (transfer.value, transfer.expected))
    placed = _placed(pointer, shape)
    if transfer.rows:
        placed, mask = _at_rows(code, pointer, mask, items[transfer.rows])
    if dropped:
        placed, mask = _without_leading(code, placed, mask, dropped)
    return Access(op, placed, mask, other, value, transfer.atomic, expected)


def _active_lanes(
    code: TensorBuilder, op: Op, operands: Sequence[Item], pointer: Pointer, shape: Sequence[int]
) -> Mask:
    """Those that pass the op's mask, lie in its box, and lie inside a block pointer's tensor."""
    transfer = triton.transfer(op)
    mask = Mask.full(shape, *pointer.switches)
    if transfer.mask:
        given = operands[op.operands.index(transfer.mask)]
        mask = mask.both(_undoubted(code, transfer.mask, given, pointer), code.indices)
    for axis, extent in enumerate(_scalars(code, op, operands, transfer.box)):
        # On an indirect axis, a literal 0 means no limit.
        if transfer.box[axis] != 0 or axis != pointer.indirect_axis:
            mask = _clipped(code, mask, axis, ZERO, extent)
    if pointer.firsts:
        for axis in transfer.checked:
            first = pointer.firsts[axis]
            mask = _clipped(code, mask, axis, -first, pointer.extents[axis] - first)
    return mask


def _at_rows(code: TensorBuilder, block: Pointer, mask: Mask, rows: Item) -> tuple[Pointer, Mask]:
    """The given rows of a descriptor. One that lies outside it is inactive."""
    count, columns = mask.shape

    def is_inside(lane: Lane) -> Value:
        row = code.indices.of(lane.element(rows.value))
        tests = code.indices.at_least([(row, ZERO), (block.extents[0], row + 1)])
        return code.all_of(tests) or code.constant(1, I1)

    origin = f"%{rows.value.name} picks the rows"
    inside = code.opaque(code.generate([count], I1, is_inside), origin).mask
    starts = rows.lanes.moved((0, None), mask.shape) * block.lanes.strides[0]
    pointer = _advanced(_placed(block, (1, columns)), starts)
    return pointer, mask.both(inside.moved((0, None), mask.shape), code.indices)


def _without_leading(
    code: TensorBuilder, pointer: Pointer, mask: Mask, count: int
) -> tuple[Pointer, Mask]:
    """Drops axes of extent 1. Whether they lie inside the descriptor is one test for all lanes."""
    kept, shape = tuple(range(count, len(mask.shape))), mask.shape[count:]
    test = code.is_full(Mask(mask.shape[:count], mask.lows[:count], mask.highs[:count]))
    rest = mask.moved(kept, shape)
    if test is not None:
        rest = rest.both(Mask.full(shape, Term(test, ())), code.indices)
    return pointer.moved(kept, shape), rest


def _undoubted(code: TensorBuilder, source: Value, item: Item, pointer: Pointer) -> Mask:
    """A mask's box stands only if the access settles its doubts."""
    mask = settled(code, item.mask, pointer)
    if not mask.doubts:
        return mask
    return code.opaque(item.value, f"%{source.name} compares a sum that may wrap", mask.axes).mask


def settled(code: TensorBuilder, mask: Mask, pointer: Pointer) -> Mask:
    """Without its doubts, if each sum that may wrap between its lanes is in the address."""
    address = code.indices.origins(pointer.lanes.scalars)
    if all(symbols and symbols <= address for symbols in mask.doubts):
        return replace(mask, doubts=frozenset(), doubted=frozenset())
    return mask


def _clipped(code: TensorBuilder, mask: Mask, axis: int, low: Integer, high: Integer) -> Mask:
    low, high = (code.indices.clamp(edge, mask.shape[axis]) for edge in (low, high))
    return mask.both(Mask.full(mask.shape).with_bounds(axis, low, high), code.indices)


def _placed(pointer: Pointer, shape: Sequence[int]) -> Pointer:
    """Plain lanes, with a block's position added to their offset."""
    lanes = pointer.lanes
    if pointer.firsts:
        start = sum(first * step for first, step in zip(pointer.firsts, lanes.strides, strict=True))
        pairs = zip(lanes.strides, shape, strict=True)
        lanes = Lanes(lanes.offset + start, tuple(s if size > 1 else ZERO for s, size in pairs))
    return Pointer(pointer.bases, lanes, pointer.which)
