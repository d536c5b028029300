"""What served models need: cache writes, grouped queries and steps on the host."""

import numpy as np
import pytest

import planner
from planner.errors import InputError, NoPlanError, NotCheckedError

CUMSUM = {"name": "aten.cumsum", "attributes": {"dim": 1}}
PUT = [("y", "index_put", "cache at rows", {"dim": 2})]


def cache_inputs(layout="", count=1):
    return {
        "cache": f"f16 1x2x128x128 {layout}",
        "at": f"i32 {count}",
        "rows": f"f16 1x2x{count}x128",
    }


@pytest.mark.parametrize("count", [1, 37])
def test_a_cache_write_is_planned_with_no_warning(graph, count):
    plan = planner.plan(graph(cache_inputs("any", count), PUT, {"y": "any"}))
    assert not plan.warnings
    planner.verify(plan)


def test_grouped_queries_read_each_key_once(graph):
    def scores(*ops):
        plan = planner.plan(graph({"q": "f16 1x8x1x64", "k": "f16 1x2x64x512"}, ops))
        planner.verify(plan)
        return plan

    keys = ("k5", "reshape", "k", {"shape": [1, 2, 1, 64, 512]})
    grouped = scores(
        keys,
        ("q5", "reshape", "q", {"shape": [1, 2, 4, 1, 64]}),
        ("s", "matmul", "q5 k5"),
        ("y", "reshape", "s", {"shape": [1, 8, 1, 512]}),
    )
    copied = scores(
        keys,
        ("wide", "broadcast", "k5", {"shape": [1, 2, 4, 64, 512]}),
        ("k8", "reshape", "wide", {"shape": [1, 8, 64, 512]}),
        ("y", "matmul", "q k8"),
    )
    assert [step.lowering for step in grouped.functions[0].steps if step.cost] == ["batchmatmul"]
    assert grouped.cost < copied.cost / 4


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
