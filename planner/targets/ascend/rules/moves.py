"""Ops that only say where lanes go: broadcasts, shuffles, interleaves and reinterpretation.

None has an instruction of its own. It renames the lanes of its operands' registers, and whatever
that leaves out of place is the business of a conversion.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from planner.ir.numbers import Float
from planner.targets.ascend.facts.data import Datum, Known, Splat, classes_of
from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.machine import element_type, is_integer, width_of
from planner.targets.ascend.hardware.trees import Const, Recipe, Ref
from planner.targets.ascend.layouts.lanes import (
    UNDEFINED,
    Ints,
    Layout,
    Table,
    counting,
    deinterleavings,
    dense,
    renumbered,
    tidy,
)
from planner.targets.ascend.layouts.routing import routes
from planner.targets.ascend.read.vmi import Vmi, element_of, lanes_of
from planner.targets.ascend.rules.program import VectorProgram
from planner.targets.ascend.rules.steps import Held, Lowering, Needs, Reader, Seed, Step


class ViewStep(Step):
    """Each lane of the result is some lane of one operand."""

    def __init__(self, program: VectorProgram, result: Datum, source: Datum, lanes: Ints) -> None:
        super().__init__(program.op, [result], [Reader(source, lanes[result.first])])
        # A view of some of the lanes leaves gaps, which a conversion of the result may close.
        self.may_repeat = self.gives_any_layout = result.count >= source.count

    def seeds(self) -> Iterator[Seed]:
        source = self.operands[0]
        if not self.gives_any_layout:
            yield from super().seeds()
            for layout in deinterleavings(source.lanes, source.width):
                yield from map(Seed, self.frames(source, source.holding(layout)))

    def kind(self) -> Hashable:
        return ()

    def lowerings(self, frame: Layout) -> Iterator[Lowering]:
        needs = Needs()
        yield self.lowering("same registers", needs, frame, self.readers[0].read(frame, needs))


class Merge(Step):
    """Lane `i` of result `r` is lane `picks[r][i]` of all the operands laid end to end.

    A frame is a layout of logical lanes, shared by the operands.
    """

    def __init__(
        self,
        program: VectorProgram,
        results: Sequence[Datum],
        sources: Sequence[Datum],
        picks: Sequence[Ints],
    ) -> None:
        super().__init__(program.op, results, [Reader(source) for source in sources])
        self._picks, self._dominance = picks, program.dominance
        self._lanes = sources[0].lanes

    def demand(self) -> None:
        wanted = np.zeros((len(self.readers), self._lanes), bool)
        for result, picks in zip(self.results, self._picks, strict=True):
            wanted.reshape(-1)[picks[result.live]] = True
        self._wanted = Table(np.where(wanted.ravel(), np.arange(wanted.size), UNDEFINED))
        for reader, lanes in zip(self.readers, wanted, strict=True):
            reader.demand(lanes)

    def seeds(self) -> Iterator[Seed]:
        width = self.results[0].width
        contiguous, *others = deinterleavings(self._lanes, width)
        yield Seed(contiguous, plain=True)
        yield from map(Seed, others)
        stride = isa.lane_count(width) / self._lanes
        if stride in (2, 4):  # A full register weaves best.
            yield Seed(dense(self._lanes, width, stride=int(stride)))
        if len(self.results) == 2 and not (self._picks[0] % 2).any():
            # Operands that are dealt out need no deinterleave, even if they take more registers.
            yield Seed(dense(self._lanes, width, 2).canonical[0], plain=True)

    def frames(self, datum: Datum, layout: Layout) -> Iterator[Layout]:
        if datum.lanes == self._lanes:
            yield from super().frames(datum, layout)
        if datum in self.results:  # The first operand's registers, if the results are just those.
            rows = np.concatenate([renumbered(layout, Table(p)).rows for p in self._picks])
            of_first, of_others = (rows >= 0) & (rows < self._lanes), rows >= self._lanes
            mixes_operands = (of_first.any(axis=1) & of_others.any(axis=1)).any()
            if len(self.results) == 1 or not mixes_operands:
                yield tidy(np.where(of_first, rows, UNDEFINED), layout.width)

    def lowerings(self, frame: Layout) -> Iterator[Lowering]:
        needs, width, lanes = Needs(), frame.width, self._lanes
        refs = tuple(ref for reader in self.readers for ref in reader.read(frame, needs))
        starts = range(0, len(self.readers) * lanes, lanes)
        rows = [np.where(frame.rows < 0, UNDEFINED, frame.rows + start) for start in starts]
        whole = Layout(np.concatenate(rows), width)  # Of all the operands, laid end to end.
        gives, outputs = [], []
        for result, picks in zip(self.results, self._picks, strict=True):
            numbers = np.full(len(self.readers) * lanes, UNDEFINED)
            numbers[picks] = np.arange(len(picks))
            layout, places = renumbered(whole, Table(numbers)).canonical
            placed, used = dict(zip(places, refs, strict=True)), result.living(layout).occupied
            gives.append(Held(result, layout))
            outputs.append([placed[row] if used[row] else None for row in range(len(layout))])
        yield Lowering("same registers", needs, gives, Recipe(outputs))
        if len(self.results) > 1:  # One instruction gives a register of each result.
            yield from self._woven(frame, needs, renumbered(whole, self._wanted), refs)

    def _woven(
        self, frame: Layout, needs: Needs, held: Layout, refs: tuple[Ref, ...]
    ) -> Iterator[Lowering]:
        if (lanes := self.results[0].lanes) != self._lanes:
            frame = dense(lanes, frame.width)
        pairs = zip(self.results, self._picks, strict=True)
        rows = [renumbered(result.living(frame), Table(picks)).rows for result, picks in pairs]
        target = Layout(np.concatenate(rows), frame.width)
        element = self.results[0].element
        for route in routes(held, refs, target, element, self._dominance, certain=False):
            starts = range(0, len(target), len(frame))
            outputs = [route.registers[start : start + len(frame)] for start in starts]
            yield self.lowering(route.name, needs, frame, *outputs)


class Rewidth(Step):
    """The same bytes as lanes of another width. A frame is a layout of the wide side's lanes."""

    def __init__(self, program: VectorProgram, result: Datum, source: Datum) -> None:
        super().__init__(program.op, [result], [Reader(source)])
        self._wide, self._narrow = sorted((result, source), key=lambda datum: datum.lanes)
        self._ratio = self._narrow.lanes // self._wide.lanes

    def demand(self) -> None:
        live = self.live()
        widens = self.results[0] is self._wide
        lanes = live.repeat(self._ratio) if widens else live.reshape(-1, self._ratio).any(axis=1)
        self.readers[0].demand(np.asarray(lanes))

    def seeds(self) -> Iterator[Seed]:
        yield Seed(dense(self._wide.lanes, self._wide.width), plain=True)

    def _split(self, frame: Layout) -> Layout:
        """The same registers as a layout of the narrow side."""
        width = self._narrow.width
        return Layout(frame.bytes_held()[:, ::width] // width, width)

    def frames(self, datum: Datum, layout: Layout) -> Iterator[Layout]:
        for frame in super().frames(datum, layout):
            if datum is self._narrow:
                wide = Layout(frame.rows[:, :: self._ratio] // self._ratio, self._wide.width)
                if self._split(wide) == frame:
                    yield wide
            else:
                yield frame

    def lowerings(self, frame: Layout) -> Iterator[Lowering]:
        needs, narrow = Needs(), self._split(frame)
        source, result = (narrow, frame) if self.results[0] is self._wide else (frame, narrow)
        yield self.lowering("same registers", needs, result, self.readers[0].read(source, needs))


def viewed(program: VectorProgram, source: Datum, lanes: Ints, element: str | None = None) -> Datum:
    """Lane `i` of the result is lane `lanes[i]` of the source, read as `element` if given."""
    element = element or source.element
    known = None if source.known is None else replace(source.known, lanes=source.known.lanes[lanes])
    if source.splat is not None and element is not None:
        return program.splat(_retyped(source, source.splat, element), len(lanes), element, known)
    classes = classes_of(source.classes.numbers[lanes])
    if source.pattern is not None:
        return program.constant_mask(source.pattern[lanes])
    if source.prefix is not None and np.array_equal(lanes, np.arange(source.lanes)):
        return program.datum(None, source.width, classes, prefix=source.prefix)
    result = program.datum(element, source.width, classes, known=known)
    return program.add(ViewStep(program, result, source, lanes))[0]


def _retyped(source: Datum, splat: Splat, element: str) -> Splat:
    if element == source.element or (is_integer(element) and is_integer(source.element or "")):
        return splat
    if source.known and source.known.offset is None and element in ("f32", "f16"):
        number = Float.from_bits(int(source.known.lanes[0]), element_type(element))
        return Splat(splat.register, Const.of(number, element), number)
    return Splat(splat.register)


def reinterpreted(program: VectorProgram, source: Datum, element: str) -> Datum:
    if width_of(element) == source.width:
        return viewed(program, source, counting(source.lanes).numbers, element)
    result = program.vector(element, counting(source.lanes * source.width // width_of(element)))
    return program.add(Rewidth(program, result, source))[0]


def merged(
    program: VectorProgram, sources: Sequence[Datum], picks: Sequence[Ints]
) -> Sequence[Datum]:
    """See `Merge`. The results are constant if all the sources are."""
    first = sources[0]
    if first.splat is not None and all(source.splat == first.splat for source in sources):
        return [viewed(program, first, np.zeros_like(lanes)) for lanes in picks]
    constants = [s.known.lanes for s in sources if s.known and s.known.offset is None]
    is_constant = len(constants) == len(sources)
    results = []
    for lanes in picks:
        known = Known(np.concatenate(constants)[lanes]) if is_constant else None
        results.append(program.vector(first.element or "", counting(len(lanes)), known))
    return program.add(Merge(program, results, sources, picks))


def woven(program: VectorProgram, sources: Sequence[Datum]) -> Datum:
    """One lane of each source in turn."""
    lanes = np.arange(len(sources) * sources[0].lanes)
    return merged(program, sources, [lanes.reshape(len(sources), -1).T.ravel()])[0]


def dealt(program: VectorProgram, source: Datum, count: int) -> Sequence[Datum]:
    """The inverse of `woven`."""
    return merged(program, [source], [np.arange(at, source.lanes, count) for at in range(count)])


def interleave(program: VectorProgram, vmi: Vmi) -> Sequence[Datum]:
    lanes = np.arange(2 * lanes_of(vmi.op.result))
    if vmi.kind == "interleave":
        picks = np.split(lanes.reshape(2, -1).T.ravel(), 2)
    else:
        picks = [lanes[0::2], lanes[1::2]]
    return merged(program, [program[value] for value in vmi.inputs], picks)


def _broadcast(program: VectorProgram, vmi: Vmi) -> list[Datum]:
    result = vmi.op.result
    lanes = lanes_of(result)
    if vmi.inputs[0] not in program.data:
        return [program.operand(vmi.inputs[0], lanes, element_of(result).name)]
    return [viewed(program, program[vmi.inputs[0]], np.arange(lanes) // (lanes // vmi.groups))]


def _identity(program: VectorProgram, vmi: Vmi) -> list[Datum]:
    return [viewed(program, program[vmi.inputs[0]], np.arange(lanes_of(vmi.op.result)))]


def _bitcast(program: VectorProgram, vmi: Vmi) -> list[Datum]:
    return [reinterpreted(program, program[vmi.inputs[0]], element_of(vmi.op.result).name)]


def _shuffle(program: VectorProgram, vmi: Vmi) -> list[Datum]:
    return [viewed(program, program[vmi.inputs[0]], np.array(vmi.numbers, np.int64))]


def _channel_split(program: VectorProgram, vmi: Vmi) -> Sequence[Datum]:
    return dealt(program, program[vmi.inputs[0]], len(vmi.op.results))


def _channel_merge(program: VectorProgram, vmi: Vmi) -> list[Datum]:
    return [woven(program, [program[value] for value in vmi.inputs])]


RULES = {
    "broadcast": _broadcast,
    "interleave": interleave,
    "identity": _identity,
    "bitcast": _bitcast,
    "shuffle": _shuffle,
    "channel_split": _channel_split,
    "channel_merge": _channel_merge,
}
