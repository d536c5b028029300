"""Finds the terms of an MLIR function: on tensors, in bodies and on plain scalars."""

from __future__ import annotations

from planner.ir import Function, Op, Type, Value
from planner.ir.numbers import dense_values
from planner.targets.spyre.fusion.terms import Term, Terms, cast_kind
from planner.targets.spyre.read.linalg import generic_accesses, inputs, is_planned, iterators

_SAME = ("exp", "log", "log1p", "sqrt", "rsqrt", "tanh", "erf")
_KINDS = {
    **{f"math.{name}": name for name in _SAME},
    **{f"arith.{name}f": name for name in ("add", "sub", "mul", "div", "neg")},
    **{"arith.addi": "add", "arith.muli": "mul", "arith.select": "where"},
    **{f"spyreop.{name}": name for name in ("exp", "sqrt", "rsqrt", "reciprocal", "sigmoid")},
    "spyreop.realdiv": "div",
}
NAMED = {
    **{f"linalg.{name}": name for name in (*_SAME, "add", "sub", "mul", "div", "abs", "floor")},
    **{f"linalg.{name}": name for name in ("reciprocal", "square")},
    **{"linalg.negf": "neg", "linalg.max": "maximum", "linalg.min": "minimum"},
}
_ARITY = {"where": 3, **dict.fromkeys(("add", "sub", "mul", "div", "maximum", "minimum"), 2)}
_CASTS = ("arith.extf", "arith.truncf", "arith.uitofp")
_CONSTANTS = ("arith.constant", "spyreop.constant")
SPLATS = ("tensor.splat", "tt.splat", "linalg.fill")
_POWERS = {2: "square", 3: "cube"}
OWN = ("planner.own", "own")


def is_math(op: Op) -> bool:
    is_dialect = op.name.startswith(("arith.", "math.")) or op.name in _KINDS
    return is_dialect and len(op.results) == 1 and bool(op.operands)


def mlir_terms(function: Function) -> Terms:
    terms = Terms(function, is_graph=False)
    generics = []
    for op in function.walk():
        _note_constant(op, terms)
        if op.name == "linalg.generic" and op.regions:
            generics.append(op)
            for argument, operand in zip(op.regions[0].entry.arguments, inputs(op), strict=False):
                if operand in terms.constants:
                    terms.constants[argument] = terms.constants[operand]
        elif term := _term(op, terms):
            terms.of[op.result] = term
    for op in generics:
        if term := _single_op(op, terms):
            terms.of[op.result] = term
    return terms


def _note_constant(op: Op, terms: Terms) -> None:
    if len(op.results) != 1:
        return
    result, number = op.result, None
    if op.name in _CONSTANTS:
        number = op.attributes.get("value", next(iter(op.words), None))
        if result.type.element is not None and str(number).startswith("dense<"):
            numbers = set(dense_values(number, result.type.element, op.location))
            number = numbers.pop() if len(numbers) == 1 else None
        is_pattern = isinstance(number, int) and result.type.is_float
        number = None if is_pattern or isinstance(number, str) else number
    elif op.name in SPLATS and op.operands:
        number = terms.constants.get(op.operands[0])
    if result.type.name == "tensor" and (
        number is not None or op.name in (*SPLATS, "tensor.empty")
    ):
        terms.uniform.add(result)
    if isinstance(number, int | float):
        terms.constants[result] = number


def _term(op: Op, terms: Terms) -> Term | None:
    if not (is_math(op) or (op.name in NAMED and len(op.results) == 1)):
        return None
    shaped = [v for v in (*op.operands, op.result) if v.type.element is not None]
    if not all(is_planned(v) and v.type.shape == op.result.type.shape for v in shaped):
        return None
    owner = terms.function.owner[terms.function.block_of[op]]
    in_body = owner is not None and owner.name == "linalg.generic"
    if not (shaped or in_body or all(v.type.is_float for v in op.operands[-1:])):
        return None  # Addresses and loop bounds are not the vector unit's business.
    kind, operands = _KINDS.get(op.name, op.name), op.operands
    if op.name in NAMED:
        kind, operands = NAMED[op.name], inputs(op)
    if kind != op.name and len(operands) != _ARITY.get(kind, 1):
        return None
    if op.name in _CASTS:
        kind = cast_kind(operands[0], op.result)
    elif op.name == "arith.cmpf" and len(operands) == 2:
        kind = op.attributes["predicate"].removeprefix("o")
    elif op.name in ("math.powf", "math.fpowi") and terms.constants.get(operands[-1]) in _POWERS:
        kind, operands = _POWERS[int(terms.constants[operands[-1]])], operands[:1]
    return Term(op, kind, operands, {"own": any(op.attributes.get(key) for key in OWN)})


def _single_op(op: Op, terms: Terms) -> Term | None:
    """A generic around one op is that op on tensors, so that chains match across generics."""
    accesses, body = generic_accesses(op), op.regions[0].entry
    if accesses is None or len(op.results) != 1 or "reduction" in iterators(op):
        return None
    every = tuple(range(len(iterators(op))))
    if any(access.loops != every or not is_planned(access.value) for access in accesses):
        return None
    *work, end = (inner for inner in body.ops if inner.name not in _CONSTANTS)
    if len(work) != 1 or work[0].results != end.operands or work[0].result not in terms.of:
        return None
    inner, tensors = terms.of[work[0].result], dict(zip(body.arguments, inputs(op), strict=False))
    for scalar in inner.operands:
        if scalar not in tensors and scalar in terms.constants:
            tensors[scalar] = Value(scalar.name, Type("tensor", (), scalar.type))
            terms.constants[tensors[scalar]] = terms.constants[scalar]
    if not all(scalar in tensors for scalar in inner.operands):
        return None
    own = inner.attrs["own"] or any(op.attributes.get(key) for key in OWN)
    return Term(op, inner.kind, tuple(tensors[scalar] for scalar in inner.operands), {"own": own})
