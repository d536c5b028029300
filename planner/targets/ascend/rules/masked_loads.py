"""The loads that may have a mask.

No load instruction takes a mask, so whole registers are loaded and then blended. That reads the
inactive lanes too. Where those may lie past the end of UB, a gather reads the active ones alone.
"""

from __future__ import annotations

from collections.abc import Sequence

from planner.targets.ascend.facts.addresses import Obstacle
from planner.targets.ascend.facts.data import Datum, Known
from planner.targets.ascend.hardware.machine import unsigned
from planner.targets.ascend.hardware.memory import index_width
from planner.targets.ascend.read.vmi import Vmi, element_of, lanes_of
from planner.targets.ascend.rules.access import LARGEST_NARROW_INDEX, Access, access_of
from planner.targets.ascend.rules.generators import known_vector
from planner.targets.ascend.rules.indexed import gathered
from planner.targets.ascend.rules.lanewise import blended
from planner.targets.ascend.rules.loads import loaded
from planner.targets.ascend.rules.program import VectorProgram


def _overrun(access: Access) -> Obstacle | None:
    """What keeps every lane from being read, where the first alone may be active."""
    (address, size), what = access.extent, "a load that reads its inactive lanes"
    if size is None:
        return None
    if access.addresses.surely_passes_the_end(address, size):
        return Obstacle(f"{what} passes the end of UB")
    return access.addresses.overrun(address, size, access.address.size, what)


def _active_lanes(program: VectorProgram, access: Access, mask: Datum, element: str) -> Datum:
    columns = access.columns.numbers
    width = index_width(access.address.size) if columns.max() <= LARGEST_NARROW_INDEX else 4
    indices = known_vector(program, unsigned(width), Known(columns))
    return gathered(program, access.address, indices, mask, access.origin.name, element)


def _load(program: VectorProgram, vmi: Vmi) -> Sequence[Datum]:
    element, lanes = element_of(vmi.op.result).name, lanes_of(vmi.op.result)
    mask, passthru = program.mask(vmi.mask), program[vmi.passthru] if vmi.passthru else None
    # A lane that a constant mask turns off is dead, and a load need not reach a dead lane.
    if mask is not None and mask.pattern is None:
        access = access_of(program, vmi, lanes, lanes // vmi.groups)
        if obstacle := _overrun(access):
            program.rejections.append(obstacle.rejection(vmi.op, "whole registers"))
            return [blended(program, mask, _active_lanes(program, access, mask, element), passthru)]
    return [blended(program, mask, loaded(program, vmi, lanes, element), passthru)]


RULES = dict.fromkeys(("load", "block_load"), _load)
