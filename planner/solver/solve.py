"""Solves a problem: reduce, start from a quick plan, search, and check."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from planner.solver.model import Model
from planner.solver.part import Part
from planner.solver.pricing import Prices
from planner.solver.problem import Candidate, Problem, Restrictions
from planner.solver.quick import quick_plan
from planner.solver.reduce import independent_parts, supported, useful

# CP-SAT's deterministic time, so that the same input gives the same plan on any run.
_BASE_WORK = 5.0
_WORK_PER_CANDIDATE = 2e-4
_TIE_BREAK_SHARE = 0.2
_PRECISION = 1e-6


@dataclass(frozen=True)
class Piece:
    """The plan for one independent part, and a proved bound on any plan for it."""

    chosen: tuple[Candidate, ...]
    cost: float
    bound: float


@dataclass(frozen=True)
class Solution:
    """`chosen` has every candidate after those that it needs. Costs include surcharges."""

    pieces: tuple[Piece, ...]

    @property
    def chosen(self) -> list[Candidate]:
        return [candidate for piece in self.pieces for candidate in piece.chosen]

    @property
    def cost(self) -> float:
        return sum(piece.cost for piece in self.pieces)

    @property
    def bound(self) -> float:
        return sum(piece.bound for piece in self.pieces)

    @property
    def optimal(self) -> bool:
        return all(piece.bound == piece.cost for piece in self.pieces)


@dataclass(frozen=True)
class Infeasible:
    """No plan exists. `choice` is a required one with no candidate left, where that is why."""

    choice: Hashable | None = None


def solve(
    problem: Problem,
    prices: Prices,
    restrictions: Restrictions | None = None,
    deadline: float | None = None,
) -> Solution | Infeasible:
    """`deadline` is on `time.monotonic()`. Past it, the best plan so far is returned."""
    parts = _split(problem, prices, restrictions or Restrictions())
    if isinstance(parts, Infeasible):
        return parts
    pieces = []
    for part in parts:
        piece = _solve_part(part, deadline)
        if piece is None:
            return Infeasible()
        pieces.append(piece)
    return Solution(tuple(pieces))


def _split(problem: Problem, prices: Prices, terms: Restrictions) -> list[Part] | Infeasible:
    candidates = supported([c for c in problem.candidates if c not in terms.banned])
    members: dict[Hashable, list[Candidate]] = {choice: [] for choice in problem.required}
    for candidate in candidates:
        if candidate.choice in members:
            members[candidate.choice].append(candidate)
    for choice, group in members.items():
        if not group:
            return Infeasible(choice)
    possible = set(candidates)
    roots = [*([c for c in group if c in possible] for group in terms.demanded), *members.values()]
    if not all(roots):
        return Infeasible()
    candidates = useful(candidates, (candidate for group in roots for candidate in group))
    possible = set(candidates)
    excluded = [group for group in terms.excluded if possible.issuperset(group)]
    if not all(excluded):
        return Infeasible()
    shares = independent_parts(
        candidates, [*roots, *excluded], by_block=len(prices.table.units) > 1
    )
    number = {candidate: index for index, share in enumerate(shares) for candidate in share}
    roots_of: dict[int, list[Sequence[Candidate]]] = defaultdict(list)
    excluded_of: dict[int, list[Sequence[Candidate]]] = defaultdict(list)
    for groups, sorted_groups in ((roots, roots_of), (excluded, excluded_of)):
        for tied in groups:
            sorted_groups[number[tied[0]]].append(tied)
    return [
        Part(share, roots_of[i], excluded_of[i], problem.limits, prices, terms.surcharges)
        for i, share in enumerate(shares)
    ]


def _solve_part(part: Part, deadline: float | None) -> Piece | None:
    def seconds() -> float | None:
        return None if deadline is None else max(0.0, deadline - time.monotonic())

    best = quick_plan(part)
    if best is not None:
        forced = all(len(group) == 1 for group in part.roots) and _has_no_alternative(part)
        if forced or part.cost(best) == 0 == part.rank(best)[1]:
            return Piece(tuple(best), part.cost(best), part.cost(best))
        if seconds() == 0:
            return Piece(tuple(best), part.cost(best), 0)
    model = Model(part)
    if best is None:
        first = model.linear.minimize(model.cost, None, math.inf, None)
        if first.values is None:
            return None
        best = model.decode(first.values)
    work = _BASE_WORK + _WORK_PER_CANDIDATE * len(part.candidates)
    answer = model.linear.minimize(model.cost, model.encode(best), work, seconds())
    if answer.values is not None:
        best = min(model.decode(answer.values), best, key=part.rank)
    if len(part.prices.table.units) > 1 and seconds() != 0:
        start = model.encode(best)
        model.linear.row(model.cost, high=sum(rate * start[v] for v, rate in model.cost.items()))
        tied = model.linear.minimize(model.work(), start, work * _TIE_BREAK_SHARE, seconds())
        if tied.values is not None:
            best = min(model.decode(tied.values), best, key=part.rank)
    cost, bound = part.cost(best), answer.bound / model.scale
    return Piece(tuple(best), cost, cost if cost - bound <= _PRECISION * cost else bound)


def _has_no_alternative(part: Part) -> bool:
    given = [form for candidate in part.candidates for form in candidate.gives]
    return len(given) == len(set(given))
