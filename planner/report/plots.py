"""A study as a picture."""

from __future__ import annotations

import io
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from planner.errors import InputError
from planner.report.colours import distinct
from planner.report.wording import printable
from planner.studies.sweep import Sweep
from planner.studies.whatif import Finding, Study
from planner.text import write_whole

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FORMATS = ("svg", "png", "pdf")
_MOST_PANELS = 60
_BEST, _KEEPING = "#1d4f91", "#c2410c"


def plot_format(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in _FORMATS:
        raise InputError(f"cannot plot to {path}", hint="end the name in .svg, .png or .pdf")
    return suffix


def study_plot(study: Study, path: str | os.PathLike[str]) -> None:
    """Write an SVG, PNG or PDF file, with a panel for each kernel's scenarios and sweep."""
    from matplotlib.figure import Figure

    suffix = plot_format(path)
    panels: list[tuple[str, Callable[[Axes], None]]] = []
    for finding in study.findings:
        if finding.scenarios:
            panels.append((finding.kernel, partial(_bars, finding)))
        if finding.sweeps:
            draw = _curves if len(finding.sweeps) == 1 else _regions
            panels.append((finding.kernel, partial(draw, finding.sweeps)))
    if not 0 < len(panels) <= _MOST_PANELS:
        message = f"a plot holds 1 to {_MOST_PANELS} panels, and this study has {len(panels)}"
        raise InputError(message, hint="write CSV instead")
    columns = 1 + (len(panels) > 2) + (len(panels) > 8)
    rows = -(-len(panels) // columns)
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
        text = f"{change.at:.4g}" + ("" if change.proved else " (not proved)")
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
