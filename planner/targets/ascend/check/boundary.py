"""Vectors and masks at a function's boundary, where one logical value is a list of registers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from planner.errors import InputError, MismatchError
from planner.ir import Function, Type
from planner.targets.ascend.check.cells import BLOCK, REGISTER
from planner.targets.ascend.check.memory import junk
from planner.targets.ascend.check.numbers import Array, element_of
from planner.targets.ascend.check.syntax import kind_of
from planner.targets.ascend.read.layouts import layout_settings, written_layout
from planner.targets.ascend.read.vmi import is_mask, is_planned
from planner.targets.ascend.read.vpto import MASK_WIDTHS, written_mask_width

_CONVENTION = "a boundary is contiguous, unless the source writes a layout in its type"


def positions(lanes: int, width: int, layout: dict[str, int]) -> Array:
    """Each logical lane's physical lane, counting on from one register to the next."""
    lane, stride, per_register = np.arange(lanes), layout.get("lane_stride", 1), REGISTER // width
    if "num_groups" in layout:
        register, slot = np.divmod(lane, layout.get("slots", 1))
        return register * per_register + slot * stride
    parts = layout.get("deinterleaved") or layout.get("block_deinterleaved", 1)
    run = BLOCK // width if "block_deinterleaved" in layout else 1
    physical, start = np.zeros(lanes, np.int64), 0
    for part in range(parts):
        members = lane[lane // run % parts == part]
        if len(members):
            physical[members] = start + np.arange(len(members)) * stride
            start = (physical[members[-1]] // per_register + 1) * per_register
    return physical


@dataclass(frozen=True)
class _Slot:
    """A source value is `count` emitted ones. `where` has the cells of each lane among them."""

    count: int = 1
    where: Array | None = None
    is_mask: bool = False


def _slot(source: Type, first: Type | None, chosen: str, function: Function) -> _Slot:
    if not is_planned(source) or first is None or is_planned(first):
        return _Slot()
    layout = layout_settings(written_layout(source) or chosen or "contiguous", function.location)
    if is_mask(source):
        own = MASK_WIDTHS.get(str(source.element), 1)
        physical, stride = written_mask_width(first) or 1, layout.get("lane_stride", 1)
        width = own if own * stride > physical and stride > 1 else max(1, physical // stride)
    else:
        width = element_of(source).width
    starts = positions(source.size or 0, width, layout) * width
    where = starts[:, None] + np.arange(1 if is_mask(source) else width)
    return _Slot(int(where.max()) // REGISTER + 1, where, is_mask(source))


def _slots(
    source: Sequence[Type], emitted: Sequence[Type], function: Function, side: str
) -> list[_Slot]:
    chosen = function.attributes.get(f"planner.{side}_layouts", ("",) * len(source))
    if not isinstance(chosen, tuple) or len(chosen) != len(source):
        raise InputError(f"planner.{side}_layouts needs {len(source)} strings", function.location)
    slots, expected = [], ""
    for type_, layout in zip(source, chosen, strict=True):
        first = emitted[len(expected)] if len(expected) < len(emitted) else None
        slots.append(slot := _slot(type_, first, str(layout), function))
        if slot.where is None:
            expected += kind_of(type_)
        else:
            expected += ("m" if slot.is_mask else "v") * slot.count
    if expected != "".join(map(kind_of, emitted)):
        raise MismatchError(
            f"the {side}s of @{function.name} are ({', '.join(map(str, emitted))}), "
            f"which do not stand for the source's ({', '.join(map(str, source))})",
            function.location,
            _CONVENTION,
        )
    return slots


class Boundary:
    """Translates between a source function's values and its emitted twin's."""

    def __init__(self, source: Function, emitted: Function) -> None:
        ours, theirs = ([value.type for value in f.arguments] for f in (source, emitted))
        self._arguments = _slots(ours, theirs, emitted, "argument")
        self._results = _slots(source.result_types, emitted.result_types, emitted, "result")
        has_layouts = any(slot.where is not None for slot in (*self._arguments, *self._results))
        self.hint = _CONVENTION if has_layouts else None

    def registers(self, arguments: Sequence[Any]) -> list[Any]:
        """Whatever holds no logical lane is poison."""
        physical = []
        for slot, argument in zip(self._arguments, arguments, strict=True):
            if slot.where is None:
                physical.append(argument)
                continue
            registers = junk(slot.count * REGISTER)
            if slot.is_mask:
                registers &= ~np.uint32(0xFE)
            registers[slot.where] = argument
            physical += list(registers.reshape(slot.count, REGISTER))
        return physical

    def lanes(self, results: Sequence[Any]) -> list[Any]:
        logical, at = [], 0
        for slot in self._results:
            mine, at = results[at : at + slot.count], at + slot.count
            whole = slot.where is None
            logical.append(mine[0] if whole else np.concatenate(mine, axis=None)[slot.where])
        return logical

    def emitted_result(self, result: int, lane: int) -> int:
        """The number of the emitted result that holds a lane."""
        slot = self._results[result]
        own = 0 if slot.where is None else int(slot.where[lane, 0]) // REGISTER
        return sum(earlier.count for earlier in self._results[:result]) + own
