"""Which steps may leave their loops, and how many registers each loop has room for."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from planner.algebra.integers import Integer
from planner.ir import Op
from planner.targets.ascend.facts.addresses import Extent
from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.facts.places import Place, is_opaque
from planner.targets.ascend.hardware.machine import REGISTER_FILES, UB_BYTES
from planner.targets.ascend.hardware.memory import STREAM_FOOTPRINT
from planner.targets.ascend.layouts.lanes import registers_for
from planner.targets.ascend.rules.program import Program
from planner.targets.ascend.rules.steps import Step

_SCRATCH = {"vector": 2, "predicate": 1}  # For what lives only inside one lowering.


def file_of_datum(datum: Datum) -> str:
    return "predicate" if datum.is_mask else "vector"


class Hoisting:
    """`home` is the outermost place of each step: its own, unless it may leave a loop."""

    def __init__(self, program: Program, steps: Sequence[Step]) -> None:
        self._program = program
        self._inside: dict[Op, list[Step]] = defaultdict(list)
        self._opaque: dict[Op, bool] = {}
        self._rooms: dict[Op, Counter[str]] = {}
        for step in steps:
            for place in program.place_of[step].outwards():
                if place.loop is not None:
                    self._inside[place.loop].append(step)
        self.home: dict[Step, Place] = {}
        self._depth: dict[Datum, int] = {}
        for step in steps:
            self.home[step] = home = self._outermost(step)
            if home is not program.place_of[step]:
                self._depth |= dict.fromkeys(step.results, home.depth)

    def _outermost(self, step: Step) -> Place:
        place = self._program.place_of[step]
        if not step.moves or place.loop is None:
            return place
        stored = [datum for datum in step.operands if not datum.generated]
        depth = max([step.depth, *(self._depth.get(datum, datum.place.depth) for datum in stored)])
        while place.loop is not None and place.outer is not None and depth < place.depth:
            if step.reads is not None and not self._may_read_early(step, step.reads, place.loop):
                break
            place = place.outer
        return place

    def _may_read_early(self, step: Step, reads: Extent, loop: Op) -> bool:
        """Nothing in the loop may write there, and a loop that never runs must not fault."""
        low, high = reads.address.bounds()
        safe = (
            reads.size is not None and low >= 0 and high + reads.size + STREAM_FOOTPRINT <= UB_BYTES
        )
        runs = loop.name == "scf.for" and self._program.addresses.trips(loop)
        return bool(safe or runs) and self.is_undisturbed(step, reads, loop, by_reads=False)

    def is_undisturbed(self, step: Step, extent: Extent, loop: Op, *, by_reads: bool) -> bool:
        """Whether no barrier and no other access in the loop, on any trip, can meet these bytes."""
        if loop not in self._opaque:
            self._opaque[loop] = any(map(is_opaque, loop.walk()))
        if self._opaque[loop]:
            return False
        trips = (s for s in self._program.addresses.counters.get(loop, Integer()).symbols)
        another_trip = {s: Integer.unknown(s.name, low=s.low, high=s.high) for s in trips}
        extent = extent._replace(address=extent.address.substitute(another_trip))
        others = (
            e
            for s in self._inside[loop]
            if s is not step
            for e in (s.writes, s.reads if by_reads else None)
        )
        return not any(
            self._program.addresses.may_overlap(extent, other) for other in others if other
        )

    def room(self, loop: Op, file: str) -> int:
        """The registers left for hoisting, beside those that the loop needs in any case."""
        if loop not in self._rooms:
            self._rooms[loop] = self._needed(loop)
        return max(0, REGISTER_FILES[file] - _SCRATCH[file] - self._rooms[loop][file])

    def _needed(self, loop: Op) -> Counter[str]:
        steps = self._inside[loop]
        made = {result for step in steps for result in step.results}
        last = {d: i for i, step in enumerate(steps) for d in step.operands if not d.generated}
        outside = {d for d in last if d not in made and d.place.loop is not loop}
        held: Counter[str] = Counter()
        for datum in last.keys() - made:
            held[file_of_datum(datum)] += registers_for(datum.count, datum.width)
        peak = held.copy()
        for index, step in enumerate(steps):
            ending = [
                d for d in dict.fromkeys(step.operands) if last.get(d) == index and d not in outside
            ]
            starting = [d for d in step.results if last.get(d, -1) > index]
            for data, sign in ((ending, -1), (starting, 1)):
                for datum in data:
                    held[file_of_datum(datum)] += sign * registers_for(datum.count, datum.width)
            peak |= held
        return peak
