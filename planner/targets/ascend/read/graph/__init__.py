"""Ascend kernels as JSON graphs.

A graph is built as the IR that its MLIR would give, so both formats share every later stage.
Locations point into the JSON.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from planner.errors import Location, Source
from planner.ir import Kernel
from planner.ir.document import Document
from planner.ir.text import kernel_of, print_file
from planner.targets.ascend.read.forms import FORMS
from planner.targets.ascend.read.graph.schema import Graph
from planner.targets.ascend.read.graph.translate import translate

__all__ = ["Graph", "build"]


@dataclass(frozen=True, eq=False, repr=False)
class _Translation(Source):
    """The graph as VMI, for a user who wants to read it. No location points into this."""

    graph: Source

    @property
    def original(self) -> Source:
        return self.graph

    def at(self, offset: int) -> Location:
        return self.graph.at(0)


def build(graph: Graph, document: Document) -> Kernel:
    written, file = document.source, translate(graph, document)
    kernel = kernel_of(file, written, "ascend", document.limits)
    return replace(kernel, source=_Translation(written.name, print_file(file, FORMS), written))
