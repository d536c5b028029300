"""The custom target, as the pipeline sees it: each option and conversion is one candidate."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from planner.costs import CostTable, Entry
from planner.errors import InputError, NotCheckedError
from planner.ir import Function, Kernel, Op, Value
from planner.solver import Candidate, Conversion, Problem
from planner.targets.base import Checker, Options, Proposal, Target

if TYPE_CHECKING:
    from pydantic import BaseModel

    from planner.ir.document import Document


class Custom(Target[None, None]):
    """A conversion starts from a value as produced, so each value has two kinds of form."""

    def graph_model(self) -> type[BaseModel]:
        from planner.targets.custom.graph import Graph

        return Graph

    def read_graph(self, document: Document) -> Kernel:
        from planner.targets.custom.graph import Graph
        from planner.targets.custom.read import build

        return build(document.validate(Graph), document)

    def checker(self) -> Checker:
        raise NotCheckedError("not checked: a custom graph does not say what its ops compute")

    def default_costs(self, kernel: Kernel) -> CostTable:
        _require_graph(kernel)
        prices = kernel.functions[0].attributes["prices"]
        entries = {key: Entry(price, {"time": 1}, "graph") for key, price in prices}
        return CostTable("custom", {"time": 1}, entries, target="custom")

    def propose(self, kernel: Kernel, options: Options) -> Proposal[None, None]:
        _require_graph(kernel)
        (function,) = kernel.selected(options.function)
        candidates = list(_candidates(function, options.freed))
        required = [*function.arguments, *_ops(function, options.freed)]
        written = {
            v: v.attributes["written"] for v in function.arguments if v.attributes["written"]
        }
        for op in filter(_is_output, function.body.entry.ops):
            written.setdefault(op.operands[0], op.attributes["written"])
        problem = Problem(candidates, required, {function.body.entry: 1})
        return Proposal((function,), problem, None, written=written)

    def emit(
        self, kernel: Kernel, proposal: Proposal[None, None], chosen: Sequence[Candidate[None]]
    ) -> str:
        """The schedule as JSON: each option and conversion, after those that it needs."""
        schedule = []
        for candidate in chosen:
            for value, source, destination, _ in candidate.conversions:
                schedule.append({"convert": value.name, "from": source, "to": destination})
            if candidate.op:
                name = candidate.op.attributes["name"]
                schedule.append({"compute": name, "option": candidate.lowering})
        document = {"format": 1, "name": kernel.functions[0].name, "schedule": schedule}
        return json.dumps(document, indent=2) + "\n"


def _require_graph(kernel: Kernel) -> None:
    if kernel.syntax != "json":
        raise InputError("the custom target reads JSON graphs only", kernel.source.at(0))


def _produced(value: Value, layout: str) -> tuple[tuple[str, Value, str], ...]:
    return ("produced", value, layout), ("usable", value, layout)


def _is_output(op: Op) -> bool:
    return "written" in op.attributes


def _ops(function: Function, freed: frozenset[Value]) -> list[Op]:
    return [
        op for op in function.body.entry.ops if not (_is_output(op) and op.operands[0] in freed)
    ]


def _candidates(function: Function, freed: frozenset[Value]) -> Iterator[Candidate[None]]:
    block = function.body.entry
    for value in function.arguments:
        written = None if value in freed else value.attributes["written"]
        for layout in (written,) if written else value.attributes["layouts"]:
            gives = _produced(value, layout)
            yield Candidate("input", block, (), gives, choice=value, layouts=((value, layout),))
    for value, source, destination, instruction in function.attributes["conversions"]:
        yield Candidate(
            "conversion",
            block,
            needs=(("produced", value, source),),
            gives=(("usable", value, destination),),
            instructions=(instruction,),
            conversions=(Conversion(value, source, destination),),
        )
    for op in _ops(function, freed):
        yield from _options(op, function)


def _options(op: Op, function: Function) -> Iterator[Candidate[None]]:
    for name, needs, gives, instructions in op.attributes["options"]:
        yield Candidate(
            name,
            function.body.entry,
            needs=tuple(("usable", *pair) for pair in zip(op.operands, needs, strict=True)),
            gives=_produced(op.result, gives) if op.results else (),
            instructions=instructions,
            choice=op,
            op=None if _is_output(op) else op,
            layouts=((op.result, gives),) if op.results else (),
        )


TARGET = Custom()
