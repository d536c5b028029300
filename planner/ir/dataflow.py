"""The networkx view of a kernel."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import networkx as nx

from planner.ir.dialects import scf
from planner.ir.function import Function
from planner.ir.joins import joins
from planner.ir.ops import Block, Op, Value


class Members(Mapping[str, Any]):
    """What a node holds; read-only, where networkx freezes only the structure.

    GraphML and GEXF take nothing but strings and numbers, so only those are listed, and so
    exported. Any other member, such as `location`, is there for whoever asks for it by name.
    """

    def __init__(self, members: Mapping[str, Any]) -> None:
        self._members = dict(members)

    def __getitem__(self, key: str) -> Any:
        return self._members[key]

    def __iter__(self) -> Iterator[str]:
        return (key for key, x in self._members.items() if type(x) in (str, int, float, bool))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(self._members)

    def copy(self) -> dict[str, Any]:
        return dict(self)


def node_names(functions: Sequence[Function]) -> dict[Value | Op, str]:
    """Each value, and each op that has operands but no result. A repeated name gains `~2`."""
    names: dict[Value | Op, str] = {}
    repeats: Counter[str] = Counter()
    for function in functions:
        sinks = [op for op in function.walk() if op.operands and not op.results]
        items: list[Value | Op] = [*function.values, *sinks]
        for item in items:
            repeats[item.name] += 1
            count = repeats[item.name]
            names[item] = item.name if count == 1 else f"{item.name}~{count}"
    return names


def dataflow(functions: Sequence[Function]) -> nx.DiGraph[str]:
    """An edge leads from each operand to what is computed from it, over back edges too."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    names = node_names(functions)
    home = {item: function for function in functions for item in function.block_of}
    graph.add_nodes_from((name, _describe(home[item], item)) for item, name in names.items())
    for function in functions:
        for op in function.walk():
            if not (op.regions and op.dialect == "scf"):  # Their joins have the exact edges.
                ends = [names[end] for end in op.results or (op,) if end in names]
                graph.add_edges_from((names[a], end) for a in op.operands for end in ends)
        for join in joins(function):
            graph.add_edges_from(
                (names[edge.value], names[end]) for edge in join.edges for end in join.values
            )
    return graph


def frozen(graph: nx.DiGraph[str]) -> nx.DiGraph[str]:
    nodes = graph._node  # type: ignore[attr-defined]  # networkx has no public way to replace these.
    nodes.update({name: Members(members) for name, members in nodes.items()})
    nx.freeze(graph)
    return graph


def _describe(function: Function, item: Value | Op) -> dict[str, Any]:
    op = item if isinstance(item, Op) else function.producer.get(item)
    loops, location = _loops(function, function.block_of[item]), item.location
    return {
        "function": function.name,
        "op": op.name if op else "argument",
        "type": str(item.type) if isinstance(item, Value) else None,
        "loops": loops,
        "nest": "/".join(loops),
        "location": location,
        "line": location.line if location else None,
    }


def _loops(function: Function, block: Block) -> tuple[str, ...]:
    owner = function.owner[block]
    if owner is None:
        return ()
    outer = _loops(function, function.block_of[owner])
    if not scf.is_loop(owner):
        return outer
    return (*outer, block.arguments[0].name if block.arguments else owner.name)
