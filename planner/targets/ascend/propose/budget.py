"""How many registers each loop has for values that are computed before it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from planner.ir import Op
from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.layouts.lanes import registers_for
from planner.targets.ascend.propose.draft import Draft, Holds
from planner.targets.ascend.rules.steps import Step

# For what lives only inside one lowering: the two results of an interleave, and one mask.
_SCRATCH = {"vector": 2, "predicate": 1}


class RegisterBudget:
    """An estimate from before layouts are chosen. `emit/pressure.py` counts what came of it.

    A loop whose own values take at most 20 vector registers has room for 32 - 2 - 20 = 10 more.
    `hoistable` is how many its hoisted steps would take, if the solver chose them all.
    """

    def __init__(
        self, draft: Draft, inside: Mapping[Op, Sequence[Step]], registers: Mapping[str, int]
    ) -> None:
        self._draft, self._inside, self._registers = draft, inside, registers
        self._needed: dict[Op, Counter[str]] = {}
        self.hoistable: dict[Op, Counter[str]] = defaultdict(Counter)

    def room(self, loop: Op, file: str) -> int:
        if loop not in self._needed:
            self._needed[loop] = _peak(loop, self._inside.get(loop, ()))
        return max(0, self._registers[file] - _SCRATCH[file] - self._needed[loop][file])

    def holds(self, loops: Iterable[Op], file: str, registers: int) -> Holds:
        """For a candidate that keeps some registers for as long as these loops run."""
        limits = (self._draft.estimate((loop, file), self.room(loop, file)) for loop in loops)
        return tuple((limit, registers) for limit in limits)


def _peak(loop: Op, steps: Sequence[Step]) -> Counter[str]:
    """The most registers that a loop's values take at once, each packed as tightly as can be."""
    made = {result for step in steps for result in step.results}
    last_use: dict[Datum, int] = {}
    for index, step in enumerate(steps):
        last_use |= {datum: index for datum in step.operands if not datum.generated}
    held: Counter[str] = Counter()
    for datum in last_use.keys() - made:
        held[datum.file] += registers_for(datum.count, datum.width)
    peak = held.copy()
    for index, step in enumerate(steps):
        for datum in dict.fromkeys(step.operands):
            is_read_again = datum not in made and datum.place.loop is not loop  # On the next trip.
            if last_use.get(datum) == index and not is_read_again:
                held[datum.file] -= registers_for(datum.count, datum.width)
        for datum in step.results:
            if last_use.get(datum, -1) > index:
                held[datum.file] += registers_for(datum.count, datum.width)
        peak |= held
    return peak
