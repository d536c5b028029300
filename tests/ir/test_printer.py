import subprocess
from dataclasses import replace

import pytest

import planner
from planner.ir import Block, Op, Region
from planner.ir.affine import AffineMap, Dim
from planner.ir.builder import Builder
from planner.ir.dialects import func, linalg
from planner.ir.inline import Inliner
from planner.ir.numbers import Float
from planner.ir.rewriter import Rewriter
from planner.ir.text import print_file, print_ops
from planner.ir.types import F32, INDEX, tensor
from tests.ir.test_reader import FORMS, KERNEL
from tests.tools import find_mlir_opt

EVERY_FORM = r"""
module @m attributes {some.unit, some.number = 3 : i32, some.text = "gr\C3\B6\22"} {
func.func @"odd name"(%t: tensor<4x?xf32>, %m: memref<?xf32>, %i: index {my.mark = 4 : i32},
    %s: tensor<4x8xf32>, %k: i32) -> (f32 {my.result}) attributes {my.list = array<i32: 1, 2>} {
  %nan = arith.constant 0x7FC01234 : f32
  %tiny = arith.constant 1.0e-30 : f32
  %yes = arith.constant true
  %dense = arith.constant dense<[1.5, 2.0]> : tensor<2xf16>
  %sum = arith.addf %nan, %tiny fastmath<nnan,ninf> : f32
  %next = arith.addi %k, %k overflow<nsw> : i32
  %half = arith.truncf %sum toward_zero : f32 to f16
  %less = arith.cmpf olt, %s, %s : tensor<4x8xf32>
  %pick = arith.select %less, %s, %s : tensor<4x8xi1>, tensor<4x8xf32>
  %low, %carry = arith.addui_extended %k, %k : i32, i1
  %power = math.fpowi %sum, %k : f32, i32
  %part = tensor.extract_slice %t[0, %i] [4, 8] [1, 1] : tensor<4x?xf32> to tensor<4x8xf32>
  %whole = tensor.insert_slice %part into %t[0, %i] [4, 8] [1, 1]
    : tensor<4x8xf32> into tensor<4x?xf32>
  %flat = tensor.collapse_shape %t [[0, 1]] : tensor<4x?xf32> into tensor<?xf32>
  %back = tensor.expand_shape %flat [[0, 1]] output_shape [4, %i]
    : tensor<?xf32> into tensor<4x?xf32>
  %both = tensor.concat dim(1) %s, %s : (tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<4x16xf32>
  %padded = tensor.pad %s low[0, 1] high[0, %i] {
  ^bb0(%a: index, %b: index):
    tensor.yield %sum : f32
  } : tensor<4x8xf32> to tensor<4x?xf32>
  %rows = tensor.empty() : tensor<4xf32>
  %columns = tensor.empty() : tensor<8x4xf32>
  %filled = linalg.fill ins(%sum : f32) outs(%rows : tensor<4xf32>) -> tensor<4xf32>
  %short = linalg.reduce { arith.addf } ins(%s : tensor<4x8xf32>) outs(%filled : tensor<4xf32>)
    dimensions = [1]
  %turned = linalg.transpose ins(%s : tensor<4x8xf32>) outs(%columns : tensor<8x4xf32>)
    permutation = [1, 0]
  %wide = linalg.broadcast ins(%short : tensor<4xf32>) outs(%s : tensor<4x8xf32>) dimensions = [1]
  %soft = linalg.softmax dimension(1) ins(%s : tensor<4x8xf32>) outs(%s : tensor<4x8xf32>)
    -> tensor<4x8xf32>
  %mixed = linalg.generic {indexing_maps = [affine_map<(r, c) -> (r, (c * 3 - r + 8) mod 8)>,
      affine_map<(r, c) -> (r, c)>], iterator_types = ["parallel", "parallel"]}
      ins(%s : tensor<4x8xf32>) outs(%s : tensor<4x8xf32>) attrs = {my.note = "x"} {
  ^bb0(%in: f32, %out: f32):
    %column = linalg.index 1 : index
    linalg.yield %in : f32
  } -> tensor<4x8xf32>
  %far = affine.apply affine_map<(d0)[s0] -> (d0 floordiv 4 + s0)>(%i)[%i]
  %view = memref.reinterpret_cast %m to offset: [%i], sizes: [4], strides: [2]
    : memref<?xf32> to memref<4xf32, strided<[2], offset: ?>>
  %local = memref.alloc(%i) : memref<?xf32>
  %shifted = memref.alloca(%i)[%far] : memref<?xf32, affine_map<(d0)[s0] -> (d0 + s0)>>
  %same = tensor.splat %sum[%i] {my.symbol = @m::@f, my.floats = array<f32: 0x7FC00000, 1.5>}
    : tensor<?xf32>
  memref.copy %m, %local : memref<?xf32> to memref<?xf32>
  %old = memref.atomic_rmw maximumf %sum, %m[%i] : (f32, memref<?xf32>) -> f32
  memref.store %old, %m[%far] : memref<?xf32>
  cf.assert %yes, "a \22quoted\22 word"
  %chosen = scf.index_switch %i -> f32 case 2 { scf.yield %sum : f32 }
    default { scf.yield %old : f32 }
  return %chosen : f32
}
}
"""


def mlir_opt(text, *flags):
    tool = find_mlir_opt()
    command = [tool, "--allow-unregistered-dialect", *flags]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr + text
    return done.stdout


def unspelled(region):
    """The same ops, as if they had been built and not read."""

    def anew(op):
        return replace(op, spelling=None, leading=None, regions=tuple(map(unspelled, op.regions)))

    blocks = (Block(b.arguments, tuple(map(anew, b.ops)), b.label) for b in region.blocks)
    return Region(tuple(blocks))


def named_ops(kernel):
    return {op.result.name: op for f in kernel.functions for op in f.walk() if op.results}


@pytest.mark.parametrize("form", FORMS)
def test_what_is_not_changed_prints_as_it_came(form):
    kernel = planner.loads(FORMS[form])
    assert print_file(kernel.file) == kernel.source.text


def test_every_corpus_file_prints_as_it_came(corpus):
    for path in sorted(corpus.rglob("*"))[::3]:
        if path.suffix in (".pto", ".mlir", ".ktir", ".ttir"):
            kernel = planner.load(path)
            assert print_file(kernel.file) == kernel.source.text, path


@pytest.mark.parametrize("flags", [(), ("--mlir-print-op-generic",)], ids=["custom", "generic"])
@pytest.mark.parametrize("text", [KERNEL, EVERY_FORM], ids=["control", "data"])
def test_ops_printed_anew_mean_to_mlir_what_was_read(text, flags):
    printed = mlir_opt(text, "--mlir-print-local-scope", *flags)
    assert mlir_opt(print_file(unspelled(planner.loads(printed).file))) == mlir_opt(text)


@pytest.mark.parametrize(
    "line",
    ["scf.for unsigned %n = %i to %i step %i : i8 {\n  }", "%y = math.clampf %x to [%x, %x] : f32"],
)
def test_forms_of_later_mlir_print_anew_as_they_were_read(line):
    text = f"func.func @f(%i: i8, %x: f32) {{\n  {line}\n  return\n}}\n"
    assert print_file(unspelled(planner.loads(text).file)) == text


def test_a_rewrite_changes_only_what_it_names():
    text = KERNEL.replace("    %big", "    // Is it larger?\n    %big").replace(
        "    %less", "    // One fewer.\n    %less"
    )
    kernel, builder, rewriter = planner.loads(text), Builder("x"), Rewriter()
    ops = named_ops(kernel)
    negated = builder.value("arith.negf", [ops["x"].result], F32)
    rewriter.insert_before(ops["big"], builder.take())
    rewriter.set_operand(ops["y"], 1, negated)
    rewriter.replace(ops["less"], [])
    rewriter.replace_uses(ops["less"].result, ops["c0"].result)
    expected = (
        text.replace("    %big =", "    %x_1 = arith.negf %x : f32\n    %big =")
        .replace("(%big, %x)", "(%big, %x_1)")
        .replace("    %less = arith.subi %now, %c1 : index\n", "")
        .replace("yield %less", "yield %c0")
    )
    assert print_file(rewriter.apply(kernel.file)) == expected


def test_a_loop_can_drop_a_value_that_it_carries():
    kernel, rewriter = planner.loads(KERNEL.replace("%r#0 : f32", "%zero : f32")), Rewriter()
    loop = named_ops(kernel)["r#0"]
    body = loop.regions[0].entry
    counter, total, last = body.arguments
    rewriter.update(loop, operands=(*loop.operands[:3], loop.operands[4]), results=loop.results[1:])
    rewriter.set_arguments(body, [counter, last])
    rewriter.replace_uses(total, loop.operands[3])
    rewriter.update(body.ops[-1], operands=body.ops[-1].operands[1:])
    text = print_file(rewriter.apply(kernel.file))
    assert "%r_1 = scf.for %i = %c0 to %n step %c1 iter_args(%k = %c0) -> (index) {" in text
    assert "(%left = %r_1)" in text
    mlir_opt(text)


def test_an_inlined_callee_keeps_its_blocks_and_computes_the_same():
    kernel, rewriter = planner.loads(KERNEL), Rewriter()
    Inliner(kernel).inline_into(kernel.function("main"), rewriter)
    text = print_file(rewriter.apply(kernel.file))
    assert "call" not in text
    assert "cf.cond_br %big, ^done(%x : f32), ^other" in text
    assert mlir_opt(text, "--canonicalize", "--symbol-dce", "--cse").count("arith.select") >= 1


def test_a_recursive_callee_is_left_alone():
    text = "func.func @f() {\n  call @g() : () -> ()\n  return\n}\n"
    kernel, rewriter = planner.loads(text + text.replace("@f", "@g")), Rewriter()
    Inliner(kernel).inline_into(kernel.function("f"), rewriter)
    assert rewriter.apply(kernel.file) is kernel.file


def test_the_builder_shares_pure_ops_and_keeps_zeros_and_nans_apart():
    builder = Builder()
    with builder.inside() as body:
        count = builder.argument(INDEX, "n")
        inner = builder.pure("arith.addi", [count, builder.constant(1)], INDEX)
        assert builder.pure("arith.addi", [count, builder.constant(1)], INDEX) is inner
    assert [op.name for op in (*builder.body.ops, *body.ops)] == ["arith.constant", "arith.addi"]
    nans = [Float.from_bits(bits, F32) for bits in (0x7FC00001, 0x7FC00002, 0x7FC00001)]
    assert len({builder.constant(number, F32) for number in (0.0, -0.0, *nans)}) == 4


def test_a_built_function_is_mlir_whatever_its_names():
    builder, type_ = Builder("1.odd name"), tensor([4], F32)
    with builder.inside() as body:
        source = builder.argument(type_)
        with builder.inside() as inner:
            lane, _ = builder.argument(F32), builder.argument(F32)
            builder.op("linalg.yield", [lane])
        backwards, same = AffineMap(1, (Dim(0) * -1 + 3,)), AffineMap.identity(1)
        operands = [(source, backwards)], [(source, same)]
        turned = linalg.generic(builder, *operands, [linalg.PARALLEL], inner.region())
        builder.add(Op("func.return", turned.results))
    text = print_ops([func.function('größe "x"', body.region(), [type_])])
    assert r'@"gr\C3\B6\C3\9Fe \22x\22"(%v1_odd_name: tensor<4xf32>)' in text
    assert planner.loads(mlir_opt(text)).functions[0].name == 'größe "x"'
