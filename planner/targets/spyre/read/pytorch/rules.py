"""Rules for the ATen ops that compute: casts, constants, pointwise ops, reductions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from planner.targets.spyre.halves import DL16_LARGEST
from planner.targets.spyre.ops import COMPARISONS
from planner.targets.spyre.read.pytorch.registry import RULES, rule
from planner.targets.spyre.read.pytorch.writer import GraphWriter, NoRuleError, Tensor

_KINDS = {"bool": 0, "i32": 1}  # Every other dtype is a float, of kind 2.
# The most elements that a scan may spread to on the device: 1 MiB of fp32, tens of microseconds.
_LARGEST_SCAN = 1 << 18
_LARGEST_FINITE = {"f16": 65504.0, "bf16": DL16_LARGEST, "f32": 2.0**127 * (2 - 2**-23)}
# DL16 rounds 65504 up to 65536, which is infinite as a float16. Both formats hold 65472.
_LARGEST_KEPT = {**_LARGEST_FINITE, "f16": 65472.0}
_ON_MASKS = {"add": "or", "maximum": "or", "mul": "and", "minimum": "and"}


@rule("alias", "clone", "contiguous", "detach", "lift_fresh", "lift_fresh_copy")
def _same(w: GraphWriter, x: Tensor, **placement: Any) -> Tensor:
    return x


@rule("dropout", "feature_dropout")
def _dropout(w: GraphWriter, x: Tensor, p: float, train: bool) -> Tensor:
    if train and p:
        raise NoRuleError
    return x


@rule("to", "_to_copy", "type_as")
def _to(w: GraphWriter, x: Tensor, *target: Any, **placement: Any) -> Tensor:
    return w.cast(x, w.dtype, own=w.is_the_models)


@rule("copy")
def _copy(w: GraphWriter, old: Tensor, new: Any, non_blocking: bool = False) -> Tensor:
    return w.broadcast(w.cast(new, w.dtype, own=w.is_the_models), w.shape)


# Constants


@rule("full", "full_like", "new_full", "scalar_tensor", "fill")
def _full(w: GraphWriter, *arguments: Any, **options: Any) -> Tensor:
    """Each of these takes its number last."""
    return w.broadcast(w.cast(arguments[-1], w.dtype), w.shape)


@rule("zeros", "zeros_like", "new_zeros", "zero", "empty", "empty_like", "new_empty")
def _zeros(w: GraphWriter, *arguments: Any, **options: Any) -> Tensor:
    return _full(w, 0)


@rule("ones", "ones_like", "new_ones")
def _ones(w: GraphWriter, *arguments: Any, **options: Any) -> Tensor:
    return _full(w, 1)


@rule("arange")
def _arange(w: GraphWriter, *bounds: Any, **options: Any) -> Tensor:
    start = bounds[0] if len(bounds) > 1 else 0
    step = bounds[2] if len(bounds) > 2 else 1
    return counted(w, w.shape, 0, start, step)


def counted(w: GraphWriter, shape: Sequence[int], axis: int, start: Any, step: Any) -> Tensor:
    """`start + step * index` along an axis."""
    index = w.iota(shape, axis, w.dtype)
    index = index if step == 1 else w.apply("mul", index, step)
    return index if start == 0 else w.apply("add", index, start)


def triangle(w: GraphWriter, shape: Sequence[int], relation: str, diagonal: int = 0) -> Tensor:
    """The mask `column <relation> row + diagonal` over the last two dimensions."""
    rows, columns = w.iota(shape[-2:], 0), w.iota(shape[-2:], 1)
    rows = w.apply("add", rows, diagonal, dtype="i32") if diagonal else rows
    return w.add(relation, columns, rows)


def _triangular(relation: str, w: GraphWriter, x: Tensor, diagonal: int = 0) -> Tensor:
    return where(w, triangle(w, x.shape, relation, diagonal), x, 0)


RULES.update(tril=partial(_triangular, "le"), triu=partial(_triangular, "ge"))


# Pointwise


def _pointwise(op: str, w: GraphWriter, *operands: Any) -> Tensor:
    return w.apply(_ON_MASKS.get(op, op) if w.dtype == "bool" else op, *operands)


def _logical(op: str, w: GraphWriter, *operands: Any) -> Tensor:
    if w.dtype != "bool":
        raise NoRuleError
    return w.apply(op, *operands)


def _promoted(*operands: Any) -> str:
    """PyTorch's rule: a 0-d tensor or a number counts only if it is of a higher kind."""

    def dtype(x: Any) -> str:
        return x.dtype if isinstance(x, Tensor) else {bool: "bool", int: "i32"}.get(type(x), "f32")

    def priority(x: Any) -> tuple[int, bool, bool]:
        is_tensor = isinstance(x, Tensor)
        return _KINDS.get(dtype(x), 2), is_tensor, is_tensor and x.rank > 0

    highest = max(map(priority, operands))
    deciding = {dtype(x) for x in operands if priority(x) == highest}
    return deciding.pop() if len(deciding) == 1 else "f32"


def _compare(op: str, w: GraphWriter, a: Any, b: Any) -> Tensor:
    return w.apply(op, a, b, dtype=_promoted(a, b))


for _name in (
    *("neg", "abs", "relu", "square", "exp", "log", "log1p", "sqrt", "rsqrt", "reciprocal"),
    *("tanh", "erf", "sin", "cos", "sigmoid", "silu", "mul", "maximum", "minimum"),
):
    rule(_name)(partial(_pointwise, _name))
for _name in ("and", "or", "not"):
    rule(f"logical_{_name}", f"bitwise_{_name}", f"__{_name}__")(partial(_logical, _name))
for _name in COMPARISONS:
    rule(_name)(partial(_compare, _name))


@rule("floor")
def _floor(w: GraphWriter, x: Tensor) -> Tensor:
    """A graph's `floor` would make an integer a float."""
    return x if w.dtype == "i32" else w.apply("floor", x)


@rule("isinf")
def _isinf(w: GraphWriter, x: Tensor) -> Tensor:
    if x.dtype not in _LARGEST_FINITE:
        raise NoRuleError
    return w.apply("gt", w.add("abs", x), _LARGEST_FINITE[x.dtype], dtype=x.dtype)


@rule("isnan")
def _isnan(w: GraphWriter, x: Tensor) -> Tensor:
    """Not `x != x`: on the device every comparison with NaN is false."""
    if x.dtype == "fp8":
        raise NoRuleError
    return w.add("not", w.add("eq", x, x))


@rule("nan_to_num")
def _nan_to_num(
    w: GraphWriter, x: Tensor, nan: Any = None, posinf: Any = None, neginf: Any = None
) -> Tensor:
    """DL16 holds more than float16 does, so whatever is beyond a float16 counts as infinite."""
    if x.dtype not in _LARGEST_FINITE:
        raise NoRuleError
    finite, largest = _LARGEST_FINITE[x.dtype], _LARGEST_KEPT[x.dtype]

    def kept(number: float) -> float:
        return max(-largest, min(number, largest)) if math.isfinite(number) else number

    result = w.apply("clamp", x, min=-largest, max=largest)
    for relation, bound, number in (("gt", finite, posinf), ("lt", -finite, neginf)):
        if number is not None:
            result = where(w, w.apply(relation, x, bound), kept(number), result)
    return where(w, w.add("eq", x, x), result, kept(nan or 0))


def scaled_sum(op: str, w: GraphWriter, a: Any, b: Any, alpha: Any = 1) -> Tensor:
    return _pointwise(op, w, a, b if alpha == 1 else w.apply("mul", b, alpha))


RULES.update(add=partial(scaled_sum, "add"), sub=partial(scaled_sum, "sub"))
RULES["rsub"] = lambda w, a, b, alpha=1: scaled_sum("sub", w, b, a, alpha)


@rule("div", "true_divide")
def _div(w: GraphWriter, a: Any, b: Any, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode == "trunc" or w.dtype == "i32":
        raise NoRuleError
    quotient = w.apply("div", a, b)
    return w.add("floor", quotient) if rounding_mode else quotient


@rule("pow")
def _pow(w: GraphWriter, base: Any, exponent: Any) -> Tensor:
    if not isinstance(exponent, Tensor):
        if exponent == 2:
            return w.apply("mul", base, base)
        named = {1: "identity", 0.5: "sqrt", -0.5: "rsqrt", -1: "reciprocal"}.get(exponent)
        if w.dtype != "i32":
            return w.apply(named, base) if named else w.apply("pow", base, exponent=exponent)
    elif not isinstance(base, Tensor) and base > 0 and w.dtype != "i32":
        return w.add("exp", w.apply("mul", exponent, math.log(base)))
    raise NoRuleError


RULES["gelu"] = lambda w, x, approximate="none": w.apply("gelu", x, approximate=approximate)
RULES["softplus"] = lambda w, x, beta=1, threshold=20: w.apply(
    "softplus", x, beta=beta, threshold=threshold
)


@rule("clamp", "clip", "clamp_min")
def _clamp(w: GraphWriter, x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    bounds = {"min": min, "max": max}
    if all(type(b) in (int, float) and math.isfinite(b) for b in bounds.values()):
        return w.apply("clamp", x, **bounds)
    x = x if min is None else w.apply("maximum", x, min)
    return x if max is None else w.apply("minimum", x, max)


RULES["clamp_max"] = lambda w, x, max: _clamp(w, x, None, max)


@rule("where")
def where(w: GraphWriter, condition: Tensor, a: Any, b: Any) -> Tensor:
    return w.add("where", w.cast(condition, "bool"), w.cast(a, w.dtype), w.cast(b, w.dtype))


RULES["masked_fill"] = lambda w, x, mask, value: where(w, mask, value, x)


# Reductions


def _along(w: GraphWriter, op: str, x: Tensor, dim: Any) -> Tensor:
    """Reduces one axis at a time, the last first, and keeps each at extent 1."""
    dims = [dim] if isinstance(dim, int) else dim or range(x.rank)
    axes = sorted({d % x.rank for d in dims} if x.rank else (), reverse=True)
    for axis in axes:
        if x.shape[axis] != 1:
            x = w.add(op, x, axis=axis)
    return x


def _reduce(
    op: str, w: GraphWriter, x: Tensor, dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> Tensor:
    if isinstance(dim, Tensor):
        return _pointwise(f"{op}imum", w, x, dim)
    own = dtype is not None and w.is_the_models
    return w.reshape(_along(w, op, w.cast(x, w.dtype, own), dim), w.shape)


def _extreme(op: str, w: GraphWriter, x: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    """With a dimension, `max` and `min` also give indices, which the host finds."""
    values = _reduce(op, w, x, dim)
    if not isinstance(dim, int):
        return values
    arguments = {"self": x, "dim": dim, "keepdim": keepdim}
    return [values, w.host(f"aten.arg{op}.default", arguments, "i32", w.shape)]


for _name, _op in {"amax": "max", "any": "max", "amin": "min", "all": "min"}.items():
    rule(_name)(partial(_reduce, _op))
RULES.update({_name: partial(_reduce, _name) for _name in ("sum", "mean", "prod")})
RULES.update({_name: partial(_extreme, _name) for _name in ("max", "min")})


@rule("linalg_vector_norm")
def _vector_norm(
    w: GraphWriter,
    x: Tensor,
    ord: float = 2,
    dim: Any = None,
    keepdim: bool = False,
    dtype: Any = None,
) -> Tensor:
    """Powers are summed in fp32, as PyTorch sums them."""
    if math.isinf(ord):
        norm = _along(w, "max" if ord > 0 else "min", w.add("abs", x), dim)
    elif ord == 0:
        norm = _along(w, "sum", w.cast(w.apply("ne", x, 0, dtype=x.dtype), "f32"), dim)
    elif ord == 1:
        norm = _along(w, "sum", w.add("abs", w.cast(x, "f32")), dim)
    elif ord == 2:
        norm = w.add("sqrt", _along(w, "sum", w.apply("mul", x, x, dtype="f32"), dim))
    else:
        powers = w.add("pow", w.add("abs", w.cast(x, "f32")), exponent=ord)
        norm = w.add("pow", _along(w, "sum", powers, dim), exponent=1 / ord)
    return w.reshape(w.cast(norm, w.dtype), w.shape)


@rule("cumsum")
def _cumsum(w: GraphWriter, x: Tensor, dim: int, dtype: Any = None) -> Tensor:
    """The device has no scan, so each position sums a masked copy of its row."""
    x = w.cast(x, w.dtype, own=dtype is not None and w.is_the_models)
    if not x.rank or x.shape[dim] == 1:
        return x
    dim %= x.rank
    before, extent, after = x.shape[:dim], x.shape[dim], x.shape[dim + 1 :]
    if math.prod(x.shape) * extent > _LARGEST_SCAN:
        raise NoRuleError
    square = (extent, extent, *[1] * len(after))
    is_earlier = w.add("le", w.iota(square, 1), w.iota(square, 0))
    terms = where(w, is_earlier, w.reshape(x, (*before, 1, extent, *after)), 0)
    return w.reshape(w.add("sum", terms, axis=dim + 1), w.shape)


@rule("var_mean")
def _var_mean(
    w: GraphWriter,
    x: Tensor,
    dim: Any = None,
    unbiased: bool = True,
    keepdim: bool = False,
    correction: float | None = None,
) -> list[Tensor]:
    if isinstance(dim, bool):  # The overload `var(x, unbiased)`.
        dim, unbiased = None, dim
    if correction is None:
        correction = 1 if unbiased else 0
    mean = _along(w, "mean", x, dim)
    centred = w.add("sub", x, mean)
    variance = _along(w, "mean", w.add("mul", centred, centred), dim)
    count = math.prod(x.shape) // math.prod(mean.shape)
    if correction:
        scale = count / (count - correction) if count > correction else math.inf
        variance = w.apply("mul", variance, scale)
    return [w.reshape(variance, w.shape), w.reshape(mean, w.shape)]


RULES["var"] = lambda *arguments, **options: _var_mean(*arguments, **options)[0]


@rule("softmax", "_softmax", "_safe_softmax")
def _softmax(w: GraphWriter, x: Tensor, dim: int, dtype: Any = None) -> Tensor:
    return w.add("softmax", w.cast(x, w.dtype, own=w.is_the_models), axis=dim)
