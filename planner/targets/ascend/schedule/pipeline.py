"""Builds a loop in stages: the steps that fill it, a loop of full steps, and those that drain it.

No instruction runs for a trip that the source would not make. A loop of run-time length therefore
gets a branch, whose other arm is the loop as it was.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from planner.ir import Op, Value
from planner.ir.builder import Builder
from planner.ir.inline import Cloner
from planner.ir.types import I1
from planner.targets.ascend.schedule.stages import Stages

Counters = Callable[[int], Value]
"""The source's counter on each trip."""


class Pipeline:
    """`counter` is that of the new loop. `_values` has each value of the body, by trip."""

    def __init__(self, stages: Stages, step: int) -> None:
        self._stages, self._body, self._step = stages, stages.body, step
        self._loop = stages.body.loop
        self._filling = stages.count - 1
        self._builder = Builder(location=self._loop.op.location)
        self._values: dict[tuple[Value, int], Value] = {}
        self.counter = replace(self._loop.counter, is_new=True)
        self.results: Sequence[Value] = ()

    def of_known_length(self, trips: int, unrolled: int, lower: int | None) -> list[Op]:
        """The ops in the loop's place, which define `results`.

        A register that is alive for several steps would have to be copied on each. With that many
        steps `unrolled`, each of its values keeps a register of its own.
        """
        rounds = (trips - self._filling) // unrolled
        rounds = rounds if rounds > 1 else 0
        first = trips - rounds * unrolled

        def counters(trip: int) -> Value:
            if lower is None:
                return self._ahead(self._loop.lower, trip)
            return self._number(lower + trip * self._step)

        self._start()
        self._steps(range(first), None, counters)
        if rounds:
            bounds = counters(first - self._filling), counters(trips - self._filling)
            self._full_steps(first, trips, bounds, unrolled)
        self.results = self._drain(trips, counters)
        return self._builder.take()

    def of_any_length(self) -> list[Op]:
        loop, builder, filling = self._loop, self._builder, self._filling
        runs = self._compare("slt", loop.lower, loop.upper)
        span = self._arithmetic("subi", loop.upper, loop.lower)
        fills = self._compare("ugt", span, self._number(filling * self._step))
        is_long = builder.value("arith.andi", [runs, fills], I1, stem="long")
        with builder.inside() as pipelined:
            self._start()
            self._steps(range(filling), None, lambda trip: self._ahead(loop.lower, trip))
            upper = self._arithmetic("subi", loop.upper, self._number(filling * self._step))
            self._full_steps(filling, filling + 1, (loop.lower, upper), 1)
            end = self._first_counter_from(upper)
            # The trips that are still in flight are numbered as if one full step had run.
            self._yield(self._drain(filling + 1, lambda trip: self._ahead(end, trip - 1)))
        with builder.inside() as plain:
            copy = Cloner({}, {}).op(loop.op)
            builder.add(replace(copy, spelling=None))
            self._yield(copy.results)
        types = [value.type for value in loop.op.results]
        regions = [pipelined.region(), plain.region()]
        self.results = builder.op("scf.if", [is_long], types, regions=regions).results
        return builder.take()

    def _start(self) -> None:
        for handed, initial in zip(self._body.handed.values(), self._loop.initial, strict=True):
            self._values[handed, -1] = initial

    def _full_steps(self, first: int, end: int, bounds: Sequence[Value], unrolled: int) -> None:
        """A loop for the steps from `first` up to `end`. Its counter is its oldest trip's."""
        builder, in_flight = self._builder, self._stages.in_flight
        operands = [*bounds, self._number(unrolled * self._step), *self._in_flight(first)]
        oldest = first - self._filling
        with builder.inside() as body:
            builder.adopt(self.counter)
            self._resume(first, [builder.argument(v.type, v.name) for v, _ in in_flight])
            steps = range(first, first + unrolled)
            self._steps(steps, None, lambda trip: self._ahead(self.counter, trip - oldest))
            self._yield(self._in_flight(first + unrolled))
        results = tuple(builder.new(value.type, value.name) for value, _ in in_flight)
        builder.add(Op("scf.for", tuple(operands), results, {}, (body.region(),), builder.location))
        self._resume(end, results)

    def _in_flight(self, step: int) -> list[Value]:
        return [self._values[value, step - age] for value, age in self._stages.in_flight]

    def _resume(self, step: int, values: Sequence[Value]) -> None:
        trips = ((value, step - age) for value, age in self._stages.in_flight)
        self._values = dict(zip(trips, values, strict=True))

    def _drain(self, trips: int, counters: Counters) -> Sequence[Value]:
        self._steps(range(trips, trips + self._filling), trips, counters)
        return [self._values[handed, trips - 1] for handed in self._body.handed.values()]

    def _steps(self, steps: range, trips: int | None, counters: Counters) -> None:
        for step in steps:
            for node, trip in self._stages.step(step, trips):
                if node.op is None:
                    passed = self._value(node.operands[0], trip, counters)
                    self._values[node.results[0], trip] = passed
                else:
                    self._copy(node.op, trip, counters)

    def _copy(self, op: Op, trip: int, counters: Counters) -> None:
        cloner = Cloner({value: self._value(value, trip, counters) for value in op.operands}, {})
        self._builder.add(cloner.op(op))
        self._values |= {(result, trip): cloner.values[result] for result in op.results}

    def _value(self, value: Value, trip: int, counters: Counters) -> Value:
        body = self._body
        if value is self._loop.counter:
            return counters(trip)
        if value in body.handed:
            return self._values[body.handed[value], trip - 1]
        if self._is_unbuilt(value, trip):
            self._copy_free(body.free[value], trip, counters)
        is_inside = value in body.free or value in body.producer
        return self._values[value, trip] if is_inside else value

    def _is_unbuilt(self, value: Value, trip: int) -> bool:
        return value in self._body.free and (value, trip) not in self._values

    def _copy_free(self, last: Op, trip: int, counters: Counters) -> None:
        """After the free ops that it reads, whose chain can be longer than Python's stack."""
        pending = [last]
        while pending:
            unbuilt = [value for value in pending[-1].operands if self._is_unbuilt(value, trip)]
            if unbuilt:
                pending.append(self._body.free[unbuilt[0]])
            else:
                self._copy(pending.pop(), trip, counters)

    def _yield(self, values: Sequence[Value]) -> None:
        if values:
            self._builder.op("scf.yield", values)

    # Arithmetic on counters. Every counter that is computed is one that the source's loop takes.

    def _first_counter_from(self, bound: Value) -> Value:
        if self._step == 1:
            return bound
        lower, step = self._loop.lower, self._number(self._step)
        short = self._arithmetic("subi", self._arithmetic("subi", bound, lower), self._number(1))
        last = self._arithmetic("muli", self._arithmetic("divui", short, step), step)
        return self._ahead(self._arithmetic("addi", lower, last), 1)

    def _ahead(self, counter: Value, trips: int) -> Value:
        if not trips:
            return counter
        return self._arithmetic("addi", counter, self._number(trips * self._step))

    def _number(self, number: int) -> Value:
        return self._builder.constant(number, self.counter.type)

    def _arithmetic(self, name: str, left: Value, right: Value) -> Value:
        return self._builder.pure(f"arith.{name}", (left, right), left.type, stem=self.counter.name)

    def _compare(self, predicate: str, left: Value, right: Value) -> Value:
        return self._builder.value("arith.cmpi", (left, right), I1, {"predicate": predicate}, "is")
