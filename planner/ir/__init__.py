"""The kernel as every stage sees it, whatever file it came from."""

from planner.ir.kernel import Function, Kernel
from planner.ir.ops import Block, Clause, Op, Region, Span, Successor, Value
from planner.ir.types import Type

__all__ = [
    "Block",
    "Clause",
    "Function",
    "Kernel",
    "Op",
    "Region",
    "Span",
    "Successor",
    "Type",
    "Value",
]
