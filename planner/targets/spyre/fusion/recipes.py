"""Scalar code for one element: what a step's body holds, and what the cost table prices."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from planner.costs import Instruction
from planner.ir import Op, Type, Value
from planner.ir.numbers import Float, Number, has_encoding, scalar_value
from planner.ir.types import F16, F32, I1
from planner.targets.spyre.fusion.matching import Apply, Operand, Tree
from planner.targets.spyre.fusion.scalar_ops import ACCEPTED, ON_DEVICE, SCALAR_OPS
from planner.targets.spyre.terms import Terms

UNSUPPORTED = "unsupported"
_PARTS = {"mean_of": 0, "squares_of": 1}
_WIDTH_CASTS = {(F16, F32): "dl16tofp32", (F32, F16): "fp32todl16"}


class Leaf(NamedTuple):
    """An input of a recipe. Of an EXX2 pair, `part` 0 is the mean and 1 the mean of squares."""

    value: Value
    part: int = 0


class Immediate(NamedTuple):
    """A constant. `sign` keeps -0.0 apart from 0.0, which Python holds equal."""

    number: Number
    type: Type
    sign: float


class Line(NamedTuple):
    """One scalar op. If it is an op of the source, `written` is that op, with its attributes."""

    name: str
    operands: tuple[Code, ...]
    types: tuple[Type, ...]
    attributes: tuple[tuple[str, Hashable], ...] = ()
    written: Op | None = None


Code = Leaf | Immediate | Line


@dataclass(frozen=True)
class Recipe:
    """An expression over `leaves`, in which equal parts are computed once. `-x` in f16 is

        Line("arith.mulf", (Leaf(x), Immediate(-1.0, f16)), (f16,))      priced as arith.mulf

    `rejected` are the ops in it that the scheduler will refuse, and `foreign` says that the
    device has no such instruction at all.
    """

    leaves: tuple[Leaf, ...]
    code: Code
    instructions: tuple[Instruction, ...]
    rejected: tuple[str, ...] = ()
    foreign: bool = False


def number_of(number: float, type_: Type) -> Number:
    """The number as a constant of a type. An infinity is an integer type's extreme.

    A finite float is not rounded: f16 stands for DL16, which has a wider range.
    """
    if type_.is_float:
        encoded_as = type_ if has_encoding(type_) else F16
        held: Float = scalar_value(
            number if isinstance(number, float) else float(number), encoded_as
        )
        return held
    if not math.isfinite(number):
        return 2**31 - 1 if number > 0 else -(2**31)
    return int(number)


def instruction_for(name: str, tags: tuple[str, ...] = ()) -> Instruction:
    dialect, _, short = name.partition(".")
    if dialect == "spyreop":
        return Instruction(short, tags)
    return Instruction("arith", (short,)) if name in ACCEPTED else Instruction(UNSUPPORTED, (name,))


def cast_name(old: Type, new: Type) -> str:
    if 8 in (old.bits, new.bits):
        return "qfp8" if new.bits == 8 else "fp8todl16"
    return "dl16tofp32" if (old.bits or 0) < (new.bits or 0) else "fp32todl16"


class WrongTypeError(Exception):
    """An instruction does not accept the type."""


class RecipeBuilder:
    """Builds one recipe, whose instructions work at the type `working`."""

    def __init__(self, terms: Terms, working: Type) -> None:
        self._terms = terms
        self._working = working
        self._leaves: dict[Leaf, None] = {}
        self._priced: dict[Line, Instruction] = {}

    def replacement(self, tree: Tree, bound: Mapping[str, Operand], result: Value) -> Recipe:
        return self._finish(self._code(tree, bound, self._terms.scalar_type(result)))

    def as_written(self, op: Op, instruction: Instruction) -> Recipe:
        """An arith or math op of the source, on single elements."""
        operands = tuple(self._operand(value, value.type.scalar) for value in op.operands)
        line = Line(op.name, operands, (op.result.type.scalar,), written=op)
        return self._finish(self._line(line, instruction))

    def _finish(self, code: Code) -> Recipe:
        instructions = tuple(self._priced.values())
        rejected = tuple(i.tags[0] for i in instructions if i.name == UNSUPPORTED)
        present = ON_DEVICE.get(self._working.bits or 0, ())
        foreign = any(name.startswith("math.") and name not in present for name in rejected)
        return Recipe(tuple(self._leaves), code, instructions, rejected, foreign)

    def _line(self, line: Line, instruction: Instruction | None = None) -> Line:
        self._priced[line] = instruction or instruction_for(line.name)
        return line

    def _code(self, tree: Tree, bound: Mapping[str, Operand], wanted: Type) -> Code:
        if not isinstance(tree, Apply):
            return self._operand(_meant(tree, bound), wanted)
        if tree.name in _PARTS:
            return self._operand(bound[str(tree.arguments[0])], wanted, _PARTS[tree.name])
        op, working = SCALAR_OPS[tree.name], self._working
        if working.name not in op.types:
            raise WrongTypeError(f"{op.name} takes no {working}")
        count = len(tree.arguments) - len(op.literals)
        operands = tuple(
            self._code(argument, bound, I1 if op.takes_mask and position == 0 else working)
            for position, argument in enumerate(tree.arguments[:count])
        )
        literals = (self._literal(_meant(x, bound)) for x in tree.arguments[count:])
        attributes = (*op.attributes, *zip(op.literals, literals, strict=True))
        result = I1 if op.gives_mask else working
        line = Line(op.name, operands, (result,), attributes)
        return self._convert(self._line(line, instruction_for(op.name, op.tags)), result, wanted)

    def _literal(self, operand: Operand) -> Number:
        number = self._terms.constants[operand] if isinstance(operand, Value) else operand
        if self._working.is_integer and number < 0:
            raise WrongTypeError("a literal address cannot be negative")
        return number_of(number, F32 if self._working.is_float else self._working)

    def _operand(self, operand: Operand, wanted: Type, part: int = 0) -> Code:
        if isinstance(operand, Value):
            if operand.type.name != "tensor" or operand not in self._terms.constants:
                leaf = Leaf(operand, part)
                self._leaves[leaf] = None
                return self._convert(leaf, self._terms.scalar_type(operand), wanted)
            operand = self._terms.constants[operand]
        return Immediate(number_of(operand, wanted), wanted, math.copysign(1, operand))

    def _convert(self, code: Code, old: Type, new: Type) -> Code:
        if old == new:
            return code
        if kind := _WIDTH_CASTS.get((old, new)):
            cast = Line("spyreop.numeric_cast", (code,), (new,), (("kind", kind),))
            return self._line(cast, Instruction(kind))
        if new == I1:
            operands = (code, self._operand(0.0, old))
            return self._line(Line("arith.cmpf", operands, (I1,), (("predicate", "une"),)))
        if old.is_float and new.is_float:
            name = "arith.extf" if (old.bits or 0) < (new.bits or 0) else "arith.truncf"
            return self._line(Line(name, (code,), (new,)), Instruction(cast_name(old, new)))
        if old == I1:
            return self._line(Line("arith.uitofp", (code,), (new,)))
        return self._line(Line("arith.sitofp" if new.is_float else "arith.fptosi", (code,), (new,)))


def _meant(tree: Tree, bound: Mapping[str, Operand]) -> Operand:
    assert not isinstance(tree, Apply)
    return bound[tree] if isinstance(tree, str) else tree
