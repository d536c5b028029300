"""The sizes of the A5 vector core, and how VPTO spells its types."""

from __future__ import annotations

from functools import cache

from planner.costs import CostTable, modes
from planner.costs.machine import machine_of
from planner.ir import Type

REGISTER_BYTES = modes.REGISTER_BYTES
BLOCK_BYTES = modes.BLOCK_BYTES
BLOCKS = REGISTER_BYTES // BLOCK_BYTES
UB_BYTES = 256 << 10
REGISTER_FILES = ("vector", "predicate")
WIDTHS = (1, 2, 4)
FLOATS = ("f32", "f16", "bf16")
ALIGN = Type("!pto.align")
CASTS = {"vector": "pto.vbitcast", "predicate": "pto.pbitcast"}
"""By register file, the op that gives a register another type and costs nothing."""
_FILES = {"!pto.vreg": "vector", "!pto.mask": "predicate"}


def register_files(table: CostTable) -> dict[str, int]:
    """How many registers each file has, on the machine that a table describes."""
    numbers = machine_of(table).numbers
    return {file: numbers[f"{file}_registers"] for file in REGISTER_FILES}


@cache
def element_type(element: str) -> Type:
    """Rules name an element by a string, which is quicker to hash and compare than a type."""
    return Type(element)


@cache
def width_of(element: str) -> int:
    return (Type(element).bits or 8) // 8


@cache
def is_integer(element: str) -> bool:
    return Type(element).is_integer


def has_literals(type_: Type) -> bool:
    """Whether a scalar constant of the type can be a `Const`, which the emitter writes anew."""
    return type_.is_integer or type_.name in FLOATS


def unsigned(width: int) -> str:
    return f"ui{8 * width}"


def signless(width: int) -> str:
    return f"i{8 * width}"


def integer(width: int, signed: bool) -> str:
    return f"{'s' if signed else 'u'}i{8 * width}"


def movable(element: str, width: int) -> str:
    """The element as which a register is moved in lanes of `width`: its own, where that works."""
    ordinary = element in FLOATS or is_integer(element)
    return element if ordinary and width_of(element) == width else unsigned(width)


@cache
def vreg(element: str) -> Type:
    return Type("!pto.vreg", (REGISTER_BYTES // width_of(element),), Type(element))


@cache
def predicate(width: int) -> Type:
    return Type("!pto.mask", params=(f"b{8 * width}",))


@cache
def pointer_type(element: str) -> Type:
    return Type("!pto.ptr", (), Type(element), ("ub",))


def file_of(type_: Type) -> str | None:
    """The register file that holds values of a VPTO type."""
    return _FILES.get(type_.name)
