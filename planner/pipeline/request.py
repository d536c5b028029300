"""The options of one call, as they apply to one kernel."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from planner.analysis.assumptions import promised_values, subject_of
from planner.analysis.names import ambiguity
from planner.costs import CostTable
from planner.errors import InputError, Notice
from planner.ir import Kernel
from planner.options import DEFAULTS, OPTIONS, Costs, Options, as_table, checked_keywords, flag
from planner.targets.registry import target_named


def options_for(
    kernel: Kernel, keywords: Mapping[str, Any], earlier: Options = DEFAULTS
) -> Options:
    """`keywords` replace the `earlier` options."""
    if not isinstance(kernel, Kernel):
        raise InputError("a kernel is needed", hint="read one with planner.load(path)")
    options = replace(earlier, **checked_keywords(keywords))
    return replace(options, costs=table_for(kernel, options.costs))


def table_for(kernel: Kernel, costs: Costs | None) -> CostTable:
    table = as_table(target_named(kernel.target).default_costs(kernel) if costs is None else costs)
    if table.target not in (None, kernel.target):
        message = f"the cost table {table.name} is for {table.target}, not {kernel.target}"
        raise InputError(message)
    return table


def unheeded(kernel: Kernel, options: Options) -> list[Notice]:
    """A warning for each option that was given and means nothing to the kernel's target."""
    heeded = target_named(kernel.target).options
    ignored = [flag(n) for n in options.given() if not OPTIONS[n].general and n not in heeded]
    if "machine" not in heeded and options.costs is not None:
        ignored += [f"machine.{key}" for key in (*options.table.machine, *options.table._modes)]
    return [
        Notice(f"{name} means nothing to the target {kernel.target}, and is ignored")
        for name in ignored
    ]


def idle_in(table: CostTable, target: str) -> list[Notice]:
    """A warning for each part of a table that no plan's cost can depend on."""
    held = {unit for entry in table.entries.values() for unit, n in entry.units.items() if n}
    notices = list(target_named(target)._idle_entries(table))
    for unit in table.units:
        if table.entries and unit not in held:
            message = f"the cost table {table.name} has the unit {unit}, which nothing holds"
            notices.append(Notice(message, table._at("units", unit)))
    return notices


def ambiguous(kernel: Kernel, options: Options) -> list[Notice]:
    """A warning for each promise about several values, since it must be true of them all."""
    if "assume" not in target_named(kernel.target).options:
        return []
    functions = kernel.selected(options.function) if options.assume else ()
    names = {text: subject_of(text) for text in options.assume}
    found = (
        ambiguity(f'--assume "{text}"', name, promised_values(name, functions))
        for text, name in names.items()
    )
    return [notice for notice in found if notice]
