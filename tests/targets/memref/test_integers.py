"""Integer code that LLVM 19 lacks, or on which a CPU traps."""

import numpy as np
import pytest

import planner
from tests.targets.memref.native import needs_mlir, run_natively
from tests.targets.memref.ttir import Kernel


def simulated(emitted, inputs):
    return planner.run(planner.loads(emitted, target="memref"), inputs).outputs


@pytest.fixture(params=[simulated, pytest.param(run_natively, marks=needs_mlir)])
def run(request):
    def emitted_code(kernel, *arguments):
        inputs = {f"arg{at}": np.array(value) for at, value in enumerate(arguments)}
        emitted = planner.plan(planner.loads(str(kernel), target="memref")).emit()
        return request.param(emitted, {**inputs, "grid": 1})

    return emitted_code


QUOTIENTS = {
    **{"divsi": [3, 3], "divui": [3, 3], "remsi": [1, 0], "remui": [1, 0]},
    **{"ceildivsi": [4, 3], "ceildivui": [4, 3], "floordivsi": [3, 3]},
}


@pytest.mark.parametrize("is_fused", [True, False])
@pytest.mark.parametrize("bits", [8, 32, 64])
def test_a_division_does_not_trap_in_a_lane_that_is_dropped(run, bits, is_fused):
    k, dtype = Kernel(a=f"*i{bits}", b=f"*i{bits}", out=f"*i{bits}"), f"int{bits}"
    lanes = k.range(4)
    a, b = k.load(k.a + lanes), k.load(k.b + lanes)
    for row, name in enumerate(QUOTIENTS):
        kept = k.where(b > k.number(0, a.element), a.binary(name, b), b)
        for _ in range(1 if is_fused else 2):
            k.store(k.out + (lanes + 4 * row), kept)
    dividends, divisors = [7, 9, 5, np.iinfo(dtype).min], [2, 3, 0, -1]
    out = run(k, *(np.array(x, dtype) for x in (dividends, divisors, [0] * 28)))["arg2"]
    assert out.reshape(7, 4).tolist() == [[*row, 0, -1] for row in QUOTIENTS.values()]


@pytest.mark.parametrize("name", ["remsi", "divsi"])
def test_an_offset_may_be_divided_by_a_length_of_zero(run, name):
    k = Kernel(x="*i32", out="*i32", n="i32")
    rows, columns = k.grid(16, 16)
    first = (k.range(16) + k.program()).binary(name, k.n)[:, None] * 16
    k.store(k.out + (rows * 16 + columns), k.load(k.x + (first + columns), columns < k.n, 5))
    zeros = np.zeros(256, np.int32)
    assert run(k, zeros, zeros, np.int32(0))["arg1"].tolist() == [5] * 256


def test_a_division_does_not_trap_in_a_map(run):
    k = Kernel(x="*i64")
    at = k.x + k.range(4)
    mapped = k.op(
        f""""tt.map_elementwise"({k.load(at)}) <{{pack = 1 : i32}}> ({{
        ^bb0(%b: i64):
          %zero = arith.constant 0 : i64
          %twelve = arith.constant 12 : i64
          %quotient = arith.divsi %twelve, %b : i64
          %is_zero = arith.cmpi eq, %b, %zero : i64
          %kept = arith.select %is_zero, %zero, %quotient : i64
          tt.map_elementwise.return %kept : i64
        }}) : (tensor<4xi64>) -> tensor<4xi64>""",
        [4],
        "i64",
    )
    k.store(at, mapped)
    assert run(k, np.array([3, 0, -1, 5]))["arg0"].tolist() == [4, 0, -12, 2]


@pytest.mark.parametrize("is_fused", [True, False])
@pytest.mark.parametrize("bits", [8, 64])
def test_an_integer_power(run, bits, is_fused):
    k, dtype = Kernel(a=f"*i{bits}", b=f"*i{bits}"), f"int{bits}"
    at = k.a + k.range(8)
    a, b = k.load(at), k.load(k.b + k.range(8))
    powers = k.op(f"math.ipowi {a}, {b} : {a.type}", a.shape, a.element)
    for _ in range(1 if is_fused else 2):
        k.store(at, powers)
    bases, exponents = [3, -2, 0, 1, -1, -1, 5, 2], [4, 7, 0, -3, -3, -2, -1, 100]
    out = run(k, np.array(bases, dtype), np.array(exponents, dtype))["arg0"]
    assert out.tolist() == [81, -128, 1, 1, -1, 1, 0, 0]


@pytest.mark.parametrize("bits", [8, 32, 64])
def test_a_float_has_a_power_of_any_width(run, bits):
    k, dtype = Kernel(x="*f32", n=f"*i{bits}"), f"int{bits}"
    at = k.x + k.range(4)
    x, n = k.load(at), k.load(k.n + k.range(4))
    k.store(at, k.op(f"math.fpowi {x}, {n} : {x.type}, {n.type}", x.shape, "f32"))
    exponents = np.array([3, -2, 0, np.iinfo(dtype).max], dtype)
    out = run(k, np.array([-1.5, -2, 0, -1], np.float32), exponents)["arg0"]
    assert out.tolist() == [-3.375, 0.25, 1, -1]


@pytest.mark.parametrize(
    ("kind", "element"), [("or", "i1"), ("xor", "i1"), ("exch", "i1"), ("fadd", "f8E5M2")]
)
def test_an_atomic_that_is_too_narrow_for_llvm_is_refused(kind, element):
    k = Kernel(x=f"*{element}")
    types = f"({k.x.type}, {element}) -> {element}"
    k.op(f"tt.atomic_rmw {kind}, acq_rel, gpu, %x, {k.load(k.x)} : {types}", (), element)
    with pytest.raises(planner.InputError, match=f"atomic cannot be lowered for {element}"):
        planner.plan(planner.loads(str(k), target="memref"))


@pytest.mark.parametrize("bits", [8, 64])
def test_an_unsigned_loop_passes_the_largest_signed_number(run, bits):
    type_, dtype = f"i{bits}", f"int{bits}"
    text = f"""tt.func public @f(%out: !tt.ptr<{type_}>, %lower: {type_}, %upper: {type_}) {{
      %one = arith.constant 1 : i32
      %step = arith.constant 2 : {type_}
      %end = scf.for unsigned %i = %lower to %upper step %step iter_args(%at = %out)
          -> (!tt.ptr<{type_}>) : {type_} {{
        tt.store %at, %i : !tt.ptr<{type_}>
        %next = tt.addptr %at, %one : !tt.ptr<{type_}>, i32
        scf.yield %next : !tt.ptr<{type_}>
      }}
      tt.return
    }}"""
    limits, zeros = np.iinfo(dtype), np.zeros(4, dtype)
    low, high = np.array([limits.max - 2, limits.min + 2], dtype)
    counters = [limits.max - 2, limits.max, limits.min + 1, 0]
    inputs = {"arg0": zeros, "arg1": low, "arg2": high, "grid": 1}
    assert simulated(text, inputs)["arg0"].tolist() == counters
    assert run(text, zeros, low, high)["arg0"].tolist() == counters
    assert run(text, zeros, high, low)["arg0"].tolist() == [0] * 4
