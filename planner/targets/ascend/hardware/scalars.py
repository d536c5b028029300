"""Scalar arithmetic for offsets and counts: the code, and what is provable of its value."""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass
from functools import cache

from planner.algebra.integers import Integer, either
from planner.ir import Type
from planner.targets.ascend.hardware.code import Const, Node, Ref, Signature


@cache
def _signature(text: str, operands: tuple[str, ...], result: str) -> Signature:
    return Signature(text, operands, (result,))


def free_op(text: str, result: str, *operands: Ref) -> Node:
    """An op that costs the vector core nothing."""
    return Node(_signature(text, ("",) * len(operands), result), operands)


def float_constant(value: float, element: str) -> Const:
    if math.isfinite(value):
        mantissa, e, exponent = repr(float(value)).partition("e")
        return Const(f"{mantissa}{'' if '.' in mantissa else '.0'}{e}{exponent}", element)
    pattern = struct.pack(">e" if element == "f16" else ">f", value)
    return Const(f"0x{pattern[: 4 if element == 'f32' else 2].hex().upper()}", element)


@dataclass(frozen=True, slots=True)
class Scalar:
    """An integer of a signless `type`. Constants fold as they are combined."""

    ref: Ref
    fact: Integer
    type: str = "index"

    @staticmethod
    def of(value: int, type_: str = "index") -> Scalar:
        half = 1 << ((Type(type_).bits or 64) - 1)
        value = (int(value) + half) % (2 * half) - half
        return Scalar(Const(str(value), type_), Integer(value), type_)

    def _with(self, name: str, other: Scalar | int, fact: Integer) -> Scalar:
        other = self._like(other)
        if (constant := fact.constant) is not None:
            return Scalar.of(constant, self.type)
        for operand in (self, other):
            if fact == operand.fact:
                return operand
        text = f"arith.{name} {{0}}, {{1}} : {self.type}"
        return Scalar(free_op(text, self.type, self.ref, other.ref), fact, self.type)

    def _like(self, other: Scalar | int) -> Scalar:
        return other if isinstance(other, Scalar) else Scalar.of(other, self.type)

    def __add__(self, other: Scalar | int) -> Scalar:
        if isinstance(other, int) and other == 0:
            return self
        return self._with("addi", other, self.fact + self._like(other).fact)

    def __sub__(self, other: Scalar | int) -> Scalar:
        return self._with("subi", other, self.fact - self._like(other).fact)

    def __mul__(self, other: Scalar | int) -> Scalar:
        return self._with("muli", other, self.fact * self._like(other).fact)

    def divided(self, divisor: int) -> Scalar:
        """Of a value that is not negative, or that the divisor divides."""
        fact = self.fact.exact_quotient(divisor)
        if fact is None:
            low, high = (b if isinstance(b, float) else b // divisor for b in self.fact.bounds())
            fact = Integer.unknown("quotient", low=low, high=high)
        return self._with("divsi", divisor, fact)

    def at_least(self, floor: int) -> Scalar:
        low, high = self.fact.bounds()
        if low >= floor:
            return self
        return self._with("maxsi", floor, Integer.unknown("max", low=floor, high=max(high, floor)))

    def at_most(self, ceiling: int) -> Scalar:
        low, high = self.fact.bounds()
        if high <= ceiling:
            return self
        fact = Integer.unknown("min", low=min(low, ceiling), high=ceiling)
        return self._with("minsi", ceiling, fact)

    def low_bits(self, modulus: int) -> Scalar:
        """The remainder by a power of two."""
        period, residue = self.fact.congruence()
        fact = Integer.unknown("low", math.gcd(period, modulus), residue, 0, modulus - 1)
        return self._with("andi", modulus - 1, fact)

    def choose(self, true: int, false: int) -> Scalar:
        """Of a condition."""
        arms = Scalar.of(true), Scalar.of(false)
        ref = free_op(
            "arith.select {0}, {1}, {2} : index", "index", self.ref, *(a.ref for a in arms)
        )
        return Scalar(ref, either("chosen", (arm.fact for arm in arms)))

    def to(self, type_: str) -> Scalar:
        if type_ == self.type:
            return self
        if (constant := self.fact.constant) is not None:
            return Scalar.of(constant, type_)
        if "index" in (type_, self.type):
            name = "index_cast"
        else:
            name = "extsi" if int(type_[1:]) > int(self.type[1:]) else "trunci"
        text = f"arith.{name} {{0}} : {self.type} to {type_}"
        return Scalar(free_op(text, type_, self.ref), self.fact, type_)
