"""Makes a candidate of each lowering that the whole function allows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from planner.analysis.assumptions import parse_promises
from planner.analysis.frequency import Frequencies
from planner.analysis.names import name_of
from planner.ir import Block, Function, Kernel, Op, Value
from planner.ir.dialects import triton
from planner.targets.base import Candidate, Options, Problem, Proposal, Rejection
from planner.targets.memref.facts.scalars import TritonScalars
from planner.targets.memref.read.sharing import is_passed_twice
from planner.targets.memref.rules.steps import ANYWHERE, Buffers, Lowering, Path, Step, Translation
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
        may_alias = options.may_alias or is_passed_twice(kernel, translation.function)
        written = _written(translation, may_alias)
        for step in translation.steps:
            legal, illegal = _screened(step, written[step])
            rejections += [
                *(_advised(r, translation, functions) for r in step.rejections),
                *illegal,
            ]
            readers = translation.readers.get(step, ())
            candidates += [
                _candidate(step, one, blocks[step.op], copies[step.op], readers)
                for one in legal
                if readers or one.path is not Path.IN_PLACE
            ]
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


def _advised(
    rejection: Rejection, translation: Translation, functions: Sequence[Function]
) -> Rejection:
    """A rule's promises start with an argument's bare name, which another function may share."""
    arguments = {f"%{value.name}": value for value in translation.function.arguments}
    promises = []
    for promise in rejection.promises:
        name, _, rest = promise.partition(" ")
        if name not in arguments:  # The grid has no name in the source.
            return rejection._replace(promises=())
        promises.append(f"{name_of(arguments[name], functions)} {rest}")
    return rejection._replace(promises=tuple(promises))


def _written(translation: Translation, may_alias: bool) -> dict[Step, str | None]:
    """For each step, why its memory may change while the function runs."""
    reached = translation.steps
    written = dict.fromkeys(buffer for step in reached if step.writes for buffer in reached[step])
    reasons: dict[Step, str | None] = {}
    for step, buffers in reached.items():
        reasons[step] = None
        if own := [buffer for buffer in buffers if buffer in written and buffer is not ANYWHERE]:
            reasons[step] = f"the kernel also writes {' and '.join(map(repr, own))}"
        elif written and (ANYWHERE in written or ANYWHERE in buffers):
            reasons[step] = "an address made of an integer may lie in any buffer"
        elif written and may_alias:
            reasons[step] = f"the kernel writes {next(iter(written))!r}, which may overlap it"
        elif triton.is_volatile(step.op):
            reasons[step] = "it is volatile"
    return reasons


def _screened(step: Step, written: str | None) -> tuple[list[Lowering], list[Rejection]]:
    if written is None:
        return [one for one in step.lowerings if one.buffers is not Buffers.WRITTEN], []
    unsafe = [one for one in step.lowerings if one.buffers is Buffers.UNWRITTEN]
    legal = [one for one in step.lowerings if one not in unsafe]
    names = (one.name if one.path is Path.LOCAL else str(one.path) for one in unsafe)
    reason = f"{written}, and this could read it after a write"
    return legal, [Rejection(step.op, name, reason) for name in names]


def _candidate(
    step: Step, lowering: Lowering, block: Block, copies: int, readers: Sequence[Step]
) -> Candidate[Pick]:
    """The weight of the source's block is that of all the `copies` of its op, so they share it.

    A load in place needs each of its `readers` to be a direct store.
    """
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
        needs=tuple(readers) if lowering.path is Path.IN_PLACE else (),
        gives=(step,) if lowering.path is Path.DIRECT else (),
        instructions=tuple(i._replace(amount=i.amount / copies) for i in lowering.instructions),
        choice=step,
        op=step.op,
        layouts=((value, lowering.layout),),
        notes=tuple(notes),
        detail=Pick(step, lowering),
    )
