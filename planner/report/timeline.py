"""When each loop of a function runs, and what bounds it."""

from __future__ import annotations

from xml.etree.ElementTree import Element

from planner.report.markup import element
from planner.report.wording import figure
from planner.targets.timer import FunctionTime, LoopTime


def timeline(time: FunctionTime) -> list[Element]:
    """A bar for each loop's first run, on the function's time; then each loop's resources."""
    about = element("p", f"{time.cycles} simulated cycles. These are not from silicon.")
    rows = [_span(loop, time.cycles) for loop in time._loops]
    return [
        about,
        element("table", *rows, class_="timeline"),
        element("div", *map(_resources, time._loops), class_="resources"),
        *(element("p", f"Note: {note}", class_="faint") for note in time.notes),
    ]


def _span(loop: LoopTime, cycles: int) -> Element:
    link = element("a", f"%{loop.name}", href=f"#emitted-{loop.line}")
    place = f"margin-left: {loop.start / cycles:.1%}; width: {loop.cycles / cycles:.1%}"
    when = f"cycles {loop.start} to {loop.start + loop.cycles}"
    bar = element("div", class_="bar busiest", style=place, title=when)
    return element(
        "tr",
        element("td", link, style=f"padding-left: {loop.depth}em"),
        element("td", element("div", bar, class_="track")),
        element("td", f"{loop.trips} trips of {figure(loop.cycles_per_trip)} cycles"),
        element("td", f"bound by {loop.bound_by}"),
    )


def _resources(loop: LoopTime) -> Element:
    """A full track is a whole trip."""
    trip = max(loop.cycles_per_trip, *loop.loads.values())
    rows = []
    for resource, load in loop.loads.items():
        kind = "bar busiest" if resource == loop.bound_by else "bar"
        bar = element("div", class_=kind, style=f"width: {load / trip:.1%}")
        track = element("td", element("div", bar, class_="track"))
        amount = element("td", figure(load), class_="number")
        rows.append(element("tr", element("td", resource), track, amount))
    heading = element("p", f"Cycles taken in a trip of %{loop.name}", class_="faint")
    return element("div", heading, element("table", *rows, class_="timeline"))
