"""The options that every planning command takes, as the command line spells them."""

from __future__ import annotations

import functools
import inspect
import io
import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

from typer import Argument, BadParameter, Option

from planner.errors import InputError, Source, suggest
from planner.limits import Limits
from planner.options import DEFAULTS, OPTIONS, Kind, flag
from planner.overwrites import note_read
from planner.text import read_bounded, read_source, to_source

if TYPE_CHECKING:
    from planner.ir import Kernel
    from planner.pipeline.plan import Plan

File = Annotated[str, Argument(metavar="FILE", help="A kernel; - reads standard input.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Output = Annotated[str | None, Option("-o", "--output", metavar="OUT", help="Write to this file.")]
Words = list[str] | None
Limit = Annotated[Words, Option(metavar="NAME=N", help="Change a limit on input size.")]
SavedPlan = Annotated[
    str | None, Option("--plan", metavar="PLAN.json", help="Use this saved plan; do not solve.")
]


_TYPES: dict[Kind, Any] = {
    Kind.SWITCH: bool,
    Kind.SWITCH_OR_UNSET: bool | None,
    Kind.SECONDS: float | None,
    **dict.fromkeys((Kind.NAME, Kind.TABLE, Kind.LANES), str | None),
    **dict.fromkeys((Kind.STRINGS, Kind.LAYOUTS_BY_NAME, Kind.NUMBERS_BY_NAME), Words),
}
TargetName = Annotated[
    str | None, Option(metavar="NAME", help="ascend, spyre, memref, custom, or an installed one.")
]


@dataclass(frozen=True)
class Planning:
    """`typed` has the planning options that were given, as the command line spells them."""

    target: str | None
    limit: Words
    typed: Mapping[str, Any]

    def limits(self) -> Limits:
        return limits_from(self.limit)

    def load(self, file: str, target: str | None = None) -> Kernel:
        from planner.pipeline.loading import load, loads

        target, limits = target or self.target, self.limits()
        if file == "-":
            return loads(_standard_input(limits), name="<stdin>", target=target, limits=limits)
        if os.path.isdir(file):  # noqa: PTH112, as Path raises on a name that is too long
            hint = "planner batch and planner whatif take folders"
            raise InputError(f"cannot read {file}: it is a folder", hint=hint)
        return load(file, target=target, limits=limits)

    def keywords(self) -> dict[str, Any]:
        """These options as the keywords of `planner.plan`."""
        return {name: self._keyword(name, typed) for name, typed in self.typed.items()}

    def _keyword(self, name: str, typed: Any) -> Any:
        match OPTIONS[name].kind:
            case Kind.LAYOUTS_BY_NAME:
                return pairs(flag(name), typed)
            case Kind.NUMBERS_BY_NAME:
                return numbers(flag(name), typed)
            case Kind.LANES:
                return _lanes(read_source(typed, self.limits()))
        return typed

    def promises(self) -> dict[str, Any]:
        """The keywords that `planner.verify` takes too."""
        return {name: value for name, value in self.keywords().items() if OPTIONS[name].promises}

    def plan(self, file: str, saved: str | None = None) -> Plan:
        from planner.cli.output import progress_bar, warn
        from planner.pipeline.planning import plan

        kernel = self.load(file)
        with progress_bar("planning"):
            result = (
                self._restore(saved, kernel)
                if saved is not None
                else plan(kernel, **self.keywords())
            )
        warn(result.warnings)
        return result

    def _restore(self, saved: str, kernel: Kernel) -> Plan:
        """A saved plan has its options already. Only its prices can change."""
        from planner.pipeline.saving import load_plan

        for name in self.typed:
            if name not in ("costs", "set"):
                message = f"{flag(name)} cannot change a saved plan"
                raise InputError(message, hint="drop it, or --plan")
        return load_plan(saved, kernel).reprice(**self.keywords())


def _lanes(source: Source) -> list[int]:
    try:
        lanes = json.loads(source.text)
    except (ValueError, RecursionError):
        lanes = None
    if not isinstance(lanes, list) or not all(isinstance(lane, int) for lane in lanes):
        raise InputError("expected a JSON list of lane numbers", source.at(0))
    return lanes


def not_a_dash(path: str | None) -> str | None:
    """For an option that cannot write to standard output."""
    if path == "-":
        raise BadParameter("give a path; this cannot go to standard output")
    return path


def limits_from(words: Words) -> Limits:
    limits = numbers("--limit", words)
    known = [field.name for field in fields(Limits)]
    for name, amount in limits.items():
        if name not in known:
            raise InputError(f"there is no limit {name}", hint=suggest(name, known))
        if not 1 <= amount < 1e18:
            raise InputError(f"--limit {name} must be a positive number, from 1 to 1e18")
    return Limits(**{name: int(amount) for name, amount in limits.items()})


def read_input(file: str, limits: Limits) -> Source:
    if file != "-":
        return read_source(file, limits)
    return to_source("<stdin>", _standard_input(limits), limits)


def _standard_input(limits: Limits) -> bytes:
    if sys.stdin is None:
        raise InputError("cannot read standard input: it is closed")
    with suppress(io.UnsupportedOperation):  # Then it is no file.
        note_read(sys.stdin.fileno())
    try:
        return read_bounded(sys.stdin.buffer, limits)
    except OSError as error:
        raise InputError(f"cannot read standard input: {error.strerror}") from None


def pairs(option: str, words: Words, *, last: bool = False) -> dict[str, str]:
    """Each word splits at its first `=`, or at its `last`: a layout may hold one too."""
    found: dict[str, str] = {}
    for word in words or ():
        parts = word.rpartition("=") if last else word.partition("=")
        key, equals, value = (part.strip() for part in parts)
        if not (key and equals and value):
            raise InputError(f"{option} takes NAME=VALUE, not {word}")
        if found.setdefault(key, value) != value:
            raise InputError(f"{option} gives {key} two different values")
    return found


def numbers(option: str, words: Words) -> dict[str, float]:
    found = {}
    for key, value in pairs(option, words, last=True).items():
        try:
            found[key] = float(value)
        except ValueError:
            raise InputError(f"{option} {key}: {value} is not a number") from None
    return found


def _planning_parameters() -> Iterator[inspect.Parameter]:
    keyword = functools.partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
    yield keyword("target", default=None, annotation=TargetName)
    for name, option in OPTIONS.items():
        has_both = option.kind is Kind.SWITCH_OR_UNSET
        spelled = f"{flag(name)}/{flag(f'no_{name}')}" if has_both else flag(name)
        declared = Option(spelled, metavar=option.metavar or None, help=option.help)
        default = getattr(DEFAULTS, name) if option.kind in (Kind.SWITCH, Kind.NAME) else None
        yield keyword(name, default=default, annotation=Annotated[_TYPES[option.kind], declared])
    yield keyword("limit", default=None, annotation=Limit)


def with_planning(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each planning option, in place of a command's `planning` parameter."""
    hints = get_type_hints(command, include_extras=True)
    own = [
        parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=hints[name])
        for name, parameter in inspect.signature(command).parameters.items()
        if name != "planning"
    ]
    shared = {parameter.name: parameter for parameter in _planning_parameters()}

    @functools.wraps(command)
    def expanded(**arguments: Any) -> None:
        values = {name: arguments.pop(name) for name in shared}
        typed = {name: values[name] for name in OPTIONS if values[name] != shared[name].default}
        command(planning=Planning(values["target"], values["limit"], typed), **arguments)

    parameters = [*own, *shared.values()]
    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded
