"""Casts between pointers and integers, as a table of addresses needs."""

from __future__ import annotations

from collections.abc import Sequence

from planner.algebra.integers import Integer
from planner.errors import InputError
from planner.ir import Op, Value
from planner.ir.dialects.triton import lanes_of, pointee
from planner.ir.types import I64, memref
from planner.targets.memref.facts.accesses import bytes_of
from planner.targets.memref.facts.indices import ZERO
from planner.targets.memref.facts.patterns import Item, Lanes, Pointer
from planner.targets.memref.rules import elements
from planner.targets.memref.rules.pointers import retyped
from planner.targets.memref.rules.steps import ANYWHERE
from planner.targets.memref.rules.tensor_builder import Lane, TensorBuilder


def to_pointer(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    """No op makes a memref of an address, so this is a view that starts far outside an argument."""
    (given,), element, shape = operands, pointee(op.result.type), lanes_of(op.result.type)
    argument = next((a for a in code.entry.arguments if a.type.name == "memref"), None)
    if argument is None:
        message = "tt.int_to_ptr cannot be lowered in a kernel that takes no pointer"
        raise InputError(message, op.location, "pass the buffer as an argument")
    (anchor,) = code.made_of(argument)
    indices, start, width = code.indices, code.address(anchor), Integer(bytes_of(element))
    if not shape:
        base = retyped(code, anchor, element, indices.of(given.value) - start)
        code.flows(base, ANYWHERE)
        return [Item(None, Pointer((base,), Lanes(ZERO)))]
    shift = -indices.remainder(start, width)
    base = retyped(code, anchor, element, shift)
    if base is anchor:
        base = code.value("memref.cast", [anchor], memref([None], element))
    code.flows(base, ANYWHERE)

    def offset(lane: Lane) -> Value:
        distance = indices.of(lane.element(given.value)) - start - shift
        return code.cast_index(indices.truncated_quotient(distance, width), I64)

    origin = f"%{op.result.name} is made of integers"
    offsets = code.opaque(code.generate(shape, I64, offset), origin, given.lanes.axes)
    return [Item(None, Pointer((base,), offsets.lanes))]


def to_integer(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    pointer, element = operands[0].pointer, op.result.type.scalar

    def address(lane: Lane) -> Value:
        base, index = elements.place(code, pointer, lane)
        total = code.address(base) + code.indices.of(index) * bytes_of(base.type.scalar)
        return code.cast_index(total, element)

    built = code.generate(lanes_of(op.result.type), element, address)
    return [code.opaque(built, f"%{op.result.name} is an address")]
