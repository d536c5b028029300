import numpy as np
import pytest

import planner


def test_a_spyre_kernel():
    graph = planner.KernelBuilder("spyre", "upcast")
    x = graph.input("x", dtype="f16", shape=(64, np.int64(256)))
    graph.output(graph.op("cast", x, dtype="f32", name="wide"), layout="any")
    (function,) = planner.plan(graph.build()).functions
    assert [(v.name, v.shape, v.layout) for v in function.values] == [
        ("x", (64, 256), "STANDARD"),
        ("wide", (64, 256), "DL16_TO_FP32"),
    ]


def test_an_ascend_loop_that_carries_a_sum():
    graph = planner.KernelBuilder("ascend", "sums")
    x = graph.input("x", dtype="f32", memory="ub")
    out = graph.input("out", dtype="f32", memory="ub")
    zero = graph.op("vbrc", 0.0, shape=[64])
    with graph.loop("row", 0, 4) as row:
        added = graph.op("vadd", "sum", graph.op("vload", x, f"{row} * 64", shape=[64]))
        total = graph.carry("sum", zero, added, "total")
    graph.effect("vstore", total, out, 0)
    rows = np.arange(256, dtype=np.float32)
    emitted = planner.loads(planner.plan(graph.build()).emit())
    outcome = planner.run(emitted, {"arg0": rows, "arg1": np.zeros(64, np.float32)})
    assert outcome.outputs["arg1"].view(np.float32).tolist() == rows.reshape(4, 64).sum(0).tolist()


def test_a_mistake_is_quoted_with_a_suggestion():
    graph = planner.KernelBuilder("spyre")
    graph.output(graph.input("x", dtype="f16", shape=[64], layuot="any"))
    with pytest.raises(planner.InputError, match=r'(?s)"layuot": "any".*did you mean layout'):
        graph.build()


def test_what_a_graph_cannot_hold_is_refused():
    graph = planner.KernelBuilder("custom")
    with pytest.raises(planner.InputError, match="outside any loop"):
        graph.carry("sum", 0, "next", "total")
    graph.input("x", layout=object())
    with pytest.raises(planner.InputError, match="cannot hold"):
        graph.build()
