"""A CuTe layout as an SVG picture: its offsets in a table, coloured from the least to the most."""

from __future__ import annotations

from collections.abc import Sequence
from xml.etree.ElementTree import Element, tostring

from planner.algebra.pictures import Grid
from planner.report.colours import ramp
from planner.report.markup import element, svg

_ROW, _BASELINE, _CHARACTER, _PADDING = 20, 14, 7.3, 10


def grid_picture(heading: str, grids: Sequence[Grid]) -> str:
    """A file of its own. Cells that hold the same offset have the same colour."""
    cells = {cell for grid in grids for row in grid.rows for cell in row}
    ordered = sorted(cells, key=lambda cell: (len(cell), cell))
    fills = {cell: ramp(rank / max(len(cells) - 1, 1)) for rank, cell in enumerate(ordered)}
    rows, columns = len(grids[0].rows), len(grids[0].rows[0])
    step = _PADDING + _CHARACTER * max(len(ordered[-1]), len(str(max(rows, columns))))
    parts = [element("text", heading, x=4, y=_BASELINE)]
    top = _ROW
    for grid in grids:
        if grid.title:
            parts.append(element("text", grid.title, x=4, y=top + _BASELINE))
            top += _ROW
        parts += [_centred(str(j), (j + 1) * step, top, step) for j in range(columns)]
        for i, row in enumerate(grid.rows):
            top += _ROW
            parts.append(_centred(str(i), 0, top, step))
            for j, cell in enumerate(row):
                x, fill = (j + 1) * step, fills[cell]
                parts.append(
                    element("rect", x=x, y=top, width=step - 1, height=_ROW - 1, fill=fill)
                )
                parts.append(_centred(cell, x, top, step))
        top += _ROW + _PADDING
    width = max((columns + 1) * step, len(heading) * _CHARACTER) + _PADDING
    paper = element("rect", width=width, height=top, fill="white")
    drawing = element("g", *parts, font_family="monospace", font_size=12)
    picture = svg(width, top, heading, paper, drawing)
    picture.set("xmlns", "http://www.w3.org/2000/svg")
    return tostring(picture, "unicode") + "\n"


def _centred(text: str, left: float, top: float, width: float) -> Element:
    return element("text", text, x=left + width / 2, y=top + _BASELINE, text_anchor="middle")
