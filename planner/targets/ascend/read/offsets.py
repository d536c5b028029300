"""Whether a kernel writes the types of its offsets, as PTOAS has required since late in 2026.

    pto.vlds %p[%o] : !pto.ptr<f32, ub> -> V              August's form
    pto.vlds %p[%o] : !pto.ptr<f32, ub>, index -> V       today's, where %o may be i32 or i64 too

Each version's parser refuses the other's form.
"""

from __future__ import annotations

from planner.ir import Kernel, Op
from planner.ir.types import INDEX
from planner.targets.ascend.read.vmi import is_vmi

OFFSET_AT = {
    **dict.fromkeys(("pto.addptr", "pto.vlds", "pto.load", "pto.ld_dev"), 1),
    **dict.fromkeys(("pto.vsts", "pto.store", "pto.st_dev"), 2),
}
"""The ops beside VMI's whose form has changed, and which operand is the offset."""
_POINTERS = ("!pto.ptr", "memref")


def _position(op: Op) -> int | None:
    """In VMI, the offset is the integer that follows a pointer."""
    at = OFFSET_AT.get(op.name)
    if is_vmi(op):
        pointers = (n for n, operand in enumerate(op.operands) if operand.type.name in _POINTERS)
        at = next((n + 1 for n in pointers), None)
    is_offset = at is not None and at < len(op.operands) and op.operands[at].type.is_integer
    return at if is_offset else None


def writes_offset_type(op: Op) -> bool | None:
    """None for an op that would be the same in both forms."""
    at = _position(op)
    if at is None or op.spelling is None:
        return None
    type_ = op.operands[at].type
    if type_ != INDEX:
        return True
    return None if op.spelling.is_generic else type_ in op.spelling.types


def has_offset_types(kernel: Kernel) -> bool:
    return any(writes_offset_type(op) for function in kernel.functions for op in function.walk())
