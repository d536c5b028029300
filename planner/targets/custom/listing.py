"""Applies a graph's rules, so that every op has its options and every value its conversions.

What a rule gives is priced by one entry, `KIND.OPTION` or `convert.FROM->TO`, however many ops
share it. What is listed has an entry of its own, `OP.OPTION` or `VALUE.FROM->TO`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from planner.costs import Instruction
from planner.costs.table import LARGEST_COST
from planner.errors import InputError, suggest
from planner.ir.document import Document, Path
from planner.targets.custom.graph import ConversionRule, Graph, Node, Priced

_BY_RULE = "convert"


class Way(NamedTuple):
    """One option of one op. `path` leads to where it is written."""

    name: str
    needs: tuple[str, ...]
    gives: str | None
    instruction: Instruction
    path: Path


class Change(NamedTuple):
    """One conversion of one value."""

    value: str
    source: str
    to: str
    instruction: Instruction
    path: Path


class Listing:
    """`ways` has the options of each op, and `prices` the entries of the graph's table."""

    def __init__(self, graph: Graph, document: Document) -> None:
        self._graph, self._document = graph, document
        self._shapes = {x.name: (x.shape, ("inputs", n)) for n, x in enumerate(graph.inputs)}
        self._shapes |= {op.name: (op.shape, ("ops", n)) for n, op in enumerate(graph.ops)}
        self.prices: dict[str, float] = {}
        self.changes = list(self._listed_changes())
        self.ways = [self._ways(step, index) for index, step in enumerate(graph.ops)]
        for kind, options in graph.rules.ops.items():
            for number, option in enumerate(options):
                self._price(kind, option.name, option, ("rules", "ops", kind, number))
        self._rules_from: dict[str, list[tuple[ConversionRule, Path]]] = {}
        for number, rule in enumerate(graph.rules.conversions):
            path = ("rules", "conversions", number)
            self._price(_BY_RULE, _arrow(rule), rule, path)
            self._rules_from.setdefault(rule.source, []).append((rule, path))

    def by_rule(self, value: str, source: str, wanted: dict[str, None]) -> Iterator[Change]:
        """The conversions from one layout of a value to those in which it is read."""
        for rule, path in self._rules_from.get(source, ()):
            if rule.to in wanted and rule.to != source:
                instruction = Instruction(_BY_RULE, (_arrow(rule),), self._amount(rule, value))
                yield Change(value, source, rule.to, instruction, path)

    def _listed_changes(self) -> Iterator[Change]:
        seen = set()
        for index, change in enumerate(self._graph.conversions):
            path, value = ("conversions", index), change.value
            self._document.require(value, self._shapes, *path, "value")
            if (value, change.source, change.to) in seen:
                raise InputError("this conversion is listed twice", self._document.at(*path))
            seen.add((value, change.source, change.to))
            self._price(value, _arrow(change), change, path)
            instruction = Instruction(value, (_arrow(change),), self._amount(change, value))
            yield Change(value, change.source, change.to, instruction, path)

    def _ways(self, step: Node, index: int) -> list[Way]:
        rules = self._graph.rules.ops
        if step.options is None and step.op not in rules:
            message = f"{step.name} has no options, and there is no rule for {step.op}"
            raise InputError(message, self._document.at("ops", index), suggest(step.op, rules))
        options = step.options or rules[step.op]
        owner = step.name if step.options else step.op
        home: Path = ("ops", index, "options") if step.options else ("rules", "ops", step.op)
        ways: dict[str, Way] = {}
        for number, option in enumerate(options):
            path, needs = (*home, number), option.needs
            needs = [needs] * len(step.inputs) if isinstance(needs, str) else needs
            problem = None
            if len(needs) != len(step.inputs):
                problem = f"`needs` must have a layout for each input of {step.name}"
            elif (option.gives is None) != (options[0].gives is None):
                problem = f"either every option of {owner} has `gives`, or none"
            elif option.name in ways:
                problem = f"{owner} has two options named {option.name}"
            if problem:
                raise InputError(problem, self._document.at(*path))
            if step.options:
                self._price(owner, option.name, option, path)
            amount = self._amount(option, step.name, step.work)
            instruction = Instruction(owner, (option.name,), amount)
            ways[option.name] = Way(option.name, tuple(needs), option.gives, instruction, path)
        return list(ways.values())

    def _price(self, name: str, tag: str, priced: Priced, path: Path) -> None:
        key = f"{name}.{tag}"
        if key in self.prices:
            message = f"two prices would be named {key}"
            raise InputError(message, self._document.at(*path), "rename one")
        self.prices[key] = priced.price

    def _amount(self, priced: Priced, name: str, work: float | None = None) -> float:
        """How many times a price is paid."""
        if priced.per_element is None:
            return 1
        shape, path = self._shapes[name]
        if work is None and (shape is None or min(shape, default=0) < 0):
            message = f"{name} is priced for each element, so it needs a shape"
            raise InputError(message, self._document.at(*path), 'add "shape": [...]')
        amount = math.prod(shape or ()) if work is None else work
        if amount > LARGEST_COST or amount * priced.per_element > LARGEST_COST:
            message = f"the elements of {name}, or their price, come to over {LARGEST_COST:g}"
            raise InputError(message, self._document.at(*path))
        return amount


def _arrow(change: ConversionRule) -> str:
    return f"{change.source}->{change.to}"
