"""What there is to say of a finished plan: fusions, device shapes, and how a dump differs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from planner.errors import Notice
from planner.formats.graphs.spyre_layouts import Layout, element, label
from planner.graph import Value
from planner.solver import Candidate
from planner.targets.spyre.candidates import LEFT_TO_THE_BACKEND, Placed, Repair
from planner.targets.spyre.geometry import on_device
from planner.targets.spyre.sites import Outline


def review_function(
    outline: Outline, chosen: Sequence[Candidate]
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
            "line": site.op.location.line if site.op.location else None,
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
    return sorted(warnings, key=lambda w: w.location.offset if w.location else 0), facts


def _unmovable(repair: Repair) -> Notice:
    _, value, source, destination = repair
    message = (
        f"%{value.name} is {label(value, source)} but is read as {label(value, destination)}, "
        f"and no restickify does that to {element(value)}"
    )
    return Notice(message, value.location, "its readers stay as written, with its own stick")
