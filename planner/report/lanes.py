"""A layout as an SVG picture: which element each lane holds."""

from __future__ import annotations

from xml.etree.ElementTree import Element

from planner.report.colours import ramp
from planner.report.markup import element, svg
from planner.targets.base import Lanes

_MOST_ROWS = 4
_NUMBERED = 12  # Lanes of each row.
_HEIGHT = 17  # Of a row, in pixels.
_LABEL, _CELL, _STRIP = 74, 27, 128  # The widths of its name, of a numbered lane, and of all lanes.
_EMPTY = "#e4e4e7"


def lane_picture(lanes: Lanes) -> Element:
    """The first lanes of a row carry their elements' numbers; beside them is the whole row."""
    rows = lanes.rows[:_MOST_ROWS]
    last = max((held for row in lanes.rows for held in row if held is not None), default=0) or 1
    strip = _LABEL + _NUMBERED * _CELL + 22
    parts = []
    for number, row in enumerate(rows):
        top = number * (_HEIGHT + 2)
        baseline = top + 12
        fills = [_EMPTY if held is None else ramp(held / last) for held in row]
        parts.append(element("text", f"{lanes.row_name} {number}", x=0, y=baseline, class_="row"))
        for lane, held in enumerate(row[:_NUMBERED]):
            x = _LABEL + lane * _CELL
            parts.append(_cell(x, top, _CELL - 1, fills[lane]))
            parts.append(element("text", "·" if held is None else str(held), x=x + 13, y=baseline))
        if len(row) > _NUMBERED:
            parts.append(element("text", "…", x=strip - 12, y=baseline))
            width = _STRIP / len(row)
            parts += [_cell(strip + i * width, top, width, fill) for i, fill in enumerate(fills)]
    height = len(rows) * (_HEIGHT + 2)
    if len(lanes.rows) > len(rows):
        more = f"and {len(lanes.rows) - len(rows)} more"
        parts.append(element("text", more, x=0, y=height + 12, class_="row"))
        height += _HEIGHT
    return svg(strip + _STRIP, height, "the element in each lane", *parts)


def _cell(x: float, y: float, width: float, fill: str) -> Element:
    return element("rect", x=x, y=y, width=width, height=_HEIGHT, fill=fill)
