"""A study as a picture."""

from __future__ import annotations

import io
import math
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from planner.arguments import expect
from planner.errors import InputError
from planner.report.colours import distinct
from planner.report.wording import UNPROVED, printable
from planner.studies.findings import Finding
from planner.studies.suite import Lever, Summary
from planner.studies.sweep import Sweep
from planner.studies.whatif import Study
from planner.text import write_whole

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FORMATS = ("svg", "png", "pdf")
_MOST_PANELS = 60
_MOST_BARS = 16
_BEST, _KEEPING = "#1d4f91", "#c2410c"


def plot_format(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in _FORMATS:
        raise InputError(f"cannot plot to {path}", hint="end the name in .svg, .png or .pdf")
    return suffix


def study_plot(study: Study, path: str | os.PathLike[str]) -> None:
    """Write an SVG, PNG or PDF file: the suite's panels, then each kernel's, if there is room."""
    from matplotlib.figure import Figure

    expect("study_plot", study, Study, "what planner.whatif returns")
    suffix = plot_format(path)
    panels: list[tuple[str, Callable[[Axes], None]]] = []
    for finding in study.findings:
        if finding.scenarios:
            panels.append((finding.kernel, partial(_bars, finding)))
        if finding.sweeps:
            draw = _curves if len(finding.sweeps) == 1 else _regions
            panels.append((finding.kernel, partial(draw, finding.sweeps)))
    overall: list[tuple[str, Callable[[Axes], None]]] = []
    if len(study.findings) > 1 and study.summary:
        overall.append((f"{len(study.findings)} kernels", partial(_ratios, study.summary)))
    for target in dict.fromkeys(f.target for f in study.findings if study.sensitivity is not None):
        levers = [lever for lever in study.sensitivity or () if lever.target == target]
        overall.append((f"{target}: if twice as fast", partial(_savings, levers[:_MOST_BARS])))
    panels = overall + (panels if len(panels) <= _MOST_PANELS else [])
    if not panels:
        raise InputError("this study has nothing to plot")
    columns = 1 if len(panels) <= 2 else 2 if len(panels) <= 8 else 3
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(7 * columns, 3.8 * rows), layout="constrained")
    for number, (title, paint) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.set_title(_literal(title), fontsize=10)
        paint(axes)
    data = io.BytesIO()
    figure.savefig(data, format=suffix)
    write_whole(path, data.getvalue())


def _literal(text: str) -> str:
    """Matplotlib reads what stands between dollars as mathematics."""
    return printable(text).replace("$", r"\$")


def _ratios(summaries: Sequence[Summary], axes: Axes) -> None:
    for row, each in enumerate(summaries):
        if each.best and each.worst and each.ratio is not None:
            spread, mean = ("best to worst kernel", "geometric mean") if row == 0 else ("", "")
            axes.hlines(row, each.best.ratio, each.worst.ratio, color="grey", label=spread)
            axes.plot(each.ratio, row, "o", color=_BEST, label=mean)
    axes.axvline(1, color="grey", linestyle=":", label="today")
    labelled = range(0, len(summaries), 1 + len(summaries) // _MOST_BARS)
    axes.set_yticks(labelled, [_literal(summaries[row].name) for row in labelled])
    axes.set(xlabel="cost, against today's", ylim=(len(summaries) - 0.5, -0.5))
    _legend(axes)


def _savings(levers: Sequence[Lever], axes: Axes) -> None:
    rows, shares = range(len(levers)), [100 * lever.share for lever in levers]
    bars = axes.barh(rows, shares, 0.8, color=_BEST, label="best plans")
    kept = [100 * lever.keeping for lever in levers]
    axes.barh(rows, kept, 0.35, color=_KEEPING, label="keeping today's")
    axes.bar_label(bars, fmt="%.1f", padding=3, fontsize=9)
    axes.set_yticks(rows, [_literal(lever.key) for lever in levers], fontsize=9)
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.set_xlabel("% of the whole cost saved")
    _legend(axes)


def _bars(finding: Finding, axes: Axes) -> None:
    scenarios = finding.scenarios
    best, keeping = [s.cost for s in scenarios], [s.keeping for s in scenarios]
    series = (
        ("best plan", best, -0.2, _BEST, "no plan"),
        ("keeping today's", keeping, 0.2, _KEEPING, "illegal"),
    )
    for label, costs, shift, colour, lacking in series:
        places = [row + shift for row in range(len(costs))]
        bars = axes.barh(places, [cost or 0 for cost in costs], 0.38, color=colour, label=label)
        axes.bar_label(bars, [lacking if c is None else f"{c:g}" for c in costs], padding=3)
    axes.axvline(finding.cost, color="grey", linestyle=":", label="today")
    axes.set_yticks(range(len(scenarios)), [_literal(scenario.name) for scenario in scenarios])
    axes.invert_yaxis()
    axes.margins(x=0.15)
    axes.set_xlabel("cost")
    _legend(axes)


def _curves(sweeps: Sequence[Sweep], axes: Axes) -> None:
    (sweep,) = sweeps
    colours = _plan_colours()
    for segment in sweep.segments:
        shade: dict[str, Any] = {"color": colours[segment.plan], "alpha": 0.5, "linewidth": 0}
        axes.axvspan(segment.low, segment.high, label=f"plan {segment.plan}", **shade)
    values = [sample.at for sample in sweep.samples]
    axes.plot(
        values, [s.keeping for s in sweep.samples], "--", color=_KEEPING, label="keeping today's"
    )
    axes.plot(values, [s.cost for s in sweep.samples], ".-", color=_BEST, label="best plan")
    for change in sweep.changes:
        text = f"{change.at:.4g}" + ("" if change.proved else f" ({UNPROVED})")
        axes.axvline(change.at, color="grey", linestyle="-" if change.proved else ":", linewidth=1)
        axes.text(
            change.at,
            0.98,
            text,
            transform=axes.get_xaxis_transform(),
            rotation=90,
            ha="right",
            va="top",
        )
    axes.set(xlabel=_literal(sweep.key), ylabel="cost", xlim=(values[0], values[-1]))
    _legend(axes)


def _regions(sweeps: Sequence[Sweep], axes: Axes) -> None:
    """Exact along the first key, and a band for each value of the second."""
    colours = _plan_colours()
    levels = [sweep.second_value or 0 for sweep in sweeps]
    for level, sweep in zip(levels, sweeps, strict=True):
        for low, high, plan in ((s.low, s.high, s.plan) for s in sweep.segments):
            label = None if plan in colours else f"plan {plan}"
            axes.barh(
                level, high - low, levels[1] - levels[0], left=low, color=colours[plan], label=label
            )
        for change in sweep.changes:
            axes.plot(
                change.at, level, "o", color=_BEST, fillstyle="full" if change.proved else "none"
            )
    axes.margins(0)
    axes.set(xlabel=_literal(sweeps[0].key), ylabel=_literal(sweeps[0].second_key or ""))
    _legend(axes)


def _plan_colours() -> dict[str, str]:
    numbers = count()
    return defaultdict(lambda: distinct(next(numbers)))


def _legend(axes: Axes) -> None:
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
