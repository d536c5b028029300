"""Results that a fusion or a spelling could spoil: cancelling variances, constants and names."""

import re
from pathlib import Path

import numpy as np
import pytest

import planner
from planner.errors import MismatchError
from planner.targets.spyre.check.tolerance import Tolerance

KERNELS = Path(__file__).parent / "kernels"
TRIO = ["exx2", "layernormscale", "layernormnorm"]


def layernorm(graph, dtype="f16", axis=-1, passes=2, shape="16x128"):
    along = {"axis": axis}
    variances = {
        2: [("q", "square", "d"), ("v", "mean", "q", along)],
        1: [
            ("q", "square", "x"),
            ("a", "mean", "q", along),
            ("b", "mul", "m m"),
            ("v", "sub", "a b"),
        ],
    }
    ops = [("m", "mean", "x", along), ("d", "sub", "x m"), *variances[passes]]
    ops += [("eps", "constant", "", {"value": 1e-5}), ("p", "add", "v eps")]
    ops += [("r", "rsqrt", "p"), ("y", "mul", "d r")]
    layout = f"STANDARD@{axis}"
    return graph({"x": f"{dtype} {shape} {layout}"}, ops, {"y": layout})


def test_two_passes_stay_two_by_default(intrinsics):
    kernel = planner.load(KERNELS / "two-pass-layernorm.json")
    random = np.random.default_rng(0)
    rows = random.uniform(1, 9, (16, 1)) + random.normal(0, 0.004, (16, 256))
    inputs = {"arg0": rows, "arg1": np.ones(256), "arg2": np.zeros(256)}

    def is_finite(code):
        return np.isfinite(planner.run(code, inputs).outputs["result0"]).all()

    plan, relaxed = planner.plan(kernel), planner.plan(kernel, precision="relaxed")
    assert intrinsics(plan) == ["rsqrt"]
    assert not plan.warnings
    assert is_finite(kernel)
    assert is_finite(planner.loads(plan.emit()))
    assert intrinsics(relaxed) == TRIO
    assert not is_finite(planner.loads(relaxed.emit()))


@pytest.mark.parametrize(
    ("dtype", "axis", "shape"),
    [("f16", -1, "16x128"), ("f32", -1, "16x128"), ("f16", 0, "128x16"), ("f16", -1, "1x128")],
)
def test_a_new_nan_is_a_mismatch_unless_it_was_allowed(graph, dtype, axis, shape):
    kernel = layernorm(graph, dtype, axis, shape=shape)
    relaxed = planner.plan(kernel, precision="relaxed")
    assert "can give NaN on near-constant rows" in relaxed.warnings[0].message
    told = [warning.message for warning in planner.verify(relaxed).warnings]
    assert any(re.match("on near-constant rows, .* gives (nan|-?inf)", line) for line in told)
    with pytest.raises(MismatchError, match=r"gives (nan|-?inf)") as caught:
        planner.verify(kernel, emitted=planner.loads(relaxed.emit()))
    assert "near-constant rows" in caught.value.hint


def test_a_source_in_one_pass_is_fused_by_default(graph, intrinsics):
    plan = planner.plan(layernorm(graph, passes=1))
    assert intrinsics(plan) == TRIO
    assert not plan.warnings
    assert planner.verify(plan).runs


def test_one_new_infinity_is_a_mismatch():
    wanted = np.ones(100)
    found = np.array([*wanted[1:], np.inf])
    with pytest.raises(MismatchError, match="gives inf for 99"):
        Tolerance(2.0**-10, str, None, stray_share=1.0).check(wanted, found, lambda: wanted)


def halves(text):
    """Each `f16` literal as it is written, and as a parser reads it."""
    found = re.findall(r"constant (?:dense<)?(-?[\d.]+(?:e.\d+)?)>? : (?:tensor<\S*)?f16", text)
    with np.errstate(over="ignore"):
        return [(float(literal), float(np.float16(literal))) for literal in found]


@pytest.mark.parametrize("number", [-1e9, 65520.0, 1e-6, 3e-9, 0.1])
@pytest.mark.parametrize("use", ["scalar", "tensor", "limit"])
def test_a_parser_keeps_each_constant(graph, number, use):
    constant = ("c", "constant", "", {"value": number, "dtype": "f16", "shape": [2, 64]})
    ops = {
        "scalar": [constant, ("y", "mul", "x c")],
        "tensor": [constant, ("y", "concat", "x c", {"axis": 0})],
        "limit": [("y", "clamp", "x", {"min": number, "max": number})],
    }
    plan = planner.plan(graph({"x": "f16 2x64"}, ops[use]))
    assert all(read == pytest.approx(written, 2**-9, 0) for written, read in halves(plan.emit()))
    assert not plan.warnings
    result = planner.run(planner.loads(plan.emit()), {"arg0": np.ones((2, 64))}).outputs["result0"]
    with np.errstate(over="ignore"):
        assert result[-1, -1] == pytest.approx(np.float16(number), 2**-9, 2**-24)
    assert planner.verify(plan).runs


def test_verify_reads_a_literal_as_a_parser_does():
    kernel = planner.load(KERNELS / "constant-beyond-half.json")
    text = planner.plan(kernel).emit()
    assert "arith.constant -1000000000.0 : f32" in text
    assert planner.verify(kernel, emitted=planner.loads(text)).runs
    lost = re.sub(r"spyreop.numeric_cast.*", "arith.constant -1.0e9 : f16", text)
    with pytest.raises(MismatchError, match="inf"):
        planner.verify(kernel, emitted=planner.loads(lost))


def test_a_literal_of_the_source_means_what_a_parser_reads():
    plan = planner.plan(
        planner.loads("""func.func @f(%x: tensor<2x64xf16>) -> tensor<2x64xf16> {
          %c = arith.constant dense<1.0e9> : tensor<2x64xf16>
          %y = arith.divf %x, %c : tensor<2x64xf16>
          return %y : tensor<2x64xf16>
        }""")
    )
    assert "0x7C00 : f16" in plan.emit()
    assert planner.verify(plan).runs


@pytest.mark.parametrize(("number", "fate"), [(-3.3e38, "infinite"), (1e-12, "0")])
def test_a_constant_beyond_dl16_draws_a_warning(graph, number, fate):
    def warnings(dtype):
        ops = [("c", "constant", "", {"value": number}), ("y", "maximum", "x c")]
        return [w.message for w in planner.plan(graph({"x": f"{dtype} 2x64"}, ops)).warnings]

    assert warnings("bf16") == [
        f"the constant {number:g} is beyond DL16, so on the device it is {fate}"
    ]
    assert warnings("f32") == []


def test_value_names_have_no_dots():
    plan = planner.plan(planner.load(KERNELS / "dotted-names.json"))
    names = re.findall(r"%[\w.$-]+", plan.emit())
    assert "%norm_weight" in names
    assert not any("." in name for name in names)
    assert planner.verify(plan).runs


def test_a_symbol_is_escaped_as_mlir_reads_it(mlir_accepts):
    plan = planner.plan(planner.load(KERNELS / "spyre-name-escape.json"))
    assert r'@"gr\C3\B6\C3\9Fe"' in plan.emit()
    assert planner.verify(plan).runs == {"größe": 3}
    mlir_accepts([plan.emit()])
