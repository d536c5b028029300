"""A layout as a table of its offsets: mode 0 runs down, and mode 1 across."""

from __future__ import annotations

import itertools
from typing import NamedTuple

from planner.algebra import trees
from planner.algebra.integers import Integer
from planner.algebra.layouts import LayoutLike, begin_swizzled, value_at
from planner.algebra.proofs import RefusedError

_MOST_CELLS = 128 * 128  # A common tile. A larger picture cannot be read.


class Grid(NamedTuple):
    """`title` is the coordinate of the slice that this shows, if the layout has several."""

    title: str
    rows: list[list[str]]


def picture(layout: LayoutLike) -> str:
    """The offsets as a table in text. Modes after the second give one table for each index."""
    return "\n\n".join(map(_as_text, grids_of(layout)))


def grids_of(layout: LayoutLike) -> list[Grid]:
    swizzle, (tree,), prover = begin_swizzled([layout])
    cells = trees.size_of(tree).constant
    if cells is None or cells > _MOST_CELLS:
        raise RefusedError(
            f"a picture needs static extents and at most {_MOST_CELLS} elements, "
            f"and this layout has {prover.spell(trees.size_of(tree))}",
            hint="draw a slice or one tile, with numbers for its extents",
        )
    modes = trees.modes(tree)
    if len(modes) == 1:
        modes = (trees.UNIT, *modes)
    down, across, *others = (range(trees.size_of(mode).constant or 1) for mode in modes)

    def cell(*indices: int) -> str:
        value = value_at(zip(modes, map(Integer, indices), strict=True), swizzle)
        # All that depends on a `?` would print alike.
        text = prover.spell(value) if isinstance(value, Integer) else str(value)
        return text.replace(" ", "")

    grids = []
    for backwards in itertools.product(*reversed(others)):
        rest = backwards[::-1]
        title = f"(_,_,{','.join(map(str, rest))})" if rest else ""
        grids.append(Grid(title, [[cell(i, j, *rest) for j in across] for i in down]))
    return grids


def _as_text(grid: Grid) -> str:
    columns = [str(number) for number in range(len(grid.rows[0]))]
    width = max(len(cell) for row in (columns, *grid.rows) for cell in row)
    margin = len(str(len(grid.rows) - 1))

    def line(label: str, bar: str, cells: list[str]) -> str:
        return f"{label:>{margin}} {bar} {' '.join(cell.rjust(width) for cell in cells)}"

    lines = [grid.title] if grid.title else []
    lines.append(line("", " ", columns))
    lines.append(" " * margin + " +" + "-" * (len(columns) * (width + 1)))
    lines += [line(str(number), "|", row) for number, row in enumerate(grid.rows)]
    return "\n".join(lines)
