"""Puts a private function's code where a `vecscope` calls it.

PTOAS's emission check wants every vector instruction inside a scope, and no vector can enter one
of the callee's own. The code goes in as an `scf.execute_region`, so it stays the block that was
priced.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator

from planner.errors import Source
from planner.ir import Function, Kernel, Op
from planner.ir.text import Edits, read_mlir
from planner.targets.ascend.facts.places import SCOPES

_NAME = re.compile(r"%[\w$.-]+")
_RETURN = re.compile(r"^(func\.)?return\b|^\"func\.return\"")


def _scoped_calls(kernel: Kernel) -> Iterator[tuple[Op, Function]]:
    for caller in kernel.functions:
        for scope in (op for op in caller.walk() if op.name in SCOPES):
            for call in scope.walk():
                callee = kernel.callee(caller, call)
                if callee and not callee.public and not _reaches_itself(kernel, callee):
                    yield call, callee


def _reaches_itself(kernel: Kernel, function: Function) -> bool:
    reached = kernel.selected(function.name)
    return any(kernel.callee(f, op) is function for f in reached for op in f.walk())


def with_calls_inlined(text: str, original: Kernel) -> str:
    if not any(_scoped_calls(original)):
        return text
    inlined: set[str] = set()
    while True:  # Each round exposes the calls that the last one's callees make.
        kernel = read_mlir(Source(original.source.name, text), "ascend", original.limits)
        edits, calls = Edits(kernel.source), list(_scoped_calls(kernel))
        for call, callee in calls:
            edits.replace_op(call, _body(kernel, edits, call, callee))
            inlined.add(callee.name)
        called = {kernel.callee(f, op) for f in kernel.functions for op in f.walk()}
        unused = [f.op for f in kernel.functions if f.op and f.name in inlined and f not in called]
        for op in unused:
            edits.replace_op(op, [])
        if not calls and not unused:
            return text
        text = edits.apply()


def _body(kernel: Kernel, edits: Edits, call: Op, callee: Function) -> list[str]:
    text, (start, end) = kernel.source.text, callee.body.span
    names = {
        f"%{a.name}": f"%{v.name}" for a, v in zip(callee.arguments, call.operands, strict=True)
    }
    body = text[start + 1 : end - 1]
    for block in reversed(callee.body.blocks):
        at, stop = (offset - start - 1 for offset in block.ops[-1].span)
        spelling = '"scf.yield"' if block.ops[-1].generic else "scf.yield"
        body = body[:at] + _RETURN.sub(spelling, body[at:stop]) + body[stop:]
    for name in _NAME.findall(body):
        if name not in names:
            names[name] = edits.fresh(name)
    lines = textwrap.dedent(_NAME.sub(lambda match: names[match[0]], body)).strip().splitlines()
    defined = text[call.span.start : text.index("=", call.span.start) + 2] if call.results else ""
    types = f"-> ({', '.join(str(result.type) for result in call.results)}) " * bool(call.results)
    return [f"{defined}scf.execute_region {types}{{", *(f"  {line}" for line in lines), "}"]
