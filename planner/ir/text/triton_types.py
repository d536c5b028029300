"""Checks the types of Triton's pointer and memory ops, which their views then rely on."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from planner.errors import InputError
from planner.ir.dialects import triton
from planner.ir.dialects.triton import is_pointer, lanes_of, pointee
from planner.ir.dialects.view import Entry
from planner.ir.ops import Op, Value
from planner.ir.types import I1, Type


def check_types(op: Op) -> None:
    if op.name in _CHECKS:
        _CHECKS[op.name](op)


def _require(op: Op, holds: object, what: str) -> None:
    if not holds:
        raise InputError(f"this {op.name} is malformed: {what}", op.location)


def _is(value: Value) -> str:
    return f"%{value.name} is {value.type}" if value.name else f"its result is {value.type}"


def _is_block(type_: Type) -> bool:
    """A block pointer or a descriptor."""
    return type_.name != "tensor" and is_pointer(type_) and bool(lanes_of(type_))


def _integers(op: Op, entries: Iterable[Entry], shape: tuple[int, ...] = ()) -> None:
    for value in entries:
        if isinstance(value, Value):
            type_ = value.type
            is_number = not is_pointer(type_) and type_.scalar.is_integer and type_.scalar != I1
            wanted = f"integers of shape {shape}" if shape else "an integer"
            _require(op, is_number and _has_shape(type_, shape), f"{_is(value)}, not {wanted}")


def _has_shape(type_: Type, shape: tuple[int, ...]) -> bool:
    """Of a tensor, or for the shape () of anything else."""
    return lanes_of(type_) == shape and (type_.name == "tensor") == bool(shape)


def _mask(op: Op, mask: Value | None, shape: tuple[int, ...]) -> None:
    if mask is not None:
        fits = mask.type.scalar == I1 and not is_pointer(mask.type) and _has_shape(mask.type, shape)
        _require(op, fits, f"{_is(mask)}, not a mask of i1 with the shape {shape}")


def _pointers(op: Op, value: Value, shape: tuple[int, ...]) -> None:
    fits = is_pointer(value.type) and _has_shape(value.type, shape)
    wanted = f"pointers of shape {shape}" if shape else "a pointer"
    _require(op, fits, f"{_is(value)}, not {wanted}")


def _same_pointee(op: Op) -> None:
    """A descriptor's integers have a sign, and a pointer's do not."""
    old, new = pointee(op.operands[0].type), pointee(op.result.type)
    is_same = old == new
    if op.result.type.name == "!tt.tensordesc" and old.is_integer and new.is_integer:
        is_same = old.bits == new.bits
    _require(op, is_same, f"{_is(op.result)}, which points to another type")


def _add(op: Op) -> None:
    (pointer, offsets), shape = op.operands, lanes_of(op.result.type)
    _pointers(op, pointer, shape if op.name == "tt.addptr" else ())
    _pointers(op, op.result, shape)
    _integers(op, [offsets], shape)
    _same_pointee(op)


def _address_cast(op: Op) -> None:
    pair = (op.operands[0], op.result)
    pointer, address = pair if op.name == "tt.ptr_to_int" else reversed(pair)
    _pointers(op, pointer, lanes_of(address.type))
    _integers(op, [address], lanes_of(address.type))


def _bitcast(op: Op) -> None:
    old, new = op.operands[0].type, op.result.type
    is_alike = is_pointer(old) == is_pointer(new) and lanes_of(old) == lanes_of(new)
    _require(op, is_alike and not (_is_block(old) or _is_block(new)), f"{old} cannot become {new}")


def _advance(op: Op) -> None:
    block, *steps = op.operands
    _require(op, _is_block(block.type), f"{_is(block)}, not a block pointer")
    _require(op, op.result.type == block.type, _is(op.result))
    _require(op, len(steps) == len(lanes_of(block.type)), "it needs a step for each axis")
    _integers(op, steps)


def _tile(op: Op) -> None:
    type_, shape = op.result.type, lanes_of(op.result.type)
    is_tile = _is_block(type_) if op.dialect == "tt" else is_pointer(type_) and shape
    _require(op, is_tile, f"{_is(op.result)}, not a pointer to a block")
    tile = triton.tile(op)
    _pointers(op, tile.base, ())
    _same_pointee(op)
    for entries in (tile.strides, tile.offsets, tile.shape):
        _require(op, len(entries) == len(shape), "it needs a stride and an offset for each axis")
        _integers(op, entries)
    if tile.axis is not None and tile.indices is not None:
        _require(op, 0 <= tile.axis < len(shape), f"it has no axis {tile.axis}")
        _integers(op, [tile.indices], (shape[tile.axis],))
        _mask(op, tile.switches, (shape[tile.axis],))


def _transfer(op: Op) -> None:
    transfer = triton.transfer(op)
    pointer = transfer.pointer
    _require(op, is_pointer(pointer.type), f"{_is(pointer)}, not a pointer")
    _require(op, pointer.type.name != "!tt.tensordesc", f"{_is(pointer)}, not a pointer")
    shape = lanes_of((transfer.offsets or pointer).type)
    if transfer.offsets:
        _pointers(op, pointer, ())
        _integers(op, [transfer.offsets], shape)
    for data in filter(None, (*op.results, transfer.value, transfer.expected, transfer.other)):
        element = data.type.scalar if data.type.name == "tensor" else data.type
        is_splat = data is transfer.other and data.type.name != "tensor"
        fits = element == _target(pointer.type) and (is_splat or data.type.shape == shape)
        _require(op, fits, f"{_is(data)}, unlike what the pointer points to")
    _mask(op, transfer.mask, shape)
    _require(op, len(transfer.box) in (0, len(shape)), "the mask needs one extent for each axis")
    _integers(op, transfer.box)
    for axis in transfer.checked:
        _require(op, 0 <= axis < len(shape), f"it has no axis {axis} to check")


def _target(pointers: Type) -> Type:
    """What one lane reads, which may be a pointer itself."""
    target = (pointers.scalar if pointers.name == "tensor" else pointers).scalar
    return target.scalar if target.name == "tensor" else target


def _descriptor(op: Op) -> tuple[int, ...]:
    descriptor = op.operands[0]
    _require(op, descriptor.type.name == "!tt.tensordesc", f"{_is(descriptor)}, not a descriptor")
    return lanes_of(descriptor.type)


def _descriptor_transfer(op: Op) -> None:
    """The data's shape is left to each target: Triton lets it differ from the block's."""
    shape, transfer = _descriptor(op), triton.transfer(op)
    data = transfer.value or op.result
    _require(op, data.type.name == "tensor", f"{_is(data)}, not a tensor")
    _require(op, len(transfer.position) == len(shape), "it needs an index for each axis")
    _integers(op, transfer.position)


def _rows(op: Op) -> None:
    view = triton.Rows(op)
    _descriptor(op)
    _require(op, len(view.rows.type.shape) == 1, f"{_is(view.rows)}, not a list of rows")
    _integers(op, [view.rows], lanes_of(view.rows.type))
    _integers(op, [view.column])


def _assertion(op: Op) -> None:
    _mask(op, op.operands[0], lanes_of(op.operands[0].type))


def _grid(op: Op) -> None:
    _require(op, op.result.type.name == "i32", f"{_is(op.result)}, not i32")


_CHECKS: dict[str, Callable[[Op], None]] = {
    **dict.fromkeys(triton.TRANSFERS, _transfer),
    **dict.fromkeys(
        ("tt.descriptor_load", "tt.descriptor_store", "tt.descriptor_reduce"), _descriptor_transfer
    ),
    **dict.fromkeys(triton.Rows.NAMES, _rows),
    **dict.fromkeys(triton.TILES, _tile),
    **dict.fromkeys(triton.GRID, _grid),
    **dict.fromkeys(("tt.addptr", "tts.make_unstructured_tptr"), _add),
    **dict.fromkeys(("tt.int_to_ptr", "tt.ptr_to_int"), _address_cast),
    "tt.bitcast": _bitcast,
    "tt.advance": _advance,
    "tt.assert": _assertion,
}
