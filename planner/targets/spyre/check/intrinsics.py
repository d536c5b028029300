"""The `spyreop` dialect. An intrinsic is taken to compute exactly and to round once."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from planner.check import arith
from planner.check.arith import Action
from planner.check.linalg.structured import Structured
from planner.errors import DeviceFaultError, InputError
from planner.ir import Block, Op, Value
from planner.ir.numbers import scalar_value
from planner.targets.spyre.check.numbers import Numbers, float_bits

_PREDICATES = {
    "equal": "eq",
    "notequal": "ne",
    "greaterthan": "gt",
    "greaterequal": "ge",
    "lesserthan": "lt",
    "lesserequal": "le",
}
_INTEGER = {"addi32toi32": "arith.addi", "addi64toi64": "arith.addi", "muli32toi32": "arith.muli"}
_CAST_WIDTHS = {"dl16tofp32": (16, 32), "fp32todl16": (32, 16)}
_ONLY_16_BITS = ("gelu", "softplus")
_STATISTICS = ("spyreop.exx2", "spyreop.exx2_fused", "spyreop.exx2_zeromean_fused")
_COUNT, _EPS = "planner.count", "planner.eps"
erf = np.vectorize(math.erf, otypes=[np.float64])


def sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def gelu(x: Any) -> Any:
    return x * (1 + erf(x / math.sqrt(2))) / 2


def compare(relation: str, a: Any, b: Any) -> Any:
    """False on a NaN, even for `ne`."""
    return arith.RELATIONS[relation](a, b) & ~(np.isnan(a) | np.isnan(b))


def layernorm_scale(mean: Any, squares: Any, eps: float) -> Any:
    return 1 / np.sqrt(squares - mean * mean + eps)


def layernorm(x: Any, mean: Any, scale: Any, weight: Any, bias: Any) -> Any:
    return (x - mean) * scale * weight + bias


SIMPLE: dict[str, Callable[..., Any]] = {
    "exp": np.exp,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "reciprocal": np.reciprocal,
    "realdiv": np.divide,
    "sigmoid": sigmoid,
    "silu": lambda x: x * sigmoid(x),
    "gelu": gelu,
    "select": lambda condition, a, b: np.where(condition != 0, a, b),
    "layernormnorm": layernorm,
}


def _literal(op: Op, name: str) -> Any:
    """The number after a keyword, or the generic form's attribute."""
    found = dict(zip(op.words, op.words[1:], strict=False)).get(name, op.attributes.get(name))
    if not isinstance(found, int | float):
        raise InputError(f"{op.name} needs a number for its {name}", op.location)
    return found


def _formula(op: Op, name: str) -> Callable[..., Any] | None:
    count, eps = op.attributes.get(_COUNT, 1), op.attributes.get(_EPS, 0.0)
    match name:
        case "numeric_cast":
            widths = (float_bits(op.operands[0].type), float_bits(op.result.type))
            if _CAST_WIDTHS.get(op.attributes.get("kind", "")) != widths:
                raise InputError("the kind of this cast does not fit its types", op.location)
            return np.positive
        case "constant":
            value = op.words[0] if op.words else _literal(op, "value")
            return lambda: scalar_value(value, op.result.type)
        case "compare":
            written = str(op.words[0] if op.words else op.attributes.get("predicate"))
            relation = _PREDICATES.get(written.rpartition("<")[2].strip("> "))
            if relation is None:
                raise InputError(f"{op.name} has no predicate {written}", op.location)
            return lambda a, b: compare(relation, a, b)
        case "softplus":  # The dialect's own formula, which is PyTorch's only where beta is 1.
            beta, limit = _literal(op, "beta"), _literal(op, "threshold")
            return lambda x: np.where(beta * x > limit, x, np.log1p(beta * np.exp(x)) / beta)
        case "exx2":
            return lambda x: (x / count, x * x / count)
        case "exx2_fused":
            return lambda x: (x + 1j * x * x) / count
        case "exx2_zeromean_fused":
            return lambda x: 1j * x * x / count
        case "layernormscale" if len(op.operands) == 1:
            return lambda variance: layernorm_scale(0, variance, eps)
        case "layernormscale":
            return lambda mean, squares: layernorm_scale(mean, squares, eps)
        case "layernormscale_fused":
            return lambda pair: layernorm_scale(pair.real, pair.imag, eps)
    return SIMPLE.get(name)


def prepare(op: Op, numbers: Numbers) -> Action | None:
    """The step for an intrinsic; None for any other op."""
    dialect, _, name = op.name.partition(".")
    if dialect != "spyreop" or not op.results:
        return None
    if name in _INTEGER:
        return arith.prepare(replace(op, name=_INTEGER[name]))
    if name == "identity":
        return lambda value: value
    if name == "idx32toaddr":
        literals = [_literal(op, key) for key in ("base", "stride") if len(op.operands) == 1]
        return lambda *values: _address(op, *values, *literals)
    if name in _ONLY_16_BITS and float_bits(op.result.type) != 16:
        raise DeviceFaultError(f"the device has no {op.name} on {op.result.type}", op.location)
    formula = _formula(op, name)
    if formula is None:
        return None
    if op.name in _STATISTICS and _COUNT in op.attributes:
        numbers = replace(numbers, exact=True)  # Only the finished sum is rounded.

    def step(*values: Any) -> Any:
        try:
            with np.errstate(all="ignore"):
                result = formula(*(np.asarray(value) * np.float64(1) for value in values))
        except TypeError:
            raise InputError(f"{op.name} has the wrong operands", op.location) from None
        if len(op.results) == 1:
            return numbers.convert(result, op.result.type)[()]
        return [numbers.convert(part, op.result.type)[()] for part in result]

    return step


def _address(op: Op, index: Any, base: Any, stride: Any) -> Any:
    return arith.cast(np.asarray(index, np.int64) * stride + base, op.result.type)


def with_statistics(form: Structured) -> Structured | None:
    """A reduction around `exx2` as the sums that it marks; None for any other op."""
    *ops, end = form.body.ops
    if not form.reduced or not any(op.name in _STATISTICS for op in ops):
        return None
    shapes = [[extent or 1 for extent in value.type.shape] for value in form.op.operands]
    extents = form.extents([np.broadcast_to(0, shape) for shape in shapes])
    count = {_COUNT: math.prod(extents[dim] for dim in form.reduced)}
    ops = [
        replace(op, attributes={**count, **op.attributes}) if op.name in _STATISTICS else op
        for op in ops
    ]
    terms = [result for op in ops if op.name in _STATISTICS for result in op.results]
    totals = [Value("", value.type) for value in end.operands]
    carried = form.body.arguments[form.inputs :]
    for total, before, value in zip(totals, carried, end.operands, strict=True):
        ops.append(Op("arith.addf" if value in terms else "arith.maxf", (before, value), (total,)))
    return replace(form, body=Block(form.body.arguments, (*ops, Op(end.name, tuple(totals)))))
