"""Graphs for the `spyre` target."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field, StrictBool, StrictInt

from planner.errors import InputError, Location, Source
from planner.ir import Block, Function, Kernel, Op, Region, Type, Value
from planner.ir.document import Document, GraphHeader, Strict
from planner.limits import Limits
from planner.targets.spyre.layouts.geometry import is_pair
from planner.targets.spyre.layouts.names import ANY, EXX2, SENT_FROM_HOST, STANDARD, parse_dtype
from planner.targets.spyre.layouts.orders import parse_ordered
from planner.targets.spyre.read.graph_ops import OP_NAMES, GraphBuilder
from planner.targets.spyre.shapes import checked

_LAYOUT = "any, or ARRANGEMENT, with @DIM or @sparse for the stick and /DIM,... for the outermost"


class Input(Strict):
    name: str
    dtype: str
    shape: list[StrictInt]
    layout: str = Field(STANDARD, description=_LAYOUT)
    from_host: StrictBool = Field(False, description="keeps `any` to what the host can send")


class GraphOp(Strict):
    """`name` is the result. `origin` says what the op was translated from."""

    name: str
    op: str = Field(examples=list(OP_NAMES))
    inputs: list[str] = []
    dtype: str | None = None
    attrs: dict[str, Any] = {}
    origin: str | None = None


class Output(Strict):
    value: str
    layout: str | None = Field(None, description=f"{_LAYOUT}; {STANDARD} by default")


class Graph(GraphHeader):
    target: Literal["spyre"]
    inputs: list[Input] = []
    ops: list[GraphOp] = []
    outputs: list[Output] = Field(min_length=1)


def read_graph(source: Source, limits: Limits) -> Kernel:
    document = Document(source, limits)
    return build(document.validate(Graph), document)


def build(graph: Graph, document: Document) -> Kernel:
    """Arguments and results carry a `layout`: `any`, or one with its stick spelled out."""
    names = [entry.name for entry in graph.inputs]
    order = document.op_order(names, [(step.name, step.inputs) for step in graph.ops])
    values = {entry.name: _input(entry, i, document) for i, entry in enumerate(graph.inputs)}
    arguments = tuple(values.values())
    builder = GraphBuilder([*names, *(step.name for step in graph.ops)])
    for index in order:
        step = graph.ops[index]
        builder.at(document.at("ops", index), origin=step.origin)
        at = document.at("ops", index, "dtype")
        dtype = None if step.dtype is None else parse_dtype(step.dtype, at)
        operands = [values[name] for name in step.inputs]
        values[step.name] = builder.add(step.op.lower(), step.name, operands, dtype, step.attrs)
    results, layouts = [], []
    for index, output in enumerate(graph.outputs):
        document.require(output.value, values, "outputs", index, "value")
        value, at = values[output.value], document.at("outputs", index, "layout")
        results.append(value)
        layouts.append({"layout": _output_layout(output.layout, value, at)})
    end = Op("return", tuple(results), location=document.at("outputs"))
    function = Function(
        graph.name,
        Region((Block(arguments, (*builder.ops, end)),)),
        tuple(value.type for value in results),
        tuple(layouts),
        location=document.at(),
    )
    return Kernel("spyre", "json", document.source, (function,), limits=document.limits)


def _layout(text: str, value: Value, location: Location) -> str:
    return ANY if text.strip().lower() == ANY else str(parse_ordered(text, value, location))


def _input(entry: Input, index: int, document: Document) -> Value:
    try:
        shape = checked(entry.shape)
    except ValueError as error:
        raise InputError(f"{entry.name}: {error}", document.at("inputs", index, "shape")) from None
    type_ = Type("tensor", shape, parse_dtype(entry.dtype, document.at("inputs", index, "dtype")))
    layout = _layout(entry.layout, Value(entry.name, type_), document.at("inputs", index, "layout"))
    attributes: dict[str, Any] = {"layout": layout}
    if layout.startswith(EXX2):
        attributes["pair"] = True
    if entry.from_host:
        if not layout.startswith((ANY, *SENT_FROM_HOST)):
            message = f"{entry.name} cannot come from the host as {entry.layout}"
            hint = "only a cast on the device gives that arrangement; leave from_host out"
            raise InputError(message, document.at("inputs", index, "from_host"), hint)
        attributes["from_host"] = True
    return Value(entry.name, type_, document.at("inputs", index), attributes)


def _output_layout(text: str | None, value: Value, location: Location) -> str:
    layout = _layout(text or (EXX2 if is_pair(value) else STANDARD), value, location)
    if layout != ANY and layout.startswith(EXX2) != is_pair(value):
        message = (
            f"{value.name} cannot be {text}: the result of exx2 is {EXX2}, and nothing else is"
        )
        raise InputError(message, location)
    return layout
