"""Puts a private function's code where a `vecscope` calls it; `facts/calls.py` says why."""

from __future__ import annotations

from collections.abc import Container

from planner.ir import Kernel, Region
from planner.ir.calls import reachable
from planner.ir.inline import Inliner
from planner.ir.rewriter import Rewriter
from planner.ir.text import kernel_of
from planner.targets.ascend.facts.calls import is_inlined


def with_calls_inlined(file: Region, source: Kernel, left: Container[str]) -> Region:
    """`file` is a rewrite of `source`. A callee that nothing names any more is dropped.

    The functions that are `left` as VMI are not touched.
    """
    before = kernel_of(file, source.source, source.target, source.limits)
    inliner, rewriter = Inliner(before, is_inlined), Rewriter()
    for function in before.functions:
        if function.name not in left:
            inliner.inline_into(function, rewriter)
    if not inliner.inlined:
        return file
    file = rewriter.apply(file)
    after = kernel_of(file, source.source, source.target, source.limits)
    pairs = zip(before.functions, after.functions, strict=True)
    named = {op.attributes.get("symbol") for op in file.walk()}
    roots = [new for old, new in pairs if old not in inliner.inlined or old.name in named]
    kept = reachable(after, roots)
    rewriter = Rewriter()
    for function in after.functions:
        if function not in kept and function.op is not None:
            rewriter.replace(function.op, [])
    return rewriter.apply(file)
