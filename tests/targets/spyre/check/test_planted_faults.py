"""`verify` must refuse emitted text that has been made wrong."""

import json
import re

import pytest

import planner
from planner.ir.rewriter import Rewriter
from planner.ir.text import print_file
from tests.folders import GRAPHS, INTRINSICS

CAUGHT = (planner.MismatchError, planner.DeviceFaultError)
REVERSED = tuple(range(63, -1, -1))
UPCAST = """
func.func @upcast(%x: tensor<4x128xf16>, %y: tensor<4x128xf32>) -> tensor<4x128xf32> {
  %wide = arith.extf %x : tensor<4x128xf16> to tensor<4x128xf32>
  %sum = arith.addf %wide, %y : tensor<4x128xf32>
  return %sum : tensor<4x128xf32>
}"""


def without_rearrangement(text):
    """The first rearrangement is cut out, and its readers read its operand."""
    kernel = planner.loads(text)
    ops = kernel.functions[0].walk()
    repair = next(op for op in ops if op.attributes.get("planner.repair") == "rearrange")
    rewriter = Rewriter()
    rewriter.replace(repair, [])
    rewriter.replace_uses(repair.result, repair.operands[0])
    return print_file(rewriter.apply(kernel.file))


def graph(shape, *ops, dtype="f16"):
    """A chain of (op, attrs) on one input."""
    steps = [
        {"name": f"v{at + 1}", "op": op, "inputs": [f"v{at}"], "attrs": attrs}
        for at, (op, attrs) in enumerate(ops)
    ]
    inputs = [{"name": "v0", "dtype": dtype, "shape": shape}]
    outputs = [{"value": f"v{len(ops)}"}]
    document = {"format": 1, "target": "spyre", "inputs": inputs, "ops": steps, "outputs": outputs}
    return planner.loads(json.dumps(document))


def assert_caught(kernel, pattern, replacement, message=None):
    text = planner.plan(kernel).emit()
    planner.verify(kernel, emitted=text)
    wrong, count = re.subn(pattern, replacement, text, count=1)
    assert count
    with pytest.raises(CAUGHT, match=message):
        planner.verify(kernel, emitted=wrong)


@pytest.mark.parametrize(
    "name",
    [
        *("rmsnorm-2", "rmsnorm-4", "rmsnorm-2-any-output", "shared-rearrangement"),
        *("upcast-output", "transpose-then-upcast", "partial-stick-sum"),
    ],
)
def test_a_removed_rearrangement(cli, tmp_path, name):
    path, emitted = GRAPHS / f"{name}.json", tmp_path / "emitted.mlir"
    emitted.write_text(cli("emit", path).out)
    assert cli("verify", path, "--emitted", emitted).status == 0
    emitted.write_text(without_rearrangement(emitted.read_text()))
    finished = cli("verify", path, "--emitted", emitted)
    assert finished.status == 1
    assert "elements differ" in finished.err


def test_a_rearrangement_removed_from_mlir():
    kernel = planner.loads(UPCAST)
    with pytest.raises(planner.MismatchError, match="elements differ"):
        planner.verify(kernel, emitted=without_rearrangement(planner.plan(kernel).emit()))


@pytest.mark.parametrize("shape", ["4x2", "64x32", "3x96"])
def test_a_cast_of_part_of_a_stick_is_not_a_fault(shape):
    assert planner.verify(planner.loads(UPCAST.replace("4x128", shape))).runs == {"upcast": 3}


def test_staggered_memory_that_is_read_as_if_it_were_ordered(corpus):
    text = (corpus / "spyre/ttir/rewrite-descriptor-layout.mlir").read_text()
    hint = 'tt.spyre_tensor_layout %desc {element_arrangement = "DL16_TO_FP32", '
    hinted = text.replace("tt.spyre_tensor_layout %desc {", hint, 1)
    kernel = planner.loads(hinted)
    planner.verify(kernel)
    with pytest.raises(planner.MismatchError, match="out of order"):
        planner.verify(kernel, emitted=hinted)


def test_a_cast_of_a_value_made_sparse_is_not_a_fault():
    kernel = planner.loads("""func.func @f(%x: tensor<32xf32>) -> tensor<31xf16> {
      %tail = tensor.extract_slice %x[1] [31] [1] : tensor<32xf32> to tensor<31xf32>
      %sum = arith.addf %tail, %tail : tensor<31xf32>
      %y = arith.truncf %sum : tensor<31xf32> to tensor<31xf16>
      return %y : tensor<31xf16>
    }""")
    assert planner.verify(kernel).runs == {"f": 3}


def test_a_cast_that_claims_not_to_stagger():
    with pytest.raises(planner.DeviceFaultError, match="does not move its lanes"):
        planner.verify(planner.loads(UPCAST), emitted=UPCAST)


@pytest.mark.parametrize("name", ["rmsnorm-1", "round-trip-96", "upcast-output"])
def test_text_for_another_stagger_even_where_the_errors_cancel(name):
    kernel = planner.load(GRAPHS / f"{name}.json")
    plan = planner.plan(kernel, stagger=REVERSED)
    planner.verify(plan)
    with pytest.raises(planner.DeviceFaultError, match="does not move its lanes"):
        planner.verify(kernel, emitted=plan.emit())


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        ("spyreop.rsqrt", "spyreop.sqrt", "elements differ"),
        ("arith.addf", "arith.subf", "elements differ"),
        (r"1\.0e-06", "1.0e-05", "elements differ"),
        (r"0\.00390625", "0.0041", "elements differ"),
        (r"-> \(d0, d2\)>", "-> (0, d2)>", "elements differ"),
        (r"  ktdp\.store .*", "", "nothing wrote"),
        ('"FP32_TO_DL16"', '"STANDARD"', "x is STANDARD@1 here, but FP32_TO_DL16@1"),
        (r", %y_address: index", ", %y_address: index, %more: index", "must take 3 addresses"),
    ],
)
def test_a_changed_rmsnorm(pattern, replacement, message):
    assert_caught(planner.load(GRAPHS / "rmsnorm-2.json"), pattern, replacement, message)


@pytest.mark.parametrize("reduction", ["sum", "max", "min"])
def test_padding_that_is_not_masked(reduction):
    kernel = graph([8, 40], (reduction, {"axis": -1}))
    assert_caught(kernel, r"(arith\.select %\S+, (%\S+),) %\S+", r"\1 \2", "padding")


def test_padding_that_a_nan_would_hide():
    kernel = graph([8, 40], ("max", {"axis": -1}))
    text = planner.plan(kernel).emit().replace("maximumf", "maxnumf")
    planner.verify(kernel, emitted=text)
    with pytest.raises(planner.MismatchError, match="gives 448"):
        planner.verify(
            kernel, emitted=re.sub(r"(arith\.select %\S+, (%\S+),) %\S+", r"\1 \2", text)
        )


def test_precision_that_is_lowered_silently():
    narrowed = r"%h = arith.truncf \2 : f32 to f16\n %w = arith.extf %h : f16 to f32\n \1 %w"
    kernel = graph([4, 64], ("exp", {}), dtype="f32")
    assert_caught(kernel, r"(%\S+ = spyreop\.exp) (%\S+)", narrowed, "elements differ")


@pytest.mark.parametrize(
    ("name", "pattern", "replacement"),
    [
        ("sigmoid-chain", "spyreop.sigmoid %", "spyreop.silu %"),
        ("sigmoid-chain", "spyreop.sigmoid %", "spyreop.gelu %"),
        ("gelu-chain", "spyreop.gelu %", "spyreop.silu %"),
        ("softplus-chain", r"(%\S+ beta) \S+", r"\1 0.5"),
    ],
)
def test_a_changed_intrinsic(name, pattern, replacement):
    assert_caught(planner.load(INTRINSICS / f"{name}.mlir"), pattern, replacement)


@pytest.mark.parametrize(
    ("path", "pattern", "replacement"),
    [
        ("spyre/ktir/latency/softmax_small.mlir", r"spyreop\.exp", "spyreop.sigmoid"),
        ("spyre/ktir/ktir/scalar_broadcast.mlir", r"ktdp\.store .*", ""),
        ("spyre/ktir/rfc/indirect-access-copy.mlir", r"ind\(%IDX2\[%m, %k\]\) *\] *\{", "(%k)] {"),
        ("spyre/ktir/triton-ktir/vector_add_ktir.mlir", r"%y_view\[%offset", "%x_view[%offset"),
    ],
)
def test_a_changed_kernel(corpus, path, pattern, replacement):
    assert_caught(planner.load(corpus / path), pattern, replacement)


def test_results_that_are_all_nan_prove_nothing():
    kernel = graph([4, 64], ("exp", {}), ("neg", {}), ("sqrt", {}))
    with pytest.raises(planner.NotCheckedError, match="no defined result"):
        planner.verify(kernel)
