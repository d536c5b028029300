"""Every reshaping, in the order in which they are tried."""

from __future__ import annotations

from planner.targets.ascend.reshape.lanes import KNOWN_BITS, LATE_WIDENING, STORE_PARTS
from planner.targets.ascend.reshape.loops import (
    INTERLEAVE_TRIPS,
    PACK_TRIPS,
    PEEL_TAIL,
    UNROLL_LOOPS,
)
from planner.targets.ascend.reshape.reload import RELOAD
from planner.targets.ascend.reshape.shape import Reshaping, Shape

_ALL: tuple[Reshaping, ...] = (
    LATE_WIDENING,
    KNOWN_BITS,
    UNROLL_LOOPS,
    PACK_TRIPS,
    PEEL_TAIL,
    STORE_PARTS,
    INTERLEAVE_TRIPS,
    RELOAD,
)
RESHAPINGS = {reshaping.name: reshaping for reshaping in _ALL}


def reshaped(source: Shape) -> Shape:
    """With the reshapings that its options ask for, of those that find something to do."""
    shape = source
    for name, reshaping in RESHAPINGS.items():
        if name in source.options.reshapings:
            shape = reshaping.of(shape) or shape
    return shape
