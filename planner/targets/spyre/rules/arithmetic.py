"""The steps of element-wise math and of reductions: each op alone, and each fusion ending in it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

from planner.costs import Instruction
from planner.errors import Notice
from planner.ir import Block, Op, Value
from planner.targets.base import Rejection
from planner.targets.spyre import ops
from planner.targets.spyre.fusion import statistics
from planner.targets.spyre.fusion.selection import Selection, Selector
from planner.targets.spyre.layouts.names import QFP8CH, QFP8WT, element
from planner.targets.spyre.layouts.spaces import Space, aligned, broadcasting
from planner.targets.spyre.rules import lowerings as rules
from planner.targets.spyre.rules.extras import product_steps, with_log32
from planner.targets.spyre.rules.host import HOST, host_lowerings, host_warning
from planner.targets.spyre.rules.steps import SEPARATE_SUMS, Outline, Step, per_element
from planner.targets.spyre.shapes import elements, extents, is_tensor
from planner.targets.spyre.terms import Term

_ARITH = Instruction("arith")
# What a reduction spends on each element that it reads.
_REDUCING = {"exx2": [Instruction("exx2")], "mean": [_ARITH] * 2, SEPARATE_SUMS: [_ARITH] * 4}


class Arithmetic:
    def __init__(self, outline: Outline, precision: str) -> None:
        self._outline, self._terms = outline, outline.terms
        self._planned = outline.program.planned
        self._block_of = outline.function.block_of
        self._selector = Selector(outline.terms, precision, outline.rejections)
        self._may_normalize = statistics.may_have_layernorm(outline.terms)

    def elementwise(self, term: Term) -> list[Step]:
        steps = self._alone_and_fused(term, self._block_of[term.op])
        found = self._may_normalize and statistics.layernorm(self._selector, self._terms, term)
        if found:
            steps += self._layernorm(found, term.op)
        return steps

    def can_fuse(self, generic: Op) -> bool:
        """Whether a generic of one op ends a chain, which then takes the place of its body."""
        term = self._terms.of.get(generic.result)
        return term is not None and bool(self._selector.selections(term))

    def is_foreign(self, body: Block) -> bool:
        """Whether a body has math that the device lacks, and that no fusion takes away."""
        results = (op.result for outer in body.ops for op in outer.walk() if op.results)
        terms = [self._terms.of[value] for value in results if value in self._terms.of]
        offered = {term.op: self._selector.selections(term) for term in terms}
        absorbed = {op for found in offered.values() for one in found for op in one.absorbed}
        return any(
            op not in absorbed and all(one.recipe.foreign for one in found)
            for op, found in offered.items()
            if found
        )

    def _alone_and_fused(self, term: Term, block: Block) -> list[Step]:
        steps: list[Step] = []
        bits = element(term.op.result).bits
        offered = (with_log32(selection, bits) for selection in self._selector.selections(term))
        for selection in chain.from_iterable(offered):
            self._outline.absorb(selection)
            if is_tensor(term.op.result):
                steps += self._on_tensors(term, selection, block)
            else:
                steps.append(self._step(term, selection, block))
        return steps

    def _step(
        self,
        term: Term,
        selection: Selection,
        block: Block,
        operands: tuple[Value, ...] = (),
        lowerings: tuple[rules.Lowering, ...] = (),
    ) -> Step:
        op, recipe = term.op, selection.recipe
        scalars = (leaf.value for leaf in recipe.leaves if not is_tensor(leaf.value))
        return Step(
            selection.name,
            op,
            block,
            op,
            operands,
            (self._planned(op.result),),
            lowerings,
            traffic="pointwise" if is_tensor(op.result) else None,
            work=per_element(recipe.instructions, term.count),
            selection=selection,
            scalars=tuple(value for value in scalars if value in self._terms.of),
            warning=_scheduler_warning(op, recipe.rejected),
        )

    def _on_tensors(self, term: Term, selection: Selection, block: Block) -> Iterator[Step]:
        leaves = dict.fromkeys(leaf.value for leaf in selection.recipe.leaves)
        varying = (v for v in leaves if is_tensor(v) and v not in self._terms.uniform)
        operands, result = tuple(map(self._planned, varying)), self._planned(term.op.result)
        if selection.recipe.foreign and self._terms.is_on_device:
            names = " or ".join(x for x in dict.fromkeys(selection.recipe.rejected) if "math." in x)
            what = f"the device has no {names.replace('math.', '')} of {element(result)}"
            yield _on_host(self._step(term, selection, block, operands), what)
            return
        space = broadcasting(operands, result)
        if selection.recipe.foreign:
            space = replace(space, ordered=space.loops)
        if term.kind == "layernormnorm":
            space = replace(space, sticks=space.loops[::-1])
        reject = partial(Rejection, term.op, selection.name)
        lanewise = self._outline.legal(rules.lanewise(space, reject))
        step = self._step(term, selection, block, operands, lanewise)
        if not (term.kind == "cast" and operands and _crosses_fp8(operands[0], result)):
            yield step
            return
        asked = term.attrs.get("packing")
        # QFP8WT interleaves two rows, which only device shapes can say.
        packings = (QFP8CH, QFP8WT) if self._terms.is_on_device else (QFP8CH,)
        packed = rules.quantized(operands[0], result, (asked,) if asked else packings, reject)
        yield replace(step, lowerings=self._outline.legal(packed))
        if not asked:
            what = "the device casts no fp8 in STANDARD order"
            yield _on_host(step, what, f"keep fp8 as {QFP8CH}")

    def reduction(self, op: ops.Reduction, block: Block | None = None) -> list[Step]:
        (source,), rank = op.operands, len(extents(op.result))
        space = Space(
            extents(source),
            (aligned(source, rank),),
            (aligned(op.result, rank),),
            reduced=(op.axis,),
            sticks=(op.axis,) if op.kind == "exx2" else None,
        )
        lowerings = self._outline.legal(rules.lanewise(space, partial(Rejection, op.op, op.kind)))
        steps = [
            Step(
                name,
                op.op,
                block or self._block_of[op.op],
                op.op,
                op.operands,
                op.results,
                lowerings,
                traffic="reduce",
                work=per_element(_REDUCING.get(name, [_ARITH]), elements(source)),
                computation=op,
            )
            for name in (("exx2", SEPARATE_SUMS) if op.kind == "exx2" else (op.kind,))
        ]
        return product_steps(steps[0], space) if op.kind == "prod" else steps

    def two_sums(self, op: ops.TwoSums) -> list[Step]:
        found = statistics.exx2(self._selector, self._terms, op)
        if found is None:
            return []
        self._outline.optional.update(found.selection.absorbed)
        return [replace(self._step(found.last, found.selection, op.body), results=found.results)]

    def _layernorm(self, found: statistics.LayerNorm, root: Op) -> list[Step]:
        """Three steps, which the plan reports at the mean, at the square root and at the end."""
        block = self._block_of[root]
        sums = self.reduction(found.sums, block)[0]
        scale = self._alone_and_fused(found.scale, block)[0]
        norm = self._alone_and_fused(found.norm, block)[0]
        assert norm.selection is not None
        reused = (found.mean, found.square_root)
        fused = replace(norm.selection, absorbed=found.absorbed, inexact=True, reused=reused)
        self._outline.absorb(fused)
        self._outline.optional.update((sums.choice, scale.choice))
        return [
            replace(sums, op=found.mean),
            replace(scale, op=found.square_root),
            replace(norm, choice=root, op=root, selection=fused),
        ]


def _on_host(step: Step, what: str, way_out: str = "") -> Step:
    (result,) = step.results
    return replace(
        step,
        name=HOST,
        lowerings=host_lowerings(step.operands, result),
        traffic=HOST,
        work=(),
        warning=host_warning(what, result, step.op.location if step.op else None, way_out),
    )


def _crosses_fp8(source: Value, result: Value) -> bool:
    old, new = element(source), element(result)
    return old.is_float and new.is_float and (old.bits == 8) != (new.bits == 8)


def _scheduler_warning(op: Op, rejected: tuple[str, ...]) -> Notice | None:
    if not rejected:
        return None
    names = " and ".join(dict.fromkeys(rejected))
    message = f"Spyre's scheduler will reject {names}, and no intrinsic replaces it here"
    return Notice(
        message, op.location, "it is left in place; compute it on the host, or respell it"
    )
