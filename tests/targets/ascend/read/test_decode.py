import pytest

import planner
from planner.targets.ascend.read.vmi import decode
from tests.targets.ascend.kernels import kernel

ARGUMENTS = (
    "%p: *f32, %a: <64xf32>, %b: <64xf32>, %h: <64xf16>, %m: <64xpred>, %n: index, %i: <64xi32>"
)


def decoded(line):
    ops = kernel(ARGUMENTS, line).functions[0].body.entry.ops
    return decode(ops[-2])


@pytest.mark.parametrize(
    "line",
    [
        "%r = vload %p[%n] : *f32 -> <64xf32>",
        "%r = vload %p[%n] : *f32, index -> <64xf32>",
        "%r = pto.vmi.load %p[%n] : *f32 -> <64xf32>",
        '%r = "pto.vmi.load"(%p, %n) : (*f32, index) -> <64xf32>',
    ],
)
def test_every_spelling_of_a_load_reads_alike(line):
    vmi = decoded(line)
    assert (vmi.kind, vmi.pointer.name, vmi.offset.name) == ("load", "p", "n")


def test_a_long_mask_may_be_written_as_its_bits():
    value = f'dense<"0x05{"00" * 14}80"> : tensor<128xi1>'
    vmi = decoded(f'%r = "pto.vmi.constant_mask"() {{value = {value}}} : () -> <128xpred>')
    assert [lane for lane, is_on in enumerate(vmi.numbers) if is_on] == [0, 2, 127]


def test_the_legacy_fma_has_its_accumulator_last():
    vmi = decoded("%r = pto.vmi.fma %a, %a, %b : <64xf32>, <64xf32>, <64xf32> -> <64xf32>")
    assert [value.name for value in vmi.inputs] == ["b", "a", "a"]


def test_signless_is_unsigned_in_a_saturating_narrow_too():
    assert not decoded("%r = vmax %i, %i : <64xi32>, <64xi32> -> <64xi32>").signed
    assert not decoded('%r = vcvt %i {saturate = "SAT"} : <64xi32> -> <64xui8>').signed


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%r = vaddd %a, %b : <64xf32>, <64xf32> -> <64xf32>", "did you mean vadd"),
        ("%r = vadd %a : <64xf32> -> <64xf32>", "takes"),
        ("%r = vadd %a, %h : <64xf32>, <64xf16> -> <64xf32>", "mixes the element types"),
        ("%r = vadd %a, %b : <64xf32>, <64xf32> -> <128xf32>", "cannot take"),
        ("%r = vcmax %a, %m {grop = 8} : <64xf32>, <64xpred> -> <8xf32>", "did you mean group"),
        ("%r = vcmax %a, %m {group = 7} : <64xf32>, <64xpred> -> <7xf32>", "cannot split"),
        ('%r = vabs %a, %m {pmode = "merge"} : <64xf32>, <64xpred> -> <64xf32>', "no old value"),
        ('%r = vload %p[%n] {dist_mode = "bcr"} : *f32 -> <64xf32>', "no dist_mode bcr"),
        ("%r = vload %p[%n] : *f32 -> <64xf64>", "cannot have elements of f64"),
        ("%r = vload %p[%n] : *f32 -> <0xf32>", "lanes"),
        ("%r = vand %n, %i : index, <64xi32> -> <64xi32>", "needs a vector or a mask"),
        ("%r = vand %i, %m : <64xi32>, <64xpred> -> <64xi32>", "cannot mix masks and vectors"),
        ("%r = vor %a, %p : <64xf32>, *f32 -> <64xf32>", "cannot take !pto.ptr"),
        ("%r = vbrc %p : *f32 -> <64xf32>", "cannot take !pto.ptr"),
        ("%r = vbrc %m {group = 64} : <64xpred> -> <64xf32>", "cannot take !pto.vmi.mask"),
        (
            "%r = create_group_mask %n {num_groups = 8, group_size = {a}} : index -> <64xpred>",
            "cannot split",
        ),
    ],
)
def test_a_malformed_op_is_refused_at_its_line(line, message):
    with pytest.raises(planner.InputError, match=message) as raised:
        decoded(line)
    assert raised.value.location.line_text.startswith("%r =")
