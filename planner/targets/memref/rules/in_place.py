"""The lowerings that need no local buffer: a view of memory, and a direct store."""

from __future__ import annotations

import math

from planner.costs import Instruction
from planner.ir import Value
from planner.ir.types import memref
from planner.targets.memref.facts.accesses import Access, bytes_of
from planner.targets.memref.rules import copies, elements
from planner.targets.memref.rules.fusion import Fusion
from planner.targets.memref.rules.steps import Read
from planner.targets.memref.rules.tensor_builder import TensorBuilder


def view(code: TensorBuilder, access: Access) -> list[Instruction]:
    """Yields a load's tensor, whose rows are contiguous. A block that is not full is copied."""
    count = math.prod(access.shape) * bytes_of(access.element)
    instructions = [Instruction("copy"), Instruction("view", amount=count)]
    test = code.is_full(access.mask)
    if test is None:
        code.yields([copies.as_tensor(code, copies.whole_view(code, access), is_local=False)])
        return instructions
    steps = ("1" if axis == access.inner_axis else "?" for axis in range(len(access.shape)))
    either = memref(access.shape, access.element, f"strided<[{', '.join(steps)}], offset: ?>")

    def yield_as_either(buffer: Value) -> None:
        code.yields([code.value("memref.cast", [buffer], either)])

    buffer = copies.allocate(code, access.shape, access.element)
    with code.inside() as full:
        yield_as_either(copies.whole_view(code, access))
    with code.inside() as ragged:
        fallback = copies.padded(code, access, buffer)
        yield_as_either(buffer)
    (lanes,) = code.branch(test, full, ragged)
    code.yields([copies.as_tensor(code, lanes, is_local=False)])
    return [Instruction("guard"), *instructions, *copies.unpriced(fallback, instructions)]


def direct(
    code: TensorBuilder, access: Access, fusion: Fusion, reads: list[Read]
) -> list[Instruction]:
    """A loop nest in row-major order, over the active lanes only."""
    with code.each_lane(access.mask) as lane:
        value = fusion.compute(code, lane, reads)
        code.op("memref.store", [value, *elements.place(code, access.pointer, lane)])
    window = copies.window_of(code, access.mask, access.pointer.lanes)
    return [*price(code, access, "direct"), copies.runs(window[: access.inner_axis + 1])]


def price(code: TensorBuilder, access: Access, name: str) -> tuple[Instruction, ...]:
    """By the byte where rows are contiguous, and else by the element."""
    window = copies.window_of(code, access.mask, access.pointer.lanes)
    count = math.prod(stretch.longest for stretch in window)
    if window[access.inner_axis].stride in (0, 1):
        return Instruction("copy"), Instruction(name, amount=count * bytes_of(access.element))
    return Instruction("copy"), Instruction(name, ("strided",), count)
