"""Searches for the best plan whose instructions differ from those of the plans before it.

A *mix* is how many of each instruction a plan has, wherever they stand. A new plan must have fewer
of some instruction than each earlier one, so it is neither that mix nor that with something added.
The solver is told so in its own terms. For each earlier mix, a required choice picks the
instruction, and its candidate takes up all the spare room in a limit on that instruction's count:

    count of i  +  spare * (i is picked)  <=  spare + (the mix's count of i) - 1
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace

from planner.pipeline.basis import Basis
from planner.solver import Candidate, Infeasible, Restrictions, solve

Found = tuple[tuple[Candidate, ...], float]
"""A plan's candidates and their cost."""


def mix_of(chosen: Iterable[Candidate]) -> Counter[str]:
    return Counter(str(one) for candidate in chosen for one in candidate.instructions)


class MixSearch:
    def __init__(self, basis: Basis) -> None:
        self._basis, self._prices = basis, basis.prices()
        candidates, banned = basis.proposal.problem.candidates, basis.restrictions.banned
        self._mixes = {c: mix_of([c]) for c in candidates if c not in banned}
        self._earlier: list[Counter[str]] = []
        rivals: dict[Hashable, Counter[str]] = defaultdict(Counter)
        for candidate, mix in self._mixes.items():
            rivals[candidate if candidate.choice is None else candidate.choice] |= mix
        self._most = sum(rivals.values(), Counter[str]())

    def other_than(self, chosen: Iterable[Candidate], deadline: float | None) -> Found | None:
        if not (latest := mix_of(chosen)):
            return None
        self._earlier.append(latest)
        problem = self._basis.proposal.problem
        limits, picks = dict(problem.limits), list[Candidate]()
        block = problem.candidates[0].block
        for number, mix in enumerate(self._earlier):
            for name, count in mix.items():
                limit = (MixSearch, number, name)
                limits[limit] = self._most[name]
                spare = self._most[name] - count + 1
                choice = (MixSearch, number)
                picks.append(Candidate("fewer", block, choice=choice, holds=((limit, spare),)))
        original = {self._counted(candidate): candidate for candidate in self._mixes}
        required = [*dict.fromkeys(pick.choice for pick in picks), *problem.required]
        posed = replace(problem, candidates=[*picks, *original], required=required, limits=limits)
        extra = self._basis.restrictions.surcharges
        terms = Restrictions(
            surcharges={new: extra[c] for new, c in original.items() if c in extra}
        )
        answer = solve(posed, self._prices, terms, deadline)
        if isinstance(answer, Infeasible):
            return None
        return tuple(original[c] for c in answer.chosen if c in original), answer.cost

    def _counted(self, candidate: Candidate) -> Candidate:
        holds = [
            ((MixSearch, number, name), count)
            for name, count in self._mixes[candidate].items()
            for number, mix in enumerate(self._earlier)
            if name in mix
        ]
        return replace(candidate, holds=(*candidate.holds, *holds))
