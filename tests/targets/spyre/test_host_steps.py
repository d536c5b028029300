"""What the device lacks is a priced step on the host, and the cost table says what it lacks."""

from pathlib import Path

import numpy as np
import pytest

import planner
from planner.errors import InputError, NoPlanError, NotCheckedError

KERNELS = Path(__file__).parent / "kernels"
FIRST_TABLE = Path(__file__).parents[2] / "released" / "679b4e7" / "spyre.toml"
CUMSUM = {"name": "aten.cumsum", "attributes": {"dim": 1}}


def instructions(plan):
    (function,) = plan.functions
    return [name for part in (*function.conversions, *function.steps) for name in part.instructions]


def test_a_host_step_is_priced_named_and_can_be_forbidden(graph):
    kernel = graph({"x": "f16 4x100 FP32_TO_DL16"}, [("y", "host", "x", CUMSUM)])
    plan = planner.plan(kernel, set={"host": 1, "round_trip": 5000})
    (step,), (warning,) = plan.functions[0].steps, plan.warnings
    assert (step.lowering, step.cost) == ("host", 5000 + 2 * 4 * 128 * 2)
    assert "aten.cumsum" in warning.message
    assert warning.location.line == 1
    planner.verify(plan)
    with pytest.raises(NoPlanError, match="--forbid host"):
        planner.plan(kernel, forbid=["host"])


@pytest.mark.parametrize("kind", ["host", "barrier"])
def test_a_named_step_is_seen_through(graph, kind):
    counted = [("m", "gt", "x z"), ("y", kind, "m", {**CUMSUM, "dtype": "i32"})]
    kernel = graph({"x": "f32 3x40", "z": "f32 3x1"}, counted)
    x = np.random.default_rng(0).normal(size=(3, 40)).astype(np.float32)
    for program in (kernel, planner.loads(planner.plan(kernel).emit())):
        found = planner.run(program, {"arg0": x, "arg1": x[:, :1]}).outputs["result0"]
        assert np.array_equal(found, np.cumsum(x > x[:, :1], 1))


def test_a_step_of_no_known_meaning_is_not_checked(graph):
    plan = planner.plan(graph({"x": "f16 4x64"}, [("y", "host", "x", {"name": "mine"})]))
    with pytest.raises(NotCheckedError, match="mine"):
        planner.verify(plan)


def test_a_host_step_must_give_the_shape_that_it_states(graph):
    kernel = graph({"x": "f16 4x64"}, [("y", "host", "x", {**CUMSUM, "shape": [64, 4]})])
    with pytest.raises(InputError, match=r"gives the shape \[4, 64\]"):
        planner.run(kernel, {"arg0": np.ones((4, 64), np.float16)})


def test_a_host_step_must_describe_its_tensors(graph):
    kernel = graph({"x": "f16 4x64"}, [("y", "host", "x", CUMSUM)])
    text = planner.plan(kernel).emit().replace("planner.shapes = [[4,", "planner.shapes = [[9,")
    with pytest.raises(InputError, match="how its tensors lie"):
        planner.verify(kernel, emitted=text)


@pytest.mark.parametrize(
    ("inputs", "ops", "reason"),
    [
        ({"x": "f32 64x64"}, [("y", "transpose", "x")], "transpose: no restickify makes f32"),
        ({"a": "f32 4x64", "b": "f32 64x64"}, [("y", "matmul", "a b")], "no matmul of f32"),
        ({"a": "i32 4x40", "b": "i32 40x64"}, [("y", "matmul", "a b")], "no matmul of i32"),
        ({"x": "f16 4x128"}, [("y", "cast", "x", {"dtype": "fp8"})], "QFP8CH into STANDARD"),
        ({"x": "fp8 4x128"}, [("y", "cast", "x", {"dtype": "f16"})], "STANDARD into QFP8CH"),
        ({"w": "fp8 5x64 QFP8WT"}, [("y", "cast", "w", {"dtype": "f16"})], "QFP8WT into QFP8CH"),
        ({"x": "f16 4x64"}, [("y", "sin", "x")], "no sin of f16"),
        ({"x": "f32 4x64"}, [("y", "log", "x")], "no log of f32"),
        ({"x": "f32 4x64"}, [("y", "gelu", "x")], "no erf of f32"),
        ({"x": "f32 8x64"}, [("y", "prod", "x")], "no restickify makes f32"),
    ],
)
def test_what_the_device_lacks_goes_through_the_host(graph, inputs, ops, reason):
    kernel = graph(inputs, ops)
    plan = planner.plan(kernel)
    assert reason in plan.warnings[0].message
    assert len(plan.warnings) == instructions(plan).count("unsupported host")
    assert plan.emit().count("planner.host") == len(plan.warnings)
    planner.verify(plan)
    with pytest.raises(NoPlanError, match="--forbid host"):
        planner.plan(kernel, forbid=["host"])


@pytest.mark.parametrize(
    ("inputs", "ops", "used"),
    [
        ({"x": "f32 64x64"}, [("y", "transpose", "x")], "restickify32 f32"),
        ({"x": "i32 40x64"}, [("y", "transpose", "x")], "restickify32 i32"),
        ({"x": "f32 4x64 DL16_TO_FP32"}, [("y", "log", "x")], "log32"),
        ({"x": "f16 64x100"}, [("y", "prod", "x")], "stickprod"),
    ],
)
def test_the_table_says_what_the_device_has(graph, inputs, ops, used):
    plain = planner.plan(graph(inputs, ops))
    plan = plain.replan(costs="spyre-next")
    assert used in instructions(plan)
    assert not plan.warnings
    planner.verify(plan)
    for costs in ("spyre", "spyre-first", FIRST_TABLE):
        assert used not in instructions(plain.replan(costs=costs))


def test_forbidding_restickify_forbids_it_at_every_width():
    kernel = planner.load(KERNELS / "f32-transpose.json")
    plan = planner.plan(kernel, costs="spyre-next", forbid=["restickify"])
    assert "unsupported host" in instructions(plan)


def test_columns_of_fp32_are_restickified_only_by_a_device_that_can():
    kernel = planner.load(KERNELS / "f32-columns.json")
    plain, later = planner.plan(kernel), planner.plan(kernel, costs="spyre-next")
    assert not any("restickify" in name for name in instructions(plain))
    assert "host" in plain.warnings[0].message
    assert "restickify32 f32" in instructions(later)
    assert not later.warnings
    planner.verify(plain)
    planner.verify(later)


PRODUCT = """func.func @f(%x: tensor<64x64xf16>) -> tensor<64xf16> {
  %one = arith.constant dense<1.0> : tensor<64xf16>
  %y = linalg.reduce { arith.mulf } ins(%x : tensor<64x64xf16>) outs(%one : tensor<64xf16>)
    dimensions = [1]
  return %y : tensor<64xf16>
}"""


def test_a_product_along_the_stick_takes_a_restickify_first(repairs):
    for kernel in (planner.load(KERNELS / "product-along-stick.json"), planner.loads(PRODUCT)):
        plan = planner.plan(kernel)
        assert repairs(plan)[0] == "x: STANDARD -> STANDARD@0"
        assert (instructions(plan)[0], plan.warnings) == ("restickify", ())
        planner.verify(plan)


def test_a_narrow_matrix_is_flattened_on_the_device():
    plan = planner.plan(planner.load(KERNELS / "flatten-routing.json"))
    assert (instructions(plan), plan.warnings) == (["expand", "compact"], ())
    planner.verify(plan)


def test_positions_go_through_the_host_or_are_sent_sparse():
    text = (KERNELS / "positions-by-frequencies.json").read_text()
    stated = planner.plan(planner.loads(text))
    free = planner.plan(planner.loads(text.replace("[37]}", '[37], "layout": "any"}')))
    assert instructions(stated).count("unsupported host") == 1
    assert free.functions[0].values[0].layout == "STANDARD@sparse"
    assert "unsupported host" not in instructions(free)
    planner.verify(stated)
    planner.verify(free)
