"""A plan as rich tables. Names from the input are always text, never markup."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rich import box
from rich.console import Console, ConsoleOptions, JustifyMethod, RenderableType, RenderResult
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from planner.pipeline.plan import Plan
from planner.pipeline.records import FunctionPlan, remarks
from planner.report.wording import BUSIEST, figure, op_label, printable, tally
from planner.studies.bottlenecks import busiest_units
from planner.targets.timer import FunctionTime, LoopTime

Parts = Iterator[RenderableType]
Cell = str | float | None
_GAP = "   "


def line(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> RenderableType:
    """Numbers stand to the right. A column that no row fills is left out."""
    columns = [
        _Column(
            printable(heading),
            [figure(c) if isinstance(c, int | float) else printable(c or "") for c in cells],
            any(isinstance(cell, int | float) for cell in cells),
        )
        for heading, cells in zip(headings, zip(*rows, strict=True), strict=False)
    ]
    return _Table([column for column in columns if any(column.cells)])


class _Column(NamedTuple):
    heading: str
    cells: Sequence[str]
    is_numeric: bool


class _Table:
    """Rich takes a millisecond to lay out a row, so it is asked only where cells must fold."""

    def __init__(self, columns: Sequence[_Column]) -> None:
        self._columns = columns

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        texts = [(column.heading, *column.cells) for column in self._columns]
        widths = [max(map(len, cells)) for cells in texts]
        whole = sum(widths) + len(_GAP) * (len(widths) - 1)
        is_plain = all(text.isascii() and text.isprintable() for cells in texts for text in cells)
        if not texts or not is_plain or whole > options.max_width or options.ascii_only:
            yield self._folded()
            return
        padded = [
            [text.rjust(width) if column.is_numeric else text.ljust(width) for text in cells]
            for column, cells, width in zip(self._columns, texts, widths, strict=True)
        ]
        head, *rows = map(_GAP.join, zip(*padded, strict=True))
        yield Segment(head, console.get_style("table.header"))
        yield Segment("\n".join(("", box.SIMPLE_HEAD.head_row_horizontal * whole, *rows, "")))

    def _folded(self) -> Table:
        result = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for heading, _, is_numeric in self._columns:
            justify: JustifyMethod = "right" if is_numeric else "left"
            result.add_column(Text(heading), overflow="fold", justify=justify)
        for row in zip(*(column.cells for column in self._columns), strict=True):
            result.add_row(*map(Text, row))
        return result


def plan_tables(plan: Plan) -> Parts:
    for function in plan.functions:
        yield from _function_tables(function, busiest_units(function, plan.table))


def _function_tables(function: FunctionPlan, busiest: Sequence[str]) -> Parts:
    """`busiest` has the busiest unit that each step holds, then each conversion."""
    layouts = {value.name: value.layout for value in function.values}
    computed = {step.value for step in function.steps}
    rows: list[Sequence[Cell]] = [
        (name, layout, *[""] * 5) for name, layout in layouts.items() if name not in computed
    ]
    own = {step.value for step in function.steps if step.layout}
    for step, unit in zip(function.steps, busiest, strict=False):
        op = op_label(step.op) + (f" ({step.origin})" if step.origin else "")
        layout = step.layout if step.value in own else layouts.pop(step.value, "")
        instructions = tally(step.instructions)
        rows.append((step.value, layout, op, step.lowering, instructions, step.cost, unit))
    yield line(f"@{function.name}", style="bold")
    yield table(("value", "layout", "op", "lowering", "instructions", "cost", BUSIEST), rows)
    if function.conversions:
        yield ""
        yield table(
            ("conversion of", "from", "to", "before", "instructions", "cost", BUSIEST),
            (
                (c.value, c.source, c.destination, c.before, tally(c.instructions), c.cost, unit)
                for c, unit in zip(
                    function.conversions, busiest[len(function.steps) :], strict=True
                )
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
    yield from map(line, remarks(function))
    yield ""


def timing_tables(times: Sequence[FunctionTime]) -> Parts:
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
