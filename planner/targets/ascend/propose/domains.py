"""Which layouts each value is offered: those that some step, near or far, can give or use.

Steps seed a few layouts, and each spreads through the steps around it, changing as it passes a cast
or a view, until nothing is new. That keeps the choices few, and finds layouts that have no name.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from planner.ir import Op
from planner.targets.ascend.facts.addresses import Obstacle
from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.layouts.lanes import Layout, registers_for, slotted
from planner.targets.ascend.layouts.names import VMI_NAMES, named_layout
from planner.targets.ascend.propose.awkward import (
    MOST_REGISTERS,
    is_awkward,
    named_layouts,
    needs_selections,
)
from planner.targets.ascend.propose.kinds import Template, kinds_of
from planner.targets.ascend.rules.steps import Seed, Step

# How many layouts of one value its neighbours hear of. A long chain of casts or interleaves would
# go on inventing them. Of 87 runtime kernels of PTOAS, 5 makes two dearer, and 20 none cheaper.
_MOST_SPREADING = 10
# With one element to a register, more elements than this would not fit A5's register file.
_MOST_SLOTS = 32
# Up to this many lanes, an instruction for each may still beat one stream, gather or scatter.
_FEW_LANES = 4
_DEALINGS = [name for name in VMI_NAMES if name.stride == 1 and not name.slots]  # Contiguous first.


class Domains:
    """Asks each step for its `lowerings` in each frame that may be of use.

    For `store(convert(load))` from 128 f16 to f32: the load seeds `contiguous`. The cast hears of
    it, and in that frame gives `deinterleaved = 2`. The store hears of that, and finds INTLV.

    `plain` has the layouts of each value between which a conversion must exist.
    `chances` has the named layouts of each awkward value, which are tried though no step asks.
    """

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = _living(steps)
        self.kinds = kinds_of(self.steps)
        self.producer = {result: step for step in self.steps for result in step.results}
        self.readers: dict[Datum, list[Step]] = defaultdict(list)
        self._neighbours: dict[Datum, list[tuple[Step, int]]] = defaultdict(list)
        """The producer and then the readers, each with the datum's position in its `data`."""
        self._builders = {d: step for d, step in self.producer.items() if step.gives_any_layout}
        for datum, step in self.producer.items():
            self._neighbours[datum].append((step, step.data.index(datum)))
        for step in self.steps:
            for operand in step.operands:
                self.readers[operand].append(step)
                self._neighbours[operand].append((step, step.data.index(operand)))
        self.lowerings: dict[Step, dict[Layout, Sequence[Template]]] = {s: {} for s in self.steps}
        self.plain: dict[Datum, set[Layout]] = defaultdict(set)
        self._spread: dict[Datum, set[Layout]] = defaultdict(set)
        self._seen: dict[Step, set[Seed]] = {step: set() for step in self.steps}
        self._pending: deque[tuple[Step, Seed]] = deque()
        for plain in (True, False):
            for step, kind in self.kinds.items():
                self._offer(step, [seed for seed in kind.seeds(step) if seed.plain == plain])
            self._visit_pending()
        for datum in self.producer:
            for layout in (*_sparing_registers(datum), *_singles(datum)):
                self._tell_neighbours(datum, layout)
        self._visit_pending()
        self.chances = {d: named_layouts(d) for d in self.producer if self._is_awkward(d)}
        self._take_chances()
        self._load_as_read()

    def obstacles(self) -> Iterator[tuple[Op, str, Obstacle]]:
        """The first that was found to each lowering that a step offers in no frame."""
        for step in self.steps:
            if step.obstacles:
                settled = {each.name for group in self.lowerings[step].values() for each in group}
                for name, obstacle in step.obstacles:
                    if name not in settled:
                        settled.add(name)
                        yield (
                            step.op,
                            name,
                            obstacle.naming(step.origin.name) if step.origin else obstacle,
                        )

    def _offer(self, step: Step, seeds: Sequence[Seed]) -> None:
        seen = self._seen[step]
        for seed in seeds:
            if seed not in seen:
                seen.add(seed)
                self._pending.append((step, seed))

    def _visit_pending(self) -> None:
        while self._pending:
            self._visit(*self._pending.popleft())

    def _visit(self, step: Step, seed: Seed) -> None:
        frame, spreads, plain = seed
        known, data = self.lowerings[step], step.data
        if frame not in known:
            known[frame] = self.kinds[step].lowerings(step, frame)
        for lowering in known[frame]:
            for position, layout, _ in lowering.gives + lowering.needs:
                datum = data[position]
                if plain:
                    self.plain[datum].add(layout)
                if not spreads or layout in self._spread[datum]:
                    continue
                if _is_worth_spreading(datum, layout) or (plain and not layout.repeats):
                    self._tell_neighbours(datum, layout)
            for position, layout, _ in lowering.needs:
                if (builder := self._builders.get(data[position])) and len(layout):
                    self._offer(builder, [Seed(layout, spreads, plain)])

    def _tell_neighbours(self, datum: Datum, layout: Layout) -> None:
        spread = self._spread[datum]
        if len(spread) < _MOST_SPREADING and datum.is_all_in(layout):
            spread.add(layout)
            for step, position in self._neighbours[datum]:
                self._offer(step, self.kinds[step].frames(step, position, layout))

    def _is_awkward(self, datum: Datum) -> bool:
        # A load's result, and what a store writes, come first in their data.
        steps = (step for step, position in self._neighbours[datum] if position == 0)
        accesses = (self.lowerings[step] for step in steps if step.reads or step.writes)
        return is_awkward(datum, self.plain[datum], accesses)

    def _take_chances(self) -> None:
        for datum, layouts in self.chances.items():
            if needs_selections(datum, self.plain[datum]):  # Then any pair may be the cheapest.
                self.plain[datum].update(layouts)
            for step, position in self._neighbours[datum]:
                self._try(step, position, layouts)
        self._visit_pending()

    def _load_as_read(self) -> None:
        """A layout that a reader needs may be worth loading, though it is not worth spreading."""
        for datum, step in self.producer.items():
            if step.reuses_load:
                tried = self.lowerings[step]
                self._try(step, 0, [each for each in self._read_in(datum) if each not in tried])
        self._visit_pending()

    def _read_in(self, datum: Datum) -> Iterator[Layout]:
        for reader, position in self._neighbours[datum][1:]:
            for lowering in chain.from_iterable(self.lowerings[reader].values()):
                yield from (layout for at, layout, _ in lowering.needs if at == position)

    def _try(self, step: Step, position: int, layouts: Sequence[Layout]) -> None:
        """One step hears of these layouts of one of its data, and does not pass them on."""
        for layout in layouts:
            if len(layout) <= MOST_REGISTERS:
                seeds = self.kinds[step].frames(step, position, layout)
                self._offer(step, [Seed(seed.frame, spreads=False) for seed in seeds])


def _is_worth_spreading(datum: Datum, layout: Layout) -> bool:
    """Only a few slots are worth more registers than 32-bit lanes would fill."""
    if len(layout) <= registers_for(datum.lanes, 4):
        return True
    if layout.repeats:
        return layout.is_splats
    return datum.count <= _MOST_SLOTS


def _sparing_registers(datum: Datum) -> Iterator[Layout]:
    """The named layouts that gather the unread lanes into whole registers, which need no code."""
    if datum.live_numbers is None or registers_for(datum.lanes, datum.width) == 1:
        return

    def in_use(layout: Layout) -> int:
        return sum(datum.living(layout).occupied)

    contiguous, *dealt = (named_layout(n, datum.classes, datum.width, False) for n in _DEALINGS)
    yield from (layout for layout in dealt if in_use(layout) < in_use(contiguous))


def _singles(datum: Datum) -> Iterator[Layout]:
    """A register for each of very few elements. BRC and 1PT move those from any address."""
    if 1 < datum.count == datum.lanes <= _FEW_LANES and not datum.is_mask:
        yield slotted(datum.lanes, datum.width, 1)


def _living(steps: Sequence[Step]) -> list[Step]:
    """Works out which lanes are ever read, and drops the steps with none."""
    living = []
    for step in reversed(steps):
        if step.required or any(np.count_nonzero(result.live) for result in step.results):
            step.demand()
            living.append(step)
    return living[::-1]
