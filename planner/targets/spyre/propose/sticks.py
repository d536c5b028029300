"""Finds out, without prices, whether the moves of sticks that every device has serve a function.

If they do, no move through the host is offered, so no price can make the planner prefer one.

Only sticks matter, since a stagger can always be repaired. A reader drops the lowerings that no
stick of its operand can be moved to, and a giver those from which some required reader cannot be
served (arc consistency). That misses a conflict around a circle, as in `w + transpose(w)`, so each
value that cannot be restickified is then tried on one stick after another. An earlier value's stick
is never taken back; where that gives up too soon, the solver still has every legal plan to choose.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import NamedTuple

from planner.ir import Value
from planner.targets.spyre.layouts.names import ANY_STICK, STANDARD, Layout, lane_bits
from planner.targets.spyre.rules.extras import is_extra
from planner.targets.spyre.rules.lowerings import Lowering
from planner.targets.spyre.rules.repairs import is_plain_move
from planner.targets.spyre.rules.steps import Outline, Step


@lru_cache(maxsize=256)  # Every option of every reader asks this of a value.
def _can_move(value: Value, made: int | None, need: Layout) -> bool:
    return is_plain_move(value, Layout(STANDARD, made), need)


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
            if not _can_move(value, made, need):
                return False
        return True


def is_stuck(outline: Outline) -> bool:
    sticks = _Sticks(outline)
    if not sticks.propagate(sticks.giver):
        return True
    return not all(sticks.settle(value) for value in sticks.giver if lane_bits(value) != 16)


class _Sticks:
    """The options that each choice still has."""

    def __init__(self, outline: Outline) -> None:
        self.giver: dict[Value, Hashable] = {}
        self._optional = outline.optional
        self._options: dict[Hashable, list[_Option]] = defaultdict(list)
        self._readers: dict[Value, dict[Hashable, None]] = defaultdict(dict)
        self._touched: dict[Hashable, list[Value]] = defaultdict(list)
        self._pending: dict[Value, None] = {}
        for step in (step for step in outline.steps if step.lowerings):
            if not is_extra(step):
                self._options[step.choice] += [_Option(step, x) for x in step.lowerings]
            self._touched[step.choice] += (*step.operands, *step.results)
            self.giver.update(dict.fromkeys(step.results, step.choice))
            for value in step.operands:
                self._readers[value][step.choice] = None

    def _made(self, value: Value) -> list[int | None]:
        options = self._options[self.giver[value]]
        return list(dict.fromkeys(option.gives(value) for option in options))

    def settle(self, value: Value) -> bool:
        """Keeps a value to the first of its sticks that leaves every required choice an option."""
        made = self._made(value)
        if len(made) < 2:
            return True
        before = self._options
        for stick in made:
            self._options, self._pending = before.copy(), {}
            self._keep_sticks(value, {stick})
            if self.propagate(()):
                return True
        return False

    def propagate(self, values: Iterable[Value]) -> bool:
        """False once a required choice has no option left."""
        self._pending.update(dict.fromkeys(reversed(list(values))))
        while self._pending:
            value, _ = self._pending.popitem()
            made = set(self._made(value))
            for reader in self._readers[value]:
                kept, useful = [], set()
                for option in self._options[reader]:
                    serving = [stick for stick in made if option.is_served(value, stick)]
                    useful.update(serving)
                    if serving or value not in option.step.operands:
                        kept.append(option)
                self._keep(reader, kept)
                if reader not in self._optional:
                    if not kept:
                        return False
                    made = useful
            self._keep_sticks(value, made)
        return True

    def _keep_sticks(self, value: Value, sticks: set[int | None]) -> None:
        giver = self.giver[value]
        self._keep(giver, [x for x in self._options[giver] if x.gives(value) in sticks])

    def _keep(self, choice: Hashable, kept: list[_Option]) -> None:
        if len(kept) < len(self._options[choice]):
            self._options[choice] = kept
            self._pending.update((v, None) for v in self._touched[choice] if v in self.giver)
