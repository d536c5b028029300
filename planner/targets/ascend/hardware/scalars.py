"""Scalar arithmetic for offsets and counts: the code, and what is provable of its value."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

from planner.algebra.integers import Integer, either
from planner.analysis.arithmetic import binary
from planner.analysis.wrapping import wrapped
from planner.ir.slots import quick_init
from planner.ir.types import INDEX, Type
from planner.targets.ascend.hardware.machine import element_type
from planner.targets.ascend.hardware.trees import Const, Given, OpNode, Ref, signature

_REMEMBERED_CONSTANTS = 1 << 12


def free_op(name: str, result: Type, *operands: Ref, **attributes: str) -> OpNode:
    """An op that costs the vector core nothing."""
    return OpNode(signature(name, (None,) * len(operands), (result,), attributes), operands)


def formula(ref: Ref) -> OpNode | None:
    """The op that computes a scalar, be it the source's or ours."""
    if isinstance(ref, Given):
        return ref.formula
    return ref if isinstance(ref, OpNode) else None


def quotient(index: Ref, divisor: int) -> Ref | None:
    """An index divided without a division, if each of its terms has a factor that allows it."""
    if isinstance(index, Const):
        return None if index.bits % divisor else Const(index.bits // divisor, "index")
    node = formula(index)
    if node is None or node.signature.name not in ("arith.addi", "arith.subi", "arith.muli"):
        return None
    if node.signature.results != (INDEX,):  # A narrower integer may wrap.
        return None
    name, (left, right) = node.signature.name, node.operands
    new_left, new_right = quotient(left, divisor), quotient(right, divisor)
    if name == "arith.muli":  # A product needs one factor divided, and a sum both terms.
        new_left, new_right = (new_left, right) if new_right is None else (left, new_right)
    if new_left is None or new_right is None:
        return None
    return free_op(name, INDEX, new_left, new_right)


def _held(fact: Integer, type_: str) -> Integer:
    return wrapped("n", fact, element_type(type_))


@quick_init
@dataclass(frozen=True, slots=True)
class Scalar:
    """An integer of a signless `type`. Constants fold as they are combined."""

    ref: Ref
    fact: Integer
    type: str = "index"

    @staticmethod
    @lru_cache(_REMEMBERED_CONSTANTS)
    def of(value: int, type_: str = "index") -> Scalar:
        half = 1 << ((element_type(type_).bits or 64) - 1)
        value = (int(value) + half) % (2 * half) - half
        return Scalar(Const(value, type_), Integer(value), type_)

    def _with(self, name: str, other: Scalar | int, fact: Integer) -> Scalar:
        fact = _held(fact, self.type)
        if (constant := fact.constant) is not None:
            return Scalar.of(constant, self.type)
        other = self._like(other)
        for operand in (self, other):
            if fact == operand.fact:
                return operand
        ref = free_op(f"arith.{name}", element_type(self.type), self.ref, other.ref)
        return Scalar(ref, fact, self.type)

    def _by(self, name: str, constant: int) -> Scalar:
        return self._with(name, constant, binary(name, name, self.fact, Integer(constant)))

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
        return self._by("divsi", divisor)

    def at_least(self, floor: int) -> Scalar:
        return self._by("maxsi", floor)

    def at_most(self, ceiling: int) -> Scalar:
        return self._by("minsi", ceiling)

    def low_bits(self, modulus: int) -> Scalar:
        """The remainder by a power of two."""
        return self._with("andi", modulus - 1, binary("remui", "low", self.fact, Integer(modulus)))

    def choose(self, true: int, false: int) -> Scalar:
        """Of a condition."""
        arms = Scalar.of(true), Scalar.of(false)
        ref = free_op("arith.select", INDEX, self.ref, *(arm.ref for arm in arms))
        return Scalar(ref, either("chosen", (arm.fact for arm in arms)))

    def to(self, type_: str) -> Scalar:
        if type_ == self.type:
            return self
        if (constant := self.fact.constant) is not None:
            return Scalar.of(constant, type_)
        if "index" in (type_, self.type):
            name = "index_cast"
        elif (element_type(type_).bits or 0) > (element_type(self.type).bits or 0):
            name = "extsi"
        else:
            name = "trunci"
        ref = free_op(f"arith.{name}", element_type(type_), self.ref)
        return Scalar(ref, _held(self.fact, type_), type_)
