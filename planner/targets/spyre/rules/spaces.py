"""The layouts in which each family of ops is legal.

An op is right on staggered data exactly when it never relies on a lane's position. Each rule yields
a `Way` for every legal set of layouts, and a sentence for every one that it must refuse.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from planner.ir import Value
from planner.targets.spyre.layouts.geometry import STAGGER, all_layouts, group, sparse
from planner.targets.spyre.layouts.names import (
    DL16_TO_FP32,
    FP8,
    FP32_TO_DL16,
    QFP8CH,
    QFP8WT,
    STANDARD,
    Layout,
    along,
    element,
    lane_bits,
)
from planner.targets.spyre.layouts.wiring import GROUP
from planner.targets.spyre.shapes import extents

ANY_STICK = Layout("STANDARD on any stick", None)
_ACROSS_A_CAST = ({16: STANDARD, 32: DL16_TO_FP32}, {16: FP32_TO_DL16, 32: STANDARD})


class Way(NamedTuple):
    """A layout for each operand and each result. `loop` is the loop that the stick runs along."""

    needs: tuple[Layout, ...]
    gives: tuple[Layout, ...] = ()
    loop: int | None = None


Ways = Iterator[Way | str]


class Access(NamedTuple):
    """The loop that each dimension of a value follows; None where it follows none."""

    value: Value
    loops: tuple[int | None, ...]

    def dim(self, loop: int | None) -> int | None:
        return None if loop is None or loop not in self.loops else self.loops.index(loop)

    def layout(self, loop: int | None, arrangement: str) -> Layout:
        dim = self.dim(loop)
        return sparse(self.value) if dim is None else Layout(arrangement, dim)


@dataclass(frozen=True)
class Space:
    """A loop nest, as pointwise ops, broadcasts and reductions all are.

    The op looks at positions along the `ordered` loops. `sticks` limits where the stick may run.
    """

    extents: tuple[int, ...]
    operands: tuple[Access, ...]
    results: tuple[Access, ...]
    reduced: tuple[int, ...] = ()
    ordered: tuple[int, ...] = ()
    sticks: tuple[int, ...] | None = None

    def varying(self, loop: int | None) -> list[Access]:
        return [a for a in (*self.results, *self.operands) if a.dim(loop) is not None]

    def way(self, loop: int | None, family: dict[int, str]) -> Way:
        needs, gives = (
            tuple(a.layout(loop, family.get(lane_bits(a.value), STANDARD)) for a in accesses)
            for accesses in (self.operands, self.results)
        )
        return Way(needs, gives, loop)

    @property
    def stick_loops(self) -> list[int]:
        loops = reversed(range(len(self.extents))) if self.sticks is None else self.sticks
        return [loop for loop in loops if self.extents[loop] > 1 and self.varying(loop)]


def aligned(value: Value, rank: int) -> Access:
    """NumPy's broadcasting: dimensions line up from the right."""
    shape = extents(value)
    first = rank - len(shape)
    return Access(value, tuple(first + d if n > 1 else None for d, n in enumerate(shape)))


def broadcasting(operands: Sequence[Value], result: Value) -> Space:
    shape = extents(result)
    accesses = tuple(aligned(operand, len(shape)) for operand in operands)
    return Space(shape, accesses, (aligned(result, len(shape)),))


def lanewise(space: Space) -> Ways:
    """What varies along the stick shares one order, or crosses a cast; the rest is sparse."""
    loops = space.stick_loops
    for loop in loops:
        widths = {lane_bits(access.value) for access in space.varying(loop)}
        families: Sequence[dict[int, str]] = [{}]
        if widths == {16, 32}:
            families = _ACROSS_A_CAST
        elif widths <= STAGGER.keys():
            families = [{}, STAGGER]
        for family in families:
            if family and loop in space.ordered:
                yield "it needs its lanes in order, so it takes STANDARD"
            elif family and loop in space.reduced and space.extents[loop] % GROUP:
                yield (
                    f"a partly filled stick ({space.extents[loop]} elements) cannot be reduced "
                    "while staggered: its mask assumes the first lanes"
                )
            else:
                yield space.way(loop, family)
    if space.sticks is None or not loops:
        yield space.way(None, {})


def quantized(source: Value, result: Value, packing: str | None) -> Ways:
    """A cast to or from fp8."""
    packs = element(result).bits == 8
    narrow, wide = (result, source) if packs else (source, result)
    for layout in all_layouts(narrow):
        plain = along(extents(wide), layout.stick)
        if not packs and layout.arrangement == QFP8CH:
            yield Way((layout,), (plain,))
        elif packs and layout.arrangement in ((packing,) if packing else (QFP8CH, QFP8WT)):
            yield Way((plain,), (layout,))
    if not packs:
        yield "fp8todl16 reads only QFP8CH"


def matmul(left: Value, right: Value, result: Value) -> Ways:
    """A's stick is on K; B's and C's are on N."""
    if element(left) != FP8 and lane_bits(left) != 16:
        yield f"Spyre has no matmul of {element(left)}; cast the operands to f16"
        return
    first, second = (QFP8CH, QFP8WT) if element(left) == FP8 else (STANDARD, STANDARD)
    needs = along(extents(left), -1, first), along(extents(right), -1, second)
    yield Way(needs, (along(extents(result), -1),))


def _viewed(result: Value, layout: Layout, stick: int | None) -> Way:
    return Way((layout,), (along(extents(result), stick, layout.arrangement),))


def transposed(source: Value, result: Value, permutation: Sequence[int]) -> Ways:
    """A view: the stick and its stagger travel with their dimension."""
    rank = len(permutation)
    for layout in all_layouts(source):
        if layout.arrangement == QFP8WT and list(permutation[-2:]) != [rank - 2, rank - 1]:
            yield "QFP8WT cannot be transposed; transpose before the cast"
        else:
            stick = None if layout.stick is None else permutation.index(layout.stick)
            yield _viewed(result, layout, stick)


def reshaped(source: Value, result: Value) -> Ways:
    old, new = extents(source), extents(result)
    for layout in all_layouts(source):
        if layout.stick is None:
            yield _viewed(result, layout, None)
            continue
        stride, extent = math.prod(old[layout.stick + 1 :]), old[layout.stick]
        size = group(source, layout)
        keeping = [
            dim
            for dim, length in enumerate(new)
            if math.prod(new[dim + 1 :]) == stride
            and (length == extent or length % size == extent % size == 0)
        ]
        if keeping and (layout.arrangement != QFP8WT or old[-2:] == new[-2:]):
            yield _viewed(result, layout, keeping[-1])
        else:
            yield f"the reshape would break up the groups of {size} along dimension {layout.stick}"


def sliced(source: Value, result: Value, cuts: dict[int, tuple[int | None, int]]) -> Ways:
    """`cuts` has the start (None if unknown) and the step of each dimension that is cut."""
    rank = len(extents(source))
    for layout in all_layouts(source):
        if layout.arrangement == QFP8WT and rank - 2 in cuts:
            yield "the rows of QFP8WT cannot be cut"
            continue
        if layout.stick in cuts:
            assert layout.stick is not None
            (start, step), size = cuts[layout.stick], group(source, layout)
            length = extents(result)[layout.stick]
            ends_well = length % size == 0 or (start or 0) + length == extents(source)[layout.stick]
            is_plain = layout.arrangement == STANDARD
            if start is None or start % size or step != 1 or not (is_plain or ends_well):
                yield f"{layout.arrangement} can be cut along its stick only at multiples of {size}"
                continue
        yield _viewed(result, layout, layout.stick)


def concatenated(pieces: Sequence[Value], result: Value, axis: int) -> Ways:
    for layout in all_layouts(result):
        size = group(result, layout)
        whole = pieces[:-1] if layout.arrangement == STANDARD else pieces
        if layout.arrangement == QFP8WT:
            yield "QFP8WT cannot be joined; join before the cast"
        elif layout.stick == axis and any(extents(piece)[axis] % size for piece in whole):
            yield f"{layout.arrangement} can be joined along its stick only at multiples of {size}"
        else:
            needs = (along(extents(piece), layout.stick, layout.arrangement) for piece in pieces)
            yield Way(tuple(needs), (layout,))


def gathered(table: Value, indices: Value, result: Value, axis: int) -> Ways:
    """Whole sticks move, so the table keeps its arrangement; the indices may lie on any stick."""
    for layout in all_layouts(table):
        if layout.stick == axis or layout.arrangement == QFP8WT:
            yield "the indexed dimension cannot be the stick dimension"
            continue
        stick = layout.stick
        if stick is not None and stick > axis:
            stick += len(extents(indices)) - 1
        yield Way((layout, ANY_STICK), (along(extents(result), stick, layout.arrangement),))
