"""Every op of a graph, against a value written here in NumPy: as a graph, and as emitted code."""

import json
import math
from typing import Any, NamedTuple

import numpy as np
import pytest

import planner
from planner.targets.spyre.read.graph_ops import OP_NAMES, canonical_name

RANDOM = np.random.default_rng(14)
DTYPES = {"float16": "f16", "float32": "f32", "int32": "i32", "bool": "bool"}


def eighths(*shape, dtype=np.float32):
    """From -4 to 4. Every format holds them exactly, and some are equal."""
    return (RANDOM.integers(-32, 33, shape) / 8).astype(dtype)


# Rows of 70 end inside a stick at every width.
X, Y, Z = eighths(3, 70), eighths(3, 70), eighths(70)
POSITIVE = np.abs(Y) + 0.25
H, W = eighths(2, 3, 70, dtype=np.float16), eighths(70, 5, dtype=np.float16)
WIDE = H.astype(np.float64)
M, N = RANDOM.integers(-9, 10, (2, 3, 40), np.int32)
P, Q = X > 0, Y > 0
ROWS = np.array([2, 0, 2, 1], np.int32)
MEAN, VARIANCE = X.mean(1, keepdims=True), X.var(1, keepdims=True)
ERF = np.vectorize(math.erf)


class Case(NamedTuple):
    """The op reads its `arrays` as a, b, c. A case with `before` has ops that lead up to it."""

    op: str
    arrays: tuple
    expected: Any
    attrs: dict | None = None
    dtype: str | None = None
    before: tuple = ()
    inputs: str | None = None


def written_rows():
    cache = H.copy()
    cache[:, 2], cache[:, 0] = 3, 2
    return cache


STATISTICS = (("p", "exx2", "a", {}), ("s", "layernormscale", "p", {"eps": 0.5}))
NEW_ROWS = np.broadcast_to(np.array([1, 2, 3], np.float16)[:, None], (2, 3, 70))
CASES = [
    Case("constant", (), np.full((2, 3), -1.5), {"value": -1.5, "shape": [2, 3]}),
    Case("iota", (), [range(70)] * 2, {"shape": [2, 70]}),
    Case("iota", (), [[0] * 70, [1] * 70], {"shape": [2, 70], "axis": 0}, "f32"),
    Case("cast", (H,), WIDE, dtype="f32"),
    Case("cast", (X,), X, dtype="f16"),
    Case("cast", (X,), np.trunc(X), dtype="i32"),
    Case("cast", (X,), X != 0, dtype="bool"),
    Case("cast", (M,), M, dtype="f32"),
    Case("cast", (P,), np.where(P, 1, 0), dtype="f32"),
    Case("identity", (X,), X),
    Case("neg", (X,), -X),
    Case("neg", (M,), -M),
    Case("abs", (X,), np.where(X < 0, -X, X)),
    Case("abs", (M,), np.where(M < 0, -M, M)),
    Case("relu", (X,), np.where(X < 0, 0, X)),
    Case("square", (X,), X * X),
    Case("exp", (X,), math.e**X),
    Case("log", (POSITIVE,), np.log(POSITIVE)),
    Case("log1p", (POSITIVE,), np.log(1 + POSITIVE)),
    Case("sqrt", (POSITIVE,), POSITIVE**0.5),
    Case("rsqrt", (POSITIVE,), POSITIVE**-0.5),
    Case("reciprocal", (POSITIVE,), 1 / POSITIVE),
    Case("tanh", (X,), np.sinh(X) / np.cosh(X)),
    Case("erf", (X,), ERF(X)),
    Case("sin", (X,), np.sin(X)),
    Case("cos", (X,), np.cos(X)),
    Case("floor", (X,), X // 1),
    Case("sigmoid", (X,), (1 + np.tanh(X / 2)) / 2),
    Case("silu", (X,), X * (1 + np.tanh(X / 2)) / 2),
    Case("gelu", (X,), X * (1 + ERF(X / 2**0.5)) / 2),
    Case("gelu", (H,), WIDE * (1 + ERF(WIDE / 2**0.5)) / 2),
    Case(
        "gelu",
        (X,),
        X / 2 * (1 + np.tanh((2 / math.pi) ** 0.5 * (X + 0.044715 * X**3))),
        {"approximate": "tanh"},
    ),
    Case("softplus", (H,), np.log(1 + np.exp(WIDE))),
    Case(
        "softplus",
        (X,),
        np.where(2 * X > 3, X, np.log(1 + np.exp(2 * X)) / 2),
        {"beta": 2, "threshold": 3},
    ),
    Case("pow", (X,), X * X * X, {"exponent": 3}),
    Case("pow", (POSITIVE,), POSITIVE * np.sqrt(POSITIVE), {"exponent": 1.5}),
    Case("clamp", (X,), np.clip(X, -1, 2), {"min": -1, "max": 2}),
    Case("clamp", (M,), np.where(M > 3, 3, M), {"max": 3}),
    Case("add", (X, Z), X + Z),
    Case("add", (M, N), M + N),
    Case("sub", (X, Y[:, :1]), X - Y[:, :1]),
    Case("sub", (M, N), M - N),
    Case("mul", (H, X), WIDE * X),
    Case("mul", (M, N), M * N),
    Case("div", (X, POSITIVE), X / POSITIVE),
    Case("div", (M, np.abs(N) + 1), M / (np.abs(N) + 1)),
    Case("maximum", (X, Y), np.where(X > Y, X, Y)),
    Case("minimum", (X, Y), np.where(X < Y, X, Y)),
    Case("eq", (X, Y), X == Y),
    Case("ne", (X, Y), X != Y),
    Case("lt", (X, Y), X < Y),
    Case("le", (X, Y), X <= Y),
    Case("gt", (X, Y), X > Y),
    Case("ge", (M, N), M >= N),
    Case("and", (P, Q), P & Q),
    Case("or", (P, Q), P | Q),
    Case("not", (P,), ~P),
    Case("where", (P, Y, Z), P * Y + ~P * Z),
    Case("sum", (X,), X.sum(1)[:, None]),
    Case("sum", (M,), [M[0] + M[1] + M[2]], {"axis": 0}),
    Case("mean", (X,), X.sum(1)[:, None] / 70),
    Case("max", (-POSITIVE,), -np.sort(POSITIVE)[:, :1]),
    Case("min", (POSITIVE,), np.sort(POSITIVE)[:, :1]),
    Case("prod", (X,), [X[0] * X[1] * X[2]], {"axis": 0}),
    Case("prod", (H[..., :2],), WIDE[..., :1] * WIDE[..., 1:2]),
    Case("softmax", (X,), np.exp(X) / np.exp(X).sum(1)[:, None]),
    Case("exx2", (X,), MEAN + 1j * (VARIANCE + MEAN**2)),
    Case("exx2", (X,), 1j * (VARIANCE + MEAN**2), {"zero_mean": True}),
    Case("layernormscale", (X,), (VARIANCE + 2) ** -0.5, {"eps": 2}, None, STATISTICS[:1], "p"),
    Case(
        "layernormnorm",
        (X, Z, Y[0]),
        (X - MEAN) / np.sqrt(VARIANCE + 0.5) * Z + Y[0],
        before=STATISTICS,
        inputs="a p s b c",
    ),
    Case("matmul", (H, W), np.einsum("bmk,kn->bmn", WIDE, W)),
    Case("matmul", (M, N.T), np.einsum("mk,nk->mn", M, N)),
    Case("reshape", (H,), H.reshape(7, 30, 2), {"shape": [7, -1, 2]}),
    Case("broadcast", (X[:, :1],), np.tile(X[:, :1], (2, 1, 70)), {"shape": [2, 3, 70]}),
    Case("transpose", (H,), np.einsum("abc->cab", H), {"permutation": [2, 0, 1]}),
    Case("slice", (H,), H[..., 5:-3:2], {"start": 5, "stop": -3, "step": 2}),
    Case("concat", (X, Y), np.vstack((X, Y)), {"axis": 0}),
    Case("concat", (H, H[..., :3]), np.dstack((H, H[..., :3]))),
    Case("gather", (H, ROWS), H[:, ROWS], {"axis": 1}),
    Case("gather", (H, np.abs(M) % 3), H[:, np.abs(M) % 3], {"axis": 1}),
    Case("gather", (H, np.tile(ROWS, 70)), H[:, np.tile(ROWS, 70)], {"axis": 1}),
    Case("gather", (Z[:1], 0 * ROWS), Z[0 * ROWS]),
    Case("index_put", (H, ROWS[[0, 1, 2]], NEW_ROWS), written_rows(), {"dim": 1}),
    Case("index_put", (Z, ROWS[:1], X[0, :1]), [*Z[:2], X[0, 0], *Z[3:]]),
    Case("index_put", (X[:, :1], 0 * ROWS[:2], Y[:, :2]), Y[:, 1:2], {"dim": 1}),
    Case("host", (X,), X @ np.tri(70).T, {"name": "aten.cumsum", "attributes": {"dim": 1}}),
    Case("barrier", (X,), X[::-1], {"name": "aten.flip", "attributes": {"dims": [0]}}),
]


def kernel_of(case):
    names = "abc"[: len(case.arrays)]
    inputs = [
        {"name": name, "dtype": DTYPES[array.dtype.name], "shape": array.shape}
        for name, array in zip(names, case.arrays, strict=True)
    ]
    rows = (*case.before, ("y", case.op, case.inputs or " ".join(names), case.attrs or {}))
    ops = [{"name": n, "op": op, "inputs": read.split(), "attrs": x} for n, op, read, x in rows]
    ops[-1]["dtype"] = case.dtype
    graph = {"format": 1, "target": "spyre", "inputs": inputs, "ops": ops}
    return planner.loads(json.dumps({**graph, "outputs": [{"value": "y"}]}))


def test_every_op_has_a_case():
    assert {case.op for case in CASES} == set(map(canonical_name, OP_NAMES))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.op)
def test_an_op_gives_its_value(case):
    kernel = kernel_of(case)
    inputs = {f"arg{at}": array for at, array in enumerate(case.arrays)}
    expected = np.asarray(case.expected)
    for program in (kernel, planner.loads(planner.plan(kernel).emit())):
        found = planner.run(program, inputs).outputs["result0"]
        # One rounding to DL16's ten bits, or a few in fp32.
        tolerance = 2**-10 if found.dtype == np.float16 else 1e-5
        assert found.shape == expected.shape
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=2e-6)
