"""What Triton's memory ops mean. A pointer is its byte address, and a tensor of them an array."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from planner.check.arith import cast, dtype_of
from planner.check.interpreter import cannot_execute, results_of
from planner.check.linalg.arrays import Array
from planner.errors import DeviceFaultError
from planner.ir import Op, Value
from planner.ir.dialects import triton
from planner.ir.dialects.triton import lanes_of, pointee
from planner.ir.dialects.view import Entry
from planner.targets.memref.check.library import directed
from planner.targets.memref.check.state import ProgramState


class BlockPointer(NamedTuple):
    """A block pointer or a descriptor: a window at `firsts` into a strided tensor."""

    base: int
    extents: Sequence[int]
    strides: Sequence[int]
    firsts: Sequence[int]
    pads_with_nan: bool


class Indirect(NamedTuple):
    """Addresses with an indirect axis, along which `switches` turn slices on and off."""

    addresses: Array
    axis: int
    switches: Any


def _unsigned(choose: Callable[[int, int], int]) -> Callable[[Any, Any], Any]:
    def combine(old: Any, new: Any) -> Any:
        return choose(*(int(x) % (1 << 8 * old.dtype.itemsize) for x in (old, new)))

    return combine


_BITWISE = ("and", "or", "xor", "umax", "umin")
ATOMICS: dict[str, Callable[[Any, Any], Any]] = {
    **{"and": operator.and_, "or": operator.or_, "xor": operator.xor},
    **{"add": np.add, "fadd": np.add, "max": max, "min": min},
    **{"umax": _unsigned(max), "umin": _unsigned(min), "exch": lambda old, new: new},
}


def _width(value: Value) -> int:
    return dtype_of(pointee(value.type)).itemsize


def _given(op: Op, operands: Sequence[Any]) -> Callable[[Entry], Any]:
    return lambda entry: entry if isinstance(entry, int) else operands[op.operands.index(entry)]


def add(machine: ProgramState, op: Op, pointer: Any, offsets: Any) -> Any:
    addresses = pointer + np.asarray(offsets, np.int64) * _width(op.result)
    return addresses if addresses.ndim else int(addresses)


def make_tile(machine: ProgramState, op: Op, *operands: Any) -> Any:
    tile, shape, given = triton.tile(op), lanes_of(op.result.type), _given(op, operands)
    strides, offsets, extents = (
        list(map(given, x)) for x in (tile.strides, tile.offsets, tile.shape)
    )
    if op.dialect == "tt":
        return BlockPointer(operands[0], extents, strides, offsets, tile.pads_with_nan)
    total, switches = np.zeros(shape, np.int64), True
    for axis, lane in enumerate(np.indices(shape, sparse=True)):
        term = offsets[axis] + lane * strides[axis]
        if tile.indices and axis == tile.axis:
            term = given(tile.indices).astype(np.int64).reshape(lane.shape) * strides[axis]
            switches = given(tile.switches).reshape(lane.shape) if tile.switches else True
        elif extents[axis] and not tile.is_block:
            term = np.fmod(term, extents[axis])
        total += term
    addresses = operands[0] + total * _width(op.result)
    return addresses if tile.axis is None else Indirect(addresses, tile.axis, switches)


def advance(machine: ProgramState, op: Op, block: Any, *steps: int) -> BlockPointer:
    if not isinstance(block, BlockPointer):
        raise cannot_execute(op, "of a pointer that is not from tt.make_tensor_ptr")
    return block._replace(firsts=[a + b for a, b in zip(block.firsts, steps, strict=True)])


def _lanes(op: Op, transfer: triton.Transfer, operands: Sequence[Any]) -> tuple[Array, Array]:
    """Each lane's address, and whether it is active."""
    given, width = _given(op, operands), _width(transfer.pointer)
    shape = lanes_of((transfer.offsets or transfer.pointer).type)
    pointer, indirect_axis = given(transfer.pointer), None
    if transfer.rows:
        if len(shape) != 2 or shape[0] != 1:
            raise cannot_execute(op, f"through {transfer.pointer.type}")
        rows = given(transfer.rows).astype(np.int64)[:, None]
        columns = given(transfer.position[0]) + np.arange(shape[1])
        height, length = pointer.extents
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < length)
        offsets = rows * pointer.strides[0] + columns * pointer.strides[1]
        return pointer.base + width * offsets, inside
    lanes, active = np.indices(shape, sparse=True), np.ones(shape, bool)
    if isinstance(pointer, BlockPointer):
        firsts = list(map(given, transfer.position)) or pointer.firsts
        at = [first + lane for first, lane in zip(firsts, lanes, strict=True)]
        for axis in transfer.checked:
            active &= (at[axis] >= 0) & (at[axis] < pointer.extents[axis])
        pointer = pointer.base + width * sum(map(operator.mul, at, pointer.strides))
    elif isinstance(pointer, Indirect):
        active &= pointer.switches
        indirect_axis, pointer = pointer.axis, pointer.addresses
    if transfer.offsets:
        pointer = pointer + width * np.asarray(given(transfer.offsets), np.int64)
    if transfer.mask:
        active &= np.asarray(given(transfer.mask), bool)
    for axis, extent in enumerate(transfer.box):
        if extent != 0 or axis != indirect_axis:
            active &= lanes[axis] < given(extent)
    return np.broadcast_to(np.asarray(pointer, np.int64), shape), active


def access(machine: ProgramState, op: Op, *operands: Any) -> Any:
    """An inactive lane reads `other`, or else 0. Lanes take effect in row-major order."""
    transfer, given, memory = triton.transfer(op), _given(op, operands), machine.memory
    addresses, active = _lanes(op, transfer, operands)
    data = (transfer.value or op.result).type
    element = data.scalar
    while transfer.position and active.ndim > len(data.shape) and len(active) == 1:
        addresses, active = addresses[0], active[0]
    if lanes_of(data) != active.shape or element.bits != pointee(transfer.pointer.type).bits:
        raise cannot_execute(op, f"of {data} through {transfer.pointer.type}")
    dtype, addresses = dtype_of(element), addresses[active]

    def of_active(value: Value) -> Array:
        return np.asarray(np.broadcast_to(np.asarray(given(value), dtype), active.shape)[active])

    if transfer.value and not transfer.atomic:
        return memory.write(addresses, of_active(transfer.value), op)
    pointer = given(transfer.pointer)
    pads_with_nan = transfer.pads_with_nan or (
        isinstance(pointer, BlockPointer) and pointer.pads_with_nan
    )
    result = np.full(active.shape, np.nan if pads_with_nan and element.is_float else 0, dtype)
    if transfer.other:
        result[...] = given(transfer.other)
    if transfer.value and transfer.atomic:
        if element.is_float and transfer.atomic in _BITWISE:
            raise cannot_execute(op, f"{transfer.atomic} of {element}")
        machine.count(addresses.size, op)
        olds, values = [], of_active(transfer.value)
        expected = of_active(transfer.expected or transfer.value)
        for lane, address in enumerate(addresses.reshape(-1, 1)):
            (old,) = memory.read(address, dtype, op)
            if transfer.atomic == "cas":
                new = values[lane] if old.tobytes() == expected[lane].tobytes() else old
            else:
                new = ATOMICS[transfer.atomic](old, values[lane])
            memory.write(address, np.array([cast(new, element)], dtype), op)
            olds.append(old)
        result[active] = olds
    else:
        result[active] = memory.read(addresses, dtype, op)
    if not op.results:
        return None
    return result if result.ndim else cast(result, element)


def assertion(machine: ProgramState, op: Op, condition: Any) -> None:
    if not np.all(condition):
        raise DeviceFaultError("this assertion fails", op.location)


def clamp(machine: ProgramState, op: Op, x: Any, low: Any, high: Any) -> Any:
    keeps_nan = triton.Clamp(op).keeps_nan
    larger, smaller = (np.maximum, np.minimum) if keeps_nan else (np.fmax, np.fmin)
    return smaller(larger(x, low), high)


def histogram(machine: ProgramState, op: Op, values: Array, mask: Any = True) -> Array:
    (bins,) = lanes_of(op.result.type)
    counted = values[(values >= 0) & (values < bins) & mask]
    return np.bincount(counted, minlength=bins).astype(dtype_of(op.result.type))


def mapped(machine: ProgramState, op: Op, *operands: Array) -> Any:
    if triton.Map(op).pack != 1:
        raise cannot_execute(op, "with a pack of several lanes")
    pairs = zip(operands, op.operands, strict=True)
    lanes = [[cast(lane, value.type) for lane in array.flat] for array, value in pairs]
    rows = [machine.region(op.regions[0], list(lane)) for lane in zip(*lanes, strict=True)]
    columns = zip(zip(*rows, strict=True), op.results, strict=True)
    arrays = [np.array(column, dtype_of(result.type)) for column, result in columns]
    return results_of(op, [array.reshape(operands[0].shape) for array in arrays])


def float_cast(machine: ProgramState, op: Op, x: Any) -> Any:
    view, type_ = triton.FloatCast(op), op.result.type
    wide = np.asarray(x).astype(np.float64)
    if view.saturates:
        largest = float(ml_dtypes.finfo(dtype_of(type_)).max)  # type: ignore[no-untyped-call]
        wide = np.clip(wide, -largest, largest)
    return directed([wide], "rz", type_) if view.rounds_to_zero else cast(wide, type_)


def high_product(machine: ProgramState, op: Op, a: Any, b: Any) -> Any:
    bits = 8 * dtype_of(op.result.type).itemsize
    x, y = (np.asarray(value).astype(object) % (1 << bits) for value in (a, b))
    return cast(np.asarray(x * y >> bits).astype(np.uint64), op.result.type)


RULES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(triton.TRANSFERS, access),
    **dict.fromkeys(triton.WITHOUT_EFFECT, lambda machine, op, *operands: None),
    **dict.fromkeys(("tt.addptr", "tts.make_unstructured_tptr"), add),
    **dict.fromkeys(triton.TILES, make_tile),
    **dict.fromkeys(("tt.int_to_ptr", "tt.ptr_to_int"), lambda machine, op, address: address),
    "tt.advance": advance,
    "tt.assert": assertion,
    "tt.unsplat": lambda machine, op, tensor: cast(tensor.reshape(()), op.result.type),
    "tt.clampf": clamp,
    "tt.histogram": histogram,
    "tt.map_elementwise": mapped,
    "tt.fp_to_fp": float_cast,
    "tt.mulhiui": high_product,
    "tt.get_num_programs": lambda machine, op: machine.grid[triton.grid_axis(op)],
    "tt.get_program_id": lambda machine, op: machine.grid[3 + triton.grid_axis(op)],
}
