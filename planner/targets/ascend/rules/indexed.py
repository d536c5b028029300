"""Gathers, scatters and `vselr`.

The hardware wants a base on a 32-byte boundary and indices as wide as the data (16 bits for bytes).
Anything else is first rewritten to that, in ordinary lane-wise steps on 32-bit indices.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from planner.targets.ascend.facts.addresses import Extent
from planner.targets.ascend.facts.data import Datum, classes_of, joint_classes
from planner.targets.ascend.hardware import isa, memory
from planner.targets.ascend.hardware.machine import UB_BYTES, movable, unsigned, width_of
from planner.targets.ascend.hardware.pointers import Address, Origin
from planner.targets.ascend.hardware.scalars import Scalar
from planner.targets.ascend.layouts.lanes import Layout, Table, dense
from planner.targets.ascend.read.vmi import Vmi, element_of
from planner.targets.ascend.rules.access import Access, address_of
from planner.targets.ascend.rules.arithmetic import Operation
from planner.targets.ascend.rules.folding import as_numbers
from planner.targets.ascend.rules.lanewise import apply, blended
from planner.targets.ascend.rules.loads import Load
from planner.targets.ascend.rules.moves import reinterpreted, viewed
from planner.targets.ascend.rules.program import VectorProgram
from planner.targets.ascend.rules.retyping import resized
from planner.targets.ascend.rules.sequences import CompressStore, counted_before
from planner.targets.ascend.rules.steps import Lowering, Needs, Reader, Seed, Step, effect
from planner.targets.ascend.rules.streams import misplaced_squeeze

_WINDOW_BITS = 16  # A scatter of narrow elements has 16-bit indices, so it covers UB in windows.


class Gather(Step):
    """Where the indices are known, `direct` has the loads that reach the same elements."""

    def __init__(
        self,
        program: VectorProgram,
        result: Datum,
        base: Address,
        indices: Datum,
        mask: Datum,
        direct: Load | None,
    ) -> None:
        super().__init__(program.op, [result], [Reader(d, result.first) for d in (indices, mask)])
        self._base, self._direct = base, direct
        self.origin = direct.origin if direct else None
        self.reads = direct.reads if direct else Extent(base.fact, None)
        self.depth = max(self.depth, base.depth, direct.depth if direct else 0)

    def demand(self) -> None:
        indices, mask = self.readers
        mask.demand(self.live())
        indices.demand(self.live() & mask.active)
        if (self.live() & ~mask.active).any():
            self._direct = None

    def seeds(self) -> Iterator[Seed]:
        yield from super().seeds()
        if self._direct is not None:
            yield from self._direct.seeds()

    def frames(self, datum: Datum, layout: Layout) -> Iterator[Layout]:
        if layout.width == self.results[0].width:
            yield from super().frames(datum, layout)

    def lowerings(self, frame: Layout) -> Iterator[Lowering]:
        needs, element = Needs(), self._base.element
        indices, mask = self.readers
        pairs = zip(indices.read(frame, needs), mask.read(frame, needs, exact=True), strict=True)
        registers = [
            isa.ZERO if m == isa.NOTHING else memory.gather(self._base, i, m, element)
            for i, m in pairs
        ]
        yield self.lowering("gather", needs, frame, registers)
        if self._direct is not None:
            yield from self._direct.lowerings(frame)


class Scatter(Step):
    """A frame is a layout of logical lanes. Bytes come as the low half of 16-bit lanes."""

    may_hoist = False

    def __init__(
        self, program: VectorProgram, base: Address, value: Datum, indices: Datum, mask: Datum
    ) -> None:
        super().__init__(program.op, [], [Reader(datum) for datum in (value, indices, mask)])
        self._base, self.writes = base, Extent(base.fact, None)

    def demand(self) -> None:
        active = self.readers[2].active
        for reader in self.readers:
            reader.demand(active)

    def seeds(self) -> Iterator[Seed]:
        yield Seed(dense(self.operands[1].lanes, self.operands[1].width), plain=True)

    def frames(self, datum: Datum, layout: Layout) -> Iterator[Layout]:
        if layout.width == self.operands[1].width:
            yield from (frame for frame in super().frames(datum, layout) if not frame.repeats)

    def lowerings(self, frame: Layout) -> Iterator[Lowering]:
        needs = Needs()
        rows = zip(*(reader.read(frame, needs, exact=True) for reader in self.readers), strict=True)
        nodes = [memory.scatter(v, self._base, i, m) for v, i, m in rows if m != isa.NOTHING]
        yield effect("scatter", needs, nodes)


class Permute(Step):
    """The table is one contiguous register; the indices and the result share any layout."""

    def __init__(self, program: VectorProgram, result: Datum, table: Datum, indices: Datum) -> None:
        self._table, self._indices = Reader(table), Reader(indices, result.first)
        super().__init__(program.op, [result], [self._table, self._indices])

    def demand(self) -> None:
        self._indices.demand(self.live())
        self._table.demand(np.ones(self._table.datum.lanes, bool))

    def frames(self, datum: Datum, layout: Layout) -> Iterator[Layout]:
        if datum is self._indices.datum or datum in self.results:
            yield layout

    def lowerings(self, frame: Layout) -> Iterator[Lowering]:
        needs, source = Needs(), self._table.datum
        (table,) = self._table.read(dense(source.lanes, source.width), needs)
        element = movable(source.element or "", source.width)
        registers = [
            isa.permute(table, indices, element) for indices in self._indices.read(frame, needs)
        ]
        yield self.lowering("vselr", needs, frame, registers)


def _words(
    program: VectorProgram, kind: str, a: Datum, b: Datum | Scalar | int, predicate: str = ""
) -> Datum:
    """A lane-wise op on 32-bit indices."""
    if not isinstance(b, Datum):
        b = program.integer_splat(b if isinstance(b, int) else b.to("i32"), a.lanes, "ui32")
    return apply(program, Operation(kind, "ui32", predicate=predicate), [a, b])[0]


def _rebased(program: VectorProgram, address: Address, indices: Datum) -> tuple[Address, Datum]:
    """An aligned base, and indices from it: 32 bits wide, unless they were right as given."""
    base, past = replace(address, fact=program.addresses.promised(address.fact)).aligned_down()
    if past.fact == 0 and indices.width == memory.index_width(address.size):
        return base, indices
    indices = resized(program, indices, "ui32")
    return base, indices if past.fact == 0 else _words(program, "add", indices, past)


def _gathered_bytes(
    program: VectorProgram,
    base: Address,
    offsets: Datum,
    mask: Datum,
    element: str,
    *,
    straddles: bool,
) -> Datum:
    """The element at each byte offset, cut out of the one or two words that hold it."""

    def word(at: Datum) -> Datum:
        indices = _words(program, "shr", at, 2)
        result = program.vector("ui32", joint_classes([indices, mask]))
        return program.add(Gather(program, result, base.retyped("ui32"), indices, mask, None))[0]

    shift = _words(program, "shl", _words(program, "and", offsets, 3), 3)
    bits = _words(program, "shr", word(offsets), shift)
    if straddles:
        # The next word moves up by `32 - shift`, in two steps, so that no count reaches 32.
        rest = _words(program, "sub", program.integer_splat(24, offsets.lanes, "ui32"), shift)
        high = word(_words(program, "add", offsets, width_of(element) - 1))
        high = _words(program, "shl", _words(program, "shl", high, rest), 8)
        bits = _words(program, "or", bits, high)
    return reinterpreted(program, resized(program, bits, unsigned(width_of(element))), element)


def _direct_access(
    program: VectorProgram, address: Address, indices: Datum, name: str
) -> Access | None:
    """Indices that are known, but for one scalar, make a gather an ordinary load."""
    known = indices.known
    if known is None or (known.offset is not None and indices.width < 4):
        return None
    if known.offset is not None:
        address += known.offset.to("index")
    columns = as_numbers(known.lanes, indices.width, signed=known.offset is not None)
    if known.offset is not None and np.abs(columns).max() > UB_BYTES:  # Their sum may wrap.
        return None
    origin = Origin(address, Scalar.of(0), name)
    return Access(origin, Table(0 * columns), Table(columns), 1, program.addresses)


def gathered(
    program: VectorProgram, address: Address, indices: Datum, mask: Datum, name: str, element: str
) -> Datum:
    """`element` is wider than the address's where bytes are zero-extended."""
    access = _direct_access(program, address, indices, name) if mask.pattern is not None else None
    base, indices = _rebased(program, address, indices)
    if indices.width > memory.index_width(address.size):
        offsets = indices if address.size == 1 else _words(program, "shl", indices, 1)
        found = _gathered_bytes(program, base, offsets, mask, address.element, straddles=False)
        return found if width_of(element) == address.size else resized(program, found, element)
    if address.size == 1:
        result = program.vector("ui16", joint_classes([indices, mask]))
        program.add(Gather(program, result, base, indices, mask, None))
        bits = resized(program, result, unsigned(width_of(element)))
        return reinterpreted(program, bits, element)
    if access is None or mask.pattern is None:
        result, direct = program.vector(element, joint_classes([indices, mask])), None
    else:
        # Lanes that read one element are equal, and so are all that the mask turns off.
        columns = access.columns.numbers
        keys = np.where(mask.pattern, columns, columns.min() - 1)
        result = program.vector(element, classes_of(keys))
        # The load is used only if no lane that is off is read. Those get an active lane's address.
        stand_ins = np.where(mask.pattern[result.first], result.first, mask.pattern.argmax())
        direct = Load(program, result, access.of(stand_ins))
    return program.add(Gather(program, result, base, indices, mask, direct))[0]


def _mask_of(program: VectorProgram, vmi: Vmi) -> Datum:
    assert vmi.mask is not None
    return program[vmi.mask]


def _gather(program: VectorProgram, vmi: Vmi) -> list[Datum]:
    assert vmi.pointer is not None
    address, mask = address_of(program, vmi.pointer, vmi.offset), _mask_of(program, vmi)
    if vmi.kind == "gather_bytes":
        base, past = address.aligned_down()
        offsets = resized(program, program[vmi.inputs[0]], "ui32")
        if past.fact != 0:
            offsets = _words(program, "add", offsets, past * address.size)
        straddles = address.size > 1
        return [_gathered_bytes(program, base, offsets, mask, address.element, straddles=straddles)]
    if vmi.kind == "expand_load":
        indices = counted_before(program, mask, unsigned(memory.index_width(address.size)))
    else:
        indices = program[vmi.inputs[0]]
    element = element_of(vmi.op.result).name
    result = gathered(program, address, indices, mask, f"%{vmi.pointer.name}", element)
    passthru = program[vmi.passthru] if vmi.passthru else None
    if passthru is None or (passthru.splat and passthru.splat.register == isa.ZERO):
        return [result]
    return [blended(program, program.mask(vmi.mask), result, passthru)]


def _scatter(program: VectorProgram, vmi: Vmi) -> Sequence[Datum]:
    assert vmi.pointer is not None
    address, mask = address_of(program, vmi.pointer, vmi.offset), _mask_of(program, vmi)
    value, width = program[vmi.inputs[0]], memory.index_width(address.size)
    if vmi.kind == "scatter":
        indices = program[vmi.inputs[1]]
    elif obstacle := misplaced_squeeze(program, [vmi.inputs[0], *filter(None, [vmi.mask])]):
        program.rejections.append(obstacle.rejection(vmi.op, "vsqz"))
        indices = counted_before(program, mask, unsigned(width))
    else:
        return program.add(CompressStore(program, value, mask, address))
    base, indices = _rebased(program, address, indices)
    if address.size == 1:
        value = resized(program, reinterpreted(program, value, "ui8"), "ui16")
    if indices.width == width:
        return program.add(Scatter(program, base, value, indices, mask))
    window, low = _words(program, "shr", indices, _WINDOW_BITS), resized(program, indices, "ui16")
    for number in range((UB_BYTES // address.size) >> _WINDOW_BITS):
        inside = _words(program, "cmp", window, number, "eq")
        (active,) = apply(program, Operation("and", None), [inside, mask])
        program.add(Scatter(program, base + (number << _WINDOW_BITS), value, low, active))
    return []


def _permute(program: VectorProgram, vmi: Vmi) -> Sequence[Datum]:
    table, indices = (program[value] for value in vmi.inputs)
    known = indices.known
    if known is not None and known.offset is None and known.lanes.max() < table.lanes:
        return [viewed(program, table, known.lanes)]
    if table.lanes > isa.lane_count(table.width) or indices.width != table.width:
        raise program.impossible(
            "vselr selects within one register, by indices as wide as the data"
        )
    result = program.vector(element_of(vmi.op.result).name, indices.classes)
    return program.add(Permute(program, result, table, indices))


RULES = {
    **dict.fromkeys(("gather", "gather_bytes", "expand_load"), _gather),
    "scatter": _scatter,
    "compress_store": _scatter,
    "permute": _permute,
}
