"""Reads cost tables from TOML."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from planner.arguments import expect
from planner.costs.machine_file import LoadFile, MachineFile, StoreFile, mode_of
from planner.costs.modes import Mode
from planner.costs.table import LARGEST_COST, SMALLEST_CAPACITY, CostTable, Entry, locate
from planner.costs.timing import Figure, InstructionTiming, TimingFigures, Unit
from planner.errors import InputError, Location, Source, suggest
from planner.limits import Limits
from planner.shipped import shipped
from planner.text import read_source

REAL_MACHINE = "a5"
"""The shipped table whose `[machine]` exists, and fills in what any other leaves out."""
_LONGEST_TABLE = 4 << 20  # Far above any real table; TOML is slow to parse.

Cost = Annotated[float, Field(ge=0, le=LARGEST_COST, allow_inf_nan=False, strict=True)]


class EntryFile(BaseModel):
    """One instruction. A table that extends another may leave `units` as they were."""

    model_config = ConfigDict(extra="forbid")

    cost: Cost
    units: list[str] | dict[str, Cost] | None = None
    source: str = "estimate"


Cycles = Annotated[int, Field(ge=0, le=1000, strict=True)]
Count = Annotated[Cycles, Field(ge=1)]


class CyclesFile(BaseModel):
    """A number of cycles."""

    model_config = ConfigDict(extra="forbid")

    value: Cycles
    source: str = "estimate"


class CountFile(CyclesFile):
    """How many of something the core has."""

    value: Count


class InstructionTimingFile(BaseModel):
    """One instruction. A table that extends another may leave out what stays as it was."""

    model_config = ConfigDict(extra="forbid")

    unit: Unit | None = None
    ports: Annotated[Count, Field(le=2)] | None = None
    interval: Count | None = None
    latency: Count | None = None
    source: str = "estimate"


class TimingFile(BaseModel):
    """The figures of `planner time`."""

    model_config = ConfigDict(extra="forbid")

    dispatch: CountFile | None = None
    queue: CountFile | None = None
    renamed_registers: CountFile | None = None
    forwarding: CyclesFile | None = None
    scope_start: CyclesFile | None = None
    scope_end: CyclesFile | None = None
    loop_start: CyclesFile | None = None
    barrier: CyclesFile | None = None
    instructions: dict[str, InstructionTimingFile] = {}


class TableFile(BaseModel):
    """A cost table. `extends` is a shipped table's name, or a path from this file.

    `scale` multiplies the costs that are inherited.
    """

    model_config = ConfigDict(extra="forbid")

    format: Literal[1]
    name: str | None = None
    description: str = ""
    target: str | None = None
    extends: str | None = None
    scale: Annotated[Cost, Field(gt=0)] = 1
    forbidden: list[str] | None = None
    machine: MachineFile = MachineFile()
    units: dict[str, Annotated[Cost, Field(ge=SMALLEST_CAPACITY)]] = {}
    instructions: dict[str, EntryFile] = {}
    timing: TimingFile = TimingFile()


def shipped_tables() -> dict[str, Path]:
    paths = shipped("costtables").glob("*.toml")
    return {path.stem: path for path in sorted(paths, key=lambda path: path.stem)}


@cache
def _shipped_names() -> frozenset[str]:
    return frozenset(shipped_tables())


@cache
def _shipped(name: str) -> CostTable:
    return _load(shipped_tables()[name], ())


def load_table(name: str | os.PathLike[str]) -> CostTable:
    """A shipped table by name, or a TOML file."""
    expect("load_table", name, str | os.PathLike, "a name or a path")
    if isinstance(name, str) and name in _shipped_names():
        return _shipped(name)
    if _is_missing(name):
        raise _no_such_table(str(name))
    return _load(Path(name), ())


def _is_missing(path: str | os.PathLike[str]) -> bool:
    """Where that cannot be told, as in a folder that may not be read, reading it says why."""
    try:
        return not Path(path).exists()
    except OSError:
        return False


def _no_such_table(name: str, location: Location | None = None) -> InputError:
    message = f"{name} is neither a shipped cost table nor a file"
    return InputError(message, location, suggest(name, shipped_tables()))


def _parse(source: Source) -> TableFile:
    try:
        return TableFile.model_validate(tomllib.loads(source.text))
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+), column (\d+)", str(error))
        at = source.at_line(int(place[1]), int(place[2])) if place else source.at(len(source.text))
        raise InputError(f"not valid TOML: {str(error).partition(' (at ')[0]}", at) from None
    except RecursionError:
        raise InputError("not a cost table: it is nested too deeply", source.at(0)) from None
    except ValidationError as error:
        first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        path, hint = first["loc"], None
        if first["type"] == "extra_forbidden":
            hint = suggest(str(path[-1]), _holder(path).model_fields)
        elif first["type"] == "model_type" and _holder(path) is TimingFile:
            hint = f"write {path[-1]} = {{ value = N }}"
        message = f"{'.'.join(map(str, path))}: {first['msg']}"
        raise InputError(message, locate(source, *path), hint) from None
    except ValueError:
        raise InputError("a number is too long to read", source.at(0)) from None


def _holder(path: tuple[str | int, ...]) -> type[BaseModel]:
    """The part of the file that a key is in."""
    match path:
        case [_]:
            return TableFile
        case ["machine", "loads", _, *_]:
            return LoadFile
        case ["machine", "stores", _, *_]:
            return StoreFile
        case ["machine", *_]:
            return MachineFile
        case ["timing", _]:
            return TimingFile
        case ["timing", "instructions", *_]:
            return InstructionTimingFile
        case ["timing", *_]:
            return CyclesFile
    return EntryFile


def _load(path: Path, children: tuple[Path, ...]) -> CostTable:
    source = read_source(path, Limits())
    if len(source.text) > _LONGEST_TABLE:
        raise InputError(f"not a cost table: it is over {_LONGEST_TABLE >> 20} MiB", source.at(0))
    return parse_table(source, path, children)


def parse_table(source: Source, path: Path, children: tuple[Path, ...] = ()) -> CostTable:
    """`path` names the table if it does not name itself; `children` are those that extend it."""
    file = _parse(source)
    base = _parent(file, source, path, children)
    units = {**base.units, **file.units} or {"time": 1.0}
    entries = {key: replace(old, cost=old.cost * file.scale) for key, old in base.entries.items()}
    for key, written in file.instructions.items():
        try:
            entries[key] = _entry(key, written, base, units)
        except InputError as error:
            at = locate(source, "instructions", key)
            raise InputError(error.message, at, error.hint) from None
    for key, entry in entries.items():
        if entry.cost > LARGEST_COST:
            raise InputError(f"scale makes {key} too costly", locate(source, "scale"))
    return CostTable(
        name=file.name or path.stem,
        units=units,
        entries=entries,
        target=file.target or base.target,
        forbidden=base.forbidden if file.forbidden is None else tuple(file.forbidden),
        description=file.description,
        location=source.at(0),
        _timing=_timing(file.timing, base._timing, source),
        machine={**base.machine, **file.machine.numbers()},
        _modes=_modes(file.machine, base, source),
    )


def _modes(file: MachineFile, base: CostTable, source: Source) -> dict[str, Mode]:
    modes = dict(base._modes)
    for key, written in file.modes().items():
        kind, _, name = key.partition(".")
        amends = written.lanes is None
        known = {**_shipped(REAL_MACHINE)._modes, **base._modes} if amends else {}
        try:
            modes[key] = mode_of(name, written, known.get(key))
        except InputError as error:
            at = locate(source, "machine", kind, name)
            hint = error.hint or (suggest(key, known) if amends and key not in known else None)
            raise InputError(f"machine.{key}: {error.message}", at, hint) from None
    return modes


def _parent(file: TableFile, source: Source, path: Path, children: tuple[Path, ...]) -> CostTable:
    if file.extends is None:
        if file.scale != 1:
            raise InputError("scale needs a table to extend", locate(source, "scale"))
        return CostTable("", {}, {})
    at = locate(source, "extends")
    parent = shipped_tables().get(file.extends, path.parent / file.extends)
    if _is_missing(parent):
        raise _no_such_table(file.extends, at)
    if parent.resolve() in (*children, path.resolve()):
        raise InputError("these tables extend one another", at)
    Limits().check("nesting", len(children), at)
    return _load(parent, (*children, path.resolve()))


def _entry(key: str, written: EntryFile, base: CostTable, units: Mapping[str, float]) -> Entry:
    """An instruction that the parent lacks must give its units, so a misspelling cannot pass."""
    inherited = base.entries.get(key)
    held = dict.fromkeys(written.units, 1.0) if isinstance(written.units, list) else written.units
    if held is None and base.entries and key not in base.entries:
        hint = suggest(key, base.entries)
        message = f"the table {base.name} has no entry {key}; a new one must give its units"
        raise InputError(message, hint=hint)
    if held is None and inherited is None and len(units) > 1:
        raise InputError(f"{key} must say which units it holds")
    if held is None:
        held = dict(inherited.units) if inherited else dict.fromkeys(units, 1.0)
    for unit in held:
        if unit not in units:
            raise InputError(f"{key} holds the unknown unit {unit}", hint=suggest(unit, units))
    return Entry(written.cost, held, written.source)


def _timing(file: TimingFile, base: TimingFigures, source: Source) -> TimingFigures:
    """An instruction that the parent lacks must be given whole, so a misspelling cannot pass."""
    core = {key: Figure(x.value, x.source) for key, x in file if isinstance(x, CyclesFile)}
    rows = {}
    for key, written in file.instructions.items():
        inherited = base.instructions[key]._asdict() if key in base.instructions else {}
        row = inherited | written.model_dump(exclude_none=True)
        if missing := [name for name in InstructionTiming._fields if name not in row]:
            message = f"no timing of {key} is inherited, so it must give its {', '.join(missing)}"
            at = locate(source, "timing", "instructions", key)
            raise InputError(message, at, suggest(key, base.instructions))
        rows[key] = InstructionTiming(**row)
    return TimingFigures(core, rows).over(base)
