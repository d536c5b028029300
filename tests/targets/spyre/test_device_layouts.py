"""The order of device dimensions, cache writes, and the layouts that torch-spyre is given."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import planner
from planner.errors import DeviceFaultError, InputError, MismatchError, NoPlanError

KERNELS = Path(__file__).parent / "kernels"
PUT = ("y", "index_put", "cache at rows", {"dim": 2})


def facts(plan):
    return plan.to_json()["functions"][0]


def cache(layout="", count=1, shape="1x2x128x128"):
    return {"cache": f"f16 {shape} {layout}", "at": f"i32 {count}", "rows": f"f16 1x2x{count}x128"}


def test_an_upcast_has_the_layouts_that_torch_spyre_records(graph):
    kernel = graph({"x": "f16 4x128"}, [("y", "cast", "x", {"dtype": "f32"})], {"y": "any"})
    assert facts(planner.plan(kernel))["device_layouts"] == {
        "x": {
            "device_size": [2, 4, 64],
            "stride_map": [64, 128, 1],
            "device_dtype": "SEN169_FP16",
            "element_arrangement": "STANDARD",
        },
        "y": {
            "device_size": [4, 4, 32],
            "stride_map": [32, 128, 1],
            "device_dtype": "IEEE_FP32",
            "element_arrangement": "DL16_TO_FP32",
        },
    }


@pytest.mark.parametrize(
    ("tensor", "size", "strides", "dtype"),
    [
        ("f16 256", [4, 64], [64, 1], "SEN169_FP16"),
        ("bf16 5x100x150", [100, 3, 5, 64], [150, 64, 15000, 1], "SEN169_FP16"),
        ("bool 4x10", [1, 4, 64], [10, 10, 1], "SEN169_FP16"),
        ("i32 1x37", [2, 1, 32], [32, -1, 1], "IEEE_INT32"),
        ("f32 4x1", [1, 4, 32], [-1, 1, -1], "IEEE_FP32"),
        ("f16 128x6 STANDARD@0", [2, 6, 64], [384, 1, 6], "SEN169_FP16"),
        ("fp8 4x256 QFP8CH", [2, 4, 128], [128, 256, 1], "SEN143_FP8"),
        ("f16 1x8x256x128 STANDARD/2", [256, 8, 2, 1, 64], [128, 32768, 64, -1, 1], "SEN169_FP16"),
    ],
)
def test_sizes_and_strides(graph, tensor, size, strides, dtype):
    found = facts(planner.plan(graph({"x": tensor}, [], {"x": "any"})))["device_layouts"]
    assert list(found) == ["x"]
    assert [*found["x"].values()][:3] == [size, strides, dtype]


def test_an_output_has_the_layout_that_it_is_stored_in(graph):
    found = facts(planner.plan(graph({"x": "f16 128x64"}, [], {"x": "STANDARD@0"})))
    assert [argument["layout"] for argument in found["device_arguments"]] == ["x", "x#2"]
    assert found["device_layouts"]["x#2"]["device_size"] == [2, 64, 64]


def host_offsets(layout):
    """Of each device element. These tests have no padding."""
    places = np.indices(layout["device_size"])
    return np.tensordot(np.maximum(layout["stride_map"], 0), places, 1)


def test_a_kernel_runs_on_bytes_packed_from_the_layouts_alone(graph):
    ops = [("t", "transpose", "w"), ("p", "matmul", "x t"), ("g", "gather", "w i")]
    inputs = {"x": "f16 3x32x64 STANDARD/-1,0", "w": "f16 128x64 any", "i": "i32 32"}
    plan = planner.plan(graph(inputs, ops, {"p": "STANDARD/0", "g": None}))
    random = np.random.default_rng(0)
    x, w = (random.integers(-2, 3, shape).astype(np.float16) for shape in ((3, 32, 64), (128, 64)))
    i = random.integers(0, 128, 32, np.int32)
    tensors = {"x": x, "w": w, "i": i, "p": x @ w.T, "g": w[i]}
    packed, buffers = {}, {}
    for at, argument in enumerate(facts(plan)["device_arguments"]):
        layout = facts(plan)["device_layouts"][argument["layout"]]
        array = packed[f"arg{at}"] = tensors[argument["tensor"]].ravel()[host_offsets(layout)]
        buffers[f"arg{at}"] = (array if argument["role"] == "input" else 0 * array).view(np.uint8)
    after = planner.run(planner.loads(plan.emit()), buffers).outputs
    assert len(packed) == 6
    for name, array in packed.items():
        assert np.array_equal(after[name].view(np.float16), array.view(np.float16), True)


def test_a_tied_table_is_sent_twice():
    kernel = planner.load(KERNELS / "tied-table.json")
    plan = planner.plan(kernel)
    assert (plan.functions[0].conversions, plan.warnings) == ((), ())
    sent = [a["layout"] for a in facts(plan)["device_arguments"] if a["tensor"] == "table"]
    sizes = sorted(facts(plan)["device_layouts"][key]["device_size"] for key in sent)
    assert sizes == [[4, 4096, 64], [64, 256, 64]]
    planner.verify(plan)
    for once in ({"forbid": ["second_copy"]}, {"pin": {"table": "STANDARD"}}):
        assert "restickify" in planner.plan(kernel, **once).emit()
    with pytest.raises(MismatchError, match="is no input whose layout is free"):
        planner.verify(kernel, emitted=plan.emit().replace("copy_of = 1", "copy_of = 0"))


def test_a_weight_is_sent_once_where_that_serves(graph):
    ops = [("p", "matmul", "x w"), ("y", "matmul", "p w")]
    plan = planner.plan(graph({"x": "f16 4x64", "w": "f16 64x64 any"}, ops))
    assert len(facts(plan)["device_arguments"]) == 3


@pytest.mark.parametrize("count", [1, 37])
def test_a_free_cache_has_its_positions_outermost(graph, count):
    plan = planner.plan(graph(cache("any", count), [PUT], {"y": "any"}))
    layouts = facts(plan)["device_layouts"]
    assert layouts["cache"] == layouts["y"]
    assert layouts["cache"]["device_size"] == [128, 2, 2, 1, 64]
    assert (plan.functions[0].conversions, plan.warnings) == ((), ())
    planner.verify(plan)


def test_a_cache_in_the_default_order_pays_for_both_moves(graph, repairs):
    kernel = graph(cache(), [PUT])
    plan = planner.plan(kernel)
    assert repairs(plan) == ["cache: STANDARD -> STANDARD/2", "y: STANDARD/2 -> STANDARD"]
    assert all(change.cost > 1000 for change in plan.functions[0].conversions)
    planner.verify(plan)
    with pytest.raises(NoPlanError, match="must be outermost"):
        planner.plan(kernel, pin={"y": "STANDARD"})


def test_a_cache_may_have_any_order_in_which_its_positions_lead(graph, repairs):
    plan = planner.plan(graph(cache("STANDARD/0,2,3"), [PUT], {"y": "any"}))
    assert (repairs(plan), facts(plan)["device_shapes"]["y"]) == ([], [1, 128, 2, 2, 64])
    planner.verify(plan)


def test_a_cache_is_never_sent_twice(graph):
    ops = [("t", "transpose", "cache", {"permutation": [0, 1, 3, 2]}), ("s", "matmul", "rows t")]
    plan = planner.plan(graph(cache("any"), [*ops, PUT], {"y": "any", "s": None}))
    assert len(facts(plan)["device_arguments"]) == 5
    planner.verify(plan)


def test_a_write_copies_a_cache_that_is_still_needed(graph):
    def write_cost(*ops):
        plan = planner.plan(graph(cache("any"), ops, {"y": "any", "old": "any"}))
        planner.verify(plan)
        return next(step.cost for step in plan.functions[0].steps if step.op == "index_put")

    read = ("old", "neg", "cache")
    assert write_cost(PUT, read) > 50 * write_cost(read, PUT)


def test_a_view_is_copied_before_it_is_written(graph, repairs):
    inputs = {"flat": "f16 2x128x128 any", "at": "i32 1", "rows": "f16 1x2x1x128"}
    view = ("cache", "reshape", "flat", {"shape": [1, 2, 128, 128]})
    plan = planner.plan(graph(inputs, [view, PUT], {"y": "any"}))
    assert [change.rpartition(" ")[2] for change in repairs(plan)] == ["STANDARD/2"]
    planner.verify(plan)


def test_the_checker_refuses_a_write_whose_dimension_is_not_outermost(graph):
    """The two dimensions are equally long, so only the rule tells the texts apart."""
    inputs = {"cache": "f16 8x8x64 any", "at": "i32 1", "rows": "f16 8x1x64"}
    kernel = graph(inputs, [("y", "index_put", "cache at rows", {"dim": 1})], {"y": "any"})
    text = planner.plan(kernel, pin={"y": "STANDARD"}).emit()
    moved, count = re.subn(r"\[(%y_at), 0, 0, 0\]", r"[0, 0, \1, 0]", text)
    assert count == 1
    with pytest.raises(DeviceFaultError, match="writes by index along dimension 2"):
        planner.verify(kernel, emitted=moved)


def test_the_checker_holds_a_kernel_to_the_stated_order(graph):
    def negated(layout):
        return graph({"x": f"f16 3x5x128 {layout}"}, [("y", "neg", "x")])

    text = planner.plan(negated("STANDARD")).emit()
    with pytest.raises(MismatchError, match=r"order \[1, 2, 0\] here, but .* \[0, 1, 2\]"):
        planner.verify(negated("STANDARD/0"), emitted=text)


def test_a_step_reads_and_writes_any_order_for_one_price(graph):
    ops = [("t", "exp", "x"), ("y", "add", "t x")]
    plain = planner.plan(graph({"x": "f16 3x5x128"}, ops))
    kernel = graph({"x": "f16 3x5x128 STANDARD/0"}, ops, {"y": "STANDARD/2"})
    plan = planner.plan(kernel, pin={"t": "standard / 2, 0"})
    layouts = [value.layout for value in plan.functions[0].values]
    assert (plan.cost, layouts) == (plain.cost, ["STANDARD/0", "STANDARD/2,0", "STANDARD/2"])
    assert plan.emit().count("linalg.generic") == 2
    assert "tensor<2x3x5x64xf16>" in plan.emit()
    planner.verify(plan)


def test_a_repair_writes_the_order_that_is_wanted(graph, repairs):
    plan = planner.plan(graph({"x": "f16 3x128x128"}, [], {"x": "STANDARD@1/0"}))
    assert repairs(plan) == ["x: STANDARD -> STANDARD@1/0"]
    planner.verify(plan)


def test_the_default_order_keeps_its_label(graph):
    plan = planner.plan(graph({"x": "f16 3x5x128 STANDARD/1,2,0"}, [("y", "neg", "x")]))
    assert [value.layout for value in plan.functions[0].values] == ["STANDARD", "STANDARD"]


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
    assert "%k5" not in grouped.emit()


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (cache("STANDARD/4"), "'4' cannot be outermost"),
        (cache("STANDARD/"), "'' cannot be outermost"),
        (cache("STANDARD/2,-2"), "dimension -2 twice"),
        (cache() | {"cache": "fp8 1x2x128x128 QFP8WT/1"}, "only one order"),
        (cache() | {"at": "i32 1x1"}, "reshape them to a vector"),
        (cache() | {"at": "f16 1"}, "not integers"),
        (cache() | {"at": "i32 2"}, r"the rows are \[1, 2, 1, 128\], not \[1, 2, 2, 128\]"),
        (cache(shape="128x128"), "has no dim 2"),
    ],
)
def test_bad_orders_and_writes_are_located(graph, inputs, message):
    with pytest.raises(InputError, match=message) as caught:
        graph(inputs, [PUT])
    assert caught.value.location is not None


def test_mlir_has_no_device_order():
    with pytest.raises(InputError, match="keeps its logical shape"):
        planner.plan(planner.load(KERNELS / "f32-transpose.mlir"), pin={"y": "STANDARD/0"})


def test_a_stagger_cannot_come_from_the_host():
    x = {"name": "x", "dtype": "f16", "shape": [64], "layout": "FP32_TO_DL16", "from_host": True}
    document = {"format": 1, "target": "spyre", "inputs": [x], "outputs": [{"value": "x"}]}
    with pytest.raises(planner.InputError, match="x cannot come from the host as FP32_TO_DL16"):
        planner.loads(json.dumps(document))
