"""Which element each position along the stick dimension holds, in every arrangement.

A *position* counts lanes through consecutive sticks. One permutation P of 64 says how a cast wires
a 16-bit stick to a pair of fp32 sticks: lane l meets slot P(l). By default lanes go in runs of four
to each stick in turn, so DL16_TO_FP32 holds elements 0-3, 8-11, ... and then 4-7, 12-15, ...
FP32_TO_DL16 is its inverse. Every cast and repair is then the same map: the position that is
written holds some element, and reads the position that held that element before.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

from planner.errors import InputError
from planner.targets.spyre.layouts.affine import Subscript
from planner.targets.spyre.layouts.names import DL16_TO_FP32, FP32_TO_DL16, QFP8CH

GROUP = 64
PUBLISHED = tuple(32 * (lane % 8 // 4) + 4 * (lane // 8) + lane % 4 for lane in range(GROUP))
# Two 16-bit sticks fill one fp8 stick, taking turns every 8 elements.
_PACKED = tuple(64 * (slot // 8 % 2) + 8 * (slot // 16) + slot % 8 for slot in range(2 * GROUP))


class Wiring:
    """By default `element(DL16_TO_FP32, 4) == 8`: the fifth fp32 lane holds the ninth element."""

    def __init__(self, stagger: Sequence[int] | None = None) -> None:
        slots = PUBLISHED if stagger is None else tuple(stagger)
        if any(type(slot) is not int for slot in slots) or sorted(slots) != list(range(GROUP)):
            hint = "give the fp32 slot of each 16-bit lane: the numbers 0 to 63, each once"
            raise InputError("the stagger is not a permutation of 64 lanes", hint=hint)
        self._held = {DL16_TO_FP32: _inverse(slots), FP32_TO_DL16: slots, QFP8CH: _PACKED}

    def element(self, arrangement: str, position: int) -> int:
        held = self._held.get(arrangement, (0,))
        return position - position % len(held) + held[position % len(held)]

    def source(self, position: Subscript, written: str, read: str) -> Subscript:
        """Where the arrangement `read` keeps what `written` keeps at this position."""
        if written == read:
            return position
        if written in self._held:
            position = _permuted(position, self._held[written])
        return _permuted(position, _inverse(self._held[read])) if read in self._held else position


@lru_cache(maxsize=16)
def _inverse(table: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted(range(len(table)), key=table.__getitem__))


@lru_cache(maxsize=1024)
def _permuted(position: Subscript, table: tuple[int, ...]) -> Subscript:
    size = len(table)
    lane, result = position % size, position // size * size
    bits = range(size.bit_length() - 1)
    weights = [table[1 << bit] for bit in bits]
    # A table that only moves the bits of a lane's number takes one term for each run of bits.
    if all(table[n] == sum(weights[bit] for bit in bits if n >> bit & 1) for n in range(size)):
        for _, run in groupby(bits, key=lambda bit: weights[bit] / (1 << bit)):
            low, *others = run
            result += lane // (1 << low) % (2 << len(others)) * weights[low]
        return result
    # Any other table is the lane itself, plus a step wherever the table jumps.
    moved = lane + table[0]
    for n in range(1, size):
        moved += (lane + (size - n)) // size * (table[n] - table[n - 1] - 1)
    return result + moved.bounded(size - 1)
