"""What the rules hand on: a function's code, with a choice of lowerings at each access."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from planner.costs import Instruction
from planner.errors import Notice
from planner.ir import Function, Op, Region, Value
from planner.targets.base import Rejection

LAYOUTS = ("strided", "wrapped", "slices", "elements")
CHOICE = "planner.choice"
"""The op that stands for an access. It has a region for each lowering, which yields its results."""


class Buffers(Enum):
    """What a lowering asks of the buffers that it reaches. Only the whole function can tell."""

    ANY = auto()
    UNWRITTEN = auto()
    """It may read them later than its place in the code says, so nothing may write them."""
    WRITTEN = auto()
    """It only stands in for a lowering that needs them unwritten."""


@dataclass(frozen=True, eq=False)
class Lowering:
    """One legal way to make an access: its code, and the instructions that price that code."""

    name: str
    layout: str
    region: Region
    instructions: tuple[Instruction, ...]
    buffers: Buffers = Buffers.ANY
    note: str | None = None


@dataclass(frozen=True, eq=False)
class Step:
    """One access of the translated code. A masked load of a row has this `choice`:

        %row = "planner.choice"() ({
          ... memref.copy ...       scf.yield %copied           lowerings[0], strided
        }, {
          ... linalg.generic ...    scf.yield %gathered         lowerings[1], gather
        }, ...)

    `op` is the source's. Inlining and branches may make several steps of one op.
    `layout`, `mask` and `unstructured_because` are for the plan's `accesses`.
    """

    op: Op
    choice: Op
    lowerings: tuple[Lowering, ...]
    rejections: tuple[Rejection, ...]
    bases: tuple[Value, ...]
    writes: bool
    layout: str
    mask: str
    unstructured_because: str | None


@dataclass(frozen=True, eq=False)
class Translation:
    """An entry point on memrefs. `steps` has, in order, the arguments that each step may reach."""

    function: Function
    body: Region
    steps: dict[Step, list[Value]]
    warnings: tuple[Notice, ...]
