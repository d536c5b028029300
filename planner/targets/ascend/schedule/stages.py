"""Cuts a loop's body into stages, of which several trips' run together.

The core runs out of order, but sees only the next few dozen instructions. A trip whose chain of
latencies is long fills that window with instructions that wait. In three stages:

    step          0        1        2        3        4
    trip 0      load    reduce   divide
    trip 1               load    reduce   divide
    trip 2                        load    reduce   divide

Each instruction gets a time in its trip, and trips start an `interval` apart. Its stage is
`time // interval`, and within a step instructions stand in the order of `time % interval`. Busy
units are left to the core, so the interval only says how deep the overlap is.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

from planner.ir import Value
from planner.targets.ascend.hardware.machine import file_of
from planner.targets.ascend.schedule.body import Body, Edge, Node


class Stages:
    """`order` is that of the nodes in one step. `count` is the number of stages."""

    def __init__(self, body: Body, times: Mapping[Node, int], interval: int) -> None:
        self.body = body
        self.of = {node: times[node] // interval for node in body.nodes}
        self.count = max(self.of.values()) + 1
        # At equal times the older trip goes first, and within a trip the order stays.
        self.order = sorted(body.nodes, key=lambda node: (times[node] % interval, -self.of[node]))

    @staticmethod
    def as_written(body: Body) -> Stages:
        return Stages(body, dict.fromkeys(body.nodes, 0), 1)

    @staticmethod
    def cut(body: Body, count: int) -> Stages | None:
        """None if something that a trip hands on takes longer than a stage."""
        alone = _earliest(body, None)
        if alone is None:
            return None
        interval = max(alone.values()) // count + 1
        times = _earliest(body, interval)
        return None if times is None else Stages(body, _latest(body, times, interval), interval)

    def step(self, number: int, trips: int | None) -> Iterator[tuple[Node, int]]:
        """Each node with the trip that it works for. With no `trips`, the loop has not ended."""
        for node in self.order:
            trip = number - self.of[node]
            if trip >= 0 and (trips is None or trip < trips):
                yield node, trip

    @cached_property
    def last_use(self) -> dict[Value, tuple[int, int]]:
        """For each result, the step of its last use, counted from its trip's start, and where."""
        place = {node: position for position, node in enumerate(self.order)}
        last = {value: (self.of[node], place[node]) for value, node in self.body.producer.items()}
        for value in self.body.handed.values():  # The loop's results, if nothing else.
            last[value] = (last[value][0] + 1, -1)
        for node in self.order:
            for value, trips_ago in node.uses:
                last[value] = max(last[value], (self.of[node] + trips_ago, place[node]))
        return last

    @cached_property
    def in_flight(self) -> list[tuple[Value, int]]:
        """What one step leaves to later ones: each value, and how many trips old it then is."""
        return [
            (value, age)
            for value, node in self.body.producer.items()
            for age in range(self.of[node] + 1, self.last_use[value][0] + 1)
        ]

    @cached_property
    def copies(self) -> list[int]:
        """For each register, how many trips' values of it are alive at once."""
        counts = []
        for position, node in enumerate(self.order):
            for value in node.results:
                step, where = self.last_use[value]
                if file_of(value.type):
                    counts.append(max(1, step - self.of[node] + (where > position)))
        return counts


def _earliest(body: Body, interval: int | None) -> dict[Node, int] | None:
    """The longest path to each node. With no interval, a trip is taken to be alone."""
    edges = [edge for edge in body.edges if interval or not edge.trips]
    times = dict.fromkeys(body.nodes, 0)
    for _ in body.nodes:
        has_changed = False
        for edge in edges:
            earliest = times[edge.earlier] + edge.delay - edge.trips * (interval or 0)
            if earliest > times[edge.later]:
                times[edge.later], has_changed = earliest, True
        if not has_changed:
            return times
    return None


def _latest(body: Body, earliest: Mapping[Node, int], interval: int) -> dict[Node, int]:
    """What is not urgent waits for its readers, so that its result is not held for long."""
    leaving: dict[Node, list[Edge]] = defaultdict(list)
    for edge in body.edges:
        leaving[edge.earlier].append(edge)
    times = dict(earliest)
    for node in reversed(body.nodes):
        if node.results and any(not edge.trips for edge in leaving[node]):
            times[node] = min(times[e.later] + e.trips * interval - e.delay for e in leaving[node])
    return times
