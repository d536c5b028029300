"""Constant vectors and masks, built from a few instructions. A negative lane is "any"."""

from __future__ import annotations

import statistics
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.machine import WIDTHS, unsigned
from planner.targets.ascend.hardware.trees import OpNode, Ref
from planner.targets.ascend.layouts.lanes import CACHED, UNDEFINED, Ints, Table

_PATTERN_LENGTHS = (1, 2, 3, 4, 8, 16, 32, 64, 128)  # Each has a `PAT_VL` pattern.
# Three prefixes and their two `pxor` are as many instructions as a comparison under a mask takes.
_MOST_TOGGLES = 3
# A vector with more jumps than this is only cut in halves. Trying both cuts at every level takes
# time, and eight groups, the most that one `vcg*` reduces, have seven jumps between them.
_MOST_JUMPS = 7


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
    """The first way that fits, from the cheapest to the one that builds any mask."""
    lanes = table.numbers
    on, off = np.flatnonzero(lanes == 1), np.flatnonzero(lanes == 0)
    return (
        _patterned(on, off, width)
        or _compared(on, off, width)
        or _compared_within(lanes, width)
        or _arbitrary(lanes, width)
    )


def _patterned(on: Ints, off: Ints, width: int) -> Ref | None:
    """What one `pset` or `plt` gives, or its complement."""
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
    return None


def _compared(on: Ints, off: Ints, width: int, gate: Ref = isa.ALL) -> Ref | None:
    """A mask that repeats, by comparing each lane's place in the period with a number."""

    def places(relation: str, number: int, bits: int) -> Ref:
        # Shifting the lane number to the top leaves its place within the period.
        element, shift = unsigned(width), 8 * width - bits
        shifted = isa.shifted(element, lane_numbers(width), shift)
        return isa.compare(relation, element, shifted, isa.number(number << shift, width), gate)

    for bits in range(1, isa.lane_count(width).bit_length() - 1):
        on_at, off_at = on % (1 << bits), off % (1 << bits)
        if on_at.max() < off_at.min():
            return places("lt", int(off_at.min()), bits)
        if off_at.max() < on_at.min():
            return places("ge", int(on_at.min()), bits)
        if (on_at == on_at[0]).all() and (off_at != on_at[0]).all():
            return places("eq", int(on_at[0]), bits)
    return None


def _compared_within(lanes: Ints, width: int) -> Ref | None:
    """A mask that repeats only in some lanes: the first of some width, or else any one range."""
    if _toggles(lanes) <= _MOST_TOGGLES:
        return None
    on, off = np.flatnonzero(lanes == 1), np.flatnonzero(lanes == 0)
    spacing = next(n for n in (4, 2, 1) if width * n in WIDTHS and not (on % n).any())
    is_inside = (off < on[-1]) & (off % spacing == 0)
    gate = _patterned(on, off[~is_inside], width)
    if gate and is_inside.any() and (mask := _compared(on, off[is_inside], width, gate)):
        return mask
    inner = off[(on[0] < off) & (off < on[-1])]
    in_range = lanes.copy()
    in_range[inner] = 1
    return _compared(on, inner, width, _toggled(in_range, width))


def _arbitrary(lanes: Ints, width: int) -> Ref:
    toggled = _toggled(lanes, width)
    if _toggles(lanes) <= _MOST_TOGGLES:
        return toggled
    return min(toggled, _from_bits(lanes, width), key=_size)


def _toggles(lanes: Ints) -> int:
    """How often a mask changes between on and off."""
    return int(np.count_nonzero(np.diff(lanes[lanes >= 0])))


def _from_bits(lanes: Ints, width: int) -> Ref:
    """Any mask. Each run of 32 lanes is one number, whose bits those lanes shift to the top."""
    if width < 4:
        halves = (constant_mask(half, 2 * width) for half in np.split(lanes, 2))
        return isa.weave("dintlv", None, width, *halves)
    words = np.packbits(lanes == 1).view(">u4").tolist()
    places = constant_vector(np.arange(len(lanes)) % 32, 4)
    low, high = (isa.splat_bits(word, 4) for word in words)
    numbers = isa.select(prefix_mask(32, 32, 4), low, high, "ui32")
    shifted = isa.op("vshl", "ui32", "vcm>v", numbers, places, isa.ALL)
    return isa.compare("ge", "ui32", shifted, isa.number(1 << 31, 4))


def _toggled(lanes: Ints, width: int) -> Ref:
    """Any mask, as the xor of one prefix for each change between on and off."""
    known = np.flatnonzero(lanes >= 0)
    changes = np.flatnonzero(np.diff(lanes[known]))
    prefixes = [prefix_mask(int(known[at]) + 1, int(known[at + 1]), width) for at in changes]
    if lanes[known[-1]]:
        prefixes.append(isa.ALL)
    return isa.balanced(lambda a, b: isa.logic("pxor", width, a, b, isa.ALL), prefixes)


def constant_vector(lanes: Ints, width: int) -> Ref:
    """Each lane's bits, as an unsigned number."""
    return _vector(Table(lanes), width)


@lru_cache(CACHED)
def _vector(table: Table, width: int) -> Ref:
    """What has no formula is cut in two, in the middle or at a jump, and the sides are blended."""
    lanes = table.numbers
    known = np.flatnonzero(lanes >= 0)
    found = _periodic(lanes, known, width) or _linear(lanes, known, width)
    if found is not None:
        return found
    halves = _blended(lanes, known, len(known) // 2, width)
    jumps = _jumps(lanes[known])
    if not 0 < len(jumps) <= _MOST_JUMPS:
        return halves
    return min(halves, _blended(lanes, known, jumps[len(jumps) // 2], width), key=_size)


def _jumps(values: Ints) -> list[int]:
    """The positions whose value does not follow from the one before by the usual step."""
    steps = np.diff(values).tolist()
    usual = statistics.mode(steps)
    return [at + 1 for at, step in enumerate(steps) if step != usual]


def _blended(lanes: Ints, known: Ints, cut: int, width: int) -> Ref:
    """The first `cut` of the known lanes from one constant, and the rest from another."""
    edge = int(known[cut])
    is_low = np.arange(len(lanes)) < edge
    low, high = (constant_vector(np.where(s, lanes, UNDEFINED), width) for s in (is_low, ~is_low))
    mask = prefix_mask(int(known[cut - 1]) + 1, edge, width)
    return isa.select(mask, low, high, unsigned(width))


def _size(constant: Ref) -> int:
    """How many instructions build it."""
    nodes, pending = set(), [constant]
    while pending:
        if isinstance(node := pending.pop(), OpNode) and node not in nodes:
            nodes.add(node)
            pending += node.operands
    return len(nodes)


def _periodic(lanes: Ints, known: Ints, width: int) -> Ref | None:
    """A splat, at this width or a wider one."""
    for wide in WIDTHS[WIDTHS.index(width) :]:
        word = lanes.reshape(-1, wide // width).max(axis=0).clip(0)
        if (lanes[known] == word[known % len(word)]).all():
            return isa.splat_bits(sum(int(x) << 8 * width * i for i, x in enumerate(word)), wide)
    return None


def _bit_weights(lanes: Ints, known: Ints, modulus: int) -> list[int]:
    """What each bit of the lane number adds: 1, 2, 4, ... for a ramp.

    Where no two known lanes differ in a bit alone, any weight would do. It then continues its
    neighbour's, so that both fall in one bit field.
    """
    weights: list[int | None] = []
    below = None
    for bit in range(len(lanes).bit_length() - 1):
        flag = 1 << bit
        without = known[(known & flag == 0) & (lanes[known | flag] >= 0)]
        if len(without):
            below = int(lanes[without[0] | flag] - lanes[without[0]]) % modulus
        elif below is not None:
            below = 2 * below % modulus
        weights.append(below)
    settled, above = [], 0
    for weight in reversed(weights):  # Only the lowest bits can still be open.
        if weight is None:
            weight = 0 if above % 2 else above // 2
        settled.append(weight)
        above = weight
    return settled[::-1]


class _BitField(NamedTuple):
    """The bits of the lane number from `first` up to `end`, as a number, times `weight`."""

    first: int
    end: int
    weight: int


def _bit_fields(weights: list[int], modulus: int) -> list[_BitField]:
    """A bit that weighs twice the one below it belongs to the same field."""
    fields: list[_BitField] = []
    for bit, weight in enumerate(weights):
        if fields and fields[-1].end == bit and weight == 2 * weights[bit - 1] % modulus:
            fields[-1] = fields[-1]._replace(end=bit + 1)
        elif weight:
            fields.append(_BitField(bit, bit + 1, weight))
    return fields


def _linear(lanes: Ints, known: Ints, width: int) -> Ref | None:
    """A constant plus multiples of bit fields of the lane number."""
    element, modulus = unsigned(width), 1 << 8 * width
    weights = _bit_weights(lanes, known, modulus)
    bits = (known[:, None] >> np.arange(len(weights))) & 1
    starts = (lanes[known] - bits @ np.array(weights)) % modulus
    if (starts != starts[0]).any():
        return None
    fields = _bit_fields(weights, modulus)
    start = isa.number(int(starts[0]), width)
    if fields == [_BitField(0, len(weights), 1)]:
        return isa.ramp(start, element)
    terms = []
    for first, end, weight in fields:
        term = isa.shifted(element, lane_numbers(width), -first)
        if end < len(weights):
            ones = (1 << (end - first)) - 1
            term = isa.binary("vand", element, term, isa.splat_bits(ones, width))
        if weight.bit_count() == 1:
            terms.append(isa.shifted(element, term, weight.bit_length() - 1))
        elif width > 1:
            terms.append(isa.with_scalar("vmuls", element, term, isa.number(weight, width)))
        elif weight == modulus - 1:
            terms.append(isa.binary("vsub", element, isa.ZERO, term))
        else:
            return None  # There is no 8-bit multiply.
    total = isa.balanced(lambda a, b: isa.binary("vadd", element, a, b), terms)
    return isa.with_scalar("vadds", element, total, start) if starts[0] else total
