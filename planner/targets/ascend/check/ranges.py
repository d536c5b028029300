"""The results that a source kernel leaves open, as a range of values for each lane.

A float sum under `reassoc` may be added in any order, so its lane holds every value from the
exact sum less the worst rounding error to the sum plus it. A sum that is exact in every order has
no range. Later ops carry the range on: each is monotonic on either side of zero, and so is
rounding, so its result lies between its results at the operands' ends. A range that rounds to a
single f8 value is thus exact again. Where no range can be given (the bits of an open value, a
comparison that could go either way) the lane is poison, and another draw has to check it.

The payload of a NaN is open in the same way: its range is from NaN to NaN.
"""

from __future__ import annotations

import math
from functools import reduce

import numpy as np

from planner.check.arith import maximum, minimum
from planner.targets.ascend.check import cells, lanewise
from planner.targets.ascend.check.cells import POISON, Cells
from planner.targets.ascend.check.lanewise import Formula
from planner.targets.ascend.check.numbers import ELEMENTS, Array, Element

_TAGS = {element: np.uint32(number << 24) for number, element in enumerate(ELEMENTS.values(), 1)}
_TAG_BITS = np.uint32(0x7F << 24)


def settle(lanes: Cells, element: Element | None) -> Cells:
    """Read lanes as `element`. A range of any other type, or over part of a lane, says nothing."""
    if cells.is_plain(lanes):
        return lanes
    tags = lanes & _TAG_BITS
    sound = (tags == _TAGS[element]).all(axis=-1, keepdims=True) if element else False
    return np.where(sound | (tags == 0), lanes, lanes & 255 | POISON)


def ends(lanes: Cells, element: Element) -> tuple[Array, Array]:
    has_range = (lanes & _TAG_BITS) != 0
    low, high = (cells.to_numbers(np.where(has_range, lanes >> s, lanes), element) for s in (8, 16))
    return low, high


def _has_range(lanes: Cells) -> Array:
    return (lanes[..., :1] & _TAG_BITS) != 0


def _spanning(lanes: Cells, samples: Array, element: Element) -> Cells:
    """Give each lane the range of its samples, which lie along the first axis."""
    if element.is_float:
        low, high = reduce(minimum, samples), reduce(maximum, samples)
    else:
        low, high = samples.min(axis=0), samples.max(axis=0)
    nans = np.isnan(samples)
    unbounded = (nans.any(axis=0) & ~nans.all(axis=0)).any(axis=-1, keepdims=True)
    lows, highs = (cells.of_bytes(element.encode(end)) for end in (low, high))
    is_open = ((lows != highs) | nans.any(axis=(0, -1))[:, None]).any(axis=-1, keepdims=True)
    ranged: Cells = lanes | (lows << 8 | highs << 16 | _TAGS[element]) * is_open
    return ranged | unbounded * POISON


def _corners(operands: list[Cells], formula: Formula) -> list[Array]:
    """Each operand's ends, and the number between them nearest to 0, along an axis of its own."""
    corners = []
    for axis, (operand, element) in enumerate(zip(operands, formula.sources, strict=False)):
        if _has_range(operand).any():
            low, high = ends(operand, element)
            points = np.stack([low, high, np.where((low < 0) & (high > 0), 0, low)])
        else:
            points = cells.to_numbers(operand, element)[None]
        corners.append(points.reshape(len(points), *[1] * axis, *points.shape[1:]))
    return corners


def apply(formula: Formula, operands: list[Cells], last_place: bool) -> Cells:
    """The formula's result with its range. `last_place` opens a transcendental one by an ulp."""
    element = formula.result
    wraps = not element.is_float and not formula.saturate
    monotonic = formula.sources[0].is_float or formula.kind in ("convert", "max", "min")
    is_plain = all(map(cells.is_plain, operands))
    if not is_plain:
        readings = formula.sources if monotonic else (None,) * len(operands)
        operands = [settle(*pair) for pair in zip(operands, readings, strict=False)]
    result = formula.exact(*operands) if is_plain and monotonic else formula(*operands)
    approximate = last_place and formula.is_transcendental
    is_open = not is_plain and any(_has_range(operand).any() for operand in operands)
    if not (is_open or approximate or formula.kind == "prelu"):
        has_nan = element.is_float and np.isnan(numbers := cells.to_numbers(result, element)).any()
        return _spanning(result, numbers[None], element) if has_nan else result
    corners = _corners(operands, formula)
    samples = cells.to_numbers(formula.of_numbers(*corners), element)
    samples = samples.reshape(-1, *samples.shape[-2:])
    if formula.kind == "cmp":
        (a, b), (c, d) = map(ends, operands, formula.sources)
        undecided = (a <= d) & (c <= b) & ((a < b) | (c < d))
        return result | undecided * POISON
    if formula.kind == "convert" and wraps:
        low, high = ends(operands[0], formula.sources[0])
        least, greatest = element.extremes
        may_wrap = (low < high) & ((low < least) | (high > greatest))
        result |= may_wrap * POISON
    elif formula.kind == "div":
        low, high = ends(operands[1], formula.sources[1])
        result |= (np.signbit(low) & ~np.signbit(high)) * POISON
    elif formula.kind == "prelu":  # The manuals differ on which arm takes a zero.
        first = cells.to_numbers(operands[0], element)
        samples = np.concatenate([samples, np.where(first == 0, first, samples[0])[None]])
    elif approximate:
        native = samples.astype(element.dtype)
        towards = [np.nextafter(native, element.dtype.type(end)) for end in element.extremes]
        samples = np.concatenate(towards).astype(np.float64)
    return _spanning(result, samples, element)


def _quantum(numbers: Array) -> Array:
    """The value of the lowest set bit of each number; infinite for 0."""
    fraction, exponent = np.frexp(numbers)
    significand = np.ldexp(fraction, 53).astype(np.int64)
    lowest = np.ldexp((significand & -significand).astype(np.float64), exponent - 53)
    return np.where(numbers == 0, np.inf, lowest)


def _sum_ends(low: Array, high: Array, element: Element) -> list[Array]:
    """Bounds on each row's sum, by any tree of up to twice the balanced depth plus one level for
    each register that the row fills."""
    finite = np.nan_to_num(np.maximum(abs(low), abs(high)), posinf=0)
    size, terms = finite.sum(axis=1), low.shape[1]
    fits_the_significand = size <= _quantum(finite).min(axis=1) * 2**element.precision
    exact = (low == high).all(axis=1) & fits_the_significand
    registers = math.ceil(terms * element.width / cells.REGISTER)
    depth = np.minimum((finite != 0).sum(axis=1) - 1, 2 * math.log2(terms) + registers).clip(0)
    error = np.where(exact, 0, size * ((1 + 2.0**-element.precision) ** depth - 1))
    bottom, top = low.sum(axis=1) - error, high.sum(axis=1) + error
    # Inactive lanes and gaps add +0, so a sum of -0 alone may have either sign.
    bottom = np.where(np.signbit(low).all(axis=1), -abs(bottom), bottom)
    overflows = np.isinf(element.rounded((size + error)[:, None]))[:, 0] & ~np.isnan(top)
    bottom, top = (element.rounded(end[:, None])[:, 0] for end in (bottom, top))
    return [bottom, top, np.where(overflows, np.nan, top)]


def reduction(kind: str, lanes: Cells, groups: int, element: Element) -> Cells:
    """As `lanewise.reduction`, with the range of each result."""
    lanes = settle(lanes, element if element.is_float else None)
    result = lanewise.reduction(kind, lanes, groups, element, element)
    if not element.is_float:
        return result
    low, high = (end.reshape(groups, -1) for end in ends(lanes, element))
    own = cells.to_numbers(result, element)[:, 0]
    if kind == "add":
        samples = [own, *_sum_ends(low, high, element)]
    elif cells.is_plain(lanes) and not np.isnan(own).any():
        return result
    else:
        samples = [lanewise.fold(kind, end, element) for end in (low, high)]
    return _spanning(result, np.stack(samples)[..., None], element)


def admits(expected: Cells, actual: Cells) -> Array:
    """For each of a run of cells, whether it is part of a lane whose range holds the actual one."""
    inside = np.zeros(len(expected), bool)
    tags = expected & (_TAG_BITS | POISON)
    for element, tag in _TAGS.items():
        at: Array = np.flatnonzero(tags == tag)
        if len(at) and not len(at) % element.width:
            at = at.reshape(-1, element.width)
            (low, high), got = ends(expected[at], element), cells.to_numbers(actual[at], element)
            holds = ((low <= got) & (got <= high)) | (np.isnan(low) & np.isnan(got))
            inside[at] = holds.all(axis=1, keepdims=True) & (cells.lane_poison(actual[at]) == 0)
    return inside


def element_with_range(cell: int) -> Element | None:
    return next((e for e, tag in _TAGS.items() if cell & (_TAG_BITS | POISON) == tag), None)
