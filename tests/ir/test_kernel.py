import pickle

import networkx as nx
import pytest

import planner
from planner.ir import Type
from planner.shipped import shipped

TEXT = """
func.func private @square(%x: f32) -> f32 {
  %y = arith.mulf %x, %x : f32
  return %y : f32
}
func.func @unrelated() { return }
func.func @main(%x: f32, %n: index) -> f32 {
  %c1 = arith.constant 1 : index
  %total = scf.for %i = %c1 to %n step %c1 iter_args(%sum = %x) -> f32 {
    %next = func.call @square(%sum) : (f32) -> f32
    scf.yield %next : f32
  }
  return %total : f32
}
"""


@pytest.fixture
def kernel():
    return planner.loads(TEXT)


def test_the_graph_has_the_loops_back_edge(kernel):
    graph = kernel.graph
    assert [set(cycle) for cycle in nx.simple_cycles(graph)] == [{"sum", "next"}]
    assert set(graph.predecessors("total")) == {"x~2", "next"}
    node = graph.nodes["next"]
    assert (node["function"], node["op"], node["type"]) == ("main", "func.call", "f32")
    assert (node["loops"], node["location"].line) == (("i",), 10)


def test_a_function_knows_who_defines_and_uses_each_value(kernel):
    main = kernel.function("@main")
    values = {value.name: value for value in main.values}
    loop = main.producer[values["total"]]
    assert main.users[values["c1"]] == [loop, loop]
    assert main.owner[main.block_of[values["sum"]]] is loop
    assert main.parent(loop.regions[0].entry) is main.body.entry


def test_selecting_a_function_brings_what_it_calls(kernel):
    assert [function.name for function in kernel.selected("main")] == ["square", "main"]
    with pytest.raises(planner.InputError, match="did you mean main"):
        kernel.selected("mian")


def test_a_kernel_cannot_be_changed(kernel):
    main = kernel.function("main")
    owners = (kernel, main, main.arguments[0], next(main.walk()))
    for mapping in (*(owner.attributes for owner in owners), kernel.graph.nodes["y"]):
        with pytest.raises(TypeError):
            mapping["value"] = 2
    with pytest.raises(nx.NetworkXError):
        kernel.graph.add_node("more")
    copy = kernel.graph.copy()
    copy.nodes["y"]["colour"] = "red"
    assert "colour" not in kernel.graph.nodes["y"]


def test_a_graph_is_saved_as_it_was_written(tmp_path):
    model = shipped("models") / "ascend/scale_rows.json"
    planner.load(model).save(tmp_path / "copy")
    assert (tmp_path / "copy").read_text() == model.read_text()


def test_a_long_kernel_pickles():
    ops = "".join(f"%v{n + 1} = arith.negf %v{n} : f32\n" for n in range(3000))
    kernel = planner.loads(f"func.func @f(%v0: f32) {{ {ops} return }}")
    edges = set(kernel.graph.edges)
    again = pickle.loads(pickle.dumps(kernel))
    first, second = again.functions[0].body.entry.ops[:2]
    assert second.operands == first.results
    assert set(again.graph.edges) == edges


@pytest.mark.parametrize(
    ("name", "bits", "is_float"),
    [("ui8", 8, False), ("index", 64, False), ("f8E4M3FN", 8, True), ("!pto.bf16x2", 32, True)],
)
def test_scalar_types(name, bits, is_float):
    type_ = Type(name)
    assert (type_.bits, type_.is_float, type_.is_integer) == (bits, is_float, not is_float)
