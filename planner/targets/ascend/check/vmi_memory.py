"""VMI's loads and stores. Each is the address of every lane, and which lanes are active."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from planner.check.arith import Action
from planner.check.interpreter import cannot_execute
from planner.ir import Value
from planner.targets.ascend.check import access, cells, ranges
from planner.targets.ascend.check.cells import BLOCK, POISON, Cells
from planner.targets.ascend.check.core import Core, fault
from planner.targets.ascend.check.memory import Pointer
from planner.targets.ascend.check.numbers import Array, element_of
from planner.targets.ascend.read.vmi import Vmi, lanes_of
from planner.targets.ascend.read.vpto import written_strides

Operands = Mapping[Value | None, Any]
_FARTHEST = 1 << 40


def prepare(core: Core, vmi: Vmi) -> Action:
    op = vmi.op
    vector = op.results[0] if op.results else vmi.inputs[0]
    lanes = lanes_of(vector) * (2 if "interleave" in vmi.kind else 1)
    everywhere = np.ones((lanes, 1), np.uint32)
    access_lanes = _load if op.results else _store

    def step(*operands: Any) -> Any:
        given: Operands = dict(zip(op.operands, operands, strict=True))
        view, offset = given[vmi.pointer], given.get(vmi.offset, 0)
        pointer = view.plus(offset)
        if not pointer.buffer.memory.is_ub:
            raise fault(op, "can only reach UB", "copy the data in with pto.mte_gm_ub")
        mask = given.get(vmi.mask, everywhere)
        mask = mask.repeat(2, axis=0) if len(mask) < lanes else mask
        starts = _starts(vmi, given, mask, pointer.element.width)
        if strides := _gapped_strides(vmi, view):
            width = pointer.element.width
            elements = np.arange(lanes) if starts is None else starts // width
            starts = (_through(elements + offset, vmi, strides) - offset) * width
        core.require_aligned(op, pointer, pointer.element.width)
        stride = given.get(vmi.stride, 0) * pointer.element.width * (lanes > vmi.groups)
        core.misaligned |= bool(pointer.address % BLOCK or stride % BLOCK)
        return access_lanes(core, vmi, given, pointer, starts, mask)

    return step


def _gapped_strides(vmi: Vmi, view: Pointer) -> Sequence[int]:
    """The strides of a memref whose elements do not follow one another; else none."""
    assert vmi.pointer is not None, "this is an access"
    type_ = vmi.pointer.type
    if type_.name != "memref":
        return ()
    if any(param.startswith("affine_map") for param in type_.params):
        raise cannot_execute(vmi.op, "on a memref whose layout is an affine map")
    strides = view.strides or written_strides(type_) or ()
    if None in strides:
        raise cannot_execute(vmi.op, "on an argument whose strides are dynamic")
    known, dense = [stride for stride in strides if stride is not None], 1
    for extent, stride in zip(reversed(type_.shape), reversed(known), strict=False):
        if extent != 1 and stride != dense:
            return known
        if extent is None:  # Its rows may be as long as the next stride says.
            break
        dense *= extent
    return ()


def _through(elements: Array, vmi: Vmi, strides: Sequence[int]) -> Array:
    """Where elements of a view lie, counting them in row-major order."""
    assert vmi.pointer is not None, "this is an access"
    places = np.zeros_like(elements)
    for extent, stride in zip(vmi.pointer.type.shape[:0:-1], strides[:0:-1], strict=True):
        if not extent:
            raise cannot_execute(vmi.op, "on a strided view whose rows have a dynamic length")
        elements, within = np.divmod(elements, extent)
        places += within * stride
    return places + elements * strides[0]


def _starts(vmi: Vmi, given: Operands, mask: Cells, width: int) -> Array | None:
    """Each lane's offset in bytes; None where the lanes simply follow one another."""
    lane = np.arange(len(mask))
    if vmi.kind in ("group_load", "group_store", "broadcast_load"):
        group, within = np.divmod(lane, len(lane) // vmi.groups)
        stride = max(-_FARTHEST, min(given.get(vmi.stride, 0), _FARTHEST))
        return (group * stride + within * (vmi.kind != "broadcast_load")) * width
    if vmi.kind in ("block_load", "block_store"):
        block, within = np.divmod(lane * width, BLOCK)
        stride, first = (given.get(v, 0) % (1 << 16) for v in (vmi.block_stride, vmi.repeat_stride))
        return (first + block * stride) * BLOCK + within
    if vmi.kind in ("gather", "gather_bytes", "scatter"):
        indices = access.indices_of(vmi.op, given[vmi.inputs[-1]], mask)
        return indices * (1 if vmi.kind == "gather_bytes" else width)
    if vmi.kind in ("expand_load", "compress_store"):
        return (np.cumsum(cells.may_be_on(mask)) - 1) * width
    return None if vmi.mask is None else lane * width


def _after_doubt(vmi: Vmi, mask: Cells) -> Cells:
    """Where addresses count the active lanes, one undefined predicate spoils all that follow."""
    if vmi.kind in ("expand_load", "compress_store"):
        return mask | np.maximum.accumulate(mask & POISON) * (mask != 0)
    return mask


def _load(
    core: Core, vmi: Vmi, given: Operands, pointer: Pointer, starts: Array | None, mask: Cells
) -> Any:
    width, mask = pointer.element.width, _after_doubt(vmi, mask)
    if starts is None:
        lanes = core.read(vmi.op, pointer, len(mask) * width).reshape(-1, width)
    else:
        lanes = access.read_lanes(core, vmi.op, pointer, starts, width, mask)
    lanes = ranges.settle(lanes, pointer.element if pointer.element.is_float else None)
    if vmi.kind == "gather":  # It may zero-extend bytes.
        lanes = np.pad(lanes, ((0, 0), (0, element_of(vmi.op.result.type).width - width)))
    if vmi.passthru is not None:
        return cells.select(mask, lanes, given[vmi.passthru])
    return (lanes[0::2], lanes[1::2]) if vmi.kind == "deinterleave_load" else lanes


def _store(
    core: Core, vmi: Vmi, given: Operands, pointer: Pointer, starts: Array | None, mask: Cells
) -> None:
    lanes = given[vmi.inputs[0]]
    if vmi.kind == "interleave_store":
        lanes = cells.interleave(lanes, given[vmi.inputs[1]])
    if element_of(vmi.inputs[0].type).width > pointer.element.width:
        lanes = ranges.settle(lanes, None)[:, : pointer.element.width]
    if starts is None:
        core.write(vmi.op, pointer, lanes.size, lanes)
    else:
        access.write_lanes(core, vmi.op, pointer, starts, lanes, _after_doubt(vmi, mask))
