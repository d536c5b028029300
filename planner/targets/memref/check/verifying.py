"""`planner verify`: the source and its lowering on the same data, compared in memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import cycle, islice

import numpy as np

from planner.analysis.assumptions import Promise, parse_promises
from planner.check import Trial, Verification
from planner.check.entries import missing_twin, only_entry, twin_of
from planner.check.interpreter import StepLimitError
from planner.check.linalg.arrays import Array
from planner.errors import DeviceFaultError, MismatchError, NotCheckedError, Notice
from planner.ir import Function, Kernel, Op
from planner.ir.dialects import triton
from planner.targets.memref.check import inputs
from planner.targets.memref.check.inputs import Launch
from planner.targets.memref.check.machine import BrokenPromiseError, Machine
from planner.targets.memref.check.memory import Memory
from planner.targets.memref.check.memrefs import element_dtype
from planner.targets.memref.check.running import execute

_RUNS = len(inputs.STYLES)
_ATTEMPTS = 4 * _RUNS
# Random loop bounds can be long. A draw that takes more steps is dropped, unless all of them do.
_QUICK_STEPS = 1500
_SUMS = ("tt.reduce", "tt.scan", "tt.dot")
_ROUNDINGS_ALLOWED = 16


def verify(source: Kernel, emitted: Kernel, trial: Trial) -> Verification:
    functions = source.selected(trial.function)
    promises = parse_promises(trial.assume, functions)
    entries = source.entry_points(trial.function)
    runs: dict[str, int] = {}
    warnings: list[Notice] = []
    for function in entries if trial.inputs is None else [only_entry(source, entries)]:
        comparison = _Comparison(source, function, emitted, promises)
        if trial.inputs is None:
            comparison.at_random(np.random.default_rng(trial.seed))
        else:
            comparison.on(inputs.given_launch(function, trial.inputs, promises, source.limits))
        runs[function.name] = runs.get(function.name, 0) + comparison.runs
        hint = "give --inputs that reach it"
        warnings += [
            Notice(f"no run reached this {op.name}", op.location, hint)
            for op in comparison.unreached
        ]
    return Verification(runs, warnings=tuple(warnings))


class _Comparison:
    def __init__(
        self, source: Kernel, function: Function, emitted: Kernel, promises: Mapping[str, Promise]
    ) -> None:
        self._source = source
        self._function = function
        self._emitted = emitted
        self._promises = promises
        self._twin = self._find_twin()
        self._reference, self._candidate = Machine(source, promises), Machine(emitted, {})
        ops = [op for callee in source.selected(function.name) for op in callee.walk()]
        self._sums = any(op.name in _SUMS for op in (*ops, *function.walk()))
        self.unreached: list[Op] = [op for op in function.walk() if op.name in triton.TRANSFERS]
        self._accesses = len(self.unreached)
        self.runs = 0

    def _find_twin(self) -> Function:
        function = self._function
        twin = twin_of(self._source, function, self._emitted)
        if twin is None:
            raise missing_twin(function, self._emitted)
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
        return twin

    def at_random(self, rng: np.random.Generator) -> None:
        limits, failure = self._source.limits, None
        for steps, attempts in ((min(_QUICK_STEPS, limits.steps), _ATTEMPTS), (limits.steps, 2)):
            styles = cycle(inputs.STYLES if attempts == _ATTEMPTS else [inputs.Style("small", 0)])
            for style in islice(styles, attempts):
                if self.runs >= _RUNS and not self.unreached:
                    return
                launch = inputs.random_launch(self._function, rng, style, self._promises, limits)
                try:
                    expected = self._run_source(launch, steps)
                except (DeviceFaultError, StepLimitError, BrokenPromiseError) as error:
                    failure = error
                    continue
                if self.runs < _RUNS or not launch.memory.reached.isdisjoint(self.unreached):
                    self._compare(launch, expected)
            if self.runs and not (self.unreached and isinstance(failure, StepLimitError)):
                break
        if not self.runs or 0 < len(self.unreached) == self._accesses:
            why = failure.message.removeprefix("not checked: ") if failure else "no lane is active"
            limit = failure.hint if isinstance(failure, StepLimitError) else None
            raise NotCheckedError(
                f"not checked: no random inputs suit @{self._function.name}: {why}",
                failure.location if failure else self._function.location,
                f"give --inputs, or {limit or 'narrow the arguments with --assume'}",
            )

    def on(self, launch: Launch) -> None:
        self._compare(launch, self._run_source(launch, self._source.limits.steps))

    def _run_source(self, launch: Launch, steps: int) -> list[Array]:
        self._reference.step_limit = steps
        return execute(self._reference, self._function, launch, launch.memory)

    def _compare(self, launch: Launch, expected: Sequence[Array]) -> None:
        memory, where = launch.memory.replay(), f"with {launch.describe(self._function)}"
        try:
            results = execute(self._candidate, self._twin, launch, memory)
        except DeviceFaultError as fault:
            raise DeviceFaultError(fault.message, fault.location, where) from None
        difference = self._first_difference(launch.memory, memory)
        for number, pair in enumerate(zip(expected, results, strict=True)):
            if self._differ(*(np.ravel(side) for side in pair)).any():
                difference = f"result {number} is {pair[1]}, not {pair[0]}"
        if difference:
            message = f"@{self._function.name} differs from its source: {difference}"
            raise MismatchError(message, self._twin.location, where)
        self.runs += 1
        self.unreached = [op for op in self.unreached if op not in launch.memory.reached]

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
