"""Describes a solution in the source's own names."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from immutabledict import immutabledict

from planner.costs import Instruction
from planner.errors import Notice
from planner.ir import Block, Function, Kernel, Op, Value
from planner.options import Options
from planner.pipeline.basis import Basis
from planner.pipeline.collection import paused
from planner.pipeline.plain import frozen
from planner.pipeline.records import (
    FREE,
    Charge,
    FunctionPlan,
    PlannedConversion,
    PlannedStep,
    PlannedValue,
)
from planner.pipeline.request import ambiguous, idle_in, unheeded
from planner.solver import Candidate, Form, Prices, Solution
from planner.targets.base import ELIDED, AnyProposal, Review
from planner.targets.registry import target_named

_REVIEWS: WeakKeyDictionary[AnyProposal, dict[tuple[Candidate, ...], Review]] = WeakKeyDictionary()
_MOST_REVIEWS = 64  # A cap on memory, for searches that try thousands of tables.


@dataclass(frozen=True, eq=False)
class Solved:
    """A solution, with all that it was chosen from and its description.

    `dropped` are the warnings about its terms. `spills` is the part of the cost that spills add.
    `cheapest` is set where that plan gave way to this one, which takes fewer cycles.
    """

    basis: Basis
    solution: Solution
    functions: tuple[FunctionPlan, ...]
    warnings: tuple[Notice, ...]
    dropped: tuple[Notice, ...] = ()
    spills: float = 0
    cheapest: Solved | None = None

    @property
    def cost(self) -> float:
        return sum(function.cost for function in self.functions)

    @property
    def kernel(self) -> Kernel:
        return self.basis.kernel

    @property
    def options(self) -> Options:
        return self.basis.options

    @paused()
    def emit(self) -> str:
        target = target_named(self.kernel.target)
        return target.emit(self.kernel, self.basis.proposal, self.solution.chosen)


def summarize(
    basis: Basis, solution: Solution, seconds: float, warnings: Sequence[Notice] = ()
) -> Solved:
    proposal = basis.proposal
    prices, surcharges = basis.prices(), basis.restrictions.surcharges
    review = _review(basis, tuple(solution.chosen))
    home = {block: function for function in proposal.functions for block in function.owner}
    chosen, gaps = _by_function(solution, home, prices, surcharges)
    prices, spills = with_spills(prices, review.spills)
    for block, spill in spills.items():
        chosen[home[block]].append(spill)
        gaps[home[block]] += prices.alone(spill)
    spilled = sum(map(prices.alone, spills.values()))
    functions = tuple(
        _Summary(function, chosen[function], prices).plan(
            gaps[function],
            sum(surcharges.get(candidate, 0) for candidate in chosen[function]),
            seconds,
            proposal.guesses.get(function, ()),
            review,
        )
        for function in proposal.functions
    )
    asked = (*unheeded(basis.kernel, basis.options), *ambiguous(basis.kernel, basis.options))
    asked += tuple(idle_in(basis.options.table, basis.kernel.target))
    notices = (*basis.kernel.warnings, *asked, *proposal.warnings, *warnings, *review.warnings)
    return Solved(
        basis, solution, functions, tuple(dict.fromkeys(notices)), tuple(warnings), spilled
    )


def _by_function(
    solution: Solution,
    home: Mapping[Block, Function],
    prices: Prices,
    surcharges: Mapping[Candidate, float],
) -> tuple[dict[Function, list[Candidate]], dict[Function, float]]:
    """Each function's candidates, and its share, by cost, of the gap between cost and bound."""
    chosen: dict[Function, list[Candidate]] = defaultdict(list)
    gaps: dict[Function, float] = defaultdict(float)
    for piece in solution.pieces:
        shares: dict[Function, list[Candidate]] = defaultdict(list)
        for candidate in piece.chosen:
            shares[home[candidate.block]].append(candidate)
        for function, share in shares.items():
            chosen[function] += share
            if piece.bound < piece.cost:
                cost = prices.cost(share) + sum(surcharges.get(c, 0) for c in share)
                gaps[function] += (1 - piece.bound / piece.cost) * cost
    return chosen, gaps


def with_spills(
    prices: Prices, spills: Mapping[Block, tuple[Instruction, ...]]
) -> tuple[Prices, dict[Block, Candidate]]:
    """The work around a spill waits for it, so each block's are priced as a block of their own."""
    priced: dict[Block, Candidate] = {
        block: Candidate("spills", Block(), instructions=instructions)
        for block, instructions in spills.items()
        if all(map(prices.table.key, instructions))
    }
    weights = {spill.block: prices.weights[block] for block, spill in priced.items()}
    return Prices(prices.table, {**prices.weights, **weights}) if priced else prices, priced


def _review(basis: Basis, chosen: tuple[Candidate, ...]) -> Review:
    """New prices often lead to the same choices, and a review can take as long as a solve."""
    known = _REVIEWS.setdefault(basis.proposal, {})
    review = known.get(chosen)
    if review is None:
        review = target_named(basis.kernel.target).review(basis.kernel, basis.proposal, chosen)
        if len(known) < _MOST_REVIEWS:
            known[chosen] = review
    return review


def step_name(op: Op) -> str:
    """An op's result; for one without, its own name or the first value that it reads."""
    if op.results:
        return op.result.name
    return str(op.attributes.get("name") or next((v.name for v in op.operands), op.name))


def is_access(candidate: Candidate, value: Value, label: str) -> bool:
    """Whether a layout is that of a store through the value, rather than of the value itself."""
    op = candidate.op
    return op is not None and not op.results and value in op.operands and label != ELIDED


class Readers:
    """Finds the ops that use what a chosen candidate gives, past any conversions on the way."""

    def __init__(self, chosen: Sequence[Candidate]) -> None:
        self._needing: dict[Form, list[Candidate]] = defaultdict(list)
        for candidate in chosen:
            for form in (*candidate.needs, *candidate.carried):
                self._needing[form].append(candidate)

    def of(self, candidate: Candidate) -> list[Op]:
        reached, ops = [candidate], []
        for giver in reached:
            for reader in (r for form in giver.gives for r in self._needing[form]):
                if reader.op is not None:
                    ops.append(reader.op)
                elif reader not in reached:
                    reached.append(reader)
        return ops


class _Summary:
    def __init__(self, function: Function, chosen: Sequence[Candidate], prices: Prices) -> None:
        self._function = function
        self._chosen = chosen
        self._prices = prices
        self._position = {op: index for index, op in enumerate(function.walk())}
        self._blocks = {block: index for index, block in enumerate(function.owner)}
        self._readers = Readers(chosen)

    def plan(
        self,
        gap: float,
        surcharge: float,
        seconds: float,
        guesses: Sequence[str],
        review: Review,
    ) -> FunctionPlan:
        prices, cost = self._prices, self._prices.cost(self._chosen) + surcharge
        notes = (note for candidate in self._chosen for note in candidate.notes)
        return FunctionPlan(
            name=self._function.name,
            status="feasible" if gap else "optimal",
            cost=cost,
            bound=max(0.0, cost - gap),
            seconds=seconds,
            values=self._values(review.values.get(self._function)),
            steps=self._steps(),
            conversions=self._conversions(),
            loads=immutabledict(prices.totals(self._chosen)),
            notes=tuple(dict.fromkeys((*guesses, *notes))),
            facts=frozen(review.facts.get(self._function, {})),
            surcharge=surcharge,
        )

    def _values(self, source: Sequence[Value] | None) -> tuple[PlannedValue, ...]:
        layouts: dict[Value, str] = {}
        for candidate in self._chosen:
            for value, label in candidate.layouts:
                layouts.setdefault(value, label)
        ordered = [value for value in self._function.values if value in layouts]
        if source is not None:
            # A copy of a value stands for it, but one of another type has layouts of its own.
            copies = {(value.name, value.type): layouts[value] for value in reversed(ordered)}
            layouts = {v: layouts.get(v) or copies.get((v.name, v.type), ELIDED) for v in source}
            ordered = list(source)
        return tuple(PlannedValue(v.name, _dtype(v), v.type.shape, layouts[v]) for v in ordered)

    def _steps(self) -> tuple[PlannedStep, ...]:
        """Shared helpers, such as a constant mask, belong to no op and come first."""
        steps = []
        for candidate in self._chosen:
            op, instructions = candidate.op, tuple(map(str, candidate.instructions))
            if op is None and (candidate.conversions or not instructions):
                continue
            step = PlannedStep(
                value=step_name(op) if op else "",
                op=op.name if op else "shared",
                lowering=candidate.lowering,
                instructions=instructions,
                cost=self._prices.alone(candidate),
                line=op.location.line if op and op.location else None,
                origin=op.attributes.get("origin") if op else None,
                layout=_layout(candidate),
                _charge=self._charge(candidate),
            )
            steps.append((self._position.get(op, -1) if op else -1, step))
        return tuple(step for _, step in sorted(steps, key=lambda pair: pair[0]))

    def _conversions(self) -> tuple[PlannedConversion, ...]:
        """One that an op absorbs costs nothing of its own."""
        conversions = []
        for candidate in self._chosen:
            own = candidate.op is None
            for index, (value, source, destination, before) in enumerate(candidate.conversions):
                reader = candidate.op or self._first_reader(candidate)
                origin = reader or self._function.producer.get(value)
                paid = own and index == 0
                conversion = PlannedConversion(
                    value.name,
                    source,
                    destination,
                    before or (step_name(reader) if reader else "return"),
                    self._prices.alone(candidate) if paid else 0.0,
                    tuple(map(str, candidate.instructions)) if paid else (),
                    origin.attributes.get("origin") if origin else None,
                    self._charge(candidate) if paid else FREE,
                )
                place = self._position.get(reader, 0) if reader else len(self._position)
                conversions.append((place, conversion))
        return tuple(c for _, c in sorted(conversions, key=lambda pair: pair[0]))

    def _charge(self, candidate: Candidate) -> Charge:
        block = candidate.block
        number = self._blocks.setdefault(block, len(self._blocks))
        return Charge(number, float(self._prices.weights[block]), candidate.instructions)

    def _first_reader(self, candidate: Candidate) -> Op | None:
        ops = self._readers.of(candidate)
        return min(ops, key=lambda op: self._position.get(op, 0), default=None)


def _layout(candidate: Candidate) -> str | None:
    """Of the value that its step is named after. Several values may share that name."""
    name = step_name(candidate.op) if candidate.op else None
    labels = (label for value, label in candidate.layouts if value.name == name)
    return next((label for label in labels if label != ELIDED), None)


def _dtype(value: Value) -> str | None:
    return None if value.type.name == "opaque" else str(value.type.element or value.type)
