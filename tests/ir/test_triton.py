"""Triton's ops read alike in both forms, and malformed ones are refused where they stand."""

import pytest

import planner
from planner.errors import InputError
from planner.ir.dialects import triton
from planner.ir.inline import Cloner

P, T, K, M = "!tt.ptr<f32>", "tensor<4xf32>", "tensor<4xi32>", "tensor<4xi1>"
PS, D = f"tensor<4x{P}>", "!tt.tensordesc<4xf32>"
DYNAMIC = -(1 << 63)
ARGUMENTS = f"%p: {P}, %ps: {PS}, %t: {T}, %k: {K}, %m: {M}, %x: f32, %n: index, %d: {D}, %i: i32"


def read(line):
    kernel = planner.loads(f"tt.func @f({ARGUMENTS}) {{\n{line}\ntt.return\n}}")
    return kernel.functions[0].body.entry.ops[0]


BOTH_FORMS = [
    (
        triton.grid_axis,
        "%r = tt.get_program_id y : i32",
        '%r = "tt.get_program_id"() <{axis = 1 : i32}> : () -> i32',
        "1",
    ),
    (
        lambda op: triton.transfer(op).atomic,
        f"%r = tt.atomic_rmw fadd, relaxed, gpu, %p, %x : ({P}, f32) -> f32",
        f'%r = "tt.atomic_rmw"(%p, %x) <{{atomic_rmw_op = 5 : i32}}> : ({P}, f32) -> f32',
        "fadd",
    ),
    (
        lambda op: triton.transfer(op)[:5],
        f"tts.scatter %t into %p[%k] mask = %m : {T} into (<f32>, {K})",
        f'"tts.scatter"(%p, %k, %t, %m) : ({P}, {K}, {T}, {M}) -> ()',
        "(%p, %t, %m, None, %k)",
    ),
    (
        lambda op: triton.transfer(op)[:5],
        f"%r = tts.gather %p[%k] default = %x : (<f32>, {K}) -> {T}",
        '%r = "tts.gather"(%p, %k, %x) <{operandSegmentSizes = array<i32: 1, 1, 0, 1>}>'
        f" : ({P}, {K}, f32) -> {T}",
        "(%p, None, None, %x, %k)",
    ),
    (
        lambda op: triton.transfer(op)[:6],
        f"tt.descriptor_store %d[%i], %t : {D}, {T}",
        f'"tt.descriptor_store"(%d, %t, %i) : ({D}, {T}, i32) -> ()',
        "(%d, %t, None, None, None, [%i])",
    ),
    (
        lambda op: triton.tile(op)[:8],
        "%r = tts.make_gather_scatter_tptr %p to sizes: [4] gather_scatter_dim: 0"
        " gather_scatter_offset: %k gather_scatter_mask: %m, strides: [%n], offsets: [3]"
        f" : {K} {M} <f32> to {PS}",
        '%r = "tts.make_gather_scatter_tptr"(%p, %k, %n, %m) <{gather_scatter_dim = 0 : i32,'
        f" static_strides = array<i64: {DYNAMIC}>, static_offsets = array<i64: 3>}}>"
        f" : ({P}, {K}, index, {M}) -> {PS}",
        "(%p, [%n], [3], [0], False, 0, %k, %m)",
    ),
    (
        lambda op: triton.Clamp(op).keeps_nan,
        "%r = tt.clampf %x, %x, %x, propagateNan = all : f32",
        '%r = "tt.clampf"(%x, %x, %x) <{propagateNan = 65535 : i32}> : (f32, f32, f32) -> f32',
        "True",
    ),
    (
        lambda op: triton.Assert(op).message,
        f'tt.assert %m, "a \\22b\\22" : {M}',
        f'"tt.assert"(%m) <{{message = "a \\22b\\22"}}> : ({M}) -> ()',
        'a "b"',
    ),
]


@pytest.mark.parametrize(("view", "custom", "generic", "expected"), BOTH_FORMS)
def test_a_view_reads_both_forms_and_their_copies_alike(view, custom, generic, expected):
    for op in (read(custom), read(generic)):
        assert str(view(op)) == str(view(Cloner({}, {}).op(op))) == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%r = tt.get_program_id w : i32", "takes x, y or z"),
        (f"%r = tt.load %ps, %k : {PS}", "not a mask"),
        (f"tt.store %ps, %k : {PS}", "unlike what the pointer points to"),
        (f"%r = tt.addptr %ps, %i : {PS}, i32", "not integers of shape"),
        (f"%r = tt.load %ps {{boundaryCheck = array<i32: 1>}} : {PS}", "no axis 1"),
        (f"%r = tt.atomic_rmw nand, relaxed, gpu, %p, %x : ({P}, f32) -> f32", "nand"),
        (f"%r = tt.descriptor_load %d[%i, %i] : {D} -> {T}", "an index for each axis"),
        (f"%r = tt.make_tensor_descriptor %p, [%i] : <f32>, {D}", "a stride and an offset"),
        (f"%r = tt.advance %p, [%i] : {P}", "not a block pointer"),
    ],
)
def test_a_malformed_op_is_refused_on_its_line(line, message):
    with pytest.raises(InputError, match=message) as caught:
        read(line)
    assert caught.value.location.line == 2
