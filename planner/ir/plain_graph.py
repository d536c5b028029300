"""The JSON graph of a target that has no format of its own: inputs, ops and outputs.

An op's result has the dtype and shape of its first input, unless it says otherwise. A `layout`
becomes an attribute of its value, or of the `return` op as `layouts`; the target gives it meaning.
"""

from __future__ import annotations

from typing import Any

from pydantic import Field, PositiveInt

from planner.errors import InputError, suggest
from planner.ir.document import Document, GraphHeader, Strict
from planner.ir.dtypes import mlir_dtype
from planner.ir.function import Function
from planner.ir.kernel import Kernel
from planner.ir.ops import Block, Op, Region, Value
from planner.ir.types import Type, tensor

_DTYPES = ("f64", "f32", "f16", "bf16", "i64", "i32", "i16", "i8", "ui32", "ui16", "ui8", "i1")


class Input(Strict):
    name: str
    dtype: str
    shape: list[PositiveInt]
    layout: str | None = None


class Node(Strict):
    name: str
    op: str
    inputs: list[str] = Field(default_factory=list)
    attrs: dict[str, Any] = Field(default_factory=dict)
    dtype: str | None = None
    shape: list[PositiveInt] | None = None
    layout: str | None = None


class Output(Strict):
    value: str
    layout: str | None = None


class Graph(GraphHeader):
    target: str
    inputs: list[Input] = Field(default_factory=list)
    ops: list[Node]
    outputs: list[Output] = Field(default_factory=list)


def read_graph(document: Document) -> Kernel:
    graph = document.validate(Graph)
    order = document.op_order(
        [entry.name for entry in graph.inputs], [(op.name, op.inputs) for op in graph.ops]
    )
    arguments = tuple(_value(x, None, document, "inputs", n) for n, x in enumerate(graph.inputs))
    values = {value.name: value for value in arguments}
    ops = []
    for index in order:
        step = graph.ops[index]
        operands = tuple(values[name] for name in step.inputs)
        like = operands[0].type if operands else None
        result = values[step.name] = _value(step, like, document, "ops", index)
        ops.append(Op(step.op, operands, (result,), step.attrs, (), result.location))
    for index, output in enumerate(graph.outputs):
        document.require(output.value, values, "outputs", index, "value")
    returned = tuple(values[output.value] for output in graph.outputs)
    layouts = {"layouts": tuple(output.layout for output in graph.outputs)}
    end = Op("return", returned, (), layouts, (), document.at("outputs"))
    body = Region((Block(arguments, (*ops, end)),))
    function = Function(graph.name, body, tuple(v.type for v in returned), location=document.at())
    return Kernel(graph.target, "json", document.source, (function,), limits=document.limits)


def _value(entry: Input | Node, like: Type | None, document: Document, *path: str | int) -> Value:
    location = document.at(*path)
    dtype = mlir_dtype(entry.dtype, _DTYPES) if entry.dtype else like.scalar.name if like else None
    shape = entry.shape if entry.shape is not None else like.shape if like else None
    if entry.dtype and dtype is None:
        message = f"there is no dtype {entry.dtype}"
        raise InputError(message, document.at(*path, "dtype"), suggest(entry.dtype, _DTYPES))
    if dtype is None or shape is None:
        raise InputError(f"{entry.name} has no inputs, so it needs a dtype and a shape", location)
    type_ = tensor(shape, Type(dtype))
    document.limits.check("tensor_elements", type_.size or 0, location)
    return Value(entry.name, type_, location, {"layout": entry.layout})
