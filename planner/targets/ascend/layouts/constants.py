"""Constant vectors and masks, built from a few instructions. A negative lane is "any"."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.machine import WIDTHS, unsigned
from planner.targets.ascend.hardware.trees import Ref
from planner.targets.ascend.layouts.lanes import CACHED, UNDEFINED, Ints, Table

_PATTERN_LENGTHS = (1, 2, 3, 4, 8, 16, 32, 64, 128)


def lane_numbers(width: int) -> Ref:
    return isa.ramp(isa.number(0, width), unsigned(width))


def constant_mask(lanes: Ints, width: int) -> Ref:
    """1 is on and 0 is off."""
    return _mask(Table(lanes), width)


def prefix_mask(shortest: int, longest: int, width: int) -> Ref:
    """The first n lanes, for any n in the range."""
    length = next((n for n in _PATTERN_LENGTHS if shortest <= n <= longest), None)
    if length is None:
        return isa.plt(isa.number(shortest, 4), width)
    return isa.pset(f"PAT_VL{length}", width)


@lru_cache(CACHED)
def _mask(table: Table, width: int) -> Ref:
    lanes = table.numbers
    on, off = np.flatnonzero(lanes == 1), np.flatnonzero(lanes == 0)
    if not len(on) or not len(off):
        return isa.NOTHING if len(off) else isa.ALL
    if on[-1] < off[0]:
        return prefix_mask(int(on[-1]) + 1, int(off[0]), width)
    for ratio in (4, 2):  # A mask of wider lanes leaves those between them off.
        if width * ratio in WIDTHS and not (on % ratio).any():
            rest = off[off % ratio == 0]
            if not len(rest):
                return isa.pset("PAT_ALL", width * ratio)
            if on[-1] < rest[0]:
                return prefix_mask(int(on[-1]) // ratio + 1, int(rest[0]) // ratio, width * ratio)
    for step in (3, 4):
        if not (on % step).any() and (off % step).all():
            return isa.pset(f"PAT_M{step}", width)
    if off[-1] < on[0]:
        return isa.logic("pnot", width, prefix_mask(int(off[-1]) + 1, int(on[0]), width), isa.ALL)
    for bits in range(1, len(lanes).bit_length() - 1):
        # Shifting the lane number to the top leaves its place within the period.
        period, shift = 1 << bits, 8 * width - bits
        for relation, low, high in (("lt", on, off), ("ge", off, on)):
            if (low % period).max() < (edge := int((high % period).min())):
                places = isa.shifted(unsigned(width), lane_numbers(width), shift)
                return isa.compare(
                    relation, unsigned(width), places, isa.number(edge << shift, width)
                )
        place = int(on[0]) % period
        if (on % period == place).all() and (off % period != place).all():
            places = isa.shifted(unsigned(width), lane_numbers(width), shift)
            return isa.compare("eq", unsigned(width), places, isa.number(place << shift, width))
    known = np.flatnonzero(lanes >= 0)
    changes = np.flatnonzero(np.diff(lanes[known]))
    prefixes = [prefix_mask(int(known[at]) + 1, int(known[at + 1]), width) for at in changes]
    if lanes[known[-1]]:
        prefixes.append(isa.ALL)
    return isa.balanced(lambda a, b: isa.logic("pxor", width, a, b, isa.ALL), prefixes)


def constant_vector(lanes: Ints, width: int) -> Ref:
    """Each lane's bits, as an unsigned number."""
    return _vector(Table(np.stack([lanes >> 16, lanes & 0xFFFF])), width)


@lru_cache(CACHED)
def _vector(halves: Table, width: int) -> Ref:
    lanes = halves.numbers[0] << 16 | halves.numbers[1]
    known = np.flatnonzero(lanes >= 0)
    found = _periodic(lanes, known, width) or _linear(lanes, known, width)
    if found is not None:
        return found
    edge = int(known[len(known) // 2])
    low = np.arange(len(lanes)) < edge
    sides = [constant_vector(np.where(side, lanes, UNDEFINED), width) for side in (low, ~low)]
    mask = prefix_mask(int(known[len(known) // 2 - 1]) + 1, edge, width)
    return isa.select(mask, sides[0], sides[1], unsigned(width))


def _periodic(lanes: Ints, known: Ints, width: int) -> Ref | None:
    """A splat, at this width or a wider one."""
    for wide in WIDTHS[WIDTHS.index(width) :]:
        word = lanes.reshape(-1, wide // width).max(axis=0).clip(0)
        if (lanes[known] == word[known % len(word)]).all():
            return isa.splat_bits(sum(int(x) << 8 * width * i for i, x in enumerate(word)), wide)
    return None


def _bit_weights(lanes: Ints, known: Ints, modulus: int) -> list[int]:
    """What each bit of the lane number adds. A bit that shows nothing continues its neighbour."""
    weights: list[int | None] = []
    for bit in range(len(lanes).bit_length() - 1):
        pairs = known[(known >> bit & 1 == 0) & (lanes[known | 1 << bit] >= 0)]
        if len(pairs):
            weights.append(int(lanes[pairs[0] | 1 << bit] - lanes[pairs[0]]) % modulus)
        else:
            weights.append(
                None if not weights or weights[-1] is None else 2 * weights[-1] % modulus
            )
    settled = [0]
    for weight in reversed(weights):
        settled.append((0 if settled[-1] % 2 else settled[-1] // 2) if weight is None else weight)
    return settled[:0:-1]


def _linear(lanes: Ints, known: Ints, width: int) -> Ref | None:
    """A constant plus multiples of bit fields of the lane number."""
    element, modulus = unsigned(width), 1 << 8 * width
    weights = _bit_weights(lanes, known, modulus)
    sums = (known[:, None] >> np.arange(len(weights)) & 1) @ np.array(weights)
    starts = (lanes[known] - sums) % modulus
    if (starts != starts[0]).any():
        return None
    fields: list[list[int]] = []  # Each is its first bit, its end, and its weight.
    for bit, weight in enumerate(weights):
        if fields and fields[-1][1] == bit and weight == 2 * weights[bit - 1] % modulus:
            fields[-1][1] += 1
        elif weight:
            fields.append([bit, bit + 1, weight])
    start = isa.number(int(starts[0]), width)
    if fields == [[0, len(weights), 1]]:
        return isa.ramp(start, element)
    terms = []
    for first, end, weight in fields:
        term = isa.shifted(element, lane_numbers(width), -first)
        if end < len(weights):
            term = isa.binary("vand", element, term, isa.splat_bits((1 << end - first) - 1, width))
        if weight & (weight - 1) == 0:
            terms.append(isa.shifted(element, term, weight.bit_length() - 1))
        elif width > 1:
            terms.append(isa.with_scalar("vmuls", element, term, isa.number(weight, width)))
        elif weight == modulus - 1:
            terms.append(isa.binary("vsub", element, isa.ZERO, term))
        else:
            return None  # There is no 8-bit multiply.
    total = isa.balanced(lambda a, b: isa.binary("vadd", element, a, b), terms)
    return isa.with_scalar("vadds", element, total, start) if starts[0] else total
