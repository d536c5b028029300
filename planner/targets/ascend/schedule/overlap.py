"""Pipelines each innermost loop in the number of stages that the timing model finds quickest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from planner.costs.timing import TimingFigures
from planner.ir import Function, Op, Value
from planner.ir.dialects import scf
from planner.ir.rewriter import Rewriter
from planner.targets.ascend.emit.emitter import Emitted
from planner.targets.ascend.facts.trips import constant_step
from planner.targets.ascend.hardware.machine import ALIGN
from planner.targets.ascend.reshape.shape import Made, Shape
from planner.targets.ascend.schedule.body import Body
from planner.targets.ascend.schedule.effects import Effects
from planner.targets.ascend.schedule.estimate import estimate
from planner.targets.ascend.schedule.pipeline import Pipeline
from planner.targets.ascend.schedule.pressure import Pressure
from planner.targets.ascend.schedule.stages import Stages

PIPELINING = "pipelining"
_STAGES = (2, 3, 4, 6)
_LEAST_GAIN = 1.02  # Each stage repeats the body once more, so it must earn its code.
# A longer body holds more work than the core's window, and a trip overlaps with itself.
_LONGEST_BODY = 400


class Overlapped(NamedTuple):
    """`expected` has the trips of the new loops, where no constant gives them."""

    op: Op
    expected: Mapping[Value, float]
    made: tuple[Made, ...]


class _Length(NamedTuple):
    """Of a loop. `trips` is None if only the run decides."""

    lower: int | None
    step: int
    trips: int | None
    expected: float


class Overlap:
    def __init__(
        self,
        function: Function,
        emitted: Emitted,
        pressure: Pressure,
        shape: Shape,
        registers: Mapping[str, int],
        figures: TimingFigures,
    ) -> None:
        self._function, self._emitted, self._pressure = function, emitted, pressure
        self._shape, self._registers, self._figures = shape, registers, figures
        self._effects = Effects(emitted.accesses, shape.addresses)
        self._rewriter = Rewriter()
        self._expected: dict[Value, float] = {}
        self._made: list[Made] = []

    def applied(self) -> Overlapped:
        emitted = self._emitted
        for loop in filter(None, map(scf.For.of, emitted.op.walk())):
            if self._can_move(loop):
                self._loop(loop)
        if self._made:
            emitted = emitted.rewritten(self._rewriter)
        return Overlapped(emitted.op, self._expected, tuple(self._made))

    def _can_move(self, loop: scf.For) -> bool:
        """An attribute may say something of the loop as it is written."""
        ops = [op for op in loop.body.ops if not op.is_terminator]
        if loop.op.attributes or not 0 < len(ops) <= _LONGEST_BODY:
            return False
        return all(map(self._effects.is_movable, ops))

    def _loop(self, loop: scf.For) -> None:
        owner = self._function.owner[self._emitted.sources[loop.body]]
        assert owner is not None
        source = scf.For(owner)
        length = self._length(source)
        if length is None or self._would_misplace_a_stream(loop, source, length):
            return
        body = Body(loop, source, self._effects, self._figures)
        if not any(node.timing for node in body.nodes):
            return
        stages = self._quickest(body, length)
        if stages.count == 1:
            return
        pipeline, filling = Pipeline(stages, length.step), stages.count - 1
        if length.trips is None:
            ops = pipeline.of_any_length()
            self._expected[pipeline.counter] = length.expected - filling
        else:
            unrolled = max(stages.copies, default=1)
            ops = pipeline.of_known_length(length.trips, unrolled, length.lower)
        self._rewriter.replace(loop.op, ops)
        for old, new in zip(loop.op.results, pipeline.results, strict=True):
            self._rewriter.replace_uses(old, new)
        text = f"{stages.count} trips of the loop over %{loop.counter.name} overlap"
        line = loop.op.location.line if loop.op.location else None
        self._made.append(Made(PIPELINING, self._function.name, line, text))

    def _would_misplace_a_stream(self, loop: scf.For, source: scf.For, length: _Length) -> bool:
        """The first and last steps stand outside the loop; for a run-time length, in a branch.

        PTOAS takes no stream in a branch that is inside a loop, as a callee may come to be.
        """
        if not any(value.type == ALIGN for op in loop.body.ops for value in op.operands):
            return False
        if length.trips is None and any(value.type == ALIGN for value in loop.carried):
            return True
        around = list(self._function.enclosing(self._function.block_of[source.op]))
        is_in_a_loop = any(map(scf.For.of, around)) or not self._function.public
        is_directly_in_one = bool(around) and scf.For.of(around[0]) is not None
        return is_in_a_loop and (length.trips is None or not is_directly_in_one)

    def _length(self, loop: scf.For) -> _Length | None:
        addresses = self._shape.addresses
        step, trips = constant_step(loop, addresses), addresses.trips(loop.op)
        expected = self._shape.frequencies.expected.get(loop.counter, trips)
        if step is None or expected is None or expected < 2:
            return None
        if trips not in (None, expected):
            return None  # It is priced for another length than it has.
        return _Length(addresses[loop.lower].constant, step, trips, expected)

    def _quickest(self, body: Body, length: _Length) -> Stages:
        trips = round(length.expected)
        best = Stages.as_written(body)
        cycles = estimate(best, trips, 0, self._figures).cycles
        held = self._pressure.across(body.loop.op)
        for stages in _cuts(body, trips):
            # A loop of unknown length is not unrolled, so it copies what lives for several steps.
            moves = sum(stages.copies) - len(stages.copies) if length.trips is None else 0
            found = estimate(stages, trips, moves, self._figures)
            if not held + found.registers <= Counter(self._registers):
                break
            if found.cycles * _LEAST_GAIN < cycles:
                best, cycles = stages, found.cycles
        return best


def _cuts(body: Body, trips: int) -> Iterator[Stages]:
    cuts = (Stages.cut(body, count) for count in _STAGES if count <= trips)
    return (cut for cut in cuts if cut and 1 < cut.count <= trips)
