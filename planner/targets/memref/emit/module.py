"""Puts each chosen lowering in the place of its choice, and prints what is then used."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from planner.ir import Block, Op, Region
from planner.ir.dead_code import without_dead_code
from planner.ir.dialects import func, scf
from planner.ir.rewriter import Rewriter
from planner.ir.text import print_ops
from planner.targets.memref.rules import atomics
from planner.targets.memref.rules.steps import Lowering, Path, Step, Translation


def emit(translations: Sequence[Translation], chosen: Mapping[Step, Lowering]) -> str:
    """One module for each of the source's, split as `mlir-opt --split-input-file` expects."""
    modules: dict[int, list[Op]] = defaultdict(list)
    for translation in translations:
        modules[translation.function.module].append(_function(translation, chosen))
    return "\n// -----\n\n".join(print_ops([_module(ops)]) for ops in modules.values())


def _module(functions: Sequence[Op]) -> Op:
    callees: dict[str, Op] = {}
    for op in (op for function in functions for op in function.walk()):
        if op.name == "llvm.call":
            callees[op.attributes["callee"]] = atomics.definition(op)
        elif call := func.Call.of(op):
            callees[call.callee] = func.declaration(call)
    return Op("builtin.module", regions=(Region((Block((), (*functions, *callees.values())),)),))


def _function(translation: Translation, chosen: Mapping[Step, Lowering]) -> Op:
    rewriter = Rewriter()
    for step in translation.steps:
        reads = Rewriter()
        for load, choice in chosen[step].reads:
            memory, local = choice.regions
            _splice(reads, choice, memory if chosen[load].path is Path.IN_PLACE else local)
        _splice(rewriter, step.choice, reads.apply(chosen[step].region))
    body = without_dead_code(rewriter.apply(translation.body))
    result_types = [value.type for value in scf.yielded(body.entry)]
    return func.function(translation.function.name, body, result_types)


def _splice(rewriter: Rewriter, choice: Op, region: Region) -> None:
    block = region.entry
    rewriter.replace(choice, [op for op in block.ops if op is not block.terminator])
    for result, value in zip(choice.results, scf.yielded(block), strict=True):
        rewriter.replace_uses(result, value)
