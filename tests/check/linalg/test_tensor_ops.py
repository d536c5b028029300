import numpy as np
import pytest

import planner
from planner.check.linalg import TensorInterpreter

A = np.arange(24, dtype=np.float32).reshape(4, 6) - 7
T = "tensor<4x6xf32>"


def evaluate(body, result):
    """Runs ops that make `%r` from `%a`, with some constants and an empty `%e` at hand."""
    kernel = planner.loads(f"""
    func.func @f(%a: {T}) -> {result} {{
      %i1 = arith.constant 1 : index
      %two = arith.constant 2.0 : f32
      %e = tensor.empty() : {result}
      {body}
      return %r : {result}
    }}""")
    return TensorInterpreter(kernel).run(kernel.functions[0], [A])[0]


def generic(maps, kinds, body, result, ins="%a", init="%e"):
    dims, *results = maps.split(";")
    maps = ", ".join(f"affine_map<({dims}) -> ({r})>" for r in results)
    kinds = ", ".join('"parallel"' if kind == "p" else '"reduction"' for kind in kinds)
    arguments = ["%x: f32", "%y: f32"][: ins.count("%")]
    return f"""%r = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
      ins({ins} : {", ".join([T] * len(arguments))}) outs({init} : {result}) {{
      ^bb0({", ".join(arguments)}, %o: f32):
        {body}
        linalg.yield %v : f32
    }} -> {result}"""


COPY = "%v = arith.mulf %x, %two : f32"
ROW, SQUARE, FLAT = "tensor<4xf32>", "tensor<4x4xf32>", "tensor<24xf32>"
TWOS = f"%t = tensor.splat %two : {ROW}\n"
GENERICS = {
    "transposed": ("i,j;j,i;i,j", "pp", COPY, "tensor<6x4xf32>", 2 * A.T),
    "input map": ("i;i floordiv 6, i mod 6;i", "p", COPY, FLAT, 2 * A.ravel()),
    "output map": ("i,j;i,j;j * 4 + i", "pp", COPY, FLAT, 2 * A.T.ravel()),
    "constant index": ("i,j;i,0;i,j", "pp", COPY, SQUARE, 2 * A[:, [0] * 4]),
    "sum": ("i,j;i,j;i", "pr", "%v = arith.addf %o, %x : f32", ROW, A.sum(1)),
    "sum into every lane": (
        *("i,j,k;i,j;i,k", "prp", "%v = arith.addf %x, %o : f32", SQUARE),
        np.tile(A.sum(1, keepdims=True), 4),
    ),
    "max": ("i,j;i,j;i", "pr", "%v = arith.maximumf %o, %x : f32", ROW, A.max(1)),
    "index": (
        "i,j;i,j;i,j",
        "pp",
        "%j = linalg.index 1 : index\n %c = arith.cmpi ult, %j, %i1 : index\n"
        "%v = arith.select %c, %two, %x : f32",
        T,
        np.where(np.arange(6) < 1, 2, A),
    ),
    "branch": (
        "i,j;i,j;i,j",
        "pp",
        "%c = arith.cmpf ogt, %x, %two : f32\n"
        "%v = scf.if %c -> f32 { scf.yield %x : f32 } else { scf.yield %two : f32 }",
        T,
        np.maximum(A, 2),
    ),
}


@pytest.mark.parametrize("case", GENERICS)
def test_generic(case):
    maps, kinds, body, result, expected = GENERICS[case]
    np.testing.assert_array_equal(evaluate(generic(maps, kinds, body, result), result), expected)


def test_a_sum_of_products_is_a_matmul():
    body = "%p = arith.mulf %x, %y : f32\n %v = arith.addf %o, %p : f32"
    text = generic("i,j,k;i,k;j,k;i,j", "ppr", body, SQUARE, ins="%a, %a")
    np.testing.assert_array_equal(evaluate(text, SQUARE), A @ A.T)


def test_a_reduction_that_is_not_associative_runs_in_order():
    body = "%d = arith.mulf %o, %two : f32\n %v = arith.addf %d, %x : f32"
    text = TWOS + generic("i,j;i,j;i", "pr", body, ROW, init="%t")
    np.testing.assert_array_equal(evaluate(text, ROW), 128 + A @ 2.0 ** np.arange(5, -1, -1))


def test_elements_that_no_map_reaches_stay_poisoned():
    result = evaluate(generic("i,j;i,j;i * 8 + j", "pp", COPY, "tensor<32xf32>"), "tensor<32xf32>")
    np.testing.assert_array_equal(np.isnan(result), np.arange(32) % 8 >= 6)


def test_a_map_that_leaves_its_operand_faults():
    with pytest.raises(planner.DeviceFaultError, match="leaves its operand"):
        evaluate(generic("i,j;i,j - 1;i,j", "pp", COPY, T), T)


def test_extents_that_disagree_are_refused():
    with pytest.raises(planner.InputError, match="extents 6 and 4"):
        evaluate(generic("i,j;i,j;i,j", "pp", COPY, SQUARE), SQUARE)


def triton_fold(name, combiner, result):
    return f""" %r = "tt.{name}"(%a) ({{ ^bb0(%x: f32, %y: f32):
      %v = arith.{combiner} %x, %y : f32
      tt.{name}.return %v : f32 }}) {{axis = 1 : i32}} : ({T}) -> {result}"""


OPS = [
    (f"%r = linalg.sub ins(%a, %a : {T}, {T}) outs(%e : {T}) -> {T}", 0 * A),
    (f"%r = linalg.square ins(%a : {T}) outs(%e : {T}) -> {T}", A * A),
    (f"%r = linalg.map {{ arith.addf }} ins(%a, %a : {T}, {T}) outs(%e : {T})", A + A),
    (f"%r = linalg.fill ins(%two : f32) outs(%e : {T}) -> {T}", 0 * A + 2),
    (f"%r = linalg.transpose ins(%a : {T}) outs(%e : tensor<6x4xf32>) permutation = [1, 0]", A.T),
    (
        f"%r = linalg.broadcast ins(%a : {T}) outs(%e : tensor<4x2x6xf32>) dimensions = [1]",
        np.stack((A, A), 1),
    ),
    (
        f"{TWOS} %r = linalg.reduce {{ arith.addf }} ins(%a : {T}) outs(%t : {ROW}) "
        "dimensions = [1]",
        A.sum(1) + 2,
    ),
    (
        f"%r = linalg.matmul_transpose_b ins(%a, %a : {T}, {T}) outs(%e : {SQUARE}) -> {SQUARE}",
        A @ A.T,
    ),
    (f"%r = tensor.extract_slice %a[%i1, 1] [1, 3] [1, 2] : {T} to tensor<3xf32>", A[1, 1::2]),
    (
        f"{TWOS} %r = tensor.insert_slice %t into %a[0, %i1] [4, 1] [1, 1] : {ROW} into {T}",
        np.where(np.arange(6) == 1, 2, A),
    ),
    (
        "%r = tensor.pad %a low[0, %i1] high[2, 0] { ^bb0(%i: index, %j: index):\n"
        f"tensor.yield %two : f32 }} : {T} to tensor<6x7xf32>",
        np.pad(A, ((0, 2), (1, 0)), constant_values=2),
    ),
    (f"%r = tensor.collapse_shape %a [[0, 1]] : {T} into {FLAT}", A.ravel()),
    (f"%r = tensor.concat dim(0) %a, %a : ({T}, {T}) -> tensor<8x6xf32>", np.vstack((A, A))),
    (triton_fold("reduce", "addf", ROW), A.sum(1)),
    (triton_fold("reduce", "subf", ROW), np.subtract.reduce(A, 1)),
    (triton_fold("scan", "addf", T), A.cumsum(1)),
    (
        f"%t = tt.trans %a {{order = array<i32: 1, 0>}} : {T} -> tensor<6x4xf32>\n"
        f"%c = tt.splat %two : f32 -> {SQUARE}\n"
        f"%r = tt.dot %a, %t, %c : {T} * tensor<6x4xf32> -> {SQUARE}",
        A @ A.T + 2,
    ),
]


@pytest.mark.parametrize(("body", "expected"), OPS, ids=range(len(OPS)))
def test_named_op(body, expected):
    result = f"tensor<{'x'.join(map(str, expected.shape))}xf32>"
    np.testing.assert_array_equal(evaluate(body, result), expected)


def test_a_slice_outside_its_tensor_faults():
    with pytest.raises(planner.DeviceFaultError, match="extract_slice leaves"):
        evaluate(f"%r = tensor.extract_slice %a[1, 0] [4, 4] [1, 1] : {T} to {SQUARE}", SQUARE)
