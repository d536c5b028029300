"""Writes cost tables as TOML, one line to an entry."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping

from planner.costs.table import CostTable, Entry


def table_text(table: CostTable, parent: CostTable | None = None, scale: float = 1) -> str:
    """With a shipped `parent`, only what differs from it once its costs are scaled."""
    head: dict[str, object] = {"format": 1, "name": table.name, "description": table.description}
    head |= {"target": table.target, "forbidden": table.forbidden}
    entries = dict(table.entries)
    if parent is not None:
        head |= {"extends": parent.name, "scale": None if scale == 1 else scale}
        entries = {k: e for k, e in entries.items() if _differs(e, parent.entries.get(k), scale)}
    lines = [f"{key} = {_value(value)}" for key, value in head.items() if value]
    lines += ["", "[units]", *(f"{_key(unit)} = {size}" for unit, size in table.units.items())]
    lines += ["", "[instructions]"]
    lines += [f"{_key(key)} = {_value(vars(entry))}" for key, entry in entries.items()]
    return "\n".join(lines) + "\n"


def _differs(entry: Entry, inherited: Entry | None, scale: float) -> bool:
    return (
        inherited is None
        or (entry.units, entry.source) != (inherited.units, inherited.source)
        or not math.isclose(entry.cost, inherited.cost * scale)
    )


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _value(key)


def _value(value: object) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(k)} = {_value(v)}" for k, v in value.items()) + " }"
    # JSON's strings, numbers and lists are TOML's too, but for the one control character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
