"""One independent part of a problem, with everything that a search needs to know of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from planner.solver.pricing import Prices
from planner.solver.problem import Candidate
from planner.solver.reduce import useful


@dataclass(frozen=True)
class Part:
    """`candidates` are in supporting order. A plan takes at least one of each of `roots`."""

    candidates: Sequence[Candidate]
    roots: Sequence[Sequence[Candidate]]
    excluded: Sequence[Sequence[Candidate]]
    limits: Mapping[Hashable, int]
    prices: Prices
    surcharges: Mapping[Candidate, float]

    def cost(self, chosen: Sequence[Candidate]) -> float:
        return self.prices.cost(chosen) + sum(self.surcharges.get(c, 0) for c in chosen)

    def rank(self, chosen: Sequence[Candidate]) -> tuple[float, float]:
        return self.cost(chosen), sum(map(self.prices.work, chosen))

    def trimmed(self, chosen: Sequence[Candidate]) -> list[Candidate]:
        """Without the free candidates that a search took although nothing needs them."""
        taken = set(chosen)
        return useful(chosen, (c for group in self.roots for c in group if c in taken))

    def allows(self, chosen: Sequence[Candidate]) -> bool:
        """Whether a plan keeps the limits and the exclusions."""
        held: Counter[Hashable] = Counter()
        for candidate in chosen:
            held.update(dict(candidate.holds))
        taken = set(chosen)
        return all(held[limit] <= self.limits[limit] for limit in held) and not any(
            taken.issuperset(group) for group in self.excluded
        )
