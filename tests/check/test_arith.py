"""Every op of `arith` and `math`, against NumPy or Python's `math`.

Source and emitted code run in one interpreter, so `verify` cannot see a wrong meaning there.
"""

import math
from itertools import product

import numpy as np
import pytest

import planner
from planner.check import arith
from planner.check.interpreter import Interpreter

A = np.int8([-128, -77, -7, -6, -1, 0, 1, 6, 7, 100, 127, 5])
B = np.int8([3, 5, 2, -2, -128, 7, 1, -4, 127, -9, 2, 5])
N = np.int8([0, 1, 2, 3, 4, 5, 6, 7, 1, 2, 3, 4])
U, V = A.view(np.uint8), B.view(np.uint8)
X = np.float32([-2.5, -1.5, -0.75, -0.0, 0.5, 1.25, 2.5, 3.0, 7.75, np.nan, 2.0, np.inf])
Y = np.float32([2.0, -1.5, 3.5, 1.0, -0.25, 8.0, 0.5, -2.0, 3.0, 1.0, np.nan, 4.0])
UNIT = np.linspace(0.05, 0.95, 12, dtype=np.float32)
TYPES = {"b": "i1", "i": "i{}", "u": "i{}", "f": "f{}"}


def each(function, *arrays):
    return np.float32([function(*map(float, numbers)) for numbers in zip(*arrays, strict=True)])


def of_bits(function):
    return np.int8([function(f"{number:08b}") for number in U])


def _integer_cases():
    products = A.astype(np.int16) * B, U.astype(np.uint16) * V
    return {
        "arith.addi": ([A, B], A + B),
        "arith.subi": ([A, B], A - B),
        "arith.muli": ([A, B], A * B),
        "arith.andi": ([A, B], A & B),
        "arith.ori": ([A, B], A | B),
        "arith.xori": ([A, B], A ^ B),
        "arith.divsi": ([A, B], np.trunc(A / B).astype(np.int8)),
        "arith.divui": ([U, V], U // V),
        "arith.floordivsi": ([A, B], A // B),
        "arith.ceildivsi": ([A, B], np.ceil(A / B).astype(np.int8)),
        "arith.ceildivui": ([U, V], np.ceil(U / V).astype(np.uint8)),
        "arith.remsi": ([A, B], np.fmod(A, B)),
        "arith.remui": ([U, V], U % V),
        "arith.shli": ([A, N], A << N),
        "arith.shrui": ([U, N], U >> N.view(np.uint8)),
        "arith.shrsi": ([A, N], A >> N),
        "arith.minsi": ([A, B], np.minimum(A, B)),
        "arith.minui": ([U, V], np.minimum(U, V)),
        "arith.maxsi": ([A, B], np.maximum(A, B)),
        "arith.maxui": ([U, V], np.maximum(U, V)),
        "math.absi": ([A], np.abs(A)),
        "math.ipowi": ([A, N], A**N),
        "math.ctpop": ([A], of_bits(lambda bits: bits.count("1"))),
        "math.ctlz": ([A], of_bits(lambda bits: 8 - len(bits.lstrip("0")))),
        "math.cttz": ([A], of_bits(lambda bits: 8 - len(bits.rstrip("0")))),
        "arith.extsi": ([A], A.astype(np.int32)),
        "arith.extui": ([U], U.astype(np.int32)),
        "arith.trunci": ([products[0]], A * B),
        "arith.index_cast": ([A], A.astype(np.int64)),
        "arith.index_castui": ([U], U.astype(np.int64)),
        "arith.addui_extended": ([U, V], U + V, U.astype(int) + V > 255),
        "arith.mulsi_extended": ([A, B], A * B, (products[0] >> 8).astype(np.int8)),
        "arith.mului_extended": ([U, V], U * V, (products[1] >> 8).astype(np.uint8)),
        "arith.select": ([A > 0, A, B], np.where(A > 0, A, B)),
        "arith.sitofp": ([A], A.astype(np.float32)),
        "arith.uitofp": ([U], U.astype(np.float32)),
        "arith.fptosi": ([X[:9]], X[:9].astype(np.int8)),
        "arith.fptoui": ([UNIT * 250], (UNIT * 250).astype(np.uint8)),
        "arith.bitcast": ([X], X.view(np.int32)),
    }


@np.errstate(all="ignore")
def _float_cases():
    functions = "exp exp2 expm1 sqrt cbrt log log2 log10 log1p erf erfc sin cos tan sinh cosh tanh"
    functions += " asin acos atan asinh atanh"
    low, high = np.full_like(X, -1), np.full_like(X, 2)
    return {
        "arith.addf": ([X, Y], X + Y),
        "arith.subf": ([X, Y], X - Y),
        "arith.mulf": ([X, Y], X * Y),
        "arith.divf": ([X, Y], X / Y),
        "arith.remf": ([X, Y], X - np.trunc(X / Y) * Y),
        "arith.negf": ([X], -X),
        **{f"arith.{name}": ([X, Y], np.maximum(X, Y)) for name in ("maximumf", "maxf")},
        **{f"arith.{name}": ([X, Y], np.minimum(X, Y)) for name in ("minimumf", "minf")},
        "arith.maxnumf": ([X, Y], np.nanmax([X, Y], axis=0)),
        "arith.minnumf": ([X, Y], np.nanmin([X, Y], axis=0)),
        "arith.extf": ([UNIT.astype(np.float16)], UNIT.astype(np.float16).astype(np.float32)),
        "arith.truncf": ([UNIT], UNIT.astype(np.float16)),
        "math.absf": ([X], abs(X)),
        "math.powf": ([UNIT, Y], each(math.pow, UNIT, Y)),
        "math.fpowi": ([UNIT, N], each(math.pow, UNIT, N)),
        "math.roundeven": ([X[:9]], each(round, X[:9])),
        "math.round": ([X], np.trunc(X + np.copysign(np.float32(0.5), X))),
        "math.floor": ([X[:9]], each(math.floor, X[:9])),
        "math.ceil": ([X[:9]], each(math.ceil, X[:9])),
        "math.trunc": ([X[:9]], each(math.trunc, X[:9])),
        "math.rsqrt": ([UNIT], each(lambda x: x**-0.5, UNIT)),
        "math.acosh": ([UNIT + 1], each(math.acosh, UNIT + 1)),
        "math.fma": ([X, Y, high], X * Y + high),
        "math.clampf": ([X, low, high], X.clip(-1, 2)),
        "math.copysign": ([X, Y], each(math.copysign, X, Y)),
        "math.atan2": ([X, Y], each(math.atan2, X, Y)),
        "math.isnan": ([X], X != X),
        "math.isinf": ([X], abs(X) == np.inf),
        "math.isfinite": ([X], abs(X) < np.inf),
        "math.isnormal": ([X], (abs(X) > 0) & (abs(X) < np.inf)),
        **{f"math.{name}": ([UNIT], each(getattr(math, name), UNIT)) for name in functions.split()},
    }


CASES = _integer_cases() | _float_cases()


def type_of(array):
    return (
        "index" if array.dtype == np.int64 else TYPES[array.dtype.kind].format(8 * array.itemsize)
    )


def signless(array):
    return array.view(f"i{array.itemsize}") if array.dtype.kind == "u" else array


def check(op, operands, expected):
    """`op` is text that takes the operands `%a0`, `%a1`, ... It runs on arrays, then on scalars."""
    arguments = ", ".join(f"%a{at}: {type_of(array)}" for at, array in enumerate(operands))
    results = ", ".join(f"%r{at}" for at in range(len(expected)))
    types = ", ".join(map(type_of, expected))
    body = f"{results} = {op}\nreturn {results} : {types}"
    text = f"func.func @f({arguments}) -> ({types}) {{ {body} }}"
    kernel = planner.loads(text, target="memref")
    interpreter, (function,) = Interpreter(kernel), kernel.functions
    operands = [signless(array) for array in operands]
    lanes = [
        interpreter.run(function, [n if n.dtype.kind == "f" else int(n) for n in numbers])
        for numbers in zip(*operands, strict=True)
    ]
    for found in (interpreter.run(function, operands), zip(*lanes, strict=True)):
        for actual, wanted in zip(found, expected, strict=True):
            np.testing.assert_allclose(np.float64(actual), np.float64(signless(wanted)), rtol=2e-7)


@pytest.mark.parametrize("name", CASES)
def test_an_op_gives_what_numpy_does(name):
    operands, *expected = CASES[name]
    listed = ", ".join(f"%a{at}" for at in range(len(operands)))
    given, made = (", ".join(map(type_of, arrays)) for arrays in (operands, expected))
    check(f'"{name}"({listed}) : ({given}) -> ({made})', operands, expected)


ORDERS = {"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
EQUALITIES = {"eq": np.equal, "ne": np.not_equal}


def test_every_comparison_of_integers():
    expected = {name: relation(A, B) for name, relation in EQUALITIES.items()}
    for (sign, pair), name in product({"s": (A, B), "u": (U, V)}.items(), ORDERS):
        expected[sign + name] = ORDERS[name](*pair)
    for predicate, wanted in expected.items():
        check(f"arith.cmpi {predicate}, %a0, %a1 : i8", [A, B], [wanted])


def test_every_comparison_of_floats():
    unordered = np.isnan(X) | np.isnan(Y)
    expected = {"ord": ~unordered, "uno": unordered, "true": unordered | True}
    expected["false"] = ~expected["true"]
    for name, relation in (ORDERS | EQUALITIES).items():
        expected[f"o{name}"] = relation(X, Y) & ~unordered
        expected[f"u{name}"] = relation(X, Y) | unordered
    for predicate, wanted in expected.items():
        check(f"arith.cmpf {predicate}, %a0, %a1 : f32", [X, Y], [wanted])


@pytest.mark.parametrize("name", ["sitofp", "uitofp"])
def test_a_large_integer_is_rounded_once(name):
    text = f"func.func @f(%a: i64) -> f32 {{ %r = arith.{name} %a : i64 to f32\nreturn %r : f32 }}"
    kernel = planner.loads(text, target="memref")
    just_past_halfway = 2**60 + 2**36 + 1
    assert Interpreter(kernel).run(kernel.functions[0], [just_past_halfway]) == [2.0**60 + 2**37]


def test_a_constant_keeps_its_bits():
    text = """func.func @f() -> i32 {
      %nan = arith.constant 0x7F800001 : f32
      %bits = arith.bitcast %nan : f32 to i32
      return %bits : i32 }"""
    kernel = planner.loads(text, target="memref")
    assert Interpreter(kernel).run(kernel.functions[0], []) == [0x7F800001]


def test_every_op_has_a_case():
    tested = {name.partition(".")[2] for name in CASES} | {"cmpi", "cmpf", "constant"}
    assert {*arith._INTEGER, *arith._FLOAT, *arith._SPECIAL} == tested
