"""The alternatives that the ports do not favour, or that only a neighbour would ask for, exist."""

import re

import pytest

from tests.targets.ascend.kernels import checked, in_loop, instructions, kernel, layouts

GROUP_SCALE = """
%all = create_mask %c256 : index -> <256xpred>
scf.for %at = %c0 to %c4096 step %c256 {
  %x = vload %in[%at] : *f32 -> <256xf32>
  %size = vabs %x : <256xf32> -> <256xf32>
  %top = vcmax %size, %all {group = 8} : <256xf32>, <256xpred> -> <8xf32>
  %wide = vbrc %top {group = 8} : <8xf32> -> <256xf32>
  %y = vdiv %x, %wide : <256xf32>, <256xf32> -> <256xf32>
  vstore %y, %out[%at] : <256xf32>, *f32
}"""


def test_blocks_are_dealt_out_around_a_group_reduction():
    plan = checked(kernel("%in: *f32, %out: *f32", GROUP_SCALE))
    assert layouts(plan)["size"] == "block_deinterleaved = 4"
    assert not in_loop(plan.emit())["vdintlv"]


@pytest.mark.parametrize(("banned", "other"), [("vintlv", "vselr"), ("vselr", "vintlv")])
def test_a_group_is_broadcast_by_interleaves_or_by_one_selection(banned, other):
    source = kernel("%in: *f32, %out: *f32", GROUP_SCALE)
    plan = checked(source, pin={"size": "bd4"}, forbid=[banned], effort="quick")
    assert in_loop(plan.emit())[other] == {"vselr": 1, "vintlv": 3}[other]


@pytest.mark.parametrize(("banned", "other"), [("vstas", "vsts"), ("vsts", "vstus")])
def test_an_aligned_tail_is_stored_under_a_mask_or_by_a_stream(banned, other):
    body = """%m = create_mask %n : index -> <64xpred>
    %v = vload %x[%c0] : *f32 -> <64xf32>
    vstore %v, %y[%c0], %m : <64xf32>, *f32, <64xpred>"""
    plan = checked(kernel("%x: *f32, %y: *f32, %n: index", body), forbid=[banned])
    assert instructions(plan.emit())[other] == 1


ROW = "%row = arith.muli %i, %c512 : index\n"


@pytest.mark.parametrize(
    ("address", "load", "divides"),
    [
        (ROW, "%src[%row]", False),
        (ROW + "%at = arith.addi %row, %c256 : index", "%src[%at]", False),
        (ROW + "%at = arith.subi %c4096, %row : index", "%src[%at]", False),
        (ROW + "%p = pto.addptr %src, %row : *f16 -> *f16", "%p[%c256]", False),
        ("%at = arith.shli %i, %c8 : index", "%src[%at]", True),
    ],
)
def test_a_base_is_cast_before_its_loop(address, load, divides):
    body = f"""%all = create_mask %c256 : index -> <256xpred>
    scf.for %i = %c0 to %c4 step %c1 {{
      {address}
      %to = arith.muli %i, %c8 : index
      %h = vload {load} : *f16 -> <256xf16>
      %x = vcvt %h : <256xf16> -> <256xf32>
      %m = vcmax %x, %all {{group = 8}} : <256xf32>, <256xpred> -> <8xf32>
      vstore %m, %dst[%to], %c1 {{group = 8}} : <8xf32>, *f32
    }}"""
    text = checked(kernel("%src: *f16, %dst: *f32", body), forbid=["DINTLV_B16"]).emit()
    before, inside = text.split("scf.for")
    (base,) = re.findall(r'vldsx2 (%\w+)\[.*"DINTLV_B32"', inside)
    assert f"{base} = pto.castptr %src" in before and "castptr" not in inside
    assert ("arith.divsi" in inside) == divides
