"""What a memref's type says of where its elements are."""

from __future__ import annotations

import re
from dataclasses import replace

from planner.ir import Type
from planner.targets.ascend.read.vpto import written_offset, written_strides

_MEMORY_SPACE = re.compile(r"#pto\.address_space<.*>|\w+(\s*:\s*i\d+)?")


def _layouts(type_: Type) -> list[str]:
    params = type_.params if type_.name == "memref" else ()
    return [param for param in params if not _MEMORY_SPACE.fullmatch(param)]


def is_dense(type_: Type) -> bool:
    """Whether its elements provably follow one another, in row-major order, as a pointer's do."""
    if not _layouts(type_):
        return True
    strides = written_strides(type_)
    if strides is None or len(strides) != len(type_.shape):
        return False
    for axis, stride in enumerate(strides):
        row = replace(type_, shape=type_.shape[axis + 1 :]).size
        if type_.shape[axis] != 1 and (stride is None or stride != row):
            return False
    return True


def first_element(type_: Type) -> int | None:
    """How many elements past its buffer's start a memref begins; None if the type does not say."""
    is_strided = all(layout.startswith("strided") for layout in _layouts(type_))
    return written_offset(type_) if is_strided else None
