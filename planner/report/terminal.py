"""A plan as rich tables. Names from the input are always text, never markup."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from planner.pipeline.plan import Plan
from planner.pipeline.records import FunctionPlan
from planner.report.wording import figure, op_label, printable, tally
from planner.targets.timer import FunctionTime, LoopTime

Cell = str | float | None


def line(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Table:
    """Numbers stand to the right. A column that no row fills is left out."""
    filled = [list(row) for row in rows]
    shown = [i for i in range(len(headings)) if any(row[i] not in ("", None) for row in filled)]
    result = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index in shown:
        numeric = any(isinstance(row[index], int | float) for row in filled)
        result.add_column(
            line(headings[index]), overflow="fold", justify="right" if numeric else "left"
        )
    for row in filled:
        cells = (row[index] for index in shown)
        result.add_row(*(line(figure(c) if isinstance(c, int | float) else c or "") for c in cells))
    return result


def plan_tables(plan: Plan) -> Iterator[RenderableType]:
    for function in plan.functions:
        yield from _function_tables(function)


def _function_tables(function: FunctionPlan) -> Iterator[RenderableType]:
    layouts = {value.name: value.layout for value in function.values}
    computed = {step.value for step in function.steps}
    rows: list[Sequence[str | float]] = [
        (name, layout, "", "", "", "") for name, layout in layouts.items() if name not in computed
    ]
    for step in function.steps:
        op = op_label(step.op) + (f" ({step.origin})" if step.origin else "")
        layout = layouts.pop(step.value, "")
        rows.append((step.value, layout, op, step.lowering, tally(step.instructions), step.cost))
    yield line(f"@{function.name}", style="bold")
    yield table(("value", "layout", "op", "lowering", "instructions", "cost"), rows)
    if function.conversions:
        yield ""
        yield table(
            ("conversion of", "from", "to", "before", "instructions", "cost"),
            (
                (c.value, c.source, c.destination, c.before or "", tally(c.instructions), c.cost)
                for c in function.conversions
            ),
        )
    loads = ", ".join(f"{unit} {figure(time)}" for unit, time in function.loads.items())
    yield ""
    yield line(f"{function.status}: cost {figure(function.cost)}, bound {figure(function.bound)}")
    if function.surcharge:
        yield line(f"of which surcharges: {figure(function.surcharge)}")
    yield line(f"busiest unit: {function.busiest_unit} ({loads})")
    for name, fact in function.facts.items():
        if isinstance(fact, int | float | str):
            yield line(f"{name.replace('_', ' ')}: {fact}")
    for made in function.facts.get("reshapings", ()):
        place = f" on line {made['line']}" if made["line"] else ""
        yield line(f"{made['name']}{place}: {made['text']}")
    yield from (line(f"note: {note}") for note in function.notes)
    yield ""


def timing_tables(times: Sequence[FunctionTime]) -> Iterator[RenderableType]:
    for time in times:
        yield line(f"@{time.name}: {time.cycles} cycles", style="bold")
        rows = [
            (
                f"{'  ' * loop.depth}%{loop.name}",
                *(loop.trips, loop.cycles, loop.cycles_per_trip, loop.bound_by),
                _busiest(loop),
            )
            for loop in time._loops
        ]
        if rows:
            yield table(("loop", "trips", "cycles", "a trip", "bound by", "busiest"), rows)
        yield from (line(f"note: {note}") for note in time.notes)
        yield ""


def _busiest(loop: LoopTime) -> str:
    resource = max(loop.loads, key=loop.loads.__getitem__)
    return f"{resource}: {figure(loop.loads[resource])} a trip"
