"""The emitted code under upstream MLIR."""

import re
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import planner
from planner.shipped import shipped
from planner.targets.memref.check.llvm import PASSES
from tests.targets.memref.generator import random_kernel
from tests.targets.memref.native import (
    assert_runs_as_simulated,
    needs_mlir,
    optimize,
    run_natively,
)
from tests.targets.memref.test_lowering import KERNELS
from tests.targets.memref.ttir import Kernel

WILD = 1_000_000_000
_STORE = re.compile(r"materialize_in_destination|memref\.store")


def simulated(name, inputs):
    return planner.run(planner.load(shipped("models") / f"memref/{name}.mlir"), inputs).outputs


def emitted(name):
    return planner.plan(planner.load(shipped("models") / f"memref/{name}.mlir")).emit()


@pytest.fixture(
    params=[
        pytest.param(simulated, id="source"),
        pytest.param(
            lambda name, x: planner.run(planner.loads(emitted(name)), x).outputs, id="emitted"
        ),
        pytest.param(lambda name, x: run_natively(emitted(name), x), id="native", marks=needs_mlir),
    ]
)
def run(request):
    def with_arguments(name, *arguments, grid=1):
        inputs = {f"arg{position}": np.array(value) for position, value in enumerate(arguments)}
        return request.param(name, {**inputs, "grid": grid})

    return with_arguments


def test_embedding(run):
    table = np.arange(7 * 10, dtype=np.float32).reshape(7, 10)
    ids = np.array([3, 3, -WILD, 0, 6] * 4, np.int32)
    out = run("embedding", table, ids, np.ones((20, 10), np.float32), 20, 10, grid=2)["arg2"]
    assert np.array_equal(out, table[np.maximum(ids, 0)] * (ids >= 0)[:, None])


def test_masked_scatter(run):
    slots = np.array([1, 1, WILD, 3, -WILD, 1, 5] * 10, np.int32)
    values = np.arange(70, dtype=np.float32)
    out = run("masked_scatter", values, slots, np.full(6, -1, np.float32), 69, 6, grid=2)["arg2"]
    assert out.tolist() == [-1, 68, -1, 66, -1, 62]


def test_paged_kv(run):
    cache = np.arange(6 * 256).astype(np.float16).reshape(6, 8, 32)
    table = np.array([4, 0, 4, 2, 5, WILD, WILD, WILD], np.int32)
    out = run("paged_kv", cache, table, np.zeros((5, 8, 32), np.float16), 40)["arg2"]
    assert np.array_equal(out, cache[table[:5]])


@needs_mlir
def test_a_wild_lane_of_a_gather_and_a_parallel_scatter():
    k = Kernel(x="*f32", ids="*i32", y="*f32")
    i = k.range(4)
    at = k.load(k.ids + i)
    k.store(k.y + i, k.load(k.x + at, at < 6, -1.0), at > 0)
    plan = planner.plan(planner.loads(str(k)), parallel_scatter=True, forbid=["copy"])
    assert [step.lowering for step in plan.functions[0].steps][1:] == ["gather", "parallel-scatter"]
    x, ids = np.arange(10, 16, dtype=np.float32), np.array([2, 0, WILD, 5], np.int32)
    out = run_natively(plan.emit(), {"arg0": x, "arg1": ids, "arg2": np.zeros(4, np.float32)})
    assert out["arg2"].tolist() == [12, 0, -1, 15]


@needs_mlir
@pytest.mark.parametrize("path", KERNELS, ids=lambda path: path.stem)
def test_other_ops(path):
    kernel = planner.load(path, target="memref")
    assert assert_runs_as_simulated(kernel, planner.plan(kernel).emit(), tolerance=1e-4)


@needs_mlir
@pytest.mark.parametrize("first", ["*i32", "*f32"])
def test_a_pointer_made_of_an_integer_has_that_address(first):
    """Its view starts from the first argument, which may have its type or another."""
    k = Kernel(first=first, locks="*i32", found="*i64")
    address = (k.locks + 2).cast("tt.ptr_to_int", "i64")
    lock = address.cast("tt.int_to_ptr", "!tt.ptr<i32>")
    k.store(k.found, lock.cast("tt.ptr_to_int", "i64") - address)
    k.store(lock + 1, 9)
    operands = f"{lock}, {k.number(0)}, {k.number(7)}"
    k.op(f"tt.atomic_cas acq_rel, gpu, {operands} : ({lock.type}, i32, i32) -> i32", (), "i32")
    plan = planner.plan(planner.loads(str(k)))
    planner.verify(plan)
    inputs = {"arg0": np.zeros(4, np.uint32), "arg1": np.zeros(4, np.int32), "arg2": np.int64([1])}
    after = run_natively(plan.emit(), inputs)
    assert [after[key].tolist() for key in inputs] == [[0, 0, 0, 0], [0, 0, 7, 9], [0]]


@needs_mlir
def test_an_atomic_through_a_cast_pointer_keeps_its_offset():
    k = Kernel(memory="*i8", at="i32")
    word = (k.memory + k.at).cast("tt.bitcast", "!tt.ptr<i32>")
    operands = f"{word}, {k.number(7)}"
    k.op(f"tt.atomic_rmw xor, acq_rel, gpu, {operands} : ({word.type}, i32) -> i32", (), "i32")
    text = planner.plan(planner.loads(str(k))).emit()
    after = run_natively(text, {"arg0": np.zeros(16, np.int8), "arg1": np.array(8)})
    assert after["arg0"].view(np.int32).tolist() == [0, 0, 7, 0]


@needs_mlir
def test_quotients_are_rounded_up_and_down():
    a, b = np.int32([7, -7, 7, -7, 6, 0, -1, -(2**31)]), np.int32([2, 2, -2, -2, -3, -5, 9, 3])
    x, y = a.astype(np.int64), b.astype(np.int64)
    expected = {
        "floordivsi": x // y,
        "ceildivsi": -(-x // y),
        "ceildivui": -(-(x % 2**32) // (y % 2**32)),
    }
    k = Kernel(a="*i32", b="*i32", out="*i32")
    i = k.range(8)
    dividends, divisors = k.load(k.a + i), k.load(k.b + i)
    for row, name in enumerate(expected):
        k.store(k.out + i + 8 * row, dividends.binary(name, divisors))
    inputs = {"arg0": a, "arg1": b, "arg2": np.zeros((3, 8), np.int32)}
    for forbid in ([], ["direct"]):
        after = run_natively(planner.plan(planner.loads(str(k)), forbid=forbid).emit(), inputs)
        assert np.array_equal(after["arg2"], np.array([*expected.values()]).astype(np.int32))


@needs_mlir
@pytest.mark.parametrize("forbid", [[], ["direct"]])
def test_arithmetic_on_fp8(forbid):
    x = np.array([-3, -0.5, 0, 0.75, 1.125, 20, -240, 2**-9], ml_dtypes.float8_e4m3fn)
    k = Kernel(x="*f8E4M3FN", y="*f8E4M3FN")
    i = k.range(8)
    value = k.load(k.x + i)
    size = k.op(f"math.absf {value} : {value.type}", [8], value.element)
    is_negative = k.op(f"arith.cmpf olt, {value}, {size} : {value.type}", [8], "i1")
    k.store(k.y + i, k.where(is_negative, size, value * i.cast("arith.sitofp", value.element)))
    plan = planner.plan(planner.loads(str(k)), forbid=forbid)
    planner.verify(plan)
    after = run_natively(plan.emit(), {"arg0": x, "arg1": np.zeros_like(x)})
    assert after["arg1"].astype(float).tolist() == [3, 0.5, 0, 2.25, 4.5, 96, 240, 7 * 2**-9]


@needs_mlir
def test_random_kernels():
    kernels = [planner.loads(random_kernel(seed)) for seed in range(100, 105)]
    assert sum(assert_runs_as_simulated(k, planner.plan(k).emit()) for k in kernels) >= 2


@needs_mlir
def test_the_corpus_keeps_its_stores_and_runs(corpus):
    matched = 0
    for path in sorted((corpus / "triton").glob("*.mlir")):
        kernel = planner.load(path)
        text = planner.plan(kernel).emit()
        optimized = optimize(text, "--canonicalize", "--cse")
        assert len(_STORE.findall(optimized)) == len(_STORE.findall(text)) > 0, path.name
        matched += len(kernel.functions) == 1 and assert_runs_as_simulated(kernel, text)
    assert matched >= 25


@needs_mlir
def test_the_command_runs_triton_natively_and_reports_its_time(tmp_path):
    source = Path(__file__).with_name("cases") / "masked-copy.mlir"
    data, given, after = (
        np.arange(3000, dtype=np.float32),
        tmp_path / "in.npz",
        tmp_path / "out.npz",
    )
    np.savez(given, arg0=data, arg1=np.zeros_like(data), arg2=2500, grid=3)
    words = ["run", source, "--native", "--inputs", given, "--outputs", after]
    printed = subprocess.check_output([sys.executable, "-m", "planner", *words], text=True)
    assert re.fullmatch(r"native time: \d+\.\d+ us.*\n", printed)
    assert np.array_equal(np.load(after)["arg1"], data * (data < 2500))


@needs_mlir
def test_a_kernel_that_leaves_its_buffer_does_not_harm_the_caller():
    k = Kernel(y="*f32")
    k.store(k.y + 100_000, 1.0)
    with pytest.raises(planner.DeviceFaultError, match="stopped natively"):
        planner.run(planner.loads(str(k)), {"arg0": np.zeros(4, np.float32)}, native=True)


def test_a_native_run_says_what_it_needs(monkeypatch, tmp_path):
    k = Kernel(y="*f32")
    k.store(k.y, 1.0)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(planner.PlannerError, match="needs mlir-opt, mlir-translate and clang"):
        planner.run(planner.loads(str(k)), {"arg0": np.zeros(4, np.float32)}, native=True)


def test_only_memref_runs_natively():
    kernel = planner.load(Path(__file__).with_name("cases") / "descriptor.mlir", target="spyre")
    with pytest.raises(planner.InputError, match="only the memref target"):
        planner.run(kernel, {}, native=True)


def test_the_manual_gives_the_passes_that_we_run():
    manual = (Path(__file__).parents[3] / "docs/memref.md").read_text(encoding="utf-8")
    command = manual[manual.index("mlir-opt-19 embedding") :].partition("```")[0]
    assert tuple(word for word in command.split() if word.startswith("--")) == PASSES
