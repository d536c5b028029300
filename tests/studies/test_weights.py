"""A file of weights gives the same numbers however it was saved."""

import pytest

import planner
from planner.studies.weights import read_weights, weights_of


def read(tmp_path, text):
    (tmp_path / "weights.csv").write_text(text)
    return read_weights(tmp_path / "weights.csv", planner.Limits())


@pytest.mark.parametrize(
    "text",
    [
        "a/k,1.5\nnorm*,2000\n",
        "a/k;1,5\nnorm*;2.000\n",
        "a/k\t1.5\nnorm*\t2 000\n",
        'a\\k,1.5,,\n,,,\n# hot\nnorm*,"2,000",,\n',
        "name,weight\na/k,1.5\nname,weight\nnorm*,2e3\n",
        "Weights, March\n\nKernel;Weight\na/k;1,5\nnorm*;2000\n",
        ",weight,note,kernel\n,1.5,hot,a/k\n,2000,,norm*\n",
        "a/k,1.5\nnorm*,2000\nTotal,2001.5\n",
        "kernel;weight\na/k;1,5\nSubtotal;1,5\nnorm*;2000\nGRAND TOTAL:;=SUM(B2:B4)\n",
        "layer,kernel,weight\nfirst,a/k,1.5\ntotal,norm*,2000\nTotal,,2001.5\n",
    ],
)
def test_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text) == {"a/k": 1.5, "norm*": 2000}


def test_a_kernel_may_be_called_weight(tmp_path):
    assert read(tmp_path, "weight,2\nk,3\n") == {"weight": 2, "k": 3}


def test_a_kernel_may_be_called_total(tmp_path):
    path = tmp_path / "weights.csv"
    path.write_text("total,2\nk,3\nGrand total,5\n")
    assert weights_of(["a/k.pto", "a/total.pto"], path, planner.Limits()) == [3, 2]
    assert weights_of(["a/k.pto", "a/j.pto"], path, planner.Limits()) == [3, 1]


def test_a_repeated_pattern_counts_where_it_stands_last(tmp_path):
    assert list(read(tmp_path, "k,1\n*,2\nk,3\n").items()) == [("*", 2), ("k", 3)]


@pytest.mark.parametrize(
    ("text", "message", "line"),
    [
        ("", "this file has no weights", 1),
        ("# none\nkernel,weight\n", "this file has no weights", 1),
        ("k,2\nj\n", "expected a kernel, a comma and its weight", 2),
        ("kernel,weight\nk,1,5\n", "expected a kernel, a comma and its weight", 2),
        ("k,2\nj,nan\n", "the weight nan is not a number", 2),
        ("k,2\nj,-1\n", "the weight of j is -1.0", 2),
        ("k;2\nj;1,234\n", "1,234 may have a decimal mark or a thousands separator", 2),
    ],
)
def test_a_fault_is_located(tmp_path, text, message, line):
    with pytest.raises(planner.InputError, match=message) as caught:
        read(tmp_path, text)
    assert caught.value.location.line == line
