"""Finds out, without prices, that a function needs a move of a stick that the device lacks.

Only then is such a move offered, so no price can make the planner prefer it to a legal plan.

This is arc consistency on the sticks alone, since a stagger can always be repaired. A reader drops
the lowerings that no stick of its operand can be moved to, and a giver those from which some
required reader cannot be served. A required choice with none left proves that there is no plan.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from planner.ir import Value
from planner.targets.spyre.layouts.names import ANY_STICK, STANDARD, Layout
from planner.targets.spyre.rules.lowerings import Lowering
from planner.targets.spyre.rules.repairs import LEFT_TO_THE_BACKEND, stick_move
from planner.targets.spyre.rules.steps import Outline, Step


class _Option(NamedTuple):
    step: Step
    lowering: Lowering

    def gives(self, value: Value) -> int | None:
        return self.lowering.gives[self.step.results.index(value)].stick

    def is_served(self, value: Value, made: int | None) -> bool:
        """Whether it can read the value if that is made on the stick `made`."""
        for operand, need in zip(self.step.operands, self.lowering.needs, strict=True):
            if operand is not value or need.stick == made or need == ANY_STICK:
                continue
            if stick_move(value, Layout(STANDARD, made), need) == LEFT_TO_THE_BACKEND:
                return False
        return True


def is_stuck(outline: Outline) -> bool:
    options: dict[Hashable, list[_Option]] = defaultdict(list)
    giver: dict[Value, Hashable] = {}
    readers: dict[Value, dict[Hashable, None]] = defaultdict(dict)
    touched: dict[Hashable, list[Value]] = defaultdict(list)
    for step in (step for step in outline.steps if step.lowerings):
        options[step.choice] += [_Option(step, lowering) for lowering in step.lowerings]
        touched[step.choice] += (*step.operands, *step.results)
        giver.update(dict.fromkeys(step.results, step.choice))
        for value in step.operands:
            readers[value][step.choice] = None
    pending = dict.fromkeys(reversed(giver))

    def narrow(choice: Hashable, kept: list[_Option]) -> None:
        if len(kept) < len(options[choice]):
            options[choice] = kept
            pending.update(dict.fromkeys(value for value in touched[choice] if value in giver))

    while pending:
        value, _ = pending.popitem()
        made = {option.gives(value) for option in options[giver[value]]}
        for reader in readers[value]:
            kept, useful = [], set()
            for option in options[reader]:
                if serving := [stick for stick in made if option.is_served(value, stick)]:
                    useful.update(serving)
                if serving or value not in option.step.operands:
                    kept.append(option)
            narrow(reader, kept)
            if reader not in outline.optional:
                if not kept:
                    return True
                made = useful
        narrow(giver[value], [x for x in options[giver[value]] if x.gives(value) in made])
    return False
