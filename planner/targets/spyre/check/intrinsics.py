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
from planner.targets.spyre.check.numbers import Numbers, float_bits, is_pair, parsed
from planner.targets.spyre.read import spyreop
from planner.targets.spyre.read.spyreop import COUNT, EPS, STATISTICS

_INTEGER = {"addi32toi32": "arith.addi", "addi64toi64": "arith.addi", "muli32toi32": "arith.muli"}
_CAST_WIDTHS = {"dl16tofp32": (16, 32), "fp32todl16": (32, 16)}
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


def _formula(op: Op, name: str) -> Callable[..., Any] | None:
    count, eps = spyreop.literal(op, COUNT, 1), spyreop.literal(op, EPS, 0.0)
    match name:
        case "numeric_cast":
            widths = tuple(float_bits(value.type) for value in (*op.operands, *op.results))
            if _CAST_WIDTHS.get(str(op.attributes.get("kind"))) != widths:
                raise InputError("the kind of this cast does not fit its types", op.location)
            return np.positive
        case "constant":
            value = spyreop.constant(op)
            return None if value is None else lambda: parsed(value, op.result.type)
        case "compare":
            relation = spyreop.relation(op)
            return lambda a, b: compare(relation, a, b)
        case "softplus":  # The dialect's own formula, which is PyTorch's only where beta is 1.
            beta, limit = spyreop.literal(op, "beta"), spyreop.literal(op, "threshold")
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
    if asked := spyreop.requested(op):
        return _means(op, numbers) if asked.name == "spyreop.exx2" else prepare(asked, numbers)
    dialect, _, name = op.name.partition(".")
    if dialect != "spyreop" or not op.results:
        return None
    if name in _INTEGER:
        _check_operands(op, 2, are_integers=True)
        return arith.prepare(replace(op, name=_INTEGER[name]))
    if name == "identity":
        _check_operands(op, 1)
        return lambda value: value
    if name == "idx32toaddr":
        _check_operands(op, 1 if len(op.operands) == 1 else 3, are_integers=True)
        literals = [spyreop.literal(op, key) for key in ("base", "stride") if len(op.operands) == 1]
        return lambda *values: _address(op, *values, *literals)
    if op.name in spyreop.ONLY_16_BITS and float_bits(op.result.type) != 16:
        raise DeviceFaultError(f"the device has no {op.name} on {op.result.type}", op.location)
    formula = _formula(op, name)
    if formula is None:
        return None
    _check_operands(op, _arity(formula))
    if op.name in STATISTICS and COUNT in op.attributes:
        numbers = replace(numbers, exact=True)  # Only the finished sum is rounded.

    def step(*values: Any) -> Any:
        with np.errstate(all="ignore"):
            result = formula(*(np.asarray(value) * np.float64(1) for value in values))
        if len(op.results) == 1:
            return numbers.convert(result, op.result.type)[()]
        return [numbers.convert(part, op.result.type)[()] for part in result]

    return step


def _means(request: Op, numbers: Numbers) -> Action:
    """`exx2` on a whole tensor."""
    axis, type_ = spyreop.reduced_axis(request), request.results[0].type

    def step(values: Any) -> Any:
        wide = np.asarray(values, np.float64)
        return [numbers.convert(part.mean(axis), type_)[()] for part in (wide, wide * wide)]

    return step


def _arity(formula: Callable[..., Any]) -> int:
    return formula.nin if isinstance(formula, np.ufunc) else formula.__code__.co_argcount


def _check_operands(op: Op, count: int, are_integers: bool = False) -> None:
    types = [value.type for value in op.operands]
    takes_pairs = op.name.startswith(("spyreop.layernorm", "spyreop.identity"))
    is_sound = (
        len(types) == count
        and len(op.results) == (2 if op.name == "spyreop.exx2" else 1)
        and len({type_.shape for type_ in types if type_.element}) < 2
        and all(type_.name == "tensor" or type_.element is None for type_ in types)
        and all(type_.scalar.bits or (takes_pairs and is_pair(type_)) for type_ in types)
    )
    if are_integers:
        is_sound &= all(value.type.scalar.is_integer for value in (*op.operands, *op.results))
    if not is_sound:
        raise InputError(f"{op.name} has the wrong operands or results", op.location)


def _address(op: Op, index: Any, base: Any, stride: Any) -> Any:
    return arith.cast(np.asarray(index, np.int64) * stride + base, op.result.type)


def with_statistics(form: Structured) -> Structured | None:
    """A reduction around `exx2` as the sums that it marks; None for any other op."""
    *ops, end = form.body.ops
    if not form.reduced or not any(op.name in STATISTICS for op in ops):
        return None
    shapes = [[extent or 1 for extent in value.type.shape] for value in form.op.operands]
    extents = form.extents([np.broadcast_to(0, shape) for shape in shapes])
    count = {COUNT: math.prod(extents[dim] for dim in form.reduced)}
    ops = [
        replace(op, attributes={**count, **op.attributes}) if op.name in STATISTICS else op
        for op in ops
    ]
    terms = [result for op in ops if op.name in STATISTICS for result in op.results]
    totals = [Value("", value.type) for value in end.operands]
    carried = form.body.arguments[form.inputs :]
    for total, before, value in zip(totals, carried, end.operands, strict=True):
        ops.append(Op("arith.addf" if value in terms else "arith.maxf", (before, value), (total,)))
    return replace(form, body=Block(form.body.arguments, (*ops, Op(end.name, tuple(totals)))))
