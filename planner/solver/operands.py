"""Finds the values in a part, who makes them, and who reads them. Candidates only name forms.

A *value* is a set of forms that conversions link, or that one node gives together. Its *makers* are
the givers that are not conversions. A *reader* is a set of nodes of which no plan needs two.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence

from planner.solver.network import Node, Unions
from planner.solver.part import Part

# Flows multiply a value's readers by its conversions. Past this many of both, plain rows serve.
_MOST_FLOWS = 100

Bundle = tuple[int, ...]
"""The forms that one node gives together."""
Operand = tuple[Hashable, Hashable, int]
"""A reader, a value, and 0; or 1 for the second form, where one node reads two of that value."""
Demand = dict[int, list[int]]
"""One operand of one reader: for each form, the variables of the nodes that read it so."""


class Operands:
    """`conversions` has the form that each of them takes."""

    def __init__(self, part: Part) -> None:
        self._part = part
        givers, conversions = _roles(part)
        value_of = _values(givers, conversions)
        demands = _demands(part, conversions, value_of)
        if crowded := _crowded(demands, conversions, value_of):
            # Their conversions become ordinary nodes: readers of one form and makers of another.
            conversions = {c: f for c, f in conversions.items() if value_of[f] not in crowded}
            value_of = _values(givers, conversions)
            demands = _demands(part, conversions, value_of)
        self.conversions, self.demands, self._value_of = conversions, demands, value_of

    def unavoidable(self) -> list[Collection[Node]]:
        """The makers of each value that every plan needs, because a root does."""
        makers: dict[Hashable, dict[Node, None]] = defaultdict(dict)
        for node in self._part.nodes:
            if node not in self.conversions:
                for form in node.gives:
                    makers[self._value_of.get(form)][node] = None
        sizes: dict[Hashable, int] = {c: len(nodes) for c, nodes in self._part.choices.items()}
        always_read = defaultdict(list)
        for (reader, value, _), demand in self.demands.items():
            is_read_by_all = sum(map(len, demand.values())) == sizes.get(reader)
            if is_read_by_all and value in makers:
                always_read[reader].append(value)
        needed: dict[Hashable, Collection[Node]] = {}
        pending: list[Collection[Node]] = list(self._part.roots)
        for group in pending:
            choice, *others = {node.choice for node in group}
            for value in () if others else always_read.pop(choice, ()):
                if value not in needed:
                    needed[value] = makers[value]
                    pending.append(makers[value])
        return list(needed.values())


def _roles(part: Part) -> tuple[list[Node], dict[Node, int]]:
    """The nodes that give values, and the conversions among them with the form that each takes.

    A value is whatever stems from an op or a choice; any other form is a helper. A conversion has
    no choice, and reads one value.
    """
    values: set[int] = set()
    givers, conversions = [], {}
    for node in part.nodes:
        if node.choice is None:
            read = values.intersection(node.needs)
            if len(read) == 1 and not node.carries and node not in part.rooted:
                conversions[node] = read.pop()
            elif not read and node.candidate.op is None:
                continue
        values.update(node.gives)
        givers.append(node)
    return givers, conversions


def _values(givers: Sequence[Node], conversions: Mapping[Node, int]) -> dict[int, Hashable]:
    """The value of each form: those given together, or linked by a conversion, share one."""
    links: dict[Bundle, None] = {}
    for node in givers:
        links[(*node.gives, conversions[node]) if node in conversions else node.gives] = None
    unions = Unions()
    for link in links:
        unions.merge(link)
    return {form: unions.find(form) for link in links for form in link}


def _reader(node: Node, part: Part) -> Hashable:
    """Nodes are one reader if no plan needs two of them: they share a choice, or their one form."""
    if node.choice is not None:
        return node.choice
    return node.gives if part.is_only_for_its_form(node) else node


def _demands(
    part: Part,
    conversions: Mapping[Node, int],
    value_of: Mapping[int, Hashable],
) -> dict[Operand, Demand]:
    demands: dict[Operand, Demand] = {}
    for node, variable in part.number.items():
        converted = conversions.get(node)
        if node.reads == (converted,):
            continue
        reader = _reader(node, part)
        earlier: list[Hashable] = []
        for form in node.reads:
            if form == converted:
                continue  # It is read for the sake of the flows that pass.
            value = value_of.get(form, form)
            operand = (reader, value, earlier.count(value))
            earlier.append(value)
            if (demand := demands.get(operand)) is None:
                demands[operand] = {form: [variable]}
            else:
                demand.setdefault(form, []).append(variable)
    return demands


def _crowded(
    operands: Iterable[Operand],
    conversions: Mapping[Node, int],
    value_of: Mapping[int, Hashable],
) -> set[Hashable]:
    readers = Counter(value for _, value, _ in operands)
    arcs = Counter(value_of[source] for source in conversions.values())
    return {value for value, count in arcs.items() if min(count, readers[value]) > _MOST_FLOWS}
