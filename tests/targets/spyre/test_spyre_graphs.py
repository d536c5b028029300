"""The layout rules, one case each. Every plan is also run in the simulator."""

import json
import pickle
import random
import re

import pytest

import planner
from planner.errors import DeviceFaultError, InputError, MismatchError
from planner.shipped import shipped
from tests.folders import GRAPHS

S, U, D = "STANDARD", "DL16_TO_FP32", "FP32_TO_DL16"
UP, DOWN = {"dtype": "f32"}, {"dtype": "f16"}
MODELS = shipped("models") / "spyre"

KNOWN = {
    "rmsnorm-1": [],
    "rmsnorm-2": [f"(x|narrow|y): {D} -> {S}"],
    "rmsnorm-3": [],
    "rmsnorm-4": [f"(x|normal|y): {U} -> {S}"],
    "rmsnorm-2-any-output": [f"weight: {S} -> {D}"],
    "shared-rearrangement": [f"x: {D} -> {S}"],
    "upcast-output": [f"x: {S} -> {D}"],
    "transpose-then-upcast": [rf"[xt]: {S}(@0)? -> {S}(@0)?", rf"[xt]: {S}(@0)? -> {D}(@0)?"],
    "partial-stick-sum": [f"x: {S} -> {D}"],
    "round-trip-96": [],
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_answers(repairs, name):
    plan = planner.plan(planner.load(GRAPHS / f"{name}.json"))
    assert plan.status == "optimal"
    assert re.fullmatch(";".join(KNOWN[name]), ";".join(repairs(plan)))
    planner.verify(plan)


def test_a_hint_that_contradicts_the_dtype_is_refused(cli):
    finished = cli("plan", GRAPHS / "hint-contradicts-dtype.json")
    assert finished.status == 2
    assert all(re.search(rf"\b{word}\b", finished.err) for word in ("x", "f16", U))


def test_scenario_one_is_eight_ops():
    plan = planner.plan(planner.load(MODELS / "rmsnorm_1.json"))
    lowerings = [step.lowering for step in plan.functions[0].steps]
    assert " ".join(lowerings) == "dl16tofp32 mul mean add rsqrt mul fp32todl16 mul"
    assert len(re.findall(r"= linalg\.", plan.emit())) == 8


def test_a_staggered_row_of_96_takes_four_sticks():
    plan = planner.plan(planner.load(GRAPHS / "round-trip-96.json"))
    assert plan.functions[0].facts["device_shapes"]["wide"] == (4, 2, 32)
    assert "tensor<4x2x32xf32>" in plan.emit()


@pytest.mark.parametrize("scenario", [2, 4])
def test_removing_the_rearrangement_is_caught(scenario):
    kernel = planner.load(MODELS / f"rmsnorm_{scenario}.json")
    text = planner.plan(kernel).emit()
    repair = re.search(r"(%\w+_rearrange) = linalg.generic(?s:.*?)ins\((%\w+)", text)
    skipped = text[: repair.end()] + text[repair.end() :].replace(repair[1], repair[2])
    with pytest.raises((MismatchError, DeviceFaultError)):
        planner.verify(kernel, emitted=skipped)


@pytest.mark.parametrize(
    ("name", "count"), [("layernorm", 0), ("softmax", 2), ("swiglu", 0), ("fp8_linear", 0)]
)
def test_shipped_models(name, count):
    plan = planner.plan(planner.load(MODELS / f"{name}.json"))
    assert (plan.status, len(plan.functions[0].conversions)) == ("optimal", count)
    assert not plan.warnings
    planner.verify(plan)


def test_the_emitted_decoder_layer_is_valid_mlir(mlir_accepts):
    mlir_accepts([planner.plan(planner.load(path)).emit() for path in sorted(MODELS.iterdir())])


CASES = {
    "a sparse operand is exempt": (
        {"x": f"f16 4x128 {D}", "s": "f16 4x1"},
        [("y", "mul", "x s")],
        D,
        [],
    ),
    "promotion makes the narrow operand staggered": (
        {"x": f"f32 4x128 {U}", "w": "f16 128"},
        [("y", "mul", "w x")],
        U,
        [],
    ),
    "a reduction over rows keeps the stagger": (
        {"x": f"f32 8x128 {U}"},
        [("y", "sum", "x", {"axis": 0})],
        S,
        [f"y: {U} -> {S}"],
    ),
    "whole sticks reduce while staggered": ({"x": f"f32 4x128 {U}"}, [("y", "max", "x")], S, []),
    "half a pair does not": ({"x": f"f32 4x96 {U}"}, [("y", "max", "x")], S, [f"x: {U} -> {S}"]),
    "matmul takes its operands in order": (
        {"a": f"f16 8x64 {D}", "b": f"f16 64x128 {S}@0"},
        [("y", "matmul", "a b")],
        S,
        [f"a: {D} -> {S}", f"b: {S}@0 -> {S}"],
    ),
    "a staggered value is put in order before its stick moves": (
        {"x": f"f16 64x64 {D}"},
        [],
        f"{D}@0",
        [f"x: {D} -> {S}", f"x: {S} -> {S}@0", f"x: {S}@0 -> {D}@0"],
    ),
    "a transpose carries the stagger": (
        {"x": f"f32 4x64 {U}"},
        [("y", "transpose", "x")],
        f"{U}@0",
        [],
    ),
    "a stagger is cut at 64": (
        {"x": f"f32 4x192 {U}"},
        [("y", "slice", "x", {"start": 64})],
        U,
        [],
    ),
    "but not at 32": (
        {"x": f"f32 4x64 {U}"},
        [("y", "slice", "x", {"start": 32})],
        S,
        [f"x: {U} -> {S}"],
    ),
    "a cut inside a stick moves the stick away": (
        {"x": "f16 64x64"},
        [("y", "slice", "x", {"start": 5})],
        "any",
        [f"x: {S} -> {S}@0"],
    ),
    "a reshape keeps whole groups": (
        {"x": f"f16 4x128 {D}"},
        [("y", "reshape", "x", {"shape": [8, 64]})],
        D,
        [],
    ),
    "and breaks no others": (
        {"x": f"f32 4x64 {U}"},
        [("y", "reshape", "x", {"shape": [4, 2, 32]})],
        S,
        [f"x: {U} -> {S}"],
    ),
    "concatenation joins whole groups": (
        {"a": f"f16 4x64 {D}", "b": f"f16 4x128 {D}"},
        [("y", "concat", "a b")],
        D,
        [],
    ),
    "a gather keeps the table's order and wants its indices plain": (
        {"table": f"f16 50x128 {D}", "ids": f"i32 64 {U}"},
        [("y", "gather", "table ids")],
        D,
        [f"ids: {U} -> {S}"],
    ),
    "quantisation reads lanes in order": (
        {"x": f"f16 4x256 {D}"},
        [("y", "cast", "x", {"dtype": "fp8"})],
        "QFP8CH",
        [f"x: {D} -> {S}"],
    ),
    "a mask is as wide as its comparison": (
        {"x": f"f32 4x64 {U}", "z": f"f32 4x64 {U}"},
        [("m", "gt", "x z"), ("y", "where", "m x z")],
        U,
        [],
    ),
    "the LayerNorm trio shares one order": (
        {"x": f"f16 8x128 {D}", "w": f"f16 128 {D}", "b": "f16 128"},
        [("p", "exx2", "x"), ("s", "layernormscale", "p"), ("y", "layernormnorm", "x p s w b")],
        D,
        [f"b: {S} -> {D}"],
    ),
    "statistics leave as a pair": ({"x": "f16 8x100"}, [("y", "exx2", "x")], "EXX2", []),
    "a sparse result is compacted": (
        {"x": "f32 8x64"},
        [("t", "sum", "x"), ("y", "reshape", "t", {"shape": [8]})],
        S,
        [f"y: {S}@sparse -> {S}"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_rule(graph, repairs, case):
    inputs, ops, layout, expected = CASES[case]
    plan = planner.plan(graph(inputs, ops, {"y" if ops else "x": layout}))
    assert sorted(repairs(plan)) == sorted(expected)
    planner.verify(plan)


def test_a_barrier_takes_standard_and_warns(graph, repairs):
    plan = planner.plan(graph({"x": f"f16 4x64 {D}"}, [("y", "barrier", "x", {"name": "cumsum"})]))
    assert repairs(plan) == [f"x: {D} -> {S}"]
    assert "cumsum" in plan.warnings[0].message


def test_the_stagger_can_be_replaced():
    kernel = planner.load(MODELS / "rmsnorm_2.json")
    even_odd = [lane // 2 + 32 * (lane % 2) for lane in range(64)]
    for stagger in (even_odd, random.Random(1).sample(range(64), 64)):
        plan = planner.plan(kernel, stagger=stagger)
        planner.verify(plan)
        with pytest.raises((MismatchError, DeviceFaultError)):
            planner.verify(kernel, emitted=plan.emit())
    with pytest.raises(InputError, match="permutation"):
        planner.plan(kernel, stagger=[0] * 64)


def test_a_pin_is_offered_even_where_no_cast_staggers(graph, repairs):
    plan = planner.plan(graph({"x": "f16 4x64"}, [("y", "neg", "x")]), pin={"y": "fp32_to_dl16"})
    assert repairs(plan) == [f"x: {S} -> {D}", f"y: {D} -> {S}"]


def test_lanes_show_the_published_stagger(graph):
    from planner.targets.spyre.target import TARGET

    kernel = graph({"x": "f16 4x10"}, [("y", "cast", "x", UP)])
    proposal = planner.plan(kernel)._basis.proposal
    first, second = TARGET.lanes(proposal, kernel.functions[0].values[1], U).rows
    assert (first[:7], second[:5]) == ([0, 1, 2, 3, 8, 9, None], [4, 5, 6, 7, None])


def test_plans_pickle():
    plan = planner.plan(planner.load(MODELS / "layernorm.json"))
    assert pickle.loads(pickle.dumps(plan)).emit() == plan.emit()


def test_spellings_are_forgiven(graph):
    kernel = graph({"x": "torch.float16 4x64 fp32_to_dl16@-1"}, [("y", "dl16tofp32", "x")])
    assert kernel.functions[0].arguments[0].attributes["layout"] == f"{D}@1"
    assert str(kernel.functions[0].result_types[0]) == "tensor<4x64xf32>"


@pytest.mark.parametrize(
    ("inputs", "ops", "message"),
    [
        ({"x": f"f16 4x64 {U}"}, [("y", "neg", "x")], f"x is f16, but {U}"),
        ({"x": "f16 4x64 STANDRAD"}, [("y", "neg", "x")], "did you mean STANDARD"),
        ({"x": "f16 4x64 STANDARD@2"}, [("y", "neg", "x")], "has 2 dimensions"),
        ({"x": "f64 4x64"}, [("y", "neg", "x")], "no dtype f64"),
        ({"x": "f16 4x0"}, [("y", "neg", "x")], "extent below 1"),
        ({"x": "f16 4x64"}, [("y", "sigmod", "x")], "did you mean sigmoid"),
        ({"x": "f16 4x64"}, [("y", "add", "x")], "takes 2 inputs"),
        ({"x": "f16 4x64"}, [("y", "sum", "x", {"axes": 1})], "did you mean axis"),
        ({"x": "f16 4x64"}, [("y", "sum", "x", {"axis": 2})], "no axis 2"),
        ({"x": "f16 4x64"}, [("y", "sum", "x", {"axis": "1"})], "must be an integer"),
        ({"x": "f16 4x64", "z": "f16 3x64"}, [("y", "add", "x z")], "do not broadcast"),
        ({"x": "f16 4x64"}, [("y", "reshape", "x", {"shape": [5, -1]})], "cannot be reshaped"),
        ({"x": "f16 4x64"}, [("p", "exx2", "x"), ("y", "add", "x p")], "p is EXX2"),
        ({"x": "fp8 4x128 QFP8CH"}, [("y", "neg", "x")], "cannot read fp8"),
    ],
)
def test_bad_graphs_are_located(graph, inputs, ops, message):
    with pytest.raises(InputError, match=message) as caught:
        graph(inputs, ops)
    assert caught.value.location is not None


def test_we_are_never_dearer_than_upstream():
    from scripts.bench_spyre import compare, stacked

    assert len(json.loads(stacked(2, 100))["ops"]) == 2 * len(json.loads(stacked(1, 100))["ops"])
    plan, _, _, others = compare(layers=2, tokens=100)
    assert plan.status == "optimal"
    assert all(plan.cost < cost for cost, _ in others)


@pytest.mark.parametrize("pieces", ["narrow wide", "wide narrow", "wide true", "true wide narrow"])
def test_masks_of_different_widths_are_joined(graph, pieces):
    ops = [
        ("narrow", "cast", "h", {"dtype": "bool"}),
        ("wide", "gt", "f h"),
        ("true", "constant", "", {"dtype": "bool", "value": 1, "shape": [2, 64]}),
        ("y", "concat", pieces, {"axis": 0}),
    ]
    assert planner.verify(planner.plan(graph({"h": "f16 2x64", "f": "f32 2x64"}, ops))).runs


def test_a_constant_mask_is_written_to_a_wide_one(graph, mlir_accepts):
    ops = [
        ("wide", "cast", "f", {"dtype": "bool"}),
        ("true", "constant", "", {"dtype": "bool", "value": 1, "shape": [2, 64]}),
        ("y", "index_put", "wide at true"),
    ]
    plan = planner.plan(graph({"f": "f32 4x64", "at": "i32 2"}, ops))
    assert planner.verify(plan).runs
    mlir_accepts([plan.emit()])


@pytest.mark.parametrize(("dtype", "value", "held"), [("i32", 2.5, 2), ("bool", 2, 1)])
def test_a_constant_holds_what_its_dtype_can(graph, dtype, value, held):
    ops = [
        ("k", "constant", "", {"dtype": dtype, "value": value, "shape": [64]}),
        ("y", "cast", "k", {"dtype": "f32"}),
    ]
    kernel = graph({}, ops)
    for each in (kernel, planner.loads(planner.plan(kernel).emit())):
        assert set(planner.run(each, {}).outputs["result0"]) == {held}


@pytest.mark.parametrize(
    "op", [("y", "iota", "", {"dtype": "bool", "shape": [64]}), ("y", "matmul", "m m")]
)
def test_a_mask_cannot_hold_a_count(graph, op):
    with pytest.raises(InputError, match=f"there is no {op[1]} of bool"):
        graph({"m": "bool 64x64"}, [op])
