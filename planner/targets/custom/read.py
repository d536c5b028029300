"""Graphs for the `custom` target, whose layouts are free strings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Literal

from pydantic import Field

from planner.costs.files import Cost
from planner.errors import InputError, Notice, suggest
from planner.ir import Block, Function, Kernel, Op, Region, Type, Value
from planner.ir.document import Document, GraphHeader, Path, Strict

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


class Node(Strict):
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
    ops: list[Node]
    conversions: list[Conversion] = []
    outputs: list[Output] = []


def build(graph: Graph, document: Document) -> Kernel:
    order = document.op_order(
        [i.name for i in graph.inputs], [(o.name, o.inputs) for o in graph.ops]
    )
    builder = _Builder(graph, document)
    arguments = tuple(builder.argument(index) for index in range(len(graph.inputs)))
    ops = [builder.step(index) for index in order]
    ops += filter(None, map(builder.output, range(len(graph.outputs))))
    function = Function(
        graph.name,
        Region((Block(arguments, tuple(ops)),)),
        attributes={"conversions": builder.conversions()},
        location=document.at(),
    )
    builder.note_unread_layouts()
    warnings = tuple(builder.warnings.values())
    return Kernel(
        "custom", "json", document.source, (function,), warnings=warnings, limits=document.limits
    )


def _is_any(layout: str) -> bool:
    return layout.lower() == _ANY


def _read_layouts(graph: Graph) -> dict[str, dict[str, None]]:
    """The layouts in which something would read each value."""
    pairs = [
        pair
        for step in graph.ops
        for option in step.options
        for pair in zip(step.inputs, option.needs, strict=False)
    ]
    pairs += [(change.value, change.source) for change in graph.conversions]
    pairs += [(out.value, out.layout) for out in graph.outputs if not _is_any(out.layout)]
    return _by_value(pairs)


def _produced_layouts(
    graph: Graph, read: Mapping[str, dict[str, None]]
) -> dict[str, dict[str, None]]:
    pairs = [
        (entry.name, layout)
        for entry in graph.inputs
        for layout in (read[entry.name] if _is_any(entry.layout) else [entry.layout])
    ]
    pairs += [(s.name, o.gives) for s in graph.ops for o in s.options if o.gives is not None]
    return _by_value(pairs)


def _by_value(pairs: list[tuple[str, str]]) -> dict[str, dict[str, None]]:
    layouts: dict[str, dict[str, None]] = defaultdict(dict)
    for name, layout in pairs:
        layouts[name][layout] = None
    return layouts


class _Builder:
    def __init__(self, graph: Graph, document: Document) -> None:
        self._graph = graph
        self._document = document
        self._values: dict[str, Value] = {}
        self._read = _read_layouts(graph)
        self._produced = _produced_layouts(graph, self._read)
        self._usable = defaultdict(dict, {n: dict(x) for n, x in self._produced.items()})
        for change in graph.conversions:
            self._usable[change.value][change.to] = None
        self._known = {layout: None for layouts in self._usable.values() for layout in layouts}
        self.warnings: dict[str, Notice] = {}

    def _layout(self, layout: str, offered: Mapping[str, None], *path: str | int) -> str:
        """An option may need a layout that its input lacks, but a misspelt one is reported."""
        if layout in offered:
            return layout
        twins = [other for other in offered if other.lower() == layout.lower()]
        if len(twins) == 1:
            message, hint = f"the layout {layout} is read as {twins[0]}", "spell them alike"
            self.warnings.setdefault(layout, Notice(message, self._document.at(*path), hint))
            return twins[0]
        if layout not in self._known and layout not in self.warnings:
            message = f"nothing in the graph gives the layout {layout}"
            notice = Notice(message, self._document.at(*path), suggest(layout, offered))
            if path[0] == "outputs":
                raise InputError(notice.message, notice.location, notice.hint)
            self.warnings[layout] = notice
        return layout

    def _value(self, name: str, *path: str | int) -> Value:
        if name not in self._values and any(step.name == name for step in self._graph.ops):
            raise InputError(f"{name} gives no result", self._document.at(*path))
        self._document.require(name, self._values, *path)
        return self._values[name]

    def _check_spelling(self, entry: Input, index: int) -> None:
        """A layout that nothing reads, but that is nearly one that something does, is a slip."""
        read = {layout.lower(): layout for layout in (*self._read[entry.name], _ANY)}
        if len(read) == 1 or entry.layout.lower() in read:
            return
        is_known = any(entry.layout in layouts for layouts in self._read.values())
        if not is_known and (near := get_close_matches(entry.layout.lower(), read, 1, 0.8)):
            message = f"nothing in the graph reads the layout {entry.layout}"
            at = self._document.at("inputs", index, "layout")
            raise InputError(message, at, f"did you mean {read[near[0]]}?")

    def argument(self, index: int) -> Value:
        entry = self._graph.inputs[index]
        self._check_spelling(entry, index)
        type_ = Type("tensor", tuple(entry.shape), Type(entry.dtype)) if entry.dtype else _OPAQUE
        attributes = {
            "written": None if _is_any(entry.layout) else entry.layout,
            "layouts": tuple(self._produced[entry.name] | self._read[entry.name]) or (_ANY,),
        }
        value = Value(entry.name, type_, self._document.at("inputs", index), attributes)
        return self._values.setdefault(entry.name, value)

    def step(self, index: int) -> Op:
        step, location = self._graph.ops[index], self._document.at("ops", index)
        operands = tuple(
            self._value(name, "ops", index, "inputs", at) for at, name in enumerate(step.inputs)
        )
        has_result = step.options[0].gives is not None
        options = {}
        for number, option in enumerate(step.options):
            path = ("ops", index, "options", number)
            problem = None
            if len(option.needs) != len(step.inputs):
                problem = f"`needs` must have a layout for each input of {step.name}"
            elif (option.gives is not None) != has_result:
                problem = f"either every option of {step.name} has `gives`, or none"
            elif option.name in options:
                problem = f"{step.name} has two options named {option.name}"
            if problem:
                raise InputError(problem, self._document.at(*path))
            needs = tuple(
                self._layout(layout, self._usable[name], *path, "needs")
                for name, layout in zip(step.inputs, option.needs, strict=True)
            )
            options[option.name] = (option.name, needs, option.gives, option.cost)
        if has_result:
            self._values[step.name] = Value(step.name, _OPAQUE, location)
        results = (self._values[step.name],) if has_result else ()
        attributes = {"name": step.name, "options": tuple(options.values())}
        return Op(step.op, operands, results, attributes, (), location)

    def output(self, index: int) -> Op | None:
        output = self._graph.outputs[index]
        value = self._value(output.value, "outputs", index, "value")
        if _is_any(output.layout):
            return None
        layout = self._layout(output.layout, self._usable[value.name], "outputs", index, "layout")
        attributes = {"written": layout, "options": (("output", (layout,), None, 0),)}
        return Op("output", (value,), (), attributes, location=self._document.at("outputs", index))

    def note_unread_layouts(self) -> None:
        """A misspelt `gives` or `to` would only make its option or conversion useless."""
        given: list[tuple[str, str | None, Path]] = [
            (step.name, option.gives, ("ops", index, "options", number, "gives"))
            for index, step in enumerate(self._graph.ops)
            for number, option in enumerate(step.options)
        ]
        changes = enumerate(self._graph.conversions)
        given += [(change.value, change.to, ("conversions", n, "to")) for n, change in changes]
        read = {layout.lower() for layouts in self._read.values() for layout in layouts}
        for name, layout, path in given:
            if layout is None or layout.lower() in read or layout in self.warnings:
                continue
            others = [other for other in self._read[name] if other not in self.warnings]
            if near := get_close_matches(layout, others, 1, 0.75):
                message = f"nothing in the graph reads the layout {layout}"
                hint = f"did you mean {near[0]}?"
                self.warnings[layout] = Notice(message, self._document.at(*path), hint)

    def conversions(self) -> tuple[tuple[Value, str, str, float], ...]:
        costs = {}
        for index, change in enumerate(self._graph.conversions):
            path = ("conversions", index)
            value = self._value(change.value, *path, "value")
            source = self._layout(change.source, self._produced[value.name], *path, "from")
            if (value, source, change.to) in costs:
                raise InputError("this conversion is listed twice", self._document.at(*path))
            costs[value, source, change.to] = change.cost
        return tuple((*key, cost) for key, cost in costs.items())
