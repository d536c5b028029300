"""A kernel gets the same answer however it is spelled."""

import json
from pathlib import Path

import pytest

import planner
from planner.errors import InputError, NoPlanError

KERNELS = Path(__file__).parent / "kernels"


def summary(plan):
    layouts = [value.layout for value in plan.functions[0].values]
    return plan.cost, layouts, [warning.message for warning in plan.warnings]


def test_an_fp32_transpose_is_planned_alike_as_a_graph_and_as_mlir():
    kernels = [planner.load(KERNELS / f"f32-transpose.{suffix}") for suffix in ("json", "mlir")]
    plans = [planner.plan(kernel) for kernel in kernels]
    assert summary(plans[0]) == summary(plans[1])
    assert "no restickify" in plans[0].warnings[0].message
    for kernel, plan in zip(kernels, plans, strict=True):
        planner.verify(plan)
        with pytest.raises(NoPlanError):
            planner.plan(kernel, forbid=["unsupported"])


def test_a_slice_is_a_view_in_custom_and_generic_form(repairs):
    plans = [planner.plan(planner.load(KERNELS / f"slice-{x}.mlir")) for x in ("custom", "generic")]
    assert summary(plans[0]) == summary(plans[1])
    for plan in plans:
        assert (plan.cost, repairs(plan)) == (0, [])
        planner.verify(plan)


def test_a_stick_is_left_to_the_backend_only_where_nothing_else_serves(graph, repairs):
    """Each reader of `w` could be served alone, but not both."""
    ops = [("w", "cast", "x", {"dtype": "f32"}), ("t", "transpose", "w"), ("y", "neg", "w")]
    inputs = {"x": "f16 64x64"}
    alone = planner.plan(graph(inputs, ops, {"t": None}))
    assert not alone.warnings
    both = planner.plan(graph(inputs, ops, {"t": None, "y": None}))
    assert ["no restickify" in warning.message for warning in both.warnings] == [True]
    planner.verify(both)


def test_sticks_that_conflict_only_around_a_circle(graph):
    ops = [("w", "cast", "x", {"dtype": "f32"}), ("t", "transpose", "w"), ("y", "add", "w t")]
    plan = planner.plan(graph({"x": "f16 64x64"}, ops))
    assert ["no restickify" in warning.message for warning in plan.warnings] == [True]
    planner.verify(plan)


@pytest.mark.parametrize("name", ["9 lives", 'a "b" \\ c', "größe", "a.b$c", "line\nbreak"])
def test_any_name_serves_for_a_graph_and_its_values(name):
    document = {
        "format": 1,
        "target": "spyre",
        "name": name,
        "inputs": [{"name": name, "dtype": "f16", "shape": [2, 64]}],
        "ops": [{"name": f"{name}!", "op": "exp", "inputs": [name]}],
        "outputs": [{"value": f"{name}!"}],
    }
    assert list(planner.verify(planner.plan(planner.loads(json.dumps(document)))).runs) == [name]


BOX = "affine_set<(d0) : (d0 >= 0, -d0 + 63 >= 0)>"
TILE = "!ktdp.access_tile<64xindex>"
CUSTOM = f"""func.func @f(%a: index) -> tensor<64xf16> {{
  %c0 = arith.constant 0 : index
  %v = ktdp.construct_memory_view %a, sizes: [64], strides: [1] : memref<64xf16>
  %t = ktdp.construct_access_tile %v[%c0] {{access_tile_set = {BOX}}} : memref<64xf16> -> {TILE}
  %x = ktdp.load %t : {TILE} -> tensor<64xf16>
  %y = spyreop.softplus %x beta 1.0 threshold 20.0 : tensor<64xf16>
  return %y : tensor<64xf16>
}}"""
GENERIC = f"""func.func @f(%a: index) -> tensor<64xf16> {{
  %c0 = arith.constant 0 : index
  %v = "ktdp.construct_memory_view"(%a)
    {{static_sizes = array<i64: 64>, static_strides = array<i64: 1>}} : (index) -> memref<64xf16>
  %t = "ktdp.construct_access_tile"(%v, %c0) {{access_tile_set = {BOX}}}
    : (memref<64xf16>, index) -> {TILE}
  %x = "ktdp.load"(%t) : ({TILE}) -> tensor<64xf16>
  %y = "spyreop.softplus"(%x) {{beta = 1.0 : f32, threshold = 20.0 : f32}}
    : (tensor<64xf16>) -> tensor<64xf16>
  return %y : tensor<64xf16>
}}"""


def test_ktdp_and_spyreop_mean_the_same_in_both_forms():
    assert planner.verify(planner.loads(CUSTOM), emitted=planner.loads(GENERIC)).runs["f"] > 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sizes: [64]", "sizes: [8, 8]", "needs 1 sizes"),
        ("strides: [1]", "strides: [1.5]", "integers as its strides"),
        ("%v[%c0]", "%v[]", "needs 1 indices"),
        ("-d0 + 63", "-d0 + 31", "lacks its 64 points"),
        ("ktdp.load %t", "ktdp.load %t, %t", "number of operands"),
        ("softplus %x", "softplus %x, %x", "wrong operands"),
        ("beta 1.0", "", "a number for its beta"),
    ],
)
def test_a_malformed_op_is_refused_where_it_stands(old, new, message):
    with pytest.raises(InputError, match=message) as caught:
        planner.verify(planner.loads(CUSTOM), emitted=planner.loads(CUSTOM.replace(old, new)))
    assert old in CUSTOM.splitlines()[caught.value.location.line - 1]
