"""The `[machine]` section of a cost table's file."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from planner.costs.modes import LARGEST_FOOTPRINT, REGISTER_BYTES, Mode
from planner.costs.table import MOST_REGISTERS
from planner.errors import InputError

Registers = Annotated[int, Field(ge=1, le=MOST_REGISTERS, strict=True)]
Alignment = Literal[1, 2, 4, 8, 16, 32, 64, 128, 256]
Formula = Annotated[str, Field(max_length=200, pattern=r"^[^'\"#\\\n\r]*$")]
ModeName = Annotated[str, Field(pattern=r"^[A-Z0-9][A-Z0-9_]{0,39}$")]


class LoadFile(BaseModel):
    """A mode of `vlds`, or with two `lanes` of `vldsx2`. Without `lanes`, it amends one."""

    model_config = ConfigDict(extra="forbid")

    lanes: Formula | Annotated[list[Formula], Field(min_length=1, max_length=2)] | None = None
    width: Literal[1, 2, 4] | None = None
    spread: Literal[1, 2, 4] | None = None
    alignment: Alignment | None = None
    footprint: Annotated[int, Field(ge=1, le=LARGEST_FOOTPRINT, strict=True)] | None = None


class StoreFile(BaseModel):
    """A mode of `vsts`, or with two `lanes` of `vstsx2`. Without `lanes`, it amends one."""

    model_config = ConfigDict(extra="forbid")

    lanes: Formula | Annotated[list[Formula], Field(min_length=1, max_length=2)] | None = None
    width: Literal[1, 2, 4] | None = None
    spread: Literal[1, 2, 4] | None = None
    alignment: Alignment | None = None
    count: Annotated[int, Field(ge=1, le=REGISTER_BYTES, strict=True)] | None = None
    masked: Annotated[bool, Field(strict=True)] | None = None


class MachineFile(BaseModel):
    """What the vector core has. Whatever is left out is inherited, or else A5's."""

    model_config = ConfigDict(extra="forbid")

    vector_registers: Registers | None = None
    predicate_registers: Registers | None = None
    stream_buffers: Registers | None = None
    vsldb_alignment: Alignment | None = None
    vsstb_alignment: Alignment | None = None
    loads: dict[ModeName, LoadFile] = {}
    stores: dict[ModeName, StoreFile] = {}

    def numbers(self) -> dict[str, int]:
        return self.model_dump(exclude_none=True, exclude={"loads", "stores"})

    def modes(self) -> dict[str, LoadFile | StoreFile]:
        """By `loads.NAME` and `stores.NAME`."""
        loads = {f"loads.{name}": row for name, row in self.loads.items()}
        return {**loads, **{f"stores.{name}": row for name, row in self.stores.items()}}


def mode_of(name: str, written: LoadFile | StoreFile, inherited: Mode | None) -> Mode:
    row = written.model_dump(exclude_none=True)
    if written.lanes is None:
        if inherited is None:
            raise InputError("a new mode must give its lanes")
        row = inherited.written() | row
    lanes = row.pop("lanes")
    mode = Mode((lanes,) if isinstance(lanes, str) else tuple(lanes), **row)
    if mode.width is None and mode.spread > 1:
        raise InputError("a mode that spreads its elements must give their width")
    if name == "NORM" and (mode.width or mode.elements != (tuple(range(REGISTER_BYTES)),)):
        raise InputError("NORM moves a whole register as it is", hint="give this mode a new name")
    if isinstance(written, StoreFile):
        _check_store(name, mode)
    return mode


def _check_store(name: str, mode: Mode) -> None:
    elements = [element for register in mode.elements for element in register]
    if len(set(elements)) < len(elements):
        raise InputError("two lanes would be stored to one element")
    if mode.width is None and name != "NORM":
        raise InputError("a store must give its width, which says what a predicate bit governs")
    if mode.masked and len(mode.elements) == 2:
        raise InputError("one predicate cannot govern two registers", hint="add masked = false")
    if name == "NORM" and not mode.masked:
        raise InputError("NORM obeys its predicate", hint="give this mode a new name")
