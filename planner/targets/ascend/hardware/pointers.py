"""An address in UB: the code that computes it, and what is proved of it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from planner.algebra.integers import Integer
from planner.ir.slots import quick_init
from planner.ir.types import I64
from planner.targets.ascend.hardware.machine import BLOCK_BYTES, pointer_type, width_of
from planner.targets.ascend.hardware.scalars import Scalar, formula, free_op, quotient
from planner.targets.ascend.hardware.trees import At, Recipe, Ref


@quick_init
@dataclass(frozen=True, slots=True)
class Address:
    """`offset` elements past `base`, a pointer or a memref. `fact` is in bytes."""

    base: Ref
    is_memref: bool
    element: str
    offset: Scalar
    fact: Integer

    @property
    def size(self) -> int:
        return width_of(self.element)

    @property
    def depth(self) -> int:
        return max(self.base.depth, self.offset.ref.depth)

    def __add__(self, elements: Scalar | int) -> Address:
        if isinstance(elements, int) and elements == 0:
            return self
        distance = elements.fact if isinstance(elements, Scalar) else elements
        offset, fact = self.offset + elements, self.fact + distance * self.size
        return Address(self.base, self.is_memref, self.element, offset, fact)

    def pointer(self, element: str | None = None) -> Ref:
        """The address as one pointer, to `element` if given."""
        ref, type_ = self.base, pointer_type(self.element)
        if self.is_memref:
            ref = free_op("pto.castptr", type_, ref)
        if self.offset.fact != 0:
            ref = free_op("pto.addptr", type_, ref, self.offset.ref)
        if element is not None and element != self.element:
            ref = free_op("pto.castptr", pointer_type(element), ref)
        return ref

    def retyped(self, element: str) -> Address:
        """With elements as wide as `element`: a mode's width must be that of its pointer.

        PTOAS makes an access post-update only if no trip changes its base, and its offset is made
        of sums and products. So the base is cast and the offset scaled, wherever that is exact.
        """
        if width_of(element) == self.size:
            return self
        ratio = width_of(element) // self.size
        scaled = self.offset.fact.exact_quotient(ratio) if ratio else None
        if scaled is None:
            return Address(self.pointer(element), False, element, Scalar.of(0), self.fact)
        undivided = quotient(self.offset.ref, ratio) if scaled.constant is None else None
        offset = Scalar(undivided, scaled) if undivided else self.offset.divided(ratio)
        base = self.base
        while (step := formula(base)) and step.signature.name == "pto.addptr":
            origin, distance = step.operands
            if (moved := quotient(distance, ratio)) is None:
                break
            base, offset = origin, Scalar(moved, Integer.unknown("moved")) + offset
        start = replace(self, base=base, offset=Scalar.of(0))
        return Address(start.pointer(element), False, element, offset, self.fact)

    def aligned_down(self) -> tuple[Address, Scalar]:
        """The start of the 32-byte block, and how many elements past it this address is."""
        modulus, residue = self.fact.congruence()
        if math.gcd(modulus, BLOCK_BYTES) == BLOCK_BYTES:
            past = Scalar.of(residue % BLOCK_BYTES // self.size)
        else:
            as_integer = free_op("pto.castptr", I64, self.pointer())
            number = Scalar(as_integer, Integer.unknown("address"), "i64")
            past = number.low_bits(BLOCK_BYTES).divided(self.size).to("index")
        start = self + (Scalar.of(0) - past)
        return replace(start, fact=Integer.unknown("block", BLOCK_BYTES)), past


class Start(NamedTuple):
    """Where an instruction starts: `row` strides and `column` elements past its step's `Origin`."""

    row: int
    column: int
    element: str

    @property
    def size(self) -> int:
        return width_of(self.element)

    def pointer(self, element: str | None = None) -> Ref:
        return At(self.row, self.column, element or self.element, "pointer")

    def base_and_offset(self, element: str) -> tuple[Ref, Ref]:
        row, column, _ = self
        return At(row, column, element, "base"), At(row, column, element, "offset")


class Origin(NamedTuple):
    """The address of a load or a store, and the elements from one of its rows to the next.

    `name` is the value that the user is told of, if the address is not aligned.
    """

    address: Address
    stride: Scalar
    name: str

    def at(self, row: int, column: int) -> Address:
        return (self.address + self.stride * row if row else self.address) + column

    def bind(self, recipe: Recipe) -> Recipe:
        retyped: dict[tuple[int, int, str], Address] = {}  # It gives both a base and an offset.

        def code(at: At) -> Ref:
            if at.part == "pointer":
                return self.at(at.row, at.column).pointer(at.element)
            key = at.row, at.column, at.element
            if key not in retyped:
                retyped[key] = self.at(at.row, at.column).retyped(at.element)
            return retyped[key].base if at.part == "base" else retyped[key].offset.ref

        return recipe.bound(code)
