"""Writes the steps that have no body: VMI ops, and arithmetic on scalars and pointers."""

from __future__ import annotations

import ast
import json
import re
from collections import ChainMap
from collections.abc import Sequence
from typing import Any

from planner.errors import InputError, Location, suggest
from planner.ir import Type
from planner.targets.ascend.read.graph import inference
from planner.targets.ascend.read.graph.inference import BOOLEAN, INDEX, PRED, VMI_OPS, declared
from planner.targets.ascend.read.graph.listing import Line, Names, Use, literal, names, types
from planner.targets.ascend.read.graph.schema import NAME, Compute, Operand
from planner.targets.ascend.read.vmi import is_mask, is_planned

_BINARY = (
    *("addi", "subi", "muli", "divsi", "divui", "remsi", "remui", "ceildivsi", "ceildivui"),
    *("floordivsi", "minsi", "minui", "maxsi", "maxui", "andi", "ori", "xori", "shli", "shrsi"),
    *("shrui", "addf", "subf", "mulf", "divf", "maximumf", "minimumf", "maxnumf", "minnumf"),
)
_CASTS = (
    *("index_cast", "index_castui", "extsi", "extui", "trunci", "extf", "truncf", "bitcast"),
    *("sitofp", "uitofp", "fptosi", "fptoui"),
)
# Each op on scalars and pointers: its number of inputs, and the one attribute that it needs.
_SCALAR_OPS: dict[str, tuple[int, str | None]] = {
    **dict.fromkeys((*_BINARY, "addptr"), (2, None)),
    **dict.fromkeys((*_CASTS, "castptr", "negf"), (1, None)),
    **dict.fromkeys(("cmpi", "cmpf"), (2, "predicate")),
    "select": (3, None),
    "constant": (0, "value"),
    "mem_bar": (0, "kind"),
}
_OPERATORS = {
    ast.Add: "addi",
    ast.Sub: "subi",
    ast.Mult: "muli",
    ast.FloorDiv: "divui",
    ast.Mod: "remui",
}
_LONGEST_INDEX = 200
_INDEX_TEXT = re.compile(r"(?:[A-Za-z_]\w*+|\d++(?!\w)|[-+*/%() ])+", re.ASCII)


class Operations:
    """`lines` is the block being written, and `origin` the place of the step being written."""

    def __init__(self, fresh: Names, origin: Location) -> None:
        self.scope: ChainMap[str, Type] = ChainMap()
        self.lines: list[Line] = []
        self.constants: list[Line] = []
        self.origin = origin
        self.fresh = fresh.fresh
        self._numbers: dict[tuple[str, Type], Use] = {}

    def define(self, results: Sequence[Use], text: str) -> None:
        self.scope.update(results)
        self.lines.append(Line(f"{names(results)} = {text}" if results else text, self.origin))

    def known(self, operand: Operand) -> Type | None:
        """The type of an operand that is a name."""
        return self.scope.get(operand.removeprefix("%")) if isinstance(operand, str) else None

    def use(self, operand: Operand, expected: Type | None = None) -> Use:
        """A number takes the `expected` type; failing that, index or f32."""
        if not isinstance(operand, str):
            default = INDEX if isinstance(operand, int) else Type("f32")
            return self._number(operand, inference.element(expected or default))
        name = operand.removeprefix("%")
        if name in self.scope:
            return Use(name, self.scope[name])
        if name in ("inf", "-inf"):
            return self.use(float(name), expected)
        if re.fullmatch(NAME, name):
            raise InputError(f"{name} is not defined", hint=suggest(name, self.scope))
        try:
            if len(name) <= _LONGEST_INDEX and _INDEX_TEXT.fullmatch(name):
                return self._index(ast.parse(name.strip(), mode="eval").body)
        except (SyntaxError, ValueError):
            pass
        hint = "an index has names, whole numbers, brackets and + - * // %"
        raise InputError(f'cannot read the input "{name[:80]}"', hint=hint)

    def _number(self, number: float, type_: Type) -> Use:
        text = literal(number, type_)
        if (text, type_) not in self._numbers:
            stem = f"c{number}" if type_ == INDEX else f"c{number}_{type_}"
            self._numbers[text, type_] = use = Use(self.fresh(stem), type_)
            self.constants.append(Line(f"%{use.name} = {_constant(text, type_)}", self.origin))
        return self._numbers[text, type_]

    def _index(self, node: ast.expr) -> Use:
        match node:
            case ast.Name(name):
                return self.use(name)
            case ast.Constant(int(number)):
                return self.use(int(number))
            case ast.UnaryOp(ast.USub(), operand):
                return self._index(ast.BinOp(ast.Constant(0), ast.Sub(), operand))
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                operands = names([self._index(left), self._index(right)])
                result = Use(self.fresh("at"), INDEX)
                self.define([result], f"arith.{_OPERATORS[type(operator)]} {operands} : index")
                return result
        raise ValueError(node)

    def compute(self, step: Compute) -> None:
        prefix, _, name = step.op.lower().rpartition(".")
        on_vectors = step.shape or any(is_planned(self.known(x) or INDEX) for x in step.inputs)
        if name in _SCALAR_OPS and prefix in ("", "arith", "pto") and not on_vectors:
            self._scalar(step, name)
        elif name in VMI_OPS and prefix in ("", "vmi", "pto.vmi"):
            self._vmi(step, name)
        elif name in _SCALAR_OPS and on_vectors:
            raise InputError(f"{step.op} takes scalars only", hint=suggest(name, VMI_OPS))
        else:
            known = (*VMI_OPS, *_SCALAR_OPS, "for", "while", "if", "vecscope", "call")
            hint = suggest(step.op, known) or 'write any other op as {"op": "mlir", "text": ...}'
            raise InputError(f"there is no op {step.op}", hint=hint)

    def _vmi(self, step: Compute, name: str) -> None:
        spelling = VMI_OPS[name]
        uses: list[Use] = []
        for operand in step.inputs:
            earlier = [use.type for use in uses]
            uses.append(self.use(operand, inference.number_type(step, spelling.kind, earlier)))
        vectors = [use.type for use in uses if is_planned(use.type)]
        if spelling.operands.endswith(" mask") and vectors and not is_mask(uses[-1].type):
            mask = Use(self.fresh("all"), inference.vector(vectors[-1].size or 0, PRED))
            self.define([mask], f'pto.vmi.pset "PAT_ALL" : {mask.type}')
            uses.append(mask)
        made = inference.result_types(step, spelling, [use.type for use in uses])
        results = [Use(*pair) for pair in zip(step.name, made, strict=True)]
        attributes = ", ".join(_attribute(*item, made) for item in step.attrs.items())
        signature = f"({types(uses)}) -> ({types(results)})"
        self.define(results, f'"pto.vmi.{name}"({names(uses)}) {{{attributes}}} : {signature}')

    def _scalar(self, step: Compute, name: str) -> None:
        count, key = _SCALAR_OPS[name]
        if len(step.inputs) != count or len(step.name) != (name != "mem_bar"):
            result = "no name" if name == "mem_bar" else "one name"
            raise InputError(f"{name} takes {count} inputs and {result}")
        if list(step.attrs) != ([key] if key else []):
            raise InputError(f"{name} takes " + (f'the attribute "{key}"' if key else "no attrs"))
        attribute = step.attrs.get(key or "")
        if name == "mem_bar":
            self.define([], f"pto.mem_bar {json.dumps(attribute)}")
            return
        if name == "constant":
            number = float(attribute) if attribute in ("inf", "-inf") else attribute
            if not isinstance(number, int | float):
                raise InputError("a scalar constant's value is one number")
            type_ = declared(step, INDEX if isinstance(number, int) else Type("f32"))
            text = _constant(literal(number, type_), type_)
        elif name in (*_CASTS, "castptr"):
            type_, text = self._cast(step, name)
        else:
            type_, text = self._arithmetic(step, name, attribute)
            if (step.dtype or step.memory or step.layout) and declared(step, INDEX) != type_:
                raise InputError(f"this {name} gives {type_}")
        self.define([Use(step.name[0], type_)], text)

    def _cast(self, step: Compute, name: str) -> tuple[Type, str]:
        if not step.dtype or (name == "castptr") != bool(step.memory):
            wanted = "a `dtype` and a `memory`" if name == "castptr" else "a `dtype` alone"
            raise InputError(f"{name} needs {wanted}")
        type_ = declared(step, INDEX)
        if name == "castptr":
            source = self.use(step.inputs[0], Type("i64"))
            return type_, f"pto.castptr %{source.name} : {source.type} -> {type_}"
        source = self.use(step.inputs[0])
        return type_, f"arith.{name} %{source.name} : {source.type} to {type_}"

    def _arithmetic(self, step: Compute, name: str, predicate: Any) -> tuple[Type, str]:
        if name == "addptr":
            pointer, offset = (self.use(operand) for operand in step.inputs)
            if pointer.type.name != "!pto.ptr" or not offset.type.is_integer:
                raise InputError("addptr takes a pointer and an index")
            return (
                pointer.type,
                f"pto.addptr {names([pointer, offset])} : {types([pointer])} -> {pointer.type}",
            )
        conditions = [self.use(step.inputs[0], BOOLEAN)] if name == "select" else []
        operands = step.inputs[len(conditions) :]
        written = Type(step.dtype) if step.dtype and predicate is None else None
        shared = next(filter(None, map(self.known, operands)), written)
        uses = [self.use(operand, shared) for operand in operands]
        if predicate is not None and not re.fullmatch(r"[a-z]+", str(predicate)):
            raise InputError(f"{name} has no predicate {predicate}")
        words = f"{predicate}, " if predicate else ""
        text = f"arith.{name} {words}{names([*conditions, *uses])} : {uses[0].type}"
        return BOOLEAN if predicate else uses[0].type, text


def _constant(text: str, type_: Type) -> str:
    if type_ == BOOLEAN:
        return f"arith.constant {'false' if text == '0' else 'true'}"
    return f"arith.constant {text} : {type_}"


def _attribute(key: str, value: Any, results: Sequence[Type]) -> str:
    if key == "value" and results:
        items = [float(value)] if value in ("inf", "-inf") else value
        items = items if isinstance(items, list) else [items]
        if any(isinstance(item, str) for item in items):
            raise InputError("a constant's value is a number, or a list of them")
        dtype = PRED if is_mask(results[0]) else inference.element(results[0])
        return f"value = dense<[{', '.join(literal(item, dtype) for item in items)}]>"
    if isinstance(value, list):
        return f"{key} = array<i64: {', '.join(literal(item, INDEX) for item in value)}>"
    return f"{key} = {json.dumps(value)}"
