"""Puts one `linalg.generic` into the shapes that upstream's scheduler knows.

a mean            a sum, and then a scaling
two results       two ops
a reduction       starts from `tensor.empty`, yields whole sticks, and loops in its input's order
a slice           the place of the access tile, and not an offset in the map
a stagger         upstream's own map, on the side of the staggered 32-bit tensor
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from planner.ir import Op, Value
from planner.ir.affine import AffineMap, Dim, Expr, dims_of, evaluate
from planner.ir.attributes import NO_ATTRIBUTES, Attributes
from planner.ir.builder import Builder
from planner.ir.dialects import linalg
from planner.ir.types import tensor
from planner.targets.spyre.layouts.geometry import lanes
from planner.targets.spyre.ops import FLOATS
from planner.targets.spyre.shapes import extents

Stagger = Callable[[Any, Any], tuple[Any, Any]]


def across_cast(stick: Any, lane: Any) -> tuple[Any, Any]:
    """Upstream's map S: the 32-bit stick and lane that a 16-bit stick's lane is wired to."""
    return stick * 2 + lane % 8 // 4, lane // 8 * 4 + lane % 4


def across_rearrangement(stick: Any, lane: Any) -> tuple[Any, Any]:
    """Upstream's map M: where DL16_TO_FP32 holds what STANDARD holds at a stick and lane."""
    return stick // 2 * 2 + lane % 8 // 4, stick % 2 * 16 + lane // 8 * 4 + lane % 4


STAGGERS: tuple[Stagger, ...] = (across_cast, across_rearrangement)


@dataclass(frozen=True)
class Operand:
    """`element` stands for the tensor in the body. `index_map` counts from the `window`'s start."""

    tensor: Value
    index_map: AffineMap
    element: Value
    window: tuple[range, ...]

    @staticmethod
    def whole(value: Value, index_map: AffineMap, element: Value) -> Operand:
        return Operand(value, index_map, element, tuple(map(range, extents(value))))

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(map(len, self.window))


@dataclass(frozen=True)
class Compute:
    """The one `linalg.generic` of a group. Its body is `ops`, and then a yield of `yielded`."""

    inputs: tuple[Operand, ...]
    output: Operand
    iterators: tuple[str, ...]
    ops: tuple[Op, ...]
    yielded: Value
    attributes: Attributes = NO_ATTRIBUTES

    @property
    def reduces(self) -> bool:
        return linalg.REDUCTION in self.iterators

    def grid(self) -> Sequence[Any]:
        """The values of each loop, shaped so that they broadcast against each other."""
        trips = {
            loop: size
            for operand in (*self.inputs, self.output)
            for loop, size in zip(operand.index_map.picked, operand.sizes, strict=True)
        }
        return np.indices([trips[loop] for loop in range(len(self.iterators))], sparse=True)


def computes(generic: linalg.Structured) -> Iterator[Compute]:
    """The generic must not read its `outs`, but for a reduction that starts from its identity."""
    op, body, count = generic.op, generic.body, len(generic.inputs)
    operands = list(
        map(Operand.whole, (*generic.inputs, *op.results), generic.maps, body.arguments)
    )
    marks = {key: mark for key, mark in op.attributes.items() if key.startswith("planner.")}
    for output, yielded in zip(operands[count:], body.ops[-1].operands, strict=True):
        inputs, ops = tuple(operands[:count]), body.ops[:-1]
        compute = _pruned(Compute(inputs, output, generic.iterators, ops, yielded, marks))
        for part in _scaled_afterwards(_in_whole_sticks(compute)):
            ordered = _in_input_order(_with_windows(_never_folded(part)))
            yield _with_upstream_stagger(ordered)


def copy(source: Value, destination: Value, window: Sequence[range]) -> Compute:
    """All of a tensor into a part of another."""
    builder, rank = Builder(f"{source.name}_s"), len(window)
    read, written = (builder.new(source.type.scalar) for _ in range(2))
    inputs = (Operand.whole(source, AffineMap.identity(rank), read),)
    output = Operand(destination, AffineMap.identity(rank), written, tuple(window))
    return _never_folded(Compute(inputs, output, (linalg.PARALLEL,) * rank, (), read))


def _pruned(compute: Compute) -> Compute:
    """Without the ops and inputs that its result does not need."""
    needed, ops = {compute.yielded}, []
    for op in reversed(compute.ops):
        if needed.intersection(op.results):
            needed.update(op.operands)
            ops.append(op)
    inputs = tuple(operand for operand in compute.inputs if operand.element in needed)
    return replace(compute, inputs=inputs, ops=tuple(reversed(ops)))


def _never_folded(compute: Compute) -> Compute:
    """MLIR would erase a generic that only yields its input, and leave the group without one."""
    if compute.ops or compute.yielded.type.name not in (*FLOATS, "i32"):
        return compute
    builder = Builder(f"{compute.output.tensor.name}_s")
    same = builder.value("spyreop.identity", [compute.yielded], compute.yielded.type)
    return replace(compute, ops=tuple(builder.take()), yielded=same)


def _in_whole_sticks(compute: Compute) -> Compute:
    """No input follows the one lane of a total, so more lanes only repeat it."""
    output = compute.output
    if not compute.reduces or output.sizes[-1] != 1:
        return compute
    window = (*output.window[:-1], range(lanes(output.tensor)))
    return replace(compute, output=replace(output, window=window))


def _scaled_afterwards(compute: Compute) -> list[Compute]:
    """A sum of `x * c`, for a constant `c`, as the sum of `x` and then a product."""
    names = [op.name for op in compute.ops[-3:]]
    if not compute.reduces or names != ["arith.constant", "arith.mulf", "arith.addf"]:
        return [compute]
    *before, constant, scaling, addition = compute.ops
    output, (term, factor) = compute.output, scaling.operands
    if factor is not constant.result or addition.operands != (scaling.result, output.element):
        return [compute]
    builder, rank = Builder(f"{output.tensor.name}_sum"), len(output.window)
    total = builder.new(tensor(output.sizes, term.type))
    addition = replace(addition, operands=(term, output.element))
    summing = replace(compute, output=replace(output, tensor=total), ops=(*before, addition))
    element, plain = builder.new(term.type), AffineMap.identity(rank)
    scaling = replace(scaling, operands=(element, factor))
    inputs = (Operand.whole(total, plain, element),)
    output = replace(output, index_map=plain, element=builder.new(term.type))
    iterators = (linalg.PARALLEL,) * rank
    ops = (constant, scaling)
    return [summing, Compute(inputs, output, iterators, ops, scaling.result, compute.attributes)]


def _with_windows(compute: Compute) -> Compute:
    grid = compute.grid()
    return replace(compute, inputs=tuple(_windowed(operand, grid) for operand in compute.inputs))


def _windowed(operand: Operand, grid: Sequence[Any]) -> Operand:
    """A subscript that is a loop plus a number becomes that loop. Sticks are moved whole."""
    results, window = list(operand.index_map.results), list(operand.window)
    for dim, result in enumerate(results):
        values = evaluate(result, grid)
        start = int(np.min(values))
        if isinstance(result, Dim):
            continue
        if np.all(values == start):
            results[dim] = start
        for loop in sorted(dims_of(result)):
            is_whole = dim < len(window) - 1 or grid[loop].size == len(window[dim])
            if is_whole and grid[loop].size > 1 and np.all(values == grid[loop] + start):
                results[dim], window[dim] = Dim(loop), range(start, start + grid[loop].size)
    index_map = replace(operand.index_map, results=tuple(results))
    return replace(operand, index_map=index_map, window=tuple(window))


def _in_input_order(compute: Compute) -> Compute:
    """The scheduler takes a reduction's n-th loop for its input's n-th dimension.

    So `(d3, d1, d4) -> (d0, d1, d2)` becomes `(d0, d1, d2) -> (d3, d1, d4)`.
    """
    counts_loops = any(op.name == "linalg.index" for op in compute.ops)
    if not compute.reduces or len(compute.inputs) != 1 or counts_loops:
        return compute
    subscripts = compute.inputs[0].index_map.results
    if not all(isinstance(subscript, int | Dim) for subscript in subscripts):
        return compute
    read = [loop for subscript in subscripts for loop in dims_of(subscript)]
    order = list(dict.fromkeys((*read, *range(len(compute.iterators)))))
    renamed: dict[Expr, Expr] = {Dim(old): Dim(new) for new, old in enumerate(order)}

    def renumbered(operand: Operand) -> Operand:
        results = tuple(renamed.get(result, result) for result in operand.index_map.results)
        return replace(operand, index_map=replace(operand.index_map, results=results))

    return replace(
        compute,
        inputs=(renumbered(compute.inputs[0]),),
        output=renumbered(compute.output),
        iterators=tuple(compute.iterators[old] for old in order),
    )


def _with_upstream_stagger(compute: Compute) -> Compute:
    """Our maps are all on the input. Upstream's are on the output of an upcast, for one."""
    if compute.reduces or len(compute.inputs) != 1:
        return compute
    source, output, last = compute.inputs[0], compute.output, len(compute.iterators) - 1
    subscripts = source.index_map.results
    if isinstance(subscripts[-1], int | Dim):
        return compute
    # `loop` walks the output's sticks, and `dim` is the input's dimension of sticks.
    for stagger, loop, dim in product(STAGGERS, range(last), range(len(subscripts) - 1)):
        others = (*subscripts[:dim], *subscripts[dim + 1 : -1])
        ours = (subscripts[dim], subscripts[-1])
        stays_apart = all(dims_of(other).isdisjoint((loop, last)) for other in others)
        if not (stays_apart and all(dims_of(each) <= {loop, last} for each in ours)):
            continue
        plain = (Dim(loop), Dim(last))
        written = np.indices((output.sizes[loop], output.sizes[-1]))
        read = np.indices((source.sizes[dim], source.sizes[-1]))
        if np.array_equal(_at(ours, loop, last, written), stagger(*written)):
            return replace(compute, inputs=(_subscripted(source, dim, stagger(*plain)),))
        is_undone = np.array_equal(_at(ours, loop, last, stagger(*read)), read)
        if is_undone and read.size == written.size:
            inputs = (_subscripted(source, dim, plain),)
            output = _subscripted(output, loop, stagger(*plain))
            return replace(compute, inputs=inputs, output=output)
    return compute


def _at(subscripts: Sequence[Expr], loop: int, last: int, places: Any) -> Any:
    point = [0] * (last + 1)
    point[loop], point[last] = places
    return np.broadcast_arrays(*(evaluate(each, point) for each in subscripts), places[0])[:-1]


def _subscripted(operand: Operand, dim: int, stick_and_lane: tuple[Expr, Expr]) -> Operand:
    results = list(operand.index_map.results)
    results[dim], results[-1] = stick_and_lane
    return replace(operand, index_map=replace(operand.index_map, results=tuple(results)))
