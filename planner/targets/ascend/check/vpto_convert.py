"""VPTO's instructions whose lanes change their type. Inactive lanes become 0."""

from __future__ import annotations

from typing import Any

import numpy as np

from planner.check.arith import Action
from planner.errors import InputError
from planner.ir import Op
from planner.targets.ascend.check import cells, lanewise
from planner.targets.ascend.check.cells import REGISTER, Cells
from planner.targets.ascend.check.core import Core, fault
from planner.targets.ascend.check.lanewise import Formula
from planner.targets.ascend.check.meanings import FLOATS, formula_of
from planner.targets.ascend.check.numbers import ELEMENTS, element_of
from planner.targets.ascend.check.predicates import active
from planner.targets.ascend.check.syntax import defines, require_masks
from planner.targets.ascend.check.vpto_lanewise import register_element
from planner.targets.ascend.read.words import mode

_PARTS = {2: ("EVEN", "ODD"), 4: ("P0", "P1", "P2", "P3")}
_FLOAT8 = "f8E4M3FN f8E5M2 hif8"
# The conversions that exist, by the attributes that each must have.
_CONVERSIONS = {
    (source, result): attributes.split()
    for sources, results, attributes in (
        (f"f16 bf16 {_FLOAT8}", "f32", ""),
        ("f4E2M1x2 f4E1M2x2", "bf16", ""),
        ("ui8", "ui16 ui32 f16", ""),
        ("si8", "si16 si32 f16", ""),
        ("ui16", "ui32", ""),
        ("si16", "si32 ui32 f32", ""),
        ("f16", "si32 bf16", "rnd"),
        ("si16", "f16", "rnd"),
        ("si32", "f32", "rnd"),
        ("bf16", "f4E2M1x2 f4E1M2x2", "rnd"),
        ("ui16 si16", "ui8", "sat"),
        ("ui32 si32", "ui8 ui16 si16", "sat"),
        ("f32", f"f16 bf16 si16 si32 {_FLOAT8}", "rnd sat"),
        ("f16", f"si16 si8 ui8 {_FLOAT8}", "rnd sat"),
        ("bf16", "f16 si32 f8E4M3FN f8E5M2", "rnd sat"),
    )
    for source in sources.split()
    for result in results.split()
}


def _resized(op: Op, formula: Formula, mask_width: int) -> Action:
    """Widening reads every k-th lane from `part` on; narrowing writes those and zeroes the rest."""
    source, result = formula.sources[0].width, formula.result.width
    ratio = max(source, result) // min(source, result)
    part = _PARTS[ratio].index(mode(op, "part", _PARTS[ratio])) if ratio > 1 else 0
    chosen = slice(part, None, ratio)
    require_masks(op, mask_width)

    def step(*operands: Any) -> Cells:
        inputs = [
            value.reshape(-1, source) if np.ndim(value) else cells.of_scalar(value, element)
            for value, element in zip(operands[:-1], formula.sources, strict=False)
        ]
        mask = active(operands[-1], source)
        if result >= source:
            return cells.select(mask[chosen], formula(*(lanes[chosen] for lanes in inputs)))
        register = np.zeros((REGISTER // result, result), np.uint32)
        register[chosen] = cells.select(mask, formula(*inputs))
        return register

    return step


@defines("vcvt", "v m -> v")
def _convert(core: Core, op: Op) -> Action:
    source, result = element_of(op.operands[0].type), element_of(op.result.type)
    needed = _CONVERSIONS.get((source.name, result.name))
    if needed is None:
        raise fault(op, f"cannot convert {source} to {result} on the A5")
    needed = [*needed, "part"] if source.width != result.width else needed
    if sorted(needed) != sorted(op.attributes.keys() & {"rnd", "sat", "part"}):
        message = f"{op.name} from {source} to {result} takes {', '.join(needed) or 'no attribute'}"
        raise InputError(message, op.location)
    rounding = mode(op, "rnd", tuple("RAFCZOH"), "R")
    saturate = mode(op, "sat", ("SAT", "NOSAT"), "NOSAT") == "SAT"
    saturate |= (source.name, result.name) == ("si16", "ui32")
    mask_width = source.width
    if "f4" in source.name + result.name:  # Two bf16 make one lane, which obeys the first's bit.
        source, result = (ELEMENTS["bf16x2"] if e.name == "bf16" else e for e in (source, result))
    return _resized(op, lanewise.conversion(source, result, rounding, saturate), mask_width)


@defines("vmulscvt", "v s m -> v")
def _scale_and_narrow(core: Core, op: Op) -> Action:
    f32, f16 = lanewise.F32, ELEMENTS["f16"]
    if (element_of(op.operands[0].type), element_of(op.result.type)) != (f32, f16):
        raise fault(op, "only turns f32 into f16")
    rounding = mode(op, "rnd", ("A",))
    product = Formula("mul", lambda a, b: f32.rounded(a * b), (f32, f32), f16, rounding)
    return _resized(op, product, f32.width)


@defines("vexpdif", "v v m -> v")
def _exponential_of_difference(core: Core, op: Op) -> Action:
    formula = formula_of("expdif", register_element(op, FLOATS))
    assert formula is not None, "it exists for every float"
    return _resized(op, formula, formula.sources[0].width)
