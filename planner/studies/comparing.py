"""Tells plans of one kernel apart, and says how they differ."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from planner.graph import Op
from planner.pipeline.plan import Basis, Plan
from planner.pipeline.summary import step_name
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


def deed(candidate: Candidate) -> Hashable:
    """What a candidate does and where, which is the same in any proposal for the kernel."""
    c = candidate
    return c.block, c.op, c.lowering, c.layouts, c.conversions, c.instructions


def identity(chosen: Sequence[Candidate]) -> Hashable:
    return frozenset(Counter(deed(c) for c in chosen if c.instructions or c.layouts).items())


def differences(before: Plan, after: Plan) -> tuple[str, ...]:
    """A phrase for each value that is treated otherwise; failing that, for each instruction."""
    for describe in (_treatments, _placements):
        old, new = describe(before), describe(after)
        changed = [name for name in {**old, **new} if old.get(name) != new.get(name)]
        if changed:
            return tuple(f"{n}: {old.get(n, 'none')} -> {new.get(n, 'none')}" for n in changed)
    return ()


def _treatments(plan: Plan) -> dict[str, str]:
    ways: dict[str, list[str]] = defaultdict(list)
    for prefix, _, candidate in _located(plan):
        op = candidate.op
        for value, label in candidate.layouts:
            ways[prefix + value.name].append(f"{candidate.lowering} in {label}" if op else label)
        if op and not candidate.layouts:
            role = "" if op.results else f"{op.name.rpartition('.')[2]} of "
            ways[prefix + role + step_name(op)].append(candidate.lowering)
        for conversion in candidate.conversions:
            ways[prefix + conversion.value.name].append(f"to {conversion.destination}")
    return {name: ", then ".join(sorted(words, key=_converts_last)) for name, words in ways.items()}


def _converts_last(phrase: str) -> tuple[bool, str]:
    return phrase.startswith("to "), phrase


def _placements(plan: Plan) -> dict[str, str]:
    places: dict[str, Counter[str]] = defaultdict(Counter)
    for prefix, owner, candidate in _located(plan):
        line = owner.location.line if owner and owner.location else None
        for instruction in candidate.instructions:
            places[f"{prefix}{instruction}"][f"under line {line}" if line else "at the top"] += 1
    return {
        name: ", ".join(f"{count} {place}" for place, count in sorted(counts.items()))
        for name, counts in places.items()
    }


def _located(plan: Plan) -> Iterator[tuple[str, Op | None, Candidate]]:
    """Each choice, with its function's name where there are several, and the op that it is in."""
    functions = plan._basis.proposal.functions
    home = {block: function for function in functions for block in function.owner}
    for candidate in plan._solution.chosen:
        function = home[candidate.block]
        prefix = f"@{function.name} " if len(functions) > 1 else ""
        yield prefix, function.owner[candidate.block], candidate
