"""Builds a graph's functions and control flow as IR."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import assert_never

from planner.errors import InputError, suggest
from planner.ir import Block, Op, Region, Type, Value
from planner.ir.attributes import UNIT, Opaque, Symbol
from planner.ir.dialects import func, scf
from planner.ir.document import Document, Path, in_order
from planner.ir.types import I1, INDEX
from planner.targets.ascend.read.graph import order, schema
from planner.targets.ascend.read.graph.inference import declared, without_layout
from planner.targets.ascend.read.graph.operations import add_computation
from planner.targets.ascend.read.graph.scope import Result, Scope
from planner.targets.ascend.read.graph.verbatim import add_verbatim
from planner.targets.ascend.read.vmi import is_planned

_MODULE = {"pto.target_arch": "a5", "pto.kernel_kind": Opaque("#pto.kernel_kind<vector>")}
_End = tuple[schema.Operand, Type | None]
"""What a body passes on, and the type that it takes if it is a number."""


def translate(graph: schema.Graph, document: Document) -> Region:
    """The file that would hold the graph as MLIR. A function is built after those it calls."""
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
    by_name: dict[str, Op] = {}
    built: dict[int, Op] = {}
    for index in in_order(callees, places, document):
        function = functions[index]
        taken = [entry.name for entry in function.inputs]
        for step in steps[index]:
            taken += [*order.defines(step), *order.locals_of(step), *order.mentions(step)]
        builder = _FunctionBuilder(document, Scope(taken, document.at(), document.limits), by_name)
        built[index] = by_name[function.name] = builder.build(function, paths[index])
    body = _region([built[index] for index in sorted(built)])
    return _region([Op("builtin.module", (), (), _MODULE, (body,), document.at())])


def _region(ops: Sequence[Op], arguments: Sequence[Value] = ()) -> Region:
    return Region((Block(tuple(arguments), tuple(ops)),))


class _FunctionBuilder:
    """An error without a place of its own gets that of the entry being built."""

    def __init__(self, document: Document, scope: Scope, callees: Mapping[str, Op]) -> None:
        self._document = document
        self._scope = scope
        self._builder = scope.builder
        self._callees = callees

    def build(self, function: schema.Graph | schema.Helper, path: Path) -> Op:
        try:
            for index, entry in enumerate(function.inputs):
                self._argument(entry, (*path, "inputs", index))
            self._steps(function.ops, (*path, "ops"))
            ends = [self._output(x, (*path, "outputs", i)) for i, x in enumerate(function.outputs)]
        except InputError as error:
            error.location = error.location or self._builder.location
            raise
        self._move_to(*path, "outputs")
        self._scope.op("func.return", [value for value, _ in ends])
        body = self._builder.body
        is_kernel = function.public and any(entry.memory == "gm" for entry in function.inputs)
        return func.function(
            function.name,
            _region([*self._scope.constants.ops, *body.ops], body.arguments),
            [type_ for _, type_ in ends],
            {"pto.kernel": UNIT} if is_kernel else {},
            public=function.public,
            location=self._document.at(*path, "name"),
        )

    def _move_to(self, *path: str | int) -> None:
        self._builder.location = self._document.at(*path)

    def _argument(self, entry: schema.Input, path: Path) -> None:
        self._move_to(*path)
        type_ = declared(entry, INDEX)
        if entry.alignment and not (entry.memory or type_.is_integer):
            raise InputError("only a pointer or an integer has an alignment")
        promise = {"planner.alignment": entry.alignment} if entry.alignment else {}
        self._scope.argument(entry.name, type_, promise)

    def _output(self, output: schema.Output, path: Path) -> tuple[Value, Type]:
        self._move_to(*path)
        value = self._scope.use(output.value)
        if output.layout and not is_planned(value.type):
            raise InputError("only a vector has a layout")
        return value, replace(value.type, params=(output.layout,)) if output.layout else value.type

    def _steps(self, steps: Sequence[schema.Step], path: Path) -> None:
        definer: dict[str, int] = {}
        for index, step in enumerate(steps):
            for name in order.defines(step):
                if name in definer or name in self._scope.visible:
                    at = self._document.at(*path, index)
                    raise InputError(f"{name} is defined twice", at)
                definer[name] = index
        reads = [[definer[n] for n in order.reads(step) if n in definer] for step in steps]
        places = [(next(iter(order.defines(s)), s.op), (*path, i)) for i, s in enumerate(steps)]
        fixed = [index for index, step in enumerate(steps) if order.keeps_its_place(step)]
        for index in in_order(reads, places, self._document, first=fixed):
            self._move_to(*path, index)
            self._step(steps[index], (*path, index))

    def _step(self, step: schema.Step, path: Path) -> None:
        match step:
            case schema.Compute():
                add_computation(self._scope, step)
            case schema.For():
                self._for(step, path)
            case schema.While():
                self._while(step, path)
            case schema.If():
                self._if(step, path)
            case schema.Vecscope():
                body = self._body(step.ops, (*path, "ops"), terminator=None)
                self._scope.op("pto.vecscope", regions=[body])
            case schema.Call():
                self._call(step)
            case schema.Verbatim():
                add_verbatim(self._scope, step, self._document.at(*path))
            case _:
                assert_never(step)

    def _body(
        self,
        steps: Sequence[schema.Step],
        path: Path,
        arguments: Sequence[Result] = (),
        ends: Sequence[_End] = (),
        terminator: str | None = "scf.yield",
    ) -> Region:
        scope, here = self._scope, self._builder.location
        with scope.inside() as body:
            for name, type_ in arguments:
                scope.argument(name, type_)
            self._steps(steps, path)
            self._builder.location = here
            if terminator:
                scope.op(terminator, [scope.use(*end) for end in ends])
        return body.region()

    def _carried(
        self, carried: Sequence[schema.Carried]
    ) -> tuple[list[Value], list[Result], list[Result], list[_End]]:
        """The initial values, those inside and after the loop, and those for the next trip."""
        scope = self._scope
        starts = [scope.use(c.initial, Type(c.dtype) if c.dtype else None) for c in carried]
        pairs = [(c, start.type) for c, start in zip(carried, starts, strict=True)]
        return (
            starts,
            [(c.name, type_) for c, type_ in pairs],
            [(c.result or scope.fresh(f"last_{c.name}"), type_) for c, type_ in pairs],
            [(c.next, type_) for c, type_ in pairs],
        )

    def _for(self, step: schema.For, path: Path) -> None:
        counter = next(filter(None, map(self._scope.known, step.inputs)), INDEX)
        bounds = [self._scope.use(x, counter) for x in [*step.inputs, 1][:3]]
        if not counter.is_integer or any(bound.type != counter for bound in bounds):
            raise InputError("a loop's start, end and step must be integers of one type")
        starts, inside, results, ends = self._carried(step.carried)
        body = self._body(step.ops, (*path, "ops"), [(step.name, counter), *inside], ends)
        self._scope.op("scf.for", [*bounds, *starts], results, regions=[body])

    def _while(self, step: schema.While, path: Path) -> None:
        starts, inside, results, ends = self._carried(step.carried)
        tested: list[_End] = [(step.condition, I1), *inside]
        before = self._body(step.before, (*path, "before"), inside, tested, "scf.condition")
        after = self._body(step.ops, (*path, "ops"), inside, ends)
        self._scope.op("scf.while", starts, results, regions=[before, after])

    def _if(self, step: schema.If, path: Path) -> None:
        condition = self._scope.use(step.inputs[0], I1)
        if condition.type != I1:
            raise InputError(f"a condition is an i1, not {condition.type}", hint="use cmpi")
        ends = [(m.then, Type(m.dtype) if m.dtype else None) for m in step.results]
        then = self._body(step.then, (*path, "then"), ends=ends)
        pairs = list(zip(step.results, scf.yielded(then.entry), strict=True))
        ends = [(merged.otherwise, value.type) for merged, value in pairs]
        otherwise = self._body(step.otherwise, (*path, "else"), ends=ends)
        results = [(merged.name, without_layout(value.type)) for merged, value in pairs]
        self._scope.op("scf.if", [condition], results, regions=[then, otherwise])

    def _call(self, step: schema.Call) -> None:
        if step.callee not in self._callees:
            helpers = (helper["name"] for helper in self._document.data.get("functions", ()))
            hint = suggest(step.callee, helpers)
            raise InputError(f"there is no function {step.callee}", hint=hint)
        callee = self._callees[step.callee]
        arguments, made = callee.regions[0].entry.arguments, callee.attributes["result_types"]
        if (len(step.inputs), len(step.name)) != (len(arguments), len(made)):
            raise InputError(f"{step.callee} has {len(arguments)} inputs and {len(made)} results")
        operands = [self._scope.use(x, a.type) for x, a in zip(step.inputs, arguments, strict=True)]
        results = zip(step.name, made, strict=True)
        self._scope.op("func.call", operands, results, {"callee": Symbol(step.callee)})
