"""What the core's other pipes may do to UB: at any synchronisation op, replace the kernel's input.

A run is thus a row of phases, and each has input of its own. The source's run records what it read
in each. A replay has those bytes in that phase alone, so a load that has moved over a `wait_flag`
or a `get_buf`, in either direction, reads poison or other data.
"""

from __future__ import annotations

import numpy as np

from planner.targets.ascend.check.cells import Cells
from planner.targets.ascend.check.memory import (
    GIVEN,
    UNTOUCHED,
    Memory,
    Phase,
    Pointer,
    World,
    junk,
)
from planner.targets.ascend.check.numbers import Array

_SHIFT = 4 * 257  # Each phase reads a buffer's pattern this many bytes further on.


def invent_input(world: World, pointer: Pointer, addresses: Array) -> None:
    """Fill bytes that the source reads before anything has written them."""
    assert world.supply is not None, "only the source's first run invents its input"
    memory = pointer.buffer.memory
    data = world.supply(pointer, addresses + (world.phase * _SHIFT if memory.is_ub else 0))
    memory.give(addresses, data)
    if memory.is_ub:
        world.phases[-1].inputs.append((addresses, data))


def synchronise(world: World, opener: str) -> None:
    ub, phases = world.ub, world.phases
    if world.supply:
        read = [addresses for addresses, _ in phases[-1].inputs]
        stale = np.concatenate(read) if read else np.zeros(0, np.int64)
        phases.append(Phase(opener, stale[ub.writers[stale] == GIVEN]))
    elif world.phase + 1 == len(phases) or phases[world.phase + 1].opener != opener:
        return  # The source has no such op here, so no other pipe waits for it.
    world.phase += 1
    phase = phases[world.phase]
    ub.keep_start()
    _replace(ub, phase.stale, junk(len(phase.stale)))
    for addresses, data in phase.inputs:
        _replace(ub, addresses, data)


def _replace(ub: Memory, addresses: Array, data: Cells) -> None:
    """Bytes that the run has changed stay, to be seen by the comparison."""
    is_unchanged = ub.cells[addresses] == ub.initial[addresses]
    addresses = addresses[is_unchanged]
    ub.cells[addresses] = ub.initial[addresses] = data[is_unchanged]
    ub.writers[addresses] = UNTOUCHED
