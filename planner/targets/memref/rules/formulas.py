"""Scalar code, written as Python expressions."""

from __future__ import annotations

from dataclasses import dataclass

from planner.ir import Type, Value
from planner.ir.builder import Builder
from planner.ir.types import I1


@dataclass(frozen=True, eq=False)
class Scalar:
    """`(x + 1).math("exp")` builds `arith.constant`, `arith.addf` and `math.exp`.

    Integers are signed, but for `>>`. A comparison of floats is false for a NaN.
    """

    code: Builder
    value: Value

    @property
    def type(self) -> Type:
        return self.value.type

    def like(self, other: Scalar | float) -> Scalar:
        """A number as a constant of this one's type."""
        if isinstance(other, Scalar):
            return other
        return Scalar(self.code, self.code.constant(other, self.type))

    def op(self, name: str, *others: Scalar | float, type_: Type | None = None) -> Scalar:
        operands = [self.value, *(self.like(other).value for other in others)]
        return Scalar(self.code, self.code.value(name, operands, type_ or self.type))

    def math(self, name: str, *others: Scalar | float) -> Scalar:
        return self.op(f"math.{name}", *others)

    def cast(self, name: str, type_: Type) -> Scalar:
        return self if type_ == self.type else self.op(f"arith.{name}", type_=type_)

    def resized(self, type_: Type) -> Scalar:
        """As another float type, or another integer type."""
        is_wider = (type_.bits or 0) > (self.type.bits or 0)
        if type_.is_float:
            return self.cast("extf" if is_wider else "truncf", type_)
        return self.cast("extsi" if is_wider else "trunci", type_)

    def compare(self, predicate: str, other: Scalar | float) -> Scalar:
        name = "arith.cmpf" if self.type.is_float else "arith.cmpi"
        operands = [self.value, self.like(other).value]
        return Scalar(self.code, self.code.value(name, operands, I1, {"predicate": predicate}))

    def unless(self, condition: Scalar, other: Scalar | float) -> Scalar:
        """`other` where the condition holds, and else this."""
        return condition.op("arith.select", self.like(other), self, type_=self.type)

    @property
    def is_nan(self) -> Scalar:
        return self.compare("uno", self)

    def equals(self, other: Scalar | float) -> Scalar:
        return self.compare("oeq" if self.type.is_float else "eq", other)

    def __lt__(self, other: Scalar | float) -> Scalar:
        return self.compare("olt" if self.type.is_float else "slt", other)

    def __gt__(self, other: Scalar | float) -> Scalar:
        return self.compare("ogt" if self.type.is_float else "sgt", other)

    def _arithmetic(self, stem: str, other: Scalar | float) -> Scalar:
        return self.op(f"arith.{stem}{'f' if self.type.is_float else 'i'}", other)

    def __add__(self, other: Scalar | float) -> Scalar:
        return self._arithmetic("add", other)

    def __sub__(self, other: Scalar | float) -> Scalar:
        return self._arithmetic("sub", other)

    def __rsub__(self, other: float) -> Scalar:
        return self.like(other) - self

    def __mul__(self, other: Scalar | float) -> Scalar:
        return self._arithmetic("mul", other)

    def __truediv__(self, other: Scalar | float) -> Scalar:
        return self.op("arith.divf", other)

    def __rtruediv__(self, other: float) -> Scalar:
        return self.like(other) / self

    def __neg__(self) -> Scalar:
        return self.op("arith.negf")

    def __abs__(self) -> Scalar:
        return self.math("absf" if self.type.is_float else "absi")

    def __and__(self, other: Scalar | int) -> Scalar:
        return self.op("arith.andi", other)

    def __or__(self, other: Scalar | int) -> Scalar:
        return self.op("arith.ori", other)

    def __lshift__(self, other: int) -> Scalar:
        return self.op("arith.shli", other)

    def __rshift__(self, other: int) -> Scalar:
        return self.op("arith.shrui", other)
