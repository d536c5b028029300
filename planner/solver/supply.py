"""The rows that say: whatever a chosen node reads, a chosen node gives.

The plain way to say so has a weak relaxation. Half a load in rows would serve half a reader of rows
and, through half a conversion, half a reader of tiles as well; the discount then compounds along a
chain of ops. So each reader draws its operand as a *flow* of its own, from the value's producers
through its conversions. A conversion is paid for the largest flow through it, and still only once.

Shared helpers, such as masks, have no conversions, and take the plain rows.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from planner.solver.network import Node, Unions
from planner.solver.part import Part
from planner.solver.program import Builder

# Flows multiply a value's readers by its conversions. Past this many of both, plain rows serve.
_MOST_FLOWS = 100

Bundle = tuple[int, ...]
Demand = dict[int, list[int]]
"""For each form, the variables of one reader that want it. At most one of them all is 1."""


class _Arc(NamedTuple):
    """A conversion's variable, and the form that it starts from."""

    variable: int
    source: int


def give_what_is_read(part: Part, rows: Builder) -> None:
    rooted = {node for group in part.roots for node in group}
    givers, sources = _roles(part, rooted)
    families = _families(givers, sources)
    demands = _demands(part, rooted, sources, families)
    readers = Counter(family for _, family, _ in demands)
    sizes = Counter(families[source] for source in sources.values())
    if crowded := {f for f, size in sizes.items() if min(size, readers[f]) > _MOST_FLOWS}:
        sources = {node: form for node, form in sources.items() if families[form] not in crowded}
        families = _families(givers, sources)
        demands = _demands(part, rooted, sources, families)
    _Flows(part.number, sources, rows).add(demands.values())


def _roles(part: Part, rooted: set[Node]) -> tuple[list[Node], dict[Node, int]]:
    """The nodes that give values, and the conversions among them with the form that each takes.

    A value is whatever stems from an op or a choice; any other form is a helper. A conversion has
    no choice, and reads one value.
    """
    values: set[int] = set()
    givers, sources = [], {}
    for node in part.nodes:
        if node.choice is None:
            read = [form for form in node.needs if form in values]
            if len(read) == 1 and node.reads is node.needs and node not in rooted:
                sources[node] = read[0]
            elif not read and node.candidate.op is None:
                continue
        values.update(node.gives)
        givers.append(node)
    return givers, sources


def _families(givers: Sequence[Node], sources: Mapping[Node, int]) -> dict[int, Hashable]:
    """Forms that are given together, or that a conversion links, are of one family."""
    unions = Unions()
    links = dict.fromkeys((*n.gives, sources[n]) if n in sources else n.gives for n in givers)
    for link in links:
        unions.merge(link)
    return {form: unions.find(form) for link in links for form in link}


def _demands(
    part: Part,
    rooted: set[Node],
    sources: Mapping[Node, int],
    families: Mapping[int, Hashable],
) -> dict[tuple[Hashable, Hashable, int], Demand]:
    """By reader, family, and the how-manieth form of that family a node reads.

    A reader is a choice, or the nodes that give one and the same form: no plan needs two of them.
    """
    demands: dict[tuple[Hashable, Hashable, int], Demand] = {}
    for node, column in part.number.items():
        reader: Hashable = node.choice
        if reader is None:
            reader = node.gives if len(node.gives) == 1 and node not in rooted else node
        source = sources.get(node)
        seen: list[Hashable] = []
        for form in node.reads:
            if form != source:
                family = families.get(form, form)
                key = (reader, family, seen.count(family))
                seen.append(family)
                if (demand := demands.get(key)) is None:
                    demands[key] = {form: [column]}
                else:
                    demand.setdefault(form, []).append(column)
    return demands


class _Flows:
    """A node that gives several forms of a family can feed a flow only once, through any of them.

    So besides each form, each such *bundle* of forms has a row.
    """

    def __init__(
        self, variable: Mapping[Node, int], sources: Mapping[Node, int], rows: Builder
    ) -> None:
        self._rows = rows
        self._arcs: dict[int, list[_Arc]] = defaultdict(list)
        self._makers: dict[Bundle, list[int]] = defaultdict(list)
        for node, column in variable.items():
            if node in sources:
                for form in node.gives:
                    self._arcs[form].append(_Arc(column, sources[node]))
            else:
                self._makers[node.gives].append(column)
        self._bundles: dict[int, list[Bundle]] = defaultdict(list)
        for bundle in self._makers:
            for form in bundle:
                self._bundles[form].append(bundle)

    def add(self, demands: Iterable[Demand]) -> None:
        reaches = [(demand, self._reach(demand)) for demand in demands]
        drawn = Counter(form for _, reach in reaches for form in reach)
        crossed: Counter[int] = Counter()
        for form, times in drawn.items():
            for arc in self._arcs[form]:
                crossed[arc.variable] += times
            for bundle in self._bundles[form] if times > 2 else ():
                if len(self._makers[bundle]) > 2:  # One variable then stands for their sum.
                    made = self._rows.variable()
                    self._rows.at_most([made], self._makers[bundle])
                    self._makers[bundle] = [made]
        for demand, reach in reaches:
            self._conserve(demand, reach, crossed)

    def _reach(self, demand: Demand) -> dict[int, None]:
        """The forms that the flow may pass through."""
        pending, reach = list(demand), dict.fromkeys(demand)
        for form in pending:
            for _, source in self._arcs[form]:
                if source not in reach:
                    reach[source] = None
                    pending.append(source)
        return reach

    def _conserve(self, taken: Demand, reach: dict[int, None], crossed: Mapping[int, int]) -> None:
        """The only flow through a conversion is that conversion's own variable."""
        inflow: dict[int, list[int]] = {}
        for form in reach:
            inflow[form] = []
            for flow, source in self._arcs[form]:
                if crossed[flow] > 1:
                    conversion, flow = flow, self._rows.variable()
                    self._rows.at_most([flow], [conversion])
                inflow[form].append(flow)
                taken.setdefault(source, []).append(flow)
        cuts: dict[Bundle, None] = {(form,): None for form in reach}
        if len(reach) > 1:
            for bundle in {bundle: None for form in reach for bundle in self._bundles[form]}:
                if len(cut := tuple(filter(reach.__contains__, bundle))) > 1:
                    cuts[cut] = None
                    for form in self._implied(cut):
                        cuts.pop((form,), None)
        for cut in cuts:
            bundles = {bundle: None for form in cut for bundle in self._bundles[form]}
            supply = [maker for bundle in bundles for maker in self._makers[bundle]]
            supply += [flow for form in cut for flow in inflow[form]]
            self._rows.at_most([user for form in cut for user in taken[form]], supply)

    def _implied(self, cut: Bundle) -> list[int]:
        """The forms that have all the supply of a cut, and so need no row beside it."""
        fed = [form for form in cut if self._arcs[form]]
        bundles = {bundle for form in cut for bundle in self._bundles[form]}
        return [f for f in fed or cut if len(fed) < 2 and len(self._bundles[f]) == len(bundles)]
