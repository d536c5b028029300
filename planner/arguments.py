"""Checks the types of what Python callers pass, so that a slip gets a message and not a crash."""

from __future__ import annotations

from collections.abc import Iterable
from types import UnionType
from typing import Any

from planner.errors import InputError


def expect(name: str, value: object, kind: type | UnionType, wanted: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{name} takes {wanted}, not {type(value).__name__}")


def items(name: str, given: Any, kind: type, wanted: str) -> tuple[Any, ...]:
    """None is no items, and a string is one."""
    found = (given,) if isinstance(given, str) else () if given is None else given
    expect(name, found, Iterable, f"a list of {wanted}")
    found = tuple(found)
    for item in found:
        expect(name, item, kind, wanted)
    return tuple(found)
