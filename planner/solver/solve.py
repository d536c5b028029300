"""Solves a problem: reduce, start from a quick plan, search, and check."""

from __future__ import annotations

import math
from dataclasses import dataclass

from planner.solver.part import Infeasible, split
from planner.solver.pricing import Prices
from planner.solver.problem import Candidate, Problem, Restrictions
from planner.solver.search import Search
from planner.solver.start import first_plan
from planner.solver.tariff import Tariff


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


def solve(
    problem: Problem,
    prices: Prices,
    restrictions: Restrictions | None = None,
    deadline: float | None = None,
) -> Solution | Infeasible:
    """`deadline` is on `time.monotonic()`. Past it, the best plan so far is returned."""
    terms = restrictions or Restrictions()
    parts = split(problem, terms, by_block=len(prices.table.units) > 1)
    if isinstance(parts, Infeasible):
        return parts
    searches = []
    for part in parts:
        tariff = Tariff(part, prices, terms.surcharges)
        if (plan := first_plan(part, tariff, is_hurried=deadline is not None)) is None:
            return Infeasible()
        searches.append(Search(part, tariff, plan, math.inf if deadline is None else deadline))
    pieces = []
    for search in searches:
        search.run()
        chosen = tuple(node.candidate for node in search.best.nodes)
        pieces.append(Piece(chosen, search.best.cost, search.bound))
    return Solution(tuple(pieces))
