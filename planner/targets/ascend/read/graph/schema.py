"""The shape of an Ascend graph."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from planner.errors import suggest
from planner.ir.document import GraphHeader, Strict
from planner.ir.dtypes import mlir_dtype
from planner.targets.ascend.read.vmi.checks import ELEMENTS, MASK_ELEMENTS

NAME = r"[A-Za-z_$.][A-Za-z0-9_$.-]*|[0-9]+"
_DTYPES = (*ELEMENTS, *MASK_ELEMENTS, "index", "i1", "i64", "si64", "ui64", "f64")
_LAYOUT = re.compile(r"(?:#pto\.vmi\.layout<)?([\w =,]+)>?", re.ASCII)
_STRUCTURES = ("for", "while", "if", "vecscope", "call", "mlir")


def _name(text: str) -> str:
    if not re.fullmatch(NAME, text.removeprefix("%")):
        raise ValueError(
            f'"{text}" is no name; use ASCII letters, digits, _ and ., with a letter first'
        )
    return text.removeprefix("%")


def _dtype(text: str) -> str:
    dtype = mlir_dtype(text, _DTYPES)
    if dtype is None:
        raise ValueError(f"there is no dtype {text}; {suggest(text, _DTYPES) or 'try f32 or f16'}")
    return dtype


def _layout(text: str) -> str:
    match = _LAYOUT.fullmatch(text.lower().strip())
    if match is None or match[1] == "any":
        raise ValueError('write a layout as VMI does, such as "deinterleaved = 2", or leave it out')
    return f"#pto.vmi.layout<{' '.join(match[1].split())}>"


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Name = Annotated[str, AfterValidator(_name)]
Names = Annotated[list[Name], BeforeValidator(_listed, json_schema_input_type=str | list[str])]
Dtype = Annotated[str, AfterValidator(_dtype)]
Layout = Annotated[str, AfterValidator(_layout)]
Count = Annotated[int, Field(ge=1, lt=1 << 62)]
Shape = Annotated[list[Count], Field(min_length=1, max_length=1, description="[lanes]")]
Number = Annotated[int, Field(strict=True)] | Annotated[float, Field(strict=True)]
Operand = Annotated[
    str | Number, Field(description='A name, a number, or an index such as "row * 256 + 8".')
]


class Typed(Strict):
    """A scalar has a `dtype`, a vector a `shape` too, and a pointer a `memory` instead."""

    dtype: Dtype | None = None
    shape: Shape | None = None
    memory: Annotated[Literal["ub", "gm"], BeforeValidator(_lower)] | None = None
    layout: Layout | None = None


class Input(Typed):
    name: Name
    dtype: Dtype
    alignment: Count | None = Field(None, description="A pointer's bytes, or an integer's divisor.")


class Output(Strict):
    value: Name
    layout: Layout | None = None


class Compute(Typed):
    """A VMI op, or an op on scalars or pointers. What can be inferred may be left out."""

    name: Names = []
    op: Annotated[str, AfterValidator(str.lower)]
    inputs: list[Operand] = []
    attrs: dict[Name, bool | Number | str | list[bool | Number]] = {}


class Carried(Strict):
    """`name` inside the loop starts as `initial`, becomes `next`, and leaves as `result`."""

    name: Name
    initial: Operand
    next: Operand
    result: Name | None = None
    dtype: Dtype | None = Field(None, description="The type of a number given as `initial`.")


class For(Strict):
    op: Literal["for"]
    name: Name = Field(description="The counter.")
    inputs: list[Operand] = Field(min_length=2, max_length=3, description="Start, end and step.")
    carried: list[Carried] = []
    ops: list[Step]


class While(Strict):
    """Each trip runs `before`, and then `ops` if `condition` holds. Both see `carried`."""

    op: Literal["while"]
    carried: list[Carried] = []
    before: list[Step] = []
    condition: Name
    ops: list[Step]


class Merged(Strict):
    name: Name
    then: Operand
    otherwise: Operand = Field(alias="else")
    dtype: Dtype | None = Field(None, description="The type of a number given as `then`.")


class If(Strict):
    op: Literal["if"]
    inputs: list[Operand] = Field(min_length=1, max_length=1, description="The condition.")
    then: list[Step] = []
    otherwise: list[Step] = Field([], alias="else")
    results: list[Merged] = []


class Vecscope(Strict):
    op: Literal["vecscope"]
    ops: list[Step]


class Call(Strict):
    op: Literal["call"]
    name: Names = []
    callee: Name
    inputs: list[Operand] = []


class Verbatim(Strict):
    """An op that the planner passes over, such as a DMA or a flag, as MLIR text."""

    op: Literal["mlir"]
    name: Names = []
    text: str = Field(min_length=1, description="What follows `%name =`.")
    types: list[str] = Field([], description="The MLIR type of each result.")


def _variant(step: Any) -> str:
    op = step.get("op") if isinstance(step, dict) else None
    return f"({op})" if op in _STRUCTURES else "(op)"


Step = Annotated[
    Annotated[Compute, Tag("(op)")]
    | Annotated[For, Tag("(for)")]
    | Annotated[While, Tag("(while)")]
    | Annotated[If, Tag("(if)")]
    | Annotated[Vecscope, Tag("(vecscope)")]
    | Annotated[Call, Tag("(call)")]
    | Annotated[Verbatim, Tag("(mlir)")],
    Discriminator(_variant),
]


class Helper(Strict):
    """A function for `call`. The planner chooses the layouts of its boundary unless public."""

    name: Name
    public: bool = False
    inputs: list[Input] = []
    ops: list[Step]
    outputs: list[Output] = []


class Graph(GraphHeader):
    target: Literal["ascend"]
    name: str = Field("kernel", pattern=r'^[^"\\\x00-\x1f]+$')
    public: bool = True
    inputs: list[Input] = []
    ops: list[Step]
    outputs: list[Output] = []
    functions: list[Helper] = []
