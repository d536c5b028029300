"""Kernels from networkx, and plans back to it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import Any

import networkx as nx

from planner.arguments import expect
from planner.errors import InputError
from planner.ir import Kernel, Op, Value
from planner.ir.dataflow import dataflow, frozen, node_names
from planner.limits import Limits
from planner.pipeline.basis import Basis
from planner.pipeline.building import kernel_from
from planner.pipeline.summary import Readers, is_access
from planner.solver import Candidate, Prices, Solution

_Members = Mapping[str, Any]


def from_networkx(
    graph: nx.DiGraph[Any],
    *,
    target: str | None = None,
    name: str | None = None,
    limits: Limits | None = None,
) -> Kernel:
    """A kernel from a directed graph whose nodes have the members of a JSON graph's inputs and ops.

    A node with an `op` or `options` is an op, and any other an input. An op's `inputs` are the
    nodes with edges to it, by each edge's `position` or else in the order in which they were added.
    `graph.graph` has any other member, such as `target`, `outputs` and `rules`.
    """
    expect("from_networkx", graph, nx.DiGraph, "a directed networkx graph")
    members = dict(graph.graph)
    has_options = "rules" in members or any("options" in node for _, node in graph.nodes(data=True))
    members["target"] = target or members.get("target") or ("custom" if has_options else None)
    if members["target"] is None:
        hint = 'pass target="spyre", or set graph.graph["target"]'
        raise InputError("the graph has no target", hint=hint)
    members["name"] = name or members.get("name") or "kernel"
    inputs, ops = [], []
    for key, node in graph.nodes(data=True):
        if "op" in node or "options" in node:
            ops.append(_op(graph, key, node))
        elif graph.in_degree(key):
            raise InputError(f"the node {key} has edges into it, so it needs an op")
        else:
            inputs.append({"name": str(key), **node})
    if "outputs" not in members:
        sinks = (key for key in graph if graph.in_degree(key) and not graph.out_degree(key))
        results = (key for key in sinks if _has_result(graph.nodes[key], members))
        members["outputs"] = [_name(graph, key) for key in results]
    outputs = [x if isinstance(x, Mapping) else {"value": str(x)} for x in members["outputs"]]
    return kernel_from(
        {"format": 1, **members, "inputs": inputs, "ops": ops, "outputs": outputs}, limits
    )


def _has_result(node: _Members, members: _Members) -> bool:
    """A store is a node like any other, with `name=None` to say that it defines no value."""
    options = node.get("options")
    if options is None:
        with suppress(LookupError, TypeError):  # Malformed rules are the reader's to report.
            options = members["rules"]["ops"][node["op"]]
    if isinstance(options, list | tuple):
        return any(isinstance(option, Mapping) and "gives" in option for option in options)
    return node.get("name", "") is not None


def _op(graph: nx.DiGraph[Any], key: Hashable, node: _Members) -> dict[str, Any]:
    edges: list[tuple[Hashable, Hashable, Any]] = list(graph.in_edges(key, data="position"))
    positions = [position for *_, position in edges]
    if any(position is not None for position in positions):
        if set(positions) != set(range(len(edges))):
            raise InputError(f"the edges into {key} need the positions 0 to {len(edges) - 1}")
        edges.sort(key=lambda edge: edge[2])
    sources = [_name(graph, source) for source, *_ in edges]
    op = {"name": str(key), "inputs": sources, **node}
    return {member: value for member, value in op.items() if value is not None}


def _name(graph: nx.DiGraph[Any], key: Hashable) -> str:
    return str(graph.nodes[key].get("name") or key)


def plan_graph(basis: Basis, solution: Solution) -> nx.DiGraph[str]:
    """A conversion is one more node, between its value and the ops that read it so converted."""
    is_rewritten = not set(basis.proposal.functions) <= set(basis.kernel.functions)
    is_reshaped = is_rewritten or bool(basis.options.reshapings)
    functions = basis.proposal.functions if is_reshaped else basis.kernel.functions
    graph, names = dataflow(functions), node_names(functions)
    prices, readers = basis.prices(), Readers(solution.chosen)
    # A target may plan stand-ins for the kernel's values; those have the same name and place.
    nodes = {(item.location, item.name): name for item, name in names.items()}

    def node_of(item: Value | Op | None) -> str | None:
        if isinstance(item, Op) and item.results:
            item = item.result
        return None if item is None else names.get(item) or nodes.get((item.location, item.name))

    for candidate in solution.chosen:
        for value, label in candidate.layouts:
            if node := node_of(candidate.op if is_access(candidate, value, label) else value):
                graph.nodes[node].setdefault("layout", label)
        if node := node_of(candidate.op):
            _add_step(graph.nodes[node], candidate, prices)
        for index, change in enumerate(candidate.conversions):
            node = _unused_name(graph, f"{change.value.name} to {change.destination}")
            converted = node_of(change.value)
            graph.add_node(node, op="conversion", layout=change.destination, cost=0.0)
            graph.nodes[node].update({"from": change.source, "to": change.destination})
            if candidate.op is None and index == 0:
                _add_step(graph.nodes[node], candidate, prices)
            if converted is not None:
                graph.nodes[node]["function"] = graph.nodes[converted]["function"]
                graph.add_edge(converted, node)
            for reader in [candidate.op] if candidate.op else readers.of(candidate):
                if end := node_of(reader):
                    graph.add_edge(node, end)
    graph.graph["cost"] = float(solution.cost)
    return frozen(graph)


def _add_step(node: dict[str, Any], candidate: Candidate, prices: Prices) -> None:
    """An op may take several steps, as a load does that is made in two layouts."""
    instructions = ", ".join(map(str, candidate.instructions))
    for member, text in (("lowering", candidate.lowering), ("instructions", instructions)):
        node[member] = "; ".join(filter(None, (node.get(member), text)))
    node["cost"] = float(node.get("cost", 0) + prices.alone(candidate))


def _unused_name(graph: nx.DiGraph[str], wanted: str) -> str:
    name, count = wanted, 1
    while name in graph:
        count += 1
        name = f"{wanted}~{count}"
    return name
