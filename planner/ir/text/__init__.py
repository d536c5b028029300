"""MLIR text in and out, in custom and generic form, for any dialect.

tokens, header, reader    op structure, without knowing any dialect's grammar
attributes, types, affine what an op's header holds
syntax, canonical         what the known ops' custom forms leave unsaid
triton, pto_scalars       the same for Triton's ops, and for PTOAS's scalar ops
known_ops, operand_types  misspelt names, and types that contradict a definition
shapes/, triton_types     what the known ops' operands and results must be
module                    the functions of a file
printer, forms, writer    IR as text again
"""

from planner.ir.text.module import kernel_of, read_mlir
from planner.ir.text.printer import print_file, print_ops
from planner.ir.text.types import parse_type

__all__ = ["kernel_of", "parse_type", "print_file", "print_ops", "read_mlir"]
