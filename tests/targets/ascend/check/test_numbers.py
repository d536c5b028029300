import ml_dtypes
import numpy as np
import pytest

from planner.targets.ascend.check.numbers import ELEMENTS

NAN, INF = np.nan, np.inf


@pytest.fixture(autouse=True)
def _quietly():
    with np.errstate(all="ignore"):
        yield


def convert(name, numbers, rounding="R", saturate=False):
    element = ELEMENTS[name]
    return element.decode(element.encode(np.array(numbers)[:, None], rounding, saturate))[:, 0]


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("f16", np.float16),
        ("bf16", ml_dtypes.bfloat16),
        ("f8E4M3FN", ml_dtypes.float8_e4m3fn),
        ("f8E5M2", ml_dtypes.float8_e5m2),
        ("f4E2M1x2", ml_dtypes.float4_e2m1fn),
    ],
)
def test_nearest_even_agrees_with_ml_dtypes(name, dtype):
    largest = float(ml_dtypes.finfo(dtype).max)
    numbers = (np.arange(1 << 20, dtype=np.uint32)[::4] << 12).view(np.float32)
    numbers = numbers[abs(numbers) <= largest]
    got = convert(name, numbers.astype(float), saturate=True)
    np.testing.assert_array_equal(got, numbers.astype(dtype).astype(float))


@pytest.mark.parametrize(
    ("rounding", "expected"),
    [
        ("R", [2, 4, -2, 2, -3]),
        ("A", [3, 4, -3, 2, -3]),
        ("F", [2, 3, -3, 2, -3]),
        ("C", [3, 4, -2, 3, -2]),
        ("Z", [2, 3, -2, 2, -2]),
        ("O", [3, 3, -3, 3, -3]),
    ],
)
def test_every_rounding_mode_in_every_kind_of_format(rounding, expected):
    numbers = np.array([2.5, 3.5, -2.5, 2.25, -2.75])
    assert convert("si16", numbers, rounding).tolist() == expected
    for name, whole_from in (("f16", 1024), ("bf16", 128), ("f32", 1 << 23)):
        shift = np.sign(numbers) * whole_from
        assert (convert(name, numbers + shift, rounding) - shift).tolist() == expected


@pytest.mark.parametrize(
    ("name", "saturated", "plain"),
    [
        ("f16", [65504, -65504, 0], [INF, -INF, NAN]),
        ("f8E4M3FN", [448, -448, 0], [NAN, NAN, NAN]),
        ("f8E5M2", [57344, -57344, 0], [INF, -INF, NAN]),
        ("hif8", [32768, -32768, 0], [INF, -INF, NAN]),
        ("f4E2M1x2", [6, -6, 0], [6, -6, 0]),
        ("f4E1M2x2", [1.75, -1.75, 0], [1.75, -1.75, 0]),
        ("si16", [32767, -32768, 0], [100_000 - 131_072, -32768, 0]),
        ("ui8", [255, 0, 0], [100_000 % 256, 0, 0]),
    ],
)
def test_overflow_and_nan(name, saturated, plain):
    np.testing.assert_array_equal(convert(name, [1e5, -INF, NAN], saturate=True), saturated)
    np.testing.assert_array_equal(convert(name, [1e5, -INF, NAN]), plain)


def test_hif8_codes():
    hif8, codes = ELEMENTS["hif8"], np.arange(256, dtype=np.uint8)[:, None]
    values = hif8.decode(codes)
    known = {0: 0, 1: 2.0**-22, 0x08: 1, 0x0C: 1.5, 0x10: 2, 0x18: 0.5, 0x6E: 32768, 0xEF: -INF}
    assert {code: values[code, 0] for code in known} == known
    np.testing.assert_array_equal(hif8.encode(values, "A"), codes)
    assert hif8.encode(np.array([[-1e-30]]), "A") == 0
