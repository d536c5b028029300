"""Rules for the ATen ops that read or write by index: lookups, and writes to a cache."""

from __future__ import annotations

import math
from collections.abc import Sequence

from planner.targets.spyre.read.pytorch.registry import RULES, rule
from planner.targets.spyre.read.pytorch.writer import GraphWriter, NoRuleError, Tensor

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
    return w.add("gather", x, _from_start(w, index, x.shape[axis]), axis=axis)


def _from_start(w: GraphWriter, index: Tensor, extent: int) -> Tensor:
    """A negative index counts from the end."""
    from_end = w.apply("add", index, extent, dtype="i32")
    return w.add("where", w.apply("lt", index, 0, dtype="i32"), from_end, index)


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


@rule("gather")
def _gather(
    w: GraphWriter, x: Tensor, dim: int, index: Tensor, sparse_grad: bool = False
) -> Tensor:
    """The device gathers whole rows, so the index may vary along `dim` only."""
    line = index.inputs[0] if index.op == "broadcast" else index
    extents = (1,) * (index.rank - line.rank) + line.shape
    if not x.rank or x.rank != index.rank or math.prod(extents) != extents[dim]:
        raise NoRuleError
    for axis, extent in enumerate(index.shape):
        if axis != dim % x.rank:
            x = w.slice(x, axis, 0, extent)
    rows = w.add("gather", x, w.reshape(line, (extents[dim],)), axis=dim)
    return w.broadcast(rows, w.shape)


@rule("index_copy")
def _index_copy(w: GraphWriter, x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    if not x.rank:
        raise NoRuleError
    dim %= x.rank
    count = math.prod(index.shape)
    rows = w.reshape(source, (*x.shape[:dim], count, *x.shape[dim + 1 :]))
    return w.add("index_put", x, w.reshape(index, (count,)), rows, dim=dim)


@rule("index_put")
def _index_put(
    w: GraphWriter,
    x: Tensor,
    indices: Sequence[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
) -> Tensor:
    (dim, index), *others = [(dim, at) for dim, at in enumerate(indices) if at is not None]
    if others or accumulate:
        raise NoRuleError
    before, after = x.shape[:dim], x.shape[dim + index.rank :]
    if index.dtype == "bool":
        if math.prod(values.shape) != 1:
            raise NoRuleError
        mask = w.reshape(index, (*index.shape, *[1] * len(after)))
        return w.add("where", mask, w.reshape(w.cast(values, x.dtype), ()), x)
    rows = w.broadcast(w.cast(values, x.dtype), (*before, *index.shape, *x.shape[dim + 1 :]))
    return _index_copy(w, x, dim, _from_start(w, index, x.shape[dim]), rows)
