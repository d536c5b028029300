"""Writes a graph's functions and control flow as MLIR."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, assert_never

from planner.errors import InputError, Source, suggest
from planner.ir import Type
from planner.ir.document import Document, Path, in_order
from planner.ir.text import parse_type
from planner.targets.ascend.read.graph import order, schema
from planner.targets.ascend.read.graph.inference import BOOLEAN, INDEX, declared, without_layout
from planner.targets.ascend.read.graph.listing import (
    Line,
    Names,
    Use,
    indented,
    names,
    to_source,
    types,
)
from planner.targets.ascend.read.graph.operations import Operations
from planner.targets.ascend.read.vmi import is_planned

_MODULE = 'module attributes {pto.target_arch = "a5", pto.kernel_kind = #pto.kernel_kind<vector>} {'
_End = tuple[schema.Operand, Type | None]
"""What a body passes on, and the type that it takes if it is a number."""


class _Signature(NamedTuple):
    arguments: list[Type]
    results: list[Type]


def translate(graph: schema.Graph, document: Document) -> Source:
    functions: list[schema.Graph | schema.Helper] = [graph, *graph.functions]
    paths: list[Path] = [(), *(("functions", index) for index in range(len(graph.functions)))]
    number = {function.name: index for index, function in enumerate(functions)}
    steps = [list(order.walk(function.ops)) for function in functions]
    document.limits.check("ops", sum(map(len, steps)), document.at("ops"))
    callees = [
        [number[s.callee] for s in own if isinstance(s, schema.Call) and s.callee in number]
        for own in steps
    ]
    places = [(function.name, path) for function, path in zip(functions, paths, strict=True)]
    signatures: dict[str, _Signature] = {}
    texts = {}
    for index in in_order(callees, places, document):
        taken = [entry.name for entry in functions[index].inputs]
        taken += [n for s in steps[index] for n in (*order.defines(s), *order.locals_of(s))]
        writer = _FunctionWriter(document, Operations(Names(taken), document.at()), signatures)
        texts[index], signatures[functions[index].name] = writer.write(
            functions[index], paths[index]
        )
    body = indented(line for index in sorted(texts) for line in texts[index])
    lines = [Line(_MODULE, document.at()), *body, Line("}", document.at())]
    return to_source(document.source.name, lines)


class _FunctionWriter:
    def __init__(
        self, document: Document, operations: Operations, signatures: Mapping[str, _Signature]
    ) -> None:
        self._document = document
        self._out = operations
        self._signatures = signatures

    def write(
        self, function: schema.Graph | schema.Helper, path: Path
    ) -> tuple[list[Line], _Signature]:
        try:
            arguments = [
                self._argument(x, (*path, "inputs", i)) for i, x in enumerate(function.inputs)
            ]
            self._steps(function.ops, (*path, "ops"))
            ends = [self._output(x, (*path, "outputs", i)) for i, x in enumerate(function.outputs)]
        except InputError as error:
            error.location = error.location or self._out.origin
            raise
        out, here = self._out, self._document.at(*path, "name")
        inputs = [out.scope[entry.name] for entry in function.inputs]
        returned, results = [use for use, _ in ends], [type_ for _, type_ in ends]
        out.origin = self._document.at(*path, "outputs")
        out.define([], _terminator("return", returned))
        closing = ")" + (f" -> ({', '.join(map(str, results))})" if results else "")
        if function.public and any(entry.memory == "gm" for entry in function.inputs):
            closing += " attributes {pto.kernel}"
        symbol = (
            function.name
            if function.name.isascii() and function.name.isidentifier()
            else f'"{function.name}"'
        )
        lines = [
            Line(f"func.func {'' if function.public else 'private '}@{symbol}(", here),
            *indented(indented(Line(f"{text},", at) for text, at in arguments[:-1])),
            *indented(indented(arguments[-1:])),
            Line(f"{closing} {{", out.origin),
            *indented([*out.constants, *out.lines]),
            Line("}", here),
        ]
        return lines, _Signature(inputs, results)

    def _argument(self, entry: schema.Input, path: Path) -> Line:
        self._out.origin = self._document.at(*path)
        self._out.scope[entry.name] = type_ = declared(entry, INDEX)
        if entry.alignment and not (entry.memory or type_.is_integer):
            raise InputError("only a pointer or an integer has an alignment")
        promise = f" {{planner.alignment = {entry.alignment}}}" if entry.alignment else ""
        return Line(f"%{entry.name}: {type_}{promise}", self._out.origin)

    def _output(self, output: schema.Output, path: Path) -> tuple[Use, Type]:
        self._out.origin = self._document.at(*path)
        use = self._out.use(output.value)
        if output.layout and not is_planned(use.type):
            raise InputError("only a vector has a layout")
        return use, replace(use.type, params=(output.layout,)) if output.layout else use.type

    def _steps(self, steps: Sequence[schema.Step], path: Path) -> None:
        definer: dict[str, int] = {}
        for index, step in enumerate(steps):
            for name in order.defines(step):
                if name in definer or name in self._out.scope:
                    at = self._document.at(*path, index)
                    raise InputError(f"{name} is defined twice", at)
                definer[name] = index
        reads = [[definer[n] for n in order.reads(step) if n in definer] for step in steps]
        places = [(next(iter(order.defines(s)), s.op), (*path, i)) for i, s in enumerate(steps)]
        fixed = [index for index, step in enumerate(steps) if order.keeps_its_place(step)]
        for index in in_order(reads, places, self._document, first=fixed):
            self._out.origin = self._document.at(*path, index)
            self._step(steps[index], (*path, index))

    def _step(self, step: schema.Step, path: Path) -> None:
        match step:
            case schema.Compute():
                self._out.compute(step)
            case schema.For():
                self._for(step, path)
            case schema.While():
                self._while(step, path)
            case schema.If():
                self._if(step, path)
            case schema.Vecscope():
                body, _ = self._body(step.ops, (*path, "ops"), terminator=None)
                self._structure([], ["pto.vecscope {", "}"], [body])
            case schema.Call():
                self._call(step)
            case schema.Verbatim():
                if len(step.name) != len(step.types):
                    raise InputError("`types` must have a type for each name")
                pairs = zip(step.name, step.types, strict=True)
                self._out.define([Use(name, parse_type(text)) for name, text in pairs], step.text)
            case _:
                assert_never(step)

    def _body(
        self,
        steps: Sequence[schema.Step],
        path: Path,
        arguments: Sequence[Use] = (),
        ends: Sequence[_End] = (),
        terminator: str | None = "scf.yield",
    ) -> tuple[list[Line], list[Use]]:
        """The lines of a region, and the values that it ends with."""
        out = self._out
        outer = out.lines, out.scope, out.origin
        out.lines, out.scope = [], out.scope.new_child(dict(arguments))
        self._steps(steps, path)
        out.origin = outer[2]
        passed = [out.use(*end) for end in ends]
        if terminator == "scf.condition":
            out.define([], _terminator(f"scf.condition({names(passed[:1])})", passed[1:]))
        elif terminator:
            out.define([], _terminator(terminator, passed))
        lines = out.lines
        out.lines, out.scope, out.origin = outer
        return lines, passed

    def _structure(
        self, results: Sequence[Use], frame: Sequence[str], bodies: Sequence[list[Line]]
    ) -> None:
        """`frame` is the text before, between and after the bodies."""
        self._out.define(results, frame[0])
        for body, text in zip(bodies, frame[1:], strict=True):
            self._out.lines += [*indented(body), Line(text, self._out.origin)]

    def _carried(self, carried: Sequence[schema.Carried]) -> tuple[str, list[Use], list[Use]]:
        """The `%name = %initial` list, and the values inside and after the loop."""
        out = self._out
        starts = [out.use(c.initial, Type(c.dtype) if c.dtype else None) for c in carried]
        pairs = list(zip(carried, starts, strict=True))
        return (
            ", ".join(f"%{c.name} = %{start.name}" for c, start in pairs),
            [Use(c.name, start.type) for c, start in pairs],
            [Use(c.result or out.fresh(f"last_{c.name}"), start.type) for c, start in pairs],
        )

    def _for(self, step: schema.For, path: Path) -> None:
        counter = next(filter(None, map(self._out.known, step.inputs)), INDEX)
        start, end, stride = (self._out.use(x, counter) for x in [*step.inputs, 1][:3])
        if not counter.is_integer or any(use.type != counter for use in (start, end, stride)):
            raise InputError("a loop's start, end and step must be integers of one type")
        bindings, inside, results = self._carried(step.carried)
        ends = [(c.next, use.type) for c, use in zip(step.carried, inside, strict=True)]
        body, _ = self._body(step.ops, (*path, "ops"), [Use(step.name, counter), *inside], ends)
        text = f"scf.for %{step.name} = %{start.name} to %{end.name} step %{stride.name}"
        text += f" iter_args({bindings}) -> ({types(results)})" if results else ""
        text += "" if counter == INDEX else f" : {counter}"
        self._structure(results, [f"{text} {{", "}"], [body])

    def _while(self, step: schema.While, path: Path) -> None:
        bindings, inside, results = self._carried(step.carried)
        tested: list[_End] = [(step.condition, BOOLEAN), *((use.name, None) for use in inside)]
        before, _ = self._body(step.before, (*path, "before"), inside, tested, "scf.condition")
        ends = [(c.next, use.type) for c, use in zip(step.carried, inside, strict=True)]
        after, _ = self._body(step.ops, (*path, "ops"), inside, ends)
        label = ", ".join(f"%{use.name}: {use.type}" for use in inside)
        opening = f"scf.while ({bindings}) : ({types(inside)}) -> ({types(results)}) {{"
        self._structure(results, [opening, f"}} do {{ ^body({label}):", "}"], [before, after])

    def _if(self, step: schema.If, path: Path) -> None:
        condition = self._out.use(step.inputs[0], BOOLEAN)
        if condition.type != BOOLEAN:
            raise InputError(f"a condition is an i1, not {condition.type}", hint="use cmpi")
        ends = [(m.then, Type(m.dtype) if m.dtype else None) for m in step.results]
        then, passed = self._body(step.then, (*path, "then"), ends=ends)
        pairs = list(zip(step.results, passed, strict=True))
        ends = [(merged.otherwise, use.type) for merged, use in pairs]
        otherwise, _ = self._body(step.otherwise, (*path, "else"), ends=ends)
        results = [Use(merged.name, without_layout(use.type)) for merged, use in pairs]
        opening = f"scf.if %{condition.name}" + (f" -> ({types(results)})" if results else "")
        self._structure(results, [f"{opening} {{", "} else {", "}"], [then, otherwise])

    def _call(self, step: schema.Call) -> None:
        if step.callee not in self._signatures:
            hint = suggest(
                step.callee, (h["name"] for h in self._document.data.get("functions", ()))
            )
            raise InputError(f"there is no function {step.callee}", hint=hint)
        arguments, made = self._signatures[step.callee]
        if (len(step.inputs), len(step.name)) != (len(arguments), len(made)):
            raise InputError(f"{step.callee} has {len(arguments)} inputs and {len(made)} results")
        uses = [self._out.use(*pair) for pair in zip(step.inputs, arguments, strict=True)]
        results = [Use(*pair) for pair in zip(step.name, made, strict=True)]
        text = f"func.call @{step.callee}({names(uses)}) : ({types(uses)}) -> ({types(results)})"
        self._out.define(results, text)


def _terminator(name: str, uses: Sequence[Use]) -> str:
    return f"{name} {names(uses)} : {types(uses)}" if uses else name
