"""How much each kernel of a suite counts: how often it runs, say."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

from planner.arguments import expect
from planner.costs.table import check_cost
from planner.errors import InputError, Location, Source, suggest
from planner.limits import Limits
from planner.studies.csv_files import (
    DELIMITERS,
    KERNEL_HEADINGS,
    Row,
    check_size,
    decimal_mark,
    find_table,
    read_number,
    read_rows,
    without_totals,
)
from planner.text import read_source

Weights = Mapping[str, float] | str | os.PathLike[str]
_WHICH_MARK = "write thousands with no separator, and a fraction with one more 0 at its end"


class _Columns(NamedTuple):
    """Those of the kernel and the weight, among `width` in all."""

    kernel: int = 0
    weight: int = 1
    width: int = 2


class _Record(NamedTuple):
    kernel: str
    weight: str
    location: Location


def weights_of(names: Sequence[str], given: Weights | None, limits: Limits) -> list[float]:
    """1 unless a pattern names the kernel. Of several that do, the last counts."""
    if isinstance(given, str | os.PathLike):
        given = read_weights(given, limits, names)
    expect("weights", given or {}, Mapping, "a mapping from kernels to numbers, or a CSV file")
    weights = [1.0] * len(names)
    for pattern, weight in (given or {}).items():
        check_cost(weight, f"the weight of {pattern}")
        named = [index for index, name in enumerate(names) if _means(str(pattern), name)]
        if not named:
            parts = (part for name in names for part in PurePath(name).parts)
            hint = suggest(str(pattern), parts)
            raise InputError(f"the weight of {pattern} is for no kernel of this study", hint=hint)
        for index in named:
            weights[index] = float(weight)
    if names and not any(weights):
        raise InputError("every kernel has the weight 0")
    return weights


def _means(pattern: str, name: str) -> bool:
    """The end of its path, with or without its suffix, or of a folder that it is in."""
    path = PurePath(name)
    paths = (path, path.parent / path.stem, *path.parents)
    return bool(PurePath(pattern).parts) and any(
        each == PurePath(pattern) or each.match(pattern) for each in paths
    )


def read_weights(
    path: str | os.PathLike[str], limits: Limits, names: Sequence[str] = ()
) -> dict[str, float]:
    """Rows of a kernel and its weight, perhaps under a header. `names` are the study's kernels."""
    source = read_source(path, limits)
    check_size(source, limits)
    if table := find_table(source, _is_header):
        delimiter, columns, rows = table.delimiter, _columns(table.header), table.body
    else:
        delimiter = _likeliest_delimiter(source)
        columns, rows = _Columns(), list(read_rows(source, delimiter))
    rows = without_totals(rows, columns.kernel, lambda cell: any(_means(cell, n) for n in names))
    records = [_record(row, columns) for row in rows]
    if not records:
        raise InputError("this file has no weights", source.at(0), "write rows of KERNEL,N")
    mark = decimal_mark(((text, at) for _, text, at in records), delimiter, _WHICH_MARK)
    weights: dict[str, float] = {}
    for kernel, text, at in records:
        weight = read_number("weight", text, mark, at)
        check_cost(weight, f"the weight of {kernel}", at)
        weights.pop(kernel, None)  # The last match counts, so a repeated pattern moves to the end.
        weights[kernel] = weight
    return weights


def _is_header(row: Row) -> bool:
    """It names the weight and another column. A kernel may be called `weight` too."""
    headings = {cell.lower() for cell in row.cells if cell}
    return "weight" in headings and len(headings) > 1 and not row.cells[1][:1].isdigit()


def _columns(header: Row) -> _Columns:
    """The kernels' column may have any name, and others are passed by."""
    headings = {cell.lower(): index for index, cell in enumerate(header.cells) if cell}
    width = max(headings.values()) + 1
    weight = headings.pop("weight")
    first = min(headings.values())
    kernel = next((headings[name] for name in KERNEL_HEADINGS if name in headings), first)
    return _Columns(kernel, weight, width)


def _likeliest_delimiter(source: Source) -> str:
    """The one that splits most rows. The comma loses a tie, as in `k;1,5`."""

    def rows_split_by(delimiter: str) -> int:
        return sum(len(row.cells) > 1 for row in read_rows(source, delimiter))

    return max(reversed(DELIMITERS), key=rows_split_by)


def _record(row: Row, columns: _Columns) -> _Record:
    cells = dict(enumerate(row.cells))
    kernel, weight = cells.get(columns.kernel), cells.get(columns.weight)
    if not kernel or not weight or any(row.cells[columns.width :]):
        raise InputError("expected a kernel, a comma and its weight", row.location)
    return _Record(kernel.replace("\\", "/"), weight, row.location)
