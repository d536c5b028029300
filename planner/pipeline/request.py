"""What one call asks for: the keywords of `planner.plan`, checked and made immutable."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

from immutabledict import immutabledict

from planner.costs import CostTable
from planner.costs.table import check_cost
from planner.errors import InputError, suggest
from planner.ir import Kernel
from planner.pipeline.arguments import expect, items
from planner.targets import target_named
from planner.targets.base import Options

Costs = str | os.PathLike[str] | CostTable
PRECISIONS = ("strict", "keep", "relaxed")


@dataclass(frozen=True)
class Request:
    costs: CostTable
    function: str | None = None
    set: Mapping[str, float] = field(default_factory=immutabledict)
    pin: Mapping[str, str] = field(default_factory=immutabledict)
    prefer: Mapping[str, str] = field(default_factory=immutabledict)
    surcharge: Mapping[str, float] = field(default_factory=immutabledict)
    forbid: tuple[str, ...] = ()
    assume: tuple[str, ...] = ()
    trips: Mapping[str, float] = field(default_factory=immutabledict)
    assume_aligned: bool = False
    precision: str = "keep"
    stagger: tuple[int, ...] | None = None
    parallel_scatter: bool = False
    time_limit: float | None = None

    @cached_property
    def table(self) -> CostTable:
        return self.costs.with_settings(self.set)

    @property
    def options(self) -> Options:
        """The part that the target's analysis depends on."""
        return Options(
            function=self.function,
            assume=self.assume,
            assume_aligned=self.assume_aligned,
            trips=self.trips,
            wanted=(*self.pin.items(), *self.prefer.items()),
            precision=self.precision,
            stagger=self.stagger,
            parallel_scatter=self.parallel_scatter,
        )

    def deadline(self, started: float) -> float | None:
        return None if self.time_limit is None else started + self.time_limit


def request_for(
    kernel: Kernel, keywords: Mapping[str, Any], earlier: Request | None = None
) -> Request:
    """`keywords` replace those of an `earlier` request."""
    if not isinstance(kernel, Kernel):
        raise InputError("a kernel is needed", hint="read one with planner.load(path)")
    given = checked_keywords(keywords)
    if earlier is None or "costs" in given:
        given["costs"] = table_for(kernel, given.get("costs"))
    return Request(**given) if earlier is None else replace(earlier, **given)


def checked_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Checks what needs no kernel, and reads the table's file."""
    known = [field.name for field in fields(Request)]
    for name in keywords:
        if name not in known:
            raise InputError(f"there is no keyword {name}", hint=suggest(name, known))
    return {name: _checked(name, value) for name, value in keywords.items()}


def _checked(keyword: str, value: Any) -> Any:
    match keyword:
        case "costs" if value is not None:
            return as_table(value)
        case "set" | "surcharge" | "trips":
            for name, amount in _by_name(keyword, value).items():
                check_cost(amount, f"--{keyword} {name}")
            return immutabledict({n: float(x) for n, x in _by_name(keyword, value).items()})
        case "pin" | "prefer":
            return immutabledict({n: str(x) for n, x in _by_name(keyword, value).items()})
        case "forbid" | "assume":
            return words(keyword, value)
        case "function":
            expect(keyword, value, str | None, "a name")
        case "assume_aligned" | "parallel_scatter" if value not in (True, False):
            expect(keyword, value, bool, "True or False")
        case "stagger" if value is not None:
            return tuple(map(int, items(keyword, value, Integral, "lane numbers")))
        case "precision" if value not in PRECISIONS:
            raise InputError(f"there is no precision {value}", hint=suggest(str(value), PRECISIONS))
        case "time_limit" if value is not None:
            if not (isinstance(value, Real) and float(value) >= 0):
                raise InputError(f"the time limit is {value!r}; it must be 0 or more seconds")
            return min(float(value), 1e9)
    return value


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


def table_for(kernel: Kernel, costs: Costs | None) -> CostTable:
    table = as_table(target_named(kernel.target).default_costs(kernel) if costs is None else costs)
    if table.target not in (None, kernel.target):
        message = f"the cost table {table.name} is for {table.target}, not {kernel.target}"
        raise InputError(message)
    return table
