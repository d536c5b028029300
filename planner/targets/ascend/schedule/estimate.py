"""What a loop takes in some stages, from the timing model's core and before any op is built."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from planner.costs.timing import TimingFigures
from planner.ir import Value
from planner.targets.ascend.hardware.machine import file_of
from planner.targets.ascend.schedule.body import Node
from planner.targets.ascend.schedule.stages import Stages
from planner.targets.ascend.timing.core import Core, Register

# Enough to fill the core's window several times over. Further trips keep the later half's pace.
_MOST_INSTRUCTIONS = 700
_FEWEST_STEADY_TRIPS = 4
_MOVE = "vor"  # A register is copied by a lane-wise op on it.


class Estimate(NamedTuple):
    cycles: float
    registers: Counter[str]


def estimate(stages: Stages, trips: int, moves: int, figures: TimingFigures) -> Estimate:
    """`moves` are the registers that each step has to copy."""
    filling = stages.count - 1
    steady = max(_FEWEST_STEADY_TRIPS, _MOST_INSTRUCTIONS // len(stages.order))
    simulated = min(trips, filling + steady)
    run, ends = _Run(stages, figures), []
    for step in range(simulated + filling):
        for node, trip in stages.step(step, simulated):
            run.execute(node, trip)
        for _ in range(moves):
            run.core.execute(figures.instructions[_MOVE], (), ())
        ends.append(run.core.now)
    cycles = float(run.core.now)
    if simulated < trips:
        half = steady // 2
        cycles += (trips - simulated) * (ends[simulated - 1] - ends[simulated - 1 - half]) / half
    return Estimate(cycles, run.peak)


class _Run:
    def __init__(self, stages: Stages, figures: TimingFigures) -> None:
        self.core = Core(figures)
        self.peak: Counter[str] = Counter()
        self._alive: Counter[str] = Counter()
        self._registers: dict[tuple[Value, int], Register] = {}
        self._readers = Counter(use.value for node in stages.order for use in node.uses)
        self._files = {value: file_of(value.type) for value in stages.body.producer}
        for value in stages.body.handed.values():
            self._define(value, -1)

    def execute(self, node: Node, trip: int) -> None:
        held = [(v, trip - trips_ago) for v, trips_ago in node.uses if self._files[v]]
        reads = [self._registers[each] for each in held]
        if node.op is None and reads:
            reads[0].holders += self._readers[node.results[0]]
            self._registers[node.results[0], trip] = reads[0]
            writes = []
        else:
            writes = [self._define(value, trip) for value in node.results if self._files[value]]
        if node.timing is not None:
            self.core.execute(node.timing, reads, writes)
        for register in reads:
            register.holders -= 1
            self._free_if_unread(register)
        for file in self._alive:
            self.peak[file] = max(self.peak[file], self._alive[file])
        for register in writes:
            self._free_if_unread(register)

    def _define(self, value: Value, trip: int) -> Register:
        file = self._files[value]
        register = Register(file == "vector", holders=self._readers[value])
        self._registers[value, trip] = register
        if file:
            self._alive[file] += 1
        return register

    def _free_if_unread(self, register: Register) -> None:
        if not register.holders:
            self._alive["vector" if register.is_vector else "predicate"] -= 1
            self.core.free(register)
