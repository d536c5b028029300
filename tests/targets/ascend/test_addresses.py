"""An aligned instruction is emitted exactly where its alignment is proved."""

import pytest

import planner
from planner.targets.ascend.hardware.machine import UB_BYTES
from tests.targets.ascend.kernels import checked, in_loop, instructions, kernel

COPY = """%v = vload {x}[{at}] : *f32 -> <64xf32>
          vstore %v, %y[%c0] : <64xf32>, *f32"""
TILE = "!pto.tile_buf<vec, 8x64xf32>"


def is_aligned(prelude, at="%at", x="%x", **options):
    source = kernel("%x: *f32, %y: *f32, %n: index, %w: i32", prelude + COPY.format(x=x, at=at))
    return "vldus" not in instructions(checked(source, **options).emit())


@pytest.mark.parametrize(
    ("prelude", "aligned"),
    [
        ("%at = arith.muli %n, %c8 : index\n", True),
        ("%at = arith.muli %n, %c4 : index\n", False),
        ("%m = arith.muli %n, %c8 : index\n %at = arith.addi %m, %c4 : index\n", False),
        ("%at = arith.shli %n, %c3 : index\n", True),
        ("%m = arith.muli %n, %c16 : index\n %at = arith.divui %m, %c2 : index\n", True),
        ("%m = arith.muli %n, %c16 : index\n %at = arith.divui %m, %c4 : index\n", False),
        ("%m = arith.remui %n, %c8 : index\n %at = arith.muli %m, %c24 : index\n", True),
        ("%at = arith.andi %n, %c248 : index\n", True),
        ("%t = arith.cmpi slt, %c0, %c1 : index\n %at = arith.select %t, %c8, %n : index\n", True),
        ("%t = arith.cmpi slt, %n, %c1 : index\n %at = arith.select %t, %c8, %c4 : index\n", False),
        (
            """%k = arith.constant 8 : i32\n %m = arith.muli %w, %k : i32
            %s = builtin.unrealized_conversion_cast %m : i32 to si32
            %u = builtin.unrealized_conversion_cast %s : si32 to i32
            %at = arith.index_cast %u : i32 to index\n""",
            True,
        ),
    ],
)
def test_offsets(prelude, aligned):
    assert is_aligned(prelude) == aligned


@pytest.mark.parametrize(("address", "aligned"), [(4096, True), (4112, False), (None, True)])
def test_a_tile_is_as_aligned_as_its_address(address, aligned):
    placed = "" if address is None else "addr = %a"
    prelude = f"""%a = arith.constant {address or 0} : i64
        %t = pto.alloc_tile {placed} : {TILE}
        %p = pto.tile_buf_addr %t : {TILE} -> *f32\n"""
    source = kernel("%y: *f32", prelude + COPY.format(x="%p", at="%c0"))
    assert ("vldus" not in instructions(planner.plan(source).emit())) == aligned


def test_promises():
    assert is_aligned("", at="%n", assume=["%n % 8 == 0"])
    assert is_aligned("", at="%n", assume=["%n == 64"])
    assert not is_aligned("", at="%n", assume=["%n % 8 == 4"])
    assert is_aligned("", at="%n", assume_aligned=True)
    assert not is_aligned("", at="%c4", assume_aligned=True)


@pytest.mark.parametrize(("step", "aligned"), [(64, True), (68, False)])
def test_a_carried_pointer(step, aligned):
    body = f"""%end = scf.for %i = %c0 to %c4 step %c1 iter_args(%p = %x) -> (*f32) {{
      {COPY.format(x="%p", at="%c0")}
      %q = pto.addptr %p, %c{step} : *f32 -> *f32
      scf.yield %q : *f32
    }}"""
    plan = checked(kernel("%x: *f32, %y: *f32", body), assume_aligned=True)
    assert ("vldus" not in instructions(plan.emit())) == aligned


def test_a_private_function_gets_its_callers_alignment():
    callee = f"func.func private @f(%x: *f32, %y: *f32, %z: index) {{\n{COPY}\nreturn\n}}"
    callee = callee.replace("{x}", "%x")
    callee = callee.replace("{at}", "%z").replace("%c0", "%z")
    body = """%p = pto.addptr %x, %c1 : *f32 -> *f32
      func.call @f(%p, %y, %c0) : (*f32, *f32, index) -> ()"""
    found = instructions(checked(kernel("%x: *f32, %y: *f32", body, before=callee)).emit())
    assert found == {"vldas": 1, "vldus": 1, "vsts": 1}


def test_nothing_is_read_past_the_end_of_ub():
    body = """%a = arith.constant 262080 : i64
      %p = pto.castptr %a : i64 -> *f32
      %v = vload %p[%c0] : *f32 -> <16xf32>
      vstore %v, %y[%c0] : <16xf32>, *f32"""
    source = kernel("%y: *f32", body)
    checked(source)  # BRC_BLK reads only one block, so it may serve.
    assert "vlds" not in instructions(checked(source, forbid=["BRC_BLK"]).emit())
    with pytest.raises(planner.NoPlanError, match=r"%v.*UB"):
        planner.plan(kernel("%y: *f32", body.replace("262080", "262144")))


def masked_loads(start, trips, element="f32", lanes=128):
    """Of `%n` elements in all, from a fixed address; or from an argument, if `start` is None."""
    vector, mask = f"<{lanes}x{element}>", f"<{lanes}xpred>"
    fixed = f"%a = arith.constant {start} : i64\n%x = pto.castptr %a : i64 -> *{element}"
    body = f"""{"" if start is None else fixed}
      scf.for %i = %c0 to %c{trips * lanes} step %c{lanes} {{
        %left = arith.subi %n, %i : index
        %m = create_mask %left : index -> {mask}
        %old = vload %y[%i] : *{element} -> {vector}
        %v = "pto.vmi.masked_load"(%x, %i, %m, %old)
          : (*{element}, index, {mask}, {vector}) -> {vector}
        vstore %v, %y[%i] : {vector}, *{element}
      }}"""
    return kernel(f"%y: *{element}, %n: index" + f", %x: *{element}" * (start is None), body)


@pytest.mark.parametrize(("element", "size"), [("f32", 4), ("f16", 2), ("ui8", 1)])
@pytest.mark.parametrize("count", [16, 19, 160])
def test_inactive_lanes_are_not_read_past_the_end_of_ub(element, size, count):
    """The last of `count` elements is the last of UB, and the third trip is wholly outside it."""
    source = masked_loads(UB_BYTES - count * size, 3, element)
    plan = checked(source, assume=[f"%n == {count}"], effort="quick")
    assert "vgather2" in instructions(plan.emit())
    assert any("inactive lanes" in each.reason for each in plan._basis.proposal.rejections)


def test_inactive_lanes_are_not_read_on_a_trip_that_passes_the_end_of_ub():
    plan = checked(masked_loads(UB_BYTES - 40_000, 90), assume=["%n == 10000"], effort="quick")
    assert "vgather2" in instructions(plan.emit())


@pytest.mark.parametrize("start", [None, 0, UB_BYTES - 1024])
def test_a_masked_load_that_stays_in_ub_takes_whole_registers(start):
    plan = checked(masked_loads(start, 2), effort="quick")
    assert "vgather2" not in instructions(plan.emit())
    assert not plan.warnings


STREAMED = """scf.for %i = %c0 to %n step %c1 {{
  %row = arith.muli %i, %c{step} : index
  %at = arith.addi %row, %off : index
  %v = vload %x[%at] : *f16 -> <256xf16>
  vstore %v, %y[%at] : <256xf16>, *f16
  {barrier}
}}"""


@pytest.mark.parametrize(
    ("step", "barrier", "carried"),
    [(256, "", True), (512, "", False), (256, 'pto.mem_bar "VST_VLD"', False)],
)
def test_a_loop_carries_streams_that_run_on(step, barrier, carried):
    body = STREAMED.format(step=step, barrier=barrier)
    text = checked(kernel("%x: *f16, %y: *f16, %n: index, %off: index", body)).emit()
    assert in_loop(text) == {"vldus": 2, "vstus": 2} | ({} if carried else {"vldas": 1, "vstas": 1})


@pytest.mark.parametrize(("written", "hoisted"), [("%y[%i]", True), ("%x[%i]", False)])
def test_a_load_leaves_a_loop_only_if_nothing_there_may_overwrite_it(written, hoisted):
    body = f"""scf.for %i = %c0 to %c512 step %c64 {{
      %v = vload %x[%c64] : *f32 -> <64xf32>
      %w = vexp %v : <64xf32> -> <64xf32>
      vstore %w, {written} : <64xf32>, *f32
    }}"""
    assert ("vlds" not in in_loop(checked(kernel("%x: *f32, %y: *f32", body)).emit())) == hoisted


@pytest.mark.parametrize(("written", "loads"), [("%x[%c64]", 1), ("%x[%c32]", 2)])
def test_a_load_is_repeated_only_after_a_store_that_may_overlap(written, loads):
    body = f"""%a = vload %x[%c0] : *f32 -> <64xf32>
      vstore %a, {written} : <64xf32>, *f32
      %b = vload %x[%c0] : *f32 -> <64xf32>
      vstore %b, %y[%c0] : <64xf32>, *f32"""
    assert instructions(checked(kernel("%x: *f32, %y: *f32", body)).emit())["vlds"] == loads
