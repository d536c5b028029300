"""`scf.parallel`, `scf.forall` and `cf.switch`, which no target rewrites but a kernel may hold."""

import numpy as np
import pytest

import planner
from planner.check.interpreter import StepLimitError
from planner.check.linalg import TensorInterpreter
from planner.errors import DeviceFaultError
from planner.limits import Limits
from tests.ir.test_both_forms import reprinted

PARALLEL = """func.func @f(%n: index, %step: index) -> (index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %r:2 = scf.parallel (%i, %j) = (%c0, %c1) to (%n, %c3) step (%step, %c1)
      init (%c3, %c0) -> (index, index) {
    %v = arith.muli %i, %j : index
    scf.reduce(%v, %i : index, index) {
    ^bb0(%a: index, %b: index):
      %sum = arith.addi %a, %b : index
      scf.reduce.return %sum : index
    }, {
    ^bb0(%a: index, %b: index):
      %most = arith.maxsi %a, %b : index
      scf.reduce.return %most : index
    }
  }
  return %r#0, %r#1 : index, index
}"""
FORALL = """func.func @f(%t: tensor<2x8xf32>, %n: index) -> tensor<2x8xf32> {
  %r = scf.forall (%i, %j) BOUNDS shared_outs(%o = %t) -> (tensor<2x8xf32>) {
    %s = tensor.extract_slice %t[%i, %j] [1, 1] [1, 1] : tensor<2x8xf32> to tensor<1x1xf32>
    %m = arith.negf %s : tensor<1x1xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %m into %o[%i, %j] [1, 1] [1, 1]
        : tensor<1x1xf32> into tensor<2x8xf32>
    }
  }
  return %r : tensor<2x8xf32>
}"""
SWITCH = """func.func @f(%k: i8, %x: i8, %y: i8) -> i8 {
  cf.switch %k : i8, [default: ^end(%k : i8), -1: ^end(%x : i8), 7: ^other]
^other:
  cf.switch %k : i8, [default: ^end(%y : i8)]
^end(%r: i8):
  return %r : i8
}"""


@pytest.fixture(params=["custom", "generic"])
def run(request):
    def run(text, *arguments):
        if request.param == "generic":
            text = reprinted(text, "--mlir-print-op-generic")
        kernel = planner.loads(text, target="spyre", limits=Limits(steps=1000))
        return TensorInterpreter(kernel).run(kernel.functions[0], arguments)

    return run


def test_a_parallel_loop_reduces_what_each_trip_gives(run):
    assert run(PARALLEL, 5, 2) == [3 + (0 + 2 + 4) * (1 + 2), 4]
    assert run(PARALLEL, 0, 1) == [3, 0]


def test_a_parallel_loop_must_end(run):
    with pytest.raises(DeviceFaultError, match="has the step 0"):
        run(PARALLEL, 5, 0)
    with pytest.raises(StepLimitError):
        run(PARALLEL, 1 << 60, 1)


@pytest.mark.parametrize(
    ("bounds", "written"),
    [("in (2, %n)", np.s_[:, :6]), ("= (1, 1) to (2, %n) step (1, 2)", np.s_[1, 1:6:2])],
)
def test_each_trip_of_a_forall_writes_its_slice(run, bounds, written):
    given = np.arange(1, 17, dtype=np.float32).reshape(2, 8)
    expected = given.copy()
    expected[written] *= -1
    assert run(FORALL.replace("BOUNDS", bounds), given, 6)[0].tolist() == expected.tolist()


def test_a_switch_takes_its_case_or_the_default(run):
    assert [run(SWITCH, k, 10, 20) for k in (-1, 7, 3)] == [[10], [20], [3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FORALL.replace("BOUNDS", ""), r"needs `in \(...\)`"),
        (FORALL.replace("BOUNDS", "= (0) to (2, 8) step (1, 1)"), "needs as many lower bounds"),
        (FORALL.replace("BOUNDS", "in (2)"), "has the wrong operands or regions"),
        (PARALLEL.replace("(%step, %c1)", "(%step)"), "has the wrong operands or regions"),
        (PARALLEL.replace("%v, %i : index, index", "%v : index"), "has the wrong operands"),
    ],
)
def test_a_malformed_loop_is_refused(text, message):
    with pytest.raises(planner.InputError, match=message):
        planner.loads(text, target="spyre")


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("scf.forall (%i) = (0) to (%c256) step (64) {", "}"),
        ("scf.parallel (%i) = (%c0) to (%c256) step (%c64) {", "}"),
        ("cf.switch %k : i32, [default: ^a(%c64 : index), 1: ^a(%c0 : index)] ^a(%i: index):", ""),
    ],
)
def test_a_plan_of_vector_code_inside_one_is_verified(opening, closing):
    vector, pointer = "!pto.vmi.vreg<64xf32>", "!pto.ptr<f32, ub>"
    kernel = planner.loads(f"""func.func @f(%p: {pointer}, %q: {pointer}, %k: i32) {{
      %c0 = arith.constant 0 : index
      %c64 = arith.constant 64 : index
      %c256 = arith.constant 256 : index
      {opening}
        %v = pto.vmi.vload %p[%i] : {pointer} -> {vector}
        %w = pto.vmi.vadd %v, %v : {vector}, {vector} -> {vector}
        pto.vmi.vstore %w, %q[%i] : {vector}, {pointer}
      {closing}
      return
    }}""")
    plan = planner.plan(kernel)
    planner.verify(plan)
    with pytest.raises(planner.MismatchError):
        planner.verify(kernel, emitted=plan.emit().replace("pto.vadd", "pto.vmul"))
