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
    read_number,
    read_rows,
)
from planner.text import read_source

Weights = Mapping[str, float] | str | os.PathLike[str]
_WHICH_MARK = "write thousands with no separator, and a fraction with one more 0 at its end"


class _Record(NamedTuple):
    kernel: str
    weight: str
    location: Location


def weights_of(names: Sequence[str], given: Weights | None, limits: Limits) -> list[float]:
    """1 unless a pattern names the kernel. Of several that do, the last counts."""
    if isinstance(given, str | os.PathLike):
        given = read_weights(given, limits)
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


def read_weights(path: str | os.PathLike[str], limits: Limits) -> dict[str, float]:
    """Rows of a kernel and its weight, perhaps under a header."""
    source = read_source(path, limits)
    check_size(source, limits)
    delimiter, records = _under_header(source) or _without_header(source)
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


def _under_header(source: Source) -> tuple[str, list[_Record]] | None:
    """Titles above it, and other columns, are passed by. The kernels' column may have any name."""
    for delimiter in DELIMITERS:
        rows = read_rows(source, delimiter)
        for header in rows:
            headings = {cell.lower(): index for index, cell in enumerate(header.cells) if cell}
            weight = headings.pop("weight", None)
            if weight is not None and headings and not _is_weight_row(header):
                first = min(headings.values())
                kernel = next((headings[h] for h in KERNEL_HEADINGS if h in headings), first)
                width = max(weight, *headings.values()) + 1
                body = (row for row in rows if row.cells != header.cells)
                return delimiter, [_record(row, kernel, weight, width) for row in body]
    return None


def _is_weight_row(row: Row) -> bool:
    """A kernel may be called `weight` too."""
    return len(row.cells) > 1 and row.cells[1][:1].isdigit()


def _without_header(source: Source) -> tuple[str, list[_Record]]:
    """The delimiter is the one that splits most rows. The comma loses a tie, as in `k;1,5`."""

    def rows_split_by(delimiter: str) -> int:
        return sum(len(row.cells) > 1 for row in read_rows(source, delimiter))

    delimiter = max(reversed(DELIMITERS), key=rows_split_by)
    rows = read_rows(source, delimiter)
    return delimiter, [_record(row, kernel=0, weight=1, width=2) for row in rows]


def _record(row: Row, kernel: int, weight: int, width: int) -> _Record:
    """`kernel` and `weight` are columns, among `width` in all."""
    cells = dict(enumerate(row.cells))
    if not cells.get(kernel) or not cells.get(weight) or any(row.cells[width:]):
        raise InputError("expected a kernel, a comma and its weight", row.location)
    return _Record(cells[kernel].replace("\\", "/"), cells[weight], row.location)
