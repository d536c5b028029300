"""`run` against NumPy, on graphs, on emitted text and on others' kernels."""

import numpy as np
import pytest

import planner
from tests.folders import GRAPHS

RANDOM = np.random.default_rng(0)


def halves(*shape):
    return RANDOM.standard_normal(shape).astype(np.float16)


def run(path, *arguments, **options):
    inputs = {f"arg{at}": np.asarray(a) for at, a in enumerate(arguments) if a is not None}
    kernel = path if isinstance(path, planner.Kernel) else planner.load(path)
    return planner.run(kernel, inputs, **options).outputs


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize("scenario", "1234")
def test_rmsnorm_logical_and_emitted(scenario):
    kernel = planner.load(GRAPHS / f"rmsnorm-{scenario}.json")
    x, weight = halves(64, 256).astype(np.float32), halves(256)
    expected = weight * x / np.sqrt(np.mean(x * x, -1, keepdims=True) + 1e-6)
    assert_close(run(kernel, x, weight)["result0"], expected)
    assert_close(run(planner.loads(planner.plan(kernel).emit()), x, weight)["result0"], expected)


def test_upstreams_staggered_kernel_gives_ordered_results(corpus):
    x = halves(3, 2, 64)
    path = corpus / "spyre/spyreop/numeric-cast-standard-dl16-to-fp32.mlir"
    sticks = run(path, x.round(1))["arg1"].reshape(3, 2, 2, 32)
    assert_close(sticks.transpose(0, 2, 1, 3).reshape(x.shape), np.exp(np.floor(x.round(1))))


def test_every_core_runs_and_bytes_come_back_as_bytes(corpus):
    x, y = halves(4096), halves(4096)
    path = corpus / "spyre/ktir/triton-ktir/vector_add_ktir.mlir"
    outputs = run(path, x.view(np.uint8), y, np.zeros(8192, np.uint8), 128)
    assert_close(outputs["arg2"].view(np.float16), x + y)


def test_a_matmul_on_a_grid_of_two_dimensions(corpus):
    a, b = halves(16, 64) / 8, halves(64, 64)
    path = corpus / "spyre/ktir/latency/matmul_small.mlir"
    assert_close(run(path, a, b, np.zeros((16, 64), np.float16), 64, 8, 32, 32)["arg2"], a @ b)


def test_an_indirect_tile(corpus):
    x, y, rows = halves(4, 64, 8, 128), halves(2, 32, 8, 128), np.array([3, 1])
    path = corpus / "spyre/ktir/triton-ktir/indexed_add.mlir"
    assert_close(run(path, x, y, rows, np.zeros_like(y), 0)["arg3"], x[rows, :32] + y)


def test_a_distributed_view(corpus):
    top, bottom = (RANDOM.integers(99, size=(64, 32)).astype(np.float16) for _ in "ab")
    path = corpus / "spyre/ktir/rfc/distributed-view-copy-rowmerge-dynamic.mlir"
    merged = run(path, top, bottom, np.zeros((128, 32), np.float16), 32)["arg2"]
    np.testing.assert_array_equal(merged, np.vstack((top, bottom)))


def test_a_descriptor_gather_reads_zeros_beyond_its_tensor(corpus):
    table, rows = halves(512, 128).astype(np.float32), RANDOM.integers(512, size=32)
    rows[5] = 600
    path = corpus / "spyre/ttir/rewrite-descriptor-layout-gather.mlir"
    found = run(path, table, rows, np.ones((32, 128)), function="gather_with_layout")["arg2"]
    np.testing.assert_array_equal(found, np.where(rows[:, None] < 512, table[rows % 512], 0))


def test_a_hinted_argument_is_read_as_staggered():
    kernel = planner.loads("""
    func.func @f(%x: tensor<64xf32> {spyre.element_arrangement = "DL16_TO_FP32"})
        -> tensor<64xf32> {
      return %x : tensor<64xf32>
    }""")
    assert run(kernel, np.arange(64.0))["result0"][:10].tolist() == [
        0,
        1,
        2,
        3,
        32,
        33,
        34,
        35,
        4,
        5,
    ]
    backwards = run(kernel, np.arange(64.0), stagger=range(63, -1, -1))["result0"]
    np.testing.assert_array_equal(backwards, np.arange(64)[::-1])


def test_f16_is_dl16():
    kernel = planner.loads("""func.func @f(%x: f16) -> f32 {
      %square = arith.mulf %x, %x : f16
      %wide = arith.extf %square : f16 to f32
      return %wide : f32
    }""")
    assert run(kernel, np.float16(1025))["result0"] == 1026 * 1026 - 4  # Beyond IEEE half.


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((halves(4096), halves(4096), None, 129), planner.DeviceFaultError, "beyond its view"),
        ((halves(4096), halves(100), None, 128), planner.DeviceFaultError, "arg1, which has 100"),
        ((halves(4096), None, None, 128), planner.InputError, "lack arg1"),
        ((halves(4096), halves(4096), None, None), planner.InputError, "lack arg3"),
        ((None, None, None, 128, 1), planner.InputError, "have arg4, which"),
        ((np.array(["x"]), halves(4096), None, 128), planner.InputError, "not hold numbers"),
    ],
)
def test_wrong_arguments(corpus, arguments, error, message):
    with pytest.raises(error, match=message):
        run(corpus / "spyre/ktir/triton-ktir/vector_add_ktir.mlir", *arguments)


def test_the_command_line(cli, tmp_path):
    x = halves(2, 96)
    np.savez(tmp_path / "in.npz", arg0=x)
    graph = GRAPHS / "round-trip-96.json"
    assert (
        cli("run", graph, "--inputs", tmp_path / "in.npz", "--outputs", tmp_path / "out.npz")[0]
        == 0
    )
    assert_close(np.load(tmp_path / "out.npz")["result0"], x + 1)
