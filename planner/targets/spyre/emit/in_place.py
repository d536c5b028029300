"""Rewrites planned MLIR in place. Whatever the plan does not touch stays as it came."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from planner.ir import Block, Op, Value
from planner.ir.builder import Builder
from planner.ir.dialects import linalg
from planner.ir.rewriter import Rewriter
from planner.solver import Candidate
from planner.targets.spyre.emit.generic import REPAIR, Generic, Use, blank, compute, generic_op
from planner.targets.spyre.emit.splats import with_splats
from planner.targets.spyre.fusion.selection import Selection
from planner.targets.spyre.layouts.affine import ZERO, Subscript, loops
from planner.targets.spyre.layouts.geometry import on_logical_shape
from planner.targets.spyre.layouts.names import SPARSE, Layout
from planner.targets.spyre.layouts.wiring import Wiring
from planner.targets.spyre.ops import FLOATS, LoopsWithBody, Slot, origin
from planner.targets.spyre.propose.candidates import Detail, Placed
from planner.targets.spyre.read.hints import ARRANGED
from planner.targets.spyre.read.mlir_terms import SPLATS
from planner.targets.spyre.rules import repairs
from planner.targets.spyre.rules.lowerings import Lowering
from planner.targets.spyre.rules.steps import ABSORBS, Outline, Step
from planner.targets.spyre.shapes import extents

_SCHEDULED = ("linalg.add", "linalg.sub", "linalg.mul", "linalg.max", "linalg.min")
_REMOVABLE = ("arith.constant", "tensor.empty", *SPLATS)


class InPlace:
    """Records the changes to one function.

    A result keeps its name, and holds the layout that it is made in. Each repair defines a further
    value, and each reader is pointed at the one in the layout that it needs:

        %w = arith.extf %x              %w = linalg.generic ins(%x), staggered by its maps
        return %w                       %w_rearrange = linalg.generic ins(%w)
                                        return %w_rearrange
    """

    def __init__(self, outline: Outline, rewriter: Rewriter, wiring: Wiring) -> None:
        self._outline, self._function = outline, outline.function
        self._rewriter, self._wiring = rewriter, wiring
        self._builder = Builder()
        self._tensors: dict[tuple[Value, Layout], Value] = {}
        self._made: dict[Value, Value] = {}
        self._operands: dict[Op, dict[int, Value]] = defaultdict(dict)
        self._gone: set[Op] = set()
        self._still_read: set[Value] = set()

    def rewrite(self, chosen: Sequence[Candidate[Detail]]) -> None:
        placed = [c.detail for c in chosen if isinstance(c.detail, Placed)]
        for step, lowering in placed:
            for value, layout in zip(map(origin, step.results), lowering.gives, strict=False):
                self._tensors[value, layout] = self._made[value] = _resized(value, layout)
        for candidate in chosen:
            if isinstance(candidate.detail, repairs.Repair):
                self._repair(candidate.detail, candidate.block)
        for step, lowering in placed:
            self._step(step, lowering)
        for op in self._function.walk():
            if op.name == "linalg.fill":  # It is no step, but its `outs` may have been padded.
                self._redirect(op, {})
        for op, operands in self._operands.items():
            self._redirect(op, operands)
        self._remove_unused({step.choice for step, _ in placed})
        if self._outline.program.has_hints and (head := self._function.op):
            # The hints still describe memory, but the permutations are in the text now.
            self._rewriter.update(head, attributes={**head.attributes, ARRANGED: True})

    def _tensor(self, value: Value, layout: Layout) -> Value:
        """A uniform value is itself in every layout."""
        return self._tensors.get((origin(value), layout), origin(value))

    def _place(
        self, tensor: Value, layout: Layout, counters: Sequence[Subscript], written: str
    ) -> list[Subscript]:
        """Where to read, in a loop nest that counts along the stick in the order `written`."""
        place, (read, stick) = list(counters), layout
        if stick is not None:
            place[stick] = self._wiring.source(place[stick], written, read)
        return [index.within(size) for index, size in zip(place, extents(tensor), strict=True)]

    def _repair(self, repair: repairs.Repair, block: Block) -> None:
        kind, value, source, destination = repair._replace(value=origin(repair.value))
        old = self._tensor(value, source)
        if kind == repairs.LEFT_TO_THE_BACKEND and destination == SPARSE:
            kind = repairs.EXPAND  # Later casts rely on it, so the text must show it.
        is_silent = kind in (repairs.ACCEPT, repairs.LEFT_TO_THE_BACKEND)
        if is_silent or (value, destination) in self._tensors:
            self._tensors.setdefault((value, destination), old)
            return
        suffix = "staggered" if destination.staggered else kind
        new = self._builder.new(_resized(value, destination).type, f"{value.name}_{suffix}")
        self._tensors[value, destination] = new
        counters = loops(extents(new))
        generic = Generic(value.name, len(counters))
        lane = generic.read(old, self._place(old, source, counters, destination.arrangement))
        if kind == repairs.REARRANGE and lane.type.name in (*FLOATS, "i32"):
            lane = generic.body.value("spyreop.identity", [lane], lane.type)
        generic.write(blank(self._builder, new.type, new.name), counters)
        ops = [*self._builder.take(), generic.op([new], [lane], kind)]
        producer = self._function.producer.get(value)
        if producer is not None and self._function.block_of[value] is block:
            self._rewriter.insert_after(producer, ops)
        else:
            self._rewriter.insert_at_start(block, ops)

    def _step(self, step: Step, lowering: Lowering) -> None:
        tensors = [self._tensor(*need) for need in zip(step.operands, lowering.needs, strict=True)]
        if step.selection is not None and step.op is not None:
            if step.lowerings:
                self._tensor_math(step, step.op, step.selection, lowering)
            elif not step.selection.is_as_written:
                self._scalar_math(step, step.op, step.selection)
        elif isinstance(step.computation, LoopsWithBody):
            self._generic(step, step.computation, lowering, tensors)
        else:
            for (op, position), tensor in zip(step.slots, tensors, strict=True):
                self._operands[op][position] = tensor

    def _replace(self, op: Op, ops: Sequence[Op]) -> None:
        self._gone.update(op.walk())
        self._rewriter.replace(op, ops)

    def _scalar_math(self, step: Step, op: Op, selection: Selection) -> None:
        inputs = {leaf: leaf.value for leaf in selection.recipe.leaves}
        self._still_read.update(inputs.values())
        builder = Builder(f"{op.result.name}_s")
        compute(builder, selection.recipe, inputs, step.results)
        self._replace(op, builder.take())

    def _tensor_math(self, step: Step, op: Op, selection: Selection, lowering: Lowering) -> None:
        result, layouts = self._made[op.result], {}
        for value, layout in zip(step.operands, lowering.needs, strict=True):
            layouts[origin(value)] = layout
        if op.name in _SCHEDULED and not selection.absorbed and result is op.result:
            for position, value in enumerate(linalg.Structured(op).inputs):
                self._operands[op][position] = self._tensor(value, layouts.get(value, SPARSE))
            return
        counters, written = loops(extents(result)), lowering.gives[0].arrangement
        generic, inputs = Generic(op.result.name, len(counters)), {}
        for leaf in selection.recipe.leaves:
            self._still_read.add(leaf.value)
            layout = layouts.get(leaf.value, SPARSE)
            tensor = inputs[leaf] = self._tensor(leaf.value, layout)
            if tensor.type.element is not None:
                inputs[leaf] = generic.read(tensor, self._place(tensor, layout, counters, written))
        generic.write(blank(self._builder, result.type, result.name), counters)
        lane = compute(generic.body, selection.recipe, inputs)
        self._replace(op, [*self._builder.take(), *with_splats(generic.op([result], [lane]))])

    def _generic(
        self, step: Step, source: LoopsWithBody, lowering: Lowering, tensors: Sequence[Value]
    ) -> None:
        """Gives a generic new maps or types, if a cast or a stagger's padding calls for them."""
        op, generic = source.op, linalg.Structured(source.op)
        dense = [x for x in (*lowering.gives, *lowering.needs) if x.stick is not None]
        results = [self._made[value] for value in op.results]
        shapes = [extents(tensor) for tensor in (*results, *tensors)]
        is_padded = shapes != [extents(value) for value in (*step.results, *step.operands)]
        is_casting = len({layout.arrangement for layout in dense}) > 1
        if lowering.loop is None or not (is_padded or is_casting or step.name == ABSORBS):
            self._operands[op].update(zip(source.positions, tensors, strict=True))
            return
        lengths = list(source.space.extents)
        lead = source.space.varying(lowering.loop)[0].value
        lengths[lowering.loop] = on_logical_shape(lead, dense[0]).sizes[dense[0].stick or 0]
        counters, count = loops(lengths), len(generic.inputs)
        read = dict(zip(source.positions, zip(tensors, lowering.needs, strict=True), strict=True))
        uses = []
        for position, (value, index_map) in enumerate(zip(op.operands, generic.maps, strict=True)):
            tensor, layout = read.get(position, (value, SPARSE))
            if position >= count and position not in read:
                tensor = self._initial(op, value, results[position - count])
            place = [ZERO if loop is None else counters[loop] for loop in index_map.picked]
            uses.append(Use(tensor, self._place(tensor, layout, place, dense[0].arrangement)))
        attributes = dict(op.attributes)
        if step.name == ABSORBS:
            attributes[REPAIR] = repairs.REARRANGE
        inputs, outputs = uses[:count], uses[count:]
        new = generic_op(generic.iterators, inputs, outputs, op.regions[0], results, attributes)
        self._rewriter.replace(op, [new])

    def _initial(self, op: Op, written: Value, like: Value) -> Value:
        """An `outs` operand that is uniform or unread, at the size that `like` has."""
        tensor = self._made.get(written, written)
        if tensor.type == like.type:
            return tensor
        builder, stem = self._builder, f"{like.name}_init"
        producer = self._function.producer.get(written)
        if producer is not None and producer.name in SPLATS:
            tensor = builder.value("tensor.splat", producer.operands[:1], like.type, stem=stem)
        else:
            tensor = blank(
                builder, like.type, like.name, self._outline.terms.constants.get(written)
            )
        self._rewriter.insert_before(op, builder.take())
        return tensor

    def _redirect(self, op: Op, operands: dict[int, Value]) -> None:
        for position, value in enumerate(op.operands):
            tensor = operands.get(position) or self._initial(op, value, value)
            if tensor is not value:
                self._rewriter.set_operand(op, position, tensor)

    def _remove_unused(self, computed: set[Hashable]) -> None:
        """What a fusion stands for goes, and then the constants that only it used."""
        terms = self._outline.terms.of
        for op in self._function.walk():
            is_term = bool(op.results) and op.result in terms
            # A step's choice is its op; for an op left as written, its result or an operand.
            choices = (op, *op.results, Slot(op, 0))
            if is_term and op not in self._gone and computed.isdisjoint(choices):
                self._replace(op, [])
        for op in reversed(list(self._function.walk())):
            if op.name in _REMOVABLE and op.results and op not in self._gone:
                users = self._function.users[op.result]
                if users and self._gone.issuperset(users) and op.result not in self._still_read:
                    self._replace(op, [])


def _resized(value: Value, layout: Layout) -> Value:
    """The value itself, or one of its name that has room for a stagger's padding."""
    sizes = on_logical_shape(value, layout).sizes
    return (
        value if sizes == extents(value) else replace(value, type=replace(value.type, shape=sizes))
    )
