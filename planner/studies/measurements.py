"""Reads measured times from CSV, as people and spreadsheets save it."""

from __future__ import annotations

import difflib
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from planner.errors import InputError, Location, Notice, Source
from planner.limits import Limits
from planner.studies.csv_files import (
    KERNEL_HEADINGS,
    Row,
    Table,
    check_size,
    decimal_mark,
    find_table,
    read_number,
    without_totals,
)

_ALIASES = {
    "kernel": KERNEL_HEADINGS,
    "time": ("time", "cycles", "seconds", "latency", "duration", "ms", "us", "µs", "ns"),
    **{name: (name,) for name in ("plan", "function", "pin", "forbid", "assume", "trips")},
    **{name: (name,) for name in ("precision", "effort")},
}
_COLUMNS = {alias: column for column, aliases in _ALIASES.items() for alias in aliases}
_HEADER = "the first columns are usually kernel,time"
_WHICH_MARK = "say which mark is decimal: --decimal , or --decimal ."


@dataclass(frozen=True)
class Measurement:
    """What ran: the plan saved in `plan`, or else the one that `keywords` give for `kernel`."""

    kernel: Path
    plan: Path | None
    keywords: Mapping[str, Any]
    time: float
    location: Location


def read_measurements(
    source: Source, folder: Path, decimal: str | None, limits: Limits
) -> tuple[list[Measurement], list[Notice]]:
    """Paths are relative to `folder`. `decimal` settles whether 1,234 is more than a thousand."""
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark is {decimal!r}; it must be . or ,")
    check_size(source, limits)
    delimiter, header, body = _table(source)
    columns, warnings = _columns(header)
    body = without_totals(body, columns["kernel"], lambda name: (folder / name).is_file())
    records = [(_record(row, columns, header), row.location) for row in body]
    if not records:
        raise InputError("there are no measurements below the header", header.location)
    times = [(record["time"], at) for record, at in records]
    mark = decimal or decimal_mark(times, delimiter, _WHICH_MARK)
    measurements = [
        Measurement(
            folder / record["kernel"].replace("\\", "/"),
            folder / record["plan"].replace("\\", "/") if "plan" in record else None,
            _keywords(record, at),
            _time(record["time"], mark, at),
            at,
        )
        for record, at in records
    ]
    return measurements, warnings


def _column(heading: str) -> str | None:
    """`Time (us)` and `time_us` are the time."""
    first, *rest = re.findall(r"[^\W_]+", heading.lower()) or [""]
    column = _COLUMNS.get(first)
    with_unit = column == "time" and all(
        _COLUMNS.get(word) == "time" or word == "s" for word in rest
    )
    return column if with_unit or not rest else None


def _table(source: Source) -> Table:
    if table := find_table(source, lambda row: not _missing(row)):
        return table
    nearest = find_table(source, lambda row: len(_missing(row)) == 1 and len(row.cells) > 1)
    if nearest is None:
        raise InputError("no row names the columns kernel and time", source.at(0), _HEADER)
    header = nearest.header
    _columns(header)
    raise InputError(f"there is no column {_missing(header)[0]}", header.location, _HEADER)


def _missing(header: Row) -> list[str]:
    return [column for column in ("kernel", "time") if column not in map(_column, header.cells)]


def _columns(header: Row) -> tuple[dict[str, int], list[Notice]]:
    columns: dict[str, int] = {}
    warnings = []
    for index, heading in enumerate(header.cells):
        if column := _column(heading):
            if columns.setdefault(column, index) != index:
                message = f"both {header.cells[columns[column]]} and {heading} give the {column}"
                raise InputError(message, header.location, "remove or rename one")
        elif close := difflib.get_close_matches(heading.lower(), _COLUMNS, 1, cutoff=0.75):
            hint = f"did you mean {close[0]}?"
            raise InputError(f"there is no column {heading}", header.location, hint)
        elif heading:
            warnings.append(Notice(f"the column {heading} is not used", header.location))
    return columns, warnings


def _record(row: Row, columns: Mapping[str, int], header: Row) -> dict[str, str]:
    named = max(index for index, heading in enumerate(header.cells) if heading) + 1
    if any(row.cells[named:]):
        hint = "put quotes around a cell that holds the separator, such as a decimal comma"
        raise InputError("this row has more cells than the header", row.location, hint)
    cells = dict(enumerate(row.cells))
    record = {column: cells[index] for column, index in columns.items() if cells.get(index)}
    for needed in ("kernel", "time"):
        if needed not in record:
            raise InputError(f"this row has no {needed}", row.location)
    return record


def _time(text: str, mark: str, location: Location) -> float:
    time = read_number("time", text, mark, location)
    if not 1e-15 <= time <= 1e15:
        raise InputError(f"the time is {text}; it must be from 1e-15 to 1e15", location)
    return time


def _keywords(record: Mapping[str, str], location: Location) -> dict[str, Any]:
    """A cell lists its items as a shell would: with spaces between, and quotes where needed."""
    words = ("function", "precision", "effort")
    keywords: dict[str, Any] = {c: record[c] for c in words if c in record}
    for column in (c for c in ("pin", "trips", "forbid", "assume") if c in record):
        cell = record[column]
        try:
            lone_promise = column == "assume" and not cell.startswith(("'", '"'))
            items = [cell] if lone_promise else shlex.split(cell)
            keywords[column] = items
            if column in ("pin", "trips"):
                read = float if column == "trips" else str
                keywords[column] = {k: read(v) for k, v in (item.split("=", 1) for item in items)}
        except ValueError:
            hint = "write NAME=VALUE for pin and trips, and close every quote"
            raise InputError(f"cannot read the {column} {cell}", location, hint) from None
    if keywords and "plan" in record:
        raise InputError(f"a saved plan already has its {next(iter(keywords))}", location)
    return keywords
