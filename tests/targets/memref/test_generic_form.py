"""One kernel gets one plan and one output, in whichever form its ops are written."""

import re

import planner

P, PS = "!tt.ptr<f32>", "tensor<4x!tt.ptr<f32>>"
T, K, M, D = "tensor<4xf32>", "tensor<4xi32>", "tensor<4xi1>", "!tt.tensordesc<tensor<4xf32>>"
DYNAMIC = -(1 << 63)
LINES = [
    ("%i = tt.get_program_id y : i32", '%i = "tt.get_program_id"() <{axis = 1 : i32}> : () -> i32'),
    (
        f"%k = tt.make_range {{end = 4 : i32, start = 0 : i32}} : {K}",
        f'%k = "tt.make_range"() <{{end = 4 : i32, start = 0 : i32}}> : () -> {K}',
    ),
    (f"%is = tt.splat %i : i32 -> {K}", f'%is = "tt.splat"(%i) : (i32) -> {K}'),
    (
        f"%m = arith.cmpi sle, %k, %is : {K}",
        f'%m = "arith.cmpi"(%k, %is) <{{predicate = 3 : i64}}> : ({K}, {K}) -> {M}',
    ),
    (
        "%p = tts.make_tptr %x to sizes: [4], strides: [%n], offsets: [3], shape: [0], order: []"
        f" : <f32> to {PS}",
        '%p = "tts.make_tptr"(%x, %n) <{operandSegmentSizes = array<i32: 1, 1, 0, 0>,'
        f" order = array<i32>, sizes = array<i64: 4>, static_strides = array<i64: {DYNAMIC}>,"
        " static_offsets = array<i64: 3>, static_shape = array<i64: 0>}>"
        f" : ({P}, index) -> {PS}",
    ),
    (
        f"%a = tt.load %p, %m : {PS}",
        f'%a = "tt.load"(%p, %m) <{{operandSegmentSizes = array<i32: 1, 1, 0>}}>'
        f" : ({PS}, {M}) -> {T}",
    ),
    (
        f"%b = tts.gather %x[%k] mask = %m : (<f32>, {K}) -> {T}",
        '%b = "tts.gather"(%x, %k, %m) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}>'
        f" : ({P}, {K}, {M}) -> {T}",
    ),
    (
        f"%c = tt.clampf %a, %b, %b, propagateNan = all : {T}",
        f'%c = "tt.clampf"(%a, %b, %b) <{{propagateNan = 65535 : i32}}> : ({T}, {T}, {T}) -> {T}',
    ),
    (
        f"%o = tt.atomic_rmw fadd, relaxed, gpu, %p, %c, %m : ({PS}, {T}, {M}) -> {T}",
        '%o = "tt.atomic_rmw"(%p, %c, %m) <{atomic_rmw_op = 5 : i32, scope = 1 : i32,'
        f" sem = 1 : i32}}> : ({PS}, {T}, {M}) -> {T}",
    ),
    (
        f"tts.scatter %o into %y[%k] mask = %m : {T} into (<f32>, {K})",
        f'"tts.scatter"(%y, %k, %o, %m) : ({P}, {K}, {T}, {M}) -> ()',
    ),
    (
        "%d = tt.make_tensor_descriptor %y, [%e], [%s] : <f32>, <tensor<4xf32>>",
        f'%d = "tt.make_tensor_descriptor"(%y, %e, %s) : ({P}, i32, i64) -> {D}',
    ),
    (
        f"tt.descriptor_store %d[%i], %c : {D}, {T}",
        f'"tt.descriptor_store"(%d, %c, %i) : ({D}, {T}, i32) -> ()',
    ),
]


def planned(lines):
    head = f"tt.func @f(%x: {P}, %y: {P}, %n: index, %e: i32, %s: i64) {{"
    return planner.plan(planner.loads("\n".join((head, *lines, "tt.return }")), target="memref"))


def test_custom_and_generic_form_get_equal_plans():
    custom, generic = map(planned, zip(*LINES, strict=True))
    accesses = [plan.to_json()["functions"][0]["accesses"] for plan in (custom, generic)]
    assert len(accesses[0]) == 5
    assert (custom.cost, accesses[0], custom.emit()) == (generic.cost, accesses[1], generic.emit())
    assert re.search("arith.maximumf.*atomic_rmw addf", custom.emit(), re.DOTALL)
    assert not planner.verify(generic).warnings
