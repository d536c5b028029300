"""Everything that can be executed verifies, and the rest is named as not checked."""

import json

import numpy as np
import pytest

import planner
from tests.folders import INTRINSICS


def outcomes(paths, **options):
    """The files that verify, and the message for each of the others."""
    verified, unchecked = [], {}
    for path in sorted(paths):
        plan = planner.plan(planner.load(path), **options)
        try:
            planner.verify(plan)
            verified.append(path)
        except planner.NotCheckedError as error:
            unchecked[path] = error.message
    return verified, unchecked


def test_ktir_verifies_unless_its_cores_communicate(corpus):
    verified, unchecked = outcomes((corpus / "spyre/ktir").glob("*/*.mlir"))
    assert (len(verified), len(unchecked)) == (20, 4)
    assert all("not checked" in m and "ktdp.inter_tile_produce" in m for m in unchecked.values())


@pytest.mark.parametrize(("folder", "count"), [("ttir", 11), ("opspec", 2)])
def test_triton_and_opspec(corpus, folder, count):
    verified, unchecked = outcomes((corpus / "spyre" / folder).iterdir())
    assert (len(verified), unchecked) == (count, {})


@pytest.mark.parametrize("precision", ["strict", "keep", "relaxed"])
def test_every_chain_of_intrinsics(precision):
    verified, unchecked = outcomes(INTRINSICS.glob("*.mlir"), precision=precision)
    assert (len(verified), unchecked) == (7, {})


def test_not_checked_has_its_own_exit_status(cli, corpus):
    finished = cli("verify", corpus / "spyre/ktir/ktir/ring_reduce.mlir")
    assert finished.status == 3
    assert "ring_reduce.mlir:56" in finished.err


def test_the_error_of_a_fusion_is_measured():
    kernel = planner.load(INTRINSICS / "gelu-chain.mlir")
    (line,) = planner.verify(kernel).measurements
    assert "fused against unfused (gelu)" in line
    assert 0 < float(line.rpartition(": ")[2].split()[0]) < 0.01
    assert planner.verify(planner.plan(kernel, precision="strict")).measurements == ()


def test_a_fusion_that_loses_precision_is_measured_and_warned_of():
    steps = [
        ("mean", "mean", "x"),
        ("centred", "sub", "x mean"),
        ("square", "mul", "centred centred"),
        ("variance", "mean", "square"),
        ("padded", "add", "variance eps"),
        ("scale", "rsqrt", "padded"),
        ("normal", "mul", "centred scale"),
        ("scaled", "mul", "normal w"),
        ("y", "add", "scaled w"),
    ]
    ops = [{"name": name, "op": op, "inputs": inputs.split()} for name, op, inputs in steps]
    eps = {"name": "eps", "op": "constant", "dtype": "f16", "attrs": {"value": 1e-5}}
    inputs = [{"name": n, "dtype": "f16", "shape": s} for n, s in (("x", [16, 64]), ("w", [64]))]
    graph = {"format": 1, "target": "spyre", "inputs": inputs, "ops": [eps, *ops]}
    kernel = planner.loads(json.dumps({**graph, "outputs": [{"value": "y"}]}))
    far_from_zero = {"arg0": np.random.default_rng(0).normal(14, 1, (16, 64))}
    assert not planner.verify(kernel, inputs=far_from_zero).warnings
    fused = planner.plan(kernel, precision="relaxed")
    assert not any("lose more" in warning.message for warning in planner.verify(fused).warnings)
    result = planner.verify(fused, inputs=far_from_zero)
    assert "lose more precision" in result.warnings[-1].message
    assert float(result.measurements[0].split()[-2]) > 0.05


def test_a_promise_sets_a_scalar_argument(corpus):
    kernel = planner.load(corpus / "spyre/ktir/triton-ktir/vector_add_ktir.mlir")
    with pytest.raises(planner.NotCheckedError, match="beyond its view"):
        planner.verify(kernel, assume=["%BLOCK_SIZE == 4096"])
