"""The cost of the best plan with each candidate, for all of them at once and without the solver.

It serves where cost is a plain sum: one unit, no limits and no loops that carry a value. A plan is
then a value for each of these variables, and its cost a sum of tables over a few of them:

    variable                                table
    a choice: which candidate, if any       that candidate's price
    the forms in which a value is read      0 if they are those that its readers' candidates need
                                            the cheapest conversions from what is made to them

A result that nothing needs is ruled out, so the best plan with a candidate really uses it.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from planner.pipeline.basis import Basis
from planner.solver import Candidate, Infeasible
from planner.solver.network import Node, Unions, givers_of
from planner.solver.part import split
from planner.studies.elimination import Factor, Table, rests

Forms = frozenset[int]
_NONE: Forms = frozenset()
# Past these, a solve for each question is quicker.
_MOST_ENTRIES = 100_000
_MOST_ROUTES = 50_000
_MOST_FORMS = 64


class _UnsuitableError(Exception):
    pass


class _Variable(NamedTuple):
    """`forms` has, for each of its values, the forms of one value that it gives or reads."""

    number: int
    forms: Sequence[Forms]


class _Supply(NamedTuple):
    """One value: the choices that make it, each with whether it is required, and its readers."""

    makers: Sequence[tuple[_Variable, bool]]
    read: _Variable
    conversions: Sequence[Node]


def marginals_of(basis: Basis) -> Marginals | None:
    """None where cost is not a plain sum, or the graph is too wide. `basis` has its terms."""
    if len(basis.options.table.units) > 1:
        return None
    parts = split(basis.proposal.problem, basis.restrictions, by_block=False)
    if isinstance(parts, Infeasible):
        return None
    nodes = [node for part in parts for node in part.nodes]
    if any(node.carries or node.candidate.holds for node in nodes):
        return None
    try:
        return Marginals(basis, nodes)
    except _UnsuitableError:
        return None


class Marginals:
    def __init__(self, basis: Basis, nodes: Sequence[Node]) -> None:
        prices, extra = basis.prices(), basis.restrictions.surcharges
        self._price = {n: prices.alone(n.candidate) + extra.get(n.candidate, 0) for n in nodes}
        self._sizes: list[int] = []
        self._factors: list[Factor] = []
        self._places: dict[Candidate, tuple[Factor, int]] = {}
        self._supplies: dict[Candidate, tuple[Factor, _Supply]] = {}
        self._add(nodes, set(basis.proposal.problem.required))
        found = rests(self._factors, self._sizes)
        if found is None:
            raise _UnsuitableError
        self._rests = found

    def taking(self, candidates: Collection[Candidate]) -> tuple[float, Candidate] | None:
        """The least cost with one of these, and which. None leaves the question to the solver."""
        if any(candidate.choice is None for candidate in candidates):
            return None
        costs = {}
        for candidate in filter(self._places.__contains__, candidates):
            factor, index = self._places[candidate]
            costs[candidate] = float((self._rests[factor] + factor.table).flat[index])
        best = min(costs, key=costs.__getitem__, default=None)
        return None if best is None or math.isinf(costs[best]) else (costs[best], best)

    def without(self, conversions: Collection[Candidate]) -> float | None:
        """The least cost with none of these conversions of one value: infinite if there is none."""
        homes = dict(self._supplies[c] for c in conversions if c in self._supplies)
        if len(homes) != 1 or any(c in self._places for c in conversions):
            return None
        ((factor, supply),) = homes.items()
        left = [node for node in supply.conversions if node.candidate not in conversions]
        try:
            changed = self._supply_factor(supply._replace(conversions=left))
        except _UnsuitableError:
            return None
        return float(np.min(self._rests[factor] + changed.table))

    def _add(self, nodes: Sequence[Node], required: set[Hashable]) -> None:
        choices: dict[int, list[Node]] = defaultdict(list)
        values = Unions()  # The forms of one value are made by one choice, or converted.
        for node in nodes:
            if node.choice is None:
                values.merge((*node.needs, *node.gives))
            else:
                choices[node.choice].append(node)
                values.merge((node.choice, *node.gives))
        makers: dict[Hashable, list[tuple[_Variable, bool]]] = defaultdict(list)
        readers: dict[Hashable, list[_Variable]] = defaultdict(list)
        for choice, members in choices.items():
            is_required = members[0].candidate.choice in required
            untaken = [] if is_required else [_NONE]
            number = self._add_choice(members, len(untaken))
            given = [frozenset(node.gives) for node in members] + untaken
            makers[values.find(choice)].append((_Variable(number, given), is_required))
            for value in dict.fromkeys(values.find(f) for node in members for f in node.needs):
                read = [frozenset(f for f in n.needs if values.find(f) == value) for n in members]
                readers[value].append(_Variable(number, read + untaken))
        conversions: dict[Hashable, list[Node]] = defaultdict(list)
        for node in nodes:
            if node.choice is None:
                conversions[values.find(node.gives[0])].append(node)
        for value, own in readers.items():
            supply = _Supply(makers[value], self._together(own), conversions[value])
            self._factors.append(factor := self._supply_factor(supply))
            self._supplies |= {node.candidate: (factor, supply) for node in supply.conversions}

    def _add_choice(self, members: Sequence[Node], untaken: int) -> int:
        number = self._variable(len(members) + untaken)
        prices = np.array([self._price[node] for node in members] + [0.0] * untaken)
        self._factors.append(factor := self._factor([number], prices))
        self._places |= {node.candidate: (factor, index) for index, node in enumerate(members)}
        return number

    def _together(self, readers: Sequence[_Variable]) -> _Variable:
        """Readers join one at a time, so that no table has more than three variables."""
        so_far, *others = readers
        for reader in others:
            unions = [[one | other for other in reader.forms] for one in so_far.forms]
            index = {f: n for n, f in enumerate(dict.fromkeys(f for row in unions for f in row))}
            if len(so_far.forms) * len(reader.forms) * len(index) > _MOST_ENTRIES:
                raise _UnsuitableError
            joined = _Variable(self._variable(len(index)), list(index))
            numbers = np.array([[index[forms] for forms in row] for row in unions])
            table = np.where(numbers[..., None] == np.arange(len(index)), 0, np.inf)
            self._factors.append(self._factor([so_far.number, reader.number, joined.number], table))
            so_far = joined
        return so_far

    def _supply_factor(self, supply: _Supply) -> Factor:
        variables = [*(maker for maker, _ in supply.makers), supply.read]
        numbers = [variable.number for variable in variables]
        shape = [self._sizes[number] for number in numbers]
        if math.prod(shape) > _MOST_ENTRIES or len(set(numbers)) < len(numbers):
            raise _UnsuitableError
        routes = _Routes(supply.conversions, self._price)
        optional = [n for n, (_, is_required) in enumerate(supply.makers) if not is_required]

        def entry(made: Sequence[Forms], read: Forms) -> float:
            least = routes.least(_NONE.union(*made), read)
            for n in optional:
                if made[n] and routes.least(_NONE.union(*made[:n], *made[n + 1 :]), read) <= least:
                    return math.inf  # Nothing needs what it makes.
            return least

        rows = product(*(variable.forms for variable in variables))
        table = np.array([entry(row[:-1], row[-1]) for row in rows], float)
        return self._factor(numbers, table.reshape(shape))

    def _variable(self, size: int) -> int:
        self._sizes.append(size)
        return len(self._sizes) - 1

    def _factor(self, numbers: Sequence[int], table: Table) -> Factor:
        """A variable with one value links nothing, so it is left out."""
        scope = tuple(number for number in sorted(numbers) if self._sizes[number] > 1)
        return Factor(scope, table.transpose(np.argsort(numbers)).squeeze())


class _Routes:
    """The cheapest set of one value's conversions. Each is paid for once."""

    def __init__(self, conversions: Sequence[Node], price: dict[Node, float]) -> None:
        self._givers, self._price = givers_of(conversions), price
        self._known: dict[tuple[Forms, Forms], float] = {}

    def least(self, given: Forms, wanted: Forms) -> float:
        if not (lacking := wanted - given):
            return 0.0
        if (given, lacking) not in self._known:
            if len(self._known) > _MOST_ROUTES or len(given) > _MOST_FORMS:
                raise _UnsuitableError
            self._known[given, lacking] = min(
                (
                    self._price[n] + self.least(given.union(n.gives), lacking.union(n.needs))
                    for n in self._givers.get(min(lacking), ())
                ),
                default=math.inf,
            )
        return self._known[given, lacking]
