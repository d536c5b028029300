"""What the author could change to get a cheaper plan. Each saving is found by solving again."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeVar

from planner.errors import PlannerError
from planner.ir import Function, Value
from planner.pipeline.basis import Basis, propose, rebased
from planner.pipeline.choosing import choose
from planner.pipeline.conflicts import freeing, minimal
from planner.pipeline.plan import Plan, plan_of
from planner.studies.comparing import below
from planner.targets.registry import target_named

Item = TypeVar("Item")


@dataclass(frozen=True)
class Advice:
    """`kind` is `promise`, `padding` or `layout`. `cost` is that of the plan that follows it."""

    kind: str
    text: str
    cost: float
    saving: float
    promises: tuple[str, ...] = ()


def advise(plan: Plan, functions: Collection[Function], started: float) -> tuple[Advice, ...]:
    """The advice that bears on some functions, the largest saving first."""
    adviser = _Adviser(plan, started)
    found = [*adviser.promises(functions), *adviser.layouts(functions), *adviser.paddings()]
    return tuple(sorted(found, key=lambda advice: advice.cost))


class _Adviser:
    def __init__(self, plan: Plan, started: float) -> None:
        self._basis = plan._basis
        self._started = started
        self._today = plan.cost
        if plan.status != "optimal":  # What solving again would save anyway is no advice's merit.
            self._today = min(plan.cost, self._cost(lambda: plan._basis))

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

        def opened(values: tuple[Value, ...]) -> Basis:
            return freeing(self._basis, frozenset(values))

        for values, cost in self._worthwhile(groups, opened):
            names = " and ".join(f"%{value.name} (now {written[value]})" for value in values)
            text = f"let the planner choose the layout of {names}"
            yield Advice("layout", text, cost, self._today - cost)

    def paddings(self) -> Iterator[Advice]:
        kernel, options = self._basis.kernel, self._basis.options
        for padding in target_named(kernel.target).paddings(kernel, self._basis.proposal):
            padded = replace(options, assume=(*options.assume, *padding.promises))
            cost = self._cost(lambda: propose(padding.kernel, padded))  # noqa: B023
            if below(cost, self._today):
                yield Advice("padding", padding.text, cost, self._today - cost)

    def _worthwhile(
        self, groups: Sequence[tuple[Item, ...]], change: Callable[[tuple[Item, ...]], Basis]
    ) -> Iterator[tuple[tuple[Item, ...], float]]:
        """The fewest changes that save the most, and each group that saves something alone."""

        @cache
        def cost(items: tuple[Item, ...]) -> float:
            return self._cost(lambda: change(items)) if items else self._today

        def fewest(items: Sequence[Item]) -> tuple[Item, ...]:
            goal = cost(tuple(items))
            return tuple(minimal(items, lambda rest: not below(goal, cost(tuple(rest)))))

        everything = tuple(dict.fromkeys(item for group in groups for item in group))
        if cost(everything) == float("inf"):  # They contradict each other: take those that pay.
            paying = (group for group in groups if below(cost(group), self._today))
            everything = tuple(dict.fromkeys(item for group in paying for item in group))
        elif not below(cost(everything), self._today):
            return
        paying_sets = (items for items in (everything, *groups) if below(cost(items), self._today))
        for items in {frozenset(few): few for few in map(fewest, paying_sets)}.values():
            yield items, cost(items)

    def _cost(self, changed: Callable[[], Basis]) -> float:
        """Infinite if the change is refused, or if there is no time left to try it."""
        deadline = self._basis.options.deadline(self._started)
        if deadline is not None and time.monotonic() > deadline:
            return float("inf")
        try:
            return plan_of(choose(changed(), self._started)).cost
        except PlannerError:
            return float("inf")
