"""Masks of the first `count` lanes, where the count is known only at run time."""

from __future__ import annotations

import numpy as np

from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.machine import WIDTHS, signless, unsigned
from planner.targets.ascend.hardware.scalars import Scalar
from planner.targets.ascend.hardware.trees import Ref
from planner.targets.ascend.layouts.constants import constant_mask, constant_vector
from planner.targets.ascend.layouts.lanes import Ints


def leading(count: Scalar, first: int, step: int, lanes: int) -> Scalar:
    """How many of the `lanes` positions `first`, `first + step`, ... are below the count."""
    reach = count.at_least(first).at_most(first + step * (lanes - 1) + 1)
    return (reach + (step - 1 - first)).divided(step).to("i32")


def below(count: Scalar, positions: Ints, width: int, exact: bool) -> Ref:
    """On where a lane's position is below the count. With `exact`, off where it has none."""
    lanes = np.flatnonzero(positions >= 0)
    held = positions[lanes]
    low, high = count.fact.bounds()
    if not len(lanes) or held.max() < low or held.min() >= high:
        on = len(lanes) > 0 and held.max() < low
        return constant_mask(np.where(positions >= 0, int(on), 0 if exact else -1), width)
    spacing = int(lanes[1]) if len(lanes) > 1 else 1
    first, step = int(held[0]), int(held[1] - held[0]) if len(lanes) > 1 else 1
    counted = np.arange(len(lanes))
    # One `plt` turns on the first lanes of some width, so the positions must rise evenly in those.
    are_first_lanes = width * spacing in WIDTHS and (lanes == counted * spacing).all()
    rise_evenly = step >= 0 and (held == first + counted * step).all()
    if are_first_lanes and rise_evenly:
        if step == 0:  # All lanes are on, or none.
            on_lanes = leading(count, first, 1, 1) * len(lanes)
        else:
            on_lanes = leading(count, first, step, len(lanes))
        return isa.plt(on_lanes.ref, width * spacing)
    if width == 1:  # Positions and counts do not fit a byte.
        halves = (below(count, half, 2, exact) for half in np.split(positions, 2))
        return isa.weave("dintlv", None, 1, *halves)
    limit = count.at_least(0).at_most(int(held.max()) + 1).to(signless(width))
    valid = constant_mask((positions >= 0).astype(np.int64), width) if exact else isa.ALL
    return isa.compare("lt", unsigned(width), constant_vector(positions, width), limit.ref, valid)
