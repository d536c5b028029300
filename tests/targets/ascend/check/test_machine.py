"""VPTO under `planner.run`, against values worked out from the manual."""
# ruff: noqa: E501 (an instruction reads best on one line)

from contextlib import nullcontext

import numpy as np
import pytest

from planner.errors import DeviceFaultError, InputError, NotCheckedError
from tests.targets.ascend.check.programs import function, run

WORDS = np.arange(1, 513, dtype=np.uint16)
LANE = np.arange(128)
W, PW = "V<128xui16>", "P<ui16>"
LOAD = f"%v = pto.vlds %p[%c0] : {PW} -> {W}\n"


def register(body, type_=W):
    """What `%r` holds, where `%p` points at 1, 2, 3, ... and `%v` has the first 128."""
    return run(function(f"%p: {PW}", LOAD + body, f"%r : {type_}"), WORDS).outputs["result0"]


def stored(body):
    """What is left in `%q`, which starts as zeros."""
    return run(function(f"%p: {PW}, %q: {PW}", LOAD + body), WORDS, 0 * WORDS)


def padded(values, length=512, start=0):
    return [0] * start + list(values) + [0] * (length - start - len(values))


@pytest.mark.parametrize(
    ("dist", "offset", "expected"),
    [
        ("NORM", 16, LANE + 17),
        ("BRC_B16", 3, LANE * 0 + 4),
        ("BRC_B32", 2, LANE % 2 + 3),
        ("BRC_BLK", 16, LANE % 16 + 17),
        ("E2B_B16", 8, LANE // 16 + 9),
        ("E2B_B32", 0, LANE // 16 * 2 + LANE % 2 + 1),
        ("UNPK_B16", 0, (LANE // 2 + 1) * (1 - LANE % 2)),
        ("UNPK4", 0, (LANE // 4 + 1) * (LANE % 4 == 0)),
        ("US_B16", 0, LANE // 2 + 1),
        ("DS_B16", 0, 2 * LANE + 1),
    ],
)
def test_load_modes(dist, offset, expected):
    body = f'%r = pto.vlds %p[%c{offset}] {{dist = "{dist}"}} : {PW} -> {W}'
    assert register(body).tolist() == expected.tolist()


FIVE = "%m, %rest = pto.plt_b16 %c5_i32 : i32 -> M16, i32\n"
THIRDS = '%m = pto.pset_b16 "PAT_M3" : M16\n'


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f'%x, %r = pto.vldsx2 %p[%c0], "BDINTLV" : {PW}, index -> {W}, {W}', LANE // 16 * 16 + LANE + 17),
        (f"%x, %n = pto.vlds %p[%c16] : {PW} -> {W}, {PW}\n%y = pto.vlds %n[%c0] : {PW} -> {W}\n"
         f"%r = pto.vadd %x, %y, %all16 : {W}, {W}, M16 -> {W}", 2 * LANE + 18),
        (f"{FIVE}%r = pto.vsldb %p, %c2_i16, %c1_i16, %m : {PW}, i16, i16, M16 -> {W}", padded(range(17, 33), 128)),
        (f"{FIVE}%r = pto.vadds %v, %c2_i16, %m : {W}, i16, M16 -> {W}", padded(range(3, 8), 128)),
        (f"%m = pto.pltm_b16 %c1_i16, %c130_i32 : i16, i32 -> M16\n"
         f"%r = pto.vdup %v, %m {{position = \"HIGHEST\"}} : {W}, M16 -> {W}", padded([128, 128], 128)),
        (f"%m = pto.pbitcast %all32 : M32 -> M16\n%r = pto.vdup %c7_i16, %m : i16, M16 -> {W}", 7 - LANE % 2 * 7),
        (f"%r = pto.vbr %c7_i16 : i16 -> {W}", [7] * 128),
        (f"{THIRDS}%r = pto.vsqz %v, %m : {W}, M16 -> {W}", padded(range(1, 129, 3), 128)),
        (f"{THIRDS}%r = pto.vusqz %v, %m : {W}, M16 -> {W}", (LANE + 2) // 3),
        (f"%r = pto.vselr %v, %v : {W}, {W} -> {W}", (LANE + 1) % 128 + 1),
        (f"{FIVE}%r = pto.vcmax %v, %m : {W}, M16 -> {W}", padded([5, 4], 128)),
        (f"%r = pto.vcgadd %v, %all16 : {W}, M16 -> {W}", padded([n for b in range(8) for n in (136 + 256 * b, 0)], 128)),
        (f"%b = pto.castptr %p : {PW} -> P<ui8>\n%r = pto.vgather2 %b, %v, %all16 : P<ui8>, {W}, M16 -> {W}",
         (LANE + 3) // 2 * (LANE % 2)),
        (f"%i = pto.vbr %c64_i32 : i32 -> V<64xui32>\n%m = pto.pset_b32 \"PAT_VL1\" : M32\n"
         f"%r = pto.vgatherb %p, %i, %m : {PW}, V<64xui32>, M32 -> {W}", padded(range(33, 49), 128)),
        (f'%m = pto.plds %p[%c0], "NORM" : {PW}, index -> M16\n%r = pto.vdup %c1_i16, %m : i16, M16 -> {W}',
         (LANE // 8 + 1) >> LANE % 8 * 2 & 1),
    ],
)  # fmt: skip
def test_instructions(body, expected):
    assert register(body).tolist() == list(expected)


def test_vmulscvt_scales_and_narrows_into_its_part():
    body = """%x = arith.constant 0.0 : f32
        %s = arith.constant 0.5 : f32
        %i = pto.vci %x : f32 -> V<64xf32>
        %r = pto.vmulscvt %i, %s, %all32, "A", "ODD" : V<64xf32>, f32, M32 -> V<128xf16>"""
    assert register(body, type_="V<128xf16>").tolist() == (LANE // 2 * 0.5 * (LANE % 2)).tolist()


def test_a_float_sum_is_a_tree_that_rounds_at_each_level():
    kernel = function(
        "%v: V<128xf16>",
        "%r = pto.vcadd %v, %all16 : V<128xf16>, M16 -> V<128xf16>",
        "%r : V<128xf16>",
    )
    # In order the sum stays 2048, and exactly it is 2051, which rounds to 2052.
    assert run(kernel, np.float16(padded([2048, 1, 1, 1], 128))).outputs["result0"][0] == 2050


BEGIN = f"%a = pto.init_align : !pto.align\n%at = pto.addptr %q, %c3 : {PW} -> {PW}\n"
APPEND = (
    f"%b, %end = pto.vstus %a, %c20_i32, %v, %at : !pto.align, i32, {W}, {PW} -> !pto.align, {PW}\n"
)
STORE = f"pto.vsts %v, %q[%c0], %all16 : {W}, {PW}, M16\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f'pto.vsts %v, %q[%c0], %all32 {{dist = "PK_B32"}} : {W}, {PW}, M32', padded(range(1, 129, 2))),
        (f'{FIVE}pto.vsts %v, %q[%c9], %m {{dist = "1PT_B16"}} : {W}, {PW}, M16', padded([1], start=9)),
        (f'{FIVE}pto.vstsx2 %v, %v, %q[%c0], "INTLV_B16", %m : {W}, {W}, {PW}, index, M16', padded(np.repeat(LANE + 1, 2))),
        (f"{FIVE}pto.vscatter %v, %q, %v, %m : {W}, {PW}, {W}, M16", padded(range(6))),
        (f'{FIVE}pto.psts %m, %q[%c32], "NORM" : M16, {PW}, index', padded([0b101010101], start=16)),
        (f"{BEGIN}{APPEND}pto.vstas %b, %end, %c0_i32 : !pto.align, {PW}, i32", padded(range(1, 21), start=3)),
        (f"""{BEGIN}%b, %end = scf.for %i = %c0 to %c3 step %c1 iter_args(%s = %a, %to = %at) -> (!pto.align, {PW}) {{
            %t, %next = pto.vstus %s, %c7_i32, %v, %to : !pto.align, i32, {W}, {PW} -> !pto.align, {PW}
            scf.yield %t, %next : !pto.align, {PW}
         }}
         pto.vstas %b, %end, %c0_i32 : !pto.align, {PW}, i32""", padded([*range(1, 8)] * 3, start=3)),
        (f"""{BEGIN}{THIRDS}pto.sprclr "AR"
         %z = pto.vsqz %v, %m : {W}, M16 -> {W}
         %b = pto.vstur %a, %z, %at, "POST_UPDATE" : !pto.align, {W}, {PW} -> !pto.align
         pto.vstar %b, %at : !pto.align, {PW}""", padded(range(1, 129, 3), start=3)),
    ],
)  # fmt: skip
def test_stores(body, expected):
    outcome = stored(body)
    assert outcome.outputs["arg1"].tolist() == expected and not outcome.warnings


READ = f"""%at = pto.addptr %p, %c3 : {PW} -> {PW}
    %a = pto.vldas %at : {PW} -> !pto.align
    %x, %b, %next = pto.vldus %at, %a, %c128 : {PW}, !pto.align, index -> {W}, !pto.align, {PW}
    %r, %d = pto.vldus %next, %b : {PW}, !pto.align -> {W}, !pto.align"""


def test_back_to_back_reads_share_a_stream():
    assert register(READ).tolist() == (LANE + 132).tolist()


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (f"%r = pto.vlds %p[%c8] : {PW} -> {W}", "507035.*16 bytes past a multiple of 32"),
        (f'%r = pto.vlds %p[%c4] {{dist = "E2B_B16"}} : {PW} -> {W}', "8 bytes past a multiple of 16"),
        (STORE.replace("%c0", "%c1"), "507035"),
        (f"%u = pto.castptr %c261920_i64 : i64 -> {PW}\n%r = pto.vlds %u[%c0] : {PW} -> {W}", "outside UB"),
        (STORE.replace("%c0", "%c400"), "element 512, outside the 1024 bytes given"),
        (BEGIN + APPEND, "unflushed stream: the last 14 bytes"),
        (f"{BEGIN}{APPEND}pto.vstas %b, %at, %c0_i32 : !pto.align, {PW}, i32", "its stream ends at"),
        (BEGIN + APPEND + APPEND.replace("%b, %end", "%b2, %end2"), "reuses an align value"),
        (READ.replace("%c128", "%c64"), "its stream holds the block"),
        (f"%r = pto.vadd %v, %v, %all32 : {W}, {W}, M32 -> {W}", "mask of the wrong width"),
        ("%x = pto.vbr %c1_i8 : i8 -> V<256xsi8>\n%r = pto.vcadd %x, %all8 : V<256xsi8>, M8 -> V<256xsi8>", "does not exist for si8"),
        (f'%r = pto.vcvt %v, %all16 {{part = "EVEN", sat = "SAT"}} : {W}, M16 -> V<256xsi8>', "cannot convert ui16 to si8"),
        (f"%x = pto.vlds %p[%c400] : {PW} -> {W}\n" + STORE.replace("%v", "%x"), "undefined lane, which reaches %q, element 112"),
    ],
)  # fmt: skip
def test_faults(body, reason):
    with pytest.raises(DeviceFaultError, match=reason):
        stored(body)


def test_an_undefined_lane_that_a_mask_clears_is_harmless():
    body = f"""%x = pto.vlds %p[%c496] : {PW} -> {W}
        {FIVE}%y = pto.vadd %x, %x, %m : {W}, {W}, M16 -> {W}\n"""
    assert stored(body + STORE.replace("%v", "%y")).outputs["arg1"].tolist() == padded(
        range(994, 1004, 2)
    )


@pytest.mark.parametrize(
    ("first", "second", "barrier"),
    [
        (STORE, f"%x = pto.vlds %q[%c16] : {PW} -> {W}\n", "VST_VLD"),
        (f"%x = pto.vlds %q[%c16] : {PW} -> {W}\n", STORE, "VLD_VST"),
        (STORE, STORE, "VST_VST"),
    ],
)
def test_overlapping_accesses_need_their_barrier(first, second, barrier):
    (warning,) = stored(first + second).warnings
    assert "overlaps" in warning.message and barrier in warning.hint
    assert not stored(f'{first}pto.mem_bar "{barrier}"\n{second}').warnings
    other = "VST_VST" if barrier != "VST_VST" else "VST_VLD"
    assert stored(f'{first}pto.mem_bar "{other}"\n{second}').warnings


def test_an_update_in_place_needs_no_barrier():
    assert not stored(STORE.replace("%q", "%p")).warnings


@pytest.mark.parametrize(
    ("body", "error", "reason"),
    [
        (f"%r = pto.vadd %v, %all16 : {W}, M16 -> {W}", InputError, "wrong operands"),
        ('%m = pto.pset_b16 "PAT_VL12" : M16', InputError, 'no pattern "PAT_VL12"'),
        (f'%r = pto.vlds %p[%c0] {{dist = "E2B_B8"}} : {PW} -> {W}', InputError, "did you mean"),
        (f"%r = pto.vlds %p[%c0] : {PW} -> V<64xui16>", InputError, "not a register"),
        (f"%r = pto.vcvt %v, %all16 : {W}, M16 -> V<64xui32>", InputError, "takes part"),
        (
            f"%r = pto.vcpadd %v, %all16 : {W}, M16 -> {W}",
            NotCheckedError,
            "cannot execute pto.vcpadd",
        ),
    ],
)
def test_malformed_and_unknown_instructions(body, error, reason):
    with pytest.raises(error, match=reason) as caught:
        stored(body)
    assert caught.value.location is not None


DMA = """%u = pto.castptr %c64_i64 : i64 -> P<ui8>
    pto.mte_gm_ub %in, %u, %c0_i64, %c3_i64 nburst(%c2_i64, %c4_i64, %c32_i64) loop(%c2_i64, %c100_i64, %c64_i64)
        pad(%c9_i8) : G<ui8>, P<ui8>, i64, i64, i64, i64, i64, loop i64, i64, i64, pad i8
    pto.mte_ub_gm %u, %out, %c4_i64 nburst(%c4_i64, %c32_i64, %c4_i64) : P<ui8>, G<ui8>, i64, i64, i64, i64"""


def copy(body, size=200):
    kernel = function("%in: G<ui8>, %out: G<ui8>", body)
    return run(kernel, np.arange(size, dtype=np.uint8), np.zeros(16, np.uint8))


def test_dma_repeats_and_pads_rows():
    expected = [0, 1, 2, 9, 4, 5, 6, 9, 100, 101, 102, 9, 104, 105, 106, 9]
    assert copy(DMA).outputs["arg1"].tolist() == expected
    (warning,) = copy(DMA.replace("pad(%c9_i8)", "").replace(", pad i8", "")).warnings
    assert "hold no data to %out, element 3" in warning.message


def test_dma_faults():
    with pytest.raises(DeviceFaultError, match="outside %in"):
        copy(DMA, size=106)
    with pytest.raises(DeviceFaultError, match="507035"):
        copy(DMA.replace("%c32_i64) loop", "%c16_i64) loop"))


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ([WORDS], "lack arg1, for %n"),
        ([WORDS, np.float32(1)], "arg1 is float32"),
        ([WORDS, WORDS], r"shape \(512,\)"),
        ([WORDS, np.int32(1), WORDS], "it takes arg0, arg1"),
        ([np.array("text"), np.int32(1)], "not a number"),
    ],
)
def test_inputs_must_fit_the_signature(arguments, reason):
    with pytest.raises(InputError, match=reason):
        run(function(f"%p: {PW}, %n: i32", ""), *arguments)


@pytest.mark.parametrize(("first", "second", "is_defined"), [(15, 1, True), (14, 1, False)])
def test_shifts_clear_poison_bit_by_bit(first, second, is_defined):
    body = f"""%x = pto.vlds %p[%c496] : {PW} -> {W}
        %y = pto.vshls %x, %c{first}_i16, %all16 : {W}, i16, M16 -> {W}
        %z = pto.vshls %y, %c{second}_i16, %all16 : {W}, i16, M16 -> {W}\n"""
    with nullcontext() if is_defined else pytest.raises(DeviceFaultError, match="undefined lane"):
        assert not stored(body + STORE.replace("%v", "%z")).outputs["arg1"].any()
