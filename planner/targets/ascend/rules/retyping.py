"""The source's changes of element type, as the casts, clamps and views that the hardware can do."""

from __future__ import annotations

from collections.abc import Sequence

from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.hardware.machine import integer, is_integer, width_of
from planner.targets.ascend.read.vmi import Vmi, element_of
from planner.targets.ascend.rules.arithmetic import Operation
from planner.targets.ascend.rules.casts import converted, hardware_modes
from planner.targets.ascend.rules.lanewise import apply, blended
from planner.targets.ascend.rules.moves import dealt, reinterpreted, woven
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


def _rounded(program: VectorProgram, vmi: Vmi, result: str, mask: Datum | None) -> Datum:
    """Floats that no `vcvt` connects go through f32, which is exact, so they round once."""
    datum = program[vmi.inputs[0]]
    source = datum.element or ""
    are_floats = not (is_integer(source) or is_integer(result))
    has_detour = hardware_modes(source, "f32") and hardware_modes("f32", result)
    if are_floats and has_detour and source != result and not hardware_modes(source, result):
        datum, mask = converted(program, datum, "f32", mask=mask), None
    return converted(
        program,
        datum,
        result,
        signed=vmi.signed,
        rounding=vmi.rounding,
        saturate=vmi.saturate,
        mask=mask,
    )


def _convert(program: VectorProgram, vmi: Vmi) -> list[Datum]:
    datum, result = program[vmi.inputs[0]], element_of(vmi.op.result).name
    mask = program.mask(vmi.mask)
    if result.startswith("i"):
        result = integer(width_of(result), vmi.signed_result)
    if not (is_integer(datum.element or "") and is_integer(result)):
        return [_rounded(program, vmi, result, mask)]
    if vmi.saturate:
        return [blended(program, mask, _saturated(program, datum, vmi.signed, result), None)]
    if width_of(result) == datum.width:
        return [blended(program, mask, resized(program, datum, result), None)]
    return [converted(program, datum, result, signed=vmi.signed, mask=mask)]


def _deinterleave_convert(program: VectorProgram, vmi: Vmi) -> Sequence[Datum]:
    return dealt(program, converted(program, program[vmi.inputs[0]], "f32"), 2)


def _unzip(program: VectorProgram, vmi: Vmi) -> Sequence[Datum]:
    halves = reinterpreted(program, program[vmi.inputs[0]], element_of(vmi.op.result).name)
    return dealt(program, halves, 2)


def _zip(program: VectorProgram, vmi: Vmi) -> Sequence[Datum]:
    halves = woven(program, [program[half] for half in vmi.inputs])
    return [reinterpreted(program, halves, element_of(vmi.op.result).name)]


RULES = {
    "convert": _convert,
    "deinterleave_convert": _deinterleave_convert,
    "unzip": _unzip,
    "zip": _zip,
}
