"""Finds the loads that must not be done twice, and the stores that may need a barrier.

The hardware orders a store after a load of the same bytes only if the store waits for that load's
data, or a barrier stands between them. A source that updates memory in place relies on the first.
A second copy of its load, which the store does not wait for, would race with the store.
So would the load of one register, if another register's store goes to its bytes.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from planner.ir import Op
from planner.targets.ascend.facts.addresses import Obstacle
from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.facts.waits import Waits
from planner.targets.ascend.layouts.lanes import Flags
from planner.targets.ascend.propose.domains import Domains
from planner.targets.ascend.propose.joins import JoinStep
from planner.targets.ascend.read.host import MemoryBarrier
from planner.targets.ascend.rules.casts import Cast
from planner.targets.ascend.rules.lanewise import Lanewise
from planner.targets.ascend.rules.loads import Load
from planner.targets.ascend.rules.moves import Rewidth
from planner.targets.ascend.rules.program import VectorProgram
from planner.targets.ascend.rules.steps import Reader, Step
from planner.targets.ascend.rules.stores import Store

SECOND_COPY = "a second copy"
_RACE = Obstacle("a second copy of the load would race with a store to the same bytes")


def find_races(program: VectorProgram, domains: Domains) -> None:
    """A store that does not depend on a load needs a barrier anyway, which serves every copy."""
    steps, readers = domains.steps, domains.readers
    fed_by: dict[Op, list[Op]] = defaultdict(list)
    for load in steps:
        if load.reads is None:
            continue
        for store, is_later in _stores_fed(load, readers):
            fed_by[store.op].append(load.op)
            if not _may_race(program, load, store, is_later):
                continue
            if load.may_repeat:
                load.may_repeat = False
                load.obstacles.append((SECOND_COPY, _RACE))
            is_same_trip = _may_race(program, load, store, is_later=False)
            if is_same_trip and not _is_lane_for_lane(load, store, readers):
                store.overwrites += (load.op,)
    for load, store in _lost_waits(program, steps, fed_by):
        if _may_race(program, load, store, is_later=False):
            store.overwrites += (load.op,)


def _lost_waits(
    program: VectorProgram, steps: Sequence[Step], fed_by: Mapping[Op, Sequence[Op]]
) -> Iterator[tuple[Step, Step]]:
    """Loads that reach a store only by an operand that no step reads, as an interleave's mask."""
    loads = {step.op: step for step in steps if step.reads is not None}
    stores = {step.op: step for step in steps if step.writes is not None}
    for waits in map(Waits, program.functions):
        for store in (op for op in waits.stores if op in stores):
            lost = waits.awaited(store, but=fed_by.get(store, ()))
            yield from ((loads[load], stores[store]) for load in lost if load in loads)


def _is_lane_for_lane(load: Step, store: Step, readers: dict[Datum, list[Step]]) -> bool:
    """Whether each lane goes back where it came from, and so waits for the load of its bytes."""
    if not (isinstance(load, Load) and isinstance(store, Store) and load.reads == store.writes):
        return False
    if not (load.access.is_one_run and store.access.is_one_run):
        return False
    waiting, value = _lanes_waiting(load, readers), store.readers[0]
    if waiting.keys().isdisjoint(store.operands):
        return False
    # A lane that a constant mask turns off is stored without its load, which others may still read.
    at_risk = _surely_read(store, value)
    for reader in store.readers:
        if reader.datum in waiting:
            at_risk &= ~waiting[reader.datum]
    loaded = (_resized(r.live[r.classes.numbers], len(at_risk)) for r in load.results)
    return not any((at_risk & live).any() for live in loaded)


def _lanes_waiting(load: Step, readers: dict[Datum, list[Step]]) -> dict[Datum, Flags]:
    """For each value that is computed lane by lane from a load, the lanes that do need it."""
    waiting = {result: np.ones(result.lanes, bool) for result in load.results}
    pending = list(waiting)
    while pending:
        datum = pending.pop()
        for step in readers[datum]:
            if not isinstance(step, Lanewise | Cast | Rewidth | JoinStep):
                continue
            read = np.any([_surely_read(step, r) for r in step.readers if r.datum is datum], axis=0)
            for result in step.results:
                lanes = _resized(waiting[datum] & read, result.lanes)
                if result not in waiting or (lanes & ~waiting[result]).any():
                    waiting[result] = lanes | waiting.get(result, lanes)
                    pending.append(result)
    return waiting


def _surely_read(step: Step, reader: Reader) -> Flags:
    """A register of a prefix mask that its count's range decides is folded as a constant one is."""
    read = reader.demanded()
    for prefix in filter(None, (operand.prefix for operand in step.operands)):
        on, off = prefix.decided(len(read))
        if isinstance(step, Lanewise) and step.is_else(reader):
            read &= ~on
        elif reader.datum.is_mask:  # Mask logic may be decided either way.
            read &= ~(on | off)
        else:
            read &= ~off
    return read


def _resized(flags: Flags, lanes: int) -> Flags:
    """For the same bytes as lanes of another width."""
    common = math.lcm(len(flags), lanes)
    return np.asarray(flags.repeat(common // len(flags)).reshape(lanes, -1).any(axis=1))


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
