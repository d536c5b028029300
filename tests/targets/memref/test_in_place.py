"""Views, loads in place and direct stores, and what forbids them."""

from pathlib import Path

import numpy as np
import pytest

import planner
from planner.errors import MismatchError
from tests.targets.memref.ttir import Kernel

CASES = Path(__file__).with_name("cases")


def paths(source, **options):
    plan = planner.plan(planner.loads(str(source)), **options)
    assert not planner.verify(plan).warnings
    return [access["path"] for access in plan.to_json()["functions"][-1]["accesses"]]


def add(target="z", store_bound="n"):
    k = Kernel(x="*f32", y="*f32", z="*f32", n="i32", m="i32")
    i = k.program() * 256 + k.range(256)
    total = k.load(k.x + i, i < k.n) + k.load(k.y + i, i < k.n)
    k.store(getattr(k, target) + i, total, i < getattr(k, store_bound))
    return k


def test_an_addition_needs_no_buffer():
    assert paths(add()) == ["in-place", "in-place", "direct"]
    assert "alloc" not in planner.plan(planner.loads(str(add()))).emit()


def test_a_load_in_place_goes_with_a_direct_store():
    assert "in-place" not in paths(add(), forbid=["direct"], set={"inplace": 0})


def test_a_load_that_does_not_cover_the_store_keeps_its_other_lanes():
    assert "in-place" not in paths(add(store_bound="m"), set={"inplace": 0})


def test_a_written_buffer_is_copied():
    assert paths(add(target="x")) == ["local", "in-place", "direct"]


def test_arguments_that_may_overlap_are_copied():
    assert paths(add(), may_alias=True) == ["local", "local", "direct"]


def test_a_volatile_load_stays_where_it_is():
    text = str(add()).replace(
        " : tensor<256x!tt.ptr<f32>>\n", " {isVolatile = true} : tensor<256x!tt.ptr<f32>>\n", 3
    )
    assert "local" in paths(text)[:2]


@pytest.mark.parametrize("options", [{}, {"forbid": ["direct"], "set": {"view": 0, "guard": 0}}])
def test_verify_draws_overlapping_buffers(options):
    k = Kernel(x="*f32", y="*f32", z="*f32")
    i = k.range(64)
    value = k.load(k.x + i)
    k.store(k.y + i, value + 1.0)
    k.store(k.z + i + 64, value + 2.0)
    kernel = planner.loads(str(k))
    hopeful = planner.plan(kernel, **options).emit()
    planner.verify(kernel, emitted=hopeful)
    with pytest.raises(MismatchError, match="differs"):
        planner.verify(kernel, emitted=hopeful, may_alias=True)


def test_a_gather_under_overlap_is_a_loop_and_a_generic_draws_a_warning():
    kernel = planner.load(CASES / "memref-in-place-gather.mlir")
    plan = planner.plan(kernel, may_alias=True)
    assert "gather" not in [step.lowering for step in plan.functions[0].steps]
    assert not planner.verify(plan).warnings
    warnings = planner.verify(kernel, emitted=planner.plan(kernel).emit(), may_alias=True).warnings
    assert "inside a linalg.generic" in warnings[0].message


def test_a_buffer_that_the_module_passes_twice_is_one_buffer():
    caller = """tt.func public @twice(%p: !tt.ptr<f32>) {
      tt.call @k(%p, %p) : (!tt.ptr<f32>, !tt.ptr<f32>) -> ()
      tt.return }"""
    kernel = planner.loads((CASES / "memref-in-place-gather.mlir").read_text() + caller)
    plan = planner.plan(kernel)
    assert "gather" not in [step.lowering for f in plan.functions for step in f.steps]
    assert not planner.verify(plan).warnings
    data = {"arg0": np.array([0, 1, 2, 3, 4, 5, 6, 70], np.float32)}
    after = planner.run(planner.loads(plan.emit()), data, function="twice").outputs["arg0"]
    assert after.tolist() == [5, 5, 72, 9, 5, 5, 9, 72]


@pytest.mark.parametrize("forbid", [["direct"], ["direct", "view"], ["inplace", "view"]])
def test_full_blocks_take_an_unmasked_path(forbid):
    plan = planner.plan(
        planner.loads(str(add())), forbid=forbid, set={"guard": 0, "run.masked": 99}
    )
    assert all(access["full_blocks"] for access in plan.to_json()["functions"][0]["accesses"])
    planner.verify(plan)


def test_an_access_that_no_run_reaches_is_named_in_a_callee_too():
    k = Kernel(y="*f32", n="i32")
    k.store(k.y, 1.0)
    k.store(k.y, 2.0, k.n > 1_000_000)
    caller = """tt.func public @outer(%p: !tt.ptr<f32>, %n: i32) {
      tt.call @kernel(%p, %n) : (!tt.ptr<f32>, i32) -> ()
      tt.return }"""
    (warning,) = planner.verify(
        planner.loads(str(k).replace("public", "private") + caller)
    ).warnings
    assert "no run reached this tt.store" in warning.message
