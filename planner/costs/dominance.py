"""Says when one sequence of instructions can always stand for another, under the prices in use.

Under `a5`, one `vlds` takes no unit for longer than `vldas` and `vldus` do, so a stream need not be
offered beside an aligned load. A proposal keeps each such *claim* that it relied on. Under prices
where one is false, it may lack the best plan, and the pipeline proposes again without it.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping

from planner.costs.table import CostTable, Instruction, names

Code = tuple[Instruction, ...]
Claim = tuple[Code, Code]
"""The first is allowed, and costs no more than the second."""


class Dominance:
    """Nothing beats code whose `subject` is `doubted`.

    A search that `minds_latency` may also want code that costs more, but is done sooner.
    """

    def __init__(
        self,
        table: CostTable,
        forbid: Iterable[str],
        surcharge: Mapping[str, float],
        doubted: frozenset[str],
        *,
        minds_latency: bool = False,
    ) -> None:
        self.minds_latency = minds_latency
        self._table, self._surcharge, self._doubted = table, surcharge, doubted
        self._forbidden = (*forbid, *table.forbidden)
        self._prices: dict[Instruction, list[float] | None] = {}
        self._totals: dict[Code, list[float] | None] = {}
        self._answers: dict[Claim, bool] = {}

    def claims(self) -> frozenset[Claim]:
        return frozenset(claim for claim, holds in self._answers.items() if holds)

    def beats(self, kept: Code, other: Code) -> bool:
        answer = self._answers.get((kept, other))
        if answer is None:
            answer = self._answers[kept, other] = self._compare(kept, other)
        return answer

    def _compare(self, kept: Code, other: Code) -> bool:
        ours, theirs = self._total(kept), self._total(other)
        if ours is None or not other or subject(other) in self._doubted:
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


def subject(code: Code) -> str:
    """The name of its last instruction, which the others only prepare for."""
    return code[-1].name
