"""KTIR, linalg and Triton IR, rewritten in place."""

import random
import re

import pytest

import planner
from planner.errors import InputError

S, U, D = "STANDARD", "DL16_TO_FP32", "FP32_TO_DL16"
H, F = "tensor<4x128xf16>", "tensor<4x128xf32>"


def hint(arrangement):
    return f'{{element_arrangement = "{arrangement}"}}'


def test_every_corpus_file_is_emitted_with_nothing_that_the_scheduler_rejects(corpus):
    paths = sorted((corpus / "spyre").rglob("*.mlir"))
    assert len(paths) == 40
    for path in paths:
        plan = planner.plan(planner.load(path))
        assert plan.status == "optimal", path
        left = {op.name for f in planner.loads(plan.emit()).functions for op in f.walk()}
        assert left.isdisjoint({"math.exp", "math.sqrt", "math.rsqrt", "arith.divf"}), path


def test_what_needs_nothing_is_written_back_as_it_came(corpus):
    kernel = planner.load(corpus / "spyre" / "ttir" / "rewrite-descriptor-layout-matmul.mlir")
    plan = planner.plan(kernel)
    assert plan.emit() == kernel.source.text
    assert all("no matmul of f32" in warning.message for warning in plan.warnings) and plan.warnings


LOOP = f"""func.func @f(%x: {H} {hint(D)}, %w: {H}) -> {H} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%acc = %w) -> ({H}) {{
    %next = arith.addf %acc, %x : {H}
    scf.yield %next : {H}
  }}
  return %r : {H}
}}"""


def test_a_repair_stays_outside_a_loop(repairs):
    plan = planner.plan(planner.loads(LOOP))
    text = plan.emit()
    assert repairs(plan) == [f"x: {D} -> {S}"]
    assert text.index("spyreop.identity") < text.index("scf.for")
    planner.verify(plan)


def test_an_emitted_kernel_is_not_permuted_twice():
    text = planner.plan(planner.loads(LOOP)).emit()
    assert planner.plan(planner.loads(text)).emit() == text


def test_a_repair_sinks_into_the_only_arm_that_needs_it():
    text = f"""func.func @f(%x: {H} {hint(D)}, %w: {H}, %c: i1) -> {H} {{
      %r = scf.if %c -> ({H}) {{
        %s = arith.addf %x, %w : {H}
        scf.yield %s : {H}
      }} else {{
        scf.yield %w : {H}
      }}
      return %r : {H}
    }}"""
    plan = planner.plan(planner.loads(text))
    assert plan.emit().index("spyreop.identity") > plan.emit().index("scf.if")
    planner.verify(plan)


def test_an_unknown_op_is_a_barrier(repairs):
    text = f"""func.func @f(%x: {H} {hint(D)}) -> {H} {{
      %y = "my.scan"(%x) : ({H}) -> {H}
      return %y : {H}
    }}"""
    plan = planner.plan(planner.loads(text))
    assert repairs(plan) == [f"x: {D} -> {S}"]
    assert "my.scan" in plan.warnings[0].message
    assert '"my.scan"(%x_rearrange)' in plan.emit()


@pytest.mark.parametrize(("op", "count"), [("math.exp", 0), ("math.erf", 2)])
def test_a_body_that_the_device_lacks_takes_standard(repairs, op, count):
    text = f"""#id = affine_map<(i, j) -> (i, j)>
    func.func @f(%x: {F} {hint(U)}) -> ({F} {hint(U)}) {{
      %y = linalg.generic {{indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}}
          ins(%x : {F}) outs(%x : {F}) {{
      ^bb0(%a: f32, %o: f32):
        %r = {op} %a : f32
        linalg.yield %r : f32
      }} -> {F}
      return %y : {F}
    }}"""
    plan = planner.plan(planner.loads(text))
    assert len(repairs(plan)) == count
    planner.verify(plan)


def test_a_callees_hint_holds_at_its_calls(repairs):
    text = f"""func.func private @g(%x: {H} {hint(D)}) -> ({H} {hint(D)}) {{
      %y = math.exp %x : {H}
      return %y : {H}
    }}
    func.func @f(%x: {H}) -> {H} {{
      %y = func.call @g(%x) : ({H}) -> {H}
      return %y : {H}
    }}"""
    assert repairs(planner.plan(planner.loads(text))) == [f"x: {S} -> {D}", f"y: {D} -> {S}"]


def triton(source, target, dtype="f32", arrays=("1, 0, 1", "1, 0, 2", "64, 0, 64"), start=0):
    def descriptor(name, type_, arrangement):
        src, op, arg = arrays
        return f"""
  %{name}d = tt.make_tensor_descriptor %{name}, [%n, %n], [%row, %one]
      : !tt.ptr<{type_}>, !tt.tensordesc<64x64x{type_}>
  tt.spyre_tensor_layout %{name}d {{phys_src = array<i64: {src}>, phys_op = array<i64: {op}>,
      phys_arg = array<i64: {arg}>, element_arrangement = "{arrangement}"}}
      : !tt.tensordesc<64x64x{type_}>"""

    wide = f"tensor<64x64x{dtype}>"
    return f"""tt.func @f(%a: !tt.ptr<f16>, %b: !tt.ptr<{dtype}>) {{
  %c0 = arith.constant 0 : i32
  %start = arith.constant {start} : i32
  %n = arith.constant 128 : i32
  %row = arith.constant 128 : i64
  %one = arith.constant 1 : i64{descriptor("a", "f16", source)}{descriptor("b", dtype, target)}
  %x = tt.descriptor_load %ad[%c0, %start] : !tt.tensordesc<64x64xf16> -> tensor<64x64xf16>
  %y = arith.extf %x : tensor<64x64xf16> to {wide}
  tt.descriptor_store %bd[%c0, %c0], %y : !tt.tensordesc<64x64x{dtype}>, {wide}
  tt.return
}}"""


@pytest.mark.parametrize(
    ("source", "target", "count"), [(S, U, 0), (D, S, 0), (S, S, 1), (D, U, 1)]
)
def test_descriptor_hints_are_states(repairs, source, target, count):
    plan = planner.plan(planner.loads(triton(source, target)))
    assert len(repairs(plan)) == count
    planner.verify(plan)


def test_the_stagger_follows_the_markers_stick():
    plan = planner.plan(planner.loads(triton(S, U, arrays=("0, 1, 0", "1, 0, 2", "64, 0, 64"))))
    assert [value.layout for value in plan.functions[0].values] == [f"{S}@0", f"{U}@0"]
    planner.verify(plan)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (triton(U, S), f"ad is f16, but {U}"),
        (triton(D, S, start=32), "must start at a multiple of 64"),
        (triton(S, S, arrays=("1, 0", "1, 0, 2", "64, 0, 64")), "one length"),
        (triton(S, S, arrays=("2, 0, 2", "1, 0, 2", "64, 0, 64")), "names dimension 2"),
        (triton(S, S, arrays=("1, 0, 1", "1, 0, 1", "64, 0, 64")), "may repeat only"),
        (triton(S, S, arrays=("1, 0, 1", "1, 0, 2", "0, 0, 64")), "above 0"),
        (triton(S, S, arrays=("1, 0, 1", "1, 0, 2", "128, 0, 128")), "narrower"),
        (LOOP.replace("128", "96"), "whole groups of 64"),
    ],
    ids=lambda text: text[:24],
)
def test_bad_hints_are_located(text, message):
    with pytest.raises(InputError, match=message) as caught:
        planner.plan(planner.loads(text))
    assert caught.value.location is not None


def test_an_fp32_stick_that_cannot_move_is_left_with_a_warning(repairs):
    text = f"""func.func @f(%x: {F}) -> tensor<128x4xf32> {{
      %e = tensor.empty() : tensor<128x4xf32>
      %y = linalg.transpose ins(%x : {F}) outs(%e : tensor<128x4xf32>) permutation = [1, 0]
      return %y : tensor<128x4xf32>
    }}"""
    plan = planner.plan(planner.loads(text))
    assert (repairs(plan), plan.emit()) == (["y: STANDARD@0 -> STANDARD"], text)
    assert "no restickify" in plan.warnings[0].message


def test_a_vector_with_no_hint_is_dense_where_it_is_cast():
    text = """func.func @f(%x: tensor<64xf16>) -> tensor<1xf32> {
      %w = arith.extf %x : tensor<64xf16> to tensor<64xf32>
      %y = tensor.extract_slice %w[5] [1] [1] : tensor<64xf32> to tensor<1xf32>
      return %y : tensor<1xf32>
    }"""
    plan = planner.plan(planner.loads(text))
    assert plan.functions[0].values[0].layout == S
    planner.verify(plan)


class RandomFunction:
    """Casts, math, generics, reductions, views and loops on one shape and its transpose."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.arguments, self.values = [], [], []
        self.shape = self.random.choice([(4, 64), (3, 128), (2, 96), (5, 10), (64, 64)])
        value = self.argument()
        for _ in range(self.random.randint(2, 6)):
            steps = (self.cast, self.cast, self.math, self.generic, self.reduce, self.loop)
            value = self.random.choice((*steps, self.select, self.views))(*value)
            self.values.append(value)
        results = [value, self.random.choice(self.values)]
        types = [self.type(dtype) for _, dtype in results]
        declared = ", ".join(f"{self.type(dtype)} {self.hint(dtype)}" for _, dtype in results)
        end = f"return {', '.join(name for name, _ in results)} : {', '.join(types)}"
        head = f"func.func @f({', '.join(self.arguments)}) -> ({declared}) {{"
        self.text = "\n  ".join([head, *self.lines, end]) + "\n}\n"

    def type(self, dtype, shape=None):
        return f"tensor<{''.join(f'{n}x' for n in shape or self.shape)}{dtype}>"

    def hint(self, dtype):
        is_hinted = self.shape[1] % 64 == 0 and self.random.random() < 0.4
        return hint(D if dtype == "f16" else U) if is_hinted else ""

    def argument(self, dtype=None):
        dtype, name = dtype or self.random.choice(["f16", "f32"]), f"%a{len(self.arguments)}"
        self.arguments.append(f"{name}: {self.type(dtype)} {self.hint(dtype)}")
        self.values.append((name, dtype))
        return name, dtype

    def other(self, dtype):
        known = [name for name, kind in self.values if kind == dtype]
        is_new = not known or self.random.random() < 0.5
        return self.argument(dtype)[0] if is_new else self.random.choice(known)

    def line(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def outs(self, dtype, shape=None):
        type_ = self.type(dtype, shape)
        return f"outs({self.line(f'tensor.empty() : {type_}')} : {type_})"

    def cast(self, x, dtype):
        verb, new = ("extf", "f32") if dtype == "f16" else ("truncf", "f16")
        return self.line(f"arith.{verb} {x} : {self.type(dtype)} to {self.type(new)}"), new

    def math(self, x, dtype):
        z, t = self.other(dtype), self.type(dtype)
        texts = [f"arith.mulf {x}, {z} : {t}", f"arith.negf {x} : {t}", f"math.tanh {x} : {t}"]
        texts.append(f"linalg.add ins({x}, {z} : {t}, {t}) outs({x} : {t}) -> {t}")
        return self.line(self.random.choice(texts)), dtype

    def select(self, x, dtype):
        kind = self.random.choice(["f16", "f32"])
        mask = self.line(
            f"arith.cmpf ogt, {self.other(kind)}, {self.other(kind)} : {self.type(kind)}"
        )
        types = f"{self.type('i1')}, {self.type(dtype)}"
        return self.line(f"arith.select {mask}, {x}, {self.other(dtype)} : {types}"), dtype

    def generic(self, x, dtype):
        new, n = self.random.choice(["f16", "f32"]), len(self.lines)
        verb = {"f16f32": "arith.extf", "f32f16": "arith.truncf"}.get(dtype + new)
        first = f"{verb} %p{n} : {dtype} to {new}" if verb else f"arith.negf %p{n} : {dtype}"
        maps = ", ".join(["affine_map<(i, j) -> (i, j)>"] * 3)
        ins = f"ins({x}, {self.other(new)} : {self.type(dtype)}, {self.type(new)})"
        text = f"""linalg.generic {{indexing_maps = [{maps}],
      iterator_types = ["parallel", "parallel"]}} {ins} {self.outs(new)} {{
  ^bb0(%p{n}: {dtype}, %q{n}: {new}, %o{n}: {new}):
    %r{n} = {first}
    %s{n} = arith.subf %r{n}, %q{n} : {new}
    linalg.yield %s{n} : {new}
  }} -> {self.type(new)}"""
        return self.line(text), new

    def reduce(self, x, dtype):
        axis = self.random.randrange(2)
        short, t = self.type(dtype, [self.shape[1 - axis]]), self.type(dtype)
        start = self.line(f"arith.constant dense<-9.0> : {short}")
        operands = f"ins({x} : {t}) outs({start} : {short}) dimensions = [{axis}]"
        peak = self.line(f"linalg.reduce {{ arith.maximumf }} {operands}")
        operands = f"ins({peak} : {short}) {self.outs(dtype)} dimensions = [{axis}]"
        return self.line(
            f"arith.subf {x}, {self.line(f'linalg.broadcast {operands}')} : {t}"
        ), dtype

    def views(self, x, dtype):
        (rows, columns), t = self.shape, self.type(dtype)
        if rows == columns:
            operands = f"ins({x} : {t}) {self.outs(dtype)} permutation = [1, 0]"
            return self.line(f"linalg.transpose {operands}"), dtype
        half, sizes = self.type(dtype, (rows, columns // 2)), f"[{rows}, {columns // 2}] [1, 1]"
        low, high = (
            self.line(f"tensor.extract_slice {x}[0, {start}] {sizes} : {t} to {half}")
            for start in (0, columns // 2)
        )
        return self.line(f"tensor.concat dim(1) {high}, {low} : ({half}, {half}) -> {t}"), dtype

    def loop(self, x, dtype):
        zero, one, two = (self.line(f"arith.constant {n} : index") for n in range(3))
        t, n = self.type(dtype), len(self.lines)
        text = f"""scf.for %i{n} = {zero} to {two} step {one} iter_args(%c{n} = {x}) -> ({t}) {{
    %n{n} = arith.addf %c{n}, {self.other(dtype)} : {t}
    scf.yield %n{n} : {t}
  }}"""
        return self.line(text), dtype


def test_random_functions_verify(mlir_accepts):
    plans = [planner.plan(planner.loads(RandomFunction(seed).text)) for seed in range(60)]
    for plan in plans:
        planner.verify(plan)
    texts = [plan.emit() for plan in plans]
    assert sum(len(re.findall("planner.repair", text)) for text in texts) > 40
    mlir_accepts(texts)


@pytest.mark.parametrize("prefix", ["", "spyre.", "ktdp.", "tt."])
def test_a_hint_with_any_dialect_prefix_is_planned_and_verified(prefix, repairs):
    text = f"""func.func @f(%x: {H} {{{prefix}element_arrangement = "{D}"}}) -> {H} {{
      return %x : {H}
    }}"""
    plan = planner.plan(planner.loads(text, target="spyre"))
    assert repairs(plan) == [f"x: {D} -> {S}"]
    assert planner.verify(plan).runs["f"]


def test_the_hint_on_a_result_is_not_read_at_the_end_of_a_scan(repairs):
    text = f"""tt.func @f(%x: {H}) -> ({H} {hint(D)}) {{
      %y = "tt.scan"(%x) <{{axis = 1 : i32, reverse = false}}> ({{
      ^bb0(%a: f16, %b: f16):
        %sum = arith.addf %a, %b : f16
        tt.scan.return %sum : f16
      }}) : ({H}) -> {H}
      tt.return %y : {H}
    }}"""
    assert repairs(planner.plan(planner.loads(text, target="spyre"))) == [f"y: {S} -> {D}"]


def test_a_fill_may_write_over_a_value_that_a_stagger_pads():
    narrow, wide = "tensor<4x96xf16>", "tensor<4x96xf32>"
    text = f"""func.func @f(%x: {narrow}) -> ({narrow}, {wide}) {{
      %one = arith.constant 1.0 : f32
      %w = arith.extf %x : {narrow} to {wide}
      %ones = linalg.fill ins(%one : f32) outs(%w : {wide}) -> {wide}
      %n = arith.truncf %w : {wide} to {narrow}
      return %n, %ones : {narrow}, {wide}
    }}"""
    plan = planner.plan(planner.loads(text, target="spyre"))
    assert "tensor<4x128xf32>" in plan.emit()
    assert planner.verify(plan).runs["f"]


def widening(source, result, subscripts):
    maps = f"affine_map<(i, j) -> ({subscripts})>, affine_map<(i, j) -> (i, j)>"
    return f"""func.func @f(%x: {source}, %out: {result}) -> {result} {{
      %y = linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel", "parallel"]}}
        ins(%x : {source}) outs(%out : {result}) {{
      ^bb0(%in: f16, %old: f32):
        %w = arith.extf %in : f16 to f32
        linalg.yield %w : f32
      }} -> {result}
      return %y : {result}
    }}"""


@pytest.mark.parametrize(
    "text",
    [
        widening("tensor<?x128xf16>", "tensor<?x128xf32>", "i, j"),
        widening("tensor<5x128xf16>", F, "i + 1, j"),
    ],
    ids=["dynamic", "shifted"],
)
def test_a_cast_in_a_body_that_is_not_planned_draws_a_warning(text):
    (warning,) = planner.plan(planner.loads(text, target="spyre")).warnings
    assert "its cast staggers lanes" in warning.message
    assert warning.location.line == 2


def test_a_cast_whose_maps_already_stagger_it_draws_no_warning():
    emitted = planner.plan(planner.loads(widening(H, F, "i, j"), target="spyre")).emit()
    assert "arith.extf" in emitted and " mod " in emitted
    assert not planner.plan(planner.loads(emitted, target="spyre")).warnings
