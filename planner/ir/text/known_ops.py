"""Tells a misspelt op from one that the planner does not know, which may pass through.

Newer ops of these dialects are more than one edit from those listed, so the lists need only hold
the common ops and their near neighbours.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache

from planner.errors import Location
from planner.slips import meant_by, refuse_slip

_DIALECTS = {
    "arith": """addf addi andi bitcast ceildivsi ceildivui cmpf cmpi constant divf divsi divui extf
        extsi extui floordivsi fptosi fptoui index_cast index_castui maxf maximumf maxnumf maxsi
        maxui minf minimumf minnumf minsi minui mulf muli negf ori remf remsi remui select shli
        shrsi shrui sitofp subf subi truncf trunci uitofp xori""",
    "cf": "assert br cond_br switch",
    "func": "call func return",
    "ktdp": """construct_access_tile construct_indirect_access_tile construct_memory_view
        get_compute_tile_id load store""",
    "linalg": "batch_matmul broadcast fill generic index matmul reduce transpose yield",
    "math": """absf absi acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc
        exp exp2 expm1 floor fma log log10 log1p log2 powf round roundeven rsqrt sin sinh sqrt tan
        tanh trunc""",
    "memref": "alloc alloca cast copy dim load store subview",
    "pto": "addptr castptr strict_vecscope vecscope",
    "scf": "condition execute_region for if index_switch while yield",
    "tensor": """cast collapse_shape concat dim empty expand_shape extract extract_slice insert
        insert_slice reshape splat""",
    "tt": """addptr advance bitcast broadcast expand_dims func get_program_id load make_range reduce
        reshape return splat split store trans""",
}
_KNOWN = {
    name: dict.fromkeys(f"{name}.{op}" for op in ops.split()) for name, ops in _DIALECTS.items()
}


def _listed_beside(name: str) -> Collection[str]:
    return _KNOWN.get(name.partition(".")[0], ())


def is_listed(name: str) -> bool:
    return name in _listed_beside(name)


def check_spelling(name: str, location: Location) -> None:
    if _is_slip(name):
        refuse_slip("op", name, _listed_beside(name), location)


@lru_cache(maxsize=1024)
def _is_slip(name: str) -> bool:
    """Most ops of a kernel are in no list, and would be compared with all of one each time."""
    return meant_by(name, _listed_beside(name)) is not None
