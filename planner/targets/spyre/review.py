"""What there is to say of a finished plan: fusions, device shapes, and how a dump differs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from planner.errors import Notice
from planner.formats.graphs.spyre_layouts import Layout, element, label
from planner.graph import Function, Op, Value
from planner.solver import Candidate
from planner.targets.spyre.candidates import (
    COMPACT,
    LEFT_TO_THE_BACKEND,
    RESTICKIFY,
    Placed,
    Repair,
)
from planner.targets.spyre.from_graph import VIEWS
from planner.targets.spyre.geometry import on_device
from planner.targets.spyre.sites import Outline


def review_function(
    outline: Outline, chosen: Sequence[Candidate], is_dump: bool
) -> tuple[list[Notice], dict[str, Any]]:
    placed = [c.detail for c in chosen if isinstance(c.detail, Placed)]
    repairs = [c.detail for c in chosen if isinstance(c.detail, Repair)]
    warnings = [site.warning for site, _ in placed if site.warning]
    warnings += [_unmovable(repair) for repair in repairs if repair.kind == LEFT_TO_THE_BACKEND]
    position = {op: number for number, op in enumerate(outline.function.walk())}
    fusions = [
        {
            "value": site.op.result.name,
            "intrinsic": site.selection.name.partition(" ")[0],
            "replaces": [
                op.result.name for op in sorted(site.selection.absorbed, key=position.__getitem__)
            ],
            "drops_widening": site.selection.drops_widening,
            "line": _line(site.op),
        }
        for site, _ in sorted(placed, key=lambda p: position.get(p.site.op, 0) if p.site.op else 0)
        if site.op and site.selection and site.selection.inexact
    ]
    facts: dict[str, Any] = {"fusions": fusions}
    if outline.terms.is_graph:
        made: dict[Value, Layout] = {}
        for site, way in placed:
            made |= zip(site.results, way.gives, strict=True)
        facts["device_shapes"] = {
            value.name: list(on_device(value, made[value]).sizes)
            for value in outline.function.values
            if value in made
        }
        if is_dump:
            differences = list(_differences(outline.function, made))
            warnings += [notice for notice, _ in differences]
            facts["differences"] = [entry for _, entry in differences]
            facts["restickifies"] = _restickifies(outline.function, repairs)
    return sorted(warnings, key=lambda w: w.location.offset if w.location else 0), facts


def _line(op: Op | None) -> int | None:
    return op.location.line if op and op.location else None


def _differences(
    function: Function, made: Mapping[Value, Layout]
) -> Iterator[tuple[Notice, dict[str, Any]]]:
    """Once for each OpSpec, whatever its trips. A sparse value has no order to differ in."""
    seen = set()
    for op in function.walk():
        recorded = op.attributes.get("recorded")
        layout = made.get(op.result) if recorded else None
        if layout and layout.stick is not None and layout[0] != recorded and _line(op) not in seen:
            seen.add(_line(op))
            name, planned = op.result.name, layout.arrangement
            message = f"the dump records {name} as {recorded}, but in this plan it is {planned}"
            entry = {"value": name, "line": _line(op), "recorded": recorded, "planned": planned}
            yield Notice(message, op.location), entry


def _restickifies(function: Function, repairs: Sequence[Repair]) -> dict[str, list[dict[str, Any]]]:
    """A dump's restickify is kept if the plan has one of the same data, through whatever views."""

    def data(value: Value) -> Value:
        while (op := function.producer.get(value)) and op.name in VIEWS:
            value = op.operands[0]
        return value

    planned: dict[Value, list[Repair]] = defaultdict(list)
    for repair in repairs:
        if repair.kind in (RESTICKIFY, COMPACT):
            planned[data(repair.value)].append(repair)
    trips: dict[int | None, list[Op]] = defaultdict(list)
    for op in function.walk():
        if op.attributes.get("restickify"):
            trips[_line(op)].append(op)
    report: dict[str, list[dict[str, Any]]] = {"kept": [], "removed": [], "added": []}
    for line, ops in trips.items():
        twins = [found.pop() for op in ops if (found := planned[data(op.result)])]
        report["kept" if twins else "removed"].append({"value": ops[0].result.name, "line": line})
    for value, left in planned.items():
        line = _line(function.producer.get(value))
        report["added"] += [{"value": repair.value.name, "line": line} for repair in left]
    return report


def _unmovable(repair: Repair) -> Notice:
    _, value, source, destination = repair
    message = (
        f"%{value.name} is {label(value, source)} but is read as {label(value, destination)}, "
        f"and no restickify does that to {element(value)}"
    )
    return Notice(message, value.location, "its readers stay as written, with its own stick")
