"""The options that every planning command takes, declared once."""

from __future__ import annotations

import functools
import inspect
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

from typer import Argument, BadParameter, Option

from planner.errors import InputError, Source, suggest
from planner.limits import Limits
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


@dataclass(frozen=True)
class Planning:
    target: Annotated[
        str | None, Option(metavar="NAME", help="ascend, spyre, memref or custom.")
    ] = None
    function: Annotated[str | None, Option(metavar="NAME", help="One function only.")] = None
    costs: Annotated[
        str | None, Option(metavar="NAME|FILE", help="A shipped cost table, or a TOML file.")
    ] = None
    set: Annotated[Words, Option(metavar="KEY=VALUE", help="Override a cost entry.")] = None
    pin: Annotated[Words, Option(metavar="VALUE=LAYOUT", help="Require a layout.")] = None
    prefer: Annotated[
        Words, Option(metavar="VALUE=LAYOUT", help="Use a layout if any legal plan has it.")
    ] = None
    surcharge: Annotated[
        Words,
        Option(metavar="KEY=AMOUNT", help="An extra price on an instruction or VALUE=LAYOUT."),
    ] = None
    forbid: Annotated[Words, Option(metavar="INSTRUCTION", help="Never emit this.")] = None
    assume: Annotated[Words, Option(metavar="PROMISE", help='E.g. "%off % 16 == 0".')] = None
    trips: Annotated[Words, Option(metavar="LOOP=N", help="Expect a loop to run N times.")] = None
    assume_aligned: Annotated[
        bool, Option("--assume-aligned", help="Promise that unknown addresses are aligned.")
    ] = False
    precision: Annotated[str, Option(metavar="MODE", help="strict, keep or relaxed.")] = "keep"
    stagger: Annotated[
        str | None, Option(metavar="FILE", help="Spyre's lane permutation, as a JSON list.")
    ] = None
    parallel_scatter: Annotated[
        bool, Option("--parallel-scatter", help="Allow linalg.generic scatters (LLVM 20+).")
    ] = False
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Then return the best plan so far.")
    ] = None
    limit: Limit = None

    def limits(self) -> Limits:
        return limits_from(self.limit)

    def load(self, file: str, target: str | None = None) -> Kernel:
        from planner.pipeline.loading import loads

        source = read_input(file, self.limits())
        return loads(
            source.text, name=source.name, target=target or self.target, limits=self.limits()
        )

    def permutation(self) -> list[int] | None:
        if self.stagger is None:
            return None
        source = read_source(self.stagger, self.limits())
        try:
            lanes = json.loads(source.text)
        except (ValueError, RecursionError):
            lanes = None
        if not isinstance(lanes, list) or not all(isinstance(lane, int) for lane in lanes):
            raise InputError("expected a JSON list of lane numbers", source.at(0))
        return lanes

    def keywords(self) -> dict[str, Any]:
        """These options as the keywords of `planner.plan`."""
        return {
            "function": self.function,
            "costs": self.costs,
            "set": numbers("--set", self.set),
            "pin": pairs("--pin", self.pin),
            "prefer": pairs("--prefer", self.prefer),
            "surcharge": numbers("--surcharge", self.surcharge),
            "forbid": self.forbid or (),
            "assume": self.assume or (),
            "trips": numbers("--trips", self.trips),
            "assume_aligned": self.assume_aligned,
            "precision": self.precision,
            "stagger": self.permutation(),
            "parallel_scatter": self.parallel_scatter,
            "time_limit": self.time_limit,
        }

    def plan(self, file: str, saved: str | None = None) -> Plan:
        from planner.cli.output import warn
        from planner.pipeline.planning import plan

        kernel = self.load(file)
        result = plan(kernel, **self.keywords()) if saved is None else self._restore(saved, kernel)
        warn(result.warnings)
        return result

    def _restore(self, saved: str, kernel: Kernel) -> Plan:
        """A saved plan has its options already. Only its prices can change."""
        from planner.pipeline.saving import load_plan

        for option in fields(self):
            allowed = option.name in ("costs", "set", "target", "limit")
            if not allowed and getattr(self, option.name) != option.default:
                flag = f"--{option.name.replace('_', '-')}"
                raise InputError(f"{flag} cannot change a saved plan", hint="drop it, or --plan")
        return load_plan(saved, kernel).reprice(self.costs, numbers("--set", self.set))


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
        if not 0 < amount < 1e18:
            raise InputError(f"--limit {name} must be a positive number")
    return Limits(**{name: int(amount) for name, amount in limits.items()})


def read_input(file: str, limits: Limits) -> Source:
    if file != "-":
        return read_source(file, limits)
    if sys.stdin is None:
        raise InputError("cannot read standard input: it is closed")
    return to_source("<stdin>", read_bounded(sys.stdin.buffer, limits), limits)


def pairs(flag: str, words: Words, *, last: bool = False) -> dict[str, str]:
    """Each word splits at its first `=`, or at its `last`: a layout may hold one too."""
    found: dict[str, str] = {}
    for word in words or ():
        parts = word.rpartition("=") if last else word.partition("=")
        key, equals, value = (part.strip() for part in parts)
        if not (key and equals and value):
            raise InputError(f"{flag} takes NAME=VALUE, not {word}")
        if found.setdefault(key, value) != value:
            raise InputError(f"{flag} gives {key} two different values")
    return found


def numbers(flag: str, words: Words) -> dict[str, float]:
    found = {}
    for key, value in pairs(flag, words, last=True).items():
        try:
            found[key] = float(value)
        except ValueError:
            raise InputError(f"{flag} {key}: {value} is not a number") from None
    return found


def with_planning(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `Planning` in place of a command's `planning` parameter."""
    shared = get_type_hints(Planning, include_extras=True)
    hints = get_type_hints(command, include_extras=True) | shared
    del hints["planning"]

    @functools.wraps(command)
    def expanded(**arguments: Any) -> None:
        planning = Planning(**{name: arguments.pop(name) for name in shared})
        command(planning=planning, **arguments)

    declared = {**inspect.signature(command).parameters, **inspect.signature(Planning).parameters}
    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=hints[name])
        for name, parameter in declared.items()
        if name != "planning"
    ]
    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = hints
    return expanded
