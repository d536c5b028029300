import io
import json

import networkx as nx
import pytest

import planner

MODELS = ["ascend/softmax.pto", "spyre/rmsnorm_2.json", "memref/embedding.mlir"]
MODELS += ["custom/conv_block.json", "ascend/scale_rows.json"]


@pytest.mark.parametrize("model", MODELS)
def test_networkx_writes_both_graphs(model):
    plan = planner.plan(planner.load(f"models/{model}"))
    for graph in (plan.kernel.graph, plan.graph):
        nx.write_graphml(graph, file := io.BytesIO())
        again = nx.read_graphml(io.BytesIO(file.getvalue()))
        assert set(again.edges) == set(graph.edges)
        assert dict(again.nodes(data="layout")) == dict(graph.nodes(data="layout"))
        nx.write_gexf(graph, io.BytesIO())
        assert json.loads(json.dumps(nx.node_link_data(graph)))["nodes"]


@pytest.mark.parametrize("model", MODELS)
def test_a_plans_graph_says_what_the_plan_does(model):
    plan = planner.plan(planner.load(f"models/{model}"))
    (function,), nodes = plan.functions, plan.graph.nodes
    if not any(function.facts.get("reshapings") for function in plan.functions):
        assert set(plan.kernel.graph.edges) <= set(plan.graph.edges)
    changes = [name for name, op in nodes(data="op") if op == "conversion"]
    assert [(nodes[n]["from"], nodes[n]["to"]) for n in changes] == [
        (change.source, change.destination) for change in function.conversions
    ]
    assert all(plan.graph.in_degree(name) == 1 for name in changes)
    paid = [step.cost for step in function.steps if step.op != "shared"]
    paid += [change.cost for change in function.conversions]
    assert sum(cost for _, cost in nodes(data="cost", default=0)) == pytest.approx(sum(paid))
    assert {v.layout for v in function.values} <= {label for _, label in nodes(data="layout")}


def test_a_custom_kernel_from_networkx():
    written = json.loads(planner.load("models/custom/conv_block.json").source.text)
    graph = nx.DiGraph(conversions=written["conversions"], outputs=written["outputs"])
    for entry in (*reversed(written["ops"]), *written["inputs"]):
        members = {key: x for key, x in entry.items() if key not in ("name", "inputs")}
        graph.add_node(entry["name"], **members)
        graph.add_edges_from((source, entry["name"]) for source in entry.get("inputs", ()))
    expected = planner.plan(planner.load("models/custom/conv_block.json")).cost
    assert planner.plan(planner.from_networkx(graph)).cost == expected


def test_operands_follow_positions_and_sinks_are_the_outputs():
    graph = nx.MultiDiGraph(target="spyre")
    graph.add_nodes_from(["x", 7], dtype="f16", shape=(4, 64))
    graph.add_nodes_from([("square", {"op": "mul"}), ("y", {"op": "sub"})])
    graph.add_edges_from([("x", "square"), ("x", "square")])
    graph.add_edges_from([("square", "y", {"position": 1}), (7, "y", {"position": 0})])
    kernel = planner.from_networkx(graph)
    operands = [[value.name for value in op.operands] for op in kernel.functions[0].walk()]
    assert operands == [["x", "x"], ["7", "square"], ["y"]]
    assert planner.verify(kernel).runs


def test_an_ascend_store_is_a_node_with_no_name():
    graph = nx.DiGraph(target="ascend")
    graph.add_nodes_from(["x", "out"], dtype="f32", memory="ub")
    graph.add_node("row", op="vload", inputs=["x", 0], shape=[64])
    graph.add_node("store", op="vstore", inputs=["row", "out", 0], name=None)
    graph.add_edges_from([("x", "row"), ("row", "store"), ("out", "store")])
    assert "pto.vsts" in planner.plan(planner.from_networkx(graph)).emit()


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (nx.Graph(), "a directed networkx graph"),
        (nx.DiGraph([("a", "b")]), "has no target"),
        (nx.DiGraph([("a", "b")], target="spyre"), "the node b has edges into it"),
    ],
)
def test_a_graph_that_is_no_kernel_is_refused(graph, message):
    with pytest.raises(planner.InputError, match=message):
        planner.from_networkx(graph)


def test_a_last_node_is_an_output_under_its_own_name():
    graph = nx.DiGraph([(0, 1)], target="spyre")
    graph.nodes[0].update(name="x", dtype="f16", shape=[64, 64])
    graph.nodes[1].update(name="y", op="exp")
    (function,) = planner.plan(planner.from_networkx(graph)).functions
    assert [value.name for value in function.values] == ["x", "y"]
