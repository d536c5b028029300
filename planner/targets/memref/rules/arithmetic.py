"""Lowers elementwise ops, and follows integers and masks through them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from planner.algebra.integers import Integer
from planner.algebra.proofs import is_natural
from planner.errors import InputError, suggest
from planner.ir import Op, Type
from planner.ir.dialects.triton import upstream_name
from planner.ir.numbers import dense_values
from planner.targets.memref.emit.builder import Builder
from planner.targets.memref.emit.code import I1, Ref, element_of, listed, shape_of
from planner.targets.memref.facts.forms import Digit, Form, Item, Lanes, Mask, Term, Wrap
from planner.targets.memref.facts.indices import ONE, ZERO, is_exact

_CASTS = (
    "extsi extui trunci extf truncf sitofp uitofp fptosi fptoui bitcast index_cast index_castui"
)
_BINARY = (
    "addi subi muli andi ori xori shli shrsi shrui divsi divui remsi remui ceildivsi ceildivui "
    "floordivsi minsi minui maxsi maxui addf subf mulf divf remf maximumf minimumf maxnumf "
    "minnumf cmpi cmpf mulsi_extended mului_extended addui_extended"
)
_MATH = (
    "absf absi acos acosh asin asinh atan atanh cbrt ceil cos cosh ctlz ctpop cttz erf exp exp2 "
    "expm1 floor log log10 log1p log2 round roundeven rsqrt sin sinh sqrt tan tanh trunc"
)
_OPERAND_COUNTS = {
    **{f"arith.{name}": 1 for name in (*_CASTS.split(), "negf")},
    **{f"arith.{name}": 2 for name in _BINARY.split()},
    **{f"math.{name}": 1 for name in _MATH.split()},
    **{f"math.{name}": 2 for name in ("atan2", "copysign", "powf", "ipowi", "fpowi")},
    "math.fma": 3,
}
_DIRECTED_ROUNDINGS = ("downward", "upward", "toward_zero", "to_nearest_away")
ELEMENTWISE = (
    *_OPERAND_COUNTS,
    *("tt.precise_sqrt", "tt.precise_divf", "tt.clampf", "tt.mulhiui", "tt.fp_to_fp"),
    "tt.extern_elementwise",
)


def constant(code: Builder, op: Op, operands: Sequence[Item]) -> list[Item]:
    type_, element = op.result.type, element_of(op.result.type)
    shape = shape_of(type_)
    value = op.attributes.get("value", 0)  # `ub.poison` may be any value.
    numbers: Sequence[float]
    numbers = dense_values(value, element, op.location) if isinstance(value, str) else [value]
    if len(numbers) not in (1, type_.size):
        raise ValueError(f"{len(numbers)} numbers do not fill {type_}")
    if element.is_integer and element != I1:
        half = 1 << (element.bits or 64) - 1
        numbers = [(int(number) + half) % (2 * half) - half for number in numbers]
    if len(numbers) > 1:
        ref = code.pure(f"arith.constant {value} : {type_}", type_)
        return [code.opaque(ref, f"%{op.result.name} is a table of constants")]
    ref = scalar = code.constant(numbers[0], element)
    if type_.name == "tensor":
        spelled = value if isinstance(value, str) else f"dense<{'0.0' if element.is_float else 0}>"
        ref = code.pure(f"arith.constant {spelled} : {type_}", type_)
    form: Form | None = None
    if element == I1:
        form = Mask.full(shape) if numbers[0] else Mask.full(shape, Term(scalar, ()))
    elif element.is_integer:
        form = Lanes(Integer(int(numbers[0])), (ZERO,) * len(shape))
    return [Item(ref, form, scalar)]


def elementwise(code: Builder, op: Op, operands: Sequence[Item]) -> list[Item]:
    values = [operand.value for operand in operands]
    if any(value.type.shape != op.result.type.shape for value in values):
        raise ValueError("the shapes differ")
    refs = _spell(code, op, values)
    forms = [operand.form for operand in operands]
    if (form := _follow(code, op, forms, refs[0])) is not None:
        return [Item(refs[0], form)]
    axes = None
    if all(isinstance(f, Lanes | Mask) for f in forms):
        axes = [axis for f in forms if isinstance(f, Lanes | Mask) for axis in f.axes]
    origin = f"%{op.result.name} comes from {op.name}"
    items = [code.opaque(ref, origin, axes) for ref in refs]
    if op.name in ("arith.extf", "arith.truncf", "arith.sitofp") and operands[0].splat:
        splat = _apply(code, op.name, [operands[0].splat], [element_of(op.result.type)])
        return [replace(items[0], splat=splat[0])]
    return items


def _apply(
    code: Builder, name: str, values: Sequence[Ref], types: Sequence[Type], predicate: str = ""
) -> list[Ref]:
    if len(values) != _OPERAND_COUNTS[name] or len(types) != 1 + name.endswith("_extended"):
        raise ValueError(f"it takes {_OPERAND_COUNTS[name]} operands")
    signature = str(values[0].type)
    if name.removeprefix("arith.") in _CASTS.split():
        signature += f" to {types[0]}"
    elif name in ("math.fpowi", "arith.addui_extended"):
        signature += f", {values[1].type if name == 'math.fpowi' else types[1]}"
    return code.add(f"{name} {predicate and f'{predicate}, '}{listed(values)} : {signature}", types)


def _spell(code: Builder, op: Op, values: Sequence[Ref]) -> list[Ref]:
    types = [replace(result.type, params=()) for result in op.results]
    name = upstream_name(op) or op.name
    if name == "tt.extern_elementwise":
        symbol = str(op.attributes.get("symbol"))
        message = f"the external function {symbol} has no counterpart in the math dialect"
        raise InputError(message, op.location, "write it with Triton's own operations")
    if name == "tt.mulhiui":
        return _apply(code, "arith.mului_extended", values, types * 2)[1:]
    if name == "tt.clampf":
        keeps_nan = "all" in op.words or op.attributes.get("propagateNan") in ("all", 0xFFFF)
        kind = "imumf" if keeps_nan else "numf"
        raised = _apply(code, f"arith.max{kind}", values[:2], types)
        return _apply(code, f"arith.min{kind}", [*raised, values[2]], types)
    if name == "tt.fp_to_fp":
        source, result = (element_of(type_).bits or 0 for type_ in (values[0].type, types[0]))
        if op.attributes.get("rounding") in ("rtz", 0) or source == result:
            message = "only widening, and narrowing to the nearest even, can be lowered"
            raise InputError(message, op.location)
        name = "arith.extf" if source < result else "arith.truncf"
    if name not in _OPERAND_COUNTS:
        raise InputError(f"there is no op {name}", op.location, suggest(name, _OPERAND_COUNTS))
    if name == "arith.truncf" and any(word in op.words for word in _DIRECTED_ROUNDINGS):
        raise InputError("only rounding to the nearest even can be lowered", op.location)
    return _apply(code, name, values, types, op.attributes.get("predicate", ""))


def _follow(code: Builder, op: Op, forms: Sequence[Form | None], ref: Ref) -> Form | None:
    name, shape = op.name.removeprefix("arith."), shape_of(op.result.type)
    match forms:
        case [Mask() as a, Mask() as b] if name == "andi":
            return both(code, a, b)
        case [Lanes() as a, Lanes() as b] if name == "cmpi":
            return _compare(code, op.attributes["predicate"], a, b, shape)
        case [Lanes() as a, Lanes() as b]:
            found = _combine(code, op, a, b, shape)
        case [Lanes() as a] if name in ("extsi", "extui", "trunci", "index_cast", "index_castui"):
            if name.endswith("ui") and not _is_natural(a, shape):
                return None
            if name == "trunci" and not _fits(a, shape, element_of(ref.type)):
                return None
            found = a
        case _:
            return None
    if found is None or element_of(ref.type) == I1:
        return None
    return found if is_exact(_any_lane(found, shape), element_of(ref.type)) else None


def both(code: Builder, a: Mask, b: Mask) -> Mask:
    if a.shape != b.shape:
        raise ValueError("the mask's shape differs")
    lows = tuple(map(code.indices.maximum, a.lows, b.lows))
    highs = tuple(map(code.indices.minimum, a.highs, b.highs))
    return Mask(a.shape, lows, highs, tuple(dict.fromkeys((*a.terms, *b.terms))))


def _any_lane(lanes: Lanes, shape: Sequence[int]) -> Integer:
    """A polynomial that covers the value of every lane."""
    total = lanes.offset
    for stride, size in zip(lanes.strides, shape, strict=True):
        total += stride * Integer.unknown("lane", low=0, high=size - 1)
    for term in lanes.terms:
        value = Integer.unknown("term")
        if isinstance(term.source, Digit):
            value = Integer.unknown("digit", low=0, high=term.source.extent - 1)
        elif isinstance(term.source, Ref):
            half = 1 << (element_of(term.source.type).bits or 64) - 1
            value = Integer.unknown("term", low=-half, high=half - 1)
        total += term.factor * value
    return total


def _is_natural(lanes: Lanes, shape: Sequence[int]) -> bool:
    return is_natural(_any_lane(lanes, shape))


def _fits(lanes: Lanes, shape: Sequence[int], type_: Type) -> bool:
    low, high = _any_lane(lanes, shape).bounds()
    return -(1 << (type_.bits or 64) - 1) <= low and high < 1 << (type_.bits or 64) - 1


def _combine(code: Builder, op: Op, a: Lanes, b: Lanes, shape: Sequence[int]) -> Lanes | None:
    name = op.name.removeprefix("arith.")
    if name in ("addi", "subi"):
        return a + b * (1 if name == "addi" else -1)
    if name in ("muli", "andi") and not a.axes and (b.axes or b.offset.constant is None):
        a, b = b, a
    if b.axes:
        return None
    right, number = b.offset, b.offset.constant
    if name == "muli":
        return a * right
    if name in ("shli", "shrsi", "shrui") and number is not None and 0 <= number < 31:
        if name == "shli":
            return a * (1 << number)
        name, right = "divui", Integer(1 << number)
    elif name == "andi" and number is not None and number >= 0 and number & number + 1 == 0:
        name, right = "remui", Integer(number + 1)
    if name not in ("divsi", "divui", "remsi", "remui") or a.terms or len(a.axes) != 1:
        return None
    if name.endswith("ui") and not (_is_natural(a, shape) and is_natural(right)):
        return None
    origin = f"%{op.result.name} comes from {op.name}"
    return _divide(code, a, right, shape, origin, remainder=name.startswith("rem"))


def _divide(
    code: Builder, a: Lanes, divisor: Integer, shape: Sequence[int], origin: str, remainder: bool
) -> Lanes | None:
    """`a` is a range along one axis."""
    (axis,), rank, indices = a.axes, len(shape), code.indices
    size, step, number = shape[axis], a.strides[axis], divisor.constant
    if step.constant is None or step.constant < 1 or number == 0:
        return None
    if is_natural(a.offset):
        level = Lanes(ZERO, (ZERO,) * rank)
        if is_natural(divisor - a.offset - step * (size - 1) - 1):
            return a if remainder else level
        if step == 1 and all(indices.is_multiple(x, size) for x in (a.offset, divisor)):
            # The range is one of the blocks that the divisor is made of.
            if remainder:
                return replace(a, offset=indices.remainder(a.offset, divisor))
            if is_natural(divisor):
                return replace(level, offset=indices.quotient(a.offset, divisor))
        nests = step == 1 and number and number > 0 and size % number == 0
        if number and nests and indices.is_multiple(a.offset, number):
            digit = Digit(1, number) if remainder else Digit(number, size // number)
            start = ZERO if remainder else indices.quotient(a.offset, divisor)
            terms = (Term(digit, (axis,), origin=origin),) if digit.extent > 1 else ()
            return Lanes(start, level.strides, terms)
    if not remainder:
        return None
    return Lanes.of(Term(Wrap(a.offset, step, divisor), (axis,), origin=origin), rank)


def _compare(
    code: Builder, predicate: str, a: Lanes, b: Lanes, shape: Sequence[int]
) -> Mask | None:
    if predicate in ("eq", "ne"):
        return None
    if predicate[0] == "u" and not (_is_natural(a, shape) and _is_natural(b, shape)):
        return None
    # Every relation becomes `slack >= 0`.
    slack = a + b * -1 if predicate[1] == "g" else b + a * -1
    slack = replace(slack, offset=slack.offset - int(predicate[2] == "t"))
    if _is_natural(slack, shape):
        return Mask.full(shape)
    if slack.terms or len(slack.axes) != 1:
        return None
    (axis,), indices = slack.axes, code.indices
    step = slack.strides[axis].constant
    if step is None:
        return None
    # The first lane at which the slack has changed its sign.
    distance = indices.maximum(-slack.offset if step > 0 else slack.offset + ONE, ZERO)
    edge = indices.quotient(distance + abs(step) - 1, Integer(abs(step)))
    return bounded(Mask.full(shape), axis, indices.clamp(edge, shape[axis]), upper=step < 0)


def bounded(mask: Mask, axis: int, edge: Integer, upper: bool) -> Mask:
    scalars = list(mask.scalars)
    scalars[axis + upper * len(mask.shape)] = edge
    return mask.with_scalars(scalars)
