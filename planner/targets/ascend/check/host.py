"""What surrounds the vector code: pointers, tiles, scopes and synchronisation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from operator import mul
from typing import Any

from planner.analysis.assumptions import declared_alignment
from planner.check import arith
from planner.check.arith import Action
from planner.check.interpreter import cannot_execute, results_of
from planner.ir import Kernel, Op, Value
from planner.ir.dialects import shaped
from planner.targets.ascend.check import cells
from planner.targets.ascend.check.core import Core, fault
from planner.targets.ascend.check.memory import Buffer, Pointer
from planner.targets.ascend.check.numbers import element_of, integer
from planner.targets.ascend.check.syntax import defines, kind_of
from planner.targets.ascend.read.host import AllocTile, MemoryBarrier
from planner.targets.ascend.read.vpto import is_in_ub, written_strides

_CONTROL_AT_RESET = 1 << 60


def floating_tiles(kernel: Kernel) -> list[Op]:
    """The tiles whose place in UB the kernel leaves open."""
    tiles = (AllocTile.of(op) for function in kernel.functions for op in function.walk())
    return [tile.op for tile in tiles if tile and tile.address is None]


def _at_address(core: Core, value: Value, address: int) -> Pointer:
    element = element_of(value.type) if value.type.element else integer(1)
    if (value, address) not in core.buffers:
        core.buffers[value, address] = Buffer(
            f"%{value.name}", core.world.ub, address, element, is_placed=False
        )
    return Pointer(core.buffers[value, address], address, element)


def _origin(core: Core, op: Op, address: int) -> Pointer | None:
    """The pointer that an address was computed from; of several, the nearest."""
    if not core.cast_pointers:
        return None
    sources = core.provenance.sources(op.operands[0])
    is_ub = is_in_ub(op.result.type)
    pointers = [
        pointer
        for value, pointer in core.cast_pointers.items()
        if value in sources and pointer.buffer.memory.is_ub == is_ub
    ]
    if not is_ub and len({pointer.buffer for pointer in pointers}) > 1:
        return None  # Each buffer in global memory starts at 0, so an address tells none apart.
    return min(pointers, key=lambda pointer: abs(address - pointer.address), default=None)


@defines("castptr builtin.unrealized_conversion_cast", ". -> .")
@defines("tile_buf_addr tensor_view_addr memref.cast memref.memory_space_cast", ". -> .")
def _cast(core: Core, op: Op) -> Action:
    result = op.result.type
    kinds = kind_of(op.operands[0].type) + kind_of(result)
    alignment = declared_alignment(op) or 1

    def step(value: Any) -> Any:
        if isinstance(value, Pointer) and kinds[1] == "n":
            core.cast_pointers[op.result] = value
            return arith.cast(value.address, result)
        if isinstance(value, Pointer) and kinds[1] in "px":
            return value._replace(element=element_of(result)) if result.element else value
        if kinds == "nn":
            return arith.cast(value, result)
        if kinds == "np":
            if value % alignment:
                raise fault(
                    op, f"makes a pointer of {value}, but declares {alignment}-byte alignment"
                )
            if origin := _origin(core, op, value):
                return Pointer(origin.buffer, value, element_of(result))
            if is_in_ub(result):
                return _at_address(core, op.result, value)
        if op.operands[0].type == result:
            return value
        raise cannot_execute(op, f"from {op.operands[0].type} to {result}")

    return step


@defines("addptr", "p n -> p")
def _add_to_pointer(core: Core, op: Op) -> Action:
    return Pointer.plus


@defines("alloc_tile", "n* -> .")
def _allocate_tile(core: Core, op: Op) -> Action:
    if AllocTile(op).address is not None:
        return lambda address, *valid: _at_address(core, op.result, address)
    number = floating_tiles(core.kernel).index(op)

    def step(*valid: int) -> Pointer:
        if number >= len(core.world.tiles):
            raise cannot_execute(op, "for a tile that the source does not have")
        tile = core.world.tiles[number]
        return Pointer(tile, tile.base, tile.element)

    return step


def _strides_of(op: Op, pointer: Pointer) -> Sequence[int]:
    if pointer.strides is not None:
        return pointer.strides
    type_ = op.operands[0].type
    strides = written_strides(type_)
    if strides is None:
        strides = [replace(type_, shape=type_.shape[d + 1 :]).size for d in range(len(type_.shape))]
    if None in strides:
        raise cannot_execute(op, "on an argument whose strides are dynamic")
    return [stride for stride in strides if stride is not None]


@defines("memref.subview memref.reinterpret_cast", "p n* -> p")
def _view(core: Core, op: Op) -> Action:
    lists = shaped.Window(op).lists

    def step(pointer: Pointer, *dynamic: int) -> Pointer:
        offsets, sizes, strides = (
            [core.values[entry] if isinstance(entry, Value) else entry for entry in entries]
            for entries in lists
        )
        if op.name == "memref.reinterpret_cast":
            start = pointer._replace(address=pointer.buffer.base, strides=tuple(strides))
            return start.plus(sum(offsets))
        outer = _strides_of(op, pointer)
        inner = tuple(map(mul, outer, strides)) if len(sizes) == len(op.result.type.shape) else None
        return pointer._replace(strides=inner).plus(sum(map(mul, outer, offsets)))

    return step


@defines("get_block_idx get_block_num get_subblock_idx get_subblock_num", "-> n")
def _block(core: Core, op: Op) -> Action:
    if "subblock" in op.name:
        return lambda: int(op.name.endswith("num"))
    return lambda: core.world.blocks if op.name.endswith("num") else core.world.block


@defines("negi", "n -> n")
def _negate(core: Core, op: Op) -> Action:
    return lambda number: arith.cast(-number, op.result.type)


@defines("sbitset0 sbitset1", "n n -> n")
def _set_bit(core: Core, op: Op) -> Action:
    def step(number: int, position: int) -> Any:
        bit = 1 << position % 64
        return arith.cast(number | bit if op.name.endswith("1") else number & ~bit, op.result.type)

    return step


@defines("get_ctrl", "-> n")
def _read_control(core: Core, op: Op) -> Action:
    return lambda: core.registers.get("ctrl", _CONTROL_AT_RESET)


@defines("set_ctrl", "n ->")
def _write_control(core: Core, op: Op) -> Action:
    """The value is kept, but its modes are not simulated: a `vcvt` saturates as it says."""
    return lambda number: core.registers.update(ctrl=number)


@defines("trap", "->")
def _trap(core: Core, op: Op) -> Action:
    def step() -> None:
        raise fault(op, "is reached")

    return step


@defines("section.vector", "->")
def _section(core: Core, op: Op) -> Action:
    return lambda: core.region(op.regions[0])


@defines("vecscope strict_vecscope")
def _scope(core: Core, op: Op) -> Action:
    def step(*captured: Any) -> Any:
        core.end_scope()
        results = core.region(op.regions[0], captured)
        core.end_scope()
        return results_of(op, results)

    return step


@defines("set_flag wait_flag set_flag_dyn wait_flag_dyn barrier pipe_barrier", ".* ->")
@defines("get_buf rls_buf dsb dcci", ".* ->")
def _synchronise(core: Core, op: Op) -> Action:
    return lambda *operands: core.synchronise(op)


@defines("mem_bar", "->")
def _memory_barrier(core: Core, op: Op) -> Action:
    kind = MemoryBarrier(op).kind
    return lambda: core.ordering.barrier(kind)


@defines("load load_scalar ld_dev", "p n -> s")
def _load_scalar(core: Core, op: Op) -> Action:
    dtype = arith.dtype_of(op.result.type)

    def step(pointer: Pointer, offset: int) -> Any:
        data = core.read(op, pointer.plus(offset), dtype.itemsize)
        if not cells.is_plain(data):
            raise fault(op, f"reads undefined bytes at {pointer.plus(offset)}")
        return arith.cast(cells.to_bytes(data).view(dtype)[0], op.result.type)

    return step


@defines("store store_scalar st_dev", "(s p n|p n s) ->")
def _store_scalar(core: Core, op: Op) -> Action:
    def step(*operands: Any) -> None:
        first, second, third = operands
        pointer, offset, value = operands if isinstance(first, Pointer) else (second, third, first)
        data = cells.of_scalar(value, pointer.element)
        core.write(op, pointer.plus(offset), data.size, data)

    return step
