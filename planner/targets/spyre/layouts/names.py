"""How Spyre's dtypes and layouts are spelled, in every kind of input."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from planner.errors import InputError, Location, suggest
from planner.ir import Type, Value, types
from planner.ir.dtypes import mlir_dtype

STANDARD = "STANDARD"
DL16_TO_FP32 = "DL16_TO_FP32"
FP32_TO_DL16 = "FP32_TO_DL16"
QFP8CH = "QFP8CH"
QFP8WT = "QFP8WT"
EXX2 = "EXX2"
ANY = "any"
SENT_FROM_HOST = (STANDARD, QFP8WT)
"""The arrangements that a transfer gives. Only a cast on the device staggers lanes."""
NO_DIM = -1
"""In the `dims` of a device array, one that walks no logical dimension."""
_WIDTHS = {
    STANDARD: (8, 16, 32),
    DL16_TO_FP32: (32,),
    FP32_TO_DL16: (16,),
    QFP8CH: (8,),
    QFP8WT: (8,),
    EXX2: (16, 32),
}
ARRANGEMENTS = tuple(_WIDTHS)
F16, F32, I32, BOOL = types.F16, types.F32, types.I32, types.I1
BF16, FP8 = Type("bf16"), Type("f8E4M3FN")
# Spyre narrows 64-bit integers, and its f16 is DL16.
_DTYPES = {type_.name: type_ for type_ in (F16, BF16, F32, FP8, I32, BOOL)} | {
    **dict.fromkeys(("dl16", "df16"), F16),
    **dict.fromkeys(("i64", "int", "long"), I32),
    "f8": FP8,
}


class Layout(NamedTuple):
    """An arrangement and the stick dimension. With no stick it is sparse: one value a stick."""

    arrangement: str
    stick: int | None

    def __str__(self) -> str:
        return f"{self.arrangement}@{'sparse' if self.stick is None else self.stick}"

    @property
    def staggered(self) -> bool:
        return self.arrangement in (DL16_TO_FP32, FP32_TO_DL16)


SPARSE = Layout(STANDARD, None)
ANY_STICK = Layout("STANDARD on any stick", None)
"""What a reader needs that takes its lanes in order, wherever they lie."""


def along(shape: Sequence[int | None], dim: int | None, arrangement: str = STANDARD) -> Layout:
    """A stick along a dimension of extent 1 holds one value, which no stagger can misplace."""
    if arrangement == EXX2:
        return Layout(EXX2, None)
    if dim is None or not shape or (shape[dim] == 1 and arrangement not in (QFP8CH, QFP8WT)):
        return SPARSE
    return Layout(arrangement, dim % len(shape))


def element(value: Value) -> Type:
    return value.type.element or value.type


@cache
def _lane_bits(name: str) -> int | None:
    bits = Type(name).bits or 32
    return None if bits == 1 else min(max(bits, 8), 32)


def lane_bits(value: Value) -> int:
    """How wide a lane is. Wider types are narrowed; a mask is as wide as what made it."""
    return _lane_bits(element(value).name) or int(value.attributes.get("bits", 16))


def parse_dtype(text: str, location: Location | None) -> Type:
    name = mlir_dtype(text, _DTYPES)
    if name is None:
        hint = suggest(text, _DTYPES)
        raise InputError(f"Spyre has no dtype {text}", location, hint)
    return _DTYPES[name]


def parse_layout(
    text: str, value: Value, location: Location | None, stick: int | None = -1
) -> Layout:
    """`ARRANGEMENT`, `ARRANGEMENT@DIM` or `ARRANGEMENT@sparse`, checked against the value."""
    name, at, dim = (part.strip() for part in text.partition("@"))
    arrangement, shape = name.upper().removeprefix("ELEMENTARRANGEMENT."), value.type.shape
    if arrangement not in _WIDTHS:
        raise InputError(f"there is no arrangement {name}", location, suggest(name, _WIDTHS))
    bits = lane_bits(value)
    if bits not in _WIDTHS[arrangement]:
        fitting = ", ".join(known for known, widths in _WIDTHS.items() if bits in widths)
        message = (
            f"{value.name} is {element(value)}, but {arrangement} is an arrangement of "
            f"{' or '.join(map(str, _WIDTHS[arrangement]))}-bit values"
        )
        raise InputError(message, location, f"{element(value)} can be {fitting}")
    if at:
        rank = max(len(shape), 1)
        dims = {"sparse": None, **{str(number): number for number in range(-rank, rank)}}
        if dim.lower() not in dims:
            message = f"{value.name} has {len(shape)} dimensions, so its stick cannot be on {dim}"
            raise InputError(message, location, f"write @0 to @{rank - 1}, or @sparse")
        stick = dims[dim.lower()]
    layout = along(shape, stick, arrangement)
    if arrangement == QFP8WT and (len(shape) < 2 or layout.stick != len(shape) - 1):
        message = f"{QFP8WT} packs the last two dimensions of a matrix, its stick on the last"
        raise InputError(message, location)
    return layout


@lru_cache(maxsize=1024)  # Every candidate asks this of each of its values.
def label(value: Value, layout: Layout) -> str:
    """The shortest spelling: the stick is left out where it is the default."""
    is_default = layout == along(value.type.shape, -1, layout.arrangement)
    return layout.arrangement if is_default else str(layout)
