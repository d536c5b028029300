"""The shipped kernels compute what NumPy does, as written and as emitted."""

import ml_dtypes
import numpy as np
import pytest

import planner
from planner.shipped import shipped

BF16, FP8 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn


def normal(*shape, dtype, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(dtype)


def fp4_dequant():
    packed = np.random.default_rng(0).integers(256, size=(32, 128), dtype=np.uint8)
    scales = normal(32, 8, dtype=BF16)
    x = np.dstack([packed & 15, packed >> 4]).reshape(32, 256).view(ml_dtypes.float4_e2m1fn)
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


@pytest.mark.parametrize("case", [fp4_dequant, fp8_dequant, mx_quant, rmsnorm, softmax, rope])
def test_a_model_computes_what_numpy_does(case):
    arguments, expected, tolerance = case()
    kernel = planner.load(shipped("models") / "ascend" / f"{case.__name__}.pto")
    emitted = planner.loads(planner.plan(kernel).emit())
    inputs = {f"arg{position}": array for position, array in enumerate(arguments)}
    for program in (kernel, emitted):
        outcome = planner.run(program, inputs)
        assert not outcome.warnings
        for position, wanted in expected.items():
            got = outcome.outputs[f"arg{position}"].astype(float)
            np.testing.assert_allclose(got, wanted.astype(float), rtol=tolerance)
    assert not planner.verify(kernel, emitted=emitted).warnings
