"""`run` and `verify`, the same on every target: which functions, which inputs, and what is said.

`verify` passes only if every lowered function ran beside its twin and agreed. A difference raises
MismatchError, a fault DeviceFaultError, and anything that kept it from deciding NotCheckedError.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from planner.check.base import (
    Checker,
    Comparison,
    Outcome,
    Pair,
    Trial,
    argument_keys,
)
from planner.check.interpreter import StepLimitError, UnsuitableRunError
from planner.errors import (
    DeviceFaultError,
    InputError,
    MismatchError,
    NotCheckedError,
    Notice,
    suggest,
)
from planner.ir import Function, Kernel
from planner.ir.calls import reachable

_GIVE_INPUTS = "give valid ones with --inputs, or narrow them with --assume"


@dataclass(frozen=True)
class Verification:
    """A check that passed. `runs` counts the compared runs of each function.

    `measurements` are lines for the user, such as the largest error of a fusion.
    """

    runs: Mapping[str, int] = field(default_factory=dict)
    measurements: tuple[str, ...] = ()
    warnings: tuple[Notice, ...] = ()


def run(checker: Checker, kernel: Kernel, trial: Trial) -> Outcome:
    return checker.run(kernel, _launched(checker, kernel, trial), trial)


def verify(checker: Checker, source: Kernel, emitted: Kernel, trial: Trial) -> Verification:
    runs: Counter[str] = Counter()
    measurements: list[str] = []
    pairs, warnings = _pairs(checker, source, emitted, trial)
    undecided: list[NotCheckedError] = []
    passed_on: list[InputError | NotCheckedError] = []
    for pair in pairs:
        try:
            comparison = _compared(checker.comparison(pair))
        except (InputError, NotCheckedError) as error:
            if not trial.inputs and checker.is_passed_on(pair):
                reason = error.message.removeprefix("not checked: ")
                message = f"@{pair.function.name} is only passed on, and is unchecked: {reason}"
                warnings.append(Notice(message, error.location))
                passed_on.append(error)
            elif isinstance(error, NotCheckedError):
                undecided.append(error)  # A mismatch further on is the more useful answer.
            else:
                raise
            continue
        for function, count in comparison.runs.items():
            runs[function.name] += count
        measurements += comparison.measurements()
        warnings += comparison.warnings()
        warnings += _unreached(comparison)
    if undecided:
        if runs:
            undecided[0].hint = f"{len(runs)} other functions agree; choose one with --function"
        raise undecided[0]
    if passed_on and not runs:
        raise passed_on[0]
    if trial.options.function is not None:
        warnings += _check_left_out(checker, source, emitted, trial)
    return Verification(dict(runs), tuple(measurements), tuple(dict.fromkeys(warnings)))


def _check_left_out(
    checker: Checker, source: Kernel, emitted: Kernel, trial: Trial
) -> list[Notice]:
    """Emitting one function must not break others, by what it does to a callee that they share."""
    chosen = source.selected(trial.options.function)
    bare = replace(trial, inputs={}, options=replace(trial.options, function=None))
    warnings = []
    for function in source.entry_points(None):
        twin = _twin(source, function, emitted)
        if twin is None or function in chosen:
            continue
        if not set(chosen).isdisjoint(reachable(source, [function])):
            try:
                comparison = _compared(
                    checker.comparison(Pair(source, function, emitted, twin, bare))
                )
                warnings += _unreached(comparison)
            except NotCheckedError as error:
                message = f"@{function.name} shares a callee with the chosen function, and is "
                warnings.append(Notice(message + error.message, error.location, error.hint))
        elif [op.name for op in twin.walk()] != [op.name for op in function.walk()]:
            message = f"@{function.name} is emitted too, but --function leaves it unchecked"
            warnings.append(Notice(message, function.location))
    return warnings


def _unreached(comparison: Comparison[Any, Any]) -> list[Notice]:
    hint = "give inputs that do with --inputs"
    return [
        Notice(f"no run reached this {op.name}, so it is unchecked", op.location, hint)
        for op in comparison.unreached()
    ]


def _compared(comparison: Comparison[Any, Any]) -> Comparison[Any, Any]:
    pair = comparison.pair
    function, inputs = pair.function, pair.trial.inputs
    is_all_given = bool(inputs) and set(inputs) >= set(argument_keys(len(function.arguments)))
    for draw in comparison.draws():
        try:
            expected = comparison.run_source(draw)
        except (DeviceFaultError, UnsuitableRunError) as error:
            comparison.refusal = error
            continue
        try:
            comparison.compare(draw, expected)
        except (DeviceFaultError, MismatchError) as error:
            seen = ", ".join((f"seen with --seed {pair.trial.seed}", *comparison.describe(draw)))
            error.hint = "; ".join(filter(None, (seen, error.hint)))
            raise
    refusal = comparison.refusal
    if refusal is not None and is_all_given and not comparison.runs:
        raise refusal  # Nothing was drawn, so this is how the user's own run ends.
    comparison.conclude()
    if not comparison.runs:
        raise no_valid_run(comparison)
    return comparison


def no_valid_run(comparison: Comparison[Any, Any]) -> NotCheckedError:
    function, refusal = comparison.pair.function, comparison.refusal
    if refusal is None:
        message = f"not checked: @{function.name} gave no defined result on the inputs tried"
        return NotCheckedError(message, function.location, _GIVE_INPUTS)
    reason = refusal.message.removeprefix("not checked: ")
    hint = refusal.hint if isinstance(refusal, StepLimitError) else None
    outcome = "ran on no inputs tried"
    if comparison.runs:
        outcome = "gave nothing on some inputs tried, and did not run on the others"
    return NotCheckedError(
        f"not checked: the source of @{function.name} {outcome}: {reason}",
        refusal.location,
        hint or _GIVE_INPUTS,
    )


def _launched(checker: Checker, kernel: Kernel, trial: Trial) -> Function:
    """The one function that the user's inputs are for, whose keys it must know."""
    entries = checker.launched(kernel.entry_points(trial.options.function))
    if len(entries) > 1:
        names = ", ".join(function.name for function in entries)
        message = f"{kernel.source.name} has {len(entries)} functions to start from"
        raise InputError(message, hint=f"choose one with --function: {names}")
    (function,) = entries
    keys = checker.input_keys(function)
    for key in trial.inputs:
        if key not in keys:
            message = f"the inputs have {key}, which @{function.name} does not take"
            is_surplus = key.removeprefix("arg").isdigit()
            hint = f"it takes {', '.join(keys) or 'none'}" if is_surplus else suggest(key, keys)
            raise InputError(message, function.location, hint)
    return function


def _pairs(
    checker: Checker, source: Kernel, emitted: Kernel, trial: Trial
) -> tuple[list[Pair], list[Notice]]:
    """A private function is checked through its callers, and alone too where that is sound."""
    named = trial.options.function
    entries: Sequence[Function] = (
        [_launched(checker, source, trial)] if trial.inputs else source.entry_points(named)
    )
    pairs, warnings = [], []
    for function in entries if trial.inputs or named else source.functions:
        twin = _twin(source, function, emitted)
        if twin and (function in entries or checker.stands_alone(function, twin)):
            pairs.append(Pair(source, function, emitted, twin, trial))
        elif function in entries and (function.public or len(entries) == 1):
            message = f"{emitted.source.name} has no @{function.name}"
            raise MismatchError(message, function.location)
        elif function in entries:  # Compilers drop a private function that nothing calls.
            message = f"@{function.name} is not emitted, so it is unchecked"
            warnings.append(Notice(message, function.location))
    if not pairs:
        message = f"not checked: {emitted.source.name} has none of the source's functions"
        raise NotCheckedError(message)
    return pairs, warnings


def _twin(source: Kernel, function: Function, emitted: Kernel) -> Function | None:
    """The modules of a file may repeat a name, so the n-th of a name pairs with the n-th."""
    ours, theirs = ([f for f in k.functions if f.name == function.name] for k in (source, emitted))
    return dict(zip(ours, theirs, strict=False)).get(function)
