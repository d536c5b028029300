"""An op that repeats an earlier one is computed once, and one that only looks like it is not."""

import numpy as np
import pytest

import planner
from tests.targets.ascend.kernels import checked, instructions, kernel


def outputs(source, *arguments):
    inputs = {f"arg{n}": np.asarray(argument) for n, argument in enumerate(arguments)}
    emitted = checked(source, effort="quick").emit()
    return planner.run(planner.loads(emitted), inputs).outputs["arg0"], instructions(emitted)


@pytest.mark.parametrize(("second", "value", "casts"), [("si8", -3, 1), ("ui8", 253, 2)])
def test_one_scalar_is_converted_by_the_sign_of_each_splat(second, value, casts):
    body = f"""%a = vbrc %n : i8 -> <128xsi8>
    %b = vbrc %n : i8 -> <128x{second}>
    %p = vcvt %a : <128xsi8> -> <128xf16>
    %q = vcvt %b : <128x{second}> -> <128xf16>
    vstore %p, %y[%c0] : <128xf16>, *f16
    vstore %q, %y[%c128] : <128xf16>, *f16"""
    source = kernel("%y: *f16, %n: i8", body)
    y, counts = outputs(source, np.zeros(256, np.float16), np.int8(-3))
    assert y.tolist() == [-3] * 128 + [value] * 128
    assert counts["vcvt"] == casts


def test_splats_of_two_lengths_have_their_own_sums():
    body = """%a = vbrc %s : f32 -> <64xf32>
    %b = vbrc %s : f32 -> <128xf32>
    %m = create_mask %n : index -> <64xpred>
    %k = create_group_mask %n {num_groups = 2, group_size = 64} : index -> <128xpred>
    %p = vcadd %a, %m {reassoc} : <64xf32>, <64xpred> -> <1xf32>
    %q = vcadd %b, %k {reassoc} : <128xf32>, <128xpred> -> <1xf32>
    vstore %p, %y[%c0] : <1xf32>, *f32
    vstore %q, %y[%c8] : <1xf32>, *f32"""
    source = kernel("%y: *f32, %s: f32, %n: index", body)
    y, _ = outputs(source, np.zeros(16, np.float32), np.float32(1), np.int64(5))
    assert (y[0], y[8]) == (5, 10)
