"""Reads a step that is the user's own MLIR."""

from __future__ import annotations

from dataclasses import dataclass, replace

from planner.errors import InputError, Location, Source
from planner.ir import Op
from planner.ir.kernel import ALIAS
from planner.ir.text import parse_type
from planner.ir.text.reader import read_file
from planner.targets.ascend.read.graph import order
from planner.targets.ascend.read.graph.schema import Verbatim
from planner.targets.ascend.read.graph.scope import Scope, require_type


@dataclass(frozen=True, eq=False, repr=False)
class _Fragment(Source):
    """Text from a JSON string. Every place in it is its step's place in the JSON."""

    origin: Location

    def at(self, offset: int) -> Location:
        return self.origin


def add_verbatim(scope: Scope, step: Verbatim, origin: Location) -> None:
    if len(step.name) != len(step.types):
        raise InputError("`types` must have a type for each name")
    ops = _read(scope, step, origin)
    if any(op.name == ALIAS for op in ops):
        raise InputError("an alias cannot be defined inside a function")
    if step.name:
        results = list(ops[0].results)
        for position, type_ in enumerate(map(parse_type, step.types)):
            if results[position].type.name == "none" and len(ops) == 1:  # The text gives no type.
                results[position] = replace(results[position], type=type_)
            require_type([results[position]], type_)
        ops[0] = replace(ops[0], results=tuple(results))
    for op in ops:
        scope.add(replace(op, leading=None))


def _read(scope: Scope, step: Verbatim, origin: Location) -> list[Op]:
    results = ", ".join(f"%{name}" for name in step.name)
    text = f"{results} = {step.text}" if results else step.text
    source = _Fragment(origin.source.name, text, origin)
    mentioned = [scope.visible[name] for name in order.mentions(step) if name in scope.visible]
    try:
        file = read_file(source, scope.limits, mentioned)
    except InputError:  # All names would be slow for every step, but a hint needs them.
        file = read_file(source, scope.limits, scope.visible.values())
    return list(file.entry.ops)
