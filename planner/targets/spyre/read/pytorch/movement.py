"""Rules for the ATen ops that only move data: views, slices, joins and lookups."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from planner.targets.spyre.read.pytorch.registry import RULES, rule
from planner.targets.spyre.read.pytorch.writer import GraphWriter, NoRuleError, Tensor


@rule("view", "_unsafe_view", "reshape", "flatten", "unflatten", "view_as", "reshape_as")
@rule("squeeze", "unsqueeze")
def _reshape(w: GraphWriter, x: Tensor, *shape: Any) -> Tensor:
    if x.dtype != w.dtype or math.prod(x.shape) != math.prod(w.shape):  # A view of the bits.
        raise NoRuleError
    return w.reshape(x, w.shape)


for _name in ("expand", "expand_as", "broadcast_to"):
    RULES[_name] = lambda w, x, shape, implicit=False: w.broadcast(x, w.shape)
RULES.update(
    permute=GraphWriter.permute, transpose=GraphWriter.swap, t=GraphWriter.swap, mT=GraphWriter.swap
)
RULES["numpy_T"] = lambda w, x: w.permute(x, range(x.rank)[::-1])
RULES["slice"] = lambda w, x, dim=0, start=None, end=None, step=1: w.slice(x, dim, start, end, step)


@rule("select")
def _select(w: GraphWriter, x: Tensor, dim: int, index: int) -> Tensor:
    return w.reshape(w.slice(x, dim, index, index + 1 or None), w.shape)


@rule("split", "split_with_sizes", "chunk")
def _split(w: GraphWriter, x: Tensor, sizes: Any, dim: int = 0) -> list[Tensor]:
    ends = accumulate((part.shape[dim] for part in w.result), initial=0)
    return [w.slice(x, dim, start, stop) for start, stop in pairwise(ends)]


@rule("cat", "concat", "concatenate")
def _cat(w: GraphWriter, tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    parts = [w.cast(x, w.dtype) for x in tensors if math.prod(x.shape)]
    return parts[0] if len(parts) == 1 else w.add("concat", *parts, axis=dim)


@rule("slice_scatter")
def _slice_scatter(
    w: GraphWriter,
    x: Tensor,
    new: Tensor,
    dim: int = 0,
    start: Any = 0,
    end: Any = None,
    step: int = 1,
) -> Tensor:
    taken = range(x.shape[dim])[start:end]
    if step != 1:
        raise NoRuleError
    before = [w.slice(x, dim, 0, taken.start)] if taken.start else []
    after = [w.slice(x, dim, taken.stop, None)] if taken.stop < x.shape[dim] else []
    return _cat(w, [*before, new, *after], dim)


@rule("repeat")
def _repeat(w: GraphWriter, x: Tensor, repeats: Sequence[int]) -> Tensor:
    x = w.reshape(x, (1,) * (len(repeats) - x.rank) + x.shape)
    for axis, times in enumerate(repeats):
        if x.shape[axis] == 1:
            x = w.broadcast(x, (*x.shape[:axis], times, *x.shape[axis + 1 :]))
        else:
            x = _cat(w, [x] * times, axis)
    return x


RULES["embedding"] = lambda w, table, indices, *training: w.add("gather", table, indices, axis=0)
RULES["index_select"] = lambda w, x, dim, indices: w.reshape(
    w.add("gather", x, indices, axis=dim), w.shape
)


@rule("index")
def _index(w: GraphWriter, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    (axis, index), *others = [(axis, at) for axis, at in enumerate(indices) if at is not None]
    if index.dtype != "i32":
        raise NoRuleError
    if others:
        return _index_by_counts(w, x, indices)
    from_end = w.apply("add", index, x.shape[axis], dtype="i32")
    wrapped = w.add("where", w.apply("lt", index, 0, dtype="i32"), from_end, index)
    return w.add("gather", x, wrapped, axis=axis)


def _index_by_counts(w: GraphWriter, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    """`mask[batch, column]`, where each index counts through its whole dimension, is a view."""
    if len(indices) != x.rank or None in indices:
        raise NoRuleError
    shape, last = [1] * len(w.shape), -1
    for extent, index in zip(x.shape, indices, strict=True):
        if index is None or extent == 1:
            continue
        axis = index.attrs.get("axis", 0) + len(shape) - index.rank
        if index.op != "iota" or axis <= last or index.shape[index.attrs["axis"]] != extent:
            raise NoRuleError
        shape[axis], last = extent, axis
    return w.broadcast(w.reshape(x, shape), w.shape)
