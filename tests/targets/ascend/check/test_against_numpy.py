"""The shipped kernels and those after bug reports compute what NumPy does, as written and emitted.

Each function below is named for a kernel. It gives the arguments, what some of them must hold
afterwards, by position, and the relative tolerance.
"""

import ml_dtypes
import numpy as np
import pytest

import planner
from tests.folders import MODELS, REPORTS

BF16, FP8 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn


def normal(*shape, dtype, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(dtype)


def fp4_dequant(rows=32):
    packed = np.random.default_rng(0).integers(256, size=(rows, 128), dtype=np.uint8)
    scales = normal(rows, 8, dtype=BF16)
    x = np.dstack([packed & 15, packed >> 4]).reshape(rows, 256).view(ml_dtypes.float4_e2m1fn)
    out = x.astype(BF16) * scales.repeat(32, axis=1)
    return [packed, scales, np.zeros_like(out)], {2: out}, 0


def fp8_dequant():
    codes, scales = normal(16, 256, dtype=FP8), normal(16, 8, dtype=np.float32)
    out = (codes.astype(np.float32) * scales.repeat(32, axis=1)).astype(np.float16)
    return [codes, scales, np.zeros_like(out)], {2: out}, 0


def mx_quant():
    x = (normal(128, 32, dtype=float) * 4.0 ** np.arange(-32, 32, 0.5)[:, None]).astype(BF16)
    x[5] = 0
    with np.errstate(divide="ignore"):
        exponents = np.floor(np.log2(abs(x.astype(float)).max(axis=1, keepdims=True))) - 8
    exponents = exponents.clip(-127)
    codes = (x.astype(float) / 2**exponents).clip(-448, 448).astype(FP8)
    scales = (exponents + 127).astype(np.uint8)
    return [x, np.zeros_like(codes), np.zeros_like(scales)], {1: codes, 2: scales}, 0


def rmsnorm():
    x, weights = normal(3, 512, dtype=BF16), normal(512, dtype=BF16)
    wide = x.astype(float)
    out = wide / np.sqrt((wide**2).mean(axis=1, keepdims=True) + 1e-6) * weights.astype(float)
    return [x, weights, np.zeros_like(x), np.int64(3)], {2: out}, 2**-8


def softmax():
    scores, out = normal(3, 256, dtype=np.float16), np.full((3, 256), 7.0)
    before = out.astype(np.float16)
    weights = np.exp(scores[:, :201].astype(float))
    out[:, :201] = weights / weights.sum(axis=1, keepdims=True)
    return [scores, before, np.int64(3), np.int64(201)], {1: out}, 2**-10


def rope():
    x, angles = normal(3, 256, dtype=np.float16), normal(3, 128, dtype=np.float32)
    cos, sin, even, odd = np.cos(angles), np.sin(angles), x[:, 0::2], x[:, 1::2]
    out = np.dstack([even * cos - odd * sin, even * sin + odd * cos]).reshape(3, 256)
    return [x, cos, sin, np.zeros_like(x), np.int64(3)], {3: out.astype(np.float16)}, 0


def column_sums():
    """Small whole numbers, so that the order of the sum does not matter."""
    x = np.random.default_rng(0).integers(-99, 100, size=16 + 64 * 256).astype(BF16)
    means = x[16:].astype(float).reshape(64, 256).mean(axis=0)
    return [x, np.zeros(256, np.float32), np.int64(16), np.bool_(True)], {1: means}, 0


def scale_rows():
    x, scales = normal(32, 128, dtype=np.float16), normal(32, 8, dtype=np.float32)
    out = (x * scales.repeat(16, axis=1)).astype(np.float16)
    return [x, scales, np.zeros_like(x)], {2: out}, 0


def only_row_one(rows):
    """A buffer of sevens, before and after a kernel that is told to write row 1 alone."""
    before = np.full_like(rows, 7)
    after = before.copy()
    after[1] = rows[1]
    return before, after


def e2b_fp4_dequant():
    return fp4_dequant(rows=112)


def fp8_round_trip():
    x = normal(3, 256, dtype=np.float32)
    down, up = (normal(3, 8, dtype=np.float32, seed=seed) for seed in (0, 1))
    small = (x * down.repeat(32, axis=1)).astype(FP8)
    before, after = only_row_one(small.astype(np.float32) * up.repeat(32, axis=1))
    return [x, down, up, before, np.int64(1)], {3: after}, 0


def group_max_then_widen():
    x = normal(3, 8, 32, dtype=np.float16)
    before, after = only_row_one(x.max(axis=2).astype(np.float32))
    return [x, before, np.int64(1)], {1: after}, 0


def half_register_fp8_widen():
    codes, scales = normal(3, 128, dtype=FP8), normal(128, dtype=np.float32)
    out = codes.astype(np.float32) * scales
    return [codes, scales, np.zeros_like(out), np.int64(3)], {2: out}, 0


def half_register_index_ramp():
    x = normal(3, 64, dtype=np.float16)
    before, after = only_row_one(x + np.arange(3, 67, dtype=np.float16))
    return [x, before, np.int64(1)], {1: after}, 0


def masked_abs_zeroes_tail():
    x = normal(3, 128, dtype=np.float32)
    before, after = only_row_one(np.where(np.arange(128) < 100, abs(x), 0))
    return [x, before, np.int64(1)], {1: after}, 0


def packed_scales_quantize_fp8():
    x, scales = normal(3, 256, dtype=BF16), normal(3, 8, dtype=BF16)
    out = (x * scales.repeat(32, axis=1)).astype(np.float32).astype(FP8)
    return [x, scales, np.zeros_like(out), np.int64(3)], {2: out}, 0


def row_sums_packed_store():
    x = np.random.default_rng(0).integers(-99, 100, size=(16, 64)).astype(np.float32)
    before = np.full(16, 7, np.float32)
    return [x, before, np.int64(11)], {1: np.append(x[:11].sum(axis=1), before[11:])}, 0


def sixteen_group_scales():
    x, scales = normal(3, 256, dtype=BF16), normal(3, 16, dtype=BF16)
    before, after = only_row_one(x * scales.repeat(16, axis=1))
    return [x, scales, before, np.int64(1)], {2: after}, 0


@pytest.mark.parametrize(
    "path", sorted([*(MODELS / "ascend").iterdir(), *REPORTS.iterdir()]), ids=lambda path: path.stem
)
def test_a_kernel_computes_what_numpy_does(path):
    arguments, expected, tolerance = globals()[path.stem.replace("-", "_")]()
    kernel = planner.load(path)
    emitted = planner.loads(planner.plan(kernel).emit())
    inputs = {f"arg{position}": array for position, array in enumerate(arguments)}
    for program in (kernel, emitted):
        outcome = planner.run(program, inputs)
        assert not outcome.warnings
        for position, wanted in expected.items():
            got = outcome.outputs[f"arg{position}"].astype(float)
            np.testing.assert_allclose(got, wanted.astype(float), rtol=tolerance)
    assert not planner.verify(kernel, emitted=emitted).warnings
