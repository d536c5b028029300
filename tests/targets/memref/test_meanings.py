"""What each Triton op means, written in NumPy. Neither our readers nor our simulator made these."""

import re

import numpy as np
import pytest

import planner
from planner.check.linalg import triton as tensor_rules
from planner.ir.dialects import triton
from planner.targets.memref.check import pointers
from planner.targets.memref.rules import translator

X = np.array([3, -1.5, 4, 1.25, -5, 9, 2, 6.5, 7, 0.5, -8, 2.5, 11, -3, 1, 10], np.float32)
IDS = np.array([5, 0, 3, 3, 7, -2, 1, 6], np.int32)
V, W, R, OLD = X[:8], X[8:], np.arange(8), np.full(8, 100.0)
HEAD = """tt.func public @f(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>, %ids: !tt.ptr<i32>) {
%r = tt.make_range {start = 0 : i32, end = 8 : i32} : I
%r8 = tt.make_range {start = 8 : i32, end = 16 : i32} : I
%x0 = tt.splat %x : !tt.ptr<f32> -> P
%y0 = tt.splat %y : !tt.ptr<f32> -> P
%i0 = tt.splat %ids : !tt.ptr<i32> -> Q
%xs = tt.addptr %x0, %r : P, I
%ws = tt.addptr %x0, %r8 : P, I
%ys = tt.addptr %y0, %r : P, I
%is = tt.addptr %i0, %r : Q, I
%v = tt.load %xs : P
%w = tt.load %ws : P
%k = tt.load %is : Q
%zeros = arith.constant dense<0> : I
%m = arith.cmpi sgt, %k, %zeros : I
%c1 = arith.constant 1 : i32
%c2 = arith.constant 2 : i32
%c5 = arith.constant 5 : i32
%l1 = arith.constant 1 : i64
%l5 = arith.constant 5 : i64
%half = arith.constant 0.5 : f32
%v24 = tt.reshape %v : F -> tensor<2x4xf32>
%w42 = tt.reshape %w : F -> tensor<4x2xf32>
"""
TYPES = {"F": "f32", "I": "i32", "P": "!tt.ptr<f32>", "Q": "!tt.ptr<i32>", "M": "i1"}
COMBINER = "({ ^bb0(%a: f32, %b: f32): %c = arith.OP %a, %b : f32 tt.END.return %c : f32 })"
BLOCK, DESCRIPTOR = "!tt.ptr<tensor<8xf32>>", "!tt.tensordesc<tensor<8xf32>>"
TPTR = "to sizes: [8], strides: [{}], offsets: [{}], shape: [0], order: [] : <f32> to P"


def combiner(op, end):
    return COMBINER.replace("OP", op).replace("END", end)


def flat(type_):
    return f"\n%out = tt.reshape %t : tensor<{type_}xf32> -> F"


AS_FLOATS = "\n%out = arith.sitofp %t : I to F"
SPREAD = "\n%u = tt.splat %s : i32 -> I\n%out = arith.sitofp %u : I to F"
# Each leaves eight numbers in %y: its own %out, if it has one. The grid is (2, 3), so the last
# program is (1, 2).
CASES = {
    "tt.load": ("%out = tt.load %xs, %m, %w : P", np.where(IDS > 0, V, W)),
    "tt.store": ("tt.store %ys, %v, %m : P", np.where(IDS > 0, V, OLD)),
    "tt.addptr": (
        "%p = tt.addptr %ws, %k : P, I\n%q = tt.addptr %p, %zeros : P, I\n"
        "%n = arith.subi %zeros, %r : I\n%z = tt.addptr %q, %n : P, I\n"
        "%out = tt.load %z : P",
        X[8 + IDS],
    ),
    "tt.make_range": (
        "%t = tt.make_range {start = 3 : i32, end = 11 : i32} : I" + AS_FLOATS,
        R + 3,
    ),
    "tt.splat": ("%out = tt.splat %half : f32 -> F", np.full(8, 0.5)),
    "tt.unsplat": (
        "%o = tt.splat %c5 : i32 -> tensor<1xi32>\n"
        "%s = tt.unsplat %o : tensor<1xi32> -> i32" + SPREAD,
        np.full(8, 5),
    ),
    "tt.get_program_id": ("%s = tt.get_program_id y : i32" + SPREAD, np.full(8, 2)),
    "tt.get_num_programs": ("%s = tt.get_num_programs y : i32" + SPREAD, np.full(8, 3)),
    "tt.reshape": ("%out = tt.reshape %v24 : tensor<2x4xf32> -> F", V),
    "tt.trans": (
        "%t = tt.trans %v24 {order = array<i32: 1, 0>} : tensor<2x4xf32> -> tensor<4x2xf32>"
        + flat("4x2"),
        V.reshape(2, 4).T,
    ),
    "tt.expand_dims": (
        "%t = tt.expand_dims %v {axis = 1 : i32} : F -> tensor<8x1xf32>" + flat("8x1"),
        V,
    ),
    "tt.reduce": (
        f'%s = "tt.reduce"(%v24) <{{axis = 0 : i32}}> {combiner("addf", "reduce")} '
        ": (tensor<2x4xf32>) -> tensor<4xf32>\n%out = tt.cat %s, %s : tensor<4xf32> -> F",
        np.tile(V[:4] + V[4:], 2),
    ),
    "tt.broadcast": (
        f'%s = "tt.reduce"(%v24) <{{axis = 1 : i32}}> {combiner("maxnumf", "reduce")} '
        ": (tensor<2x4xf32>) -> tensor<2xf32>\n"
        "%e = tt.expand_dims %s {axis = 1 : i32} : tensor<2xf32> -> tensor<2x1xf32>\n"
        "%t = tt.broadcast %e : tensor<2x1xf32> -> tensor<2x4xf32>" + flat("2x4"),
        np.repeat([4, 9], 4),
    ),
    "tt.scan": (
        f'%out = "tt.scan"(%v) <{{axis = 0 : i32, reverse = true}}> {combiner("addf", "scan")} '
        ": (F) -> F",
        np.cumsum(V[::-1])[::-1],
    ),
    "tt.split": (
        "%a, %b = tt.split %w42 : tensor<4x2xf32> -> tensor<4xf32>\n"
        "%out = tt.cat %b, %a : tensor<4xf32> -> F",
        np.r_[W[1::2], W[::2]],
    ),
    "tt.cat": (
        "%a = tt.make_range {start = 0 : i32, end = 4 : i32} : tensor<4xi32>\n"
        "%b = tt.make_range {start = 9 : i32, end = 13 : i32} : tensor<4xi32>\n"
        "%t = tt.cat %a, %b : tensor<4xi32> -> I" + AS_FLOATS,
        [0, 1, 2, 3, 9, 10, 11, 12],
    ),
    "tt.join": (
        "%a, %b = tt.split %w42 : tensor<4x2xf32> -> tensor<4xf32>\n"
        "%t = tt.join %b, %a : tensor<4xf32> -> tensor<4x2xf32>" + flat("4x2"),
        W.reshape(4, 2)[:, ::-1],
    ),
    "tt.gather": (
        "%n = arith.maxsi %k, %zeros : I\n%out = tt.gather %v[%n] {axis = 0 : i32} : (F, I) -> F",
        V[np.maximum(IDS, 0)],
    ),
    "tt.histogram": ("%t = tt.histogram %k : I -> I" + AS_FLOATS, [1, 1, 0, 2, 0, 1, 1, 1]),
    "tt.dot": (
        "%z = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>\n"
        "%t = tt.dot %w42, %z, %w42 : tensor<4x2xf32> * tensor<2x2xf32> -> tensor<4x2xf32>"
        + flat("4x2"),
        W.reshape(4, 2) @ [[1, 2], [3, 4]] + W.reshape(4, 2),
    ),
    "tt.precise_sqrt": ("%a = math.absf %v : F\n%out = tt.precise_sqrt %a : F", np.sqrt(abs(V))),
    "tt.precise_divf": ("%out = tt.precise_divf %v, %w : F", V / W),
    "tt.clampf": (
        "%a = arith.constant dense<-1.0> : F\n%b = arith.constant dense<4.0> : F\n"
        "%out = tt.clampf %v, %a, %b, propagateNan = none : F",
        np.clip(V, -1, 4),
    ),
    "tt.mulhiui": (
        "%a = arith.constant dense<1610612736> : I\n%t = tt.mulhiui %k, %a : I" + AS_FLOATS,
        IDS.astype(np.uint32).astype(np.uint64) * 1610612736 >> 32,
    ),
    "tt.fp_to_fp": (
        "%t = tt.fp_to_fp %v, rounding = rtne : F -> tensor<8xf8E5M2>\n"
        "%out = tt.fp_to_fp %t : tensor<8xf8E5M2> -> F",
        [3, -1.5, 4, 1.25, -5, 8, 2, 6],
    ),
    "tt.bitcast": ("%t = tt.bitcast %v : F -> I" + AS_FLOATS, V.view(np.int32)),
    "tt.extern_elementwise": (
        '%out = tt.extern_elementwise %v, %w {libname = "", libpath = "", '
        'pure = true, symbol = "__nv_fmodf"} : (F, F) -> F',
        np.fmod(V, W),
    ),
    "tt.ptr_to_int": (
        "%a = tt.ptr_to_int %ws : P -> tensor<8xi64>\n"
        "%b = tt.ptr_to_int %x0 : P -> tensor<8xi64>\n"
        "%t = arith.subi %a, %b : tensor<8xi64>\n"
        "%out = arith.sitofp %t : tensor<8xi64> to F",
        4 * (R + 8),
    ),
    "tt.int_to_ptr": (
        "%a = tt.ptr_to_int %xs : P -> tensor<8xi64>\n"
        "%b = arith.constant dense<12> : tensor<8xi64>\n"
        "%c = arith.addi %a, %b : tensor<8xi64>\n"
        "%p = tt.int_to_ptr %c : tensor<8xi64> -> P\n%out = tt.load %p : P",
        X[3:11],
    ),
    "tt.atomic_rmw": (
        "%a = tt.atomic_rmw fadd, acq_rel, gpu, %ys, %v, %m : (P, F, M) -> F",
        OLD + 6 * V * (IDS > 0),
    ),
    "tt.atomic_cas": (
        "%a = tt.atomic_cas acq_rel, gpu, %is, %r, %r8 : (Q, I, I) -> I\n"
        "%t = tt.load %is : Q" + AS_FLOATS,
        np.where(IDS == R, R + 8, IDS),
    ),
    "tt.make_tensor_ptr": (
        "%p = tt.make_tensor_ptr %x, [%l5], [%l1], [%c1] "
        f"{{order = array<i32: 0>}} : {BLOCK}\n"
        f"%out = tt.load %p {{boundaryCheck = array<i32: 0>}} : {BLOCK}",
        np.r_[X[1:5], [0] * 4],
    ),
    "tt.advance": (
        "%p = tt.make_tensor_ptr %x, [%l5], [%l1], [%c1] "
        f"{{order = array<i32: 0>}} : {BLOCK}\n"
        f"%q = tt.advance %p, [%c2] : {BLOCK}\n%out = tt.load %q : {BLOCK}",
        X[3:11],
    ),
    "tt.descriptor_load": (
        f"%d = tt.make_tensor_descriptor %x, [%c5], [%l1] : <f32>, <tensor<8xf32>>\n"
        f"%out = tt.descriptor_load %d[%c2] : {DESCRIPTOR} -> F",
        np.r_[X[2:5], [0] * 5],
    ),
    "tt.descriptor_store": (
        f"%d = tt.make_tensor_descriptor %y, [%c5], [%l1] : <f32>, <tensor<8xf32>>\n"
        f"tt.descriptor_store %d[%c2], %v : {DESCRIPTOR}, F",
        np.r_[OLD[:2], V[:3], OLD[5:]],
    ),
    "tt.make_tensor_descriptor": (
        "%d = tt.make_tensor_descriptor %x, [%c2, %c2], [%l5, %l1] : <f32>, <2x4xf32>\n"
        "%c0 = arith.constant 0 : i32\n"
        "%t = tt.descriptor_load %d[%c0, %c0] : !tt.tensordesc<2x4xf32> -> tensor<2x4xf32>"
        + flat("2x4"),
        [X[0], X[1], 0, 0, X[5], X[6], 0, 0],
    ),
    "tt.descriptor_reduce": (
        f"%d = tt.make_tensor_descriptor %y, [%c5], [%l1] : <f32>, <tensor<8xf32>>\n"
        f"tt.descriptor_reduce add, %d[%c2], %v : {DESCRIPTOR}, F",
        OLD + 6 * np.r_[0, 0, V[:3], 0, 0, 0],
    ),
    "tt.descriptor_gather": (
        "%l2 = arith.constant 2 : i64\n"
        "%d = tt.make_tensor_descriptor %x, [%c5, %c2], [%l2, %l1] : <f32>, <1x1xf32>\n"
        "%t = tt.descriptor_gather %d[%k, %c1] : (!tt.tensordesc<1x1xf32>, I, i32) "
        "-> tensor<8x1xf32>" + flat("8x1"),
        [0, X[1], X[7], X[7], 0, 0, X[3], 0],
    ),
    "tt.descriptor_scatter": (
        "%l2 = arith.constant 2 : i64\n"
        "%d = tt.make_tensor_descriptor %y, [%c2, %c2], [%l2, %l1] : <f32>, <1x2xf32>\n"
        "%rows = arith.constant dense<[1, -1, 2, 0]> : tensor<4xi32>\n"
        "tt.descriptor_scatter %d[%rows, %c1], %w42 "
        ": !tt.tensordesc<1x2xf32>, tensor<4xi32>, i32, tensor<4x2xf32>",
        [100, W[6], 100, W[0], *OLD[4:]],
    ),
    "tt.map_elementwise": (
        '%out = "tt.map_elementwise"(%v, %k) <{pack = 1 : i32}> ({ ^bb0(%a: f32, %b: i32):\n'
        "%c = arith.sitofp %b : i32 to f32\n%d = arith.subf %a, %c : f32\n"
        "tt.map_elementwise.return %d : f32 }) : (F, I) -> F",
        V - IDS,
    ),
    "tts.make_tptr": (f"%p = tts.make_tptr %x {TPTR.format(2, 1)}\n%out = tt.load %p : P", X[1::2]),
    "tts.load": (
        f"%p = tts.make_tptr %x {TPTR.format(1, 2)}\n"
        '%out = "tts.load"(%p, %half) <{operandSegmentSizes = array<i32: 1, 0, 1>, '
        "static_mask_dims = array<i64: 3>}> : (P, f32) -> F",
        np.r_[X[2:5], [0.5] * 5],
    ),
    "tts.store": (
        f"%p = tts.make_tptr %y {TPTR.format(1, 1)}\n"
        '"tts.store"(%p, %v) <{static_mask_dims = array<i64: 3>}> : (P, F) -> ()',
        np.r_[OLD[:1], V[:3], OLD[4:]],
    ),
    "tts.gather": (
        "%out = tts.gather %x[%k] mask = %m default = %half : (<f32>, I) -> F",
        np.where(IDS > 0, X[IDS], 0.5),
    ),
    "tts.scatter": (
        "tts.scatter %v into %y[%k] mask = %m : F into (<f32>, I)",
        [100, V[6], 100, V[3], 100, V[0], V[7], V[4]],
    ),
    "tts.make_unstructured_tptr": (
        '%p = "tts.make_unstructured_tptr"(%x, %r8) : (!tt.ptr<f32>, I) -> P\n'
        "%out = tt.load %p : P",
        W,
    ),
    "tts.make_gather_scatter_tptr": (
        "%n = arith.maxsi %k, %zeros : I\n%p = tts.make_gather_scatter_tptr %x to sizes: [8] "
        "gather_scatter_dim: 0 gather_scatter_offset: %n, strides: [2], offsets: [0] "
        f': I <f32> to {BLOCK}\n%out = "tts.load"(%p) '
        "<{operandSegmentSizes = array<i32: 1, 0, 0>, "
        f"static_mask_dims = array<i64>}}> : ({BLOCK}) -> F",
        X[2 * np.maximum(IDS, 0)],
    ),
    "tt.assert": ('%ok = arith.cmpi slt, %k, %r8 : I\ntt.assert %ok, "small" : M', OLD),
    "tt.print": ('tt.print "v" {hex = false, isSigned = array<i32: 0>} : %v : F', OLD),
    "ttg.barrier": ("ttg.barrier all", OLD),
}


def kernel_of(body):
    stored = "\ntt.store %ys, %out : P" if "%out" in body else ""
    text = f"{HEAD}{body}{stored}\ntt.return\n}}"
    text = re.sub(r"\b[FIPQM]\b", lambda letter: f"tensor<8x{TYPES[letter[0]]}>", text)
    return planner.loads(text, target="memref")


def both_sides(kernel, ids=IDS, grid=(2, 3)):
    inputs = {"arg0": X, "arg1": OLD.astype(np.float32), "arg2": ids, "grid": np.array(grid)}
    emitted = planner.loads(planner.plan(kernel).emit(), target="memref")
    return [planner.run(side, inputs).outputs for side in (kernel, emitted)]


def test_every_op_that_we_read_has_an_expected_value():
    known = {*translator._RULES, *translator._WITH_REGION, *triton.TRANSFERS, *triton.GRID}
    known |= {*pointers.RULES, *tensor_rules.RULES, *tensor_rules.SCALAR_NAMES}
    assert {name for name in known if name.startswith("tt")} == set(CASES)


@pytest.mark.parametrize("name", CASES)
def test_an_op_means_what_numpy_says(name):
    body, expected = CASES[name]
    assert name in body
    for outputs in both_sides(kernel_of(body)):
        np.testing.assert_array_equal(outputs["arg1"], np.ravel(expected).astype(np.float32))


UNSIGNED = IDS.view(np.uint32)
ATOMICS = {
    **{"and": IDS & R, "or": IDS | R, "xor": IDS ^ R, "add": IDS + R, "exch": R},
    **{"max": np.maximum(IDS, R), "umax": np.maximum(UNSIGNED, R).astype(np.int32)},
    **{"min": np.minimum(IDS, R), "umin": np.minimum(UNSIGNED, R)},
}


@pytest.mark.parametrize("kind", [kind for kind in triton.ATOMICS if kind != "fadd"])
def test_an_atomic_gives_the_old_value_and_leaves_the_new(kind):
    kernel = kernel_of(f"%t = tt.atomic_rmw {kind}, acq_rel, gpu, %is, %r : (Q, I) -> I{AS_FLOATS}")
    for outputs in both_sides(kernel, grid=1):
        assert outputs["arg1"].tolist() == IDS.tolist()
        assert outputs["arg2"].tolist() == ATOMICS[kind].tolist()


@pytest.mark.parametrize(("element", "kind"), [("si32", "max"), ("ui32", "umax"), ("ui32", "xor")])
def test_a_descriptor_reduces_with_the_sign_of_its_elements(element, kind):
    kernel = kernel_of(
        "%c8 = arith.constant 8 : i32\n%c0 = arith.constant 0 : i32\n"
        f"%d = tt.make_tensor_descriptor %ids, [%c8], [%l1] : <i32>, <8x{element}>\n"
        f"tt.descriptor_reduce {kind.lstrip('u')}, %d[%c0], %r : !tt.tensordesc<8x{element}>, I"
    )
    for outputs in both_sides(kernel, grid=1):
        assert outputs["arg2"].tolist() == ATOMICS[kind].tolist()


@pytest.mark.parametrize(("row", "expected"), [("%c1", np.r_[X[6:10], [0] * 4]), ("%c2", [0] * 8)])
def test_a_descriptor_load_may_drop_a_leading_axis(row, expected):
    kernel = kernel_of(
        "%d = tt.make_tensor_descriptor %x, [%c2, %c5], [%l5, %l1] : <f32>, <1x8xf32>\n"
        f"%out = tt.descriptor_load %d[{row}, %c1] : !tt.tensordesc<1x8xf32> -> F"
    )
    for outputs in both_sides(kernel, grid=1):
        np.testing.assert_array_equal(outputs["arg1"], expected)


@pytest.mark.parametrize(("name", "largest"), [("f8E4M3FN", 448), ("f8E5M2", 57344)])
def test_a_cast_to_fp8_saturates(name, largest):
    """As `cvt.rn.satfinite` does, which Triton compiles it to."""
    kernel = kernel_of(
        "%big = arith.constant dense<[1.0e6, -1.0e6, 0x7F800000, 0xFF800000, 0x7FC00000, "
        "1.0, 0.0, -2.0]> : F\n"
        f"%t = tt.fp_to_fp %big, rounding = rtne : F -> tensor<8x{name}>\n"
        f"%out = tt.fp_to_fp %t : tensor<8x{name}> -> F"
    )
    for outputs in both_sides(kernel, grid=1):
        np.testing.assert_array_equal(outputs["arg1"], [*[largest, -largest] * 2, np.nan, 1, 0, -2])


def test_a_failed_assertion_stops_the_run():
    with pytest.raises(planner.DeviceFaultError, match="assertion fails"):
        both_sides(kernel_of('tt.assert %m, "positive" : M'))


@pytest.mark.parametrize(
    "body",
    [
        "%out = arith.constant dense<0x7FC12345> : F",
        "%n = arith.constant 0x7FC12345 : f32\n%out = tt.splat %n : f32 -> F",
        "%n = arith.constant dense<0x7FC12345> : F\n%no = arith.cmpi slt, %r, %zeros : I\n"
        "%out = tt.load %xs, %no, %n : P",
    ],
)
def test_a_nan_keeps_its_payload(body):
    for outputs in both_sides(kernel_of(body), grid=1):
        assert outputs["arg1"].view(np.uint32).tolist() == [0x7FC12345] * 8


def test_a_narrow_index_of_a_gather_is_unsigned():
    kernel = kernel_of(
        "%all = tt.make_range {start = 0 : i32, end = 256 : i32} : tensor<256xi32>\n"
        "%bytes = arith.trunci %k : I to tensor<8xi8>\n"
        "%t = tt.gather %all[%bytes] {axis = 0 : i32} : (tensor<256xi32>, tensor<8xi8>) -> I"
        + AS_FLOATS
    )
    for outputs in both_sides(kernel, grid=1):
        assert outputs["arg1"].tolist() == [5, 0, 3, 3, 7, 254, 1, 6]
