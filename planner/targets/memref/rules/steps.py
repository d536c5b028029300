"""What the rules hand on: a function's code, with a choice of lowerings at each access."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from planner.costs import Instruction
from planner.errors import Notice
from planner.ir import Function, Op, Region, Value
from planner.ir.types import I8, memref
from planner.targets.base import Rejection

LAYOUTS = ("strided", "wrapped", "slices", "elements")
CHOICE = "planner.choice"
"""The op that stands for an access. It has a region for each lowering, which yields its results."""
ANYWHERE = Value("(address)", memref([None], I8))
"""Stands among the arguments for whatever a pointer made of an integer reaches."""


class Buffers(Enum):
    """What a lowering asks of the buffers that it reaches. Only the whole function can tell."""

    ANY = auto()
    UNWRITTEN = auto()
    """It may read them later than its place in the code says, so nothing may write them."""
    WRITTEN = auto()
    """It only stands in for a lowering that needs them unwritten."""


class Path(StrEnum):
    """Where the lanes of an access are, between memory and the code that computes with them."""

    LOCAL = "local"
    """In a buffer of the kernel's own."""
    VIEW = "view"
    """Nowhere: the loaded tensor is a view of memory."""
    DIRECT = "direct"
    """Nowhere: the store's loop computes each lane."""
    IN_PLACE = "in-place"
    """Nowhere: the loops of direct stores read memory."""


class Read(NamedTuple):
    """One lane of a load, in a direct store's loop. The first region of `choice` reads it from
    memory, and the second from the load's tensor."""

    load: Step
    choice: Op


@dataclass(frozen=True, eq=False)
class Lowering:
    """One legal way to make an access: its code, and the instructions that price that code.

    With `full_blocks`, it tests whether all lanes are active, and then takes an unmasked path.
    """

    name: str
    layout: str
    region: Region
    instructions: tuple[Instruction, ...]
    buffers: Buffers = Buffers.ANY
    note: str | None = None
    path: Path = Path.LOCAL
    full_blocks: bool = False
    reads: tuple[Read, ...] = ()


@dataclass(frozen=True, eq=False)
class Step:
    """One access of the translated code. A masked load of a row has this `choice`:

        %row = "planner.choice"() ({
          ... linalg.copy ...       scf.yield %copied           lowerings[0], strided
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
    """An entry point on memrefs. `steps` has, in order, the arguments that each step may reach.

    `readers` has the stores that use a load, where all its uses could be in their loops.
    """

    function: Function
    body: Region
    steps: dict[Step, list[Value]]
    readers: dict[Step, list[Step]]
    warnings: tuple[Notice, ...]
