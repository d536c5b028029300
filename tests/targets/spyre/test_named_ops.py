"""A named `linalg` op with no rule of its own is planned as the generic that it stands for."""

import subprocess

import numpy as np
import pytest

import planner
from tests.tools import find_mlir_opt

H, F, WHOLE = "4x128xf16", "4x128xf32", "4x128xi32"


def kernel(op, *shapes, tail=None):
    """The last shape is the output's."""
    *inputs, result = (shape if shape == "f16" else f"tensor<{shape}>" for shape in shapes)
    names = [f"%a{at}" for at in range(len(inputs))]
    arguments = ", ".join(f"{name}: {type_}" for name, type_ in zip(names, inputs, strict=True))
    operands = f"ins({', '.join(names)} : {', '.join(inputs)}) outs(%out : {result})"
    return f"""func.func @f({arguments}, %out: {result}) -> {result} {{
  %y = linalg.{op} {operands} {f"-> {result}" if tail is None else tail}
  return %y : {result}
}}"""


def widened_sum(result, dimension):
    body = """(%in: f16, %sum: f32) {
      %w = arith.extf %in : f16 to f32
      %next = arith.addf %w, %sum : f32
      linalg.yield %next : f32
    }"""
    return kernel("reduce", H, result, tail=f"dimensions = [{dimension}] {body}")


def planned(text):
    return planner.plan(planner.loads(text, target="spyre"))


NAMED = {
    "dot": kernel("dot", "128xf16", "128xf16", "f32"),
    "matvec": kernel("matvec", "70x100xf16", "100xf16", "70xf16"),
    "vecmat": kernel("vecmat", "128xf16", "128x64xf16", "64xf32"),
    "batch_matvec": kernel("batch_matvec", "2x64x128xf16", "2x128xf16", "2x64xf32"),
    "batch_vecmat": kernel("batch_vecmat", "2x128xf16", "2x128x64xf16", "2x64xf16"),
    "batch_reduce": kernel("batch_reduce_matmul", "2x4x64xf16", "2x64x64xf16", "4x64xf16"),
    "powf": kernel("powf", F, F, F),
    "ceil": kernel("ceil", H, H),
    "round": kernel("round", F, F),
    "select": kernel("select", "4x128xi1", F, F, F),
    "widening copy": kernel("copy", H, F),
    "narrowing copy": kernel("copy", F, H),
    "default unary": kernel("elemwise_unary", H, F),
    "default binary": kernel("elemwise_binary", H, "f16", H),
    **{
        name: kernel(f"elemwise_unary {{fun = #linalg.unary_fn<{name}>}}", H, H)
        for name in ("abs", "negf", "reciprocal", "square", "tanh")
    },
    **{
        name: kernel(f"elemwise_binary {{fun = #linalg.binary_fn<{name}>}}", H, F, F)
        for name in ("sub", "div", "max_signed")
    },
    "integers": kernel("elemwise_binary {fun = #linalg.binary_fn<min_signed>}", *[WHOLE] * 3),
    "column sums": widened_sum("128xf32", 0),
    "row sums": widened_sum("4xf32", 1),
}


@pytest.mark.parametrize("name", NAMED)
def test_a_named_op_costs_what_mlirs_generalization_does(name, mlir_accepts):
    command = [find_mlir_opt(), "--linalg-generalize-named-ops"]
    generic = subprocess.check_output(command, input=NAMED[name], text=True)
    assert "linalg.generic" in generic
    plan, judge = planned(NAMED[name]), planned(generic)
    assert plan.cost == pytest.approx(judge.cost)
    assert [w.message for w in plan.warnings] == [w.message for w in judge.warnings]
    assert planner.verify(plan).runs["f"]
    mlir_accepts([plan.emit()])


def test_a_map_that_casts_costs_what_the_cast_does():
    plan = planned(kernel("map { arith.extf }", H, F, tail=""))
    assert plan.cost == pytest.approx(planned(NAMED["widening copy"]).cost)
    assert not plan.warnings and planner.verify(plan).runs["f"]


@pytest.mark.parametrize(
    ("shape", "dimension"), [(H, 1), (H, 0), ("2x3x100xf16", 2), ("5x70xf32", 0), ("128xf16", 0)]
)
def test_a_softmax_is_planned(shape, dimension, mlir_accepts):
    plan = planned(kernel(f"softmax dimension({dimension})", shape, shape))
    assert "spyreop.exp" in plan.emit() and "spyreop.realdiv" in plan.emit()
    assert not plan.warnings and planner.verify(plan).runs["f"]
    mlir_accepts([plan.emit()])


WIDENED_SOFTMAX = f"""func.func @f(%x: tensor<{H}>) -> tensor<{H}> {{
  %w = arith.extf %x : tensor<{H}> to tensor<{F}>
  %e = tensor.empty() : tensor<{F}>
  %y = linalg.softmax dimension(1) ins(%w : tensor<{F}>) outs(%e : tensor<{F}>) -> tensor<{F}>
  %n = arith.truncf %y : tensor<{F}> to tensor<{H}>
  return %n : tensor<{H}>
}}"""


def test_a_stagger_passes_through_a_softmax(repairs):
    plan = planned(WIDENED_SOFTMAX)
    assert repairs(plan) == []
    assert planner.verify(plan).runs["f"]


def test_the_graph_of_a_plan_has_every_step_of_a_softmax():
    plan = planned(WIDENED_SOFTMAX)
    costs = [node.get("cost", 0) for node in plan.graph.nodes.values()]
    assert sum(costs) == pytest.approx(plan.cost)


@pytest.mark.parametrize(
    "text",
    [
        kernel("matvec", "?x64xf16", "64xf16", "?xf16"),
        kernel("matvec", "4x64xf16", "32xf16", "4xf16"),
        kernel("elemwise_unary {cast = #linalg.type_fn<cast_unsigned>}", WHOLE, F),
    ],
    ids=["dynamic", "unequal extents", "integer cast"],
)
def test_any_other_stays_as_written_with_a_warning(text):
    plan = planned(text)
    assert plan.emit() == text
    assert "has no rule" in plan.warnings[0].message


def test_the_simulator_heeds_an_unsigned_cast():
    fun = "{fun = #linalg.unary_fn<abs>, cast = #linalg.type_fn<cast_unsigned>}"
    text = kernel(f"elemwise_unary {fun}", "1xi8", "1xf32")
    inputs = {"arg0": np.array([-1], np.int8), "arg1": np.zeros(1, np.float32)}
    outcome = planner.run(planner.loads(text), inputs)
    assert [array.tolist() for array in outcome.outputs.values()] == [[255]]
