"""A plan as a file: the plan's JSON, and under `saved` all that it takes to stand alone.

    version      of the planner that wrote it
    kernel       the text that it was made for
    keywords     its options, and `table`, its cost table as TOML
    code         what it emits
    charges      by function, the instructions of each step and conversion, and how often they run
    digest       of `code` and `charges`, which must not be edited apart

Format 1 has only `keywords`, `table`, and a hash as its `kernel`; `recovery.py` migrates it.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from planner.costs import Instruction
from planner.costs.table import table_text
from planner.ir.document import Strict
from planner.options import OPTIONS, Options
from planner.pipeline.plain import frozen, plain
from planner.pipeline.records import (
    FREE,
    Charge,
    FunctionPlan,
    PlannedConversion,
    PlannedStep,
    PlannedValue,
    charges,
)
from planner.pipeline.stored import Stored
from planner.version import VERSION

_UNSAVED = ("costs", "set", "time_limit")  # The saved table has the first two applied.
_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Charge = tuple[int, _Amount, list[tuple[str, list[str], _Amount]]]


class _Value(BaseModel):
    name: str
    dtype: str | None
    shape: tuple[int | None, ...]
    layout: str


class _Step(BaseModel):
    value: str
    op: str
    lowering: str
    instructions: tuple[str, ...]
    cost: _Amount
    line: int | None
    origin: str | None
    layout: str | None = None


class _Conversion(BaseModel):
    value: str
    source: str = Field(alias="from")
    destination: str = Field(alias="to")
    before: str | None
    cost: _Amount
    instructions: tuple[str, ...]
    origin: str | None


class SavedFunction(BaseModel):
    """Any other member is one of the target's facts."""

    model_config = ConfigDict(extra="allow")

    name: str
    status: Literal["optimal", "feasible"]
    cost: _Amount
    bound: _Amount
    seconds: _Amount
    values: list[_Value]
    steps: list[_Step]
    conversions: list[_Conversion]
    loads: dict[str, _Amount] = Field(min_length=1)
    notes: tuple[str, ...]
    surcharge: _Amount
    busiest_unit: str

    def record(self, written: Sequence[_Charge] = ()) -> FunctionPlan:
        paid = (
            Charge(
                block, runs, tuple(Instruction(n, tuple(tags), x) for n, tags, x in instructions)
            )
            for block, runs, instructions in written
        )
        return FunctionPlan(
            self.name,
            self.status,
            self.cost,
            self.bound,
            self.seconds,
            tuple(PlannedValue(**dict(value)) for value in self.values),
            tuple(PlannedStep(**dict(step), _charge=next(paid, FREE)) for step in self.steps),
            tuple(PlannedConversion(**dict(c), _charge=next(paid, FREE)) for c in self.conversions),
            frozen(self.loads),
            self.notes,
            frozen(self.model_extra or {}),
            self.surcharge,
        )


class SavedWarning(Strict):
    message: str
    hint: str | None
    line: int | None
    column: int | None


class _SavedFirst(BaseModel):
    kernel: str
    keywords: dict[str, Any]
    table: list[str]


class _Saved(Strict):
    version: str
    kernel: list[str]
    keywords: dict[str, Any]
    table: list[str]
    warnings: list[SavedWarning]
    code: list[str]
    charges: list[list[_Charge]]
    digest: str


class FirstFormat(BaseModel):
    format: Literal[1]
    functions: list[SavedFunction]
    saved: _SavedFirst


class SecondFormat(BaseModel):
    format: Literal[2]
    target: str
    functions: list[SavedFunction]
    saved: _Saved


def digest(code: Sequence[str], paid: Sequence[Sequence[Any]]) -> str:
    return f"sha256:{hashlib.sha256(json.dumps([code, paid]).encode()).hexdigest()}"


def _keywords(options: Options) -> dict[str, Any]:
    """Even the defaults, which a later version may change."""
    return {name: plain(getattr(options, name)) for name in OPTIONS if name not in _UNSAVED}


def plan_text(plan: Stored, summary: Mapping[str, Any]) -> str:
    code = plan.code.split("\n")
    paid = [plain(charges(function)) for function in plan.functions]
    warnings = [
        {
            "message": warning.message,
            "hint": warning.hint,
            "line": warning.location.line if warning.location else None,
            "column": warning.location.column if warning.location else None,
        }
        for warning in plan.warnings
    ]
    saved = {
        "version": VERSION,
        "kernel": plan.kernel.source.original.text.split("\n"),
        "keywords": _keywords(plan.options),
        "table": table_text(plan.options.table).split("\n"),
        "warnings": warnings,
        "code": code,
        "charges": paid,
        "digest": digest(code, paid),
    }
    return json.dumps({**summary, "format": 2, "saved": saved}, indent=1) + "\n"
