"""Scalar code for one element: what a step's body holds, and what the cost table prices."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import Template
from typing import NamedTuple

from planner.costs import Instruction
from planner.ir import Op, Type, Value
from planner.targets.spyre.emit.text import Namer, renamed
from planner.targets.spyre.fusion.matching import Call, Operand, Tree
from planner.targets.spyre.fusion.patterns import ACCEPTED, LITERAL, ON_DEVICE, SPELLINGS
from planner.targets.spyre.fusion.terms import Terms

UNSUPPORTED = "unsupported"
_PARTS = {"mean_of": 0, "squares_of": 1}
_WIDTH_CASTS = {("f16", "f32"): "dl16tofp32", ("f32", "f16"): "fp32todl16"}
_TENSOR = re.compile(r"tensor<(?:\d+x)*([^<>,]+)(?:,[^<>]*(?:<[^<>]*>)?)?>")
# Infinity, minus infinity and NaN, which MLIR writes as bit patterns.
_SPECIALS = {
    "f32": ("0x7F800000", "0xFF800000", "0x7FC00000"),
    "bf16": ("0x7F80", "0xFF80", "0x7FC0"),
    "f64": ("0x7FF0000000000000", "0xFFF0000000000000", "0x7FF8000000000000"),
    "f8E4M3FN": ("0x7F", "0xFF", "0x7F"),
}
_HALF_SPECIALS = ("0x7C00", "0xFC00", "0x7E00")


class Leaf(NamedTuple):
    """An input of a recipe. Of an EXX2 pair, `part` 0 is the mean and 1 the mean of squares."""

    value: Value
    part: int = 0


@dataclass(frozen=True)
class Recipe:
    """`lines` name their inputs `$a0`, `$a1`, ... and their results `$t0`, `$t1`, ...

    `rejected` are the ops in it that the scheduler will refuse, and `foreign` says that the
    device has no such instruction at all.
    """

    leaves: tuple[Leaf, ...]
    lines: tuple[str, ...]
    result: str
    instructions: tuple[Instruction, ...]
    rejected: tuple[str, ...] = ()
    foreign: bool = False

    def write(
        self, inputs: Sequence[str], namer: Namer, stem: str, result: str | None = None
    ) -> tuple[list[str], str]:
        """The lines, and the name of what they compute."""
        names = {f"a{number}": name for number, name in enumerate(inputs)}
        for number in range(len(self.lines)):
            is_result = result is not None and self.result == f"$t{number}"
            names[f"t{number}"] = str(result) if is_result else namer.fresh(f"{stem}_s")
        *lines, name = (Template(text).substitute(names) for text in (*self.lines, self.result))
        return lines, name


def literal(number: float, type_: str) -> str:
    if Type(type_).is_integer:
        if not math.isfinite(number):
            number = 2**31 - 1 if number > 0 else -(2**31)
        return str(int(number))
    if not math.isfinite(number):
        return _SPECIALS.get(type_, _HALF_SPECIALS)[2 if math.isnan(number) else int(number < 0)]
    text = repr(float(number))
    return text if "." in text else text.replace("e", ".0e")


def instruction_for(name: str, tags: tuple[str, ...] = ()) -> Instruction:
    dialect, _, short = name.partition(".")
    if dialect == "spyreop":
        return Instruction(short, tags)
    return Instruction("arith", (short,)) if name in ACCEPTED else Instruction(UNSUPPORTED, (name,))


class WrongTypeError(Exception):
    """An instruction does not accept the type."""


class Writer:
    """Builds one recipe, whose instructions work at the type `working`."""

    def __init__(self, terms: Terms, working: str) -> None:
        self._terms = terms
        self._working = working
        self._leaves: list[Leaf] = []
        self._lines: dict[str, str] = {}
        self._instructions: list[Instruction] = []

    def replacement(self, tree: Tree, bound: Mapping[str, Operand], result: Value) -> Recipe:
        return self._finish(self._write(tree, bound, self._terms.scalar_type(result)))

    def as_written(self, op: Op, text: str, instruction: Instruction) -> Recipe:
        """An arith or math op of the source, on single elements."""
        names = [self._operand(v, self._terms.scalar_type(v)) for v in op.operands]
        body = renamed(text.partition("=")[2], op.operands, dict(enumerate(names)))
        body = " ".join(re.sub(r"//[^\n]*", "", body).split())
        return self._finish(self._line(_TENSOR.sub(r"\1", body), instruction))

    def _finish(self, result: str) -> Recipe:
        rejected = tuple(i.tags[0] for i in self._instructions if i.name == UNSUPPORTED)
        present = ON_DEVICE.get(Type(self._working).bits or 0, ())
        return Recipe(
            tuple(self._leaves),
            tuple(f"{name} = {text}" for text, name in self._lines.items()),
            result,
            tuple(self._instructions),
            rejected,
            any(name.startswith("math.") and name not in present for name in rejected),
        )

    def _line(self, text: str, instruction: Instruction | None = None) -> str:
        if text not in self._lines:
            self._lines[text] = f"$t{len(self._lines)}"
            self._instructions += [instruction] if instruction else []
        return self._lines[text]

    def _op(self, text: str, tags: tuple[str, ...] = ()) -> str:
        return self._line(text, instruction_for(text.partition(" ")[0], tags))

    def _write(self, tree: Tree, bound: Mapping[str, Operand], wanted: str) -> str:
        if not isinstance(tree, Call):
            return self._operand(bound[tree] if isinstance(tree, str) else tree, wanted)
        if tree.name in _PARTS:
            return self._operand(bound[str(tree.arguments[0])], wanted, _PARTS[tree.name])
        spelling = SPELLINGS[tree.name]
        if self._working not in spelling.types:
            raise WrongTypeError(f"{spelling.text.partition(' ')[0]} takes no {self._working}")
        types = [*spelling.operands, *["{T}"] * len(tree.arguments)]
        operands = [
            self._write(argument, bound, type_.format(T=self._working))
            for argument, type_ in zip(tree.arguments, types, strict=False)
        ]
        name = self._op(spelling.text.format(*operands, T=self._working), spelling.tags)
        return self._convert(name, spelling.result.format(T=self._working), wanted)

    def _operand(self, operand: Operand, wanted: str, part: int = 0) -> str:
        if isinstance(operand, Value):
            if operand.type.name != "tensor" or operand not in self._terms.constants:
                if Leaf(operand, part) not in self._leaves:
                    self._leaves.append(Leaf(operand, part))
                name = f"$a{self._leaves.index(Leaf(operand, part))}"
                return self._convert(name, self._terms.scalar_type(operand), wanted)
            operand = self._terms.constants[operand]
        if wanted == LITERAL:
            if Type(self._working).is_integer and operand < 0:
                raise WrongTypeError("a literal address cannot be negative")
            return literal(operand, "f32" if Type(self._working).is_float else self._working)
        dialect = "spyreop" if wanted.startswith("!spyreop") else "arith"
        return self._line(f"{dialect}.constant {literal(operand, wanted)} : {wanted}")

    def _convert(self, name: str, source: str, wanted: str) -> str:
        old, new = Type(source), Type(wanted)
        if old == new:
            return name
        if kind := _WIDTH_CASTS.get((source, wanted)):
            text = f'spyreop.numeric_cast {name} {{kind = "{kind}"}} : {source} -> {wanted}'
            return self._line(text, Instruction(kind))
        if new.bits == 1:
            return self._op(f"arith.cmpf une, {name}, {self._operand(0.0, source)} : {source}")
        cast = f"{name} : {source} to {wanted}"
        if old.is_float and new.is_float:
            verb = "extf" if (old.bits or 0) < (new.bits or 0) else "truncf"
            return self._line(f"arith.{verb} {cast}", Instruction(cast_name(old, new)))
        verb = "uitofp" if old.bits == 1 else "sitofp" if new.is_float else "fptosi"
        return self._op(f"arith.{verb} {cast}")


def cast_name(old: Type, new: Type) -> str:
    if 8 in (old.bits, new.bits):
        return "qfp8" if new.bits == 8 else "fp8todl16"
    return "dl16tofp32" if (old.bits or 0) < (new.bits or 0) else "fp32todl16"
