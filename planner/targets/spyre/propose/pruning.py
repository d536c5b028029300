"""Drops lowerings that no cheapest plan needs, which keeps the model of a whole network small."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from planner.ir import Value
from planner.targets.spyre.layouts.names import STANDARD, Layout
from planner.targets.spyre.rules.lowerings import Lowering
from planner.targets.spyre.rules.steps import Step


def _in_order(lowering: Lowering) -> Lowering:
    needs, gives = (
        tuple(Layout(STANDARD, x.stick) if x.staggered else x for x in side)
        for side in (lowering.needs, lowering.gives)
    )
    return lowering._replace(needs=needs, gives=gives)


@lru_cache(maxsize=1024)  # The layers of a network repeat their steps.
def _all_in_order(lowerings: tuple[Lowering, ...]) -> tuple[Lowering, ...]:
    return tuple(dict.fromkeys(map(_in_order, lowerings)))


def without_idle_staggers(steps: Sequence[Step], pinned: Iterable[Value]) -> list[Step]:
    """A stagger can pay only if a cast, a hint or a pin forces one somewhere within its reach.

    Anywhere else, the same plan with STANDARD in its place is legal and costs no more.
    """
    plain = {step: _all_in_order(step.lowerings) for step in steps}
    touching: dict[Value, list[Step]] = defaultdict(list)
    reached = []
    for step in steps:
        if plain[step] != step.lowerings:
            for value in (*step.operands, *step.results):
                touching[value].append(step)
            forces_a_stagger = not set(step.lowerings).issuperset(plain[step])
            if forces_a_stagger:
                reached.append(step)
    reached += [step for value in pinned for step in touching.pop(value, ())]
    for step in reached:
        for value in (*step.operands, *step.results):
            reached += touching.pop(value, ())
    needed = set(reached)
    return [step if step in needed else replace(step, lowerings=plain[step]) for step in steps]
