"""Code for other parts of the chip, which a comparison steps over if both kernels have it.

A tile op, a cube section or a SIMT launch may write UB, so it counts as a synchronisation, after
which the vector code reads new input. A scalar that it gives is 1. The planner knows nothing of
either, so its code must be right for these as for any others.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from planner.check import arith
from planner.check.arith import Action
from planner.check.interpreter import results_of
from planner.errors import Notice
from planner.ir import Function, Op, Region, Type
from planner.targets.ascend.check.core import Core
from planner.targets.ascend.check.syntax import MAKERS, kind_of
from planner.targets.ascend.read.foreign import is_cube_pointer, is_foreign, is_foreign_function
from planner.targets.ascend.read.vmi import is_planned


def has_vectors(op: Op) -> bool:
    types = (value.type for inner in op.walk() for value in (*inner.operands, *inner.results))
    return any(is_planned(type_) or kind_of(type_) in "vma" for type_ in types)


def _is_skipped(core: Core, caller: Function, op: Op) -> bool:
    if callee := core.kernel.callee(caller, op):
        return is_foreign_function(callee)
    if not is_foreign(op) or has_vectors(op):
        return False
    values = (*op.operands, *op.results)
    return op.name not in MAKERS or any(is_cube_pointer(value.type) for value in values)


def _skipped(core: Core, function: Function, region: Region) -> Iterator[Op]:
    for op in (op for block in region.blocks for op in block.ops):
        if _is_skipped(core, function, op):
            yield op
        else:
            for inner in op.regions:
                yield from _skipped(core, function, inner)


def _stand_in(core: Core, op: Op) -> Action:
    results = [arith.cast(1, r.type) if kind_of(r.type) in "nf" else None for r in op.results]

    def step(*operands: Any) -> Any:
        if not results:
            core.synchronise(op)
        return results_of(op, results)

    return step


def _effects(ops: Sequence[Op]) -> list[tuple[str, list[Type]]]:
    inside = (inner for op in ops if not op.results for inner in op.walk() if not inner.results)
    return [(op.name, [operand.type for operand in op.operands]) for op in inside]


def step_over(
    source: Core, functions: Sequence[Function], emitted: Core, twins: Sequence[Function]
) -> list[Notice]:
    """Gives both cores their stand-ins, unless the kernels differ there. Says what that hides."""
    ours, theirs = (
        [op for f in group if not is_foreign_function(f) for op in _skipped(core, f, f.body)]
        for core, group in ((source, functions), (emitted, twins))
    )
    # A pointer that such an op gives would lead the rest of the kernel nowhere.
    results = (result.type for op in (*ours, *theirs) for result in op.results)
    gives_pointer = any(kind_of(t) == "p" and not is_cube_pointer(t) for t in results)
    if not ours or gives_pointer or _effects(ours) != _effects(theirs):
        return []
    for core, ops in ((source, ours), (emitted, theirs)):
        core.stand_ins = {op: _stand_in(core, op) for op in ops}
    names = ", ".join(dict.fromkeys(op.name for op in ours))
    message = f"@{functions[0].name} is checked without these, which are not simulated: {names}"
    return [Notice(message, ours[0].location)]
