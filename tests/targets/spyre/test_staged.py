"""`--form staged`: the scheduler's rules hold in the text, or a warning says which does not."""

import re
from pathlib import Path

import numpy as np
import pytest

import planner
from planner.errors import MismatchError

MODELS = Path(__file__).parents[3] / "models" / "spyre"
KERNELS = Path(__file__).parent / "kernels"
U, D = "DL16_TO_FP32", "FP32_TO_DL16"
UP, DOWN = {"dtype": "f32"}, {"dtype": "f16"}
# Upstream's maps, as its tests spell them.
IDENTITY = "(d0, d1, d2)"
S = "(d0 * 2 + (d2 mod 8) floordiv 4, d1, (d2 floordiv 8) * 4 + d2 mod 4)"
M = "((d0 floordiv 2) * 2 + (d2 mod 8) floordiv 4, d1, (d0 mod 2) * 16 + (d2 floordiv 8) * 4 + d2 mod 4)"  # noqa: E501


def staged(kernel, **options):
    plan = planner.plan(kernel, form="staged", **options)
    assert planner.verify(plan).runs
    return plan


def refused(plan):
    return [w.message.removeprefix("upstream's scheduler would refuse ") for w in plan.warnings]


def shape_of_groups(plan):
    """A letter for each load, compute op and store."""
    letters = {"ktdp.load": "L", "linalg.generic": "C", "ktdp.store": "S"}
    ops = planner.loads(plan.emit()).functions[0].body.entry.ops
    return "".join(letters.get(op.name, "") for op in ops)


def maps(plan):
    return re.findall(r"affine_map<\([^)]*\) -> (\(.*?\))>[,\]]", plan.emit())


@pytest.mark.parametrize(
    ("name", "reasons"),
    [
        ("layernorm", []),
        ("rmsnorm_1", []),
        ("rmsnorm_2", ["this rearrange's map"]),
        ("softmax", ["this restickify's map"]),
        ("swiglu", ["a reduction of more than one op"]),
        ("fp8_linear", ["8-bit elements"]),
    ],
)
def test_an_example_is_groups_of_one_op(name, reasons, mlir_accepts):
    kernel = planner.load(MODELS / f"{name}.json")
    plan = staged(kernel)
    assert re.fullmatch("(L+CS)+", shape_of_groups(plan))
    assert plan.cost == planner.plan(kernel).cost
    assert [re.split("[,:]", reason)[0] for reason in refused(plan)] == reasons
    function = planner.loads(plan.emit()).functions[0]
    for op in function.body.entry.ops:
        if op.name in ("ktdp.construct_access_tile", "ktdp.load", "linalg.generic"):
            assert len(function.users[op.result]) == 1
        if op.name == "linalg.generic":
            assert function.producer[op.operands[-1]].name == "tensor.empty"
    mlir_accepts([re.sub(r".*ktdp\.construct.*", "", plan.emit())])


@pytest.mark.parametrize(
    ("source", "op", "result", "expected"),
    [
        ("f16 4x128", ("y", "cast", "x", UP), U, [IDENTITY, S]),
        ("f16 4x64", ("y", "cast", "x", UP), U, [IDENTITY, S]),
        (f"f16 4x128 {D}", ("y", "cast", "x", UP), None, [IDENTITY, S]),
        (f"f32 4x64 {U}", ("y", "cast", "x", DOWN), None, [S, IDENTITY]),
        (f"f32 4x128 {U}", ("y", "reshape", "x", {"shape": [4, 128]}), None, [M, IDENTITY]),
        ("f32 4x128", ("y", "reshape", "x", {"shape": [4, 128]}), U, [IDENTITY, M]),
    ],
)
def test_staggers_have_upstreams_maps(graph, source, op, result, expected):
    plan = staged(graph({"x": source}, [op], {"y": result}))
    assert (maps(plan), refused(plan)) == (expected, [])


def test_another_wiring_is_not_upstreams(graph):
    kernel = graph({"x": "f16 4x64"}, [("y", "cast", "x", UP)], {"y": U})
    assert refused(staged(kernel, stagger=list(range(63, -1, -1)))) == [
        "a map, which neither picks loops nor is one of its two staggers: %y"
    ]


def test_a_mean_is_a_sum_of_whole_sticks_and_then_a_product(graph):
    plan = staged(graph({"x": "f16 4x128"}, [("m", "mean", "x"), ("y", "sub", "x m")]))
    assert (shape_of_groups(plan), refused(plan)) == ("LCSLCSLLCS", [])
    assert re.findall(r"arith\.(\w+f) ", plan.emit()) == ["addf", "mulf", "subf"]
    assert "x1xf16" not in plan.emit()
    assert re.findall(r"arith.constant (\S+) : \S*f16", plan.emit()) == ["dense<0.0078125>"]


@pytest.mark.parametrize(
    ("axis", "loops", "written"),
    [(1, "rprpp", "(d3, d1, d4)"), (0, "prpp", "(d0, d3, d2)")],
)
def test_a_reduction_loops_in_the_order_of_its_input(graph, axis, loops, written):
    plan = staged(graph({"x": "f16 16x256"}, [("y", "sum", "x", {"axis": axis})]))
    assert maps(plan) == [IDENTITY, written]
    assert "".join(re.findall(r'"(p|r)(?:arallel|eduction)"', plan.emit())) == loops


def test_slices_and_concatenations_are_places_of_tiles(graph):
    ops = [
        ("low", "slice", "x", {"stop": 64}),
        ("high", "slice", "x", {"start": 64}),
        ("y", "concat", "high low"),
    ]
    plan = staged(graph({"x": "f16 4x192"}, ops))
    assert (set(maps(plan)), refused(plan)) == ({IDENTITY, "(0, d1, d2)"}, [])
    assert "insert_slice" not in plan.emit()


def test_a_pair_of_statistics_is_two_groups():
    plan = staged(planner.load(MODELS / "layernorm.json"), precision="relaxed")
    assert re.fullmatch("(L+CS)+", shape_of_groups(plan))
    assert not any("scheduler" in warning.message for warning in plan.warnings)


def test_scratch_buffers_are_used_again(graph):
    ops = [(f"x{n + 1}", "sigmoid", f"x{n}") for n in range(8)]
    plan = staged(graph({"x0": "f16 4x64"}, ops))
    assert plan.emit().count('planner.role = "scratch"') == 2
    emitted, x = planner.loads(plan.emit()), {"arg0": np.ones((4, 64))}
    assert np.array_equal(*(planner.run(k, x).outputs["result0"] for k in (emitted, plan.kernel)))


def test_a_scratch_buffer_that_is_overwritten_too_soon_is_seen(graph):
    ops = [("a", "exp", "x"), ("b", "sigmoid", "x"), ("y", "sub", "a b")]
    plan = staged(graph({"x": "f16 4x64"}, ops))
    clobbered = plan.emit().replace("%scratch1_view[", "%scratch0_view[")
    with pytest.raises(MismatchError):
        planner.verify(plan.kernel, emitted=clobbered)


def test_an_output_may_be_at_the_address_of_an_input(graph):
    ops = [("y", "exp", "x"), ("z", "add", "x y")]
    text = staged(graph({"x": "f16 4x64"}, ops, {"y": None, "z": None, "x": None})).emit()
    last_read = text.index("%x_tile_1 = ")
    assert text.index("ktdp.construct_access_tile %y_view") > last_read


@pytest.mark.parametrize(
    ("inputs", "op", "reason"),
    [
        ({"x": "f16 4x64"}, ("y", "tanh", "x"), "math.tanh in a body: %y"),
        ({"x": "f16 1x100"}, ("y", "sum", "x"), "linalg.index in a body"),
        ({"x": "f16 8x64", "i": "i32 4"}, ("y", "gather", "x i"), "a loop that carries"),
        ({"x": "f16 8x64", "i": "i32 300"}, ("y", "gather", "x i"), "a gather"),
        ({"x": "f16 4x64"}, ("y", "iota", "", {"shape": [64], "dtype": "i32"}), "a group that"),
        ({"x": "f16 4x64"}, ("y", "clamp", "x", {"min": -1e9}), "a cast that is not alone"),
    ],
)
def test_what_it_would_refuse_draws_a_located_warning(graph, inputs, op, reason):
    plan = staged(graph(inputs, [op]))
    assert any(found.startswith(reason) for found in refused(plan))
    assert all(warning.location for warning in plan.warnings)


def test_a_step_on_the_host_keeps_its_mark(graph):
    plan = staged(graph({"x": "f32 64x64"}, [("y", "transpose", "x")]))
    assert "planner.host" in plan.emit()
    assert any(reason.startswith("a step on the host") for reason in refused(plan))


def test_a_maximum_takes_its_constant_as_a_tensor_by_default(graph):
    plan = planner.plan(graph({"x": "f16 4x64"}, [("y", "clamp", "x", {"min": 0, "max": 1})]))
    assert re.findall(r"arith.constant (\S+) : \S*f16", plan.emit()) == ["dense<0.0>", "dense<1.0>"]
    assert planner.verify(plan).runs


def test_mlir_keeps_its_groups_and_is_held_to_the_rules():
    kernel = planner.load(KERNELS / "view-layout-attribute.mlir")
    assert staged(kernel).emit() == planner.plan(kernel).emit()
    text = kernel.source.text.replace("  ktdp.store %sum,", STORED_AND_READ)
    assert refused(staged(planner.loads(text))) == [
        "a result that does not pass through memory to the next compute op: %sum"
    ]


STORED_AND_READ = """\
  ktdp.store %sum, %ta : tensor<128x128xf16>, !ktdp.access_tile<128x128xindex>
  %twice = arith.addf %sum, %sum : tensor<128x128xf16>
  ktdp.store %twice,"""
