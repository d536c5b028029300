"""An innermost loop's body as a graph: what each instruction waits for, in this trip or before."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from planner.costs.timing import InstructionTiming, TimingFigures
from planner.ir import Op, Value
from planner.ir.dialects import scf
from planner.targets.ascend.hardware.machine import ALIGN, CASTS
from planner.targets.ascend.schedule.effects import Effects
from planner.targets.ascend.timing.instructions import is_in_register, is_instruction, timing_of


class Use(NamedTuple):
    """A value that a node defines, as it was `trips_ago`."""

    value: Value
    trips_ago: int


@dataclass(eq=False)
class Node:
    """An op; or, without one, the handing on of `operands[0]` to the next trip as `results[0]`."""

    op: Op | None
    operands: tuple[Value, ...]
    results: tuple[Value, ...]
    timing: InstructionTiming | None = None
    uses: list[Use] = field(default_factory=list)


class Edge(NamedTuple):
    """`later`, `trips` trips on, starts at least `delay` cycles after `earlier`."""

    earlier: Node
    later: Node
    delay: int
    trips: int


class Body:
    """`free` has the casts, and the arithmetic on the counter, by their results.

    Those take no time, so each is made again wherever it is needed, and is no node.
    `handed` has, for each carried value, the result of the node that hands it on.
    """

    def __init__(
        self, loop: scf.For, source: scf.For, effects: Effects, figures: TimingFigures
    ) -> None:
        self.loop = loop
        self.free: dict[Value, Op] = {}
        self.handed = {value: Value(value.name, value.type, is_new=True) for value in loop.carried}
        self.producer: dict[Value, Node] = {}
        self.nodes: list[Node] = []
        for op in loop.body.ops:
            if not op.is_terminator:
                self._add_op(op, figures)
        for passed, handed in zip(scf.yielded(loop.body), self.handed.values(), strict=True):
            self._add(Node(None, (passed,), (handed,)))
        forwarding = figures.core["forwarding"].value
        self.edges = [*self._data_edges(forwarding), *self._memory_edges(source, effects)]

    def _add_op(self, op: Op, figures: TimingFigures) -> None:
        is_scalar = not any(map(is_in_register, (*op.operands, *op.results)))
        if op.name in CASTS.values() or (is_scalar and not any(map(self._use, op.operands))):
            self.free |= dict.fromkeys(op.results, op)
        else:
            timing = timing_of(op, figures) if is_instruction(op, figures) else None
            self._add(Node(op, op.operands, op.results, timing))

    def _add(self, node: Node) -> None:
        node.uses += filter(None, map(self._use, node.operands))
        self.nodes.append(node)
        self.producer |= dict.fromkeys(node.results, node)

    def _use(self, value: Value) -> Use | None:
        """None for a value that no node bears on."""
        while value in self.free and self.free[value].name in CASTS.values():
            value = self.free[value].operands[0]
        if value in self.handed:
            return Use(self.handed[value], 1)
        return Use(value, 0) if value in self.producer else None

    def _data_edges(self, forwarding: int) -> list[Edge]:
        edges = []
        for node in self.nodes:
            for value, trips_ago in node.uses:
                producer = self.producer[value]
                is_timed = node.op is not None and is_in_register(value) and value.type != ALIGN
                delay = producer.timing.latency - forwarding if producer.timing and is_timed else 0
                edges.append(Edge(producer, node, max(delay, 0), trips_ago))
                if value.type == ALIGN and not trips_ago:
                    # A stream stays in one stage, so that it never takes a second buffer.
                    edges.append(Edge(node, producer, 0, 0))
        return edges

    def _memory_edges(self, source: scf.For, effects: Effects) -> list[Edge]:
        accesses = [(n, n.op) for n in self.nodes if n.op and effects.touches_memory(n.op)]
        edges = []
        for (i, (first, one)), (j, (second, other)) in product(enumerate(accesses), repeat=2):
            if i < j and effects.conflict(one, other):
                edges.append(Edge(first, second, 0, 0))
            elif i != j and effects.conflict_later(one, other, source):
                edges.append(Edge(first, second, 0, 1))
        return edges
