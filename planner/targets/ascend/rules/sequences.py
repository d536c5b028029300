"""Ops that count along the lanes: compression, prefix counts and histograms."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from planner.ir.types import I32
from planner.targets.ascend.facts.addresses import Extent
from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.hardware import isa, memory
from planner.targets.ascend.hardware.machine import (
    movable,
    predicate,
    signless,
    unsigned,
    vreg,
    width_of,
)
from planner.targets.ascend.hardware.pointers import Address
from planner.targets.ascend.hardware.trees import OpNode, Ref
from planner.targets.ascend.layouts.lanes import Layout, counting, dense
from planner.targets.ascend.read.vmi import Vmi, element_of
from planner.targets.ascend.rules.moves import reinterpreted
from planner.targets.ascend.rules.program import VectorProgram
from planner.targets.ascend.rules.retyping import resized
from planner.targets.ascend.rules.steps import Lowering, Needs, Reader, Seed, Step, effect


class _InOrder(Step):
    """Works on contiguous lanes only, and reads them all."""

    may_hoist = False

    def __init__(
        self,
        program: VectorProgram,
        results: Sequence[Datum],
        operands: Sequence[Datum],
        width: int,
    ) -> None:
        super().__init__(program.op, results, [Reader(datum) for datum in operands])
        self._frame = dense(operands[-1].lanes, width)

    def demand(self) -> None:
        for reader in self.readers:
            reader.demand(np.ones(reader.datum.lanes, bool))

    def seeds(self) -> Iterator[Seed]:
        yield Seed(self._frame, plain=True)

    def frames(self, datum: Datum, layout: Layout) -> Iterator[Layout]:
        return iter(())


def _totals_before(masks: Sequence[Ref], width: int) -> list[Ref | None]:
    """For each register, a splat of how many lanes are on in the earlier ones."""
    element, ones = unsigned(width), isa.splat_bits(1, width)
    shape = "vm>w" if width == 2 else "vm>v"  # A sum of 16-bit integers has 32 bits.
    totals: list[Ref | None] = [None]
    for mask in masks[:-1]:
        count = isa.duplicate(isa.op("vcadd", element, shape, ones, mask), element)
        before = totals[-1]
        totals.append(count if before is None else isa.binary("vadd", element, before, count))
    return totals


def _squeezed(register: Ref, mask: Ref, element: str, number: int | None = None) -> OpNode:
    """`vstur` takes its length from the `vsqz` just before it, so that one is never moved away."""
    types = (vreg(element), predicate(width_of(element)))
    words = None if number is None else {memory.SQUEEZE_NUMBER: str(number)}
    return OpNode(isa.priced("vsqz", types, types[:1], words, uses_memory=True), (register, mask))


class PrefixCount(_InOrder):
    def lowerings(self, frame: Layout) -> Iterator[Lowering]:
        needs, width = Needs(), frame.width
        masks = self.readers[0].read(frame, needs, exact=len(frame) > 1)
        registers = []
        for mask, before in zip(masks, _totals_before(masks, width), strict=True):
            within = isa.op("vusqz", signless(width), "vm>v", isa.ZERO, mask)
            registers.append(
                within if before is None else isa.binary("vadd", unsigned(width), within, before)
            )
        yield self.lowering("vusqz", needs, frame, registers)


class Compress(_InOrder):
    """Each register is squeezed, then slid to where the earlier ones end."""

    def lowerings(self, frame: Layout) -> Iterator[Lowering]:
        needs, width = Needs(), frame.width
        element, bits = movable(self.results[0].element or "", width), unsigned(width)
        sources, masks = (reader.read(frame, needs, exact=True) for reader in self.readers)
        squeezed = [_squeezed(*pair, element) for pair in zip(sources, masks, strict=True)]
        befores, lanes = _totals_before(masks, width), isa.lane_count(width)
        registers = []
        for index in range(len(frame)):
            pieces: list[Ref] = [squeezed[0]] if index == 0 else []
            positions = isa.ramp(isa.number(index * lanes, width), bits)
            # Lanes only move down, so no earlier register reaches this one.
            for source, before in zip(squeezed[index:], befores[index:], strict=True):
                if before is not None:
                    places = isa.binary("vsub", bits, positions, before)
                    inside = isa.compare("lt", bits, places, isa.number(lanes, width))
                    slid = isa.permute(source, places, element)
                    pieces.append(isa.select(inside, slid, isa.ZERO, element))
            registers.append(isa.balanced(lambda a, b: isa.binary("vor", bits, a, b), pieces))
        yield self.lowering("vsqz", needs, frame, registers)


class CompressStore(_InOrder):
    def __init__(self, program: VectorProgram, value: Datum, mask: Datum, address: Address) -> None:
        super().__init__(program, [], [value, mask], value.width)
        self._address = address
        self.writes = Extent(address.fact, value.lanes * value.width)

    def lowerings(self, frame: Layout) -> Iterator[Lowering]:
        needs = Needs()
        values, masks = (reader.read(frame, needs, exact=True) for reader in self.readers)
        pairs = zip(values, masks, strict=True)
        element = movable(self._address.element, frame.width)  # There is no `vsqz` of fp8.
        squeezed = [_squeezed(value, mask, element, n) for n, (value, mask) in enumerate(pairs)]
        yield effect("vsqz", needs, memory.store_squeezed(squeezed, self._address))


class Histogram(_InOrder):
    def __init__(
        self, program: VectorProgram, result: Datum, operands: Sequence[Datum], kind: str
    ) -> None:
        super().__init__(program, [result], operands, 1)
        self._name = f"{kind}v2"

    def lowerings(self, frame: Layout) -> Iterator[Lowering]:
        needs, bins = Needs(), dense(self.results[0].lanes, 2)
        registers = self.readers[0].read(bins, needs)
        types = (vreg("ui16"), vreg("ui8"), predicate(1), I32)
        count = isa.priced(self._name, types, types[:1])
        sources, masks = (reader.read(frame, needs, exact=True) for reader in self.readers[1:])
        for source, mask in zip(sources, masks, strict=True):
            if mask != isa.NOTHING:
                registers = [
                    OpNode(count, (acc, source, mask, isa.number(half, 4)))
                    for half, acc in enumerate(registers)
                ]
        yield self.lowering("histogram", needs, bins, registers)


def _needs_wider_lanes(lanes: int, width: int) -> bool:
    """Bytes cannot count across registers."""
    return width == 1 and lanes > isa.lane_count(1)


def counted_before(program: VectorProgram, mask: Datum, element: str) -> Datum:
    if _needs_wider_lanes(mask.lanes, width_of(element)):
        return resized(program, counted_before(program, mask, "ui16"), element)
    result = program.vector(element, counting(mask.lanes))
    return program.add(PrefixCount(program, [result], [mask], result.width))[0]


def _compressed(program: VectorProgram, source: Datum, mask: Datum) -> Datum:
    element = source.element or ""
    if _needs_wider_lanes(source.lanes, source.width):
        wide = resized(program, reinterpreted(program, source, "ui8"), "ui16")
        narrow = resized(program, _compressed(program, wide, mask), "ui8")
        return reinterpreted(program, narrow, element)
    result = program.vector(element, counting(source.lanes))
    return program.add(Compress(program, [result], [source, mask], source.width))[0]


def _sequence(program: VectorProgram, vmi: Vmi) -> Sequence[Datum]:
    assert vmi.mask is not None
    mask, inputs = program[vmi.mask], [program[value] for value in vmi.inputs]
    element = element_of(vmi.op.result).name
    if vmi.kind == "compress":
        return [_compressed(program, inputs[0], mask)]
    if vmi.kind == "prefix_index":
        return [counted_before(program, mask, element)]
    if (inputs[0].width, inputs[1].width) != (2, 1):
        raise program.impossible("a histogram counts bytes into 16-bit bins")
    result = program.vector(element, counting(inputs[0].lanes))
    return program.add(Histogram(program, result, [*inputs, mask], vmi.kind))


RULES = dict.fromkeys(("compress", "prefix_index", "dhist", "chist"), _sequence)
