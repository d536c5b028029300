"""VMI's many spellings, checked and read into one record. Syntax only: no lanes, no layouts."""

from planner.formats.vmi.checks import decode
from planner.formats.vmi.record import Vmi, element_of, is_mask, is_planned, is_vmi, lanes_of

__all__ = ["Vmi", "decode", "element_of", "is_mask", "is_planned", "is_vmi", "lanes_of"]
