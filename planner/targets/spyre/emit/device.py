"""The tensors of a kernel that is being written, and how a step reads and writes them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from planner.ir import Value
from planner.targets.spyre.emit.text import Generic, Namer, Tensor, empty
from planner.targets.spyre.fusion.recipes import literal
from planner.targets.spyre.fusion.terms import Terms
from planner.targets.spyre.layouts.affine import ZERO, Index, loops
from planner.targets.spyre.layouts.geometry import Geometry, is_pair, on_device, sparse
from planner.targets.spyre.layouts.names import STANDARD, Layout
from planner.targets.spyre.layouts.wiring import Wiring
from planner.targets.spyre.rules.spaces import ANY_STICK
from planner.targets.spyre.shapes import extents


class Held(NamedTuple):
    """A value in a layout. An EXX2 pair is two tensors, or lanes 0 and 1 of one from memory."""

    tensors: tuple[Tensor, ...]
    geometry: Geometry
    layout: Layout


class Device:
    def __init__(self, terms: Terms, wiring: Wiring, namer: Namer) -> None:
        self.lines: list[str] = []
        self.terms = terms
        self.wiring = wiring
        self.namer = namer
        self._held: dict[tuple[Value, Layout], Held] = {}
        self._preferred: dict[tuple[Value, Layout], Geometry] = {}

    def prefer(self, value: Value, layout: Layout, geometry: Geometry) -> None:
        """An output is computed straight into the order in which it is stored."""
        self._preferred[value, layout] = geometry

    def geometry(self, value: Value, layout: Layout) -> Geometry:
        return self._preferred.get((value, layout)) or on_device(value, layout)

    def total(self, value: Value, layout: Layout) -> Geometry:
        """A sparse result of a reduction has only the lane that is read, unless it is stored."""
        sizes, dims = geometry = self.geometry(value, layout)
        is_whole = layout.stick is not None or (value, layout) in self._preferred
        return geometry if is_whole else Geometry((*sizes[:-1], 1), dims)

    def tensor(self, value: Value, geometry: Geometry, suffix: str = "") -> Tensor:
        name = self.namer.fresh(f"{value.name}{suffix}")
        return Tensor(name, geometry.sizes, self.terms.scalar_type(value))

    def blank(self, value: Value, geometry: Geometry, number: float | None = None) -> Tensor:
        """A tensor to write into: empty, or `number` throughout."""
        tensor = self.tensor(value, geometry, "_init")
        if number is None:
            self.lines.append(empty(tensor))
        else:
            dense = f"dense<{literal(number, tensor.element)}>"
            self.lines.append(f"{tensor.name} = arith.constant {dense} : {tensor.type}")
        return tensor

    def hold(self, value: Value, held: Held, layout: Layout | None = None) -> None:
        self._held.setdefault((value, layout or held.layout), held)

    def replace(self, value: Value, held: Held) -> None:
        self._held[value, held.layout] = held

    def held(self, value: Value, layout: Layout) -> Held:
        if (value, layout) not in self._held:
            real = sparse(value) if layout == ANY_STICK else layout
            geometry = self.geometry(value, real)
            tensor = self.blank(value, geometry, self.terms.constants[value])
            self.hold(value, Held((tensor,), geometry, real), layout)
        return self._held[value, layout]

    def exactly(self, value: Value, layout: Layout, geometry: Geometry) -> Tensor:
        """The value with its dimensions in one given order; a view may have left another."""
        held = self.held(value, layout)
        if held.geometry == geometry:
            return held.tensors[0]
        step = Step(self, value, layout, geometry=geometry)
        return step.finish([step.take(held, step.positions)]).tensors[0]

    def packed(self, value: Value, geometry: Geometry) -> Tensor:
        """An EXX2 pair as memory holds it."""
        step = Step(self, value, sparse(value), geometry=geometry)
        held = self.held(value, sparse(value))
        parts = [step.take(held, step.positions, part=part) for part in (0, 1)]
        is_first = step.below(step.counters[-1], 1)
        lane = step.line(f"arith.select {is_first}, {', '.join(parts)} : {step.element}")
        return step.finish([lane]).tensors[0]


class Step(Generic):
    """A generic that iterates over its result's own array, and then over `reduced` loops.

    So the output map is the identity, and every permutation is on an input map.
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
        kinds = ["parallel"] * len(sizes) + ["reduction"] * len(reduced)
        super().__init__(device.namer, result.name, kinds)
        self.element = device.terms.scalar_type(result)
        self.counters = loops(sizes)
        self.reducing = loops(reduced, len(sizes))
        self.positions = self._geometry.positions(self.counters, len(extents(result)))
        self._outputs = 0

    def place(
        self, held: Held, positions: Sequence[Index], written: str | None = None
    ) -> list[Index]:
        """`positions` along the stick count in the arrangement `written`: the result's."""
        stick, positions = held.layout.stick, list(positions)
        if stick is not None:
            written = written or self._layout.arrangement
            source = self._device.wiring.source(positions[stick], written, held.layout.arrangement)
            positions[stick] = source
        return held.geometry.place(positions)

    def take(
        self, held: Held, positions: Sequence[Index], written: str | None = None, part: int = 0
    ) -> str:
        place = self.place(held, positions, written)
        if part >= len(held.tensors):
            return self.read(held.tensors[0], [*place[:-1], ZERO + part])
        return self.read(held.tensors[part], place)

    def broadcast(self, value: Value, positions: Sequence[Index] | None = None) -> list[Index]:
        """An operand's positions, by NumPy's broadcasting."""
        shape, positions = extents(value), self.positions if positions is None else positions
        tail = positions[len(positions) - len(shape) :]
        return [index if extent > 1 else ZERO for index, extent in zip(tail, shape, strict=True)]

    def index(self, position: Index) -> str:
        """A position's value in the body."""
        total = self.line(f"arith.constant {position.offset} : index") if not position.terms else ""
        for atom, factor in position.terms:
            term = self.line(f"linalg.index {atom.text.removeprefix('d')} : index")
            if factor != 1:
                scale = self.line(f"arith.constant {factor} : index")
                term = self.line(f"arith.muli {term}, {scale} : index")
            total = self.line(f"arith.addi {total}, {term} : index") if total else term
        return total

    def below(self, position: Index, limit: int) -> str:
        index, bound = self.index(position), self.line(f"arith.constant {limit} : index")
        return self.line(f"arith.cmpi ult, {index}, {bound} : index")

    def constant(self, number: float) -> str:
        return self.line(f"arith.constant {literal(number, self.element)} : {self.element}")

    def masked(self, name: str, position: Index, extent: int, identity: float) -> str:
        """Padding holds garbage, so a reduction takes its identity there."""
        if position.high < extent:
            return name
        is_live, other = self.below(position, extent), self.constant(identity)
        return self.line(f"arith.select {is_live}, {name}, {other} : {self.element}")

    def accumulator(self, start: float | None) -> str:
        self._outputs += 1
        return self.write(self._device.blank(self._result, self._geometry, start), self.counters)

    def finish(self, yields: Sequence[str], repair: str | None = None) -> Held:
        while self._outputs < len(yields):
            self.accumulator(None)
        suffixes = ["_mean", "_squares"] if len(yields) > 1 else [self._suffix(repair)]
        tensors = tuple(self._device.tensor(self._result, self._geometry, s) for s in suffixes)
        self._device.lines += self.lines([tensor.name for tensor in tensors], yields, repair)
        held = Held(tensors, self._geometry, self._layout)
        self._device.hold(self._result, held)
        return held

    def copy(self, held: Held, positions: Sequence[Index], repair: str | None = None) -> None:
        parts = range(2 if is_pair(self._result) else 1)
        self.finish([self.take(held, positions, part=part) for part in parts], repair)

    def _suffix(self, repair: str | None) -> str:
        arrangement = self._layout.arrangement
        if repair is None:
            return ""
        return "_staggered" if arrangement != STANDARD else f"_{repair}"
