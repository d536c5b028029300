"""VMI's many spellings, checked and read into one record. Syntax only: no lanes, no layouts."""

from planner.targets.ascend.read.vmi.checks import decode
from planner.targets.ascend.read.vmi.record import (
    Vmi,
    element_of,
    external_with_vectors,
    is_mask,
    is_planned,
    is_vmi,
    lanes_of,
)

__all__ = [
    "Vmi",
    "decode",
    "element_of",
    "external_with_vectors",
    "is_mask",
    "is_planned",
    "is_vmi",
    "lanes_of",
]
