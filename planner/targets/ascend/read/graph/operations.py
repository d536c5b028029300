"""Builds the steps that have no body: VMI ops, and arithmetic on scalars and pointers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from planner.errors import InputError, suggest
from planner.ir import Type, Value
from planner.ir.attributes import DenseArray, Opaque
from planner.ir.dialects import arith
from planner.ir.numbers import literal
from planner.ir.types import F32, I1, I64, INDEX
from planner.targets.ascend.read.graph import inference
from planner.targets.ascend.read.graph.inference import PRED, VMI_OPS, declared
from planner.targets.ascend.read.graph.schema import Compute
from planner.targets.ascend.read.graph.scope import Scope, number_of, require_type
from planner.targets.ascend.read.vmi import is_mask, is_planned

_BINARY = (
    *("addi", "subi", "muli", "divsi", "divui", "remsi", "remui", "ceildivsi", "ceildivui"),
    *("floordivsi", "minsi", "minui", "maxsi", "maxui", "andi", "ori", "xori", "shli", "shrsi"),
    *("shrui", "addf", "subf", "mulf", "divf", "maximumf", "minimumf", "maxnumf", "minnumf"),
)
_CASTS = sorted(name.removeprefix("arith.") for name in arith.CASTS)
# Each op on scalars and pointers: its number of inputs, and the one attribute that it needs.
_SCALAR_OPS: dict[str, tuple[int, str | None]] = {
    **dict.fromkeys((*_BINARY, "addptr"), (2, None)),
    **dict.fromkeys((*_CASTS, "castptr", "negf"), (1, None)),
    **dict.fromkeys(("cmpi", "cmpf"), (2, "predicate")),
    "select": (3, None),
    "constant": (0, "value"),
    "mem_bar": (0, "kind"),
}


def add_computation(scope: Scope, step: Compute) -> None:
    prefix, _, name = step.op.rpartition(".")
    on_vectors = step.shape or any(is_planned(scope.known(x) or INDEX) for x in step.inputs)
    if name in _SCALAR_OPS and prefix in ("", "arith", "pto") and not on_vectors:
        _scalar(scope, step, name)
    elif name in VMI_OPS and prefix in ("", "vmi", "pto.vmi"):
        _vmi(scope, step, name)
    elif name in _SCALAR_OPS and on_vectors:
        raise InputError(f"{step.op} takes scalars only", hint=suggest(name, VMI_OPS))
    else:
        known = (*VMI_OPS, *_SCALAR_OPS, "for", "while", "if", "vecscope", "call")
        hint = suggest(step.op, known) or 'write any other op as {"op": "mlir", "text": ...}'
        raise InputError(f"there is no op {step.op}", hint=hint)


def _vmi(scope: Scope, step: Compute, name: str) -> None:
    spelling = VMI_OPS[name]
    operands: list[Value] = []
    for operand in step.inputs:
        earlier = [value.type for value in operands]
        operands.append(scope.use(operand, inference.number_type(step, spelling.kind, earlier)))
    vectors = [value.type for value in operands if is_planned(value.type)]
    if spelling.operands.endswith(" mask") and vectors and not is_mask(operands[-1].type):
        mask = (scope.fresh("all"), inference.vector(vectors[-1].size or 0, PRED))
        operands.append(scope.op("pto.vmi.pset", (), [mask], {"pattern": "PAT_ALL"}).result)
    made = inference.result_types(step, spelling, [value.type for value in operands])
    attributes = {key: _attribute(key, value, made) for key, value in step.attrs.items()}
    scope.op(f"pto.vmi.{name}", operands, zip(step.name, made, strict=True), attributes)


def _attribute(key: str, value: Any, results: Sequence[Type]) -> Any:
    if key == "value" and results:
        items = [float(value)] if value in ("inf", "-inf") else value
        items = items if isinstance(items, list) else [items]
        if any(isinstance(item, str) for item in items):
            raise InputError("a constant's value is a number, or a list of them")
        element = PRED if is_mask(results[0]) else results[0].scalar
        numbers = (literal(number_of(item, element), element) for item in items)
        return Opaque(f"dense<[{', '.join(numbers)}]>")  # The IR holds elements as MLIR's text.
    if isinstance(value, list):
        return DenseArray(number_of(item, INDEX) for item in value)
    return value


def _scalar(scope: Scope, step: Compute, name: str) -> None:
    count, key = _SCALAR_OPS[name]
    results = 0 if name == "mem_bar" else 1
    if len(step.inputs) != count or len(step.name) != results:
        raise InputError(f"{name} takes {count} inputs and {'one' if results else 'no'} name")
    if list(step.attrs) != ([key] if key else []):
        raise InputError(f"{name} takes " + (f'the attribute "{key}"' if key else "no attrs"))
    if name == "mem_bar":
        if not isinstance(step.attrs["kind"], str):
            raise InputError('the kind of a mem_bar is a word, such as "VST_VLD"')
        scope.op("pto.mem_bar", attributes=step.attrs)
    elif name == "constant":
        _constant(scope, step)
    elif name in (*_CASTS, "castptr"):
        _cast(scope, step, name)
    else:
        type_ = _add_to_pointer(scope, step) if name == "addptr" else _arithmetic(scope, step, name)
        if (step.dtype or step.memory or step.layout) and declared(step, INDEX) != type_:
            raise InputError(f"this {name} gives {type_}")


def _constant(scope: Scope, step: Compute) -> None:
    written: Any = step.attrs["value"]
    number = float(written) if written in ("inf", "-inf") else written
    if not isinstance(number, int | float):
        raise InputError("a scalar constant's value is one number")
    if step.memory:
        raise InputError("a constant cannot be a pointer", hint="use castptr")
    type_ = declared(step, INDEX if isinstance(number, int) else F32)
    scope.op("arith.constant", (), [(step.name[0], type_)], {"value": number_of(number, type_)})


def _cast(scope: Scope, step: Compute, name: str) -> None:
    if not step.dtype or (name == "castptr") != bool(step.memory):
        wanted = "a `dtype` and a `memory`" if name == "castptr" else "a `dtype` alone"
        raise InputError(f"{name} needs {wanted}")
    result = (step.name[0], declared(step, INDEX))
    if name == "castptr":
        scope.op("pto.castptr", [scope.use(step.inputs[0], I64)], [result])
    else:
        scope.op(f"arith.{name}", [scope.use(step.inputs[0])], [result])


def _add_to_pointer(scope: Scope, step: Compute) -> Type:
    pointer, offset = (scope.use(operand) for operand in step.inputs)
    if pointer.type.name != "!pto.ptr" or not offset.type.is_integer:
        raise InputError("addptr takes a pointer and an index")
    scope.op("pto.addptr", [pointer, offset], [(step.name[0], pointer.type)])
    return pointer.type


def _arithmetic(scope: Scope, step: Compute, name: str) -> Type:
    """Gives the type of the result."""
    predicates = arith.PREDICATES.get(f"arith.{name}")
    conditions = [scope.use(step.inputs[0], I1)] if name == "select" else []
    inputs = step.inputs[len(conditions) :]
    written = Type(step.dtype) if step.dtype and not predicates else None
    shared = next(filter(None, map(scope.known, inputs)), written)
    operands = [scope.use(operand, shared) for operand in inputs]
    require_type(operands, operands[0].type)
    if predicates and (predicate := step.attrs["predicate"]) not in predicates:
        hint = suggest(str(predicate), predicates)
        raise InputError(f"{name} has no predicate {predicate}", hint=hint)
    type_ = I1 if predicates else operands[0].type
    scope.op(f"arith.{name}", [*conditions, *operands], [(step.name[0], type_)], step.attrs)
    return type_
