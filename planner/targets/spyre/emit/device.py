"""The tensors of a kernel that is being written, and how a step reads and writes them."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from planner.ir import Type, Value
from planner.ir.affine import Binary, Dim, Expr, Sum
from planner.ir.attributes import UNIT
from planner.ir.builder import Builder
from planner.ir.types import I1, INDEX, tensor
from planner.targets.spyre.emit.generic import Generic, blank, constant
from planner.targets.spyre.layouts.affine import ZERO, Subscript, loops
from planner.targets.spyre.layouts.geometry import Geometry, is_pair, sparse
from planner.targets.spyre.layouts.names import ANY_STICK, Layout
from planner.targets.spyre.layouts.orders import Ordered, Outermost
from planner.targets.spyre.layouts.wiring import Wiring
from planner.targets.spyre.shapes import extents
from planner.targets.spyre.terms import Terms

ON_HOST = "planner.host"
"""The op for a named step on the host, and the mark on a generic that runs there."""
_INDEX_OPS = {"*": "arith.muli", "floordiv": "arith.divui", "mod": "arith.remui"}


class Held(NamedTuple):
    """A value in a layout. An EXX2 pair is two tensors, or lanes 0 and 1 of one from memory."""

    tensors: tuple[Value, ...]
    geometry: Geometry
    layout: Layout


def parts_of(value: Value) -> range:
    return range(2 if is_pair(value) else 1)


def index_value(builder: Builder, expression: Expr, counter: Callable[[int], Value]) -> Value:
    """Adds the ops that compute an expression. `counter` gives the value of a loop."""
    match expression:
        case Dim(loop):
            return counter(loop)
        case Binary(operator, left, right):
            operands = [index_value(builder, side, counter) for side in (left, right)]
            return builder.value(_INDEX_OPS[operator], operands, INDEX)
        case Sum(terms):
            total = index_value(builder, terms[0], counter)
            for term in terms[1:]:
                operands = [total, index_value(builder, term, counter)]
                total = builder.value("arith.addi", operands, INDEX)
            return total
    assert isinstance(expression, int)
    return constant(builder, expression, INDEX)


class Device:
    """Knows which new tensor, on device shapes, holds each of a graph's values in each layout.

    The graph's x: f16[4, 128] in STANDARD is `Held((%x : tensor<2x4x64xf16>,), ...)`. A transpose
    of it holds the same tensor, under a geometry whose dimensions are swapped.
    """

    def __init__(self, terms: Terms, wiring: Wiring) -> None:
        self.builder = Builder()
        self.terms = terms
        self.wiring = wiring
        self.is_on_host = False
        self._held: dict[tuple[Value, Layout], list[Held]] = {}
        self._preferred: dict[tuple[Value, Ordered], Geometry] = {}
        self._outermost: dict[Value, Outermost] = {}

    @contextmanager
    def writing(self, value: Value, outermost: Outermost, is_on_host: bool) -> Iterator[None]:
        """For one step or repair: the order of the array that it gives, and where it runs."""
        self._outermost, self.is_on_host = {value: outermost}, is_on_host
        yield
        self._outermost, self.is_on_host = {}, False

    def prefer(self, value: Value, order: Ordered, geometry: Geometry) -> None:
        """An output is computed straight into the array in which it is stored."""
        self._preferred[value, order] = geometry

    def _order(self, value: Value, layout: Layout) -> Ordered:
        return Ordered(layout, self._outermost.get(value, ()))

    def geometry(self, value: Value, layout: Layout) -> Geometry:
        order = self._order(value, layout)
        return self._preferred.get((value, order)) or order.geometry(value)

    def total(self, value: Value, layout: Layout) -> Geometry:
        """A sparse result of a reduction has only the lane that is read, unless it is stored."""
        sizes, dims = geometry = self.geometry(value, layout)
        is_stored = (value, self._order(value, layout)) in self._preferred
        if layout.stick is not None or is_stored:
            return geometry
        return Geometry((*sizes[:-1], 1), dims)

    def type(self, value: Value, geometry: Geometry) -> Type:
        return tensor(geometry.sizes, self.terms.scalar_type(value))

    def blank(self, value: Value, geometry: Geometry, number: float | None = None) -> Value:
        return blank(self.builder, self.type(value, geometry), value.name, number)

    def hold(self, value: Value, held: Held, layout: Layout | None = None) -> None:
        self._held.setdefault((value, layout or held.layout), []).append(held)

    def replace(self, value: Value, held: Held) -> None:
        self._held[value, held.layout] = [held]

    def held(self, value: Value, layout: Layout) -> Held:
        """A constant is made when it is first asked for."""
        if (value, layout) not in self._held:
            real = sparse(value) if layout == ANY_STICK else layout
            geometry = self.geometry(value, real)
            filled = self.blank(value, geometry, self.terms.constants[value])
            self.hold(value, Held((filled,), geometry, real), layout)
        return self._held[value, layout][0]

    def exactly(self, value: Value, layout: Layout, geometry: Geometry) -> Value:
        """The value with its dimensions in one given order; a view may have left another."""
        held = self.held(value, layout)
        for copy in self._held[value, layout]:
            if copy.geometry == geometry:
                return copy.tensors[0]
        nest = Nest(self, value, layout, geometry=geometry)
        return nest.finish([nest.take(held, nest.positions)]).tensors[0]

    def packed(self, value: Value, geometry: Geometry) -> Value:
        """An EXX2 pair as memory holds it."""
        nest = Nest(self, value, sparse(value), geometry=geometry)
        held = self.held(value, sparse(value))
        parts = [nest.take(held, nest.positions, part=part) for part in (0, 1)]
        is_first = nest.below(nest.counters[-1], 1)
        return nest.finish([nest.scalar("arith.select", is_first, *parts)]).tensors[0]


class Nest(Generic):
    """A generic that iterates over its result's own array, and then over `reduced` loops.

    So the output map is the identity, and every permutation is on an input map. `positions` are
    the logical indices that an iteration writes: over tensor<2x4x64>, (d1, d0 * 64 + d2).
    """

    def __init__(
        self,
        device: Device,
        result: Value,
        layout: Layout,
        reduced: Sequence[int] = (),
        geometry: Geometry | None = None,
    ) -> None:
        self._device, self._result, self._layout = device, result, layout
        self._geometry = geometry or device.geometry(result, layout)
        sizes = self._geometry.sizes
        super().__init__(result.name, len(sizes), len(reduced))
        self.element = device.terms.scalar_type(result)
        self.counters = loops(sizes)
        self.reducing = loops(reduced, len(sizes))
        self.positions = self._geometry.positions(self.counters, len(extents(result)))

    def take(
        self, held: Held, positions: Sequence[Subscript], written: str | None = None, part: int = 0
    ) -> Value:
        """`positions` along the stick count in the arrangement `written`: the result's."""
        (read, stick), positions = held.layout, list(positions)
        if stick is not None:
            written = written or self._layout.arrangement
            positions[stick] = self._device.wiring.source(positions[stick], written, read)
        place = held.geometry.place(positions)
        if part >= len(held.tensors):
            return self.read(held.tensors[0], [*place[:-1], ZERO + part])
        return self.read(held.tensors[part], place)

    def broadcast(
        self, value: Value, positions: Sequence[Subscript] | None = None
    ) -> list[Subscript]:
        """An operand's positions, by NumPy's broadcasting."""
        shape, positions = extents(value), self.positions if positions is None else positions
        tail = positions[len(positions) - len(shape) :]
        return [index if extent > 1 else ZERO for index, extent in zip(tail, shape, strict=True)]

    def scalar(self, name: str, *operands: Value) -> Value:
        """An op in the body that gives an element."""
        return self.body.value(name, operands, self.element)

    def constant(self, number: float) -> Value:
        return constant(self.body, number, self.element)

    def index(self, expression: Expr) -> Value:
        """A position's value in the body."""
        return index_value(self.body, expression, self._counter)

    def _counter(self, loop: int) -> Value:
        return self.body.value("linalg.index", (), INDEX, {"dim": loop})

    def below(self, position: Subscript, limit: int) -> Value:
        operands = (self.index(position.expression), self.index(limit))
        return self.body.value("arith.cmpi", operands, I1, {"predicate": "ult"})

    def masked(self, lane: Value, position: Subscript, extent: int, identity: float) -> Value:
        """Padding holds garbage, so a reduction takes its identity there."""
        if position.high < extent:
            return lane
        is_live = self.below(position, extent)
        return self.scalar("arith.select", is_live, lane, self.constant(identity))

    def accumulator(self, start: float | None) -> Value:
        return self.write(self._device.blank(self._result, self._geometry, start), self.counters)

    def finish(self, yields: Sequence[Value], repair: str | None = None) -> Held:
        while len(self._outputs) < len(yields):
            self.accumulator(None)
        builder, type_ = self._device.builder, self._device.type(self._result, self._geometry)
        suffixes = ["_mean", "_squares"] if len(yields) > 1 else [self._suffix(repair)]
        tensors = tuple(builder.new(type_, self._result.name + suffix) for suffix in suffixes)
        op = self.op(tensors, yields, repair)
        if self._device.is_on_host:
            op = dataclasses.replace(op, attributes={**op.attributes, ON_HOST: UNIT})
        builder.add(op)
        held = Held(tensors, self._geometry, self._layout)
        self._device.hold(self._result, held)
        return held

    def copy(self, held: Held, positions: Sequence[Subscript]) -> None:
        self.finish([self.take(held, positions, part=part) for part in parts_of(self._result)])

    def _suffix(self, repair: str | None) -> str:
        if repair is None:
            return ""
        return "_staggered" if self._layout.staggered else f"_{repair}"
