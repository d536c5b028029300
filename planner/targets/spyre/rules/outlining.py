"""Makes the steps of a program: one rule for each op of `ops.py`, whatever it was read from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import assert_never

from planner.costs import Instruction
from planner.errors import Notice
from planner.ir import Value
from planner.ir.joins import Join
from planner.targets.base import Options, Rejection
from planner.targets.spyre import ops
from planner.targets.spyre.fusion.recipes import UNSUPPORTED
from planner.targets.spyre.layouts.geometry import all_layouts, is_whole, standard_layouts
from planner.targets.spyre.layouts.names import (
    ANY_STICK,
    FP8,
    STANDARD,
    Layout,
    along,
    element,
    lane_bits,
)
from planner.targets.spyre.layouts.orders import Ordered
from planner.targets.spyre.rules import lowerings as rules
from planner.targets.spyre.rules.arithmetic import Arithmetic
from planner.targets.spyre.rules.extras import product_steps
from planner.targets.spyre.rules.host import HOST, host_lowerings, host_warning
from planner.targets.spyre.rules.lowerings import Lowering, Reject
from planner.targets.spyre.rules.steps import ABSORBS, Outline, Step
from planner.targets.spyre.shapes import elements, extents

Rule = Callable[[Reject], Iterable[Lowering | Rejection]]


def outline_of(program: ops.SpyreFunction, options: Options) -> Outline:
    outliner = _Outliner(program, options)
    for op in program.ops:
        outliner.outline.steps += outliner.steps(op)
    outliner.outline.warnings.sort(key=lambda w: w.location.offset if w.location else 0)
    return outliner.outline


class _Outliner:
    def __init__(self, program: ops.SpyreFunction, options: Options) -> None:
        self.outline = Outline(program, warnings=list(program.warnings))
        self._program, self._terms = program, program.terms
        self._block_of = program.terms.function.block_of
        self._freed = options.freed
        self._arithmetic = Arithmetic(self.outline, options.precision)

    def steps(self, op: ops.SpyreOp) -> Sequence[Step]:
        match op:
            case ops.Elementwise():
                found = self._arithmetic.elementwise(op.term)
                return self.steps(op.otherwise) if op.otherwise and not found else found
            case ops.TensorOp():
                return self._computed(op)
            case ops.Source():
                return [self._source(op)]
            case ops.Sink():
                return [self._sink(op)]
            case Join():
                return [self._join(op)]
            case ops.TwoSums():
                return self._arithmetic.two_sums(op)
            case ops.Yields():
                nothing = (Lowering(()),)
                return [Step("body", op.body, op.body, lowerings=nothing, scalars=op.scalars)]
            case ops.Unplanned():
                if op.warning:
                    self.outline.warnings.append(op.warning)
                return [step for end in op.ends for step in self.steps(end)]
        assert_never(op)

    def _computed(self, op: ops.Computation) -> Sequence[Step]:
        match op:
            case ops.Reshaping():
                return [self._step(op, "view", partial(rules.reshaped, op))]
            case ops.Transposing():
                return [self._step(op, "view", partial(rules.transposed, op))]
            case ops.Slice():
                return [self._step(op, "view", partial(rules.sliced, op))]
            case ops.Concatenation():
                return [self._step(op, "concat", partial(rules.concatenated, op), "copy")]
            case ops.Gather():
                return [self._step(op, "gather", partial(rules.gathered, op), "gather")]
            case ops.IndexPut():
                return [self._step(op, "index_put", partial(rules.written_by_index, op), "gather")]
            case ops.Iota():
                plain = [Lowering((), (layout,)) for layout in standard_layouts(op.result)]
                return [self._step(op, "iota", lambda _: plain, "pointwise")]
            case ops.HostOp():
                return [self._on_host(op, f"the device has no {op.name}")]
            case ops.Barrier():
                return [self._barrier(op)]
            case ops.Matmul():
                return [self._matmul(op)]
            case ops.Reduction():
                return self._arithmetic.reduction(op)
            case ops.LoopsWithBody():
                return self._with_body(op)
            case ops.Loops():
                traffic = "reduce" if op.space.reduced else "copy"
                step = self._step(op, op.op.name, partial(rules.lanewise, op.space), traffic)
                return product_steps(step, op.space) if _multiplies(op) else [step]
        assert_never(op)

    def _fits(self, value: Value, layout: Layout) -> bool:
        """An op that keeps its types has no room for a stagger's padding."""
        return self._terms.is_on_device or is_whole(value, layout)

    def _step(self, op: ops.Computation, name: str, rule: Rule, traffic: str | None = None) -> Step:
        source, values = op.op, (*op.operands, *op.results)
        legal = self.outline.legal(rule(partial(Rejection, source, name)))
        if not (self._terms.is_on_device or (isinstance(op, ops.LoopsWithBody) and op.can_grow)):
            legal = tuple(x for x in legal if all(map(is_whole, values, (*x.needs, *x.gives))))
        positions = op.positions if isinstance(op, ops.LoopsWithBody) else range(len(op.operands))
        is_implicit = bool(source.attributes.get("implicit"))
        return Step(
            name,
            source,
            self._block_of[source],
            None if is_implicit else source,
            op.operands,
            op.results,
            legal,
            traffic,
            computation=op,
            slots=tuple(ops.Slot(source, position) for position in positions),
            is_implicit=is_implicit,
        )

    def _allowed(self, end: ops.Source | ops.Sink) -> tuple[Sequence[Ordered], bool]:
        """The layouts of a value that comes or goes, and whether the user's word binds them."""
        value = ops.origin(end.value)
        stated = [Ordered(layout, end.outermost) for layout in end.layouts]
        if end.is_boundary and value not in self._terms.uniform:
            self.outline.written.setdefault(value, stated[0])
        if end.is_boundary and value in self._freed:
            free = [Ordered(x) for x in all_layouts(end.value) if self._fits(value, x)]
            return [*free, *(order for order in stated if order.outermost)], False
        return stated, end.is_boundary

    def _source(self, source: ops.Source) -> Step:
        value, name = ops.origin(source.value), source.op.name if source.op else "input"
        allowed, is_stated = self._allowed(source)
        return Step(
            name,
            value,
            self._block_of[value],
            source.op,
            results=(source.value,),
            lowerings=tuple(Lowering((), (x.layout,), None, x.outermost) for x in allowed),
            is_stated=is_stated,
        )

    def _sink(self, sink: ops.Sink) -> Step:
        allowed, is_stated = self._allowed(sink)
        return Step(
            sink.name,
            sink.slot,
            self._block_of[sink.slot.op],
            sink.slot.op if sink.is_store else None,
            operands=(sink.value,),
            lowerings=tuple(Lowering((x.layout,), (), None, x.outermost) for x in allowed),
            slots=(sink.slot,),
            is_stated=is_stated,
            needs_order=True,
        )

    def _join(self, join: Join) -> Step:
        """One layout on every edge of a loop-carried value or of a branch's result."""
        first, last = join.values[0], join.values[-1]
        layouts = [layout for layout in all_layouts(first) if self._fits(first, layout)]
        edges, ends = len(join.edges), len(join.values)
        return Step(
            "join",
            last,
            self._block_of[last],
            operands=tuple(self._program.planned(edge.value) for edge in join.edges),
            results=join.values,
            lowerings=tuple(Lowering((x,) * edges, (x,) * ends) for x in layouts),
            slots=tuple(ops.Slot(edge.op, edge.position) for edge in join.edges),
            is_join=True,
        )

    def _on_host(self, op: ops.Computation, what: str, way_out: str = "") -> Step:
        step = self._step(op, HOST, lambda _: host_lowerings(op.operands, op.result), HOST)
        return replace(step, warning=host_warning(what, op.result, op.op.location, way_out))

    def _barrier(self, op: ops.Barrier) -> Step:
        lowering = Lowering((ANY_STICK,) * len(op.operands), (along(extents(op.result), -1),))
        step = self._step(op, "barrier", lambda _: [lowering], "copy")
        return replace(step, warning=ops.no_rule(op.name, op.op))

    def _matmul(self, op: ops.Matmul) -> Step:
        values = (*op.operands, op.result)
        left, right, total = element(values[0]), element(values[1]), element(op.result)
        count = elements(op.result) * op.depth
        are_halves = [element(value).is_float and lane_bits(value) == 16 for value in values]
        if not (all(are_halves[:2]) or left == right == FP8):
            what = f"Spyre has no matmul of {left} by {right}"
            step = self._on_host(op, what, "cast the operands to f16")
            work = Instruction(UNSUPPORTED, ("multiply_add",), count)
            return replace(step, work=(work,), scalars=op.scalars)
        # QFP8WT interleaves two rows, which only device shapes can say.
        is_fp8 = left == FP8 and self._terms.is_on_device
        if is_fp8 or all(are_halves):
            name, warning = "batchmatmulfp8" if is_fp8 else "batchmatmul", None
            lowerings = [rules.multiplied(op, is_fp8)]
        else:  # The device multiplies such factors, but not in the form that this MLIR has.
            message = f"Spyre has no matmul of {left} by {right} into {total}"
            hint = f"it stays as written, on {STANDARD} operands; cast them to f16"
            name, warning = op.op.name, Notice(message, op.op.location, hint)
            needs = (ANY_STICK,) * len(op.operands)
            lowerings = [Lowering(needs, (layout,)) for layout in standard_layouts(op.result)]
        step = self._step(op, name, lambda _: lowerings, "matmul")
        work = Instruction("multiply_add", (), count)
        return replace(step, work=(work,), scalars=op.scalars, warning=warning)

    def _with_body(self, op: ops.LoopsWithBody) -> list[Step]:
        if self._arithmetic.can_fuse(op.op):
            self.outline.optional.update(op.body.ops)
        space = op.space
        if self._arithmetic.is_foreign(op.body):
            space = replace(space, ordered=space.loops)
        traffic = "reduce" if space.reduced else "pointwise"
        step = self._step(op, op.op.name, partial(rules.lanewise, space), traffic)
        legal = tuple(filter(_gives_one_order, step.lowerings))
        step = replace(step, lowerings=legal, scalars=op.scalars)
        # On any other stick it can still run in order, with a rearrangement in its maps.
        served = {lowering.loop for lowering in legal}
        unserved = [loop for loop in space.stick_loops if loop not in served]
        in_order = tuple(rules.along_loop(space, loop, rules.IN_ORDER) for loop in unserved)
        steps = [step, replace(step, name=ABSORBS, lowerings=in_order)] if in_order else [step]
        if _multiplies(op):
            return [part for step in steps for part in product_steps(step, space)]
        return steps


def _multiplies(loops: ops.Loops) -> bool:
    """Whether a reduction that the source spells out yields a running product."""
    if not (loops.space.reduced and loops.op.regions):
        return False
    body = loops.op.regions[0].entry
    yielded = body.ops[-1].operands if body.ops else ()
    totals = set(body.arguments[len(body.arguments) - len(yielded) :])
    products = (op for op in body.ops if op.name in ("arith.mulf", "arith.muli"))
    return any(op.result in yielded and totals.intersection(op.operands) for op in products)


def _gives_one_order(lowering: Lowering) -> bool:
    """Permutations go on input maps, so all results must come out in one order."""
    return len({x.arrangement for x in lowering.gives if x.stick is not None}) < 2
