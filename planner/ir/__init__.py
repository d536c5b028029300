"""The kernel as every stage sees it, whatever file it came from.

ops, function, kernel      what a kernel is made of
types, attributes, ...     what ops carry: types, exact numbers, affine maps
dialects/                  typed views of the ops that we know
builder, rewriter, inline  new ops, and changed copies of old ones
text/                      MLIR text in and out; no other package sees a token
"""

from planner.ir.function import Function
from planner.ir.kernel import Kernel
from planner.ir.ops import Block, Op, Region, Successor, Value
from planner.ir.types import Type

__all__ = ["Block", "Function", "Kernel", "Op", "Region", "Successor", "Type", "Value"]
