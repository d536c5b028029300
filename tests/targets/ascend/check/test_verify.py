"""`verify` on hand-written VPTO: sound code passes, and each planted fault is caught."""

import numpy as np
import pytest

import planner
from planner.errors import DeviceFaultError, MismatchError, NotCheckedError
from planner.limits import Limits
from tests.targets.ascend.check.programs import expand, function, verify

F, H = "V<64xf32>", "V<128xf16>"


# Widens 128 lanes, doubles the first %n and zeroes the rest, narrows them and stores 100.
ARGUMENTS = "%in: P<f16>, %out: P<f16>, %n: i32"
SOURCE = """%m, %rest = pto.vmi.plt %n : i32 -> K<128>, i32
    %x = pto.vmi.vload %in[%c0] : P<f16> -> L<128xf16>
    %w = pto.vmi.vcvt %x : L<128xf16> -> L<128xf32>
    %d = pto.vmi.vadd %w, %w, %m : L<128xf32>, L<128xf32>, K<128> -> L<128xf32>
    %y = pto.vmi.vcvt %d {saturate = "SAT"} : L<128xf32> -> L<128xf16>
    %head = pto.vmi.create_mask %c100 : index -> K<128>
    pto.vmi.vstore %y, %out[%c0], %head : L<128xf16>, P<f16>, K<128>"""
EMITTED = f"""%count = arith.maxsi %n, %c0_i32 : i32
    %m, %rest = pto.plt_b16 %count : i32 -> M16, i32
    %x = pto.vlds %in[%c0] : P<f16> -> {H}
    %e = pto.vcvt %x, %m {{part = "EVEN"}} : {H}, M16 -> {F}
    %o = pto.vcvt %x, %m {{part = "ODD"}} : {H}, M16 -> {F}
    %de = pto.vadd %e, %e, %all32 : {F}, {F}, M32 -> {F}
    %do = pto.vadd %o, %o, %all32 : {F}, {F}, M32 -> {F}
    %ye = pto.vcvt %de, %all32 {{part = "EVEN", rnd = "R", sat = "SAT"}} : {F}, M32 -> {H}
    %yo = pto.vcvt %do, %all32 {{part = "ODD", rnd = "R", sat = "SAT"}} : {F}, M32 -> {H}
    %y = pto.vor %ye, %yo, %all16 : {H}, {H}, M16 -> {H}
    %head, %left = pto.plt_b16 %c100_i32 : i32 -> M16, i32
    pto.vsts %y, %out[%c0], %head : {H}, P<f16>, M16"""


def test_sound_code_passes():
    result = verify(ARGUMENTS, SOURCE, EMITTED)
    assert result.runs["f"] >= 6 and not result.warnings


@pytest.mark.parametrize(
    ("right", "wrong", "reason"),
    [
        ('%m {part = "ODD"}', '%m {part = "EVEN"}', r"%out, element 1, is .*vsts at emitted:\d+"),
        ('%m {part = "ODD"}', '%all16 {part = "ODD"}', "where the source gives 0 "),
        ("%c100_i32", "%c101_i32", "%out, element 100, is overwritten by pto.vsts"),
        ("%c100_i32", "%c99_i32", "%out, element 99, is never written"),
        ('"ODD", rnd = "R", sat = "SAT"', '"ODD", rnd = "R", sat = "NOSAT"', "is (nan|-?inf)"),
        ("arith.maxsi %n, %c0_i32", "arith.andi %n, %c2147483646_i32", "%out"),
        ("vlds %in[%c0]", "vlds %in[%c128]", "is an undefined lane"),
        ("%y, %out[%c0]", "%y, %in[%c0]", "is never written|is overwritten"),
    ],
    ids=["part", "mask", "too long", "too short", "sat", "odd count", "over-read", "buffer"],
)
def test_a_planted_fault_is_caught(right, wrong, reason):
    assert right in EMITTED
    with pytest.raises(MismatchError, match=reason) as caught:
        verify(ARGUMENTS, SOURCE, EMITTED.replace(right, wrong))
    assert "%n = " in caught.value.hint


def test_given_inputs_are_the_ones_checked():
    dropped = EMITTED.replace("%x, %m", "%x, %all16")
    assert verify(ARGUMENTS, SOURCE, dropped, inputs={"arg2": np.int32(100)}).runs
    assert verify(ARGUMENTS, SOURCE, dropped, assume=["%n >= 100"]).runs
    data = np.ones(128, np.float16)
    with pytest.raises(MismatchError, match=r"element 99, is 2 "):
        verify(ARGUMENTS, SOURCE, dropped, inputs={"arg0": data, "arg2": np.int32(99)})


COPY_ARGUMENTS = "%in: P<f32>, %out: P<f32>, %n: index"
COPY = """%at = arith.addi %n, %c4 : index
    %x = pto.vmi.vload %in[%at] : P<f32> -> L<64xf32>
    pto.vmi.vstore %x, %out[%c0] : L<64xf32>, P<f32>"""
ALIGNED_COPY = f"""%at = arith.addi %n, %c4 : index
    %x = pto.vlds %in[%at] : P<f32> -> {F}
    pto.vsts %x, %out[%c0], %all32 : {F}, P<f32>, M32"""


@pytest.mark.parametrize(
    "promise", [{"assume": ["%n % 8 == 4"]}, {"assume": ["%at % 8 == 0"]}, {"assume_aligned": True}]
)
def test_an_aligned_load_needs_a_promise(promise):
    with pytest.raises(DeviceFaultError, match="507035"):
        verify(COPY_ARGUMENTS, COPY, ALIGNED_COPY)
    assert verify(COPY_ARGUMENTS, COPY, ALIGNED_COPY, **promise).runs


def test_assume_aligned_does_not_excuse_a_certain_trap():
    source, emitted = (text.replace("%n,", "%c0,") for text in (COPY, ALIGNED_COPY))
    with pytest.raises(DeviceFaultError, match="507035"):
        verify(COPY_ARGUMENTS, source, emitted, assume_aligned=True)


def test_a_pointer_is_only_as_aligned_as_it_says():
    arguments = COPY_ARGUMENTS.replace("%out: P<f32>", "%out: P<f32> {planner.alignment = 16}")
    with pytest.raises(DeviceFaultError, match="vsts traps"):
        verify(arguments, COPY, ALIGNED_COPY, assume=["%n == 4"])


def test_buffers_get_the_room_that_the_source_uses():
    assert verify(COPY_ARGUMENTS, COPY, ALIGNED_COPY, assume=["%n == 60004"]).runs
    loop = "scf.for %i = %c0 to %c3 step %c1 {{\n%n = arith.muli %i, %c28000 : index\n{}\n}}"
    source, emitted = (loop.format(text.replace("%c4", "%c8")) for text in (COPY, ALIGNED_COPY))
    assert verify("%in: P<f32>, %out: P<f32>", source, emitted).runs


SUM_ARGUMENTS = "%in: P<f32>, %out: P<f32>"
SUM = """%x = pto.vmi.vload %in[%c0] : P<f32> -> L<128xf32>
    %m = pto.vmi.create_mask %c128 : index -> K<128>
    %e = pto.vmi.vexp %x : L<128xf32> -> L<128xf32>
    %s = pto.vmi.vcadd %e, %m {reassoc} : L<128xf32>, K<128> -> L<1xf32>
    %r = pto.vmi.vsqrt %s : L<1xf32> -> L<1xf32>
    pto.vmi.vstore %r, %out[%c0] : L<1xf32>, P<f32>"""
REORDERED_SUM = f"""%a = pto.vlds %in[%c0] : P<f32> -> {F}
    %b = pto.vlds %in[%c64] : P<f32> -> {F}
    %m, %rest = pto.plt_b32 %c64_i32 : i32 -> M32, i32
    %ea = pto.vexp %a, %m : {F}, M32 -> {F}
    %eb = pto.vexp %b, %all32 : {F}, M32 -> {F}
    %e = pto.vadd %ea, %eb, %all32 : {F}, {F}, M32 -> {F}
    %s = pto.vcadd %e, %all32 : {F}, M32 -> {F}
    %r = pto.vsqrt %s, %all32 : {F}, M32 -> {F}
    pto.vsts %r, %out[%c0], %all32 {{dist = "1PT_B32"}} : {F}, P<f32>, M32"""


def test_a_sum_may_be_reordered_but_not_lose_a_lane():
    pair = function(SUM_ARGUMENTS, SUM), function(SUM_ARGUMENTS, REORDERED_SUM)
    for seed in range(50):  # Find data on which the two orders really differ.
        inputs = {
            "arg0": np.random.default_rng(seed).random(128, np.float32),
            "arg1": np.float32([0]),
        }
        ours, theirs = (planner.run(kernel, inputs).outputs["arg1"] for kernel in pair)
        if ours != theirs:
            break
    assert ours != theirs
    assert verify(SUM_ARGUMENTS, SUM, REORDERED_SUM, inputs=inputs).runs == {"f": 1}
    assert verify(SUM_ARGUMENTS, SUM, REORDERED_SUM).runs
    with pytest.raises(MismatchError, match="where the source gives from"):
        verify(SUM_ARGUMENTS, SUM, REORDERED_SUM.replace("%c64_i32", "%c63_i32"))


def test_other_float_arithmetic_is_exact():
    source = SOURCE.replace("vadd", "vmul")
    emitted = EMITTED.replace("vadd", "vmul")
    assert verify(ARGUMENTS, source, emitted).runs
    with pytest.raises(MismatchError):
        verify(ARGUMENTS, source, emitted.replace('rnd = "R"', 'rnd = "Z"'))


def boundary(layout, body):
    source = function(
        "%x: L<128xf16>",
        f"%r = pto.vmi.vcvt %x : L<128xf16> -> L<128xf32{layout}>",
        f"%r : L<128xf32{layout}>",
    )
    parts = f"""%e = pto.vcvt %x, %all16 {{part = "EVEN"}} : {H}, M16 -> {F}
        %o = pto.vcvt %x, %all16 {{part = "ODD"}} : {H}, M16 -> {F}
        %lo, %hi = pto.vintlv %e, %o : {F}, {F} -> {F}, {F}"""
    return planner.verify(source, emitted=function(f"%x: {H}", parts, body))


def test_a_boundary_is_contiguous_unless_a_layout_is_written():
    assert boundary("", f"%lo, %hi : {F}, {F}").runs
    assert boundary(", #pto.vmi.layout<deinterleaved = 2>", f"%e, %o : {F}, {F}").runs
    with pytest.raises(MismatchError, match=r"result 0, lane 1, .*pto\.vcvt"):
        boundary("", f"%e, %o : {F}, {F}")
    with pytest.raises(MismatchError, match="do not stand for"):
        boundary("", f"%lo : {F}")


def test_the_spare_lanes_of_an_argument_are_undefined():
    source = function(
        "%x: L<48xsi32>, %m: K<48>",
        "%r = pto.vmi.vcmax %x, %m : L<48xsi32>, K<48> -> L<1xsi32>",
        "%r : L<1xsi32>",
    )
    body = """%head, %rest = pto.plt_b32 %c48_i32 : i32 -> M32, i32
        %both = pto.pand %m, %head, %all32 : M32, M32, M32 -> M32
        %r = pto.vcmax %x, MASK : V<64xsi32>, M32 -> V<64xsi32>"""
    sound, careless = (
        function("%x: V<64xsi32>, %m: M32", body.replace("MASK", mask), "%r : V<64xsi32>")
        for mask in ("%both", "%m")
    )
    assert planner.verify(source, emitted=sound).runs
    with pytest.raises(MismatchError, match="an undefined lane"):
        planner.verify(source, emitted=careless)


TILES = """%t = pto.alloc_tile : !pto.tile_buf<vec, 1x256xf32>
    %u = pto.alloc_tile addr = %c1024_i64 : !pto.tile_buf<vec, 1x64xf32>
    %in = pto.tile_buf_addr %t : !pto.tile_buf<vec, 1x256xf32> -> P<f32>
    %out = pto.tile_buf_addr %u : !pto.tile_buf<vec, 1x64xf32> -> P<f32>
    %block = pto.get_block_idx
    %index = arith.index_cast %block : i64 to index
    %n = arith.muli %index, %c64 : index
"""


def test_tiles_hold_data_and_every_block_may_run():
    source, emitted = (TILES + text.replace("%c4", "%c0") for text in (COPY, ALIGNED_COPY))
    assert verify("", source, emitted).runs
    with pytest.raises(MismatchError, match="%u, element 0") as caught:
        verify("", source, emitted.replace("%in[%at]", "%in[%c0]"))
    assert "block" in caught.value.hint


def test_a_source_that_stores_nothing_or_faults_is_not_said_never_to_run():
    source = """%none = pto.vmi.create_mask %c0 : index -> K<64>
        %at = arith.muli %n, %c8192 : index
        %x = pto.vmi.vload %in[%at] : P<f32> -> L<64xf32>
        pto.vmi.vstore %x, %in[%c0], %none : L<64xf32>, P<f32>, K<64>"""
    with pytest.raises(NotCheckedError, match=r"gave nothing on some inputs.*outside UB"):
        verify("%in: P<f32>, %n: index", source, "")


@pytest.mark.parametrize(
    ("before", "reason"),
    [
        ("pto.mystery %n : index", "cannot execute pto.mystery"),
        ("%q = arith.divui %n, %c0 : index", "ran on no inputs tried: arith.divui divides by zero"),
        ("scf.for %i = %c0 to %c1000000 step %c1 { }", "does not end within 300 steps"),
    ],
)
def test_what_cannot_be_checked_is_never_a_success(before, reason):
    kernel = function(COPY_ARGUMENTS, f"{before}\n{COPY}", limits=Limits(steps=300))
    with pytest.raises(NotCheckedError, match=reason) as caught:
        planner.verify(kernel, emitted=kernel)
    assert caught.value.exit_status == 3


def test_a_rare_branch_is_sought_and_an_unreached_one_is_reported():
    def guarded(body, number):
        return f"%rare = arith.cmpi eq, %n, %c{number} : index\nscf.if %rare {{\n{body}\n}}\n"

    with pytest.raises(DeviceFaultError, match="507035"):
        verify(COPY_ARGUMENTS, guarded(COPY, 777), guarded(ALIGNED_COPY, 777))
    never = guarded(COPY, 123456789)
    with pytest.raises(NotCheckedError, match="no input tried reaches"):
        verify(COPY_ARGUMENTS, never, never)
    load, store = verify(COPY_ARGUMENTS, never + COPY, never + COPY).warnings
    assert "vload, so it is unchecked" in load.message and "vstore" in store.message
    dead = never.replace("eq, %n", "eq, %c0")  # No input could do better.
    assert verify(COPY_ARGUMENTS, dead, dead).warnings


def test_a_wholly_undefined_result_is_not_checked():
    shift = "%r = pto.vmi.vshls %x, %c40_i16 : L<64xi32>, i16 -> L<64xi32>"
    kernel = function("%x: L<64xi32>", shift, "%r : L<64xi32>")
    with pytest.raises(NotCheckedError, match="undefined"):
        planner.verify(kernel, emitted=kernel)


def test_a_private_function_is_checked_even_if_its_result_is_dropped():
    source = planner.loads(
        expand("""func.func private @twice(%x: L<128xf32>) -> L<128xf32> {
          %r = pto.vmi.vadd %x, %x : L<128xf32>, L<128xf32> -> L<128xf32>
          return %r : L<128xf32>
        }
        func.func @caller(%h: L<128xf16>) {
          %x = pto.vmi.vcvt %h : L<128xf16> -> L<128xf32>
          %r = func.call @twice(%x) : (L<128xf32>) -> L<128xf32>
          return
        }""")
    )
    emitted = planner.plan(source).emit()
    assert set(planner.verify(source, emitted=emitted).runs) == {"twice", "caller"}
    with pytest.raises(MismatchError, match="@twice"):
        planner.verify(source, emitted=emitted.replace("pto.vadd", "pto.vmul"))


def test_views_of_a_memref_move_its_address():
    memref = "memref<4x64xf32, #pto.address_space<vec>>"
    row = "memref<1x64xf32, strided<[64, 1], offset: ?>, #pto.address_space<vec>>"
    source = f"""%row = memref.subview %m[%c2, 0] [1, 64] [1, 1] : {memref} to {row}
        %x = pto.vmi.vload %row[%c0] : {row} -> L<64xf32>
        pto.vmi.vstore %x, %out[%c0] : L<64xf32>, P<f32>"""
    emitted = f"""%x = pto.vlds %m[%c128] : {memref} -> {F}
        pto.vsts %x, %out[%c0], %all32 : {F}, P<f32>, M32"""
    assert verify(f"%m: {memref}, %out: P<f32>", source, emitted).runs
    with pytest.raises(MismatchError):
        verify(f"%m: {memref}, %out: P<f32>", source, emitted.replace("%c128", "%c64"))
