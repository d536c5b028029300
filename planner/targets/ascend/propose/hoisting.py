"""Which steps may leave their loops."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

from planner.algebra.integers import Integer, unknown_again
from planner.ir import Op
from planner.ir.dialects import scf
from planner.targets.ascend.facts.addresses import Extent, Obstacle
from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.facts.places import Place, is_opaque
from planner.targets.ascend.hardware.machine import UB_BYTES
from planner.targets.ascend.hardware.memory import STREAM_FOOTPRINT
from planner.targets.ascend.rules.program import VectorProgram
from planner.targets.ascend.rules.steps import Step


class Hoisting:
    """`home` is the outermost place of each step: its own, unless it may leave a loop.

    `inside` has the steps of each loop, those of its inner loops too.
    """

    def __init__(self, program: VectorProgram, steps: Sequence[Step]) -> None:
        self._program = program
        self.inside: dict[Op, list[Step]] = defaultdict(list)
        self._opaque: dict[Op, Op | None] = {}
        for step in steps:
            for place in program.place_of[step].outwards():
                if place.loop is not None:
                    self.inside[place.loop].append(step)
        self.home: dict[Step, Place] = {}
        self._depth: dict[Datum, int] = {}
        for step in steps:
            self.home[step] = home = self._outermost(step)
            if home is not program.place_of[step]:
                self._depth |= dict.fromkeys(step.results, home.depth)

    def _outermost(self, step: Step) -> Place:
        place = self._program.place_of[step]
        if not step.may_hoist or place.loop is None:
            return place
        stored = [datum for datum in step.operands if not datum.generated]
        depth = max([step.depth, *(self._depth.get(datum, datum.place.depth) for datum in stored)])
        while place.loop is not None and place.outer is not None and depth < place.depth:
            if step.reads is not None and not self._may_read_early(step, step.reads, place.loop):
                break
            place = place.outer
        return place

    def obstacle(self, step: Step) -> Obstacle | None:
        """What holds a load in its loop, though its address is the same on every trip."""
        place = self._program.place_of[step]
        if step.reads is None or place.loop is None or step.depth >= place.depth:
            return None
        if opaque := self._first_opaque(place.loop):
            return Obstacle(f"no load may leave a loop that holds {opaque.name}")
        if not self.is_undisturbed(step, step.reads, place.loop, by_reads=False):
            return Obstacle("a store in its loop may write the same bytes")
        return None

    def _first_opaque(self, loop: Op) -> Op | None:
        if loop not in self._opaque:
            self._opaque[loop] = next(filter(is_opaque, loop.walk()), None)
        return self._opaque[loop]

    def _may_read_early(self, step: Step, reads: Extent, loop: Op) -> bool:
        """Nothing in the loop may write there, and a loop that never runs must not fault."""
        low, high = reads.address.bounds()
        end = math.inf if reads.size is None else high + reads.size + STREAM_FOOTPRINT
        is_inside_ub = low >= 0 and end <= UB_BYTES
        surely_runs = scf.For.of(loop) is not None and bool(self._program.addresses.trips(loop))
        return (is_inside_ub or surely_runs) and self.is_undisturbed(
            step, reads, loop, by_reads=False
        )

    def is_undisturbed(self, step: Step, extent: Extent, loop: Op, *, by_reads: bool) -> bool:
        """Whether no barrier and no other access in the loop, on any trip, can meet these bytes."""
        if self._first_opaque(loop):
            return False
        trips = self._program.addresses.counters.get(loop, Integer()).symbols
        another_trip = unknown_again(trips, but=())
        extent = extent._replace(address=extent.address.substitute(another_trip))
        others = [other for other in self.inside[loop] if other is not step]
        touched = [other.writes for other in others]
        if by_reads:
            touched += [other.reads for other in others]
        may_overlap = self._program.addresses.may_overlap
        return not any(may_overlap(extent, other) for other in touched if other)
