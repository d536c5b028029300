"""Rules for the ATen ops that only move data: views, slices, joins and padding."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from planner.targets.spyre.read.pytorch.registry import RULES, rule
from planner.targets.spyre.read.pytorch.writer import GraphWriter, NoRuleError, Tensor

_MOST_COPIES = 1 << 12  # Each is an operand of one concatenation.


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


@rule("unbind")
def _unbind(w: GraphWriter, x: Tensor, dim: int = 0) -> list[Tensor]:
    return [_select(w, x, dim, index) for index in range(len(w.result))]


@rule("cat", "concat", "concatenate")
def _cat(w: GraphWriter, tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    parts = [w.cast(x, w.dtype) for x in tensors if math.prod(x.shape)]
    return parts[0] if len(parts) == 1 else w.add("concat", *parts, axis=dim)


@rule("slice_scatter")
def slice_scatter(
    w: GraphWriter,
    x: Tensor,
    new: Tensor,
    dim: int = 0,
    start: Any = 0,
    end: Any = None,
    step: int = 1,
) -> Tensor:
    if step != 1:
        arguments = {"self": x, "src": new, "dim": dim, "start": start, "end": end, "step": step}
        return w.host("aten.slice_scatter.default", arguments, x.dtype, x.shape)
    taken = range(x.shape[dim])[start:end]
    before = [w.slice(x, dim, 0, taken.start)] if taken.start else []
    after = [w.slice(x, dim, taken.stop, None)] if taken.stop < x.shape[dim] else []
    return _cat(w, [*before, new, *after], dim)


@rule("constant_pad_nd")
def _constant_pad(w: GraphWriter, x: Tensor, pad: Sequence[int], value: Any = 0) -> Tensor:
    """`pad` has a pair for each dimension, from the last. A negative amount cuts."""
    for pair, (before, after) in enumerate(zip(pad[::2], pad[1::2], strict=True)):
        axis = x.rank - 1 - pair
        parts = [w.slice(x, axis, max(-before, 0), x.shape[axis] - max(-after, 0))]
        for position, extent in ((0, before), (2, after)):
            if extent > 0:
                shape = (*x.shape[:axis], extent, *x.shape[axis + 1 :])
                parts.insert(position, w.constant(value, x.dtype, shape))
        x = _cat(w, parts, axis)
    return x


@rule("pad")
def _pad(
    w: GraphWriter, x: Tensor, pad: Sequence[int], mode: str = "constant", value: Any = None
) -> Tensor:
    if mode != "constant":
        raise NoRuleError
    return _constant_pad(w, x, pad, value or 0)


@rule("repeat")
def _repeat(w: GraphWriter, x: Tensor, repeats: Sequence[int]) -> Tensor:
    x = w.reshape(x, (1,) * (len(repeats) - x.rank) + x.shape)
    for axis, times in enumerate(repeats):
        if x.shape[axis] == 1:
            x = w.broadcast(x, (*x.shape[:axis], times, *x.shape[axis + 1 :]))
        elif times > _MOST_COPIES:
            raise NoRuleError
        else:
            x = _cat(w, [x] * times, axis)
    return x
