"""Where an unaligned stream may stand, and when a loop can carry it from trip to trip."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from planner.ir import Function, Op, Value
from planner.ir.dialects import scf
from planner.ir.types import I1
from planner.targets.ascend.facts.addresses import Obstacle
from planner.targets.ascend.facts.places import SCOPES, Place
from planner.targets.ascend.hardware.machine import pointer_type
from planner.targets.ascend.hardware.scalars import free_op
from planner.targets.ascend.hardware.trees import Const, Ref
from planner.targets.ascend.rules.access import Access
from planner.targets.ascend.rules.program import VectorProgram


class Streaming(NamedTuple):
    """`start` is the address on a loop's first trip, if each trip starts where the last ended."""

    obstacle: Obstacle | None = None
    start: Ref | None = None


def misplaced_stream(program: VectorProgram, place: Place) -> Obstacle | None:
    """PTOAS follows a stream's state through an `scf.for`, but through no region inside one."""
    owners = list(place.enclosing())
    if owners and scf.For.of(owners[0]):
        return None
    if any(map(scf.For.of, owners)):
        return Obstacle(f"PTOAS refuses a stream inside {owners[0].name} inside a loop")
    if place.function in program.inlined_into_loops:
        return Obstacle("PTOAS refuses a stream inside a call that is inlined into a loop")
    return None


def misplaced_squeeze(program: VectorProgram, operands: Sequence[Value]) -> Obstacle | None:
    """What keeps a `vsqz` of these operands, and the `vstur` that it counts for, from here."""
    if not any(op.name in SCOPES for op in program.place.enclosing()):
        return Obstacle("the register that counts for vstur can be cleared only inside a vecscope")
    loop = program.place.loop
    if loop is not None and not _varies(program.function, operands, loop):
        return Obstacle("PTOAS would move a vsqz that no trip changes away from its vstur")
    return misplaced_stream(program, program.place)


def _varies(function: Function, values: Sequence[Value], loop: Op) -> bool:
    """Whether one of the values is computed from the loop's counter or from what it carries."""
    inside = set(loop.walk())
    pending, seen = list(values), set(values)
    while pending:
        value = pending.pop()
        op = function.producer.get(value)
        if op is None and function.owner[function.block_of[value]] is loop:
            return True
        if op is not None and op in inside:
            operands = {operand for inner in op.walk() for operand in inner.operands} - seen
            seen |= operands
            pending += operands
    return False


def streaming(program: VectorProgram, access: Access) -> Streaming:
    place = program.place
    loop = scf.For.of(place.loop)
    if (obstacle := misplaced_stream(program, place)) or loop is None:
        return Streaming(obstacle)
    may_open_outside = place.outer is not None and not misplaced_stream(program, place.outer)
    if not may_open_outside or not _runs_on(program, access, loop):
        return Streaming()
    start = program.on_first_trip(access.address.pointer(), loop)
    if start is not None and not program.addresses.trips(loop.op):
        # Opening a stream reads memory, which a loop that never runs must not make fault.
        lower, upper = program.scalar(loop.lower), program.scalar(loop.upper)
        type_ = pointer_type(access.address.element)
        less = "ult" if loop.is_unsigned else "slt"
        runs = free_op("arith.cmpi", I1, lower, upper, predicate=less)
        origin = free_op("pto.castptr", type_, Const(0, "i64"))
        start = free_op("arith.select", type_, runs, start, origin)
    return Streaming(start=start)


def _runs_on(program: VectorProgram, access: Access, loop: scf.For) -> bool:
    """Whether each trip starts where the last one ended."""
    trip = program.addresses.counters[loop.op]
    if not access.is_one_run or not trip.symbols:
        return False
    address = access.address
    first = address.fact - trip * (len(access.columns.numbers) * address.size)
    return program.addresses.fixed_in(loop.op).issuperset(first.symbols)
