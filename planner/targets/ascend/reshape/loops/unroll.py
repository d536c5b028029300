"""Writes out a short inner loop, trip after trip, which changes the order of nothing.

Starting a loop takes time, and what was the outer loop can then be pipelined, split or packed.
"""

from __future__ import annotations

from planner.ir import Function
from planner.ir.builder import Builder
from planner.ir.dialects import scf
from planner.targets.ascend.reshape.loops.body import LoopBody, around, outermost_first
from planner.targets.ascend.reshape.loops.building import count_on, current, replace_loop
from planner.targets.ascend.reshape.shape import Changes

_MOST_TRIPS = 8  # A longer loop pays for its own start, and can be pipelined itself.
_MOST_OPS = 96  # VMI ops, once written out. Planning takes time in proportion.


def unroll_loops(function: Function, changes: Changes) -> None:
    def unroll(body: LoopBody) -> bool:
        loop, trips = body.loop, body.trips
        if not trips or trips > _MOST_TRIPS or trips * len(body.vmi) > _MOST_OPS:
            return False
        is_innermost = not any(map(scf.is_loop, loop.region.walk()))
        if not is_innermost or not scf.For.of(next(around(function, loop.op), None)):
            return False
        builder, carried = Builder(location=loop.op.location), list(loop.initial)
        for past in range(0, trips * body.step, body.step):
            cloner = changes.cloner(dict(zip(loop.carried, carried, strict=True)))
            count_on(builder, cloner, loop, loop.lower, past)
            for op in body.ops:
                builder.add(cloner.op(op))
            carried = current(cloner, scf.yielded(loop.body))
        replace_loop(changes, builder, loop.op, carried)
        changes.made(function, loop.op, f"unrolled the loop's {trips} trips")
        return True

    outermost_first(function, changes.shape.addresses, unroll)
