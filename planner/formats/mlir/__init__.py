"""MLIR text, in custom and generic form, for any dialect."""

from planner.formats.mlir.attributes import Opaque, Symbol
from planner.formats.mlir.edits import Edits
from planner.formats.mlir.module import read_mlir
from planner.formats.mlir.types import parse_type

__all__ = ["Edits", "Opaque", "Symbol", "parse_type", "read_mlir"]
