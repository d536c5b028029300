"""The second level of cost: among a few plans that the solver finds, the one of fewest cycles.

The solver's prices are linear, which gives it a proof, but they cannot see latency. At full effort
it is therefore asked more than once: for each reshaping of the source, kept if it helps, and then
with latency added to the prices. The source's own shape and its cheapest plan are always in the
race, so the result is never slower than they are, on the target's own model.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace

from immutabledict import immutabledict

from planner.errors import InputError, NoPlanError
from planner.ir import Kernel
from planner.options import Options
from planner.pipeline.basis import Basis, basis_for
from planner.pipeline.choosing import choose
from planner.pipeline.collection import paused
from planner.pipeline.records import FunctionPlan
from planner.pipeline.summary import Solved, summarize
from planner.pipeline.terms import forbidden
from planner.solver import Restrictions, Solution, solve
from planner.solver.solve import Piece
from planner.targets.base import ELIDED, AnyProposal
from planner.targets.registry import target_named
from planner.targets.tuner import Tuner

# What a cycle of latency is taken to cost: next to nothing, which breaks ties; and as much as in
# code that has only two chains to overlap.
_LOW_PRICE, _HIGH_PRICE = 0.01, 0.5
# The model is some percent off, so a plan of more work must win by more: by 7% for a third more.
_WEIGHT_OF_WORK = 0.25
# Over all the solves of one search: some seconds. A production kernel has up to 5,000 in each.
_MOST_CANDIDATES = 40_000
# The model cannot resolve less than these: what one function may lose for the others' gain, and
# what a plan must gain to be worth giving up the proof of the cheapest.
_TOLERATED_LOSS = 1.01
_LEAST_GAIN = 1.015


@paused()
def fastest(kernel: Kernel, options: Options, started: float, known: Basis | None = None) -> Solved:
    """The plan that the options ask for. The proposal of `known` is used again, if it serves."""
    tuner = target_named(kernel.target)._tuner()
    if tuner is not None:
        options = replace(options, pin=_held(options.pin), prefer=_held(options.prefer))
    if tuner is None or options.effort == "quick":
        return choose(basis_for(kernel, replace(options, reshapings=()), known), started)
    return _Search(kernel, options, started, known, tuner).run()


def _held(layouts: Mapping[str, str]) -> Mapping[str, str]:
    """Any label that a plan shows can be pinned. That of a reshaped value asks for nothing."""
    return immutabledict({name: label for name, label in layouts.items() if label != ELIDED})


class _Search:
    def __init__(
        self,
        kernel: Kernel,
        options: Options,
        started: float,
        known: Basis | None,
        tuner: Tuner[AnyProposal],
    ) -> None:
        self._kernel, self._options, self._known, self._tuner = kernel, options, known, tuner
        self._started, self._deadline = started, options.deadline(started)
        self._forbidden = forbidden(options)
        self._spent, self._first_seconds = 0, 0.0
        self._trusts_cycles = tuner.is_trusted(options.table) and not options.surcharge

    def run(self) -> Solved:
        best = self._planned(tuple(n for n in self._tuner.schedules if n not in self._forbidden))
        self._first_seconds = time.monotonic() - self._started
        if not _cycles(best):
            return best
        cheapest = best = self._best_shape(best)
        for other in self._minding_latency(cheapest) if self._trusts_cycles else ():
            if self._beats(other, best) and _is_worth_its_price(other, cheapest):
                best = other
        seconds = time.monotonic() - self._started
        return replace(best, functions=tuple(replace(f, seconds=seconds) for f in best.functions))

    def _planned(self, reshapings: tuple[str, ...]) -> Solved:
        options = replace(self._options, reshapings=reshapings)
        basis = basis_for(self._kernel, options, self._known)
        self._spent += len(basis.proposal.problem.candidates)
        return choose(basis, self._started)

    def _can_afford(self, like: Basis) -> bool:
        """Another solve. The budget is counted in candidates, so that a plan repeats."""
        if self._spent + len(like.proposal.problem.candidates) > _MOST_CANDIDATES:
            return False
        return self._deadline is None or time.monotonic() + self._first_seconds < self._deadline

    def _best_shape(self, best: Solved) -> Solved:
        """One reshaping may only prepare another, so each that lost gets a second try."""
        lost_to: dict[str, Solved] = {}
        for name in self._tuner.reshapings:
            is_open = name not in self._forbidden and self._can_afford(best.basis)
            if is_open and self._tuner.can_reshape(best.basis.proposal, name):
                lost_to[name] = best
                best = self._reshaped(best, name)
        for name, winner in lost_to.items():
            has_new_rival = name not in best.options.reshapings and winner is not best
            if has_new_rival and self._can_afford(best.basis):
                best = self._reshaped(best, name)
        return best

    def _reshaped(self, best: Solved, name: str) -> Solved:
        try:
            other = self._planned((*best.options.reshapings, name))
        except (InputError, NoPlanError):
            return best  # The user's terms name a value that is gone, or rule this shape out.
        return other if self._beats(other, best) else best

    def _minding_latency(self, cheapest: Solved) -> Iterator[Solved]:
        """Their bound is that of the cheapest plan, so a dearer one is not called optimal."""
        basis, prices = cheapest.basis, cheapest.basis.prices()
        assert not basis.restrictions.surcharges, "those for latency would replace them"
        if not self._can_afford(basis):
            return
        latencies = self._tuner.latencies(basis.proposal, basis.options.table)
        seen = [set(cheapest.solution.chosen)]
        used = {one.name for candidate in seen[0] for one in candidate.instructions}
        slow = [name for name in self._tuner.slow_moves if name in used]
        trials = [(_LOW_PRICE, None), (_HIGH_PRICE, None), *((_LOW_PRICE, name) for name in slow)]
        for price, avoided in trials:
            if not self._can_afford(basis):
                return
            self._spent += len(basis.proposal.problem.candidates) // 2  # Nothing is proposed.
            extra = {c: price * cycles * prices.weights[c.block] for c, cycles in latencies.items()}
            unwanted = (c for c in latencies if any(i.name == avoided for i in c.instructions))
            terms = Restrictions(basis.restrictions.banned.union(unwanted), surcharges=extra)
            found = solve(basis.proposal.problem, prices, terms, self._deadline)
            if isinstance(found, Solution) and set(found.chosen) not in seen:
                seen.append(set(found.chosen))
                yield _beside(cheapest, found)

    def _beats(self, other: Solved, best: Solved) -> bool:
        """No function may lose by it, and it may not spill more or draw a new warning."""
        new, old = _cycles(other), _cycles(best)
        if len(new) != len(old) or not {*other.warnings} <= {*best.warnings}:
            return False
        if other.spills != best.spills:
            # Spills are not timed, and their price is a floor, so a plan without any wins.
            return not other.spills or (other.spills < best.spills and other.cost < best.cost)
        if not self._trusts_cycles and not math.isclose(other.cost, best.cost):
            return other.cost < best.cost
        is_no_loss = all(a <= b * _TOLERATED_LOSS for a, b in zip(new, old, strict=True))
        return is_no_loss and _score(other) < _score(best)


def _is_worth_its_price(other: Solved, cheapest: Solved) -> bool:
    """A proof is not given up for a gain that the model cannot resolve."""
    return other.cheapest is None or _score(other) * _LEAST_GAIN < _score(cheapest)


def _score(plan: Solved) -> float:
    work = sum(sum(function.loads.values()) for function in plan.functions)
    return float(sum(_cycles(plan)) * work**_WEIGHT_OF_WORK)


def _cycles(plan: Solved) -> list[int]:
    return [function.facts["cycles"] for function in plan.functions if "cycles" in function.facts]


def _beside(cheapest: Solved, found: Solution) -> Solved:
    """`found` at the table's own prices."""
    cost, bound = cheapest.basis.prices().cost(found.chosen), cheapest.solution.bound
    piece = Piece(tuple(found.chosen), cost, cost if math.isclose(cost, bound) else bound)
    other = summarize(cheapest.basis, Solution((piece,)), 0, cheapest.dropped)
    pairs = zip(other.functions, cheapest.functions, strict=True)
    functions = tuple(_with_bound_of(least, function) for function, least in pairs)
    is_dearer = not math.isclose(other.cost, cheapest.cost)
    return replace(other, functions=functions, cheapest=cheapest if is_dearer else None)


def _with_bound_of(least: FunctionPlan, function: FunctionPlan) -> FunctionPlan:
    if math.isclose(function.cost, least.cost):
        return replace(function, status=least.status, bound=min(least.bound, function.cost))
    note = f"the cheapest plan costs {least.cost:g}, but takes more cycles or more work"
    bound = min(least.bound, function.cost)
    return replace(function, status="feasible", bound=bound, notes=(*function.notes, note))
