"""The lowerings that move whole windows: one copy, a wrapped pair, and a loop of slices.

Each builds its code and returns the instructions that price it. A load fills a local buffer.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from planner.algebra.integers import Integer
from planner.algebra.trees import Leaf, merge_runs
from planner.costs import Instruction
from planner.targets.memref.emit.builder import Builder
from planner.targets.memref.emit.code import Ref, listed, memref, tensor
from planner.targets.memref.facts.forms import Axes, Digit, Lanes, Mask, Term, Wrap, varying
from planner.targets.memref.facts.indices import ONE, ZERO
from planner.targets.memref.rules.pointers import Access, bytes_of


@dataclass(frozen=True)
class Span:
    """`count` lanes from `first` on, of an axis of `size`; they lie `stride` apart in memory."""

    size: int
    first: Integer
    count: Integer
    stride: Integer


def split_digits(access: Access) -> Access:
    """The same access with more axes, where `i / c` and `i % c` make an axis a nested mode."""
    lanes, mask = access.pointer.lanes, access.mask
    shape: list[int] = []
    strides: list[Integer] = []
    sources: list[int | None] = []
    absorbed: list[Term] = []
    for axis, size in enumerate(access.shape):
        terms = [term for term in lanes.terms if axis in term.axes]
        digits = [(t.source, t.factor) for t in terms if isinstance(t.source, Digit)]
        cuts = sorted({1, size, *(d.below * n for d, _ in digits for n in (1, d.extent))})
        nested = all(upper % lower == 0 for lower, upper in pairwise(cuts))
        if not digits or len(digits) < len(terms) or axis in mask.axes or not nested:
            shape, strides = [*shape, size], [*strides, lanes.strides[axis]]
            sources.append(axis)
            continue
        absorbed += terms
        for lower, upper in reversed(list(pairwise(cuts))):
            steps = [
                f * (lower // d.below) for d, f in digits if d.below <= lower < d.below * d.extent
            ]
            shape, strides = (
                [*shape, upper // lower],
                [*strides, sum(steps, lanes.strides[axis] * lower)],
            )
            sources.append(None)
    if not absorbed or access.pointer.which:
        return access
    kept: Axes = tuple(sources)
    rest = replace(lanes, terms=tuple(term for term in lanes.terms if term not in absorbed))
    pointer = replace(
        access.pointer, lanes=replace(rest.moved(kept, shape), strides=tuple(strides))
    )
    return replace(access, pointer=pointer, mask=mask.moved(kept, shape))


def coalesce(spans: Sequence[Span]) -> list[Span]:
    """Merges neighbours that are adjacent both in memory and among the lanes."""
    merged: list[Span] = []
    for outer in reversed([span for span in spans if span.size > 1 or span.count != 1]):
        inner = merged[0] if merged else None
        if inner and inner.count == inner.size and inner.size > 1:
            runs = merge_runs([Leaf(inner.count, inner.stride), Leaf(outer.count, outer.stride)])
            if len(runs) == 1:
                first, count = outer.first * inner.size, runs[0][0].extent
                merged[0] = Span(outer.size * inner.size, first, count, inner.stride)
                continue
        merged.insert(0, outer)
    return merged or [Span(1, ZERO, ONE, ONE)]


def allocate(code: Builder, access: Access) -> tuple[Ref, list[Instruction]]:
    """The buffer of a load, in which inactive lanes already hold their value."""
    type_, other = memref(access.shape, access.element), access.other
    buffer = code.op(f"memref.alloc() : {type_}", type_, f"{code.name}_buffer")
    if access.mask.is_full:
        return buffer, []
    if other.splat:
        code.do(f"linalg.fill ins({other.splat} : {access.element}) outs({buffer} : {type_})")
    else:
        _materialize(code, code.reshape(other.value, access.shape), buffer)
    return buffer, [Instruction("fill", amount=math.prod(access.shape) * bytes_of(access.element))]


def as_tensor(code: Builder, buffer: Ref) -> Ref:
    """In generic form, which alone is the same in LLVM 19 and later."""
    type_ = tensor(buffer.type.shape, buffer.type.element or buffer.type)
    text = f'"bufferization.to_tensor"({buffer}) <{{restrict, writable}}>'
    return code.op(f"{text} : ({buffer.type}) -> {type_}", type_)


def _materialize(code: Builder, value: Ref, view: Ref) -> None:
    text = f"bufferization.materialize_in_destination {value} in writable {view}"
    code.do(f"{text} : ({value.type}, {view.type}) -> ()")


def _view(
    code: Builder, base: Ref, offset: Integer, spans: Sequence[Span], strides: Sequence[Integer]
) -> Ref:
    entry = code.indices.entry
    start, sizes, steps = (
        entry(offset),
        [entry(s.count) for s in spans],
        [entry(s, 1) for s in strides],
    )
    static = [n if isinstance(n, int) else "?" for n in (start, *steps)]
    shape = [n if isinstance(n, int) else None for n in sizes]
    layout = f"strided<[{listed(static[1:])}], offset: {static[0]}>"
    type_ = memref(shape, base.type.element or base.type, layout)
    lists = f"offset: [{start}], sizes: [{listed(sizes)}], strides: [{listed(steps)}]"
    text = f"memref.reinterpret_cast {base} to {lists} : {base.type} to {type_}"
    return code.op(text, type_, f"{base.name}_view")


def _copy(
    code: Builder, access: Access, buffer: Ref | None, offset: Integer, window: Sequence[Span]
) -> list[Instruction]:
    """`offset` is that of the window's first lane. A dynamic count is priced at its largest."""
    spans = coalesce(window)
    if any(span.count == 0 for span in spans):
        return []
    shape = [span.size for span in spans]
    view = _view(code, access.pointer.bases[0], offset, spans, [span.stride for span in spans])
    if buffer is not None:
        strides = [Integer(math.prod(shape[k + 1 :])) for k in range(len(shape))]
        start = sum((s.first * step for s, step in zip(spans, strides, strict=True)), ZERO)
        whole = tuple(shape) == buffer.type.shape == view.type.shape
        local = buffer if whole else _view(code, buffer, start, spans, strides)
        code.do(f"memref.copy {view}, {local} : {view.type} to {local.type}")
    elif access.value is not None:
        firsts, counts = [span.first for span in spans], [span.count for span in spans]
        _materialize(code, code.slice(code.reshape(access.value, shape), firsts, counts), view)
    lengths = [span.count.constant or span.size for span in spans]
    if spans[-1].stride != 1:
        return [Instruction("copy"), Instruction("element", amount=math.prod(lengths))]
    moved = Instruction("byte", amount=math.prod(lengths) * bytes_of(access.element))
    return [Instruction("copy"), Instruction("run", amount=math.prod(lengths[:-1])), moved]


def _window(code: Builder, mask: Mask, lanes: Lanes) -> list[Span]:
    return [
        Span(size, low, code.indices.maximum(high - low, ZERO), stride)
        for size, low, high, stride in zip(
            mask.shape, mask.lows, mask.highs, lanes.strides, strict=True
        )
    ]


def _switch(code: Builder, mask: Mask, point: Sequence[Integer]) -> Ref | None:
    return code.all_of(code.truths(mask.terms, code.lane(point)))


def strided(code: Builder, access: Access, buffer: Ref | None) -> list[Instruction]:
    mask, lanes = access.mask, access.pointer.lanes
    with code.when(_switch(code, mask, mask.lows)):
        offset = code.evaluate(lanes, code.lane(mask.lows))
        return _copy(code, access, buffer, offset, _window(code, mask, lanes))


def slices(code: Builder, access: Access, buffer: Ref | None, axis: int) -> list[Instruction]:
    mask, lanes = access.mask, access.pointer.lanes
    window, point = _window(code, mask, lanes), list(mask.lows)
    with code.along(mask, axis) as point[axis], code.when(_switch(code, mask, point)):
        window[axis] = Span(mask.shape[axis], point[axis], ONE, ONE)
        offset = code.evaluate(lanes, code.lane(point))
        one = [Instruction("slice"), *_copy(code, access, buffer, offset, window)]
    trips = (mask.highs[axis] - mask.lows[axis]).constant
    trips = mask.shape[axis] if trips is None else max(trips, 0)
    return [instruction._replace(amount=instruction.amount * trips) for instruction in one]


def wrap_conditions(wrap: Wrap, size: int) -> list[tuple[Integer, Integer]]:
    """The pairs `a >= b` under which the lanes wrap at most once."""
    return [(wrap.start, ZERO), (wrap.step, ONE), (wrap.modulus, wrap.step * size)]


def wrapped(code: Builder, access: Access, buffer: Ref | None) -> list[Instruction]:
    mask, indices = access.mask, code.indices
    (term,), (axis,) = access.pointer.terms, varying(access.pointer.terms)
    assert isinstance(term.source, Wrap)
    start, step, modulus = term.source
    first = indices.remainder(start, modulus)
    before = indices.quotient(modulus - first + step - 1, step)
    low, high = mask.lows[axis], mask.highs[axis]
    parts = (
        (first, low, indices.minimum(high, before)),
        (first - modulus, indices.minimum(indices.maximum(low, before), high), high),
    )
    instructions: list[Instruction] = []
    for origin, begin, end in parts:
        strides = tuple(step * (k == axis) for k in range(len(mask.shape)))
        lanes = replace(access.pointer.lanes, terms=()) + Lanes(origin, strides) * term.factor
        scalars = list(mask.scalars)
        scalars[axis], scalars[axis + len(mask.shape)] = begin, end
        pointer = replace(access.pointer, lanes=lanes)
        part = replace(access, pointer=pointer, mask=mask.with_scalars(scalars))
        # Between them, the two copies move each lane once.
        for one in strided(code, part, buffer):
            is_shared = one.name != "copy" and (begin.constant is None or end.constant is None)
            instructions.append(one._replace(amount=one.amount / (1 + is_shared)))
    return instructions
