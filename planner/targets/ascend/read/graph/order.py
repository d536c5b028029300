"""Which names a step defines and reads, and so the order in which steps are built."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import assert_never

from planner.targets.ascend.read.graph.schema import (
    NAME,
    Call,
    Compute,
    For,
    If,
    Operand,
    Step,
    Vecscope,
    Verbatim,
    While,
)

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*")
_MENTION = re.compile(f"%({NAME})")
_TOUCHES_MEMORY = re.compile("load|store|gather|scatter|vsstb|mem_bar")


def bodies(step: Step) -> list[Sequence[Step]]:
    if isinstance(step, If):
        return [step.then, step.otherwise]
    if isinstance(step, While):
        return [step.before, step.ops]
    return [step.ops] if isinstance(step, For | Vecscope) else []


def walk(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        for body in bodies(step):
            yield from walk(body)


def keeps_its_place(step: Step) -> bool:
    """Steps that may touch memory stay in the order listed."""
    return not isinstance(step, Compute) or _TOUCHES_MEMORY.search(step.op) is not None


def defines(step: Step) -> list[str]:
    """The names that the steps after it can see."""
    if isinstance(step, For | While):
        return [carried.result for carried in step.carried if carried.result]
    if isinstance(step, If):
        return [merged.name for merged in step.results]
    return [] if isinstance(step, Vecscope) else step.name


def locals_of(step: Step) -> list[str]:
    """The names that only its bodies can see."""
    names = [name for body in bodies(step) for inner in body for name in defines(inner)]
    if isinstance(step, For | While):
        names += [carried.name for carried in step.carried]
    return [*names, step.name] if isinstance(step, For) else names


def reads(step: Step) -> list[str]:
    """The names from outside that it may read, bodies included."""
    own = set(locals_of(step))
    inner = (name for body in bodies(step) for inside in body for name in reads(inside))
    return [name for name in (*_names_in(_operands(step)), *inner) if name not in own]


def _operands(step: Step) -> Sequence[Operand]:
    match step:
        case Compute() | Call():
            return step.inputs
        case For() | While():
            own = step.inputs if isinstance(step, For) else [step.condition]
            return [*own, *(end for c in step.carried for end in (c.initial, c.next))]
        case If():
            return [*step.inputs, *(arm for m in step.results for arm in (m.then, m.otherwise))]
        case Verbatim():
            return mentions(step)
        case Vecscope():
            return []
    assert_never(step)


def mentions(step: Step) -> list[str]:
    """The names in a step's own MLIR, which it may read or define."""
    return _MENTION.findall(step.text) if isinstance(step, Verbatim) else []


def _names_in(operands: Iterable[Operand]) -> Iterator[str]:
    for operand in operands:
        if isinstance(operand, str):
            name = operand.removeprefix("%")
            yield from [name] if re.fullmatch(NAME, name) else _IDENTIFIER.findall(name)
