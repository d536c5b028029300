"""Compiles emitted kernels with upstream MLIR, and runs them on this CPU."""

import shutil
import subprocess

import numpy as np
import pytest

import planner

needs_mlir = pytest.mark.skipif(
    not all(map(shutil.which, ("mlir-opt-19", "mlir-translate-19", "clang-19"))),
    reason="needs Debian's mlir-19-tools, libmlir-19 and clang-19",
)


def optimize(text, *passes):
    done = subprocess.run(["mlir-opt-19", *passes], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:2000]
    return done.stdout


def run_natively(emitted, inputs):
    return planner.run(planner.loads(emitted, target="memref"), inputs, native=True).outputs


def fitting_inputs(kernel, length=1 << 13):
    """Random inputs on which the source stays inside its buffers, and what it makes of them."""
    from planner.check.arith import dtype_of

    for seed in range(40):
        rng, inputs = np.random.default_rng(seed), {"grid": 2 - seed // 20}
        for position, argument in enumerate(kernel.functions[0].arguments):
            dtype = dtype_of(argument.type)
            if argument.type.element is None:
                divisor = argument.attributes.get("tt.divisibility", 1)
                drawn = np.array(rng.integers(1, 8 if divisor == 1 else 3) * divisor)
            elif dtype.kind in "ib":
                drawn = rng.integers(0, 4 if seed < 20 else 1, length)
            else:
                drawn = rng.uniform(-2, 2, length)
            inputs[f"arg{position}"] = drawn.astype(dtype)
        try:
            outputs = planner.run(kernel, inputs).outputs
        except planner.DeviceFaultError:
            continue
        if any(not np.array_equal(outputs[key], inputs[key]) for key in inputs):
            return inputs, outputs
    return None


def assert_runs_as_simulated(kernel, emitted, tolerance=0):
    """False if no inputs were found."""
    if (found := fitting_inputs(kernel)) is None:
        return False
    for key, array in run_natively(emitted, found[0]).items():
        actual, expected = array.astype(np.float64), found[1][key].astype(np.float64)
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, err_msg=key)
    return True
