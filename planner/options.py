"""The options of planning, declared once.

The keywords of `planner.plan`, the command line's flags, and what a saved plan, a target and a
checker are told all come from `Options`. To add one, add its field here, and its name to the
`options` of each target that heeds it and to the signature of `planner.plan`.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from enum import Enum, auto
from functools import cached_property
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, assert_never

from immutabledict import immutabledict

from planner.arguments import expect, items
from planner.costs import CostTable
from planner.costs.dominance import Dominance, Pruning
from planner.costs.table import check_cost
from planner.errors import InputError, PlannerError, suggest

if TYPE_CHECKING:
    from planner.ir import Function, Value

Costs = str | os.PathLike[str] | CostTable
_Default = TypeVar("_Default")
_NO_PAIRS: Mapping[str, Any] = immutabledict()
_LONGEST_TIME = 1e9  # Seconds. A deadline stays finite, even for a limit of `inf`.
_MOST_TIMED_OPS = 100_000  # About a second. Beyond that a plan goes without its cycles.
_TIMED_OPS_PER_SECOND = 25_000  # Of a time limit. A plan may be timed twice, and in two shapes.


class Kind(Enum):
    """What an option holds, which says how it is checked and how a command line spells it."""

    SWITCH = auto()
    SWITCH_OR_UNSET = auto()
    NAME = auto()
    TABLE = auto()
    SECONDS = auto()
    STRINGS = auto()
    LANES = auto()
    LAYOUTS_BY_NAME = auto()
    NUMBERS_BY_NAME = auto()


class Option(NamedTuple):
    """`shapes`: it changes which candidates exist or how often they run, and not just a price.

    `promises`: it says something of the kernel's inputs or the device, so `verify` heeds it too.
    `general`: it means something on every target.
    """

    kind: Kind
    metavar: str
    help: str
    choices: tuple[str, ...] = ()
    shapes: bool = False
    promises: bool = False
    general: bool = False


def _option(default: _Default, kind: Kind, metavar: str, help: str, **traits: Any) -> _Default:
    option = Option(kind, metavar, help, **traits)
    return field(default_factory=lambda: default, metadata={"option": option})


@dataclass(frozen=True)
class Options:
    """Checked and immutable. `costs` is None only until the kernel's target is known."""

    function: str | None = _option(
        None, Kind.NAME, "NAME", "One function only.", shapes=True, promises=True, general=True
    )
    costs: CostTable | None = _option(
        None, Kind.TABLE, "NAME|FILE", "A shipped cost table, or a TOML file.", general=True
    )
    set: Mapping[str, float] = _option(
        _NO_PAIRS, Kind.NUMBERS_BY_NAME, "KEY=VALUE", "Override a cost entry.", general=True
    )
    pin: Mapping[str, str] = _option(
        _NO_PAIRS,
        Kind.LAYOUTS_BY_NAME,
        "VALUE=LAYOUT",
        "Require a layout.",
        shapes=True,
        general=True,
    )
    prefer: Mapping[str, str] = _option(
        _NO_PAIRS,
        Kind.LAYOUTS_BY_NAME,
        "VALUE=LAYOUT",
        "Use a layout if any legal plan has it.",
        shapes=True,
        general=True,
    )
    surcharge: Mapping[str, float] = _option(
        _NO_PAIRS,
        Kind.NUMBERS_BY_NAME,
        "KEY=AMOUNT",
        "An extra price on an instruction or VALUE=LAYOUT.",
        general=True,
    )
    forbid: tuple[str, ...] = _option(
        (), Kind.STRINGS, "INSTRUCTION", "Never emit this, or make this reshaping.", general=True
    )
    assume: tuple[str, ...] = _option(
        (),
        Kind.STRINGS,
        "PROMISE",
        'E.g. "%off % 16 == 0" or "@f:%n <= 64".',
        shapes=True,
        promises=True,
    )
    trips: Mapping[str, float] = _option(
        _NO_PAIRS, Kind.NUMBERS_BY_NAME, "LOOP=N", "Expect a loop to run N times.", shapes=True
    )
    assume_aligned: bool = _option(
        False,
        Kind.SWITCH,
        "",
        "Promise that unknown addresses are aligned.",
        shapes=True,
        promises=True,
    )
    may_alias: bool = _option(
        False, Kind.SWITCH, "", "Pointer arguments may overlap.", shapes=True, promises=True
    )
    precision: str = _option(
        "keep",
        Kind.NAME,
        "MODE",
        "strict, keep or relaxed.",
        choices=("strict", "keep", "relaxed"),
        shapes=True,
    )
    stagger: tuple[int, ...] | None = _option(
        None,
        Kind.LANES,
        "FILE",
        "Spyre's lane permutation, as a JSON list.",
        shapes=True,
        promises=True,
    )
    parallel_scatter: bool = _option(
        False, Kind.SWITCH, "", "Allow linalg.generic scatters (LLVM 20+).", shapes=True
    )
    keep_refused: bool = _option(
        False, Kind.SWITCH, "", "Leave a function that cannot be planned as it is.", shapes=True
    )
    offset_types: bool | None = _option(
        None,
        Kind.SWITCH_OR_UNSET,
        "",
        "Write offsets' types in VPTO. By default, as the input does.",
        shapes=True,
    )
    form: str = _option(
        "default",
        Kind.NAME,
        "FORM",
        "default, or staged: KTIR by the rules of upstream's scheduler.",
        choices=("default", "staged"),
        shapes=True,
    )
    effort: str = _option(
        "full",
        Kind.NAME,
        "EFFORT",
        "quick: one solve. full: also reshape, and time a few plans.",
        choices=("quick", "full"),
        shapes=True,
        general=True,
    )
    time_limit: float | None = _option(
        None, Kind.SECONDS, "SECONDS", "Then return the best plan so far.", general=True
    )

    # The pipeline sets the rest. They are no keywords or flags.
    freed: frozenset[Value] = frozenset()
    """Keys of `Proposal.written` whose layout is to be the planner's choice after all.
    Studies ask what that would save, and never emit the result."""
    refused: tuple[tuple[Function, PlannerError], ...] = ()
    """Under `keep_refused`, the functions for which the solver found no legal plan."""
    reshapings: tuple[str, ...] = ()
    """The names of the reshapings that the target is to make."""
    _pruning: Pruning = Pruning.BY_PROOF
    """How far these prices may rule candidates out."""

    def dominance(self) -> Dominance:
        is_tuned = self.effort != "quick"
        return Dominance(
            self.table, self.forbid, self.surcharge, self._pruning, minds_latency=is_tuned
        )

    @cached_property
    def table(self) -> CostTable:
        """`costs`, with `set` applied."""
        assert self.costs is not None, "the pipeline gives every request a table"
        return self.costs.with_settings(self.set)

    @property
    def wanted(self) -> tuple[tuple[str, str], ...]:
        """The values and layouts that the user names: a target offers them wherever it can."""
        named = (*self.pin.items(), *self.prefer.items())
        return tuple((_without_function(name), layout) for name, layout in named)

    def deadline(self, started: float) -> float | None:
        return None if self.time_limit is None else started + self.time_limit

    @property
    def _timed_ops(self) -> int:
        """How many ops a timing model may run for one plan. A count, so that the plan repeats."""
        if self.time_limit is None:
            return _MOST_TIMED_OPS
        return int(min(_MOST_TIMED_OPS, _TIMED_OPS_PER_SECOND * (1 + self.time_limit)))

    def shapes_alike(self, other: Options) -> bool:
        """Whether one proposal serves both."""
        shaping = (name for name, option in OPTIONS.items() if option.shapes)
        if any(getattr(self, name) != getattr(other, name) for name in shaping):
            return False
        if {*self.reshapings} != {*other.reshapings}:
            return False
        if not same_machine(self.table, other.table):
            return False
        if self.effort == "quick":
            return True
        return self.table._timing == other.table._timing and self._timed_ops == other._timed_ops

    def given(self) -> Iterator[str]:
        """The names of the options that differ from their defaults."""
        return (name for name in OPTIONS if getattr(self, name) != getattr(DEFAULTS, name))


OPTIONS: dict[str, Option] = {f.name: f.metadata["option"] for f in fields(Options) if f.metadata}
DEFAULTS = Options()


def _without_function(name: str) -> str:
    return name.rpartition(":")[2].strip().removeprefix("%") if name.startswith("@") else name


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def checked_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Checks what needs no kernel, and reads the table's file."""
    for name in keywords:
        if name not in OPTIONS:
            raise InputError(f"there is no keyword {name}", hint=suggest(name, OPTIONS))
    return {name: _checked(name, OPTIONS[name], value) for name, value in keywords.items()}


def _checked(name: str, option: Option, value: Any) -> Any:
    match option.kind:
        case Kind.SWITCH | Kind.SWITCH_OR_UNSET:
            if value is None and option.kind is Kind.SWITCH_OR_UNSET:
                return None
            if value not in (True, False):
                expect(name, value, bool, "True or False")
            return bool(value)
        case Kind.NAME:
            if option.choices and value not in option.choices:
                hint = suggest(str(value), option.choices)
                raise InputError(f"there is no {name} {value}", hint=hint)
            expect(name, value, str | None, "a name")
            return value
        case Kind.TABLE:
            return None if value is None else as_table(value)
        case Kind.SECONDS:
            return None if value is None else _seconds(name, value)
        case Kind.STRINGS:
            return words(name, value)
        case Kind.LANES:
            lanes = tuple(map(int, items(name, value, Integral, "lane numbers")))
            return None if value is None else lanes
        case Kind.LAYOUTS_BY_NAME:
            return immutabledict({key: str(x) for key, x in _by_name(name, value).items()})
        case Kind.NUMBERS_BY_NAME:
            amounts = _by_name(name, value)
            for key, amount in amounts.items():
                check_cost(amount, f"{flag(name)} {key}")
            return immutabledict({key: float(amount) for key, amount in amounts.items()})
        case _:
            assert_never(option.kind)


def _seconds(name: str, value: Any) -> float:
    is_number = isinstance(value, Real)
    if not (is_number and value >= 0):
        what = name.replace("_", " ")
        raise InputError(f"the {what} is {value!r}; it must be 0 or more seconds")
    return float(min(value, _LONGEST_TIME))


def words(name: str, given: Iterable[str] | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items(name, given, str, "strings")))


def _by_name(keyword: str, given: Any) -> dict[str, Any]:
    if given and not (isinstance(given, Mapping) and all(isinstance(n, str) for n in given)):
        raise InputError(f"{keyword} takes a dictionary with names for keys")
    return {name.removeprefix("%"): value for name, value in (given or {}).items()}


def as_table(costs: Costs) -> CostTable:
    if isinstance(costs, CostTable):
        return costs
    from planner.costs.files import load_table

    expect("costs", costs, str | os.PathLike, "a name, a path or a table")
    return load_table(costs)


def same_machine(one: CostTable, other: CostTable) -> bool:
    if (one.machine, one._modes) == (other.machine, other._modes):
        return True
    from planner.costs.machine import machine_of

    return machine_of(one) == machine_of(other)
