"""Offset types, `pto.alignment`, and the copies of fully lowered code."""

import re

import numpy as np
import pytest

import planner
from planner.errors import DeviceFaultError, InputError, MismatchError
from tests.targets.ascend.kernels import checked, instructions, kernel


def copying(written="", offset="index"):
    return kernel(
        f"%x: *f32, %y: *f32, %n: {offset}",
        f"""%pitch = arith.constant 64 : {offset}
        %at = arith.muli %n, %pitch : {offset}
        %p = pto.addptr %x, %at : *f32{written} -> *f32
        %s = pto.load %p[%at] : *f32{written} -> f32
        pto.store %s, %y[%pitch] : *f32{written}, f32
        scf.for %i = %c0 to %c2 step %c1 {{
          %q = pto.addptr %p, %at : *f32{written} -> *f32
          %v = vload %q[%at] : *f32{written} -> <64xf32>
          vstore %v, %y[%at] : <64xf32>, *f32{written}
        }}""",
    )


def typed_accesses(text):
    """Whether each access writes an integer type after its pointer's."""
    lines = re.findall(r"pto\.(?:addptr|vlds|vsts|load|store) .*", text)
    assert len(lines) >= 6
    return {bool(re.search(r"ub>, (index|i32|i64)\b", line)) for line in lines}


SOURCES = [("", "index"), (", index", "index"), (", i32", "i32"), (", i64", "i64")]


@pytest.mark.parametrize(("written", "offset"), SOURCES)
@pytest.mark.parametrize("asked", [None, False, True])
def test_offset_types_follow_the_input_or_the_option(written, offset, asked):
    text = checked(copying(written, offset), offset_types=asked).emit()
    typed = bool(written) if asked is None else asked
    assert typed_accesses(text) == {typed}
    assert set(instructions(text)) == {"vlds", "vsts"}
    if not typed:
        accesses = (op for op in planner.loads(text).functions[0].walk() if op.dialect == "pto")
        assert {str(v.type) for op in accesses for v in op.operands if v.type.is_integer} == {
            "index"
        }


def test_the_strides_of_an_old_block_load_are_no_offset_type():
    body = """%k = arith.constant 2 : i16
      %m = create_mask %c64 : index -> <64xpred>
      %v = pto.vmi.stride_load %x[%c0], %k, %k, %m : *f32, i16, i16, <64xpred> -> <64xf32>
      vstore %v, %y[%c0] : <64xf32>, *f32"""
    assert "ub>, index" not in checked(kernel("%x: *f32, %y: *f32", body)).emit()


def test_a_block_is_loaded_by_its_first_lane_though_that_is_not_read():
    body = """%v = vload %x[%c0], %c64 {group = 8} : *f32 -> <64xf32>
      %first = create_group_mask %c1 {num_groups = 8, group_size = 8} : index -> <64xpred>
      %rest = vnot %first : <64xpred> -> <64xpred>
      vstore %v, %y[%c0], %rest : <64xf32>, *f32, <64xpred>"""
    source = kernel("%x: *f32, %y: *f32", body)
    text = checked(source).emit()
    stored_mask = re.search(r"pto\.vsts .*, (%\w+) :", text)[1]
    (load,) = re.findall(r"%\w+, %\w+ = pto\.vsldb .*\n", text)
    late = re.sub(r"%\w+ :", f"{stored_mask} :", load)
    wrong = text.replace(load, "").replace("pto.vsts", f"{late}pto.vsts")
    with pytest.raises(MismatchError, match="undefined"):
        planner.verify(source, emitted=wrong)


def cast(alignment, address="%at"):
    return kernel(
        "%at: i64, %y: *f32",
        f"""%eight = arith.constant 8 : i64
        %later = arith.addi %at, %eight : i64
        %p = pto.castptr {address} {{pto.alignment = {alignment} : i64}} : i64 -> *f32
        %v = vload %p[%c0] : *f32 -> <64xf32>
        vstore %v, %y[%c0] : <64xf32>, *f32""",
    )


@pytest.mark.parametrize(("alignment", "load"), [(4, "vldus"), (32, "vlds"), (512, "vlds")])
@pytest.mark.parametrize("address", ["%at", "%later"])
def test_a_cast_promises_its_alignment(alignment, load, address):
    inputs = {"arg0": np.int64(1024 - 8)} if address == "%later" else None
    plan = planner.plan(cast(alignment, address))
    assert load in instructions(plan.emit())
    assert planner.verify(plan, inputs=inputs).runs


def test_a_promise_that_a_constant_breaks_is_an_error():
    with pytest.raises(InputError, match="declared 32-byte aligned, but cannot be"):
        planner.plan(cast(32, "%eight"))


def test_verify_tries_no_more_alignment_than_is_promised():
    def argument(alignment):
        body = "%v = vload %x[%c0] : *f32 -> <64xf32>\nvstore %v, %y[%c0] : <64xf32>, *f32"
        return kernel(f"%x: *f32 {{pto.alignment = {alignment} : i64}}, %y: *f32", body)

    for source in (argument, cast):
        with pytest.raises(DeviceFaultError, match=r"misaligned|declares 32"):
            planner.verify(source(16), emitted=planner.plan(source(32)).emit())


def test_a_negated_offset_keeps_its_alignment():
    body = """%row = pto.muli %n, %c64 : index
      %back = pto.negi %row : index
      %at = pto.addi %back, %c1024 : index
      %v = vload %x[%at] : *f32 -> <64xf32>
      vstore %v, %y[%c0] : <64xf32>, *f32"""
    source = kernel("%x: *f32, %y: *f32, %n: index", body)
    assert instructions(checked(source).emit()) == {"vlds": 1, "vsts": 1}
    given = {"arg0": np.arange(1024, dtype="f4"), "arg1": np.zeros(64, "f4"), "arg2": np.int64(2)}
    assert planner.run(source, given).outputs["arg1"][0] == 1024 - 128


def test_the_control_register_keeps_what_is_set():
    body = """%low = arith.constant 3 : i64
      %high = arith.constant 60 : i64
      %old = pto.get_ctrl : i64
      %cleared = pto.sbitset0 %old, %high : i64, i64 -> i64
      %set = pto.sbitset1 %cleared, %low : i64, i64 -> i64
      pto.set_ctrl %set : i64
      %new = pto.get_ctrl : i64
      return %new : i64"""
    assert planner.run(kernel("", body, "i64"), {}).outputs["result0"] == 8


def with_numbers(body):
    """`#32` is a constant of i64, and each op's types are filled in."""
    types = {"%in": "!pto.ptr<i8, gm>", "%out": "!pto.ptr<i8, gm>", "%a": "*i8", "%b": "*i8"}
    types |= {"%yes": "i1", "%fill": "i8"}
    lines = [
        f"%k{n} = arith.constant {n} : i64" for n in {"0", "1024", *re.findall(r"#(\d+)", body)}
    ]
    lines += ["%yes = arith.constant true", "%fill = arith.constant 7 : i8"]
    lines += ["%a = pto.castptr %k0 : i64 -> *i8", "%b = pto.castptr %k1024 : i64 -> *i8"]
    for line in body.replace("#", "%k").splitlines():
        written = (types.get(name, "i64") for name in re.findall(r"%\w+", line))
        lines.append(f"{line} : {', '.join(written)}")
    return kernel("%in: !pto.ptr<i8, gm>, %out: !pto.ptr<i8, gm>", "\n".join(lines))


WRAPPED = """pto.mte_gm_ub %in, %a, #0, #20 nburst(#2, #20, #32) loop(#3, #50, #64) pad(%fill)
  pto.mte_ub_ub %a, %b, #1 nburst(#6, #0, #1)
  pto.mte_ub_gm %b, %out, #24 nburst(#2, #64, #24) loop(#3, #128, #48)"""
LOWERED = """pto.set_loop1_stride_outtoub #50, #64
  pto.set_loop_size_outtoub #1, #3
  pto.set_mov_pad_val %fill
  pto.copy_gm_to_ubuf %in, %a, #0, #2, #20, #0, #0, %yes, #0, #20, #32
  pto.copy_ubuf_to_ubuf %a, %b, #0, #6, #1, #0, #1
  pto.set_loop2_stride_ubtoout #128, #48
  pto.set_loop_size_ubtoout #3, #1
  pto.copy_ubuf_to_gm %b, %out, #0, #2, #24, #0, #24, #64"""


def test_lowered_copies_move_what_their_wrappers_do():
    data = np.arange(150, dtype=np.uint8)
    rows = [[*data[start : start + 20], 7, 7, 7, 7] for start in (0, 20, 50, 70, 100, 120)]
    outputs = planner.run(
        with_numbers(LOWERED), {"arg0": data, "arg1": np.zeros(144, "u1")}
    ).outputs
    np.testing.assert_array_equal(outputs["arg1"].reshape(6, 24), rows)
    assert planner.verify(with_numbers(WRAPPED), emitted=with_numbers(LOWERED)).runs
    with pytest.raises(MismatchError):
        wrong = with_numbers(LOWERED.replace("#50, #64", "#40, #64"))
        planner.verify(with_numbers(WRAPPED), emitted=wrong)
