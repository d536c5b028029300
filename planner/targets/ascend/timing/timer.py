"""Times the entry points of a file of VPTO."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from planner.errors import InputError
from planner.ir import Kernel, Value
from planner.options import Options
from planner.targets.ascend.read.vmi import is_planned
from planner.targets.ascend.timing.execution import time_function
from planner.targets.ascend.timing.figures import DEFAULT_TABLE, figures_of
from planner.targets.timer import FunctionTime, Timer, Trips


class AscendTimer(Timer):
    def needs_plan(self, kernel: Kernel, options: Options) -> bool:
        functions = kernel.selected(options.function)
        return any(is_planned(value.type) for function in functions for value in function.values)

    def time(
        self, kernel: Kernel, options: Options, arguments: Mapping[Value, int], trips: Trips
    ) -> tuple[FunctionTime, ...]:
        if kernel.file is None:
            raise InputError("the ascend target times VPTO and VMI", kernel.source.at(0))
        table = options.table
        figures = figures_of(table)
        times = tuple(
            time_function(kernel, function, figures, arguments, trips)
            for function in kernel.entry_points(options.function)
        )
        if table._timing:
            return times
        note = f"the table {table.name} has no [timing], so the shipped {DEFAULT_TABLE}'s is used"
        return tuple(replace(time, notes=(*time.notes, note)) for time in times)
