"""The simulator must catch planted faults, and say when it cannot check."""

import numpy as np
import pytest

import planner
from planner.errors import DeviceFaultError, InputError, MismatchError, NotCheckedError
from planner.shipped import shipped
from tests.targets.memref.test_lowering import PLAIN_COPIES
from tests.targets.memref.ttir import Kernel


def model(name):
    return planner.load(shipped("models") / f"memref/{name}.mlir")


@pytest.mark.parametrize(
    ("name", "right", "wrong", "error"),
    [
        ("masked_scatter", "scf.if %active", "scf.if %above_lane", DeviceFaultError),
        ("masked_scatter", "offset: [%scaled]", "offset: [%c0]", DeviceFaultError),
        ("masked_scatter", "memref.store", "// memref.store", MismatchError),
        ("masked_scatter", "%value[%i]", "%value[%c0]", MismatchError),
        ("masked_scatter", "sizes: [%bound_1]", "sizes: [%c64]", DeviceFaultError),
        ("masked_scatter", "@masked_scatter", "@other", MismatchError),
        ("masked_scatter", ", %program_id_z: i32", "", MismatchError),
        ("embedding", "linalg.fill ins(%cst", "// linalg.fill ins(%cst", MismatchError),
        ("paged_kv", "constant 1024", "constant 768", MismatchError),
        ("paged_kv", "sizes: [256], strides: [1]", "sizes: [256], strides: [2]", DeviceFaultError),
    ],
)
def test_planted_faults(name, right, wrong, error):
    kernel = model(name)
    text = planner.plan(kernel, **PLAIN_COPIES).emit()
    assert right in text
    with pytest.raises(error):
        planner.verify(
            kernel,
            emitted=text.replace(right, wrong),
            assume=["%length >= 40"] * (name == "paged_kv"),
        )


def test_a_view_of_anything_but_bytes_is_caught():
    kernel = planner.loads(
        """tt.func @f(%y: !tt.ptr<f32>, %at: i64, %v: f32) {
          %p = tt.int_to_ptr %at : i64 -> !tt.ptr<f32>
          tt.store %p, %v : !tt.ptr<f32>
          tt.return }"""
    )
    text = planner.plan(kernel).emit()
    planner.verify(kernel, emitted=text)
    with pytest.raises(DeviceFaultError, match="takes bytes"):
        planner.verify(kernel, emitted=text.replace("xi8>", "xi16>"))


def test_a_scatter_in_the_wrong_order_is_caught():
    kernel = model("masked_scatter")
    forwards = "scf.for %i = %c0 to %c64 step %c1 {"
    backwards = """%c63 = arith.constant 63 : index
        scf.for %k = %c0 to %c64 step %c1 {
        %i = arith.subi %c63, %k : index"""
    with pytest.raises(MismatchError):
        planner.verify(
            kernel, emitted=planner.plan(kernel, **PLAIN_COPIES).emit().replace(forwards, backwards)
        )


def test_random_inputs_keep_the_declared_divisibility():
    def copy(count):
        k = Kernel(x="*f32", y="*f32", n="i32:4")
        k.store(k.y + k.range(8), 1.0, k.range(8) < count(k))
        return planner.loads(str(k))

    rounded = planner.plan(copy(lambda k: k.n // 4 * 4)).emit()
    assert planner.verify(copy(lambda k: k.n), emitted=rounded).runs["kernel"] > 0


def test_a_kernel_that_always_faults_is_not_checked():
    k = Kernel(y="*f32", n="i32")
    k.store(k.y + k.n // (k.n - k.n), 1.0)
    with pytest.raises(NotCheckedError, match="divides by zero"):
        planner.verify(planner.loads(str(k)))


def test_an_access_that_no_run_reaches_is_reported():
    k = Kernel(y="*f32", n="i32")
    k.store(k.y, 1.0)
    k.store(k.y, 2.0, k.n > 1_000_000)
    (warning,) = planner.verify(planner.loads(str(k))).warnings
    assert "no run reached this tt.store" in warning.message


@pytest.fixture
def inputs():
    cache, table = np.ones(512, np.float16), np.array([1, 0], np.int32)
    return {"arg0": cache, "arg1": table, "arg2": np.zeros(512, np.float16), "arg3": np.int32(16)}


def test_given_inputs_are_verified_and_left_alone(inputs):
    assert planner.verify(model("paged_kv"), inputs=inputs).runs == {"paged_kv": 1}
    assert planner.run(model("paged_kv"), inputs).outputs["arg2"].all()
    assert not inputs["arg2"].any()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"arg1": np.array([1, 2], np.int32)}, DeviceFaultError, "reads byte 1024 of %cache"),
        ({"arg3": np.int32(12)}, InputError, "breaks what is promised"),
        ({"arg1": np.array([1, 0])}, InputError, "holds int64"),
        ({"arg3": np.zeros(2)}, InputError, "must be one i32"),
        ({"gird": 2}, InputError, "did you mean grid"),
        ({"grid": 0}, InputError, "at least 1"),
    ],
)
def test_bad_inputs(inputs, change, error, message):
    with pytest.raises(error, match=message):
        planner.run(model("paged_kv"), inputs | change)


def test_a_sum_behind_a_call_rounds_like_its_lowering():
    k = Kernel(x="*f32", y="*f32")
    values = k.load(k.x + k.range(1024))
    combiner = """({ ^bb0(%a: f32, %b: f32):
        %c = tt.call @add(%a, %b) : (f32, f32) -> f32
        tt.reduce.return %c : f32 })"""
    text = f'"tt.reduce"({values}) <{{axis = 0 : i32}}> {combiner} : ({values.type}) -> f32'
    k.store(k.y, k.op(text, (), "f32"))
    add = """tt.func private @add(%a: f32, %b: f32) -> f32 {
        %c = arith.addf %a, %b : f32
        tt.return %c : f32 }"""
    assert list(planner.verify(planner.loads(f"{k}{add}")).runs) == ["kernel"]
