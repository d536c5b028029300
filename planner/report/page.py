"""A plan as one HTML page, which runs no script and fetches nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from planner.errors import InputError, PlannerError
from planner.ir import Function, Value
from planner.pipeline import timing
from planner.pipeline.plan import Plan
from planner.pipeline.records import FunctionPlan, remarks
from planner.report.colours import distinct
from planner.report.flow import flow_picture, layouts_of
from planner.report.lanes import lane_picture
from planner.report.markup import element
from planner.report.timeline import timeline
from planner.report.wording import BUSIEST, figure, op_label, tally
from planner.solver import Candidate
from planner.studies.bottlenecks import busiest_units
from planner.targets.base import ELIDED
from planner.targets.registry import target_named

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_MOST_PICTURES = 3  # Of one layout, which looks different on other types.
_MOST_NAMES = 4


def html_report(plan: Plan) -> str:
    """The graph, lanes, loads and steps of each function, and the source beside what it becomes."""
    if not isinstance(plan, Plan):
        raise InputError("html_report takes a plan", hint="make one with planner.plan(kernel)")
    name = plan.kernel.source.name
    head = element(
        "head",
        element("meta", charset="utf-8"),
        element("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        element("title", f"Layout plan for {name}"),
        element("style", files("planner.report").joinpath("page.css").read_text("utf-8")),
    )
    about = f"target {plan.kernel.target} · table {plan.table.name} · {_verdict(plan)}"
    body = element(
        "body",
        element("h1", name),
        element("p", about, class_="faint"),
        *(element("p", str(warning), class_="warning") for warning in plan.warnings),
        *_Page(plan).sections(),
    )
    page = tostring(element("html", head, body, lang="en"), "unicode", method="html")
    return f"<!doctype html>\n{page}\n"


class _Page:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._proposal = plan._basis.proposal
        self._chosen = plan._solution.chosen
        labels = dict.fromkeys(label for _, label in _uses(self._chosen))
        self._colours = {label: distinct(number) for number, label in enumerate(labels)}

    def sections(self) -> list[Element]:
        pairs = zip(self._proposal.functions, self._plan.functions, strict=True)
        return [*(self._function(*pair) for pair in pairs), *self._timelines(), self._code()]

    def _timelines(self) -> list[Element]:
        """Empty where the target has no cycle-level model."""
        if target_named(self._plan.kernel.target)._timer() is None:
            return []
        try:
            times = timing.time(self._plan).functions
            panels = [_panel(f"@{each.name}", *timeline(each)) for each in times]
        except PlannerError as error:
            panels = [element("p", str(error), class_="warning")]
        return [element("section", element("h2", "Timeline"), *panels)]

    def _function(self, function: Function, summary: FunctionPlan) -> Element:
        chosen = [candidate for candidate in self._chosen if candidate.block in function.owner]
        side = element(
            "div", _loads(summary), _panel("Layouts", *self._lanes(chosen), kind="lanes")
        )
        flow = _panel("Dataflow", flow_picture(function, chosen, self._colours), kind="flow")
        return element(
            "section",
            element("h2", f"@{function.name} ", element("small", _verdict(summary))),
            element("div", flow, side, class_="pair overview"),
            self._steps(summary),
        )

    def _lanes(self, chosen: Sequence[Candidate]) -> Iterable[Element]:
        """Values of one layout and one type share a picture."""
        target = target_named(self._plan.kernel.target)
        groups: dict[str, dict[str, list[Value]]] = defaultdict(lambda: defaultdict(list))
        for value, label in dict.fromkeys(_uses(chosen)):
            groups[label][_kind(value)].append(value)
        for label, kinds in groups.items():
            for kind, values in list(kinds.items())[:_MOST_PICTURES]:
                names = ", ".join(f"%{value.name}" for value in values[:_MOST_NAMES])
                names += ", …" if len(values) > _MOST_NAMES else ""
                about = element("span", f" {kind} {names}", class_="faint")
                lanes = target.lanes(self._proposal, values[0], label)
                picture = [lane_picture(lanes)] if lanes else []
                yield element("figure", element("p", self._chip(label), about), *picture)

    def _steps(self, summary: FunctionPlan) -> Element:
        busiest = busiest_units(summary, self._plan.table)
        marked = (BUSIEST,) if any(busiest) else ()
        marks = iter([(unit,) if marked else () for unit in busiest])
        steps = _table(
            ("value", "op", "lowering", "instructions", "cost", *marked),
            [
                (s.value, op_label(s.op), s.lowering, tally(s.instructions), s.cost, *next(marks))
                for s in summary.steps
            ],
        )
        conversions = _table(
            ("value", "from", "to", "before", "instructions", "cost", *marked),
            (
                (
                    c.value,
                    self._chip(c.source),
                    self._chip(c.destination),
                    c.before or "",
                    tally(c.instructions),
                    c.cost,
                    *next(marks),
                )
                for c in summary.conversions
            ),
        )
        notes = (element("p", remark, class_="faint") for remark in remarks(summary))
        if not summary.conversions:
            return _panel("Steps", steps, *notes)
        panels = _panel("Steps", steps, *notes), _panel("Conversions", conversions)
        return element("div", *panels, class_="pair")

    def _chip(self, label: str) -> Element:
        style = f"background: {self._colours.get(label, '#eee')}"
        return element("span", label, class_="layout", style=style)

    def _code(self) -> Element:
        marks = {
            value.location.line: self._colours[labels[0]]
            for value, labels in layouts_of(self._chosen).items()
            if value.location and labels[0] in self._colours
        }
        source = _listing(self._plan.kernel.source.original.text, "source", marks)
        try:
            emitted = _listing(self._plan.emit(), "emitted", {})
        except PlannerError as error:
            emitted = element("p", str(error), class_="warning")
        panels = _panel("Source", source, kind="code"), _panel("Emitted", emitted, kind="code")
        return element("section", element("h2", "Code"), element("div", *panels, class_="pair"))


def _uses(chosen: Sequence[Candidate]) -> Iterable[tuple[Value, str]]:
    for candidate in chosen:
        yield from (pair for pair in candidate.layouts if pair[1] != ELIDED)
        yield from ((change.value, change.destination) for change in candidate.conversions)


def _kind(value: Value) -> str:
    type_ = value.type
    if type_.element is None:
        return ""
    return "x".join((*(str(n or "?") for n in type_.shape), str(type_.element)))


def _verdict(plan: Plan | FunctionPlan) -> str:
    bound = "" if plan.status == "optimal" else f", bound {figure(plan.bound)}"
    return f"{plan.status}, cost {figure(plan.cost)}{bound}"


def _panel(title: str, *children: Element, kind: str = "") -> Element:
    return element("div", element("h3", title), *children, class_=f"panel {kind}".strip())


def _loads(summary: FunctionPlan) -> Element:
    largest = max(summary.loads.values()) or 1
    rows = []
    for unit, time in summary.loads.items():
        kind = "bar busiest" if time == largest else "bar"
        rows.append(
            _row((unit, element("div", class_=kind, style=f"width: {time / largest:.1%}"), time))
        )
    return _panel("Load on each unit", element("table", *rows, class_="loads"))


def _table(headings: Sequence[str], rows: Iterable[Sequence[Element | str | float]]) -> Element:
    head = element("tr", *(element("th", heading) for heading in headings))
    return element("table", head, *map(_row, rows))


def _row(cells: Sequence[Element | str | float]) -> Element:
    row = element("tr")
    for cell in cells:
        if isinstance(cell, int | float):
            row.append(element("td", figure(cell), class_="number"))
        else:
            row.append(element("td", cell))
    return row


def _listing(text: str, name: str, marks: Mapping[int, str]) -> Element:
    listing = element("ol")
    for number, line in enumerate(text.rstrip("\n").split("\n"), 1):
        mark = {"style": f"border-color: {marks[number]}"} if number in marks else {}
        listing.append(element("li", line or " ", id=f"{name}-{number}", **mark))
    return listing
