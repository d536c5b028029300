"""A step on the host computes what PyTorch does, and nothing but a pure ATen op is ever run."""

import sys

import numpy as np
import pytest

import planner
from planner.targets.spyre.check import host

X = np.random.default_rng(0).standard_normal((4, 6))
INDEX = np.array([[5, 0], [1, 2], [3, 4]])
SECOND = {"input": 1}
CASES = [
    ("cumsum.default", {"dim": 0}, [X]),
    ("cumprod.default", {"dim": -1}, [X]),
    ("argmax.default", {"dim": 1, "keepdim": True}, [X]),
    ("argmin.default", {}, [X]),
    ("sort.stable", {"stable": True, "descending": True, "result": 1}, [X.round()]),
    ("topk.default", {"k": 2, "dim": 0, "largest": False}, [X]),
    ("topk.default", {"k": 2, "result": 1}, [X]),
    ("gather.default", {"dim": 1}, [X, INDEX]),
    ("scatter.src", {"dim": 1}, [X, INDEX, -X]),
    ("scatter.value", {"dim": 1, "value": {"float": "-inf"}}, [X, INDEX]),
    ("index.Tensor", {"indices": [None, SECOND]}, [X, INDEX - 3]),
    ("index_put.default", {"indices": [SECOND], "accumulate": True}, [X, INDEX % 4, X[0]]),
    ("flip.default", {"dims": [0, 1]}, [X]),
    ("isinf.default", {}, [np.where(X > 0, -np.inf, X)]),
    ("div.Scalar_mode", {"other": 2, "rounding_mode": "trunc"}, [INDEX - 3]),
    ("floor_divide.default", {}, [INDEX - 3, INDEX + 1]),
    ("remainder.Scalar", {"other": 4}, [INDEX - 3]),
]


@pytest.mark.parametrize(("name", "attributes", "arrays"), CASES)
def test_numpy_agrees_with_pytorch(monkeypatch, name, attributes, arrays):
    pytest.importorskip("torch")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "torch", None)
        found = host.evaluate(f"aten.{name}", attributes, arrays)
    monkeypatch.setattr(host, "_MEANINGS", {})
    np.testing.assert_allclose(found, host.evaluate(f"aten.{name}", attributes, arrays))


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("aten.from_file", {"filename": "weights.bin", "size": 4}),
        ("aten.save", {"filename": "weights.bin"}),
        ("aten._print", {"s": "text"}),
        ("aten.rand_like", {}),
        ("aten.empty_like", {}),
        ("aten.add_.Scalar", {"other": 1}),
        ("aten.__class__", {}),
        ("aten.exp.overloads", {}),
        ("aten.repeat", {"repeats": [1 << 15, 1 << 15]}),
        ("aten.cumsum", {"dim": "last"}),
        ("aten.sort", {"result": 2}),
        ("mine.exp", {}),
    ],
)
def test_anything_else_is_not_checked(tmp_path, monkeypatch, name, attributes):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(planner.NotCheckedError):
        host.evaluate(name, attributes, [X])
    assert not list(tmp_path.iterdir())


def test_an_index_out_of_range_is_a_fault():
    with pytest.raises(planner.DeviceFaultError, match="outside 0 to 3"):
        host.evaluate("aten.gather", {"dim": 0}, [X, INDEX])
