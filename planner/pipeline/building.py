"""Builds kernels in Python. The result is a JSON graph, checked as one read from a file is."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from planner.errors import InputError
from planner.ir import Kernel
from planner.limits import Limits
from planner.pipeline.loading import loads

Operand = str | int | float


class KernelBuilder:
    """Values are their names. Keywords are the members of the target's JSON graph.

    graph = KernelBuilder("spyre", "upcast")
    x = graph.input("x", dtype="f16", shape=[64, 256])
    graph.output(graph.op("cast", x, dtype="f32"), layout="any")
    kernel = graph.build()
    """

    def __init__(self, target: str, name: str = "kernel", **members: Any) -> None:
        self._graph: dict[str, Any] = {"format": 1, "target": target, "name": name, **members}
        self._graph["ops"] = []
        self._open = [self._graph]
        self._count = 0

    def input(self, name: str, **members: Any) -> str:
        self._graph.setdefault("inputs", []).append({"name": name, **members})
        return name

    def op(self, op: str, *inputs: Operand, name: str | None = None, **members: Any) -> str:
        """An op with a result, which is named after the op unless `name` is given."""
        self._count += 1
        name = name or f"{op}.{self._count}"
        self.effect(op, *inputs, name=name, **members)
        return name

    def effect(self, op: str, *inputs: Operand, **members: Any) -> None:
        """Any other step, such as a store."""
        step = {"op": op, "inputs": inputs} if inputs else {"op": op}
        self._open[-1]["ops"].append(step | members)

    @contextmanager
    def loop(self, counter: str, start: Operand, end: Operand, step: Operand = 1) -> Iterator[str]:
        """Ascend only. The ops added inside the `with` are the loop's body."""
        self.effect("for", start, end, step, name=counter, ops=[])
        self._open.append(self._open[-1]["ops"][-1])
        try:
            yield counter
        finally:
            self._open.pop()

    def carry(self, name: str, initial: Operand, next: Operand, result: str) -> str:
        """In the open loop, `name` starts as `initial`, becomes `next`, and leaves as `result`."""
        if len(self._open) == 1:
            raise InputError(f"{name} is carried outside any loop")
        carried = {"name": name, "initial": initial, "next": next, "result": result}
        self._open[-1].setdefault("carried", []).append(carried)
        return result

    def conversion(self, value: str, source: str, destination: str, cost: float) -> None:
        """Custom graphs only: a conversion that the hardware can do."""
        change = {"value": value, "from": source, "to": destination, "cost": cost}
        self._graph.setdefault("conversions", []).append(change)

    def output(self, value: str, **members: Any) -> None:
        self._graph.setdefault("outputs", []).append({"value": value, **members})

    def build(self, limits: Limits | None = None) -> Kernel:
        return kernel_from(self._graph, limits)


def kernel_from(graph: Mapping[str, Any], limits: Limits | None) -> Kernel:
    """Messages point into the graph, written with one member to a line."""
    try:
        text = json.dumps(graph, indent=1, default=_plain)
    except (TypeError, ValueError) as error:  # A key that is no name, or a list inside itself.
        raise InputError(f"this graph cannot be written as JSON: {error}") from None
    return loads(text, name=f"<{graph['name']}>", limits=limits)


def _plain(value: Any) -> Any:
    """Autotuners hand over NumPy's numbers as often as Python's."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence):
        return list(value)
    raise InputError(f"a graph cannot hold {value!r}", hint="use names, numbers, lists and dicts")
