"""Finds the loads that must not be done twice.

The hardware orders a store after a load of the same bytes only if the store waits for that load's
data, or a barrier stands between them. A source that updates memory in place relies on the first.
A second copy of its load, which the store does not wait for, would race with the store.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from planner.targets.ascend.facts.addresses import Obstacle
from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.propose.joins import JoinStep
from planner.targets.ascend.read.host import MemoryBarrier
from planner.targets.ascend.rules.program import VectorProgram
from planner.targets.ascend.rules.steps import Step

SECOND_COPY = "a second copy"
_RACE = Obstacle("a second copy of the load would race with a store to the same bytes")


def forbid_racing_copies(program: VectorProgram, steps: Sequence[Step]) -> None:
    """A store that does not depend on a load needs a barrier anyway, which serves every copy."""
    readers: dict[Datum, list[Step]] = defaultdict(list)
    for step in steps:
        for operand in step.operands:
            readers[operand].append(step)
    for load in steps:
        if load.copies and load.reads is not None:
            fed = _stores_fed(load, readers)
            if any(_may_race(program, load, store, is_later) for store, is_later in fed):
                load.copies = False
                load.obstacles[SECOND_COPY] = _RACE


def _stores_fed(load: Step, readers: dict[Datum, list[Step]]) -> list[tuple[Step, bool]]:
    """Each with whether the data passes a join, and so may arrive on a later trip."""
    reached = [(load, False)]
    seen = set(reached)
    for step, is_later in reached:
        for result in step.results:
            for reader in readers[result]:
                entry = reader, is_later or isinstance(reader, JoinStep)
                if entry not in seen:
                    seen.add(entry)
                    reached.append(entry)
    return [(step, is_later) for step, is_later in reached if step.writes is not None]


def _may_race(program: VectorProgram, load: Step, store: Step, is_later: bool) -> bool:
    assert load.reads is not None and store.writes is not None
    if is_later:
        anywhere = program.addresses.on_any_trip(load.reads)
        return program.addresses.may_overlap(anywhere, store.writes)
    if not program.addresses.may_overlap(load.reads, store.writes):
        return False
    block = program.place_of[load].block
    if program.place_of[store].block is not block:
        return True
    between = block.ops[block.ops.index(load.op) : block.ops.index(store.op)]
    barriers = filter(None, map(MemoryBarrier.of, between))
    return not any(barrier.kind in ("VLD_VST", "VV_ALL") for barrier in barriers)
