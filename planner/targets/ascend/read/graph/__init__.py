"""Ascend kernels as JSON graphs.

A graph is built as the IR that its MLIR would give, so both formats share every later stage.
Locations point into the JSON.
"""

from __future__ import annotations

from planner.ir import Kernel
from planner.ir.document import Document
from planner.ir.text import kernel_of
from planner.targets.ascend.read.graph.schema import Graph
from planner.targets.ascend.read.graph.translate import translate

__all__ = ["Graph", "build"]


def build(graph: Graph, document: Document) -> Kernel:
    return kernel_of(translate(graph, document), document.source, "ascend", document.limits)
