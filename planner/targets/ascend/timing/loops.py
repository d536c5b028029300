"""Runs loops, and keeps a record of each."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from immutabledict import immutabledict

from planner.check.arith import cast
from planner.costs.timing import InstructionTiming, TimingFigures
from planner.ir import Function, Op, Region
from planner.ir.dialects import scf
from planner.targets.ascend.timing.bounds import bound_by, loads_of
from planner.targets.ascend.timing.core import Core, Register
from planner.targets.ascend.timing.decisions import Decisions, loop_name
from planner.targets.ascend.timing.steady import Clock, Mark, Pace
from planner.targets.ascend.timing.values import Content, Known, Values
from planner.targets.timer import LoopTime

# Where a loop's counter steers its body, trips differ. This many of its ops are run in full, and
# then about this many trips, evenly spread. Each stands for an odd number, so that a branch on the
# counter's parity goes both ways.
_MOST_UNEVEN_OPS = 30_000
_SAMPLES = 32

RunRegion = Callable[[Region, Sequence[Content]], list[Content]]


class Loops:
    """Contents that are passed in and out are held: see `Values.hold`."""

    def __init__(
        self,
        core: Core,
        values: Values,
        decisions: Decisions,
        figures: TimingFigures,
        run_region: RunRegion,
    ) -> None:
        self._core, self._values, self._decisions = core, values, decisions
        self._figures, self._run_region = figures, run_region
        self._records: dict[Op, LoopTime | None] = {}
        self._depth = 0
        self.clock = Clock(core)
        self.ops_run = 0

    def records(self) -> tuple[LoopTime, ...]:
        """Of the loops that executed an instruction, each before those inside it."""
        return tuple(record for record in self._records.values() if record)

    def run_for(self, function: Function, loop: scf.For, carried: list[Content]) -> list[Content]:
        trips = self._decisions.trips(function, loop)
        start = first = self._enter(loop.op)
        pace, ops_before = Pace(self.clock), self.ops_run
        trip, stride = 0, 1
        while trip < trips:
            run = min(stride, trips - trip)  # The trip in their middle stands for these.
            before = self.clock.mark() if run > 1 else start
            passed = [self._counter(loop, trip + run // 2), *_varying(carried, loop.op)]
            carried = self._run_region(loop.region, passed)
            trip += 1
            if trip == 1:
                first = self.clock.mark()
            ops_run, left = self.ops_run - ops_before, trips - trip
            if loop.op not in self._decisions.steering:
                live = [*self._values.registers.values(), *_registers(carried)]
                skipped = pace.skip(self._core.state(live), ops_run, left)
            else:
                skipped = run - 1
                if skipped:
                    self.clock.repeat(before, 1, skipped)
                if stride == 1 and ops_run > _MOST_UNEVEN_OPS:
                    stride = left // _SAMPLES // 2 * 2 + 1
            if skipped:
                trip += skipped
                carried = [x if isinstance(x, Register) else None for x in carried]
        if stride > 1:
            name = loop_name(loop.op)
            self._decisions.note(f"the trips of the loop over %{name} differ, and are sampled")
        self._leave(loop.op, trips, start, first)
        return carried

    def _counter(self, loop: scf.For, trip: int) -> Known | None:
        lower, step = self._values.read((loop.lower, loop.step))
        if isinstance(lower, Known) and isinstance(step, Known):
            origins = lower.origins | step.origins | {loop.op}
            return Known(cast(lower.number + trip * step.number, loop.counter.type), origins)
        return None

    def run_while(
        self, function: Function, loop: scf.While, carried: list[Content]
    ) -> list[Content]:
        """Every trip is run, since only that can tell which is the last."""
        given = self._decisions.given_trips(function, loop.op)
        start = first = self._enter(loop.op)
        trips = 0
        while True:
            condition, *carried = self._run_region(loop.before, carried)
            if isinstance(condition, Known):
                self._decisions.steering |= condition.origins
                goes_on = bool(condition.number)
            else:
                most = self._decisions.guessed_trips(loop.op) if given is None else given
                goes_on = trips < most
            if not goes_on:
                break
            carried = self._run_region(loop.after, carried)
            trips += 1
            if trips == 1:
                first = self.clock.mark()
        self._leave(loop.op, trips, start, first)
        return carried

    def _enter(self, loop: Op) -> Mark:
        self._records.setdefault(loop, None)
        self._depth += 1
        self._core.start_loop()
        return self.clock.mark()

    def _leave(self, loop: Op, trips: int, start: Mark, first: Mark) -> None:
        """The first trip fills the pipeline, so the pace is that of the others."""
        self._depth -= 1
        if self._records[loop] or not trips:
            return
        tally, now = self.clock.since(start), self.clock.now
        if not any(isinstance(kind, InstructionTiming) for kind in tally):
            return
        loads = loads_of(tally, trips, self._figures)
        pace = (now - first.cycle) / (trips - 1) if trips > 1 else now - start.cycle
        self._records[loop] = LoopTime(
            name=loop_name(loop),
            line=loop.location.line if loop.location else None,
            depth=self._depth,
            trips=trips,
            start=start.cycle,
            cycles=now - start.cycle,
            cycles_per_trip=pace,
            bound_by=bound_by(loads, tally, pace),
            loads=immutabledict(loads),
        )


def _varying(carried: Sequence[Content], loop: Op) -> list[Content]:
    return [Known(x.number, x.origins | {loop}) if isinstance(x, Known) else x for x in carried]


def _registers(contents: Sequence[Content]) -> list[Register]:
    return [content for content in contents if isinstance(content, Register)]
