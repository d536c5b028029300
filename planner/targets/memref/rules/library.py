"""The functions of NVIDIA's libdevice that the `math` dialect lacks, as formulas or calls of libm.

Floats are widened to f64 and the result is rounded once, so a plain formula is accurate for f32.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

from planner.errors import InputError
from planner.ir import Op, Type, Value
from planner.ir.attributes import Symbol
from planner.ir.dialects import libdevice
from planner.ir.dialects.triton import lanes_of
from planner.ir.types import F64, I32, I64
from planner.targets.memref.rules import rounding
from planner.targets.memref.rules.formulas import Scalar
from planner.targets.memref.rules.tensor_builder import Lane, TensorBuilder

_ROOT_PI, _ROOT_TWO = math.sqrt(math.pi), math.sqrt(2)
_NEWTON_STEPS = 6
# The midpoint rule converges so fast on Bessel's integral that this does for all that f32 holds.
_BESSEL_POINTS = 24


def call(code: TensorBuilder, op: Op, values: Sequence[Value]) -> Value:
    """For a `tt.extern_elementwise`."""
    function, element = libdevice.function(op), op.result.type.scalar
    if function is None:
        message = f"the external function {op.attributes.get('symbol')} has no counterpart here"
        raise InputError(message, op.location, "write it with Triton's own operations")

    def compute(lane: Lane) -> Value:
        operands = [Scalar(code, lane.element(value)) for value in values]
        if function in _ON_BITS:
            return _ON_BITS[function](element, *operands).value
        wide = [x.resized(F64) if x.type.is_float else x for x in operands]
        stem, _, mode = function.rpartition("_")
        if mode in libdevice.DIRECTED:
            return _directed(stem, mode, element, wide).value
        result = _FORMULAS.get(function, partial(_libm, function))(*wide)
        if result.type.bits == 1:
            return result.cast("extui", element).value
        if result.type.is_float and element.is_integer:
            return _saturated(result, element, signed=True).value
        return result.resized(element).value

    return code.generate(lanes_of(op.result.type), element, compute)


def _directed(name: str, mode: str, element: Type, operands: Sequence[Scalar]) -> Scalar:
    """In f64 a product of f32 is exact, and an inexact quotient or root is never an f32."""
    match name, operands:
        case "add", [a, b]:
            return rounding.directed_sum(mode, element, a, b)
        case "sub", [a, b]:
            return rounding.directed_sum(mode, element, a, -b)
        case "fma", [a, b, c]:
            return rounding.directed_sum(mode, element, a * b, c)
    return rounding.directed(mode, element, _FORMULAS[name](*operands))


def _libm(name: str, *operands: Scalar, type_: Type = F64) -> Scalar:
    code, values = operands[0].code, [operand.value for operand in operands]
    return Scalar(code, code.value("func.call", values, type_, {"callee": Symbol(name)}))


def _saturated(x: Scalar, element: Type, *, signed: bool) -> Scalar:
    """A whole number as an integer. As on the GPU, it saturates, and a NaN gives 0."""
    bits = element.bits or 64
    low, end = (-(1 << bits - 1), 1 << bits - 1) if signed else (0, 1 << bits)
    is_too_large = x.compare("oge", end)
    inside = x.unless(x < low, low).unless(x.is_nan | is_too_large, 0)
    number = inside.cast("fptosi" if signed else "fptoui", element)
    return number.unless(is_too_large, end - 1 if signed else -1)


def _to_integer(to_whole: str, signed: bool, element: Type, x: Scalar) -> Scalar:
    return _saturated(x.resized(F64).math(to_whole), element, signed=signed)


def _next_after(element: Type, x: Scalar, y: Scalar) -> Scalar:
    return _libm("nextafter" if element == F64 else "nextafterf", x, y, type_=element)


def _norm(*sides: Scalar) -> Scalar:
    return reduce(partial(_libm, "hypot"), sides)


def _sin_pi(x: Scalar) -> Scalar:
    """Whole and half turns are taken off exactly, so that the zeros are exact."""
    turn = abs(x).op("arith.remf", 2)
    half = turn.unless(turn > 1, turn - 1)
    size = (half.unless(half > 0.5, 1 - half) * math.pi).math("sin")
    return size.unless(turn > 1, -size) * x.like(1).math("copysign", x)


def _cos_pi(x: Scalar) -> Scalar:
    turn = abs(x).op("arith.remf", 2)
    return ((0.5 - turn.unless(turn > 1, 2 - turn)) * math.pi).math("sin")


def _scaled_erfc(x: Scalar) -> Scalar:
    """Where erfc would underflow, its asymptotic series has converged."""
    square = x * x
    series = x.like(1)
    for odd in (11, 9, 7, 5, 3, 1):
        series = 1 - series * (odd / 2) / square
    return (square.math("exp") * _libm("erfc", x)).unless(x > 25, series / (x * _ROOT_PI))


def _inverse_tail(tail: Scalar) -> Scalar:
    """The x with erfc(x) = tail, from 0 to 1. Newton's method on the logarithm never overshoots."""
    goal = tail.math("log")
    x = abs(goal).math("sqrt")
    for _ in range(_NEWTON_STEPS):
        value = _libm("erfc", x)
        x += (value.math("log") - goal) * value * (x * x).math("exp") * (_ROOT_PI / 2)
    return x.unless(tail.equals(0), math.inf).unless(tail.equals(1), 0)


def _inverse_erfc(y: Scalar) -> Scalar:
    is_upper = y > 1
    x = _inverse_tail(y.unless(is_upper, 2 - y))
    return x.unless(is_upper, -x)


def _inverse_erf(y: Scalar) -> Scalar:
    """Near 0, where `1 - y` has lost digits, the series takes over."""
    series = y * (_ROOT_PI / 2) * (y * y * (math.pi / 12) + 1)
    return _inverse_tail(1 - abs(y)).math("copysign", y).unless(abs(y) < 1e-4, series)


def _bessel_i(order: int, x: Scalar) -> Scalar:
    """The mean of cosh(x cos t), or of sinh(x cos t) cos t, over a quarter turn."""
    terms = []
    for point in range(_BESSEL_POINTS):
        cosine = math.cos((point + 0.5) * math.pi / (2 * _BESSEL_POINTS))
        terms.append((x * cosine).math("sinh") * cosine if order else (x * cosine).math("cosh"))
    return reduce(Scalar.__add__, terms) / _BESSEL_POINTS


_ROUNDINGS = {"rn": "roundeven", "rz": "trunc", "rd": "floor", "ru": "ceil"}
_ON_BITS: dict[str, Callable[..., Scalar]] = {
    **{f"to_int_{m}": partial(_to_integer, name, True) for m, name in _ROUNDINGS.items()},
    **{f"to_uint_{m}": partial(_to_integer, name, False) for m, name in _ROUNDINGS.items()},
    "nextafter": _next_after,
    "bitcast": lambda element, x: x.cast("bitcast", element),
    "from_int": lambda element, x: x.cast("sitofp", element),
    "from_uint": lambda element, x: x.cast("uitofp", element),
    "fma": lambda element, a, b, c: a.math("fma", b, c),
    "abs": lambda element, x: abs(x),
    "clz": lambda element, x: x.math("ctlz").resized(element),
    "popc": lambda element, x: x.math("ctpop").resized(element),
    "ffs": lambda element, x: (x.math("cttz") + 1).unless(x.equals(0), 0).resized(element),
}
"""These take the result's type, and their operands as they are."""
_FORMULAS: dict[str, Callable[..., Scalar]] = {
    "isnan": lambda x: x.is_nan,
    "isinf": lambda x: abs(x).equals(math.inf),
    "finite": lambda x: abs(x) < math.inf,
    "signbit": lambda x: x.cast("bitcast", I64) < 0,
    "saturate": lambda x: x.like(0).unless(x > 0, x).unless(x > 1, 1),
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "narrow": lambda x: x,
    "rcp": lambda x: 1 / x,
    "sqrt": lambda x: x.math("sqrt"),
    "rsqrt": lambda x: 1 / x.math("sqrt"),
    "fmod": lambda a, b: a.op("arith.remf", b),
    "fmax": lambda a, b: a.op("arith.maxnumf", b),
    "fmin": lambda a, b: a.op("arith.minnumf", b),
    "powi": lambda x, n: x.math("powf", n.cast("sitofp", F64)),
    "exp10": lambda x: x.like(10).math("powf", x),
    "rcbrt": lambda x: 1 / x.math("cbrt"),
    "llrint": lambda x: x.math("roundeven"),
    "llround": lambda x: x.math("round"),
    "ilogb": partial(_libm, "ilogb", type_=I32),
    "norm": _norm,
    "rnorm": lambda *sides: 1 / _norm(*sides),
    "sinpi": _sin_pi,
    "cospi": _cos_pi,
    "erfcx": _scaled_erfc,
    "erfinv": _inverse_erf,
    "erfcinv": _inverse_erfc,
    "normcdf": lambda x: _libm("erfc", -x / _ROOT_TWO) / 2,
    "normcdfinv": lambda p: 0 - _inverse_erfc(p * 2) * _ROOT_TWO,
    "cyl_bessel_i0": partial(_bessel_i, 0),
    "cyl_bessel_i1": partial(_bessel_i, 1),
}
"""Any other function is libm's of the same name."""
