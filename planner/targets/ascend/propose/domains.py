"""Which layouts each value is offered: those that some step, near or far, can give or use.

Steps seed a few layouts, and each spreads through the steps around it, changing as it passes a cast
or a view, until nothing is new. That keeps the choices few, and finds layouts that have no name.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from planner.ir import Op
from planner.targets.ascend.facts.addresses import Obstacle
from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.layouts.lanes import Layout, registers_for, slotted
from planner.targets.ascend.layouts.names import VMI_NAMES, named_layout
from planner.targets.ascend.propose.kinds import Lowerer
from planner.targets.ascend.rules.steps import Held, Lowering, Seed, Step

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
    """

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = _living(steps)
        self.producer = {result: step for step in self.steps for result in step.results}
        self.readers: dict[Datum, list[Step]] = defaultdict(list)
        for step in self.steps:
            for operand in step.operands:
                self.readers[operand].append(step)
        self.lowerings: dict[Step, dict[Layout, list[Lowering]]] = {step: {} for step in self.steps}
        self._lowerers = {step: Lowerer(step) for step in self.steps}
        self.plain: dict[Datum, set[Layout]] = defaultdict(set)
        self._spread: dict[Datum, set[Layout]] = defaultdict(set)
        self._seen: set[tuple[Step, Seed]] = set()
        self._pending: deque[tuple[Step, Seed]] = deque()
        seeds = [(step, seed) for step in self.steps for seed in step.seeds()]
        for plain in (True, False):
            for step, seed in seeds:
                if seed.plain == plain:
                    self._offer(step, seed)
            self._visit_pending()
        for datum in self.producer:
            for layout in (*_sparing_registers(datum), *_singles(datum)):
                self._tell_neighbours(Held(datum, layout))
        self._visit_pending()

    def _visit_pending(self) -> None:
        while self._pending:
            self._visit(*self._pending.popleft())

    def obstacles(self) -> Iterator[tuple[Op, str, Obstacle]]:
        """For each lowering that a step offers in no frame."""
        for step in self.steps:
            if step.obstacles:
                offered = {each.name for group in self.lowerings[step].values() for each in group}
                for name, obstacle in step.obstacles.items():
                    if name not in offered:
                        yield step.op, name, obstacle

    def _offer(self, step: Step, seed: Seed) -> None:
        if (step, seed) not in self._seen and len(seed.frame):
            self._seen.add((step, seed))
            self._pending.append((step, seed))

    def _visit(self, step: Step, seed: Seed) -> None:
        known = self.lowerings[step]
        if seed.frame not in known:
            known[seed.frame] = [
                lowering
                for lowering in self._lowerers[step].lowerings(seed.frame)
                if step.gives_any_layout or all(map(_holds_all, lowering.gives))
            ]
        for lowering in known[seed.frame]:
            for held in (*lowering.gives, *lowering.needs):
                if seed.plain:
                    self.plain[held.datum].add(held.layout)
                if not seed.spreads or held.layout in self._spread[held.datum]:
                    continue
                if _is_worth_spreading(held) or (seed.plain and not held.layout.repeats):
                    self._tell_neighbours(held)
            for datum, layout, _ in lowering.needs:
                if (producer := self.producer.get(datum)) and producer.gives_any_layout:
                    self._offer(producer, seed._replace(frame=layout))

    def _tell_neighbours(self, held: Held) -> None:
        datum, layout, _ = held
        spread = self._spread[datum]
        if len(spread) >= _MOST_SPREADING or not _holds_all(held):
            return
        spread.add(layout)
        for step in filter(None, (self.producer.get(datum), *self.readers[datum])):
            for frame in step.frames(datum, layout):
                self._offer(step, Seed(frame))


def _holds_all(held: Held) -> bool:
    """Whether the layout has every lane that is read."""
    datum, elements = held.datum, held.layout.elements
    return len(elements) == datum.count or bool(datum.live.sum() == datum.live[elements].sum())


def _is_worth_spreading(held: Held) -> bool:
    """Only a few slots are worth more registers than 32-bit lanes would fill."""
    datum, layout, _ = held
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
        if step.required or any(result.live.any() for result in step.results):
            step.demand()
            living.append(step)
    return living[::-1]
