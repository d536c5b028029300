"""Graphs with a ragged extent rounded up to whole sticks, for `explain` to try."""

from __future__ import annotations

import json
from collections.abc import Iterator

from planner.errors import InputError, Source
from planner.ir import Kernel
from planner.targets.base import Padding
from planner.targets.spyre.layouts.wiring import GROUP
from planner.targets.spyre.read.graph import read_graph


def padded_graphs(kernel: Kernel) -> Iterator[Padding]:
    arguments = kernel.functions[0].arguments
    lasts = dict.fromkeys(extent for value in arguments for extent in value.type.shape[-1:])
    for extent in (n for n in lasts if n and n > 1 and n % GROUP):
        whole, graph = extent + -extent % GROUP, json.loads(kernel.source.text)
        for holder in (*graph["inputs"], *(op.get("attrs", {}) for op in graph.get("ops", ()))):
            if holder.get("shape"):
                holder["shape"] = [whole if n == extent else n for n in holder["shape"]]
        try:
            padded = read_graph(Source(kernel.source.name, json.dumps(graph)), kernel.limits)
        except InputError:
            continue  # A reshape or a slice depends on the extent.
        names = ", ".join(value.name for value in arguments if extent in value.type.shape)
        yield Padding(f"pad {names} from {extent} to {whole} elements, whole sticks", padded)
