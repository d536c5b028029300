"""Reads cost tables from TOML."""

from __future__ import annotations

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from planner.costs.table import LARGEST_COST, CostTable, Entry
from planner.errors import InputError, Location, Source, suggest
from planner.limits import Limits
from planner.shipped import shipped
from planner.text import read_source

Cost = Annotated[float, Field(ge=0, le=LARGEST_COST, allow_inf_nan=False, strict=True)]


class EntryFile(BaseModel):
    """One instruction. A table that extends another may leave `units` as they were."""

    model_config = ConfigDict(extra="forbid")

    cost: Cost
    units: list[str] | dict[str, Cost] | None = None
    source: str = "estimate"


class TableFile(BaseModel):
    """A cost table. `extends` is a shipped table's name, or a path from this file."""

    model_config = ConfigDict(extra="forbid")

    format: Literal[1]
    name: str | None = None
    description: str = ""
    target: str | None = None
    extends: str | None = None
    forbidden: list[str] | None = None
    units: dict[str, Annotated[Cost, Field(gt=0)]] = {}
    instructions: dict[str, EntryFile] = {}


def shipped_tables() -> dict[str, Path]:
    paths = shipped("costtables").glob("*.toml")
    return {path.stem: path for path in sorted(paths, key=lambda path: path.stem)}


_shipped_cache: dict[str, CostTable] = {}


def load_table(name: str | os.PathLike[str]) -> CostTable:
    """A shipped table by name, or a TOML file."""
    if isinstance(name, str) and name in shipped_tables():
        if name not in _shipped_cache:
            _shipped_cache[name] = _load(shipped_tables()[name], ())
        return _shipped_cache[name]
    if not Path(name).exists():
        hint = suggest(str(name), shipped_tables())
        raise InputError(f"{name} is neither a shipped cost table nor a file", hint=hint)
    return _load(Path(name), ())


def _locate(source: Source, *path: str | int) -> Location:
    at = 0
    for step in path:
        key = re.compile(rf"(?<![\w.]){re.escape(str(step))}[\"']?\s*[=\].]")
        if match := key.search(source.text, at):
            at = match.start()
    return source.at(at)


def _parse(source: Source) -> TableFile:
    try:
        return TableFile.model_validate(tomllib.loads(source.text))
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+), column (\d+)", str(error))
        at = source.at_line(int(place[1]), int(place[2])) if place else source.at(len(source.text))
        raise InputError(f"not valid TOML: {str(error).partition(' (at ')[0]}", at) from None
    except ValidationError as error:
        first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        path, hint = first["loc"], None
        if first["type"] == "extra_forbidden":
            hint = suggest(str(path[-1]), (TableFile if len(path) == 1 else EntryFile).model_fields)
        message = f"{'.'.join(map(str, path))}: {first['msg']}"
        raise InputError(message, _locate(source, *path), hint) from None


def _load(path: Path, children: tuple[Path, ...]) -> CostTable:
    source = read_source(path, Limits())
    file = _parse(source)
    base = CostTable("", {}, {})
    if file.extends is not None:
        parent = shipped_tables().get(file.extends, path.parent / file.extends)
        if parent.resolve() in (*children, path.resolve()):
            raise InputError("these tables extend one another", _locate(source, "extends"))
        base = _load(parent, (*children, path.resolve()))
    units = {**base.units, **file.units} or {"time": 1.0}
    entries = dict(base.entries)
    for key, written in file.instructions.items():
        at = _locate(source, "instructions", key)
        inherited = base.entries.get(key) or base.entries.get(key.partition(".")[0])
        if base.entries and inherited is None:
            message = f"the table {base.name} has no instruction {key}"
            raise InputError(message, at, suggest(key, base.entries))
        held = (
            dict.fromkeys(written.units, 1.0) if isinstance(written.units, list) else written.units
        )
        if held is None and inherited is None and len(units) > 1:
            raise InputError(f"{key} must say which units it holds", at)
        if held is None:
            held = dict(inherited.units) if inherited else dict.fromkeys(units, 1.0)
        for unit in held.keys() - units.keys():
            raise InputError(f"{key} holds the unknown unit {unit}", at, suggest(unit, units))
        entries[key] = Entry(written.cost, held, written.source)
    return CostTable(
        name=file.name or path.stem,
        units=units,
        entries=entries,
        target=file.target or base.target,
        forbidden=base.forbidden if file.forbidden is None else tuple(file.forbidden),
        description=file.description,
        location=source.at(0),
    )
