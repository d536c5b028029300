"""Which loads each store of the source waits for, because one of its operands comes from them.

That wait is all that orders the two when no barrier does. So code that does without the operand,
as it may where the operand changes no bit, must not let the store overtake the load.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from planner.ir import Function, Op, Value
from planner.ir.joins import joins
from planner.targets.ascend.facts.aliasing import POINTERS
from planner.targets.ascend.read.vmi import is_planned, is_vmi


class Waits:
    """A set of loads is an integer, with a bit for each of `loads`."""

    def __init__(self, function: Function) -> None:
        ops = [op for op in function.walk() if not op.regions]
        accesses = [op for op in ops if is_vmi(op) and _takes_a_pointer(op)]
        self.loads = [op for op in accesses if op.results]
        self.stores = [op for op in accesses if not op.results]
        self._bit = {load: 1 << n for n, load in enumerate(self.loads)}
        self._sources: dict[Value, int] = defaultdict(int)
        merges = [(join.values, [edge.value for edge in join.edges]) for join in joins(function)]
        while True:
            for op in ops:
                self._flow(op.operands, op.results, self._bit.get(op, 0))
            gains = [self._flow(passed, values, 0) for values, passed in merges]
            if not any(gains):
                break

    def _flow(self, operands: Iterable[Value], results: Iterable[Value], own: int) -> bool:
        """Whether a result gained a load."""
        loads = own | self._behind(operands)
        gaining = [v for v in results if is_planned(v.type) and loads & ~self._sources[v]]
        for value in gaining:
            self._sources[value] |= loads
        return bool(gaining)

    def _behind(self, values: Iterable[Value]) -> int:
        loads = 0
        for value in values:
            loads |= self._sources.get(value, 0)
        return loads

    def awaited(self, store: Op, but: Iterable[Op] = ()) -> Iterator[Op]:
        loads = self._behind(store.operands) & ~sum(self._bit.get(op, 0) for op in set(but))
        while loads:
            last = loads.bit_length() - 1
            yield self.loads[last]
            loads ^= 1 << last


def _takes_a_pointer(op: Op) -> bool:
    return any(operand.type.name in POINTERS for operand in op.operands)
