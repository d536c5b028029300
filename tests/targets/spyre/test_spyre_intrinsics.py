"""Each pattern is fused and run against its unfused source, and each has a near miss."""

import ast
import re

import pytest

import planner
from planner.errors import NoPlanError
from tests.folders import INTRINSICS

OPS = {
    **{name: f"arith.{name}f" for name in ("add", "sub", "mul", "div", "neg")},
    **{name: f"math.{name}" for name in ("exp", "log", "log1p", "sqrt", "rsqrt", "erf", "tanh")},
}


def mlir(formula, dtype, on_tensors):
    """A formula in x and z, as one body or as ops on tensors."""
    tensor = f"tensor<4x64x{dtype}>"
    type_, lines = tensor if on_tensors else dtype, []

    def line(text):
        lines.append(f"%v{len(lines)} = {text}")
        return f"%v{len(lines) - 1}"

    def write(node):
        if isinstance(node, ast.Name):
            return f"%{node.id}"
        if not isinstance(node, ast.Call):
            number = ast.literal_eval(node)
            number = number if dtype[0] == "i" else f"{number:.7e}"
            return line(f"arith.constant {f'dense<{number}>' if on_tensors else number} : {type_}")
        name, operands = node.func.id, ", ".join([write(operand) for operand in node.args])
        if name == "float":
            return line(f"arith.uitofp {operands} : {type_.replace(dtype, 'i1')} to {type_}")
        if name == "where":
            mask = f"{type_.replace(dtype, 'i1')}, " * on_tensors
            return line(f"arith.select {operands} : {mask}{type_}")
        if name not in OPS:
            return line(f"arith.cmpf {name}, {operands} : {type_}")
        return line(
            f"{OPS[name].replace('f', 'i') if dtype[0] == 'i' else OPS[name]} {operands} : {type_}"
        )

    result = write(ast.parse(formula, mode="eval").body)
    body = "\n".join(lines)
    if on_tensors:
        head = f"func.func @f(%x: {tensor}, %z: {tensor}) -> {tensor}"
        return f"{head} {{\n{body}\nreturn {result} : {tensor}\n}}"
    return f"""#id = affine_map<(d0, d1) -> (d0, d1)>
func.func @f(%a: {tensor}, %b: {tensor}) -> {tensor} {{
  %e = tensor.empty() : {tensor}
  %y = linalg.generic {{indexing_maps = [#id, #id, #id], iterator_types = ["parallel", "parallel"]}}
      ins(%a, %b : {tensor}, {tensor}) outs(%e : {tensor}) {{
  ^bb0(%x: {dtype}, %z: {dtype}, %o: {dtype}):
{body}
    linalg.yield {result} : {dtype}
  }} -> {tensor}
  return %y : {tensor}
}}"""


POSITIVE = "add(mul(x, x), 1)"
TANH = "tanh(mul(0.7978846, add(x, mul(0.044715, mul(mul(x, x), x)))))"
SOFT = "log(add(exp(x), 1))"
SPREAD = "sub(add(mul(x, x), 4), mul(x, x))"
# The intrinsic, the dtype, a spelling of it, and a near miss.
PATTERNS = [
    ("exp", "f16", "exp(x)", "tanh(x)"),
    ("sqrt", "f32", f"sqrt({POSITIVE})", f"rsqrt({POSITIVE})"),
    ("rsqrt", "f32", f"div(1, sqrt({POSITIVE}))", f"div(2, sqrt({POSITIVE}))"),
    ("reciprocal", "f16", f"div(1, {POSITIVE})", f"div(2, {POSITIVE})"),
    ("realdiv", "f32", f"div(z, {POSITIVE})", f"mul(z, {POSITIVE})"),
    ("compare", "f16", "float(ogt(x, z))", "float(ord(x, z))"),
    ("compare", "f32", "float(une(x, z))", "float(uno(x, z))"),
    ("select", "f16", "where(olt(x, z), x, z)", "where(ord(x, z), x, z)"),
    ("select", "f32", "where(uge(x, 0), z, x)", "where(uno(x, 0), z, x)"),
    ("addi32toi32", "i32", "add(x, z)", "mul(x, z)"),
    ("addi64toi64", "i64", "add(x, z)", "mul(x, z)"),
    ("muli32toi32", "i32", "mul(x, z)", "add(x, z)"),
    ("idx32toaddr", "i32", "add(mul(x, 4), 4096)", "add(mul(x, z), 4096)"),
    ("sigmoid", "f32", "div(1, add(exp(sub(0, x)), 1))", "div(1, add(exp(sub(1, x)), 1))"),
    ("sigmoid", "f16", "div(1, add(1, exp(mul(x, -1))))", "div(1, add(1.01, exp(neg(x))))"),
    ("silu", "f16", "div(x, add(1, exp(neg(x))))", "div(z, add(1, exp(neg(x))))"),
    ("silu", "f32", "mul(div(1, add(1, exp(neg(x)))), x)", "mul(div(1, add(1, exp(x))), x)"),
    (
        "gelu",
        "f16",
        "mul(x, mul(add(1, erf(div(x, 1.4142135))), 0.5))",
        "mul(x, mul(add(1, erf(div(x, 1.42))), 0.5))",
    ),
    ("gelu", "f16", f"mul(mul(0.5, x), add({TANH}, 1))", f"mul(mul(0.5, z), add({TANH}, 1))"),
    ("softplus", "f16", f"where(ogt(x, 20), x, {SOFT})", "div(log(add(exp(mul(x, 2)), 1)), 2.0)"),
    ("softplus", "f16", "log1p(exp(x))", "log(add(2, exp(x)))"),
    ("layernormscale", "f32", f"rsqrt(add({SPREAD}, 1e-5))", f"rsqrt(add({SPREAD}, mul(z, z)))"),
]


@pytest.mark.parametrize("on_tensors", [False, True], ids=["body", "tensors"])
@pytest.mark.parametrize(("name", "dtype", "formula", "near_miss"), PATTERNS)
def test_pattern(intrinsics, name, dtype, formula, near_miss, on_tensors):
    plan = planner.plan(planner.loads(mlir(formula, dtype, on_tensors)))
    assert name in intrinsics(plan)
    assert not plan.warnings
    measured = planner.verify(plan).measurements
    assert bool(measured) == bool(plan.functions[0].facts["fusions"])
    missed = planner.plan(planner.loads(mlir(near_miss, dtype, on_tensors)))
    assert name not in intrinsics(missed)


def test_layernormnorm_in_a_body(intrinsics):
    plan = planner.plan(planner.loads(mlir("add(z, mul(mul(sub(x, z), z), x))", "f32", False)))
    assert intrinsics(plan) == ["layernormnorm"]
    planner.verify(plan)
    missed = mlir("add(z, mul(mul(add(x, z), z), x))", "f32", False)
    assert not intrinsics(planner.plan(planner.loads(missed)))


STATISTICS = """func.func @f(%a: tensor<4x128xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  %y:2 = linalg.generic {indexing_maps = [affine_map<(r, c) -> (r, c)>, affine_map<(r, c) -> (r)>,
      affine_map<(r, c) -> (r)>], iterator_types = ["parallel", "reduction"]}
      ins(%a : tensor<4x128xf32>) outs(%zeros, %zeros : tensor<4xf32>, tensor<4xf32>) {
  ^bb0(%x: f32, %m: f32, %q: f32):
    %share = arith.constant 0.0078125 : f32
    %part = arith.mulf %x, %share : f32
    %mean = arith.addf %m, %part : f32
    %square = arith.mulf %part, %x : f32
    %squares = arith.addf %square, %q : f32
    linalg.yield %mean, %squares : f32, f32
  } -> (tensor<4xf32>, tensor<4xf32>)
  return %y#0, %y#1 : tensor<4xf32>, tensor<4xf32>
}"""


def test_exx2_in_a_body(intrinsics):
    plan = planner.plan(planner.loads(STATISTICS))
    assert intrinsics(plan) == ["exx2"]
    planner.verify(plan)
    assert not intrinsics(planner.plan(planner.loads(STATISTICS.replace("0.0078125", "0.01"))))


def layernorm(graph, second_axis=-1, outputs=None):
    ops = [
        ("m", "mean", "x"),
        ("d", "sub", "x m"),
        ("q", "square", "d"),
        ("v", "mean", "q", {"axis": second_axis}),
        ("eps", "constant", "", {"value": 1e-5}),
        ("p", "add", "eps v"),
        ("s", "sqrt", "p"),
        ("n", "div", "d s"),
        ("y", "mul", "w n"),
    ]
    return graph({"x": "f16 8x100", "w": "f16 100"}, ops, outputs)


def test_a_graphs_layernorm_becomes_the_trio(graph, intrinsics):
    plan = planner.plan(layernorm(graph), precision="relaxed")
    assert intrinsics(plan) == ["exx2", "layernormscale", "layernormnorm"]
    assert planner.verify(plan).measurements
    for missed in (layernorm(graph, 0), layernorm(graph, outputs={"y": None, "m": None})):
        assert "exx2" not in intrinsics(planner.plan(missed, precision="relaxed"))


HEADERS = [
    ("almost-sigmoid", {"precision": "relaxed"}, ["exp", "reciprocal"], 0),
    ("gelu-chain", {}, ["gelu"], 0),
    ("sigmoid-chain", {}, ["sigmoid"], 0),
    ("sigmoid-chain", {"precision": "strict"}, ["exp", "reciprocal"], 0),
    ("softplus-chain", {}, ["softplus"], 0),
    ("widened-exp", {}, ["exp"], 2),
    ("widened-exp", {"precision": "relaxed"}, ["exp"], 0),
    ("widened-exp-second-use", {"precision": "relaxed"}, ["exp"], 3),
    ("widened-rsqrt", {"precision": "relaxed"}, ["rsqrt"], 0),
    ("widened-rsqrt", {"forbid": ["rsqrt"]}, ["sqrt", "reciprocal"], 2),
    ("widened-rsqrt", {"costs": "spyre-first", "precision": "relaxed"}, ["sqrt", "reciprocal"], 0),
]


@pytest.mark.parametrize(("name", "options", "expected", "casts"), HEADERS)
def test_the_outcome_in_each_header(intrinsics, name, options, expected, casts):
    plan = planner.plan(planner.load(INTRINSICS / f"{name}.mlir"), **options)
    assert intrinsics(plan) == expected
    assert len(re.findall(r"= arith\.(extf|truncf)", plan.emit())) == casts
    assert not re.search(r"= (math\.|arith\.(divf|negf))", plan.emit())
    planner.verify(plan)


def widened_gelu(graph, own=False):
    ops = [
        ("wide", "cast", "x", {"dtype": "f32", "own": own}),
        ("g", "gelu", "wide"),
        ("y", "cast", "g", {"dtype": "f16"}),
    ]
    return graph({"x": "f16 8x128"}, ops)


def test_dropping_a_widening_also_drops_its_rearrangements(graph, repairs, intrinsics):
    """There is no fp32 gelu, and what stands in for it needs its lanes in order."""
    kept, relaxed = (planner.plan(widened_gelu(graph), precision=p) for p in ("keep", "relaxed"))
    assert len(repairs(kept)) == 2
    assert (repairs(relaxed), intrinsics(relaxed)) == ([], ["gelu"])
    (fusion,) = relaxed.functions[0].facts["fusions"]
    assert (fusion["replaces"], fusion["drops_widening"]) == (("wide", "g"), True)
    planner.verify(kept)
    assert planner.verify(relaxed).measurements


def test_the_models_own_cast_stays(graph, intrinsics):
    plan = planner.plan(widened_gelu(graph, own=True), precision="relaxed")
    assert intrinsics(plan).count("numeric_cast") == 2


def test_a_widened_accumulation_stays(graph, intrinsics):
    ops = [("w", "dl16tofp32", "x"), ("t", "sum", "w"), ("y", "fp32todl16", "t")]
    plan = planner.plan(graph({"x": "f16 8x128"}, ops), precision="relaxed")
    assert intrinsics(plan).count("numeric_cast") == 2


def test_a_second_reader_stops_a_fusion(graph, intrinsics):
    ops = [("s", "sigmoid", "x"), ("y", "mul", "x s")]
    assert intrinsics(planner.plan(graph({"x": "f16 4x64"}, ops))) == ["silu"]
    shared = graph({"x": "f16 4x64"}, ops, {"y": None, "s": None})
    assert intrinsics(planner.plan(shared)) == ["sigmoid"]


def test_softplus_needs_a_beta_of_one(graph, intrinsics):
    plan = planner.plan(graph({"x": "f16 4x64"}, [("y", "softplus", "x", {"beta": 0.5})]))
    assert "softplus" not in intrinsics(plan)
    planner.verify(plan)


def test_an_intrinsic_is_used_only_at_its_types(intrinsics):
    assert "gelu" not in intrinsics(
        planner.plan(planner.loads(mlir(PATTERNS[17][2], "f32", False)))
    )
    plan = planner.plan(planner.loads(mlir("exp(x)", "!spyreop.df16", True)))
    assert re.search(r"spyreop.exp %\w+ : !spyreop.df16", plan.emit())


def test_an_op_with_no_intrinsic_stays_with_a_warning_at_its_line():
    plan = planner.plan(planner.loads(mlir("log(x)", "f16", False)))
    (warning,) = plan.warnings
    assert "math.log" in warning.message and "math.log" in warning.location.line_text
    assert "math.log" in plan.emit()


def test_the_table_says_which_dialect_is_written():
    kernel = planner.loads(mlir("add(mul(x, 4), 4096)", "i32", False))
    assert "base 4096 stride 4" in planner.plan(kernel, costs="spyre-first").emit()
    assert re.search(r"base %\w+ stride %\w+", planner.plan(kernel).emit())


def test_a_body_scalar_can_be_pinned(intrinsics):
    kernel = planner.load(INTRINSICS / "sigmoid-chain.mlir")
    assert intrinsics(planner.plan(kernel, pin={"e": "scalar"})) == ["exp", "reciprocal"]
    with pytest.raises(NoPlanError):
        planner.plan(kernel, pin={"e": "fused"}, precision="strict")
