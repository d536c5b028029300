"""What Triton's Spyre back end writes: layouts on views, and intrinsics asked for by name."""

import re
from pathlib import Path

import numpy as np
import pytest

import planner
from planner.errors import InputError

KERNELS = Path(__file__).parent / "kernels"
VIEWS = (KERNELS / "view-layout-attribute.mlir").read_text()
NAMED = (KERNELS / "named-intrinsic.mlir").read_text()
REQUEST = re.compile(r"tts\.spyre_op \{.*")
WIDE = "tensor<8x128xf32>"
FALLBACK = f"""tts.spyre_op "sigmoid" (%wide) : ({WIDE}) -> {WIDE} {{
  ^bb0(%a: {WIDE}):
    %one = arith.constant dense<1.0> : {WIDE}
    %minus = arith.negf %a : {WIDE}
    %e = math.exp %minus : {WIDE}
    %d = arith.addf %e, %one : {WIDE}
    %r = arith.divf %one, %d : {WIDE}
    tts.spyreop_yield %r : {WIDE}
  }}"""


def planned(text):
    return planner.plan(planner.loads(text))


def test_a_layout_on_a_view(repairs):
    plan = planned(VIEWS)
    hinted = re.sub(
        r"tts.tensor_layout = \{.*?\}", 'element_arrangement = "STANDARD@0"', VIEWS, count=1
    )
    assert repairs(plan) == repairs(planned(hinted)) == ["va: STANDARD@0 -> STANDARD"]
    assert not plan.warnings
    assert planner.verify(plan).runs


def test_a_stagger_follows_the_stick_of_its_view(repairs):
    stagger = 'element_arrangement = "FP32_TO_DL16", tts.tensor_layout = {'
    plan = planned(VIEWS.replace("tts.tensor_layout = {", stagger, 1))
    assert repairs(plan)[0].startswith("va: FP32_TO_DL16@0")
    assert planner.verify(plan).runs


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ("tts.tensor_layout =", "tts.device_layout =", "tts.device_layout"),
        ("{phys_arg", "{swizzle = 2, phys_arg", "swizzle"),
        ("%pa: index", "%pa: index {tts.tensor_layout = {}}", "tts.tensor_layout"),
        ("ktdp.load %ta", "ktdp.load %ta {tts.tensor_layout = {}}", "tts.tensor_layout"),
    ],
)
def test_an_unknown_layout_attribute_draws_a_warning(old, new, key):
    (warning,) = planned(VIEWS.replace(old, new, 1)).warnings
    assert warning.message == f"the attribute {key} is not understood, so it is ignored"


@pytest.mark.parametrize(
    ("layout", "message"), [('"tiled"', "needs a dictionary"), ("{}", "must be integer arrays")]
)
def test_a_malformed_layout_is_refused(layout, message):
    with pytest.raises(InputError, match=message):
        planned(re.sub(r"(tts.tensor_layout = )\{.*?\}", rf"\1{layout}", VIEWS))


@pytest.mark.parametrize("text", [NAMED, REQUEST.sub(FALLBACK, NAMED)], ids=["plain", "fallback"])
def test_a_named_intrinsic_is_pointwise_and_stays_as_written(text, repairs):
    plan = planned(text)
    assert (repairs(plan), plan.warnings) == ([], ())
    assert text[text.index("%s =") : text.index("  %y =")] in plan.emit()
    assert planner.verify(plan).runs
    x = np.linspace(-4, 4, 1024).reshape(8, 128)
    result = planner.run(planner.loads(plan.emit()), {"arg0": x}).outputs["result0"]
    assert result == pytest.approx(1 / (1 + np.exp(-x)), rel=0.01)


def test_named_statistics_and_literals(repairs):
    plan = planned("""tt.func @f(%x: tensor<8x128xf16>) -> (tensor<8xf32>, tensor<8xf32>) {
      %s = tts.spyre_op {name = "softplus", extra_attrs = {beta = 1.0 : f32, threshold = 2.0 : f32}}
          (%x) : (tensor<8x128xf16>) -> tensor<8x128xf16>
      %wide = arith.extf %s : tensor<8x128xf16> to tensor<8x128xf32>
      %m, %q = tts.spyre_op {name = "exx2", axis = 1 : i32} (%wide)
          : (tensor<8x128xf32>) -> (tensor<8xf32>, tensor<8xf32>)
      tt.return %m, %q : tensor<8xf32>, tensor<8xf32>
    }""")
    assert (repairs(plan), plan.warnings) == ([], ())
    assert planner.verify(plan).runs
    results = planner.run(plan.kernel, {"arg0": np.full((8, 128), 3.0)}).outputs
    assert (results["result0"][0], results["result1"][0]) == (3, 9)


def test_an_unknown_intrinsic_takes_its_lanes_in_order(repairs):
    plan = planned(NAMED.replace('"sigmoid"', '"cumsum"'))
    assert len(repairs(plan)) == 2
    assert "tts.spyre_op" in plan.warnings[0].message
    with pytest.raises(InputError, match="realdiv takes 2"):
        planned(NAMED.replace('"sigmoid"', '"realdiv"'))


def test_a_request_at_a_width_that_the_device_lacks_draws_a_warning():
    (warning,) = planned(NAMED.replace('"sigmoid"', '"gelu"')).warnings
    assert warning.message == "the device has no spyreop.gelu of f32"
