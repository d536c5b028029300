"""A plan as rich tables. Names from the input are always text, never markup."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from planner.pipeline.plan import FunctionPlan, Plan


def figure(value: float) -> str:
    return (
        f"{value:.2f}".rstrip("0").rstrip(".")
        if value == 0 or abs(value) >= 0.1
        else f"{value:.3g}"
    )


def table(headings: Sequence[str], rows: Iterable[Sequence[str | float]]) -> Table:
    result = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in headings:
        result.add_column(Text(heading), overflow="fold")
    for row in rows:
        cells = (Text(c) if isinstance(c, str) else Text(figure(c), justify="right") for c in row)
        result.add_row(*cells)
    return result


def tally(instructions: Sequence[str]) -> str:
    counts = Counter(instructions)
    return ", ".join(name if n == 1 else f"{n} {name}" for name, n in counts.items())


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
        op = step.op.removeprefix("pto.vmi.") + (f" ({step.origin})" if step.origin else "")
        layout = layouts.pop(step.value, "")
        rows.append((step.value, layout, op, step.lowering, tally(step.instructions), step.cost))
    yield Text(f"@{function.name}", style="bold")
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
    yield Text(f"{function.status}: cost {figure(function.cost)}, bound {figure(function.bound)}")
    yield Text(f"busiest unit: {function.busiest_unit} ({loads})")
    for name, fact in function.facts.items():
        if isinstance(fact, int | float | str):
            yield Text(f"{name.replace('_', ' ')}: {fact}")
    yield from (Text(f"note: {note}") for note in function.notes)
    yield ""
