"""The ops and operands that came after August, against NumPy: in the source, and as emitted."""

import ml_dtypes
import numpy as np
import pytest

import planner
from planner.errors import InputError, NoPlanError
from tests.targets.ascend.kernels import checked, instructions, kernel

DTYPES = {
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32)},
    **{f"si{bits}": f"int{bits}" for bits in (8, 16, 32)},
    "f16": np.float16,
    "f32": np.float32,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
}
NAMES = {np.dtype(dtype): name for name, dtype in DTYPES.items()}
LANES = (8, 64, 256)


def drawn(element, lanes, seed=0):
    random, dtype = np.random.default_rng(seed), np.dtype(DTYPES[element])
    if "i" in element:
        return random.integers(256, size=lanes * dtype.itemsize, dtype=np.uint8).view(dtype)
    return random.uniform(-200, 200, lanes).astype(dtype)


def vector(array):
    return f"<{len(array)}x{NAMES[array.dtype]}>"


def assert_computes(body, inputs, expected, active=0):
    """`body` makes `%r0`, `%r1`, ... of `%v0`, `%v1`, ... and of `%m`, on the first lanes."""
    arrays = [*inputs, *map(np.zeros_like, expected)]
    pointers = [f"*{NAMES[array.dtype]}" for array in arrays]
    lines = [f"%m = create_mask %n : index -> <{len(expected[0])}xpred>"]
    lines += [
        f"%v{n} = vload %p{n}[%c0] : {pointers[n]} -> {vector(x)}" for n, x in enumerate(inputs)
    ]
    lines.append(body)
    for n, array in enumerate(expected):
        at = len(inputs) + n
        lines.append(f"vstore %r{n}, %p{at}[%c0] : {vector(array)}, {pointers[at]}")
    arguments = ", ".join(f"%p{n}: {pointer}" for n, pointer in enumerate(pointers))
    source = kernel(f"{arguments}, %n: index", "\n".join(lines))
    given = {f"arg{n}": array for n, array in enumerate([*arrays, np.int64(active)])}
    for program in (source, planner.loads(planner.plan(source).emit())):
        outputs = planner.run(program, given).outputs
        for n, array in enumerate(expected, len(inputs)):
            np.testing.assert_array_equal(outputs[f"arg{n}"].view(np.uint8), array.view(np.uint8))


def masked(array, active):
    return np.where(np.arange(len(array)) < active, array, np.zeros_like(array))


@pytest.mark.parametrize("lanes", LANES)
@pytest.mark.parametrize(("whole", "half"), [("f32", "bf16"), ("ui32", "ui16"), ("f16", "ui8")])
def test_unzip_and_zip_part_and_join_the_halves_of_each_lane(whole, half, lanes):
    data = drawn(whole, lanes)
    low, high = (data.view(DTYPES[half])[first::2].copy() for first in (0, 1))
    halves = f"{vector(low)}, {vector(high)}"
    assert_computes(f"%r0, %r1 = vunzip %v0 : {vector(data)} -> {halves}", [data], [low, high])
    assert_computes(f"%r0 = vzip %v0, %v1 : {halves} -> {vector(data)}", [low, high], [data])


@pytest.mark.parametrize("lanes", LANES)
@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_deinterleave_extf_widens_the_even_and_the_odd_lanes(element, lanes):
    data = drawn(element, lanes)
    even, odd = (data[first::2].astype(np.float32) for first in (0, 1))
    types = f"{vector(data)} -> {vector(even)}, {vector(odd)}"
    assert_computes(f"%r0, %r1 = pto.vmi.deinterleave_extf %v0 : {types}", [data], [even, odd])


def test_vsubc_and_vsubcs_subtract_96_bit_numbers():
    words = [drawn("ui32", 128, seed) for seed in range(6)]
    for low, high in ((0, 3), (1, 4)):  # Equal words show what comes of the carry alone.
        words[high][low::2] = words[low][low::2]
    a, b = (
        sum(word.astype(object) << 32 * n for n, word in enumerate(side))
        for side in (words[:3], words[3:])
    )
    expected = [masked(((a - b) >> 32 * n & 0xFFFFFFFF).astype(np.uint32), 99) for n in range(3)]
    v, m = "<128xui32>", "<128xpred>"
    body = f"""%r0, %k0 = vsubc %v0, %v3, %m : {v}, {v}, {m} -> {v}, {m}
      %r1, %k1 = vsubcs %v1, %v4, %k0, %m : {v}, {v}, {m}, {m} -> {v}, {m}
      %r2, %k2 = vsubcs %v2, %v5, %k1, %m : {v}, {v}, {m}, {m} -> {v}, {m}"""
    assert_computes(body, words, expected, active=99)


CONVERSIONS = [
    *(("vcvt", half, byte) for half in ("f16", "bf16") for byte in ("f8E4M3FN", "f8E5M2")),
    ("vcvt", "f16", "bf16"),
    ("vcvt", "f8E4M3FN", "f16"),
    ("vcvt", "f8E5M2", "bf16"),
    ("vcvt", "bf16", "f16"),
    ("extf", "f16", "f32"),
    ("truncf", "f32", "f8E4M3FN"),
    ("fptosi", "f32", "si32"),
    ("sitofp", "si32", "f32"),
    ("extsi", "si8", "si32"),
    ("extui", "ui8", "ui16"),
    ("trunci", "ui32", "ui8"),
    ("trunci", "si32", "si8"),
]


@pytest.mark.parametrize(("name", "source", "result"), CONVERSIONS)
def test_a_conversion_rounds_once_and_zeroes_inactive_lanes(name, source, result):
    data = drawn(source, 256)
    exact = data.astype(np.int64 if "i" in source else np.float64)
    converted = (np.rint(exact) if name == "fptosi" else exact).astype(DTYPES[result])
    first, second = vector(data), vector(converted)
    body = f"%r0 = pto.vmi.{name} %v0, %m : {first}, <256xpred> -> {second}"
    body += f"\n%r1 = pto.vmi.{name} %v0 : {first} -> {second}"
    assert_computes(body, [data], [masked(converted, 77), converted], active=77)


def test_si16_to_ui32_clamps_at_zero():
    data = drawn("si16", 128)
    expected = np.maximum(data, 0).astype(np.uint32)
    assert_computes("%r0 = vcvt %v0 : <128xsi16> -> <128xui32>", [data], [expected])


def test_a_masked_conversion_stays_in_the_loop_that_changes_its_mask():
    source = kernel(
        "%x: *f16, %y: *f32",
        """%v = vload %x[%c0] : *f16 -> <128xf16>
        scf.for %i = %c0 to %c512 step %c128 {
          %count = arith.divui %i, %c8 : index
          %m = create_mask %count : index -> <128xpred>
          %w = vcvt %v, %m : <128xf16>, <128xpred> -> <128xf32>
          vstore %w, %y[%i] : <128xf32>, *f32
        }""",
    )
    assert "vsel" not in instructions(checked(source).emit())


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("andi", np.bitwise_and),
        ("ori", np.bitwise_or),
        ("xori", np.bitwise_xor),
        ("not", np.invert),
    ],
)
def test_legacy_logic_takes_a_mask(name, function):
    inputs = [drawn("ui16", 256, seed) for seed in range(function.nin)]
    operands = "".join(f"%v{n}, " for n in range(function.nin))
    types = "<256xui16>, " * function.nin
    body = f"%r0 = pto.vmi.{name} {operands}%m : {types}<256xpred> -> <256xui16>"
    assert_computes(body, inputs, [masked(function(*inputs), 130)], active=130)


@pytest.mark.parametrize("index", ["ui16", "ui32"])
@pytest.mark.parametrize(("byte", "result"), [("ui8", "ui16"), ("si8", "si16")])
def test_a_gather_zero_extends_bytes_whatever_their_sign(byte, result, index):
    table, indices = drawn(byte, 256), drawn(index, 256, 1) % 256
    found = masked(table.view(np.uint8)[indices].astype(DTYPES[result]), 200)
    body = f"%r0 = vgather %p0, %v1, %m : *{byte}, {vector(indices)}, <256xpred> -> {vector(found)}"
    assert_computes(body, [table, indices], [found], active=200)


@pytest.mark.parametrize("element", ["si16", "si32"])
def test_integer_division_rounds_towards_zero(element):
    a, b = drawn(element, 128), drawn(element, 128, 1) >> 9 | 1
    quotient = (np.sign(a) * np.sign(b) * (abs(a.astype(np.int64)) // abs(b))).astype(a.dtype)
    v = vector(a)
    assert_computes(f"%r0 = vdiv %v0, %v1 : {v}, {v} -> {v}", [a, b], [quotient])


def test_a_stride_load_needs_no_repeat_stride():
    data = drawn("f32", 256)
    body = """%three = arith.constant 3 : i16
      %r0 = pto.vmi.stride_load %p0[%c8], %three, %m : *f32, index, i16, <64xpred> -> <64xf32>"""
    assert_computes(body, [data], [masked(data.reshape(-1, 8)[1:25:3].ravel(), 40)], active=40)


PRECISE = "{precisionType = #pto<div_precision high_precision>}"


@pytest.mark.parametrize(
    ("element", "op", "error", "words"),
    [
        ("ui32", "%r = vdiv %v, %v : V, V -> V", NoPlanError, "si16 or si32"),
        ("f16", f"%r = vdiv %v, %v {PRECISE} : V, V -> V", NoPlanError, "only f32"),
        ("f32", '%r = vdiv %v, %v {precisionType = "fast"} : V, V -> V', InputError, "fast"),
        ("f32", "%r = vzip %v, %v : V, V -> V", InputError, "cannot pair"),
        ("f32", "%r, %s = vunzip %v : V -> <64xui8>, <64xui8>", InputError, "cannot pair"),
    ],
)
def test_what_ptoas_lacks_is_refused(element, op, error, words):
    type_ = f"<64x{element}>"
    with pytest.raises(error, match=words):
        planner.plan(kernel(f"%v: {type_}", op.replace("V", type_)))
