"""Copies between global memory and UB, and within UB."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from planner.check.arith import Action
from planner.ir import Op
from planner.targets.ascend.check import cells
from planner.targets.ascend.check.cells import BLOCK, Cells
from planner.targets.ascend.check.core import Core, fault
from planner.targets.ascend.check.memory import UB_BYTES, Pointer, junk
from planner.targets.ascend.check.numbers import Array, element_of
from planner.targets.ascend.check.syntax import defines
from planner.targets.ascend.read.host import Dma

_BYTES_PER_STEP = 1024
_LARGEST_COPY = 16 * UB_BYTES


class Padding(NamedTuple):
    """How many times the value stands before and after a row, beside filling its last block."""

    value: Cells
    left: int = 0
    right: int = 0


def _row_starts(
    core: Core, op: Op, groups: Sequence[Sequence[int]], length: int
) -> tuple[Array, Array]:
    """Each row's offset in the source and the target. A group is a `Repeat`, as numbers."""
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


def _pad_rows(op: Op, rows: Array, padding: Padding | None) -> Array:
    """Without `pad`, the rest of a row's last block is undefined."""
    short = -rows.shape[1] % BLOCK
    if padding is None:
        return np.hstack([rows, np.broadcast_to(junk(short), (len(rows), short))])
    unit = padding.value.ravel()
    left, right = padding.left * len(unit), padding.right * len(unit)
    if not 0 <= min(left, right) <= max(left, right) <= 8 * BLOCK:
        raise fault(op, "has a padding count out of range")
    size = left + rows.shape[1] + right
    padded = np.tile(np.resize(unit, size + -size % BLOCK), (len(rows), 1))
    padded[:, left : left + rows.shape[1]] = rows
    return padded


class Transfer(NamedTuple):
    """Rows of `length` bytes. `groups` are the bursts and then each loop, as `Repeat`s of numbers.

    Within UB it counts blocks, and gaps instead of strides.
    """

    spaces: tuple[str, str]
    length: int
    groups: Sequence[Sequence[int]]
    padding: Padding | None = None


def transfer(core: Core, op: Op, source: Pointer, target: Pointer, what: Transfer) -> None:
    spaces, length, groups, padding = what
    if spaces == ("ub", "ub"):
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
        data = _pad_rows(op, data, padding)
    offsets = starts[1][:, None] + np.arange(data.shape[1])
    core.write(op, target, offsets, data)
    if spaces[0] == "ub":  # A wrong byte is the fault of whatever put it in UB.
        writers = source.buffer.memory.writers[index]
        blamed = np.where(writers > 0, writers, core.number(op))
        target.buffer.memory.writers[offsets + target.address] = blamed
    core.ordering.barrier()


@defines("mte_gm_ub", "p p n n n n n s* ->")
@defines("mte_ub_gm mte_ub_ub", "p p n n n n n* ->")
def _copy(core: Core, op: Op) -> Action:
    dma = Dma(op)
    spaces, repeats, pad = dma.spaces, dma.repeats, dma.padding

    def step(source: Pointer, target: Pointer, *numbers: Any) -> None:
        groups = [[core.values[operand] for operand in repeat] for repeat in repeats]
        padding = None
        if pad:
            value, *counts = (core.values[operand] for operand in pad)
            padding = Padding(cells.of_scalar(value, element_of(pad[0].type)), *counts[:2])
        transfer(
            core, op, source, target, Transfer(spaces, core.values[dma.length], groups, padding)
        )

    return step
