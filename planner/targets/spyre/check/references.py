"""What a source gives on one sample, kept so that its emitted twin can be run and held to it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np

from planner.analysis.assumptions import Promise
from planner.check.base import Pair
from planner.check.linalg.arrays import Array, shape_of
from planner.errors import DeviceFaultError, MismatchError
from planner.ir import Type, Value
from planner.targets.spyre.check import logical, programs
from planner.targets.spyre.check.memory import Memory
from planner.targets.spyre.check.numbers import Numbers, float_bits, rounding_error
from planner.targets.spyre.check.programs import Launch
from planner.targets.spyre.check.samples import FREE_EXTENT, ArgumentGuesses, Sample, graph_argument
from planner.targets.spyre.check.tolerance import Difference, Tolerance

ENOUGH_WORK = 1 << 20
"""In elements moved. Past it, no further core or kind of data is tried."""
# Trips of each loop whose bound is an argument, and the bound on random integers.
_ATTEMPTS = ((3, 64), (2, 8), (1, 2), (1, 1))


@dataclass(frozen=True)
class Judge:
    """`unit` is the coarsest rounding in the source; `stray_share` is as in `Tolerance`."""

    pair: Pair
    unit: float
    stray_share: float

    def tolerance(self, type_: Type, label: Callable[[int], str]) -> Tolerance:
        unit = max(self.unit, rounding_error(type_)) if float_bits(type_) else 0.0
        return Tolerance(unit, label, self.pair.twin.location, self.stray_share)

    def results(
        self, expected: Sequence[Array], found: Sequence[Array], exact: Callable[[int], Array]
    ) -> Difference:
        function, difference = self.pair.function, Difference()
        returned = function.body.blocks[-1].ops[-1].operands
        for at, (wanted, got) in enumerate(zip(expected, found, strict=True)):
            name = returned[at].name if len(returned) == len(expected) else f"result {at}"
            if wanted.shape != got.shape:
                message = f"{name} has the shape {list(got.shape)}, not {list(wanted.shape)}"
                raise MismatchError(message, self.pair.twin.location)
            label = partial(_element_label, name, wanted.shape)
            tolerance = self.tolerance(function.result_types[at], label)
            difference = difference.merged(tolerance.check(wanted, got, partial(exact, at)))
        return difference


def _element_label(name: str, shape: tuple[int, ...], at: int) -> str:
    return f"{name}{[int(index) for index in np.unravel_index(at, shape)]}"


class GraphReference:
    """A graph runs in NumPy on host shapes, and its twin on those tensors packed into sticks."""

    note = None

    def __init__(self, pair: Pair, sample: Sample, numbers: Numbers, wiring: Array) -> None:
        self._pair, self._numbers, self._wiring = pair, numbers, wiring
        self._ports = programs.ports(pair.twin, pair.function)
        self.work = sum(value.type.size or 0 for value in pair.function.values) // 4
        faults = []
        for _, bound in _ATTEMPTS:  # Smaller integers, until those that are indices fit.
            self._arguments = self._drawn(replace(sample, bound=bound))
            try:
                self._expected = self._evaluate(numbers)
                return
            except DeviceFaultError as error:
                faults.append(error)
        raise faults[0]

    def _drawn(self, sample: Sample) -> list[Array]:
        pair, arguments = self._pair, []
        function, inputs = pair.function, pair.trial.inputs
        for at, value in enumerate(function.arguments):
            pair.source.limits.check("tensor_elements", value.type.size or 0, value.location)
            if f"arg{at}" in inputs:
                host = programs.fitted(inputs, at, value, value.type)
            else:
                host = graph_argument(function, at, sample)
            arguments.append(Numbers().convert(host, value.type))
        return arguments

    def _evaluate(self, numbers: Numbers) -> list[Array]:
        pair = self._pair
        return logical.evaluate(pair.function, self._arguments, numbers, pair.source.limits)

    @cached_property
    def _exact(self) -> list[Array]:
        return self._evaluate(Numbers(exact=True))

    def against_twin(self, judge: Judge) -> Difference:
        pair = self._pair
        found = programs.run_on_sticks(
            pair.emitted, pair.twin, self._ports, self._arguments, self._numbers, self._wiring
        )
        return judge.results(self._expected, found, lambda at: self._exact[at])


class MlirReference:
    """Both sides run on the same cores and memory, and all that they write is compared.

    Integer arguments are the first guess under which the source stays inside its views.
    """

    def __init__(
        self,
        pair: Pair,
        sample: Sample,
        numbers: Numbers,
        wiring: Array,
        promises: Mapping[Value, Promise],
    ) -> None:
        self._pair, self._numbers, self._wiring = pair, numbers, wiring
        function, twin, inputs = pair.function, pair.twin, pair.trial.inputs
        ours, theirs = (([a.type for a in f.arguments], f.result_types) for f in (function, twin))
        if ours != theirs:
            message = f"@{twin.name} has another signature than in the source"
            raise MismatchError(message, twin.location)
        self._pointers = programs.pointers(function)
        faults = []
        for trips, bound in _ATTEMPTS:
            self._sample = replace(sample, bound=bound)
            self._values = self._by_value(ArgumentGuesses(function, trips), promises)
            self._expected = self._launch(numbers)
            try:
                self._cores = self._run_some_cores(self._expected)
                return
            except DeviceFaultError as error:
                if inputs and len(inputs) == len(function.arguments):
                    raise
                faults.append(error)
        raise faults[0]

    @property
    def work(self) -> int:
        return self._expected.machine.work + sum(result.size for result in self._expected.results)

    @property
    def note(self) -> str | None:
        run, cores = len(self._cores), self._expected.cores
        return f"compared on {run} of its {cores} cores" if run < cores else None

    def _by_value(
        self, guesses: ArgumentGuesses, promises: Mapping[Value, Promise]
    ) -> dict[int, Array]:
        values, inputs = {}, self._pair.trial.inputs
        for at, value in enumerate(self._pair.function.arguments):
            type_ = value.type
            if at in self._pointers:
                continue
            if f"arg{at}" in inputs:
                values[at] = programs.fitted(inputs, at, value, type_)
            elif type_.is_integer:
                values[at] = np.array(guesses.value(value, promises))
            else:
                shape = shape_of(type_, [FREE_EXTENT] * len(type_.shape))
                self._pair.source.limits.check("tensor_elements", math.prod(shape), value.location)
                array = self._sample.array(type_, shape, f"arg{at}")
                values[at] = np.asarray(np.abs(array)) if type_.is_float else array
        return values

    def _launch(self, numbers: Numbers, is_emitted: bool = False) -> Launch:
        pair, inputs = self._pair, self._pair.trial.inputs
        given = {at: inputs[f"arg{at}"] for at in self._pointers if f"arg{at}" in inputs}
        side = (pair.emitted, pair.twin) if is_emitted else (pair.source, pair.function)
        memory = Memory(numbers, given, self._sample.array)
        return Launch(*side, self._values, memory, self._wiring, is_emitted)

    def _run_some_cores(self, launch: Launch) -> list[int]:
        """The first and the last, then others until enough is done. With inputs, all of them."""
        cores: list[int] = []
        for core in dict.fromkeys((0, launch.cores - 1, *range(launch.cores))):
            is_enough = len(cores) > 1 and launch.machine.work > ENOUGH_WORK
            has_written = (buffer.written.any() for buffer in launch.memory.buffers.values())
            if is_enough and not self._pair.trial.inputs and any(has_written):
                break
            launch.run_core(core)
            cores.append(core)
        return cores

    def _rerun(self, numbers: Numbers, is_emitted: bool = False) -> Launch:
        launch = self._launch(numbers, is_emitted)
        for core in self._cores:
            launch.run_core(core)
        return launch

    @cached_property
    def _exact(self) -> Launch:
        return self._rerun(Numbers(exact=True))

    def against_twin(self, judge: Judge) -> Difference:
        expected, found = self._expected, self._rerun(self._numbers, is_emitted=True)
        returned = judge.results(expected.results, found.results, lambda n: self._exact.results[n])
        keys = {**expected.memory.buffers, **found.memory.buffers}
        stored = (self._buffer(judge, name, type_, found.memory) for name, type_ in keys)
        return reduce(Difference.merged, stored, returned)

    def _buffer(self, judge: Judge, name: str, type_: Type, found: Memory) -> Difference:
        wanted, got = self._expected.memory.buffer(name, type_), found.buffer(name, type_)
        offsets, others = wanted.written_offsets(), got.written_offsets()
        if not np.array_equal(offsets, others):
            offsets = np.union1d(offsets, others)
        return judge.tolerance(type_, lambda at: f"element {offsets[at]} of {name}").check(
            wanted.read(offsets),
            got.read(offsets),
            lambda: self._exact.memory.buffer(name, type_).read(offsets),
        )


Reference = GraphReference | MlirReference
