"""Pins, written layouts, boundaries, and what is refused."""

import pickle

import pytest

import planner
from tests.targets.ascend.kernels import checked, instructions, kernel, layouts

WIDEN = """%v = vload %x[%c0] : *f16 -> <256xf16>
  %w = vcvt %v : <256xf16> -> <256xf32{layout}>
  %e = vexp %w : <256xf32{layout}> -> <256xf32>
  vstore %e, %y[%c0] : <256xf32>, *f32"""


def widen(layout=""):
    return kernel("%x: *f16, %y: *f32", WIDEN.format(layout=layout))


@pytest.mark.parametrize("value", ["v", "w", "e"])
@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("c", "contiguous"),
        ("D4", "deinterleaved = 4"),
        ("#pto.vmi.layout<contiguous, lane_stride = 2>", "contiguous, lane_stride = 2"),
        ("bd(2)", "block_deinterleaved = 2"),
    ],
)
def test_any_named_layout_can_be_pinned(value, typed, shown):
    assert layouts(checked(widen(), pin={value: typed}))[value] == shown


def test_every_reported_layout_can_be_pinned_again(corpus):
    source = planner.load(corpus / "ascend" / "compile" / "rope_f16.pto")
    plan = planner.plan(source)
    assert planner.plan(source, pin=layouts(plan)).cost == plan.cost


def test_a_written_layout_is_a_constraint():
    source = widen(", #pto.vmi.layout<deinterleaved = 4>")
    assert layouts(checked(source))["w"] == "deinterleaved = 4"
    with pytest.raises(planner.NoPlanError, match="--pin w=c"):
        planner.plan(source, pin={"w": "c"})


def test_a_public_boundary_is_contiguous_and_a_private_one_is_free():
    body = "%w = vcvt %a : <128xf16> -> <128xf32>\n return %w : <128xf32>"
    public, private = (
        checked(kernel("%a: <128xf16>", body, "<128xf32>", visibility)).emit()
        for visibility in ("", "private")
    )
    assert instructions(public).total() == 3
    assert instructions(private).total() == 2
    assert "planner.result_layouts" in private


def test_a_pred_argument_takes_the_width_of_its_first_use():
    body = "%b = vabs %a, %m : <128xf16>, <128xpred> -> <128xf16>\n return %b : <128xf16>"
    text = checked(
        kernel("%a: <128xf16>, %m: <128xpred>, %unused: <128xpred>", body, "<128xf16>")
    ).emit()
    signature = next(line for line in text.splitlines() if "func.func" in line)
    assert (signature.count("mask<b16>"), signature.count("mask<b32>")) == (1, 2)


def test_a_carried_value_stays_deinterleaved_beside_a_carried_scalar():
    body = """%zero = arith.constant 0.0 : f32
      %init = vbrc %zero : f32 -> <128xf32>
      %r:2 = scf.for %i = %c0 to %c8 step %c1
          iter_args(%sum = %init, %at = %c0) -> (<128xf32>, index) {
        %v = vload %x[%at] : *f16 -> <128xf16>
        %w = vcvt %v : <128xf16> -> <128xf32>
        %next = vadd %sum, %w : <128xf32>, <128xf32> -> <128xf32>
        %on = arith.addi %at, %c128 : index
        scf.yield %next, %on : <128xf32>, index
      }
      %end = arith.subi %r#1, %c1024 : index
      vstore %r#0, %y[%end] : <128xf32>, *f32"""
    plan = checked(kernel("%x: *f16, %y: *f32", body), costs="a5-count")
    assert layouts(plan)["sum"] == "deinterleaved = 2"


def test_a_choice_between_vectors():
    body = "%r = arith.select %c, %a, %b : <96xf16>\n return %r : <96xf16>"
    plan = checked(kernel("%c: i1, %a: <96xf16>, %b: <96xf16>", body, "<96xf16>"))
    assert instructions(plan.emit()) == {"vsel": 1}


def test_a_gather_of_known_indices_is_a_load():
    body = """%k = arith.index_cast %n : index to i32
      %i = vbrc %k : i32 -> <256xi32>
      %m = create_mask %c256 : index -> <256xpred>
      %v = vgather %x, %i, %m : *f32, <256xi32>, <256xpred> -> <256xf32>
      vstore %v, %y[%c0] : <256xf32>, *f32"""
    plan = checked(kernel("%x: *f32, %y: *f32, %n: index", body))
    assert instructions(plan.emit()) == {"vlds": 1, "vsts": 4}


def test_registers_that_nothing_reads_are_not_computed():
    body = """%m = create_mask %c40 : index -> <256xpred>
      %v = vload %x[%c0] : *f32 -> <256xf32>
      %e = vexp %v : <256xf32> -> <256xf32>
      vstore %e, %y[%c0], %m : <256xf32>, *f32, <256xpred>"""
    plan = checked(kernel("%x: *f32, %y: *f32", body))
    found = instructions(plan.emit())
    assert (found["vlds"], found["vexp"], found["vsts"] + found["vstus"]) == (1, 1, 1)


def test_the_maximum_of_equal_registers_is_not_taken():
    body = """%v = vbrc %s : f32 -> <256xf32>
      %m = create_mask %c256 : index -> <256xpred>
      %r = vcmax %v, %m : <256xf32>, <256xpred> -> <1xf32>
      return %r : <1xf32>"""
    assert "vmax" not in instructions(checked(kernel("%s: f32", body, "<1xf32>")).emit())


def test_one_lane_of_an_interleave_selected_by_constant_indices():
    body = """%k = arith.constant 5 : i16
      %i = vbrc %k : i16 -> <128xi16>
      %m = create_mask %c9 : index -> <128xpred>
      %lo, %hi = vintlv %a, %a, %m : <128xf16>, <128xf16>, <128xpred> -> <128xf16>, <128xf16>
      %r = vselr %hi, %i : <128xf16>, <128xi16> -> <128xf16>
      %j = vbrc %n : i16 -> <128xi16>
      %in = vand %j, %i : <128xi16>, <128xi16> -> <128xi16>
      %s = vselr %a, %in : <128xf16>, <128xi16> -> <128xf16>
      return %r, %s : <128xf16>, <128xf16>"""
    plan = checked(kernel("%a: <128xf16>, %n: i16", body, "<128xf16>, <128xf16>"))
    assert plan.status == "optimal"


@pytest.mark.parametrize("forbidden", ["vintlv", "vstsx2", "vlds", "vselr", "UNPK_B16"])
def test_a_forbidden_instruction_is_worked_around(forbidden):
    text = checked(widen(), forbid=[forbidden, "vldsx2"]).emit()
    assert f"pto.{forbidden} " not in text
    assert f'"{forbidden}"' not in text


def test_what_the_hardware_lacks_is_named():
    body = "%e = vexp %a : <64xbf16> -> <64xbf16>\n return %e : <64xbf16>"
    with pytest.raises(planner.NoPlanError, match="%e: A5 has no exp on bf16"):
        planner.plan(kernel("%a: <64xbf16>", body, "<64xbf16>"))
    with pytest.raises(planner.NoPlanError, match=r"vexp of %e with --forbid vexp"):
        planner.plan(widen(), forbid=["vexp"])


def test_an_unknown_op_on_a_vector_is_refused_at_its_line():
    with pytest.raises(planner.InputError, match=r"no rule for my\.op") as raised:
        planner.plan(kernel("%a: <64xf32>", '"my.op"(%a) : (<64xf32>) -> ()'))
    assert raised.value.location.line_text.startswith('"my.op"')


def test_rounding_h_is_emitted_with_a_warning():
    body = """%q = vcvt %a {rounding = "H", saturate = "SAT"} : <64xf32> -> <64xf8E4M3FN>
      return %q : <64xf8E4M3FN>"""
    plan = checked(kernel("%a: <64xf32>", body, "<64xf8E4M3FN>"))
    assert 'rnd = "H"' in plan.emit()
    assert "simulated as R" in plan.warnings[0].message


def test_a_call_in_a_scope_is_replaced_by_the_callee():
    callee = """func.func private @twice(%v: <64xf32>) -> <64xf32> {
      %r = vadd %v, %v : <64xf32>, <64xf32> -> <64xf32>
      return %r : <64xf32>
    }"""
    body = """pto.vecscope {
      %v = vload %x[%c0] : *f32 -> <64xf32>
      %a = func.call @twice(%v) : (<64xf32>) -> <64xf32>
      %r = func.call @twice(%a) : (<64xf32>) -> <64xf32>
      vstore %r, %x[%c64] : <64xf32>, *f32
    }"""
    text = checked(kernel("%x: *f32", body, before=callee)).emit()
    assert "@twice" not in text
    assert instructions(text)["vadd"] == 2


def test_no_register_crosses_a_flag_where_there_is_no_scope():
    copy = """%v{0} = vload %x[%c0] : *f32 -> <64xf32>
      vstore %v{0}, %y[%c0] : <64xf32>, *f32\n"""
    flag = 'pto.set_flag["PIPE_V", "PIPE_MTE3", "EVENT_ID0"]\n'
    text = planner.plan(kernel("%x: *f32, %y: *f32", copy.format(0) + flag + copy.format(1))).emit()
    assert [side.count("pto.pset") for side in text.split(flag)] == [1, 1]


def test_a_pickled_plan_emits_the_same_text():
    plan = planner.plan(widen())
    assert pickle.loads(pickle.dumps(plan)).emit() == plan.emit()


def test_aliases_of_vmi_types_leave_with_their_users():
    aliases = "#d2 = #pto.vmi.layout<deinterleaved = 2>\n!v = <128xf32, #d2>\n!p = *f32"
    text = checked(kernel("%a: !v, %y: !p", "vstore %a, %y[%c0] : !v, !p", before=aliases)).emit()
    assert "pto.vmi" not in text
    assert "!p = " in text


def test_an_external_function_cannot_take_vectors():
    source = kernel("%a: <64xf32>", "", before="func.func private @outside(<64xf32>)")
    with pytest.raises(planner.InputError, match="no body"):
        planner.plan(source)


def test_a_broadcast_is_labelled_by_its_distinct_elements():
    body = """%s = vload %x[%c0], %c3 {dist_mode = "brc", group = 8} : *f16 -> <256xf16>
      vstore %s, %y[%c0] : <256xf16>, *f16"""
    plan = checked(kernel("%x: *f16, %y: *f16", body), forbid=["vgather2", "vselr"])
    assert layouts(plan)["s"] == "8 distinct: repeated = 128"
