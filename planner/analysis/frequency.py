"""How often each block is expected to run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from planner.analysis.names import Name
from planner.analysis.scalars import Scalars
from planner.errors import InputError, suggest
from planner.ir import Block, Function, Kernel, Op, Value
from planner.ir.calls import callers_first
from planner.ir.dialects import scf

UNKNOWN_TRIPS = 16


class Frequencies:
    """`weights` has every block; `guesses` says, by function, where a weight is not proved.

    `expected` has the trips that are given or guessed, by each loop's first argument.
    """

    def __init__(
        self,
        kernel: Kernel,
        functions: Sequence[Function],
        scalars: Scalars,
        trips: Mapping[str, float],
        expected: Mapping[Value, float] | None = None,
    ) -> None:
        self._scalars = scalars
        self.expected = dict(expected or {})
        self._trips = {Name.parse(text): count for text, count in trips.items()}
        self._loops: list[tuple[Function, str]] = []
        self.weights: dict[Block, float] = {}
        self.guesses: dict[Function, list[str]] = {function: [] for function in functions}
        executions: dict[Op, float] = {}
        for function, calls in callers_first(kernel, functions):
            weight = sum(executions[call] for call in calls) if calls else 1
            self.weights |= dict.fromkeys(function.body.blocks, weight)
            for op in function.walk():
                executions[op] = self.weights[function.block_of[op]]
                if op.regions:
                    factors = self._factors(function, op)
                    for region, factor in zip(op.regions, factors, strict=False):
                        self.weights |= dict.fromkeys(region.blocks, executions[op] * factor)
        for text, name in zip(trips, map(Name.parse, trips), strict=True):
            if not any(name.means(*loop) for loop in self._loops):
                hint = suggest(name.value, (counter for _, counter in self._loops))
                raise InputError(f"--trips {text}: no loop has that counter", hint=hint)

    def _factors(self, function: Function, op: Op) -> list[float]:
        arms, guesses = len(op.regions), self.guesses[function]
        line = f"line {op.location.line}" if op.location else op.name
        parallel = scf.Parallel.of(op) or scf.Forall.of(op)
        if scf.is_loop(op) or parallel:
            counter = next(iter(op.regions[0].entry.arguments), None)
            if counter in self.expected:
                return [self.expected[counter]] * arms
            name = counter.name if counter else line
            self._loops.append((function, name))
            known = self._scalars.trips(op) if scf.For.of(op) else self._points(parallel)
            expected = self._trips.get(Name(None, name), known)
            trips = self._trips.get(Name(function.name, name), expected)
            if trips is None:
                guesses.append(f"the loop over %{name} is guessed to run {UNKNOWN_TRIPS} times")
                trips = UNKNOWN_TRIPS
            if counter and trips != known:
                self.expected[counter] = trips
            return [trips] * arms
        branch = scf.If.of(op)
        if branch and (taken := self._scalars[branch.condition].constant) is not None:
            return [1, 0] if taken else [0, 1]
        if branch or scf.IndexSwitch.of(op):
            guesses.append(f"the arms of the branch on {line} are guessed to be equally likely")
            return [0.5, 0.5] if branch else [1 / arms] * arms
        return [1] * arms

    def _points(self, loop: scf.Parallel | scf.Forall | None) -> int | None:
        """The trips of a parallel loop over all its dimensions, if its bounds are constant."""
        if loop is None:
            return None
        points = 1
        for bounds in zip(*loop.bounds, strict=False):
            low, high, step = (self._constant(bound) for bound in bounds)
            if low is None or high is None or step is None or step <= 0:
                return None
            points *= max(0, -(-(high - low) // step))
        return points

    def _constant(self, entry: Value | int) -> int | None:
        return self._scalars[entry].constant if isinstance(entry, Value) else entry
