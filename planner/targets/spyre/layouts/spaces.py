"""Loop nests, which pointwise ops, broadcasts and reductions all are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from planner.ir import Value
from planner.targets.spyre.layouts.geometry import sparse
from planner.targets.spyre.layouts.names import Layout
from planner.targets.spyre.shapes import extents


class Access(NamedTuple):
    """The loop that each dimension of a value follows; None where it follows none."""

    value: Value
    loops: tuple[int | None, ...]

    def dim(self, loop: int | None) -> int | None:
        return None if loop is None or loop not in self.loops else self.loops.index(loop)

    def layout(self, loop: int | None, arrangement: str) -> Layout:
        """With the stick along `loop`. A value that does not vary along it is sparse."""
        dim = self.dim(loop)
        return sparse(self.value) if dim is None else Layout(arrangement, dim)


@dataclass(frozen=True)
class Space:
    """A loop nest, and how each value is walked in it. The row sums of x[4, 64] are

        Space((4, 64), (Access(x, (0, 1)),), (Access(sums, (0,)),), reduced=(1,))

    The op looks at positions along the `ordered` loops. `sticks` limits where the stick may run.
    """

    extents: tuple[int, ...]
    operands: tuple[Access, ...]
    results: tuple[Access, ...]
    reduced: tuple[int, ...] = ()
    ordered: tuple[int, ...] = ()
    sticks: tuple[int, ...] | None = None

    def varying(self, loop: int | None) -> list[Access]:
        return [a for a in (*self.results, *self.operands) if loop is not None and loop in a.loops]

    @property
    def loops(self) -> tuple[int, ...]:
        return tuple(range(len(self.extents)))

    @property
    def stick_loops(self) -> list[int]:
        loops = reversed(self.loops) if self.sticks is None else self.sticks
        return [loop for loop in loops if self.extents[loop] > 1 and self.varying(loop)]


def aligned(value: Value, rank: int) -> Access:
    """NumPy's broadcasting: dimensions line up from the right."""
    shape = extents(value)
    first = rank - len(shape)
    return Access(value, tuple(first + d if n > 1 else None for d, n in enumerate(shape)))


def broadcasting(operands: Sequence[Value], result: Value) -> Space:
    shape = extents(result)
    accesses = tuple(aligned(operand, len(shape)) for operand in operands)
    return Space(shape, accesses, (aligned(result, len(shape)),))
