"""Rules for the ATen ops that multiply matrices: linear layers, experts and attention."""

from __future__ import annotations

import math
from typing import Any

from planner.targets.spyre.read.pytorch.registry import rule
from planner.targets.spyre.read.pytorch.rules import scaled_sum, triangle, where
from planner.targets.spyre.read.pytorch.writer import GraphWriter, NoRuleError, Tensor

_MASKED = -65504.0  # Not minus infinity, which DL16 cannot tell from NaN.


@rule("matmul", "mm", "bmm", "mv", "dot")
def _matmul(w: GraphWriter, a: Tensor, b: Tensor) -> Tensor:
    a = w.reshape(a, (1, *a.shape)) if a.rank == 1 else a
    b = w.reshape(b, (*b.shape, 1)) if b.rank == 1 else b
    # An outer product needs no matmul, which the device lacks in fp32.
    if a.shape[-1] == 1:
        return w.reshape(w.apply("mul", a, b), w.shape)
    return w.reshape(_product(w, w.cast(a, w.dtype), w.cast(b, w.dtype)), w.shape)


def _product(w: GraphWriter, a: Tensor, b: Tensor) -> Tensor:
    """Where `b` repeats each of its matrices, the rows that meet one are stacked instead.

    That is grouped-query attention: K and V are then read once, and never copied.
    """
    distinct = _distinct_matrices(w, b) if a.shape[:-2] == b.shape[:-2] else None
    if distinct is None:
        return w.add("matmul", a, b)
    batch = distinct.shape[:-2]
    rows = math.prod(a.shape[:-1]) // math.prod(batch)
    product = w.add("matmul", w.reshape(a, (*batch, rows, a.shape[-1])), distinct)
    return w.reshape(product, (*a.shape[:-1], b.shape[-1]))


def _distinct_matrices(w: GraphWriter, x: Tensor) -> Tensor | None:
    """The batch of matrices of which `x` holds each several times in a row, if there is one."""
    if x.op not in ("transpose", "reshape", "broadcast") or x.rank < 3:
        return None
    source = x.inputs[0]
    if x.op == "transpose":
        keeps_batch = x.attrs["permutation"][:-2] == tuple(range(x.rank - 2))
        distinct = _distinct_matrices(w, source) if keeps_batch else None
        return distinct and w.swap(distinct)
    if source.shape[-2:] != x.shape[-2:]:
        return None
    if x.op == "reshape":
        return _distinct_matrices(w, source)
    batch = [1] * (x.rank - source.rank) + list(source.shape[:-2])
    while batch and batch[-1] == 1:
        batch.pop()
    if tuple(batch) != x.shape[: len(batch)]:
        return None
    return w.reshape(source, (*batch, *x.shape[-2:]))


@rule("_grouped_mm", "transformers.grouped_mm_fallback")
def _grouped_mm(w: GraphWriter, x: Tensor, weights: Tensor, offs: Tensor | None = None) -> Tensor:
    """A mixture's experts: the rows up to `offs[e]` that no earlier expert took go to expert `e`.

    Shapes are static, so every expert multiplies every row, and each row keeps its own product.
    """
    if offs is None or (x.rank, weights.rank) != (2, 3):
        raise NoRuleError
    experts = weights.shape[0]
    ends = w.reshape(offs, (experts, 1, 1))
    starts = w.constant(0, "i32", (1, 1, 1))
    if experts > 1:
        starts = w.add("concat", starts, w.slice(ends, 0, 0, -1), axis=0)
    row = w.iota((x.shape[0], 1), 0)
    is_its_row = w.add("and", w.add("ge", row, starts), w.add("lt", row, ends))
    products = where(w, is_its_row, w.add("matmul", x, weights), 0)
    return w.reshape(w.add("sum", products, axis=0), w.shape)


@rule("linear")
def _linear(w: GraphWriter, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product = _matmul(w, x, w.swap(weight))
    return product if bias is None else w.apply("add", product, bias)


@rule("addmm", "baddbmm")
def _addmm(
    w: GraphWriter, c: Tensor, a: Tensor, b: Tensor, beta: Any = 1, alpha: Any = 1
) -> Tensor:
    product = _matmul(w, a, b)
    product = product if alpha == 1 else w.apply("mul", product, alpha)
    return scaled_sum("add", w, product, c, beta) if beta else product


@rule("_scaled_mm")
def _scaled_mm(
    w: GraphWriter,
    a: Tensor,
    b: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    *later: Any,
    **options: Any,
) -> Tensor:
    if w.dtype == "fp8":
        raise NoRuleError
    scaled = w.apply("mul", w.apply("mul", w.add("matmul", a, b, dtype="f16"), scale_a), scale_b)
    return scaled if bias is None else w.apply("add", scaled, bias)


@rule("scaled_dot_product_attention")
def _attention(
    w: GraphWriter,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """PyTorch's own decomposition multiplies in fp32, which the device cannot."""
    if dropout_p:
        raise NoRuleError
    if enable_gqa:
        key, value = (_repeated(w, x, query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    scores = w.apply("mul", _product(w, query, w.swap(key)), scale)
    for mask in (triangle(w, scores.shape, "le") if is_causal else None, attn_mask):
        if mask is not None:
            is_bias = mask.dtype != "bool"
            scores = w.apply("add", scores, mask) if is_bias else where(w, mask, scores, _MASKED)
    return _product(w, w.add("softmax", scores, axis=-1), value)


def _repeated(w: GraphWriter, x: Tensor, times: int, axis: int) -> Tensor:
    """Each element `times` times in a row, along an axis."""
    axis %= x.rank
    before, extent, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    spread = w.broadcast(
        w.reshape(x, (*before, extent, 1, *after)), (*before, extent, times, *after)
    )
    return w.reshape(spread, (*before, extent * times, *after))
