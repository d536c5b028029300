"""One function and its emitted twin on the same data."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial, reduce

import numpy as np

from planner.analysis.assumptions import parse_promises
from planner.check.base import Comparison, Pair
from planner.check.linalg.arrays import Array, shape_of
from planner.errors import DeviceFaultError, InputError, MismatchError, Notice
from planner.ir import Function, Op, Type
from planner.targets.spyre.check import logical, programs
from planner.targets.spyre.check.casts import check_casts, is_width_cast
from planner.targets.spyre.check.comparing import Difference, Tolerance
from planner.targets.spyre.check.lanes import wiring_of
from planner.targets.spyre.check.memory import Buffer, Memory
from planner.targets.spyre.check.numbers import Numbers, float_bits, rounding_error
from planner.targets.spyre.check.programs import Launch
from planner.targets.spyre.check.samples import (
    FREE_EXTENT,
    Sample,
    Scalars,
    graph_argument,
    samples,
)

# In elements moved. Past it, no further core or kind of data is tried.
_ENOUGH_WORK = 1 << 20
# Trips of each loop whose bound is an argument, and the bound on random integers.
_ATTEMPTS = ((3, 64), (2, 8), (1, 2), (1, 1))
_FUSIONS = (
    "sigmoid",
    "silu",
    "gelu",
    "softplus",
    "rsqrt",
    "exx2",
    "layernormscale",
    "layernormnorm",
)
# A changed rounding that reaches a comparison or a cast to fp8 sends a few elements far.
_SHARE_AT_STEPS = 0.02
Launcher = Callable[[bool, Numbers], Launch]
"""Sets up the source, or if the flag is true the emitted kernel, on one set of arguments."""
Judge = Callable[[], Difference]
"""Knows what the source gave for a sample: runs the emitted kernel on it, and compares."""
_STORES = ("store", "scatter", ".call")


class SpyreComparison(Comparison[Sample, Judge]):
    def __init__(self, pair: Pair) -> None:
        super().__init__(pair)
        self.source, self.function = pair.source, pair.function
        self.emitted, self.twin = pair.emitted, pair.twin
        if programs.is_graph(self.emitted):
            raise InputError("the emitted kernel must be MLIR", self.emitted.source.at(0))
        self.inputs = pair.trial.inputs
        self.promises = parse_promises(pair.trial.options.assume, self.source.functions)
        self.wiring = wiring_of(pair.trial.options.stagger)
        self.fusions = _fusions(self.function, self.twin)
        computed = [value.type for value in self.function.values if float_bits(value.type) != 8]
        self.unit = max(map(rounding_error, computed), default=0.0)
        self.difference = Difference()
        self.notes: list[str] = []
        self.work = 0
        self.only_measures = False
        self._warnings: list[Notice] = []

    def draws(self) -> Iterator[Sample]:
        for sample in samples(self.pair.trial.seed):
            yield sample
            if self.refusal or (self.runs and (self.work > _ENOUGH_WORK or self.inputs)):
                return

    def run_source(self, draw: Sample) -> Judge:
        return self._judge(draw, Numbers(garbage=draw.garbage))

    def _judge(self, sample: Sample, numbers: Numbers) -> Judge:
        return (self._graph if programs.is_graph(self.source) else self._mlir)(sample, numbers)

    def compare(self, draw: Sample, expected: Judge) -> None:
        try:
            difference = expected()
        except MismatchError:
            if not self.fusions:
                raise
            difference = self._allowing_for_fusions(draw, expected)
        if difference.telling:
            self.runs[self.function] += 1
        self.difference = self.difference.merged(difference)

    def conclude(self) -> None:
        for function in self.emitted.selected(self.twin.name):
            check_casts(function, self.wiring)

    def warnings(self) -> list[Notice]:
        return self._warnings

    def measurements(self) -> list[str]:
        name, (absolute, relative, _) = self.function.name, self.difference
        errors = f"{absolute:.3g} absolute, {relative:.3g} relative"
        lines = list(self.notes)
        if self.fusions:
            lines.append(f"largest error of fused against unfused ({self.fusions}): {errors}")
        elif absolute:
            lines.append(f"largest difference from the source: {errors}")
        return [f"@{name}: {line}" for line in dict.fromkeys(lines)]

    def _allowing_for_fusions(self, sample: Sample, judge: Judge) -> Difference:
        """A fusion may lose precision, as `exx2` does far from zero, but must mean the same."""
        self._judge(sample, Numbers(garbage=sample.garbage, exact=True))()
        self.only_measures = True
        difference = judge()
        self.only_measures = False
        message = (
            f"the fusions in @{self.function.name} ({self.fusions}) are right in exact arithmetic, "
            "but lose more precision on some data than the ops that they replace"
        )
        self._warnings = [Notice(message, self.function.location, "--precision strict avoids them")]
        return difference

    def _comparison(self, type_: Type, label: Callable[[int], str]) -> Tolerance:
        unit = max(self.unit, rounding_error(type_)) if float_bits(type_) else 0.0
        has_steps = bool(self.fusions) and any(map(_is_step, self.function.walk()))
        stray_share = 1.0 if self.only_measures else _SHARE_AT_STEPS * has_steps
        return Tolerance(unit, label, self.twin.location, stray_share)

    def _compare_results(
        self,
        expected: Sequence[Array],
        found: Sequence[Array],
        exact: Callable[[], Sequence[Array]],
    ) -> Difference:
        difference = Difference()
        returned = self.function.body.blocks[-1].ops[-1].operands
        for at, (wanted, got) in enumerate(zip(expected, found, strict=True)):
            name = returned[at].name if len(returned) == len(expected) else f"result {at}"
            if wanted.shape != got.shape:
                message = f"{name} has the shape {list(got.shape)}, not {list(wanted.shape)}"
                raise MismatchError(message, self.twin.location)
            comparison = self._comparison(
                self.function.result_types[at], _element_label(name, wanted.shape)
            )
            difference = difference.merged(
                comparison.check(wanted, got, lambda at=at: exact()[at])  # type: ignore[misc]
            )
        return difference

    def _graph(self, sample: Sample, numbers: Numbers) -> Judge:
        function, limits = self.function, self.source.limits
        boundary = programs.ports(self.twin, function)
        arguments = []
        for at, value in enumerate(function.arguments):
            limits.check("tensor_elements", value.type.size or 0, value.location)
            if f"arg{at}" in self.inputs:
                host = programs.fitted(self.inputs, at, value, value.type)
            else:
                host = graph_argument(function, at, sample)
            arguments.append(Numbers().convert(host, value.type))
        self.work += sum(value.type.size or 0 for value in function.values) // 4
        expected = logical.evaluate(function, arguments, numbers, limits)
        exact = cache(lambda: logical.evaluate(function, arguments, Numbers(exact=True), limits))

        def judge() -> Difference:
            found = programs.run_on_sticks(
                self.emitted, self.twin, boundary, arguments, numbers, self.wiring
            )
            return self._compare_results(expected, found, exact)

        return judge

    def _mlir(self, sample: Sample, numbers: Numbers) -> Judge:
        signatures = [
            ([a.type for a in f.arguments], f.result_types) for f in (self.function, self.twin)
        ]
        if signatures[0] != signatures[1]:
            message = f"@{self.twin.name} has another signature than in the source"
            raise MismatchError(message, self.twin.location)
        return partial(self._judge_launch, numbers, *self._valid_run(sample, numbers))

    def _judge_launch(
        self, numbers: Numbers, launcher: Launcher, expected: Launch, cores: Sequence[int]
    ) -> Difference:
        function = self.function

        def rerun(is_emitted: bool, numbers: Numbers) -> Launch:
            launch = launcher(is_emitted, numbers)
            for core in cores:
                launch.run_core(core)
            return launch

        found = rerun(True, numbers)
        exact = cache(lambda: rerun(False, Numbers(exact=True)))
        self.work += expected.machine.work + sum(result.size for result in expected.results)
        if len(cores) < expected.cores:
            self.notes.append(f"compared on {len(cores)} of its {expected.cores} cores")
        differences = [
            self._compare_results(expected.results, found.results, lambda: exact().results),
            *(
                self._compare_buffer(key, expected.memory, found.memory, lambda: exact().memory)
                for key in {**expected.memory.buffers, **found.memory.buffers}
            ),
        ]
        if not _has_effect(function):
            message = f"@{function.name} stores and returns nothing, so it was only run"
            self._warnings = [Notice(message, function.location)]
            return Difference(telling=True)
        return reduce(Difference.merged, differences)

    def _compare_buffer(
        self, key: tuple[str, Type], expected: Memory, found: Memory, exact: Callable[[], Memory]
    ) -> Difference:
        wanted, got = expected.buffer(*key), found.buffer(*key)
        offsets, others = wanted.written_offsets(), got.written_offsets()
        if not np.array_equal(offsets, others):
            offsets = np.union1d(offsets, others)
        comparison = self._comparison(key[1], lambda at: f"element {offsets[at]} of {key[0]}")
        return comparison.check(
            wanted.read(offsets), got.read(offsets), lambda: exact().buffer(*key).read(offsets)
        )

    def _valid_run(self, sample: Sample, numbers: Numbers) -> tuple[Launcher, Launch, list[int]]:
        """The first guess at the arguments under which the source stays inside its views."""
        fault = None
        for trips, bound in _ATTEMPTS:
            launcher = self._launcher(replace(sample, bound=bound), trips)
            launch = launcher(False, numbers)
            cores: list[int] = []
            try:
                for core in dict.fromkeys((0, launch.cores - 1, *range(launch.cores))):
                    buffers = launch.memory.buffers.values()
                    is_enough = len(cores) > 1 and launch.machine.work > _ENOUGH_WORK
                    if is_enough and not self.inputs and any(map(_is_written, buffers)):
                        break
                    launch.run_core(core)
                    cores.append(core)
            except DeviceFaultError as error:
                if len(self.inputs) == len(self.function.arguments) > 0:
                    raise
                fault = fault or error
            else:
                return launcher, launch, cores
        assert fault is not None
        raise fault

    def _launcher(self, sample: Sample, trips: int) -> Launcher:
        scalars, pointers = Scalars(self.function, trips), programs.pointers(self.function)
        given = {at: self.inputs[f"arg{at}"] for at in pointers if f"arg{at}" in self.inputs}
        values = {}
        for at, value in enumerate(self.function.arguments):
            type_ = value.type
            if at in pointers:
                continue
            if f"arg{at}" in self.inputs:
                values[at] = programs.fitted(self.inputs, at, value, type_)
            elif type_.is_integer:
                values[at] = np.array(scalars.value(value, self.promises))
            else:
                shape = shape_of(type_, [FREE_EXTENT] * len(type_.shape))
                self.source.limits.check("tensor_elements", math.prod(shape), value.location)
                array = sample.array(type_, shape, f"arg{at}")
                values[at] = np.asarray(np.abs(array)) if type_.is_float else array

        def launcher(is_emitted: bool, numbers: Numbers) -> Launch:
            side = (self.emitted, self.twin) if is_emitted else (self.source, self.function)
            memory = Memory(numbers, given, sample.array)
            return Launch(*side, values, memory, self.wiring, is_emitted)

        return launcher


def _is_step(op: Op) -> bool:
    """Whether the op makes a float into one of a few values."""
    if not (op.operands and op.results and float_bits(op.operands[0].type)):
        return False
    return float_bits(op.result.type) in (None, 8) or op.name.endswith(("floor", "ceil", "round"))


def _is_written(buffer: Buffer) -> bool:
    return bool(buffer.written.any())


def _has_effect(function: Function) -> bool:
    return bool(function.result_types) or any(op.name.endswith(_STORES) for op in function.walk())


def _element_label(name: str, shape: tuple[int, ...]) -> Callable[[int], str]:
    return lambda at: f"{name}{[int(index) for index in np.unravel_index(at, shape)]}"


def _fusions(source: Function, emitted: Function) -> str:
    """The composite intrinsics that only the emitted text has, and whether it dropped casts."""
    before, after = (
        Counter(op.name.rpartition(".")[2].partition("_")[0] for op in function.walk())
        for function in (source, emitted)
    )
    found = [name for name in _FUSIONS if after[name] > before[name]]
    if sum(map(is_width_cast, emitted.walk())) < sum(map(is_width_cast, source.walk())):
        found.append("dropped widening")
    return ", ".join(found)
