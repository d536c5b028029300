"""Only what an effect or a result depends on stays."""

import pytest

import planner
from planner.ir.dead_code import without_dead_code
from planner.ir.dialects import func
from planner.ir.text import print_ops

HEAD = "func.func @f(%x: f32, %n: index, %c: i1, %m: memref<4xf32>, %t: tensor<4xf32>) -> (f32)"


def function(body):
    return planner.loads(f"{HEAD} {{\n{body}\n}}").functions[0]


def text(f, body):
    return " ".join(print_ops([func.function("f", body, f.result_types)]).split())


CASES = {
    "a chain of pure ops": (
        """%a = arith.addf %x, %x : f32
        %b = memref.load %m[%n] : memref<4xf32>
        %d = arith.mulf %a, %b : f32
        return %a : f32""",
        "%a = arith.addf %x, %x : f32 return %a : f32",
    ),
    "a carried value that only feeds itself": (
        """%r, %s = scf.for %i = %n to %n step %n iter_args(%a = %x, %k = %n) -> (f32, index) {
          %l = arith.addi %k, %i : index
          scf.yield %a, %l : f32, index
        }
        return %r : f32""",
        """%r = scf.for %i = %n to %n step %n iter_args(%a = %x) -> (f32) { scf.yield %a : f32 }
        return %r : f32""",
    ),
    "the results of a branch with an effect": (
        """%r = scf.if %c -> (f32) {
          memref.store %x, %m[%n] : memref<4xf32>
          scf.yield %x : f32
        } else {
          %b = arith.negf %x : f32
          scf.yield %b : f32
        }
        return %x : f32""",
        "scf.if %c { memref.store %x, %m[%n] : memref<4xf32> } return %x : f32",
    ),
    "either side of a while": (
        """%r, %s = scf.while (%a = %x, %k = %n, %on = %c) : (f32, index, i1) -> (f32, index) {
          scf.condition(%on) %a, %k : f32, index
        } do {
        ^bb0(%b: f32, %l: index):
          scf.yield %b, %l, %c : f32, index, i1
        }
        return %r : f32""",
        """%r = scf.while (%a = %x, %on = %c) : (f32, i1) -> (f32) { scf.condition(%on) %a : f32 }
        do { ^bb0(%b: f32): scf.yield %b, %c : f32, i1 } return %r : f32""",
    ),
    "a structured op on tensors, but not one on buffers": (
        """%f = linalg.fill ins(%x : f32) outs(%t : tensor<4xf32>) -> tensor<4xf32>
        linalg.fill ins(%x : f32) outs(%m : memref<4xf32>)
        return %x : f32""",
        "linalg.fill ins(%x : f32) outs(%m : memref<4xf32>) return %x : f32",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_what_goes(case):
    before, after = map(function, CASES[case])
    assert text(before, without_dead_code(before.body)) == text(after, after.body)


def test_an_unknown_op_stays_with_what_it_reads_and_what_holds_it():
    f = function(
        """%a = arith.negf %x : f32
        scf.if %c { %u = "vendor.op"(%a) : (f32) -> f32 }
        return %x : f32"""
    )
    assert without_dead_code(f.body) is f.body
