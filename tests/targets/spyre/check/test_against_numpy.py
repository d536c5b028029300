"""The shipped graphs compute what NumPy does in f64, as written and as emitted."""

import re

import ml_dtypes
import numpy as np
import pytest
from scipy import special

import planner
from tests.folders import MODELS

FP8 = ml_dtypes.float8_e4m3fn


def rmsnorm(x, weight):
    return weight * x / np.sqrt((x**2).mean(axis=-1, keepdims=True) + 1e-6)


def layernorm(x, weight, bias):
    centred = x - x.mean(axis=-1, keepdims=True)
    return centred / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5) * weight + bias


def softmax(x):
    return special.softmax(x, axis=-1)


def swiglu(x, w_gate, w_up, w_down):
    gate = x @ w_gate
    return (gate * special.expit(gate) * (x @ w_up)) @ w_down


def fp8_linear(x, weight, weight_scale):
    scale = abs(x).max(axis=-1, keepdims=True) / 448
    codes = (x / scale).astype(FP8).astype(float)
    return codes @ weight * scale * weight_scale


def decoder_layer(x, cos, sin, mask, w_norm1, w_q, w_k, w_v, w_out, w_norm2, *mlp):
    def rotated(heads):
        return heads * cos + np.dstack([-heads[..., 32:], heads[..., :32]]) * sin

    normal = rmsnorm(x, w_norm1)
    q, k, v = ((normal @ w).reshape(128, 4, 64).swapaxes(0, 1) for w in (w_q, w_k, w_v))
    shares = softmax(rotated(q) @ rotated(k).swapaxes(1, 2) / 8 + mask)
    residual = x + (shares @ v).swapaxes(0, 1).reshape(128, 256) @ w_out
    return residual + swiglu(rmsnorm(residual, w_norm2), *mlp)


def drawn(argument, random):
    """Numbers that every format here holds exactly. Matrices of weights keep products near 1."""
    shape = argument.type.shape
    numbers = random.normal(size=shape).astype(FP8).astype(float)
    return numbers / 16 if argument.name.startswith("w_") and len(shape) == 2 else numbers


@pytest.mark.parametrize("path", sorted((MODELS / "spyre").iterdir()), ids=lambda path: path.stem)
def test_a_graph_computes_what_numpy_does(path):
    kernel, random = planner.load(path), np.random.default_rng(0)
    arguments = [drawn(argument, random) for argument in kernel.functions[0].arguments]
    expected = globals()[re.sub(r"_\d$", "", path.stem)](*arguments)
    inputs = {f"arg{position}": array for position, array in enumerate(arguments)}
    # Those two are all f32. The rest round many times to DL16, which has 10 significant bits.
    tolerance = 2**-22 if path.stem in ("rmsnorm_3", "rmsnorm_4") else 2**-8
    for program in (kernel, planner.loads(planner.plan(kernel).emit())):
        found = planner.run(program, inputs).outputs["result0"]
        np.testing.assert_allclose(found, expected, atol=tolerance * abs(expected).max())
