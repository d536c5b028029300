"""Ascend kernels as JSON graphs.

A graph is translated to MLIR text and read as that, so both formats share every later stage.
Locations still point into the JSON.
"""

from __future__ import annotations

from planner.ir import Kernel
from planner.ir.document import Document
from planner.ir.text import read_mlir
from planner.targets.ascend.read.graph.schema import Graph
from planner.targets.ascend.read.graph.translate import translate

__all__ = ["Graph", "build"]


def build(graph: Graph, document: Document) -> Kernel:
    return read_mlir(translate(graph, document), "ascend", document.limits)
