import json

import pytest

import planner
from planner.errors import Source
from planner.ir.document import Document
from planner.ir.dtypes import mlir_dtype
from planner.limits import Limits


def graph(*reads, **members):
    """A custom graph of the ops (name, input), one on each line from the second."""
    option = {"name": "only", "needs": ["rows"], "gives": "rows", "cost": 1}
    ops = [json.dumps({"name": n, "inputs": [x], "options": [option]}) for n, x in reads]
    head = json.dumps({"format": 1, "target": "custom", "inputs": [{"name": "x"}]} | members)
    return head[:-1] + ', "ops": [\n' + ",\n".join(ops) + "]}"


def test_every_member_is_located():
    text = '\n {"a" : [1, {"b\\"]": "x,]", "\\u0063": []} ,\n [ ] ], "d": {}}'
    document = Document(Source("t", text), Limits())
    starts = {("a", 0): "1,", ("a", 1, "c"): '"\\u0063', ("a", 2): "[ ]", ("d", "e"): '"d"'}
    for path, start in starts.items():
        assert text[document.at(*path).offset :].startswith(start)


def test_ops_may_come_in_any_order():
    kernel = planner.loads(graph(("c", "b"), ("a", "x"), ("b", "a")))
    assert [op.result.name for op in kernel.functions[0].walk()] == ["a", "b", "c"]


def test_a_long_chain_in_reverse_is_ordered_without_recursion():
    chain = [(f"v{n}", f"v{n - 1}" if n else "x") for n in range(3000)]
    assert next(planner.loads(graph(*reversed(chain))).functions[0].walk()).result.name == "v0"


@pytest.mark.parametrize(
    ("text", "message", "line"),
    [
        (graph(("a", "x"), ("b", "c"), ("c", "b")), "cycle: b needs c needs b", 3),
        (graph(("a", "x"), ("a", "x")), "a is defined twice", 3),
        (graph(("first", "x"), ("b", "frist")), "did you mean first?", 3),
        (graph(("a", "x"))[:-2], "is the file truncated?", 2),
        (graph(("a", "x")).replace('"cost": 1', '"cost": 1, "cost": 2'), "given twice", 2),
        (graph(("a", "x")).replace("options", "optoins"), "did you mean options?", 2),
        (graph(("a", "x")).replace('"cost": 1', f'"cost": {"9" * 5000}'), "too long", 1),
        (graph(target="costum"), "did you mean custom?", 1),
        (graph(format=2), "format", 1),
        ('{"format": 1}', "has no target", 1),
        (graph().replace("target", "taregt"), "did you mean target?", 1),
        (graph(name=""), "name: String should have at least 1 character", 1),
        ('// A graph.\n{"format": 1}', "JSON has no comments", 1),
        ('{"format": 1,}', "no comma before a closing bracket", 1),
        ("{'format': 1}", "double quotes", 1),
        ("[1]", "expected a JSON object", 1),
        ('{"a":' + "[" * 100 + "]" * 100 + "}", "limit on nesting", 1),
        ("[" * 100_000, "limit on nesting", 1),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_graphs(text, message, line):
    with pytest.raises(planner.InputError) as caught:
        planner.loads(text)
    assert message in str(caught.value)
    assert caught.value.location.line == line


def test_a_flood_of_members_counts_against_the_limit_on_ops():
    with pytest.raises(planner.InputError, match="--limit ops=N"):
        planner.loads('{"a": [' + "[[]]," * 40_000 + "0]}", limits=Limits(ops=2))


def test_the_limit_on_ops():
    text = graph(("a", "x"), ("b", "x"))
    assert planner.loads(text, limits=Limits(ops=2))
    with pytest.raises(planner.InputError, match="--limit ops=N"):
        planner.loads(text, limits=Limits(ops=1))


@pytest.mark.parametrize(
    ("meant", "spellings"),
    [
        ("f16", "f16 F16 float16 fp16 torch.float16 half np.float16"),
        ("bf16", "bf16 bfloat16 torch.bfloat16"),
        ("f8E4M3FN", "f8e4m3fn torch.float8_e4m3fn fp8_e4m3"),
        ("si8", "int8 si8"),
        ("i32", "int32 i32"),
        ("ui8", "uint8 u8"),
        ("!pto.hif8", "hif8 !pto.hif8"),
        (None, "f17 float64"),
    ],
)
def test_dtype_spellings(meant, spellings):
    known = ("f16", "bf16", "f8E4M3FN", "i8", "si8", "ui8", "i32", "!pto.hif8")
    assert {mlir_dtype(text, known) for text in spellings.split()} == {meant}
