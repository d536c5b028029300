"""A legal plan without a solver, so that a time limit never ends with nothing.

Each form is estimated by its cheapest derivation, shared among its readers. A depth-first search
then takes the candidates that look cheapest, and steps back where two of them clash.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Generator, Hashable, Sequence

from planner.solver.part import Part
from planner.solver.problem import Candidate, Form
from planner.solver.reduce import givers_of

_TRIES_PER_CANDIDATE = 20
# A search for one of some candidates: it yields the searches that it depends on.
_Search = Generator[Sequence[Candidate], bool, bool]


def quick_plan(part: Part) -> list[Candidate] | None:
    """None if the search gives up, which does not prove that there is no plan."""
    search = _Greedy(part)
    if not all(search.take_one_of(group) for group in part.roots):
        return None
    chosen = [candidate for candidate in part.candidates if candidate in search.taken]
    return chosen if part.allows(chosen) else None


class _Greedy:
    def __init__(self, part: Part) -> None:
        self._part = part
        self._givers = givers_of(part.candidates)
        self._tries = _TRIES_PER_CANDIDATE * len(part.candidates)
        self._given: Counter[Form] = Counter()
        self._held: Counter[Hashable] = Counter()
        self._decided: set[Hashable] = set()
        self.taken: dict[Candidate, None] = {}
        readers = defaultdict(set)
        for candidate in part.candidates:
            for form in candidate.needs:
                readers[form].add(candidate.choice)
        self._own = {c: part.prices.work(c) + part.surcharges.get(c, 0) for c in part.candidates}
        self._share: dict[Form, float] = {}
        for candidate in part.candidates:
            estimate = self._estimate(candidate)
            for form in candidate.gives:
                share = estimate / max(1, len(readers[form]))
                self._share[form] = min(share, self._share.get(form, share))

    def _estimate(self, candidate: Candidate) -> float:
        lacking = (form for form in candidate.needs if not self._given[form])
        return self._own[candidate] + sum(self._share[form] for form in lacking)

    def take_one_of(self, options: Sequence[Candidate]) -> bool:
        stack = [self._search(options)]
        answer: bool | None = None
        while stack:
            try:
                stack.append(self._search(stack[-1].send(answer)))  # type: ignore[arg-type]
                answer = None
            except StopIteration as stop:
                stack.pop()
                answer = stop.value
        return bool(answer)

    def _search(self, options: Sequence[Candidate]) -> _Search:
        if any(option in self.taken for option in options):
            return True
        for candidate in sorted(filter(self._is_open, options), key=self._estimate):
            self._tries -= 1
            if self._tries < 0:
                break
            before = len(self.taken)
            self._take(candidate)
            for form in (*candidate.needs, *candidate.carried):
                if not self._given[form] and not (yield self._givers[form]):
                    break
            else:
                return True
            while len(self.taken) > before:
                self._undo()
        return False

    def _is_open(self, candidate: Candidate) -> bool:
        limits = self._part.limits
        return candidate.choice not in self._decided and all(
            self._held[limit] + amount <= limits[limit] for limit, amount in candidate.holds
        )

    def _take(self, candidate: Candidate) -> None:
        self.taken[candidate] = None
        self._given.update(candidate.gives)
        self._held.update(dict(candidate.holds))
        if candidate.choice is not None:
            self._decided.add(candidate.choice)

    def _undo(self) -> None:
        candidate, _ = self.taken.popitem()
        self._given.subtract(candidate.gives)
        self._held.subtract(dict(candidate.holds))
        self._decided.discard(candidate.choice)
