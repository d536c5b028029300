"""One function and its emitted twin, on each kind of data in turn."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from planner.analysis.assumptions import parse_promises
from planner.check.base import Comparison, Pair, argument_keys
from planner.errors import InputError, MismatchError, Notice
from planner.ir import Function, Op
from planner.targets.spyre.check import programs
from planner.targets.spyre.check.casts import check_casts, is_width_cast
from planner.targets.spyre.check.lanes import wiring_of
from planner.targets.spyre.check.numbers import Numbers, float_bits, rounding_error
from planner.targets.spyre.check.references import (
    ENOUGH_WORK,
    GraphReference,
    Judge,
    MlirReference,
    Reference,
)
from planner.targets.spyre.check.samples import Sample, near_constant_samples, samples
from planner.targets.spyre.check.tolerance import Difference
from planner.targets.spyre.check.variances import one_pass_variances

_FUSIONS = (
    *("sigmoid", "silu", "gelu", "softplus", "rsqrt"),
    *("exx2", "layernormscale", "layernormnorm"),
)
# A changed rounding that reaches a comparison or a cast to fp8 sends a few elements far.
_SHARE_AT_JUMPS = 0.02
_STORES = ("store", "scatter", ".call")


class SpyreComparison(Comparison[Sample, Reference]):
    """A twin with fusions may fail on rounding alone; it is then judged in exact arithmetic."""

    def __init__(self, pair: Pair) -> None:
        super().__init__(pair)
        if programs.is_graph(pair.emitted):
            raise InputError("the emitted kernel must be MLIR", pair.emitted.source.at(0))
        function, options = pair.function, pair.trial.options
        self._promises = parse_promises(options.assume, pair.source.functions)
        self._wiring = wiring_of(options.stagger)
        self._fusions = _fusions(function, pair.twin)
        computed = [value.type for value in function.values if float_bits(value.type) != 8]
        unit = max(map(rounding_error, computed), default=0.0)
        has_jumps = self._fusions and any(map(_is_discontinuous, function.walk()))
        self._judge = Judge(pair, unit, _SHARE_AT_JUMPS if has_jumps else 0.0)
        self._difference = Difference()
        self._notes: list[str] = []
        self._work = 0
        self._loses_precision = False
        self._variances = one_pass_variances(pair.twin)
        self._breakdown: MismatchError | None = None

    def draws(self) -> Iterator[Sample]:
        trial = self.pair.trial
        for sample in samples(trial.seed):
            yield sample
            if self.refusal or (self.runs and (self._work > ENOUGH_WORK or trial.inputs)):
                break
        if self._variances and not self.refusal:
            yield from self._near_constant_draws()

    def _near_constant_draws(self) -> Iterator[Sample]:
        """Each axis is tried once however large the kernel, unless the user gave all the data."""
        arguments, trial = self.pair.function.arguments, self.pair.trial
        if set(trial.inputs).issuperset(argument_keys(len(arguments))):
            return
        rank = max([1, *(len(argument.type.shape) for argument in arguments)])
        for done, sample in enumerate(near_constant_samples(trial.seed, rank)):
            if self._breakdown or (done >= rank and self._work > ENOUGH_WORK):
                return
            yield sample

    def describe(self, draw: Sample) -> Sequence[str]:
        return ["on near-constant rows"] if draw.flat_axis else []

    def run_source(self, draw: Sample) -> Reference:
        return self._reference(draw, Numbers(garbage=draw.garbage))

    def _reference(self, sample: Sample, numbers: Numbers) -> Reference:
        reference: Reference
        if programs.is_graph(self.pair.source):
            reference = GraphReference(self.pair, sample, numbers, self._wiring)
        else:
            reference = MlirReference(self.pair, sample, numbers, self._wiring, self._promises)
        self._work += reference.work
        return reference

    def compare(self, draw: Sample, expected: Reference) -> None:
        if draw.flat_axis:
            self._stays_finite(expected)
            return
        try:
            difference = expected.against_twin(self._judge)
        except MismatchError:
            if not self._fusions:
                raise
            # A fusion may lose precision, as `exx2` does far from zero, but must mean the same.
            exact = self._reference(draw, Numbers(garbage=draw.garbage, exact=True))
            exact.against_twin(self._judge)
            difference = expected.against_twin(replace(self._judge, stray_share=1.0))
            self._loses_precision = True
        if difference.telling or not _has_effect(self.pair.function):
            self.runs[self.pair.function] += 1
        if expected.note:
            self._notes.append(expected.note)
        self._difference = self._difference.merged(difference)

    def _stays_finite(self, expected: Reference) -> None:
        """Rounding decides the results here, so only a new NaN or infinity counts.

        It is no more than a warning where the user allowed one pass, or wrote it.
        """
        try:
            expected.against_twin(replace(self._judge, stray_share=1.0))
        except MismatchError as error:
            is_new = self._variances > one_pass_variances(self.pair.function)
            if is_new and self.pair.trial.options.precision != "relaxed":
                error.hint = "it takes a variance in one pass, as only a relaxed plan may"
                raise
            self._breakdown = error

    def conclude(self) -> None:
        for function in self.pair.emitted.selected(self.pair.twin.name):
            check_casts(function, self._wiring)

    def warnings(self) -> Iterator[Notice]:
        function = self.pair.function
        if not _has_effect(function):
            message = f"@{function.name} stores and returns nothing, so it was only run"
            yield Notice(message, function.location)
        if self._breakdown:
            message = f"on near-constant rows, {self._breakdown.message}"
            hint = f"@{function.name} takes a variance in one pass; two passes do not cancel"
            yield Notice(message, function.location, hint)
        if self._loses_precision:
            message = (
                f"the fusions in @{function.name} ({self._fusions}) are right in exact arithmetic, "
                "but lose more precision on some data than the ops that they replace"
            )
            yield Notice(message, function.location, "--precision strict avoids them")

    def measurements(self) -> list[str]:
        absolute, relative, _ = self._difference
        errors = f"{absolute:.3g} absolute, {relative:.3g} relative"
        lines = list(self._notes)
        if self._fusions:
            lines.append(f"largest error of fused against unfused ({self._fusions}): {errors}")
        elif absolute:
            lines.append(f"largest difference from the source: {errors}")
        return [f"@{self.pair.function.name}: {line}" for line in dict.fromkeys(lines)]


def _is_discontinuous(op: Op) -> bool:
    """Whether the op makes a float into one of a few values."""
    if not (op.operands and op.results and float_bits(op.operands[0].type)):
        return False
    return float_bits(op.result.type) in (None, 8) or op.name.endswith(("floor", "ceil", "round"))


def _has_effect(function: Function) -> bool:
    return bool(function.result_types) or any(op.name.endswith(_STORES) for op in function.walk())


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
