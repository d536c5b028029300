"""Which pointer arguments are taken to be different buffers."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, combinations

from planner.algebra.integers import Integer, Symbol
from planner.analysis.scalars import Scalars
from planner.ir import Function, Kernel
from planner.ir.calls import callers_first

POINTERS = ("!pto.ptr", "memref", "!pto.tile_buf")


class Buffers:
    """Two arguments of a public function are apart, if they are at each call that the module makes.

    A pointer belongs to an argument while its address is that argument's plus an offset. One that
    a select, a branch or a loop may have taken from several belongs to none, and may be anywhere.
    """

    def __init__(self, kernel: Kernel, functions: Sequence[Function], facts: Scalars) -> None:
        self._starts: set[Symbol] = set()
        self._apart: set[frozenset[Symbol]] = set()
        for function, calls in callers_first(kernel, functions):
            if calls is None or not function.public or function in facts.called_indirectly:
                continue
            starts = {
                position: symbol
                for position, argument in enumerate(function.arguments)
                if argument.type.name in POINTERS
                for symbol in facts[argument].symbols
            }
            self._starts.update(starts.values())
            for a, b in combinations(starts, 2):
                passed = ((facts[call.operands[a]], facts[call.operands[b]]) for call in calls)
                if all(self.are_apart(*pair) for pair in passed):
                    self._apart.add(frozenset((starts[a], starts[b])))

    def are_apart(self, a: Integer, b: Integer) -> bool:
        return frozenset((self.start_of(a), self.start_of(b))) in self._apart

    def start_of(self, address: Integer) -> Symbol | None:
        """The argument that it belongs to."""
        starts = self._starts.intersection(chain.from_iterable(address.terms))
        return starts.pop() if len(starts) == 1 else None
