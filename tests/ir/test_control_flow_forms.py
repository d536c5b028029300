"""Custom forms with a grammar of their own are read as their generic forms are."""

import pytest

import planner
from planner.ir.text import print_file
from tests.ir.test_both_forms import decisions, reprinted


def function(body):
    arguments = "%t: tensor<8xf32>, %m: memref<8xf32>, %n: index, %x: f32, %k: i32, %c: i1"
    return f"func.func @f({arguments}) {{\n{body}\n}}\n"


FORALL = """
  %r = scf.forall (%i, %j) in (4, %n) shared_outs(%o = %t) -> (tensor<8xf32>) {
    %s = tensor.extract_slice %o[%i] [2] [1] : tensor<8xf32> to tensor<2xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %s into %o[%j] [2] [1] : tensor<2xf32> into tensor<8xf32>
    }
  }
  scf.forall (%i) = (1) to (%n) step (2) {
    memref.store %x, %m[%i] : memref<8xf32>
    scf.forall.in_parallel {}
  } {mapping = [#gpu.thread<x>]}
  return"""
PARALLEL = """
  %r = scf.parallel (%i, %j) = (%n, %n) to (%n, %n) step (%n, %n) init (%x) -> f32 {
    %v = memref.load %m[%j] : memref<8xf32>
    scf.reduce(%v : f32) {
    ^bb0(%a: f32, %b: f32):
      %sum = arith.addf %a, %b : f32
      scf.reduce.return %sum : f32
    }
  }
  scf.parallel (%i) = (%n) to (%n) step (%n) { scf.reduce }
  return"""
AFFINE = """
  %r = affine.for %i = 0 to %n step 2 iter_args(%a = %x) -> (f32) {
    memref.store %a, %m[%i] : memref<8xf32>
    affine.yield %a : f32
  }
  %s = affine.parallel (%i, %j) = (0, 0) to (8, symbol(%n)) reduce ("addf") -> (f32) {
    %v = memref.load %m[%j] : memref<8xf32>
    affine.yield %v : f32
  }
  return"""
SWITCH = """
  cf.switch %k : i32, [
    default: ^b(%x : f32),
    -1: ^a,
    7: ^c(%n, %x : index, f32)
  ]
^a:
  cf.switch %k : i32, [default: ^b(%x : f32)] {note}
^b(%y: f32):
  return
^c(%i: index, %z: f32):
  return"""
LATE_DEFINITION = """
  cf.br ^define
^use:  // first in the text
  %z = arith.mulf %y, %given : f32
  return
^pass(%given: f32):
  cf.switch %k : i32, [default: ^use]
^define:
  %y = arith.addf %x, %x : f32
  cf.cond_br %c, ^pass(%y : f32), ^pass(%x : f32)"""
SHORT_BODY = """
  %e = tensor.empty() : tensor<f32>
  %r = linalg.reduce { arith.addf {fastmath = #arith.fastmath<fast>} }
    ins(%t : tensor<8xf32>) outs(%e : tensor<f32>) dimensions = [0]
  %s = linalg.map { arith.mulf {fastmath = #arith.fastmath<none>} }
    ins(%t, %t : tensor<8xf32>, tensor<8xf32>) outs(%t : tensor<8xf32>)
  return"""
BODIES = {
    "forall": FORALL,
    "parallel": PARALLEL,
    "affine": AFFINE,
    "switch": SWITCH,
    "late definition": LATE_DEFINITION,
    "short body": SHORT_BODY,
}


def ops(text):
    return list(planner.loads(text, target="spyre").functions[0].walk())


def structure(text):
    """Each op, with its operands by number, since MLIR renames values as it prints."""
    read = planner.loads(text, target="spyre").functions[0]
    numbers = {value: (number, value.type) for number, value in enumerate(read.values)}
    return [
        (
            op.name,
            [numbers[value] for value in (*op.operands, *op.results)],
            [len(successor.operands) for successor in op.successors],
            op.attributes.get("fastmath"),
        )
        for op in read.walk()
    ]


@pytest.mark.parametrize("name", BODIES)
def test_both_forms_are_read_and_planned_alike(name):
    custom = function(BODIES[name])
    generic = reprinted(custom, "--mlir-print-op-generic")
    assert structure(custom) == structure(generic)
    assert decisions(custom, "ascend") == decisions(generic, "ascend")


@pytest.mark.parametrize("name", [name for name in BODIES if name != "late definition"])
def test_it_prints_as_it_came(name):
    text = function(BODIES[name])
    assert print_file(planner.loads(text, target="spyre").file) == text


def test_a_switch_has_the_attributes_of_its_generic_form():
    custom = function(SWITCH)
    generic = reprinted(custom, "--mlir-print-op-generic")
    assert [op.attributes for op in ops(custom)] == [op.attributes for op in ops(generic)]


def test_a_switch_passes_every_register_of_a_vector():
    vector, pointer = "!pto.vmi.vreg<128xf32>", "!pto.ptr<f32, ub>"
    kernel = planner.loads(f"""func.func @f(%p: {pointer}, %k: i32) {{
      %c0 = arith.constant 0 : index
      %v = pto.vmi.vload %p[%c0] : {pointer} -> {vector}
      cf.switch %k : i32, [default: ^a(%v : {vector}), 1: ^b, 2: ^a(%v : {vector})]
    ^a(%w: {vector}):
      pto.vmi.vstore %w, %p[%c0] : {vector}, {pointer}
      return
    ^b: return
    }}""")
    emitted = planner.plan(kernel).emit()
    assert "case_operand_segments = array<i32: 0, 2>" in emitted
    assert "operandSegmentSizes = array<i32: 1, 2, 2>" in emitted


def test_a_block_is_moved_below_the_definitions_that_it_uses():
    kernel = planner.loads(function(LATE_DEFINITION), target="spyre")
    assert [block.label for block in kernel.functions[0].body.blocks] == [
        "",
        "define",
        "pass",
        "use",
    ]
    printed = print_file(kernel.file)
    assert "^use:  // first in the text" in printed
    assert structure(reprinted(printed)) == structure(function(LATE_DEFINITION))


def test_blocks_stay_where_they_are_if_no_use_comes_early():
    text = function(LATE_DEFINITION.replace("%y, %given", "%x, %x"))
    assert print_file(planner.loads(text, target="spyre").file) == text


def test_no_inline_is_no_result_type():
    body = "%r = scf.execute_region -> f32 no_inline { scf.yield %x : f32 }\nreturn"
    region = ops(function(body))[0]
    assert (str(region.result.type), list(region.attributes)) == ("f32", ["no_inline"])


@pytest.mark.parametrize(
    ("body", "old", "new", "message"),
    [
        (FORALL, "(%i, %j)", "(%i, 4)", "expected an induction variable"),
        (SWITCH, "default: ^b(%x : f32),", "", "cf.switch needs"),
        (SWITCH, "-1: ^a", "^a", "expected `number: ^block`"),
        (SWITCH, "%k : i32, [\n", "%k : i64, [\n", "%k is i32, but is used as i64"),
        (LATE_DEFINITION, "%y, %given", "%y, %gone", ":5:23: error: %gone is not defined"),
        (SHORT_BODY, "{ arith.addf {", "{ arith.addf 1 {", "expected the name of one op"),
    ],
)
def test_a_mistake_is_named(body, old, new, message):
    with pytest.raises(planner.InputError) as caught:
        planner.loads(function(body.replace(old, new)))
    assert message in str(caught.value)
