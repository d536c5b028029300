"""Graphs for the `custom` target, whose layouts are free strings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from difflib import get_close_matches

from planner.costs import Instruction
from planner.errors import InputError, Notice, suggest
from planner.ir import Block, Function, Kernel, Op, Region, Type, Value
from planner.ir.document import Document, Path
from planner.targets.custom.graph import ANY, Graph, Input, Node
from planner.targets.custom.listing import Change, Listing

_OPAQUE = Type("opaque")
_Layouts = dict[str, dict[str, None]]
"""Some layouts of each value, in order."""


def build(graph: Graph, document: Document) -> Kernel:
    order = document.op_order(
        [i.name for i in graph.inputs], [(o.name, o.inputs) for o in graph.ops]
    )
    builder = _Builder(graph, document)
    arguments = tuple(builder.argument(index) for index in range(len(graph.inputs)))
    ops = [builder.step(index) for index in order]
    ops += filter(None, map(builder.output, range(len(graph.outputs))))
    prices = tuple(builder.listing.prices.items())
    function = Function(
        graph.name,
        Region((Block(arguments, tuple(ops)),)),
        attributes={"conversions": builder.conversions(), "prices": prices},
        location=document.at(),
    )
    builder.note_unread_layouts()
    builder.note_idle_rules()
    warnings = tuple(builder.warnings.values())
    return Kernel(
        "custom", "json", document.source, (function,), warnings=warnings, limits=document.limits
    )


def _is_any(layout: str) -> bool:
    return layout.lower() == ANY


def _type(entry: Input | Node) -> Type:
    return Type("tensor", tuple(entry.shape or ()), Type(entry.dtype)) if entry.dtype else _OPAQUE


def _wanted_layouts(graph: Graph, listing: Listing) -> _Layouts:
    """The layouts in which an op or an output would read each value."""
    pairs = [
        pair
        for step, ways in zip(graph.ops, listing.ways, strict=True)
        for way in ways
        for pair in zip(step.inputs, way.needs, strict=True)
    ]
    pairs += [(out.value, out.layout) for out in graph.outputs if not _is_any(out.layout)]
    return _by_value(pairs)


def _read_layouts(graph: Graph, listing: Listing, wanted: _Layouts) -> _Layouts:
    """Those, and the ones that a conversion would."""
    pairs = [(name, layout) for name, layouts in wanted.items() for layout in layouts]
    pairs += [(change.value, change.source) for change in listing.changes]
    for rule in graph.rules.conversions:
        pairs += [(name, rule.source) for name in wanted if rule.to in wanted[name]]
    return _by_value(pairs)


def _produced_layouts(graph: Graph, listing: Listing, read: _Layouts) -> _Layouts:
    pairs = [
        (entry.name, layout)
        for entry in graph.inputs
        for layout in (read[entry.name] if _is_any(entry.layout) else [entry.layout])
    ]
    for step, ways in zip(graph.ops, listing.ways, strict=True):
        pairs += [(step.name, way.gives) for way in ways if way.gives is not None]
    return _by_value(pairs)


def _by_value(pairs: list[tuple[str, str]]) -> _Layouts:
    layouts: _Layouts = defaultdict(dict)
    for name, layout in pairs:
        layouts[name][layout] = None
    return layouts


class _Builder:
    def __init__(self, graph: Graph, document: Document) -> None:
        self._graph = graph
        self._document = document
        self._values: dict[str, Value] = {}
        self.listing = listing = Listing(graph, document)
        wanted = _wanted_layouts(graph, listing)
        self._read = _read_layouts(graph, listing, wanted)
        self._produced = _produced_layouts(graph, listing, self._read)
        # `explain` may free an input, which can then come in any layout that is read.
        free = {entry.name: self._read[entry.name] for entry in graph.inputs}
        self._by_rule = [
            change
            for name, layouts in self._produced.items()
            for layout in layouts | free.get(name, {})
            for change in listing.by_rule(name, layout, wanted[name])
        ]
        self._usable = defaultdict(dict, {n: dict(x) for n, x in self._produced.items()})
        possible = (c for c in self._by_rule if c.source in self._produced[c.value])
        for change in (*listing.changes, *possible):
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
        read = {layout.lower(): layout for layout in (*self._read[entry.name], ANY)}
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
        attributes = {
            "written": None if _is_any(entry.layout) else entry.layout,
            "layouts": tuple(self._produced[entry.name] | self._read[entry.name]) or (ANY,),
        }
        value = Value(entry.name, _type(entry), self._document.at("inputs", index), attributes)
        return self._values.setdefault(entry.name, value)

    def step(self, index: int) -> Op:
        step, location = self._graph.ops[index], self._document.at("ops", index)
        operands = tuple(
            self._value(name, "ops", index, "inputs", at) for at, name in enumerate(step.inputs)
        )
        options = []
        for way in self.listing.ways[index]:
            needs = tuple(
                self._layout(layout, self._usable[name], *way.path, "needs")
                for name, layout in zip(step.inputs, way.needs, strict=True)
            )
            options.append((way.name, needs, way.gives, (way.instruction,)))
        has_result = self.listing.ways[index][0].gives is not None
        if has_result:
            self._values[step.name] = Value(step.name, _type(step), location)
        results = (self._values[step.name],) if has_result else ()
        attributes = {"name": step.name, "options": tuple(options)}
        return Op(step.op, operands, results, attributes, (), location)

    def output(self, index: int) -> Op | None:
        output = self._graph.outputs[index]
        value = self._value(output.value, "outputs", index, "value")
        if _is_any(output.layout):
            return None
        layout = self._layout(output.layout, self._usable[value.name], "outputs", index, "layout")
        attributes = {"written": layout, "options": (("output", (layout,), None, ()),)}
        return Op("output", (value,), (), attributes, location=self._document.at("outputs", index))

    def note_unread_layouts(self) -> None:
        """A misspelt `gives` or `to` would only make its option or conversion useless."""
        given: list[tuple[str, str | None, Path]] = [
            (step.name, way.gives, (*way.path, "gives"))
            for step, ways in zip(self._graph.ops, self.listing.ways, strict=True)
            for way in ways
        ]
        given += [(c.value, c.to, (*c.path, "to")) for c in self.listing.changes]
        read = {layout.lower() for layouts in self._read.values() for layout in layouts}
        for name, layout, path in given:
            if layout is None or layout.lower() in read or layout in self.warnings:
                continue
            others = [other for other in self._read[name] if other not in self.warnings]
            if near := get_close_matches(layout, others, 1, 0.75):
                message = f"nothing in the graph reads the layout {layout}"
                hint = f"did you mean {near[0]}?"
                self.warnings[layout] = Notice(message, self._document.at(*path), hint)

    def note_idle_rules(self) -> None:
        """Rules may serve many graphs, so only a layout that is nearly a known one is a slip."""
        known = {x for ways in self.listing.ways for w in ways for x in (*w.needs, w.gives) if x}
        known |= {*self._known, *(output.layout for output in self._graph.outputs)}
        for options in self._graph.rules.ops.values():
            for option in options:
                needs = [option.needs] if isinstance(option.needs, str) else option.needs
                known |= {*needs, option.gives or ANY}
        spellings = {layout.lower(): layout for layout in sorted(known)}
        for number, rule in enumerate(self._graph.rules.conversions):
            for key, layout in (("from", rule.source), ("to", rule.to)):
                near = layout not in known and get_close_matches(layout.lower(), spellings, 1, 0.75)
                if near:
                    message = f"no op gives or reads the layout {layout}"
                    at = self._document.at("rules", "conversions", number, key)
                    hint = f"did you mean {spellings[near[0]]}?"
                    self.warnings.setdefault(layout, Notice(message, at, hint))

    def conversions(self) -> tuple[tuple[Value, str, str, Instruction], ...]:
        """One that is listed takes the place of a rule's."""
        listed: dict[tuple[str, str, str], Change] = {}
        for change in self.listing.changes:
            value = self._value(change.value, *change.path, "value")
            source = self._layout(change.source, self._produced[value.name], *change.path, "from")
            if listed.setdefault((value.name, source, change.to), change) is not change:
                raise InputError("this conversion is listed twice", self._document.at(*change.path))
        changes = {(c.value, c.source, c.to): c for c in self._by_rule} | listed
        return tuple(
            (self._values[name], source, to, change.instruction)
            for (name, source, to), change in changes.items()
        )
