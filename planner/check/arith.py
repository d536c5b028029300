"""The `arith` and `math` dialects, on scalars and on arrays alike.

An integer scalar is a Python int in the range of its dtype (signed, unless the type is `uiN` or
`i1`), and a float scalar is a NumPy scalar. An op written for scalars also takes arrays, and
broadcasts them, so the body of a `linalg.generic` can run once for all its elements.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from planner.errors import DeviceFaultError, InputError, NotCheckedError
from planner.ir import Op, Type
from planner.ir.dialects.arith import Compare, Constant
from planner.ir.dtypes import dtype_named
from planner.ir.numbers import Float, Number

Action = Callable[..., Any]
"""An op ready to run. It takes the operands, and gives the one result or a sequence of them."""


@cache
def dtype_of(type_: Type) -> np.dtype[Any]:
    """The dtype of `type_.scalar`."""
    element = type_.scalar
    dtype = dtype_named(element.name)
    if dtype is None or dtype.numpy is None:
        raise NotCheckedError(f"not checked: the simulator has no numbers of type {element}")
    return dtype.numpy


def wrap(number: int, bits: int, signed: bool) -> int:
    """The low `bits` bits of a number."""
    half = 1 << bits - 1 if signed else 0
    return (number + half & (1 << bits) - 1) - half


def cast(value: Any, type_: Type) -> Any:
    """A number or array as a value of the type: integers wrap, floats round to nearest even."""
    element = type_.scalar
    if not element.is_integer:
        with np.errstate(all="ignore"):
            return np.asarray(value).astype(dtype_of(element))[()]
    if np.ndim(value):
        return np.asarray(value & 1 if element.bits == 1 else value).astype(dtype_of(element))
    return wrap(int(value), element.bits or 64, dtype_of(element).kind == "i")


def _reader(type_: Type, signed: bool) -> Action:
    """Reads an integer as signed or unsigned, whatever its type says, widened to 64 bits."""
    bits = type_.scalar.bits or 64
    half = 1 << bits - 1 if signed else 0
    mask = (1 << bits) - 1

    def read(value: Any) -> Any:
        if type(value) is int or not np.ndim(value):
            return (int(value) + half & mask) - half
        wide = value.astype(np.int64 if signed else np.uint64)
        return wide if bits == 64 else (wide + half & mask) - half

    return read


def _writer(type_: Type) -> Action:
    read = _reader(type_, dtype_of(type_).kind == "i")
    return lambda value: read(value) if type(value) is int else cast(value, type_)


def _where(condition: Any, a: Any, b: Any) -> Any:
    if isinstance(condition, np.ndarray) and condition.ndim:
        return np.where(condition, a, b)
    return a if condition else b


def _truncating_quotient(a: Any, b: Any) -> Any:
    return a // b + ((a % b != 0) & ((a < 0) != (b < 0)))


def _each(function: Action, dtype: Any = np.int64) -> Action:
    many = np.vectorize(function, otypes=[dtype])
    return lambda *values: many(*values) if any(map(np.ndim, values)) else function(*values)


def _integer_power(base: int, exponent: int) -> int:
    if exponent < 0:
        return int(base) ** int(exponent % 2) if abs(base) == 1 else 0
    return wrap(pow(int(base), int(exponent), 1 << 64), 64, signed=True)


# By name: whether the operands are read as signed, and the function.
_INTEGER: dict[str, tuple[bool, Action]] = {
    "addi": (True, operator.add),
    "subi": (True, operator.sub),
    "muli": (True, operator.mul),
    "andi": (True, operator.and_),
    "ori": (True, operator.or_),
    "xori": (True, operator.xor),
    "divsi": (True, _truncating_quotient),
    "divui": (False, operator.floordiv),
    "floordivsi": (True, operator.floordiv),
    "ceildivsi": (True, lambda a, b: a // b + (a % b != 0)),
    "ceildivui": (False, lambda a, b: a // b + (a % b != 0)),
    "remsi": (True, lambda a, b: a - _truncating_quotient(a, b) * b),
    "remui": (False, operator.mod),
    "shli": (False, lambda a, n: a << _where(n > 64, 64, n)),
    "shrui": (False, lambda a, n: a >> _where(n > 64, 64, n)),
    "shrsi": (True, lambda a, n: a >> _where((n < 0) | (n > 63), 63, n)),
    "minsi": (True, lambda a, b: _where(a < b, a, b)),
    "minui": (False, lambda a, b: _where(a < b, a, b)),
    "maxsi": (True, lambda a, b: _where(a > b, a, b)),
    "maxui": (False, lambda a, b: _where(a > b, a, b)),
    "absi": (True, abs),
    "ipowi": (True, _each(_integer_power)),
    "ctpop": (False, _each(lambda a: int(a).bit_count())),
    "extsi": (True, operator.pos),
    "extui": (False, operator.pos),
    "trunci": (True, operator.pos),
    "index_cast": (True, operator.pos),
    "index_castui": (False, operator.pos),
}


def maximum(a: Any, b: Any) -> Any:
    """IEEE's maximum: a NaN wins, and +0 is larger than -0."""
    return np.where((a == 0) & (b == 0), a + b, np.maximum(a, b))


def minimum(a: Any, b: Any) -> Any:
    return -maximum(-a, -b)


_FLOAT: dict[str, Action] = {
    "addf": np.add,
    "subf": np.subtract,
    "mulf": np.multiply,
    "divf": np.divide,
    "remf": np.fmod,
    "negf": np.negative,
    "maximumf": maximum,
    "minimumf": minimum,
    "maxf": maximum,
    "minf": minimum,
    "maxnumf": np.fmax,
    "minnumf": np.fmin,
    "extf": np.positive,
    "truncf": np.positive,
    "absf": np.abs,
    "powf": np.power,
    "fpowi": np.power,
    "roundeven": np.rint,
    "round": lambda a: np.copysign(np.floor(abs(a)) + (abs(a) % 1 >= 0.5), a),
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "fma": lambda a, b, c: a * b + c,
    "clampf": lambda a, low, high: minimum(maximum(a, low), high),
    "erf": _each(math.erf, np.float64),
    "erfc": _each(math.erfc, np.float64),
    "isnormal": lambda a: np.isfinite(a) & (a != 0),
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "sqrt", "cbrt", "copysign")},
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "floor", "ceil")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: getattr(np, name) for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh")},
    **{name: getattr(np, name) for name in ("atan2", "trunc", "isnan", "isinf", "isfinite")},
}
RELATIONS: dict[str, Action] = {
    name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}


def prepare(op: Op) -> Action | None:
    """The step for an op of `arith` or `math`; None for any other op."""
    dialect, _, name = op.name.partition(".")
    if dialect not in ("arith", "math") or not op.results:
        return None
    if name in _INTEGER:
        return _integer_step(op, *_INTEGER[name])
    if name in _FLOAT:
        return _float_step(op, _FLOAT[name])
    return _SPECIAL[name](op) if name in _SPECIAL else None


def _integer_step(op: Op, signed: bool, function: Action) -> Action:
    read, write = _reader(op.operands[0].type, signed), _writer(op.result.type)
    if "div" not in op.name and ".rem" not in op.name:
        return lambda *values: write(function(*map(read, values)))

    def divide(a: Any, b: Any) -> Any:
        if not np.all(b):
            raise DeviceFaultError(f"{op.name} divides by zero", op.location)
        with np.errstate(all="ignore"):
            return write(function(read(a), read(b)))

    return divide


def _float_step(op: Op, function: Action) -> Action:
    """f64 is wide enough that rounding twice is harmless for `+ - * /` and `sqrt`."""

    def step(*values: Any) -> Any:
        with np.errstate(all="ignore"):
            return cast(function(*(np.asarray(v, np.float64) for v in values)), op.result.type)

    return step


def _elements(numbers: Sequence[Number], type_: Type) -> Any:
    """Floats are made from their bits, which keeps a NaN's payload and rounds only once."""
    dtype = dtype_of(type_)
    if type_.is_integer:
        return np.array([cast(number, type_) for number in numbers], dtype)
    floats = (n if isinstance(n, Float) and n.type == type_ else Float(n, type_) for n in numbers)
    return np.array([number.bits for number in floats], f"u{dtype.itemsize}").view(dtype)


def _constant(op: Op) -> Action:
    type_, numbers = op.result.type, Constant(op).elements
    if len(numbers) not in (1, type_.size):
        raise InputError("this constant does not fill its type", op.location)
    array = _elements(numbers, type_.scalar)
    if type_.element is None:
        result = int(array[0]) if type_.is_integer else array[0]
    else:
        shape = tuple(extent or 0 for extent in type_.shape)
        result = np.broadcast_to(array[0], shape) if len(numbers) == 1 else array.reshape(shape)
    return lambda: result


def _compare_integers(op: Op) -> Action:
    predicate = Compare(op).predicate
    return _integer_step(op, predicate[0] != "u", RELATIONS[predicate[-2:]])


def _compare_floats(op: Op) -> Action:
    predicate = Compare(op).predicate
    if_unordered = predicate in ("true", "uno") or predicate[0] == "u"
    relation = RELATIONS.get(predicate[1:], lambda a, b: predicate in ("true", "ord"))
    return _float_step(
        op, lambda a, b: np.where(np.isnan(a) | np.isnan(b), if_unordered, relation(a, b))
    )


def _select(op: Op) -> Action:
    def step(condition: Any, a: Any, b: Any) -> Any:
        chosen = _where(condition, a, b)
        return cast(chosen, op.result.type) if np.ndim(condition) else chosen

    return step


def _to_float(op: Op) -> Action:
    """Not by way of f64, which would round a large integer twice."""
    read = _reader(op.operands[0].type, op.name == "arith.sitofp")
    return lambda value: cast(read(value), op.result.type)


def _to_integer(op: Op) -> Action:
    """A value out of range is undefined in MLIR; here it clamps, and a NaN gives 0."""
    bits, signed = op.result.type.scalar.bits or 64, op.name == "arith.fptosi"
    low, end = (-(2.0 ** (bits - 1)), 2.0 ** (bits - 1)) if signed else (0.0, 2.0**bits)
    high = np.nextafter(end, 0)
    wide = np.int64 if signed else np.uint64
    return _float_step(op, lambda a: np.clip(np.nan_to_num(a), low, high).astype(wide))


def _bitcast(op: Op) -> Action:
    source, result = dtype_of(op.operands[0].type), op.result.type
    if source.itemsize != dtype_of(result).itemsize:
        raise InputError(f"this bitcast changes the width to that of {result}", op.location)
    return lambda value: cast(np.asarray(value, source).view(dtype_of(result)), result)


def _extended(op: Op) -> Action:
    """The low half of a sum or product, then the carry or the high half."""
    bits = op.result.type.scalar.bits or 64
    read = _reader(op.operands[0].type, op.name == "arith.mulsi_extended")
    combine = operator.add if "add" in op.name else operator.mul
    halves = [
        _each(lambda a, b, shift=shift: wrap(combine(int(a), int(b)) >> shift, 64, signed=True))
        for shift in (0, bits)
    ]
    pairs = list(zip(halves, op.results, strict=True))
    return lambda a, b: [cast(half(read(a), read(b)), result.type) for half, result in pairs]


def _count_zeros(op: Op) -> Action:
    bits = op.result.type.scalar.bits or 64

    def count(number: int) -> int:
        if op.name == "math.ctlz" or not number:
            return bits - int(number).bit_length()
        return (int(number) & -int(number)).bit_length() - 1

    return _integer_step(op, False, _each(count))


_SPECIAL: dict[str, Callable[[Op], Action]] = {
    "constant": _constant,
    "cmpi": _compare_integers,
    "cmpf": _compare_floats,
    "select": _select,
    "bitcast": _bitcast,
    **dict.fromkeys(("sitofp", "uitofp"), _to_float),
    **dict.fromkeys(("fptosi", "fptoui"), _to_integer),
    **dict.fromkeys(("addui_extended", "mulsi_extended", "mului_extended"), _extended),
    **dict.fromkeys(("ctlz", "cttz"), _count_zeros),
}
