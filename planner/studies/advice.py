"""What the author could change to get a cheaper plan. Each saving is found by solving again."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import TypeVar

from planner.errors import PlannerError
from planner.ir import Function, Value
from planner.pipeline.basis import Basis, propose, rebased
from planner.pipeline.choosing import restricted
from planner.pipeline.collection import paused
from planner.pipeline.conflicts import freeing, minimal
from planner.solver import Candidate, Solution, solve
from planner.studies.answers import Answer, answer_to
from planner.studies.comparing import below, paying
from planner.studies.topics import name_of_layout
from planner.targets.registry import target_named

Item = TypeVar("Item")
_FEW = 3  # Of so few changes, a guess spares no try.
_TIE_BREAK = 1e-5  # Of the whole cost: just enough for the solver to see.


@dataclass(frozen=True)
class Advice:
    """`kind` is `promise`, `padding` or `layout`. `cost` is that of the plan that follows it."""

    kind: str
    text: str
    cost: float
    saving: float
    promises: tuple[str, ...] = ()


def advise(least: Answer, functions: Collection[Function], started: float) -> tuple[Advice, ...]:
    """The advice that bears on some functions, the largest saving first."""
    adviser = _Adviser(least, started)
    found = [*adviser.promises(functions), *adviser.layouts(functions), *adviser.paddings()]
    return tuple(sorted(found, key=lambda advice: advice.cost))


class _Adviser:
    def __init__(self, least: Answer, started: float) -> None:
        self._least, self._basis, self._today = least, least.basis, least.cost
        self._started = started

    def promises(self, functions: Collection[Function]) -> Iterator[Advice]:
        groups = dict.fromkeys(
            rejection.promises
            for rejection in self._basis.proposal.rejections
            if rejection.promises and any(rejection.op in f.block_of for f in functions)
        )

        def promising(promises: tuple[str, ...]) -> Basis:
            return rebased(self._basis, {"assume": (*self._basis.options.assume, *promises)})

        for promises, cost in self._worthwhile(list(groups), promising):
            text = " ".join(f'--assume "{promise}"' for promise in promises)
            yield Advice("promise", f"promise {text}", cost, self._today - cost, promises)

    def layouts(self, functions: Collection[Function]) -> Iterator[Advice]:
        written = self._basis.proposal.written
        groups = [(value,) for value in written if any(value in f.block_of for f in functions)]

        @lru_cache(maxsize=1)
        def opened(values: tuple[Value, ...]) -> Basis:
            return freeing(self._basis, frozenset(values))

        for values, cost in self._worthwhile(groups, opened, self._moved):
            now = {v: name_of_layout(self._basis, v, written[v]) for v in values}
            names = " and ".join(f"%{value.name} (now {now[value]})" for value in values)
            text = f"let the planner choose the layout of {names}"
            yield Advice("layout", text, cost, self._today - cost)

    def _moved(self, values: tuple[Value, ...], freed: Basis) -> tuple[Value, ...]:
        """Those that have another layout in the best plan that is otherwise most like today's."""
        names = {value.name for value in values}
        before, basis = _layouts(self._least.chosen, names), restricted(freed)[0]
        extra = dict(basis.restrictions.surcharges)
        for candidate in basis.proposal.problem.candidates:
            if _layouts([candidate], names) - before:
                extra[candidate] = extra.get(candidate, 0) + _TIE_BREAK * self._today
        terms = replace(basis.restrictions, surcharges=extra)
        deadline = basis.options.deadline(self._started)
        found = solve(basis.proposal.problem, basis.prices(), terms, deadline)
        after = _layouts(found.chosen, names) if isinstance(found, Solution) else before
        moved = {name for name, _ in before ^ after}
        return tuple(value for value in values if value.name in moved)

    def paddings(self) -> Iterator[Advice]:
        kernel, options = self._basis.kernel, self._basis.options
        for padding in target_named(kernel.target).paddings(kernel, self._basis.proposal):
            padded = replace(options, assume=(*options.assume, *padding.promises))
            cost = self._cost(partial(propose, padding.kernel, padded))
            if below(cost, self._today):
                yield Advice("padding", padding.text, cost, self._today - cost)

    def _worthwhile(
        self,
        groups: Sequence[tuple[Item, ...]],
        change: Callable[[tuple[Item, ...]], Basis],
        suspects: Callable[[tuple[Item, ...], Basis], tuple[Item, ...]] | None = None,
    ) -> Iterator[tuple[tuple[Item, ...], float]]:
        """The fewest changes that save the most, and each group that saves something alone.

        Each try repeats the analysis, so `suspects` may guess which of all the changes matter.
        """

        @cache
        def cost(items: tuple[Item, ...]) -> float:
            return self._cost(lambda: change(items)) if items else self._today

        def fewest(items: Sequence[Item]) -> tuple[Item, ...]:
            goal = cost(tuple(items))
            return tuple(minimal(items, lambda rest: not below(goal, cost(tuple(rest)))))

        def may_pay(some: Sequence[tuple[Item, ...]]) -> bool:
            found = cost(_joined(some))
            return below(found, self._today) or (math.isinf(found) and len(some) > 1)

        everything = _joined(groups)
        if math.isinf(cost(everything)):  # They contradict each other: take those that pay.
            everything = _joined(list(paying(groups, may_pay)))
        elif not below(cost(everything), self._today):
            return
        elif suspects and len(everything) > _FEW:
            guess = suspects(everything, change(everything))
            everything = everything if below(cost(everything), cost(guess)) else guess
        best = fewest(everything) if below(cost(everything), self._today) else ()
        inside = [group for group in groups if {*group} <= {*best}]
        others = [group for group in groups if group not in inside]
        alone = [*paying(inside, may_pay), *paying(others, may_pay)]
        distinct = {frozenset(few): few for few in (best, *map(fewest, alone)) if few}
        for items in distinct.values():
            yield items, cost(items)

    @paused()
    def _cost(self, changed: Callable[[], Basis]) -> float:
        """Infinite if the change is refused, or if there is no time left to try it."""
        deadline = self._basis.options.deadline(self._started)
        if deadline is not None and time.monotonic() > deadline:
            return math.inf
        try:
            return answer_to(changed(), self._started).cost
        except PlannerError:
            return math.inf


def _joined(groups: Sequence[tuple[Item, ...]]) -> tuple[Item, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group))


def _layouts(chosen: Sequence[Candidate], names: Collection[str]) -> set[tuple[str, str]]:
    """Every layout in which some values are made, or to which they are converted."""
    made = {(value.name, label) for c in chosen for value, label in c.layouts}
    made |= {(x.value.name, x.destination) for c in chosen for x in c.conversions}
    return {pair for pair in made if pair[0] in names}
