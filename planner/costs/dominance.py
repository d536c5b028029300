"""Says when one sequence of instructions can always stand for another, under the prices in use.

Under `a5`, one `vlds` takes no unit for longer than `vldas` and `vldus` do, so a stream need not be
offered beside an aligned load. A proposal keeps each such *claim* that it relied on. Under prices
where one is false, it may lack the best plan, and the pipeline proposes again with less pruning.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from planner.costs.table import CostTable, Instruction, names

Code = tuple[Instruction, ...]


class Pruning(IntEnum):
    """Which claims a proposal may rely on. Each level also allows those of the levels below."""

    NONE = 0
    BY_GUESS = 1
    BY_PROOF = 2


class Claim(NamedTuple):
    """`kept` is allowed, and costs no more than `other`. It prunes at the level `pruning`."""

    kept: Code
    other: Code
    pruning: Pruning


class Dominance:
    """A search that `minds_latency` may also want code that costs more, but is done sooner."""

    def __init__(
        self,
        table: CostTable,
        forbid: Iterable[str],
        surcharge: Mapping[str, float],
        pruning: Pruning,
        *,
        minds_latency: bool = False,
    ) -> None:
        self.minds_latency = minds_latency
        self._table, self._surcharge, self._pruning = table, surcharge, pruning
        self._forbidden = (*forbid, *table.forbidden)
        self._prices: dict[Instruction, list[float] | None] = {}
        self._totals: dict[Code, list[float] | None] = {}
        self._answers: dict[tuple[Code, Code, Pruning], bool] = {}

    def claims(self) -> tuple[Claim, ...]:
        """Those of the lowest level come first."""
        made = (Claim(*claim) for claim, holds in self._answers.items() if holds)
        return tuple(sorted(made, key=lambda claim: claim.pruning))

    def beats(self, kept: Code, other: Code) -> bool:
        """For a way that is left out because one that is offered does the same.

        Where both are offered, the solver soon finds that out for itself.
        """
        return self._claims(kept, other, Pruning.BY_PROOF)

    def is_likelier(self, usual: Code, other: Code) -> bool:
        """For ways that are left out on a guess from the prices, though none does the same."""
        return self._claims(usual, other, Pruning.BY_GUESS)

    def _claims(self, kept: Code, other: Code, pruning: Pruning) -> bool:
        if pruning > self._pruning:
            return False
        answer = self._answers.get((kept, other, pruning))
        if answer is None:
            answer = self._answers[kept, other, pruning] = self.is_no_dearer(kept, other)
        return answer

    def refuted(self, claims: Sequence[Claim], maker: Dominance) -> Claim | None:
        """The first of another's claims that is false here. A search often moves few prices."""
        if self._terms() == maker._terms():
            moved = self._table._repriced_since(maker._table)
            claims = [c for c in claims if any(one.name in moved for one in c.kept + c.other)]
        return next((c for c in claims if not self.is_no_dearer(c.kept, c.other)), None)

    def _terms(self) -> tuple[object, ...]:
        """All that a price depends on, beside its entry."""
        return self._table.units, self._forbidden, self._surcharge

    def is_no_dearer(self, kept: Code, other: Code) -> bool:
        ours, theirs = self._total(kept), self._total(other)
        if ours is None or not other:
            return False
        return theirs is None or all(map(operator.le, ours, theirs))

    def _total(self, code: Code) -> list[float] | None:
        """The time on each unit, and then the surcharge. None if the code may not be used."""
        if code not in self._totals:
            self._totals[code] = self._sum(code)
        return self._totals[code]

    def _sum(self, code: Code) -> list[float] | None:
        prices = [[0.0] * (len(self._table.units) + 1)]
        for instruction in code:
            if instruction not in self._prices:
                self._prices[instruction] = self._price(instruction)
            if (price := self._prices[instruction]) is None:
                return None
            prices.append(price)
        return list(map(sum, zip(*prices, strict=True)))

    def _price(self, instruction: Instruction) -> list[float] | None:
        name, tags, _ = instruction
        is_forbidden = any(names(word, name, tags) for word in self._forbidden)
        if is_forbidden or self._table.key(instruction) is None:
            return None
        extra = sum(amount for word, amount in self._surcharge.items() if names(word, name, tags))
        return [*self._table.times(instruction), extra]
