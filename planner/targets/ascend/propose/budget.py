"""How many registers there are for values that the source does not itself keep alive.

Those are what is computed before a loop, and what a load leaves for a later load of its bytes.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from planner.ir import Op
from planner.targets.ascend.propose.draft import Draft, Holds
from planner.targets.ascend.propose.liveness import Liveness, Scope, size
from planner.targets.ascend.rules.steps import Step


class _Stretch(NamedTuple):
    """Steps across which the same loads may be reused, and what is left if all of them are."""

    limit: int
    spare: int


class RegisterBudget:
    """An estimate from before layouts are chosen. The emitted code is counted afterwards.

    A loop whose own values take at most 20 vector registers has room for 32 - 2 - 20 = 10 more.
    `hoistable` is how many its hoisted steps would take, if the solver chose them all.
    """

    def __init__(
        self, draft: Draft, scopes: Mapping[Scope, Sequence[Step]], registers: Mapping[str, int]
    ) -> None:
        self._draft, self._scopes, self._registers = draft, scopes, registers
        self._liveness: dict[Scope, Liveness] = {}
        self._stretches: dict[tuple[Scope, str], list[_Stretch]] = defaultdict(list)
        self._crossed: dict[Step, list[int]] = defaultdict(list)
        self.hoistable: dict[Op, Counter[str]] = defaultdict(Counter)
        reusing: dict[Scope, list[Step]] = defaultdict(list)
        for step in scopes[None]:
            if step.reuses_load and step.readers:
                places = step.results[0].place.outwards()
                reusing[next((place.loop for place in places if place.loop), None)].append(step)
        for scope, steps in reusing.items():
            self._limit_reuse(scope, steps)

    def _live(self, scope: Scope) -> Liveness:
        if scope not in self._liveness:
            self._liveness[scope] = Liveness(scope, self._scopes.get(scope, ()), self._registers)
        return self._liveness[scope]

    def _limit_reuse(self, scope: Scope, steps: Sequence[Step]) -> None:
        """A reused load is alive from its last reader up to the load that it serves."""
        live = self._live(scope)
        spans = {step: (live.end(step.operands[0]), live.position[step]) for step in steps}
        borders = sorted({border for span in spans.values() for border in span})
        crossing: list[list[Step]] = [[] for _ in borders]
        for step, (start, end) in spans.items():
            for index in range(bisect_left(borders, start), bisect_left(borders, end)):
                crossing[index].append(step)
        most_hoisted = 0 if scope is None else live.room("vector")
        for (start, end), reused in zip(pairwise(borders), crossing, strict=False):
            room = live.room("vector", start, end)
            # No layout that is worth having takes more registers than 32-bit lanes would.
            spare = room - sum(size(step.results[0], width=4) for step in reused)
            if reused and spare < most_hoisted:
                limit = self._draft.estimate((scope, start), room)
                self._stretches[scope, "vector"].append(_Stretch(limit, spare))
                for step in reused:
                    self._crossed[step].append(limit)

    def is_crowded(self, loop: Op, file: str, wanted: int) -> bool:
        """Whether so many registers might not fit beside all else that could be kept."""
        spares = [stretch.spare for stretch in self._stretches[loop, file]]
        return wanted + self.hoistable[loop][file] > min([self._live(loop).room(file), *spares])

    def holds(self, loops: Iterable[Op], file: str, registers: int) -> Holds:
        """For a candidate that keeps some registers for as long as these loops run."""
        limits = []
        for loop in loops:
            limits.append(self._draft.estimate((loop, file), self._live(loop).room(file)))
            limits += [stretch.limit for stretch in self._stretches[loop, file]]
        return tuple((limit, registers) for limit in limits)

    def reuse_holds(self, step: Step, registers: int) -> Holds:
        """For a load that takes an earlier one's registers."""
        return tuple((limit, registers) for limit in self._crossed.get(step, ()))
