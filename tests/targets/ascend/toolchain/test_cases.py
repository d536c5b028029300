"""Each file in `cases/` has the outcome that its first lines state."""

import re
from pathlib import Path

import pytest

import planner
from planner.errors import InputError, MismatchError, NotCheckedError
from planner.targets.ascend.reshape.table import RESHAPINGS
from tests.folders import in_corpus
from tests.targets.ascend.kernels import checked, instructions

CASES = Path(__file__).parent / "cases"
NEGATION = {"vlds": 1, "vneg": 1, "vsts": 1}
# The vector instructions of each, and text that must be written back.
OUTCOMES = {
    "assert-with-trap": (NEGATION, "scf.if %bad {\n      pto.trap\n    }"),
    "byte-table-lookup": ({"vlds": 2, "vbr": 1, "vand": 2, "vgather2": 2, "vsts": 2}, ""),
    "core-setup-then-vmi": (NEGATION, "pto.set_ctrl %ctrl : i64"),
    "f16-to-bf16": ({"vlds": 2, "vcvt": 4, "vsts": 2}, ""),
    "func-constant-refused": ({}, "%f = func.constant @f : (!pto.ptr<f32, ub>) -> ()"),
    "half-to-fp8": ({"vlds": 4, "vcvt": 8, "vsts": 4}, ""),
    "int32-vector-divide": ({"vlds": 1, "vbr": 1, "vdiv": 1, "vsts": 1}, ""),
    "nested-kernels": ({"vldsx2": 1, "vmul": 1, "vsts": 1}, "func.call @init_core() : () -> ()"),
    "loop-result-not-named": ({"vlds": 1, "vsts": 1}, "\n      scf.for %i"),
    "mixed-module": ({"vlds": 2, "vneg": 2, "vsts": 2}, "@threads<<<%many, %one, %one>>>(%ids)"),
    "new-deinterleave-extf": ({"vlds": 1, "vcvt": 2, "vadd": 1, "vsts": 1}, ""),
    "new-i32-offset": ({"vlds": 2, "vsts": 2}, ": !pto.ptr<f32, ub>, index -> !pto.vreg<64xf32>"),
    "new-masked-vcvt": ({"vlds": 1, "vcvt": 2, "vstsx2": 1}, ""),
    "new-pointer-alignment": ({"vlds": 1, "vabs": 1, "vsts": 1}, "{pto.alignment = 32 : i64}"),
    "new-precise-division": (
        {"vlds": 2, "vdiv": 1, "vsts": 1},
        "{precisionType = #pto<div_precision high_precision>} : !pto.vreg<64xf32>",
    ),
    "new-pto-scalar-ops": ({"vlds": 4, "vcvt": 8, "vsts": 4}, "%i5 = pto.addi %i3, %i4 : index"),
    "new-stride-load": ({"vsldb": 1, "vsstb": 1}, ""),
    "new-vsubc": ({"vlds": 4, "vsubc": 1, "vsubcs": 1, "vsts": 2}, ""),
    "new-vunzip-vzip": ({"vlds": 2, "vdintlv": 1, "vintlv": 1, "vsts": 2}, ""),
    "new-weak-argument-alignment": ({"vldas": 1, "vldus": 1, "vsts": 1}, ""),
    "pairs-without-dist-mode": ({"vldsx2": 1, "vneg": 1, "vstsx2": 1}, ""),
    "simt-local-buffer": (NEGATION, "llvm.getelementptr %local[1] : (!llvm.ptr) -> !llvm.ptr, f32"),
    "store-mode-intlv": ({"vlds": 2, "vstsx2": 1}, ""),
}


def case(name):
    return planner.load(CASES / f"{name}.pto", target="ascend")


def test_every_case_has_a_test():
    assert {path.stem for path in CASES.iterdir()} == {*OUTCOMES, "two-kernels-one-unsupported"}


@pytest.mark.parametrize("name", OUTCOMES)
def test_a_case_plans_and_verifies(name):
    expected, kept = OUTCOMES[name]
    text = checked(case(name), forbid=["pipelining", *RESHAPINGS]).emit()
    assert {op: n for op, n in instructions(text).items() if op.startswith("v")} == expected
    assert kept in text
    assert "pto.vmi." not in text


def test_one_kernel_is_planned_and_the_other_is_written_back():
    kernel = case("two-kernels-one-unsupported")
    with pytest.raises(InputError, match="vfuture"):
        planner.plan(kernel)
    plan = planner.plan(kernel, keep_refused=True)
    assert [function.name for function in plan.functions] == ["two_kernels_one_unsupported"]
    assert "@other is left as VMI: there is no op pto.vmi.vfuture" in plan.warnings[0].message
    assert plan.emit().endswith(kernel.source.text.partition("func.func @other")[2])
    assert list(planner.verify(plan).runs) == ["two_kernels_one_unsupported"]


@pytest.mark.parametrize("name", ["mixed-module", "simt-local-buffer", "assert-with-trap"])
def test_wrong_vector_code_is_found_among_the_rest(name):
    kernel = case(name)
    wrong = planner.plan(kernel).emit().replace("pto.vneg", "pto.vabs")
    with pytest.raises(MismatchError):
        planner.verify(kernel, emitted=wrong)


def test_verify_names_what_it_steps_over():
    messages = " ".join(
        warning.message for warning in planner.verify(case("mixed-module")).warnings
    )
    assert "@threads is only passed on" in messages
    assert all(name in messages for name in ("pto.tadd", "pto.section.cube", "pto.simt_launch"))


def test_a_tile_op_that_one_side_lacks_is_not_stepped_over():
    kernel = case("mixed-module")
    without = re.sub(r"pto\.tadd .*", "", planner.plan(kernel).emit())
    with pytest.raises(NotCheckedError, match="cannot execute"):
        planner.verify(kernel, emitted=without)


def respelled(text):
    """With PTODSL's names for the scalar ops."""
    text = re.sub(r"arith\.divui (%\S+, %\S+)", r"pto.floordiv \1 unsigned", text)
    text = re.sub(r"arith\.index_cast (%\S+) : (\w+) to", r"pto.index_cast \1 signed : \2 ->", text)
    return re.sub(r"arith\.(constant|addi|subi|muli)\b", r"pto.\1", text)


@pytest.mark.parametrize("name", in_corpus("ascend/runtime/kernel-*"))
def test_a_production_kernel_costs_the_same_with_the_scalar_ops_of_ptoas(corpus, name):
    source = planner.load(corpus / name / "kernel.pto")
    text = respelled(source.source.text)
    assert "arith." not in text
    plan = checked(planner.loads(text), effort="quick")
    assert plan.cost == pytest.approx(planner.plan(source, effort="quick").cost)
