"""Lane-wise ops: any layout will do, so long as all operands and results share it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from planner.targets.ascend.facts.addresses import Obstacle
from planner.targets.ascend.facts.data import Datum, Splat, joint_classes
from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.trees import OpNode, Ref
from planner.targets.ascend.layouts.lanes import Flags, Layout, deinterleavings
from planner.targets.ascend.read.vmi import Vmi, element_of, lanes_of
from planner.targets.ascend.rules import arithmetic
from planner.targets.ascend.rules.arithmetic import LANEWISE, MIRRORED, Operation
from planner.targets.ascend.rules.casts import widening_difference
from planner.targets.ascend.rules.folding import fold, known_registers
from planner.targets.ascend.rules.program import VectorProgram, element_name
from planner.targets.ascend.rules.steps import Lowering, Needs, Reader, Seed, Step

# How many instructions deep a constant may be: enough for the shifts, masks and sums of a few bit
# fields. A blend counts as three, so that at most two are nested.
_DEEPEST_CONSTANT = 6
_BLEND_DEPTH = 3
_MASK_DROPPED = Obstacle("vpto-combine-reductions drops the mask of an op on two reductions")


class Lanewise(Step):
    """One instruction for each register of the frame, under `mask` if there is one."""

    def __init__(
        self,
        program: VectorProgram,
        operation: Operation,
        results: Sequence[Datum],
        inputs: Sequence[Datum],
        mask: Datum | None,
    ) -> None:
        first = results[0].first
        self._operation = operation
        self._inputs = [Reader(datum, first) for datum in inputs]
        self._mask = None if mask is None else Reader(mask, first)
        super().__init__(program.op, results, [*self._inputs, *filter(None, [self._mask])])

    def gives_reduction(self) -> bool:
        if self._operation.kind == "select":
            return super().gives_reduction()
        is_of_reductions = all(reader.datum.reduced for reader in self._inputs)
        return is_of_reductions and self._operation.kind in ("add", "max", "min")

    def is_else(self, reader: Reader) -> bool:
        """Whether it is the operand that a select takes where its condition is off."""
        return self._operation.kind == "select" and reader is self._inputs[2]

    def live(self) -> Flags:
        return self.results[0].live | self.results[-1].live

    def demand(self) -> None:
        live = self.live()
        if self._mask is not None:
            self._mask.demand(live)
            live = live & self._mask.active
        wanted = [live] * len(self._inputs)
        if self._operation.kind == "select" and self._inputs[0].datum.pattern is not None:
            on = self._inputs[0].active
            wanted = [live, live & on, live & ~on]
        for reader, lanes in zip(self._inputs, wanted, strict=True):
            reader.demand(lanes)

    def seeds(self) -> Iterator[Seed]:
        yield from super().seeds()
        result = self.results[0]
        if any(1 < datum.count < result.count and not datum.is_mask for datum in self.operands):
            # In these, one register of a group broadcast may serve every part.
            for layout in deinterleavings(result.lanes, result.width):
                yield Seed(result.holding(layout))

    def frames(self, datum: Datum, layout: Layout) -> Iterator[Layout]:
        width = self.results[0].width
        if self._operation.element is None or layout.width == width:
            yield from super().frames(datum, layout)
        elif datum.is_mask and layout.width > width:  # A mask of wider lanes is a strided one.
            strided = Layout(layout.bytes_held(is_mask=True)[:, ::width], width)
            yield from super().frames(datum, strided)

    def kind(self) -> Hashable:
        if self.results[0].known is not None or self.gives_reduction():
            return None
        return self._operation, len(self._inputs)

    def lowerings(self, frame: Layout) -> Iterator[Lowering]:
        needs, result = Needs(), self.results[0]
        masks = self._mask.read(frame, needs) if self._mask else [isa.ALL] * len(frame)
        operands = zip(*(reader.read(frame, needs) for reader in self._inputs), strict=True)
        rows = list(zip(operands, masks, strict=True))
        is_masked = any(mask not in (isa.ALL, isa.NOTHING) for mask in masks)
        if is_masked and self.gives_reduction():
            self.obstacles.append(("lane-wise", _MASK_DROPPED))
            selected = [self._selected(*row) for row in rows]
            yield self.lowering("lane-wise, then select", needs, frame, selected)
            return
        if (splat := self._inputs[-1].datum.splat) is not None:
            built = [self._registers(*row, frame.width, splat) for row in rows]
            if all(registers[0] is not None for registers in built):
                yield self.lowering("scalar operand", needs, frame, *zip(*built, strict=True))
        built = [self._registers(*row, frame.width, None) for row in rows]
        yield self.lowering("lane-wise", needs, frame, *zip(*built, strict=True))
        if result.known is not None:
            registers = known_registers(result, result.known, frame)
            if all(_is_short(register) for register in registers):
                yield self.lowering("constant lanes", Needs(), frame, registers)

    def _selected(self, operands: Sequence[Ref], mask: Ref) -> Ref:
        (unmasked,) = arithmetic.on_vectors(self._operation, operands, isa.ALL)
        return isa.select(mask, unmasked, isa.ZERO, self._operation.typed)

    def _registers(
        self, operands: Sequence[Ref], mask: Ref, width: int, scalar: Splat | None
    ) -> Sequence[Ref | None]:
        """One register of each result; None if the op has no form that takes the `scalar`."""
        operation = self._operation
        if mask == isa.NOTHING:
            return [isa.NOTHING if result.is_mask else isa.ZERO for result in self.results]
        if operation.element is None:
            return [arithmetic.on_masks(operation.kind, width, operands, mask)]
        if scalar is not None:
            return [arithmetic.with_scalar(operation, operands, scalar, mask)]
        return arithmetic.on_vectors(operation, operands, mask)


def _is_short(ref: Ref | None, levels: int = _DEEPEST_CONSTANT) -> bool:
    """Whether a constant is built without blending lane ranges, of which there can be hundreds."""
    if not isinstance(ref, OpNode) or ref.signature.price is None:
        return True
    left = levels - (_BLEND_DEPTH if ref.signature.price.name == "vsel" else 1)
    return levels > 0 and all(_is_short(operand, left) for operand in ref.operands)


def apply(
    program: VectorProgram, operation: Operation, inputs: Sequence[Datum], mask: Datum | None = None
) -> Sequence[Datum]:
    """The results of a lane-wise op: a constant mask, a splat, or those of a new step."""
    if limit := operation.limit():
        raise program.impossible(limit)
    kind, element = operation.kind, operation.element
    if kind == "expdif" and element == "f16":
        return [widening_difference(program, inputs, mask)]
    if inputs[-1].splat is None:  # Only the last operand has a scalar form.
        if (operation.traits.commutes or kind == "cmp") and inputs[0].splat is not None:
            inputs = inputs[::-1]
            operation = operation._replace(predicate=MIRRORED.get(operation.predicate, ""))
        elif kind == "fma" and inputs[1].splat is not None:
            inputs = [inputs[0], inputs[2], inputs[1]]
    folded = fold(operation, inputs, mask)
    if isinstance(folded, np.ndarray):
        return [program.constant_mask(folded)]
    if folded and element and (scalar := folded.as_scalar(inputs[-1].width)):
        return [program.integer_splat(scalar, len(folded.lanes), element)]
    classes = joint_classes([*inputs, *filter(None, [mask])])
    stored = [datum for datum in inputs if not datum.generated]
    # Mask logic works at the width of a mask that is in registers; a generated one fits any.
    width = stored[0].width if element is None and stored else inputs[-1].width
    elements = [element if letter == "v" else None for letter in operation.traits.results]
    results = [program.datum(e, width, classes, known=folded) for e in elements]
    return program.add(Lanewise(program, operation, results, inputs, mask))


def blended(program: VectorProgram, mask: Datum | None, true: Datum, false: Datum | None) -> Datum:
    """`true` where the mask is on, and elsewhere `false`, or zero."""
    if mask is None or true.element is None:
        return true
    false = false or program.integer_splat(0, true.lanes, true.element)
    return apply(program, Operation("select", true.element), [mask, true, false])[0]


def _lanewise(program: VectorProgram, vmi: Vmi) -> Sequence[Datum]:
    data = vmi.inputs[-1] if vmi.kind == "select" else vmi.inputs[0]
    inputs = [program.operand(v, lanes_of(data), element_of(data).name) for v in vmi.inputs]
    if vmi.kind in ("shl", "shr") and inputs[0].width != inputs[1].width:
        raise program.impossible("a vector of shift counts must be as wide as the data")
    operation = Operation(vmi.kind, element_name(data), vmi.signed, vmi.predicate, vmi.precise)
    return apply(program, operation, inputs, program.mask(vmi.mask))


RULES = dict.fromkeys(LANEWISE, _lanewise)
