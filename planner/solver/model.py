"""A part of a problem as a linear model: one Boolean for each candidate and for each form."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from fractions import Fraction

from planner.graph import Block
from planner.solver.cpsat import LinearModel
from planner.solver.part import Part
from planner.solver.problem import Candidate, Form
from planner.solver.reduce import givers_of

_LARGEST_TIME = 1 << 24
_LARGEST_OBJECTIVE = 1 << 50


def _scale(values: Iterable[float], total: float, ceiling: int) -> float:
    """A factor that makes the values whole; failing that, the largest with `total` in `ceiling`."""
    room = ceiling / total if total else 1.0
    factor = 1
    for value in set(values):
        fraction = Fraction(value).limit_denominator(10_000)
        factor = math.lcm(factor, fraction.denominator)
        if factor > room or not math.isclose(fraction, value, rel_tol=1e-12):
            return room
    return factor


def _floor(value: float) -> int:
    """Rounding down keeps the bound valid."""
    return math.floor(value * (1 + 1e-14) + 1e-9)


class Model:
    """`cost` is the objective in whole numbers: the real cost times `scale`, rounded down."""

    def __init__(self, part: Part) -> None:
        self._part = part
        self.linear = LinearModel()
        self._picks = {candidate: self.linear.variable() for candidate in part.candidates}
        self._forms: dict[Form, int] = {}
        self._busiest: dict[int, list[dict[int, int]]] = {}
        self._take_one_of_each_choice()
        self._give_what_is_needed()
        self._stay_within_limits()
        self.cost, self.scale = self._objective()

    def _sum(self, candidates: Iterable[Candidate], sign: int = 1) -> dict[int, int]:
        return {self._picks[candidate]: sign for candidate in candidates}

    def _take_one_of_each_choice(self) -> None:
        choices = defaultdict(list)
        for candidate in self._part.candidates:
            if candidate.choice is not None:
                choices[candidate.choice].append(candidate)
        for members in choices.values():
            if len(members) > 1:
                self.linear.row(self._sum(members), high=1)
        for members in map(list, self._part.roots):
            self.linear.row(self._sum(members), low=1)

    def _give_what_is_needed(self) -> None:
        """Summing a choice's candidates on each form makes the relaxation nearly exact."""
        givers = givers_of(self._part.candidates)
        readers: dict[Form, dict[Hashable, list[Candidate]]] = defaultdict(dict)
        for candidate in self._part.candidates:
            user = candidate if candidate.choice is None else candidate.choice
            for form in dict.fromkeys((*candidate.needs, *candidate.carried)):
                readers[form].setdefault(user, []).append(candidate)
        for form, users in readers.items():
            supply = self._sum(givers[form], -1)
            if len(users) > 1 and len(supply) > 1:
                self._forms[form] = self.linear.variable()
                self.linear.row({self._forms[form]: 1, **supply}, high=0)
                supply = {self._forms[form]: -1}
            for members in users.values():
                terms = dict(supply)
                for pick in self._sum(members):
                    terms[pick] = terms.get(pick, 0) + 1
                self.linear.row(terms, high=0)

    def _stay_within_limits(self) -> None:
        held: dict[Hashable, dict[int, int]] = defaultdict(dict)
        for candidate, pick in self._picks.items():
            for limit, amount in candidate.holds:
                held[limit][pick] = amount
        for limit, terms in held.items():
            self.linear.row(terms, high=self._part.limits[limit])
        for group in self._part.excluded:
            self.linear.row(self._sum(group), high=len(group) - 1)

    def _objective(self) -> tuple[dict[int, int], float]:
        part, prices = self._part, self._part.prices
        rates: dict[int, float] = defaultdict(float)
        highs = dict.fromkeys(self._picks.values(), 1)
        blocks: dict[Block, list[Candidate]] = defaultdict(list)
        for candidate, pick in self._picks.items():
            rates[pick] = part.surcharges.get(candidate, 0)
            if len(prices.table.units) == 1:
                rates[pick] += prices.alone(candidate)
            elif any(prices.times(candidate)):
                blocks[candidate.block].append(candidate)
        for block, members in blocks.items():
            rows = [prices.times(candidate) for candidate in members]
            total = sum(map(max, rows))
            scale = _scale((time for row in set(rows) for time in row), total, _LARGEST_TIME)
            high = math.ceil(total * scale)
            busiest = self.linear.variable(high)
            rates[busiest], highs[busiest] = prices.weights[block] / scale, high
            self._busiest[busiest] = []
            for times in zip(*rows, strict=True):
                pairs = zip(members, times, strict=True)
                load = {self._picks[c]: _floor(time * scale) for c, time in pairs if time}
                self._busiest[busiest].append(load)
                self.linear.row({**load, busiest: -1}, high=0)
        return self._whole(rates, sum(rate * highs[v] for v, rate in rates.items()))

    @staticmethod
    def _whole(rates: dict[int, float], total: float) -> tuple[dict[int, int], float]:
        scale = _scale(rates.values(), total, _LARGEST_OBJECTIVE)
        return {variable: _floor(rate * scale) for variable, rate in rates.items() if rate}, scale

    def work(self) -> dict[int, int]:
        """The objective that breaks ties. A block that never runs still gets tidy code."""
        prices = self._part.prices
        rates = {
            pick: (prices.weights[candidate.block] or 1) * sum(prices.times(candidate))
            for candidate, pick in self._picks.items()
        }
        return self._whole(rates, sum(rates.values()))[0]

    def encode(self, chosen: Sequence[Candidate]) -> list[int]:
        taken = set(chosen)
        given = {form for candidate in chosen for form in candidate.gives}
        values = [int(candidate in taken) for candidate in self._picks]
        values += [int(form in given) for form in self._forms]
        for loads in self._busiest.values():
            values.append(max(sum(t * values[v] for v, t in load.items()) for load in loads))
        return values

    def decode(self, values: Sequence[int]) -> list[Candidate]:
        return self._part.trimmed([c for c, pick in self._picks.items() if values[pick]])
