"""What surrounds the vector code: pointers, tiles, scopes, synchronisation and DMA."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import accumulate
from operator import mul
from typing import Any

import numpy as np

from planner.check import arith
from planner.check.arith import Action
from planner.check.interpreter import cannot_execute, results_of
from planner.errors import InputError
from planner.ir import Kernel, Op, Type, Value
from planner.targets.ascend.check import cells
from planner.targets.ascend.check.cells import BLOCK
from planner.targets.ascend.check.core import Core, fault
from planner.targets.ascend.check.memory import UB_BYTES, Buffer, Pointer, junk
from planner.targets.ascend.check.numbers import Array, element_of, integer
from planner.targets.ascend.check.syntax import defines, kind_of, mnemonic

_DYNAMIC = -(1 << 63)
_BYTES_PER_STEP = 1024
_LARGEST_COPY = 16 * UB_BYTES


def is_in_ub(type_: Type) -> bool:
    return bool(re.search(r"\b(ub|vec)\b", " ".join(type_.params)))


def _tile_address(op: Op) -> Value | None:
    sizes = op.attributes.get("operandSegmentSizes")
    has_address = sizes[0] if op.generic and sizes else op.words[:1] == ("addr",)
    return op.operands[0] if has_address and op.operands else None


def floating_tiles(kernel: Kernel) -> list[Op]:
    """The tiles whose place in UB the kernel leaves open."""
    ops = (op for function in kernel.functions for op in function.walk())
    return [op for op in ops if op.name == "pto.alloc_tile" and _tile_address(op) is None]


def _at_address(core: Core, value: Value, address: int) -> Pointer:
    element = element_of(value.type) if value.type.element else integer(1)
    if (value, address) not in core.buffers:
        core.buffers[value, address] = Buffer(
            f"%{value.name}", core.world.ub, address, element, is_placed=False
        )
    return Pointer(core.buffers[value, address], address, element)


@defines("castptr builtin.unrealized_conversion_cast", ". -> .")
@defines("tile_buf_addr tensor_view_addr memref.cast memref.memory_space_cast", ". -> .")
def _cast(core: Core, op: Op) -> Action:
    result = op.result.type
    kinds = kind_of(op.operands[0].type) + kind_of(result)

    def step(value: Any) -> Any:
        if isinstance(value, Pointer) and kinds[1] == "n":
            return arith.cast(value.address, result)
        if isinstance(value, Pointer) and kinds[1] in "px":
            return value._replace(element=element_of(result)) if result.element else value
        if kinds == "nn":
            return arith.cast(value, result)
        if kinds == "np" and is_in_ub(result):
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
    if _tile_address(op) is not None:
        return lambda address, *valid: _at_address(core, op.result, address)
    number = floating_tiles(core.kernel).index(op)

    def step(*valid: int) -> Pointer:
        if number >= len(core.world.tiles):
            raise cannot_execute(op, "for a tile that the source does not have")
        tile = core.world.tiles[number]
        return Pointer(tile, tile.base, tile.element)

    return step


def _view_lists(core: Core, op: Op) -> list[list[int]]:
    """The offsets, sizes and strides of a view."""
    if op.generic:
        dynamic = iter(op.operands[1:])
        lists = [
            op.attributes.get(f"static_{name}", ()) for name in ("offsets", "sizes", "strides")
        ]
        lists = [[next(dynamic, None) if n == _DYNAMIC else n for n in items] for items in lists]
    else:
        lists = [clause.items for clause in op.clauses]
    if len(lists) != 3 or not all(isinstance(n, int | Value) for items in lists for n in items):
        raise InputError(f"{op.name} needs offsets, sizes and strides", op.location)
    return [[core.values[n] if isinstance(n, Value) else n for n in items] for items in lists]


def _strides_of(op: Op, pointer: Pointer) -> Sequence[int]:
    type_ = op.operands[0].type
    written = re.search(r"strided<\[([^\]]*)\]", " ".join(type_.params))
    if pointer.strides is not None:
        return pointer.strides
    if written and "?" not in written[1]:
        return [int(stride) for stride in re.findall(r"-?\d+", written[1])]
    if written or None in type_.shape[1:]:
        raise cannot_execute(op, "on an argument whose strides are dynamic")
    return list(accumulate([1, *(n or 0 for n in type_.shape[:0:-1])], mul))[::-1]


@defines("memref.subview memref.reinterpret_cast", "p n* -> p")
def _view(core: Core, op: Op) -> Action:
    def step(pointer: Pointer, *dynamic: int) -> Pointer:
        offsets, sizes, strides = _view_lists(core, op)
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
    """Ops run in program order, so waiting for another pipe has nothing to wait for."""
    return lambda *operands: core.ordering.barrier()


@defines("mem_bar", "->")
def _memory_barrier(core: Core, op: Op) -> Action:
    kind = re.sub(r".*[< ]|>", "", str(op.attributes.get("kind", next(iter(op.words), ""))))
    return lambda: core.ordering.barrier(kind)


@defines("load load_scalar", "p n -> s")
def _load_scalar(core: Core, op: Op) -> Action:
    dtype = arith.dtype_of(op.result.type)

    def step(pointer: Pointer, offset: int) -> Any:
        data = core.read(op, pointer.plus(offset), dtype.itemsize)
        if not cells.is_plain(data):
            raise fault(op, f"reads undefined bytes at {pointer.plus(offset)}")
        return arith.cast(cells.to_bytes(data).view(dtype)[0], op.result.type)

    return step


@defines("store store_scalar", "(s p n|p n s) ->")
def _store_scalar(core: Core, op: Op) -> Action:
    def step(*operands: Any) -> None:
        first, second, third = operands
        pointer, offset, value = operands if isinstance(first, Pointer) else (second, third, first)
        data = cells.of_scalar(value, pointer.element)
        core.write(op, pointer.plus(offset), data.size, data)

    return step


def _copy_groups(op: Op, operands: Sequence[Any], head: int) -> tuple[list[Any], list[Any]]:
    """A copy's (count, source stride, destination stride) triples, innermost first; its padding."""
    bursts, rest = operands[head : head + 3], operands[head + 3 :]
    if not op.generic:
        values: dict[object, Any] = dict(zip(op.operands, operands, strict=True))
        lists = [(c.keyword, [values.get(item) for item in c.items]) for c in op.clauses]
        loops = [items for keyword, items in lists if keyword == "loop"]
        padding = next((items for keyword, items in lists if keyword == "pad"), [])
    else:
        cache_control = op.name == "pto.mte_ub_gm" and len(rest) % 3
        sizes = op.attributes.get("operandSegmentSizes", ())[head + 3 :] or (0,)
        count = len(rest) // 3 if op.name == "pto.mte_ub_gm" else sizes[0]
        rest = rest[cache_control:]
        loops = [list(rest[level : 3 * count : count]) for level in range(count)]
        padding = list(rest[3 * count :])
    if any(len(loop) != 3 or None in loop for loop in loops):
        raise InputError(f"each loop of {op.name} has a count and two strides", op.location)
    return [list(bursts), *loops], padding


def _row_starts(core: Core, op: Op, groups: list[Any], length: int) -> tuple[Array, Array]:
    if min(length, *(number for group in groups for number in group)) < 0:
        raise fault(op, "has a negative length, count or stride")
    starts = np.zeros((1, 2), np.int64)
    for count, *strides in groups:
        if count * len(starts) * max(length, BLOCK) > _LARGEST_COPY:
            raise fault(op, f"copies more than {_LARGEST_COPY} bytes, many times what UB holds")
        steps = np.outer(np.arange(count), np.minimum(strides, 1 << 40))
        starts = (steps[:, None] + starts).reshape(-1, 2)
    core.count(len(starts) * length // _BYTES_PER_STEP, op)
    return starts[:, 0], starts[:, 1]


def _pad_rows(core: Core, op: Op, rows: Array, padding: list[Any]) -> Array:
    """Without `pad`, the rest of a row's last block is undefined."""
    short = -rows.shape[1] % BLOCK
    if not padding:
        return np.hstack([rows, np.broadcast_to(junk(short), (len(rows), short))])
    value, *counts = padding
    source = next(v for v in op.operands[7:] if core.values[v] is value)
    unit = cells.of_scalar(value, element_of(source.type)).ravel()
    left, right = (count * len(unit) for count in (*counts, 0, 0)[:2])
    if not 0 <= min(left, right) <= max(left, right) <= 8 * BLOCK:
        raise fault(op, "has a padding count out of range")
    size = left + rows.shape[1] + right
    padded = np.tile(np.resize(unit, size + -size % BLOCK), (len(rows), 1))
    padded[:, left : left + rows.shape[1]] = rows
    return padded


@defines("mte_gm_ub", "p p n n n n n s* ->")
@defines("mte_ub_gm mte_ub_ub", "p p n n n n n* ->")
def _copy(core: Core, op: Op) -> Action:
    _, *spaces = mnemonic(op).split("_")
    head = 4 if spaces[0] == "gm" else 3

    def step(*operands: Any) -> None:
        source, target, length = operands[0], operands[1], operands[head - 1]
        groups, padding = _copy_groups(op, operands, head)
        if spaces == ["ub", "ub"]:  # It counts blocks, and gaps instead of strides.
            length *= BLOCK
            groups = [[groups[0][0], *(length + gap * BLOCK for gap in groups[0][1:])]]
        starts = _row_starts(core, op, groups, length)
        if not length or not len(starts[0]):
            return
        for space, pointer, rows in zip(spaces, (source, target), starts, strict=True):
            if pointer.buffer.memory.is_ub != (space == "ub"):
                raise fault(op, f"needs a pointer into {space}, not {pointer.buffer.name}")
            if space == "ub":
                worst = rows[np.argmax((rows + pointer.address) % BLOCK)]
                core.require_aligned(op, pointer.plus_bytes(int(worst)))
        index = core.locate(op, source, starts[0][:, None] + np.arange(length))
        data = core.fetch(source, index)
        if spaces[0] == "gm":
            data = _pad_rows(core, op, data, padding)
        offsets = starts[1][:, None] + np.arange(data.shape[1])
        core.write(op, target, offsets, data)
        if spaces[0] == "ub":  # A wrong byte is the fault of whatever put it in UB.
            writers = source.buffer.memory.writers[index]
            blamed = np.where(writers > 0, writers, core.number(op))
            target.buffer.memory.writers[offsets + target.address] = blamed
        core.ordering.barrier()

    return step
