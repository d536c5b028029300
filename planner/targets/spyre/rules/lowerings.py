"""The layouts in which each family of ops is legal.

An op is right on staggered data exactly when it never relies on a lane's position. Each rule yields
a `Lowering` for every legal set of layouts, and a `Rejection` for every one that it must refuse.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from planner.ir import Value
from planner.targets.base import Rejection
from planner.targets.spyre import ops
from planner.targets.spyre.layouts.geometry import STAGGER, all_layouts, group
from planner.targets.spyre.layouts.names import (
    ANY_STICK,
    DL16_TO_FP32,
    FP32_TO_DL16,
    QFP8CH,
    QFP8WT,
    STANDARD,
    Layout,
    along,
    element,
    lane_bits,
)
from planner.targets.spyre.layouts.orders import Outermost
from planner.targets.spyre.layouts.spaces import Space
from planner.targets.spyre.layouts.wiring import GROUP
from planner.targets.spyre.shapes import extents

Family = Mapping[int, str]
"""The arrangement of the values of each lane width; STANDARD for a width that it lacks."""
IN_ORDER: Family = {}
_ACROSS_A_CAST = ({16: STANDARD, 32: DL16_TO_FP32}, {16: FP32_TO_DL16, 32: STANDARD})


class Lowering(NamedTuple):
    """One legal way to do a step: a layout for each operand and each result.

    `loop` is the loop that the stick runs along. Widening x[4, 64] has, among others,

        Lowering(needs=(STANDARD@1,), gives=(DL16_TO_FP32@1,), loop=1)

    `outermost` is the order of the result's device dimensions. It is also that of the first
    operand, if the step `needs_order`.
    """

    needs: tuple[Layout, ...]
    gives: tuple[Layout, ...] = ()
    loop: int | None = None
    outermost: Outermost = ()


Offers = Iterator[Lowering | Rejection]
Reject = Callable[[str], Rejection]
"""Makes the rejection of the step at hand, from its reason."""


def along_loop(space: Space, loop: int | None, family: Family) -> Lowering:
    needs, gives = (
        tuple([a.layout(loop, family.get(lane_bits(a.value), STANDARD)) for a in accesses])
        for accesses in (space.operands, space.results)
    )
    return Lowering(needs, gives, loop)


def lanewise(space: Space, reject: Reject) -> Offers:
    """What varies along the stick shares one order, or crosses a cast; the rest is sparse."""
    loops = space.stick_loops
    for loop in loops:
        widths = {lane_bits(access.value) for access in space.varying(loop)}
        families = [IN_ORDER]
        if widths == {16, 32}:
            families = list(_ACROSS_A_CAST)
        elif widths <= STAGGER.keys():
            families = [IN_ORDER, STAGGER]
        for family in families:
            is_staggered = family != IN_ORDER
            if is_staggered and loop in space.ordered:
                yield reject("it needs its lanes in order, so it takes STANDARD")
            elif is_staggered and loop in space.reduced and space.extents[loop] % GROUP:
                yield reject(
                    f"a partly filled stick ({space.extents[loop]} elements) cannot be reduced "
                    "while staggered: its mask assumes the first lanes"
                )
            else:
                yield along_loop(space, loop, family)
    if space.sticks is None or not loops:
        yield along_loop(space, None, IN_ORDER)


def quantized(source: Value, result: Value, packings: tuple[str, ...], reject: Reject) -> Offers:
    """A cast from fp8, or to one of the `packings` of fp8."""
    packs = element(result).bits == 8
    narrow, wide = (result, source) if packs else (source, result)
    for layout in all_layouts(narrow):
        plain = along(extents(wide), layout.stick)
        if packs and layout.arrangement in packings:
            yield Lowering((plain,), (layout,))
        elif not packs and layout.arrangement == QFP8CH:
            yield Lowering((layout,), (plain,))
    if not packs:
        yield reject("fp8todl16 reads only QFP8CH")


def multiplied(matmul: ops.Matmul, is_fp8: bool) -> Lowering:
    """A's stick is on K; B's and C's are on N."""
    left, right, *added = matmul.operands
    first, second = (QFP8CH, QFP8WT) if is_fp8 else (STANDARD, STANDARD)
    product = along(extents(matmul.result), -1)
    k, n = matmul.sticks
    factors = along(extents(left), k, first), along(extents(right), n, second)
    return Lowering((*factors, product) if added else factors, (product,))


def _viewed(result: Value, layout: Layout, stick: int | None) -> Lowering:
    return Lowering((layout,), (along(extents(result), stick, layout.arrangement),))


def transposed(view: ops.Transposing, reject: Reject) -> Offers:
    """A view: the stick and its stagger travel with their dimension."""
    permutation, rank = view.permutation, len(view.permutation)
    for layout in all_layouts(view.operands[0]):
        if layout.arrangement == QFP8WT and list(permutation[-2:]) != [rank - 2, rank - 1]:
            yield reject("QFP8WT cannot be transposed; transpose before the cast")
        else:
            stick = None if layout.stick is None else permutation.index(layout.stick)
            yield _viewed(view.result, layout, stick)


def reshaped(view: ops.Reshaping, reject: Reject) -> Offers:
    """The stick goes to a dimension of the same stride, in which its groups stay whole."""
    source, result = view.operands[0], view.result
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
            yield reject(
                f"the reshape would break up the groups of {size} along dimension {layout.stick}"
            )


def sliced(view: ops.Slice, reject: Reject) -> Offers:
    source, result = view.operands[0], view.result
    rank = len(extents(source))
    for layout in all_layouts(source):
        arrangement, stick = layout
        if arrangement == QFP8WT and rank - 2 in view.cuts:
            yield reject("the rows of QFP8WT cannot be cut")
            continue
        if stick is not None and stick in view.cuts:
            cut, size, length = view.cuts[stick], group(source, layout), extents(result)[stick]
            starts_a_group = cut.start % size == 0 and cut.step == 1
            ends_a_group = length % size == 0 or cut.start + length == extents(source)[stick]
            if not (starts_a_group and (ends_a_group or arrangement == STANDARD)):
                yield reject(
                    f"{arrangement} can be cut along its stick only at multiples of {size}"
                )
                continue
        yield _viewed(result, layout, stick)


def concatenated(concat: ops.Concatenation, reject: Reject) -> Offers:
    pieces, axis = concat.operands, concat.axis
    for layout in all_layouts(concat.result):
        arrangement, size = layout.arrangement, group(concat.result, layout)
        whole = pieces[:-1] if arrangement == STANDARD else pieces
        if arrangement == QFP8WT:
            yield reject("QFP8WT cannot be joined; join before the cast")
        elif layout.stick == axis and any(extents(piece)[axis] % size for piece in whole):
            yield reject(f"{arrangement} can be joined along its stick only at multiples of {size}")
        else:
            needs = (along(extents(piece), layout.stick, arrangement) for piece in pieces)
            yield Lowering(tuple(needs), (layout,))


def written_by_index(put: ops.IndexPut, reject: Reject) -> Offers:
    """Whole sticks move, so the rows lie as the cache does; the indices may lie on any stick.

    `propose/orders.py` then keeps each lowering to the orders in which the indexed dimension leads.
    """
    for layout in all_layouts(put.result):
        if layout.stick == put.axis or layout.arrangement == QFP8WT:
            yield reject("the indexed dimension cannot be the stick dimension")
        else:
            yield Lowering((layout, ANY_STICK, layout), (layout,))


def gathered(gather: ops.Gather, reject: Reject) -> Offers:
    """Whole sticks move, so the table keeps its arrangement; the indices may lie on any stick."""
    table, indices = gather.operands
    for layout in all_layouts(table):
        if layout.stick == gather.axis or layout.arrangement == QFP8WT:
            yield reject("the indexed dimension cannot be the stick dimension")
            continue
        stick = layout.stick
        if stick is not None and stick > gather.axis:
            stick += len(extents(indices)) - 1
        gives = along(extents(gather.result), stick, layout.arrangement)
        yield Lowering((layout, ANY_STICK), (gives,))
