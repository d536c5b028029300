"""The memref target, as the pipeline sees it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from planner.errors import InputError, suggest
from planner.ir import Kernel, Value
from planner.targets.base import Candidate, Checker, Options, Review, Target
from planner.targets.memref.emit.module import emit
from planner.targets.memref.propose.candidates import MemrefProposal, Pick, propose, subject
from planner.targets.memref.rules.steps import LAYOUTS, Lowering, Step, Translation


class Memref(Target[Sequence[Translation], Pick]):
    options = frozenset(("assume", "trips", "parallel_scatter", "may_alias"))

    def graph_model(self) -> None:
        return None

    def checker(self) -> Checker:
        from planner.targets.memref.check.checker import MemrefChecker

        return MemrefChecker()

    def default_costs(self, kernel: Kernel) -> str:
        return "memref"

    def propose(self, kernel: Kernel, options: Options) -> MemrefProposal:
        if kernel.syntax != "mlir":
            raise InputError("the memref target reads Triton IR only", kernel.source.at(0))
        return propose(kernel, options)

    def _in_first_format(self, candidate: Candidate[Pick]) -> Candidate[Pick]:
        """Its tables had one price for each kind of copy, and none for intermediate results."""
        instructions = (
            one._replace(tags=tuple(tag for tag in one.tags if tag not in ("masked", "stored")))
            for one in candidate.instructions
            if "computed" not in one.tags
        )
        return replace(candidate, instructions=tuple(instructions))

    def layout_label(self, proposal: MemrefProposal, value: Value, text: str) -> str:
        word = text.strip().lower()
        label = "elements" if word in ("gather", "scatter") else word
        if label not in LAYOUTS:
            raise InputError(f"an access has no layout {text}", hint=suggest(text, LAYOUTS))
        return label

    def emit(
        self, kernel: Kernel, proposal: MemrefProposal, chosen: Sequence[Candidate[Pick]]
    ) -> str:
        return emit(proposal.context, dict(candidate.detail for candidate in chosen))

    def review(
        self, kernel: Kernel, proposal: MemrefProposal, chosen: Sequence[Candidate[Pick]]
    ) -> Review:
        lowerings = dict(candidate.detail for candidate in chosen)
        facts = {}
        for translation in proposal.context:
            steps = translation.steps.items()
            accesses = [_described(step, lowerings[step], buffers) for step, buffers in steps]
            facts[translation.function] = {"accesses": accesses}
        return Review(facts=facts)


def _described(step: Step, lowering: Lowering, buffers: Sequence[Value]) -> dict[str, object]:
    op = step.op
    return {
        "value": subject(op).name,
        "op": op.name,
        "line": op.location.line if op.location else None,
        "lowering": lowering.name,
        "path": str(lowering.path),
        "full_blocks": lowering.full_blocks,
        "buffers": [buffer.name for buffer in buffers],
        "layout": step.layout,
        "mask": step.mask,
        "unstructured_because": step.unstructured_because,
    }


TARGET = Memref()
