"""Finds the terms of an MLIR function: on tensors, in bodies and on plain scalars."""

from __future__ import annotations

import math
from dataclasses import replace

from planner.ir import Function, Op, Value
from planner.ir.dialects import arith, linalg
from planner.ir.types import F16, tensor
from planner.targets.spyre.halves import as_parsed
from planner.targets.spyre.ops import ELEMENTWISE
from planner.targets.spyre.read import spyreop
from planner.targets.spyre.read.linalg import (
    as_generic,
    generic_accesses,
    inputs,
    is_combiner,
    is_planned,
    loop_extents,
    reduced_loops,
)
from planner.targets.spyre.shapes import elements, is_tensor
from planner.targets.spyre.terms import Term, Terms, cast_kind

_MATH = [name for name, row in ELEMENTWISE.items() if row.is_math]
_KINDS = {
    **{f"math.{name}": name for name in _MATH},
    **{f"spyreop.{name}": name for name, row in ELEMENTWISE.items() if row.intrinsic},
    **{f"arith.{name}f": name for name in ("add", "sub", "mul", "div", "neg")},
    **{"arith.addi": "add", "arith.muli": "mul", "arith.select": "where"},
    "spyreop.realdiv": "div",
}
NAMED = {
    **{f"linalg.{name}": name for name in (*_MATH, "add", "sub", "mul", "div", "abs")},
    **{f"linalg.{name}": name for name in ("reciprocal", "square")},
    **{"linalg.negf": "neg", "linalg.max": "maximum", "linalg.min": "minimum"},
}
_CASTS = ("arith.extf", "arith.truncf", "arith.uitofp")
_CONSTANTS = ("arith.constant", "spyreop.constant")
SPLATS = ("tensor.splat", "tt.splat", "linalg.fill")
_POWERS = {2: "square", 3: "cube"}
_OWN = ("planner.own", "own")
_WITH_KNOWN_BODY = (*linalg.WITH_BODY, "tt.reduce", "tt.scan", "tensor.generate", "tensor.pad")


def is_math(op: Op) -> bool:
    is_dialect = op.name.startswith(("arith.", "math.")) or op.name in _KINDS
    return is_dialect and len(op.results) == 1 and bool(op.operands)


def has_opaque_regions(op: Op) -> bool:
    """Whether nothing inside an op is planned or priced.

    A request holds only a fallback for other back ends. An unknown op on tensors stays as written,
    and so does its scalar body, which its custom form may not even show.
    """
    if op.name == spyreop.REQUEST:
        return True
    if not op.regions or op.name in _WITH_KNOWN_BODY or op.dialect == "scf":
        return False
    inside = (inner for region in op.regions for inner in region.walk())
    return _touches_tensors(op) and not any(map(_touches_tensors, inside))


def _touches_tensors(op: Op) -> bool:
    return any(map(is_tensor, (*op.operands, *op.results)))


def mlir_terms(function: Function) -> Terms:
    terms = Terms(function, is_on_device=False)
    generics = []
    trips: dict[Op | None, int] = {}
    opaque = filter(has_opaque_regions, function.walk())
    hidden = {inner for op in opaque for region in op.regions for inner in region.walk()}
    for op in function.walk():
        if op in hidden:
            continue
        if len(op.results) == 1:
            _note_constant(op, terms)
        if generic := as_generic(op):
            generics.append(generic)
            trips[op] = _trips(generic)
            for argument, operand in zip(generic.body.arguments, generic.inputs, strict=False):
                if operand in terms.constants:
                    terms.constants[argument] = terms.constants[operand]
        elif op.name == "linalg.map":
            trips[op] = elements(op.operands[-1])
        elif is_math(op) or (op.name in NAMED and len(op.results) == 1):
            owner = function.owner[function.block_of[op]]
            if not is_combiner(op, owner) and (term := _term(op, terms, trips.get(owner))):
                terms.of[op.result] = term
    for generic in generics:
        if term := _single_op(generic, terms):
            terms.of[generic.op.result] = term
    return terms


def _trips(generic: linalg.Structured) -> int:
    """How often its body runs."""
    if accesses := generic_accesses(generic):
        return math.prod(extent or 1 for extent in loop_extents(accesses))
    return max(map(elements, generic.op.operands), default=1)


def _number(op: Op, terms: Terms) -> float | None:
    """The one number that an op's result holds throughout."""
    if op.name == "spyreop.constant":
        return spyreop.constant(op)
    if constant := arith.Constant.of(op):
        if str(op.attributes["value"]).startswith("dense<"):
            numbers = set(constant.elements)
            return numbers.pop() if len(numbers) == 1 else None
        is_bits = isinstance(constant.scalar, int) and op.result.type.is_float
        return None if is_bits else constant.scalar
    return terms.constants.get(op.operands[0]) if op.name in SPLATS and op.operands else None


def _note_constant(op: Op, terms: Terms) -> None:
    number = _number(op, terms)
    if number is not None:
        terms.constants[op.result] = as_parsed(number) if op.result.type.scalar == F16 else number
    is_uniform = number is not None or op.name in (*SPLATS, "tensor.empty")
    if is_uniform and is_tensor(op.result):
        terms.uniform.add(op.result)


def _is_own(op: Op) -> bool:
    return any(op.attributes.get(key) for key in _OWN)


def _term(op: Op, terms: Terms, trips: int | None) -> Term | None:
    """`trips` is given for an op in the body of a generic or a `linalg.map`."""
    shaped = [v for v in (*op.operands, op.result) if v.type.element is not None]
    if not all(is_planned(v) and v.type.shape == op.result.type.shape for v in shaped):
        return None
    is_vector = bool(shaped) or trips is not None
    if not (is_vector or all(v.type.is_float for v in op.operands[-1:])):
        return None  # Addresses and loop bounds are not the vector unit's business.
    kind, operands = NAMED.get(op.name) or _KINDS.get(op.name, op.name), inputs(op)
    if kind in ELEMENTWISE and len(operands) != ELEMENTWISE[kind].arity:
        return None
    if op.name in _CASTS:
        kind = cast_kind(operands[0], op.result)
    elif op.name == "arith.cmpf" and len(operands) == 2:
        kind = arith.Compare(op).predicate.removeprefix("o")
    elif op.name in ("math.powf", "math.fpowi") and terms.constants.get(operands[-1]) in _POWERS:
        kind, operands = _POWERS[int(terms.constants[operands[-1]])], operands[:1]
    # On tensors, a cast between 16 and 32 bits is always the device's own.
    can_stay = is_math(op) and not (kind in ("widen", "narrow") and shaped)
    count = elements(op.result) if trips is None else trips
    return Term(op, kind, operands, count, {"own": _is_own(op)}, can_stay, is_vector)


def _single_op(generic: linalg.Structured, terms: Terms) -> Term | None:
    """A generic around one op is that op on tensors, so that chains match across generics."""
    op, body, accesses = generic.op, generic.body, generic_accesses(generic)
    if accesses is None or len(op.results) != 1 or reduced_loops(generic):
        return None
    every = tuple(range(len(generic.iterators)))
    if any(access.loops != every or not is_planned(access.value) for access in accesses):
        return None
    *work, end = (inner for inner in body.ops if inner.name not in _CONSTANTS)
    if len(work) != 1 or work[0].results != end.operands or work[0].result not in terms.of:
        return None
    inner = terms.of[work[0].result]
    tensors: dict[Value, Value] = dict(zip(body.arguments, generic.inputs, strict=False))
    for scalar in inner.operands:
        if scalar not in tensors and scalar in terms.constants:
            tensors[scalar] = Value(scalar.name, tensor((), scalar.type))
            terms.constants[tensors[scalar]] = terms.constants[scalar]
    if not all(scalar in tensors for scalar in inner.operands):
        return None
    return replace(
        inner,
        op=op,
        operands=tuple(tensors[scalar] for scalar in inner.operands),
        attrs={"own": inner.attrs["own"] or _is_own(op)},
        can_stay=False,
        is_wrapper=True,
    )
