"""The source's changes of element type, as the casts, clamps and views that the hardware can do."""

from __future__ import annotations

from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.hardware.machine import integer, is_integer, width_of
from planner.targets.ascend.read.vmi import Vmi, element_of
from planner.targets.ascend.rules.arithmetic import Operation
from planner.targets.ascend.rules.casts import converted, hardware_modes
from planner.targets.ascend.rules.lanewise import apply
from planner.targets.ascend.rules.moves import reinterpreted
from planner.targets.ascend.rules.program import VectorProgram


def resized(program: VectorProgram, datum: Datum, element: str, *, signed: bool = False) -> Datum:
    """An integer extended or truncated to another's width."""
    if width_of(element) == datum.width:
        return datum if datum.element == element else reinterpreted(program, datum, element)
    return converted(program, datum, element, signed=signed)


def _range(element: str) -> tuple[int, int]:
    count = 1 << 8 * width_of(element)
    return (-count // 2, count // 2 - 1) if element.startswith("s") else (0, count - 1)


def _saturated(program: VectorProgram, datum: Datum, signed: bool, result: str) -> Datum:
    source = integer(datum.width, signed)
    if width_of(result) < datum.width and hardware_modes(source, result):
        return converted(program, datum, result, signed=signed, saturate=True)
    (low, high), (floor, ceiling) = _range(source), _range(result)
    for kind, bound, bites in (("max", floor, floor > low), ("min", ceiling, ceiling < high)):
        if bites:
            limit = program.integer_splat(bound, datum.lanes, source)
            (datum,) = apply(program, Operation(kind, source, signed), [datum, limit])
    return resized(program, datum, result, signed=signed)


def _convert(program: VectorProgram, vmi: Vmi) -> list[Datum]:
    datum, result = program[vmi.inputs[0]], element_of(vmi.op.result).name
    if result.startswith("i"):
        result = integer(width_of(result), vmi.op.name.endswith("fptosi"))
    if not (is_integer(datum.element or "") and is_integer(result)):
        signed, rounding, saturate = vmi.signed, vmi.rounding, vmi.saturate
        return [
            converted(program, datum, result, signed=signed, rounding=rounding, saturate=saturate)
        ]
    if vmi.saturate:
        return [_saturated(program, datum, vmi.signed, result)]
    return [resized(program, datum, result, signed=vmi.signed)]


RULES = {"convert": _convert}
