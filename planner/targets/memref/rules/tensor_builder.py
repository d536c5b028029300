"""Builds tensor ops, and the code that evaluates a pattern at one lane."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from planner.algebra.integers import Bound, Integer
from planner.ir import Type, Value
from planner.ir.affine import AffineMap
from planner.ir.dialects import linalg
from planner.ir.dialects.triton import lanes_of
from planner.ir.dialects.view import split_lists
from planner.ir.types import I1, I64, INDEX, memref, tensor
from planner.limits import Limits
from planner.targets.memref.facts.indices import ZERO, Indices
from planner.targets.memref.facts.patterns import (
    Axes,
    Digit,
    Item,
    Lanes,
    Mask,
    Part,
    Pattern,
    Term,
    Wrap,
    own_axes,
    varying,
)
from planner.targets.memref.rules.flow_builder import FlowBuilder


@dataclass(frozen=True)
class Lane:
    """One lane's coordinates, and a way to read a tensor there."""

    point: Sequence[Integer]
    read: Callable[[Value, Axes], Value]

    def element(self, value: Value) -> Value:
        """Of a tensor with the lanes' own shape, or of a scalar."""
        return self.read(value, tuple(range(len(value.type.shape))))


class TensorBuilder(FlowBuilder):
    """What every rule builds with. A tensor is described by what one lane of it holds:

        code.generate((4, 8), F32, lambda lane: lane.read(row, (None, 1)))

    is a `linalg.generic` that repeats a `tensor<1x8xf32>`, and finds its own inputs and maps.
    """

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self.indices = Indices(self)

    def opaque(self, built: Value, origin: str, axes: Sequence[int] | None = None) -> Item:
        """A value of which nothing is known but the axes that it varies along."""
        shape, element = lanes_of(built.type), built.type.scalar
        term = Term(built, own_axes(shape, axes), origin=origin)
        pattern: Pattern | None = None
        if element == I1:
            pattern = Mask.full(shape, term)
        elif element.is_integer and any(axis is not None for axis in term.axes):
            pattern = Lanes.of(term, len(shape))
        elif element.is_integer:
            scalar = self.indices.of(self.extract(built, [ZERO] * len(shape)))
            pattern = Lanes.uniform(scalar, len(shape))
        return Item(built, pattern)

    def extract(self, value: Value, point: Sequence[Integer]) -> Value:
        if value.type.name != "tensor":
            return value
        operands = [value, *map(self.indices.value, point)]
        return self.value("tensor.extract", operands, value.type.scalar, stem=f"{value.name}_lane")

    def lane(self, point: Sequence[Integer]) -> Lane:
        def read(value: Value, axes: Axes) -> Value:
            return self.extract(value, [ZERO if axis is None else point[axis] for axis in axes])

        return Lane(point, read)

    @contextmanager
    def each_lane(self, mask: Mask) -> Iterator[Lane]:
        """Loops over the active lanes in row-major order. Each test stands as far out as it can."""
        point = [ZERO] * len(mask.shape)

        def test_inside(axis: int | None) -> Value | None:
            """Of the terms whose innermost axis this is; for None, of those that have none."""
            due = [term for term in mask.terms if max(varying([term]), default=None) == axis]
            return self.all_of(self.truths(due, self.lane(point)))

        def read(value: Value, axes: Axes) -> Value:
            """Outside the loops that it does not vary in. LLVM cannot move it out of them
            where the tensor is a view, which a store might change."""
            if value.type.name != "tensor":
                return value
            at = (self.indices.value(0 if axis is None else point[axis]) for axis in axes)
            stem = f"{value.name}_lane"
            return self.pure("tensor.extract", [value, *at], value.type.scalar, stem=stem)

        with self.when(test_inside(None)), ExitStack() as nest:
            for axis in range(len(point)):
                point[axis] = nest.enter_context(self.along(mask, axis))
                nest.enter_context(self.when(test_inside(axis)))
            yield Lane(point, read)

    @contextmanager
    def along(self, mask: Mask, axis: int) -> Iterator[Integer]:
        with self.counting(mask.lows[axis], mask.highs[axis], mask.shape[axis]) as counter:
            yield counter

    @contextmanager
    def counting(self, low: Integer, high: Integer, end: Bound = math.inf) -> Iterator[Integer]:
        """A loop from `low`, which is not negative, to `high`, which is at most `end`."""
        if (high - low) == 1:
            yield low
            return
        with self.loop(self.indices.value(low), self.indices.value(high)) as counter:
            yield self.indices.between(counter, 0, end - 1)

    def is_full(self, mask: Mask) -> Value | None:
        """Of a mask whose terms are the same in all lanes."""
        pairs = [(ZERO, mask.lows[axis]) for axis in mask.clipped]
        pairs += [(mask.highs[axis], Integer(mask.shape[axis])) for axis in mask.clipped]
        truths = self.truths(mask.terms, self.lane([ZERO] * len(mask.shape)))
        return self.all_of([*self.indices.at_least(pairs), *truths])

    def evaluate(self, lanes: Lanes, lane: Lane) -> Integer:
        total = lanes.offset + sum(s * i for s, i in zip(lanes.strides, lane.point, strict=True))
        for term in lanes.terms:
            at = next((lane.point[axis] for axis in term.axes if axis is not None), ZERO)
            match term.source:
                case Digit(below, extent):
                    value = self.indices.quotient(at, Integer(below))
                    if at.bounds()[1] >= below * extent:
                        value = self.indices.remainder(value, Integer(extent))
                case Wrap(start, step, modulus, overflows):
                    dividend = start + at * step
                    if overflows:
                        dividend = self.indices.wrapped(dividend, overflows)
                    value = self.indices.remainder(dividend, modulus)
                case Part(inner, divisor, is_remainder):
                    dividend = self.evaluate(inner, self.lane([at]))
                    if is_remainder:
                        value = self.indices.remainder(dividend, divisor)
                    else:
                        value = self.indices.truncated_quotient(dividend, divisor)
                case source:
                    value = self.indices.of(lane.read(source, term.axes))
            total += term.factor * value
        return total

    def truths(self, terms: Sequence[Term], lane: Lane) -> list[Value]:
        return [lane.read(t.source, t.axes) for t in terms if isinstance(t.source, Value)]

    def is_active(self, mask: Mask, lane: Lane) -> Value | None:
        pairs = [(lane.point[axis], mask.lows[axis]) for axis in mask.clipped]
        pairs += [(mask.highs[axis], lane.point[axis] + 1) for axis in mask.clipped]
        return self.all_of([*self.indices.at_least(pairs), *self.truths(mask.terms, lane)])

    def cast_index(self, polynomial: Integer, type_: Type) -> Value:
        index = self.indices.value(polynomial)
        return index if type_ == INDEX else self.pure("arith.index_cast", [index], type_)

    def address(self, base: Value) -> Integer:
        """Of a buffer's first element, in bytes."""
        stem = f"{base.name}_address"
        if not any(base in self.made_of(argument) for argument in self.entry.arguments):
            # It may be a `memref.view`, whose address LLVM 19 replaces by that of its source, and
            # so loses the shift. It does not look through a cast to a type that no buffer has.
            base = self.pure("builtin.unrealized_conversion_cast", [base], memref([None], INDEX))
        name = "memref.extract_aligned_pointer_as_index"
        return self.indices.of(self.pure(name, [base], INDEX, stem=stem))

    def offsets(self, lanes: Lanes, shape: Sequence[int]) -> Value:
        """A pattern as a tensor of i64. An axis may be cut to 1 where the pattern does not vary."""
        return self.generate(shape, I64, lambda at: self.cast_index(self.evaluate(lanes, at), I64))

    def empty(self, shape: Sequence[int], element: Type) -> Value:
        return self.value("tensor.empty", (), tensor(shape, element), stem="empty")

    def fill(self, value: Value, shape: Sequence[int]) -> Value:
        return linalg.named(self, "linalg.fill", [value], [self.empty(shape, value.type)]).result

    def generate(
        self, shape: Sequence[int], element: Type, compute: Callable[[Lane], Value]
    ) -> Value:
        """A tensor computed lane by lane; for the shape (), a scalar."""
        if not shape:
            return compute(self.lane(()))
        return self.generic(shape, [self.empty(shape, element)], lambda at, _: [compute(at)])[0]

    def generic(
        self,
        shape: Sequence[int],
        outputs: Sequence[Value],
        compute: Callable[[Lane, Sequence[Value]], Sequence[Value]],
        reduced: int | None = None,
    ) -> Sequence[Value]:
        """A `linalg.generic` whose inputs are the tensors that `compute` reads at its lane."""
        stem, rank = self.stem, len(shape)
        inputs: dict[tuple[Value, Axes], Value] = {}
        with self.inside() as body:

            def read(value: Value, axes: Axes) -> Value:
                if value.type.name != "tensor":
                    return value
                if (value, axes) not in inputs:
                    inputs[value, axes] = self.argument(
                        value.type.scalar, f"{value.name}_lane", body
                    )
                return inputs[value, axes]

            point = [self._index(axis, size) for axis, size in enumerate(shape)]
            held = [self.new(output.type.scalar, "out") for output in outputs]
            self.op("linalg.yield", compute(Lane(point, read), held))
            body.arguments += held
        self.stem = stem
        ins = [(value, AffineMap.picking(rank, axes)) for value, axes in inputs]
        written = AffineMap.identity(rank, () if reduced is None else (reduced,))
        outs = [(output, written) for output in outputs]
        kinds = [linalg.REDUCTION if axis == reduced else linalg.PARALLEL for axis in range(rank)]
        return linalg.generic(self, ins, outs, kinds, body.region()).results

    def _index(self, axis: int, size: int) -> Integer:
        index = self.value("linalg.index", (), INDEX, {"dim": axis}, "i")
        return self.indices.between(index, 0, size - 1)

    def reshape(self, value: Value, shape: Sequence[int]) -> Value:
        if value.type.name != "tensor":
            return self.fill(value, shape)
        old, type_ = lanes_of(value.type), tensor(shape, value.type.scalar)
        if value.type == type_:
            return value
        collapses = len(shape) < len(old)
        groups = _groups(shape, old) if collapses else _groups(old, shape)
        if groups is None:
            return self.reshape(self.reshape(value, [math.prod(old)]), shape)
        name = "tensor.collapse_shape" if collapses else "tensor.expand_shape"
        return self.pure(name, [value], type_, {"reassociation": tuple(map(tuple, groups))})

    def slice(self, value: Value, firsts: Sequence[Integer], sizes: Sequence[Integer]) -> Value:
        offsets, extents = map(self.indices.entry, firsts), map(self.indices.entry, sizes)
        dynamic, lists = split_lists(offsets=offsets, sizes=extents, strides=[1] * len(sizes))
        type_ = tensor(lists["static_sizes"], value.type.scalar)
        if type_ == value.type:
            return value
        stem = f"{value.name}_part"
        return self.value("tensor.extract_slice", [value, *dynamic], type_, lists, stem)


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
