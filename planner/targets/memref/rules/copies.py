"""The lowerings that move whole windows: one copy, a wrapped pair, and a loop of slices.

Each builds its code and returns the instructions that price it. A load fills a local buffer.

None uses `memref.copy`, which becomes a slow library call unless both sides are dense and static.
A load is a `linalg.copy`, and a store a loop nest, which also keeps the order of its lanes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from planner.algebra.integers import Integer
from planner.algebra.trees import Leaf, merge_runs
from planner.analysis import wrapping
from planner.costs import Instruction
from planner.ir import Type, Value
from planner.ir.attributes import UNIT
from planner.ir.dialects import linalg
from planner.ir.dialects.view import split_lists
from planner.ir.types import memref, tensor
from planner.targets.memref.facts.accesses import Access, bytes_of
from planner.targets.memref.facts.indices import ONE, ZERO
from planner.targets.memref.facts.patterns import Lanes, Mask, Wrap, varying
from planner.targets.memref.rules import elements
from planner.targets.memref.rules.tensor_builder import TensorBuilder

# A copy of an unknown length is a call of memcpy. Up to this many bytes, masked vector loads are
# faster: by a seventh for 24 of 32 floats, and no longer for 96 of 128.
_SHORT_ROW = 256
_NARROWEST_MASKED = 4  # Bytes. AVX2 has no masked loads of narrower elements.


@dataclass(frozen=True)
class Stretch:
    """`count` lanes from `first` on, of an axis of `size`; they lie `stride` apart in memory.

    A window has one for each axis. The first `n` rows of a dense 4x16 tile are
    `[(4, 0, n, 16), (16, 0, 16, 1)]`, which coalesce to `[(64, 0, 16*n, 1)]`.
    """

    size: int
    first: Integer
    count: Integer
    stride: Integer
    most: int | None = None
    """A bound on a dynamic `count`, where there is a lower one than `size`."""

    @property
    def longest(self) -> int:
        return self.count.constant or self.most or self.size


def coalesce(stretches: Sequence[Stretch]) -> list[Stretch]:
    """Merges neighbours that are adjacent both in memory and among the lanes."""
    merged: list[Stretch] = []
    for outer in reversed(stretches):
        if outer.size == 1 and outer.count == 1:
            continue
        inner = merged[0] if merged else None
        if inner and inner.count == inner.size and inner.size > 1:
            runs = merge_runs([Leaf(inner.count, inner.stride), Leaf(outer.count, outer.stride)])
            if len(runs) == 1:
                first, count = outer.first * inner.size, runs[0][0].extent
                merged[0] = Stretch(outer.size * inner.size, first, count, inner.stride)
                continue
        merged.insert(0, outer)
    return merged or [Stretch(1, ZERO, ONE, ONE)]


def allocate(code: TensorBuilder, shape: Sequence[int], element: Type) -> Value:
    return code.value("memref.alloc", (), memref(shape, element), stem=f"{code.stem}_buffer")


def pad(code: TensorBuilder, access: Access, buffer: Value | None) -> list[Instruction]:
    """Gives the inactive lanes of a load their value, before the active ones are moved."""
    if buffer is None or access.mask.is_full:
        return []
    if access.other.splat:
        linalg.named(code, "linalg.fill", [access.other.splat], [buffer])
    else:
        other = code.reshape(access.other.value, access.shape)
        _store(code, other, [ZERO] * len(access.shape), [*map(Integer, access.shape)], buffer)
    return [Instruction("fill", amount=math.prod(access.shape) * bytes_of(access.element))]


def as_tensor(code: TensorBuilder, buffer: Value, *, is_local: bool = True) -> Value:
    """Bufferization may write its results into a local buffer, and into no other."""
    flags = {"restrict": UNIT, "writable": UNIT} if is_local else {"restrict": UNIT}
    type_ = tensor(buffer.type.shape, buffer.type.scalar)
    return code.value("bufferization.to_tensor", [buffer], type_, flags)


def _store(
    code: TensorBuilder,
    value: Value,
    firsts: Sequence[Integer],
    counts: Sequence[Integer],
    view: Value,
) -> None:
    """Puts a window of a tensor into a memref of that window's shape."""
    with ExitStack() as nest:
        point = [nest.enter_context(code.counting(ZERO, count)) for count in counts]
        lane = code.extract(value, [first + at for first, at in zip(firsts, point, strict=True)])
        code.op("memref.store", [lane, view, *map(code.indices.value, point)])


def whole_view(code: TensorBuilder, access: Access) -> Value:
    """The memory of all lanes of a regular access."""
    lanes, sizes = access.pointer.lanes, [*map(Integer, access.shape)]
    strides = [ONE if size == 1 else s for size, s in zip(sizes, lanes.strides, strict=True)]
    return _view(code, access.pointer.bases[0], lanes.offset, sizes, strides)


def _view(
    code: TensorBuilder,
    base: Value,
    offset: Integer,
    sizes: Sequence[Integer],
    strides: Sequence[Integer],
) -> Value:
    entry = code.indices.entry
    dynamic, lists = split_lists(
        offsets=[entry(offset)],
        sizes=[entry(size) for size in sizes],
        strides=[entry(stride, least=1) for stride in strides],
    )
    start, *steps = (
        "?" if number is None else str(number)
        for number in (*lists["static_offsets"], *lists["static_strides"])
    )
    layout = f"strided<[{', '.join(steps)}], offset: {start}>"
    type_ = memref(lists["static_sizes"], base.type.scalar, layout)
    return code.value(
        "memref.reinterpret_cast", [base, *dynamic], type_, lists, f"{base.name}_view"
    )


def _copy(
    code: TensorBuilder,
    access: Access,
    buffer: Value | None,
    offset: Integer,
    window: Sequence[Stretch],
) -> list[Instruction]:
    """`offset` is that of the window's first lane. A dynamic count is priced at its largest."""
    stretches = coalesce(window)
    if any(stretch.count == 0 for stretch in stretches):
        return []
    shape = [stretch.size for stretch in stretches]
    firsts = [stretch.first for stretch in stretches]
    counts = [stretch.count for stretch in stretches]
    view = _view(code, access.pointer.bases[0], offset, counts, [s.stride for s in stretches])
    if buffer is not None:
        strides = [Integer(math.prod(shape[k + 1 :])) for k in range(len(shape))]
        start = sum((first * step for first, step in zip(firsts, strides, strict=True)), ZERO)
        is_whole = tuple(shape) == buffer.type.shape == view.type.shape
        local = buffer if is_whole else _view(code, buffer, start, counts, strides)
        linalg.named(code, "linalg.copy", [view], [local])
    elif access.value is not None:
        _store(code, code.reshape(access.value, shape), firsts, counts, view)
    lengths = [stretch.longest for stretch in stretches]
    tags = ("stored",) if access.writes else ()
    if stretches[-1].stride != 1:
        return [Instruction("copy"), Instruction("element", tags, math.prod(lengths))]
    moved = Instruction("byte", tags, math.prod(lengths) * bytes_of(access.element))
    return [Instruction("copy"), runs(stretches), moved]


def runs(window: Sequence[Stretch]) -> Instruction:
    """The start of each innermost loop. LLVM unrolls one of a known length."""
    tags = ("masked",) if window[-1].count.constant is None else ()
    return Instruction("run", tags, math.prod(stretch.longest for stretch in window[:-1]))


def unpriced(
    fallback: Sequence[Instruction], beside: Sequence[Instruction] = ()
) -> list[Instruction]:
    """A path that is seldom taken costs nothing, but is listed so that `--forbid` sees it."""
    listed = {one.name for one in beside}
    return [one._replace(amount=0) for one in fallback if one.name not in listed]


def window_of(code: TensorBuilder, mask: Mask, lanes: Lanes) -> list[Stretch]:
    return [
        Stretch(size, low, code.indices.maximum(high - low, ZERO), stride)
        for size, low, high, stride in zip(
            mask.shape, mask.lows, mask.highs, lanes.strides, strict=True
        )
    ]


def _switch(code: TensorBuilder, mask: Mask, point: Sequence[Integer]) -> Value | None:
    """The mask's terms, which are the same for all lanes of the window at a point."""
    return code.all_of(code.truths(mask.terms, code.lane(point)))


def strided(code: TensorBuilder, access: Access, buffer: Value | None) -> list[Instruction]:
    mask, lanes = access.mask, access.pointer.lanes
    with code.when(_switch(code, mask, mask.lows)):
        offset = code.evaluate(lanes, code.lane(mask.lows))
        return _copy(code, access, buffer, offset, window_of(code, mask, lanes))


def padded(code: TensorBuilder, access: Access, buffer: Value | None) -> list[Instruction]:
    """As `pad` and then `strided`, for either side of a test for a full block."""
    axis, width = access.inner_axis, bytes_of(access.element)
    is_cut = axis in access.mask.clipped and access.pointer.lanes.strides[axis] == 1
    is_short = width >= _NARROWEST_MASKED and access.shape[axis] * width <= _SHORT_ROW
    if buffer is not None and is_cut and is_short:
        elements.selected(code, access, buffer)
        return []
    return [*pad(code, access, buffer), *strided(code, access, buffer)]


def slices(
    code: TensorBuilder, access: Access, buffer: Value | None, axis: int
) -> list[Instruction]:
    mask, lanes = access.mask, access.pointer.lanes
    window, point = window_of(code, mask, lanes), list(mask.lows)
    with code.along(mask, axis) as point[axis], code.when(_switch(code, mask, point)):
        window[axis] = Stretch(mask.shape[axis], point[axis], ONE, ONE)
        offset = code.evaluate(lanes, code.lane(point))
        one = [Instruction("slice"), *_copy(code, access, buffer, offset, window)]
    trips = (mask.highs[axis] - mask.lows[axis]).constant
    trips = mask.shape[axis] if trips is None else max(trips, 0)
    return [instruction._replace(amount=instruction.amount * trips) for instruction in one]


def run_by_run(
    code: TensorBuilder, access: Access, buffer: Value | None, axis: int, run: int
) -> list[Instruction]:
    """As `slices`, but each slice is an aligned group of `run` lanes, or its active part."""
    mask, lanes, indices = access.mask, access.pointer.lanes, code.indices
    window, point, size = window_of(code, mask, lanes), list(mask.lows), mask.shape[axis]
    low, high = mask.lows[axis], mask.highs[axis]
    begin, end = (indices.quotient(edge, Integer(run)) for edge in (low, high + run - 1))
    with code.when(_switch(code, mask, point)), code.counting(begin, end, size // run) as group:
        first = point[axis] = indices.maximum(group * run, low)
        count = indices.maximum(indices.minimum(group * run + run, high) - first, ZERO)
        window[axis] = Stretch(size, first, count, lanes.slope(axis), most=run)
        offset = code.evaluate(lanes, code.lane(point))
        one = [Instruction("slice"), *_copy(code, access, buffer, offset, window)]
    return [instruction._replace(amount=instruction.amount * (size // run)) for instruction in one]


def wrap_conditions(wrap: Wrap, size: int) -> list[tuple[Integer, Integer]]:
    """The pairs `a >= b` under which the lanes wrap at most once."""
    conditions = [(wrap.start, ZERO), (wrap.step, ONE), (wrap.modulus, wrap.step * size)]
    if wrap.overflows:
        _, greatest = wrapping.limits(wrap.overflows)
        conditions.append((Integer(greatest), wrap.start + wrap.step * (size - 1)))
    return conditions


def wrapped(code: TensorBuilder, access: Access, buffer: Value | None) -> list[Instruction]:
    mask, indices = access.mask, code.indices
    (term,), (axis,) = access.pointer.terms, varying(access.pointer.terms)
    assert isinstance(term.source, Wrap)
    start, step, modulus, *_ = term.source
    first = indices.remainder(start, modulus)
    before = indices.quotient(modulus - first + step - 1, step)
    low, high = mask.lows[axis], mask.highs[axis]
    parts = (
        (first, low, indices.minimum(high, before)),
        (first - modulus, indices.minimum(indices.maximum(low, before), high), high),
    )
    instructions: list[Instruction] = []
    for origin, begin, end in parts:
        strides = tuple(step if k == axis else ZERO for k in range(len(mask.shape)))
        lanes = replace(access.pointer.lanes, terms=()) + Lanes(origin, strides) * term.factor
        pointer = replace(access.pointer, lanes=lanes)
        part = replace(access, pointer=pointer, mask=mask.with_bounds(axis, begin, end))
        is_dynamic = begin.constant is None or end.constant is None
        for one in strided(code, part, buffer):
            # Each copy is priced at its largest, but between them they move each lane once.
            share = 0.5 if is_dynamic and one.name != "copy" else 1.0
            instructions.append(one._replace(amount=one.amount * share))
    return instructions
