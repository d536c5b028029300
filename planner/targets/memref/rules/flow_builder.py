"""Builds loops, branches and selects, and keeps track of the buffers that pass through them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from planner.ir import Op, Type, Value
from planner.ir.builder import Body, Builder
from planner.ir.dialects import scf
from planner.ir.types import I1, INDEX
from planner.limits import Limits

# How far the code of all lowerings together may outgrow the limit on the source's ops.
_VALUES_PER_OP = 16


class FlowBuilder(Builder):
    """Builds one function. A body ends with `yields`, and is then closed as a branch or a loop:

        with code.inside() as then:
            code.yields([a])
        with code.inside() as otherwise:
            code.yields([b])
        (picked,) = code.branch(condition, then, otherwise)

    If `a` and `b` are buffers, `code.roots([picked])` now has the arguments behind both.
    """

    def __init__(self, limits: Limits) -> None:
        super().__init__()
        self.entry = self.body
        self._limits = limits
        self._count = 0
        self._sources: dict[Value, list[Value]] = {}

    def new(self, type_: Type, stem: str | None = None, home: Body | None = None) -> Value:
        self._count += 1
        self._limits.check("ops", self._count // _VALUES_PER_OP, self.location)
        return super().new(type_, stem, home)

    def name_after(self, op: Op) -> None:
        """The next values take their name and location from an op of the source."""
        named = op.results or op.operands
        self.stem = named[0].name.partition("#")[0] if named else "v"
        self.location = op.location

    def flows(self, receiver: Value, *senders: Value) -> None:
        """Records that a buffer may be any of some others."""
        if receiver.type.name == "memref":
            self._sources.setdefault(receiver, []).extend(senders)

    def made_of(self, sender: Value) -> list[Value]:
        """The buffers that directly may be this one."""
        return [receiver for receiver, senders in self._sources.items() if sender in senders]

    def roots(self, bases: Sequence[Value]) -> list[Value]:
        """The arguments that some buffers may be."""
        reached = list(dict.fromkeys(bases))
        for base in reached:
            sources = dict.fromkeys(self._sources.get(base, ()))
            reached += [source for source in sources if source not in reached]
        return [base for base in reached if base not in self._sources]

    def select(self, condition: Value, a: Value, b: Value) -> Value:
        if a is b:
            return a
        picked = self.value("arith.select", [condition, a, b], a.type)
        self.flows(picked, a, b)
        return picked

    def all_of(self, conditions: Sequence[Value]) -> Value | None:
        """None stands for true."""
        if not conditions:
            return None
        result, *others = dict.fromkeys(conditions)
        for other in others:
            result = self.pure("arith.andi", [result, other], I1, stem="active")
        return result

    def yields(self, values: Sequence[Value]) -> None:
        """Ends the open body of a branch or a counted loop, which needs no end for no values."""
        if values:
            self.op("scf.yield", values)

    def branch(self, condition: Value, *arms: Body) -> Sequence[Value]:
        regions = [arm.region() for arm in arms]
        sent = [scf.yielded(region.entry) for region in regions]
        op = self.op("scf.if", [condition], _types(sent[0]), regions=regions)
        self._connect(op.results, *sent)
        return op.results

    @contextmanager
    def when(self, condition: Value | None) -> Iterator[None]:
        if condition is None:
            yield
            return
        with self.inside() as body:
            yield
        self.branch(condition, body)

    def counted(
        self, body: Body, bounds: Sequence[Value], initial: Sequence[Value] = ()
    ) -> Sequence[Value]:
        """An `scf.for`, whose body takes the counter and then the carried values."""
        op = self.op("scf.for", [*bounds, *initial], _types(initial), regions=[body.region()])
        loop = scf.For(op)
        self._connect(loop.carried, initial, scf.yielded(loop.body))
        self._connect(op.results, loop.carried)
        return op.results

    @contextmanager
    def loop(self, low: Value, high: Value) -> Iterator[Value]:
        with self.inside() as body:
            yield self.argument(INDEX, "i")
        self.counted(body, (low, high, self.constant(1)))

    def repeated(self, before: Body, after: Body, initial: Sequence[Value]) -> Sequence[Value]:
        """An `scf.while`, from bodies that end in `scf.condition` and `scf.yield`."""
        regions = [before.region(), after.region()]
        op = self.op("scf.while", initial, _types(after.arguments), regions=regions)
        _, *passed = before.ops[-1].operands
        self._connect(before.arguments, initial, after.ops[-1].operands)
        self._connect(after.arguments, passed)
        self._connect(op.results, after.arguments)
        return op.results

    def _connect(self, receivers: Sequence[Value], *senders: Sequence[Value]) -> None:
        for receiver, *sent in zip(receivers, *senders, strict=True):
            self.flows(receiver, *sent)


def _types(values: Sequence[Value]) -> list[Type]:
    return [value.type for value in values]
