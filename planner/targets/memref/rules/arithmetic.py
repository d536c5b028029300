"""Translates constants and elementwise ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from planner.algebra.integers import Integer
from planner.analysis import wrapping
from planner.errors import InputError
from planner.ir import Op, Type, Value
from planner.ir.attributes import NO_ATTRIBUTES, Opaque
from planner.ir.dialects import arith, triton
from planner.ir.dialects.triton import lanes_of
from planner.ir.numbers import Number
from planner.ir.types import F32, F64, I1, I32
from planner.targets.memref.facts.patterns import Item, Lanes, Mask, Pattern, Term
from planner.targets.memref.facts.propagation import pattern_of
from planner.targets.memref.rules import casts, integers, library, rounding
from planner.targets.memref.rules.formulas import Scalar
from planner.targets.memref.rules.tensor_builder import Lane, TensorBuilder

_ARITH = """addi subi muli andi ori xori shli shrsi shrui divsi divui remsi remui ceildivsi
    ceildivui floordivsi minsi minui maxsi maxui addf subf mulf divf remf negf maximumf minimumf
    maxnumf minnumf cmpi cmpf mulsi_extended mului_extended addui_extended"""
_MATH = """absf absi acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh ctlz ctpop
    cttz erf exp exp2 expm1 floor fma fpowi ipowi log log10 log1p log2 powf round roundeven rsqrt
    sin sinh sqrt tan tanh trunc"""
_DIVISIONS = ("arith.divsi", "arith.remsi")
_FLOAT_CASTS = ("arith.extf", "arith.truncf", "tt.fp_to_fp")
_ONLY_MOVE_BITS = ("arith.select", "arith.bitcast", "tt.bitcast")
_KEEP_SPLATS = ("arith.extf", "arith.truncf", "arith.sitofp")
ELEMENTWISE = (
    *sorted(arith.CASTS),
    *(f"arith.{name}" for name in _ARITH.split()),
    *(f"math.{name}" for name in _MATH.split()),
    *("tt.precise_sqrt", "tt.precise_divf", "tt.clampf", "tt.mulhiui", "tt.fp_to_fp"),
    "tt.extern_elementwise",
)


def constant(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    type_, numbers = plain(op.result.type), arith.Constant(op).elements
    if len(numbers) == 1:
        return [_uniform(code, numbers[0], type_, op.attributes["value"])]
    table = code.pure("arith.constant", (), type_, {"value": op.attributes["value"]})
    return [code.opaque(table, f"%{op.result.name} is a table of constants")]


def poison(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    """It may be any value, so it is 0."""
    type_ = plain(op.result.type)
    return [_uniform(code, 0, type_, Opaque("dense<0.0>" if type_.scalar.is_float else "dense<0>"))]


def plain(type_: Type) -> Type:
    """Without the encoding, which only a GPU heeds."""
    return replace(type_, params=()) if type_.params else type_


def _uniform(code: TensorBuilder, number: Number, type_: Type, dense: Opaque) -> Item:
    element, shape = type_.scalar, lanes_of(type_)
    if element.is_integer and element != I1:
        number = wrapping.wrapped("", Integer(int(number)), element).constant or 0
    built = scalar = code.constant(number, element)
    if type_.name == "tensor":
        built = code.pure("arith.constant", (), type_, {"value": dense})
    pattern: Pattern | None = None
    if element == I1:
        pattern = Mask.full(shape) if number else Mask.full(shape, Term(scalar, ()))
    elif element.is_integer:
        pattern = Lanes.uniform(Integer(int(number)), len(shape))
    return Item(built, pattern, scalar)


def elementwise(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    results: Sequence[Value]
    is_tensor = op.results[0].type.name == "tensor"
    if is_tensor and operands and (_is_slow(op, operands) or integers.may_trap(op, operands[-1])):
        results = [_divided(code, op, operands)]
    else:
        results = build(code, op, [operand.value for operand in operands])
    patterns = [operand.pattern for operand in operands]
    if (pattern := pattern_of(op, patterns, code.indices)) is not None:
        return [Item(results[0], pattern)]
    known = [pattern for pattern in patterns if isinstance(pattern, Lanes | Mask)]
    axes = [axis for one in known for axis in one.axes] if len(known) == len(patterns) else None
    items = [code.opaque(r, f"%{op.result.name} comes from {op.name}", axes) for r in results]
    if op.name in _KEEP_SPLATS and operands[0].splat:
        (splat,) = build(code, op, [operands[0].splat])
        return [replace(items[0], splat=splat)]
    return items


def _is_slow(op: Op, operands: Sequence[Item]) -> bool:
    """LLVM vectorises a division of i32 only by a constant."""
    if op.name not in _DIVISIONS or op.result.type.scalar != I32:
        return False
    dividend, divisor = operands
    is_constant = not divisor.lanes.axes and divisor.lanes.offset.constant is not None
    return bool(dividend.lanes.axes) and not is_constant


def _divided(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> Value:
    def divide(lane: Lane) -> Value:
        values = [lane.element(operand.value) for operand in operands]
        a, b = integers.without_trap(code, op, values, operands[-1])
        if _is_slow(op, operands):
            return integers.divided_as_floats(op, Scalar(code, a), Scalar(code, b)).value
        return build(code, op, [a, b])[0]

    return code.generate(lanes_of(op.result.type), op.result.type.scalar, divide)


def is_expanded(op: Op) -> bool:
    """Whether an op of `ELEMENTWISE` becomes a library call."""
    return op.name == "tt.extern_elementwise" and triton.upstream_name(op) is None


def build(code: TensorBuilder, op: Op, values: Sequence[Value]) -> Sequence[Value]:
    """On the op's tensors, or on one lane of them. Flags such as `fastmath` are dropped."""
    is_lane = values and all(value.type.name != "tensor" for value in values)
    types = [result.type.scalar if is_lane else plain(result.type) for result in op.results]
    if is_expanded(op):
        return [library.call(code, op, values)]
    if op.name in _FLOAT_CASTS:
        return [_float_cast(code, op, values[0])]
    if op.name in integers.ROUNDED_DIVISIONS:
        return [_by_formula(code, partial(integers.rounded_quotient, op), values)]
    if op.name == "math.ipowi":
        return [_by_formula(code, partial(integers.power, code), values)]
    if op.name == "math.fpowi" and values[1].type.scalar != I32:
        return [_by_formula(code, partial(_float_power, code), values)]
    has_fp8 = any(_is_fp8(value.type) for value in (*values, *op.results))
    if has_fp8 and op.name not in _ONLY_MOVE_BITS:
        return [_by_way_of_f32(code, op, values, types[0])]
    return _upstream(code, op, values, types)


def _is_fp8(type_: Type) -> bool:
    return type_.scalar.is_float and type_.scalar.bits == 8


def _by_way_of_f32(code: TensorBuilder, op: Op, values: Sequence[Value], type_: Type) -> Value:
    """LLVM has no arithmetic on 8-bit floats."""
    wide = [casts.converted(code, v, F32) if _is_fp8(v.type) else v for v in values]
    if not _is_fp8(type_):
        return _upstream(code, op, wide, [type_])[0]
    wide_type = replace(type_, element=F32) if type_.name == "tensor" else F32
    (result,) = _upstream(code, op, wide, [wide_type])
    return casts.converted(code, result, type_.scalar)


def _upstream(
    code: TensorBuilder, op: Op, values: Sequence[Value], types: list[Type]
) -> Sequence[Value]:
    """As one or two ops of `arith` or `math`, whose results have the given types."""
    if op.name == "tt.mulhiui":
        _, high = code.op("arith.mului_extended", values, types * 2).results
        return [high]
    if clamp := triton.Clamp.of(op):
        x, low, high = values
        raised = code.value(
            "arith.maximumf" if clamp.keeps_nan else "arith.maxnumf", [x, low], x.type
        )
        name = "arith.minimumf" if clamp.keeps_nan else "arith.minnumf"
        return [code.value(name, [raised, high], x.type)]
    attributes = NO_ATTRIBUTES
    if compare := arith.Compare.of(op):
        attributes = {"predicate": compare.predicate}
    return code.op(triton.upstream_name(op) or op.name, values, types, attributes).results


def _by_formula(
    code: TensorBuilder, formula: Callable[[Scalar, Scalar], Scalar], values: Sequence[Value]
) -> Value:
    def compute(lane: Lane) -> Value:
        return formula(*(Scalar(code, lane.element(value)) for value in values)).value

    return code.generate(lanes_of(values[0].type), values[0].type.scalar, compute)


def _float_power(code: TensorBuilder, base: Scalar, exponent: Scalar) -> Scalar:
    """LLVM's own takes only an i32. The sign is set apart, as an f64 may lose the lowest bit."""
    wide = Scalar(code, casts.converted(code, base.value, F64))
    power = abs(wide).math("powf", exponent.cast("sitofp", F64))
    power = power.unless((exponent & 1).equals(1), power.math("copysign", wide))
    return Scalar(code, casts.converted(code, power.value, base.type))


def _float_cast(code: TensorBuilder, op: Op, value: Value) -> Value:
    cast, element = triton.FloatCast.of(op), op.result.type.scalar
    if op.name == "arith.truncf" and arith.rounding(op) != "to_nearest_even":
        raise InputError("only rounding to the nearest even can be lowered", op.location)
    if cast is None or not cast.rounds_to_zero:
        return casts.converted(code, value, element, saturates=bool(cast and cast.saturates))
    if cast.saturates:
        raise InputError("a cast to fp8 can only round to the nearest even", op.location)

    def towards_zero(lane: Lane) -> Value:
        wide = casts.converted(code, lane.element(value), F64)
        return rounding.directed("rz", element, Scalar(code, wide)).value

    return code.generate(lanes_of(value.type), element, towards_zero)
