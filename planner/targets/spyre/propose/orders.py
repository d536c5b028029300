"""Offers other orders of device dimensions, where something asks for one.

A step that computes an array writes it in any order for one price. So an order is worth offering
only for a value that a cache write, an output or a pin wants in it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from planner.ir import Value
from planner.targets.base import Rejection
from planner.targets.spyre import ops
from planner.targets.spyre.layouts.orders import Ordered, ordered
from planner.targets.spyre.rules.lowerings import Lowering
from planner.targets.spyre.rules.steps import Outline, Step
from planner.targets.spyre.shapes import Shape, extents

Orders = Mapping[Value, Iterable[Ordered]]


def with_orders(outline: Outline, pinned: Sequence[tuple[Value, Ordered]]) -> list[Step]:
    stated = [*pinned, *(pair for step in outline.steps for pair in _named_orders(step))]
    by_shape: dict[Shape, list[Ordered]] = defaultdict(list)
    for value, order in stated:
        by_shape[extents(value)].append(order)
    steps = [_cache_write(outline, step, by_shape) for step in outline.steps]
    asked: dict[Value, dict[Ordered, None]] = defaultdict(dict)
    for value, order in (*pinned, *(pair for step in steps for pair in _named_orders(step))):
        asked[value][order] = None
    outline.ordered = {*asked, *(s.operands[0] for s in steps if _is_cache_write(s))}
    return [_in_asked_orders(step, asked) for step in steps]


def _is_cache_write(step: Step) -> bool:
    return isinstance(step.computation, ops.IndexPut)


def _named_orders(step: Step) -> Iterator[tuple[Value, Ordered]]:
    """Of a boundary or a cache write, the only steps that have any so far."""
    for lowering in step.lowerings:
        if lowering.outermost:
            operand = zip(step.operands[:1], lowering.needs, strict=False)
            for value, layout in (*operand, *zip(step.results, lowering.gives, strict=True)):
                yield value, Ordered(layout, lowering.outermost)


def _cache_write(outline: Outline, step: Step, stated: Mapping[Shape, list[Ordered]]) -> Step:
    """The device finds a row at its index times the row's size, so that dimension must lead."""
    put = step.computation
    if not isinstance(put, ops.IndexPut):
        return step
    cache, offers = put.result, list[Lowering | Rejection]()
    for lowering in step.lowerings:
        layout = lowering.gives[0]
        orders = [Ordered(layout), *(x for x in stated[extents(cache)] if x.layout == layout)]
        if not orders[0].leads_with(cache, put.axis):
            orders.append(ordered(cache, layout, [put.axis]))
        for order in orders:
            if order.leads_with(cache, put.axis):
                offers.append(lowering._replace(outermost=order.outermost))
            else:
                reason = f"the indexed dimension must be outermost, as in STANDARD/{put.axis}"
                offers.append(Rejection(put.op, step.name, reason))
    return replace(step, lowerings=outline.legal(offers), needs_order=True)


def _in_asked_orders(step: Step, asked: Orders) -> Step:
    """An output whose layout is free is stored in whatever order it has."""
    value = next(iter(step.results or step.operands), None)
    if value is None or value not in asked or step.is_stated or _is_cache_write(step):
        return step
    further = [
        lowering._replace(outermost=order.outermost)
        for lowering in step.lowerings
        for order in asked[value]
        if order.outermost and order.layout == (lowering.gives or lowering.needs)[0]
    ]
    return replace(step, lowerings=(*step.lowerings, *further))
