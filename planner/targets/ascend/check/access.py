"""Accesses of chosen lanes, as both executors make them. Only active lanes are touched."""

from __future__ import annotations

import numpy as np

from planner.ir import Op
from planner.targets.ascend.check import cells
from planner.targets.ascend.check.cells import POISON, Cells
from planner.targets.ascend.check.core import Core, fault
from planner.targets.ascend.check.memory import Pointer
from planner.targets.ascend.check.numbers import Array, integer


def byte_offsets(starts: Array, width: int) -> Array:
    return starts[:, None] + np.arange(width)


def indices_of(op: Op, indices: Cells, mask: Cells) -> Array:
    """Lanes as unsigned numbers, for use in addresses."""
    if not cells.is_plain(indices[cells.may_be_on(mask)]):
        raise fault(op, "takes an address from an undefined lane")
    return cells.to_numbers(indices, integer(indices.shape[-1]))[:, 0]


def read_lanes(
    core: Core, op: Op, at: Pointer, starts: Array, width: int, mask: Cells, ordered: bool = True
) -> Cells:
    """The lanes that start `starts` bytes from a pointer; inactive ones are 0."""
    active = cells.may_be_on(mask)
    lanes = np.zeros((len(starts), width), np.uint32)
    lanes[active] = core.read(op, at, byte_offsets(starts[active], width), ordered)
    return lanes | mask & POISON


def write_lanes(
    core: Core, op: Op, at: Pointer, starts: Array, lanes: Cells, mask: Cells, ordered: bool = True
) -> None:
    """Where two lanes put different data at one address, there is no defined winner."""
    active = cells.may_be_on(mask)
    offsets = byte_offsets(starts[active], lanes.shape[-1])
    data = (lanes | mask & POISON)[active]
    core.write(op, at, offsets, data, ordered)
    if offsets.size:
        memory, addresses = at.buffer.memory, offsets + at.address
        memory.cells[addresses[memory.cells[addresses] != data]] |= POISON


def write_dense(
    core: Core, op: Op, at: Pointer, lanes: Cells, mask: Cells, ordered: bool = True
) -> None:
    if (mask == 1).all():
        core.write(op, at, lanes.size, lanes, ordered)
    else:
        write_lanes(core, op, at, np.arange(len(lanes)) * lanes.shape[-1], lanes, mask, ordered)
