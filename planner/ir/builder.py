"""Builds new ops. Every emitter and every translation to MLIR uses this, and none writes text.

    builder = Builder()
    zero, one = builder.constant(0), builder.constant(1)
    with builder.inside() as body:
        row = builder.argument(INDEX, "row")
        value = builder.value("memref.load", [buffer, row], F32)
        builder.op("memref.store", [value, copy, row])
    builder.op("scf.for", [zero, count, one], regions=[body.region()])

An op takes the operands and attributes of its generic form, as `dialects/` reads them. A value's
name is only a stem, which the printer makes unique.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from planner.errors import Location
from planner.ir.attributes import NO_ATTRIBUTES, Attributes
from planner.ir.numbers import Float, literal
from planner.ir.ops import Block, Op, Region, Value
from planner.ir.types import INDEX, Type


@dataclass(eq=False)
class Body:
    """A block that is still being built."""

    arguments: list[Value] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)

    def region(self) -> Region:
        return Region((Block(tuple(self.arguments), tuple(self.ops)),))


class Builder:
    """Ops go to the end of the innermost open body, with the current `stem` and `location`."""

    def __init__(self, stem: str = "v", location: Location | None = None) -> None:
        self.stem = stem
        self.location = location
        self._open = [Body()]
        self._homes: dict[Value, Body] = {}
        self._shared: dict[Hashable, Value] = {}

    @property
    def body(self) -> Body:
        return self._open[-1]

    @contextmanager
    def inside(self, again: Body | None = None) -> Iterator[Body]:
        """Opens a new body, or one that is to be continued."""
        self._open.append(again or Body())
        try:
            yield self.body
        finally:
            self._open.pop()

    def take(self) -> list[Op]:
        """The ops of the open body, which starts afresh. They are to stand somewhere else."""
        ops, self._open[-1] = self.body.ops, Body()
        return ops

    def sees(self, value: Value) -> bool:
        """Whether a value can be used here. One from outside this builder always can."""
        return self._homes.get(value, self._open[0]) in self._open

    def depth(self, value: Value) -> int:
        """How many bodies lie around the one that defines a value which this one `sees`."""
        return self._open.index(self._homes.get(value, self._open[0]))

    def new(self, type_: Type, stem: str | None = None, home: Body | None = None) -> Value:
        """A value for an op or a block that is yet to be made."""
        name = (stem or self.stem).replace("#", "_")  # `r#1` would be one of a group of results.
        value = Value(name, type_, self.location, is_new=True)
        self._homes[value] = home or self.body
        return value

    def argument(self, type_: Type, stem: str | None = None, of: Body | None = None) -> Value:
        body = of or self.body
        body.arguments.append(self.new(type_, stem, body))
        return body.arguments[-1]

    def adopt(self, argument: Value) -> None:
        """As `argument`, for a value that is made already."""
        self.body.arguments.append(argument)
        self._homes[argument] = self.body

    def add(self, op: Op) -> Op:
        """An op that is made already, as one must be to define given values."""
        self.body.ops.append(op)
        self._homes.update(dict.fromkeys(op.results, self.body))
        return op

    def op(
        self,
        name: str,
        operands: Iterable[Value] = (),
        types: Iterable[Type] = (),
        attributes: Attributes = NO_ATTRIBUTES,
        regions: Iterable[Region] = (),
        stem: str | None = None,
    ) -> Op:
        results = tuple(self.new(type_, stem) for type_ in types)
        op = Op(name, tuple(operands), results, attributes, tuple(regions), self.location)
        self.body.ops.append(op)
        return op

    def value(
        self,
        name: str,
        operands: Iterable[Value],
        type_: Type,
        attributes: Attributes = NO_ATTRIBUTES,
        stem: str | None = None,
    ) -> Value:
        """The result of an op that has one."""
        return self.op(name, operands, [type_], attributes, stem=stem).result

    def pure(
        self,
        name: str,
        operands: Sequence[Value],
        type_: Type,
        attributes: Attributes = NO_ATTRIBUTES,
        stem: str | None = None,
    ) -> Value:
        """An op that cannot trap: built once, in the outermost body that sees its operands."""
        exact = ((key, _exactly(attribute)) for key, attribute in attributes.items())
        key = (name, *operands, type_, *exact)
        if (known := self._shared.get(key)) and self.sees(known):
            return known
        homes = [self._homes.get(operand) for operand in operands]
        home = next((body for body in reversed(self._open) if body in homes), self._open[0])
        result = self._shared[key] = self.new(type_, stem, home)
        home.ops.append(Op(name, tuple(operands), (result,), attributes, (), self.location))
        return result

    def constant(self, number: float, type_: Type = INDEX) -> Value:
        """A scalar `arith.constant`, named as MLIR would name it."""
        if type_.is_float:
            is_typed = isinstance(number, Float) and number.type == type_
            value = number if is_typed else Float(number, type_)
            return self.pure("arith.constant", (), type_, {"value": value}, "cst")
        stem = literal(number, type_).replace("-", "m")
        if type_.bits != 1:
            stem = f"c{stem}" if type_ == INDEX else f"c{stem}_{type_}"
        return self.pure("arith.constant", (), type_, {"value": int(number)}, stem)


def _exactly(attribute: Hashable) -> Hashable:
    """As floats, 0.0 equals -0.0 and no NaN equals another."""
    return literal(attribute, attribute.type) if isinstance(attribute, Float) else attribute
