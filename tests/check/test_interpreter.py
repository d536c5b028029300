import numpy as np
import pytest

import planner
from planner.check.interpreter import Interpreter, StepLimitError
from planner.errors import DeviceFaultError, NotCheckedError
from planner.limits import Limits


def run(text, *arguments, limits=None):
    kernel = planner.loads(text, target="memref", limits=limits)
    return Interpreter(kernel).run(kernel.functions[0], arguments)


def binary(op, type_, result=None):
    return f"""func.func @f(%a: {type_}, %b: {type_}) -> {result or type_} {{
      %r = {op} %a, %b : {type_}
      return %r : {result or type_} }}"""


@pytest.mark.parametrize(
    ("op", "a", "b", "expected"),
    [
        ("addi", 127, 1, -128),
        ("muli", 16, 17, 16),
        ("divsi", -7, 2, -3),
        ("divui", -8, 2, 124),
        ("remsi", -7, 2, -1),
        ("remui", -1, 10, 5),
        ("floordivsi", -7, 2, -4),
        ("ceildivsi", -7, 2, -3),
        ("ceildivui", 7, 2, 4),
        ("shli", 65, 1, -126),
        ("shrui", -2, 1, 127),
        ("shrsi", -2, 1, -1),
        ("minui", -1, 3, 3),
        ("minsi", -1, 3, -1),
    ],
)
def test_integer_ops_agree_on_scalars_and_arrays(op, a, b, expected):
    text = binary(f"arith.{op}", "i8")
    assert run(text, a, b) == [expected]
    (lanes,) = run(text, np.full(3, a, np.int8), b)
    assert lanes.dtype == np.int8 and lanes.tolist() == [expected] * 3


@pytest.mark.parametrize(
    ("predicate", "expected"),
    [("olt", [1, 0, 0]), ("ult", [1, 0, 1]), ("one", [1, 0, 0]), ("uno", [0, 0, 1])],
)
def test_float_comparisons_know_nan(predicate, expected):
    text = binary(f"arith.cmpf {predicate},", "f32", "i1")
    (result,) = run(text, np.float32([0, 1, np.nan]), np.float32(1))
    assert result.tolist() == expected
    assert run(text, np.float32(0), np.float32(1)) == expected[:1]


def test_floats_round_to_their_type():
    (result,) = run(binary("arith.addf", "f16"), np.float16(2048), np.float16(1))
    assert result == 2048 and result.dtype == np.float16


def test_division_by_zero_is_a_fault():
    with pytest.raises(DeviceFaultError, match="divides by zero"):
        run(binary("arith.divui", "i32"), 1, 0)


COLLATZ = """func.func @f(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:2 = scf.while (%x = %n, %k = %c0) : (index, index) -> (index, index) {
    %go = arith.cmpi ne, %x, %c1 : index
    scf.condition(%go) %x, %k : index, index
  } do {
  ^bb0(%y: index, %j: index):
    %z = func.call @next(%y) : (index) -> index
    %j1 = arith.addi %j, %c1 : index
    scf.yield %z, %j1 : index, index
  }
  return %r#1 : index
}
func.func private @next(%x: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %bit = arith.andi %x, %c1 : index
  %odd = arith.cmpi eq, %bit, %c1 : index
  cf.cond_br %odd, ^up, ^down(%x : index)
^up:
  %t = scf.for %i = %c0 to %c3 step %c1 iter_args(%s = %c1) -> (index) {
    %s1 = arith.addi %s, %x : index
    scf.yield %s1 : index
  }
  return %t : index
^down(%y: index):
  %h = arith.shrui %y, %c1 : index
  return %h : index
}"""


def test_loops_branches_and_calls():
    assert run(COLLATZ, 27) == [111]


def test_an_endless_run_stops_at_the_limit():
    with pytest.raises(StepLimitError, match="500 steps"):
        run(COLLATZ, 0, limits=Limits(steps=500))


def test_an_unknown_op_is_named():
    with pytest.raises(NotCheckedError, match=r"cannot execute some\.thing"):
        run(binary("some.thing", "i32"), 1, 2)
