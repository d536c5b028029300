"""Translates loops and branches, passing only those parts of a pattern that change."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from planner.ir import Op, Region, Value
from planner.ir.dialects import scf
from planner.ir.types import INDEX
from planner.targets.memref.facts.patterns import Item
from planner.targets.memref.rules.formulas import Scalar
from planner.targets.memref.rules.merges import Carried, Merge
from planner.targets.memref.rules.tensor_builder import TensorBuilder

Translate = Callable[[Region, Sequence[Item]], list[Item]]
"""Translates a region on its arguments, into the open body, and gives the items that leave it."""
Arm = Callable[[], list[Item]]


class ControlFlow:
    """A loop's body is translated again until what it yields fits what it was taken to receive.

    For `p += 8`, the first trial takes `p` to be its initial pointer, and finds that the offset
    changes. The second receives the offset as an `index`, and that holds. The first is dropped.
    """

    def __init__(self, code: TensorBuilder, translate: Translate) -> None:
        self._code = code
        self._translate = translate
        # A loop starts from what its last translation found, so nested loops are not redone often.
        self._carried: dict[Value, Carried] = {}

    def branch(
        self, op: Op, results: Sequence[Value], condition: Item, arms: Sequence[Arm]
    ) -> list[Item]:
        code, bodies, outcomes = self._code, [], []
        for arm in arms:
            with code.inside() as body:
                outcomes.append(arm())
            bodies.append(body)
        merges = self._fresh_merges(results, outcomes[0])
        for items in outcomes:
            _widen(merges, items)
        for body, items in zip(bodies, outcomes, strict=True):
            with code.inside(again=body):
                code.yields(_send(merges, items))
        code.name_after(op)
        return _receive(merges, code.branch(condition.value, *bodies))

    def counted(self, loop: scf.For, operands: Sequence[Item]) -> list[Item]:
        code = self._code
        bounds, initial = operands[: loop.FIRST_INITIAL], operands[loop.FIRST_INITIAL :]
        merges = self._loop_merges(loop.carried, initial)
        limits = [bound.value for bound in bounds]
        while True:
            with code.inside() as body:
                counter = code.opaque(self._counter(loop, limits), "")
                yielded = self._translate(loop.region, [counter, *self._arguments(merges)])
            if self._has_settled(loop.carried, merges, yielded):
                break
        with code.inside(again=body):
            code.yields(_send(merges, yielded))
        code.name_after(loop.op)
        if loop.is_unsigned:  # LLVM 19 has no such loop, so ours counts the trips.
            limits = [code.constant(0), self._unsigned_trips(limits), code.constant(1)]
        return _receive(merges, code.counted(body, limits, _send(merges, initial)))

    def _counter(self, loop: scf.For, bounds: Sequence[Value]) -> Value:
        """Adds the first argument to the open body, and gives the source's counter."""
        code, type_ = self._code, loop.counter.type
        if not loop.is_unsigned:
            return code.argument(type_, loop.counter.name)
        trip = Scalar(code, code.argument(INDEX, "trip")).cast("index_cast", type_)
        lower, _, step = (Scalar(code, bound) for bound in bounds)
        return (lower + trip * step).value

    def _unsigned_trips(self, bounds: Sequence[Value]) -> Value:
        lower, upper, step = (Scalar(self._code, b).cast("index_castui", INDEX) for b in bounds)
        trips = (upper - lower - 1).op("arith.divui", step) + 1
        return trips.unless(upper.compare("ule", lower), 0).value

    def repeated(self, loop: scf.While, initial: Sequence[Item]) -> list[Item]:
        code, carried = self._code, loop.before.entry.arguments
        merges = self._loop_merges(carried, initial)
        while True:
            with code.inside() as before:
                condition, *passed = self._translate(loop.before, self._arguments(merges))
            exits = self._fresh_merges(loop.op.results, passed)
            _widen(exits, passed)
            with code.inside() as after:
                yielded = self._translate(loop.after, self._arguments(exits))
            if self._has_settled(carried, merges, yielded):
                break
        with code.inside(again=before):
            code.op("scf.condition", [condition.value, *_send(exits, passed)])
        with code.inside(again=after):
            code.op("scf.yield", _send(merges, yielded))
        code.name_after(loop.op)
        return _receive(exits, code.repeated(before, after, _send(merges, initial)))

    def _fresh_merges(self, values: Sequence[Value], items: Sequence[Item]) -> list[Merge]:
        pairs = zip(values, items, strict=True)
        return [Merge(self._code, value, item, Carried()) for value, item in pairs]

    def _loop_merges(self, carried: Sequence[Value], initial: Sequence[Item]) -> list[Merge]:
        merges = [
            Merge(self._code, value, item, self._carried.get(value, Carried()))
            for value, item in zip(carried, initial, strict=True)
        ]
        _widen(merges, initial)
        return merges

    def _has_settled(
        self, carried: Sequence[Value], merges: Sequence[Merge], yielded: Sequence[Item]
    ) -> bool:
        grew = _widen(merges, yielded)
        self._carried |= {value: m.carried for value, m in zip(carried, merges, strict=True)}
        return not grew

    def _arguments(self, merges: Sequence[Merge]) -> list[Item]:
        """Adds arguments to the open body."""
        return [merge.receive(partial(self._code.argument, stem=merge.name)) for merge in merges]


def _widen(merges: Sequence[Merge], items: Sequence[Item]) -> bool:
    grown = [merge.widen(item) for merge, item in zip(merges, items, strict=True)]
    return any(grown)


def _send(merges: Sequence[Merge], items: Sequence[Item]) -> list[Value]:
    return [value for merge, item in zip(merges, items, strict=True) for value in merge.send(item)]


def _receive(merges: Sequence[Merge], values: Sequence[Value]) -> list[Item]:
    rest = iter(values)
    return [merge.receive(lambda type_: next(rest)) for merge in merges]
