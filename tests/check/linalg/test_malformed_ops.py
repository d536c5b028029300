import numpy as np
import pytest

import planner
from planner.check.linalg import TensorInterpreter

T, OPEN = "tensor<4x6xf32>", "tensor<?x6xf32>"


def function(body):
    return f"""func.func @f(%a: {T}, %d: {OPEN}, %m: memref<4x6xf32>, %x: f32, %i: index) {{
      {body}
      return
    }}"""


def reduction(attributes, result="tensor<4xf32>", arguments="%p: f32, %q: f32"):
    return f"""%r = "tt.reduce"(%a) ({{ ^bb0({arguments}): tt.reduce.return %p : f32 }})
      {attributes} : ({T}) -> {result}"""


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("%r = arith.addf %x : f32", "needs 2 operands, but has 1"),
        ("%r = arith.addi %x, %x : f32", "needs integers for %x"),
        (f"%r = arith.extf %a : {T} to tensor<6xf64>", r"gives the shape \[4, 6\]"),
        ("%r = arith.constant 1.5 : i32", "needs an integer"),
        ("%r = affine.apply affine_map<(i, j) -> (i + j)>(%i)", "needs 2 operands for its map"),
        (f"%r = tensor.extract %a[%i] : {T}", "needs 2 indices"),
        (f"%r = tensor.empty() : {OPEN}", "needs a size for each"),
        (f"%r = tensor.collapse_shape %a [[0, 2]] : {T} into tensor<24xf32>", "each dimension"),
        (f"%r = tensor.extract_slice %a[0, 0] [2, 2] [1, 1] : {T} to tensor<3xf32>", "sizes"),
        ("%r = memref.load %m[%i, %x] : memref<4x6xf32>", "needs an index for %x"),
        (f"%r = linalg.map {{ arith.addf }} ins(%a : {T}) outs(%a : {T})", "needs 2 operands"),
        (f"%r = linalg.add ins(%a : {T}) outs(%a : {T}) -> {T}", "needs 3 operands"),
        (f"%r = linalg.transpose ins(%a : {T}) outs(%a : {T}) permutation = [1, 1]", "permutation"),
        ("%r = tt.make_range {start = 0 : i32, end = 5 : i32} : tensor<4xi32>", "not 4 numbers"),
        (f"%r = tt.broadcast %a : {T} -> tensor<8x6xf32>", "gives the shape"),
        (f"%r = tt.reshape %a : {T} -> tensor<25xf32>", "cannot make"),
        (f"%r = tt.dot %a, %a, %a : {T} * {T} -> {T}", "do not multiply"),
        (reduction(""), "needs its axis"),
        (reduction("{axis = 0 : i32}"), r"gives the shape \[6\]"),
        (reduction("{axis = 1 : i32}", arguments="%p: f32"), r"takes \(f32, f32\)"),
    ],
)
def test_a_malformed_op_is_refused_as_it_is_read(body, complaint):
    with pytest.raises(planner.InputError, match=complaint) as caught:
        planner.loads(function(body), target="memref")
    assert caught.value.location.line == 2


@pytest.mark.parametrize(
    "body",
    [
        f"%r = tensor.cast %d : {OPEN} to {T}",
        f"%c = tensor.cast %a : {T} to {OPEN}\n %r = arith.addf %c, %d : {OPEN}",
        f"%r = tensor.insert_slice %d into %a[0, 0] [%i, 6] [1, 1] : {OPEN} into {T}",
        f"%r = tensor.expand_shape %d [[0, 1], [2]] : {OPEN} into tensor<?x2x6xf32>",
        f"%r = tensor.dim %d, %i : {OPEN}",
    ],
)
def test_a_dynamic_extent_that_does_not_fit_is_a_fault(body):
    kernel = planner.loads(function(body), target="memref")
    arguments = [np.zeros((4, 6), np.float32), np.zeros((3, 6), np.float32), None, 1.0, 2]
    with pytest.raises(planner.DeviceFaultError):
        TensorInterpreter(kernel).run(kernel.functions[0], arguments)


@pytest.mark.parametrize(
    ("written", "bits"),
    [
        ("0x7F801234 : f32", [0x7F801234]),
        ("dense<[0x7F81, 0xFFC1]> : tensor<2xbf16>", [0x7F81, 0xFFC1]),
        ("1.00390625001 : bf16", [0x3F81]),
    ],
)
def test_constants_keep_their_bits(written, bits):
    type_ = written.partition(" : ")[2]
    text = f"func.func @f() -> {type_} {{ %r = arith.constant {written}\n return %r : {type_} }}"
    kernel = planner.loads(text, target="memref")
    (value,) = TensorInterpreter(kernel).run(kernel.functions[0], [])
    assert np.ravel(value).view(f"u{value.dtype.itemsize}").tolist() == bits
