"""What a rule is. It turns one VMI op into steps, which list their lowerings and decide nothing.

Here is a whole rule, for an absolute value of f32:

    class Absolute(Step):
        def lowerings(self, frame):
            needs = Needs()
            operand = self.readers[0].read(frame, needs)
            result = [isa.op("vabs", "f32", "vm>v", register, isa.ALL) for register in operand]
            yield self.lowering("lane-wise", needs, frame, result)

    def absolute(program, vmi):
        source = program[vmi.inputs[0]]
        result = program.vector("f32", source.classes)
        return program.add(Absolute(program.op, [result], [Reader(source, result.first)]))

    RULES = {"abs": absolute}

A `Datum` is a vector or a mask, with what is known of its lanes. A *step* is one op, or a part of
one, and has a `Reader` for each operand. A *frame* is the layout that the step works in.

For 128 lanes, this step is first asked for its lowerings in `contiguous`. If a neighbour can use
`deinterleaved = 2`, it is asked again. Each time, `read` gives two registers and notes in `needs`
that the operand must be in that layout, and the lowering is two `vabs`. Conversions, hoisting and
the mask are added for it, and the solver chooses.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from planner.ir import Op
from planner.targets.ascend.facts.addresses import FAR_FETCHED, Extent, Obstacle
from planner.targets.ascend.facts.data import Datum, kept
from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.pointers import Origin
from planner.targets.ascend.hardware.trees import In, OpNode, Recipe, Ref, Registers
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
    """A value in a layout.

    `zeros` of 2 or 4 says that each element is zero-extended to that many lanes, as an UNPK load
    leaves it. Widening it then takes no instruction.
    """

    datum: Datum
    layout: Layout
    zeros: int = 1


class Seed(NamedTuple):
    """A frame that a step is lowered in, whatever its neighbours do.

    If it `spreads`, the steps that share a value with this one try the matching frames too.

    A conversion is offered between any two `plain` layouts of a value, however dear it is. Every
    step has a plain frame, which is why a legal kernel always has a plan.
    """

    frame: Layout
    spreads: bool = True
    plain: bool = False


class Stream(NamedTuple):
    """An unaligned stream that a loop carries, as an align and a pointer.

    The lowering reads that state in slot `CARRIED`, and its recipe's last output is the next.
    `opening` makes it before the loop; `closing` has it in slot `CARRIED` afterwards.
    """

    opening: Recipe
    closing: Recipe


CARRIED = -1
"""The slot of a carried stream's state. Every other slot is an index into a lowering's `needs`."""


class Lowering(NamedTuple):
    """One legal way to do a step: from operands in some layouts to results in some layouts.

    `recipe.outputs` are the registers of `gives`, and its slots index `needs`. `notes` are for the
    user, if it is chosen.
    """

    name: str
    needs: Sequence[Held]
    gives: Sequence[Held]
    recipe: Recipe
    notes: tuple[str, ...] = ()
    stream: Stream | None = None


class Needs(list[Held]):
    """The forms that a lowering reads, gathered as it is built."""

    def registers(self, held: Held) -> tuple[In, ...]:
        if held not in self:
            self.append(held)
        return inputs(self.index(held), len(held.layout))


@lru_cache(CACHED)
def inputs(slot: int, count: int) -> tuple[In, ...]:
    return tuple(In(slot, register) for register in range(count))


@lru_cache(CACHED)
def _patterns(layout: Layout, on: Table, exact: bool) -> tuple[Ref, ...]:
    """Constant masks. A lane that holds nothing is off if `exact`, and else may be either."""
    rows = renumbered(layout, on).rows
    return tuple(constant_mask(row.clip(0) if exact else row, layout.width) for row in rows)


@lru_cache(CACHED)
def occupancy(layout: Layout) -> tuple[Ref, ...]:
    """For each register, the mask of exactly the lanes that hold something."""
    return _patterns(layout, Table(np.ones(int(layout.rows.max()) + 1)), True)


@lru_cache(CACHED)
def _inverse(table: Table, count: int) -> Table | None:
    """None if some number is there twice."""
    numbers, inverse = table.numbers, np.full(count, UNDEFINED)
    inverse[numbers] = np.arange(len(numbers))
    return Table(inverse) if (inverse >= 0).sum() == len(numbers) else None


class Reader:
    """A step's view of one operand: element `e` of a frame is the operand's lane `lanes[e]`.

    With the lanes `3 2 1 0`, a register whose frame is `0 1 2 3` is read from one that holds the
    operand's `3 2 1 0`. A splat or a generated mask is built on the spot, and needs no layout.
    """

    def __init__(self, datum: Datum, lanes: Ints | None = None) -> None:
        self.datum = datum
        self.lanes = counting(datum.lanes).numbers if lanes is None else lanes
        is_in_order = self.lanes is counting(datum.lanes).numbers
        self.numbers = datum.classes if is_in_order else Table(datum.classes.numbers[self.lanes])
        """For each element of a frame, the class of the operand's lanes that it reads."""
        self._wanted: Table | None = None

    def demand(self, wanted: Flags) -> None:
        self.datum.live[self.numbers.numbers[wanted]] = True
        self._wanted = kept(wanted)

    def demanded(self) -> Flags:
        """The operand's lanes that this reader needs. For use after the analysis."""
        needed = np.zeros(self.datum.count, bool)
        wanted = slice(None) if self._wanted is None else self._wanted.numbers != UNDEFINED
        needed[self.numbers.numbers[wanted]] = True
        return needed[self.datum.classes.numbers]

    @property
    def active(self) -> Flags:
        """Of a mask: which elements may be on."""
        pattern = self.datum.pattern
        return np.ones(len(self.lanes), bool) if pattern is None else pattern[self.lanes]

    def frame_for(self, layout: Layout) -> Layout | None:
        """The frame that reads the operand in a layout, unless a lane would serve two elements."""
        inverse = _inverse(self.numbers, self.datum.count)
        return None if inverse is None else renumbered(layout, inverse).canonical[0]

    def kind(self) -> Hashable:
        """All that `read` goes by, but for which datum it is. For use after the analysis."""
        datum = self.datum
        pattern = None if datum.pattern is None else self._pattern
        prefix = None if datum.prefix is None else (datum.prefix, Table(self.lanes))
        return self.numbers, self._wanted, datum.is_mask, datum.splat, pattern, prefix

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
    """One op, or one part of an op, to be lowered. `readers` are its views of its operands.

    A subclass writes `lowerings`. The other methods suit a step whose frame is its result's layout,
    and whose every result lane comes from the same lane of each reader. They are called in order:

        demand      which lanes of the operands are read?
        seeds       which frames are always worth a try?
        frames      which would suit a neighbour's layout?
        lowerings   what are the legal ways to work in one frame?
    """

    may_repeat = False
    """Whether a plan may take several of its lowerings, as when it loads the same bytes twice."""
    reuses_load = False
    """Whether it is a load whose one operand, if any, is an earlier load of the same bytes."""
    gives_any_layout = False
    """Whether it builds any layout directly, as a constant does, and so needs no conversion."""
    may_hoist = True
    """Whether it may leave a loop that does not change its operands."""
    goes_by_table = False
    """Whether its lowerings depend on the cost table, so that no other proposal may share them."""
    origin: Origin | None = None
    """The address that its recipes leave open."""
    reads: Extent | None = None
    writes: Extent | None = None
    overwrites: tuple[Op, ...] = ()
    """The loads that this store waits for, and whose other lanes it may write over."""

    def __init__(self, op: Op, results: Sequence[Datum], readers: Sequence[Reader]) -> None:
        self.op = op
        self.results = results
        self.readers = readers
        self.operands = [reader.datum for reader in readers]
        self.depth = max((reader.datum.generated_depth for reader in readers), default=0)
        """How many blocks deep its scalar operands are defined. It cannot move further out."""
        self.obstacles: list[tuple[str, Obstacle]] = []
        """Each reason that was found against a lowering, with the lowering's name."""

    @property
    def required(self) -> bool:
        """Whether it is there for its effect, and so runs though nothing reads it."""
        return not self.results

    @cached_property
    def data(self) -> tuple[Datum, ...]:
        """Its results, then its operands. For use after the analysis."""
        return *self.results, *self.operands

    def is_legal(self, name: str, obstacle: Obstacle | None) -> bool:
        if obstacle is not None and obstacle is not FAR_FETCHED:
            self.obstacles.append((name, obstacle))
        return obstacle is None

    def gives_reduction(self) -> bool:
        """See `Datum.reduced`. By default a step may pass an operand's registers on as they are."""
        return any(operand.reduced for operand in self.operands)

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

    def kind(self) -> Hashable:
        """All that `seeds`, `frames` and `lowerings` go by; None if their answers are its own.

        Its readers, the types and classes of its data, and its results' live lanes go without
        saying. Of all the steps of one kind, only the first is asked.
        """
        return None

    def lowerings(self, frame: Layout) -> Iterable[Lowering]:
        raise NotImplementedError

    def lowering(
        self,
        name: str,
        needs: Needs,
        layout: Layout,
        *outputs: Registers,
        zeros: int = 1,
        notes: tuple[str, ...] = (),
    ) -> Lowering:
        """Gives each result in `layout`, whose rows may be in any order. Dead ones are dropped."""
        tidy, rows = layout.canonical
        kept_outputs = []
        for result, registers in zip(self.results, outputs, strict=True):
            used = result.living(tidy).occupied
            placed = dict(zip(rows, registers, strict=True))
            kept_outputs.append([placed[row] if used[row] else None for row in range(len(tidy))])
        gives = [Held(result, tidy, zeros) for result in self.results]
        return Lowering(name, needs, gives, Recipe(kept_outputs), notes)


def effect(
    name: str, needs: Needs, nodes: Iterable[OpNode], notes: tuple[str, ...] = ()
) -> Lowering:
    return Lowering(name, needs, (), Recipe((), nodes), notes)
