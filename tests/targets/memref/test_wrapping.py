"""32-bit arithmetic wraps wherever its high bits are read."""

import numpy as np
import pytest

import planner
from tests.targets.memref.ttir import Kernel

X, LANES = np.arange(100, 356, dtype=np.float32), np.arange(16, dtype=np.int32)
LARGE = [(2**31 - 5, 1), (70_000, 65_599), (65_536, 65_536), (-(2**31) + 3, -1), (1 << 30, 3)]


def fmod(a, b):
    return np.fmod(a, np.int32(b))


def wide(k, lanes):
    return lanes.cast("arith.extsi", "i64")


# What each loads: as Triton IR, and as NumPy, whose int32 wraps too.
LOADS = {
    "remainder": (lambda k, i: k.load(k.x + ((k.a * k.b + i) % 97 + 97)),
                  lambda a, b: X[fmod(a * b + LANES, 97) + 97]),
    "shift": (lambda k, i: k.load(k.x + (((k.a * k.b + i) >> 28) + 8)),
              lambda a, b: X[(a * b + LANES >> 28) + 8]),
    "mask": (lambda k, i: k.load(k.x + i, k.a * k.b + i > 0, -1.0),
             lambda a, b: np.where(a * b + LANES > 0, X[:16], -1)),
    "bound": (lambda k, i: k.load(k.x + i, i < k.a * k.b, -1.0),
              lambda a, b: np.where(a * b > LANES, X[:16], -1)),
    "wide mask": (lambda k, i: k.load(k.x + i, wide(k, k.a + i) > k.number(0, "i64"), -1.0),
                  lambda a, b: np.where(a + LANES > 0, X[:16], -1)),
    "scalar": (lambda k, i: k.load(k.x + (i + ((k.a * k.b + 8) % 16 + 16))),
               lambda a, b: X[LANES + fmod(a * b + 8, 16) + 16]),
    "data": (lambda k, i: (k.a * k.b + i).cast("arith.sitofp", "f32"),
             lambda a, b: (a * b + LANES).astype(np.float32)),
    "quotient": (lambda k, i: ((k.a + i) // k.b).cast("arith.sitofp", "f32"),
                 lambda a, b: ((a + LANES - fmod(a + LANES, b)) // b).astype(np.float32)),
}  # fmt: skip


@pytest.mark.parametrize("name", LOADS)
def test_the_output_wraps_as_numpy_does(name):
    build, expect = LOADS[name]
    k = Kernel(x="*f32", y="*f32", a="i32", b="i32")
    k.store(k.y + k.range(16), build(k, k.range(16)))
    emitted = planner.loads(planner.plan(planner.loads(str(k))).emit())
    for a, b in LARGE:
        inputs = {"arg0": X, "arg1": np.zeros(16, np.float32), "arg2": a, "arg3": b}
        with np.errstate(all="ignore"):
            expected = expect(np.array([a], np.int32), np.array([b], np.int32))
        np.testing.assert_array_equal(planner.run(emitted, inputs).outputs["arg1"], expected)


def test_a_mask_on_the_address_itself_stays_a_box():
    k = Kernel(x="*f32", start="i32", n="i32")
    i = k.start + k.range(64)
    k.store(k.x + i, 1.0, i < k.n)
    (access,) = planner.plan(planner.loads(str(k))).to_json()["functions"][0]["accesses"]
    assert access["mask"] == "box"


def test_a_mask_that_one_address_has_settled_is_a_box_for_a_gather_too():
    k = Kernel(x="*f32", y="*f32", ids="*i32", start="i32", n="i32")
    i = k.start + k.range(64)
    mask = i < k.n
    k.store(k.y + i, k.load(k.x + k.load(k.ids + i, mask), mask), mask)
    plan = planner.plan(planner.loads(str(k)))
    assert {access["mask"] for access in plan.to_json()["functions"][0]["accesses"]} == {"box"}
    planner.verify(plan)


def test_an_address_with_only_part_of_the_sum_settles_nothing():
    k = Kernel(x="*f32", y="*f32", a="i32", b="i32")
    i = k.a + k.range(16)
    k.store(k.y + k.range(16), k.load(k.x + i, i + k.b > 0, -1.0))
    emitted = planner.loads(planner.plan(planner.loads(str(k))).emit())
    inputs = {"arg0": X, "arg1": np.zeros(16, np.float32), "arg2": 2, "arg3": 2**31 - 6}
    assert planner.run(emitted, inputs).outputs["arg1"].tolist() == [*X[2:6], *[-1] * 12]


def test_advice_names_the_function_where_a_name_repeats():
    k = Kernel(x="*f32", y="*f32", n="i32")
    k.store(k.y + k.range(64), k.load(k.x + (k.range(64) + 6) % k.n))
    kernel = planner.loads(str(k) + str(k).replace("@kernel", "@other"))
    promises = {p for r in planner.plan(kernel)._basis.proposal.rejections for p in r.promises}
    assert promises == {"@kernel:%n >= 64", "@other:%n >= 64"}
