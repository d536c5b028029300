"""Rows and numbers of a CSV file, as people and spreadsheets save it."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from planner.errors import InputError, Location, Source
from planner.limits import Limits

DELIMITERS = ",;\t|"
KERNEL_HEADINGS = ("kernel", "file", "path")
_TOTAL = re.compile(r"(grand |sub-?)?totals? ?:?", re.IGNORECASE)
_THOUSANDS_SPACE = re.compile(r"(?<=\d)[ '\u00a0\u202f\u2019](?=\d{3}(?!\d))")


class Row(NamedTuple):
    cells: list[str]
    location: Location


class Table(NamedTuple):
    delimiter: str
    header: Row
    body: list[Row]


def check_size(source: Source, limits: Limits) -> None:
    limits.check("ops", source.text.count("\n"), source.at(0))
    limits.check_words(sum(map(source.text.count, DELIMITERS)), source.at(0))


def read_rows(source: Source, delimiter: str) -> Iterator[Row]:
    """Without empty rows and comments."""
    reader = csv.reader(io.StringIO(source.text), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells) and not cells[0].startswith("#"):
                yield Row(cells, source.at_line(reader.line_num))
    except csv.Error as error:
        raise InputError(f"not valid CSV: {error}", source.at_line(reader.line_num)) from None


def find_table(source: Source, is_header: Callable[[Row], bool]) -> Table | None:
    """By the first delimiter that gives a header. Passes titles above it by, and its repeats."""
    for delimiter in DELIMITERS:
        rows = read_rows(source, delimiter)
        if header := next(filter(is_header, rows), None):
            return Table(delimiter, header, [row for row in rows if row.cells != header.cells])
    return None


def without_totals(rows: Iterable[Row], column: int, is_kernel: Callable[[str], bool]) -> list[Row]:
    """A sheet's sums say "Total" in the kernels' `column`, or leave it empty and say so elsewhere.

    A kernel may be called `total` too.
    """

    def is_total(row: Row) -> bool:
        if kernel := "".join(row.cells[column : column + 1]):
            return bool(_TOTAL.fullmatch(kernel)) and not is_kernel(kernel)
        return any(map(_TOTAL.fullmatch, row.cells))

    return [row for row in rows if not is_total(row)]


def read_number(what: str, text: str, mark: str, location: Location) -> float:
    """`mark` is the decimal one. The other of `.` and `,` may separate thousands."""
    number = _number(text, mark)
    if number is None:
        hint = f"write digits alone, with {mark} as the decimal mark throughout"
        raise InputError(f"the {what} {text} is not a number", location, hint)
    return number


def _number(text: str, mark: str) -> float | None:
    group, point = re.escape("," if mark == "." else "."), re.escape(mark)
    whole = rf"\d*|[1-9]\d{{0,2}}(?:{group}\d{{3}})+"
    pattern = rf"([-+]?)({whole})(?:{point}(\d*))?([eE][-+]?\d+)?"
    match = re.fullmatch(pattern, _THOUSANDS_SPACE.sub("", text), re.ASCII)
    if match is None or not (match[2] or match[3]):
        return None
    return float(f"{match[1]}{re.sub(group, '', match[2])}.{match[3] or 0}{match[4] or ''}")


def decimal_mark(numbers: Iterable[tuple[str, Location]], delimiter: str, hint: str) -> str:
    """Any number that can be read in one way only settles it for all. Else `hint` says how to."""
    unclear = None
    for text, at in numbers:
        point, comma = _number(text, "."), _number(text, ",")
        if (point is None) != (comma is None):
            return "," if point is None else "."
        if point != comma and ("," in text or delimiter != ","):
            unclear = unclear or (text, at)
    if unclear:
        text, at = unclear
        raise InputError(f"{text} may have a decimal mark or a thousands separator", at, hint)
    return "."
