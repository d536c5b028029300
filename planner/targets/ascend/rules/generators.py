"""Ops with no vector operand: constants, index ramps and masks."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from planner.ir.numbers import has_encoding
from planner.targets.ascend.facts.data import Datum, Known, Splat, classes_of
from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.machine import FLOATS, integer, is_integer, width_of
from planner.targets.ascend.hardware.scalars import Scalar
from planner.targets.ascend.hardware.trees import Const, Ref
from planner.targets.ascend.layouts.constants import constant_vector
from planner.targets.ascend.layouts.lanes import Ints, Layout
from planner.targets.ascend.read.vmi import Vmi, element_of, is_mask, lanes_of
from planner.targets.ascend.rules.folding import known_registers
from planner.targets.ascend.rules.program import VectorProgram
from planner.targets.ascend.rules.steps import Lowering, Needs, Step

_EXACT_IN_F16 = 2048  # Every whole number up to this one is an f16.


class ConstantLanes(Step):
    may_repeat = gives_any_layout = True

    def __init__(self, program: VectorProgram, result: Datum, known: Known) -> None:
        super().__init__(program.op, [result], [])
        self._known = known
        self.depth = known.offset.ref.depth if known.offset else 0

    def lowerings(self, frame: Layout) -> Iterator[Lowering]:
        registers = known_registers(self.results[0], self._known, frame)
        yield self.lowering("constant lanes", Needs(), frame, registers)


class FloatRamp(Step):
    """`base + steps`, rounded once: the steps are whole numbers, so they are built exactly."""

    may_repeat = gives_any_layout = True

    def __init__(self, program: VectorProgram, result: Datum, base: Splat, steps: Ints) -> None:
        super().__init__(program.op, [result], [])
        self._base, self._steps = base, steps[result.first]
        self.depth = base.register.depth

    def lowerings(self, frame: Layout) -> Iterator[Lowering]:
        living = self.results[0].living(frame)
        rows = zip(living.rows, living.occupied, strict=True)
        registers = [self._register(row) if used else None for row, used in rows]
        yield self.lowering("ramp", Needs(), frame, registers)

    def _register(self, row: Ints) -> Ref:
        element, width = self.results[0].element or "", self.results[0].width
        base, number = self._base.scalar or self._base.register, self._base.number
        lanes = np.flatnonzero(row >= 0)
        starts = self._steps[row[lanes]] - lanes
        if (starts == starts[0]).all():
            start = int(starts[0])
            if start == 0:
                return isa.ramp(base, element)
            is_whole = number is not None and float(number).is_integer()
            if number is not None and is_whole and abs(number) + abs(start) < _EXACT_IN_F16:
                return isa.ramp(Const.of(number + start, element), element)
            steps: Ref = isa.ramp(Const.of(start, element), element)
        else:
            bits = np.where(row < 0, row, self._steps[row] % (1 << 8 * width))
            whole = constant_vector(bits, width)
            steps = isa.convert(whole, integer(width, signed=True), element, rounding="R")
        return isa.with_scalar("vadds", element, steps, base)


def known_vector(program: VectorProgram, element: str, known: Known) -> Datum:
    if scalar := known.as_scalar(width_of(element)):
        return program.integer_splat(scalar, len(known.lanes), element)
    result = program.vector(element, classes_of(known.lanes), known)
    return program.add(ConstantLanes(program, result, known))[0]


def _iota(program: VectorProgram, vmi: Vmi) -> list[Datum]:
    element, lanes = element_of(vmi.op.result).name, lanes_of(vmi.op.result)
    steps = np.arange(lanes) % (lanes // vmi.groups) * (-1 if vmi.descending else 1)
    base = program.operand(vmi.inputs[0], lanes, element)
    if base.known is not None:
        bits = (base.known.lanes + steps) % (1 << 8 * base.width)
        return [known_vector(program, element, Known(bits, base.known.offset))]
    is_exact = element == "f32" or (element == "f16" and lanes <= _EXACT_IN_F16)
    if base.splat is None or not is_exact:
        raise program.impossible(f"A5 has no exact ramp of {lanes} {element}")
    result = program.vector(element, classes_of(steps))
    return list(program.add(FloatRamp(program, result, base.splat, steps)))


def _constant(program: VectorProgram, vmi: Vmi) -> list[Datum]:
    result = vmi.op.result
    element, lanes = element_of(result).name, lanes_of(result)
    if is_mask(result.type):
        return [program.constant_mask(np.resize(np.array(vmi.numbers, bool), lanes))]
    width = width_of(element)
    if element in FLOATS and len(vmi.numbers) == 1:
        scalar = Const.of(vmi.numbers[0], element)
        splat = Splat(isa.splat(scalar, element), scalar, vmi.numbers[0])
        return [program.splat(splat, lanes, element)]
    if is_integer(element):
        bits = np.array([int(number) % (1 << 8 * width) for number in vmi.numbers])
    elif has_encoding(element_of(result)):
        bits = np.array([Const.of(number, element).bits for number in vmi.numbers])
    else:
        raise program.impossible(f"{element} has no literals")
    return [known_vector(program, element, Known(np.resize(bits, lanes)))]


def _prefix_mask(program: VectorProgram, vmi: Vmi) -> list[Datum]:
    lanes = lanes_of(vmi.op.result)
    count = program.integer(vmi.inputs[0]) if vmi.inputs else Scalar.of(int(vmi.numbers[0]))
    if vmi.kind == "remaining_mask":
        rest = count - count.at_least(0).at_most(lanes)
        program.renames[vmi.op.results[1]] = rest.ref
    return [program.prefix_mask(count.to("index"), lanes, lanes // vmi.groups)]


RULES = {
    "iota": _iota,
    "constant": _constant,
    "prefix_mask": _prefix_mask,
    "remaining_mask": _prefix_mask,
}
