"""Tells plans of one kernel apart, and says how they differ."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from planner.pipeline.plan import Basis, Plan
from planner.solver import Candidate

Rank = tuple[float, float]
"""Cost, then total work: the order in which the solver prefers plans."""


def below(one: float, other: float) -> bool:
    """Less by more than rounding."""
    return one < other and not math.isclose(one, other, rel_tol=1e-9)


def beats(one: Rank, other: Rank) -> bool:
    return below(one[0], other[0]) or (not below(other[0], one[0]) and below(one[1], other[1]))


def surcharge_of(basis: Basis, chosen: Sequence[Candidate]) -> float:
    return sum(basis.restrictions.surcharges.get(candidate, 0) for candidate in chosen)


def rank(basis: Basis, chosen: Sequence[Candidate]) -> Rank:
    prices = basis.prices()
    return prices.cost(chosen) + surcharge_of(basis, chosen), sum(map(prices.work, chosen))


def identity(chosen: Sequence[Candidate]) -> Hashable:
    """Equal for plans that do the same things in the same places, whatever the proposal."""
    visible = (c for c in chosen if c.instructions or c.layouts)
    deeds = ((c.block, c.op, c.lowering, c.layouts, c.conversions, c.instructions) for c in visible)
    return frozenset(Counter(deeds).items())


def differences(before: Plan, after: Plan) -> tuple[str, ...]:
    """A phrase for each value that is computed or converted in another way."""
    old, new = _treatments(before), _treatments(after)
    phrases = [
        f"{name}: {old.get(name, 'none')} -> {new.get(name, 'none')}"
        for name in {**old, **new}
        if old.get(name) != new.get(name)
    ]
    if phrases or identity(before._solution.chosen) == identity(after._solution.chosen):
        return tuple(phrases)
    return ("the same lowerings, placed or built in another way",)


def _treatments(plan: Plan) -> dict[str, str]:
    ways: dict[str, list[str]] = defaultdict(list)
    for function in plan.functions:
        prefix = f"@{function.name} " if len(plan.functions) > 1 else ""
        for step in function.steps:
            if step.value:
                ways[prefix + step.value].append(step.lowering)
        for value in function.values:
            ways[prefix + value.name].append(f"in {value.layout}")
        for conversion in function.conversions:
            ways[prefix + conversion.value].append(f"(converted to {conversion.destination})")
    return {name: " ".join(words) for name, words in ways.items()}
