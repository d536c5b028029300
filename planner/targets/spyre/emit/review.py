"""What there is to say of a finished plan: fusions, device shapes, and how a dump differs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from planner.errors import Notice
from planner.ir import Function, Op, Value
from planner.solver import Candidate
from planner.targets.spyre.emit.arguments import layout_facts, made_arrays
from planner.targets.spyre.layouts.names import Layout, element, label
from planner.targets.spyre.ops import origin
from planner.targets.spyre.propose.candidates import Detail, OrderedRepair, Placed
from planner.targets.spyre.read.graph_program import VIEWS
from planner.targets.spyre.rules.host import HOST, host_warning
from planner.targets.spyre.rules.repairs import COMPACT, EXPAND, RESTICKIFY, Repair
from planner.targets.spyre.rules.steps import Outline
from planner.targets.spyre.shapes import elements


def review_function(
    outline: Outline, chosen: Sequence[Candidate[Detail]], is_dump: bool
) -> tuple[list[Notice], dict[str, object]]:
    placed = [c.detail for c in chosen if isinstance(c.detail, Placed)]
    repairs = [c.detail for c in chosen if isinstance(c.detail, Repair)]
    repairs += [c.detail.repair for c in chosen if isinstance(c.detail, OrderedRepair)]
    warnings = [step.warning for step, _ in placed if step.warning]
    warnings += [_through_host(outline.function, x) for x in repairs if x.kind == HOST]
    position = {op: number for number, op in enumerate(outline.function.walk())}
    fusions = [
        {
            "value": step.op.result.name,
            "intrinsic": step.selection.name.partition(" ")[0],
            "replaces": step.selection.replaced,
            "drops_widening": step.selection.drops_widening,
            "line": _line(step.op),
        }
        for step, _ in sorted(placed, key=lambda p: position.get(p.step.op, 0) if p.step.op else 0)
        if step.op and step.selection and step.selection.inexact
    ]
    facts: dict[str, object] = {"fusions": fusions}
    if outline.terms.is_on_device:
        facts |= layout_facts(outline.function, chosen)
        if is_dump:
            arrays = made_arrays(outline.function, chosen)
            made = {value: array.layout for value, array in arrays.items()}
            differences = list(_differences(outline.function, made))
            warnings += [notice for notice, _ in differences]
            facts["differences"] = [entry for _, entry in differences]
            facts["restickifies"] = report = _restickifies(outline.function, repairs)
            for fate, entries in report.items():
                if names := ", ".join(str(entry["value"]) for entry in entries):
                    facts[f"restickifies_{fate}"] = names
    return sorted(warnings, key=lambda w: w.location.offset if w.location else 0), facts


def _line(op: Op | None) -> int | None:
    return op.location.line if op and op.location else None


def _differences(
    function: Function, made: Mapping[Value, Layout]
) -> Iterator[tuple[Notice, dict[str, object]]]:
    """Once for each OpSpec, whatever its trips. A sparse value has no order to differ in."""
    seen = set()
    for op in function.walk():
        recorded = op.attributes.get("recorded")
        layout = made.get(op.result) if recorded else None
        if layout is None or layout.stick is None:
            continue
        if layout.arrangement != recorded and _line(op) not in seen:
            seen.add(_line(op))
            name, planned = op.result.name, layout.arrangement
            message = f"the dump records {name} as {recorded}, but in this plan it is {planned}"
            entry = {"value": name, "line": _line(op), "recorded": recorded, "planned": planned}
            yield Notice(message, op.location), entry


def _restickifies(
    function: Function, repairs: Sequence[Repair]
) -> dict[str, list[dict[str, object]]]:
    """A dump's restickify is kept if the plan has one of the same data, through whatever views.

    So is one that the plan has elsewhere in the same elementwise chain, where it costs the same.
    """
    planned = [r.value for r in repairs if r.kind in (RESTICKIFY, COMPACT, EXPAND)]
    dumped = [op for op in function.walk() if op.attributes.get("restickify")]
    twins: dict[Op, Value] = {}
    for family in (_families(function, False), _families(function, True)):
        waiting = defaultdict(list)
        for value in planned:
            waiting[family[value]].append(value)
        for op in dumped:
            if op not in twins and waiting[family[op.result]]:
                twins[op] = waiting[family[op.result]].pop()
        planned = [value for values in waiting.values() for value in values]
    trips: dict[int | None, list[Op]] = defaultdict(list)
    for op in dumped:
        trips[_line(op)].append(op)
    report: dict[str, list[dict[str, object]]] = {"kept": [], "removed": [], "added": []}
    for line, ops in trips.items():
        entry: dict[str, object] = {"value": ops[0].result.name, "line": line}
        twin = next((twins[op] for op in ops if op in twins), None)
        report["kept" if twin else "removed"].append({**entry, "on": twin.name} if twin else entry)
    for value in planned:
        line = value.location.line if value.location else None
        report["added"].append({"value": value.name, "line": line})
    return report


def _families(function: Function, elementwise: bool) -> dict[Value, Value]:
    """A representative for each value, shared by its views and, if asked, by its chain."""
    from networkx.utils import UnionFind

    groups = UnionFind(function.values)
    for op in function.body.entry.ops[:-1]:
        for operand in op.operands:
            keeps_size = op.name != "matmul" and elements(operand) == elements(op.result)
            if op.name in VIEWS or (elementwise and keeps_size):
                groups.union(operand, op.result)
    return {value: groups[value] for value in function.values}


def _through_host(function: Function, repair: Repair) -> Notice:
    """It is reported at the op that gives the value, or for an input at its first reader."""
    _, value, source, destination = repair
    move = "restickify" if source.arrangement == destination.arrangement else "instruction"
    what = (
        f"no {move} makes {element(value)} {label(value, source)} into {label(value, destination)}"
    )
    source_value = origin(value)
    op = function.producer.get(source_value) or next(iter(function.users[source_value]))
    return host_warning(f"{op.name.rpartition('.')[2]}: {what}", value, op.location)
