"""Builds tensor ops, and the code that evaluates a form at one lane."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from planner.algebra.integers import Integer
from planner.ir import Type
from planner.limits import Limits
from planner.targets.memref.emit.code import (
    I1,
    I64,
    INDEX,
    Code,
    Ref,
    element_of,
    listed,
    shape_of,
    tensor,
)
from planner.targets.memref.facts.forms import Axes, Digit, Form, Item, Lanes, Mask, Term, Wrap
from planner.targets.memref.facts.indices import ZERO, Indices


@dataclass(frozen=True)
class Lane:
    """One lane's coordinates, and a way to read a tensor there."""

    point: Sequence[Integer]
    read: Callable[[Ref, Axes], Ref]

    def element(self, value: Ref) -> Ref:
        """Of a tensor with the lanes' own shape, or of a scalar."""
        return self.read(value, tuple(range(len(value.type.shape))))


def own_axes(shape: Sequence[int], axes: Sequence[int] | None = None) -> Axes:
    """A tensor's dimensions as lane axes, if it varies along `axes` only."""
    kept = range(len(shape)) if axes is None else axes
    return tuple(axis if size > 1 and axis in kept else None for axis, size in enumerate(shape))


class Builder(Code):
    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self.indices = Indices(self)
        self._sources: dict[Ref, list[Ref]] = {}

    def flows(self, receiver: Ref, *senders: Ref) -> None:
        """Records that a buffer may be any of some others."""
        if receiver.type.name == "memref":
            self._sources.setdefault(receiver, []).extend(senders)

    def roots(self, bases: Sequence[Ref]) -> list[Ref]:
        """The arguments that some buffers may be."""
        reached = list(dict.fromkeys(bases))
        for base in reached:
            reached += [
                ref for ref in dict.fromkeys(self._sources.get(base, ())) if ref not in reached
            ]
        return [base for base in reached if base not in self._sources]

    def opaque(self, ref: Ref, origin: str, axes: Sequence[int] | None = None) -> Item:
        """A value of which nothing is known but the axes that it varies along."""
        shape, element = shape_of(ref.type), element_of(ref.type)
        term = Term(ref, own_axes(shape, axes), origin=origin)
        form: Form | None = None
        if element == I1:
            form = Mask.full(shape, term)
        elif element.is_integer and any(axis is not None for axis in term.axes):
            form = Lanes.of(term, len(shape))
        elif element.is_integer:
            scalar = self.indices.of(self.extract(ref, [ZERO] * len(shape)))
            form = Lanes(scalar, (ZERO,) * len(shape))
        return Item(ref, form)

    def extract(self, value: Ref, point: Sequence[Integer]) -> Ref:
        if value.type.name != "tensor":
            return value
        text = f"tensor.extract {value}[{listed(map(self.indices.ref, point))}] : {value.type}"
        return self.op(text, element_of(value.type), f"{value.name}_lane")

    def lane(self, point: Sequence[Integer]) -> Lane:
        def read(value: Ref, axes: Axes) -> Ref:
            return self.extract(value, [ZERO if axis is None else point[axis] for axis in axes])

        return Lane(point, read)

    @contextmanager
    def each_lane(self, mask: Mask) -> Iterator[Lane]:
        """Loops over the active lanes in row-major order."""
        with ExitStack() as loops:
            point = [loops.enter_context(self.along(mask, a)) for a in range(len(mask.shape))]
            lane = self.lane(point)
            with self.when(self.all_of(self.truths(mask.terms, lane))):
                yield lane

    @contextmanager
    def along(self, mask: Mask, axis: int) -> Iterator[Integer]:
        low, high = mask.lows[axis], mask.highs[axis]
        if (high - low) == 1:
            yield low
            return
        with self.loop(self.indices.ref(low), self.indices.ref(high)) as counter:
            yield self.indices.between(counter, 0, mask.shape[axis] - 1)

    def evaluate(self, lanes: Lanes, lane: Lane) -> Integer:
        total = lanes.offset + sum(s * i for s, i in zip(lanes.strides, lane.point, strict=True))
        for term in lanes.terms:
            at = next((lane.point[axis] for axis in term.axes if axis is not None), ZERO)
            match term.source:
                case Digit(below, extent):
                    value = self.indices.quotient(at, Integer(below))
                    if at.bounds()[1] >= below * extent:
                        value = self.indices.remainder(value, Integer(extent))
                case Wrap(start, step, modulus):
                    value = self.indices.remainder(start + at * step, modulus)
                case source:
                    value = self.indices.of(lane.read(source, term.axes))
            total += term.factor * value
        return total

    def truths(self, terms: Sequence[Term], lane: Lane) -> list[Ref]:
        return [lane.read(t.source, t.axes) for t in terms if isinstance(t.source, Ref)]

    def is_active(self, mask: Mask, lane: Lane) -> Ref | None:
        pairs = [(lane.point[axis], mask.lows[axis]) for axis in mask.clipped]
        pairs += [(mask.highs[axis], lane.point[axis] + 1) for axis in mask.clipped]
        return self.all_of([*self.indices.at_least(pairs), *self.truths(mask.terms, lane)])

    def cast_index(self, value: Integer, type_: Type) -> Ref:
        ref = self.indices.ref(value)
        text = f"arith.index_cast {ref} : index to {type_}"
        return ref if type_ == INDEX else self.pure(text, type_)

    def offsets(self, lanes: Lanes, shape: Sequence[int]) -> Ref:
        """A form as a tensor of i64. An axis may be cut to 1 where the form does not vary."""
        return self.generate(shape, I64, lambda at: self.cast_index(self.evaluate(lanes, at), I64))

    def empty(self, shape: Sequence[int], element: Type) -> Ref:
        type_ = tensor(shape, element)
        return self.op(f"tensor.empty() : {type_}", type_, "empty")

    def fill(self, value: Ref, shape: Sequence[int]) -> Ref:
        empty = self.empty(shape, value.type)
        text = f"linalg.fill ins({value} : {value.type}) outs({empty} : {empty.type})"
        return self.op(f"{text} -> {empty.type}", empty.type)

    def generate(self, shape: Sequence[int], element: Type, compute: Callable[[Lane], Ref]) -> Ref:
        """A tensor computed lane by lane; for the shape (), a scalar."""
        if not shape:
            return compute(self.lane(()))
        return self.generic(shape, [self.empty(shape, element)], lambda at, _: [compute(at)])[0]

    def generic(
        self,
        shape: Sequence[int],
        outputs: Sequence[Ref],
        compute: Callable[[Lane, Sequence[Ref]], Sequence[Ref]],
        reduced: int | None = None,
    ) -> list[Ref]:
        """A `linalg.generic` whose inputs are the tensors that `compute` reads at its lane."""
        name = self.name
        inputs: dict[tuple[Ref, Axes], Ref] = {}
        with self.inside("linalg.yield") as body:

            def read(value: Ref, axes: Axes) -> Ref:
                if value.type.name == "tensor" and (value, axes) not in inputs:
                    element = element_of(value.type)
                    inputs[value, axes] = self.argument(element, f"{value.name}_lane", body)
                return inputs.get((value, axes), value)

            point = [
                self.indices.between(self.op(f"linalg.index {axis} : index", INDEX, "i"), 0, n - 1)
                for axis, n in enumerate(shape)
            ]
            held = [self.value(element_of(output.type), "out") for output in outputs]
            body.yields = compute(Lane(point, read), held)
            body.arguments += held
        self.name = name
        dims = range(len(shape))
        written: Axes = tuple(axis for axis in dims if axis != reduced)
        maps = listed(
            f"affine_map<({listed(f'd{d}' for d in dims)}) -> "
            f"({listed(0 if axis is None else f'd{axis}' for axis in axes)})>"
            for axes in (*(axes for _, axes in inputs), *[written] * len(outputs))
        )
        kinds = listed('"reduction"' if axis == reduced else '"parallel"' for axis in dims)
        text = f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} "
        for keyword, operands in (("ins", [value for value, _ in inputs]), ("outs", outputs)):
            if operands:
                text += f"{keyword}({listed(operands)} : {listed(v.type for v in operands)}) "
        types = [output.type for output in outputs if output.type.name == "tensor"]
        tail = f" -> ({listed(types)})" if types else ""
        return self.add(text, types, bodies=[body], tail=tail)

    def reshape(self, value: Ref, shape: Sequence[int]) -> Ref:
        old, element = shape_of(value.type), element_of(value.type)
        type_ = tensor(shape, element)
        if math.prod(old) != math.prod(shape):
            raise ValueError(f"{value.type} and {type_} differ in size")
        if value.type.name != "tensor":
            return self.fill(value, shape)
        if value.type == type_:
            return value
        groups = _groups(*sorted((old, tuple(shape)), key=len))
        if groups is None:
            return self.reshape(self.reshape(value, [math.prod(shape)]), shape)
        if len(shape) < len(old):
            text = f"tensor.collapse_shape {value} {groups}"
        else:
            text = f"tensor.expand_shape {value} {groups} output_shape {list(shape)}"
        return self.pure(f"{text} : {value.type} into {type_}", type_)

    def window(
        self, firsts: Sequence[Integer], sizes: Sequence[Integer]
    ) -> tuple[str, list[int | None]]:
        """The lists of a slice or a subview, and its shape."""
        offsets, extents = ([self.indices.entry(n) for n in part] for part in (firsts, sizes))
        text = f"[{listed(offsets)}] [{listed(extents)}] [{listed([1] * len(sizes))}]"
        return text, [n if isinstance(n, int) else None for n in extents]

    def slice(self, value: Ref, firsts: Sequence[Integer], sizes: Sequence[Integer]) -> Ref:
        lists, shape = self.window(firsts, sizes)
        type_ = tensor(shape, element_of(value.type))
        text = f"tensor.extract_slice {value}{lists} : {value.type} to {type_}"
        return value if type_ == value.type else self.op(text, type_, f"{value.name}_part")

    def insert(self, part: Ref, whole: Ref, firsts: Sequence[Integer]) -> Ref:
        lists, _ = self.window(firsts, [Integer(n) for n in shape_of(part.type)])
        text = f"tensor.insert_slice {part} into {whole}{lists} : {part.type} into {whole.type}"
        return self.op(text, whole.type)


def _groups(coarse: Sequence[int], fine: Sequence[int]) -> list[list[int]] | None:
    """The dimensions of `fine` that make up each of `coarse`, if they do."""
    groups: list[list[int]] = []
    at = 0
    for size in coarse:
        group: list[int] = []
        while at < len(fine) and (not group or math.prod(fine[d] for d in group) < size):
            group.append(at)
            at += 1
        if not group or math.prod(fine[d] for d in group) != size:
            return None
        groups.append(group)
    if groups:
        groups[-1] += range(at, len(fine))
    return groups
