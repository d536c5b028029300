"""The rules of each reshaping, and the way from a function to its changes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from planner.ir import Function
from planner.targets.ascend.reshape.lanes import (
    casts,
    integers,
    magnitudes,
    narrowing,
    selects,
    sums,
)
from planner.targets.ascend.reshape.lanes.carried import Carrying, narrow_carrying
from planner.targets.ascend.reshape.lanes.reading import Reading
from planner.targets.ascend.reshape.lanes.simplify import Rule, simplified
from planner.targets.ascend.reshape.lanes.waiting import keeps_every_wait
from planner.targets.ascend.reshape.lanes.writing import Writing
from planner.targets.ascend.reshape.shape import Changes, Reshaping

_KNOWN_BITS: tuple[Rule, ...] = (
    integers.known_result,
    integers.idle_op,
    integers.idle_operand,
    integers.merged_constants,
    sums.one_sum,
    selects.plain_select,
    selects.select_by_order,
    selects.rounded_up,
    selects.extreme_of_selects,
    casts.plain_resize,
    casts.needless_clamp,
    casts.clamp_after_narrowing,
    casts.float_to_narrow_integer,
    magnitudes.plain_magnitude,
    magnitudes.exponent_first,
    narrowing.narrow_truncation,
)
_LATE_WIDENING: tuple[Rule, ...] = (narrowing.narrow_floats, narrowing.narrow_integers)
_MOST_NAMED = 4  # Values in the report, which then fits a line.


def _reshaping(
    name: str, rules: Sequence[Rule], start: Callable[[Reading], Carrying], outcome: str
) -> Reshaping:
    def rewrite(function: Function, changes: Changes) -> None:
        regions = (function.body, *(region for op in function.walk() for region in op.regions))
        if any(len(region.blocks) != 1 for region in regions):
            return  # Among branches to blocks, the order of the text is not that of definition.
        reading = Reading(function, changes.shape)
        carrying = start(reading)
        final = simplified(list(carrying.roots.values()), rules)
        roots = {use: final[root] for use, root in carrying.roots.items()}
        if roots == reading.roots:
            return
        current = {old: final[term] for old, term in carrying.current.items() if term in final}
        writing = Writing(reading, current, roots, carrying.retyped, carrying.passed)
        gone = writing.record(changes.rewriter)
        changed = [op for op in gone if not reading.terms[op.result].is_generated]
        names = [f"%{op.result.name}" for op in changed]
        if len(names) > _MOST_NAMED:
            names[_MOST_NAMED - 1 :] = [f"{len(names) - _MOST_NAMED + 1} more"]
        first = changed[0] if changed else next(iter(roots)).op
        changes.made(function, first, f"{outcome}: {', '.join(names)}")

    return Reshaping(name, rewrite, is_safe=keeps_every_wait)


KNOWN_BITS = _reshaping("known-bits", _KNOWN_BITS, Carrying.as_written, "dropped or merged")
LATE_WIDENING = _reshaping("late-widening", _LATE_WIDENING, narrow_carrying, "done before widening")
