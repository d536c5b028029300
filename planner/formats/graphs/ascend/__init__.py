"""Ascend kernels as JSON graphs.

A graph is translated to MLIR text and read as that, so both formats share every later stage.
Locations still point into the JSON.
"""

from __future__ import annotations

from planner.formats.graphs.ascend.schema import Graph
from planner.formats.graphs.ascend.translate import translate
from planner.formats.graphs.document import Document
from planner.formats.mlir import read_mlir
from planner.graph import Kernel

__all__ = ["Graph", "build"]


def build(graph: Graph, document: Document) -> Kernel:
    return read_mlir(translate(graph, document), "ascend", document.limits)
