"""One function and its lowering on the same data, compared in memory."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np

from planner.analysis.assumptions import parse_promises
from planner.check.base import Comparison, Pair
from planner.check.driver import no_valid_run
from planner.check.interpreter import StepLimitError
from planner.check.linalg.arrays import Array
from planner.errors import MismatchError
from planner.ir import Op
from planner.ir.calls import reachable
from planner.ir.dialects import triton
from planner.targets.memref.check import inputs
from planner.targets.memref.check.inputs import Launch
from planner.targets.memref.check.machine import Machine
from planner.targets.memref.check.memory import Memory
from planner.targets.memref.check.memrefs import element_dtype
from planner.targets.memref.check.running import execute

_RUNS = len(inputs.STYLES)
_ATTEMPTS = 4 * _RUNS
# Random loop bounds can be long. A draw that takes more steps is dropped, unless all of them do.
_QUICK_STEPS = 1500
_SUMS = ("tt.reduce", "tt.scan", "tt.dot")
_ROUNDINGS_ALLOWED = 16


class MemrefComparison(Comparison[Launch, list[Array]]):
    def __init__(self, pair: Pair) -> None:
        super().__init__(pair)
        source, self._function, self._twin = pair.source, pair.function, pair.twin
        self._promises = parse_promises(pair.trial.options.assume, source.functions)
        self._check_signature()
        self._reference = Machine(source, self._promises)
        self._candidate = Machine(pair.emitted, {})
        ops = [op for callee in reachable(source, [pair.function]) for op in callee.walk()]
        self._sums = any(op.name in _SUMS for op in ops)
        self._unreached = [op for op in pair.function.walk() if op.name in triton.TRANSFERS]
        self._accesses = len(self._unreached)

    def _check_signature(self) -> None:
        function, twin = self._function, self._twin
        ours, theirs = (
            [
                element_dtype(v.type) if inputs.is_buffer(v) else str(v.type)
                for v in inputs.parameters(f)
            ]
            for f in (function, twin)
        )
        if (
            list(map(str, ours)) != list(map(str, theirs))
            or function.result_types != twin.result_types
        ):
            message = f"@{function.name} lacks its source's signature, and six i32 for the grid"
            raise MismatchError(message, twin.location)

    def draws(self) -> Iterator[Launch]:
        trial, limits = self.pair.trial, self.pair.source.limits
        if inputs.are_complete(self._function, trial.inputs):
            yield inputs.given_launch(self._function, trial.inputs, self._promises, limits)
            return
        rng = np.random.default_rng(trial.seed)
        rounds = (
            (min(_QUICK_STEPS, limits.steps), islice(cycle(inputs.STYLES), _ATTEMPTS)),
            (limits.steps, [inputs.Style("small", 0)] * 2),
        )
        for self._reference.step_limit, styles in rounds:
            for style in styles:
                if self._has_enough() and not self._unreached:
                    return
                drawn = inputs.random_launch(self._function, rng, style, self._promises, limits)
                yield inputs.with_given(drawn, self._function, trial.inputs, self._promises, limits)
            if self.runs and not (self._unreached and isinstance(self.refusal, StepLimitError)):
                return

    def _has_enough(self) -> bool:
        return self.runs[self._function] >= _RUNS

    def run_source(self, draw: Launch) -> list[Array]:
        return execute(self._reference, self._function, draw, draw.memory)

    def describe(self, draw: Launch) -> list[str]:
        return [draw.describe(self._function)]

    def conclude(self) -> None:
        is_drawn = not inputs.are_complete(self._function, self.pair.trial.inputs)
        if is_drawn and 0 < len(self._unreached) == self._accesses:
            raise no_valid_run(self)

    def unreached(self) -> list[Op]:
        return self._unreached

    def compare(self, launch: Launch, expected: list[Array]) -> None:
        if self._has_enough() and launch.memory.reached.isdisjoint(self._unreached):
            return
        memory = launch.memory.replay()
        results = execute(self._candidate, self._twin, launch, memory)
        difference = self._first_difference(launch.memory, memory)
        for number, pair in enumerate(zip(expected, results, strict=True)):
            if self._differ(*(np.ravel(side) for side in pair)).any():
                difference = f"result {number} is {pair[1]}, not {pair[0]}"
        if difference:
            message = f"@{self._function.name} differs from its source: {difference}"
            raise MismatchError(message, self._twin.location)
        self.runs[self._function] += 1
        self._unreached = [op for op in self._unreached if op not in launch.memory.reached]

    def _first_difference(self, expected: Memory, actual: Memory) -> str | None:
        for (address, dtype, ours, written), (_, _, theirs, also) in zip(
            expected.pages(), actual.pages(), strict=True
        ):
            if (stray := np.flatnonzero(also > written)).size:
                return f"it also writes {actual.describe(address + stray[0])}"
            if not np.array_equal(ours, theirs):
                a, b = ours.view(dtype), theirs.view(dtype)
                for at in np.flatnonzero(self._differ(a, b))[:1]:
                    place = actual.describe(address + at * dtype.itemsize)
                    return f"the element at {place} is {b[at]}, not {a[at]}"
        return None

    def _differ(self, a: Array, b: Array) -> Array:
        """Bit for bit, except that NaNs are alike and a sum may be taken in another order."""
        different: Array = a.view(f"u{a.itemsize}") != b.view(f"u{b.itemsize}")
        if a.dtype.kind in "iub":
            return different
        with np.errstate(all="ignore"):
            x, y = a.astype(np.float64), b.astype(np.float64)
            different &= ~(np.isnan(x) & np.isnan(y))
            if self._sums:
                # Sums are taken in f64 and rounded once, so only f64 shows their order by much.
                steps = _ROUNDINGS_ALLOWED if a.itemsize == 8 else 1
                slack = steps * float(np.spacing(a.dtype.type(1))) * np.maximum(abs(x), steps - 1)
                different &= ~(abs(x - y) <= slack) | np.isinf(x)
        return different
