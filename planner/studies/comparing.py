"""Tells plans of one kernel apart, and says how they differ."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from planner.ir import Op
from planner.pipeline.summary import step_name
from planner.solver import Candidate
from planner.studies.answers import Answer, Rank

Item = TypeVar("Item")


def below(one: float, other: float) -> bool:
    """Less by more than rounding."""
    return one < other and not math.isclose(one, other, rel_tol=1e-9)


def rounded(cost: float) -> float:
    """For sorting, so that the order of a sum's terms does not break a tie."""
    return float(f"{cost:.12g}")


def beats(one: Rank, other: Rank) -> bool:
    return below(one[0], other[0]) or (not below(other[0], one[0]) and below(one[1], other[1]))


def paying(changes: Sequence[Item], pay: Callable[[Sequence[Item]], bool]) -> Iterator[Item]:
    """Those that pay alone. Where some do not pay together, none of them is tried alone."""
    if not changes or not pay(changes):
        return
    if len(changes) == 1:
        yield changes[0]
    else:
        yield from paying(changes[: len(changes) // 2], pay)
        yield from paying(changes[len(changes) // 2 :], pay)


def deed(candidate: Candidate) -> Hashable:
    """What a candidate does, and where."""
    code = candidate.instructions
    name = candidate.lowering if code else None  # Ways of doing nothing are all alike.
    return candidate.block, candidate.op, name, candidate.layouts, candidate.conversions, code


def identity(plan: Answer) -> Hashable:
    """By names and places, since each proposal of a reshaped kernel has ops of its own."""
    functions = plan.basis.proposal.functions
    place = {item: number for f in functions for number, item in enumerate((*f.owner, *f.walk()))}
    deeds = Counter(
        (
            *(prefix, place[c.block], c.op and place.get(c.op), c.instructions),
            c.lowering if c.instructions else None,
            tuple((value.name, label) for value, label in c.layouts),
            tuple((x.value.name, x.source, x.destination) for x in c.conversions),
        )
        for prefix, _, c in _located(plan)
        if c.instructions or c.layouts
    )
    return frozenset(deeds.items())


def nearest(today: Answer, plan: Answer) -> Answer:
    """`plan`, with today's choice wherever that does the same for the same price.

    The solver breaks such ties as it likes, which would show as changes that nothing caused.
    """
    basis = plan.basis
    if basis.proposal.problem is not today.basis.proposal.problem:
        return plan
    prices, terms, taken = basis.prices(), basis.restrictions, set(plan.chosen)
    needed = {form for c in plan.chosen for form in (*c.needs, *c.carried)}

    def role(c: Candidate) -> Hashable:
        used = frozenset(needed.intersection(c.gives))
        price = prices.times(c), terms.surcharges.get(c, 0)
        return c.block, c.op, c.choice, c.needs, c.carried, c.holds, c.layouts, used, price

    spare = {role(c): c for c in today.chosen if c not in taken and c not in terms.banned}
    chosen = tuple(spare.pop(role(c), c) for c in plan.chosen)
    nearer = plan if chosen == plan.chosen else replace(plan, chosen=chosen)
    return plan if below(plan.cost, nearer.cost) else nearer


def differences(before: Answer, after: Answer) -> tuple[str, ...]:
    """A phrase for each value that is treated otherwise, and each shared instruction that moves."""
    phrases = _changes(_treatments(before), _treatments(after))
    # Where no value changed, the plans can differ only in where their instructions stand.
    old, new = (_placements(plan, only_shared=bool(phrases)) for plan in (before, after))
    return (*phrases, *_changes(old, new))


def _changes(old: dict[str, str], new: dict[str, str]) -> list[str]:
    changed = (name for name in {**old, **new} if old.get(name) != new.get(name))
    return [f"{name}: {old.get(name, 'none')} -> {new.get(name, 'none')}" for name in changed]


def _treatments(plan: Answer) -> dict[str, str]:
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


def _placements(plan: Answer, only_shared: bool) -> dict[str, str]:
    places: dict[str, Counter[str]] = defaultdict(Counter)
    for prefix, owner, candidate in _located(plan):
        if only_shared and (candidate.op or candidate.conversions):
            continue
        line = owner.location.line if owner and owner.location else None
        for instruction in candidate.instructions:
            places[f"{prefix}{instruction}"][f"under line {line}" if line else "at the top"] += 1
    return {
        name: ", ".join(f"{count} {place}" for place, count in sorted(counts.items()))
        for name, counts in places.items()
    }


def _located(plan: Answer) -> Iterator[tuple[str, Op | None, Candidate]]:
    """Each choice, with its function's name where there are several, and the op that it is in."""
    functions = plan.basis.proposal.functions
    home = {block: function for function in functions for block in function.owner}
    for candidate in plan.chosen:
        function = home[candidate.block]
        prefix = f"@{function.name} " if len(functions) > 1 else ""
        yield prefix, function.owner[candidate.block], candidate
