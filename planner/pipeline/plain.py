"""Results as the plain lists and dictionaries that `json` writes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from immutabledict import immutabledict

JSON_FORMAT = 1


def members(record: Any) -> dict[str, Any]:
    """A dataclass's public fields."""
    names = (field.name for field in fields(record))
    return {name: plain(getattr(record, name)) for name in names if not name.startswith("_")}


def plain(value: Any) -> Any:
    if hasattr(value, "to_json"):
        return value.to_json()
    if is_dataclass(value):
        return members(value)
    if isinstance(value, Mapping):
        return {key: plain(member) for key, member in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def frozen(value: Any) -> Any:
    """Plain data as tuples and mappings that cannot be changed."""
    if isinstance(value, int | str):  # Most are, and the test for a mapping is slow.
        return value
    if isinstance(value, Mapping):
        return immutabledict({key: frozen(member) for key, member in value.items()})
    return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value
