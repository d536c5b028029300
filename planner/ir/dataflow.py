"""The networkx view of a kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import networkx as nx

from planner.ir.joins import joins
from planner.ir.kernel import Function
from planner.ir.ops import Block, Op, Value
from planner.ir.readonly import ReadOnly

_LOOPS = ("scf.for", "scf.while")


def dataflow(functions: Sequence[Function]) -> nx.DiGraph[str]:
    """Nodes take the source's names; a repeated name gains `~2`, `~3` and so on.

    Each node has `function`, `op`, `type`, `loops` (outermost first) and `location`.
    """
    graph: nx.DiGraph[str] = nx.DiGraph()
    repeats: dict[str, int] = {}
    for function in functions:
        nodes: dict[Value | Op, str] = {}
        sinks = [op for op in function.walk() if op.operands and not op.results]
        items: list[Value | Op] = [*function.values, *sinks]
        for item in items:
            repeats[item.name] = count = repeats.get(item.name, 0) + 1
            nodes[item] = item.name if count == 1 else f"{item.name}~{count}"
            graph.add_node(nodes[item], **_describe(function, item))
        for op in function.walk():
            if not op.regions or not op.name.startswith("scf."):
                ends = [nodes[end] for end in op.results or (op,) if end in nodes]
                graph.add_edges_from((nodes[a], end) for a in op.operands for end in ends)
        for join in joins(function):
            graph.add_edges_from(
                (nodes[edge.value], nodes[end]) for edge in join.edges for end in join.values
            )
    # networkx freezes the structure only, and has no public way to freeze what nodes hold.
    data = graph._node  # type: ignore[attr-defined]
    data.update({name: ReadOnly(data[name]) for name in data})
    return nx.freeze(graph)  # type: ignore[no-any-return]


def _describe(function: Function, item: Value | Op) -> dict[str, Any]:
    op = item if isinstance(item, Op) else function.producer.get(item)
    return {
        "function": function.name,
        "op": op.name if op else "argument",
        "type": str(item.type) if isinstance(item, Value) else None,
        "loops": _loops(function, function.block_of[item]),
        "location": item.location,
    }


def _loops(function: Function, block: Block) -> tuple[str, ...]:
    owner = function.owner[block]
    if owner is None:
        return ()
    outer = _loops(function, function.block_of[owner])
    if owner.name not in _LOOPS:
        return outer
    return (*outer, block.arguments[0].name if block.arguments else owner.name)
