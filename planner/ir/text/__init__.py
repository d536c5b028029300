"""MLIR text, in custom and generic form, for any dialect."""

from planner.ir.text.attributes import Opaque, Symbol
from planner.ir.text.edits import Edits
from planner.ir.text.module import read_mlir
from planner.ir.text.types import parse_type

__all__ = ["Edits", "Opaque", "Symbol", "parse_type", "read_mlir"]
