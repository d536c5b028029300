"""Mistakes that a reader with no grammar for each op could let through."""

import pytest

import planner

KERNEL = """func.func private @consume(f32)
func.func @f(%x: tensor<4xf32>, %p: !tt.ptr<f32>, %i: index, %s: f32, %m: memref<4xf32>) {
  %sum = arith.addf %s, %s : f32
  %full = linalg.fill ins(%sum : f32) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  %first = tensor.extract %full[%i] : tensor<4xf32>
  %many = tt.splat %first : f32 -> tensor<8xf32>
  tt.store %p, %s : !tt.ptr<f32>
  memref.store %s, %m[%i] : memref<4xf32>
  func.call @consume(%s) : (f32) -> ()
  return
}
"""


@pytest.mark.parametrize("slip", ["arith.adf", "arith.adddf", "arith.adfd", "arith.abdf"])
def test_a_misspelt_op_is_refused(slip):
    with pytest.raises(planner.InputError, match=r"did you mean arith\.addf\?") as caught:
        planner.loads(KERNEL.replace("arith.addf", slip))
    assert caught.value.location.line == 3


@pytest.mark.parametrize("name", ["arith.scaling_addf", "mine.addf", "math.atan2"])
def test_an_op_that_is_merely_unknown_is_read(name):
    (function,) = planner.loads(KERNEL.replace("arith.addf", name)).functions
    assert next(function.walk()).name == name


@pytest.mark.parametrize(
    ("written", "value", "line"),
    [
        ("%sum : f32", "sum", 4),
        ("%x : tensor<4xf32>", "x", 4),
        ("%full[%i] : tensor<4xf32>", "full", 5),
        ("%first : f32", "first", 6),
        ("%s : !tt.ptr<f32>", "p", 7),
        ("%m[%i] : memref<4xf32>", "m", 8),
        ("(%s) : (f32)", "s", 9),
    ],
)
def test_a_written_type_must_be_the_operands(written, value, line):
    with pytest.raises(planner.InputError, match=f"%{value} is .*f32.*, but is used as") as caught:
        planner.loads(KERNEL.replace(written, written.replace("f32", "f16")))
    assert caught.value.location.line == line


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("arith.addf %s, %s : f32", "mine.largest %x : tensor<4xf32>"),
        ("%s : !tt.ptr<f32>", "%s : f32"),
        (
            "linalg.fill ins(%sum : f32) outs(%x : tensor<4xf32>) -> tensor<4xf32>",
            "bufferization.to_tensor %m restrict : memref<4xf32>",
        ),
    ],
)
def test_a_type_that_only_seems_to_differ_is_let_be(old, new):
    assert old in KERNEL
    (function,) = planner.loads(KERNEL.replace(old, new)).functions
    assert len(list(function.walk())) == 8
