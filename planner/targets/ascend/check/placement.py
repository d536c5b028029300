"""Finds room in UB for the buffers whose address the kernel leaves open."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from planner.analysis.assumptions import Promise
from planner.targets.ascend.check.cells import BLOCK, REGISTER
from planner.targets.ascend.check.memory import UB_BYTES, Buffer

_USABLE = 248 << 10  # The compiler keeps the rest for spills.
_GUARD = 2 * REGISTER
# In bytes, from one buffer to another that overlaps it. In place is the usual case.
_SHIFTS = (0, 0, 0, BLOCK, -BLOCK, 4 * BLOCK, REGISTER, -REGISTER)


def _spans(buffers: Iterable[Buffer]) -> list[tuple[int, int]]:
    return sorted((b.base + b.low, b.base + b.high) for b in buffers if b.low < b.high)


def _largest_gap(fixed: Sequence[Buffer]) -> tuple[int, int]:
    gaps, reached = [], 0
    for start, end in [*_spans(fixed), (_USABLE, _USABLE)]:
        gaps.append((reached, min(start, _USABLE)))
        reached = max(reached, end)
    return max(gaps, key=lambda gap: gap[1] - gap[0])


class Placement:
    """Sets the `base` of each buffer, keeping its promise, by what runs have touched so far."""

    def __init__(self, floating: Mapping[Buffer, Promise], seed: Sequence[int]) -> None:
        self._promises, self._seed = floating, seed
        self._apart = list(floating)
        self._followers: dict[Buffer, tuple[Buffer, int]] = {}
        """A buffer that overlaps another: that one, and how many bytes from it."""

    def overlap(self, buffers: Sequence[Buffer]) -> None:
        """Lay two or more of these on top of one another."""
        if len(buffers) < 2:
            return
        random = np.random.default_rng(self._seed)
        count = len(buffers) if random.random() < 0.5 else random.integers(2, len(buffers) + 1)
        leader, *followers = (buffers[at] for at in random.permutation(len(buffers))[:count])
        self._followers = {buffer: (leader, int(random.choice(_SHIFTS))) for buffer in followers}
        self._apart = [buffer for buffer in self._apart if buffer not in self._followers]

    def place(self, fixed: Sequence[Buffer]) -> bool:
        """Spare room goes to the buffers in proportion to their size. False if they do not fit."""
        self._cover_followers()
        random = np.random.default_rng(self._seed)
        start, end = _largest_gap(fixed)
        sizes = {buffer: buffer.high - buffer.low + _GUARD for buffer in self._apart}
        total = sum(sizes.values())
        fits = total <= max(0, end - start) + _GUARD * len(sizes)
        for buffer in sorted(self._apart, key=lambda _: random.random()):
            room = sizes[buffer] * (end - start) // total
            slack = min((room - sizes[buffer]) // 4, 4 * _GUARD)
            offset = _GUARD // 2 + int(random.integers(max(slack, 1)))
            buffer.base = self._promises[buffer].nearest(start + offset - buffer.low)
            start, total = start + room, total - sizes[buffer]
        for buffer, (leader, shift) in self._followers.items():
            buffer.base = self._promises[buffer].nearest(leader.base + shift)
        return fits

    def push_to_the_ends(self, fixed: Sequence[Buffer]) -> bool:
        """Move the lowest buffer to UB's start, and the highest to its end. False if neither."""
        if self._followers or not self._apart:
            return False
        start, end = _largest_gap(fixed)
        lowest, *others = sorted(self._apart, key=lambda buffer: buffer.base)
        if start == 0:
            lowest.base = self._promises[lowest].nearest(-lowest.low)
        if end == _USABLE and (others or start):
            highest = others[-1] if others else lowest
            promise = self._promises[highest]
            last = promise.nearest(end - highest.high - promise.modulus + 1)
            highest.base = max(highest.base, last)
        return start == 0 or end == _USABLE

    @property
    def overflows(self) -> bool:
        return any(start < 0 or end > UB_BYTES for start, end in _spans(self._promises))

    def collides(self, fixed: Sequence[Buffer]) -> bool:
        self._cover_followers()
        own = _spans(self._apart)
        if any(later[0] < earlier[1] for earlier, later in pairwise(own)):
            return True
        return any(a < d and c < b for a, b in own for c, d in _spans(fixed))

    def _cover_followers(self) -> None:
        """A buffer needs room for those that lie on it too."""
        for buffer, (leader, _) in self._followers.items():
            shift = buffer.base - leader.base
            leader.low = min(leader.low, buffer.low + shift)
            leader.high = max(leader.high, buffer.high + shift)
