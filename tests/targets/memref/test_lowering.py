import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import planner
from planner.errors import InputError, NoPlanError
from tests.targets.memref.generator import random_kernel
from tests.targets.memref.ttir import Kernel

KERNELS = sorted(Path(__file__).with_name("kernels").glob("*.mlir"))
# Prices under which the most regular lowering wins, whatever CPU the shipped table is fitted to.
_PRICES = {"copy": 4, "run": 1, "byte": 0.03, "element": 1, "slice": 2, "fill": 0.03, "test": 1}
PLAIN_COPIES = {
    "forbid": ["direct", "view", "guard"],
    "set": {**_PRICES, "gather": 5, "scatter": 6, "scatter.parallel": 5},
}


def kernel():
    return Kernel(x="*f32", y="*f32", ids="*i32", n="i32", s="i32", w="i32:16")


def planned(source, **options):
    prices = PLAIN_COPIES["set"] | options.pop("set", {})
    forbid = [*PLAIN_COPIES["forbid"], *options.pop("forbid", ())]
    plan = planner.plan(planner.loads(str(source)), set=prices, forbid=forbid, **options)
    planner.verify(plan)
    return plan


def accesses(plan, key="lowering"):
    return [access[key] for access in plan.to_json()["functions"][0]["accesses"]]


def copy_of(offsets, mask=None):
    """Loads a 4x16 tile, and stores it densely."""
    k = kernel()
    i, j = k.grid(4, 16)
    value = k.load(k.x + offsets(k, i, j), *([mask(k, i, j), -1.0] if mask else []))
    k.store(k.y + (i * 16 + j), value)
    return k


@pytest.mark.parametrize(
    ("offsets", "mask", "lowering"),
    [
        (lambda k, i, j: i * k.s + j, None, "strided"),
        (lambda k, i, j: i * -16 + j * k.s, lambda k, i, j: (i < k.n) & (j * 3 <= k.s), "strided"),
        (lambda k, i, j: i * 16 + j - k.n, lambda k, i, j: j - k.n >= 0, "strided"),
        (lambda k, i, j: i * 16 + j, lambda k, i, j: k.n < 3, "strided"),
        (lambda k, i, j: i * 99 + j // 4 * k.s + j % 4, None, "strided"),
        (lambda k, i, j: i * k.s + (k.program() * 16 + j) % k.w, None, "strided"),
        (lambda k, i, j: i * k.s + (k.program() + j) % 20, None, "wrapped"),
        (lambda k, i, j: i * k.s + (k.s + j) % k.n, lambda k, i, j: j < k.w, "guarded-wrapped"),
        (lambda k, i, j: k.load(k.ids + i) * k.s + j, lambda k, i, j: j < k.n, "slices"),
        (lambda k, i, j: i * k.s + j, lambda k, i, j: k.load(k.ids + i) > 2, "slices"),
        (lambda k, i, j: i * j, None, "gather"),
        (lambda k, i, j: i * 16 + j, lambda k, i, j: i >= j, "gather"),
    ],
)
def test_each_class_of_access(offsets, mask, lowering):
    assert accesses(planned(copy_of(offsets, mask)))[-2] == lowering


def test_a_dense_tile_is_one_flat_copy():
    emitted = planned(copy_of(lambda k, i, j: i * 16 + j, lambda k, i, j: i < k.n)).emit()
    assert set(re.findall(r"strides: \[(.*?)\]", emitted)) == {"1"}


def test_the_plan_says_why_an_access_is_not_structured():
    plan = planned(copy_of(lambda k, i, j: k.load(k.ids + i) * k.s + j))
    assert accesses(plan, "layout") == ["(4,1):(1,0)", "(4,16):(*,1)", "(4,16):(16,1)"]
    assert re.search(r"irregular along axis 0 \(%v\d+ is loaded", plan.functions[0].notes[0])


def test_a_promise_removes_the_guard_of_a_wrapped_pair():
    source = copy_of(lambda k, i, j: i * k.s + (j + 6) % k.n)
    assert accesses(planned(source))[0] == "guarded-wrapped"
    assert accesses(planned(source, assume=["%n >= 16"]))[0] == "wrapped"


def test_costs_pins_and_bans_change_the_choice():
    source = copy_of(lambda k, i, j: i * k.s + j)
    assert accesses(planned(source, set={"copy": 1000})) == ["gather", "scatter"]
    assert accesses(planned(source, forbid=["copy"])) == ["gather", "scatter"]
    loaded = accesses(planned(source), "value")[0]
    assert accesses(planned(source, pin={loaded: "slices"})) == ["slices", "strided"]
    with pytest.raises(NoPlanError, match="irregular"):
        planned(copy_of(lambda k, i, j: i * j), forbid=["gather"])


def test_a_masked_gather_is_a_generic_with_a_branch():
    emitted = planned(copy_of(lambda k, i, j: i * j, lambda k, i, j: i >= j)).emit()
    assert re.search(r"linalg.generic.*scf.if.*memref.load.*else.*linalg.yield", emitted, re.DOTALL)


@pytest.mark.parametrize("through_select", [False, True])
def test_a_gather_from_a_written_buffer_is_a_loop(through_select):
    k = kernel()
    i = k.range(8)
    target = k.where(k.n < 3, k.y, k.x) if through_select else k.x
    k.store(target + i, k.load(k.x + i * i))
    assert accesses(planned(k)) == ["gather-loop", "strided"]


def test_a_parallel_scatter_needs_the_request_and_distinct_offsets():
    k = kernel()
    i, j = k.grid(4, 16)
    k.store(k.y + (i * 16 + j), 1.0, i >= j)
    k.store(k.x + (i * 15 + j), 1.0, i >= j)
    assert accesses(planned(k)) == ["scatter", "scatter"]
    assert accesses(planned(k, parallel_scatter=True)) == ["parallel-scatter", "scatter"]


def test_a_store_keeps_its_order_where_lanes_may_coincide():
    k = kernel()
    i, j = k.grid(4, 16)
    value = k.load(k.x + (i * 16 + j))
    k.store(k.y + (k.load(k.ids + j) + i), value)
    k.store(k.y + (j + 100), value)
    assert accesses(planned(k)) == ["strided", "strided", "scatter", "slices"]


def test_a_loop_carries_only_what_changes():
    k = kernel()
    i, j = k.grid(4, 16)

    def body(trip, source, offsets):
        k.store(k.y + offsets, k.load(source))
        return [source + k.s, offsets + 64]

    k.loop(k.n, [k.x + (k.load(k.ids + i) * k.s + j), i * 16 + j], body)
    plan = planned(k)
    assert accesses(plan) == ["strided", "slices", "strided"]
    assert "-> (index, index) : i32" in plan.emit()


def test_a_value_that_starts_regular_is_irregular_at_the_fixed_point():
    k = kernel()

    def body(trip, first, second):
        k.store(k.y + k.range(8) + trip * 8, k.load(k.x + first))
        return [second, second // 3 + trip]

    k.loop(4, [k.range(8), k.range(8)], body)
    assert accesses(planned(k)) == ["gather", "strided"]


def test_swapped_buffers_stay_structured():
    k = kernel()

    def body(trip, a, b):
        k.store(b, k.load(a) + 1.0)
        return [b, a]

    k.loop(k.n, [k.x + k.range(8), k.y + k.range(8) * 2], body)
    assert accesses(planned(k)) == ["strided", "strided"]


def test_a_hash_keeps_its_overflow():
    k = kernel()
    i = k.range(8)
    start = (k.program() + k.n) * 1103515245 % 13
    k.store(k.y + i, k.load(k.x + (i + k.n) * 1640531527 % 97), start + i >= 0)
    planned(k)


@pytest.mark.parametrize("path", KERNELS, ids=lambda path: path.stem)
def test_other_ops(path):
    plan = planner.plan(planner.load(path, target="memref"))
    assert not planner.verify(plan).warnings
    assert not re.search(r"\btts?\.", plan.emit())
    assert pickle.loads(pickle.dumps(plan)).emit() == plan.emit()


def test_a_descriptor_pads_with_nan_if_it_says_so():
    source = planner.load(Path(__file__).with_name("kernels") / "calls.mlir", target="memref")
    emitted = planner.loads(planner.plan(source).emit(), target="memref")
    inputs = {"arg0": np.ones(16, np.float32), "arg1": np.ones(16, np.float32), "arg2": np.int32(4)}
    for one in (source, emitted):
        stored = planner.run(one, inputs).outputs["arg1"][:4]
        np.testing.assert_array_equal(stored, [1, 1, np.nan, np.nan])


@pytest.mark.parametrize("seed", range(9))
def test_random_kernels(seed):
    options = [{}, {"parallel_scatter": True}, {"set": {"slice": 0, "copy": 0, "element": 0}}]
    planned(random_kernel(seed), **options[seed % 3])


@pytest.mark.parametrize("seed", range(9, 15))
def test_random_kernels_without_local_buffers(seed):
    free = dict.fromkeys(("copy", "run", "guard", "view", "inplace", "direct"), 0)
    kernel = planner.loads(random_kernel(seed))
    planner.verify(planner.plan(kernel, set=free, may_alias=seed % 3 == 0))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%a = tt.laod %p : !tt.ptr<f32>", "did you mean tt.load"),
        ("tt.store %p, %n : !tt.ptr<f32>", "unlike what the pointer points to"),
        ("tt.store %p : !tt.ptr<f32>", "at least 2 operands"),
        ("%a = tt.addptr %p, %p : !tt.ptr<f32>, !tt.ptr<f32>", "not an integer"),
        ("%a = tt.make_range {end = 5 : i32, start = 0 : i32} : tensor<4xi32>", "not 4 numbers"),
        ("%a = tt.splat %n : i32 -> tensor<?xi32>", "static tensors"),
        ("%a = tt.addptr %p, %n : !tt.ptr<i32>, i32", "but is used as !tt.ptr<i32>"),
        (
            '%a = "tt.addptr"(%p, %n) : (!tt.ptr<f32>, i32) -> !tt.ptr<i32>',
            "points to another type",
        ),
        ("%a = tt.get_program_id w : i32", "x, y or z"),
        ("tt.call @f(%p, %n) : (!tt.ptr<f32>, i32) -> ()", "recursion"),
        ("%a = ub.poison : !tt.ptr<f32>", "of pointers cannot be lowered"),
        ('%a = tt.extern_elementwise %n {symbol = "__nv_sinf"} : (i32) -> i32', "no counterpart"),
        ("cf.br ^nowhere", "must be the last op"),
        ("tt.call @g() : () -> ()", "no body"),
        ('%a = tt.extern_elementwise %n {symbol = "mine"} : (i32) -> i32', "no counterpart"),
    ],
)
def test_what_cannot_be_lowered_is_located(body, message):
    text = f"tt.func @f(%p: !tt.ptr<f32>, %n: i32) {{\n{body}\ntt.return\n}}"
    with pytest.raises(InputError, match=message) as caught:
        planner.plan(planner.loads(text))
    assert caught.value.location.line == 2


def test_a_call_must_fit_its_callee():
    text = """tt.func @f(%n: i32) { tt.call @g(%n) : (i32) -> () tt.return }
    tt.func private @g(%p: !tt.ptr<f32>) { %x = tt.load %p : !tt.ptr<f32> tt.return }"""
    with pytest.raises(InputError, match="%n is i32, where @g has !tt"):
        planner.plan(planner.loads(text))


def test_the_corpus_is_emitted_and_verifies(corpus):
    paths = sorted((corpus / "triton").glob("*.mlir"))
    assert paths
    for path in paths:
        plan = planner.plan(planner.load(path))
        assert not re.search(r"\btts?\.|unrealized", plan.emit()), path.name
        assert not planner.verify(plan).warnings, path.name
