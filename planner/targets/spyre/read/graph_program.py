"""Reads a graph's function into the vocabulary of `ops.py`: from JSON, an OpSpec or PyTorch."""

from __future__ import annotations

import math

from planner.ir import Function, Op, Value
from planner.targets.spyre import ops
from planner.targets.spyre.layouts.geometry import all_layouts
from planner.targets.spyre.layouts.names import ANY, BOOL, SENT_FROM_HOST, Layout, element
from planner.targets.spyre.layouts.orders import Outermost, parse_ordered
from planner.targets.spyre.layouts.spaces import broadcasting
from planner.targets.spyre.shapes import elements, extents
from planner.targets.spyre.terms import Term, Terms, cast_constant, cast_kind

VIEWS = ("reshape", "transpose", "slice", "identity")
_LOGICAL = {"and": "both", "or": "either", "not": "inverse"}
_POWERS = {2.0: "square", 3.0: "cube", 0.5: "sqrt", -0.5: "rsqrt", -1.0: "reciprocal"}


def graph_program(function: Function) -> ops.SpyreFunction:
    terms = Terms(function, is_on_device=True)
    program = ops.SpyreFunction(terms)
    for argument in function.arguments:
        text = argument.attributes["layout"]
        layouts, outermost = _layouts(argument, text)
        if argument.attributes.get("from_host"):
            layouts = [layout for layout in layouts if layout.arrangement in SENT_FROM_HOST]
        program.ops.append(ops.Source(argument, layouts, None, text != ANY, outermost))
    *body, end = function.body.entry.ops
    done: set[Op] = set()
    for op in body:
        done.add(op)
        if (number := _constant(op, terms)) is not None:
            terms.constants[op.result] = number
            terms.uniform.add(op.result)
            continue
        if op.name in ops.ELEMENTWISE or op.name in ops.REDUCTIONS:
            count = elements(op.result)
            terms.of[op.result] = Term(op, _kind(op), op.operands, count, op.attributes)
        if op.name in ops.ELEMENTWISE:
            program.ops.append(ops.Elementwise(terms.of[op.result]))
        elif op.name == "index_put":
            is_in_place = _is_last_use(op, terms, done)
            ends = (op, op.operands, op.results)
            program.ops.append(ops.IndexPut(*ends, op.attributes["dim"], is_in_place))
        else:
            program.ops.append(_read(op))
    for position, value in enumerate(end.operands):
        text, slot = function.result_attributes[position]["layout"], ops.Slot(end, position)
        layouts, outermost = _layouts(value, text)
        sink = ops.Sink("output", value, slot, layouts, text != ANY, outermost=outermost)
        program.ops.append(sink)
    return program


def _is_last_use(write: Op, terms: Terms, done: set[Op]) -> bool:
    """Whether every reader of the cache's memory, through whatever views, is `done`."""
    function, cache = terms.function, write.operands[0]
    while (view := function.producer.get(cache)) and view.name in VIEWS:
        cache = view.operands[0]
    aliases = [cache]
    for value in aliases:
        for reader in function.users[value]:
            if reader not in done:
                return False
            if reader.name in VIEWS:
                aliases.append(reader.result)
    return cache not in terms.constants


def _layouts(value: Value, text: str) -> tuple[list[Layout], Outermost]:
    if text == ANY:
        return all_layouts(value), ()
    layout, outermost = parse_ordered(text, value, value.location)
    return [layout], outermost


def _constant(op: Op, terms: Terms) -> float | None:
    """A constant, or a cast or view of one, is written where it is used."""
    number: float | None = op.attributes["value"] if op.name == "constant" else None
    if op.name in (*VIEWS, "broadcast", "cast") and op.operands[0] in terms.constants:
        number = terms.constants[op.operands[0]]
        if op.name == "cast":
            number = cast_constant(number, op.operands[0], op.result)
    if number is None or element(op.result).is_float:
        return number
    if element(op.result) == BOOL:
        return float(number != 0)
    return float(int(number)) if math.isfinite(number) else number


def _kind(op: Op) -> str:
    """The name that patterns know the op by."""
    attrs = op.attributes
    match op.name:
        case "cast":
            return cast_kind(op.operands[0], op.result)
        case "pow":
            return _POWERS.get(attrs["exponent"], "pow")
        case "gelu" if attrs["approximate"] == "tanh":
            return "gelu_tanh"
        case "softplus" if attrs["beta"] != 1:
            return "scaled_softplus"
        case "clamp" if attrs["min"] is None:
            return "cast" if attrs["max"] is None else "at_most"
        case "clamp" if attrs["max"] is None:
            return "at_least"
    return _LOGICAL.get(op.name, op.name)


def _read(op: Op) -> ops.Computation:
    ends, attrs = (op, op.operands, op.results), op.attributes
    match op.name:
        case "reshape" | "identity":
            return ops.Reshaping(*ends)
        case "transpose":
            return ops.Transposing(*ends, attrs["permutation"])
        case "slice":
            return ops.Slice(*ends, {attrs["axis"]: ops.Cut(attrs["start"], attrs["step"])})
        case "broadcast":
            return ops.Loops(*ends, broadcasting(op.operands, op.result))
        case "concat":
            return ops.Concatenation(*ends, attrs["axis"])
        case "gather":
            return ops.Gather(*ends, attrs["axis"])
        case "matmul":
            return ops.Matmul(*ends, (-1, -1), extents(op.operands[0])[-1])
        case "iota":
            return ops.Iota(*ends, attrs["axis"])
        case "barrier":
            return ops.Barrier(*ends, attrs["name"], attrs["attributes"])
        case "host":
            return ops.HostOp(*ends, attrs["name"], attrs["attributes"])
    return ops.Reduction(*ends, op.name, attrs["axis"])
