"""Unroll and jam: two trips of a loop run side by side, through the same inner loops.

    for t: for j: a(t, j); b(t, j)
    for t step 2: for j: a(t, j); a(t + 1, j); b(t, j); b(t + 1, j)

While one trip waits for a reduction, the ports then work on the other. Each trip runs its own ops
in their order, and no trip touches what another stores, so the results are the same. An inner loop
is shared only if its bounds are the same for both. What is the same for both is computed once.
"""

from __future__ import annotations

from collections.abc import Sequence

from planner.ir import Function, Op, Value
from planner.ir.builder import Builder
from planner.ir.dialects import scf
from planner.targets.ascend.read.host import MemoryBarrier
from planner.targets.ascend.reshape.loops.body import LoopBody, is_scalar, outermost_first
from planner.targets.ascend.reshape.loops.building import (
    barrier,
    count_on,
    current,
    in_bundles,
    new_loop,
    replace_loop,
)
from planner.targets.ascend.reshape.loops.memory import Memory
from planner.targets.ascend.reshape.shape import Changes

_TRIPS = 2  # Each trip holds registers of its own, and a third gained nothing on top-k.


def interleave_trips(function: Function, changes: Changes) -> None:
    memory = Memory(function, changes.shape.addresses)

    def interleave(body: LoopBody) -> bool:
        if not _waits(body) or (body.trips is not None and body.trips < _TRIPS):
            return False
        recurrence = body.slice(body.loop.carried)
        if not all(is_scalar(op) for op in body.ops if op in recurrence):
            return False
        if not memory.has_independent_trips(body):
            return False
        builder = Builder(location=body.loop.op.location)
        # One trip's barrier also stood between the other trip and the code outside the loop.
        barriers = filter(None, map(MemoryBarrier.of, body.loop.op.walk()))
        kinds = list(dict.fromkeys(each.kind or "VV_ALL" for each in barriers))
        for kind in kinds:
            barrier(builder, kind)
        results = in_bundles(body, changes, builder, _TRIPS, _Jam(body, changes, builder).fill)
        for kind in kinds:
            barrier(builder, kind)
        replace_loop(changes, builder, body.loop.op, results)
        changes.made(function, body.loop.op, f"interleaved {_TRIPS} trips of the loop")
        return True

    outermost_first(function, changes.shape.addresses, interleave)


def _waits(body: LoopBody) -> bool:
    """Whether a trip has waits that pipelining cannot fill. In a plain loop it does better."""
    return any(map(scf.For.of, body.ops)) or body.has_barrier


class _Jam:
    """Each trip has a cloner of its own."""

    def __init__(self, body: LoopBody, changes: Changes, builder: Builder) -> None:
        self._body, self._builder = body, builder
        self._trips = [changes.cloner({}) for _ in range(_TRIPS)]

    def fill(self, counter: Value, carried: Sequence[Value]) -> Sequence[Value]:
        """The carried scalars come first, for one trip after the other."""
        body, builder, loop = self._body, self._builder, self._body.loop
        recurrence = body.slice(loop.carried)
        for number, trip in enumerate(self._trips):
            count_on(builder, trip, loop, counter, number * body.step)
            trip.values.update(zip(loop.carried, carried, strict=True))
            for op in body.ops:
                if op in recurrence:
                    builder.add(trip.op(op))
            carried = current(trip, scf.yielded(loop.body))
        self._jam([op for op in body.ops if op not in recurrence])
        return carried

    def _jam(self, ops: Sequence[Op]) -> None:
        """Op by op, unless there are reductions. In step, the trips would wait for those together,
        so each then runs up to its next one in turn.
        """
        varying = self._body.varying
        is_in_step = not any(self._body.reduces(op) for op in ops if not op.regions)
        turn: list[Op] = []
        for op in ops:
            inner = scf.For.of(op)
            if inner and varying.isdisjoint(inner.bounds):
                self._take_turns(turn)
                self._shared_loop(inner)
            elif op.regions or not varying.isdisjoint(op.operands):
                turn.append(op)
                if is_in_step or self._body.reduces(op):
                    self._take_turns(turn)
            else:
                if MemoryBarrier.of(op):
                    self._take_turns(turn)
                self._share(op.results, self._builder.add(self._trips[0].op(op)).results)
        self._take_turns(turn)

    def _take_turns(self, ops: list[Op]) -> None:
        """Builds the ops for one trip after the other, and empties the list."""
        for trip in self._trips:
            for op in ops:
                self._builder.add(trip.op(op))
        ops.clear()

    def _share(self, old: Sequence[Value], new: Sequence[Value]) -> None:
        for trip in self._trips:
            trip.values.update(zip(old, new, strict=True))

    def _deal(self, old: Sequence[Value], new: Sequence[Value]) -> None:
        for number, trip in enumerate(self._trips):
            trip.values.update(zip(old, new[number * len(old) :], strict=False))

    def _shared_loop(self, loop: scf.For) -> None:
        def fill(counter: Value, carried: Sequence[Value]) -> Sequence[Value]:
            self._share([loop.counter], [counter])
            self._deal(loop.carried, carried)
            self._jam([op for op in loop.body.ops if not op.is_terminator])
            return [v for trip in self._trips for v in current(trip, scf.yielded(loop.body))]

        first = self._trips[0]
        carried = [
            pair
            for trip in self._trips
            for pair in zip(loop.carried, current(trip, loop.initial), strict=True)
        ]
        bounds, counter = current(first, loop.bounds), first.value(loop.counter)
        made = new_loop(self._builder, loop, counter, bounds, carried, fill)
        self._deal(loop.op.results, made.results)
