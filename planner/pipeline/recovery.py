"""Finds, among today's candidates, the plan that a saved one describes.

A saved plan tells its reader each value's layout, and each step's instructions and cost. Those are
all public, so they outlast any change to how candidates are named, ordered or added. Whatever
contradicts them is banned, and the solver puts the rest together. Where that leaves no plan, the
demands are dropped one by one, down to the layouts.
"""

from __future__ import annotations

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from planner.errors import Notice
from planner.ir import Function, Op
from planner.pipeline.basis import Basis, unpruned
from planner.pipeline.choosing import choose, restricted
from planner.pipeline.records import FunctionPlan, PlannedStep
from planner.pipeline.summary import Solved, step_name, summarize
from planner.solver import Candidate, Solution, solve

_SAME_COST = 1e-6


def recover(basis: Basis, saved: Sequence[FunctionPlan]) -> Solved:
    """If the saved plan is no longer legal, the best one instead, with a warning that says why."""
    started = time.monotonic()
    basis, _, warnings = restricted(unpruned(basis))
    pairs = zip(basis.proposal.functions, saved, strict=True)
    matches = [_Match(basis, function, described) for function, described in pairs]
    demands = [_Match.other_layouts, _Match.other_steps, _Match.other_conversions, _Match.moved]
    # A plan that is right opens whole, even where today's estimates would not choose it.
    problem = basis.proposal.problem.without_estimates()
    while demands:
        unlike = (c for match in matches for demand in demands for c in demand(match))
        terms = replace(basis.restrictions, banned=basis.restrictions.banned.union(unlike))
        solution = solve(problem, basis.prices(), terms)
        if isinstance(solution, Solution):
            found = summarize(basis, solution, time.monotonic() - started, warnings)
            kept = [m.as_saved(f, solution) for m, f in zip(matches, found.functions, strict=True)]
            if all(kept):
                found = replace(found, functions=tuple(filter(None, kept)))
                return _with_first_loss(found, matches)
        demands.pop()
    best = choose(basis, started)
    fault = next((fault for match in matches for fault in match.faults()), None)
    fault = fault or Notice("the saved choices no longer make a legal plan together")
    return corrected(best, fault)


def _with_first_loss(found: Solved, matches: Sequence[_Match]) -> Solved:
    """With a warning, if it does without one of the saved steps."""
    for match, function in zip(matches, found.functions, strict=True):
        if fault := next(match.missing(function.steps), None):
            return corrected(found, fault)
    return found


def corrected(best: Solved, fault: Notice) -> Solved:
    message = f"corrected: {fault.message}; the kernel is planned again"
    return replace(best, warnings=(Notice(message, fault.location, "save it anew"), *best.warnings))


def _instructions(instructions: Iterable[object]) -> tuple[str, ...]:
    return tuple(sorted(map(str, instructions)))


def _identity(step: PlannedStep) -> tuple[object, ...]:
    """The cost tells in which block it stands."""
    return step.op, step.value, _instructions(step.instructions), round(step.cost, 6)


def _unless_all(group: Sequence[Candidate], fits: Callable[[Candidate], bool]) -> list[Candidate]:
    """Those that do not fit, provided that some other does."""
    misfits = [candidate for candidate in group if not fits(candidate)]
    return misfits if len(misfits) < len(group) else []


class _Match:
    """One function's candidates, beside what the saved plan says of it. Names may repeat."""

    def __init__(self, basis: Basis, function: Function, saved: FunctionPlan) -> None:
        self._basis, self._function, self._saved = basis, function, saved
        self._prices = basis.prices()
        candidates = basis.proposal.problem.candidates
        self._candidates = [c for c in candidates if c.block in function.owner]
        self._of_op: dict[Op, list[Candidate]] = defaultdict(list)
        for candidate in self._candidates:
            if candidate.op is not None:
                self._of_op[candidate.op].append(candidate)
        self._layouts: dict[str, set[str]] = defaultdict(set)
        # A reshaping's new values may take the name of one of the source, which alone is listed.
        self._listed = () if saved.facts.get("reshapings") else saved.values
        for value in self._listed:
            self._layouts[value.name].add(value.layout)
        self._steps: dict[tuple[str, str], list[PlannedStep]] = defaultdict(list)
        for step in saved.steps:
            self._steps[step.op, step.value].append(step)

    def _steps_of(self, op: Op | None) -> list[PlannedStep]:
        return self._steps.get((op.name, step_name(op)), []) if op else []

    def _alike(self, candidate: Candidate) -> list[PlannedStep]:
        """The saved steps of its op that have its instructions."""
        own = _instructions(candidate.instructions)
        return [s for s in self._steps_of(candidate.op) if _instructions(s.instructions) == own]

    def other_layouts(self) -> Iterator[Candidate]:
        """A plan reports one layout for a value, so it says nothing of a second copy's."""
        for candidate in self._candidates:
            has_copies = len(self._steps_of(candidate.op)) > 1
            labels = ((self._layouts.get(v.name), label) for v, label in candidate.layouts)
            if not has_copies and any(saved and label not in saved for saved, label in labels):
                yield candidate

    def other_steps(self) -> Iterator[Candidate]:
        for group in self._of_op.values():
            yield from _unless_all(group, lambda candidate: bool(self._alike(candidate)))

    def other_conversions(self) -> Iterator[Candidate]:
        saved = {
            (change.value, change.source, change.destination, _instructions(change.instructions))
            for change in self._saved.conversions
        }
        for candidate in self._candidates:
            if candidate.op is None and candidate.conversions:
                value, source, destination, _ = candidate.conversions[0]
                own = (value.name, source, destination, _instructions(candidate.instructions))
                if own not in saved:
                    yield candidate

    def moved(self) -> Iterator[Candidate]:
        """The same instructions at another cost stand in another block."""

        def stays(candidate: Candidate) -> bool:
            return any(self._costs_as(candidate, step) for step in self._alike(candidate))

        for group in self._of_op.values():
            yield from _unless_all(group, stays)

    def as_saved(self, found: FunctionPlan, solution: Solution) -> FunctionPlan | None:
        """With the saved layouts and bound. None if it lacks one of them, or costs more."""
        saved = self._saved
        own = [c for c in solution.chosen if c.block in self._function.owner]
        given = {(value.name, label) for candidate in own for value, label in candidate.layouts}
        unspilled = self._prices.cost(own) + found.surcharge  # Format 1 did not price spills.
        is_dearer = unspilled > saved.cost * (1 + _SAME_COST)
        if is_dearer or any((value.name, value.layout) not in given for value in self._listed):
            return None
        is_proved = saved.status == "optimal" and found.cost <= unspilled * (1 + _SAME_COST)
        bound = found.cost if is_proved else min(saved.bound, found.cost)
        status = "optimal" if is_proved else "feasible"
        return replace(found, values=saved.values, status=status, bound=bound)

    def missing(self, found: Sequence[PlannedStep]) -> Iterator[Notice]:
        """The saved steps that a plan with the saved layouts does without."""
        kept = Counter(map(_identity, found))
        saved = Counter(map(_identity, self._saved.steps))
        return self._notices(
            (op, step)
            for op in self._of_op
            for step in self._steps_of(op)
            if kept[_identity(step)] < saved[_identity(step)]
        )

    def faults(self) -> Iterator[Notice]:
        """The saved steps that the rules now refuse."""
        return self._notices(
            (op, step)
            for op, group in self._of_op.items()
            for step in self._steps_of(op)
            if not any(step in self._alike(c) and self._costs_as(c, step) for c in group)
        )

    def _notices(self, lost: Iterable[tuple[Op, PlannedStep]]) -> Iterator[Notice]:
        """Those with a stated reason come first."""
        reasons: dict[tuple[Op, str], str] = {}
        for rejection in self._basis.proposal.rejections:
            reasons.setdefault((rejection.op, rejection.lowering), rejection.reason)
        for op, step in sorted(lost, key=lambda pair: (pair[0], pair[1].lowering) not in reasons):
            written = ", ".join(dict.fromkeys(step.instructions)) or step.lowering
            reason = reasons.get((op, step.lowering), "that is not known to be right there")
            yield Notice(
                f"the saved {op.name} of %{step.value} is {written}, but {reason}", op.location
            )

    def _costs_as(self, candidate: Candidate, step: PlannedStep) -> bool:
        return math.isclose(self._prices.alone(candidate), step.cost, rel_tol=_SAME_COST)
