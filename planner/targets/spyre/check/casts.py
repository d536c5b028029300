"""Holds casts between 16 and 32 bits to the device's wiring.

Indexing maps can spell any movement of lanes, but a cast has one. Emitted text in which a cast's
maps say anything else would compute one thing here and another on the device, so it faults. Values
with one element a stick have no lanes to misplace, and only those known to fill sticks are checked.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from planner.check.linalg.arrays import Array
from planner.check.linalg.named import general_form
from planner.errors import DeviceFaultError
from planner.ir import Function, Op, Value
from planner.ir.affine import AffineMap, dims_of
from planner.ir.attributes import Attributes
from planner.ir.dialects import scf
from planner.targets.spyre.check.lanes import GROUP, Hint
from planner.targets.spyre.check.numbers import float_bits
from planner.targets.spyre.read.ktdp import LOADS

Side = tuple[AffineMap, Sequence[int | None]]
_CASTS = ("cast", "spyreop.numeric_cast", "arith.extf", "arith.truncf")


def is_width_cast(op: Op) -> bool:
    return op.name in _CASTS and {float_bits(v.type) for v in op.operands + op.results} == {16, 32}


def check_casts(function: Function, wiring: Array) -> None:
    dense = {value for value in function.arguments if _fills_sticks(value, value.attributes)}
    for op in function.walk():
        if op.name in LOADS:
            if _fills_sticks(op.result, _view_attributes(function, op.operands[0])):
                dense.add(op.result)
        elif op.name in ("tt.dot", "linalg.matmul", "linalg.batch_matmul"):
            dense.update(result for result in op.results if _fills_sticks(result, {}))
        elif loop := scf.For.of(op):
            carried = zip(loop.initial, loop.carried, op.results, strict=True)
            dense.update(value for first, *later in carried if first in dense for value in later)
        elif op.name == "linalg.generic":
            if _check_generic(op, dense, wiring):
                dense.update(op.results)
        elif op.name.startswith(("arith.", "math.", "tt.trans")) and dense & {*op.operands}:
            if is_width_cast(op):
                shape = op.result.type.shape
                _check(op, [(AffineMap.identity(len(shape)), shape)] * 2, wiring)
            dense.update(op.results)


def _fills_sticks(value: Value, attributes: Attributes) -> bool:
    shape, stick = value.type.shape, Hint.written(attributes).stick
    if value.type.name != "tensor" or stick is None or not -len(shape) <= stick < len(shape):
        return False
    return 1 not in (shape[stick], shape[-1]) and attributes.get("planner.dims", (0,))[-1] != -1


def _view_attributes(function: Function, value: Value) -> Attributes:
    while (op := function.producer.get(value)) and op.operands:
        if op.name == "ktdp.construct_memory_view":
            return op.attributes
        value = op.operands[0]
    return {}


def _check_generic(op: Op, dense: set[Value], wiring: Array) -> bool:
    """Gives whether the results fill sticks."""
    repair = op.attributes.get("planner.repair")
    if repair in ("expand", "compact"):
        return bool(repair == "compact")
    form = general_form(op)
    if form is None or form.reduced or len(form.maps) != len(op.operands):
        return False
    sides = [(m, value.type.shape) for m, value in zip(form.maps, op.operands, strict=True)]
    if any(len(index_map.results) != len(shape) for index_map, shape in sides):
        return False  # Running it says what is wrong.
    inputs = [
        at
        for at, value in enumerate(op.operands[: form.inputs])
        if value in dense and _spans(form.maps[at], sides[-1])
    ]
    if any(map(is_width_cast, form.body.ops)) and repair is None:  # A repair may share the op.
        for at in inputs:
            for out in range(form.inputs, len(op.operands)):
                widths = [float_bits(op.operands[side].type) for side in (at, out)]
                if widths in ([16, 32], [32, 16]):
                    narrow, wide = (at, out) if widths[0] == 16 else (out, at)
                    _check(op, [sides[narrow], sides[wide]], wiring)
    return bool(inputs)


def _spans(index_map: AffineMap, output: Side) -> bool:
    """Whether an input varies wherever the output does. Any other may be broadcast along sticks."""
    walked = {dim for result in index_map.results for dim in dims_of(result)}
    dims = zip(output[0].picked, output[1], strict=True)
    return all(dim in walked for dim, extent in dims if dim is not None and extent != 1)


def _check(op: Op, sides: Sequence[Side], wiring: Array) -> None:
    """`sides` are the map and shape of the 16-bit operand, then of the 32-bit one."""
    extents = {
        dim: min(extent or GROUP, 2 * GROUP)
        for index_map, shape in sides
        for dim, extent in zip(index_map.picked, shape, strict=True)
        if dim is not None
    }
    points = np.indices([extents.get(dim, 1) for dim in range(sides[0][0].dims)], sparse=True)
    narrow, wide = (index_map(points) for index_map, _ in sides)
    narrow_shape, wide_shape = (shape for _, shape in sides)
    on_sticks = (narrow_shape[-1], wide_shape[-1]) == (GROUP, GROUP // 2)
    on_sticks &= any(a and b and b > a for a, b in zip(narrow_shape, wide_shape, strict=False))
    lanes, slots = (
        _positions(*side, on_sticks) for side in ((narrow, narrow_shape), (wide, wide_shape))
    )
    # The text does not say which dimension has the sticks, so any one may fit. A short one that
    # is not the last would fit any map, and counts only beside whole sticks.
    ways = [
        (*lane, *slot)
        for lane in lanes
        for slot in slots
        if on_sticks
        or (lane is lanes[-1] and slot is slots[-1])
        or (max(lane[1], slot[1]) >= GROUP and np.shape(lane[0]) == np.shape(slot[0]))
    ]
    if ways and not any(_is_wired(*way, wiring) for way in ways):
        raise DeviceFaultError(
            "this cast does not move its lanes as the device's casts do",
            op.location,
            "write the stagger in its indexing maps; --stagger gives the device another one",
        )


def _positions(
    index: Sequence[Any], shape: Sequence[int | None], on_sticks: bool
) -> list[tuple[Any, int]]:
    """The position and extent along each dimension; on device shapes, counted in lanes."""
    pairs = [(at, extent or GROUP) for at, extent in zip(index, shape, strict=True)]
    if not on_sticks:
        return pairs
    lane, lanes = pairs.pop()
    return [(stick * lanes + lane, sticks * lanes) for stick, sticks in pairs]


def _is_wired(lane: Any, lanes: int, slot: Any, slots: int, wiring: Array) -> bool:
    """A lane or slot whose partner lies beyond the tensor is padding, and may read anything."""
    wired_slot = lane - lane % GROUP + wiring[lane % GROUP]
    wired_lane = slot - slot % GROUP + np.argsort(wiring)[slot % GROUP]
    return bool(np.all((slot == wired_slot) | (wired_slot >= slots) | (wired_lane >= lanes)))
