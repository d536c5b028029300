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


ROWS = "tensor<4x128xf16>"


def on_rows(op):
    return f"func.func @f(%x: {ROWS}) -> {ROWS} {{\n%y = {op}\nreturn %y : {ROWS}\n}}"


def test_an_unknown_op_costs_the_same_whether_or_not_its_body_is_shown():
    custom = on_rows(f"ours.decay ins(%x : {ROWS}) outs(%x : {ROWS}) -> {ROWS}")
    generic = on_rows(f""""ours.decay"(%x, %x) ({{
    ^bb0(%in: f16, %out: f16):
      %e = math.exp %in : f16
      "ours.yield"(%e) : (f16) -> ()
    }}) : ({ROWS}, {ROWS}) -> {ROWS}""")
    plans = [planner.plan(planner.loads(text, target="spyre")) for text in (custom, generic)]
    assert summary(plans[0]) == summary(plans[1])
    assert plans[1].emit() == generic


def test_the_tensors_inside_an_unknown_op_are_planned(intrinsics):
    text = on_rows(f""""ours.scope"() ({{
      %e = math.exp %x : {ROWS}
      "ours.return"(%e) : ({ROWS}) -> ()
    }}) : () -> {ROWS}""")
    assert intrinsics(planner.plan(planner.loads(text, target="spyre"))) == ["exp"]


def test_the_body_of_a_map_is_priced_for_each_element():
    def cost(op):
        plan = planner.plan(planner.loads(on_rows(op), target="spyre"))
        return plan.cost

    def mapped(body):
        operands = f"ins(%x : {ROWS}) outs(%x : {ROWS})"
        return cost(f"linalg.map {operands} (%in: f16) {{\n{body}\nlinalg.yield %e : f16\n}}")

    once = "%e = math.exp %in : f16"
    twice = "%d = math.exp %in : f16\n%e = math.exp %d : f16"
    scalar = "func.func @f(%in: f16) -> f16 {\n" + once + "\nreturn %e : f16\n}"
    one_exp = planner.plan(planner.loads(scalar, target="spyre")).cost
    assert mapped(twice) - mapped(once) == pytest.approx(4 * 128 * one_exp)


A, B, C = "tensor<64x256xf16>", "tensor<256x128xf16>", "tensor<64x128xf16>"
MK, KN, MN = (f"affine_map<(m, n, k) -> ({x})>" for x in ("m, k", "k, n", "m, n"))
MULTIPLY_ADD = """{
^bb0(%p: f16, %q: f16, %sum: f16):
  %product = arith.mulf %p, %q : f16
  %next = arith.addf %sum, %product : f16
  linalg.yield %next : f16
}"""
LOOPS = 'iterator_types = ["parallel", "parallel", "reduction"]'


def matmul_plan(op):
    text = f"func.func @f(%a: {A}, %b: {B}, %c: {C}) -> {C} {{\n%y = {op}\nreturn %y : {C}\n}}"
    return planner.plan(planner.loads(text, target="spyre"))


def test_a_matmul_with_its_maps_spelled_out_is_a_matmul():
    named = matmul_plan(f"linalg.matmul ins(%a, %b : {A}, {B}) outs(%c : {C}) -> {C}")
    properties = f"indexing_maps = [{MK}, {KN}, {MN}], operandSegmentSizes = array<i32: 2, 1>"
    spelled = matmul_plan(
        f'"linalg.matmul"(%a, %b, %c) <{{{properties}}}> ({MULTIPLY_ADD}) : ({A}, {B}, {C}) -> {C}'
    )
    assert summary(spelled) == summary(named)
    planner.verify(spelled)


def test_a_generic_matmul_costs_the_same_with_either_factor_first():
    plans = [
        matmul_plan(
            f"linalg.generic {{indexing_maps = [{maps}, {MN}], {LOOPS}}} "
            f"ins({factors}) outs(%c : {C}) {MULTIPLY_ADD} -> {C}"
        )
        for maps, factors in (
            (f"{MK}, {KN}", f"%a, %b : {A}, {B}"),
            (f"{KN}, {MK}", f"%b, %a : {B}, {A}"),
        )
    ]
    assert summary(plans[0]) == summary(plans[1])
