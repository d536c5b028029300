"""Emitted code that gives the right bytes when it runs as written, and is still wrong."""

import re

import numpy as np
import pytest

import planner
from planner.errors import DeviceFaultError, MismatchError
from tests.targets.ascend.check.programs import expand, function, run, verify

F = "V<64xf32>"
BUFFERS = "%in: P<f32>, %out: P<f32>"
VEC = "#pto.address_space<vec>"


def vload(name, place, lanes=64):
    return f"%{name} = pto.vmi.vload {place} : P<f32> -> L<{lanes}xf32>\n"


def vstore(name, place, lanes=64):
    return f"pto.vmi.vstore %{name}, {place} : L<{lanes}xf32>, P<f32>\n"


def vlds(name, place):
    return f"%{name} = pto.vlds {place} : P<f32> -> {F}\n"


def vsts(name, place, mask="%all32"):
    return f"pto.vsts %{name}, {place}, {mask} : {F}, P<f32>, M32\n"


def streams(count, writes, overlapping):
    opens, closes = [], []
    for n in range(count):
        opening = f"%p{n} = pto.addptr %out, %c{64 * n + 1} : P<f32> -> P<f32>\n"
        if writes:
            opening += f"""%s{n} = pto.init_align : !pto.align
                %t{n}, %q{n} = pto.vstus %s{n}, %c8_i32, %x, %p{n}
                    : !pto.align, i32, {F}, P<f32> -> !pto.align, P<f32>"""
            closes.append(f"pto.vstas %t{n}, %q{n}, %c0_i32 : !pto.align, P<f32>, i32")
        else:
            opening += f"%s{n} = pto.vldas %p{n} : P<f32> -> !pto.align"
            types = f"P<f32>, !pto.align -> {F}, !pto.align"
            closes.append(f"%x{n}, %t{n} = pto.vldus %p{n}, %s{n} : {types}")
        opens.append(opening)
    lines = opens + closes if overlapping else map("\n".join, zip(opens, closes, strict=True))
    kernel = function(BUFFERS, vlds("x", "%in[%c0]") + "\n".join(lines))
    return run(kernel, np.ones(64, np.float32), np.zeros(1024, np.float32))


@pytest.mark.parametrize("writes", [False, True])
def test_four_streams_of_a_kind_may_be_alive(writes):
    streams(4, writes, overlapping=True)
    streams(9, writes, overlapping=False)
    with pytest.raises(DeviceFaultError, match=f"5 {'store' if writes else 'load'} streams"):
        streams(5, writes, overlapping=True)


def squeeze(name, attributes=""):
    return f"%{name} = pto.vsqz %x, %all32 {attributes} : {F}, M32 -> {F}\n"


def store_squeezed(name, number):
    return f"""pto.sprclr "AR"
        %s{number} = pto.init_align : !pto.align
        %t{number} = pto.vstur %s{number}, %{name}, %out, "POST_UPDATE"
            : !pto.align, {F}, P<f32> -> !pto.align
        pto.vstar %t{number}, %out : !pto.align, P<f32>\n"""


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (squeeze("a") + store_squeezed("x", 0), "of its own$"),
        (squeeze("a") + store_squeezed("a", 0) + store_squeezed("a", 1), "of its own$"),
        (squeeze("a") + store_squeezed("a", 0) + squeeze("b") + store_squeezed("b", 1), "CSE"),
        (f"scf.for %i = %c0 to %c2 step %c1 {{ {squeeze('a')}{store_squeezed('a', 0)} }}", "LICM"),
        (
            squeeze("a") + store_squeezed("a", 0) + squeeze("b", "{x.y}") + store_squeezed("b", 1),
            "",
        ),
    ],
    ids=["none", "shared", "equal", "invariant", "told apart"],
)
def test_each_vstur_needs_a_vsqz_of_its_own(body, reason):
    texts = vload("x", "%in[%c0]") + vstore("x", "%out[%c0]"), vlds("x", "%in[%c0]") + body
    if not reason:
        assert verify(BUFFERS, *texts).runs
        return
    with pytest.raises(DeviceFaultError) as caught:
        verify(BUFFERS, *texts)
    assert re.search(reason, caught.value.message)


def test_a_dropped_mask_matters_only_if_its_lanes_are_used():
    def maxima(stored):
        return f"""{vlds("x", "%in[%c0]")}{vlds("y", "%in[%c64]")}
            %a = pto.vcgmax %x, %all32 : {F}, M32 -> {F}
            %b = pto.vcgmax %y, %all32 : {F}, M32 -> {F}
            %few = pto.pset_b32 "PAT_VL3" : M32
            %c = pto.vmax %a, %b, %few : {F}, {F}, M32 -> {F}
            {vsts("c", "%out[%c0]", stored)}"""

    assert verify(BUFFERS, maxima("%few"), maxima("%few")).runs
    with pytest.raises(DeviceFaultError, match="loses its mask"):
        verify(BUFFERS, maxima("%all32"), maxima("%all32"))


def test_a_block_load_is_safe_in_post_update_form_or_at_another_address():
    def loads(offset, updated="", pointer=""):
        return f"""{vlds("x", f"%in[%c{offset}]")}{vsts("x", "%out[%c0]")}
            %p = pto.addptr %in, %c8 : P<f32> -> P<f32>
            %y{updated} = pto.vsldb %p, %c2_i16, %c0_i16, %all32
                : P<f32>, i16, i16, M32 -> {F}{pointer}
            {vsts("y", "%out[%c64]")}"""

    assert verify(BUFFERS, loads(0), loads(0)).runs
    assert verify(BUFFERS, loads(8), loads(8, ", %q", ", P<f32>")).runs
    with pytest.raises(DeviceFaultError, match="Bisheng"):
        verify(BUFFERS, loads(8), loads(8))


@pytest.mark.parametrize(
    "op", ['pto.wait_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID0"]\n', 'pto.rls_buf "PIPE_V", 0, 0\n']
)
def test_no_load_passes_a_synchronisation_op(op):
    load, store = vlds("x", "%in[%c0]"), vsts("x", "%out[%c0]")
    again = vlds("y", "%in[%c0]") + vsts("y", "%out[%c64]")
    assert verify(BUFFERS, load + store + op + again, load + store + op + again).runs
    for source, emitted in (
        (op + load + store, load + op + store),
        (load + op + store, op + load + store),
        (load + store + op + again, load + store + op + vsts("x", "%out[%c64]")),
    ):
        with pytest.raises(MismatchError) as caught:
            verify(BUFFERS, source, emitted)
        assert "synchronisation" in caught.value.hint


def test_a_barrier_that_the_source_lacks_changes_no_input():
    load, store = vlds("x", "%in[%c0]"), vsts("x", "%out[%c0]")
    assert verify(BUFFERS, load + store, f"pto.barrier #pto.pipe<PIPE_ALL>\n{load}{store}").runs


HALVES_SWAPPED = ", ".join(str(lane ^ 64) for lane in range(128))
SWAP = f"""{vload("x", "%in[%c0]", 128)}
    %y = "pto.vmi.shuffle"(%x) {{indices = array<i64: {HALVES_SWAPPED}>}}
        : (L<128xf32>) -> L<128xf32>
    {vstore("y", "%in[%c0]", 128)}"""


def test_a_store_must_not_overtake_the_load_of_another_register():
    loads = vlds("a", "%in[%c0]") + vlds("b", "%in[%c64]")
    stores = vsts("b", "%in[%c0]") + vsts("a", "%in[%c64]")
    with pytest.raises(DeviceFaultError, match="races with"):
        verify(BUFFERS, SWAP, loads + stores)
    assert not verify(BUFFERS, SWAP, f'{loads}pto.mem_bar "VLD_VST"\n{stores}').warnings


def test_the_planner_adds_a_barrier_only_where_lanes_change_places():
    doubling = f"""{vload("x", "%in[%c0]", 128)}
        %y = pto.vmi.vadd %x, %x : L<128xf32>, L<128xf32> -> L<128xf32>
        {vstore("y", "%in[%c0]", 128)}"""
    elsewhere = doubling.replace("%y, %in", "%y, %out")
    for body, may_alias, barriers in (
        (SWAP, False, 1),
        (doubling, False, 0),
        (elsewhere, False, 0),
        (elsewhere, True, 1),
        (elsewhere.replace("128", "64"), True, 0),
    ):
        plan = planner.plan(function(BUFFERS, body), may_alias=may_alias)
        assert plan.emit().count("mem_bar") == barriers
        assert planner.verify(plan).runs


def test_a_race_of_the_source_or_of_an_over_read_is_no_fault():
    def unordered(load, store):
        return (
            load("x", "%in[%c0]")
            + load("y", "%out[%c0]")
            + store("y", "%in[%c0]")
            + store("x", "%out[%c64]")
        )

    (warning,) = verify(BUFFERS, unordered(vload, vstore), unordered(vlds, vsts)).warnings
    assert "no barrier" in warning.message
    source = vload("x", "%in[%c0]", 8) + vload("y", "%out[%c0]", 8)
    source += vstore("y", "%in[%c8]", 8) + vstore("x", "%out[%c64]", 8)
    emitted = (
        '%few = pto.pset_b32 "PAT_VL8" : M32\n' + vlds("x", "%in[%c0]") + vlds("y", "%out[%c0]")
    )
    emitted += vsts("y", "%in[%c8]", "%few") + vsts("x", "%out[%c64]", "%few")
    assert not verify(BUFFERS, source, emitted).warnings


def test_buffers_overlap_only_under_may_alias():
    first = vlds("x", "%in[%c0]") + vsts("all", "%out[%c0]") + 'pto.mem_bar "VV_ALL"\n'
    first = f"%one = arith.constant 1.0 : f32\n%all = pto.vbr %one : f32 -> {F}\n{first}"
    source = first + vlds("y", "%in[%c0]") + vsts("y", "%out[%c64]")
    emitted = first + vsts("x", "%out[%c64]")
    assert verify(BUFFERS, source, emitted).runs
    assert verify(BUFFERS, source, source, may_alias=True).runs
    with pytest.raises(MismatchError) as caught:
        verify(BUFFERS, source, emitted, may_alias=True)
    assert "overlap" in caught.value.hint


@pytest.mark.parametrize("offset", ["-8", "2304"])
def test_buffers_are_drawn_at_both_ends_of_ub(offset):
    """The last 8 KB hold no buffer, so only a read further than that leaves UB."""
    copy = vlds("x", "%in[%c0]") + vsts("x", "%out[%c0]")
    stray = (
        f"%far = arith.constant {offset} : index\n"
        + vlds("a", "%in[%far]")
        + vlds("b", "%out[%far]")
    )
    with pytest.raises(DeviceFaultError, match="outside UB"):
        verify(BUFFERS, copy, stray + copy)


def test_a_promise_settles_an_over_read():
    head = "%in = pto.castptr %c250880_i64 : i64 -> P<f32>\n%at = arith.muli %n, %c8 : index\n"
    source = head + vload("x", "%in[%at]", 8) + vstore("x", "%out[%c0]", 8)
    emitted = f'{head}%few = pto.pset_b32 "PAT_VL8" : M32\n{vlds("x", "%in[%at]")}'
    emitted += vsts("x", "%out[%c0]", "%few")
    (warning,) = verify("%out: P<f32>, %n: index", source, emitted).warnings
    assert "%n = 351" in warning.message
    assert not verify("%out: P<f32>, %n: index", source, emitted, assume=["%n <= 344"]).warnings


def test_an_access_whose_mask_is_always_empty_is_reported():
    source = f"""{vload("x", "%in[%c0]")}{vstore("x", "%out[%c0]")}
        %none = pto.vmi.create_mask %c0 : index -> K<64>
        pto.vmi.masked_store %x, %out[%c64], %none : L<64xf32>, P<f32>, K<64>"""
    (warning,) = verify(BUFFERS, source, source).warnings
    assert "no run reached this pto.vmi.masked_store" in warning.message


def test_a_function_that_is_emitted_though_left_out_is_reported():
    def two(load, store):
        body = f"%c0 = arith.constant 0 : index\n{load('x', '%in[%c0]')}{store('x', '%out[%c0]')}"
        mask = '%all32 = pto.pset_b32 "PAT_ALL" : M32'
        return expand(
            "".join(f"func.func @{n}({BUFFERS}) {{ {mask}\n{body} return }}\n" for n in "fg")
        )

    source = planner.loads(two(vload, vstore))
    (warning,) = planner.verify(source, emitted=two(vlds, vsts), function="f").warnings
    assert "@g is emitted too" in warning.message


@pytest.mark.parametrize(
    ("memref", "expected"),
    [
        ("64xf32, strided<[2]>", range(2, 18, 2)),
        ("64xf32, strided<[1], offset: 3>", range(4, 12)),
        ("4x4xf32, strided<[10, 1]>", [1, 2, 3, 10, 11, 12, 13, 20]),
    ],
)
def test_a_memref_has_strides_and_an_offset(memref, expected):
    type_ = f"memref<{memref}, {VEC}>"
    kernel = function(
        f"%m: {type_}", f"%x = pto.vmi.vload %m[%c1] : {type_} -> L<8xf32>", "%x : L<8xf32>"
    )
    assert run(kernel, np.arange(128, dtype=np.float32)).outputs["result0"].tolist() == [*expected]


@pytest.mark.parametrize("offset", ["3", "?"])
def test_a_memref_with_an_offset_may_be_misaligned(offset):
    type_ = f"memref<64xf32, strided<[1], offset: {offset}>, {VEC}>"
    source = f"%x = pto.vmi.vload %in[%c0] : {type_} -> L<64xf32>\n{vstore('x', '%out[%c0]')}"
    emitted = f"%x = pto.vlds %in[%c0] : {type_} -> {F}\n{vsts('x', '%out[%c0]')}"
    arguments = f"%in: {type_}, %out: P<f32>"
    with pytest.raises(DeviceFaultError, match="507035"):
        verify(arguments, source, emitted)
    assert planner.verify(function(arguments, source)).runs
