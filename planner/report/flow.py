"""A function's planned values as an SVG graph, coloured by layout, with its conversions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from xml.etree.ElementTree import Element

import networkx as nx

from planner.ir import Function, Op, Value
from planner.ir.joins import joins
from planner.pipeline.summary import Readers, is_access
from planner.report.layers import Point, draw
from planner.report.markup import element, svg
from planner.report.wording import op_label, tally
from planner.solver import Candidate
from planner.targets.base import ELIDED

_ROW, _BOX, _LINE = 76, 48, 13  # Heights, in pixels.
_CHARACTER = 6.7  # The width of one.
_BESIDE = 12  # How far a loop's back edge stands from the edge that it would hide.
_LONGEST_TEXT = 36
_LEAST_ZOOM = 0.75  # A wider graph scrolls.


@dataclass(frozen=True, eq=False)
class _Node:
    kind: str
    lines: Sequence[str]
    layout: str | None
    tip: str
    line: int | None = None


def layouts_of(chosen: Sequence[Candidate]) -> dict[Value | Op, list[str]]:
    """Of each value and each store: more than one, if a value is computed more than once."""
    layouts: dict[Value | Op, dict[str, None]] = defaultdict(dict)
    for c in chosen:
        for value, label in c.layouts:
            layouts[c.op if c.op and is_access(c, value, label) else value][label] = None
    return {item: sorted(labels, key=ELIDED.__eq__) for item, labels in layouts.items()}


def flow_picture(
    function: Function, chosen: Sequence[Candidate], colours: Mapping[str, str]
) -> Element:
    graph = _graph(function, chosen)
    if not graph:
        return element("p", "This function has no planned values.")
    nodes = [node for node in graph if isinstance(node, _Node)]
    widths: dict[Hashable, float] = {
        n: 28 + _CHARACTER * min(_LONGEST_TEXT, max(map(len, n.lines))) for n in nodes
    }
    drawing = draw(graph, widths)
    head = element("path", d="M0 0L8 4L0 8z")
    marker = element(
        "marker",
        head,
        id="arrow",
        refX=7,
        refY=4,
        markerWidth=8,
        markerHeight=8,
        markerUnits="userSpaceOnUse",
        orient="auto-start-reverse",
    )
    parts = [marker]
    for (start, _), route in drawing.routes.items():
        back = route[0] != drawing.places[start]
        shift = _BESIDE if back else 0
        path = _route([(x + shift, row) for x, row in route])
        parts.append(element("path", class_="edge back" if back else "edge", d=path))
    parts += [_box(node, drawing.places[node], widths[node], colours) for node in nodes]
    width = drawing.width + _BESIDE
    picture = svg(width, drawing.rows * _ROW, f"dataflow of {function.name}", *parts)
    picture.set("style", f"min-width: {width * _LEAST_ZOOM:.0f}px")
    return picture


def _graph(function: Function, chosen: Sequence[Candidate]) -> nx.DiGraph[Hashable]:
    layouts = layouts_of(chosen)
    work: dict[Op | None, list[Candidate]] = defaultdict(list)
    for candidate in chosen:
        work[candidate.op].append(candidate)
    nodes: dict[Value | Op, _Node] = {}
    for value in function.values:
        op = function.producer.get(value)
        if value in layouts or (op and op in work):
            steps = work[op] if op else []
            nodes[value] = _node(f"%{value.name}", op, steps, layouts.get(value, []), value)
    reads: dict[Value | Op, list[tuple[Value, Op]]] = defaultdict(list)
    for join in joins(function):
        for value in join.values:
            reads[value] += [(edge.value, edge.op) for edge in join.edges]
    joining = {op for read in reads.values() for _, op in read}
    for op in (op for op in function.walk() if op not in joining):
        ends: Sequence[Value | Op] = op.results or (op,)
        reads |= {end: [(v, op) for v in op.operands] for end in ends if end not in reads}
        if not op.results and (op in work or any(operand in nodes for operand in op.operands)):
            nodes[op] = _node("", op, work.get(op, []), layouts.get(op, []), op)
    graph: nx.DiGraph[Hashable] = nx.DiGraph()
    graph.add_nodes_from(nodes.values())
    converted = _add_conversions(graph, nodes, chosen)
    for end, node in nodes.items():
        pending, passed = list(reads[end]), set()
        for value, op in pending:
            if value in nodes:
                graph.add_edge(converted.get((value, op), nodes[value]), node)
            elif value not in passed:  # An edge runs on through values that are not planned.
                passed.add(value)
                pending += reads[value]
    return graph


def _node(
    name: str, op: Op | None, work: Sequence[Candidate], layouts: Sequence[str], item: Value | Op
) -> _Node:
    what = op_label(op.name) if op else "argument"
    lowerings = [c.lowering for c in work if c.lowering != what]
    instructions = tally([str(i) for candidate in work for i in candidate.instructions])
    title = f"{name} = {what}" if name and op else name or what
    type_ = str(item.type) if isinstance(item, Value) else ""
    kind = "fused" if layouts[:1] == [ELIDED] else "value" if layouts else "effect"
    lines = (title, " · ".join(dict.fromkeys(lowerings)), " · ".join(layouts))
    lines_shown = list(dict.fromkeys(filter(None, lines)))
    tip = "\n".join(filter(None, (*lines_shown, type_, instructions)))
    return _Node(
        kind,
        lines_shown,
        next(iter(layouts), None),
        tip,
        item.location.line if item.location else None,
    )


def _add_conversions(
    graph: nx.DiGraph[Hashable], nodes: Mapping[Value | Op, _Node], chosen: Sequence[Candidate]
) -> dict[tuple[Value, Op], _Node]:
    """Returns the conversion through which each op reads each value: the last of a chain."""
    readers = Readers(chosen)
    made: dict[tuple[Value, str], _Node] = {}
    converted = {}
    for candidate in chosen:
        for value, source, destination, _ in (c for c in candidate.conversions if c.value in nodes):
            how = (
                "absorbed" if candidate.op else tally([*map(str, candidate.instructions)]) or "free"
            )
            tip = f"%{value.name}: {source} to {destination}\n{how}"
            node = _Node("conversion", ("⇄ convert", how, destination), destination, tip)
            graph.add_edge(made.get((value, source), nodes[value]), node)
            made[value, destination] = node
            for op in [candidate.op] if candidate.op else readers.of(candidate):
                converted[value, op] = node
    return converted


def _y(point: Point) -> int:
    return point[1] * _ROW + _ROW // 2


def _route(points: Sequence[Point]) -> str:
    """Straight through each row, and curved between rows."""
    path = f"M{points[0][0]:.0f} {_y(points[0]) + _BOX // 2}"
    for above, below in pairwise(points):
        top, bottom = _y(above) + _BOX // 2, _y(below) - _BOX // 2
        middle = (top + bottom) // 2
        if above != points[0]:
            path += f"V{top}"
        path += f"C{above[0]:.0f} {middle} {below[0]:.0f} {middle - 6} {below[0]:.0f} {bottom}"
    return path


def _box(node: _Node, place: Point, width: float, colours: Mapping[str, str]) -> Element:
    x, y = place[0], _y(place)
    radius = _BOX // 2 if node.kind == "conversion" else 5
    fill = colours.get(node.layout or "", "#fff")
    top = y + 4 - (len(node.lines) - 1) * _LINE / 2
    box = element(
        "g",
        element("title", node.tip),
        element(
            "rect", x=x - width / 2, y=y - _BOX // 2, width=width, height=_BOX, rx=radius, fill=fill
        ),
        *(
            element("text", _shortened(line), x=x, y=top + n * _LINE)
            for n, line in enumerate(node.lines)
        ),
        class_=f"node {node.kind}",
    )
    return element("a", box, href=f"#source-{node.line}") if node.line else box


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"
