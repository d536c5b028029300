"""What libdevice's functions compute, by NumPy and SciPy, and those of libm that stand for them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from planner.check import arith
from planner.check.arith import Action, cast, dtype_of
from planner.check.interpreter import cannot_execute
from planner.check.linalg.arrays import Array
from planner.ir import Op, Type
from planner.ir.dialects import func, libdevice

_LIBM = frozenset(
    (
        *("erfc", "lgamma", "tgamma", "logb", "ilogb", "j0", "j1", "y0", "y1", "jn", "yn"),
        *("remainder", "fdim", "ldexp", "hypot", "nextafter", "nextafterf"),
    )
)
_ROUNDINGS = {"rn": np.rint, "rz": np.trunc, "rd": np.floor, "ru": np.ceil}
_TERMS: dict[str, Callable[..., list[Array]]] = {
    "add": lambda a, b: [a, b],
    "sub": lambda a, b: [a, -b],
    "fma": lambda a, b, c: [a * b, c],
}
_UPSTREAM = {
    **{"bitcast": "arith.bitcast", "from_int": "arith.sitofp", "from_uint": "arith.uitofp"},
    **{"fma": "math.fma", "abs": "math.absi", "popc": "math.ctpop"},
}


def is_libm(op: Op) -> bool:
    call = func.Call.of(op)
    return call is not None and call.callee in _LIBM and len(op.results) == 1


def libm(op: Op) -> Action:
    return _step(op, func.Call(op).callee.replace("nextafterf", "nextafter"))


def external(op: Op) -> Action:
    """For a `tt.extern_elementwise` that is no op of `math`."""
    name = libdevice.function(op)
    if name is None:
        raise cannot_execute(op, f"of {op.attributes.get('symbol')}")
    if name in _UPSTREAM:
        step = arith.prepare(Op(_UPSTREAM[name], op.operands, op.results, location=op.location))
        assert step is not None
        return step
    stem, _, mode = name.rpartition("_")
    if mode in libdevice.DIRECTED and not stem.startswith("to_"):
        return partial(_rounded, stem, mode, op.result.type)
    return _step(op, name)


def _rounded(name: str, mode: str, type_: Type, *operands: Any) -> Any:
    x = [np.asarray(operand, np.float64) for operand in operands]
    with np.errstate(all="ignore"):
        if name in _TERMS:
            return directed(_TERMS[name](*x), mode, type_)
        return directed([_functions()[name](*x)], mode, type_)


def directed(terms: Sequence[Array], mode: str, type_: Type) -> Any:
    """The exact sum of one or two f64, rounded as one of `libdevice.DIRECTED` says."""
    # Rounding down, terms that cancel give -0.
    total = -reduce(np.add, map(np.negative, terms)) if mode == "rd" else reduce(np.add, terms)
    nearest = np.asarray(cast(total, type_))
    parts = np.stack(np.broadcast_arrays(*terms, -nearest.astype(np.float64)), -1)
    rows = parts.reshape(-1, len(terms) + 1).tolist()
    exact = [math.fsum(row) if math.isfinite(sum(row[:-1])) else 0.0 for row in rows]
    missing = np.reshape(exact, nearest.shape)
    goal = {"rd": -np.inf, "ru": np.inf, "rz": 0.0}[mode]
    is_past = np.sign(missing) == np.where(goal > total, 1, -1)
    return cast(np.where(is_past, np.nextafter(nearest, cast(goal, type_)), nearest), type_)


def _step(op: Op, name: str) -> Action:
    function, result = _functions()[name], op.result.type
    # The next number depends on the type. All else is computed in f64, and rounded once.
    dtypes = [
        dtype_of(value.type) if value.type.scalar.is_integer or name == "nextafter" else np.float64
        for value in op.operands
    ]

    def step(*operands: Any) -> Any:
        with np.errstate(all="ignore"):
            found = np.asarray(function(*map(np.asarray, operands, dtypes)))
            if found.dtype.kind == "f" and result.scalar.is_integer:
                found = _saturated(found, result, signed=not name.startswith("to_uint"))
        return cast(found, result)

    return step


def _saturated(whole: Array, type_: Type, *, signed: bool) -> Array:
    bits = type_.scalar.bits or 64
    limits = np.iinfo(f"{'i' if signed else 'u'}{bits // 8}")
    is_too_large = whole >= float(limits.max + 1)
    inside = np.where(np.isnan(whole) | is_too_large, 0, np.maximum(whole, limits.min))
    return np.where(is_too_large, limits.dtype.type(limits.max), inside.astype(limits.dtype))


def _remainder(a: Array, b: Array) -> Array:
    """IEEE's: the quotient is rounded to the nearest even."""
    size = abs(b)
    twice = np.fmod(abs(a), 2 * size)
    once = np.where(twice > size / 2, twice - size, twice)
    rest = np.where((twice > size / 2) & (once >= size / 2), once - size, once)
    return np.asarray(rest * np.copysign(1, a))


def _logb(x: Array) -> Array:
    is_special = (x == 0) | ~np.isfinite(x)
    return np.where(is_special, np.log2(abs(x)), np.frexp(x)[1] - 1)


def _leading_zeros(x: Array) -> Array:
    bits = 8 * x.itemsize
    counts = [bits - (number % (1 << bits)).bit_length() for number in x.ravel().tolist()]
    return np.reshape(counts, x.shape)


def _norm(*sides: Array) -> Array:
    return reduce(np.hypot, sides)


@cache
def _functions() -> dict[str, Callable[..., Any]]:
    from scipy import special

    def sin_pi(x: Array) -> Any:
        turn = np.fmod(abs(x), 2)
        zero = np.where(turn > 1, -0.0, 0.0)
        return np.where(turn % 1 == 0, zero, special.sindg(180 * turn)) * np.copysign(1, x)

    def first_kind(order: Any, x: Array) -> Array:
        return np.where(np.isinf(x), 0.0, special.jv(order, x))

    def second_kind(order: Any, x: Array) -> Array:
        return np.where(x == np.inf, 0.0, special.yv(order, x))

    same = ("erfc", "erfcx", "erfinv")
    return {
        **{name: getattr(special, name) for name in same},
        **{name: getattr(np, name) for name in ("isnan", "isinf", "signbit", "sqrt", "fmod")},
        **{name: getattr(np, name) for name in ("fmax", "fmin", "ldexp", "hypot", "nextafter")},
        **{f"to_{kind}_{mode}": f for kind in ("int", "uint") for mode, f in _ROUNDINGS.items()},
        **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide},
        **{"jn": first_kind, "j0": partial(first_kind, 0), "j1": partial(first_kind, 1)},
        **{"yn": second_kind, "y0": partial(second_kind, 0), "y1": partial(second_kind, 1)},
        "lgamma": lambda x: np.where(np.isinf(x), np.inf, special.gammaln(x)),
        "tgamma": special.gamma,
        "narrow": lambda x: x,
        "clz": _leading_zeros,
        "cyl_bessel_i0": lambda x: np.where(np.isinf(x), np.inf, special.i0(x)),
        "cyl_bessel_i1": lambda x: np.where(np.isinf(x), x, special.i1(x)),
        **{"normcdf": special.ndtr, "normcdfinv": special.ndtri},
        **{"finite": np.isfinite, "rcp": np.reciprocal, "powi": np.power, "llrint": np.rint},
        **{"remainder": _remainder, "logb": _logb, "norm": _norm, "sinpi": sin_pi},
        "cospi": lambda x: special.cosdg(180 * np.fmod(x, 2)) + 0.0,
        "erfcinv": lambda x: special.erfcinv(x) + 0.0,
        "exp10": partial(np.power, 10.0),
        "fdim": lambda a, b: np.where(a <= b, 0.0, a - b),
        "ffs": lambda x: np.where(x == 0, 0, np.frexp(abs((x & -x).astype(np.float64)))[1]),
        "ilogb": lambda x: np.where(np.isnan(x), -np.inf, _logb(x)),
        "llround": lambda x: np.copysign(np.floor(abs(x)) + (abs(x) % 1 >= 0.5), x),
        "rcbrt": lambda x: 1 / np.cbrt(x),
        "rnorm": lambda *sides: 1 / _norm(*sides),
        "rsqrt": lambda x: 1 / np.sqrt(x),
        "saturate": lambda x: np.where(x > 0, np.minimum(x, 1), 0.0),
    }
