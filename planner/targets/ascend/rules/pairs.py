"""Two adjacent accesses beside an interleave are one access of twice the length.

    %a = vload %p[0]                        %low, %high = vintlv %even, %odd
    %b = vload %p[64]                       vstore %low, %p[0]
    %even, %odd = vdintlv %a, %b            vstore %high, %p[64]

The long access may still be done as the two short ones, and now as `vldsx2` or `vstsx2` too. Its
halves must have no other reader: those would be loaded twice, or be interleaved anyway.
"""

from __future__ import annotations

from collections.abc import Sequence

from planner.ir import Op, Value
from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.facts.places import is_opaque
from planner.targets.ascend.read.vmi import Vmi, decode, element_of, is_vmi, lanes_of
from planner.targets.ascend.rules import moves, stores
from planner.targets.ascend.rules.access import access_of
from planner.targets.ascend.rules.loads import loaded
from planner.targets.ascend.rules.program import VectorProgram
from planner.targets.ascend.rules.steps import Step


def _decoded(op: Op | None, kind: str) -> Vmi | None:
    vmi = decode(op) if op is not None and is_vmi(op) else None
    return vmi if vmi is not None and vmi.kind == kind else None


def _only_user(program: VectorProgram, value: Value) -> Op | None:
    users = program.function.users.get(value, ())
    return users[0] if len(users) == 1 else None


def _are_adjacent(program: VectorProgram, first: Vmi, second: Vmi, half: Datum) -> bool:
    """Whether both are whole, and the second starts where the first ends."""
    starts = []
    for access in (first, second):
        assert access.pointer is not None and access.offset is not None
        if program.mask(access.mask) is not None:
            return False
        starts.append(program.addresses.unwrapped(access.pointer, access.offset))
    return (starts[1] - starts[0]).constant == half.lanes * half.width


def _is_fresh_load(program: VectorProgram, value: Value) -> bool:
    """Whether it is loaded here, memory still has it, and no layout is written or pinned for it."""
    datum = program[value]
    return datum.place is program.place and any(
        datum in load.results for load in program.recent_loads
    )


def _deinterleave(program: VectorProgram, vmi: Vmi) -> Sequence[Datum]:
    low, high = vmi.inputs
    if all(_only_user(program, v) and _is_fresh_load(program, v) for v in vmi.inputs):
        first, second = (_decoded(program.function.producer[v], "load") for v in vmi.inputs)
        if first and second and _are_adjacent(program, first, second, program[high]):
            whole = loaded(program, first, 2 * lanes_of(low), element_of(low).name)
            return moves.dealt(program, whole, 2)
    return moves.interleave(program, vmi)


def _last_step(program: VectorProgram, op: Op) -> Step | None:
    return next((step for step in reversed(program.steps) if step.op is op), None)


def _can_wait(program: VectorProgram, store: Step) -> bool:
    """Whether an earlier store may be put off until the current op."""
    ops = program.place.block.ops
    if program.place_of[store] is not program.place or store.writes is None:
        return False
    between = ops[ops.index(store.op) : ops.index(program.op)]
    if any(op.regions or is_opaque(op) for op in between):
        return False
    later = program.steps[program.steps.index(store) + 1 :]
    touched = filter(None, (extent for step in later for extent in (step.reads, step.writes)))
    return not any(program.addresses.may_overlap(store.writes, extent) for extent in touched)


def _joint_store(program: VectorProgram, vmi: Vmi) -> bool:
    """At the later of two stores, puts one step in place of both."""
    weave = _decoded(program.function.producer.get(vmi.inputs[0]), "interleave")
    if weave is None:
        return False
    users = (_only_user(program, half) for half in weave.op.results)
    first, second = (_decoded(user, "store") for user in users)
    if first is None or second is None:
        return False
    earlier = _last_step(program, first.op if second.op is vmi.op else second.op)
    merge, halves = _last_step(program, weave.op), [program[half] for half in weave.op.results]
    is_free = merge is not None and list(merge.results) == halves  # No layout is asked of them.
    if earlier is None or not is_free or not _can_wait(program, earlier):
        return False
    if not _are_adjacent(program, first, second, halves[0]):
        return False
    program.steps.remove(earlier)
    whole = moves.woven(program, [program[value] for value in weave.inputs])
    access = access_of(program, first, whole.lanes, whole.lanes)
    program.add(stores.Store(program, whole, None, access))
    return True


def _store(program: VectorProgram, vmi: Vmi) -> Sequence[Datum]:
    return () if _joint_store(program, vmi) else stores.store(program, vmi)


RULES = {"deinterleave": _deinterleave, "store": _store}
