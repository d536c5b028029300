"""Graphs for the `custom` target, whose layouts are free strings."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from planner.costs.files import Cost
from planner.errors import InputError
from planner.formats.graphs.document import Document, GraphHeader, Strict
from planner.graph import Block, Function, Kernel, Op, Region, Type, Value

_OPAQUE = Type("opaque")
_ANY = "any"


class Input(Strict):
    """With the layout `any`, the planner picks one that an option or a conversion starts from."""

    name: str
    layout: str = _ANY
    dtype: str | None = None
    shape: list[int] = []


class Option(Strict):
    name: str
    needs: list[str] = []
    gives: str | None = None
    cost: Cost


class Step(Strict):
    name: str
    op: str = "op"
    inputs: list[str] = []
    options: list[Option] = Field(min_length=1)


class Conversion(Strict):
    value: str
    source: str = Field(alias="from")
    to: str
    cost: Cost


class Output(Strict):
    value: str
    layout: str = _ANY


class Graph(GraphHeader):
    target: Literal["custom"]
    inputs: list[Input] = []
    ops: list[Step]
    conversions: list[Conversion] = []
    outputs: list[Output] = []


def build(graph: Graph, document: Document) -> Kernel:
    order = document.op_order(
        [i.name for i in graph.inputs], [(o.name, o.inputs) for o in graph.ops]
    )
    values: dict[str, Value] = {}
    for index, entry in enumerate(graph.inputs):
        type_ = Type("tensor", tuple(entry.shape), Type(entry.dtype)) if entry.dtype else _OPAQUE
        layouts = {"layouts": _input_layouts(graph, entry)}
        values[entry.name] = Value(entry.name, type_, document.at("inputs", index), layouts)
    arguments = tuple(values.values())
    ops = [_step(graph.ops[index], index, values, document) for index in order]
    for index, output in enumerate(graph.outputs):
        document.require(output.value, values, "outputs", index, "value")
        if output.layout != _ANY:
            attributes = {"name": "output", "options": [("output", [output.layout], None, None)]}
            at = document.at("outputs", index)
            ops.append(Op("output", (values[output.value],), (), attributes, location=at))
    conversions = {}
    for index, change in enumerate(graph.conversions):
        document.require(change.value, values, "conversions", index, "value")
        key = (values[change.value], change.source, change.to)
        if key in conversions:
            raise InputError("this conversion is listed twice", document.at("conversions", index))
        conversions[key] = change.cost
    function = Function(
        graph.name,
        Region((Block(arguments, tuple(ops)),)),
        attributes={"conversions": [(*key, cost) for key, cost in conversions.items()]},
        location=document.at(),
    )
    return Kernel("custom", "json", document.source, (function,), limits=document.limits)


def _input_layouts(graph: Graph, entry: Input) -> list[str]:
    if entry.layout != _ANY:
        return [entry.layout]
    layouts = [
        layout
        for step in graph.ops
        for option in step.options
        for name, layout in zip(step.inputs, option.needs, strict=False)
        if name == entry.name
    ]
    layouts += [change.source for change in graph.conversions if change.value == entry.name]
    layouts += [output.layout for output in graph.outputs if output.value == entry.name]
    return list(dict.fromkeys(layouts)) or [_ANY]


def _step(step: Step, index: int, values: dict[str, Value], document: Document) -> Op:
    has_result = step.options[0].gives is not None
    names = set()
    for number, option in enumerate(step.options):
        at = document.at("ops", index, "options", number)
        if len(option.needs) != len(step.inputs):
            raise InputError(f"`needs` must have a layout for each input of {step.name}", at)
        if (option.gives is not None) != has_result:
            raise InputError(f"either every option of {step.name} has `gives`, or none", at)
        if option.name in names:
            raise InputError(f"{step.name} has two options named {option.name}", at)
        names.add(option.name)
    for position, name in enumerate(step.inputs):
        if name not in values:
            raise InputError(
                f"{name} gives no result", document.at("ops", index, "inputs", position)
            )
    location = document.at("ops", index)
    operands = tuple(values[name] for name in step.inputs)
    if has_result:
        values[step.name] = Value(step.name, _OPAQUE, location)
    options = [(option.name, option.needs, option.gives, option.cost) for option in step.options]
    results = (values[step.name],) if has_result else ()
    return Op(step.op, operands, results, {"name": step.name, "options": options}, (), location)
