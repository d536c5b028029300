"""Runs only as many trips of a loop as it takes to learn their pace."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

from planner.targets.ascend.timing.core import Core, Tally

# Most loops return to an earlier state within a few hundred instructions. One that has not after
# this many ops, and this many trips, is taken to keep the pace of the later half of them.
PATIENCE = 3000
FEWEST_TRIPS = 8


class Mark(NamedTuple):
    """How far the code has run, skipped trips included."""

    cycle: int
    tally: Tally


class Clock:
    """The core's time and tally, and those of the trips that it was spared."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._skipped = 0

    @property
    def now(self) -> int:
        return self._core.now + self._skipped

    def mark(self) -> Mark:
        return Mark(self.now, self._core.tally.copy())

    def since(self, mark: Mark) -> Tally:
        return self._core.tally - mark.tally

    def repeat(self, since: Mark, trips: int, skipped: int) -> None:
        """Counts `skipped` more trips like the `trips` that have run since a mark."""

        def scaled(amount: int) -> int:
            return (amount * skipped + trips // 2) // trips

        self._skipped += scaled(self.now - since.cycle)
        self._core.tally.update(Counter({x: scaled(n) for x, n in self.since(since).items()}))


class Pace:
    """Watches one run of a loop whose trips all execute the same instructions."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._marks: list[Mark] = []
        self._trip_of: dict[Hashable, int] = {}

    def skip(self, state: Hashable, ops_run: int, trips_left: int) -> int:
        """Call it after each trip. Gives the number of trips that it has counted without a run."""
        trip = len(self._marks)
        self._marks.append(self._clock.mark())
        earlier = self._trip_of.setdefault(state, trip)
        if earlier < trip:
            skipped = trips_left - trips_left % (trip - earlier)
        elif ops_run >= PATIENCE and trip >= FEWEST_TRIPS:
            earlier, skipped = trip // 2, trips_left
        else:
            return 0
        self._clock.repeat(self._marks[earlier], trip - earlier, skipped)
        self._marks.clear()
        self._trip_of.clear()
        return skipped
