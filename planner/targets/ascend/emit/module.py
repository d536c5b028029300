"""The emitted file: the source, with each planned function replaced."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from planner.ir import Function, Kernel, Op, Region
from planner.ir.calls import call_sites, reachable
from planner.ir.kernel import ALIAS
from planner.ir.rewriter import Rewriter
from planner.ir.text import print_file
from planner.targets.ascend.emit.forms import FORMS, WITH_OFFSET_TYPES
from planner.targets.ascend.emit.inlining import with_calls_inlined
from planner.targets.ascend.emit.offsets import with_offsets_alike
from planner.targets.ascend.hardware.memory import SQUEEZE_NUMBER
from planner.targets.ascend.read.vmi import external_with_vectors, is_planned


def module_of(
    kernel: Kernel, emitted: Mapping[Function, Op], left: Collection[Function], offset_types: bool
) -> Region:
    """Only the functions that are `left` keep their VMI. Any other that needs it unplanned goes."""
    assert kernel.file is not None
    rewriter = Rewriter()
    for function in kernel.functions:
        assert function.op is not None
        if function in emitted:
            rewriter.replace(function.op, [with_offsets_alike(emitted[function], offset_types)])
        elif function not in left and any(map(_has_vmi, reachable(kernel, [function]))):
            # A callee is planned for its planned callers alone, so no other may stay.
            rewriter.replace(function.op, [])
    if not (left or external_with_vectors(kernel)):
        for op in filter(_is_vmi_alias, kernel.file.entry.ops):
            rewriter.replace(op, [])
    file = rewriter.apply(kernel.file)
    if len(kernel.functions) > 1 and any(call_sites(kernel, kernel.functions)):
        file = with_calls_inlined(file, kernel, {function.name for function in left})
    return file


def module_text(file: Region, offset_types: bool) -> str:
    return print_file(_with_squeezes_apart(file), WITH_OFFSET_TYPES if offset_types else FORMS)


def _is_vmi_alias(op: Op) -> bool:
    return op.name == ALIAS and op.attributes["definition"].startswith(("!pto.vmi.", "#pto.vmi."))


def _has_vmi(function: Function) -> bool:
    return any(is_planned(value.type) for value in function.values)


def _with_squeezes_apart(file: Region) -> Region:
    """Numbers each `vsqz` that feeds a store, through the whole file, so that CSE merges none."""
    squeezes = [op for op in file.walk() if SQUEEZE_NUMBER in op.attributes]
    if not squeezes:
        return file
    rewriter = Rewriter()
    for number, op in enumerate(squeezes):
        rewriter.update(op, attributes={SQUEEZE_NUMBER: str(number)})
    return rewriter.apply(file)
