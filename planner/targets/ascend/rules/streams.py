"""Where an unaligned stream may stand, and when a loop can carry it from trip to trip."""

from __future__ import annotations

from typing import NamedTuple

from planner.targets.ascend.facts.addresses import Doubt
from planner.targets.ascend.hardware.code import Const, Ref
from planner.targets.ascend.hardware.machine import BLOCK_BYTES
from planner.targets.ascend.hardware.pointers import pointer_type
from planner.targets.ascend.hardware.scalars import free_op
from planner.targets.ascend.rules.access import Access
from planner.targets.ascend.rules.program import Program


class Streaming(NamedTuple):
    """`start` is the address on a loop's first trip, if each trip starts where the last ended."""

    doubt: Doubt | None = None
    start: Ref | None = None


def misplaced_stream(program: Program, levels_out: int = 0) -> Doubt | None:
    owners = [owner.name for owner in program.enclosing()][levels_out:]
    if "scf.for" in owners and owners[0] != "scf.for":
        return Doubt(f"PTOAS refuses a stream inside {owners[0]} inside a loop")
    return None


def streaming(program: Program, access: Access) -> Streaming:
    loop = program.place.loop
    if (doubt := misplaced_stream(program)) or loop is None or loop.name != "scf.for":
        return Streaming(doubt)
    address, count = access.address, len(access.columns.numbers)
    if (
        program.place.outer is None
        or misplaced_stream(program, 1)
        or address.fact.is_multiple_of(BLOCK_BYTES)
    ):
        return Streaming()
    trip = program.addresses.counters[loop]
    first = address.fact - trip * (count * address.size)
    if (
        not access.is_one_run
        or not trip.symbols
        or any(s.serial >= trip.symbols[0].serial for s in first.symbols)
    ):
        return Streaming()
    start = program.on_first_trip(address.pointer(), loop)
    if start is not None and not program.addresses.trips(loop):
        # Opening a stream reads memory, which a loop that never runs must not make fault.
        low, high = (program.scalar(bound) for bound in loop.operands[:2])
        type_ = pointer_type(address.element)
        runs = free_op(f"arith.cmpi slt, {{0}}, {{1}} : {loop.operands[0].type}", "i1", low, high)
        origin = free_op(f"pto.castptr {{0}} : i64 -> {type_}", type_, Const("0", "i64"))
        start = free_op(f"arith.select {{0}}, {{1}}, {{2}} : {type_}", type_, runs, start, origin)
    return Streaming(start=start)
