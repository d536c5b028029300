"""An explanation as rich tables: first why, then the conversions, then each value."""

from __future__ import annotations

from collections.abc import Sequence

from rich.console import RenderableType

from planner.report.terminal import Cell, Parts, line, table
from planner.report.wording import UNPROVED, figure, op_label, tally
from planner.studies.bottlenecks import Bottleneck
from planner.studies.comparing import below
from planner.studies.explain import Decision, Explanation

_MOST_BLOCKS = 4
_LEAST_SHARE = 0.05  # Of the cost, for a block after the first to be mentioned.
_MOST_INSTRUCTIONS = 4
_REMARKS = {"feasible": UNPROVED, "unsolved": "out of time", "infeasible": "no plan does without"}


def explanation_tables(explanation: Explanation) -> Parts:
    yield from _opening(explanation)
    yield ""
    if explanation.conversions:
        yield _conversions(explanation)
        yield ""
    for decision in explanation.decisions:
        yield from _decision(decision, explanation.cost)


def _opening(explanation: Explanation) -> Parts:
    cost = explanation.cost
    bound = "" if explanation.status == "optimal" else f", bound {figure(explanation.bound)}"
    yield line(f"{explanation.status}: cost {figure(cost)}{bound}", "bold")
    for number, block in enumerate(explanation.bottlenecks[:_MOST_BLOCKS]):
        if number == 0 or block.cost >= _LEAST_SHARE * cost:
            yield line(_bottleneck(block, cost))
    for advice in explanation.advice:
        share = f"{advice.saving / (advice.cost + advice.saving):.1%}"
        saves = f"saves {figure(advice.saving)} ({share}), for a cost of {figure(advice.cost)}"
        yield line(f"advice: {advice.text}: {saves}")
    if not explanation.advice:
        yield line(
            "advice: none; no promise, padding or freed layout that was tried saves anything"
        )
    yield from map(line, explanation.notes)


def _bottleneck(block: Bottleneck, cost: float) -> str:
    place = f"@{block.function}"
    if block.lines:
        first, last = block.lines
        place += f", line {first}" if first == last else f", lines {first} to {last}"
    if block.runs != 1:
        place += f", {figure(block.runs)} runs"
    largest = list(block.instructions.items())[:_MOST_INSTRUCTIONS]
    shares = ", ".join(f"{key} {time / block.cost:.0%}" for key, time in largest)
    others = {unit: time for unit, time in block.loads.items() if unit != block.unit}
    where = f"{block.cost / cost:.0%} of the cost ({place})"
    if not others:
        return f"{where} goes to {shares}"
    unit = max(others, key=others.__getitem__)
    second = f"{unit} is {others[unit] / block.cost:.0%} as busy"
    return f"{where} is bound by {block.unit}: {shares}; {second}"


def _conversions(explanation: Explanation) -> RenderableType:
    has_several = len({change.function for change in explanation.conversions}) > 1
    return table(
        ("conversion of", "from", "to", "for", "instructions", "cost", "best without", "extra", ""),
        (
            (
                f"@{c.function}:%{c.value}" if has_several else f"%{c.value}",
                *(c.source, c.destination, ", ".join(f"%{name}" for name in c.readers)),
                *(tally(c.instructions), c.cost),
                *_outcome(c.without, c.status, explanation.cost),
            )
            for c in explanation.conversions
        ),
    )


def _outcome(cost: float | None, status: str, today: float) -> tuple[Cell, Cell, Cell]:
    extra = None if cost is None else cost - today
    if cost is not None and not (below(today, cost) or below(cost, today)):
        extra = 0
    return cost, extra, _REMARKS.get(status)


def _decision(decision: Decision, cost: float) -> Parts:
    place = f"@{decision.function}" + (f", line {decision.line}" if decision.line else "")
    layout = f", in the layout {decision.layout}" if decision.layout else ""
    yield line(f"%{decision.value}: {op_label(decision.op)} ({place}){layout}", "bold")
    for other in decision.same_as:
        yield line(f"for its lanes that is the same layout as {other}, so nothing converts it")
    rows: list[Sequence[Cell]] = [
        ("chosen", way.lowering, way.layout, tally(way.instructions), cost, None, "")
        for way in decision.chosen
    ]
    for way in decision.alternatives:
        outcome = _outcome(way.cost, way.status, cost)
        rows.append(("", way.lowering, way.layout, tally(way.instructions), *outcome))
    if not decision.chosen:
        yield line("the plan does not compute it on its own")
    if rows:
        yield table(("", "lowering", "layout", "instructions", "best plan", "extra", ""), rows)
    for illegal in decision.illegal:
        what = illegal.lowering + (f" in {illegal.layout}" if illegal.layout else "")
        yield line(f"illegal: {what}: {illegal.reason}")
    yield ""
