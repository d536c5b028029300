"""Makes a candidate of each lowering that the whole function allows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from planner.analysis.assumptions import parse_promises
from planner.analysis.frequency import Frequencies
from planner.ir import Block, Kernel, Op, Value
from planner.ir.dialects import triton
from planner.targets.base import Candidate, Options, Problem, Proposal, Rejection
from planner.targets.memref.facts.scalars import TritonScalars
from planner.targets.memref.rules.steps import Buffers, Lowering, Step, Translation
from planner.targets.memref.rules.translator import translate


class Pick(NamedTuple):
    """What a candidate stands for."""

    step: Step
    lowering: Lowering


MemrefProposal = Proposal[Sequence[Translation], Pick]


def propose(kernel: Kernel, options: Options) -> MemrefProposal:
    functions = kernel.selected(options.function)
    scalars = TritonScalars(kernel, functions, parse_promises(options.assume, functions))
    frequencies = Frequencies(kernel, functions, scalars, options.trips)
    entries = kernel.entry_points(options.function)
    translations = [translate(kernel, function, scalars, options) for function in entries]
    steps = [step for translation in translations for step in translation.steps]
    copies = Counter(step.op for step in steps)
    blocks = {op: f.block_of[op] for f in functions for op in f.walk() if op in copies}
    candidates: list[Candidate[Pick]] = []
    rejections: list[Rejection] = []
    for translation in translations:
        reached = translation.steps
        written = {buffer for step in reached if step.writes for buffer in reached[step]}
        for step, buffers in reached.items():
            legal, illegal = _screened(step, [buffer for buffer in buffers if buffer in written])
            rejections += [*step.rejections, *illegal]
            candidates += [_candidate(step, one, blocks[step.op], copies[step.op]) for one in legal]
    return Proposal(
        functions,
        Problem(candidates, steps, frequencies.weights),
        translations,
        tuple(dict.fromkeys(rejections)),
        guesses=frequencies.guesses,
        warnings=[warning for translation in translations for warning in translation.warnings],
    )


def subject(op: Op) -> Value:
    """What a plan calls an access: its result, or else its pointer."""
    return op.result if op.results else triton.transfer(op).pointer


def _screened(step: Step, written: Sequence[Value]) -> tuple[list[Lowering], list[Rejection]]:
    """`written` are those of the step's buffers that the function writes."""
    if not written:
        return [one for one in step.lowerings if one.buffers is not Buffers.WRITTEN], []
    names = " and ".join(f"%{buffer.name}" for buffer in written)
    reason = (
        f"the kernel also writes {names}, and a linalg.generic could be moved across those writes"
    )
    unsafe = [one for one in step.lowerings if one.buffers is Buffers.UNWRITTEN]
    legal = [one for one in step.lowerings if one not in unsafe]
    return legal, [Rejection(step.op, one.name, reason) for one in unsafe]


def _candidate(step: Step, lowering: Lowering, block: Block, copies: int) -> Candidate[Pick]:
    """The weight of the source's block is that of all the `copies` of its op, so they share it."""
    value = subject(step.op)
    name = f"{step.op.name} of %{value.name}"
    notes = []
    if step.unstructured_because:
        notes.append(f"{name} is not structured: {step.unstructured_because}")
    if lowering.note:
        notes.append(f"{name} {lowering.note}")
    return Candidate(
        lowering.name,
        block,
        instructions=tuple(i._replace(amount=i.amount / copies) for i in lowering.instructions),
        choice=step,
        op=step.op,
        layouts=((value, lowering.layout),),
        notes=tuple(notes),
        detail=Pick(step, lowering),
    )
