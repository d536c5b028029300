import math
import re
import subprocess

import pytest

import planner
from planner.ir.text import parse_type
from planner.limits import Limits
from tests.tools import find_mlir_opt

KERNEL = """\
func.func private @pick(%c: i1, %a: f32 {my.mark = 4}) -> f32 {
  cf.cond_br %c, ^done(%a : f32), ^other
^other:
  %low = arith.constant 0xFF800000 : f32
  cf.br ^done(%low : f32)
^done(%picked: f32):
  return %picked : f32
}
func.func @main(%m: memref<4x?xf32>, %n: index) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%s = %zero, %k = %c0) -> (f32, index) {
    %x = memref.load %m[%c0, %i] : memref<4x?xf32>
    %big = arith.cmpf ogt, %x, %s : f32
    %y = func.call @pick(%big, %x) : (i1, f32) -> f32
    %z = scf.if %big -> f32 {
      scf.yield %y : f32
    } else {
      scf.yield %s : f32
    }
    scf.yield %z, %i : f32, index
  }
  %w = scf.while (%left = %r#1) : (index) -> index {
    %go = arith.cmpi sgt, %left, %c0 : index
    scf.condition(%go) %left : index
  } do {
  ^bb0(%now: index):
    %less = arith.subi %now, %c1 : index
    scf.yield %less : index
  }
  return %r#0 : f32
}
"""


def outline(kernel):
    """What every spelling of a kernel must agree on."""
    lines = []
    for function in kernel.functions:
        number = {value: index for index, value in enumerate(function.values)}
        lines.append((function.name, function.public, function.result_types))
        lines += [(value.type, dict(value.attributes)) for value in function.values]
        for op in function.walk():
            known = [op.attributes.get(key) for key in ("value", "predicate", "callee")]
            targets = [[number[v] for v in target.operands] for target in op.successors]
            lines.append((op.name, [number[v] for v in op.operands], known, targets))
    return lines


def test_custom_forms_give_types_and_attributes():
    pick, main = planner.loads(KERNEL).functions
    types = {value.name: str(value.type) for value in main.values}
    assert [types[name] for name in ("x", "big", "r#1", "s", "w")] == [
        "f32",
        "i1",
        "index",
        "f32",
        "index",
    ]
    assert [op.attributes["value"] for op in pick.walk() if op.results] == [-math.inf]
    assert (pick.public, pick.arguments[1].attributes) == (False, {"my.mark": 4})
    assert main.arguments[0].type.shape == (4, None)


def test_tritons_short_forms():
    (function,) = planner.loads("""
    tt.func @f(%p: !tt.ptr<f16>, %n: i64, %i: i32, %x: tensor<16x2xf16>) {
      %block = tt.make_tensor_ptr %p, [%n], [%n], [%i] {order = array<i32: 0>} : <tensor<16xf16>>
      %desc = tt.make_tensor_descriptor %p, [%i], [%n] : <f16>, <tensor<16xf16>>
      %a, %b = tt.split %x : tensor<16x2xf16> -> tensor<16xf16>
      tt.print " v: " {hex = false} : %b, %i : tensor<16xf16>, i32
      tt.return
    }""").functions
    assert [str(value.type) for value in function.values[4:]] == [
        "!tt.ptr<tensor<16xf16>>",
        "!tt.tensordesc<tensor<16xf16>>",
        *["tensor<16xf16>"] * 2,
    ]
    assert [value.name for value in function.body.entry.ops[3].operands] == ["b", "i"]


FORMS = {
    "crlf": KERNEL.replace("\n", "\r\n"),
    "byte-order mark": KERNEL.encode("utf-8-sig"),
    "utf-16": KERNEL.replace("\n", "\r\n").encode("utf-16"),
    "tabs": KERNEL.replace("  ", "\t"),
    "pasted from a web page": KERNEL.replace(" ", "\xa0"),
    "one line": KERNEL.replace("\n", " "),
    "nested modules": f"module {{ module @inner attributes {{a.b}} {{\n{KERNEL}}} }}",
    "lit comments": "// RUN: opt %s | FileCheck %s\n" + KERNEL.replace("\n", ' // CHECK: { é"\n'),
    "banner": f"// -----// IR Dump After CSE (cse) //----- //\n{KERNEL}",
    "older banner": f"*** IR Dump After CSE ***\n{KERNEL}",
    "aliases": "!real = f32\n!rows = memref<4x?x!real>\n"
    + KERNEL.replace("memref<4x?xf32>", "!rows").replace(": f32", ": !real"),
    "locations": re.sub(r"(?m)(: index)$", r"\1 loc(#loc1)", KERNEL) + '#loc1 = loc("a.py":1:2)',
    "resources": KERNEL + '{-# dialect_resources: { builtin: { a: "0x00" } } #-}',
}


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_forms_read_alike(form):
    assert outline(planner.loads(FORMS[form])) == outline(planner.loads(KERNEL))


@pytest.mark.parametrize("flags", ["", "--mlir-print-op-generic"])
@pytest.mark.parametrize("debug", ["", "--mlir-print-debuginfo"])
def test_what_mlir_prints_reads_alike(flags, debug):
    tool = find_mlir_opt()
    command = [tool, *f"{flags} {debug}".split()]
    printed = subprocess.run(command, input=KERNEL.encode(), capture_output=True, check=True).stdout
    assert outline(planner.loads(printed)) == outline(planner.loads(KERNEL))


def test_every_corpus_file_reads(corpus):
    paths = [path for path in corpus.rglob("*") if path.suffix in (".pto", ".mlir", ".ktir")]
    assert len(paths) > 300
    for path in paths:
        kernel = planner.load(path)
        if path.relative_to(corpus).parts[0].startswith("ascend"):
            assert kernel.target == "ascend", path


@pytest.mark.parametrize(
    ("old", "new", "message", "line"),
    [
        ("%now, %c1", "%nwo, %c1", "did you mean %now?", 29),
        ("%less =", "%c1 =", "%c1 is defined twice", 29),
        ("%now, %c1", "%now, %zero", "%zero is f32, but is used as index", 29),
        ("return %r#0 : f32", "return %x : f32", "%x is not defined", 32),
        ("return %r#0 : f32", "return %w : index", "declares the results (f32)", 32),
        ("yield %z, %i : f32, index", "yield %z : f32", "passes 1 values, not 2", 22),
        ("yield %y : f32", "yield %i : index", "%i is index, but f32 is expected", 18),
        ("br ^done(%low", "br ^gone(%low", "no block ^gone", 5),
        ("%i] : memref<4x?xf32>", "%i] : memref<4x?xf32, {a>", "brackets in this type", 14),
        ("scf.yield %less : index", "", "scf.while needs an scf.condition and an scf.yield", 24),
        ("return %r#0", "return {} %r#0", "func.return cannot have a region", 32),
        ("ogt", "above", "no predicate above", 15),
        ("@main", "@pick", "@pick is defined twice", 9),
        ("%r#0 : f32\n}", "%r#0 : f32", "is the file truncated?", 9),
        ("%c0, %i]", "%c0, %i)", "unexpected `)`", 14),
        ("ogt,", "\x1b[0mogt,", "unexpected character U+001B", 15),
        ("ogt,", '"ogt,', "does not end on its line", 15),
        ("ogt,", "\u201cogt\u201d,", "unexpected character U+201C", 15),
    ],
)
def test_bad_input_is_located(old, new, message, line):
    with pytest.raises(planner.InputError) as caught:
        planner.loads(KERNEL.replace(old, new))
    assert message in str(caught.value)
    assert caught.value.location.line == line


def test_a_generic_switch_has_a_successor_for_each_case():
    kernel = planner.loads("""func.func @f(%n: i32, %x: f32) {
      "cf.switch"(%n, %x)[^a, ^a, ^b] <{case_operand_segments = array<i32: 0, 1>,
        case_values = dense<[1, 2]> : vector<2xi32>, operandSegmentSizes = array<i32: 1, 0, 1>}>
        : (i32, f32) -> ()
      ^a: return
      ^b(%y: f32): return
    }""")
    switch = next(kernel.functions[0].walk())
    assert switch.successors == (("a", ()), ("a", ()), ("b", switch.operands[1:]))


def test_a_label_is_defined_once():
    with pytest.raises(planner.InputError, match=r":3:1: error: \^a is defined twice"):
        planner.loads("func.func @f() { cf.br ^a\n^a: return\n^a: return }")


def test_two_dumps_are_refused():
    with pytest.raises(planner.InputError, match=":35:1: error: a second IR dump"):
        planner.loads(FORMS["banner"] * 2)


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("func.func @f(%p: !pto.ptr<f32, ub>) { return }", "spyre"),
        ("OpSpec(", "memref"),
    ],
    ids=["pto", "opspec"],
)
def test_a_target_that_cannot_be_meant_is_refused(text, target):
    with pytest.raises(planner.InputError, match=f"not for the target {target}"):
        planner.loads(text, target=target)


def test_ascend_warns_of_a_file_with_nothing_for_it():
    assert "nothing to plan" in planner.loads(KERNEL, target="ascend").warnings[0].message


def test_every_truncation_is_refused():
    text = KERNEL[: KERNEL.index("func.func @main")].strip()
    for length in range(len(text)):
        with pytest.raises(planner.InputError) as caught:
            planner.loads(text[:length])
        assert caught.value.location is not None


def aliases(body, count):
    return "!a0 = f32\n" + "".join(f"!a{n + 1} = {body.format(n)}\n" for n in range(count))


@pytest.mark.parametrize(
    ("text", "limits", "name"),
    [
        (KERNEL, Limits(file_bytes=100), "file_bytes"),
        (KERNEL, Limits(ops=10), "ops"),
        (KERNEL, Limits(nesting=2), "nesting"),
        ("module {" * 100, Limits(), "nesting"),
        ("a.b : " + "tensor<" * 100, Limits(), "nesting"),
        (aliases("tensor<1x!a{0}>", 2000), Limits(), "nesting"),
        (aliases("tuple<!a{0}, !a{0}>", 60), Limits(file_bytes=1 << 20), "file_bytes"),
        ("a.b " + "x " * 110_000, Limits(ops=10), "ops"),
        ("a.b\n" * 110_000, Limits(ops=10), "ops"),
        ("%r:99999999 = a.b", Limits(), "ops"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_limits(text, limits, name):
    with pytest.raises(planner.InputError, match=f"--limit {name}=N"):
        planner.loads(text, limits=limits)


def test_nesting_past_what_python_can_follow_is_still_an_input_error():
    with pytest.raises(planner.InputError, match="nested too deeply"):
        planner.loads("module {" * 2000 + "}" * 2000, limits=Limits(nesting=5000))


@pytest.mark.parametrize(
    "text",
    ["memref<?x4xf32, strided<[?, 1], offset: ?>>", "tensor<*xf32>", "tensor<2x!tt.ptr<f16>>"],
)
def test_types_print_as_they_read(text):
    assert str(parse_type(text)) == text


@pytest.mark.parametrize("file", ["pto.py", "/src/tts.py", "memref.d/kernel.py"])
def test_the_file_of_a_location_does_not_choose_the_target(file):
    assert planner.loads(f'func.func @f() {{ return loc("{file}":1:2) }}').target == "spyre"
