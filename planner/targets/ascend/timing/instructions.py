"""Which ops are instructions of the vector core, and the figures of each."""

from __future__ import annotations

import re

from planner.costs import Instruction
from planner.costs.timing import InstructionTiming, TimingFigures
from planner.errors import InputError
from planner.ir import Op, Value
from planner.targets.ascend.hardware.isa import element_tags
from planner.targets.ascend.hardware.machine import ALIGN, file_of, is_integer
from planner.targets.ascend.read.vmi import is_planned
from planner.targets.ascend.read.vmi.operands import PRECISE
from planner.targets.ascend.read.vpto import mnemonic
from planner.targets.ascend.read.words import mode_word

RENAMINGS = ("pto.vbitcast", "pto.pbitcast", "builtin.unrealized_conversion_cast")
"""They give what a register holds another type, and emit nothing."""
_WIDTH_SUFFIX = re.compile(r"_b(8|16|32)$")


def is_in_register(value: Value) -> bool:
    return file_of(value.type) is not None or value.type == ALIGN or is_planned(value.type)


def is_instruction(op: Op, figures: TimingFigures) -> bool:
    """Of an op without regions. `init_align` only starts a chain of values."""
    if op.name in RENAMINGS or op.name == "pto.init_align":
        return False
    is_listed = op.dialect == "pto" and mnemonic(op) in figures.instructions
    return is_listed or any(map(is_in_register, (*op.operands, *op.results)))


def timing_of(op: Op, figures: TimingFigures) -> InstructionTiming:
    instruction = _instruction(op)
    key = instruction.key_among(figures.instructions)
    if key is None:
        hint = f'add "{instruction.name}" to [timing.instructions] in a table that extends a5'
        raise InputError(f"the cost table has no timing for {op.name}", op.location, hint)
    return figures.instructions[key]


def _instruction(op: Op) -> Instruction:
    """Its variants are its mode, then its element: `f16`, `int`, `b16`."""
    name = "vsel" if op.name == "arith.select" else _WIDTH_SUFFIX.sub("", mnemonic(op))
    vectors = [v for v in (*op.operands, *op.results) if file_of(v.type) == "vector"]
    elements = [vector.type.scalar.name for vector in vectors]
    if not elements:
        return Instruction(name)
    source, result = elements[0], elements[-1]
    if name == "vcvt":
        pair = f"{source}_to_{result}".replace("!pto.", "")
        is_integral = is_integer(source) and is_integer(result)
        return Instruction(name, (pair, "int") if is_integral else (pair,))
    mode = "scalar" if name == "vdup" and len(vectors) == 1 else mode_word(op, "dist")
    if PRECISE in str(op.attributes.get("precisionType", "")):
        mode = PRECISE
    tags = element_tags(source)
    return Instruction(name, (mode, *tags) if mode else tags)
