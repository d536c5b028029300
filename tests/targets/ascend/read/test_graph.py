import json
import math
import pickle

import pytest

import planner
from planner.pipeline.reading import graph_schemas
from planner.targets.ascend.read.vmi import decode, is_vmi

INPUTS = [
    {"name": "p", "dtype": "f32", "memory": "ub", "alignment": 64},
    {"name": "n", "dtype": "index"},
    {"name": "v", "dtype": "f32", "shape": [128]},
    {"name": "k", "dtype": "ui32", "shape": [128]},
    {"name": "m", "dtype": "bool", "shape": [128]},
]


def load(*ops, **members):
    """Each op is on a line of its own: the first on line 2."""
    head = json.dumps({"format": 1, "target": "ascend", "inputs": INPUTS} | members)[:-1]
    kernel = planner.loads(f'{head}, "ops": [\n' + ",\n".join(map(json.dumps, ops)) + "]}")
    for function in kernel.functions:
        for op in filter(is_vmi, function.walk()):
            decode(op)
    return kernel


def op(name, kind, *inputs, **rest):
    return {"name": name, "op": kind, "inputs": inputs, **rest}


def store(value, offset=0):
    return {"op": "vstore", "inputs": [value, "p", offset]}


def types(kernel):
    values = kernel.functions[0].values
    return {value.name: str(value.type).removeprefix("!pto.vmi.") for value in values}


def made(kernel, name):
    function = kernel.functions[0]
    return next(op for value, op in function.producer.items() if value.name == name)


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (op("r", "vload", "p", "n", shape=[64]), "vreg<64xf32>"),
        (op("r", "group_slot_load", "p", 0, 1, attrs={"num_groups": 8}), "vreg<8xf32>"),
        (
            op(["q", "r"], "vload", "p", 0, shape=[64], attrs={"dist_mode": "dintlv"}),
            "vreg<64xf32>",
        ),
        (op("r", "vgather", "p", "k", "m"), "vreg<128xf32>"),
        (op("r", "pto.vmi.vadd", "v", "%v"), "vreg<128xf32>"),
        (op("r", "addf", "v", "v"), "vreg<128xf32>"),
        (op("r", "vcvt", "v", dtype="torch.float16"), "vreg<128xf16>"),
        (op("r", "vinterpret_cast", "v", dtype="uint8"), "vreg<512xui8>"),
        (op("r", "vcmps", "v", 0.5, attrs={"cmp": "gt"}), "mask<128xpred>"),
        (op("r", "vsel", "m", "k", "k"), "vreg<128xui32>"),
        (op("r", "vnot", "m"), "mask<128xpred>"),
        (op("r", "vcadd", "v", attrs={"group": 4, "reassoc": True}), "vreg<4xf32>"),
        (op("r", "vbrc", 2, dtype="bf16", shape=[128]), "vreg<128xbf16>"),
        (op(["q", "r"], "vaddc", "k", "k"), "mask<128xpred>"),
        (op(["q", "r"], "plt", 5, shape=[64]), "i32"),
        (op(["q", "r"], "channel_split", "v"), "vreg<64xf32>"),
        (op("r", "shuffle", "v", attrs={"indices": [3, 1]}), "vreg<2xf32>"),
        (op("r", "constant_mask", attrs={"value": [True, False]}), "mask<2xpred>"),
        (op("r", "constant", dtype="f16", shape=[64], attrs={"value": 1e-5}), "vreg<64xf16>"),
        (
            op("r", "create_group_mask", 3, attrs={"num_groups": 8, "group_size": 8}),
            "mask<64xpred>",
        ),
        (op("r", "vabs", "v", layout="Contiguous"), "vreg<128xf32, #pto.vmi.layout<contiguous>>"),
        (op("r", "muli", 4, "n"), "index"),
        (op("r", "cmpi", "n", 4, attrs={"predicate": "slt"}), "i1"),
        (op("r", "arith.index_cast", "n", dtype="i32"), "i32"),
        (op("r", "constant", dtype="f16", attrs={"value": "-inf"}), "f16"),
        (op("r", "addptr", "p", "n * 8"), "!pto.ptr<f32, ub>"),
        (op("r", "castptr", 4096, dtype="fp16", memory="ub"), "!pto.ptr<f16, ub>"),
        ({"name": "r", "op": "mlir", "text": "pto.get_block_idx", "types": ["i64"]}, "i64"),
    ],
)
def test_result_types_are_inferred(step, expected):
    assert types(load(step))["r"] == expected


@pytest.mark.parametrize(
    ("step", "numbers"),
    [
        (op("r", "vmaxs", "v", "-inf"), [("f32", -math.inf)]),
        (op("r", "vmuls", "v", 2), [("f32", 2.0)]),
        (op("r", "vadds", "v", 1e-7), [("f32", 1e-7)]),
        (op("r", "vshls", "k", 3), [("i16", 3)]),
        (op("r", "vload", "p", 8, 2, 0, shape=[64]), [("index", 8), ("i16", 2), ("i16", 0)]),
        (
            op("r", "vload", "p", 8, 16, shape=[64], attrs={"group": 8}),
            [("index", 8), ("index", 16)],
        ),
    ],
)
def test_a_number_takes_the_type_of_its_role(step, numbers):
    ops = [o for o in load(step).functions[0].walk() if o.name == "arith.constant"]
    assert [(str(o.result.type), o.attributes["value"]) for o in ops] == numbers


def test_a_graph_as_people_type_it():
    pointer = {"name": "p", "dtype": "FP32", "memory": "UB"}
    kernel = load(op("r", "VLOAD", "p", 8.0, shape=[64.0]), name="größe 2", inputs=[pointer])
    assert (kernel.functions[0].name, types(kernel)["r"]) == ("größe 2", "vreg<64xf32>")


def test_alignment_becomes_an_argument_attribute():
    assert load().functions[0].arguments[0].attributes == {"planner.alignment": 64}


def test_control_flow_and_calls_join_their_values():
    carried = [{"name": "sum", "initial": "v", "next": "more", "result": "total"}]
    counted = [{"name": "left", "initial": "n", "next": "left - 1"}]
    test = op("go", "cmpi", "left", 0, attrs={"predicate": "sgt"})
    helper = {"name": "twice", "inputs": INPUTS[2:3], "outputs": [{"value": "w"}]}
    kernel = load(
        op("i", "for", 0, "n", 2, carried=carried, ops=[op("more", "call", "sum", callee="twice")]),
        {"op": "while", "carried": counted, "before": [test], "condition": "go", "ops": []},
        {"op": "if", "inputs": [1], "results": [{"name": "r", "then": "total", "else": "v"}]},
        {"op": "vecscope", "ops": [{"op": "mem_bar", "attrs": {"kind": "VST_VLD"}}]},
        functions=[helper | {"ops": [op("w", "vadd", "v", "v")]}],
        outputs=[{"value": "r", "layout": "deinterleaved = 2"}],
    )
    assert set(kernel.graph.predecessors("total")) == {"v", "more"}
    assert set(kernel.graph.predecessors("r")) == {"v", "total"}
    assert kernel.graph.nodes["more"]["loops"] == ("i",)
    assert [function.public for function in kernel.functions] == [True, False]
    assert kernel.functions[0].result_types[0].params == ("#pto.vmi.layout<deinterleaved = 2>",)


def test_ops_out_of_order_keep_their_memory_order():
    kernel = load(
        op("r", "vabs", "later"), store("v"), op("later", "vload", "p", 0, shape=[128]), store("r")
    )
    names = [o.name.removeprefix("pto.vmi.") for o in kernel.functions[0].walk() if is_vmi(o)]
    assert names == ["vstore", "vload", "vabs", "vstore"]


def test_locations_point_into_the_json_even_after_pickling():
    kernel = pickle.loads(pickle.dumps(load(op("b", "vabs", "a"), op("a", "vneg", "v"))))
    assert [made(kernel, name).location.line for name in "ab"] == [3, 2]
    assert made(kernel, "a").location.source is kernel.source.original
    assert planner.plan(planner.loads(kernel.source.text)).cost == planner.plan(kernel).cost


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (op("r", "vaddd", "v", "v"), "did you mean vadd?"),
        (op("r", "vadd", "v", "vv"), "did you mean v?"),
        (op("v", "vabs", "k"), "v is defined twice"),
        (op("r", "vabs", "r"), "cycle: r needs r"),
        (op("r", "vadd", "v", "k"), "mixes the element types"),
        (op("r", "vload", "p", 0), "needs the `shape`"),
        (op("r", "vcvt", "v"), "needs the `dtype`"),
        (op("r", "vcvt", "v", dtype="f16", attrs={"roundng": "R"}), "did you mean rounding?"),
        (op("r", "vcvt", "v", dtype="bf61"), "there is no dtype bf61"),
        (op("r", "vcvt", "v", dtpye="f16"), "did you mean dtype?"),
        (op("r", "vabs", "v", carried=[]), "does not belong here"),
        (op("r", "vstore", "v", "p", 0), "has 0 results"),
        (op("r", "vshls", "k", 1.5), "1.5 is not a value of i16"),
        (op("r", "vload", "p", "n ** 2", shape=[64]), "cannot read the input"),
        (op("r", "vload", "p", "exit(3)", shape=[64]), "cannot read the input"),
        (op("r", "vload", "p", "1if n else 2", shape=[64]), "cannot read the input"),
        (op("r", "addi", "n"), "takes 2 inputs"),
        (op("a b", "vabs", "v"), "is no name"),
        (op("r", "call", callee="nothing"), "there is no function nothing"),
        ({"op": "if", "inputs": ["n"]}, "a condition is an i1"),
        ({"op": "mlir", "text": "pto.barrier %nothing"}, "%nothing is not defined"),
        ({"op": "mlir", "text": "pto.barrier %fien"}, "did you mean %fine?"),
        (op("r", "addi", "n", "p"), "but is used as index"),
        (op("r", "addf", "n", "n"), "needs floats"),
        (op("r", "cmpi", "n", 1, attrs={"predicate": "olt"}), "has no predicate olt"),
        (op("n", "for", 0, 4, ops=[]), "n is defined twice"),
        (op(["r", "r"], "vintlv", "v", "v"), "r is defined twice"),
        (
            {"name": "r", "op": "mlir", "text": "pto.get_block_idx", "types": ["index"]},
            "%r is i64",
        ),
        (op("i", "for", 0, 4), 'the key "ops" is missing'),
        (
            op("i", "for", 0, 4, ops=[], carried=[{"name": "s", "initial": "v", "next": "k"}]),
            "%k is",
        ),
    ],
)
def test_errors_point_at_the_op(step, message):
    with pytest.raises(planner.InputError) as caught:
        load(op("fine", "vabs", "v"), step)
    assert message in str(caught.value)
    assert (caught.value.location.line, caught.value.location.line_text[0]) == (3, "{")


def test_the_schema_describes_every_kind_of_step():
    assert {"Compute", "For", "While", "If", "Call"} <= set(graph_schemas()["ascend"]["$defs"])


def test_the_ops_around_the_vector_code_are_emitted_in_their_custom_forms():
    inside = [
        op("x", "vload", "q", 0, shape=[64]),
        {"op": "mem_bar", "attrs": {"kind": "VLD_VST"}},
        store("x"),
    ]
    kernel = load(
        op("base", "castptr", 4096, dtype="f32", memory="ub"),
        op("q", "addptr", "base", 64),
        {"name": "block", "op": "mlir", "text": "pto.get_block_idx", "types": ["i64"]},
        {"op": "vecscope", "ops": inside},
        inputs=INPUTS[:1],
    )
    plan = planner.plan(kernel)
    lines = [line.strip() for line in plan.emit().splitlines()]
    assert {
        "%base = pto.castptr %c4096_i64 : i64 -> !pto.ptr<f32, ub>",
        "%q = pto.addptr %base, %c64 : !pto.ptr<f32, ub> -> !pto.ptr<f32, ub>",
        "%block = pto.get_block_idx",
        "pto.vecscope {",
        'pto.mem_bar "VLD_VST"',
    } <= set(lines)
    assert planner.verify(plan).runs


@pytest.mark.parametrize("spelling", ["vstore", "VSTORE"])
def test_a_store_stays_before_a_load_however_it_is_spelled(spelling):
    first = {"op": spelling, "inputs": ["v", "p", 0]}
    kernel = load(op("s", "vadd", "y", "y"), first, op("y", "vload", "p", 0, shape=[128]))
    names = [each.name for each in filter(is_vmi, kernel.functions[0].walk())]
    assert names == ["pto.vmi.vstore", "pto.vmi.vload", "pto.vmi.vadd"]


@pytest.mark.parametrize(
    ("members", "message"),
    [({"dtype": "b8"}, "only a mask has"), ({"memory": "ub"}, "cannot be a pointer")],
)
def test_a_scalar_constant_has_a_scalar_type(members, message):
    with pytest.raises(planner.InputError, match=message):
        load(op("r", "constant", attrs={"value": 1}, **members))
