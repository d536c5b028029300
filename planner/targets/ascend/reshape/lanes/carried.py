"""Carries a running maximum, or any other exact result, round a loop in its narrow type.

By induction on the trips: if the first value is a widened f16, and a trip makes a widened f16 of a
widened f16, then so is every value, and only the loop's result need be widened.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from planner.ir import Value
from planner.ir.dialects import scf
from planner.targets.ascend.read.vmi import is_planned
from planner.targets.ascend.reshape.lanes.narrowing import HALVES, as_half
from planner.targets.ascend.reshape.lanes.reading import Reading, Use
from planner.targets.ascend.reshape.lanes.simplify import work
from planner.targets.ascend.reshape.lanes.terms import Term, converted, in_order, leaf
from planner.targets.ascend.reshape.lanes.writing import retyped


class _Carried(NamedTuple):
    """A loop's argument and result, and the uses that pass its first value and its next."""

    values: tuple[Value, Value]
    uses: tuple[Use, Use]


@dataclass(frozen=True)
class Carrying:
    """The fields are as `Writing` takes them."""

    current: Mapping[Term, Term]
    roots: Mapping[Use, Term]
    retyped: Mapping[Value, Value] = field(default_factory=dict)
    passed: Mapping[Use, str] = field(default_factory=dict)

    @property
    def work(self) -> int:
        return sum(map(work, in_order(self.roots.values())))

    @staticmethod
    def as_written(reading: Reading) -> Carrying:
        return Carrying({term: term for term in in_order(reading.roots.values())}, reading.roots)


def narrow_carrying(reading: Reading) -> Carrying:
    best = Carrying.as_written(reading)
    widened = {term.operator.source for term in best.current if term.operator.widens_float}
    for half in (half for half in HALVES if half in widened):
        carried = list(_carried(reading))
        while carried:
            # Loops may pass values to each other, so all are assumed narrow until one fails.
            trial = _assuming(reading, carried, half)
            sound = [each for each in carried if all(use in trial.passed for use in each.uses)]
            if sound == carried:
                best = min(best, trial, key=lambda carrying: carrying.work)
                break
            carried = sound
    return best


def _carried(reading: Reading) -> Iterator[_Carried]:
    for op in reading.function.walk():
        if (loop := scf.For.of(op)) and (end := loop.body.terminator):
            for at, values in enumerate(zip(loop.carried, op.results, strict=True)):
                is_f32 = is_planned(values[0].type) and values[0].type.scalar.name == "f32"
                if is_f32 and not any(map(reading.is_fixed, values)):
                    yield _Carried(values, (Use(op, loop.FIRST_INITIAL + at), Use(end, at)))


def _assuming(reading: Reading, carried: list[_Carried], half: str) -> Carrying:
    """Only those uses are `passed` that then have a narrow value to pass."""
    values = {value: retyped(value, half) for each in carried for value in each.values}
    current: dict[Term, Term] = {}
    for term in in_order(reading.roots.values()):
        if term.value is not None and term.value in values:
            given = term.operator._replace(element=half)
            narrow = leaf(given, term.lanes, values[term.value], term.loops)
            current[term] = converted(narrow, half, "f32")
        else:
            current[term] = term.on([current[operand] for operand in term.operands])
    roots = {use: current[root] for use, root in reading.roots.items()}
    passed = {}
    for use in (use for each in carried for use in each.uses):
        if found := as_half(roots[use], half):
            roots[use], passed[use] = found, half
    return Carrying(current, roots, values, passed)
