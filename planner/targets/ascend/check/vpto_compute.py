"""VPTO's instructions that fill, move and reduce lanes. Inactive lanes become 0."""

from __future__ import annotations

import numpy as np

from planner.check.arith import Action
from planner.ir import Op
from planner.targets.ascend.check import cells, lanewise
from planner.targets.ascend.check.cells import BLOCK, REGISTER, Cells
from planner.targets.ascend.check.core import Core, fault
from planner.targets.ascend.check.meanings import FLOATS, INTEGERS, WIDE_INTEGERS
from planner.targets.ascend.check.numbers import Element, element_of, integer
from planner.targets.ascend.check.predicates import HALVES, active, shuffle_pair
from planner.targets.ascend.check.syntax import defines, kind_of, require_masks
from planner.targets.ascend.check.vpto_lanewise import register_element
from planner.targets.ascend.read.words import mode


@defines("vsel", "v v m -> v")
def _select(core: Core, op: Op) -> Action:
    width = register_element(op).width
    return lambda on, off, mask: cells.select(
        active(mask, width), on.reshape(-1, width), off.reshape(-1, width)
    )


@defines("vbr", "s -> v")
def _splat(core: Core, op: Op) -> Action:
    element = register_element(op)
    return lambda scalar: cells.of_scalar(scalar, element).repeat(REGISTER // element.width, axis=0)


@defines("vdup", "(s|v) m -> v")
def _duplicate(core: Core, op: Op) -> Action:
    element = register_element(op)
    width = element.width
    lane = 0 if mode(op, "position", ("LOWEST", "HIGHEST"), "LOWEST") == "LOWEST" else -1
    if kind_of(op.operands[0].type) == "v":
        return lambda value, mask: cells.select(active(mask, width), value.reshape(-1, width)[lane])
    return lambda value, mask: cells.select(active(mask, width), cells.of_scalar(value, element))


@defines("vci", "s -> v")
def _ramp(core: Core, op: Op) -> Action:
    element = register_element(op, f"{INTEGERS} {FLOATS}")
    ramp = np.arange(REGISTER // element.width)
    if mode(op, "order", ("ASC", "DESC"), "ASC") == "DESC":
        core.warn(op, "counts down from its operand here, but the manuals disagree about DESC")
        ramp = -ramp
    return lambda base: cells.of_numbers(
        cells.to_numbers(cells.of_scalar(base, element), element) + ramp, element
    )


@defines("vintlv vdintlv", "v v -> v v")
def _interleave(core: Core, op: Op) -> Action:
    return shuffle_pair(op, register_element(op).width)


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
    half = HALVES.index(mode(op, "part", HALVES))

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
    element = register_element(op)
    width = element.width
    if not element.computes:
        raise fault(op, f"does not exist for {element} on the A5", "squeeze the bits as integers")

    def step(register: Cells, predicate: Cells) -> Cells:
        mask = active(predicate, width)
        core.squeezed_bytes = int(cells.may_be_on(mask).sum()) * width
        if op.name == "pto.vusqz":
            return cells.count_below(mask, integer(width))
        return cells.compress(register.reshape(-1, width), mask)

    return step


@defines("vcadd vcmax vcmin vcgadd vcgmax vcgmin", "v m -> v")
def _reduce(core: Core, op: Op) -> Action:
    source, kind = register_element(op, f"{WIDE_INTEGERS} {FLOATS}"), op.name[-3:]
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
