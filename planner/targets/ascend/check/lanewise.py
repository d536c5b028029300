"""Functions of lanes, with the poison that they pass on. `meanings.py` says which op is which.

Both executors use this; which lanes meet is each one's own business.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from planner.check.arith import RELATIONS, maximum, minimum
from planner.targets.ascend.check import cells
from planner.targets.ascend.check.cells import POISON, Cells
from planner.targets.ascend.check.numbers import ELEMENTS, Array, Element, integer

Function = Callable[..., Any]
F32, BYTE = ELEMENTS["f32"], integer(1)
_INTEGER_FOLDS: dict[str, np.ufunc] = {"add": np.add, "max": np.maximum, "min": np.minimum}
_FLOAT_FOLDS: dict[str, Function] = {"add": np.add, "max": maximum, "min": minimum}


def whole_lane(formula: Formula, *operands: Cells) -> Cells:
    return reduce(np.bitwise_or, map(cells.lane_poison, operands))


def upwards(formula: Formula, *operands: Cells) -> Cells:
    """A byte of an integer sum, product or truncation depends on no higher byte."""
    poison = np.maximum.accumulate(reduce(np.bitwise_or, operands) & POISON, axis=-1)
    return poison.take(range(formula.result.width), axis=-1, mode="clip")


def bit_by_bit(formula: Formula, *operands: Cells) -> Cells:
    """A bit is defined if it is the same whichever way the undefined bits fall."""
    unknown = [cells.undefined_bits(operand) for operand in operands]
    if formula.kind in ("xor", "not"):
        return cells.poison_in(reduce(np.bitwise_or, unknown))
    low = formula.exact(*(lanes & ~bits for lanes, bits in zip(operands, unknown, strict=True)))
    high = formula.exact(*map(np.bitwise_or, operands, unknown))
    if formula.is_shift:
        return cells.poison_in(low ^ high | (cells.lane_poison(operands[1]) >> 31) * 255)
    return cells.poison_in(low ^ high)


@dataclass(frozen=True, eq=False)
class Formula:
    """A function of lanes. An operand of one lane stands for a splat.

    `spread` gives the poison that undefined operands leave in the result.
    """

    kind: str
    function: Function
    sources: tuple[Element, ...]
    result: Element
    rounding: str = "R"
    saturate: bool = False
    spread: Function = whole_lane
    is_shift: bool = False
    is_transcendental: bool = False

    def __call__(self, *operands: Cells) -> Cells:
        result = self.exact(*operands)
        if not all(map(cells.is_plain, operands)):
            result |= self.spread(self, *operands)
        if self.is_shift:  # A negative count is undefined.
            result |= (operands[1][:, -1:] & 128) << 24
        return result

    def exact(self, *operands: Cells) -> Cells:
        return self.of_numbers(*map(cells.to_numbers, operands, self.sources))

    def of_numbers(self, *numbers: Array) -> Cells:
        result = self.result.encode(self.function(*numbers), self.rounding, self.saturate)
        return cells.of_bytes(result)


def comparison(predicate: str, element: Element) -> Formula:
    function = RELATIONS.get(predicate, lambda a, b: (a < b) | (a > b))
    return Formula("cmp", function, (element, element), BYTE)


def conversion(source: Element, result: Element, rounding: str, saturate: bool) -> Formula:
    truncates = not (source.is_float or result.is_float or saturate or result.width > source.width)
    spread = upwards if truncates else whole_lane
    return Formula("convert", np.positive, (source,), result, rounding, saturate, spread)


def high_product(element: Element) -> Formula:
    return Formula("mulhi", lambda a, b: a * b >> 8 * element.width, (element, element), element)


def sum_and_carry(width: int) -> tuple[Formula, Formula]:
    """Both take two lanes and a carry."""
    sources = (integer(width), integer(width), BYTE)
    return (
        Formula("addc", lambda a, b, c: a + b + c, sources, sources[0]),
        Formula("carry", lambda a, b, c: a + b + c >> 8 * width, sources, BYTE),
    )


def neutral(kind: str, element: Element) -> Cells:
    """What an inactive lane counts as in a reduction by `add`, `max` or `min`."""
    low, high = element.extremes
    return cells.of_numbers({"add": 0, "max": low, "min": high}[kind], element)


def fold(kind: str, rows: Array, element: Element) -> Array:
    """Reduce each row of numbers. Floats add as a balanced tree that rounds at every level."""
    if not element.is_float:
        return _INTEGER_FOLDS[kind].reduce(rows, axis=1)
    while rows.shape[1] > 1:
        pairs = _FLOAT_FOLDS[kind](rows[:, 0:-1:2], rows[:, 1::2])
        if kind == "add":
            pairs = pairs.astype(element.dtype).astype(np.float64)
        rows = np.concatenate([pairs, rows[:, -1:]], axis=1) if rows.shape[1] % 2 else pairs
    return rows[:, 0]


def reduction(kind: str, lanes: Cells, groups: int, source: Element, result: Element) -> Cells:
    """One lane for each group. The caller has made the inactive lanes neutral."""
    totals = fold(kind, cells.to_numbers(lanes, source).reshape(groups, -1), source)
    return cells.of_numbers(totals, result) | cells.lane_poison(lanes.reshape(groups, -1))


def histogram(total: Cells, data: Cells, mask: Cells, first_bin: int, cumulative: bool) -> Cells:
    active = data[cells.may_be_on(mask), 0]
    counts = np.bincount(cells.to_bytes(active), minlength=256)
    counts = (np.cumsum(counts) if cumulative else counts)[first_bin : first_bin + len(total)]
    element = integer(total.shape[-1])
    result = cells.of_numbers(cells.to_numbers(total, element)[:, 0] + counts, element)
    unknown = (active.max(initial=0) | mask.max()) & POISON
    return result | cells.lane_poison(total) | unknown
