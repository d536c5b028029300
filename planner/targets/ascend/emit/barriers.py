"""Keeps a store from overtaking the loads that the source's store waited for.

In the source, one store waits for all of a vector. Emitted, each register has a store of its own,
which waits only for the loads that its lanes come from, and may overwrite what the others read.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from planner.ir import Op, Value
from planner.targets.ascend.hardware.machine import file_of

_LOADS = ("pto.vld", "pto.vsldb", "pto.vgather")
_STORES = ("pto.vst", "pto.vsstb", "pto.vscatter")


def first_to_overtake(
    code: Sequence[Op], earlier: Sequence[Op], producers: Mapping[Value, Op]
) -> int | None:
    """The position of a store in `code` that does not wait for some load among `earlier`."""
    loads = {op for op in earlier if op.name.startswith(_LOADS)}
    for position, op in enumerate(code):
        if op.name.startswith(_STORES) and not loads <= _awaited(op, producers):
            return position
    return None


def _awaited(store: Op, producers: Mapping[Value, Op]) -> set[Op]:
    awaited, pending = set(), [store]
    while pending:
        for value in pending.pop().operands:
            is_register = file_of(value.type) or value.type.name == "!pto.align"
            if is_register and (op := producers.get(value)) and op not in awaited:
                awaited.add(op)
                pending.append(op)
    return awaited
