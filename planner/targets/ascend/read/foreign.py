"""The code that a module may hold for other parts of the chip: tiles, the cube, SIMT threads."""

from __future__ import annotations

from planner.ir import Function, Op, Type
from planner.targets.ascend.read.vpto import is_in_gm, is_in_ub

_TYPES = (
    *("!pto.tile_buf", "!pto.multi_tile_buf", "!pto.tensor_view", "!pto.partition_tensor_view"),
    *("!pto.pipe", "!pto.eventid_array", "!pto.local_array", "!pto.struct"),
)
_NAMES = """section.cube section.simt simt_launch store_vfsimt_info print set_ffts
    get_l2_cache_offset sync.set sync.wait syncall set_cross_block wait_cross_block set_intra_block
    wait_intra_block record_event wait_event barrier_sync get_buf_dyn rls_buf_dyn
    cmo.cacheinvalid fence.barrier_all set_atomic_none set_store_atomic_cfg"""
_OPS = frozenset(f"pto.{name}" for name in _NAMES.split())


def is_foreign_function(function: Function) -> bool:
    """Whether SIMT threads or the cube core run it."""
    kind = str(function.attributes.get("pto.kernel_kind", ""))
    return "pto.simt_entry" in function.attributes or "cube" in kind


def is_cube_pointer(type_: Type) -> bool:
    """Whether it leads into L1, L0 or another buffer that the vector core cannot reach."""
    is_near = is_in_ub(type_) or is_in_gm(type_)
    return type_.name == "!pto.ptr" and bool(type_.params) and not is_near


def is_foreign(op: Op) -> bool:
    if op.dialect != "pto":
        return op.dialect == "llvm"
    types = (value.type for value in (*op.operands, *op.results))
    return op.name in _OPS or any(t.name in _TYPES or is_cube_pointer(t) for t in types)
