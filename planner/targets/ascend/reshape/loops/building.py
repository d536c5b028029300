"""New loops, and copies of old ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from planner.ir import Op, Value
from planner.ir.builder import Builder
from planner.ir.dialects import scf
from planner.ir.inline import Cloner
from planner.ir.types import I1
from planner.targets.ascend.reshape.loops.body import LoopBody
from planner.targets.ascend.reshape.shape import Changes

Fill = Callable[[Value, Sequence[Value]], Sequence[Value]]
"""Builds a body from its counter and its carried values, and gives what it yields."""

_FEWEST_TRIPS = 4  # No corpus kernel gains from a split with fewer, and each try costs a planning.


def runs_often(body: LoopBody, changes: Changes) -> bool:
    """Whether the body is expected to run often enough for its trips to help each other."""
    weight = changes.shape.frequencies.weights[body.loop.body]
    return body.trips != 1 and weight >= _FEWEST_TRIPS


def new_loop(
    builder: Builder,
    like: scf.For,
    counter: Value,
    bounds: Sequence[Value],
    carried: Sequence[tuple[Value, Value]],
    fill: Fill,
) -> Op:
    """`carried` has a carried value of `like`, and its initial value, for each of the new loop."""
    with builder.inside() as body:
        body.arguments.append(counter)
        arguments = [builder.argument(old.type, old.name) for old, _ in carried]
        if yielded := fill(counter, arguments):
            builder.op("scf.yield", yielded)
    result_of = dict(zip(like.carried, like.op.results, strict=True))
    results = tuple(builder.new(old.type, result_of[old].name) for old, _ in carried)
    operands = (*bounds, *(initial for _, initial in carried))
    regions = (body.region(),)
    return builder.add(
        Op("scf.for", operands, results, like.op.attributes, regions, like.op.location)
    )


def current(cloner: Cloner, values: Sequence[Value]) -> list[Value]:
    return [cloner.values.get(value, value) for value in values]


def count_on(builder: Builder, cloner: Cloner, loop: scf.For, start: Value, past: int) -> None:
    """Gives the cloner a counter that is `past` further than `start`."""
    if past == 0:
        cloner.values[loop.counter] = start
        return
    operands, counter = (start, builder.constant(past, start.type)), cloner.value(loop.counter)
    builder.add(Op("arith.addi", operands, (counter,), location=builder.location))


def barrier(builder: Builder, kind: str) -> None:
    builder.op("pto.mem_bar", attributes={"kind": kind})


def replace_loop(changes: Changes, builder: Builder, loop: Op, results: Sequence[Value]) -> None:
    """With all that the builder holds."""
    changes.rewriter.replace(loop, builder.take())
    for old, new in zip(loop.results, results, strict=True):
        changes.rewriter.replace_uses(old, new)


def in_bundles(
    body: LoopBody, changes: Changes, builder: Builder, size: int, fill: Fill
) -> Sequence[Value]:
    """A loop of which each trip stands for `size` of the old, then the old loop for the rest.

    The first ends at or before `upper`. So it runs only trips that the source runs, and the second
    starts on the first that is left.
    """
    loop, trips = body.loop, body.trips
    type_, stride = loop.counter.type, size * body.step
    length = body.addresses[loop.upper] - body.addresses[loop.lower]
    is_whole = length.is_multiple_of(stride) if trips is None else trips % size == 0
    step = builder.constant(stride, type_)
    end = loop.upper if is_whole else end_of_bundles(body, builder, size)
    counter = changes.cloner({}).value(loop.counter)
    carried = list(zip(loop.carried, loop.initial, strict=True))
    bundled = new_loop(builder, loop, counter, (loop.lower, end, step), carried, fill)
    expected = changes.shape.frequencies.expected.get(loop.counter)
    if expected is not None:
        changes.expect(counter, expected / size)
    if is_whole:
        return bundled.results
    operands = (end, loop.upper, loop.step, *bundled.results)
    rest = scf.For(replace(changes.cloner({}).op(loop.op), operands=operands, spelling=None))
    if expected is not None:
        changes.expect(rest.counter, min(expected, (size - 1) / 2))
    if trips is not None:
        return builder.add(rest.op).results
    # Lengths are mostly round, so that no trip is left over. No loop is then started at all.
    return only_before(
        builder, end, loop.upper, rest.initial, lambda: builder.add(rest.op).results
    ).results


def end_of_bundles(body: LoopBody, builder: Builder, size: int) -> Value:
    """`lower + (upper - lower) // stride * stride`, where a stride is `size` steps."""
    loop, stride = body.loop, size * body.step
    type_ = loop.counter.type
    length = (body.addresses[loop.upper] - body.addresses[loop.lower]).constant
    if length is None:
        step = builder.constant(stride, type_)
        upper = builder.value("arith.maxsi", [loop.upper, loop.lower], type_, stem="upper")
        span = builder.value("arith.subi", [upper, loop.lower], type_, stem="length")
        count = builder.value("arith.divui", [span, step], type_, stem="bundles")
        covered = builder.value("arith.muli", [count, step], type_, stem="covered")
    else:
        covered = builder.constant(max(0, length) // stride * stride, type_)
    return builder.value("arith.addi", [loop.lower, covered], type_, stem="end")


def only_before(
    builder: Builder,
    counter: Value,
    upper: Value,
    unchanged: Sequence[Value],
    fill: Callable[[], Sequence[Value]],
) -> Op:
    """A branch that gives what `fill` builds if `counter < upper`, and else `unchanged`."""
    has_trips = builder.value("arith.cmpi", [counter, upper], I1, {"predicate": "slt"}, "has_rest")
    with builder.inside() as then:
        builder.op("scf.yield", fill())
    with builder.inside() as otherwise:
        builder.op("scf.yield", unchanged)
    regions = [then.region(), otherwise.region()] if unchanged else [then.region()]
    types = [value.type for value in unchanged]
    return builder.op("scf.if", [has_trips], types, regions=regions, stem="carried")
