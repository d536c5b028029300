"""The ways that a proposal left out because another always beats them under the table.

They cannot be in the best plan (`costs/dominance.py`), but they were possible, so `explain` lists
them. They come from a second proposal that leaves nothing out, and are priced in that one.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

from planner.pipeline.basis import Basis, unpruned
from planner.studies.answers import answer_to
from planner.studies.topics import Topic, Treatment, topics_of
from planner.studies.trials import Trial, Trials


class PrunedWays:
    """`topics` are all of the proposal of `basis`, of which `asked` are being explained."""

    def __init__(
        self, basis: Basis, topics: Sequence[Topic], asked: Sequence[Topic], started: float
    ) -> None:
        self._basis, self._started = unpruned(basis), started
        self._twins: dict[Topic, Topic] = {}
        if self._basis is not basis:
            keys = _keys(topics)
            wider = {key: topic for topic, key in _keys(topics_of(self._basis.proposal)).items()}
            self._twins = {topic: wider[keys[topic]] for topic in asked if keys[topic] in wider}

    def of(self, topic: Topic) -> Iterator[tuple[Treatment, Trial | str]]:
        """Each way that the topic lacks, with what `Trials.taking` says of it."""
        twin = self._twins.get(topic, topic)
        for way in twin.ways:
            if way not in topic.ways:
                yield way, self._trials.taking(twin, way)

    @cached_property
    def _trials(self) -> Trials:
        groups = [twin.candidates for twin in self._twins.values() if twin.ways]
        deadline = self._basis.options.deadline(self._started)
        return Trials(answer_to(self._basis, self._started), groups, deadline)


def _keys(topics: Sequence[Topic]) -> dict[Topic, Hashable]:
    """By name and place, since each proposal of a reshaped kernel has ops of its own."""
    seen: Counter[Hashable] = Counter()
    keys: dict[Topic, Hashable] = {}
    for topic in topics:
        place = (topic.function.name, topic.name, topic.value is None, topic.location)
        keys[topic] = (place, seen[place])
        seen[place] += 1
    return keys
