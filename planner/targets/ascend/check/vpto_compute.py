"""VPTO's instructions from registers to registers. Inactive lanes become 0."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from planner.check.arith import RELATIONS, Action
from planner.check.interpreter import results_of
from planner.errors import InputError
from planner.ir import Op
from planner.targets.ascend.check import cells, lanewise
from planner.targets.ascend.check.cells import BLOCK, REGISTER, Cells
from planner.targets.ascend.check.core import Core, fault
from planner.targets.ascend.check.lanewise import Formula
from planner.targets.ascend.check.numbers import ELEMENTS, Element, element_of, integer, to_whole
from planner.targets.ascend.check.predicates import HALVES, active, predicate_of, shuffle_pair
from planner.targets.ascend.check.syntax import (
    common_element,
    defines,
    kind_of,
    mnemonic,
    require_masks,
    token,
)

_INTEGERS, _WIDE_INTEGERS, _FLOATS = "i8 i16 i32", "i16 i32", "f16 f32"
# The element types that the hardware has each instruction for.
_TYPES = {
    name: types.split()
    for names, types in {
        "vadd vsub vmax vmin vadds vmaxs vmins vcmp vcmps": f"{_INTEGERS} {_FLOATS} bf16",
        "vmul vmuls vmula": f"{_WIDE_INTEGERS} {_FLOATS} bf16",
        "vdiv vcadd vcmax vcmin vcgadd vcgmax vcgmin": f"{_WIDE_INTEGERS} {_FLOATS}",
        "vshl vshr vshls vshrs": _INTEGERS,
        "vabs vneg vci": f"{_INTEGERS} {_FLOATS}",
        "vrelu": f"i32 {_FLOATS}",
        "vexp vln vsqrt vaxpy vlrelu vprelu vexpdif": _FLOATS,
        "vmadd vtrc": f"{_FLOATS} bf16",
        "vmull vaddc vaddcs vsubc vsubcs": "i32",
    }.items()
    for name in names.split()
}
_KINDS = {"vmula": "fma", "vmadd": "fma", "vaxpy": "fma", "vlrelu": "leaky", "vprelu": "leaky"}
_ORDERS = {"vmadd": (2, 0, 1), "vaxpy": (1, 0, 2)}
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
        ("f16", "si32", "rnd"),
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


def _element(op: Op, *, masked: bool = True) -> Element:
    """The element type of the op's register operands, which the hardware must have it for."""
    registers = [v for v in op.operands or op.results if kind_of(v.type) == "v"] or [op.result]
    element = common_element(op, *registers)
    types = _TYPES.get(mnemonic(op))
    if types and (element.name if element.is_float else element.name[1:]) not in types:
        raise fault(op, f"does not exist for {element} on the A5", f"it takes {', '.join(types)}")
    if masked:
        require_masks(op, element.width)
    return element


def _lanewise(op: Op, *formulas: Formula) -> Action:
    """The mask is the last operand. A scalar stands for a splat, and a predicate for a carry."""
    width = formulas[0].sources[0].width
    kinds = [kind_of(value.type) for value in op.operands[:-1]]
    order = _ORDERS.get(mnemonic(op), range(len(kinds)))
    gives_predicate = [kind_of(result.type) == "m" for result in op.results]

    def lanes(value: Any, kind: str, element: Element) -> Cells:
        if kind == "v":
            return value.reshape(-1, width)
        if kind == "m":
            return active(value, width)
        if formulas[0].kind in ("shl", "shr"):
            value = max(-1, min(value, 64))
        return cells.of_scalar(value, element)

    def step(*operands: Any) -> Any:
        sources = formulas[0].sources
        inputs = [lanes(operands[at], kinds[at], e) for at, e in zip(order, sources, strict=False)]
        mask = active(operands[-1], width)
        results = [cells.select(mask, formula(*inputs)) for formula in formulas]
        pairs = zip(results, gives_predicate, strict=True)
        return results_of(op, [predicate_of(r) if is_mask else r for r, is_mask in pairs])

    return step


@defines("vadd vsub vmul vdiv vmax vmin vand vor vxor vshl vshr vprelu", "v v m -> v")
@defines("vadds vmuls vmaxs vmins vlrelu", "v s m -> v")
@defines("vshls vshrs", "v n m -> v")
@defines("vabs vneg vrelu vexp vln vsqrt vnot", "v m -> v")
@defines("vmula vmadd", "v v v m -> v")
@defines("vaxpy", "v v s m -> v")
def _arithmetic(core: Core, op: Op) -> Action:
    name = mnemonic(op)
    kind = _KINDS.get(name) or (name[1:] if name == "vabs" else name[1:].removesuffix("s"))
    common_element(op, op.operands[0], op.result)
    formula = lanewise.arithmetic(kind, _element(op))
    assert formula is not None, "_TYPES admits only types that have the operation"
    return _lanewise(op, formula)


@defines("vcmp", "v v m -> m")
@defines("vcmps", "v s m -> m")
def _compare(core: Core, op: Op) -> Action:
    return _lanewise(op, lanewise.comparison(token(op, "cmp_mode", RELATIONS), _element(op)))


@defines("vtrc", "v m -> v")
def _round(core: Core, op: Op) -> Action:
    element, mode = _element(op), token(op, "round_mode", tuple("RAFCZ"))
    return _lanewise(op, Formula("round", lambda a: to_whole(a, mode), (element,), element))


@defines("vmull", "v v m -> v v")
def _long_product(core: Core, op: Op) -> Action:
    high = lanewise.high_product(_element(op))
    return _lanewise(op, replace(high, function=np.multiply), high)


@defines("vaddc vsubc", "v v m -> v m")
@defines("vaddcs vsubcs", "v v m m -> v m")
def _add_with_carry(core: Core, op: Op) -> Action:
    """A subtraction adds the complement, so its carry means that nothing was borrowed."""
    subtracts = "sub" in op.name

    def with_defaults(formula: Formula) -> Formula:
        def function(a: Any, b: Any, carry: Any = subtracts) -> Any:
            return formula.function(a, b ^ 0xFFFFFFFF if subtracts else b, carry)

        return replace(formula, function=function)

    return _lanewise(op, *map(with_defaults, lanewise.sum_and_carry(_element(op).width)))


def _resized(op: Op, formula: Formula, mask_width: int) -> Action:
    """Widening reads every k-th lane from `part` on; narrowing writes those and zeroes the rest."""
    source, result = formula.sources[0].width, formula.result.width
    ratio = max(source, result) // min(source, result)
    part = _PARTS[ratio].index(token(op, "part", _PARTS[ratio])) if ratio > 1 else 0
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
    rounding = token(op, "rnd", tuple("RAFCZOH"), "R")
    saturate = token(op, "sat", ("SAT", "NOSAT"), "NOSAT") == "SAT"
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
    rounding = token(op, "rnd", ("A",))
    product = Formula("mul", lambda a, b: f32.rounded(a * b), (f32, f32), f16, rounding)
    return _resized(op, product, f32.width)


@defines("vexpdif", "v v m -> v")
def _exponential_of_difference(core: Core, op: Op) -> Action:
    formula = lanewise.arithmetic("expdif", _element(op))
    assert formula is not None, "_TYPES admits only floats"
    return _resized(op, formula, formula.sources[0].width)


@defines("vsel", "v v m -> v")
def _select(core: Core, op: Op) -> Action:
    width = _element(op).width
    return lambda on, off, mask: cells.select(
        active(mask, width), on.reshape(-1, width), off.reshape(-1, width)
    )


@defines("vbr", "s -> v")
def _splat(core: Core, op: Op) -> Action:
    element = _element(op)
    return lambda scalar: cells.of_scalar(scalar, element).repeat(REGISTER // element.width, axis=0)


@defines("vdup", "(s|v) m -> v")
def _duplicate(core: Core, op: Op) -> Action:
    element = _element(op)
    width, lane = (
        element.width,
        -(token(op, "position", ("LOWEST", "HIGHEST"), "LOWEST") != "LOWEST"),
    )
    if kind_of(op.operands[0].type) == "v":
        return lambda value, mask: cells.select(active(mask, width), value.reshape(-1, width)[lane])
    return lambda value, mask: cells.select(active(mask, width), cells.of_scalar(value, element))


@defines("vci", "s -> v")
def _ramp(core: Core, op: Op) -> Action:
    element = _element(op)
    ramp = np.arange(REGISTER // element.width)
    if token(op, "order", ("ASC", "DESC"), "ASC") == "DESC":
        core.warn(op, "counts down from its operand here, but the manuals disagree about DESC")
        ramp = -ramp
    return lambda base: cells.of_numbers(
        cells.to_numbers(cells.of_scalar(base, element), element) + ramp, element
    )


@defines("vintlv vdintlv", "v v -> v v")
def _interleave(core: Core, op: Op) -> Action:
    return shuffle_pair(op, _element(op).width)


@defines("vselr", "v v -> v")
def _permute(core: Core, op: Op) -> Action:
    width, index = element_of(op.operands[0].type).width, element_of(op.operands[1].type)
    if index.is_float or index.width != width:
        raise fault(op, f"needs integer indices of {8 * width} bits, not {index}")

    def step(register: Cells, indices: Cells) -> Cells:
        lanes, lowest = register.reshape(-1, width), indices.reshape(-1, width)[:, :1]
        return lanes[(lowest[:, 0] & 255) % len(lanes)] | lowest & cells.POISON

    return step


def _narrow_width(op: Op, narrow: Element, wide: Element) -> int:
    if narrow.is_float or wide.is_float or wide.width != 2 * narrow.width:
        raise fault(op, f"does not exist between {narrow} and {wide}")
    return narrow.width


@defines("vpack", "v -> v")
def _pack(core: Core, op: Op) -> Action:
    width = _narrow_width(op, element_of(op.result.type), element_of(op.operands[0].type))
    half = HALVES.index(token(op, "part", HALVES))

    def step(register: Cells) -> Cells:
        result = np.zeros((2, REGISTER // 2), np.uint32)
        result[half] = register.reshape(-1, 2, width)[:, 0].ravel()
        return result

    return step


@defines("vzunpack vsunpack", "v n -> v")
def _unpack(core: Core, op: Op) -> Action:
    width = _narrow_width(op, element_of(op.operands[0].type), element_of(op.result.type))

    def step(register: Cells, half: int) -> Cells:
        if half not in (0, 1):
            raise fault(op, f"has no half {half}")
        lanes = register.reshape(2, -1, width)[half]
        top = lanes[:, -1:]
        sign = (top >> 7 & 1) * np.uint32(255) | top & cells.POISON
        return np.hstack([lanes, sign.repeat(width, axis=1) * (op.name == "pto.vsunpack")])

    return step


@defines("vsqz vusqz", "v m -> v")
def _squeeze(core: Core, op: Op) -> Action:
    width = _element(op).width

    def step(register: Cells, predicate: Cells) -> Cells:
        mask = active(predicate, width)
        core.squeezed_bytes = int(cells.may_be_on(mask).sum()) * width
        if op.name == "pto.vusqz":
            return cells.count_below(mask, integer(width))
        return cells.compress(register.reshape(-1, width), mask)

    return step


@defines("vcadd vcmax vcmin vcgadd vcgmax vcgmin", "v m -> v")
def _reduce(core: Core, op: Op) -> Action:
    source, kind = _element(op), op.name[-3:]
    result = integer(4, source.signed) if kind == "add" and not source.is_float else source
    groups = REGISTER // BLOCK if "vcg" in op.name else 1
    neutral = lanewise.neutral(kind, source)

    def step(register: Cells, predicate: Cells) -> Cells:
        mask = active(predicate, source.width)
        lanes = cells.select(mask, register.reshape(-1, source.width), neutral)
        out = np.zeros((REGISTER // result.width, result.width), np.uint32)
        out[:groups] = lanewise.reduction(kind, lanes, groups, source, result)
        if groups == 1 and kind != "add":
            numbers, best = cells.to_numbers(lanes, source), cells.to_numbers(out[:1], source)
            first = np.argmax(((numbers == best) | (numbers != numbers)) & (mask != 0))
            out[1] = cells.of_numbers(first, integer(source.width)) | out[0] & cells.POISON
        return out

    return step


@defines("dhistv2 chistv2", "v v m n -> v")
def _histogram(core: Core, op: Op) -> Action:
    if [element_of(value.type).width for value in op.operands[:2]] != [2, 1]:
        raise fault(op, "counts bytes into 16-bit bins")
    require_masks(op, 1)

    def step(total: Cells, data: Cells, mask: Cells, half: int) -> Cells:
        if half not in (0, 1):
            raise fault(op, f"has no half {half}")
        bins, lanes = total.reshape(-1, 2), data.reshape(-1, 1)
        return lanewise.histogram(bins, lanes, active(mask, 1), 128 * half, "chist" in op.name)

    return step
