"""Peels the last, partial trip off a loop, so that the full trips need no mask.

    for i = 0 to n step 256            for i = 0 to end step 256      end = n // 256 * 256
      mask = create_mask(n - i)          mask = create_mask(256)
      ...                                ...
                                       if end < n: the old body, once, with i = end

A trip before `end` has `i + step <= n`, so a mask of at most `step` lanes is all true there. What
is left after `end` is less than a step, and so at most one trip.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from planner.ir import Function, Op, Value
from planner.ir.builder import Builder
from planner.ir.dialects import scf
from planner.targets.ascend.read.vmi import Vmi, lanes_of
from planner.targets.ascend.reshape.loops.body import LoopBody, outermost_first
from planner.targets.ascend.reshape.loops.building import (
    current,
    end_of_bundles,
    new_loop,
    only_before,
    replace_loop,
    runs_often,
)
from planner.targets.ascend.reshape.shape import Changes

_SAME_NUMBER = ("arith.index_cast", "arith.extsi")


def peel_tails(function: Function, changes: Changes) -> None:
    def peel(body: LoopBody) -> bool:
        own = (body.vmi[op] for op in body.ops if op in body.vmi)
        masks = {vmi.op: vmi for vmi in own if _is_true_on_full_trips(body, vmi)}
        if not masks or not runs_often(body, changes):
            return False
        _peel(body, masks, changes)
        changes.made(function, body.loop.op, "peeled the last trip, so the others need no mask")
        return True

    outermost_first(function, changes.shape.addresses, peel)


def _is_true_on_full_trips(body: LoopBody, mask: Vmi) -> bool:
    if mask.kind not in ("prefix_mask", "remaining_mask") or mask.groups != 1 or not mask.inputs:
        return False
    lanes, count = lanes_of(mask.op.result), mask.inputs[0]
    if body.addresses[count].bounds()[0] >= lanes:
        return False  # It is known to be full as it is.
    if mask.kind == "remaining_mask" and _counts_down(body, mask):
        return True
    return count in _at_least(body, lanes)


def _at_least(body: LoopBody, lanes: int) -> set[Value]:
    """The integers that are so large on every full trip, where `upper - counter >= step`."""
    addresses, loop = body.addresses, body.loop
    left = addresses[loop.upper] - addresses[loop.counter]
    found: set[Value] = set()
    for value in (value for op in body.ops for value in op.operands):
        if value.type.is_integer:
            beyond = (addresses[value] - left).constant
            follows_left = beyond is not None and body.step + beyond >= lanes
            if follows_left or addresses[value].bounds()[0] >= lanes:
                found.add(value)
    for op in body.ops:
        if op.name == "arith.subi" and op.operands == (loop.upper, loop.counter):
            cannot_wrap = addresses[loop.lower].bounds()[0] >= 0
            is_large = cannot_wrap and body.step >= lanes
        elif op.name == "arith.maxsi":
            is_large = not found.isdisjoint(op.operands)
        else:
            widens = op.name in _SAME_NUMBER and (op.result.type.bits or 64) == 64
            is_large = (widens or op.name == "arith.minsi") and found.issuperset(op.operands)
        if is_large:
            found.add(op.result)
    return found


def _counts_down(body: LoopBody, mask: Vmi) -> bool:
    """Whether the loop carries what is left of its own length, from one `plt` to the next."""
    loop, count = body.loop, mask.inputs[0]
    if body.next_of.get(count) is not mask.op.results[1] or lanes_of(mask.op.result) != body.step:
        return False
    initial = loop.initial[loop.carried.index(count)]
    addresses = body.addresses
    return addresses[initial] == addresses[loop.upper] - addresses[loop.lower]


def _peel(body: LoopBody, masks: Mapping[Op, Vmi], changes: Changes) -> None:
    loop, builder = body.loop, Builder(location=body.loop.op.location)

    def trip(counter: Value, carried: Sequence[Value], full: Mapping[Op, Vmi]) -> list[Value]:
        cloner = changes.cloner(dict(zip(loop.body.arguments, (counter, *carried), strict=True)))
        for op in body.ops:
            copy = cloner.op(op)
            builder.add(_all_true(builder, copy) if op in full else copy)
        return current(cloner, scf.yielded(loop.body))

    end = end_of_bundles(body, builder, size=1)
    counter = changes.cloner({}).value(loop.counter)
    carried = list(zip(loop.carried, loop.initial, strict=True))
    bounds = (loop.lower, end, loop.step)
    full = new_loop(builder, loop, counter, bounds, carried, lambda i, xs: trip(i, xs, masks))
    if (expected := changes.shape.frequencies.expected.get(loop.counter)) is not None:
        changes.expect(counter, max(0, expected - 1))
    last = only_before(builder, end, loop.upper, full.results, lambda: trip(end, full.results, {}))
    replace_loop(changes, builder, loop.op, last.results)


def _all_true(builder: Builder, mask: Op) -> Op:
    """It defines the same values. A `plt` also gives what is left after its lanes."""
    count, lanes = mask.operands[0], lanes_of(mask.result)
    for left in mask.results[1:]:
        taken = builder.constant(lanes, count.type)
        builder.add(Op("arith.subi", (count, taken), (left,), location=builder.location))
    operands = (builder.constant(lanes),)
    return Op("pto.vmi.create_mask", operands, mask.results[:1], location=mask.location)
