"""Cases on either side of a rule's boundary, which generated kernels seldom meet."""

import pytest

from tests.targets.ascend.kernels import checked, kernel


@pytest.mark.parametrize("relation", ["lt", "le", "gt", "ge"])
def test_a_splat_may_be_the_first_operand_of_a_comparison(relation):
    body = f"""%v = vload %x[%c0] : *f32 -> <64xf32>
        %k = vbrc %s : f32 -> <64xf32>
        %all = create_mask %c64 : index -> <64xpred>
        %m = vcmp %k, %v, %all {{cmp = "{relation}"}} : <64xf32>, <64xf32>, <64xpred> -> <64xpred>
        vstore %v, %y[%c0], %m : <64xf32>, *f32, <64xpred>"""
    assert "pto.vcmps" in checked(kernel("%x: *f32, %y: *f32, %s: f32", body)).emit()


@pytest.mark.parametrize(("stored_at", "loads"), [(0, 1), (8, 2), (120, 2), (128, 1)])
def test_a_load_is_repeated_after_a_store_to_either_end_of_it(stored_at, loads):
    body = f"""%v = vload %x[%c64] : *f32 -> <64xf32>
        %w = vadd %v, %v : <64xf32>, <64xf32> -> <64xf32>
        vstore %w, %x[%c{stored_at}] : <64xf32>, *f32
        %u = vload %x[%c64] : *f32 -> <64xf32>
        vstore %u, %y[%c0] : <64xf32>, *f32"""
    assert checked(kernel("%x: *f32, %y: *f32", body)).emit().count("pto.vlds") == loads


@pytest.mark.parametrize("offset", [0, 2])
def test_a_load_that_repeats_lanes_is_aligned(offset):
    twice = ", ".join(str(lane // 2) for lane in range(128))
    body = f"""%v = vload %x[%c{offset}] : *f16 -> <64xf16>
        %w = "pto.vmi.shuffle"(%v) {{indices = array<i64: {twice}>}} : (<64xf16>) -> <128xf16>
        vstore %w, %y[%c0] : <128xf16>, *f16"""
    assert ("US_B16" in checked(kernel("%x: *f16, %y: *f16", body)).emit()) == (offset == 0)
