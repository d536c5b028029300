"""Values that take one layout on several edges: carried values, branch results and signatures."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from planner.ir import Op, Type, Value
from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.hardware.machine import WIDTHS, predicate, vreg
from planner.targets.ascend.hardware.trees import Recipe, Ref
from planner.targets.ascend.layouts.lanes import Layout, deinterleavings, dense
from planner.targets.ascend.layouts.names import VMI_NAMES, Named
from planner.targets.ascend.rules.steps import Held, Lowering, Needs, Reader, Seed, Step


class Passage(NamedTuple):
    """How a value crosses: the row of the layout in each position, and the type of all."""

    rows: tuple[int, ...]
    type: Type
    name: Named | None


class Copy(Step):
    """The same value under a new name, in one layout of its own: `only`, or one it is asked for."""

    may_hoist = False

    def __init__(
        self,
        op: Op,
        result: Datum,
        source: Datum,
        only: Layout | None = None,
        also: Sequence[Layout] = (),
    ) -> None:
        super().__init__(op, [result], [Reader(source, result.first)])
        self._only, self._also = only, also

    def seeds(self) -> Iterator[Seed]:
        if self._only is None:
            yield from super().seeds()
            yield from (Seed(layout, plain=True) for layout in self._also)
        else:
            yield Seed(self._only, plain=True)

    def frames(self, datum: Datum, layout: Layout) -> Iterator[Layout]:
        if self._only is None:
            yield from super().frames(datum, layout)

    def lowerings(self, frame: Layout) -> Iterator[Lowering]:
        needs = Needs()
        yield self.lowering("same registers", needs, frame, self.readers[0].read(frame, needs))


class EdgeStep(Copy):
    """What one op passes to a join, in whichever layout the join takes."""

    gives_any_layout = True

    def seeds(self) -> Iterator[Seed]:
        return iter(())


class Export(Step):
    """`unpack`: the source's own names for a value's registers."""

    may_hoist = False

    def __init__(self, op: Op, source: Datum, layout: Layout) -> None:
        super().__init__(op, [], [Reader(source)])
        self._layout = layout

    def demand(self) -> None:
        self.readers[0].demand(np.ones(self.operands[0].lanes, bool))

    def seeds(self) -> Iterator[Seed]:
        yield Seed(self._layout, plain=True)

    def frames(self, datum: Datum, layout: Layout) -> Iterator[Layout]:
        return iter(())

    def lowerings(self, frame: Layout) -> Iterator[Lowering]:
        needs = Needs()
        yield Lowering("same registers", needs, (), Recipe([self.readers[0].read(frame, needs)]))


class Import(Step):
    """`pack`: a value whose registers the source supplies."""

    may_hoist = False

    def __init__(self, op: Op, result: Datum, layout: Layout, registers: Sequence[Ref]) -> None:
        super().__init__(op, [result], [])
        self._layout, self._registers = layout, registers

    def seeds(self) -> Iterator[Seed]:
        yield Seed(self._layout, plain=True)

    def frames(self, datum: Datum, layout: Layout) -> Iterator[Layout]:
        return iter(())

    def lowerings(self, frame: Layout) -> Iterator[Lowering]:
        yield self.lowering("same registers", Needs(), frame, self._registers)


class JoinStep(Step):
    """An `ir.joins.Join` or a place in a signature, as a step with one layout for all it touches.

    A carried value has two `edges`, the initial value and the yielded one, and two `results`, the
    block's argument and the loop's result. Both lists grow as the kernel is read.

    `names` are the layouts that it may take, where it must have a name; else it may take any.
    """

    may_hoist = False
    results: list[Datum]

    def __init__(
        self, op: Op, like: Value, element: str | None, width: int, names: Sequence[Named] | None
    ) -> None:
        super().__init__(op, [], [])
        self.like, self.edges = like, self.operands
        self.element, self.width, self._lanes = element, width, like.type.size or 0
        self.passages: dict[Layout, Passage] = {}
        self._named = names is not None
        self._asked: list[Layout] = []
        # A mask whose layout is left to us may also cross at another width.
        widths = (width, *WIDTHS) if element is None and names is VMI_NAMES else (width,)
        for name in names or ():
            for lane_width in widths:
                layout, rows = name.layout(self._lanes, lane_width, element is None).canonical
                passage = Passage(tuple(row or 0 for row in rows), self._type(layout), name)
                self.passages.setdefault(layout, passage)

    def offer(self, names: Iterable[Named]) -> None:
        """Layouts that the user asks for."""
        self._asked += [name.layout(self._lanes, self.width).canonical[0] for name in names]

    def _type(self, layout: Layout) -> Type:
        return predicate(layout.width) if self.element is None else vreg(self.element)

    @property
    def required(self) -> bool:
        return True

    def demand(self) -> None:
        """Its edges were made with every lane live, because they may come later in the kernel."""

    def seeds(self) -> Iterator[Seed]:
        yield Seed(next(iter(self.passages), None) or dense(self._lanes, self.width), plain=True)
        for layout in (*self._asked, *deinterleavings(self._lanes, self.width)):
            if layout in self.passages or not self._named:
                yield Seed(layout, plain=layout in self._asked)

    def frames(self, datum: Datum, layout: Layout) -> Iterator[Layout]:
        if len(layout.elements) == self._lanes and (layout in self.passages or not self._named):
            yield layout

    def lowerings(self, frame: Layout) -> Iterator[Lowering]:
        self.passages.setdefault(frame, Passage(tuple(range(len(frame))), self._type(frame), None))
        needs, gives = ([Held(d, frame) for d in side] for side in (self.edges, self.results))
        yield Lowering("one layout on every edge", needs, gives, Recipe(()))
