"""Reductions of each group of lanes to one.

Registers whose lanes belong to the same groups are combined lane-wise first. Then either each
32-byte block is reduced (`vcg*`, eight groups at once), after folding if a group spans several, or
each group is reduced alone (`vc*`), which works for any shape.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from planner.errors import Notice
from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.machine import (
    BLOCK_BYTES,
    BLOCKS,
    FLOATS,
    integer,
    is_integer,
    movable,
    width_of,
)
from planner.targets.ascend.hardware.trees import Const, Ref
from planner.targets.ascend.layouts.constants import constant_mask
from planner.targets.ascend.layouts.lanes import (
    UNDEFINED,
    Flags,
    Ints,
    Layout,
    Table,
    counting,
    deinterleavings,
    dense,
    registers_for,
)
from planner.targets.ascend.read.vmi import Vmi
from planner.targets.ascend.rules.program import VectorProgram
from planner.targets.ascend.rules.steps import Lowering, Needs, Reader, Seed, Step

_MOST_FOLDS = 3  # Each fold halves a group, so three bring a whole register down to one block.


class _Part(NamedTuple):
    """A register, each lane's group, the lanes that may count, and the run-time mask if any."""

    register: Ref
    groups: Ints
    active: Flags
    mask: Ref


class Reduction(Step):
    """A frame is a layout of the operand's logical lanes."""

    def __init__(
        self,
        program: VectorProgram,
        result: Datum,
        source: Datum,
        mask: Datum | None,
        kind: str,
        signed: bool,
    ) -> None:
        self._source = Reader(source)
        self._mask = None if mask is None else Reader(mask)
        super().__init__(program.op, [result], [self._source, *filter(None, [self._mask])])
        self._kind, self._size = kind, source.lanes // result.lanes
        element = source.element or ""
        self._element = integer(source.width, signed) if is_integer(element) else element
        # There is no 8-bit and no bf16 reduction.
        widened = {"ui8": "ui16", "si8": "si16", "bf16": "f32"}
        self._working = widened.get(self._element, self._element)

    def gives_reduction(self) -> bool:
        return True

    def demand(self) -> None:
        self._active = self.live().repeat(self._size)
        if self._mask is not None:
            self._mask.demand(self._active)
            self._active = self._active & self._mask.active
        self._source.demand(self._active)

    def seeds(self) -> Iterator[Seed]:
        source = self._source.datum
        contiguous, *others = deinterleavings(source.lanes, source.width)
        yield Seed(contiguous, plain=True)
        yield from map(Seed, others)
        # A short group that is spread over a whole block needs no folding.
        if (stride := BLOCK_BYTES / (self._size * source.width)) in (2, 4):
            yield Seed(dense(source.lanes, source.width, stride=int(stride)))
        if self._working != self._element:  # Such a register widens whole, not as two halves.
            yield Seed(dense(source.lanes, source.width, stride=2))
        # With a part for each of a group's blocks, the parts combine lane-wise and nothing folds.
        per_block = BLOCK_BYTES // source.width
        if (parts := self._size / per_block) in (2, 4, 8):
            by_blocks = dense(source.lanes, source.width, int(parts), per_block).canonical[0]
            if len(by_blocks) == registers_for(source.lanes, source.width):
                yield Seed(by_blocks)
            elif parts <= 4:  # Lanes that are dealt out do the same, in registers left part empty.
                yield Seed(dense(source.lanes, source.width, int(parts)).canonical[0])

    def frames(self, datum: Datum, layout: Layout) -> Iterator[Layout]:
        if datum not in self.results and layout.width == self._source.datum.width:
            yield from (frame for frame in super().frames(datum, layout) if not frame.repeats)

    def kind(self) -> Hashable:
        return self._kind, self._element, self._size, Table(self._active)

    def lowerings(self, frame: Layout) -> Iterator[Lowering]:
        needs = Needs()
        parts = self._parts(frame, needs)
        folded: list[_Part] | None = self._combined(parts)
        for folds in range(_MOST_FOLDS + 1):
            if folded is None:
                break
            if found := self._by_blocks(folded):
                yield self.lowering("folded blocks" if folds else "blocks", needs, *found)
                break
            folded = self._fold(folded) if self.results[0].lanes > 1 else None
        yield self.lowering("whole registers", needs, *self._by_groups(parts))

    def _neutral(self, element: str) -> Ref:
        if self._kind == "add":
            return isa.ZERO
        width = width_of(element)
        sign = 1 << 8 * width - 1
        if element in FLOATS:
            least, greatest = Const.of(-math.inf, element).bits, Const.of(math.inf, element).bits
        elif element.startswith("s"):
            least, greatest = sign, sign - 1
        else:
            least, greatest = 0, 2 * sign - 1
        return isa.splat_bits(least if self._kind == "max" else greatest, width)

    def _gate(self, part: _Part, width: int) -> Ref:
        """The mask of the lanes that count."""
        return isa.both(part.mask, constant_mask(part.active.astype(np.int64), width), width)

    def _neutralized(self, part: _Part, element: str) -> _Part:
        """With every lane counting, and those that should not holding the neutral element."""
        width, neutral = width_of(element), self._neutral(element)
        gate = self._gate(part, width)
        register = isa.select(gate, part.register, neutral, movable(element, width))
        return _Part(register, part.groups, np.ones_like(part.active), isa.ALL)

    def _parts(self, frame: Layout, needs: Needs) -> list[_Part]:
        registers = self._source.read(frame, needs)
        dynamic = self._mask is not None and self._mask.datum.pattern is None
        masks = self._mask.read(frame, needs) if self._mask and dynamic else [isa.ALL] * len(frame)
        parts = [
            _Part(register, row // self._size, (row >= 0) & self._active[row], mask)
            for register, row, mask in zip(registers, frame.rows, masks, strict=True)
        ]
        if self._working == self._element:
            return parts
        # The wide type's neutral element would not narrow to this one's.
        if dynamic or not self._active.reshape(-1, self._size).any(axis=1).all():
            parts = [self._neutralized(part, self._element) for part in parts]
        return [
            _Part(
                isa.convert(part.register, self._element, self._working, isa.part_name(half, 2)),
                part.groups[half::2],
                part.active[half::2] & (part.groups[half::2] >= 0),
                isa.ALL,
            )
            for part in parts
            for half in (0, 1)
            if (part.groups[half::2] >= 0).any()
        ]

    def _join(self, registers: Sequence[Ref]) -> Ref:
        """Combines registers lane-wise."""
        if self._kind != "add":  # The maximum of a register and itself is that register.
            registers = list(dict.fromkeys(registers))
        return isa.balanced(
            lambda a, b: isa.binary(f"v{self._kind}", self._working, a, b), registers
        )

    def _combined(self, parts: Sequence[_Part]) -> list[_Part]:
        """One part for all that have the same groups in the same lanes."""
        alike: dict[Hashable, list[_Part]] = defaultdict(list)
        for part in parts:
            alike[part.groups.tobytes(), part.active.tobytes(), part.mask].append(part)
        return [
            same[0]._replace(register=self._join([part.register for part in same]))
            for same in alike.values()
        ]

    def _fold(self, parts: Sequence[_Part]) -> list[_Part] | None:
        """Halve each group by combining neighbouring lanes."""
        if any((part.groups[0::2] != part.groups[1::2]).any() for part in parts):
            return None
        even = []
        for part in parts:
            # Unless both lanes of each pair count or neither does, the idle one must be neutral.
            is_paired = part.active.any() and (part.active[0::2] == part.active[1::2]).all()
            if part.mask == isa.ALL and is_paired:
                even.append(part)
            else:
                even.append(
                    self._neutralized(part, self._working)._replace(active=part.groups >= 0)
                )
        if len(even) % 2:
            nothing = np.full_like(even[-1].groups, UNDEFINED)
            even.append(even[-1]._replace(groups=nothing, active=nothing >= 0))
        folded = []
        for a, b in zip(even[0::2], even[1::2], strict=True):
            node = isa.weave(
                "dintlv", self._working, width_of(self._working), a.register, b.register
            )
            groups = np.concatenate([a.groups, b.groups])[::2]
            active = np.concatenate([a.active, b.active])[::2]
            folded.append(_Part(self._join([node, node.result(1)]), groups, active, isa.ALL))
        return self._combined(folded)

    def _reduce(self, name: str, parts: Sequence[tuple[Ref, Ref]]) -> Ref:
        """Reduces each (register, mask), and combines the results."""
        if not parts:
            return self._neutral(self._element)
        widens = name == "vcadd" and self._working in ("si16", "ui16")
        shape = "vm>w" if widens else "vm>v"
        total = self._join([isa.op(name, self._working, shape, *part) for part in parts])
        if self._element == "bf16":
            return isa.convert(total, "f32", "bf16", "EVEN", "R", "NOSAT")
        return total

    def _by_blocks(self, parts: Sequence[_Part]) -> tuple[Layout, list[Ref]] | None:
        """By `vcg*`; None unless each group has one block, and shares it with no other."""
        width, result = width_of(self._working), self.results[0]
        packets: dict[tuple[int, ...], list[tuple[Ref, Ref]]] = defaultdict(list)
        for part in parts:
            blocks = part.groups.reshape(BLOCKS, -1)
            owners = blocks.max(axis=1)
            if ((blocks != owners[:, None]) & (blocks >= 0)).any():
                return None
            # A block of no group may hold anything, so it need not be masked.
            idle = np.repeat(owners < 0, blocks.shape[1])
            gate = constant_mask(np.where(idle, UNDEFINED, part.active), width)
            entries = packets[tuple(owners.tolist())]
            if part.active.any():
                entries.append((part.register, isa.both(part.mask, gate, width)))
        if sum(group >= 0 for owners in packets for group in owners) != result.lanes:
            return None
        sums_wide = self._kind == "add" and is_integer(self._working)  # Such sums have 32 bits.
        spacing = (4 if sums_wide else width) // result.width
        rows = np.full((len(packets), isa.lane_count(result.width)), UNDEFINED)
        rows[:, : BLOCKS * spacing : spacing] = list(packets)
        registers = [self._reduce(f"vcg{self._kind}", entries) for entries in packets.values()]
        return Layout(rows, result.width), registers

    def _by_groups(self, parts: Sequence[_Part]) -> tuple[Layout, list[Ref]]:
        """By `vc*`, which leaves each group's result in lane 0 of a register of its own."""
        width, result = width_of(self._working), self.results[0]
        alike: list[dict[Hashable, list[_Part]]] = [defaultdict(list) for _ in range(result.lanes)]
        for part in parts:
            for group in np.unique(part.groups[part.active & (part.groups >= 0)]).tolist():
                lanes = part.active & (part.groups == group)
                alike[group][lanes.tobytes(), part.mask].append(part._replace(active=lanes))
        registers = []
        for shares in alike:
            entries = [
                (
                    self._join([part.register for part in same]),
                    self._gate(same[0], width),
                )
                for same in shares.values()
            ]
            registers.append(self._reduce(f"vc{self._kind}", entries))
        rows = np.full((result.lanes, isa.lane_count(result.width)), UNDEFINED)
        rows[:, 0] = np.arange(result.lanes)
        return Layout(rows, result.width), registers


def _reduction(program: VectorProgram, vmi: Vmi) -> Sequence[Datum]:
    source = program[vmi.inputs[0]]
    element = source.element or ""
    if element not in FLOATS and not is_integer(element):
        raise program.impossible(f"A5 has no reduction of {element}")
    is_ordered = vmi.kind == "reduce_add" and element in FLOATS and not vmi.reassoc
    if is_ordered and source.lanes > 2 * vmi.groups:
        message = f"the float sum %{vmi.op.result.name} has no reassoc, but is reordered"
        hint = "A5 adds in a tree; write {reassoc} to allow that"
        program.warnings.append(Notice(message, vmi.op.location, hint))
    result = program.vector(element, counting(vmi.groups))
    kind = vmi.kind.removeprefix("reduce_")
    return program.add(Reduction(program, result, source, program.mask(vmi.mask), kind, vmi.signed))


RULES = dict.fromkeys(("reduce_add", "reduce_max", "reduce_min"), _reduction)
