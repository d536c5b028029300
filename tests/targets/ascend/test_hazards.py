"""The relatives of the kernels in `wrong_code/`: what may move, alias, wrap or be merged."""

import re

import numpy as np
import pytest

import planner
from planner.errors import InputError
from tests.targets.ascend.kernels import (
    checked,
    in_loop,
    instructions,
    kernel,
    made,
    reshaped,
    under_both_tables,
)

V = "!pto.vmi.vreg<64xf32>"
VEC = "#pto.address_space<vec>"
DOUBLING = """
scf.for %i = %c0 to %c3 step %c1 {
  BETWEEN
  %v = vload %x[%c0] : *f32 -> <64xf32>
  %w = vadd %v, %v : <64xf32>, <64xf32> -> <64xf32>
  vstore %w, %y[%c0] : <64xf32>, *f32
}"""
CALLEE = f"""func.func @double(%x: *f32, %y: *f32) {{
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%c3 = arith.constant 3 : index
{DOUBLING.replace("BETWEEN", "")}
return
}}
func.func @through(%x: *f32, %y: *f32) {{
func.call @double(%x, %y) : (*f32, *f32) -> ()
return
}}"""


def outputs(plan, *arguments):
    inputs = {f"arg{n}": np.asarray(argument) for n, argument in enumerate(arguments)}
    return planner.run(planner.loads(plan.emit()), inputs, function="k").outputs


def is_hoisted(between="", before="", **options):
    source = kernel("%x: *f32, %y: *f32", DOUBLING.replace("BETWEEN", between), before=before)
    text = planner.plan(source, **options).emit()
    return text.index("pto.vlds") < text.index("scf.for")


@pytest.mark.parametrize(
    "between",
    [
        'pto.get_buf "PIPE_V", 0, 0',
        'pto.rls_buf "PIPE_V", 0, 0',
        'pto.wait_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID0"]',
        'pto.mem_bar "VST_VLD"',
        '"pto.get_something_new"() : () -> ()',
        '"arith.something_new"() : () -> ()',
        "func.call @outside() : () -> ()",
    ],
)
@under_both_tables
def test_no_load_passes_an_op_that_is_not_known_to_be_harmless(between, costs):
    assert not is_hoisted(between, before="func.func private @outside()", costs=costs)


@under_both_tables
def test_a_load_leaves_its_loop_unless_arguments_may_alias(costs):
    assert is_hoisted("%block = pto.get_block_idx", costs=costs)
    assert not is_hoisted(may_alias=True, costs=costs)


@pytest.mark.parametrize(
    ("making", "callee"),
    [
        ("%p = pto.addptr %a, %c0 : *f32 -> *f32", "double"),
        ("%p = pto.addptr %a, %c0 : *f32 -> *f32", "through"),
        ("%h = pto.castptr %a : *f32 -> *f16\n%p = pto.castptr %h : *f16 -> *f32", "double"),
        ("%p = arith.select %yes, %a, %b : *f32", "through"),
        (
            "%p = scf.for %j = %c0 to %c1 step %c1 iter_args(%q = %b) -> (*f32) {\n"
            "scf.yield %a : *f32\n}",
            "double",
        ),
    ],
)
@under_both_tables
def test_a_buffer_is_followed_into_both_arguments(making, callee, costs):
    body = f"{making}\nfunc.call @{callee}(%a, %p) : (*f32, *f32) -> ()"
    plan = planner.plan(kernel("%a: *f32, %b: *f32, %yes: i1", body, before=CALLEE), costs=costs)
    ones = np.ones(64, np.float32)
    assert outputs(plan, ones, ones, True)["arg0"].tolist() == [8] * 64


@pytest.mark.parametrize(("second", "are_apart"), [("%a", False), ("%b", True)])
@under_both_tables
def test_a_buffer_is_followed_through_an_integer(second, are_apart, costs):
    body = f"""%n = pto.castptr {second} : *f32 -> i64
      %p = pto.castptr %n : i64 -> *f32
      func.call @through(%a, %p) : (*f32, *f32) -> ()"""
    text = planner.plan(kernel("%a: *f32, %b: *f32", body, before=CALLEE), costs=costs).emit()
    assert (text.index("pto.vlds") < text.index("scf.for")) == are_apart


def test_callers_of_callers_are_left_out_with_one_function():
    body = "func.call @double(%a, %b) : (*f32, *f32) -> ()"
    outer = f"{CALLEE}\nfunc.func @outer(%x: *f32) {{\n"
    outer += "func.call @through(%x, %x) : (*f32, *f32) -> ()\nreturn\n}"
    text = planner.plan(kernel("%a: *f32, %b: *f32", body, before=outer), function="k").emit()
    assert re.findall(r"func\.func\s+@(\w+)", text) == ["double", "k"]


def copy_from(memref):
    body = f"%v = vload %x[%c0] : {memref} -> {V}\nvstore %v, %y[%c0] : {V}, *f32"
    return kernel(f"%x: {memref}, %y: *f32", body, before=f"#ub = {VEC}")


@pytest.mark.parametrize(
    ("layout", "load"),
    [
        (f"64xf32, strided<[1], offset: 8>, {VEC}", "vlds"),
        (f"64xf32, strided<[1], offset: 3>, {VEC}", "vldus"),
        (f"64xf32, strided<[1], offset: ?>, {VEC}", "vldus"),
        (f"8x8xf32, strided<[8, 1]>, {VEC}", "vlds"),
        ("64xf32, #ub", "vlds"),
    ],
)
def test_a_memrefs_offset_counts_towards_its_alignment(layout, load):
    assert load in instructions(planner.plan(copy_from(f"memref<{layout}>")).emit())


@pytest.mark.parametrize(
    "layout",
    ["64xf32, strided<[?]>", "8x8xf32, strided<[16, 1]>", "64xf32, affine_map<(i) -> (i * 2)>"],
)
def test_a_memref_with_gaps_is_refused(layout):
    with pytest.raises(InputError, match="consecutive"):
        planner.plan(copy_from(f"memref<{layout}, {VEC}>"))


@pytest.mark.parametrize("element", ["ui8", "f8E4M3FN", "f16", "f32"])
@pytest.mark.parametrize("lanes", [1, 8, 64, 256])
def test_any_unaligned_copy_has_a_plan_in_a_branch_in_a_loop(element, lanes):
    body = f"""scf.for %i = %c0 to %c2 step %c1 {{
      %first = arith.cmpi eq, %i, %c0 : index
      scf.if %first {{
        %v = vload %x[%n] : *{element} -> <{lanes}x{element}>
        vstore %v, %y[%n] : <{lanes}x{element}>, *{element}
      }}
    }}"""
    plan = planner.plan(kernel(f"%x: *{element}, %y: *{element}, %n: index", body))
    dtype = {"f16": np.float16, "f32": np.float32}.get(element, np.uint8)
    x = (np.arange(320) % 100 + 1).astype(dtype)
    expected = [0] * 3 + x[3 : 3 + lanes].tolist() + [0] * (317 - lanes)
    assert outputs(plan, x, np.zeros_like(x), 3)["arg1"].tolist() == expected


@pytest.mark.parametrize(("offset", "store"), [("%c0", "vscatter"), ("%at", "vstur")])
def test_a_squeeze_that_could_leave_its_loop_is_not_used(offset, store):
    body = f"""pto.vecscope {{
      %m = create_mask %n : index -> <64xpred>
      scf.for %i = %c0 to %c2 step %c1 {{
        %at = arith.muli %i, %c64 : index
        %v = vload %x[{offset}] : *f32 -> <64xf32>
        pto.vmi.compress_store %v, %y[%at], %m : <64xf32>, *f32, <64xpred>
      }}
    }}"""
    assert store in in_loop(checked(kernel("%x: *f32, %y: *f32, %n: index", body)).emit())


def test_equal_registers_of_one_compress_store_are_each_squeezed():
    body = """pto.vecscope {
      %v = vbrc %s : f32 -> <128xf32>
      %m = create_group_mask %n {num_groups = 2, group_size = 64} : index -> <128xpred>
      pto.vmi.compress_store %v, %y[%c0], %m : <128xf32>, *f32, <128xpred>
    }"""
    plan = planner.plan(kernel("%y: *f32, %s: f32, %n: index", body))
    assert instructions(plan.emit())["vsqz"] == 2
    out = outputs(plan, np.zeros(128, np.float32), np.float32(7), 3)["arg0"]
    assert out.tolist() == [7] * 6 + [0] * 122


@pytest.mark.parametrize(
    ("barrier", "may_alias", "is_copied"),
    [("", False, True), ("", True, False), ('pto.mem_bar "VLD_VST"', True, True)],
)
def test_a_load_is_copied_only_where_no_store_races_with_it(barrier, may_alias, is_copied):
    body = f"""
      %v = vload %x[%c0] : *f16 -> <128xf16>
      %s = vmul %v, %v : <128xf16>, <128xf16> -> <128xf16>
      %d = vadd %s, %v : <128xf16>, <128xf16> -> <128xf16>
      {barrier}
      vstore %d, %y[%c0] : <128xf16>, *f16
      %w = vcvt %v : <128xf16> -> <128xf32>
      %m = create_mask %n : index -> <128xpred>
      vstore %w, %wide[%c0], %m : <128xf32>, *f32, <128xpred>"""
    source = kernel("%x: *f16, %y: *f16, %wide: *f32, %n: index", body)
    plan = planner.plan(source, may_alias=may_alias, surcharge={"vintlv": 9, "vzunpack": 9})
    assert (instructions(plan.emit())["vlds"] > 2) == is_copied


@pytest.mark.parametrize(
    ("change", "is_read_again", "barriers"),
    [
        ("vmul %v, %v, %m : <128xf32>, <128xf32>, <128xpred>", True, 1),
        ("vmul %v, %v, %m : <128xf32>, <128xf32>, <128xpred>", False, 0),
        ("vsel %m, %v, %ones : <128xpred>, <128xf32>, <128xf32>", True, 1),
        ("vsel %m, %v, %square : <128xpred>, <128xf32>, <128xf32>", True, 0),
    ],
)
def test_lanes_that_a_constant_mask_turns_off_wait_at_a_barrier(change, is_read_again, barriers):
    """The second register of the store is a constant, so no data makes it wait for its load."""
    body = f"""
      %one = arith.constant 1.0 : f32
      %ones = vbrc %one : f32 -> <128xf32>
      %m = create_mask %c64 : index -> <128xpred>
      %v = vload %x[%c0] : *f32 -> <128xf32>
      %square = vmul %v, %v : <128xf32>, <128xf32> -> <128xf32>
      %new = {change} -> <128xf32>
      vstore %new, %x[%c0] : <128xf32>, *f32
      {"vstore %v, %old[%c0] : <128xf32>, *f32" if is_read_again else ""}"""
    plan = checked(kernel("%x: *f32, %old: *f32", body))
    assert plan.emit().count('mem_bar "VLD_VST"') == barriers


@pytest.mark.parametrize(
    ("promise", "change", "barriers"),
    [
        ("%n <= 64", "vsel %m, %v, %ones : <128xpred>, <128xf32>, <128xf32>", 1),
        ("%n >= 64", "vsel %m, %ones, %v : <128xpred>, <128xf32>, <128xf32>", 1),
        ("%n <= 64", "vadd %v, %v, %m : <128xf32>, <128xf32>, <128xpred>", 1),
        ("%n <= 64", "vsel %m, %ones, %v : <128xpred>, <128xf32>, <128xf32>", 0),
        ("%n <= 128", "vsel %m, %v, %ones : <128xpred>, <128xf32>, <128xf32>", 0),
    ],
)
def test_so_do_lanes_that_the_range_of_a_count_decides(promise, change, barriers):
    body = f"""
      %one = arith.constant 1.0 : f32
      %ones = vbrc %one : f32 -> <128xf32>
      %m = create_mask %n : index -> <128xpred>
      %v = vload %x[%c0] : *f32 -> <128xf32>
      %new = {change} -> <128xf32>
      vstore %new, %x[%c0] : <128xf32>, *f32
      vstore %v, %old[%c0] : <128xf32>, *f32"""
    plan = checked(kernel("%x: *f32, %old: *f32, %n: index", body), assume=[promise])
    assert plan.emit().count('mem_bar "VLD_VST"') == barriers


def test_indices_wrap_before_they_are_added_to_the_pointer():
    body = """
      %half = arith.constant -2147483648 : i32
      %ramp = vci %half : i32 -> <64xi32>
      %all = create_mask %c64 : index -> <64xpred>
      %at = vadds %ramp, %s, %all : <64xi32>, i32, <64xpred> -> <64xi32>
      %v = vgather %x, %at, %all : *f32, <64xi32>, <64xpred> -> <64xf32>
      vstore %v, %y[%c0] : <64xf32>, *f32"""
    plan = planner.plan(kernel("%x: *f32, %y: *f32, %s: i32", body))
    x = np.arange(160, dtype=np.float32)
    assert outputs(plan, x, x[:64] * 0, np.int32(5 - 2**31))["arg1"].tolist() == x[5:69].tolist()


@pytest.mark.parametrize(
    "line",
    [
        "vexpdif %h, %h : <64xf16>, <64xf16> -> <64xf16>",
        "vexpdif %f, %h : <64xf32>, <64xf16> -> <64xf32>",
        "pto.vmi.extsi %h : <64xf16> -> <64xf32>",
        "pto.vmi.fptosi %f : <64xf32> -> <64xf16>",
    ],
)
def test_types_that_an_op_cannot_have_are_an_error(line):
    with pytest.raises(InputError, match=r"mixes|gives f32|cannot convert"):
        planner.plan(kernel("%h: <64xf16>, %f: <64xf32>", f"%r = {line}"))


def test_a_store_that_waited_only_through_an_ignored_mask_gets_a_barrier():
    body = """%all = create_mask %c64 : index -> <64xpred>
    %old = vload %x[%c0] : *f32 -> <64xf32>
    vstore %old, %y[%c0] : <64xf32>, *f32
    %m = vcmp %old, %old, %all {cmp = "oeq"} : <64xf32>, <64xf32>, <64xpred> -> <64xpred>
    %new = vload %y[%c64] : *f32 -> <64xf32>
    %low, %high = vintlv %new, %new, %m : <64xf32>, <64xf32>, <64xpred> -> <64xf32>, <64xf32>
    vstore %low, %x[%c0] : <64xf32>, *f32"""
    assert 'mem_bar "VLD_VST"' in checked(kernel("%x: *f32, %y: *f32", body)).emit()


@pytest.mark.parametrize(("target", "names"), [("%x[%c0]", []), ("%x[%c64]", ["known-bits"])])
def test_no_reshaping_frees_a_store_from_the_load_of_its_bytes(target, names):
    body = f"""%old = vload %x[%c0] : *i32 -> <64xi32>
    vstore %old, %y[%c0] : <64xi32>, *i32
    %zero = arith.constant 0 : i32
    %zeros = vbrc %zero : i32 -> <64xi32>
    %new = vand %old, %zeros : <64xi32>, <64xi32> -> <64xi32>
    vstore %new, {target} : <64xi32>, *i32"""
    assert made(reshaped(kernel("%x: *i32, %y: *i32", body), "known-bits")) == names


@pytest.mark.parametrize("callee", ["@copy", "@through"])
@pytest.mark.parametrize("in_a_loop", [False, True])
def test_no_stream_stands_in_a_call_that_is_inlined_into_a_loop(callee, in_a_loop):
    signature = "(%x: *f32, %y: *f32, %at: index)"
    callees = f"""func.func private @copy{signature} {{
      %v = vload %x[%at] : *f32 -> <64xf32>
      vstore %v, %y[%at] : <64xf32>, *f32
      return
    }}
    func.func private @through{signature} {{
      func.call @copy(%x, %y, %at) : (*f32, *f32, index) -> ()
      return
    }}"""
    call = f"func.call {callee}(%x, %y, %at) : (*f32, *f32, index) -> ()"
    body = f"scf.for %i = %c0 to %c2 step %c1 {{\n{call}\n}}" if in_a_loop else call
    source = kernel(signature[1:-1], f"pto.vecscope {{\n{body}\n}}", before=callees)
    assert ("vldus" in checked(source, function="k").emit()) != in_a_loop


@pytest.mark.parametrize("branches", [False, True])
def test_no_stream_is_hoisted_into_a_branch_in_a_loop(branches):
    inner = """scf.for %j = %c0 to %c1024 step %c64 {
      %a = vload %x[%row] : *f32 -> <64xf32>
      vstore %a, %y[%j] : <64xf32>, *f32
    }"""
    inner = f"scf.if %taken {{\n{inner}\n}}" if branches else inner
    body = f"""pto.vecscope {{
      scf.for %i = %c0 to %c4 step %c1 {{
        %row = arith.muli %i, %c3 : index
        {inner}
        pto.mem_bar "VV_ALL"
      }}
    }}"""
    text = checked(kernel("%x: *f32, %y: *f32, %taken: i1", body), effort="quick").emit()
    assert ("vldus" in text[: text.rindex("scf.for")]) != branches
