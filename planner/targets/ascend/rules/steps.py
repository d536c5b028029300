"""What a rule is: a step that lists its variants, and decides nothing.

A step's *frame* is the layout that it works in. The planner tells each step of the layouts that its
neighbours use, the step answers with the frames that would meet them, and each frame has variants.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from planner.ir import Op
from planner.targets.ascend.facts.addresses import FAR_FETCHED, Doubt, Extent
from planner.targets.ascend.facts.data import Datum, kept
from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.trees import In, Node, Recipe, Ref, Registers
from planner.targets.ascend.layouts.constants import constant_mask
from planner.targets.ascend.layouts.lanes import (
    CACHED,
    UNDEFINED,
    Flags,
    Ints,
    Layout,
    Table,
    counting,
    dense,
    renumbered,
)
from planner.targets.ascend.layouts.prefixes import below


class Held(NamedTuple):
    """A value in a layout. With `zeros`, each lane is known to be zero-extended that many times."""

    datum: Datum
    layout: Layout
    zeros: int = 1


class Seed(NamedTuple):
    """A frame that a step offers unasked.

    Neighbours hear of one that `spreads`. Any `plain` layout converts to any other, whatever the
    price, and every step has a plain frame, which is why a legal kernel always has a plan.
    """

    frame: Layout
    spreads: bool = True
    plain: bool = False


class Stream(NamedTuple):
    """An unaligned stream that a loop carries, as an align and a pointer.

    The variant reads that state in slot `CARRIED`, and its recipe's last output is the next.
    `opening` makes it before the loop; `closing` has it in slot `CARRIED` afterwards.
    """

    opening: Recipe
    closing: Recipe


CARRIED = -1


@dataclass(frozen=True, slots=True)
class Variant:
    """`recipe.outputs` are the registers of `gives`, and its slots index `needs`."""

    lowering: str
    needs: Sequence[Held]
    gives: Sequence[Held]
    recipe: Recipe
    notes: tuple[str, ...] = ()
    stream: Stream | None = None


class Needs(list[Held]):
    """The forms that a variant reads, gathered as it is built."""

    def registers(self, held: Held) -> tuple[In, ...]:
        if held not in self:
            self.append(held)
        return inputs(self.index(held), len(held.layout))


@lru_cache(CACHED)
def inputs(slot: int, count: int) -> tuple[In, ...]:
    return tuple(In(slot, register) for register in range(count))


@lru_cache(CACHED)
def _patterns(layout: Layout, on: Table, exact: bool) -> tuple[Ref, ...]:
    rows = renumbered(layout, on).rows
    return tuple(constant_mask(row.clip(0) if exact else row, layout.width) for row in rows)


def occupancy(layout: Layout) -> tuple[Ref, ...]:
    """For each register, the mask of exactly the lanes that hold something."""
    return _patterns(layout, Table(np.ones(int(layout.rows.max()) + 1)), True)


class Reader:
    """A step's view of one operand: element `e` of a frame is the operand's lane `lanes[e]`."""

    def __init__(self, datum: Datum, lanes: Ints | None = None) -> None:
        self.datum = datum
        self.lanes = counting(datum.lanes).numbers if lanes is None else lanes
        same = lanes is None or lanes is counting(datum.lanes).numbers
        self.numbers = datum.classes if same else Table(datum.classes.numbers[self.lanes])
        self._wanted: Table | None = None

    def demand(self, wanted: Flags) -> None:
        self.datum.live[self.numbers.numbers[wanted]] = True
        self._wanted = kept(wanted)

    @property
    def active(self) -> Flags:
        """Of a mask: which elements may be on."""
        pattern = self.datum.pattern
        return np.ones(len(self.lanes), bool) if pattern is None else pattern[self.lanes]

    @cached_property
    def _inverse(self) -> Table | None:
        numbers = self.numbers.numbers
        inverse = np.full(self.datum.count, UNDEFINED)
        inverse[numbers] = np.arange(len(numbers))
        return Table(inverse) if (inverse >= 0).sum() == len(numbers) else None

    def frame_for(self, layout: Layout) -> Layout | None:
        """The frame that reads the operand in a layout, unless a lane would serve two elements."""
        return None if self._inverse is None else renumbered(layout, self._inverse).canonical[0]

    @cached_property
    def _pattern(self) -> Table:
        return Table(self.active)

    def read(
        self, frame: Layout, needs: Needs, *, exact: bool = False, zeros: int = 1
    ) -> list[Ref]:
        """A register for each row. An `exact` mask is off wherever the frame holds nothing."""
        datum = self.datum
        if datum.splat is not None:
            return [datum.splat.register] * len(frame)
        wanted = frame if self._wanted is None else renumbered(frame, self._wanted)
        if datum.pattern is not None:
            return list(_patterns(wanted, self._pattern, exact))
        if datum.prefix is not None:
            positions = renumbered(wanted, Table(self.lanes % datum.prefix.size)).rows
            return [below(datum.prefix.count, row, frame.width, exact) for row in positions]
        layout, rows = renumbered(frame, self.numbers).canonical
        registers = needs.registers(Held(datum, layout, zeros))
        found: list[Ref] = [isa.ZERO if row is None else registers[row] for row in rows]
        if not datum.is_mask:
            return found
        gates = occupancy(wanted) if exact else [isa.ALL] * len(frame)
        masks = zip(found, gates, wanted.occupied, strict=True)
        return [isa.both(m, gate, frame.width) if used else isa.NOTHING for m, gate, used in masks]


class Step:
    """By default, frames are layouts of the first result, and readers follow them.

    A step with `copies` may be taken in several variants at once. A `transparent` one can give any
    layout as cheaply as its operand could be converted. One that `moves` may leave a loop that does
    not change its operands; `depth` is how deep its scalars are defined.
    """

    copies = False
    transparent = False
    moves = True
    reads: Extent | None = None
    writes: Extent | None = None
    depth = 0

    def __init__(self, op: Op, results: Sequence[Datum], readers: Sequence[Reader]) -> None:
        self.op = op
        self.results = results
        self.readers = readers
        self.doubts: dict[str, Doubt] = {}
        """Why each lowering that is never offered is illegal."""

    @property
    def required(self) -> bool:
        return not self.results

    @property
    def operands(self) -> list[Datum]:
        return [reader.datum for reader in self.readers]

    def is_legal(self, lowering: str, doubt: Doubt | None) -> bool:
        if doubt is not None and doubt is not FAR_FETCHED:
            self.doubts.setdefault(lowering, doubt)
        return doubt is None

    def live(self) -> Flags:
        return self.results[0].live

    def demand(self) -> None:
        """Mark the operands' lanes that the results' live lanes depend on."""
        for reader in self.readers:
            reader.demand(self.live())

    def seeds(self) -> Iterable[Seed]:
        result = self.results[0]
        yield Seed(result.holding(dense(result.lanes, result.width)), plain=True)
        if result.count < result.lanes:
            yield Seed(dense(result.count, result.width), spreads=False)

    def frames(self, datum: Datum, layout: Layout) -> Iterator[Layout]:
        """The frames in which the step would give or read `datum` in `layout`."""
        if datum in self.results:
            yield layout
        for reader in self.readers:
            if reader.datum is datum and (frame := reader.frame_for(layout)):
                yield frame

    def variants(self, frame: Layout) -> Iterable[Variant]:
        raise NotImplementedError

    def variant(
        self,
        lowering: str,
        needs: Needs,
        layout: Layout,
        *outputs: Registers,
        zeros: int = 1,
        notes: tuple[str, ...] = (),
    ) -> Variant:
        """Gives each result in `layout`, whose rows may be in any order. Dead ones are dropped."""
        tidy, rows = layout.canonical
        kept_outputs = []
        for result, registers in zip(self.results, outputs, strict=True):
            used = result.living(tidy).occupied
            placed = dict(zip(rows, registers, strict=True))
            kept_outputs.append([placed[row] if used[row] else None for row in range(len(tidy))])
        gives = [Held(result, tidy, zeros) for result in self.results]
        return Variant(lowering, needs, gives, Recipe(kept_outputs), notes)


def effect(
    lowering: str, needs: Needs, nodes: Iterable[Node], notes: tuple[str, ...] = ()
) -> Variant:
    return Variant(lowering, needs, (), Recipe((), nodes), notes)
