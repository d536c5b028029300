"""Reductions, scans and the ops that rearrange lanes, at sizes where their lowering changes."""

import math

import numpy as np
import pytest

import planner
from planner.targets.memref.check.llvm import PASSES
from tests.targets.memref.native import needs_mlir, optimize, run_natively
from tests.targets.memref.ttir import Kernel

SHAPE = (2, 128)
DATA = np.random.default_rng(0).uniform(-2, 2, SHAPE).astype(np.float32)
FOLDS = {"addf": np.add, "maxnumf": np.fmax, "minimumf": np.minimum, "subf": np.subtract}


def tile():
    k = Kernel(x="*f32", y="*f32")
    rows, columns = k.grid(*SHAPE)
    return k, k.load(k.x + (rows * SHAPE[1] + columns))


def combined(value, op, fold, attributes, shape):
    body = f"^bb0(%a: f32, %b: f32): %c = arith.{fold} %a, %b : f32 tt.{op}.return %c : f32"
    result = f"tensor<{''.join(f'{n}x' for n in shape)}f32>"
    text = f'"tt.{op}"({value}) <{{{attributes}}}> ({{ {body} }}) : ({value.type}) -> {result}'
    return value.kernel.op(text, shape, "f32")


def emitted(k, value):
    size = math.prod(value.shape)
    k.store(k.y + k.range(size), value.to(f"tt.reshape {value}", [size]))
    plan = planner.plan(planner.loads(str(k)))
    planner.verify(plan)
    return plan.emit()


def inputs(expected):
    return {"arg0": DATA, "arg1": np.zeros(expected.shape, np.float32)}


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("fold", FOLDS)
def test_a_reduction_gives_what_numpy_does(fold, axis):
    k, x = tile()
    text = emitted(k, combined(x, "reduce", fold, f"axis = {axis} : i32", [SHAPE[1 - axis]]))
    expected = FOLDS[fold].reduce(DATA.astype(np.float64) if fold == "addf" else DATA, axis)
    actual = planner.run(planner.loads(text), inputs(expected)).outputs["arg1"]
    np.testing.assert_array_equal(actual, expected.astype(np.float32))
    assert ("tensor<2x8x16xf32>" in text) == (axis == 1 and fold != "subf")


def summed(x):
    return combined(x, "reduce", "addf", "axis = 1 : i32", [2]), DATA.sum(1, np.float64)


def scanned(x):
    down = combined(x, "scan", "addf", "axis = 0 : i32, reverse = false", SHAPE)
    back = combined(down, "scan", "subf", "axis = 1 : i32, reverse = true", SHAPE)
    return back, np.subtract.accumulate(DATA.cumsum(0)[:, ::-1], 1)[:, ::-1]


def swapped(x):
    k, pairs = x.kernel, x.to(f"tt.reshape {x}", [128, 2])
    k.lines.append(f"%even, %odd = tt.split {pairs} : {pairs.type} -> tensor<128xf32>")
    joined = k.op(f"tt.join %odd, %even : tensor<128xf32> -> {pairs.type}", pairs.shape, "f32")
    return joined, DATA.reshape(128, 2)[:, ::-1]


@needs_mlir
@pytest.mark.parametrize("compute", [summed, scanned, swapped])
def test_native_code_is_right_and_calls_no_slow_copy(compute):
    k, x = tile()
    value, expected = compute(x)
    text = emitted(k, value)
    assert "memrefCopy" not in optimize(text, *PASSES)
    actual = run_natively(text, inputs(expected))["arg1"]
    np.testing.assert_array_equal(actual, expected.astype(np.float32))
