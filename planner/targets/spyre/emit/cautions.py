"""Warnings that the emitted numbers may not be the source's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from planner.errors import Notice
from planner.ir import Value
from planner.solver import Candidate
from planner.targets.spyre.fusion.recipes import Code, Immediate, Line
from planner.targets.spyre.halves import DL16_LARGEST, DL16_SMALLEST, is_beyond_dl16
from planner.targets.spyre.propose.candidates import Detail, Placed
from planner.targets.spyre.rules.steps import Outline
from planner.targets.spyre.terms import Terms


def cautions(outline: Outline, chosen: Sequence[Candidate[Detail]]) -> list[Notice]:
    steps = [c.detail.step for c in chosen if isinstance(c.detail, Placed)]
    warnings = []
    # Each number once, at the constant that holds it or else at the first op that takes it.
    places = {number: value.location for value, number in _halves(outline.terms)}
    for step in steps:
        if step.op is None or step.selection is None:
            continue
        for immediate in _immediates(step.selection.recipe.code):
            if immediate.type.is_float and immediate.type.bits == 16:
                places.setdefault(immediate.number, step.op.location)
        if step.selection.changes_algorithm:
            message = (
                f"the LayerNorm that gives %{step.op.result.name} now takes its variance in one "
                "pass, which can give NaN on near-constant rows where the source gives none"
            )
            hint = "--forbid exx2, or --precision keep, leaves it in two passes"
            warnings.append(Notice(message, step.op.location, hint))
    for number, location in places.items():
        if is_beyond_dl16(number):
            fate = "infinite" if abs(number) > 1 else "0"
            message = f"the constant {number:g} is beyond DL16, so on the device it is {fate}"
            hint = f"DL16 holds sizes from {DL16_SMALLEST:.2g} to {DL16_LARGEST:.2g}"
            warnings.append(Notice(message, location, hint))
    return warnings


def _halves(terms: Terms) -> Iterator[tuple[Value, float]]:
    for value, number in reversed(terms.constants.items()):
        if value.type.scalar.is_float and value.type.scalar.bits == 16:
            yield value, number


def _immediates(code: Code) -> Iterator[Immediate]:
    if isinstance(code, Immediate):
        yield code
    elif isinstance(code, Line):
        for operand in code.operands:
            yield from _immediates(operand)
