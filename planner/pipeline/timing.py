"""Simulated cycles of emitted code, from any compiler, or of a plan."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from planner.analysis.assumptions import parse_promises
from planner.analysis.frequency import Frequencies
from planner.analysis.names import Name
from planner.analysis.scalars import Scalars
from planner.arguments import expect
from planner.check.arith import cast
from planner.errors import InputError, Notice, suggest
from planner.ir import Function, Kernel, Value
from planner.options import Options, flag
from planner.pipeline.loading import load_emitted
from planner.pipeline.plain import JSON_FORMAT
from planner.pipeline.plan import Plan
from planner.pipeline.planning import planned
from planner.pipeline.records import reshapings_of
from planner.pipeline.request import options_for
from planner.pipeline.summary import Solved
from planner.targets.registry import target_named
from planner.targets.timer import FunctionTime, Timer, Trips

_HEEDED_WITHOUT_A_PLAN = ("function", "costs", "assume", "trips")


@dataclass(frozen=True)
class Timing:
    """Each of `functions` has its `name`, its `cycles`, and `notes` of what was guessed."""

    functions: tuple[FunctionTime, ...]
    warnings: tuple[Notice, ...]

    def to_json(self) -> dict[str, Any]:
        functions = [{"name": each.name, "cycles": each.cycles} for each in self.functions]
        return {"format": JSON_FORMAT, "functions": functions}


def time(
    subject: Plan | Kernel, *, arg: Mapping[str, int] | None = None, **keywords: Any
) -> Timing:
    """Simulated cycles of each entry point. Logical code is planned first, with `keywords`.

    `arg` gives integer arguments, by name or as `arg0`, `arg1`, ...
    """
    expect("time", subject, Plan | Kernel, "a plan or a kernel")
    expect("arg", arg, Mapping | None, "a dictionary of whole numbers")
    kernel = subject.kernel if isinstance(subject, Plan) else subject
    timer = _timer(kernel)
    if isinstance(subject, Kernel):
        options = options_for(kernel, keywords)
        if not timer.needs_plan(kernel, options):
            return _time_as_written(kernel, options, arg or {})
    plan = planned(subject, keywords)
    options = plan._options
    given = _arguments(kernel, options, arg or {})
    emitted, trips = _emitted(plan)
    return Timing(timer.time(emitted, options, _by_value(emitted, given), trips), plan.warnings)


def _emitted(plan: Plan) -> tuple[Kernel, Trips]:
    """The names in `--trips` are the source's, and mean nothing to the loops of a reshaping."""
    kernel, content = plan.kernel, plan._content
    tuner = target_named(kernel.target)._tuner()
    if tuner and isinstance(content, Solved) and reshapings_of(plan.functions):
        return tuner.built(content.basis.proposal, content.solution.chosen)
    return load_emitted(plan.emit(), kernel), plan._options.trips


def _timer(kernel: Kernel) -> Timer:
    timer = target_named(kernel.target)._timer()
    if timer is None:
        message = f"the target {kernel.target} has no cycle-level model"
        raise InputError(message, hint="planner plan gives the cost under its table")
    return timer


def _time_as_written(kernel: Kernel, options: Options, arg: Mapping[str, int]) -> Timing:
    if options.trips:  # As planning does, this refuses a name that no loop has.
        functions = kernel.selected(options.function)
        Frequencies(kernel, functions, Scalars(kernel, functions, {}), options.trips)
    given = _arguments(kernel, options, arg)
    ignored = (name for name in options.given() if name not in _HEEDED_WITHOUT_A_PLAN)
    warnings = [Notice(f"{flag(x)} is ignored: this code needs no plan") for x in ignored]
    times = _timer(kernel).time(kernel, options, _by_value(kernel, given), options.trips)
    return Timing(times, (*kernel.warnings, *warnings))


def _by_value(kernel: Kernel, given: Mapping[tuple[str, int], int]) -> dict[Value, int]:
    return {
        value: given[function.name, position]
        for function in kernel.functions
        for position, value in enumerate(_integers(function))
        if (function.name, position) in given
    }


def _integers(function: Function) -> list[Value]:
    """Emitted code keeps these arguments and their order, while a vector may become several."""
    return [value for value in function.arguments if value.type.is_integer]


def _arguments(
    kernel: Kernel, options: Options, arg: Mapping[str, int]
) -> dict[tuple[str, int], int]:
    """By function, and position among its integers. A promise of one value gives it too."""
    entries = kernel.entry_points(options.function)
    promises = parse_promises(options.assume, kernel.selected(options.function))
    numbers = {value: int(p.low) for value, p in promises.items() if p.low == p.high}
    given: dict[Value, int] = {}
    for text, number in arg.items():
        expect("arg", text, str, "names for keys")
        expect(f"--arg {text}", number, Integral, "a whole number")
        for value in _named(text, entries):
            bits = value.type.bits or 64
            if not -(1 << bits - 1) <= number < 1 << bits:
                raise InputError(f"--arg {text}: {number} does not fit {value.type}")
            if value in promises and not promises[value].holds(number):
                raise InputError(f"--arg {text}: {number} contradicts --assume")
            if given.setdefault(value, number) != number:
                raise InputError(f"--arg gives %{value.name} two different values")
    numbers |= given
    return {
        (function.name, position): cast(numbers[value], value.type)
        for function in entries
        for position, value in enumerate(_integers(function))
        if value in numbers
    }


def _named(text: str, entries: Sequence[Function]) -> list[Value]:
    """The integer arguments of that name, or else those in the position that `argN` names."""
    name = Name.parse(text)
    integers = [
        (f"arg{position}", value)
        for function in entries
        for position, value in enumerate(function.arguments)
        if value.type.is_integer and name.function in (None, function.name)
    ]
    found = [value for _, value in integers if value.name == name.value]
    found = found or [value for place, value in integers if place == name.value]
    if not found:
        names = list(dict.fromkeys(value.name for _, value in integers))
        hint = suggest(name.value, names)
        raise InputError(f"--arg {text}: no entry point has that integer argument", hint=hint)
    return found
