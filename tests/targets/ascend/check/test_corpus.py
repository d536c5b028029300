"""PTOAS's kernels, their golden data, and its output for them, read in place."""

import json

import numpy as np
import pytest

import planner
from planner.errors import DeviceFaultError, MismatchError
from tests.folders import in_corpus


def emit(kernel, **options):
    text = planner.plan(kernel, time_limit=2, **options).emit()
    return planner.loads(text, name="emitted")


def assert_verifies(kernel, emitted, **options):
    result = planner.verify(kernel, emitted=emitted, **options)
    assert result.runs
    assert not [w for w in result.warnings if "disagree" in w.message or "defines" in w.message]


@pytest.mark.parametrize("name", in_corpus("ascend/runtime/*"))
def test_three_programs_reproduce_the_golden_data(corpus, name):
    folder = corpus / name
    case = json.loads((folder / "case.json").read_text())
    inputs, expected = (dict(np.load(folder / f"{n}.npz")) for n in ("inputs", "expected"))
    source = planner.load(folder / "kernel.pto")
    ours = emit(source, function=case["entry"])
    assert not any(op.name.startswith("pto.vmi.") for op in ours.function(case["entry"]).walk())
    for program in (source, planner.load(folder / "ptoas.vpto.mlir"), ours):
        outputs = planner.run(program, inputs, function=case["entry"]).outputs
        for key, check in case["checks"].items():
            wanted, got = (arrays[key].view(check["dtype"]) for arrays in (expected, outputs))
            np.testing.assert_allclose(wanted, got, check["rtol"], check["atol"], equal_nan=False)
    assert_verifies(source, ours, function=case["entry"])


@pytest.mark.parametrize(
    "name", [*in_corpus("ascend/compile/*.pto"), "ascend-reports/e2b-three-functions.pto"]
)
def test_a_kernel_is_emitted_and_verifies(corpus, name):
    source = planner.load(corpus / name)
    emitted = emit(source)
    assert not any(op.name.startswith("pto.vmi.") for f in emitted.functions for op in f.walk())
    assert_verifies(source, emitted)


@pytest.mark.parametrize(
    ("name", "error", "reason"),
    [
        (
            "sixteen-group-scales",
            DeviceFaultError,
            "vsldb traps with device error 507035.* 16 bytes",
        ),
        ("half-register-index-ramp", MismatchError, r"%out, element \d+, is .* pto\.vsts PK_B32"),
        ("masked-abs-zeroes-tail", MismatchError, r"source gives 0 .*vsts.*\(28 elements differ\)"),
    ],
)
def test_a_faulty_report_is_refused(corpus, cli, name, error, reason):
    source, emitted = (
        corpus / "ascend-reports" / f"{name}.{end}" for end in ("pto", "ptoas.vpto.mlir")
    )
    with pytest.raises(error, match=reason):
        planner.verify(planner.load(source), emitted=planner.load(emitted))
    assert cli("verify", source, "--emitted", emitted, "--assume-aligned").status == 1


@pytest.mark.parametrize(
    "name",
    ["kernel-swiglu-mx-quant-bf16-e4m3-4x8", "group-reduce-s64-broadcast-reduce-store"],
)
def test_sound_output_of_ptoas_passes(corpus, name):
    """It reads a signless integer as unsigned in the first, and reorders a sum in the second."""
    folder = corpus / "ascend/runtime" / name
    assert_verifies(planner.load(folder / "kernel.pto"), planner.load(folder / "ptoas.vpto.mlir"))
