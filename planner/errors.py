"""Errors and warnings, each tied to a place in the user's input."""

from __future__ import annotations

import difflib
import re
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

_LONGEST_QUOTE = 160


@dataclass(frozen=True, eq=False)
class Source:
    """A named text that locations point into."""

    name: str
    text: str

    def __repr__(self) -> str:
        return f"Source({self.name!r})"

    @property
    def original(self) -> Source:
        """The text that the user wrote, where this one was made from it. Locations are in it."""
        return self

    @cached_property
    def line_starts(self) -> Sequence[int]:
        """Packed, since a file of short lines would take many times its size as a list."""
        starts = array("q", [0])
        starts.extend(match.end() for match in re.finditer("\n", self.text))
        return starts

    def at(self, offset: int) -> Location:
        return Location(self, offset)

    def at_line(self, line: int, column: int = 1) -> Location:
        starts = self.line_starts
        return Location(self, starts[min(max(line, 1), len(starts)) - 1] + column - 1)


@dataclass(frozen=True, slots=True)
class Location:
    """A character of a source. Lines and columns count from 1."""

    source: Source
    offset: int

    @property
    def line(self) -> int:
        return bisect_right(self.source.line_starts, self.offset)

    @property
    def column(self) -> int:
        return self.offset - self.source.line_starts[self.line - 1] + 1

    @property
    def line_text(self) -> str:
        start = self.source.line_starts[self.line - 1]
        end = self.source.text.find("\n", start)
        return self.source.text[start : end if end >= 0 else None]

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"


def _render(severity: str, message: str, location: Location | None, hint: str | None) -> str:
    lines = [f"{location}: {severity}: {message}" if location else f"{severity}: {message}"]
    if location and location.line_text.strip():
        skipped = max(0, location.column - _LONGEST_QUOTE // 2)
        quote = location.line_text[skipped : skipped + _LONGEST_QUOTE].replace("\t", " ")
        lines += [f"  {quote}", f"  {' ' * (location.column - 1 - skipped)}^"]
    if hint:
        lines.append(f"  hint: {hint}")
    return "\n".join(lines)


@dataclass(frozen=True)
class Notice:
    """A warning: the work went on, but the user should know."""

    message: str
    location: Location | None = None
    hint: str | None = None

    def __str__(self) -> str:
        return _render("warning", self.message, self.location, self.hint)


class PlannerError(Exception):
    """What is wrong, where, and a way out."""

    exit_status: ClassVar[int] = 2

    def __init__(
        self, message: str, location: Location | None = None, hint: str | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.location = location
        self.hint = hint

    def __str__(self) -> str:
        return _render("error", self.message, self.location, self.hint)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message, self.location, self.hint), self.__dict__


class InputError(PlannerError):
    """A kernel, table or option is malformed or unsupported."""


class NoPlanError(PlannerError):
    """The input is well formed, but no legal plan computes it."""

    exit_status = 1


class DeviceFaultError(PlannerError):
    """A simulated kernel did something that the device would trap on or leave undefined."""

    exit_status = 1


class MismatchError(PlannerError):
    """The emitted kernel computes something else than its source."""

    exit_status = 1


class NotCheckedError(PlannerError):
    """The simulator could not decide: an op it cannot execute, or no valid inputs."""

    exit_status = 3


class UnfinishedError(PlannerError):
    """Stands for the result of a kernel that an interrupted batch did not get to."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C in a batch or a study. `finished` is what the call had to return so far."""

    def __init__(self, finished: Any) -> None:
        super().__init__()
        self.finished = finished


def suggest(word: str, known: Iterable[str]) -> str | None:
    """A hint for a misspelt word: the nearest known one, or the list if it is short."""
    spellings = {name.lower(): name for name in known}
    if close := difflib.get_close_matches(word.lower(), spellings, n=1):
        return f"did you mean {spellings[close[0]]}?"
    if 0 < len(spellings) <= 12:
        return f"choose from {', '.join(spellings.values())}"
    return None
