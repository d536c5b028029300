"""What Triton 3.9 writes: barriers, descriptors, addresses, fp8, libdevice and flat indices."""

import math
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import planner
from planner.ir.dialects import libdevice
from planner.targets.memref.check.llvm import PASSES
from tests.targets.memref.native import needs_mlir, optimize
from tests.targets.memref.ttir import Kernel

CASES = Path(__file__).with_name("cases")
LOWERINGS = {
    "barrier": ["strided"] * 2,
    "descriptor": ["strided"] * 2,
    "descriptor-argument": ["strided"] * 2,
    "flat-index-with-program-id": ["slices", "strided"],
    "is-nan": ["strided"] * 2,
    "masked-copy": ["strided"] * 2,
    "spin-lock": ["atomic", "strided", "strided", "atomic"],
    "table-of-addresses": ["scalar", "strided", "strided"],
    "to-fp8": ["strided"] * 2,
}
SIDES = ["emitted", pytest.param("native", marks=needs_mlir)]


def case(name):
    return planner.load(CASES / f"{name}.mlir", target="memref")


def run(side, kernel, *arguments):
    inputs = {f"arg{position}": value for position, value in enumerate(arguments)}
    if side == "emitted":
        kernel = planner.loads(planner.plan(kernel).emit(), target="memref")
    return planner.run(kernel, inputs, native=side == "native").outputs


@pytest.mark.parametrize("name", LOWERINGS)
def test_each_case_plans_and_verifies(name):
    plan = planner.plan(case(name))
    assert [step.lowering for step in plan.functions[0].steps] == LOWERINGS[name]
    assert not planner.verify(plan).warnings


def test_a_descriptor_kernel_says_that_it_went_to_spyre():
    (warning,) = planner.load(CASES / "descriptor.mlir").warnings
    assert "--target memref" in warning.hint
    assert not planner.load(CASES / "descriptor.mlir", target="spyre").warnings


@pytest.mark.parametrize("side", SIDES)
def test_a_descriptor_argument_is_a_base_extents_and_strides(side):
    after = run(side, case("descriptor-argument"), np.zeros((4, 8), np.float32), 3, 5, 8, 1)
    assert np.array_equal(after["arg0"], np.pad(np.ones((3, 5)), ((0, 1), (0, 3))))


@pytest.mark.parametrize("side", ["source", *SIDES])
def test_a_table_holds_the_address_of_an_argument(side):
    data, second_argument = np.arange(64, dtype=np.float32), 2 << 40
    after = run(side, case("table-of-addresses"), np.array([second_argument + 128]), data)
    assert np.array_equal(after["arg1"], np.tile(data[32:], 2))


@needs_mlir
def test_atomics_run_and_local_buffers_are_freed():
    k = Kernel(x="*i32", y="*i32")
    at, value = k.x + k.range(4), k.range(4) + 1
    types = f"({at.type}, {value.type}, {value.type}) -> {value.type}"
    old = k.op(f"tt.atomic_cas acq_rel, gpu, {at}, {value}, {value * 10} : {types}", [4], "i32")
    types = f"({at.type}, {value.type}) -> {value.type}"
    k.op(f"tt.atomic_rmw xor, acq_rel, gpu, {k.y + k.range(4)}, {old} : {types}", [4], "i32")
    kernel = planner.loads(str(k))
    after = run("native", kernel, np.array([1, 7, 3, 0], np.int32), np.full(4, 6, np.int32))
    assert (after["arg0"].tolist(), after["arg1"].tolist()) == ([10, 7, 30, 0], [7, 1, 5, 6])
    lowered = optimize(planner.plan(kernel).emit(), *PASSES)
    assert lowered.count("call @free") == lowered.count("call @malloc") > 0


@pytest.mark.parametrize("divisor", [64, 96, 300, 768])
@pytest.mark.parametrize("is_masked", [False, True])
def test_a_flat_index_is_runs(divisor, is_masked):
    k = Kernel(x="*f32", y="*f32", n="i32")
    i = k.program() * 256 + k.range(256)
    mask = [i < k.n] if is_masked else []
    offsets = i % divisor + i // divisor % 3 * 5000 + i // (3 * divisor) * 1000
    k.store(k.y + i, k.load(k.x + offsets, *mask), *mask)
    plan = planner.plan(planner.loads(str(k)), forbid=["gather"])
    assert plan.functions[0].steps[0].lowering in ("strided", "slices")
    planner.verify(plan)


FP8 = {
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
}


@pytest.mark.parametrize(
    ("side", "name"),
    [*(("emitted", name) for name in FP8), pytest.param("native", "f8E4M3FN", marks=needs_mlir)],
)
def test_fp8_casts_agree_with_ml_dtypes(side, name):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    k = Kernel(x="*f16", small=f"*{name}", y="*f32")
    i = k.range(halves.size)
    small = k.load(k.x + i).cast("arith.truncf", name)
    k.store(k.small + i, small)
    k.store(k.y + i, small.cast("tt.fp_to_fp", "f32"))
    outputs = np.zeros(halves.size, np.uint8), np.zeros(halves.size, np.float32)
    after = run(side, planner.loads(str(k)), halves, *outputs)
    with np.errstate(all="ignore"):
        expected = halves.astype(np.float32).astype(FP8[name]).astype(np.float32)
    np.testing.assert_array_equal(after["arg1"].view(FP8[name]).astype(np.float32), expected)
    np.testing.assert_array_equal(after["arg2"], expected)


LETTERS = {"f": "f32", "d": "f64", "i": "i32", "l": "i64"}
DTYPES = {"f": np.float32, "d": np.float64, "i": np.int32, "l": np.int64}
FLOATS = [0.25, -0.75, 1e-6, 0.999, 1, -1, 0, 1.5, 2.5, -3.25, 30, 80, 3e9, np.inf, -np.inf, np.nan]


def library_kernel(symbols):
    """Row n of the buffer of its result's type gets the n-th function of the first rows."""
    k = Kernel(**{f"{side}{a}": f"*{type_}" for side in "xy" for a, type_ in LETTERS.items()})
    i = k.range(16)
    for row, (symbol, signature) in enumerate(symbols):
        *letters, result = signature
        operands = [k.load(getattr(k, f"x{a}") + (i + 16 * n)) for n, a in enumerate(letters)]
        names, types = (", ".join(getattr(v, key) for v in operands) for key in ("name", "type"))
        text = f'tt.extern_elementwise {names} {{symbol = "__nv_{symbol}"}} : ({types})'
        value = k.op(f"{text} -> tensor<16x{LETTERS[result]}>", [16], LETTERS[result])
        k.store(getattr(k, f"y{result}") + (i + 16 * row), value)
    return planner.loads(str(k))


def library_inputs(count):
    floats = np.concatenate([np.roll(FLOATS, 3 * row) for row in range(4)])
    integers = np.tile([0, 1, 2, 3, 4, 5, 8, 6], 8)
    given = [(floats if a in "fd" else integers).astype(dtype) for a, dtype in DTYPES.items()]
    return [*given, *(np.zeros(16 * count, dtype) for dtype in DTYPES.values())]


@pytest.mark.parametrize("side", SIDES)
def test_libdevice_is_lowered_to_what_scipy_computes(side):
    symbols = [key for key in libdevice._SYMBOLS if "d" not in key[1]]
    kernel, inputs = library_kernel(symbols), library_inputs(len(symbols))
    expected, found = run("source", kernel, *inputs), run(side, kernel, *inputs)
    wrong = []
    for row, (symbol, signature) in enumerate(symbols):
        key, lanes = f"arg{4 + list(LETTERS).index(signature[-1])}", slice(16 * row, 16 * row + 16)
        if not np.allclose(found[key][lanes], expected[key][lanes], 2e-7, 0, equal_nan=True):
            wrong.append(f"{symbol}: {found[key][lanes]}, not {expected[key][lanes]}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize(
    ("symbol", "expected"),
    [
        ("erfcf", math.erfc(0.25)),
        ("lgammaf", math.lgamma(0.25)),
        ("tgammaf", math.gamma(0.25)),
        ("exp10f", 10**0.25),
        ("sinpif", math.sqrt(0.5)),
        ("normcdff", (1 + math.erf(0.25 / math.sqrt(2))) / 2),
        ("erfinvf", 0.2253120550121781),
        ("logbf", -2),
    ],
)
def test_libdevice_gives_known_values(symbol, expected):
    after = run("emitted", library_kernel([(symbol, "ff")]), *library_inputs(1))
    assert after["arg4"][0] == pytest.approx(expected, rel=2e-7)


TINY, LARGEST = 2.0**-149, float(np.finfo(np.float32).max)
# Operands, and then the result rounded down, up and towards zero.
DIRECTED = {
    "fadd": [
        ((1, 1e-30), (1, 1 + 2**-23, 1)),
        ((-1, 1e-30), (-1, -1 + 2**-24, -1 + 2**-24)),
        ((LARGEST, LARGEST), (LARGEST, np.inf, LARGEST)),
        ((np.inf, 1), (np.inf,) * 3),
    ],
    "fsub": [((3, 3), (-0.0, 0.0, 0.0)), ((1, 1e-30), (1 - 2**-24, 1, 1 - 2**-24))],
    "fmul": [((-TINY, 0.25), (-TINY, -0.0, -0.0)), ((TINY, 0.75), (0.0, TINY, 0.0))],
    "fdiv": [((1, 3), (11184810 / 2**25, 11184811 / 2**25, 11184810 / 2**25))],
    "fsqrt": [((4,), (2, 2, 2)), ((2,), (11863283 / 2**23, 11863284 / 2**23, 11863283 / 2**23))],
    "fmaf": [((1 + 2**-23, 1 + 2**-23, -(2**-22)), (1, 1 + 2**-23, 1))],
}


@pytest.mark.parametrize("side", ["source", "emitted"])
@pytest.mark.parametrize("name", DIRECTED)
def test_directed_roundings_give_known_values(side, name):
    operands, expected = (np.array(x, np.float32).T for x in zip(*DIRECTED[name], strict=True))
    signature, (count, cases) = "f" * (len(operands) + 1), operands.shape
    kernel = library_kernel([(f"{name}_{mode}", signature) for mode in ("rd", "ru", "rz")])
    inputs = library_inputs(3)
    inputs[0].reshape(4, 16)[:count, :cases] = operands
    found = run(side, kernel, *inputs)["arg4"].reshape(3, 16)[:, :cases]
    assert found.view(np.uint32).tolist() == expected.view(np.uint32).tolist()


@pytest.mark.parametrize("side", SIDES)
def test_a_cast_towards_zero_drops_the_low_bits(side):
    k = Kernel(x="*f32", y="*bf16")
    x = k.load(k.x + k.range(16))
    k.store(k.y + k.range(16), x.to(f"tt.fp_to_fp {x}, rounding = rtz", [16], "bf16"))
    data = np.array([*FLOATS[:-2], -0.999, LARGEST], np.float32)
    after = run(side, planner.loads(str(k)), data, np.zeros(16, np.uint16))
    assert after["arg1"].tolist() == (data.view(np.uint32) >> 16).tolist()
