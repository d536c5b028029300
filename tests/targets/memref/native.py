"""Compiles emitted kernels with upstream MLIR, and runs them on this CPU."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import planner

LIBRARIES = sorted(Path("/usr/lib/llvm-19/lib").glob("libmlir_c_runner_utils.so*"))
needs_mlir = pytest.mark.skipif(
    not (shutil.which("mlir-opt-19") and shutil.which("mlir-cpu-runner-19") and LIBRARIES),
    reason="needs Debian's mlir-19-tools and libmlir-19",
)
_PASSES = (
    *("--canonicalize", "--cse", "--convert-elementwise-to-linalg"),
    *("--one-shot-bufferize=allow-return-allocs-from-loops", "--convert-linalg-to-loops"),
    *("--expand-strided-metadata", "--lower-affine", "--convert-scf-to-cf"),
    *("--convert-math-to-llvm", "--convert-math-to-libm", "--convert-arith-to-llvm"),
    *("--finalize-memref-to-llvm", "--convert-func-to-llvm", "--convert-cf-to-llvm"),
    "--reconcile-unrealized-casts",
)


def _tool(command, text):
    done = subprocess.run(command, input=text.encode(), capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()[:2000]
    return done.stdout


def optimize(text, *passes):
    return _tool(["mlir-opt-19", *passes], text).decode()


def run_natively(emitted, inputs):
    """Runs the only function on `arg0`, ... for each program along `grid`; gives the buffers."""
    (function,) = planner.loads(emitted).functions
    outside, before, after, passed, buffers = [], [], [], [], {}
    for position, argument in enumerate(function.arguments[:-6]):
        key, array = f"arg{position}", np.asarray(inputs[f"arg{position}"])
        passed.append(f"%{key}")
        if argument.type.name != "memref":
            before.append(f"%{key} = arith.constant {array.item()} : {argument.type}")
            continue
        buffers[key], type_ = array, f"memref<{array.size}{argument.type.params[0][1:]}>"
        data = array.astype(int).tolist() if array.dtype == bool else f'"0x{array.tobytes().hex()}"'
        outside.append(f'memref.global "private" @{key} : {type_} = dense<{data}>')
        before.append(f"%{key}_all = memref.get_global @{key} : {type_}")
        before.append(f"%{key} = memref.cast %{key}_all : {type_} to {argument.type}")
        after += [
            f"%{key}_at = memref.extract_aligned_pointer_as_index %{key}_all : {type_} -> index",
            f"%{key}_bytes = arith.constant {array.nbytes} : index",
            f"func.call @write(%one, %{key}_at, %{key}_bytes) : (i32, index, index) -> index",
        ]
    types = ", ".join(str(argument.type) for argument in function.arguments)
    main = [
        *outside,
        "func.func private @write(i32, index, index) -> index",
        "func.func @main() {",
        *before,
        "%zero = arith.constant 0 : i32",
        "%one = arith.constant 1 : i32",
        f"%grid = arith.constant {inputs.get('grid', 1)} : i32",
        "scf.for %program = %zero to %grid step %one : i32 {",
        f"func.call @{function.name}({', '.join(passed)},",
        f"%grid, %one, %one, %program, %zero, %zero) : ({types}) -> ()",
        "}",
        *after,
        "return } }",
    ]
    lowered = optimize(emitted.rstrip().removesuffix("}") + "\n".join(main), *_PASSES)
    runner = ["mlir-cpu-runner-19", "-e", "main", "-entry-point-result=void"]
    data, outputs = _tool([*runner, f"-shared-libs={LIBRARIES[0]}"], lowered), {}
    for key, array in buffers.items():
        outputs[key] = np.frombuffer(data[: array.nbytes], array.dtype).reshape(array.shape)
        data = data[array.nbytes :]
    return outputs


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
