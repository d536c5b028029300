"""What the emitter keeps of the source, and what it counts in the code that it builds."""

import inspect
import pickle
import textwrap
from dataclasses import replace

import pytest

import planner
from planner.ir.rewriter import Rewriter
from planner.ir.text import kernel_of
from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.trees import Const, In
from planner.targets.ascend.rules import steps
from planner.targets.ascend.rules.table import RULES
from planner.targets.ascend.schedule.pressure import Pressure
from tests.targets.ascend.kernels import checked, instructions, kernel

ABSOLUTE = """
    %x = vload %p[%c0] : *f32 -> <128xf32>
    // the magnitude
    %y = vabs %x : <128xf32> -> <128xf32>
    %odd = "other.op"(%c0) {kept = "as it came"} : (index) -> i1  // a remark
    vstore %y, %q[%c0] : <128xf32>, *f32
"""


def test_comments_and_other_ops_stay_as_they_came():
    text = planner.plan(kernel("%p: *f32, %q: *f32", ABSOLUTE)).emit()
    assert '%odd = "other.op"(%c0) {kept = "as it came"} : (index) -> i1  // a remark\n' in text
    assert "pto.vabs" in text.partition("// the magnitude")[2]


def test_only_vmi_aliases_go():
    aliases = "!row = <64xf32>\n!same = !row\n!buffer = *f32"
    body = "%x = vload %p[%c0] : !buffer -> !same\nreturn %x : !same"
    text = checked(kernel("%p: !buffer", body, "!row", before=aliases)).emit()
    assert "!buffer = !pto.ptr<f32, ub>" in text
    assert "vmi" not in text and "!same" not in text


def test_a_kernel_with_no_spelling_is_emitted_alike():
    body = """
        %x = vload %p[%c0] : *f32 -> <128xf32>
        %sum, %n = scf.for %i = %c0 to %c4 step %c1 iter_args(%a = %x, %b = %c0)
            -> (<128xf32>, index) {
          %next = vadd %a, %x : <128xf32>, <128xf32> -> <128xf32>
          scf.yield %next, %i : <128xf32>, index
        }
        vstore %sum, %p[%c0] : <128xf32>, *f32
    """
    read = kernel("%p: *f32", body)
    rewriter = Rewriter()
    for op in read.file.walk():
        rewriter.update(op)
    source = replace(read.source, text=" " * len(read.source.text))
    built = kernel_of(rewriter.apply(read.file), source, read.target, read.limits)
    assert all(op.spelling is None for op in built.file.walk())
    text = planner.plan(built).emit()
    planner.verify(read, emitted=text)
    assert instructions(text) == {"vlds": 2, "vadd": 2, "vsts": 2}


@pytest.mark.parametrize("bits", ["0x7FC01234", "0xFFC00001", "0xFF800000"])
def test_a_constant_keeps_its_bits(bits):
    body = f"""
        %x = pto.vmi.constant {{value = dense<{bits}> : tensor<64xf32>}} : <64xf32>
        vstore %x, %p[%c0] : <64xf32>, *f32
    """
    assert f"arith.constant {bits} : f32" in planner.plan(kernel("%p: *f32", body)).emit()


def test_constants_are_equal_only_if_their_bits_are():
    assert Const.of(0.0, "f32") != Const.of(-0.0, "f32")
    assert Const.of(float("nan"), "f16") == Const.of(float("nan"), "f16")
    assert Const.of(0.1, "f16") == Const.of(0.09998, "f16")


def test_equal_trees_are_one_instruction_after_pickling_too():
    tree = isa.binary("vadd", "f32", In(0, 0), isa.splat(Const.of(2, "f32"), "f32"))
    assert {tree, pickle.loads(pickle.dumps(tree))} == {tree}
    assert tree != isa.binary("vadd", "f16", *tree.operands)


def test_a_register_that_a_loop_reads_lives_until_the_loop_ends():
    def peaks(opening, closing):
        text = f"""
            func.func @k(%p: !pto.ptr<f32, ub>, %i: index, %m: !pto.mask<b32>) {{
              %a = pto.vlds %p[%i] : !pto.ptr<f32, ub> -> !v
              {opening}
                %b = pto.vabs %a, %m : !v, !pto.mask<b32> -> !v
                %c = pto.vbitcast %b : !v -> !pto.vreg<64xui32>
                pto.vsts %b, %p[%i], %m : !v, !pto.ptr<f32, ub>, !pto.mask<b32>
              {closing}
              return
            }}"""
        function = planner.loads("!v = !pto.vreg<64xf32>" + text).functions[0].op
        return Pressure(function).peak

    assert peaks("", "") == {"vector": 1, "predicate": 1}
    assert peaks("scf.for %n = %i to %i step %i {", "}") == {"vector": 2, "predicate": 1}
    assert peaks("scf.forall (%n) in (%i) {", "}")["vector"] == 2
    assert peaks("scf.parallel (%n) = (%i) to (%i) step (%i) {", "}")["vector"] == 2


def test_the_rule_that_opens_steps_works(monkeypatch):
    lines = inspect.getdoc(steps).splitlines()
    scope = dict(vars(steps))
    exec(textwrap.dedent("\n".join(line for line in lines if line.startswith("    "))), scope)
    monkeypatch.setitem(RULES, "abs", scope["RULES"]["abs"])
    body = "\n".join(line for line in ABSOLUTE.splitlines() if "other.op" not in line)
    text = checked(kernel("%p: *f32, %q: *f32", body)).emit()
    assert instructions(text)["vabs"] == 2
